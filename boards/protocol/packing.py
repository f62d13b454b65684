"""The indices of the bus bits that the link carries, in order. The others are padding."""

from ...hdl.plan import CorePlan


def counter_bits(plan: CorePlan) -> list[int]:
    """Return the counters' bit indices in TABLE_DATA."""
    return _list_field_bits(plan.slice_counters, plan.counter_field_bits, plan.design.counter_bits)


def pixel_bits(plan: CorePlan) -> list[int]:
    """Return the pixels' bit indices in the input's `tdata`."""
    if not plan.design.input.is_image:
        return list(range(plan.input_bits))
    return _list_field_bits(
        plan.hardware.lanes,
        plan.design.input.pixel_format.field_bits,
        plan.design.input.pixel_format.bits,
    )


def mark_bits(plan: CorePlan) -> list[int]:
    """Return the training labels' bit indices in the input's `tuser`."""
    return list(range(2, plan.user_bits))


def result_bits(plan: CorePlan, responses: bool) -> list[int]:
    """Return bit indices in the output's `tdata`: labels, then with `responses` the rest."""
    rest = plan.result.get_bit_indices(["responses", "settling"]) if responses else []
    return plan.result.get_bit_indices(["label"]) + rest


def _list_field_bits(count: int, stride: int, width: int) -> list[int]:
    return [field * stride + bit for field in range(count) for bit in range(width)]
