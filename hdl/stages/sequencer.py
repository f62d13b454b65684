"""The RAM arbiter for scans, increments, host accesses, clears and refreshes of the maxima."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..lib.pipeline import add_register
from ..plan import TablePlan
from . import payloads
from .payloads import Action


@dataclass(frozen=True)
class WaitCycles:
    """Cycles until the pipeline is empty, a word has been read, and fresh maxima are in use."""

    drain: int
    read: int
    refresh: int


class Sequencer(wiring.Component):
    """Runs one type of operation at a time, and drains the pipeline between types.

    `host` has priority over pending jobs. Its READ is ready once the word is at the adder trees'
    output, and its REFRESH once the maxima are up to date. Jobs may enter in the cycle after
    `scan_grant` or `learn_grant` is high. A reset keeps the tables and the bleach threshold, and
    finishes a clear or a write that it interrupts.
    """

    def __init__(self, plan: TablePlan, waits: WaitCycles, bleach: int = 0) -> None:
        self.plan, self.waits = plan, waits
        self.threshold = Signal(
            plan.design.counter_bits, name="bleach", init=bleach, reset_less=True
        )
        super().__init__(
            {
                "host": In(stream.Signature(payloads.make_request_layout(plan))),
                "scan_pending": In(1),
                "learn_pending": In(1),
                "looping": In(1),
                "scan_grant": Out(1),
                "learn_grant": Out(1),
                "access": Out(payloads.make_access_layout(plan)),
                "bleach": Out(plan.design.counter_bits),
                "sweep_start": Out(1),
                "sweeping": Out(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, waits, host = self.plan, self.waits, self.host
        access = Signal.like(self.access, reset_less=True)
        bleach = self.threshold
        # `access` fans out to every RAM, so it gets a pipeline register.
        m.d.comb += [
            self.access.eq(registered_access := add_register(m, access, "registered_access")),
            self.bleach.eq(bleach),
        ]
        # Unless `all_rams`, only the RAM that holds `word` is enabled. This is computed one cycle
        # early, since it fans out to the decoder of every RAM.
        all_rams, ram_select = Signal(reset_less=True), Const(1) << access.word[plan.address_bits :]
        one_ram = add_register(m, ~all_rams, "one_ram").replicate(plan.ram_count)
        m.d.sync += registered_access.disabled_rams.eq(one_ram & ~ram_select)

        stale_maxima = Signal(init=1)
        clear_pending = Signal(reset_less=True)
        timer = Signal(range(-1, max(waits.drain, waits.read, waits.refresh) + 1), init=waits.drain)
        words_left = Signal(range(-1, max(plan.word_count, 1 << plan.address_bits)))
        timed_out, last_word = timer[-1], words_left[-1]
        m.d.sync += timer.eq(timer - ~timed_out)
        request_pending = host.valid | self.scan_pending | self.learn_pending

        # A slice is written at one group per cycle, in any state.
        groups_left = Signal(plan.slice_groups, reset_less=True)
        groups = Signal(plan.slice_groups * plan.group_bits, reset_less=True)
        m.d.sync += [
            groups_left.eq(groups_left >> 1),
            Cat(access.group, groups).eq(groups),
            access.write_groups.eq(Mux(groups_left[0], access.write_groups << 1, 0)),
        ]

        def is_requested(action: Any) -> Any:
            return host.valid & (host.payload.action == action)

        def set_access(**fields: Any) -> None:
            m.d.sync += [access[field].eq(value) for field, value in fields.items()]

        def enter_state(state: str, **fields: Any) -> None:
            set_access(**fields)
            m.next = state

        def start_drain(cycles: int = waits.drain) -> None:
            m.d.sync += timer.eq(cycles)
            m.next = "DRAIN"

        def start_sweep() -> None:
            enter_state("SWEEP", by_word=1)
            m.d.sync += [words_left.eq(plan.word_count - 2), self.sweep_start.eq(1)]

        m.d.sync += [self.sweep_start.eq(0), self.sweeping.eq(0)]
        with m.FSM() as fsm:
            with m.State("DRAIN"):
                with m.If(self.looping):
                    m.d.sync += timer.eq(waits.drain)
                with m.Elif(timed_out):
                    m.d.sync += all_rams.eq(clear_pending)
                    m.next = "IDLE"

            with m.State("IDLE"):
                # Loaded unconditionally, which keeps the requests out of the enable logic.
                set_access(learning=0, by_word=0, bleach=bleach, word=0)
                with m.If(clear_pending):
                    enter_state("CLEAR", by_word=1, write_groups=-1, group=0)
                    m.d.sync += words_left.eq((1 << plan.address_bits) - 2)
                with m.Elif(is_requested(Action.WRITE)):
                    enter_state("WRITE", by_word=1)
                with m.Elif(is_requested(Action.READ)):
                    enter_state("READ", by_word=1, bleach=0)
                with m.Elif(is_requested(Action.REFRESH) & stale_maxima):
                    start_sweep()
                with m.Elif(host.valid):
                    m.next = "RESPOND"
                with m.Elif(self.learn_pending):
                    enter_state("LEARN", learning=1)
                    m.d.sync += all_rams.eq(1)
                with m.Elif(self.scan_pending & stale_maxima & plan.design.has_counts):
                    start_sweep()
                with m.Elif(self.scan_pending):
                    enter_state("SCAN")
                    m.d.sync += all_rams.eq(1)

            with m.State("RESPOND"):
                m.d.comb += host.ready.eq(1)
                with m.If(is_requested(Action.CLEAR)):
                    m.d.sync += [clear_pending.eq(1), all_rams.eq(1)]
                with m.If(is_requested(Action.BLEACH)):
                    m.d.sync += [bleach.eq(host.payload.counters[0]), stale_maxima.eq(1)]
                m.next = "IDLE"

            with m.State("SCAN"):
                with m.If(host.valid | self.learn_pending):
                    start_drain()
                with m.Else():
                    m.d.comb += self.scan_grant.eq(1)

            with m.State("LEARN"):
                m.d.sync += stale_maxima.eq(1)
                with m.If(host.valid | self.scan_pending):
                    start_drain()
                with m.Else():
                    m.d.comb += self.learn_grant.eq(1)

            with m.State("WRITE"):
                m.d.sync += stale_maxima.eq(1)
                with m.If(~groups_left[0]):
                    set_access(word=host.payload.word)
                with m.If(is_requested(Action.WRITE)):
                    with m.If(~groups_left[0]):
                        slices = range(plan.slice_count)
                        gap = [0] * (plan.slice_groups - 1)
                        m.d.comb += host.ready.eq(1)
                        m.d.sync += [
                            Cat(access.group, groups).eq(host.payload.counters),
                            access.write_groups.eq(
                                Cat(Cat(host.payload.slice == index, *gap) for index in slices)
                            ),
                            groups_left.eq((1 << plan.slice_groups - 1) - 1),
                        ]
                with m.Elif(request_pending):
                    start_drain()

            with m.State("READ"):
                set_access(word=host.payload.word)
                with m.If(is_requested(Action.READ)):
                    m.d.sync += timer.eq(waits.read)
                    m.next = "READING"
                with m.Elif(request_pending):
                    m.next = "IDLE"

            with m.State("READING"), m.If(timed_out):
                m.d.comb += host.ready.eq(1)
                m.next = "READ"

            with m.State("CLEAR"):
                m.d.sync += [
                    stale_maxima.eq(1),
                    access.word.eq(access.word + 1),
                    words_left.eq(words_left - 1),
                    access.write_groups.eq((~last_word).replicate(plan.group_count)),
                ]
                with m.If(last_word):
                    m.d.sync += clear_pending.eq(0)
                    start_drain()

            with m.State("SWEEP"):
                m.d.sync += self.sweeping.eq(1)
                m.d.sync += [access.word.eq(access.word + 1), words_left.eq(words_left - 1)]
                with m.If(last_word):
                    m.d.sync += stale_maxima.eq(0)
                    start_drain(waits.refresh)

        is_busy = fsm.ongoing("DRAIN") | fsm.ongoing("CLEAR") | fsm.ongoing("SWEEP")
        m.d.comb += self.busy.eq(is_busy | clear_pending)
        return m
