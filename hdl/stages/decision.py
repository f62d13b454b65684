"""From responses to labels, equivalent to `ramscan.golden.Decision`."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.design import Design
from ...golden.logic_plan import split_comparison
from ..lib.multiplier import Multiplier, get_multiply_latency
from ..lib.pipeline import SparseDelay, add_register, build_mux, make_flow
from ..lib.scheduler import Scheduler, Timed
from ..plan import CorePlan
from . import payloads

_REJECT_BITS = 8


def make_rule_signature(design: Design) -> wiring.Signature:
    """Return the decision's settings, which must be stable while a result is in flight.

    `relative` is high while the tables are counts, which rank relative to their `maxima`.
    """
    return wiring.Signature(
        {
            "relative": Out(1, init=design.has_counts),
            "maxima": Out(data.ArrayLayout(design.window_response_bits, design.class_count)),
            "offsets": Out(range(design.offset_max + 1)).array(design.class_count),
            "reject": Out(_REJECT_BITS),
        }
    )


class Decision(wiring.Component):
    """A `Winner` for each lane, with the result's other fields delayed to match.

    Results must arrive at least `interval` cycles apart. `has_turns` means that each result's
    classes also arrive serially at `turns`, as `Pooling` outputs them.
    """

    def __init__(self, plan: CorePlan, interval: int = 1, has_turns: bool = False) -> None:
        self._interval, hard_clocks = interval, int(plan.hardware.read_latency > 1)
        # A single-cycle compare and select suits slow, small FPGAs, where area matters most.
        in_turn = has_turns and not hard_clocks and not plan.design.has_counts
        options = {"interval": interval, "hard_clocks": hard_clocks}
        self._winners = [
            Winner(plan.design, **options, in_turn=in_turn, offsets=plan.hardware.inspection)
            for _ in range(plan.result.lanes)
        ]
        self.latency = self._winners[0].latency
        super().__init__(
            {
                "i": In(make_flow(payloads.make_pooled_layout(plan))),
                "turns": In(make_flow(payloads.make_serial_layout(plan.design))),
                "rule": In(make_rule_signature(plan.design)),
                "o": Out(make_flow(payloads.make_decision_layout(plan))),
                "empty_lanes": Out(range(max(2, plan.result.lanes))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        payload, output = self.i.payload, self.o.payload
        stage = SparseDelay(m, self.i.valid, self._interval, self.latency)
        for name, _ in output.shape():
            if name != "labels":
                source = payload.position if name in ("first", "last") else payload
                m.d.comb += output[name].eq(stage.delay_value(source[name], self.latency, name))
        m.d.comb += self.o.valid.eq(stage.advance_by(self.latency).valid)
        if len(self._winners) > 1:
            m.d.comb += self.empty_lanes.eq(
                stage.delay_value(payload.position.empty, self.latency, "empty")
            )
        for lane, winner in enumerate(self._winners):
            m.submodules[f"winner_{lane}"] = winner
            wiring.connect(m, wiring.flipped(self.rule), winner.rule)
            wiring.connect(m, wiring.flipped(self.turns), winner.turns)
            m.d.comb += [
                winner.valid.eq(self.i.valid),
                winner.responses.eq(payload.responses[lane]),
                output.labels[lane].eq(winner.label),
            ]
        return m


class Winner(wiring.Component):
    """An argmax comparator tree that also finds the runner-up. Ties go to the lower class.

    `label` is all ones, and `unknown` high, where the model's label is `UNKNOWN`. Both are valid
    `latency` cycles after the `responses`.

    Args:
        interval: the minimum cycles between responses. At 1, `valid` is ignored.
        hard_clocks: as for `Multiplier`. At 0, the multipliers are logic, and use the interval.
        in_turn: for fitted tables, reads the classes serially from `turns`, the last with
            `valid`. Each is compared with the running top two, which needs far less logic.
        offsets: whether the rule's offsets may be nonzero, which widens the scores.
    """

    def __init__(
        self,
        design: Design,
        *,
        interval: int = 1,
        hard_clocks: int = 0,
        in_turn: bool = False,
        offsets: bool = True,
    ) -> None:
        self._is_serial = in_turn
        self.design, self.relative, self._interval = design, design.has_counts, interval
        self._options = {"interval": 1 if hard_clocks else interval, "hard_clocks": hard_clocks}
        score_bits = design.score_bits if offsets else design.response_bits
        maximum_bits = design.window_response_bits if self.relative else 0
        self._entry = data.StructLayout(
            {"response": score_bits, "maximum": maximum_bits, "label": design.class_bits}
        )
        self._score_latency = (
            get_multiply_latency(score_bits, maximum_bits, **self._options) if self.relative else 0
        )
        self._compare_latency = self._score_latency + 2
        self._limit_latency = get_multiply_latency(
            score_bits + maximum_bits, _REJECT_BITS, **self._options
        )
        self._reject_latency = self._score_latency + self._limit_latency + 2
        rounds = (design.class_count - 1).bit_length()
        rank_latency = 2 if in_turn else max(0, 2 * rounds - 1) * self._compare_latency
        self.latency = 1 + rank_latency + self._reject_latency
        super().__init__(
            {
                "valid": In(1),
                "responses": In(data.ArrayLayout(design.response_bits, design.class_count)),
                "turns": In(make_flow(payloads.make_serial_layout(design))),
                "rule": In(make_rule_signature(design)),
                "label": Out(design.class_count.bit_length()),
                "unknown": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage = SparseDelay(m, self.valid, self._interval, self.latency)
        self._apply_reject(
            m, *(self._rank_serial if self._is_serial else self._rank_parallel)(m, stage)
        )
        return m

    def _rank_parallel(self, m: Module, stage: SparseDelay) -> tuple[SparseDelay, Any, Any]:
        """Return the stage at which the ranking is complete, and the top two entries."""
        null_entry = self._entry(Value.cast(self._entry.const({"maximum": int(self.relative)})))
        # From here on, each tree level holds its entries for a full interval.
        rankings = [
            (self._make_entry(m, stage, n), null_entry) for n in range(self.design.class_count)
        ]
        stage, depth = stage.advance_by(1), 0
        while len(rankings) > 1:
            rankings = [
                self._merge_rankings(m, stage, rankings[i : i + 2], depth, f"{depth}_{i}")
                for i in range(0, len(rankings), 2)
            ]
            stage = stage.advance_by(self._compare_latency * (2 if depth else 1))
            depth += 1
        return stage, *rankings[0]

    def _rank_serial(self, m: Module, stage: SparseDelay) -> tuple[SparseDelay, Any, Any]:
        serial, entry_valid = self.turns.payload, add_register(m, self.turns.valid, "entry_valid")
        entry, best, second = (
            Signal(self._entry, name=name, reset_less=True) for name in ("entry", "best", "second")
        )
        score = serial.response + build_mux(serial.label, self.rule.offsets)
        m.d.sync += [entry.response.eq(score), entry.label.eq(serial.label)]
        is_first = add_register(m, serial.label == 0, "is_first")
        with m.If(entry_valid & (is_first | (entry.response > best.response))):
            m.d.sync += [best.eq(entry), second.eq(Mux(is_first, 0, best))]
        with m.Elif(entry_valid & (entry.response > second.response)):
            m.d.sync += second.eq(entry)
        ranked = stage.advance_by(2)
        return (
            ranked.advance_by(1),
            ranked.hold_value(best, "stable_best"),
            ranked.hold_value(second, "stable_second"),
        )

    def _make_entry(self, m: Module, stage: SparseDelay, label: int) -> Any:
        entry, maximum = Signal(self._entry, name=f"class_{label}"), self.rule.maxima[label]
        score = self.responses[label] + self.rule.offsets[label]
        divisor = Mux(self.rule.relative & maximum.any(), maximum, 1)
        m.d.comb += [
            entry.response.eq(stage.hold_value(score, f"score_{label}", len(entry.response))),
            entry.maximum.eq(add_register(m, divisor, f"divisor_{label}")),
            entry.label.eq(label),
        ]
        return entry

    def _apply_reject(self, m: Module, stage: SparseDelay, best: Any, second: Any) -> None:
        """Reject if second >= best * (1 - reject / 256), that is, confidence <= reject / 256."""
        reject_ratio = add_register(m, 256 - self.rule.reject, "reject_ratio", _REJECT_BITS)
        rejecting = add_register(m, self.rule.reject.any(), "rejecting")
        second_score, best_score = self._cross_multiply(m, stage, second, best, "output_label")
        scored = stage.advance_by(self._score_latency)
        limit = self._add_multiplier(m, scored, best_score, reject_ratio, "limit")
        second_score = scored.delay_value(
            second_score, self._limit_latency, "second_score", is_stable=not self.relative
        )
        unknown = add_register(
            m, (second_score << _REJECT_BITS >= limit) & rejecting, "low_confidence"
        )
        label = stage.delay_value(best.label, self._reject_latency - 1, "label", is_stable=True)
        if self.design.other:
            unknown |= label == self.design.class_count - 1
        m.d.comb += [
            self.unknown.eq(add_register(m, unknown, "is_unknown")),
            self.label.eq(
                add_register(m, Mux(unknown, -1, label), "output_label", len(self.label))
            ),
        ]

    def _merge_rankings(
        self, m: Module, stage: SparseDelay, rankings: list[Any], depth: int, name: str
    ) -> tuple[Any, Any]:
        """Merge one or two (best, second best) pairs into one."""
        latency = self._compare_latency

        def delay_entry(start: SparseDelay, entry: Any, cycles: int, role: str) -> Any:
            entry = start.delay_value(entry, cycles - 1, f"{role}_{name}", is_stable=True)
            return start.advance_by(cycles - 1).hold_value(entry, f"{role}_{name}")

        if len(rankings) == 1:
            cycles, (best, second) = latency * (2 if depth else 1), rankings[0]
            return delay_entry(stage, best, cycles, "unpaired"), delay_entry(
                stage, second, cycles, "unpaired_second"
            )
        (low, low_second), (high, high_second) = rankings
        best, loser, high_wins = self._compare_entries(m, stage, low, high, f"first_{name}")
        if depth == 0:
            return best, loser
        runner_up = Mux(
            high_wins,
            stage.delay_value(high_second, latency - 1, f"high_second_{name}", is_stable=True),
            stage.delay_value(low_second, latency - 1, f"low_second_{name}", is_stable=True),
        )
        runner_up = stage.advance_by(latency - 1).hold_value(
            runner_up, f"runner_up_{name}", self._entry
        )
        second, _, _ = self._compare_entries(
            m, stage.advance_by(latency), loser, runner_up, f"second_{name}"
        )
        return delay_entry(stage.advance_by(latency), best, latency, "best"), second

    def _compare_entries(
        self, m: Module, stage: SparseDelay, low: Any, high: Any, name: str
    ) -> tuple[Any, Any, Value]:
        """Return the winner, the loser and, one cycle earlier, whether `high` won."""
        low_score, high_score = self._cross_multiply(m, stage, low, high, name)
        high_wins = add_register(m, high_score > low_score, f"{name}_high_wins")
        low = stage.delay_value(low, self._compare_latency - 1, f"{name}_low", is_stable=True)
        high = stage.delay_value(high, self._compare_latency - 1, f"{name}_high", is_stable=True)
        decided = stage.advance_by(self._compare_latency - 1)
        return (
            decided.hold_value(Mux(high_wins, high, low), f"{name}_winner", self._entry),
            decided.hold_value(Mux(high_wins, low, high), f"{name}_loser", self._entry),
            high_wins,
        )

    def _cross_multiply(
        self, m: Module, stage: SparseDelay, left: Any, right: Any, name: str
    ) -> tuple[Value, Value]:
        """Return two integers in the ratio of the entries' relative responses."""
        if not self.relative:
            return left.response, right.response
        return (
            self._add_multiplier(m, stage, left.response, right.maximum, f"{name}_score"),
            self._add_multiplier(m, stage, right.response, left.maximum, f"{name}_other_score"),
        )

    def _add_multiplier(
        self, m: Module, stage: SparseDelay, a: Value, b: Value, name: str
    ) -> Value:
        m.submodules[name] = multiplier = Multiplier(len(a), len(b), **self._options)
        m.d.comb += [multiplier.start.eq(stage.valid), multiplier.a.eq(a), multiplier.b.eq(b)]
        return multiplier.product


