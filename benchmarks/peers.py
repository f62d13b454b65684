"""Classical methods to compare with: local binary patterns (LBP), and two filters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.feature import local_binary_pattern
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from ramscan.golden import UNKNOWN
from ramscan.golden.arrays.labels import Labels, crop_to_windows
from ramscan.golden.inputs import compute_luma
from ramscan.support.bit_depth import Pixels

RINGS = (8, 1), (16, 2), (24, 3)  # points and radius
MARGIN = 3
STEP = 4  # between the training windows; neighbours would add time and nothing else


class LocalBinaryPatterns:
    """Histograms of uniform patterns at three radii, standardised, under logistic regression.

    RGB images add a 4x4x4 histogram of their colours. A label is a class or a mask.
    """

    def __init__(
        self, images: Sequence[Pixels], labels: Sequence[int | Labels], footprint: int = 32
    ) -> None:
        self._box = footprint - 2 * MARGIN
        self._bins = [points + 2 for points, _ in RINGS] + [64] * (images[0].ndim == 3)
        features = np.vstack([self._compute_histograms(image) for image in images])
        masks = (np.broadcast_to(y, x.shape[:2]) for x, y in zip(images, labels, strict=True))
        size = footprint, footprint
        truths = np.concatenate([crop_to_windows(y, size)[::STEP, ::STEP].flat for y in masks])
        scaler, is_labelled = StandardScaler(), truths != UNKNOWN
        classifier = LogisticRegression(max_iter=1000).fit(
            scaler.fit_transform(features[is_labelled]), truths[is_labelled]
        )
        weights = classifier.coef_ / scaler.scale_
        intercepts = classifier.intercept_ - weights @ scaler.mean_
        if len(weights) == 1:  # for two classes, scikit-learn gives only the second's logit
            weights, intercepts = np.r_[0 * weights, weights], np.r_[0, intercepts]
        self._tables = np.split(weights.astype(np.float32), np.cumsum(self._bins)[:-1], axis=1)
        self._intercepts = intercepts.astype(np.float32)

    def segment(self, image: Pixels) -> Labels:
        """The classifier is linear, so a box filter per class replaces one per histogram bin."""
        scores = sum(
            table.take(codes, axis=1)
            for table, codes in zip(self._tables, self._compute_codes(image), strict=True)
        )
        leading, trailing = self._box // 2, (self._box - 1) // 2
        valid = slice(leading, -trailing)
        means = ndimage.uniform_filter(scores, (1, self._box, self._box))[:, valid, valid]
        labels = (means + self._intercepts[:, None, None]).argmax(axis=0).astype(np.uint8)
        return np.pad(labels, (MARGIN + trailing, MARGIN + leading), "edge")

    @staticmethod
    def _compute_codes(image: Pixels) -> list[NDArray[np.uint8]]:
        grey = compute_luma(image) if image.ndim == 3 else image
        codes = [local_binary_pattern(grey, points, radius, "uniform") for points, radius in RINGS]
        if image.ndim == 3:
            codes.append((image >> 6) @ np.uint8([16, 4, 1]))
        return [plane[MARGIN:-MARGIN, MARGIN:-MARGIN].astype(np.uint8) for plane in codes]

    def _compute_histograms(self, image: Pixels) -> NDArray[np.float32]:
        columns = []
        for bins, codes in zip(self._bins, self._compute_codes(image), strict=True):
            sums = np.eye(bins, dtype=np.int16)[codes]
            for _ in range(2):  # a wrapped total still gives the right difference
                sums = np.pad(sums.cumsum(axis=0, dtype=np.int16), [(1, 0), (0, 0), (0, 0)])
                sums = (sums[self._box :: STEP] - sums[: -self._box : STEP]).swapaxes(0, 1)
            columns.append(sums.reshape(-1, bins))
        return np.hstack(columns).astype(np.float32) / self._box**2


def compute_mean_difference(image: Pixels) -> NDArray[np.float32]:
    """Return |8x8 mean - 64x64 mean|, which is high on a stain or a hole."""
    pixels = image.astype(np.float32)
    return np.abs(ndimage.uniform_filter(pixels, 8) - ndimage.uniform_filter(pixels, 64))


def compute_black_hat(image: Pixels) -> NDArray[np.float32]:
    """Return the black top-hat of the smoothed `image`, which is high on a thin dark line."""
    return ndimage.black_tophat(ndimage.gaussian_filter(image.astype(np.float32), 1.5), 11)
