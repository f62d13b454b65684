import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from ramscan.golden import AdaptiveWindow, InputError, fit_good_only, preset
from ramscan.golden.training.calibration.anomaly_threshold import (
    estimate_exceedance,
    estimate_threshold,
)
from ramscan.golden.training.splitting.folds import create_folds
from ramscan.media import read_image
from ramscan.media.demo_scene import TEXTURES


def create_weave(seed, side=64, colour=False):
    random = np.random.default_rng(seed)
    rows, columns = np.ogrid[:side, :side]
    levels = 128 + 25 * np.sin(0.9 * rows + 1.3 * columns + random.uniform(0, 7))
    levels = levels + random.normal(0, 6, (side, side))
    if colour:
        levels = levels[..., None] + random.normal((30, 0, -30), 2, (side, side, 3))
    return levels.astype(np.uint8)


def add_stain(image, change=-50):
    image = image.astype(int)
    image[28:35, 28:35] += change
    return image.astype(np.uint8)


def compute_alarm_rate(model, images):
    return np.mean([model.segment(image).any() for image in images])


GOOD = [create_weave(seed) for seed in range(60)]
UNSEEN = [create_weave(seed) for seed in range(1000, 1300)]


@pytest.fixture(scope="module")
def fit():
    return fit_good_only(GOOD)


def test_defect_is_localized_and_good_images_pass(fit):
    assert fit.model.design == preset("inspect")
    assert fit[1:3] == (pytest.approx(0.02), 64 * 64)
    assert fit.is_measured
    assert not fit.suspects
    assert compute_alarm_rate(fit.model, UNSEEN) <= 0.05
    for change in -50, 50:
        labels = fit.model.segment(add_stain(UNSEEN[0], change))
        assert labels[31, 31] == 1
        assert labels.sum() == labels[20:44, 20:44].sum()


def test_threshold_survives_save_and_load(fit, tmp_path):
    fit.model.save(tmp_path / "model.npz")
    loaded = AdaptiveWindow.load(tmp_path / "model.npz")
    assert loaded.design == fit.model.design
    assert np.array_equal(loaded.defect_scores(UNSEEN[0]), fit.model.defect_scores(UNSEEN[0]))


def test_false_positive_rate_holds_per_image_and_area():
    per_image = fit_good_only(GOOD, false_alarms=0.36)
    assert 0.12 <= compute_alarm_rate(per_image.model, UNSEEN) <= 0.5
    per_half_image = fit_good_only(GOOD, false_alarms=0.2, area=32 * 64)  # 1 - 0.8 ** 2 is 0.36
    assert per_half_image.model.offsets == pytest.approx(per_image.model.offsets, abs=1)


def test_single_image_gives_extrapolated_rate():
    fit = fit_good_only([create_weave(0, 192)])
    assert not fit.is_measured
    assert fit.least_measurable > 0.5
    assert fit.area_to_measure == pytest.approx(50 * 192 * 192, rel=0.02)
    assert compute_alarm_rate(fit.model, UNSEEN[:50]) <= 0.05
    assert compute_alarm_rate(fit.model, map(add_stain, UNSEEN[:20])) == 1


def test_outlier_is_reported_and_keeps_recall():
    fit = fit_good_only([*GOOD[:5], add_stain(GOOD[5], -100), *GOOD[6:30]])
    assert fit.suspects == (5,)
    assert fit.false_alarms == pytest.approx(1 - 0.98 * 29 / 30)
    assert compute_alarm_rate(fit.model, map(add_stain, UNSEEN[:20])) == 1


def test_outlier_keeps_recall_at_low_rate():
    fit = fit_good_only([add_stain(GOOD[0], -100), *GOOD[1:16]], false_alarms=0.001)
    assert fit.suspects == (0,)
    assert fit.false_alarms > 1 / 16
    assert compute_alarm_rate(fit.model, map(add_stain, UNSEEN[:20])) == 1


def test_single_grey_rgb_image_is_grey_and_no_outlier():
    fit = fit_good_only([np.dstack([add_stain(create_weave(0, 192), -100)] * 3)])
    assert fit.suspects == ()
    assert fit.model.design == preset("inspect")


