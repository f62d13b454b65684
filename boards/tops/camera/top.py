"""The complete camera path."""

from typing import Any, ClassVar

from amaranth import ClockDomain, ClockSignal, DomainRenamer, Module, ResetSignal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer, PulseSynchronizer
from amaranth.lib.wiring import In, Out

from ....hdl.core.ports import decode_labels, select_result_bits
from ....hdl.lib.pipeline import add_register
from ....support.errors import InputError
from ...protocol.records import DEFAULT_BAUD
from ..link.top import HostLink
from .async_fifo import AsyncStreamFifo
from .capture import Capture, make_capture_layout
from .gate import FrameGate
from .raster import VIDEO, Raster, make_overlay_layout
from .sensor import Unpacker
from .supervisor import Supervisor

PINS = wiring.Signature(
    {"pixel_clock": In(1), "frame_valid": In(1), "line_valid": In(1), "grey": In(8)}
    | {"video_clock": Out(1)}
    | {name: Out(bits) for name, bits in VIDEO.items()}
    | {"overflow": Out(1), "alarm": Out(1)}
)
_INPUT_DEPTH = 32
# Cycles of output lag that cover both clock domain crossings and a full input FIFO. Also the output
# FIFO's depth, for the pixels that arrive early when neither adds a delay.
_SLACK = 64


class CameraTop(wiring.Component):
    """Labels a camera's frames at their measured size, without a host.

    `sensor` is the camera's format on the pins named `grey`: one of `SENSORS`.

    Raises:
        InputError: if the core has no encoder, or its output is not overlay.
    """

    input_clocks: ClassVar[dict[str, float]] = {"pixel_clock": 75e6}

    def __init__(
        self, core: Any, clock_hz: float, baud: int = DEFAULT_BAUD, sensor: str = "grey"
    ) -> None:
        plan, design = core.plan, core.plan.design
        if not design.encoder:
            raise InputError("the camera top needs an encoder, but the design has none")
        if plan.hardware.output != "overlay":
            raise InputError(f"the camera top takes output overlay, not {plan.hardware.output}")
        self.core, self._clock_hz = core, clock_hz
        self._link = HostLink(plan, clock_hz, baud, streams=False)
        self._unpacker = Unpacker(sensor, design.input.pixel_format)
        self._pixel_cycles = self._unpacker.pixel_cycles
        lag_pixels = design.input.footprint[1] + design.stride + core.latency + _SLACK
        self.lag_cycles = lag_pixels * self._pixel_cycles
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1), "pins": Out(PINS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, pins = self.core.plan, self.pins
        m.domains.camera = camera = ClockDomain()
        m.domains.core = core_domain = ClockDomain()
        m.submodules.camera_reset = FFSynchronizer(
            ResetSignal(), camera.rst, o_domain="camera", init=1
        )
        m.submodules.core = DomainRenamer("core")(self.core)
        m.submodules.alarm = FFSynchronizer(self.core.alarm, pins.alarm, o_domain="camera")
        m.submodules.link = link = self._link
        m.submodules.supervisor = supervisor = Supervisor(plan)
        wiring.connect(m, link.m_axil, supervisor.host)
        wiring.connect(m, supervisor.core, self.core.s_axil)
        m.d.comb += [
            camera.clk.eq(pins.pixel_clock),
            core_domain.clk.eq(ClockSignal()),
            core_domain.rst.eq(supervisor.core_reset),
            link.rx.eq(self.rx),
            self.tx.eq(link.tx),
        ]
        self._add_output_path(m, self._add_input_path(m, supervisor))
        return m

    def _add_input_path(self, m: Module, supervisor: Supervisor) -> Any:
        bits = self.core.plan.input_bits
        m.submodules.unpacker = unpacker = DomainRenamer("camera")(self._unpacker)
        m.submodules.capture = capture = DomainRenamer("camera")(Capture(bits, self._pixel_cycles))
        wiring.connect(m, unpacker.o, capture.i)
        m.submodules.pixels_in = pixels = AsyncStreamFifo(
            make_capture_layout(bits), _INPUT_DEPTH, i_domain="camera", o_domain="sync"
        )
        m.submodules.gate = gate = FrameGate(self.core.plan, self._clock_hz)
        wiring.connect(m, capture.o, pixels.i)
        wiring.connect(m, pixels.o, gate.i)
        wiring.connect(m, gate.video, self.core.s_axis)

        def synchronize_pulse(name: str) -> Any:
            m.submodules[name] = pulse = PulseSynchronizer("camera", "sync")
            m.d.comb += pulse.i.eq(getattr(capture, name))
            return add_register(m, pulse.o, f"{name}_synced")

        # The size has been stable for as long as its strobe took to cross.
        resized = synchronize_pulse("resized")
        size = add_register(m, capture.timing, "size", when=resized)
        m.d.comb += [
            unpacker.i.frame_valid.eq(self.pins.frame_valid),
            unpacker.i.line_valid.eq(self.pins.line_valid),
            unpacker.i.data.eq(self.pins.grey),
            self.pins.overflow.eq(capture.overflowed),
            gate.enable.eq(supervisor.gate_enable),
            gate.abort.eq(synchronize_pulse("abort")),
            gate.watchdog_enable.eq(supervisor.frame_pending),
            supervisor.resized.eq(resized),
            supervisor.width.eq(size.width >> self._pixel_cycles - 1),
            supervisor.height.eq(size.height),
            supervisor.overflow.eq(synchronize_pulse("overflow")),
            supervisor.in_frame.eq(gate.in_frame),
            supervisor.frame_done.eq(gate.frame_done),
            supervisor.frame_error.eq(gate.frame_error),
        ]
        return capture

    def _add_output_path(self, m: Module, capture: Any) -> None:
        design, results = self.core.plan.design, self.core.m_axis
        m.submodules.pixels_out = pixels = AsyncStreamFifo(
            make_overlay_layout(design), _SLACK, i_domain="sync", o_domain="camera"
        )
        m.submodules.raster = raster = DomainRenamer("camera")(
            Raster(design, self.core.plan.lag_lines, self.lag_cycles, self._pixel_cycles)
        )
        wiring.connect(m, pixels.o, raster.i)
        ((label, unknown),) = decode_labels(self.core.plan, results.tdata)
        m.d.comb += [
            pixels.i.valid.eq(results.tvalid),
            results.tready.eq(pixels.i.ready),
            pixels.i.payload.label.eq(label),
            pixels.i.payload.unknown.eq(unknown),
            pixels.i.payload.pixel.eq(select_result_bits(self.core.plan, results.tdata, "pixel")),
            pixels.i.payload.first.eq(results.tuser),
            raster.timing.eq(capture.timing),
            raster.frame_start.eq(capture.frame_start),
            # Inverted, so that it rises halfway between changes of the other pins.
            self.pins.video_clock.eq(~self.pins.pixel_clock),
            *(getattr(self.pins, name).eq(getattr(raster, name)) for name in VIDEO),
        ]
