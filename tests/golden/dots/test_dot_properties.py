"""The selectivity and invariances of the dot-pattern operator."""

import math
from functools import cache
from itertools import product

import numpy as np
import pytest

from ramscan.golden.dots import (
    NINE_TEXTURES,
    DotSettings,
    DotTexture,
    centre_surround,
    dot_pattern_features,
    dot_texture,
    find_spots,
    lateral_inhibition,
    normalise_contrast,
    probe_offsets,
)
from ramscan.golden.dots.textures import draw_discs, sample_dot_centres

pytestmark = pytest.mark.filterwarnings("error")

SIGMAS = DotSettings().sigmas
LITERAL = DotSettings(literal=True)
Y, X = np.indices((96, 96))
parametrize_sigma = pytest.mark.parametrize("sigma", SIGMAS, ids="{:.3g}".format)


def draw_dots(centres, sigma, size=96, background=0.5, contrast=0.4):
    return background + contrast * draw_discs((size, size), centres, 0.96 * sigma)


def draw_lattice(sigma, spacing, size=256, **levels):
    centres = sample_dot_centres(size, spacing * sigma, "lattice", np.random.default_rng(0))
    return draw_dots(centres, sigma, size, **levels), centres


def compute_central_means(features):
    """Return the (polarities, sizes, densities) means over the central quarter of the area."""
    quarter = len(features) // 4
    return features[quarter:-quarter, quarter:-quarter].mean(axis=(0, 1)).reshape(2, 4, 3)


def draw_noise(mean):
    return np.random.default_rng(0).normal(mean, 0.01, (256, 256)).clip(0, 1)


def to_spot_set(spots):
    return set(spots[["row", "column", "sigma", "polarity"]].tolist())


@pytest.mark.parametrize(
    "image",
    [0 * X, 0 * X + 0.5, 0 * X + 1.0, X / 95, (X + 2 * Y) / 285, draw_noise(0.5), draw_noise(0.02)],
    ids=["black", "grey", "white", "ramp", "slanted ramp", "noise", "dark noise"],
)
def test_flat_images_ramps_and_faint_noise_give_zero(image):
    assert not dot_pattern_features(image).any()


def test_thresholds_suppress_noise():
    assert dot_pattern_features(draw_noise(0.5), DotSettings(theta=0, noise_floor=0)).max() > 0.2
    assert len(find_spots(draw_noise(0.02), DotSettings(noise_floor=0)))


def test_black_gives_zero_without_epsilon():
    assert not dot_pattern_features(np.zeros((40, 40)), DotSettings(epsilon=0)).any()


@parametrize_sigma
@pytest.mark.parametrize("contrast", [0.4, -0.4])
def test_one_or_two_dots_give_zero(sigma, contrast):
    for seed in range(4):
        for centres in ([(48, 48)], [(48, 48 - 3 * sigma), (48.5, 48 + (seed + 1) * sigma)]):
            image = draw_dots(centres, sigma, contrast=contrast)
            assert not dot_pattern_features(image, DotSettings(seed=seed)).any()


@parametrize_sigma
def test_three_dots_give_response(sigma):
    angles = np.radians([10, 130, 250])
    image = draw_dots(48 + 3 * sigma * np.column_stack([np.sin(angles), np.cos(angles)]), sigma)
    assert dot_pattern_features(image)[48, 48, DotSettings().channels.index((1, sigma, 3))] > 0


@parametrize_sigma
def test_literal_variant_responds_to_single_dot(sigma):
    assert dot_pattern_features(draw_dots([(48, 48)], sigma), LITERAL).any()


@pytest.mark.parametrize("width", [1, 2, 3, 5, 7, 10, None])
@pytest.mark.parametrize("contrast", [0.4, -0.4])
def test_lines_and_edges_give_no_spot(width, contrast):
    for angle in np.radians([0, 7, 22.5, 30, 45, 61, 90, 104, 135, 170]):
        distance = (X - 47.3) * math.cos(angle) + (Y - 48) * math.sin(angle)
        coverage = (width + 1) / 2 - abs(distance) if width else distance
        assert not len(find_spots(0.5 + contrast * coverage.clip(0, 1))), math.degrees(angle)


