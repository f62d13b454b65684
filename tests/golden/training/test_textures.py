from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_dilation

from ramscan.golden import UNKNOWN, AdaptiveWindow, Design, InputError, preset
from ramscan.golden.training.augmentation import STANDARD_PERTURBATIONS, Perturbation
from ramscan.golden.training.sampling import tiles as tiles
from ramscan.golden.training.sampling.tiles import draw_samples
from ramscan.support import threads

TEXTURES = Path(__file__).parents[3] / "media" / "textures"
HALVES = [np.vsplit(np.asarray(Image.open(path)), 2) for path in sorted(TEXTURES.glob("*.png"))]
TOPS, BOTTOMS = zip(*HALVES, strict=True)


def fit_model(design, images=TOPS, labels=range(3)):
    model = AdaptiveWindow(design)
    model.fit(images, labels)
    return model


def compute_min_accuracy(model, images=BOTTOMS):
    return min((model.segment(image) == label).mean() for label, image in enumerate(images))


@pytest.fixture(scope="module")
def default_model():
    return fit_model(preset(classes=3))


def test_default_preset_generalizes_across_exposures(default_model):
    assert compute_min_accuracy(default_model) >= 0.99
    assert compute_min_accuracy(default_model, [np.rint(image * 0.75) for image in BOTTOMS]) >= 0.99


def test_augmentation_gives_robustness_to_perturbations(default_model):
    def perturb_images(name):
        return [STANDARD_PERTURBATIONS[name](image)[0] for image in BOTTOMS]

    for name in STANDARD_PERTURBATIONS:
        assert compute_min_accuracy(default_model, perturb_images(name)) >= 0.9, name
    plain = fit_model(default_model.design.replace(variation="none"))
    assert compute_min_accuracy(plain, perturb_images("blur")) < 0.8


def test_full_rotation_augmentation():
    rows, columns = np.ogrid[:96, :96]
    stripes, checks = 60 * np.sin(columns + 0 * rows), 60 * np.sin(columns) * np.sin(rows)
    images = [np.uint8(128 + stripes), np.uint8(128 + checks)]
    rotated = [Perturbation(turn=angle)(images[0])[0][16:80, 16:80] for angle in (45, 90)]
    design = preset("photo", 2)
    for variation, is_correct in ({"turn": 180}, True), (None, False):
        model = fit_model(design.replace(variation=variation), images, range(2))
        assert all((model.segment(image) == 0).all() for image in rotated) == is_correct


