"""The exported Verilog on the adaptive-window paper's textures, under cocotb.

Each circuit learns on the chip, and must then hold the model's tables and give its responses.
`make test` uses crops; `make full` the whole 256x256 images.
"""

import numpy as np
import pytest
from conformance import VERILOG_SIMULATORS, assert_same_scan
from numpy.testing import assert_array_equal

from ramscan.golden import AdaptiveWindow, Design, Feedback, Hardware
from ramscan.golden.paper.published import TUPLE_SIZES
from ramscan.golden.paper.textures import (
    FITTED_TILES,
    micropattern_image,
    noisy_bars,
    stripes_and_checks,
)
from ramscan.sim import SimulatedCircuit

COUNTER_BITS = {"standard": 1, "enhanced": 6}
FEEDBACK = {"open": None, "settle": Feedback("settle"), "carry": Feedback("carry", 16)}
# Each is an image to learn and one to scan.
TEXTURES = {
    **{tile: (micropattern_image(tile, 1), micropattern_image(tile, 2)) for tile in FITTED_TILES},
    **{way: (noisy_bars(way), noisy_bars(way, 0.3, 3)) for way in ("horizontal", "vertical")},
    "stripes": stripes_and_checks(),
    "checks": stripes_and_checks()[::-1],
}


def assert_exact(design, simulator, learned, scanned, points, stalls=0):
    """`learned` has an image for each class, of which `points` windows are taken at random."""
    model, rng = AdaptiveWindow(design), np.random.default_rng(0)
    with SimulatedCircuit(design, Hardware(256, 256), simulator=simulator, stalls=stalls) as chip:
        for label, image in enumerate(learned):
            corners = rng.integers(design.result_shape(image.shape), size=(points, 2))
            corners = np.unique(corners, axis=0)  # a repeat would cost another pass
            for engine in chip, model:
                engine.train(image, label, corners)
        for image in scanned:
            assert model.scan(image).any()
            assert_same_scan(chip, model, image)
        assert_array_equal(chip.read_tables(), model.tables)


@pytest.mark.parametrize("feedback", FEEDBACK)
@pytest.mark.parametrize("window", COUNTER_BITS)
def test_crops(window, feedback):
    """The window is small, so that Icarus can build it. The scanned crops span both halves."""
    design = Design((6, 6), 4, COUNTER_BITS[window], 3, seed=1, feedback=FEEDBACK[feedback])
    crops = [(learn[:8, :16], scan[:7, 116:140]) for learn, scan in TEXTURES.values()]
    learned, scanned = zip(*crops, strict=True)
    learned = [np.vstack(learned[label::3]) for label in range(3)]
    assert_exact(design, VERILOG_SIMULATORS[0], learned, scanned, points=12, stalls=0.1)


@pytest.mark.full
@pytest.mark.parametrize("window", COUNTER_BITS)
@pytest.mark.parametrize("size", TUPLE_SIZES)
def test_full_images(size, window):
    learned, scanned = zip(*TEXTURES.values(), strict=True)
    design = Design((24, 24), size, COUNTER_BITS[window], len(TEXTURES), seed=size)
    assert_exact(design, "verilator", [image[:, :128] for image in learned], scanned, points=50)


@pytest.mark.full
@pytest.mark.parametrize("feedback", ["settle", "carry"])
@pytest.mark.parametrize("window", COUNTER_BITS)
@pytest.mark.parametrize(
    ("size", "texture"),
    list(zip(TUPLE_SIZES, ["stripes", "vertical", "dense4", "noise8", "diag8"], strict=True)),
)
def test_full_images_with_feedback(size, texture, window, feedback):
    design = Design((24, 24), size, COUNTER_BITS[window], 2, size, feedback=FEEDBACK[feedback])
    learned = [TEXTURES[name][0][:, :128] for name in (texture, "horizontal")]
    assert_exact(design, "verilator", learned, [TEXTURES[texture][1]], points=50)
