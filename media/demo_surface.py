"""The inspection tutorial's images: tiles of one photograph, some with synthetic defects."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from .demo_scene import TEXTURES
from .images import read_image

_TILE_SIZE = 128
_TEXTURE = "gravel.png"


def write_surface(directory: Path) -> None:
    """Write `good` to train on, and from other tiles `test/good`, `test/defect` and `masks`."""
    pixels = read_image(TEXTURES / _TEXTURE)
    rows, columns = (side // _TILE_SIZE for side in pixels.shape)
    tiles = [tile for band in np.vsplit(pixels, rows) for tile in np.hsplit(band, columns)]
    images = {}
    for index, tile in enumerate(map(Image.fromarray, tiles)):
        if index < len(tiles) - columns:
            images[f"good/{index:02}"] = tile
        else:
            defective, mask = _add_defect(tile, index)
            images[f"test/good/{index}"] = tile
            images |= {f"test/defect/{index}": defective, f"masks/{index}_mask": mask}
    for name, image in images.items():
        (path := directory / f"{name}.png").parent.mkdir(parents=True, exist_ok=True)
        image.save(path, compress_level=1)


def _add_defect(tile: Image.Image, index: int) -> tuple[Image.Image, Image.Image]:
    """Draw a scratch, a stain, a crack or a smear on `tile`; also return its mask."""
    mask, kind = Image.new("L", tile.size), index % 4
    if kind % 2:
        ImageDraw.Draw(mask).circle((32 + 16 * kind, 96 - 16 * kind), 6 + 4 * kind, 255)
    else:
        ImageDraw.Draw(mask).line([(24, 30 + 20 * kind), (70, 60), (100, 96 - 30 * kind)], 255, 4)
    variants = [
        tile.point(lambda level: 220 + level // 8),
        tile.point(lambda level: level // 4),
        tile.point(lambda level: level // 8),
        tile.filter(ImageFilter.GaussianBlur(4)),
    ]
    return Image.composite(variants[kind], tile, mask), mask
