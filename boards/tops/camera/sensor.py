"""Converts the bytes on a camera's bus to the design's pixel format."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....golden.settings.pixel_format import RGB_BYTES, PixelFormat
from ....hdl.lib.pipeline import add_delay, add_register, add_taps
from ....support.checks import check_choice
from ....support.errors import InputError

# Bytes per pixel of each sensor format.
SENSORS = {"grey": 1, "yuyv": 2, "uyvy": 2, "rgb565": 2}
# JPEG's full-range BT.601, in 64ths: the weights of U and V in each of red, green and blue.
_CHROMA_WEIGHTS = (0, 90), (-22, -46), (113, 0)
_LUMA_WEIGHTS = 77, 150, 29  # in 256ths


def make_camera_signature(bits: int) -> wiring.Signature:
    return wiring.Signature({"frame_valid": Out(1), "line_valid": Out(1), "data": Out(bits)})


class Unpacker(wiring.Component):
    """Outputs the camera's bus after a fixed latency, with each pixel held for `pixel_cycles`.

    Raises:
        InputError: if the design needs colour that the sensor does not send.
    """

    def __init__(self, sensor: str, pixel: PixelFormat) -> None:
        self.sensor, self.pixel = check_choice("sensor", sensor, SENSORS), pixel
        if pixel.colour and sensor == "grey":
            raise InputError(
                'the model takes colour pixels, but sensor is grey; use `sensor="yuyv"`, uyvy or '
                "rgb565"
            )
        self.pixel_cycles = SENSORS[sensor]
        super().__init__(
            {"i": In(make_camera_signature(8)), "o": Out(make_camera_signature(pixel.bits))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        unpack = {"grey": self._unpack_grey, "rgb565": self._unpack_rgb565}.get(
            self.sensor, self._unpack_yuv
        )
        channels, latency = unpack(m)
        if self.pixel.colour:
            channels = [channels[RGB_BYTES.index(byte)] for byte in range(len(channels))]
        m.d.comb += [
            self.o.data.eq(Cat(channels)),
            self.o.frame_valid.eq(add_delay(m, self.i.frame_valid, latency, "frame_valid")),
            self.o.line_valid.eq(add_delay(m, self.i.line_valid, latency, "line_valid")),
        ]
        return m

    def _group_bytes(self, m: Module, size: int) -> tuple[list[Value], Value]:
        """Return a line's bytes in groups of `size`, and a strobe one cycle before they change."""
        byte_index = Signal(range(size))
        line_start = self.i.line_valid & ~add_register(m, self.i.line_valid, "was_in_line")
        m.d.sync += byte_index.eq(Mux(line_start, 1, byte_index + 1))
        is_complete = (byte_index == size - 1) & ~line_start
        newest_first = add_taps(m, self.i.data, size - 1, "byte")
        latched = [
            add_register(m, b, f"latched_{n}", when=is_complete) for n, b in enumerate(newest_first)
        ]
        return latched[::-1], is_complete

    def _unpack_grey(self, m: Module) -> tuple[list[Value], int]:
        return [self.i.data], 0

    def _unpack_rgb565(self, m: Module) -> tuple[list[Value], int]:
        (high, low), _ = self._group_bytes(m, 2)
        word = Cat(low, high)
        # Bit replication widens each channel, so that full scale stays full scale.
        rgb = [Cat(channel, channel)[-8:] for channel in (word[11:], word[5:11], word[:5])]
        if self.pixel.colour:
            return rgb, 2
        terms = (
            add_register(m, channel * weight, "term")
            for channel, weight in zip(rgb, _LUMA_WEIGHTS, strict=True)
        )
        return [add_register(m, sum(terms) + 128, "luma", 16)[8:]], 4

    def _unpack_yuv(self, m: Module) -> tuple[list[Value], int]:
        """Unpack YUV 4:2:2, in which two pixels share U and V."""
        group, is_complete = self._group_bytes(m, 4)
        lumas, chromas = (group[::2], group[1::2])[:: 1 if self.sensor == "yuyv" else -1]
        is_first = Cat(add_taps(m, is_complete, 2, "was_complete")[1:]).any()
        luma = Mux(is_first, *lumas)
        if not self.pixel.colour:
            return [luma], 4
        centred = [Cat(chroma[:7], ~chroma[7]).as_signed() for chroma in chromas]
        luma, rgb = add_register(m, luma, "luma"), []
        for weights in _CHROMA_WEIGHTS:
            terms = (
                add_register(m, c * w, "term") for c, w in zip(centred, weights, strict=True) if w
            )
            unclamped = add_register(
                m, (sum(terms) + (luma << 6 | 32)) >> 6, "unclamped", signed(11)
            )
            rgb.append(
                add_register(
                    m, Mux(unclamped[-1], 0, Mux(unclamped[8:].any(), 255, unclamped)), "channel", 8
                )
            )
        return rgb, 7
