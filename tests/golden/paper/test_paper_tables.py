import numpy as np
import pytest

from ramscan.golden import AdaptiveWindow, Design, InputError
from ramscan.golden.paper import (
    FITTED_TILES,
    UNTUNED_TILES,
    Estimate,
    micropattern_image,
    tables_experiment,
)
from ramscan.golden.paper.published import TABLES
from ramscan.golden.paper.tables import compare_with_paper
from ramscan.golden.paper.textures import parse_tile

PERIODIC4, DENSE4, BARS4, DIAG4, NOISE8, BARS8, DIAG8 = range(7)
PAPER = np.array([list(table.values()) for table in TABLES.values()])
# Not the paper's figures: an independent implementation's means over 160 other seeds. Regenerate
# with `python tests/support/paper_tables_reference.py`. Each row has Table 1, then Table 2.
REFERENCE = np.array([
    [0.00, 0.01, 0.23, 2.60, 7.00, 0.25, 0.77, 1.57, 4.04, 7.90],
    [0.00, 0.01, 0.27, 2.92, 7.40, 0.42, 1.01, 1.89, 4.44, 8.33],
    [0.00, 0.01, 0.39, 4.75, 12.18, 0.45, 1.40, 2.81, 7.37, 13.73],
    [0.00, 0.02, 0.56, 6.14, 15.77, 0.70, 2.09, 4.27, 9.97, 17.98],
    [0.00, 0.00, 0.05, 0.55, 1.76, 0.04, 0.14, 0.26, 0.84, 1.91],
    [0.00, 0.02, 0.58, 6.43, 16.55, 0.78, 2.27, 4.48, 10.69, 19.20],
    [0.00, 0.02, 0.56, 6.33, 16.36, 0.78, 2.26, 4.47, 10.53, 19.01],
])  # fmt: skip


def get_means(result):
    return np.array([[row.mean for row in table.values()] for table in result.values()])


def compute_rms(differences):
    return np.sqrt(np.mean(differences**2))


@pytest.fixture(scope="module")
def result():
    return tables_experiment()


def test_tables_are_close_to_paper(result):
    error = np.abs(get_means(result) - PAPER)
    close_count = np.sum(error <= 0.3 + 0.25 * PAPER)
    assert compute_rms(error) <= 0.9
    assert close_count >= 64
    assert compare_with_paper(result) == pytest.approx((compute_rms(error), close_count))


def test_tables_match_reference(result):
    error = np.abs(np.hstack(get_means(result)) - REFERENCE)
    assert compute_rms(error) <= 0.3
    assert (error <= 0.15 + 0.1 * REFERENCE).all()


@pytest.mark.parametrize("source", ["paper", "ours"])
def test_published_trends_hold(result, source):
    values = PAPER if source == "paper" else get_means(result)
    standard, enhanced = values
    assert (np.abs(standard[:, :2]) < 0.1).all()
    assert (np.diff(np.delete(values, NOISE8, axis=1)[..., 1:]) > 0).all()
    assert (values[..., 2:].argmin(axis=1) == NOISE8).all()
    assert (enhanced[:, :3] > standard[:, :3]).all()
    large = values[..., 3:]
    assert (large[:, [DIAG4, BARS8, DIAG8]].min(1) > large[:, [PERIODIC4, DENSE4]].max(1)).all()
    assert (large[:, [DIAG4, BARS8]].min(1) > large[:, BARS4]).all()


def test_untuned_tiles_and_white_background_differ_more_from_paper():
    assert 2 < compare_with_paper(tables_experiment(4, UNTUNED_TILES))[0] < 3.3
    assert 3.5 < compare_with_paper(tables_experiment(4, background="white"))[0] < 5.5


def test_result_is_independent_of_other_seeds_and_tiles(result):
    single = tables_experiment([7], {"mine": [[1, 1, 0, 0]] * 4})
    for kind in result:
        assert np.array_equal(single[kind]["mine"].per_seed[0], result[kind]["bars4"].per_seed[7])


def test_counters_bleached_at_one_match_standard_window():
    standard, enhanced = (AdaptiveWindow(Design((24, 24), 4, bits, 1)) for bits in (1, 6))
    enhanced.bleach = 1
    for model in standard, enhanced:
        model.train(micropattern_image("diag4")[:30, :30], 0)
    image = micropattern_image("diag4", 1)
    assert np.array_equal(standard.scan(image), enhanced.scan(image))


@pytest.mark.parametrize("name", FITTED_TILES)
def test_micropattern_image_has_tiles_in_left_half_and_noise_elsewhere(name):
    tile = parse_tile(name)
    cell = np.pad(tile, (0, len(tile)))
    repeats = 256 // len(cell), 128 // len(cell)
    white = np.pad(np.tile(cell, repeats), ((0, 0), (0, 128)))
    in_tile = np.pad(np.tile(np.pad(tile | True, (0, len(tile))), repeats), ((0, 0), (0, 128)))
    assert np.array_equal(micropattern_image(name, background="white"), white)
    image = micropattern_image(name, 3)
    assert np.array_equal(image[in_tile], white[in_tile])
    assert image[~in_tile].mean() == pytest.approx(0.5, abs=0.01)


def test_standard_error_is_error_of_mean():
    assert Estimate(np.array([[1.0], [3.0]])).standard_error == pytest.approx([1])
    assert np.isnan(Estimate(np.array([[1.0]])).standard_error).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seeds": 0}, "number of seeds"),
        ({"seeds": []}, "number of seeds"),
        ({"seeds": [-1]}, "a seed must"),
        ({"tiles": {}}, "number of tiles"),
        ({"tiles": {"a": "##/#"}}, "equal length"),
        ({"tiles": {"a": [[0, 2]]}}, "1 for black"),
        ({"tiles": {"a": np.ones((65, 2))}}, "1 to 64 rows"),
        ({"background": "whit"}, "did you mean 'white'"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        tables_experiment(**settings)
