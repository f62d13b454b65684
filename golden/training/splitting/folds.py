"""Cross-validation folds of good images, in which near-identical frames count as one image."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....support.bit_depth import Pixels
from ....support.errors import InputError
from ....support.sizes import ceil_div
from .similarity import create_thumbnail, group_similar_images

_FOLD_COUNT = 3
MIN_TILE_COUNT = 12
_MIN_TILE_SIDE = 3  # footprints
_DUPLICATE_BUDGET = 48  # frames, shared between the distinct images


class Tile(NamedTuple):
    """One observation: an image or a part of it, in each of its near-identical frames."""

    frames: list[Pixels]
    image_index: int  # of the first frame


class Folds(NamedTuple):
    tiles: list[Tile]
    fold_indices: NDArray[np.intp]  # for each tile
    images: list[Pixels]  # the first frame of each distinct image


def create_folds(
    images: Sequence[Pixels], sources: Sequence[Hashable] | None, footprint: tuple[int, int]
) -> Folds:
    """Assign each source to one fold or, if one dominates, split into consecutive runs."""
    thumbnails = [create_thumbnail(image) for image in images]
    groups = group_similar_images(thumbnails, overlapping=True)
    clusters = cluster_by_keyframe(images, thumbnails, groups)
    frame_limit = ceil_div(_DUPLICATE_BUDGET, len(clusters))
    distinct = [
        Tile([images[n] for n in cluster[:: ceil_div(len(cluster), frame_limit)]], cluster[0])
        for cluster in clusters
    ]
    tiles = _split_tiles(distinct, footprint)
    if sources is not None:
        groups = group_similar_images(thumbnails, sources, overlapping=True)
    tile_groups = groups[[tile.image_index for tile in tiles]]
    sizes = np.bincount(tile_groups)
    fold_count = min(_FOLD_COUNT, len(tiles))
    fold_indices = np.arange(len(tiles)) * fold_count // len(tiles)
    if len(sizes) >= fold_count and sizes.max() <= len(tiles) / 2:
        fold_sizes = np.zeros(fold_count, np.intp)
        for group in np.argsort(-sizes, kind="stable"):
            fold_indices[tile_groups == group] = smallest = fold_sizes.argmin()
            fold_sizes[smallest] += sizes[group]
    return Folds(tiles, fold_indices, [tile.frames[0] for tile in distinct])


def cluster_by_keyframe(
    images: Sequence[Pixels], thumbnails: Sequence[NDArray[np.float32]], groups: NDArray[np.intp]
) -> list[list[int]]:
    """Return the image indices of each distinct view. A pan is one group, but has many views."""
    clusters: list[list[int]] = []
    latest: dict[Hashable, list[int]] = {}
    for index, group in enumerate(groups):
        cluster = latest.get(key := (group, images[index].shape))
        pair = [thumbnails[cluster[0]], thumbnails[index]] if cluster else []
        if not cluster or group_similar_images(pair, overlapping=True).any():
            clusters.append(cluster := [])
            latest[key] = cluster
        cluster.append(index)
    return clusters


def _split_tiles(images: list[Tile], footprint: tuple[int, int]) -> list[Tile]:
    """Halve the largest tile until there are enough tiles to cross-validate."""
    tiles = list(images)
    while len(tiles) < MIN_TILE_COUNT:
        index = max(range(len(tiles)), key=lambda n: tiles[n].frames[0].size)
        frames, image_index = tiles[index]
        lengths = np.divide(frames[0].shape[:2], footprint)
        if lengths.max() < 2 * (_MIN_TILE_SIDE if len(tiles) >= _FOLD_COUNT else 1):
            break
        halves = zip(*(np.array_split(x, 2, int(lengths.argmax())) for x in frames), strict=True)
        tiles[index : index + 1] = [
            Tile([np.ascontiguousarray(x) for x in half], image_index) for half in halves
        ]
    if len(tiles) < 2:
        rows, columns = footprint
        raise InputError(
            "the threshold is set by cross-validation, so good-only training needs two distinct "
            f"images, or one of at least {rows}x{2 * columns} pixels"
        )
    return tiles
