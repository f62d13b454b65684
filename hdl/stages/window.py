"""The line buffer, and the window that slides over it."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..lib.pipeline import (
    add_delay,
    add_ram,
    add_register,
    delay_valid,
    make_flow,
    read_ram,
    write_ram,
)


def make_line_layout(pixel_bits: int, lanes: int) -> data.StructLayout:
    """Return the layout of one pixel per lane and an end-of-line flag."""
    return data.StructLayout({"pixels": data.ArrayLayout(pixel_bits, lanes), "last": 1})


class LineBuffer(wiring.Component):
    """Outputs each pixel with those above it, as a column of `rows` with the top one lowest.

    Lines have at most `depth` beats, and start at least `read_latency + 1` cycles apart. `top_rows`
    gives, for each bit of a pixel, the topmost row to store. Those above are 0. Latency:
    `read_latency`, or none for one row.
    """

    def __init__(
        self,
        *,
        rows: int,
        depth: int,
        pixel_bits: int = 1,
        lanes: int = 1,
        read_latency: int = 2,
        top_rows: Sequence[int] | None = None,
    ) -> None:
        self.rows, self.depth, self.pixel_bits = rows, depth, pixel_bits
        tops = top_rows or [0] * pixel_bits
        upper_bits = range((rows - 1) * pixel_bits)
        self._stored_bits = [
            bit for bit in upper_bits if bit // pixel_bits >= tops[bit % pixel_bits]
        ]
        self.latency = read_latency if self._stored_bits else 0
        super().__init__(
            {
                "i": In(make_flow(make_line_layout(pixel_bits, lanes))),
                "o": Out(make_flow(make_line_layout(rows * pixel_bits, lanes))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beat = add_delay(m, self.i.payload, self.latency, "beat")
        m.d.comb += self.o.valid.eq(delay_valid(m, self.i.valid, self.latency, "valid"))
        if not self._stored_bits:
            self._drive_output(m, beat, [[]] * len(beat.pixels))
            return m

        column = Signal(range(max(2, self.depth)))
        with m.If(self.i.valid):
            m.d.sync += column.eq(Mux(self.i.payload.last, 0, column + 1))
        stored = data.ArrayLayout(len(self._stored_bits), len(beat.pixels))
        lines = add_ram(m, "lines", stored.size, self.depth)
        above = stored(read_ram(m, lines, column, self.latency, "above"))
        columns = self._drive_output(m, beat, above)
        write_data = Cat(
            pixels[bit + self.pixel_bits] for pixels in columns for bit in self._stored_bits
        )
        write_ram(m, lines, add_delay(m, column, self.latency, "column"), write_data, self.o.valid)
        return m

    def _drive_output(self, m: Module, beat: Any, above: Any) -> list[Value]:
        columns = []
        for stored, pixel in zip(above, beat.pixels, strict=True):
            bits = dict(zip(self._stored_bits, stored, strict=True))
            upper = (bits.get(bit, Const(0, 1)) for bit in range((self.rows - 1) * self.pixel_bits))
            columns.append(Cat(*upper, pixel))
        m.d.comb += [self.o.payload.pixels.eq(Cat(columns)), self.o.payload.last.eq(beat.last)]
        return columns


class Window(wiring.Component):
    """For each lane, the `shape` (rows, columns) of pixels that ends `skew` left of its pixel.

    `columns` is stable until the next beat. Until enough rows and columns have arrived, the rest of
    the window is stale. Latency: the line buffer's, plus 1.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        *,
        depth: int,
        pixel_bits: int = 1,
        lanes: int = 1,
        skew: int = 0,
        read_latency: int = 2,
        top_rows: Sequence[int] | None = None,
    ) -> None:
        self.shape, self.pixel_bits, self.lanes = shape, pixel_bits, lanes
        self._lines = LineBuffer(
            rows=shape[0],
            depth=depth,
            pixel_bits=pixel_bits,
            lanes=lanes,
            read_latency=read_latency,
            top_rows=top_rows,
        )
        self.latency = self._lines.latency + 1
        super().__init__(
            {
                "i": In(make_flow(make_line_layout(pixel_bits, lanes))),
                "columns": Out(shape[0] * pixel_bits).array(shape[1] + lanes - 1 + skew),
            }
        )

    def get_pixel(self, lane: int, row: int, column: int) -> Value:
        """Return the pixel at `row` and `column` of the window of `lane`."""
        return self.columns[lane + column].word_select(row, self.pixel_bits)

    def get_pattern(self, lane: int) -> Value:
        """Return the window of `lane` in mapping index order: by plane, row and column."""
        rows, columns = self.shape
        return Cat(
            self.columns[lane + column][row * self.pixel_bits + plane]
            for plane in range(self.pixel_bits)
            for row in range(rows)
            for column in range(columns)
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.line_buffer = lines = self._lines
        wiring.connect(m, wiring.flipped(self.i), lines.i)
        sources = [*self.columns, *lines.o.payload.pixels][self.lanes :]
        for index, (column, source) in enumerate(zip(self.columns, sources, strict=True)):
            m.d.comb += column.eq(add_register(m, source, f"column_{index}", when=lines.o.valid))
        return m
