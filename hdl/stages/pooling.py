"""Sums responses over a box of cells.

Along each axis, a prefix sum is sampled at the end of every cell, and a box sum is the difference
between two snapshots. So a box of any size takes one adder and one subtractor per axis. The prefix
sums wrap around, which cancels in the difference.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..lib.pipeline import (
    MAX_INTERVAL,
    add_delay,
    add_ram,
    add_register,
    add_taps,
    add_valid_taps,
    add_wire,
    delay_valid,
    make_flow,
    read_ram,
    sum_latencies,
    write_ram,
)
from ..plan import CorePlan
from . import payloads
from .adder_tree import AdderTree, get_tree_latency


def _make_sums_layout(bits: int, classes: int) -> data.StructLayout:
    return data.StructLayout(
        {"sums": data.ArrayLayout(bits, classes), "position": payloads.POSITION}
    )


class Pooling(wiring.Component):
    """Converts complete lines of window responses to lines of pooled responses.

    A cell takes several cycles to arrive, so the vertical sums are time-multiplexed over the
    classes, in narrow, deep memories.

    Results leave at least `interval` cycles apart. A line's last comes `latency` cycles after the
    line's last window, and the others sooner after the window that completes the next cell. If
    `one_class_a_turn`, `turns` outputs a result's classes in order, the last as it leaves `o`.
    """

    def __init__(self, plan: CorePlan) -> None:
        self.plan = plan
        design, lanes, classes = plan.design, plan.hardware.lanes, plan.design.class_count
        assert design.pooling is not None
        stride, box = design.pooling.stride, design.pooling.box
        cell_cycles = stride // lanes * (1 if plan.has_settling else plan.hardware.fold)
        self.interval = min(cell_cycles, MAX_INTERVAL)
        self._phase_count = max(n for n in range(1, self.interval + 1) if classes % n == 0)
        self.one_class_a_turn = self._phase_count == classes
        self._max_response = design.tuple_count * design.counter_max
        strip_bits = (self._max_response * stride * box).bit_length()
        self._horizontal = HorizontalSum(
            strip_bits,
            classes,
            stride // lanes,
            box,
            phases=self._phase_count,
            interval=self.interval,
        )
        self._vertical = VerticalSum(
            design.response_bits,
            classes // self._phase_count,
            stride,
            box,
            columns=self._phase_count * design.result_shape((0, plan.hardware.max_width))[1],
            read_latency=plan.hardware.read_latency,
        )
        self._lane_latency = get_tree_latency(lanes, self._max_response)
        self.latency = (
            self._lane_latency
            + sum_latencies(self._horizontal, self._vertical)
            + self._phase_count
            - 1
        )
        super().__init__(
            {
                "i": In(make_flow(payloads.make_result_layout(plan))),
                "o": Out(make_flow(payloads.make_pooled_layout(plan))),
                "turns": Out(make_flow(payloads.make_serial_layout(design))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.horizontal = horizontal = self._horizontal
        m.submodules.vertical = vertical = self._vertical
        lanes, position = self.i.payload.responses, self.i.payload.position
        m.d.comb += [
            horizontal.i.valid.eq(delay_valid(m, self.i.valid, self._lane_latency, "valid")),
            horizontal.i.payload.position.eq(
                add_delay(m, position, self._lane_latency, "position")
            ),
            vertical.i.valid.eq(horizontal.o.valid),
            vertical.i.payload.position.eq(horizontal.o.payload.position),
        ]
        for label, total in enumerate(horizontal.i.payload.sums):
            m.submodules[f"lanes_{label}"] = tree = AdderTree(len(lanes), self._max_response)
            for term, lane in zip(tree.terms, lanes, strict=True):
                m.d.comb += term.eq(lane[label])
            m.d.comb += total.eq(tree.sum)
        for wide, narrow in zip(vertical.i.payload.sums, horizontal.o.payload.sums, strict=True):
            m.d.comb += wide.eq(narrow)

        # A box's phases arrive in consecutive cycles, so a delay line deserializes them.
        phases = add_taps(m, vertical.o.payload, self._phase_count - 1, "phases")[::-1]
        phase = Signal(range(self._phase_count))
        is_last = phase == self._phase_count - 1
        with m.If(vertical.o.valid):
            m.d.sync += phase.eq(Mux(is_last, 0, phase + 1))
        m.d.comb += [
            self.turns.valid.eq(vertical.o.valid),
            self.turns.payload.label.eq(phase),
            self.turns.payload.response.eq(vertical.o.payload.sums[0]),
            self.o.valid.eq(vertical.o.valid & is_last),
            self.o.payload.position.first.eq(phases[0].position.first),
            self.o.payload.position.last.eq(phases[-1].position.last),
            self.o.payload.responses[0].eq(Cat(beat.sums for beat in phases)),
        ]
        return m


class HorizontalSum(wiring.Component):
    """Sums `box` cells of `stride` beats along each line.

    A box's classes leave in `phases` consecutive beats. Cells must come, and boxes then leave, at
    least `interval` cycles apart.
    """

    def __init__(
        self, bits: int, classes: int, stride: int, box: int, *, phases: int, interval: int
    ) -> None:
        self.stride, self.box, self.phases, self.interval = stride, box, phases, interval
        self.latency = 2 + interval
        input_layout, output_layout = (
            _make_sums_layout(bits, classes),
            _make_sums_layout(bits, classes // phases),
        )
        super().__init__({"i": In(make_flow(input_layout)), "o": Out(make_flow(output_layout))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beat, shape = self.i.payload, self.i.payload.sums.shape()
        beat_index = Signal(range(max(2, self.stride)))
        line_starts = Signal(init=1)
        cell_ends = beat_index == self.stride - 1
        totals = Signal(shape, reset_less=True)
        with m.If(self.i.valid):
            m.d.sync += [
                beat_index.eq(Mux(cell_ends | beat.position.last, 0, beat_index + 1)),
                line_starts.eq(beat.position.last),
            ]
            for total, term in zip(totals, beat.sums, strict=True):
                m.d.sync += total.eq(Mux(line_starts, term, total + term))
        is_complete = beat.position.empty == 0
        cell_ended = delay_valid(m, self.i.valid & cell_ends & is_complete, 1, "cell_ended")
        line_ended = Signal(init=1)
        m.d.sync += line_ended.eq(self.i.valid & beat.position.last)

        cells = Signal(self.box, init=1)  # a thermometer; its top bit means the box is complete
        snapshots = [
            Signal(shape, name=f"snapshot_{age}", reset_less=True) for age in range(self.box)
        ]
        with m.If(line_ended):
            m.d.sync += [cells.eq(1), Cat(snapshots).eq(0)]
        with m.Elif(cell_ended):
            m.d.sync += [cells.eq(cells << 1 | 1), Cat(snapshots).eq(Cat(totals, *snapshots))]
        box_ended = cell_ended & cells[-1]

        # Each box waits for the next box or the line's end, which determines its `last` flag.
        first = Signal(reset_less=True)
        frame_started = add_register(m, self.i.valid & beat.position.first, "frame_started")
        m.d.sync += first.eq((first | frame_started) & ~box_ended)
        pending, flush = Signal(), delay_valid(m, line_ended, self.interval, "flush")
        pending_box = Signal.like(beat, reset_less=True)
        m.d.sync += pending.eq(box_ended | (pending & ~flush))
        with m.If(box_ended):
            m.d.sync += pending_box.position.first.eq(first | frame_started)
            for box, total, snapshot in zip(pending_box.sums, totals, snapshots[-1], strict=True):
                m.d.sync += box.eq(total - snapshot)
        emit = add_wire(m, pending & (box_ended | flush), "emit")
        emitting = add_valid_taps(m, emit, self.phases - 1, "emitting")
        shift_register = Signal(shape.size, reset_less=True)
        remaining = shift_register[self.o.payload.sums.shape().size :]
        m.d.sync += [
            shift_register.eq(Mux(Cat(emitting[1:]).any(), remaining, pending_box.sums)),
            self.o.valid.eq(Cat(emitting).any()),
        ]
        m.d.comb += [
            self.o.payload.sums.eq(shift_register),
            self.o.payload.position.first.eq(
                add_register(m, pending_box.position.first & emit, "is_first")
            ),
            self.o.payload.position.last.eq(add_delay(m, flush & emit, self.phases, "last")),
        ]
        return m


class VerticalSum(wiring.Component):
    """Sums `box` cells of `stride` lines down each of up to `columns` columns."""

    def __init__(
        self, bits: int, classes: int, stride: int, box: int, *, columns: int, read_latency: int
    ) -> None:
        self.stride, self.box, self.columns, self.read_latency = stride, box, columns, read_latency
        self.latency = read_latency + 3
        beat = make_flow(_make_sums_layout(bits, classes))
        super().__init__({"i": In(beat), "o": Out(beat)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        latency, shape = self.read_latency, self.i.payload.sums.shape()
        valid = delay_valid(m, self.i.valid, 1, "valid")
        beat = add_register(m, self.i.payload, "beat")

        column = Signal(range(max(2, self.columns)))
        slot = Signal(range(max(2, self.box * self.columns)))
        line, cell = Signal(range(max(2, self.stride))), Signal(range(max(2, self.box)))
        top_line, wrapped, first = Signal(), Signal(), Signal()
        cell_ends, ring_ends = line == self.stride - 1, cell == self.box - 1
        output_valid = valid & cell_ends & (wrapped | ring_ends)
        with m.If(valid):
            m.d.sync += [
                column.eq(Mux(beat.position.last, 0, column + 1)),
                first.eq(first & ~output_valid),
            ]
            with m.If(cell_ends):
                m.d.sync += slot.eq(Mux(beat.position.last & ring_ends, 0, slot + 1))
            with m.If(beat.position.last):
                m.d.sync += [top_line.eq(0), line.eq(Mux(cell_ends, 0, line + 1))]
                with m.If(cell_ends):
                    m.d.sync += cell.eq(Mux(ring_ends, 0, cell + 1))
                    m.d.sync += wrapped.eq(wrapped | ring_ends)
        with m.If(self.i.valid & self.i.payload.position.first):
            m.d.sync += [Cat(column, slot, line, cell, wrapped).eq(0), top_line.eq(1), first.eq(1)]

        running = add_ram(m, "totals", shape.size, self.columns)
        above = shape(read_ram(m, running, column, latency, "above"))
        restart = add_delay(m, top_line, latency, "top_line")
        totals = Signal(shape, reset_less=True)
        for total, old, term in zip(
            totals, above, add_delay(m, beat.sums, latency, "sums"), strict=True
        ):
            m.d.sync += total.eq(Mux(restart, 0, old) + term)
        total_enable = delay_valid(m, valid, latency + 1, "total_enable")
        write_ram(m, running, add_delay(m, column, latency + 1, "column"), totals, total_enable)

        ring = add_ram(m, "snapshots", shape.size, self.box * self.columns)
        stored_snapshot = read_ram(m, ring, slot, latency, "stored_snapshot")
        snapshots = add_register(
            m, Mux(add_delay(m, wrapped, latency, "wrapped"), stored_snapshot, 0), "snapshot", shape
        )
        snapshot_enable = delay_valid(m, valid & cell_ends, latency + 1, "snapshot_enable")
        write_ram(m, ring, add_delay(m, slot, latency + 1, "slot"), totals, snapshot_enable)

        boxes = Signal(shape, reset_less=True)
        for box, total, snapshot in zip(boxes, totals, snapshots, strict=True):
            m.d.sync += box.eq(total - snapshot)
        m.d.comb += [
            self.o.valid.eq(delay_valid(m, output_valid, latency + 2, "output_valid")),
            self.o.payload.sums.eq(boxes),
            self.o.payload.position.first.eq(add_delay(m, first, latency + 2, "first")),
            self.o.payload.position.last.eq(add_delay(m, beat.position.last, latency + 2, "last")),
        ]
        return m