def test_class_border_has_no_third_class(default_model):
    for left, right in permutations(range(3), 2):
        labels = default_model.segment(np.hstack([BOTTOMS[left][:, -64:], BOTTOMS[right][:, :64]]))
        assert np.mean(labels[:, 48:80] == 3 - left - right) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_extra_planes_keep_training_accuracy(seed):
    """Planes of row position have a few very common addresses, which is ill-conditioned."""
    image = np.vstack([top[:96, :128] for top in TOPS])
    mask = np.broadcast_to(np.arange(288)[:, None] // 96, image.shape)
    texture = np.dstack([image > np.roll(image, 1, axis) for axis in (0, 1)])
    rows = np.broadcast_to(np.arange(288)[:, None, None] > np.arange(1, 7) * 41, (288, 128, 6))
    both, pooling = np.dstack([texture, rows]), {"stride": 2, "box": 2}

    def compute_accuracy(design, bits):
        return np.mean(fit_model(design, [bits], [mask]).segment(bits) == mask)

    plain = Design((4, 4), 8, 8, 3, seed, planes=2, pooling=pooling, table_kind="weights")
    added = plain.replace(planes=8, mapping=[*plain.mapping, *np.arange(32, 128).reshape(8, 12).T])
    baseline = compute_accuracy(plain, texture)
    assert compute_accuracy(added, both) > baseline > 0.5
    assert compute_accuracy(plain.replace(planes=8), both) > baseline


def test_progress_completes_each_stage():
    reports = []
    model = AdaptiveWindow(preset("small", 3))
    model.fit([top[:64] for top in TOPS], range(3), lambda *report: reports.append(report))
    for stage in "Sampling", "Fitting":
        done, totals = zip(*(rest for name, *rest in reports if name == stage), strict=True)
        assert list(done) == sorted(done)
        assert done[0] < done[-1] == totals[-1]


def test_sample_count_is_bounded(monkeypatch):
    monkeypatch.setattr(tiles, "_MAX_LOOKUPS", 1 << 21)
    examples = list(zip(TOPS, range(3), strict=True))
    few, many = (draw_samples(preset("small", 3), examples * n) for n in (1, 100))
    assert few.addresses.shape == many.addresses.shape


def test_small_preset_generalizes():
    assert compute_min_accuracy(fit_model(preset("small", 3))) >= 0.97


def test_reject_concentrates_at_borders(default_model):
    model = AdaptiveWindow(default_model.design)
    model.tables, model.reject = default_model.tables, 4
    _, columns = np.nonzero(model.segment(np.hstack(BOTTOMS[:2])) == UNKNOWN)
    assert len(columns) > 256
    assert (abs(columns - 512) < 16).mean() > 0.5


@pytest.mark.parametrize(("kind", "minimum"), [("weights", 0.95), ("log_counts", 0.85)])
def test_minority_class_accuracy(kind, minimum):
    design = preset("small", 3).replace(table_kind=kind, counter_bits=8)
    assert compute_min_accuracy(fit_model(design, [TOPS[0], TOPS[1][:64, :96], TOPS[2]])) >= minimum


def test_minority_class_offset_is_set_and_reset():
    model = fit_model(preset("photo", 3), [*TOPS[:2], TOPS[2][:64, :96]])
    assert model.offsets.argmax() == 2
    assert compute_min_accuracy(model) >= 0.95
    model.fit([top[:64, :64] for top in TOPS], range(3))
    assert not model.offsets.any()


def test_stroke_masks_suffice():
    mask = np.full((256, 1536), UNKNOWN)
    for label in range(3):
        mask[20::40, 512 * label + 10 : 512 * label + 500] = label
    assert compute_min_accuracy(fit_model(preset("small", 3), [np.hstack(TOPS)], [mask])) >= 0.95


def test_stroke_class_is_balanced_with_filled_classes():
    mask = np.full((256, 1536), UNKNOWN)
    mask[:, :512], mask[:, 512:1024], mask[100, 1100:1400] = 0, 1, 2
    assert compute_min_accuracy(fit_model(preset("photo", 3), [np.hstack(TOPS)], [mask])) >= 0.9


def test_large_pooling_box_uses_smaller_tiles():
    design = preset("small", 3).replace(pooling={"stride": 16, "box": 12})
    assert max(tiles.TileLayout(design).shape) < design.pooled_side
    assert compute_min_accuracy(fit_model(design)) == 1


def test_sampling_is_stratified_over_labelled_pixels():
    design = Design((1, 1), 8, classes=3, planes=8, table_kind="weights")
    indices = np.arange(200, dtype=np.uint8).reshape(10, 20)
    bits = np.zeros((10, 20, 8), np.uint8)
    bits[..., design.mapping[0]] = np.unpackbits(indices[..., None], axis=2, bitorder="little")
    mask = np.random.default_rng(0).choice([0, 2, 2, UNKNOWN], indices.shape).astype(np.uint8)
    addresses, labels, *_ = draw_samples(design, [(bits[:4], mask[:4]), (bits[4:], mask[4:])])
    assert np.sum(labels == 0) == np.sum(labels == 2) == len(labels) / 2
    for label in 0, 2:
        values, counts = np.unique(addresses[labels[:, 0] == label], return_counts=True)
        assert np.array_equal(values, indices[mask == label])
        assert np.ptp(counts) <= 3


def test_weights_are_independent_of_core_count(monkeypatch):
    design, images = preset("small", 3), [top[:40, :40] for top in TOPS]
    monkeypatch.setattr(threads, "_MIN_LOOKUPS_PER_THREAD", 1)
    tables = []
    for cores in 1, 3:
        monkeypatch.setattr(threads, "get_core_count", lambda cores=cores: cores)
        tables.append(fit_model(design, images).tables)
    assert np.array_equal(*tables)


def test_log_counts_known_values():
    model = AdaptiveWindow(Design((1, 1), 1, 8, classes=3))
    model.tables = [[[3, 10, 0], [1, 30, 0]]]
    # Frequencies of 3/4 and 1/4, each plus the floor of 1/4, whatever the amount of data.
    assert model.log_counts(4).tables.tolist() == [[[15, 0, 0], [0, 15, 0]]]


def test_log_counts_match_between_counts_and_images():
    design, images = preset("small", 3).replace(counter_bits=16), [top[:99] for top in TOPS]
    counted = fit_model(design.replace(table_kind="counts"), images).log_counts(6)
    direct = fit_model(design.replace(table_kind="log_counts", counter_bits=6), images)
    assert counted.design == direct.design
    assert np.array_equal(counted.tables, direct.tables)


@pytest.mark.parametrize("kind", ["weights", "log_counts"])
def test_class_without_examples_is_never_predicted(kind):
    design = preset("small", 3).replace(table_kind=kind)
    model = fit_model(design, [top[:64, :64] for top in TOPS[1:]], [1, 2])
    assert set(np.unique(model.segment(np.hstack(BOTTOMS)))) == {1, 2}


def test_weights_reject_count_operations(default_model):
    with pytest.raises(InputError, match="use fit"):
        default_model.train(TOPS[0], 0)
    with pytest.raises(InputError, match="use fit"):
        default_model.train_patterns([TOPS[0][:32, :32]], 0)
    with pytest.raises(InputError, match="only counts can be bleached"):
        default_model.bleach = 1
    with pytest.raises(InputError, match="not counts"):
        default_model.log_counts()


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.zeros((5, 5), int), "shaped like its image"),
        (np.zeros((256, 512)), "float64"),
        (np.full((256, 512), 3), "not 3"),
        (np.full((256, 512), -2), "not -2"),
        (np.full((256, 512), UNKNOWN), "paint no pixel"),
    ],
)
def test_invalid_mask_raises_and_preserves_tables(default_model, mask, cause):
    before = default_model.read_tables()
    with pytest.raises(InputError, match=cause):
        default_model.fit([TOPS[0]], [mask])
    assert np.array_equal(default_model.tables, before)


