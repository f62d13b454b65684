"""The tiles of the experiment `tables`: built in, or a user's own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...golden.paper.textures import FITTED_TILES, UNTUNED_TILES, Bits, parse_tile
from ...media.images import read_image
from ...support.errors import InputError, prefix_errors


def read_tiles(
    specs: Sequence[str] = (), untuned: bool = False
) -> tuple[dict[str, Bits], list[Path]]:
    """Return the tiles by name, and the files read. `specs` holds paths and NAME=ROWS."""
    if not specs:
        built_in = UNTUNED_TILES if untuned else FITTED_TILES
        return {name: parse_tile(rows) for name, rows in built_in.items()}, []
    if untuned:
        raise InputError("give either `specs=` or `untuned=True`, not both")
    tiles, files = {}, []
    for spec in specs:
        name, _, rows = spec.rpartition("=")
        if not rows.strip("#./, \t\n") or (name and not Path(spec).is_file()):
            name, tile = name or rows, parse_tile(rows)
        else:
            files.append(Path(spec))
            name, tile = files[-1].stem, _read_tile(files[-1])
        if name in tiles:
            raise InputError(f"two tiles have the name {name!r}")
        tiles[name] = tile
    return tiles, files


def _read_tile(path: Path) -> Bits:
    pixels = read_image(path)
    levels = np.unique(pixels)
    with prefix_errors(path):
        if len(levels) > 2:
            raise InputError(f"a tile must be black and white, but this has {len(levels)} greys")
        return parse_tile(pixels < (levels[1] if len(levels) == 2 else 128))
