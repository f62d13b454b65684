from ..flow.board import Board, Capacity, SharedPins, TieOffPin, parse_pins
from ..flow.ecp5.family import Ecp5

# Pairs 0 to 10, then 27 down to 18: the order in which they lie around the chip.
_HEADER = parse_pins(
    "B11 C11 A10 A11 A9 B10 B9 C10 A7 A8 C8 B8 C6 C7 A6 B6 A4 A5 A2 B1 C4 B4 "
    "D13 E13 B13 C13 D14 E14 C16 D16 B17 C17 B15 C15 C18 D17 D18 E17 F17 G18 H18 H17"
)
_SHARED = (
    SharedPins(  # pairs 17 down to 14
        parse_pins("L16 L17 N16 M17 N17 P16 U18 U17"),
        "also lead to the ADC's inputs; connect nothing analogue to them",
    ),
    SharedPins(  # pairs 11 to 13
        parse_pins("F4 E3 G3 F3 H4 G5"),
        "also lead to the ESP32; fit jumper J3, which disables it, before you drive them",
    ),
)
# The ESP32 may load a bitstream of its own while `wifi_gpio0` is low, as an unused pin is.
# Version 3.1 moved it. The other version's ball is pulled up, so that a bitstream survives on the
# wrong board, but not driven: F1 is then the ESP32's enable, which jumper J3 must be able to lower.
_VERSIONS = {
    "": (TieOffPin("wifi_gpio0", "L2", driven=True), TieOffPin("wifi_en", "F1", driven=False)),
    "-v3.1": (
        TieOffPin("wifi_gpio0", "F1", driven=True),
        TieOffPin("wifi_gpio22", "L2", driven=False),
    ),
}
_SIZES = {
    25: Capacity(logic_cells=24288, block_rams=56, multipliers=28),
    85: Capacity(logic_cells=83640, block_rams=208, multipliers=156),
}

BOARDS = [
    Board(
        name=f"ulx3s-{size}f{version}",
        part=f"LFE5U-{size}F-6BG381",
        platform=f"amaranth_boards.ulx3s:ULX3S_{size}F_Platform",
        family=Ecp5(),
        capacity=capacity,
        loader=("openFPGALoader", "-b", "ulx3s", "-m"),
        header=_HEADER,
        shared=_SHARED,
        tie_offs=tie_offs,
    )
    for version, tie_offs in _VERSIONS.items()
    for size, capacity in _SIZES.items()
]
