"""The definition of ramscan's results in plain NumPy: one short function for each hardware stage.

It is slow, and meant to be read. It shares no code with the Numba kernels in `fast/`, which the
tests compare with it. Start at `segment_image`. Images are shaped (rows, columns, ...), tables
(RAMs, addresses, classes), and no argument is validated.
"""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from .design import Design
from .model import AdaptiveWindow
from .settings.encoder import Plane

Array = NDArray[Any]
UNKNOWN = 255


def split_channels(image: ArrayLike) -> dict[str, Array]:
    """Return the channels of a grey or RGB `image` that an encoder can read, by name."""
    pixels = np.asarray(image, int)
    if pixels.ndim == 2:
        return {"luma": pixels}
    red, green, blue = np.moveaxis(pixels, -1, 0)
    luma = (5 * red + 9 * green + 2 * blue) // 16
    return {"luma": luma, "red-green": red - green, "blue-green": blue - green}


def compute_plane_values(plane: Plane, channel: Array) -> Array:
    """Return the values that `plane` compares with its threshold, wherever its footprint fits."""
    if plane.kind == "neighbour":
        assert plane.offset
        down, right = plane.offset
        pairs = sliding_window_view(channel, (abs(down) + 1, abs(right) + 1))
        row, column = max(-down, 0), max(-right, 0)
        return pairs[..., row, column] - pairs[..., row + down, column + right]
    size = plane.size or 1
    boxes = sliding_window_view(channel, (size, size))
    mean = boxes.mean(axis=(2, 3))  # exact, since the area is a power of two
    contrast = boxes[..., size // 2, size // 2] - mean
    return {"contrast": contrast, "deviation": abs(contrast)}.get(plane.kind, mean)


def encode_image(design: Design, image: ArrayLike, thresholds: Iterable[int] = ()) -> Array:
    """Return (rows, columns, planes) bits. `thresholds` are those of the fitted planes.

    A plane with a smaller footprint is centred on the others.
    """
    if not design.encoder:
        return np.atleast_3d(image).astype(int)
    fitted, planes = iter(thresholds), []
    for plane in design.encoder.planes:
        values = compute_plane_values(plane, split_channels(image)[plane.channel or "luma"])
        planes.append(values >= (plane.level if plane.quantile is None else next(fitted)))
    rows, columns = np.min([bits.shape for bits in planes], axis=0)
    centred = [p[(len(p) - rows) // 2 :, (p.shape[1] - columns) // 2 :] for p in planes]
    return np.stack([bits[:rows, :columns] for bits in centred], axis=-1).astype(int)


def encode_samples(design: Design, samples: Array, thresholds: Array) -> Array:
    """Quantize (samples, features) `samples`, and return their thermometer code at `thresholds`."""
    features = design.features
    assert features
    schema, is_missing = features.sample_schema, np.isnan(samples)
    filled = np.where(is_missing, (schema and schema.medians) or 0, samples)
    scaled = (filled - np.array(features.lows or 0)) * np.array(features.scales or 1)
    quantized = np.clip(np.rint(scaled), 0, 2**features.bits - 1)
    for column in schema.nullable if schema else ():
        quantized[:, column] = np.where(is_missing[:, column], 0, quantized[:, column].clip(1))
    quantized //= 2**features.shift
    steps = [(column, step) for column, n in enumerate(features.steps) for step in range(n)]
    bits = [
        quantized[:, column] >= thresholds[step if features.shared else index]
        for index, (column, step) in enumerate(steps)
    ]
    gates = [sum(bits[index] for index in gate.inputs) >= gate.threshold for gate in features.gates]
    return np.stack(bits + gates, axis=-1).astype(int)


def extract_windows(design: Design, planes: Array) -> Array:
    """Return (rows, columns, inputs): each window's bits, by plane, then row, then column."""
    windows = sliding_window_view(planes, design.window, axis=(0, 1))
    return windows.reshape(*windows.shape[:2], -1)


def encode_bars(design: Design, lengths: ArrayLike) -> Array:
    """Return the feedback histogram's inputs: bit k of a class's bar is `length > k`."""
    bits = np.arange(design.bar_bits) < np.asarray(lengths)[..., None]
    return bits.reshape(*bits.shape[:-2], -1)


def compute_addresses(design: Design, inputs: Array) -> Array:
    """Return the (..., RAMs) addresses of `inputs`. A tuple's first input is the lowest bit."""
    addresses = [inputs[..., list(row)] @ 2 ** np.arange(len(row)) for row in design.mapping]
    return np.stack(addresses, axis=-1)


def read_counters(tables: Array, addresses: Array) -> Array:
    """Return the (..., RAMs, classes) counters at `addresses`: the RAM bank."""
    return tables[np.arange(len(tables)), addresses]


def sum_counters(counters: Array, bleach: int = 0) -> Array:
    """Return (..., classes) responses: the adder tree. With `bleach`, each RAM votes 0 or 1."""
    return (counters >= bleach if bleach else counters).sum(axis=-2, dtype=int)


def compute_max_responses(tables: Array, bleach: int = 0) -> Array:
    """Return each class's maximum response to one window."""
    return sum_counters(tables.max(axis=1), bleach)


def learn_window(design: Design, tables: Array, inputs: Array, label: int) -> None:
    """Increment `tables` in place. With feedback, only the bar of class `label` is set, in full."""
    bars = encode_bars(design, design.bar_bits * (np.arange(design.class_count) == label))
    index = np.arange(len(tables)), compute_addresses(design, np.concatenate([inputs, bars])), label
    tables[index] = np.minimum(tables[index].astype(int) + 1, 2**design.counter_bits - 1)


def compute_bar_lengths(design: Design, responses: Array, maxima: Array) -> Array:
    """Return `bar_bits * responses / maxima`, rounded half up."""
    return (2 * design.bar_bits * responses + maxima) // np.maximum(2 * maxima, 1)


def run_step(
    design: Design, tables: Array, bleach: int, inputs: Array, lengths: Array | None = None
) -> tuple[Array, Array]:
    """Return the responses to `inputs` and bars of `lengths`, and the new bar lengths."""
    shape = *inputs.shape[:-1], design.class_count
    bars = encode_bars(design, np.zeros(shape) if lengths is None else lengths)
    addresses = compute_addresses(design, np.concatenate([inputs, bars], axis=-1))
    responses = sum_counters(read_counters(tables, addresses), bleach)
    return responses, compute_bar_lengths(design, responses, compute_max_responses(tables, bleach))


def run_settle_loop(
    design: Design, tables: Array, bleach: int, inputs: Array
) -> tuple[Array, int, bool]:
    """Return one window's last responses, its step count, and whether it is still unsettled."""
    assert design.feedback
    lengths: Array = np.zeros(design.class_count)
    for step in range(1, design.feedback.max_steps + 1):
        previous = lengths
        responses, lengths = run_step(design, tables, bleach, inputs, previous)
        if np.array_equal(lengths, previous):
            return responses, step, False
    return responses, step, True


def run_carry_loop(design: Design, tables: Array, bleach: int, row: Array) -> list[Array]:
    """Return the responses to a `row` of windows, each with the bars of `delay` windows earlier."""
    assert design.feedback
    delay_line: list[Array | None] = [None] * design.feedback.delay
    row_responses = []
    for inputs in row:
        responses, lengths = run_step(design, tables, bleach, inputs, delay_line.pop(0))
        delay_line.append(lengths)
        row_responses.append(responses)
    return row_responses


def compute_responses(design: Design, tables: Array, bleach: int, windows: Array) -> Array:
    """Return the (rows, columns, classes) responses to `windows`: the discriminator."""
    if not design.feedback:
        return run_step(design, tables, bleach, windows)[0]
    if design.feedback.mode == "carry":
        return np.array([run_carry_loop(design, tables, bleach, row) for row in windows])
    return np.array(
        [[run_settle_loop(design, tables, bleach, inputs)[0] for inputs in row] for row in windows]
    )


def pool_responses(responses: Array, stride: int, box: int) -> Array:
    """Sum `responses` over squares of `stride * box` windows a side, `stride` apart."""
    squares = sliding_window_view(responses, (stride * box,) * 2, axis=(0, 1))
    return squares[::stride, ::stride].sum(axis=(-2, -1))


def choose_label(
    responses: Array, design: Design, maxima: Array, offsets: Array | int = 0, reject: int = 0
) -> int:
    """Return one result's label: the decision. Only counts rank relative to their `maxima`."""
    divisors = np.maximum(maxima, 1) if design.table_kind == "counts" else np.ones_like(maxima)
    scores = list(map(Fraction, (responses + offsets).tolist(), divisors.tolist(), strict=False))
    runner_up, best = sorted([Fraction(0), *scores])[-2:]
    confidence, label = 1 - runner_up / best if best else 0, scores.index(best)
    is_other = design.other and label == len(scores) - 1
    return UNKNOWN if is_other or (reject and confidence <= Fraction(reject, 256)) else label


def upsample_labels(design: Design, labels: Array, shape: tuple[int, ...]) -> Array:
    """Give each pixel of `shape` the label whose centre is nearest; at a tie, the later one."""
    for axis in 0, 1:
        first_centre = (design.input.footprint[axis] - 1) / 2
        centres = first_centre + np.arange(labels.shape[axis]) * design.stride
        distances = abs(np.arange(shape[axis])[:, None] - centres)
        labels = labels.take(len(centres) - 1 - distances[:, ::-1].argmin(axis=1), axis)
    return labels


def scan_image(model: AdaptiveWindow, image: ArrayLike) -> Array:
    """Return what `model.scan(image)` must: (rows, columns, classes) responses."""
    design, pooling = model.design, model.design.pooling
    windows = extract_windows(design, encode_image(design, image, model.levels))
    responses = compute_responses(design, model.tables, model.bleach, windows)
    return pool_responses(responses, design.stride, pooling.box) if pooling else responses


def segment_image(model: AdaptiveWindow, image: ArrayLike) -> Array:
    """Return what `model.segment(image)` must: a label for each pixel."""
    maxima = compute_max_responses(model.tables, model.bleach)
    arguments = model.design, maxima, model.offsets, model.reject
    labels = np.apply_along_axis(choose_label, 2, scan_image(model, image), *arguments)
    return upsample_labels(model.design, labels, np.shape(image))
