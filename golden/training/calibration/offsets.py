"""The operating point: what the decision adds to each class's response."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...arrays.labels import UNKNOWN, Example, Labels, crop_to_windows
from ...arrays.tables import Responses, Tables
from ...design import Design
from ...fast.scanning import Scanner

Offsets = NDArray[np.int64]
Scores = NDArray[np.float64]
_FALSE_REJECTION_RATE = 0.03  # new images vary more than the validation split does
_MAX_FALSE_REJECTION_RATE = 0.25
_MAX_LOG_ODDS = 3
_SCANNED_PIXELS = 6 << 20
_BAND_PIXELS = 1 << 17
_TEMPERATURE = 0.3  # of the deviation between the classes' responses
_STEPS = 256  # on each side of the present offset


def compute_labelled_responses(
    design: Design, tables: Tables, examples: Sequence[Example]
) -> tuple[Responses, Labels]:
    """Return (results, classes) responses to bands of `examples`, and the true classes."""
    scanner, band_responses, truths = Scanner(design, tables, 0), [], []
    for pixels, label in _sample_bands(design, examples):
        responses = scanner.scan_image(pixels)
        mask = np.broadcast_to(np.uint8(label), pixels.shape[:2])
        truth = crop_to_windows(mask, design.input.footprint)[:: design.stride, :: design.stride]
        band_responses.append(responses[truth != UNKNOWN])
        truths.append(truth[truth != UNKNOWN])
    return np.concatenate(band_responses), np.concatenate(truths)


def fit_iou_offsets(responses: Responses, truths: Labels) -> Offsets:
    """Return the offsets that maximize the mean intersection over union.

    That weights all classes equally, and false positives as much as false negatives.
    """
    classes = responses.shape[1]
    offsets, sizes = np.zeros(classes, np.int64), np.bincount(truths, minlength=classes)
    present, scores = np.flatnonzero(sizes), np.ascontiguousarray(responses.T)
    for class_index in present[1:] if len(present) <= 2 else np.tile(present, 2):
        best, competitors = np.full(len(truths), -1, np.int32), np.zeros(len(truths), np.uint8)
        for competitor in set(range(classes)) - {class_index}:
            competitors[scores[competitor] > best] = competitor
            np.maximum(best, scores[competitor], out=best)
        deficits = best - scores[class_index]
        step = 1 + int(np.abs(deficits[::17]).mean()) // _STEPS
        # The first candidate offset at which each result switches to this class.
        switch_steps = np.clip(deficits // step + 1 + _STEPS, 0, 2 * _STEPS + 1).astype(np.int64)

        is_correct, is_class = competitors == truths, truths == class_index
        switched = _count_switched(switch_steps, competitors, classes)
        switched_correct = _count_switched(switch_steps[is_correct], truths[is_correct], classes)
        switched_own = _count_switched(switch_steps[is_class], truths[is_class], classes)
        predicted, correct = switched[-1] - switched, switched_correct[-1] - switched_correct
        predicted[:, class_index] = switched.sum(axis=1)
        correct[:, class_index] = switched_own[:, class_index]
        ious = (correct / np.maximum(sizes + predicted - correct, 1))[:-1].sum(axis=1)
        shifts = np.flatnonzero(ious == ious.max()) - _STEPS
        shift = int(shifts[abs(shifts).argmin()]) * step
        offsets[class_index] += shift
        scores[class_index] += shift
    return offsets


def _count_switched(steps: Offsets, labels: Labels, class_count: int) -> Offsets:
    """Return (candidate offsets, classes) cumulative counts of `labels`, by their `steps`."""
    counts = np.bincount(steps * class_count + labels, minlength=(2 * _STEPS + 2) * class_count)
    return counts.reshape(-1, class_count).cumsum(axis=0)


def fit_balanced_offsets(responses: Scores, truths: Labels) -> Scores:
    """Return the offsets that minimize the class-balanced cross-entropy of `responses`."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    present, inverse, sizes = np.unique(truths, return_inverse=True, return_counts=True)
    temperature = _TEMPERATURE * responses[:, present].std(axis=1).mean() or 1
    scores = responses[:, present] / temperature
    sample_weights = 1 / (sizes[inverse] * len(present))

    def compute_loss(shifts: Scores) -> tuple[float, Scores]:
        logs = log_softmax(scores + shifts, axis=1)
        loss = -sample_weights @ logs[np.arange(len(inverse)), inverse]
        return loss, sample_weights @ np.exp(logs) - 1 / len(present)

    shifts = np.zeros(responses.shape[1])
    shifts[present] = minimize(compute_loss, shifts[present], jac=True, method="L-BFGS-B").x
    return shifts * temperature


def fit_other_offset(known: Scores, truths: Labels, blanks: Scores, log_odds: float) -> float:
    """Return the offset with which the last class rejects a few of the `known` results.

    It rejects more if that also rejects the `blanks`. `log_odds` is the score of one logit.
    """
    margins, blank_margins = (x[:, :-1].max(axis=1) - x[:, -1] for x in (known, blanks))
    # Bound every class's false rejection rate, even if its scores hardly vary.
    by_class = (margins[truths == label] for label in np.unique(truths))
    maximum = min(np.quantile(x, _MAX_FALSE_REJECTION_RATE) for x in by_class) - log_odds / 2
    default = np.quantile(margins, _FALSE_REJECTION_RATE).clip(-log_odds, _MAX_LOG_ODDS * log_odds)
    # A tie is a loss, and offsets are rounded.
    blank_offsets = blank_margins[blank_margins < maximum] + 2
    return float(blank_offsets.max(initial=min(default, maximum)))


def compute_blank_responses(design: Design, tables: Tables) -> Responses:
    """Return the (2, classes) responses to a black and a white image."""
    blanks = np.zeros((2, *design.input.footprint, *design.input.pixel_format.axes), np.uint8)
    blanks[1] = 255 if design.encoder else 1
    return Scanner(design, tables, 0).respond_to_patterns(blanks)


def _sample_bands(design: Design, examples: Sequence[Example]) -> Iterator[Example]:
    """Yield a random sample of row bands of `examples`, up to `_SCANNED_PIXELS`."""
    bands, total, overlap = [], 0, design.input.footprint[0] - 1
    for pixels, label in examples:
        height = max(_BAND_PIXELS // pixels.shape[1], 2 * overlap + 1)
        total += pixels.shape[0] * pixels.shape[1]
        for top in range(0, len(pixels) - overlap, height):
            rows = slice(top, top + height + overlap)
            bands.append((pixels[rows], label if isinstance(label, int) else label[rows]))
    count = max(1, len(bands) * _SCANNED_PIXELS // total)
    return (bands[n] for n in np.random.default_rng(0).permutation(len(bands))[:count])
