"""Replaces a core's trained state with instances of the modules in `templates/storage.v.jinja`.

Those modules read their contents from memory files.
"""

import re
from functools import partial

from amaranth import Cat, ClockSignal, Fragment, Instance, Signal

from ..core.base import CoreBase
from ..core.register_map import Register
from ..lib.netlist import MemoryInfo, replace_flip_flops, replace_memories
from ..stages.ram_bank import TABLE_PREFIX
from .model_files import get_table_filename, split_setting_files


def externalize_model(core: CoreBase, name: str) -> Fragment:
    """Elaborate `core` into a fragment that is the same for every model of its design."""
    top = Fragment.get(core, None)
    replace_memories(top, partial(_create_memory, name))
    for register, signals in core.model_signals.items():
        replace_flip_flops(top, signals, partial(_create_settings, name, register, signals))
    return top


def _create_memory(name: str, memory: MemoryInfo, label: str) -> Instance | None:
    """Return the instance for a block RAM or ROM of `lib.pipeline`, which alone have attributes."""
    if not memory.attributes:
        return None
    table = re.match(rf"{TABLE_PREFIX}(\d+)", label)
    assert table or not any(memory.init), f"memory {label} has contents, but no file"
    reads = memory.read_ports
    ports = {
        "p_WIDTH": memory.width,
        "p_DEPTH": memory.depth,
        "p_ADDRESS_BITS": len(reads[0].address),
        "p_READS": len(reads),
        "i_clk": ClockSignal(),
        "i_read_enable": Cat(port.enable for port in reads),
        "i_read_address": Cat(port.address for port in reads),
        "o_read_data": Cat(port.data for port in reads),
    }
    if table:
        ports["p_FILE"] = get_table_filename(name, int(table[1]))
    if not memory.write_ports:
        return Instance(f"{name}__rom", **ports)
    (write,) = memory.write_ports
    return Instance(
        f"{name}__ram",
        p_COLUMNS=len(write.enable),
        i_write_enable=write.enable,
        i_write_address=write.address,
        i_write_data=write.data,
        **ports,
    )


def _create_settings(
    name: str, register: Register, signals: list[Signal], next_values: list[Signal]
) -> dict[str, Instance]:
    """Return the instances that store `signals`, by instance name."""
    return {
        file.removeprefix(f"{name}_").replace(".hex", "_setting"): Instance(
            f"{name}__setting",
            p_WIDTH=len(signals[0]),
            p_DEPTH=len(signals[span]),
            p_FILE=file,
            i_clk=ClockSignal(),
            i_next=Cat(next_values[span]),
            o_value=Cat(signals[span]),
        )
        for file, span in split_setting_files(name, register, len(signals))
    }
