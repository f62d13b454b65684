"""The decision rule, which turns responses into a label."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.checks import to_array
from ..support.errors import InputError
from .arrays.labels import UNKNOWN, Labels
from .arrays.tables import Responses
from .design import Design

REJECT_SCALE = 256


@dataclass(frozen=True)
class Decision:
    """A class's score is its response plus its offset; for counts, over its maximum response.

    The highest score wins, and ties go to the lower class. The label is `UNKNOWN` if the class
    `other` wins, or if `reject` is not 0 and the confidence is at most `reject` / 256.
    """

    design: Design
    maxima: Responses
    offsets: Responses | int = 0
    reject: int = 0

    @property
    def divisors(self) -> Responses:
        """An untrained class's maximum response counts as 1 in each window, as in the circuit."""
        maxima = np.where(self.maxima, self.maxima, self.design.pooled_windows).astype(np.int32)
        return maxima if self.design.has_counts else np.full_like(maxima, maxima.max())

    def compute_scores(self, responses: ArrayLike) -> Responses:
        """Return the (..., classes) `responses` plus their offsets."""
        array, classes = to_array("responses", responses), self.design.class_count
        if array.shape[-1:] != (classes,) or array.dtype.kind == "f":
            raise InputError(
                f"responses must be integers shaped (..., {classes}), "
                f"not {array.dtype} shaped {array.shape}"
            )
        scores = np.ascontiguousarray(array, np.int32)
        return scores + np.asarray(self.offsets, np.int32) if np.any(self.offsets) else scores

    def normalize_scores(self, responses: ArrayLike) -> NDArray[np.float64]:
        return self.compute_scores(responses) / self.divisors

    def compute_confidence(self, responses: ArrayLike) -> NDArray[np.float64]:
        ranked = np.sort(self.normalize_scores(responses), axis=-1)
        best = ranked[..., -1]
        runner_up = ranked[..., -2] if self.design.class_count > 1 else 0
        return (best - runner_up) / np.where(best > 0, best, 1)

    def choose_labels(self, responses: ArrayLike) -> Labels:
        from .fast import kernels

        scores, divisors = self.compute_scores(responses), self.divisors
        rows = scores.reshape(-1, len(divisors))
        labels = np.empty(len(rows), np.uint8)
        kernels.find_winners(rows, divisors, labels)
        if self.reject:
            kernels.reject_ambiguous(rows, divisors, self.reject, UNKNOWN, labels)
        if self.design.other:
            labels[labels == len(divisors) - 1] = UNKNOWN
        return labels.reshape(scores.shape[:-1])
