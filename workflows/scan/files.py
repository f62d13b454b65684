"""The scan of a plan's files, one frame at a time."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from pathlib import Path

import numpy as np
from PIL import Image

from ...golden.design import Design
from ...golden.engine import Engine
from ...golden.inspection.defect_lists import require_defect_scores
from ...media.drawing.heat_map import heat_overlay, heat_picture
from ...media.drawing.overlay import overlay_picture
from ...media.formats.video import VideoWriter, open_video_writer
from ...media.images import FrameReader, require_image_model
from ...media.results import count_labels, get_label_names, label_picture, save_array
from ...media.tables import table_writer
from ...support.errors import InputError, prefix_errors
from ...support.files import stage_directory
from ...support.progress import Progress, ignore_progress
from .background import BackgroundWriter
from .frames import ScannedFrame, scan_frames, scan_web_frames
from .plan import ScanPlan
from .verdicts import DEFECT_COLUMNS, PART_COLUMNS, DefectRecorder, Part


@dataclass
class ScanSummary:
    """The pixel count of each class in each result file and, for a list, every frame's verdict."""

    counts: dict[Path, np.ndarray] = field(default_factory=dict)
    parts: list[Part] = field(default_factory=list)

    @property
    def defects(self) -> Counter[Path]:
        """The defect count of each image that was scanned."""
        counts: Counter[Path] = Counter()
        for part in self.parts:
            if part.defects is not None:
                counts[part.file] += part.defects
        return counts


def scan_files(
    engine: Engine,
    plan: ScanPlan,
    *,
    overlay: bool = False,
    heat_map: bool = False,
    bits: int | None = None,
    progress: Progress = ignore_progress,
) -> ScanSummary:
    """Write the plan's results, as `ramscan scan` does.

    A bad image is added to `plan.failures`, unless it is part of a web. Any other error leaves
    existing results unchanged.
    """
    require_image_model(engine.design)
    if overlay and plan.suffix == ".npy":
        raise InputError("an overlay is an image or a video, so it cannot go in a .npy file")
    if (overlay or heat_map) and not plan.output_directory:
        raise InputError(
            "an overlay or a heat map needs an image or a directory as `output=`; "
            "a list can go to `defects=`"
        )
    if scored := bool(heat_map or plan.defects or plan.parts):
        require_defect_scores(engine)
    if plan.parts and not engine.alarm_count:
        raise InputError(
            "the model's alarm count is 0, so every part would pass; adjust it with `alarm_count=1`"
        )
    reader, summary, done_count = FrameReader(plan.headers, bits), ScanSummary(), 0
    finished: set[Path] = set()
    with ExitStack() as stack:
        add_defects, add_parts = (
            stack.enter_context(table_writer(path, columns)) if path else None
            for path, columns in [(plan.defects, DEFECT_COLUMNS), (plan.parts, PART_COLUMNS)]
        )
        recorder = DefectRecorder(plan, add_defects) if add_defects or add_parts else None
        writers: list[Callable[[ScannedFrame], None]] = [recorder] if recorder else []
        if plan.output_directory:
            writers.append(
                _ResultWriter(engine.design, plan, overlay, heat_map, summary, finished, stack)
            )

        def write_frame(frame: ScannedFrame) -> None:
            for writer in writers:
                writer(frame)

        for paths in (
            [plan.images] if plan.web and plan.images else [[path] for path in plan.headers]
        ):
            with plan.collect_errors(paths[0]):
                with BackgroundWriter(write_frame) as submit:
                    for frame in (
                        scan_web_frames(engine, reader, paths, overlay, scored)
                        if plan.web
                        else scan_frames(engine, reader, paths[0], overlay, scored)
                    ):
                        progress("Scanning", done_count := done_count + 1, plan.frame_count)
                        submit(frame)
                finished.update(paths)
        summary.parts = recorder.finish_parts() if recorder else []
        if add_parts:
            add_parts(map(attrgetter(*PART_COLUMNS), summary.parts))
    return summary


class _ResultWriter:
    """Stages each frame's image or array, and commits them when `stack` closes."""

    def __init__(
        self,
        design: Design,
        plan: ScanPlan,
        overlay: bool,
        heat_map: bool,
        summary: ScanSummary,
        finished: set[Path],
        stack: ExitStack,
    ) -> None:
        assert plan.output_directory
        self._design, self._plan, self._overlay, self._heat_map = design, plan, overlay, heat_map
        self._counts, self._stack = summary.counts, stack
        self._staging = stack.enter_context(stage_directory(plan.output_directory))
        self._video: VideoWriter | None = None
        self._finished = finished
        stack.callback(self._discard_incomplete)

    def _discard_incomplete(self) -> None:
        """A file that fails partway must not replace existing results with partial ones."""
        results = self._plan.results
        complete = {result for path in self._finished for result in results[path]}
        for result in set(chain(*results.values())) - complete:
            (self._staging / result.name).unlink(missing_ok=True)
            self._counts.pop(result, None)

    def __call__(self, frame: ScannedFrame) -> None:
        plan, (labels, scores) = self._plan, frame.labelling
        # A damaged video can hold more frames than it declares.
        if frame.frame_index >= len(results := plan.results[frame.path]):
            return
        target = self._staging / (result := results[frame.frame_index]).name
        if plan.suffix == ".npy":
            save_array(target, scores if self._heat_map and scores is not None else labels)
        elif plan.video:
            header = plan.headers[frame.path]
            rate = header.rate
            duration = (
                header.durations[frame.frame_index] if header.durations else rate and 1 / rate
            )
            self._video = self._video or self._stack.enter_context(open_video_writer(target, rate))
            with prefix_errors(frame.path):
                self._video(self._draw_image(frame), duration)
        else:
            self._draw_image(frame).save(target, "PNG", compress_level=1)
        counts = count_labels(labels, self._design.class_count)
        self._counts[result] = self._counts.get(result, 0) + counts

    def _draw_image(self, frame: ScannedFrame) -> Image.Image:
        labels, scores = frame.labelling
        if self._heat_map and scores is not None:
            return heat_overlay(frame.pixels, scores) if self._overlay else heat_picture(scores)
        if self._overlay:
            return overlay_picture(frame.pixels, labels, *get_label_names(self._design))
        return label_picture(labels)
