"""The bare core: a model as constants in logic, with no bus and no handshake."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.engine import Model, get_model
from ...golden.logic_plan import LogicPlan, find_sources, split_comparison, split_threshold
from ...support.checks import check_integer
from ...support.errors import InputError
from ..lib.scheduler import Scheduler, Timed
from ..stages.adder_tree import add_compressor_tree
from ..stages.decision import add_argmax
from ..stages.ram_bank import add_constant_tables
from ..stages.thermometer import add_constant_thermometer, get_gate_depth

MAX_STAGES = 1000
# Verilog tools need not support vectors past 2**16 bits, and Amaranth reserves a few of those.
MAX_SAMPLE_BITS = (1 << 16) - 16


class BareCore(wiring.Component):
    """Classifies the sample at `features` on every cycle. docs/bare-core.md describes it.

    `label`, or `value` for regression, follows after `latency` cycles. It is also `output`.

    Args:
        model: a model with features, or a fitted estimator.
        stages: the number of pipeline registers, which is the latency. 0 is combinational. The
            default is `depth`, a register after each level of logic: the fewest LUTs. Up to
            three more split those levels further, for four-input LUTs.
    """

    def __init__(self, model: Model, stages: int | None = None) -> None:
        self.plan = plan = LogicPlan(get_model(model))
        design, sample_bits = plan.design, plan.features.count * plan.features.bits
        if sample_bits > MAX_SAMPLE_BITS:
            raise InputError(
                f"a bare core takes a sample of up to {MAX_SAMPLE_BITS:,} bits, but this model's "
                f"has {sample_bits:,}; export it without `bare=True`, with `beat_features=`"
            )
        self.depth = _get_depth(plan)
        self.latency = (
            self.depth if stages is None else check_integer("stages", stages, 0, MAX_STAGES)
        )
        self.output_name = "value" if design.regression else "label"
        output_bits = design.response_bits if design.regression else design.class_bits
        super().__init__({"features": In(sample_bits), self.output_name: Out(output_bits)})
        self.output = getattr(self, self.output_name)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, last_level = self.plan, max(self.depth, self.latency)
        # The registers are evenly spaced, and the last one drives the output.
        scheduler = Scheduler(
            m, {n * last_level // self.latency for n in range(1, self.latency + 1)}
        )
        copies_inputs = self.latency > self.depth + 1
        pattern = add_constant_thermometer(
            scheduler, plan.features, self.features, plan.pattern_bits, copies_inputs
        )
        if self.latency > self.depth + 2:  # a gate's own register then stays beside its LUT
            copies = scheduler.copy_bits(list(pattern.values()), "pattern")
            pattern = dict(zip(pattern, copies, strict=True))
        outputs = add_constant_tables(scheduler, plan.tables, pattern, copies_inputs)
        scores: list[Timed] = []
        for label, score in enumerate(plan.scores):
            columns = [[outputs[table] for table in column] for column in score.columns]
            total = add_compressor_tree(
                scheduler, score.response, columns, f"class_{label}", self.latency > self.depth
            )
            if score.multiplier > 1:
                bits = [total.select_bits(index) for index in range(len(total.value))]
                columns = [[bits[index] for index in column] for column in score.partial_products]
                total = add_compressor_tree(scheduler, score.product, columns, f"scaled_{label}")
            scores.append(total.select_bits(slice(plan.shift, None)))
        result = (
            scores[0] if plan.design.regression else add_argmax(scheduler, scores, plan.score_bits)
        )
        m.d.comb += self.output.eq(scheduler.delay_to(result, last_level))
        return m


def _get_depth(plan: LogicPlan) -> int:
    """Return the levels of logic from a sample to its result, with each stage at its deepest."""
    features = plan.features
    sources, gates = find_sources(features, plan.pattern_bits)
    comparators = [
        sum(len(span) > 1 for span in split_threshold(threshold, features.bits))
        for threshold in features.bit_thresholds[sources].tolist()
    ]
    round_count = (len(plan.scores) - 1).bit_length()
    return (
        max(comparators, default=0)
        + get_gate_depth(gates)
        + max((table.depth for table in plan.tables), default=0)
        + max(score.response.depth + score.product.depth for score in plan.scores)
        + round_count * (len(split_comparison(plan.score_bits)) + 1)
    )
