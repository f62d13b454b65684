"""What each family's RAM cells read at power-up, decoded from their parameters."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Cell = dict[str, Any]
Net = int | str  # Yosys writes a constant as a string
Bits = NDArray[np.bool_]


class ReadPort(NamedTuple):
    """`data[i]` reads `contents[address, i]`. Buses are least significant bit first.

    With `cascade`, a select and an input, the port passes that input on while the select is low.
    """

    address: list[Net]
    data: list[Net]
    contents: Bits
    cascade: tuple[Net, Net] | None = None


def get_decoder(cell_type: str) -> Callable[[Cell], Iterator[ReadPort]] | None:
    """The function that lists a cell's read ports, or None if the cell is not a RAM."""
    matches = (decode for pattern, decode in _DECODERS.items() if re.fullmatch(pattern, cell_type))
    return next(matches, None)


def get_integer(cell: Cell, parameter: str) -> int:
    return int(cell["parameters"][parameter], 2)


def _get_bits(cell: Cell, pattern: str) -> Bits:
    """The parameters that match `pattern`, concatenated. nextpnr writes an undefined bit as 0."""
    values = [
        value[::-1]
        for name, value in sorted(cell["parameters"].items())
        if re.fullmatch(pattern, name)
    ]
    return np.equal(np.frombuffer("".join(values).encode(), np.uint8), ord("1"))


def _get_bus(cell: Cell, name: str) -> list[Net]:
    """A vector port, or the scalar ports `name`0, `name`1 and so on."""
    connections = cell["connections"]
    nets = list(connections.get(name, ()))
    while scalar := connections.get(f"{name}{len(nets)}"):
        nets += scalar
    return nets


def _create_block_port(bits: Bits, width: int, address: list[Net], data: list[Net]) -> ReadPort:
    """A block RAM is addressed in bits, so a port ignores the address bits within its word."""
    return ReadPort(address[width.bit_length() - 1 :], data[:width], bits.reshape(-1, width))


def _create_parity_port(bits: Bits, width: int, address: list[Net], data: list[Net]) -> ReadPort:
    """A port on 9-bit bytes. One that is narrower than a byte skips each ninth bit."""
    return _create_block_port(
        bits if width >= 9 else bits.reshape(-1, 9)[:, :8], width, address, data
    )


def _decode_generic(cell: Cell) -> Iterator[ReadPort]:
    """A memory that no RAM cell suits, which Yosys builds from flip-flops."""
    width, address_bits = get_integer(cell, "WIDTH"), get_integer(cell, "ABITS")
    contents = _get_bits(cell, "INIT").reshape(-1, width)
    addresses, data = _get_bus(cell, "RD_ADDR"), _get_bus(cell, "RD_DATA")
    for port in range(get_integer(cell, "RD_PORTS")):
        address = addresses[port * address_bits : (port + 1) * address_bits]
        yield ReadPort(address, data[port * width : (port + 1) * width], contents)


def _decode_ice40_block(cell: Cell) -> Iterator[ReadPort]:
    """256 words of 16 bits. In narrow modes, the high address bits select among adjacent bits."""
    mode = get_integer(cell, "READ_MODE")
    words = _get_bits(cell, "INIT_[0-9A-F]").reshape(256, 16 >> mode, 1 << mode)
    data = _get_bus(cell, "RDATA")[(0, 0, 1, 3)[mode] :: 1 << mode]
    contents = words.transpose(2, 0, 1).reshape(-1, 16 >> mode)
    yield ReadPort(_get_bus(cell, "RADDR")[: 8 + mode], data, contents)


def _decode_ecp5_block(cell: Cell) -> Iterator[ReadPort]:
    bits = _get_bits(cell, "INITVAL_..").reshape(-1, 20)[:, :18]
    if get_integer(cell, "DATA_WIDTH_B") == 36:
        data = _get_bus(cell, "DOA") + _get_bus(cell, "DOB")
        yield _create_parity_port(bits, 36, _get_bus(cell, "ADB"), data)
        return
    for side in "AB":
        address, data = _get_bus(cell, f"AD{side}"), _get_bus(cell, f"DO{side}")
        yield _create_parity_port(bits, get_integer(cell, f"DATA_WIDTH_{side}"), address, data)