def test_corner_gives_at_most_one_spot_and_no_pattern():
    images = [0.5 + contrast * ((X > 47) & (Y > 47)) for contrast in np.linspace(-0.5, 0.5, 14)]
    assert max(len(find_spots(image)) for image in images) == 1
    assert not any(dot_pattern_features(image).any() for image in images)


def test_bar_ends_give_no_pattern():
    for width, contrast in product((1, 2, 4, 7, 10), (-0.4, -0.2, 0.15, 0.3, 0.5)):
        bar = (abs(X - 48) < 24) & (abs(Y - 47.75) < width / 2)
        assert not dot_pattern_features(0.5 + contrast * bar).any()


def test_eight_point_ring_fails_to_suppress_lines():
    distance = (X - 48) * math.cos(0.4) + (Y - 48) * math.sin(0.4)
    lines = [0.5 + 0.4 * (extent - abs(distance)).clip(0, 1) for extent in (1, 1.5, 2, 3)]
    assert any(len(find_spots(line, DotSettings(ring_points=8))) for line in lines)
    assert not any(len(find_spots(line)) for line in lines)


def test_responses_attenuate_only_near_border():
    profile = dot_pattern_features(draw_lattice(2, 3)[0])[64:-64, :, 0].mean(axis=0)
    extent = (3 + 2 * 8) * 2
    assert profile[0] < 0.9 * profile[128]
    np.testing.assert_allclose(profile[extent:-extent], profile[128], atol=0.03)


def test_margin_removes_mirroring_artifacts():
    line = 0.5 + 0.4 * (2 - abs(X - 20 - Y / 3) * 0.95).clip(0, 1)
    wedges = [np.maximum(line, 0.5 + 0.4 * (abs(X - 48) + 3 * Y < 6)), line]
    assert any(len(find_spots(image, DotSettings(margin=0))) for image in wedges)
    assert not any(len(find_spots(image)) for image in wedges)


def list_subpixel_centres():
    return 48 + np.array([(0, 0), (0.5, 0.5), (0, 0.5), *np.random.default_rng(1).random((7, 2))])


@parametrize_sigma
@pytest.mark.parametrize("polarity", [1, -1])
def test_isolated_disc_gives_one_spot_of_matching_size(sigma, polarity):
    for centre in list_subpixel_centres():
        ((row, column, *kind),) = to_spot_set(
            find_spots(draw_dots(centre, sigma, contrast=0.4 * polarity))
        )
        assert kind == [sigma, polarity]
        assert math.dist((row, column), centre) < 1


def test_four_pixel_tie_selects_first_pixel():
    assert to_spot_set(find_spots(draw_dots((48.5, 48.5), 4))) == {(48, 48, 4, 1)}


def test_white_discs_on_black_mostly_match_size():
    is_correct = [
        find_spots(draw_dots(centre, sigma, background=0, contrast=1))[
            ["sigma", "polarity"]
        ].tolist()
        == [(sigma, 1)]
        for sigma in SIGMAS
        for centre in list_subpixel_centres()
    ]
    assert np.mean(is_correct) >= 0.9


@parametrize_sigma
def test_lattice_excites_only_matching_size_and_polarity(sigma):
    image, centres = draw_lattice(sigma, 4, size=384)
    margin = math.ceil(1.5 * sigma)
    inside = ((centres.round() >= margin) & (centres.round() < 384 - margin)).all(axis=1).sum()
    spots = find_spots(image)
    matched = (spots["sigma"] == sigma) & (spots["polarity"] == 1)
    assert matched.sum() == pytest.approx(inside, rel=0.02)

    best = compute_central_means(dot_pattern_features(image)).max(axis=2)
    assert best[0, SIGMAS.index(sigma)] > 0.6
    assert np.sort(best, axis=None)[-2] < 0.1


def test_literal_variant_overestimates_size():
    best = compute_central_means(dot_pattern_features(draw_lattice(2, 6)[0], LITERAL)).max(axis=2)
    assert best[0].argmax() > 0


def test_gaps_between_small_white_dots_are_dark_spots():
    image, _ = draw_lattice(2, 4, background=0, contrast=1)
    assert compute_central_means(dot_pattern_features(image))[1].max() > 0.1


