"""A read-modify-write pipeline that increments a counter every cycle, with hazard forwarding.

Stage 0 has the address at the RAM; the word arrives at stage `read_latency`; the next stage holds
the class's group of counters; the last, the write stage, holds it incremented. A word that was read
while an earlier increment of it was still in flight is stale, so the write stage's group is
forwarded to each stage whenever their addresses match.
"""

from dataclasses import dataclass
from typing import Any, Self

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..lib.pipeline import add_delay, add_register, add_taps, add_wire, build_mux
from ..plan import TablePlan


@dataclass
class Schedule:
    """The control that all the RAMs share, each signal delayed to the stage that uses it."""

    group: Value  # which group of the word that has just arrived
    members: Value  # one-hot, the counter of that group to increment
    loading: Value
    loaded_group: Value
    write_groups: Value
    no_hazard: Value  # stage 0 and the write stage do not increment the same group
    no_hazard_next: list[Value]  # nor will stages 1, 2, ... in the next cycle

    @classmethod
    def build_pipeline(
        cls, m: Module, plan: TablePlan, learn: Value, label: Value, access: Any
    ) -> Self:
        """Build from control signals one cycle ahead of stage 0, so stage s is tap s + 1."""
        word_stage = plan.hardware.read_latency
        write_stage = word_stage + 2
        member_bits = (plan.group_counters - 1).bit_length()
        group = Cat(label[member_bits:], Const(0, 1))
        groups = add_taps(m, group, write_stage, "group")
        learn_taps = add_taps(m, learn, write_stage, "learn")

        def compare_groups(tap: int, earlier: int) -> Value:
            if earlier - tap < plan.hardware.fold:  # the steps of a fold are in different rows
                return Const(1)
            same = learn_taps[earlier] & (groups[tap] == groups[earlier])
            return add_register(m, ~same, f"compare_groups_{tap}_{earlier}")

        members = Cat(label[:member_bits] == member for member in range(plan.group_counters))
        learned = Cat(learn & (group == index) for index in range(plan.group_count))
        return cls(
            group=groups[word_stage + 1],
            members=add_delay(m, members, write_stage, "members") if member_bits else Const(1),
            loading=add_register(m, access.by_word, "loading"),
            loaded_group=add_delay(m, access.group, write_stage, "loaded_group"),
            write_groups=add_delay(m, learned | access.write_groups, write_stage, "write_groups"),
            no_hazard=compare_groups(0, write_stage),
            no_hazard_next=[compare_groups(tap, write_stage - 1) for tap in range(write_stage - 1)],
        )


class Incrementer(wiring.Component):
    """One RAM's write port. Loaded groups take the same path as incremented ones."""

    def __init__(self, plan: TablePlan, schedule: Schedule) -> None:
        self.plan, self.schedule = plan, schedule
        super().__init__(
            {
                "address": In(plan.address_bits),
                "word": In(plan.group_count * plan.group_bits),
                "used": In(1),
                "write_address": Out(plan.address_bits),
                "write_group": Out(plan.group_bits),
                "write_groups": Out(plan.group_count),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, schedule = self.plan, self.schedule
        addresses = add_taps(m, self.address, plan.hardware.read_latency + 2, "address")
        write_data = Signal(plan.group_bits, reset_less=True)
        # Compared a cycle ahead, which keeps the comparators out of the counter's loop. As a
        # multiplexer's select, the shared signal becomes a reset and passes no logic.
        *early_hits, word_hit, last_hit = (
            add_register(
                m, Mux(no_hazard, 0, addresses[stage] == addresses[-2]), f"hit_{stage + 1}"
            )
            for stage, no_hazard in enumerate(schedule.no_hazard_next)
        )

        stale = add_register(
            m, Mux(schedule.no_hazard, 0, addresses[0] == addresses[-1]), "stale_1"
        )
        forwarded = add_register(m, write_data, "forwarded_1")
        for stage, hit in enumerate(early_hits, 2):
            stale = add_register(m, stale | hit, f"stale_{stage}")
            forwarded = add_register(m, Mux(hit, write_data, forwarded), f"forwarded_{stage}")
        groups = [self.word.word_select(n, plan.group_bits) for n in range(plan.group_count)]
        stored = Mux(stale, forwarded, build_mux(schedule.group, groups))
        selected = add_register(m, Mux(word_hit, write_data, stored), "selected")
        current = add_wire(m, Mux(last_hit, write_data, selected), "current")

        bits = plan.design.counter_bits
        incremented = Cat(
            _add_saturating(m, current.word_select(member, bits), enable, member)
            for member, enable in enumerate(schedule.members)
        )
        m.d.sync += write_data.eq(Mux(schedule.loading, schedule.loaded_group, incremented))
        enables = Mux(add_register(m, self.used, "write_enable"), schedule.write_groups, 0)
        m.d.comb += [
            self.write_address.eq(addresses[-1]),
            self.write_group.eq(write_data),
            self.write_groups.eq(add_register(m, enables, "enables")),
        ]
        return m


def _add_saturating(m: Module, counter: Value, increment: Value, member: int) -> Value:
    if len(counter) == 1:
        return counter | increment
    total = add_wire(m, counter + increment, f"total_{member}")
    return Mux(total[-1], (1 << len(counter)) - 1, total[:-1])
