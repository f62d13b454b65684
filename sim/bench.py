"""For a user's own cocotb tests of an exported core."""

import warnings
from collections.abc import Callable
from typing import Any, Self

from cocotb.task import bridge, resume
from numpy.typing import ArrayLike

from ..boards.host.driver import CoreDriver
from ..golden.engine import Model, get_model
from ..golden.settings.hardware import Hardware
from ..hdl.core.beats import Results
from ..hdl.plan import CorePlan
from .circuit import compare_results
from .cocotb_bench import Bench
from .cocotb_port import BenchPort


class CoreBench:
    """Drives a design that has a core's ports, and compares it with the golden model.

    Make one with `await CoreBench.start(dut, model)`. `model` is then what `check` expects.
    """

    def __init__(self, driver: CoreDriver, model: Model) -> None:
        self._driver, self.model = driver, get_model(model)

    @classmethod
    async def start(
        cls,
        dut: Any,
        model: Model,
        hardware: Hardware | None = None,
        *,
        stalls: float = 0.2,
        base: int = 0,
    ) -> Self:
        """Start a 100 MHz clock on `dut.aclk`, reset the core, and check that it is of this design.

        Args:
            model, hardware: as they were given to `export_core`.
            stalls: the fraction of cycles in which each end of each port idles, at random.
            base: the core's address, if `dut.s_axil` leads to it through a bus.
        """
        # cocotbext's use of deprecated cocotb calls would flood the test's log.
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="cocotbext")
        engine = get_model(model)
        plan = CorePlan(engine.design, hardware or engine.hardware)
        bench = await Bench.start_bench(dut, stalls, plan.timeout_clocks, base)
        port = _InProcessPort(plan, stalls, bench)
        return cls(await bridge(lambda: CoreDriver(plan, port))(), engine)

    async def run[Outcome](self, work: Callable[[CoreDriver], Outcome]) -> Outcome:
        """Call `work` with the core as an engine, which has the methods of `AdaptiveWindow`."""
        return await bridge(lambda: work(self._driver))()

    async def load(self, model: Model) -> None:
        """Write a model's tables and settings over the bus. `check` then expects its results."""
        await self.run(lambda core: core.load_model(model))
        self.model = get_model(model)

    async def results(self, data: ArrayLike) -> Results:
        """Return the core's `winners` and `responses` for an image or (count, features) samples."""
        source = self.model.design.input
        if not source.is_image:
            return await self.run(lambda core: core.run_patterns(source.check_patterns(data)))
        pixels = source.check_image(data, self.model.intensity_range)
        return await self.run(lambda core: core.run_image(pixels))

    async def check(self, data: ArrayLike) -> Results:
        """Return `results`. Raises `MismatchError` at the first difference from the model."""
        results = await self.results(data)
        compare_results(self.model, data, results.responses, results.winners)
        return results


class _InProcessPort(BenchPort):
    """The bench is in this process. A caller runs in one of cocotb's bridge threads."""

    def __init__(self, plan: CorePlan, stalls: float, bench: Bench) -> None:
        super().__init__(plan, stalls)
        self._bench = bench

    def close(self) -> None:
        """The test's end stops the bench."""

    def _send_request(self, operation: str, arguments: tuple[Any, ...]) -> tuple[Any, int]:
        return resume(self._bench.run_operation)(operation, arguments)
