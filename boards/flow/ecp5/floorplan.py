"""Pins an ECP5's block RAMs to sites before placement.

Unconstrained, nextpnr packs the logic into a corner and scatters the blocks that do not fit there
over the whole chip, up to 5 ns from their logic. Blocks that are pinned draw their logic to them.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from .netlist import Netlist, Pin

_MIN_BLOCKS = 16  # fewer find room beside their logic
_MAX_NET_PINS = 32  # a net with more pins says little about which cells are neighbours
_CELLS_PER_SITE = 240  # more logic than this spreads the blocks out, so that it fits beside them
_MAX_FANOUT = 20
_REGION_TILES = 30  # about 2.5 ns of wire

Points = NDArray[np.floating[Any]]


def apply_floorplan(netlist: Netlist, find_sites: Callable[[], list[str]]) -> None:
    """Give the block RAMs a compact group of sites, with neighbours side by side."""
    names, cells = list(netlist.cells), list(netlist.cells.values())
    blocks = [index for index, cell in enumerate(cells) if cell["type"] == "DP16KD"]
    if len(blocks) < _MIN_BLOCKS or len(blocks) > len(sites := sorted(find_sites())):
        return
    positions = np.array([get_site_position(site) for site in sites], float)
    site_count = min(len(sites), max(len(blocks), len(cells) // _CELLS_PER_SITE))
    selected, hops = (
        _find_compact_sites(positions, site_count),
        _compute_graph_distances(cells, blocks),
    )
    targets = _embed_in_plane(hops[:, blocks])
    _, order = linear_sum_assignment(
        cdist(targets, _standardise_positions(positions[selected]), "sqeuclidean")
    )
    for block, site in zip(blocks, selected[order], strict=True):
        cells[block]["attributes"]["BEL"] = sites[site]
    nearest_block = positions[selected[order]][hops.argmin(axis=0)]
    _duplicate_high_fanout_registers(netlist, dict(zip(names, nearest_block, strict=True)))


def get_site_position(site: str) -> tuple[int, ...]:
    """Return the column and row in a site's name."""
    return tuple(map(int, re.findall(r"[XY](\d+)", site)))


def _duplicate_high_fanout_registers(netlist: Netlist, positions: dict[str, Points]) -> None:
    """Copy each high-fanout flip-flop into each region of the floorplan that reads it."""
    for name in positions:
        if netlist.cells[name]["type"] == "TRELLIS_FF":
            readers = [pin for pin in netlist.get_readers(name) if pin[0] in positions]
            netlist.split_fanout(name, _find_regions(readers, positions))


def _find_regions(pins: list[Pin], positions: dict[str, Points]) -> list[list[Pin]]:
    """Bisect `pins` along their longer axis until each region is small or compact."""
    if len(pins) <= _MAX_FANOUT:
        return [pins]
    spans = np.ptp([positions[name] for name, _ in pins], axis=0)
    if spans.sum() <= _REGION_TILES:
        return [pins]
    pins = sorted(pins, key=lambda pin: positions[pin[0]][spans.argmax()])
    return _find_regions(pins[: len(pins) // 2], positions) + _find_regions(
        pins[len(pins) // 2 :], positions
    )


def _find_compact_sites(positions: Points, count: int) -> NDArray[np.intp]:
    """Return the indices of the `count` positions that lie closest to a common centre."""
    centres = np.unique((positions[:, None] + positions).reshape(-1, 2) / 2, axis=0)
    distances = cdist(centres, positions, "sqeuclidean")
    best = np.sort(distances)[:, :count].sum(axis=1).argmin()
    return np.argsort(distances[best], kind="stable")[:count]


def _compute_graph_distances(cells: list[Any], blocks: list[int]) -> Points:
    """Return the hops, in cells and nets, between each block and each cell."""
    pins = np.array(
        [
            (index, len(cells) + net)
            for index, cell in enumerate(cells)
            for nets in cell["connections"].values()
            for net in nets
            if isinstance(net, int)
        ],
        np.int32,
    )
    pins = pins[np.bincount(pins[:, 1])[pins[:, 1]] <= _MAX_NET_PINS]
    graph = coo_array((np.ones(len(pins)), tuple(pins.T)), shape=(pins.max() + 1,) * 2)
    hops = dijkstra(graph, directed=False, indices=blocks, unweighted=True)[:, : len(cells)]
    return np.minimum(hops, hops[np.isfinite(hops)].max())


def _embed_in_plane(distances: Points) -> Points:
    """Return 2D points at about these `distances`, by classical multidimensional scaling."""
    centring = np.eye(len(distances)) - 1 / len(distances)
    _, axes = np.linalg.eigh(-centring @ distances**2 @ centring)
    return _standardise_positions(axes[:, [-1, -2]].round(6))


def _standardise_positions(points: Points) -> Points:
    """Scale `points` to zero mean and unit variance on each axis."""
    return (points - points.mean(axis=0)) / np.maximum(points.std(axis=0), 1e-9)
