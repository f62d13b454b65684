"""A core's two AXI4-Stream ports, and the result fields in `tdata`."""

from typing import Any

from amaranth import Cat, Value
from amaranth.lib import wiring

from ..lib.axi import make_video_signature
from ..plan import CorePlan


def make_input_signature(plan: CorePlan) -> wiring.Signature:
    return make_video_signature(plan.input_bits, plan.user_bits)


def make_output_signature(plan: CorePlan) -> wiring.Signature:
    return make_video_signature(plan.result.beat_bits, 1)


def select_result_bits(plan: CorePlan, tdata: Any, *names: str) -> Value:
    """Concatenate the significant bits of the fields `names` of the output's `tdata`, by lane."""
    return Cat(tdata[index] for index in plan.result.get_bit_indices(names))


def decode_labels(plan: CorePlan, tdata: Any) -> list[tuple[Value, Value]]:
    """Return (class index, is unknown) for each lane of the output's `tdata`."""
    labels, bits = select_result_bits(plan, tdata, "label"), plan.result.label_bits
    lane_labels = (labels.word_select(lane, bits) for lane in range(plan.result.lanes))
    return [(label[: plan.design.class_bits], label.all()) for label in lane_labels]
