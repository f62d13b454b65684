from ..flow.board import Board, Capacity, parse_pins
from ..flow.xilinx7 import Xilinx7
from ..protocol.bridges import FT2232H

BOARDS = [
    Board(
        name=f"arty-a7-{size}",
        part=f"XC7A{size}TI-CSG324-1L",
        platform=f"amaranth_boards.arty_a7:ArtyA7_{size}Platform",
        family=Xilinx7(),
        capacity=capacity,
        bridge=FT2232H,
        loader=("xc3sprog", "-c", "nexys4"),
        loader_package="xc3sprog",
        header=parse_pins(  # Pmods JA to JD
            "G13 B11 A11 D12 D13 B18 A18 K16 E15 E16 D15 C15 J17 J18 K15 J15 "
            "U12 V12 V10 V11 U14 V14 T13 U13 D4 D3 F4 F3 E2 D2 H2 G2"
        ),
    )
    for size, capacity in {
        35: Capacity(logic_cells=20800, block_rams=100, multipliers=90),
        100: Capacity(logic_cells=63400, block_rams=270, multipliers=240),
    }.items()
]