def test_other_class_rejects_unseen_textures():
    model = fit_model(preset("photo", 2).replace(other=True), TOPS[:2], range(2))
    rows, columns = np.ogrid[:64, :64]
    blanks = [np.full((64, 64), level, np.uint8) for level in (0, 128, 255)]
    for image in *blanks, np.uint8(128 + 60 * np.sin(rows + columns)):
        assert (model.segment(image) == UNKNOWN).all()
    assert compute_min_accuracy(model, BOTTOMS[:2]) >= 0.85


@pytest.mark.parametrize("kind", ["weights", "log_counts"])
def test_other_class_with_one_binary_class(kind):
    stripes = np.indices((40, 40))[1] % 2
    model = fit_model(Design((4, 4), 8, 8, 1, table_kind=kind, other=True), [stripes], [0])
    assert (model.segment(stripes) == 0).all()
    assert (model.segment(np.ones((8, 8), bool)) == UNKNOWN).all()


def test_counts_require_examples_of_other():
    with pytest.raises(InputError, match="counts cannot learn the class `other`"):
        fit_model(preset("paper", 3).replace(other=True))


def test_fine_preset_segments_thin_lines():
    def create_road(seed):
        random = np.random.default_rng(seed)
        line = np.cumsum(random.integers(-1, 2, 200)) + 100
        mask = np.zeros((200, 200), np.uint8)
        mask[line, np.arange(200)] = mask[line + 1, np.arange(200)] = 1
        return np.uint8(random.normal(130, 12, mask.shape) - 30 * mask), mask

    model = fit_model(preset("fine", 2), *zip(*map(create_road, range(3)), strict=True))
    image, mask = create_road(9)
    values = model.segment(image) == 1
    assert binary_dilation(values, iterations=2)[mask == 1].mean() > 0.85
    assert binary_dilation(mask, iterations=2)[values].mean() > 0.85


def test_blank_known_class_is_not_rejected():
    white = np.full((128, 128), 255, np.uint8)
    model = fit_model(
        preset("photo", 2).replace(other=True), [white, TOPS[1][:128, :128]], range(2)
    )
    assert compute_min_accuracy(model, [white, BOTTOMS[1]]) >= 0.5
    assert (model.segment(white) == 0).all()
