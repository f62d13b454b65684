"""Quantization of (classes, RAMs, words) scores to unsigned words that keep the class ranking.

`frequencies`, shaped (RAMs, words), weight each word's error by how often it is read.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


class Quantizer(NamedTuple):
    """A uniform quantizer with `maximum` + 1 levels, `step` apart and symmetric about 0."""

    step: float
    maximum: int

    @classmethod
    def fit_centered(cls, scores: Floats, frequencies: Floats, bits: int) -> tuple[Floats, Self]:
        """Return `scores` centered on 0, which keeps the ranking, and their best quantizer."""
        scores = scores - (scores.max(axis=0) + scores.min(axis=0)) / 2
        maximum = (1 << bits) - 1

        def compute_error(quantizer: Quantizer) -> float:
            errors = quantizer.to_words(scores) * quantizer.step - scores
            return float((errors.var(axis=0) * frequencies).sum())

        # With few bits, clipping the rare large scores leaves finer steps for the common ones.
        coarsest = 2 * float(scores.max() or 1) / maximum
        return scores, min((cls(coarsest * 0.8**n, maximum) for n in range(14)), key=compute_error)

    def to_words(self, scores: Floats) -> Floats:
        """Quantize `scores`, with 0 for each word's lowest class."""
        levels = np.clip(np.rint(scores / self.step + self.maximum / 2), 0, self.maximum)
        return levels - levels.min(axis=0)

    def fake_quantize(self, scores: Floats, rounded: Floats) -> None:
        """Clip `scores` in place, and fill `rounded` with their quantized values plus a bias."""
        limit = self.step * (self.maximum + 0.99) / 2
        np.clip(scores, -limit, limit, out=scores)
        np.multiply(scores, 1 / self.step, out=rounded)
        rounded += self.maximum / 2
        np.rint(rounded, out=rounded)
        rounded *= self.step


def quantize_scores(scores: Floats, frequencies: Floats, bits: int) -> tuple[Floats, float]:
    """Return the words after post-training quantization, and the score of one step."""
    scores, (step, maximum) = Quantizer.fit_centered(scores, frequencies, bits)
    # From each word's lowest class, so that its rounding does not add to the others'.
    return np.minimum(np.rint((scores - scores.min(axis=0)) / step), maximum), step
