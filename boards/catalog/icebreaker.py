from ..flow.board import Board, Capacity, SharedPins, parse_pins
from ..flow.ice40 import Ice40
from ..protocol.bridges import FT2232H

BOARDS = [
    Board(
        name="icebreaker",
        part="iCE40UP5K-SG48",
        platform="amaranth_boards.icebreaker:ICEBreakerPlatform",
        family=Ice40(),
        capacity=Capacity(logic_cells=5280, block_rams=30),
        bridge=FT2232H,
        loader=("iceprog",),
        loader_package="fpga-icestorm",
        # Pmods 1A, 1B and 2. The last five also light LEDs on the snap-off section.
        header=parse_pins("4 2 47 45 3 48 46 44 43 38 34 31 42 36 32 28 27 25 21 26 23"),
        shared=(
            SharedPins(
                parse_pins("19 20 18"),
                "also lead to the buttons of the snap-off section; snap it off, or press none",
            ),
        ),
    )
]
