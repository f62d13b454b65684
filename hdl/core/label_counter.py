"""Counts each frame's labels, and raises the alarm."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.learned_settings import MAX_ALARM_COUNT
from ..lib.pipeline import add_register, add_valid_taps, is_at_least
from ..plan import CorePlan
from .register_map import FRAME_COUNT_BITS


class LabelCounter(wiring.Component):
    """`counts` has the last complete frame's label counts: each class, then unknown.

    `frame_end` is high with a frame's last labels, or after them and before the next frame's.
    `alarm` rises `latency` cycles after a frame's count of labels other than class 0 reaches
    `alarm_count`. It falls at the end of a frame with fewer.
    """

    latency = 5

    def __init__(self, plan: CorePlan) -> None:
        self.plan, result = plan, plan.result
        super().__init__(
            {
                "valid": In(1),
                "labels": In(data.ArrayLayout(result.label_bits, result.lanes)),
                "empty_lanes": In(range(max(2, result.lanes))),
                "frame_end": In(1),
                "alarm_count": In(range(MAX_ALARM_COUNT + 1)),
                "counts": Out(plan.count_bits).array(plan.design.class_count + 1),
                "frames": Out(FRAME_COUNT_BITS),
                "alarm": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, unknown = len(self.labels), (1 << self.plan.result.label_bits) - 1
        used = [self.valid & (self.empty_lanes < lanes - lane) for lane in range(lanes)]
        *_, ended, alarm_updated = add_valid_taps(m, self.frame_end, self.latency - 1, "ended")

        def create_counter(matches: list[Value], name: str) -> Signal:
            hits = Signal(lanes, name=f"{name}_hits")
            increment, count = (
                Signal(range(lanes + 1), name=f"{name}_added"),
                Signal(self.plan.count_bits, name=name),
            )
            m.d.sync += [
                hits.eq(Cat(matches) & Cat(used)),
                increment.eq(sum(hits[1:], hits[0])),
                count.eq(Mux(ended, increment, count + increment)),
            ]
            return count

        for label_value, latched in zip(
            [*range(len(self.counts) - 1), unknown], self.counts, strict=True
        ):
            matches = [label == label_value for label in self.labels]
            count = create_counter(matches, f"count_{label_value}")
            with m.If(ended):
                m.d.sync += latched.eq(count)
        with m.If(ended):
            m.d.sync += self.frames.eq(self.frames + 1)

        anomalies = create_counter([label.any() for label in self.labels], "anomalies")
        reached = add_register(
            m, is_at_least(anomalies, self.alarm_count) & self.alarm_count.any(), "reached"
        )
        m.d.sync += self.alarm.eq(reached | self.alarm & ~alarm_updated)
        return m
