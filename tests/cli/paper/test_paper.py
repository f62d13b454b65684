import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden.paper import (
    FITTED_TILES,
    UNTUNED_TILES,
    periodicity_image,
    periodicity_radii,
    tables_experiment,
)
from ramscan.golden.paper.textures import parse_tile


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("tables", "20.12"),
        ("feedback", "N = 2D"),
        ("bars", "raises confidence"),
        ("mappings", "4.6e-04"),
        ("periodicity", "28"),
    ],
)
def test_experiment_prints_published_values_and_draws_figure(ramscan, name, published):
    out = ramscan(f"paper {name} --seeds 2")
    assert published in out
    assert "±" in out
    assert np.asarray(Image.open(f"ramscan-paper-{name}.png")).std() > 10


@pytest.mark.parametrize("name", ["feedback", "bars", "mappings", "periodicity"])
def test_json_is_strict_and_lists_each_seed(ramscan, name):
    out = ramscan(f"paper {name} --seeds 1 --json")
    assert json.loads(out, parse_constant=pytest.fail)
    assert '"standard_error": null, "per_seed": [' in out
    assert not list(Path().iterdir())


def test_tables_json_has_five_means_per_tile(ramscan):
    printed = json.loads(ramscan("paper tables --json --seeds 2 --seed 5"))
    assert list(printed["standard"]) == list(FITTED_TILES)
    assert printed == {
        kind: {name: row.mean.tolist() for name, row in table.items()}
        for kind, table in tables_experiment([5, 6]).items()
    }


def test_untuned_and_background_options_reach_experiment(ramscan):
    printed = json.loads(ramscan("paper tables --per-seed --seeds 2 --untuned --background white"))
    expected = tables_experiment(2, UNTUNED_TILES, "white")["enhanced"]["diag8"]
    assert printed["enhanced"]["diag8"]["per_seed"] == expected.per_seed.tolist()
    assert printed["enhanced"]["diag8"]["standard_error"] == expected.standard_error.tolist()


def test_tile_is_equivalent_as_text_or_image(ramscan):
    white = ~parse_tile("dense4")
    Image.fromarray(white).save("one=bit.png")
    Image.fromarray(white).convert("RGB").save("colour.bmp")
    Image.fromarray(white.astype(np.uint8)).save("levels.png")
    tiles = "one=bit.png", "colour.bmp", "levels.png", "text=###./...#/###./.#.#"
    options = " ".join(f"--tile '{tile}'" for tile in tiles)
    table = json.loads(ramscan(f"paper tables --json --seeds 1 {options}"))["enhanced"]
    expected = tables_experiment(1, {"a": "dense4"})["enhanced"]["a"].mean.tolist()
    assert table == dict.fromkeys(["one=bit", "colour", "levels", "text"], expected)


def test_tile_name_is_not_interpreted_as_markup(ramscan):
    name = r"[red]$\nothing$"
    assert name in ramscan(f"paper tables --seeds 1 --tile '{name}=#./.#' -o figure.svg")
    assert name in Path("figure.svg").read_text("utf-8")


def test_radii_command_maps_image_file(ramscan):
    image = periodicity_image()
    speckle = np.random.default_rng(0).integers(50, size=image.shape)
    Image.fromarray((image * 200 + speckle).astype(np.uint8)).save("in.png")
    assert " 0.0% of windows" in ramscan("paper radii in.png -o exact.npy")
    ramscan("paper radii in.png -o map.npy --threshold 128 --window 12x10 --limit 20")
    assert np.array_equal(np.load("map.npy"), periodicity_radii(image, (12, 10), 20))
    ramscan("paper radii in.png -o map.png --threshold 128")
    assert np.asarray(Image.open("map.png"))[60, [60, 180]].tolist() == [64, 128]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tables --seeds 0", "--seeds must be"),
        ("tables --seed -1", "a seed must be"),
        ("tables -o figure.txt", ".png, .svg or .pdf"),
        ("tables -o grey.png/figure.png", "is a file"),
        ("tables --tile a=##/#", "equal length"),
        ("tables --tile a=10/01", "# for black"),
        ("tables --tile a=#. --tile a=.#", "two tiles"),
        ("tables --tile a=#. --untuned", "not both"),
        ("tables --tile absent.png", "absent.png"),
        ("tables --tile grey.png", "black and white"),
        ("tables --tile blank.png -o blank.png", "overwrite"),
        ("bars --noise 30", "from 0 to 1, not 30"),
        ("bars --tuple-size 17", "tuple_size"),
        ("feedback --overlap 1", "lower runner-up"),
        ("periodicity --samples 0", "samples"),
        ("radii grey.png -o map.npy", "at least the window"),
        ("radii grey.png -o grey.png", "overwrite"),
        ("radii grey.png -o map.txt", ".png or .npy"),
    ],
)
def test_invalid_input_gives_one_line_error(ramscan, line, message):
    Image.fromarray(np.arange(16, dtype=np.uint8).reshape(4, 4)).save("grey.png")
    Image.new("1", (4, 4)).save("blank.png")
    assert message in ramscan.run_failing(f"paper {line}")