def test_colour_model_detects_isoluminant_stain():
    model = fit_good_only([create_weave(seed, colour=True) for seed in range(16)]).model
    new = [create_weave(seed, colour=True) for seed in range(100, 120)]
    assert compute_alarm_rate(model, new) <= 0.1
    assert compute_alarm_rate(model, [add_stain(image, (-36, 20, 0)) for image in new]) == 1


def test_real_defects_improve_recall():
    def add_faint_stain(image):
        return add_stain(image, 9 * (-1) ** np.arange(7))

    mask = add_stain(np.zeros((64, 64)), 1)
    plain = fit_good_only(GOOD[:20]).model
    supervised = fit_good_only(
        GOOD[:20], defect_images=map(add_faint_stain, GOOD[20:30]), defect_masks=[mask] * 10
    ).model
    defective = [add_faint_stain(image) for image in UNSEEN[:40]]
    assert compute_alarm_rate(supervised, defective) > compute_alarm_rate(plain, defective) + 0.3


def test_defect_surroundings_are_not_learned_as_good():
    mask = np.zeros((64, 64), np.uint8)
    mask[28:30, 28:30] = 1
    options = {"defect_images": map(add_stain, GOOD[20:30]), "defect_masks": [mask] * 10}
    model = fit_good_only(GOOD[:20], **options).model
    assert np.mean([model.segment(add_stain(image))[33, 33] for image in UNSEEN[:20]]) == 1


def test_constant_surface_passes():
    plain = np.full((64, 64), 200, np.uint8)
    model = fit_good_only([plain] * 3).model
    assert not model.segment(plain).any()
    assert model.segment(add_stain(plain)).any()


@pytest.mark.parametrize(("count", "probability"), [(19, 0.1), (19, 0.005), (200, 0.001)])
def test_threshold_exceedance_matches_probability(count, probability):
    trials = np.random.default_rng(0).gumbel(size=(1000, count))
    levels = np.array([estimate_threshold(peaks, probability) for peaks in trials])
    assert 0.7 * probability < np.mean(-np.expm1(-np.exp(-levels))) < 2 * probability
    assert estimate_exceedance(trials[0], levels[0]) == pytest.approx(probability)


