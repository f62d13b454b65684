"""Segment a mosaic of nine dot textures on the simulated circuit, from dot-pattern features.

The host computes the features and their thermometer code. The circuit takes those bits as the
planes of a 1x1 window, since each feature already describes a wide neighbourhood.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from ramscan.golden import AdaptiveWindow, Design, RamscanError, dots
from ramscan.golden.dots.textures import LAYOUTS
from ramscan.media import write_labels
from ramscan.sim import verify

TILE, ARRANGEMENTS, TRAINING_STEP, MIN_ACCURACY = 256, 12, 4, 0.95
DESIGN = Design(
    window=(1, 1),
    planes=96,  # 24 features at 4 thresholds
    tuple_size=8,
    counter_bits=4,
    table_kind="weights",
    classes=[texture.name for texture in dots.NINE_TEXTURES],
)


def compute_planes(image, step=1):
    return dots.thermometer_planes(dots.dot_pattern_features(image)[::step, ::step])


def train_model(layout, rng):
    """Train on shuffled arrangements, since features blend where two textures meet."""
    textures = dots.nine_textures(TILE, layout, rng)
    images, masks = [], []
    for _ in range(ARRANGEMENTS):
        order = rng.permutation(len(textures))
        image, tiles = dots.mosaic([textures[index] for index in order])
        images.append(compute_planes(image, TRAINING_STEP))
        masks.append(order[tiles[::TRAINING_STEP, ::TRAINING_STEP]])
    model = AdaptiveWindow(DESIGN)
    model.fit(images, masks)
    return model


def create_model_and_mosaic(layout="lattice", seed=0):
    """Return a trained model, and the planes and labels of a mosaic of new textures."""
    rng = np.random.default_rng(seed)
    model = train_model(layout, rng)
    image, truth = dots.mosaic(dots.nine_textures(TILE, layout, rng))
    return model, compute_planes(image), truth


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=LAYOUTS, default="lattice")
    parser.add_argument("--seed", type=int, default=0, help="draws the textures")
    parser.add_argument("-o", "--output", type=Path, help="a .png or .npy file for the labels")
    options = parser.parse_args(arguments)
    if options.seed < 0:
        parser.error("--seed must not be negative")

    model, planes, truth = create_model_and_mosaic(options.layout, options.seed)
    run = verify(model, planes)  # raises at any difference from the golden model
    accuracy = np.mean(run.winners == truth)
    print(f"All {run.responses.size:,} responses of the simulated circuit match the golden model")
    print(f"Pixel accuracy: {accuracy:.1%}")
    if options.output:
        write_labels(options.output, run.winners)
    return 0 if accuracy >= MIN_ACCURACY else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (RamscanError, OSError) as error:
        sys.exit(str(error))
