from ..flow.board import Board, Capacity
from ..flow.gowin import Gowin
from ..protocol.bridges import BL702

BOARDS = [
    Board(
        name="tang-nano-9k",
        part="GW1NR-LV9QN88PC6/I5",
        platform="amaranth_boards.tang_nano_9k:TangNano9kPlatform",
        family=Gowin(),
        capacity=Capacity(logic_cells=8640, block_rams=26),
        bridge=BL702,
        loader=("openFPGALoader", "-b", "tangnano9k"),
    )
]
