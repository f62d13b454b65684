"""Each frame's defects, and its verdict: whether it raises the core's alarm."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...golden.inspection.defect_lists import Defect, DefectFinder, find_defects
from ...media.tables import Rows
from .frames import ScannedFrame
from .plan import ScanPlan

DEFECT_COLUMNS = "file", "frame", *Defect._fields
PART_COLUMNS = "file", "frame", "score", "verdict", "defects", "error"


@dataclass(slots=True)
class Part:
    """One image or video frame. It fails if it raises the alarm, or if it has an `error`.

    Attributes:
        score: above 0 if the alarm rises. None if there are fewer results than the alarm count.
        defects: the count of its rows in the list of defects.
    """

    file: Path
    frame: int | None
    score: int | None = None
    defects: int | None = None
    error: str | None = None

    @property
    def verdict(self) -> str:
        return "pass" if self.error is None and (self.score or 0) <= 0 else "fail"


class DefectRecorder:
    """Lists each frame's defects. In a web, a defect belongs to the strip in which it begins."""

    def __init__(self, plan: ScanPlan, add_rows: Callable[[Rows], None] | None) -> None:
        self._plan, self._add_rows = plan, add_rows
        self._finder = DefectFinder() if plan.web else None
        self._parts: defaultdict[Path, list[Part]] = defaultdict(list)
        self._starts: list[tuple[int, Part]] = []

    def __call__(self, frame: ScannedFrame) -> None:
        scores = frame.labelling.scores
        assert scores is not None
        self._parts[frame.path].append(part := Part(frame.path, frame.frame_index, frame.score, 0))
        if self._finder:
            self._starts.append((self._finder.rows, part))
            self._add_defects(self._finder.push(scores))
        else:
            self._starts = [(0, part)]
            self._add_defects(find_defects(scores))

    def finish_parts(self) -> list[Part]:
        """End any web, and return a part for every frame of the plan, scanned or not, in order."""
        if self._finder:
            self._add_defects(self._finder.finish())
        plan, parts = self._plan, []
        for path in plan.images:
            parts += (scanned := self._parts[path])
            if (error := plan.errors.get(path)) is not None:
                length = plan.headers[path].length if path in plan.headers else 1
                missing = range(len(scanned), length)
                parts += [Part(path, index, error=error) for index in missing or [None]]
        return parts

    def _add_defects(self, defects: list[Defect]) -> None:
        for defect in defects:
            _, part = self._starts[bisect(self._starts, defect.top, key=lambda x: x[0]) - 1]
            part.defects = (part.defects or 0) + 1
            if self._add_rows:
                self._add_rows([(part.file, part.frame, *defect)])
