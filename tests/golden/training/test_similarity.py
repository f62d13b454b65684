import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from ramscan.golden import InputError
from ramscan.golden.training.splitting import similarity
from ramscan.golden.training.splitting.similarity import group_similar_images


def create_texture(seed, shape=(140, 140), sigma=1.0):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return 128 + 30 * field / field.std()


def to_uint8(field):
    return np.clip(np.rint(field), 0, 255).astype(np.uint8)


def apply_jpeg(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=40)
    return np.asarray(Image.open(buffer))


@pytest.mark.parametrize("sigma", [0, 1, 4])
def test_noisy_shifted_and_reexposed_copies_are_grouped(sigma):
    generator, images = np.random.default_rng(0), []
    for index in range(30):
        top, left = generator.integers(0, 6, 2)
        view = create_texture(index % 5, sigma=sigma)[top : top + 128, left : left + 128]
        view = view * generator.uniform(0.7, 1.2) + generator.normal(0, 4, view.shape)
        images.append(apply_jpeg(to_uint8(view)))
    assert group_similar_images(images).tolist() == [0, 1, 2, 3, 4] * 6


@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize("surface", ["plain", "vignette", "stripes", "grid", "weave"])
@pytest.mark.parametrize(("side", "period"), [(32, 6), (96, 7.3), (96, 24), (300, 41.7)])
def test_distinct_surface_regions_are_not_grouped(surface, side, period, overlapping):
    generator, images = np.random.default_rng(1), []
    y, x = np.mgrid[:side, :side]
    for _ in range(16):
        u, v = ((axis + generator.uniform(0, period)) * 2 * np.pi / period for axis in (x, y))
        field = {
            "plain": 0,
            "vignette": -200 * ((x / side - 0.5) ** 2 + (y / side - 0.5) ** 2),
            "stripes": 60 * np.sin(u + 0.3 * v),
            "grid": 80 * ((np.sin(u) > 0.7) | (np.sin(v) > 0.7)),
            "weave": 60 * np.sin(u) * np.sin(v),
        }[surface]
        images.append(to_uint8(128 + field + generator.normal(0, 3, x.shape)))
    assert group_similar_images(images, overlapping=overlapping).tolist() == list(range(16))


@pytest.mark.parametrize("period", [7.3, 16])
def test_periodic_still_frames_are_grouped(period):
    generator = np.random.default_rng(3)
    wave = np.sin(np.arange(96) * 2 * np.pi / period)
    parts = 128 + 60 * np.outer(wave, wave) + generator.normal(0, 8, (3, 96, 96))
    frames = [to_uint8(parts[n % 3] + generator.normal(0, 2, (96, 96))) for n in range(12)]
    assert group_similar_images(frames).tolist() == [0, 1, 2] * 4


def test_fast_pan_is_grouped_only_with_overlapping():
    scene = to_uint8(create_texture(0, (96, 600)))
    frames = [scene[:, left : left + 96] for left in range(0, 500, 50)]
    assert group_similar_images(frames).tolist() == list(range(10))
    assert not group_similar_images(frames, overlapping=True).any()


def test_sources_and_exact_duplicates_are_grouped():
    images = [np.full((2, 2), level, np.uint8) for level in (1, 2, 3, 1, 4)]
    assert group_similar_images(images, "abbcd").tolist() == [0, 1, 1, 0, 2]
    with pytest.raises(InputError, match="5 images but 2 sources"):
        group_similar_images(images, "ab")


def test_copies_are_found_without_exhaustive_search(monkeypatch):
    monkeypatch.setattr(similarity, "_LEAF_SIZE", 32)
    noise = np.random.default_rng(2).normal(0, 2, (120, 48, 48))
    images = [to_uint8(create_texture(n % 60, (48, 48)) + noise[n]) for n in range(120)]
    assert group_similar_images(images).tolist() == list(range(60)) * 2
