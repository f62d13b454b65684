"""A port to a core that is compiled to machine code."""

import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...boards.host.port import RefusedError
from ...golden.engine import Engine
from ...hdl.core.beats import Beats, get_input_dtype, get_output_dtype
from ...hdl.plan import CorePlan
from ...support.errors import ToolError
from ...support.progress import Progress
from ..port import HungError, SimulatedPort
from . import harness
from .harness import Outcome, Pin
from .programs import load_core_program
from .waveforms import Waveforms

_MAX_ITEMS_PER_CALL = 1 << 15  # short calls let Ctrl-C through


class CompiledPort(SimulatedPort):
    """Calls release the GIL, so several ports can run in threads.

    `model` matters only where the tables are constants.
    """

    def __init__(
        self,
        plan: CorePlan,
        stalls: float = 0,
        waveforms: bool = False,
        progress: Progress | None = None,
        model: Engine | None = None,
    ) -> None:
        super().__init__(plan, stalls)
        names = [pin.name for pin in Pin]
        self._program = load_core_program(plan, model, names, progress, probed=waveforms)
        self._state = self._program.power_up()
        settings = 0, self.timeout_clocks, 1, int(stalls * harness.STALL_RANGE)
        self._bench = np.array([settings], harness.BENCH)
        self._input_offsets = self._get_beat_offsets("s_axis", get_input_dtype(plan))
        self._output_offsets = self._get_beat_offsets("m_axis", get_output_dtype(plan))
        self._waveforms: Waveforms | None = None
        self._is_closed = False
        self.reset_core()

    @property
    def clocks(self) -> int:
        return int(self._bench["clocks"][0])

    def close(self) -> None:
        self._is_closed = True
        if self._waveforms:
            self._waveforms.close()

    def record_waveforms(self, vcd: Path) -> None:
        """Write waveforms to `vcd` from now on. This needs the option `waveforms`."""
        self._waveforms = Waveforms(vcd, self._program.probes)

    def clone_core(self) -> Self:
        """Return an independent core in the same state. Not for a port with waveforms."""
        clone = copy.copy(self)
        clone._state, clone._bench = self._state.copy(), self._bench.copy()
        clone._bench["clocks"] = 0
        return clone

    def reset_core(self) -> None:
        self._state[Pin.aresetn] = 0
        self.drain_output(1)
        self._state[Pin.aresetn] = 1

    def write(self, address: int, values: ArrayLike) -> None:
        self._access_register(True, address, np.array(values, np.uint32, ndmin=1))

    def read(self, address: int, count: int = 1) -> NDArray[np.uint32]:
        return self._access_register(False, address, np.zeros(count, np.uint32))

    def stream_beats(self, beats: Beats, expected: int) -> Beats:
        output, received = np.zeros(expected, get_output_dtype(self.plan)), 0
        for start in range(0, len(beats), _MAX_ITEMS_PER_CALL):
            chunk = beats[start : start + _MAX_ITEMS_PER_CALL]
            received += self._transfer_beats(chunk, output[received:], 0, 0)
        self._transfer_beats(beats[:0], output[received:], expected - received, 0)
        return output

    def drain_output(self, clocks: int) -> Beats:
        output = np.zeros(clocks, get_output_dtype(self.plan))
        return output[: self._transfer_beats(output[:0], output, 0, clocks)]

    def _get_beat_offsets(self, stream: str, beat: np.dtype[Any]) -> NDArray[np.uint64]:
        """Return the offset in the state of each byte of a `beat` of `stream`."""
        starts = self._program.offsets
        fields = (
            starts[f"{stream}_t{name}"] + np.arange(beat[name].itemsize)
            for name in beat.names or ()
        )
        return np.concatenate(list(fields)).astype(np.uint64)

    def _access_register(
        self, writing: bool, address: int, values: NDArray[np.uint32]
    ) -> NDArray[np.uint32]:
        for start in range(0, len(values), _MAX_ITEMS_PER_CALL):
            chunk = values[start : start + _MAX_ITEMS_PER_CALL]
            if outcome := self._run_harness(harness.access_register, writing, int(address), chunk):
                raise RefusedError(address) if outcome == Outcome.REFUSED else HungError()
        return values

    def _transfer_beats(self, beats: Beats, output: Beats, expected: int, clocks: int) -> int:
        inputs = _view_as_bytes(beats.copy()), self._input_offsets
        outputs = _view_as_bytes(output), self._output_offsets
        received = self._run_harness(harness.transfer_beats, *inputs, *outputs, expected, clocks)
        if received < 0:
            raise HungError
        return received

    def _run_harness(self, function: Any, *arguments: Any) -> int:
        if self._is_closed:
            raise ToolError("the simulated circuit has been closed")
        clock, waveforms = self._program.clock, self._waveforms
        if not waveforms:
            return int(function(clock, self._state, self._bench, *arguments))

        def clock_and_sample(state: int) -> None:
            clock(state)
            waveforms.write_sample(self._state.view(np.uint8))

        return int(function.py_func(clock_and_sample, self._state, self._bench, *arguments))


def _view_as_bytes(beats: Beats) -> NDArray[np.uint8]:
    return beats.view(np.uint8).reshape(len(beats), beats.itemsize)
