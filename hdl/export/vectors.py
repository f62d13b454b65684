"""The self-checking test bench's stimulus, and the golden model's expected output."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...golden.engine import Engine
from ...golden.model import AdaptiveWindow
from ...support.bit_depth import Pixels
from ..core import beats
from ..core.beats import Beats
from ..core.register_map import Register
from ..plan import CorePlan
from ..result_format import UNSETTLED

_BARE_SAMPLES = 200
_MAX_SAMPLES = 24
_MAX_SAMPLE_BEATS = 4096


class Vectors(NamedTuple):
    """Initial register writes, the input and expected beats, and the valid results per beat."""

    settings: dict[Register, int]
    inputs: Beats
    expected: Beats
    checked_lanes: int = 1


def create_bench_vectors(model: Engine, plan: CorePlan) -> Vectors:
    """Create vectors for a scan and, if the core can learn, for training and a second scan."""
    create = _create_video_vectors if model.design.input.is_image else _create_sample_vectors
    return create(_create_reference(model), plan)


def create_bare_vectors(model: Engine) -> tuple[list[int], list[int]]:
    """Return values for a bare core's `features`, and the output that each should give."""
    reference = _create_reference(model)
    reference.reject, design = 0, reference.design
    samples = _create_boundary_samples(reference, _BARE_SAMPLES)
    responses = reference.respond(samples)
    labels = np.minimum(reference.winner(responses), design.class_count - 1)  # `other` is last
    packed = beats.pack_features(samples, design.input.pixel_format.depth)
    results = responses[:, 0] if design.regression else labels
    return [int.from_bytes(row.tobytes(), "little") for row in packed], results.tolist()


def _create_reference(model: Engine) -> AdaptiveWindow:
    """Copy `model`, without the host's conversions: the vectors are already the core's integers."""
    reference = AdaptiveWindow(design := model.design)
    reference.load_model(model)
    reference.intensity_range = None
    if design.features:
        unscaled = dataclasses.replace(design.features, lows=(), scales=(), sample_schema=None)
        reference.design = design.replace(features=unscaled)
    return reference


def format_hex_lines(records: Beats) -> str:
    """Format a line for each beat: tlast, tuser and tdata, each padded to bytes."""
    return "".join(f"{record.tobytes()[::-1].hex()}\n" for record in records)


def _create_video_vectors(model: AdaptiveWindow, plan: CorePlan) -> Vectors:
    design, hardware = model.design, plan.hardware
    rows, columns = design.input.footprint
    # Lanes past a line's end are undefined, so they occur only if the core is too narrow for one
    # full beat of results.
    max_results = (hardware.max_width - columns) // design.stride + 1
    results = min(16, max_results // plan.result.lanes * plan.result.lanes or max_results)
    shape = (
        min(rows + 3 * design.stride, hardware.max_height),
        columns + (results - 1) * design.stride,
    )
    pixel = design.input.pixel_format
    image = (_generate_noise(*shape, *pixel.axes) % pixel.levels).astype(np.uint8)

    inputs, expected = [beats.encode_frames(plan, image[None])], [_encode_scan(model, plan, image)]
    if plan.has_learning and design.has_counts:
        model.train(image, label := design.class_count - 1)
        training_beats = beats.encode_frames(
            plan, image[None], np.full((1, *shape), label, np.uint8)
        )
        inputs += [training_beats, *inputs]
        expected.append(_encode_scan(model, plan, image))
    size = {Register.WIDTH: shape[1], Register.HEIGHT: shape[0]}
    lanes = min(results, plan.result.lanes)
    return Vectors(size, np.concatenate(inputs), np.concatenate(expected), lanes)


def _create_sample_vectors(model: AdaptiveWindow, plan: CorePlan) -> Vectors:
    design = model.design
    samples = _create_boundary_samples(
        model, min(_MAX_SAMPLES, max(2, _MAX_SAMPLE_BEATS // plan.sample_beats))
    )
    pixels = design.input.check_patterns(samples)
    scan = beats.encode_frames(plan, pixels)
    inputs, expected = (
        [scan],
        [_encode_responses(model, plan, model.respond(samples)[:, None, None])],
    )
    if plan.sample_beats > 1:  # a truncated sample has no result
        inputs.insert(0, scan[-1:])
    if plan.has_learning and design.has_counts:
        labels = (np.arange(len(samples)) % design.class_count).astype(np.uint8)
        model.train_patterns(samples, labels)
        inputs += [beats.encode_frames(plan, pixels, labels[:, None, None]), scan]
        expected.append(_encode_responses(model, plan, model.respond(samples)[:, None, None]))
    return Vectors({}, np.concatenate(inputs), np.concatenate(expected))


def _create_boundary_samples(model: AdaptiveWindow, count: int) -> NDArray[np.int64]:
    """Create `count` boundary samples: each feature is at one of its thresholds or just below."""
    features = model.design.with_thresholds(model.levels).features
    assert features is not None
    steps, noise = np.array(features.steps), _generate_noise(count, features.count)
    bits = np.cumsum(steps) - steps + (noise >> 1) % np.maximum(steps, 1)
    return np.maximum(features.bit_thresholds.take(bits, mode="clip") - (noise & 1), 0)


def _generate_noise(*shape: int) -> NDArray[np.int64]:
    """Return raw PCG64 bits, which unlike its distributions are the same in every NumPy."""
    return (np.random.PCG64(1).random_raw(shape) & 0xFFFFFFFF).astype(np.int64)


def _encode_scan(model: AdaptiveWindow, plan: CorePlan, image: Pixels) -> Beats:
    settling = None
    if "settling" in plan.result:
        _, steps, unsettled = model.settle(image)
        settling = steps + np.uint8(UNSETTLED) * unsettled
    return _encode_responses(model, plan, model.scan(image)[None], settling, image[None])


def _encode_responses(
    model: AdaptiveWindow,
    plan: CorePlan,
    responses: NDArray[np.int32],
    settling: NDArray[np.uint8] | None = None,
    frames: Pixels | None = None,
) -> Beats:
    winners = model.winner(responses)
    steps = np.zeros_like(winners) if settling is None else settling[None]
    return beats.encode_results(plan, beats.Results(winners, responses, steps), frames)
