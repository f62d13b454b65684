"""The complete link, alone and around a core."""

from typing import Any

from amaranth import Module, Mux, ResetInserter
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....hdl.core.base import CoreBase
from ....hdl.core.ports import make_input_signature, make_output_signature
from ....hdl.lib.axi import AXI_LITE
from ....hdl.lib.pipeline import add_strobe
from ....hdl.plan import CorePlan
from ....support.errors import InputError
from ...protocol.identity import Identity
from ...protocol.records import BUFFER_SIZES, DEFAULT_BAUD
from ..deserializer import wrap_wide_core
from .collector import Collector
from .executor import Executor
from .receiver import Receiver
from .sender import Sender
from .uart import UartReceiver, UartTransmitter, compute_phase_step


class HostLink(wiring.Component):
    """Masters a core's bus and, with `streams`, both its streams, for a host on a serial line.

    `buffer_bytes` is all the memory that it uses, and the host's credit. The default is one iCE40
    block RAM without streams and two with them. More keeps the line saturated behind a slower
    bridge.

    Raises:
        InputError: if `clock_hz` is too low for `baud`.
    """

    def __init__(
        self,
        plan: CorePlan,
        clock_hz: float,
        baud: int = DEFAULT_BAUD,
        streams: bool = True,
        buffer_bytes: int | None = None,
    ) -> None:
        if buffer_bytes is None:
            buffer_bytes = 1024 if streams else 512
        if buffer_bytes not in BUFFER_SIZES:
            raise InputError(f"buffer_bytes must be one of {BUFFER_SIZES}, not {buffer_bytes}")
        compute_phase_step(clock_hz, baud)
        self.plan, self._rates = plan, (clock_hz, baud)
        hardware = plan.hardware.replace(beat_features=plan.design.features and plan.beat_features)
        self.identity = Identity(hardware, plan.design.table_kind, streams, buffer_bytes)
        members = {"rx": In(1, init=1), "tx": Out(1, init=1), "m_axil": Out(AXI_LITE)}
        if streams:
            members["m_axis"] = Out(make_input_signature(plan))
            members["s_axis"] = In(make_output_signature(plan))
        super().__init__(members)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        identity = self.identity
        m.submodules.uart_in = uart_in = UartReceiver(*self._rates)
        m.submodules.uart_out = uart_out = UartTransmitter(*self._rates)
        m.submodules.receiver = receiver = Receiver(identity.buffer_bytes)
        executor, sender = Executor(self.plan, identity.to_bytes(), identity.streams), Sender()
        m.submodules.executor = executor
        m.submodules.sender = ResetInserter(receiver.restart)(sender)
        wiring.connect(m, uart_in.o, receiver.i)
        wiring.connect(m, receiver.o, executor.i)
        wiring.connect(m, executor.bus, wiring.flipped(self.m_axil))
        wiring.connect(m, executor.o, sender.i)
        wiring.connect(m, sender.o, uart_out.i)
        newly_refused = executor.refused & ~add_strobe(m, executor.refused, "was_refused")
        m.d.comb += [
            uart_in.rx.eq(self.rx),
            self.tx.eq(uart_out.tx),
            executor.restart.eq(receiver.restart),
            sender.status.eq(receiver.status),
            sender.status.refused.eq(executor.refused),
            sender.status_changed.eq(receiver.status_changed | newly_refused),
        ]
        if identity.streams:
            collector = Collector(self.plan)
            m.submodules.collector = ResetInserter(receiver.restart)(collector)
            wiring.connect(m, executor.video, wiring.flipped(self.m_axis))
            wiring.connect(m, wiring.flipped(self.s_axis), collector.i)
            # The host reads no register while results are pending, so the two never collide.
            results, values = collector.o, executor.o
            m.d.comb += [
                collector.labels.eq(executor.labels),
                collector.responses.eq(executor.responses),
                results.ready.eq(sender.i.ready),
                sender.i.put.eq(results.put | values.put),
                sender.i.pad.eq(results.pad | values.pad),
                sender.i.bit.eq(Mux(results.put, results.bit, values.bit)),
            ]
        return m


class LinkTop(wiring.Component):
    """A core that a host drives through two pins."""

    def __init__(
        self,
        core: CoreBase,
        clock_hz: float,
        baud: int = DEFAULT_BAUD,
        buffer_bytes: int | None = None,
    ) -> None:
        self.core = wrap_wide_core(core)
        self.link = HostLink(self.core.plan, clock_hz, baud, buffer_bytes=buffer_bytes)
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core, m.submodules.link = core, link = self.core, self.link
        wiring.connect(m, link.m_axil, core.s_axil)
        wiring.connect(m, link.m_axis, core.s_axis)
        wiring.connect(m, core.m_axis, link.s_axis)
        m.d.comb += [link.rx.eq(self.rx), self.tx.eq(link.tx)]
        return m
