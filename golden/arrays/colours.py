"""The classes' colours."""

import colorsys

import numpy as np
from numpy.typing import NDArray

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("e69f00", "009e73", "0072b2", "cc79a7", "f0e442", "56b4e9", "d55e00", "000000")


def get_class_colours(count: int) -> NDArray[np.uint8]:
    """Return (count, 3) RGB colours. A class's colour does not depend on the count."""
    colours = [list(bytes.fromhex(colour)) for colour in _COLOURS]
    for index in range(len(colours), count):
        # Steps of the golden ratio keep any number of hues apart.
        rgb = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.45 + index % 2 / 2, 1 - index % 3 / 4)
        colours.append([round(255 * part) for part in rgb])
    return np.array(colours[:count], np.uint8)
