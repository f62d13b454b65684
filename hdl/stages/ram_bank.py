"""The tables: one RAM for each tuple, with every class's counter in one word."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from math import gcd
from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from ...golden.arrays.tables import Tables
from ...golden.logic_plan import Table
from ..lib.pipeline import (
    add_delay,
    add_logic_rom,
    add_ram,
    add_register,
    add_taps,
    read_ram,
    write_ram,
)
from ..lib.scheduler import Scheduler, Timed
from ..plan import TablePlan
from . import payloads
from .incrementer import Incrementer, Schedule

TABLE_PREFIX = "table_"


class RamBank(wiring.Component):
    """Reads a counter for each class from each RAM, every cycle; increments or writes them.

    `learn`, `label`, `step` and `access` arrive one cycle before their `addresses`. Increments may
    follow each other on every cycle. Any other use waits `write_latency` cycles after a write.

    Latency from `addresses` to the bleached `counters`: `read_latency + 1`.
    """

    def __init__(self, plan: TablePlan, tables: Tables | None = None) -> None:
        self.plan, self.tables = plan, tables
        design, hardware = plan.design, plan.hardware
        self.latency = hardware.read_latency + 1
        self.write_latency = hardware.read_latency + 3
        shape = hardware.lanes, plan.ram_count
        super().__init__(
            {
                "learn": In(1),
                "label": In(design.class_bits),
                "step": In(range(max(2, hardware.fold))),
                "access": In(payloads.make_access_layout(plan)),
                "addresses": In(plan.address_bits).array(*shape),
                "counters": Out(design.counter_bits).array(*shape, design.class_count),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, read_latency = self.plan, self.plan.hardware.read_latency
        disabled = add_taps(m, self.access.disabled_rams, read_latency, "disabled")
        bleach = add_register(m, self.access.bleach, "bleach")
        bleaching = add_register(m, self.access.bleach.any(), "bleaching")
        if plan.has_learning:
            schedule = Schedule.build_pipeline(m, plan, self.learn, self.label, self.access)
        else:
            new_group = add_register(m, self.access.group, "new_group")

        for ram_index in range(plan.ram_count):
            copies = [self._add_table(m, ram_index, copy) for copy in range(plan.copies)]
            addresses = [lane[ram_index] for lane in self.addresses]
            words = [
                read_ram(
                    m,
                    copies[lane // plan.copy_lanes],
                    address,
                    read_latency,
                    f"word_{lane}_{ram_index}",
                )
                for lane, address in enumerate(addresses)
            ]
            is_used = ~disabled[-1][ram_index] & self._check_tuple_exists(m, ram_index)
            used = add_register(m, is_used, f"used_{ram_index}")
            for lane, word in enumerate(words):
                # Only lane 0 reads the tables back, so the others need no mask.
                self._apply_bleaching(
                    m, lane, ram_index, word, bleach, bleaching, used if lane == 0 else 1
                )

            if plan.hardware.constant_tables:
                continue
            if plan.has_learning:
                m.submodules[f"incrementer_{ram_index}"] = incrementer = Incrementer(plan, schedule)
                m.d.comb += [
                    incrementer.address.eq(addresses[0]),
                    incrementer.word.eq(words[0]),
                    incrementer.used.eq(used),
                ]
                writes = [
                    (incrementer.write_address, incrementer.write_group, incrementer.write_groups)
                ]
            else:
                groups = self.access.write_groups & ~disabled[0][ram_index].replicate(
                    plan.group_count
                )
                enables = add_register(m, groups, f"write_groups_{ram_index}")
                writes = [
                    (address, new_group, enables) for address in addresses[:: plan.copy_lanes]
                ]
            for copy, (address, group, enables) in zip(copies, writes, strict=True):
                word, step = group.replicate(plan.group_count), gcd(plan.group_bits, plan.word_bits)
                enables = Cat(enable.replicate(plan.group_bits // step) for enable in enables)
                write_ram(m, copy, address, word, enables, granularity=step)
        return m

    def _add_table(self, m: Module, ram_index: int, copy: int) -> memory.Memory:
        plan, name = self.plan, format_table_name(ram_index, copy)
        words = [] if self.tables is None else pack_ram_words(plan, self.tables, ram_index)
        shape = plan.word_bits, 1 << plan.address_bits, words
        return (add_logic_rom if plan.hardware.constant_tables else add_ram)(m, name, *shape)

    def _check_tuple_exists(self, m: Module, ram_index: int) -> Any:
        """Return whether this step has a tuple: a folded bank's last RAM may be partly empty."""
        hardware = self.plan.hardware
        tuple_count = self.plan.design.tuple_count - ram_index * hardware.fold
        if tuple_count >= hardware.fold:
            return 1
        exists = self.access.by_word | (self.step < tuple_count)
        return add_delay(m, exists, hardware.read_latency, "tuple_exists")

    def _apply_bleaching(
        self,
        m: Module,
        lane: int,
        ram_index: int,
        word: Signal,
        threshold: Signal,
        bleaching: Signal,
        used: Any,
    ) -> None:
        bits = self.plan.design.counter_bits
        for label in self.plan.list_classes(ram_index):
            counter = word.word_select(label, bits)
            if bits > 1 and self.plan.design.has_counts:
                counter = Mux(bleaching, counter >= threshold, counter)
            name = f"counter_{lane}_{ram_index}_{label}"
            # A multiplexer becomes a reset, which saves logic. But an ECP5 cannot place a reset for
            # each of many small tables, as neighbouring flip-flops must share theirs.
            is_logic = self.plan.hardware.constant_tables
            masked = (
                counter & Value.cast(used).replicate(bits) if is_logic else Mux(used, counter, 0)
            )
            m.d.comb += self.counters[lane][ram_index][label].eq(add_register(m, masked, name))


