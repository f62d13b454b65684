"""The parts common to all cores: registers, discriminator and decision."""

from typing import Any

from amaranth import Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.design import TABLE_KINDS
from ...golden.engine import Engine
from ...golden.model import AdaptiveWindow
from ..lib.axi import AXI_LITE
from ..lib.pipeline import assign_all, sum_latencies
from ..plan import CorePlan
from ..stages.decision import Decision
from ..stages.discriminator import Discriminator
from ..stages.pooling import Pooling
from .control import Control
from .ports import make_input_signature, make_output_signature
from .register_map import Register, get_model_registers


class CoreBase(wiring.Component):
    """Powers up with the tables and settings of `model`, or with empty tables if it is None.

    A subclass produces patterns in `pattern_latency` cycles, and may put `pooling` between the
    discriminator and the decision. Results must reach that at least `interval` cycles apart.
    """

    latency: int

    def __init__(
        self,
        plan: CorePlan,
        model: Engine | None,
        *,
        pattern_latency: int,
        interval: int,
        pooling: Pooling | None = None,
        **extra_ports: wiring.Member,
    ) -> None:
        self.plan, settings = plan, model or AdaptiveWindow(plan.design)
        self.intensity_range = settings.intensity_range  # for the data sheet
        initial = get_model_registers(settings, plan)
        model_addresses = list(initial)
        initial[Register.WIDTH] = [plan.hardware.max_width]
        initial[Register.HEIGHT] = [plan.hardware.max_height]
        self._control = Control(plan, initial)
        self._decision = Decision(plan, interval, bool(pooling and pooling.one_class_a_turn))
        self._decision_latency = sum_latencies(pooling, self._decision)
        self.discriminator = Discriminator(
            plan,
            tables=model.read_tables() if model else None,
            bleach=settings.bleach,
            lead=pattern_latency,
            trail=self._decision_latency,
        )
        # The registers whose initial values come from the model.
        self.model_signals = {
            register: self._control.values[register] for register in model_addresses
        }
        self.model_signals[Register.BLEACH] = [self.discriminator.threshold]
        ports = {
            "s_axis": In(make_input_signature(plan)),
            "m_axis": Out(make_output_signature(plan)),
        }
        super().__init__(ports | {"s_axil": In(AXI_LITE)} | extra_ports)

    @property
    def _has_counts(self) -> Value:
        return self._control[Register.TABLE_KIND] == TABLE_KINDS.index("counts")

    def _connect_registers(self, m: Module, levels: Any) -> None:
        """Add the registers and the discriminator, and drive `levels` and the other settings."""
        m.submodules.control = control = self._control
        m.submodules.discriminator = discriminator = self.discriminator
        wiring.connect(m, wiring.flipped(self.s_axil), control.bus)
        wiring.connect(m, control.host, discriminator.host)
        rule = self._decision.rule
        m.d.comb += [
            control.word.eq(discriminator.word),
            control[Register.BLEACH].eq(discriminator.bleach),
            *assign_all(control.values[Register.MAXIMUM], discriminator.maxima),
            rule.relative.eq(self._has_counts),
            rule.maxima.eq(discriminator.maxima),
            rule.reject.eq(control[Register.REJECT]),
            *assign_all(levels, control.values.get(Register.LEVEL, ())),
        ]
        if self.plan.hardware.inspection:
            m.d.comb += assign_all(rule.offsets, control.values[Register.OFFSET])

    def _connect_jobs(self, m: Module, jobs: Any, job: Any, queued: Any, busy: Value) -> None:
        """Feed each `job` of `jobs` to the discriminator. `queued` means input is pending."""
        control, discriminator = self._control, self.discriminator
        # A bus access must not wait for input that output backpressure is blocking.
        blocked = jobs.valid & ~job.learning & ~discriminator.room
        m.d.sync += control.drained.eq(control.hold & ((queued == 0) | blocked))
        m.d.comb += [
            control.busy.eq(discriminator.busy | busy | queued),
            discriminator.i.valid.eq(jobs.valid),
            discriminator.i.payload.eq(job),
            jobs.ready.eq(discriminator.i.ready),
        ]
