import numpy as np
import pytest
from scipy.ndimage import distance_transform_cdt

from ramscan.golden import (
    UNKNOWN,
    AdaptiveWindow,
    Design,
    RamClassifier,
    held_back_samples,
    preset,
)
from ramscan.golden.metrics.validation import held_back_report
from ramscan.golden.training.splitting.holdout import split_examples

DESIGN = preset(classes=3)


@pytest.mark.parametrize(
    ("shapes", "training", "validation_side"),
    [
        ([(40, 200)], [(40, 150)], [(40, 50)]),
        ([(70, 40), (33, 33)], [(38, 40), (33, 33)], [(32, 40)]),
        ([(63, 63)], [(63, 63)], []),
        ([(32, 32), (33, 33)], [(32, 32)], [(33, 33)]),
        ([(n, 99) for n in range(40, 45)], [(n, 99) for n in (40, 41, 42, 44)], [(43, 99)]),
    ],
)
def test_split_crops_few_images_and_holds_out_many(shapes, training, validation_side):
    parts = split_examples(DESIGN, [(np.zeros(shape, np.uint8), 1) for shape in shapes])
    assert [[pixels.shape for pixels, _ in part] for part in parts] == [training, validation_side]


def test_mask_split_shares_no_footprint():
    mask = np.full((200, 300), UNKNOWN, np.uint8)
    mask[20:24, 20:280], mask[60:190, 30:60], mask[40:44, 270:274] = 0, 1, 2
    [(_, training)], [(_, validation_side)] = split_examples(DESIGN, [(mask, mask)])
    assert np.unique(training).tolist() == [0, 1, 2, UNKNOWN]
    assert np.unique(validation_side).tolist() == [0, 1, UNKNOWN]
    assert distance_transform_cdt(training == UNKNOWN)[validation_side != UNKNOWN].min() > 32
    for part in training, validation_side:
        assert np.array_equal(part[part != UNKNOWN], mask[part != UNKNOWN])


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize(("step", "frame_count"), [(0, 12), (2, 12), (40, 6), (20, 60)])
def test_still_and_panning_frames_do_not_leak(step, frame_count, is_masked):
    generator = np.random.default_rng(0)
    scene = generator.integers(20, 230, (96, 96 + step * frame_count), dtype=np.uint8)
    noise = generator.integers(6, size=(frame_count, 96, 96), dtype=np.uint8)
    frames = [scene[:, n * step :][:, :96] + noise[n] for n in range(frame_count)]
    label = np.zeros((96, 96), np.uint8) if is_masked else 0
    split = split_examples(preset("inspect"), [(frame, label) for frame in frames])
    coverage = np.zeros((2, *scene.shape), np.bool_)
    for covered, examples in zip(coverage, split, strict=True):
        for pixels, example_label in examples:
            (index,) = [n for n, frame in enumerate(frames) if np.shares_memory(frame, pixels)]
            top, left = divmod(pixels.ctypes.data - frames[index].ctypes.data, 96)
            region = covered[top:, index * step + left :][: len(pixels), : pixels.shape[1]]
            region |= np.not_equal(example_label, UNKNOWN)
    assert coverage.any(axis=(1, 2)).all()
    assert not coverage.all(axis=0).any()


def test_split_keeps_sources_together():
    images = np.random.default_rng(0).integers(256, size=(12, 40, 40), dtype=np.uint8)
    _, validation = split_examples(DESIGN, [(image, 0) for image in images], "aaaaabbbbccc")
    assert np.array_equal([pixels for pixels, _ in validation], images[9:])


def test_duplicate_samples_do_not_inflate_validation_accuracy():
    samples = np.random.default_rng(0).normal(size=(200, 30)).repeat(4, axis=0)
    labels = np.tile([0, 1], 100).repeat(4)
    assert held_back_samples(RamClassifier(), samples, labels).accuracy < 0.7


def test_validation_report_known_values():
    model = AdaptiveWindow(Design((1, 1), 1, classes=3))
    images = [[[0] * 6 + [0, 1]], [[1] * 8], [[1]]]
    scores = held_back_report(model, images[:2], [0, 1]).scores
    assert scores.confusion.tolist() == [[1, 1, 0], [0, 2, 0], [0, 0, 0]]
    assert not scores.rejected.any()
    model.reject = 1  # class 2 now ties with class 1
    scores = held_back_report(model, images, [0, 1, 2]).scores
    assert (scores.pixels[1], scores.confusion[1, 1], scores.rejected[1]) == (2, 0, 2)
    assert not model.tables.any()


@pytest.mark.parametrize("is_masked", [False, True])
def test_perturbations_use_bounded_stratified_sample(monkeypatch, is_masked):
    monkeypatch.setattr("ramscan.golden.metrics.validation._SAMPLE_PIXELS", 150_000)
    mask = np.repeat(np.uint8([[0, 1]]), 400, axis=1).repeat(400, axis=0)
    noise = np.random.default_rng(0).integers(40, size=(8, *mask.shape), dtype=np.uint8)
    images, labels = list(mask * 200 + noise), [mask] * 8
    if not is_masked:
        images, labels = [half for image in images for half in np.hsplit(image, 2)], [0, 1] * 8
    model = AdaptiveWindow(Design((1, 1), encoder="threshold"))
    scores, changed = held_back_report(model, images, labels)
    assert scores.pixels.sum() >= 640_000
    assert 0 < changed["clean"].pixels.min() <= changed["clean"].pixels.sum() <= 200_000
    assert changed["clean"].accuracy == 1
    assert changed["darker"].recall.tolist() == [1, 0]