def add_constant_tables(
    scheduler: Scheduler,
    tables: Iterable[Table],
    pattern: Mapping[int, Timed],
    has_address_level: bool,
) -> dict[Table, Timed]:
    """Return the output of each one-bit table, as LUTs. Equal tables and parts share theirs.

    With `has_address_level`, each LUT has its own address registers, so routing gets a full cycle.
    """

    @cache
    def add_table(table: Table) -> Timed:
        inputs = [pattern[bit] for bit in table.inputs]
        if not (parts := table.parts):
            if has_address_level:
                inputs = scheduler.copy_bits(inputs, "address")
            return scheduler.add_lut(table.contents, inputs, "lookup")
        selectors = inputs[len(parts[0].inputs) :]
        addresses = range(1 << len(parts) + len(selectors))
        multiplexer = sum((a >> (a >> len(parts)) & 1) << a for a in addresses)
        return scheduler.add_lut(multiplexer, [*map(add_table, parts), *selectors], "lookup")

    return {table: add_table(table) for table in sorted(tables)}


def format_table_name(ram_index: int, copy: int) -> str:
    return f"{TABLE_PREFIX}{ram_index}_{copy}"


def parse_table_name(name: str) -> tuple[int, int] | None:
    """Parse the RAM index and copy index from a netlist cell's `name`, or return None."""
    match = re.search(rf"\b{TABLE_PREFIX}(\d+)_(\d+)\b", name)
    return (int(match[1]), int(match[2])) if match else None


def pack_ram_words(plan: TablePlan, tables: Tables, ram_index: int) -> list[int]:
    """Return the packed rows of one RAM, omitting tuples that a folded bank lacks."""
    design, fold = plan.design, plan.hardware.fold
    counters = tables[ram_index * fold : (ram_index + 1) * fold].reshape(-1, design.class_count)
    shifts = np.arange(design.class_count).astype(object) * design.counter_bits
    return (counters.astype(object) << shifts).sum(axis=1).tolist()