def to_uint8(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def cut_tiles(name, side=96):
    image = read_image(TEXTURES / f"{name}.png")
    corners = range(0, len(image) - side, side)
    return [image[top : top + side, left : left + side] for top in corners for left in corners]


def create_plain_images(level):
    shape = 14, 64, 64, *np.shape(level)
    return list(to_uint8(np.random.default_rng(0).normal(level, 3, shape)))


def create_gross_faults(image):
    rows, columns = np.indices(image.shape)[:2] / len(image) - 0.5
    return {
        "black": 0 * image,
        "lens cap": np.random.default_rng(0).normal(4, 1.5, image.shape),
        "white": np.full(image.shape, 255),
        "defocused": gaussian_filter(image, 3, axes=(0, 1)),
        "dim": 0.35 * image,
        "overexposed": 2.5 * image,
        "half missing": np.where(columns > 0, 10, image),
        "stained": image * (1 - 0.6 * np.exp(-12 * (rows**2 + columns**2))),
    }


SURFACES = {
    "textured": lambda: cut_tiles("grass")[:14],
    "periodic": lambda: GOOD[:14],
    "plain": lambda: create_plain_images(170),
    "dark": lambda: create_plain_images(24),
    "bright": lambda: create_plain_images(240),
    "colour": lambda: [create_weave(seed, colour=True) for seed in range(14)],
    "plain colour": lambda: create_plain_images((190, 120, 60)),
}


@pytest.mark.parametrize("surface", SURFACES)
def test_gross_faults_are_marked_at_minimum_rate(surface):
    unseen, *images = SURFACES[surface]()
    fit = fit_good_only(images, false_alarms=1e-9, area=4096 * 1000)
    faults = create_gross_faults(unseen)
    assert [
        name for name, x in faults.items() if not compute_alarm_rate(fit.model, [to_uint8(x)])
    ] == []
    assert not compute_alarm_rate(fit.model, [unseen])
    assert fit.is_capped
    assert fit.false_alarms > 1e-9
    assert fit.synthetic_recall > 0.05
    assert fit.unmarked_faults == ()


def create_mesh(seed, side=160, pitch=32):
    random = np.random.default_rng(seed)
    rows, columns = (np.indices((side, side)) + random.integers(pitch, size=(2, 1, 1))) % pitch < 4
    return to_uint8(random.normal(gaussian_filter(np.where(rows | columns, 60.0, 150), 0.7), 1.5))


def test_coarse_mesh_widens_default_design_to_mark_blank_frames():
    unseen, *images = map(create_mesh, range(5))
    blank = to_uint8(np.random.default_rng(0).normal(150, 1.5, unseen.shape))
    explicit = fit_good_only(images, preset("inspect"))
    assert explicit.model.design == preset("inspect")
    assert not compute_alarm_rate(explicit.model, [blank])
    fit = fit_good_only(images)
    faults = create_gross_faults(unseen) | {"blank": blank}
    assert [name for name, x in faults.items() if not fit.model.segment(to_uint8(x)).any()] == []
    assert not compute_alarm_rate(fit.model, [unseen])
    assert fit.unmarked_faults == ()
    assert fit.synthetic_recall > 0.4


def test_black_frame_on_black_surface_is_reported_unmarked():
    black = np.zeros((64, 64), np.uint8)
    fit = fit_good_only([black] * 3)
    assert not compute_alarm_rate(fit.model, [black])
    assert "black" in fit.unmarked_faults
    assert "white" not in fit.unmarked_faults


def test_model_without_recall_is_refused():
    design = preset("inspect").replace(encoder={"kind": "threshold", "level": 255})
    with pytest.raises(InputError, match="recall on synthetic defects"):
        fit_good_only(GOOD[:12], design)


def create_still_frames(image, count):
    return list(to_uint8(np.random.default_rng(0).normal(image, 1, (count, *image.shape))))


def test_still_video_counts_as_one_image():
    still, *unseen = cut_tiles("grass")
    fit = fit_good_only(create_still_frames(still, 60))
    assert (fit.distinct_image_count, fit.tile_count, fit.is_measured) == (1, 4, False)
    assert compute_alarm_rate(fit.model, unseen) <= fit.false_alarms + 0.1


def test_folds_keep_duplicates_and_sources_together():
    tiles = cut_tiles("gravel")[:12]
    images = [frame for tile in tiles for frame in create_still_frames(tile, 2)]
    folds = create_folds(images, [index // 8 for index in range(24)], (16, 16))
    assert [tile.image_index for tile in folds.tiles] == list(range(0, 24, 2))
    assert folds.fold_indices.tolist() == [0] * 4 + [1] * 4 + [2] * 4


def test_pan_is_split_into_consecutive_views():
    image = read_image(TEXTURES / "gravel.png")
    frames = [image[:64, left : left + 64] for left in range(0, 440, 4)]
    folds = create_folds(frames, ["pan"] * len(frames), (16, 16))
    assert 6 <= len(folds.images) <= 20
    assert folds.fold_indices.tolist() == sorted(folds.fold_indices)


@pytest.mark.parametrize(
    ("images", "options", "cause"),
    [
        ([], {}, "at least one image"),
        ([GOOD[0][:20, :20]], {}, "needs two distinct images"),
        (GOOD, {"false_alarms": 5}, "false_alarms must be"),
        (GOOD, {"area": 0}, "area must be"),
        (GOOD, {"design": preset("paper")}, "tables of weights"),
        (GOOD, {"defect_images": GOOD[:1]}, "0 defect masks"),
        (GOOD, {"defect_images": GOOD[:1], "defect_masks": [0 * GOOD[0]]}, "mark no defect"),
    ],
)
def test_invalid_arguments_raise(images, options, cause):
    with pytest.raises(InputError, match=cause):
        fit_good_only(images, **options)
