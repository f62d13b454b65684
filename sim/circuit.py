"""The simulated circuit as an engine, and its comparison with the golden model."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from os import PathLike
from threading import Event
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..boards.host.driver import CoreDriver, TileTask
from ..boards.host.registers import CoreRegisters
from ..boards.host.streaming import FrameStreamer
from ..golden.arrays.labels import Labels
from ..golden.arrays.tables import Responses
from ..golden.design import Design, check_design
from ..golden.engine import Engine, Model, get_model
from ..golden.settings.hardware import MAX_FRAME_SIDE, Hardware
from ..hdl.plan import CorePlan
from ..support.checks import check_choice
from ..support.errors import InputError, MismatchError
from ..support.files import stage_file
from ..support.progress import Progress
from ..support.sizes import ceil_power_of_two
from .compiled.port import CompiledPort
from .port import SimulatedPort

SIMULATORS = ("compiled", "amaranth", "icarus", "verilator")
_DEFAULT_FRAME_SIDE = 4096
_MIN_LOOKUPS_PER_THREAD = 1 << 24


class CircuitRun(NamedTuple):
    """The circuit's output for an image, and the clock cycles and seconds that it took."""

    responses: Responses
    winners: Labels
    clocks: int
    seconds: float


class SimulatedCircuit(CoreDriver):
    """The streaming core in a simulator, with every operation of an engine. Close it after use.

    Args:
        hardware: by default, frames of up to 4096x4096.
        simulator: `compiled` compiles the circuit once for each design, and scans a
            large image on all cores. `amaranth` is Amaranth's own. `icarus` and `verilator` run
            the exported Verilog under cocotb.
        vcd: a file for the waveforms, written on closing; for `compiled` and `amaranth`.
        stalls: the fraction of cycles, below 1, in which each end of the stream idles at random.
        progress: called with a stage's name, the work done and the total or None.
        model: tables and thresholds to start with.
    """

    port: SimulatedPort

    def __init__(
        self,
        design: Design,
        hardware: Hardware | None = None,
        *,
        simulator: str = "compiled",
        vcd: str | PathLike[str] | None = None,
        stalls: float = 0,
        progress: Progress | None = None,
        model: Engine | None = None,
    ) -> None:
        check_design(design)
        plan = CorePlan(design, hardware or choose_hardware(design))
        check_choice("simulator", simulator, SIMULATORS)
        if not 0 <= stalls < 1:
            raise InputError(f"stalls must be at least 0 and below 1, not {stalls}")
        if vcd and simulator in ("icarus", "verilator"):
            raise InputError(
                f"waveforms come from the compiled and amaranth simulators, not {simulator}"
            )
        self._has_waveforms = bool(vcd)
        self._worker_clocks = 0
        with ExitStack() as stack:
            waveforms = stack.enter_context(stage_file(vcd)) if vcd else None
            port: SimulatedPort
            if simulator == "compiled":
                port = CompiledPort(plan, stalls, self._has_waveforms, progress, model)
            else:
                port = _create_preloaded_port(plan, simulator, stalls, waveforms, model)
            stack.callback(port.close)
            super().__init__(plan, port, progress)
            if model and isinstance(port, CompiledPort):
                self.load_model(model)
                self._refresh_maxima()
            if waveforms and isinstance(port, CompiledPort):
                port.record_waveforms(waveforms)
            self._resources = stack.pop_all()

    @classmethod
    def from_model(cls, model: Model, hardware: Hardware | None = None, **options: Any) -> Self:
        """A circuit that holds the model's tables and thresholds."""
        model = get_model(model)
        return cls(model.design, hardware, model=model, **options)

    @property
    def clocks(self) -> int:
        """Clock cycles simulated so far, including those of worker threads."""
        return self.port.clocks + self._worker_clocks

    def close(self) -> None:
        self._resources.close()

    def __exit__(self, *exception: Any) -> None:
        # The waveforms of a failure are worth keeping; those of an interrupted run are not.
        if isinstance(exception[1], KeyboardInterrupt):
            self._resources.__exit__(*exception)
        self.close()

    def _refresh_maxima(self) -> None:
        """Bring the maxima up to date now, so that no scan waits for them."""
        if self.design.has_counts:
            self.max_response()

    def _map_tiles(self, task: TileTask, shape: tuple[int, ...]) -> None:
        """Distribute the bands of a large image over threads, each with a clone of the circuit."""
        design, port, (rows, columns) = self.design, self.port, shape[:2]
        lookups = rows * columns * design.tuple_count * design.class_count
        footprint = design.input.footprint
        max_threads = min(lookups // _MIN_LOOKUPS_PER_THREAD, rows // (2 * footprint[0]))
        if max_threads < 2 or self._has_waveforms or not isinstance(port, CompiledPort):
            return super()._map_tiles(task, shape)
        from ..support.threads import get_core_count

        thread_count = min(get_core_count(), max_threads)
        # Neighbouring bands overlap by a footprint, so they are kept ten times as tall.
        band_count = thread_count * min(4, max(1, rows // (10 * footprint[0] * thread_count)))
        tiles = list(self._streamer.iter_tiles(shape, footprint, design.stride, band_count))
        pending, stop = iter(tiles), Event()

        def consume_tiles(streamer: FrameStreamer) -> None:
            while not stop.is_set() and (tile := next(pending, None)):
                task(streamer, tile)

        def run_worker(clone: CompiledPort) -> int:
            consume_tiles(FrameStreamer(CoreRegisters(self.plan, clone)))
            return clone.clocks

        self._refresh_maxima()
        with ThreadPoolExecutor(thread_count) as pool:
            try:
                workers = [
                    pool.submit(run_worker, port.clone_core()) for _ in range(thread_count - 1)
                ]
                consume_tiles(self._streamer)
                self._worker_clocks += sum(worker.result() for worker in workers)
            finally:
                stop.set()


def run_circuit(
    model: Model, image: ArrayLike, *, hardware: Hardware | None = None, **options: Any
) -> CircuitRun:
    """Stream an image, or a classifier's samples, through a circuit that holds the model.

    Options are `SimulatedCircuit`'s.
    """
    design = get_model(model).design
    check = design.input.check_image if design.input.is_image else design.input.check_patterns
    pixels = check(image, get_model(model).intensity_range)
    hardware = hardware or choose_hardware(design, pixels.shape[1])
    with SimulatedCircuit.from_model(model, hardware, **options) as circuit:
        circuit._refresh_maxima()
        clocks, start = circuit.clocks, time.perf_counter()
        results = (circuit.run_image if design.input.is_image else circuit.run_patterns)(pixels)
        seconds = time.perf_counter() - start
        return CircuitRun(results.responses, results.winners, circuit.clocks - clocks, seconds)


def simulate(
    model: Model, image: ArrayLike, *, hardware: Hardware | None = None, **options: Any
) -> Responses:
    """Return the same array as `model.scan(image)`, from the simulated circuit.

    For a classifier and its (count, features) samples, it is their (count, classes) responses.
    """
    hardware = hardware and hardware.replace(output="responses")
    return run_circuit(model, image, hardware=hardware, **options).responses


def verify(model: Model, image: ArrayLike, **options: Any) -> CircuitRun:
    """Call `run_circuit`, and compare every response and winner with the golden model's.

    Raises:
        MismatchError: naming the first position that differs, its class and both values.
    """
    run = run_circuit(model, image, **options)
    compare_results(get_model(model), image, run.responses, run.winners)
    return run


def compare_results(
    golden: Engine, image: ArrayLike, responses: Responses, winners: Labels
) -> None:
    """Raise `MismatchError` unless these are the golden model's. `responses` may be empty."""
    expected = golden.scan(image) if golden.design.input.is_image else golden.respond(image)
    if responses.size:
        compare_arrays("response", responses, expected, golden.design.class_names)
    compare_arrays("winner", winners, golden.winner(expected))


def compare_arrays(
    quantity: str, circuit: NDArray[Any], golden: NDArray[Any], classes: tuple[str, ...] = ()
) -> None:
    """Raise `MismatchError` unless they are equal. With `classes`, those are the last axis."""
    differs = circuit != golden
    if differs.any():
        index = np.unravel_index(differs.argmax(), differs.shape)
        of_class = f", class {classes[index[-1]]!r}" if classes else ""
        position = index[:-1] if classes else index
        where = ("row {}, column {}" if len(position) == 2 else "sample {}").format(*position)
        raise MismatchError(
            f"the {quantity} differs at {where}{of_class}: the circuit gives "
            f"{circuit[index]} and the golden model {golden[index]} "
            f"({np.count_nonzero(differs):,} of {differs.size:,} differ)"
        )


def choose_hardware(design: Design, line_width: int = 0) -> Hardware:
    """Return hardware for lines of `line_width` pixels, rounded up so that builds are reused."""
    shape = design.input.footprint[0], max(design.input.footprint[1], line_width)
    height, width = (
        min(max(_DEFAULT_FRAME_SIDE, ceil_power_of_two(side)), MAX_FRAME_SIDE) for side in shape
    )
    return Hardware(max_width=width, max_height=height)


def _create_preloaded_port(
    plan: CorePlan, simulator: str, stalls: float, vcd: Any, model: Engine | None
) -> SimulatedPort:
    """Return a slow simulator's port, with the tables preloaded as in a bitstream."""
    from ..golden.model import AdaptiveWindow
    from ..hdl.core.factory import make_core
    from ..hdl.export.hierarchy import generate_verilog
    from ..hdl.export.model_files import format_memory_files
    from .amaranth_port import AmaranthPort
    from .cocotb_port import CocotbPort

    core = make_core(plan, model)
    if simulator == "amaranth":
        return AmaranthPort(core, stalls, vcd)
    contents = format_memory_files(model or AdaptiveWindow(plan.design), plan, "core")
    return CocotbPort(plan, generate_verilog(core, "core"), simulator, stalls, contents)
