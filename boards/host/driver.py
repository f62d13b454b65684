"""A core behind a `Port`, as an engine."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ...golden.arrays.labels import Labels, Positions
from ...golden.arrays.tables import Responses, Settling, Tables
from ...golden.engine import Engine, Model, get_model
from ...golden.learned_settings import LEARNED_SETTINGS, freeze_array
from ...hdl.core.beats import Results
from ...hdl.core.register_map import Register, encode_setting
from ...hdl.plan import CorePlan
from ...hdl.result_format import UNSETTLED
from ...support.bit_depth import Pixels
from ...support.errors import InputError
from ...support.progress import Progress, ignore_progress
from .port import OtherDesignError, Port
from .registers import CoreRegisters, LabelCounts
from .streaming import FrameStreamer, Tile

TileTask = Callable[[FrameStreamer, Tile], None]


class CoreDriver(Engine):
    """Every result comes from the core. An image larger than its largest frame is tiled."""

    def __init__(self, plan: CorePlan, port: Port, progress: Progress | None = None) -> None:
        super().__init__(plan.design)
        self.plan, self.port, self._progress = plan, port, progress or ignore_progress
        try:
            self.registers = CoreRegisters(plan, port)
            for name in LEARNED_SETTINGS:
                if self.registers.has_setting(name, default := getattr(self, name)):
                    words = self.registers.read_setting(name, np.size(default))
                    value = freeze_array(words) if np.ndim(default) else int(words[0])
                    super()._store_setting(name, value)
        except BaseException:
            port.close()
            raise
        self._streamer = FrameStreamer(self.registers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.port.close()

    def check_model(self, model: Engine) -> None:
        """Raise `InputError` unless `load_model` accepts `model`."""
        if model.design.fingerprint != self.plan.design.fingerprint:
            raise OtherDesignError
        if model.design.has_counts and not self.plan.design.has_counts:
            raise InputError("the circuit was built for fitted tables, and cannot rank counts")
        for name in LEARNED_SETTINGS:
            self.registers.has_setting(name, getattr(model, name))

    def load_model(self, model: Model) -> None:
        self.check_model(model := get_model(model))
        self.registers.write_table_kind(model.design.table_kind)
        super().load_model(model)

    def set_frame_size(self, width: int | None = None, height: int | None = None) -> None:
        """Set the frame size of external video. The driver's own frames set their size."""
        self.registers.write_frame_size(width, height)

    def set_endless(self, endless: bool) -> None:
        """Treat external video's frames as strips of one endless image, as a line camera's."""
        self.registers.write_endless(endless)

    def label_counts(self) -> LabelCounts:
        """Return the core's label counts for the last frame that it scanned."""
        return self.registers.read_label_counts()

    def read_tables(self) -> Tables:
        return self.registers.read_tables()

    def clear(self) -> None:
        self.registers.write_tables(None)

    def max_response(self) -> Responses:
        maxima = self.registers.read_class_values(Register.MAXIMUM)
        return np.array(maxima, np.int32) * self.design.pooled_windows

    def run_image(self, pixels: Pixels) -> Results:
        """Return every field of the core's output for the validated image `pixels`."""
        results = self._streamer.allocate_results(*self.design.result_shape(pixels.shape))
        done = 0

        def scan_tile(streamer: FrameStreamer, tile: Tile) -> None:
            nonlocal done
            source, target = tile
            for field, part in zip(
                results, streamer.scan_frames(pixels[source][None]), strict=True
            ):
                field[target] = part[0]  # type: ignore[index]
            done += results.winners[target].size
            self._progress("Scanning on the circuit", done, results.winners.size)

        self._progress("Scanning on the circuit", 0, results.winners.size)
        self._map_tiles(scan_tile, pixels.shape)
        return results

    def run_patterns(self, patterns: Pixels) -> Results:
        """Return every field of the core's output for each of the validated `patterns`."""
        results = self._streamer.allocate_results(len(patterns))
        for batch in self._streamer.iter_batches(patterns):
            self._progress("Classifying on the circuit", batch.start, len(patterns))
            for field, part in zip(
                results, self._streamer.scan_frames(patterns[batch]), strict=True
            ):
                field[batch] = part[:, 0, 0]  # type: ignore[index]
        self._progress("Classifying on the circuit", len(patterns), len(patterns))
        return results

    def _map_tiles(self, task: TileTask, shape: tuple[int, ...]) -> None:
        """Run `task` on every tile of an image of `shape`."""
        for tile in self._streamer.iter_tiles(
            shape, self.design.input.footprint, self.design.stride
        ):
            task(self._streamer, tile)

    def _scan_image(self, pixels: Pixels) -> Responses:
        return self._scan_with_winners(pixels)[0]

    def _scan_with_winners(self, pixels: Pixels) -> tuple[Responses, Labels]:
        self._require_responses()
        results = self.run_image(pixels)
        return results.responses, results.winners

    def _settle_image(self, pixels: Pixels) -> Settling:
        self._require_responses()
        results = self.run_image(pixels)
        steps = results.settling % np.uint8(UNSETTLED)
        return Settling(results.responses, steps, results.settling >= UNSETTLED)

    def _predict_labels(self, pixels: Pixels) -> Labels:
        with self.port.omit_responses():
            return self.run_image(pixels).winners

    def _respond_to_patterns(self, patterns: Pixels) -> Responses:
        self._require_responses()
        return self.run_patterns(patterns).responses

    def _classify_patterns(self, patterns: Pixels) -> Labels:
        with self.port.omit_responses():
            return self.run_patterns(patterns).winners

    def _train_image(self, pixels: Pixels, label: int, corners: Positions | None) -> None:
        self._streamer.learn_windows(pixels, label, corners)

    def _train_patterns(self, patterns: Pixels, labels: Labels) -> None:
        self._streamer.learn_patterns(patterns, labels)

    def _load_tables(self, tables: Tables) -> None:
        self._progress("Loading the tables", 0, None)
        self.registers.write_tables(tables)

    def _store_setting(self, name: str, value: Any) -> None:
        if self.registers.has_setting(name, value):
            self.registers.write_setting(name, encode_setting(self, name, value))
        super()._store_setting(name, value)

    def _require_responses(self) -> None:
        if "responses" not in self.plan.result:
            raise InputError('this circuit gives only labels; build it with output "responses"')

    def _require_learning(self) -> None:
        super()._require_learning()
        if not self.plan.has_learning:
            raise InputError("this circuit was built with learning off; load its tables instead")
