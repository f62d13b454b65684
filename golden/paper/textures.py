"""The paper's textures as boolean images, True for black. docs/paper.md gives their origins."""

import re
import reprlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.checks import check_choice, check_integer, to_array
from ...support.errors import InputError

Bits = NDArray[np.bool_]
Seed = np.random.Generator | int

SIDE = 256
HALF = SIDE // 2
MAX_TILE_SIDE = HALF // 2
BACKGROUNDS = ("noise", "white")
QUADRANT_PERIODS = (4, 8, 12)

# Chosen from 36 candidates to match Tables 1 and 2. The paper's own bitmaps were not available.
FITTED_TILES = {
    "periodic4": "..#. #.#. #.## .#.#",
    "dense4": "###. ...# ###. .#.#",
    "bars4": "##.. ##.. ##.. ##..",
    "diag4": "#.#. .#.# #.#. .#.#",
    "noise8": ".##.###. #.##..## #.#...## ..##.... .##..... ...##.#. ####.### ...###.#",
    "bars8": " ".join(["#.#.#.#."] * 8),
    "diag8": " ".join(["#.#.#.#. .#.#.#.#"] * 4),
}
# Drawn from the names in the paper alone.
UNTUNED_TILES = {
    "periodic4": ".#.. ##.# #.#. #.#.",
    "dense4": "#.#. ..## .### ####",
    "bars4": "##.. ##.. ##.. ##..",
    "diag4": "##.. #..# ..## .##.",
    "noise8": "#####... ...##... .##...## .#..#.## ...#.### .##.#.## #.#.#... .#.####.",
    "bars8": " ".join(["##..##.."] * 8),
    "diag8": " ".join(["##..##.. #..##..# ..##..## .##..##."] * 2),
}


def parse_tile(tile: str | ArrayLike) -> Bits:
    """Parse `tile`: a fitted tile's name, rows such as "#./.#", or an array of bits."""
    array: NDArray[Any]
    if isinstance(tile, str):
        rows = re.findall(r"[^\s/,]+", FITTED_TILES.get(tile, tile))
        if set("".join(rows)) - set("#.") or len(set(map(len, rows))) != 1:
            raise InputError(
                "a tile is rows of equal length, with # for black and . for white, "
                f"such as ##../..##, not {reprlib.repr(tile)}"
            )
        array = np.array([list(row) for row in rows]) == "#"
    else:
        array = to_array("a tile", tile)
    if array.ndim != 2 or not 1 <= min(array.shape) <= max(array.shape) <= MAX_TILE_SIDE:
        raise InputError(
            f"a tile has 1 to {MAX_TILE_SIDE} rows and columns, but this is shaped {array.shape}"
        )
    if not np.isin(array, (0, 1)).all():
        raise InputError("a tile's pixels must be 1 for black and 0 for white")
    return array.astype(bool)


def draw_noise(shape: tuple[int, int], seed: Seed = 0) -> Bits:
    """Draw uniform random bits."""
    return np.random.default_rng(seed).integers(2, size=shape, dtype=bool)


def stamp_tile(tile: str | ArrayLike, background: Bits) -> Bits:
    """Return a copy of `background` with `tile` repeated at a pitch of twice its size."""
    bits = parse_tile(tile)
    rows, columns = bits.shape
    y = np.arange(background.shape[0])[:, None] % (2 * rows)
    x = np.arange(background.shape[1]) % (2 * columns)
    return np.where((y < rows) & (x < columns), bits[y % rows, x % columns], background)


def micropattern_image(tile: str | ArrayLike, seed: Seed = 0, background: str = "noise") -> Bits:
    """Draw Section V's 256x256 image, with tiles in the left half, on noise or on white."""
    is_noisy = check_choice("background", background, BACKGROUNDS) == "noise"
    image = draw_noise((SIDE, SIDE), seed) & is_noisy
    image[:, :HALF] = stamp_tile(tile, image[:, :HALF])
    return image


def noisy_bars(
    direction: str, flip: float = 0.0, seed: Seed = 0, shape: tuple[int, int] = (SIDE, SIDE)
) -> Bits:
    """Draw bars, 2 on and 2 off, with each pixel flipped with probability `flip`."""
    axis = check_choice("direction", direction, ["horizontal", "vertical"]) == "vertical"
    if not 0 <= flip <= 1:
        raise InputError(f"noise is a probability from 0 to 1, not {flip}")
    is_flipped = np.random.default_rng(seed).random(shape) < flip
    return (np.indices(shape)[int(axis)] % 4 < 2) ^ is_flipped


def stripes_and_checks(shape: tuple[int, int] = (SIDE, SIDE)) -> tuple[Bits, Bits]:
    """Draw Section IV's textures a and b, which share only their first-order statistics."""
    y, x = np.indices(shape)
    return x % 2 == 1, (x + y) % 2 == 1


def draw_periodic_tile(period: int, seed: Seed = 0) -> Bits:
    """Draw a random square, half black, with no shorter period along rows or columns."""
    period = check_integer("a period", period, 2, SIDE)
    rng = np.random.default_rng(seed)
    while True:
        tile = rng.permutation(period * period).reshape(period, period) % 2 == 1
        shifted = (np.roll(tile, shift, axis) for shift in range(1, period) for axis in (0, 1))
        if not any(np.array_equal(tile, other) for other in shifted):
            return tile


def periodicity_image(seed: Seed = 0) -> Bits:
    """Draw Section VI's 256x256 image: quadrants of period 4 and 8 above period 12 and noise."""
    rng = np.random.default_rng(seed)
    four, eight, twelve = (
        np.pad(draw_periodic_tile(period, rng), (0, HALF - period), "wrap")
        for period in QUADRANT_PERIODS
    )
    return np.block([[four, eight], [twelve, draw_noise((HALF, HALF), rng)]])
