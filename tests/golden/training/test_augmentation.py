import numpy as np
import pytest

from ramscan.golden import UNKNOWN, Design, InputError, Variation, load_design, preset
from ramscan.golden.settings.variation import NO_VARIATION
from ramscan.golden.training.augmentation import (
    STANDARD_PERTURBATIONS,
    degrade_tiles,
    draw_gains,
    draw_transforms,
)


@pytest.mark.parametrize(
    ("text", "variation"),
    [
        ("none", NO_VARIATION),
        ("off", NO_VARIATION),
        ("default", None),
        ("{turn: 180, jpeg: none, blur: off}", Variation(turn=180, jpeg=100, blur=0)),
        ("{distance: 2, exposure: [1.1, 0.8]}", Variation(distance=(0.5, 2), exposure=(0.8, 1.1))),
    ],
)
def test_design_file_configures_augmentation(tmp_path, text, variation):
    (path := tmp_path / "design.yaml").write_text(f"preset: photo\nvariation: {text}\n")
    design, _ = load_design(path)
    assert design.variation == variation
    assert Design(**design.as_dict()) == design
    assert design.fingerprint == preset("photo", 2).fingerprint


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"turn": 400}, "turn must be a number from 0 to 180"),
        ({"distance": 0}, "distance must be a number from 0.125 to 8"),
        ({"exposure": [1, 2, 3]}, "lowest, highest"),
        ({"tilt": 1}, "tilt"),
        ("lots", "variation must be"),
    ],
)
def test_invalid_variation_raises(settings, cause):
    with pytest.raises(InputError, match=cause):
        preset().replace(variation=settings)


def test_disabled_augmentation_is_identity():
    random = np.random.default_rng(0)
    tiles = random.integers(256, size=(200, 9, 9, 3), dtype=np.uint8)
    degrade_tiles(NO_VARIATION, same := tiles.copy(), random)
    assert np.array_equal(same, tiles)
    assert (draw_transforms(NO_VARIATION, 200, random) == (0, 1)).all()
    assert (draw_gains(NO_VARIATION, 200, 3, random) == 1).all()


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("name", STANDARD_PERTURBATIONS)
def test_perturbation_transforms_mask_with_image(name, channels):
    mask = np.zeros((60, 90), np.uint8)
    mask[10:30, 50:80] = 1
    image = np.full((60, 90, *channels), 20, np.uint8)
    image[mask == 1] = 220
    perturbed, moved = STANDARD_PERTURBATIONS[name](image, mask, min_shape=(55, 55))
    assert perturbed.dtype == np.uint8
    assert perturbed.shape == (*moved.shape, *channels)
    assert min(moved.shape) >= 55
    assert not np.array_equal(perturbed, image)
    bright = perturbed.reshape(*moved.shape, -1)[..., 0] > perturbed.max() * 0.55
    assert (bright == moved)[moved != UNKNOWN].mean() > 0.99
