"""The pixel format, shared by the model, the core's stream, the link and the camera."""

from typing import Literal, NamedTuple

import numpy as np

from ...support.bit_depth import Pixels
from ...support.sizes import ceil_div

# The byte of `tdata` that holds red, green and blue, in AXI4-Stream video.
RGB_BYTES = 2, 0, 1


class PixelFormat(NamedTuple):
    """A pixel has `component_count` components of `depth` bits each.

    Those are user-encoded `bits`, a `grey` level, `rgb`, or all the `features` of a sample.
    """

    kind: Literal["bits", "grey", "rgb", "features"]
    component_count: int
    depth: int

    @property
    def bits(self) -> int:
        return self.component_count * self.depth

    @property
    def colour(self) -> bool:
        return self.kind == "rgb"

    @property
    def axes(self) -> tuple[int, ...]:
        """What follows (rows, columns) in an image's shape."""
        has_axis = self.component_count > 1 or self.kind == "features"
        return (self.component_count,) if has_axis else ()

    @property
    def levels(self) -> int:
        """Number of values that each component can take."""
        return 1 << self.depth

    @property
    def field_bits(self) -> int:
        """Bits of a stream's `tdata` for each pixel: whole bytes."""
        return 8 * ceil_div(self.bits, 8)

    @property
    def meaning(self) -> str:
        """A description of those bits, for the data sheet."""
        if self.kind != "bits":
            return "green, blue and red, from bit 0 up" if self.colour else "its grey level"
        return "plane p in bit p" if self.axes else "0, or anything else for 1"

    def pack_pixels(self, pixels: Pixels) -> Pixels:
        """Return `pixels` with a last axis of their fields' bytes, little-endian."""
        if not self.axes:
            return pixels[..., None]
        if self.kind == "features":
            return np.ascontiguousarray(pixels, f"<u{self.depth // 8}").view(np.uint8)
        if self.colour:
            return pixels[..., np.argsort(RGB_BYTES)]
        return np.packbits(pixels, axis=-1, bitorder="little")


GREY, RGB = PixelFormat("grey", 1, 8), PixelFormat("rgb", 3, 8)
