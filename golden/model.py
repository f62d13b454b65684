"""The golden model: it defines the expected results for every other engine.

Methods import the modules that compute, so that loading or exporting a model needs no Numba.
"""

from os import PathLike
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from ..support.bit_depth import Pixels
from ..support.errors import InputError
from .arrays.labels import Labels, Positions
from .arrays.tables import Responses, Settling, Tables
from .design import Design
from .engine import Engine
from .storage.model_file import read_model, write_model

if TYPE_CHECKING:
    from .fast.scanning import Scanner


class AdaptiveWindow(Engine):
    """A RAM discriminator for each class, all sharing one mapping (Kani and Wilson, 1987).

    >>> model = AdaptiveWindow(Design(window=(1, 2), tuple_size=2, classes=2))
    >>> model.train([[0, 1]], 1)
    >>> model.scan([[0, 1, 1]]).tolist()
    [[[0, 1], [0, 0]]]
    """

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self._tables: Tables = np.zeros(design.table_shape, np.uint16)

    @property
    def tables(self) -> Tables:
        """The counters, not copied: (tuples, 2**tuple_size, classes)."""
        return self._tables

    @tables.setter
    def tables(self, tables: ArrayLike) -> None:
        self.load_tables(tables)

    def read_tables(self) -> Tables:
        return self._tables.copy()

    def clear(self) -> None:
        self._tables.fill(0)

    def max_response(self) -> Responses:
        from .fast.ram_bank import compute_max_response

        maxima = compute_max_response(self.design, self._tables, self.bleach)
        return maxima * self.design.pooled_windows

    def log_counts(self, counter_bits: int | None = None) -> Self:
        """Return a model with the logarithms of these counts, which may come from a circuit."""
        from .training.log_counts import compute_log_count_tables

        if not self.design.has_counts:
            raise InputError(f"these tables are {self.design.table_kind}, not counts")
        if counter_bits is None:
            counter_bits = self.design.counter_bits
        model = type(self)(self.design.replace(table_kind="log_counts", counter_bits=counter_bits))
        model._tables = compute_log_count_tables(model.design, self._tables)
        model.levels, model.hardware = self.levels, self.hardware
        model.intensity_range = self.intensity_range
        return model

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file at exactly `path`, atomically."""
        write_model(path, self)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a model file. Raises `InputError` if it is damaged."""
        return read_model(path, cls)

    def _load_tables(self, tables: Tables) -> None:
        self._tables[...] = tables

    def _train_image(self, pixels: Pixels, label: int, corners: Positions | None) -> None:
        from .fast.ram_bank import learn_image

        design = self._thresholded_design
        learn_image(design, self._tables, pixels, label, corners, design.counter_max)

    def _train_patterns(self, patterns: Pixels, labels: Labels) -> None:
        from .fast.ram_bank import learn_patterns

        learn_patterns(self._thresholded_design, self._tables, patterns, labels)

    def _scan_image(self, pixels: Pixels) -> Responses:
        return self._create_scanner().scan_image(pixels)

    def _settle_image(self, pixels: Pixels) -> Settling:
        return self._create_scanner().settle_image(pixels)

    def _predict_labels(self, pixels: Pixels) -> Labels:
        return self._create_scanner().predict_labels(pixels, self.offsets, self.reject)

    def _respond_to_patterns(self, patterns: Pixels) -> Responses:
        return self._create_scanner().respond_to_patterns(patterns)

    @property
    def _thresholded_design(self) -> Design:
        return self.design.with_thresholds(self.levels)

    def _create_scanner(self) -> Scanner:
        from .fast.scanning import Scanner

        return Scanner(self._thresholded_design, self._tables, self.bleach)