def add_argmax(scheduler: Scheduler, scores: Sequence[Timed], width: int) -> Timed:
    """Return the index of the highest of `scores`, of up to `width` bits. Ties go to the lowest."""
    values, level = scheduler.align_operands(scores)
    # An entry is a score, then its index among the scores that it has beaten.
    entries = [Timed(Cat(value, Const(0, width))[:width], level) for value in values]
    while len(entries) > 1:
        is_final = len(entries) == 2
        entries = [
            _add_match(scheduler, pair[0], pair[1], width, is_final) if len(pair) > 1 else pair[0]
            for pair in batched(entries, 2, strict=False)
        ]
    return entries[0] if len(scores) > 1 else Timed(Const(0, 1))


def _add_match(scheduler: Scheduler, low: Timed, high: Timed, width: int, is_final: bool) -> Timed:
    """Return the entry that wins, with one more index bit. The final one has no score."""
    level, high_wins = max(low.level, high.level), Timed(Const(0, 1))
    for span in split_comparison(width):
        a, b = (scheduler.delay_to(entry, level)[span.start : span.stop] for entry in (low, high))
        if len(span) > 3:
            is_greater = (a - b)[-1]
        else:
            is_greater = high_wins.value
            for low_bit, high_bit in zip(a, b, strict=True):
                is_greater = high_bit & ~low_bit | (high_bit | ~low_bit) & is_greater
        high_wins = scheduler.add_level(is_greater, level, "high_wins")
        level += 1
    a, b = (scheduler.delay_to(entry, level)[width * is_final :] for entry in (low, high))
    mask = high_wins.value.replicate(len(a))  # a multiplexer of constants would become a reset
    return scheduler.add_level(
        Cat(a & ~mask | b & mask if len(a) else a, high_wins.value), level, "winner"
    )
