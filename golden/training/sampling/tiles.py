"""Training samples: small augmented tiles of the examples, encoded as RAM addresses.

A tile holds several overlapping results, which share their windows' lookups.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ....support.bit_depth import Pixels
from ....support.progress import Progress, ignore_progress
from ....support.sizes import ceil_div
from ....support.threads import run_parallel
from ...arrays.labels import UNKNOWN, Example, Labels
from ...design import Design
from ...fast.windows import SelectedWindows
from ...settings.variation import NO_VARIATION, Variation
from .. import kernels
from ..augmentation import Random, degrade_tiles, draw_gains, draw_transforms
from ..optimizer import Samples
from .labelled_pixels import LabelledPixels, Locations

_MAX_LOOKUPS = 56 << 20  # in all the samples, unless a class would get under _MIN_CLASS_TILES
_MAX_TILE_PIXELS = 40 << 20
_MIN_CLASS_TILES, _MAX_TILES = 256, 1 << 17  # for a class, and in all
_MIN_TILES_PER_IMAGE = 4
_MIN_PIXELS_PER_TILE = 32  # denser tiles would be redundant
_TILE_WINDOWS, _TILE_LOOKUPS = 300, 8192
_CELL_READS, _BOX_READS = 6, 128  # minimum windows sampled per cell, and per box
_MIN_BOX_SIDE, _MAX_BOX_SIDE = 12, 64  # pixels
_MAX_CELLS = 12
_BATCH_BITS = 1 << 23
_BORDER_PROBABILITY = 0.15


class Tiles(NamedTuple):
    """A batch of tiles, and the class labels at the same points in each."""

    pixels: Pixels  # (count, rows, columns, channels)
    labels: Labels  # (count, points)
    points: NDArray[np.int64]  # (2, points): rows and columns
    classes: NDArray[np.int64]  # at their centres
    margins: NDArray[np.float32] | None = None  # as in `Samples`


# Modifies some tiles and their labels, in place.
Alteration = Callable[[Tiles, Random], None]


def is_texture_design(design: Design) -> bool:
    """Return whether a result describes an image region, and not one aligned pattern."""
    return bool(design.encoder and design.pooling)


class TileLayout:
    """A tile as a square of pooling cells, and its results as boxes of those cells.

    Boxes smaller than the design's are included as regularization: they are harder to classify.
    """

    def __init__(self, design: Design) -> None:
        # Weights that classify a smaller box also suit a larger one, and cost less to fit.
        pooled = min(design.pooled_side, _MAX_BOX_SIDE)
        self.cell = max(min(design.stride, pooled), ceil_div(pooled, _MAX_CELLS))
        box = pooled // self.cell
        self.reads = min(max(_CELL_READS, _BOX_READS // box**2), self.cell**2)
        budget = min(_TILE_WINDOWS, _TILE_LOOKUPS // design.tuple_count)
        windows = budget if is_texture_design(design) else 0
        self.side = box + max(0, math.isqrt(windows // self.reads) - box) // 2 * 2
        rows, columns = (side + self.side * self.cell - 1 for side in design.input.window_footprint)
        self.shape = rows, columns
        boxes = [n for n in range(box, 0, -2) if n == box or n * self.cell >= _MIN_BOX_SIDE]
        sums, points = [], []
        for size in boxes:
            # With boxes all odd or all even, one of each size is centred on the tile.
            origins = np.arange(self.side - size + 1)
            offsets = np.arange(self.side)[:, None] - origins
            line = ((offsets >= 0) & (offsets < size)) / size
            sums.append(np.kron(line, line))
            shifts = (origins - origins[-1] // 2) * self.cell
            points.append(np.reshape(np.meshgrid(shifts, shifts, indexing="ij"), (2, -1)))
        self.pooling = np.hstack(sums).astype(np.float32)
        self.centre = (np.array(self.shape)[:, None] - 1) // 2
        self.points = np.hstack(points) + self.centre


@threadpool_limits.wrap(1, "blas")  # the batches already run in parallel
def draw_samples(
    design: Design,
    examples: Sequence[Example],
    progress: Progress = ignore_progress,
    alteration: Alteration | None = None,
    class_ratios: Mapping[int, float] | None = None,
) -> Samples:
    """Sample class-balanced tiles, stratified over each class's pixels.

    `class_ratios` scales a class's tile count. `alteration` runs before blur, noise and JPEG.
    """
    layout, labelled = TileLayout(design), LabelledPixels(design, examples)
    ratios = {index: (class_ratios or {}).get(index, 1) for index in labelled.counts}
    tiles_per_unit = _choose_tile_count(design, layout, labelled) / sum(ratios.values())
    counts = {n: max(round(tiles_per_unit * part), _MIN_CLASS_TILES) for n, part in ratios.items()}
    locations = labelled.sample_stratified(counts, np.random.default_rng(0))
    count = len(locations.image_indices)
    variation = (design.variation or Variation()) if design.encoder else NO_VARIATION
    addresses = np.empty((count, design.tuple_count, layout.reads, layout.side**2), np.uint16)
    labels = np.empty((count, layout.points.shape[1]), np.uint8)
    margins = np.zeros(count, np.float32)
    batch = max(16, _BATCH_BITS // (math.prod(layout.shape) * design.input.plane_count))
    origins, finished = range(0, count, batch), []

    def process_batches(part: range) -> None:
        for start in origins[part.start : part.stop]:
            # Each batch has its own seed, so it does not matter which thread takes it.
            batch_slice, random = slice(start, start + batch), np.random.default_rng([1, start])
            selected = Locations(*(array[batch_slice] for array in locations))
            tiles = _extract_augmented_tiles(layout, examples, selected, variation, random)
            if alteration:
                alteration(tiles._replace(margins=margins[batch_slice]), random)
            degrade_tiles(variation, tiles.pixels, random)
            addresses[batch_slice] = _sample_addresses(design, layout, tiles.pixels, random)
            labels[batch_slice] = tiles.labels
            finished.append(start)
            if part.start == 0:
                progress("Sampling", len(finished), len(origins))

    progress("Sampling", 0, len(origins))
    run_parallel(addresses.size, len(origins), process_batches)
    progress("Sampling", len(origins), len(origins))
    return Samples(addresses, labels, layout.pooling, margins if margins.any() else None)


def _choose_tile_count(design: Design, layout: TileLayout, labelled: LabelledPixels) -> int:
    lookups = design.tuple_count * layout.reads * layout.side**2
    budget = min(_MAX_LOOKUPS // lookups, _MAX_TILE_PIXELS // math.prod(layout.shape))
    pixels_per_tile = _MIN_PIXELS_PER_TILE if is_texture_design(design) else 1
    class_tiles = max(labelled.counts.values()) // pixels_per_tile
    useful = max(class_tiles * len(labelled.counts), _MIN_TILES_PER_IMAGE * labelled.image_count)
    return min(budget, useful, _MAX_TILES)


def _extract_augmented_tiles(
    layout: TileLayout,
    examples: Sequence[Example],
    locations: Locations,
    variation: Variation,
    random: Random,
) -> Tiles:
    """Return tiles centred on `locations`, with random rotation, scale and exposure."""
    count, channels = len(locations.image_indices), math.prod(examples[0][0].shape[2:])
    steps = draw_transforms(variation, count, random)
    gains = draw_gains(variation, count, channels, random)
    sharpness = random.uniform(0, 1.2, count)
    pixels = extract_tiles(examples, locations, layout.shape, steps, gains, sharpness)
    labels = locations.classes.astype(np.uint8)[:, None].repeat(layout.points.shape[1], axis=1)
    (v, u), down, right = layout.points - layout.centre, steps[:, :1], steps[:, 1:]
    rows = locations.centres[:, :1] + np.rint(v * right + u * down).astype(int)
    columns = locations.centres[:, 1:] + np.rint(u * right - v * down).astype(int)
    for index in np.unique(locations.image_indices):
        if not isinstance(mask := examples[index][1], int):
            selected = locations.image_indices == index
            y, x = rows[selected], columns[selected]
            inside = (y >= 0) & (y < len(mask)) & (x >= 0) & (x < mask.shape[1])
            labels[selected] = np.where(inside, mask[y * inside, x * inside], UNKNOWN)
    return Tiles(pixels, labels, layout.points, locations.classes)


def extract_tiles(
    examples: Sequence[Example],
    locations: Locations,
    shape: tuple[int, int],
    steps: NDArray[np.floating],
    gains: NDArray[np.floating],
    sharpness: NDArray[np.floating],
) -> Pixels:
    """Return (locations, rows, columns, channels) pixels; see `kernels.resample_tiles`."""
    pixels = np.empty((len(steps), *shape, math.prod(examples[0][0].shape[2:])), np.uint8)
    gains = np.broadcast_to(gains, pixels[:, 0, 0].shape)
    transforms = np.c_[locations.centres, steps, sharpness, gains]
    for index in np.unique(locations.image_indices):
        image = np.ascontiguousarray(examples[index][0])
        image = image.reshape(*image.shape[:2], -1)
        image.flags.writeable = False  # so that Numba compiles for one array type
        tile_indices = np.flatnonzero(locations.image_indices == index)
        kernels.resample_tiles(image, transforms, tile_indices, pixels)
    return pixels


def draw_borders(tiles: Tiles, random: Random) -> None:
    """Replace a half-plane of some `tiles`, off their centres, with a tile of another class."""
    count, rows, columns, _ = tiles.pixels.shape
    partners = random.permutation(count)
    is_other_class = tiles.classes != tiles.classes[partners]
    chosen = np.flatnonzero((random.random(count) < _BORDER_PROBABILITY) & is_other_class)
    angles = random.uniform(0, 2 * np.pi, (len(chosen), 1, 1)).astype(np.float32)
    y, x = (side.astype(np.float32) for side in np.ogrid[:rows, :columns])
    distances = np.sin(angles) * (y - (rows - 1) // 2) + np.cos(angles) * (x - (columns - 1) // 2)
    is_beyond = distances > random.uniform(0, 0.3 * rows, angles.shape).astype(np.float32)
    for array, where in (
        (tiles.pixels, is_beyond[..., None]),
        (tiles.labels, is_beyond[:, *tiles.points]),
    ):
        array[chosen] = np.where(where, array[partners[chosen]], array[chosen])


def _sample_addresses(
    design: Design, layout: TileLayout, pixels: Pixels, random: Random
) -> NDArray[np.uint16]:
    """Return (tiles, RAMs, reads, cells) addresses of random windows in each cell."""
    bits = design.input.encode_bits(pixels if design.input.pixel_format.axes else pixels[..., 0])
    count, rows, columns = bits.shape[1:]

    def list_offsets(side: int) -> NDArray[np.int64]:
        return np.add.outer(np.arange(side) * columns, np.arange(side)).reshape(-1)

    inside = np.tile(random.permutation(list_offsets(layout.cell)), 2)
    phases = random.integers(layout.cell**2, size=(count, 1, layout.side**2))
    starts = inside.take(phases + np.arange(layout.reads)[:, None])
    tile_starts = np.arange(count)[:, None, None] * rows * columns
    starts += list_offsets(layout.side) * layout.cell + tile_starts
    addresses = SelectedWindows(design, bits, starts.reshape(-1)).compute_addresses()
    return addresses.reshape(-1, *starts.shape).swapaxes(0, 1)
