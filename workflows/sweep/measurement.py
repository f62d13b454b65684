"""The measurement of one grid point. It reads no user file, so it can run on any worker."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...golden import AdaptiveWindow, Hardware
from ...support.errors import InputError

Settings = dict[str, Any]


@dataclass
class Measurement:
    """The metrics of a point, up to the step that raised `problem`."""

    metrics: dict[str, float | None] = field(default_factory=dict)  # by column name
    model_file: str = ""  # in Base64, if the point's model is saved
    report: dict[str, Any] | None = None  # from `build`
    problem: str = ""


class Dataset(Protocol):
    """All that depends on the kind of data. It is held in memory, to be sent to a worker."""

    score: str  # the metric to maximize
    cost: str  # the metric to minimize
    split: str  # the data that is scored: "validation" or "test"
    class_names: Sequence[str]
    remarks: list[str]

    def iter_bytes(self) -> Iterator[bytes]:
        """Yield everything in the data that affects a result, for the cache key."""

    def measure_model(
        self, settings: Settings, measurement: Measurement, is_built: bool
    ) -> tuple[AdaptiveWindow, Hardware]:
        """Fill in `measurement`, and return what to build if `is_built`."""


def measure_point(settings: Settings, dataset: Dataset, board: str | None) -> Measurement:
    """Record an invalid design as a `problem`; raise other errors, which may be transient."""
    measurement = Measurement()
    try:
        model, hardware = dataset.measure_model(settings, measurement, bool(board))
    except InputError as error:
        measurement.problem = str(error)
        return measurement
    if board:
        from ...boards.build import TimingError, build

        try:
            with tempfile.TemporaryDirectory() as directory:
                fixed = settings.get("hardware") or ()
                measurement.report = build(model, board, directory, hardware, fixed=fixed)
        except (InputError, TimingError) as error:
            measurement.problem = str(error)
    return measurement
