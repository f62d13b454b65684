"""From the beats of a sample to its pattern of bits."""

from collections.abc import Iterable
from functools import cache
from itertools import combinations
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.logic_plan import LUT_INPUTS, find_sources, plan_gate, split_threshold
from ...golden.settings.features import Features, Gate
from ..lib.pipeline import add_delay, add_register, delay_valid, is_at_least, make_flow
from ..lib.scheduler import Scheduler, Timed
from ..plan import CorePlan
from .adder_tree import add_compressor_tree

_LOW_BITS = 3  # of a beat's index, so that a register's enable is the AND of two decoded bits


class Thermometer(wiring.Component):
    """Compares each feature with its thresholds (`levels`), and stores the mapped bits and gates.

    `i` carries `features` and their beat's index in the sample, `number`. `pattern` is complete
    `latency` cycles after the last beat. In a folded core, it is stable until the next beat's.
    """

    def __init__(self, plan: CorePlan) -> None:
        assert plan.design.features is not None
        self.plan, self.features = plan, plan.design.features
        self._mapped_bits = {bit for members in plan.design.mapping for bit in members}
        self._sources, self._gates = find_sources(self.features, self._mapped_bits)
        self._gate_latency = get_gate_depth(self._gates)
        self.latency = 3 + self._gate_latency
        beat = {
            "features": data.ArrayLayout(self.features.bits, plan.beat_features),
            "number": range(plan.sample_beats),
        }
        super().__init__(
            {
                "i": In(make_flow(data.StructLayout(beat))),
                "levels": In(plan.design.input.threshold_range).array(
                    plan.design.input.threshold_count
                ),
                "pattern": Out(plan.design.input_count),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, features = self.plan, self.features
        enables = self._decode_enables(m)
        values: dict[int, Value] = {}
        comparisons: dict[tuple[int, int], Value] = {}
        bits: dict[int, Timed] = {}
        for bit in self._sources:
            beat, lane = divmod(int(features.sources[bit]), plan.beat_features)
            if lane not in values:
                value = self.i.payload.features[lane][features.shift :]
                values[lane] = add_register(m, value, f"feature_{lane}")
            if (key := (lane, int(features.threshold_indices[bit]))) not in comparisons:
                comparison = is_at_least(values[lane], self.levels[key[1]])
                comparisons[key] = add_register(m, comparison, "comparison_{}_{}".format(*key))
            bits[bit] = Timed(add_register(m, comparisons[key], f"bit_{bit}", when=enables[beat]))
        scheduler = Scheduler(m, range(self._gate_latency + 1))
        bits |= _add_gates(scheduler, self._gates, bits)
        m.d.comb += self.pattern.eq(
            Cat(
                scheduler.delay_to(bits[bit], self._gate_latency)
                if bit in self._mapped_bits
                else Const(0, 1)
                for bit in range(plan.design.input_count)
            )
        )
        return m

    def _decode_enables(self, m: Module) -> list[Any]:
        """Return each beat's register enable. A single-cycle pattern needs none."""
        beat_count, valid = self.plan.sample_beats, delay_valid(m, self.i.valid, 1, "valid")
        if beat_count == 1:
            return [delay_valid(m, valid, 1, "ready") if self.plan.hardware.fold > 1 else None]
        index = add_delay(m, self.i.payload.number, 1, "index")
        low_one_hot, high_one_hot = (
            Signal(1 << _LOW_BITS),
            Signal((beat_count - 1 >> _LOW_BITS) + 1, reset_less=True),
        )
        m.d.sync += [
            low_one_hot.eq(
                Cat(
                    valid & (index[:_LOW_BITS] == n)
                    for n in range(min(beat_count, len(low_one_hot)))
                )
            ),
            high_one_hot.eq(Cat(index[_LOW_BITS:] == n for n in range(len(high_one_hot)))),
        ]
        return [
            low_one_hot[beat % len(low_one_hot)] & high_one_hot[beat // len(low_one_hot)]
            for beat in range(beat_count)
        ]


def add_constant_thermometer(
    scheduler: Scheduler,
    features: Features,
    sample: Value,
    pattern_bits: Iterable[int],
    copies_inputs: bool = False,
) -> dict[int, Timed]:
    """Return the `pattern_bits` of `sample` by index, with constant thresholds from `features`.

    With `copies_inputs`, if any gate has its own input registers, every one-LUT gate does.
    """

    @cache
    def get_feature_bit(source: int, index: int) -> Timed:
        return Timed(sample[source * features.bits + index])

    @cache
    def add_comparator(source: int, threshold: int, spans: tuple[range, ...]) -> Timed:
        """Compare the feature's bits up to the last of `spans` with `threshold`."""
        if not spans:
            return Timed(Const(threshold <= 0, 1))
        *lower_spans, span = spans
        inputs = [get_feature_bit(source, index) for index in span]
        if len(inputs) == 1:
            return inputs[0]
        minimum = threshold >> span.start
        if lower_spans:  # their result is one more low bit
            lower = add_comparator(source, threshold % (1 << span.start), (*lower_spans,))
            inputs, minimum = [lower, *inputs], 2 * minimum + 1
        return scheduler.add_lut(-1 << minimum, inputs, f"feature_{source}_from_{threshold}")

    sources, gates = find_sources(features, pattern_bits)
    bits = {}
    for bit in sources:
        threshold = int(features.bit_thresholds[bit])
        spans = (*split_threshold(threshold, features.bits),)
        bits[bit] = add_comparator(int(features.sources[bit]), threshold, spans)
    return bits | _add_gates(scheduler, gates, bits, copies_inputs)


def get_gate_depth(gates: dict[int, Gate]) -> int:
    """Return the levels of logic in the deepest of `gates`."""
    overlapping = _find_overlapping_gates(gates)
    depths = (
        plan_gate(gate).depth if len(gate.inputs) > LUT_INPUTS else 1 + (bit in overlapping)
        for bit, gate in gates.items()
    )
    return max(depths, default=0)


def _find_overlapping_gates(gates: dict[int, Gate]) -> set[int]:
    """Return the one-LUT gates that need their own input registers.

    ABC factors out a pair of inputs that two gates share, which adds a LUT and a level of logic.
    """
    overlapping, shared_pairs = set(), set[tuple[int, int]]()
    for bit, gate in gates.items():
        if len(gate.inputs) <= LUT_INPUTS:
            pairs = set(combinations(sorted(gate.inputs), 2))
            if pairs & shared_pairs:
                overlapping.add(bit)
            else:
                shared_pairs |= pairs
    return overlapping


def _add_gates(
    scheduler: Scheduler,
    gates: dict[int, Gate],
    bits: dict[int, Timed],
    copies_inputs: bool = False,
) -> dict[int, Timed]:
    outputs, overlapping = {}, _find_overlapping_gates(gates)
    for bit, gate in gates.items():
        inputs, name = [bits[index] for index in gate.inputs], f"gate_{bit}"
        if bit in overlapping or (copies_inputs and overlapping and len(inputs) <= LUT_INPUTS):
            inputs = scheduler.copy_bits(inputs, f"{name}_inputs")
        if len(inputs) > LUT_INPUTS:
            total = add_compressor_tree(scheduler, plan_gate(gate), [inputs], name)
            outputs[bit] = total.select_bits(-1)
        else:
            contents = sum((a.bit_count() >= gate.threshold) << a for a in range(1 << len(inputs)))
            outputs[bit] = scheduler.add_lut(contents, inputs, name)
    return outputs
