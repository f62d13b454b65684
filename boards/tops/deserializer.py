"""Deserializes a narrow stream for a pattern core that takes one sample per cycle."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...hdl.core.base import CoreBase
from ...hdl.core.pattern import SampleFramer
from ...hdl.core.ports import make_input_signature, make_output_signature
from ...hdl.lib.axi import AXI_LITE
from ...hdl.lib.pipeline import add_delay, add_register, add_taps, add_wire
from ...hdl.plan import CorePlan
from ...support.sizes import ceil_div

_SEGMENT_WORDS = 16  # that share an enable


def wrap_wide_core(core: CoreBase) -> Any:
    """Return `core` if its beats are narrow, and otherwise `core` inside a `Deserializer`."""
    return Deserializer(core) if _is_wide(core.plan) else core


def get_sample_cycles(plan: CorePlan) -> int:
    """Return the minimum cycles per sample through `wrap_wide_core`."""
    feature_count = plan.design.input.pixel_format.component_count
    wide_cycles = feature_count + count_segments(feature_count) + 1
    return wide_cycles if _is_wide(plan) else plan.sample_beats


def count_segments(word_count: int) -> int:
    """Return the segments of `add_shift_register`, and so the cycles that it takes to settle."""
    return ceil_div(word_count, _SEGMENT_WORDS)


def add_shift_register(m: Module, word: Value, transfer: Value, word_count: int) -> Value:
    """Return the last `word_count` values of `word` during `transfer`, the oldest lowest.

    Each segment shifts one cycle after the previous one, which limits each enable's fan-out.
    """
    starts, newest_first = range(0, word_count, _SEGMENT_WORDS), []
    # These delays span the FPGA, so they have no reset. A board's reset outlasts them.
    shift_enables = add_taps(m, transfer, len(starts), "shift_enables")[1:]
    for start, enable in zip(starts, shift_enables, strict=True):
        word = add_register(m, word, f"shift_input_{start}")
        for index in range(start, min(start + _SEGMENT_WORDS, word_count)):
            word = add_register(m, word, f"feature_{index}", when=enable)
            newest_first.append(word)
    return Cat(reversed(newest_first))


def _is_wide(plan: CorePlan) -> bool:
    return not plan.design.input.is_image and plan.sample_beats == 1 and plan.beat_features > 1


class Deserializer(wiring.Component):
    """Has the ports of a core that takes one feature a beat, and `plan` is such a core's.

    The features enter a shift register, which the core reads in parallel. A sample of the wrong
    length is dropped.
    """

    def __init__(self, core: CoreBase) -> None:
        self.core = core
        self.plan = CorePlan(core.plan.design, core.plan.hardware.replace(beat_features=1))
        streams = {
            "s_axis": In(make_input_signature(self.plan)),
            "m_axis": Out(make_output_signature(self.plan)),
        }
        super().__init__(streams | {"s_axil": In(AXI_LITE)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        m.submodules.framer = framer = SampleFramer(feature_count := self.plan.sample_beats)
        narrow, wide = self.s_axis, core.s_axis
        wiring.connect(m, core.m_axis, wiring.flipped(self.m_axis))

        transfer, full = add_wire(m, narrow.tvalid & narrow.tready, "transfer"), Signal()
        sample = add_shift_register(m, narrow.tdata, transfer, feature_count)
        sample_end = add_wire(m, transfer & framer.completes, "sample_end")
        settled = add_delay(m, sample_end, count_segments(feature_count), "settling")
        sent = wide.tvalid & wide.tready
        m.d.sync += [
            full.eq(sample_end | full & ~sent),
            wide.tvalid.eq(settled | wide.tvalid & ~sent),
        ]
        m.d.comb += [
            framer.transfer.eq(transfer),
            framer.last.eq(narrow.tlast),
            narrow.tready.eq(~full),
            wide.tdata.eq(sample),
            wide.tuser.eq(add_register(m, narrow.tuser, "user", when=transfer)),
        ]
        self._connect_register_bus(m, full)
        return m

    def _connect_register_bus(self, m: Module, full: Signal) -> None:
        """Connect the bus so that a write stays ordered after earlier samples, as in the core."""
        host, bus = self.s_axil, self.core.s_axil
        wiring.connect(m, wiring.flipped(host), bus)
        address_valid = Signal()
        m.d.sync += address_valid.eq(host.awvalid & (address_valid | ~full) & ~bus.awready)
        m.d.comb += bus.awvalid.eq(address_valid)
