"""The periodicity radii of an image file."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...golden.paper import periodicity_radii
from ...media.directories import AnyPath
from ...media.images import read_image
from ...media.results import save_array
from ...support.checks import check_integer
from ...support.errors import InputError
from ...support.files import refuse_overwriting, stage_file


def map_periodicity(
    image: AnyPath,
    output: AnyPath,
    *,
    window: str | tuple[int, int] = (16, 16),
    limit: int = 16,
    threshold: int | None = None,
    bits: int | None = None,
) -> NDArray[Any]:
    """Write and return the `periodicity_radii` of `image`, binarized at any `threshold`."""
    suffix = Path(output).suffix.lower()
    if suffix not in (".npy", ".png"):
        raise InputError(f"cannot write {output}: radii go in a .png or .npy file")
    refuse_overwriting([Path(output)], [Path(image)])
    pixels = read_image(image, bits=bits)
    if threshold is not None:
        pixels = (pixels >= check_integer("`threshold=`", threshold, 1, 255)).view(np.uint8)
    radii = periodicity_radii(pixels, window, limit)
    with stage_file(output) as staging:
        if suffix == ".npy":
            save_array(staging, radii)
        else:
            grey = np.rint(radii * (255 / limit)).astype(np.uint8)
            Image.fromarray(grey).save(staging, compress_level=1)
    return radii