@parametrize_sigma
def test_density_channels_decrease_with_spacing(sigma):
    images = (draw_lattice(sigma, spacing, round(80 * sigma))[0] for spacing in (3, 4, 6, 10))
    means = np.array([compute_central_means(dot_pattern_features(image)) for image in images])
    responses = means[:, 0, SIGMAS.index(sigma)]
    assert responses[0].max() > 0.95
    assert responses[-1].max() < 0.05
    assert (np.diff(responses, axis=0) <= 0).all()


def find_spots_halved(image, settings):
    return find_spots(image / 2, settings)


def find_spots_inverted(image, settings):
    spots = find_spots(1 - image, settings)
    spots["polarity"] *= -1
    return spots


def find_spots_rotated(image, settings):
    spots = find_spots(np.rot90(image), settings)
    spots["row"], spots["column"] = spots["column"].copy(), len(image) - 1 - spots["row"]
    return spots


def compute_changed_fraction(before, after):
    """Return the larger of the fractions of spots lost and gained. A moved spot is both."""
    before, after = to_spot_set(before), to_spot_set(after)
    return max(len(before - after), len(after - before)) / len(before)


@cache
def find_texture_spots(texture, find_variant=find_spots):
    return find_variant(dot_texture(texture, 512) / 255, DotSettings())


def has_gap_spots(texture):
    return texture.spacing == 4 and texture.radius <= 3


@pytest.mark.parametrize("texture", NINE_TEXTURES, ids=lambda texture: texture.name)
def test_gain_inversion_and_rotation_change_under_one_percent_of_dot_spots(texture):
    original, *changed = (
        find_texture_spots(texture),
        *(
            find_texture_spots(texture, find_variant)
            for find_variant in (find_spots_halved, find_spots_inverted, find_spots_rotated)
        ),
    )
    is_dot = original["polarity"] == texture.polarity
    assert is_dot.all() != has_gap_spots(texture)
    for spots in changed:
        assert (
            compute_changed_fraction(original[is_dot], spots[spots["polarity"] == texture.polarity])
            < 0.01
        )


def test_sixteen_point_ring_makes_gap_spots_rotation_invariant():
    image, settings = dot_texture(NINE_TEXTURES[2], 256) / 255, DotSettings(ring_points=16)
    spots = find_spots(image, settings)
    assert np.mean(spots["polarity"] == 1) > 0.03
    assert compute_changed_fraction(spots, find_spots_rotated(image, settings)) == 0


def test_inversion_changes_gap_spots_through_local_mean():
    def find_gap_candidates(image, polarity, mean=None):
        linear, local_mean = centre_surround(image, 4, polarity)
        response = normalise_contrast(linear, local_mean if mean is None else mean)
        return lateral_inhibition(linear, response, 4, polarity)[["row", "column"]].tolist()

    image = dot_texture(NINE_TEXTURES[2], 256) / 255
    original = find_gap_candidates(image, 1)
    assert len(find_gap_candidates(1 - image, -1)) < 0.9 * len(original)
    assert find_gap_candidates(1 - image, -1, mean=centre_surround(image, 4, 1)[1]) == original


def test_output_is_deterministic_per_seed_and_in_unit_range():
    image, _ = draw_lattice(2, 3)
    first, repeated, other = (dot_pattern_features(image, DotSettings(seed=s)) for s in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)
    assert first.min() == 0
    assert 0.99 < first.max() <= 1


def test_probe_offsets_are_independent_of_other_channels():
    probes = probe_offsets(4, 6)
    assert np.array_equal(probes, probe_offsets(4, 6, DotSettings(sigmas=4, zetas=6)))
    assert probes.shape == (30, 2)
    radii = np.hypot(*probe_offsets(16, 6, DotSettings(probes=255)).T) / 16
    assert (radii.mean(), radii.std()) == pytest.approx((6, 0.5), abs=0.08)


def test_probe_offsets_match_pinned_values():
    assert probe_offsets(4, 6)[:3].tolist() == [[-14, -19], [9, -23], [-22, 6]]


def test_features_are_translation_equivariant():
    image = dot_texture(DotTexture(2, 5, 1), 320, "irregular")
    settings = DotSettings(sigmas=SIGMAS[:2])
    original, shifted = (dot_pattern_features(part, settings) for part in (image, image[7:, 13:]))
    assert original.max() > 0.2
    np.testing.assert_allclose(shifted[130:190, 130:190], original[137:197, 143:203], atol=1e-4)
