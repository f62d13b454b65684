"""The encoder's thresholds, from quantiles of the examples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...support.sizes import ceil_div
from ..arrays.labels import Example
from ..design import Design
from ..fast.planes import iter_plane_values
from ..settings.encoder import Encoder

_VALUES_PER_PLANE = 1 << 18
_MAX_IMAGES = 64
_INNER_QUANTILE = 0.4  # of the differences: between it and its complement, a cell is flat
_MAX_QUANTILE_GAIN = 3.5
_OUTER_QUANTILE = 0.02
_EXPOSURE_LIMIT = 1.3  # beyond the inspection presets' exposure augmentation
_WHITE_LEVEL = 250


def fit_thresholds(design: Design, examples: Sequence[Example]) -> list[int]:
    """Return each `quantile` plane's threshold: that quantile of its values in `examples`."""
    if not (encoder := design.encoder) or not encoder.fitted_planes:
        return []
    values = _sample_plane_values(encoder, examples)
    return [
        round(np.quantile(values[index], encoder.planes[index].quantile or 0))
        for index in encoder.fitted_planes
    ]


def fit_inspection_thresholds(design: Design, examples: Sequence[Example]) -> list[int]:
    """Return `fit_thresholds`, adjusted so that gross faults get addresses that are seldom good.

    The quantiles of signed differences move towards the median, as if blank frames were among the
    examples; a defocused cell then differs from a smooth part of the surface. The outermost
    brightness thresholds move beyond the exposure augmentation, which would otherwise reach them.
    """
    if not (encoder := design.encoder) or not encoder.fitted_planes:
        return []
    values, planes = _sample_plane_values(encoder, examples), encoder.planes
    quantiles = {index: planes[index].quantile or 0 for index in encoder.fitted_planes}
    tails = {
        index: min(quantile, 1 - quantile)
        for index, quantile in quantiles.items()
        if planes[index].kind in ("neighbour", "contrast") and 0 < quantile < 1 and quantile != 0.5
    }
    gain = np.clip(_INNER_QUANTILE / max(tails.values(), default=1), 1, _MAX_QUANTILE_GAIN)
    thresholds = []
    for index, quantile in quantiles.items():
        if index in tails:
            quantile = tails[index] * gain if quantile < 0.5 else 1 - tails[index] * gain
        threshold, median = np.quantile(values[index], [quantile, 0.5])
        if index in tails:  # a difference of 0 stays between each pair of thresholds
            threshold = min(threshold, 0) if quantile < 0.5 else max(threshold, 1)
        elif planes[index].kind in ("mean", "threshold") and not planes[index].channel:
            if quantile <= _OUTER_QUANTILE:
                threshold = max(min(threshold, median / _EXPOSURE_LIMIT), 1)
            elif quantile >= 1 - _OUTER_QUANTILE:
                threshold = max(threshold, min(median * _EXPOSURE_LIMIT, _WHITE_LEVEL))
        thresholds.append(round(threshold))
    return thresholds


def _sample_plane_values(
    encoder: Encoder, examples: Sequence[Example]
) -> list[NDArray[np.float64]]:
    """Return a sample of each plane's values, in the units of its threshold."""
    chosen = examples[:: ceil_div(len(examples), _MAX_IMAGES)]
    samples: list[list[np.ndarray]] = [[] for _ in encoder.planes]
    for pixels, _ in chosen:
        for sample, values in zip(samples, iter_plane_values(encoder, pixels), strict=True):
            step = int((values.size * len(chosen) / _VALUES_PER_PLANE) ** 0.5) | 1
            sample.append(values[::step, ::step].flatten())
    return [
        np.concatenate(sample) / comparison.area
        for sample, comparison in zip(samples, encoder.comparisons, strict=True)
    ]
