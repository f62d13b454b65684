"""Two classes that differ in colour alone, through each command."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import AdaptiveWindow
from ramscan.media import read_image

NOISE = np.random.default_rng(0).integers(40, size=(64, 160, 1), dtype=np.uint8)
GREEN, RED = NOISE + np.uint8([60, 131, 60]), NOISE + np.uint8([200, 60, 60])  # of one luma


@pytest.fixture(autouse=True)
def examples(ramscan):
    Path("textures").mkdir()
    Image.fromarray(GREEN).save("textures/green.png")
    Image.fromarray(RED).save("textures/red.png")


def test_commands_read_colour(ramscan):
    assert np.array_equal(read_image("textures/green.png"), read_image("textures/red.png"))
    assert "Learned in colour" in ramscan("train textures -o model.npz")
    assert AdaptiveWindow.load("model.npz").design.input.pixel_format.colour
    assert "green 0.0%, red 100.0%" in ramscan("scan model.npz textures/red.png -o labels.png")
    assert json.loads(ramscan("evaluate model.npz textures --json"))["accuracy"] == 1
    assert "Simulated 10,240 pixels" in ramscan("simulate model.npz textures/red.png")

    Image.fromarray(RED).convert("L").save("grey.png")
    Image.open("grey.png").convert("RGB").save("neutral.png")
    for line in "scan model.npz grey.png -o out", "simulate model.npz neutral.png":
        assert ".png: the image is grey, but a colour model" in ramscan.run_failing(line)
    ramscan("scan model.npz neutral.png textures -o out")  # a colour camera's colourless image


def test_sweep_compares_grey_and_colour(ramscan):
    Path("sweep.yaml").write_text("textures: textures\ngrid: {preset: [small, colour]}")
    ramscan("sweep sweep.yaml --jobs 1")
    with open("sweep-results/results.csv", encoding="utf-8-sig") as file:
        assert [float(row["accuracy"]) for row in csv.DictReader(file)] == [0.5, 1]