def _decode_ecp5_lut(cell: Cell) -> Iterator[ReadPort]:
    contents = _get_bits(cell, "INITVAL").reshape(16, 4)
    yield ReadPort(_get_bus(cell, "RAD"), _get_bus(cell, "DO"), contents)


def _decode_gowin_block(cell: Cell) -> Iterator[ReadPort]:
    bits = _get_bits(cell, "INIT_RAM_..")
    ports = {
        "SP": [("AD", "DO", "BIT_WIDTH")],
        "SD": [("ADB", "DO", "BIT_WIDTH_1")],
        "DP": [("ADA", "DOA", "BIT_WIDTH_0"), ("ADB", "DOB", "BIT_WIDTH_1")],
    }
    for address, data, width in ports[cell["type"][:2]]:
        buses = _get_bus(cell, address), _get_bus(cell, data)
        yield _create_block_port(bits, get_integer(cell, width), *buses)


def _decode_gowin_lut(cell: Cell) -> Iterator[ReadPort]:
    contents = _get_bits(cell, r"INIT_\d").reshape(-1, 16).T
    yield ReadPort(_get_bus(cell, "RAD"), _get_bus(cell, "DO"), contents)


def _decode_xilinx_block(cell: Cell) -> Iterator[ReadPort]:
    octets = _get_bits(cell, "INIT_[0-9A-F]{2}").reshape(-1, 8)
    parity = _get_bits(cell, "INITP_..")
    bits = np.column_stack([octets, parity if parity.size else np.zeros(len(octets), bool)])
    address_bits = octets.size.bit_length() - 1
    for side, address_name in {"A": "ADDRARDADDR", "B": "ADDRBWRADDR"}.items():
        if not (width := get_integer(cell, f"READ_WIDTH_{side}")):
            continue
        sides = "AB" if cell["parameters"]["RAM_MODE"] == "SDP" else side
        pin_count = 32 if cell["type"] == "RAMB36E1" else 16
        data = [net for each in sides for net in _get_bus(cell, f"DO{each}DO")[:pin_count]]
        parity_nets = [
            net for each in sides for net in _get_bus(cell, f"DOP{each}DOP")[: pin_count // 8]
        ]
        for index, net in enumerate(parity_nets):
            data.insert(9 * index + 8, net)
        address = _get_bus(cell, address_name)
        extension = cell["parameters"].get(f"RAM_EXTENSION_{side}")
        if extension == "LOWER":
            data = _get_bus(cell, f"CASCADEOUT{side}")
        port = _create_parity_port(bits, width, address[:address_bits], data)
        if extension == "UPPER":
            port = port._replace(cascade=(address[-1], _get_bus(cell, f"CASCADEIN{side}")[0]))
        yield port


def _decode_xilinx_quad_lut(cell: Cell) -> Iterator[ReadPort]:
    for side in "ABCD":
        if data := _get_bus(cell, f"DO{side}"):
            contents = _get_bits(cell, f"INIT_{side}").reshape(-1, len(data))
            yield ReadPort(_get_bus(cell, f"ADDR{side}"), data, contents)


def _decode_xilinx_lut(cell: Cell) -> Iterator[ReadPort]:
    contents = _get_bits(cell, "INIT")[:, None]
    for address, data in ("A", "O"), ("A", "SPO"), ("DPRA", "DPO"):
        yield ReadPort(_get_bus(cell, address), _get_bus(cell, data), contents)


_DECODERS = {
    r"\$mem_v2": _decode_generic,
    "SB_RAM40_4K": _decode_ice40_block,
    "DP16KD": _decode_ecp5_block,
    "TRELLIS_DPR16X4": _decode_ecp5_lut,
    "SP(X9)?|S?DP(X9)?B": _decode_gowin_block,
    r"RAM16SDP\d": _decode_gowin_lut,
    "RAMB(18|36)E1": _decode_xilinx_block,
    "RAM(32|64)M": _decode_xilinx_quad_lut,
    r"RAM\d+X1[SD]": _decode_xilinx_lut,
}
