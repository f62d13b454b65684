"""A model as data: the memory files that the Verilog reads, and the binary image for a CPU."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...golden.engine import Engine
from ...support.sizes import ceil_div
from ..core import beats
from ..core.register_map import (
    SETTING_REGISTERS,
    Command,
    Register,
    describe_registers,
    get_model_registers,
    get_setting_address,
)
from ..plan import CorePlan
from ..stages.ram_bank import pack_ram_words

IMAGE_MAGIC = int.from_bytes(b"RSI1", "little")
# Per file, and so per vector. Icarus's run time is worse than quadratic in a vector's width.
_MAX_SETTINGS_PER_FILE = 64


class WriteBurst(NamedTuple):
    """Values to write in sequence to one address."""

    address: int
    values: Sequence[int]


def get_table_filename(name: str, ram: int) -> str:
    return f"{name}_table_{ram}.hex"


def split_setting_files(name: str, register: Register, count: int) -> Iterator[tuple[str, slice]]:
    """Yield each file name for the `count` values of `register`, and the slice that it holds."""
    for index, start in enumerate(range(0, count, _MAX_SETTINGS_PER_FILE)):
        file = f"{name}_{register.name.lower()}{f'_{index}' if index else ''}.hex"
        yield file, slice(start, start + _MAX_SETTINGS_PER_FILE)


def format_memory_files(model: Engine, plan: CorePlan, name: str) -> dict[str, str]:
    """Return the text of each `$readmemh` file, by file name."""
    tables, registers, files = model.read_tables(), describe_registers(plan), {}
    for ram in range(plan.ram_count):
        words = pack_ram_words(plan, tables, ram)
        words += [0] * ((1 << plan.address_bits) - len(words))
        files[get_table_filename(name, ram)] = _format_hex(words, plan.word_bits)
    for register, values in get_model_registers(model, plan).items():
        for file, span in split_setting_files(name, register, len(values)):
            files[file] = _format_hex(values[span], registers[register].bits)
    return files


def encode_model_image(model: Engine, plan: CorePlan) -> bytes:
    """Encode the writes that load `model`, with a header and a CRC; see docs/integration.md."""
    bursts = [
        np.array([address, len(values), *values])
        for address, values in _generate_bursts(model, plan)
    ]
    length = 4 + sum(map(len, bursts))
    words = np.concatenate([[IMAGE_MAGIC, plan.design.fingerprint, length], *bursts])
    body = words.astype("<u4").tobytes()
    return body + zlib.crc32(body).to_bytes(4, "little")


def _generate_bursts(model: Engine, plan: CorePlan) -> Iterator[WriteBurst]:
    values = get_model_registers(model, plan)
    # This is the only write that a core of the same design may reject, so it comes first.
    yield WriteBurst(Register.TABLE_KIND, values[Register.TABLE_KIND])
    yield WriteBurst(Register.TABLE_WORD, [0])
    yield WriteBurst(Register.TABLE_DATA, beats.encode_tables(plan, model.read_tables()).tolist())
    for setting, register in SETTING_REGISTERS.items():
        for index, value in enumerate(values.get(register, ())):
            selection, address = get_setting_address(setting, index)
            yield from (WriteBurst(selector, [selected]) for selector, selected in selection)
            yield WriteBurst(address, [value])
    yield WriteBurst(Register.COMMAND, [Command.REFRESH])


def _format_hex(words: Sequence[int], bits: int) -> str:
    line_format = f"%0{ceil_div(bits, 4)}x\n"
    return line_format * len(words) % tuple(words)
