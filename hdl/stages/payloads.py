"""Layouts of the stream payloads between components."""

from amaranth.lib import data, enum

from ...golden.design import Design
from ..plan import CorePlan, TablePlan

# A result's position in its frame: the `first` of an image, the `last` of a line, or one that
# `ends` a frame. `empty` counts the lanes past the end of the line.
POSITION = data.StructLayout({"first": 1, "last": 1, "ends": 1, "empty": 4})
FAULTS = data.StructLayout(
    {"short_line": 1, "long_line": 1, "missing_start": 1, "early_start": 1, "reset_in_frame": 1}
)
SETTLING = data.StructLayout({"steps": 7, "unsettled": 1})


class Action(enum.Enum, shape=3):  # type: ignore[call-arg]
    """An operation that a host can request from a discriminator."""

    WRITE = 0
    READ = 1
    CLEAR = 2
    REFRESH = 3
    BLEACH = 4
    DRAIN = 5  # only waits for the results in flight


def make_marks_layout(plan: TablePlan) -> data.ArrayLayout:
    """Return the layout of each lane's learn flag and class label."""
    mark = data.StructLayout({"learn": 1, "label": plan.design.class_bits})
    return data.ArrayLayout(mark, plan.hardware.lanes)


def make_pixels_layout(plan: TablePlan) -> data.ArrayLayout:
    return data.ArrayLayout(plan.design.input.pixel_format.bits, plan.hardware.lanes)


def make_video_layout(plan: TablePlan) -> data.StructLayout:
    """Return the layout of one beat of the video input."""
    return data.StructLayout(
        {
            "pixels": make_pixels_layout(plan),
            "first": 1,
            "last": 1,
            "learning": 1,
            "marks": make_marks_layout(plan),
        }
    )


def make_job_layout(plan: TablePlan) -> data.StructLayout:
    """Return the layout of a job: scan, learn marked windows, or none if not `active`."""
    return data.StructLayout(
        {"learning": 1, "active": 1, "marks": make_marks_layout(plan), "position": POSITION}
    )


def make_request_layout(plan: TablePlan) -> data.StructLayout:
    """Return the layout of an `Action` on a word's slice. BLEACH's threshold is counter 0."""
    counters = data.ArrayLayout(plan.design.counter_bits, plan.slice_counters)
    return data.StructLayout(
        {
            "action": Action,
            "word": range(plan.word_count),
            "slice": range(max(2, plan.slice_count)),
            "counters": counters,
        }
    )


def make_access_layout(plan: TablePlan) -> data.StructLayout:
    """Return the RAM control layout. The first three fields change only in an empty pipeline."""
    return data.StructLayout(
        {
            "learning": 1,
            "by_word": 1,  # the address is `word` instead of the patterns
            "bleach": plan.design.counter_bits,
            "disabled_rams": plan.ram_count,  # these read as zero and are not written
            "word": max(plan.address_bits, (plan.word_count - 1).bit_length()),
            "write_groups": plan.group_count,
            "group": plan.group_bits,
        }
    )


def make_responses_layout(plan: TablePlan) -> data.ArrayLayout:
    """Return the layout of one window's response from each class."""
    return data.ArrayLayout(plan.design.window_response_bits, plan.design.class_count)


def make_result_layout(plan: TablePlan) -> data.StructLayout:
    """Return the layout of one cycle's responses."""
    lanes = data.ArrayLayout(make_responses_layout(plan), plan.hardware.lanes)
    return data.StructLayout({"responses": lanes, "settling": SETTLING, "position": POSITION})


def make_pooled_layout(plan: CorePlan) -> data.StructLayout:
    """Return the layout of one cycle's responses after the optional pooling."""
    design = plan.design
    pooled = data.ArrayLayout(design.response_bits, design.class_count)
    lanes = data.ArrayLayout(pooled, plan.result.lanes)
    return data.StructLayout({"responses": lanes, "settling": SETTLING, "position": POSITION})


def make_serial_layout(design: Design) -> data.StructLayout:
    """Return the layout of one class's pooled response, for classes that arrive serially."""
    return data.StructLayout({"label": design.class_bits, "response": design.response_bits})


def make_decision_layout(plan: CorePlan) -> data.StructLayout:
    """Return the layout of one cycle's labels and results. Unknown is a label of all ones."""
    result = plan.result
    fields = {"labels": data.ArrayLayout(result.label_bits, result.lanes), "first": 1, "last": 1}
    if "responses" in result:
        fields["responses"] = make_pooled_layout(plan)["responses"].shape
    if "settling" in result:
        fields["settling"] = SETTLING
    return data.StructLayout(fields)
