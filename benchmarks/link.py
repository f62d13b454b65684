"""The host link's utilization of the serial line, in simulated time at 1 Mbaud.

Only payload bits count: framing, commands, padding and idle time are overhead.
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
from measure import SCORE, report_measurement

from ramscan.boards.link import LinkDriver
from ramscan.golden import Design, Hardware
from ramscan.hdl import CorePlan
from ramscan.sim.compiled.board import CompiledBoard, SimulatedLine

GREY = Design(window=(6, 6), tuple_size=12, counter_bits=8, classes=4, encoder="threshold")
BINARY = Design(window=(4, 4), tuple_size=8, counter_bits=1, classes=4)
# The design, clock cycles per bit, the board's buffer bytes, and the round trip in seconds.
CASES = [(GREY, 4, 1024, 0.002), (GREY, 4, 4096, 0.016), (BINARY, 12, 1024, 0.002)]
CASES.append((GREY, 4, 1024, 0.016))  # the buffer drains before the round trip ends

# A name, an operation, and the payload bits that it sends and receives.
Workload = tuple[str, Callable[[], object], int, int]


def generate_workloads(board: LinkDriver) -> Iterator[Workload]:
    design, rng = board.design, np.random.default_rng(0)
    image = rng.integers(0, 1 << design.input.pixel_format.bits, (128, 320), np.uint8)
    bits_in, results = (
        image.size * design.input.pixel_format.bits,
        np.prod(design.result_shape(image.shape)),
    )
    label_bits = board.plan.result.label_bits
    yield "train", lambda: board.train(image, 0), bits_in, 0
    yield "segment", lambda: board.segment(image), bits_in, results * label_bits
    if design.encoder:
        strip = image[:40]
        results = np.prod(design.result_shape(strip.shape))
        result_bits = label_bits + design.class_count * design.response_bits
        yield "scan", lambda: board.scan(strip), strip.size * 8, results * result_bits
        tables = rng.integers(0, design.counter_max + 1, design.table_shape)
        yield "load tables", lambda: board.load_tables(tables), design.table_bits, 0
        yield "read tables", board.read_tables, 0, design.table_bits


def benchmark_utilization(
    design: Design, clocks_per_bit: int, buffer_bytes: int, latency: float
) -> Iterator[bool]:
    compiled = CompiledBoard(CorePlan(design, Hardware()), clocks_per_bit, buffer_bytes)
    line = SimulatedLine(compiled, latency=latency)
    setting = f"{'grey' if design.encoder else 'binary'}, {buffer_bytes} B, {latency * 1e3:g} ms"
    for name, function, bits_in, bits_out in generate_workloads(LinkDriver(line, design)):
        before = np.array([line.slots, line.bytes_sent, line.bytes_received])
        function()
        slots, sent, received = (
            np.array([line.slots, line.bytes_sent, line.bytes_received]) - before
        )
        busy, direction = (sent, "to") if bits_in >= bits_out else (received, "from")
        detail = f"{direction} the board, busy {busy / slots:.0%} of the time"
        utilization = max(bits_in, bits_out) / 8 / slots
        yield report_measurement(
            f"link: {name} ({setting}), utilization", utilization, SCORE, detail
        )


def main() -> int:
    passed = [result for case in CASES for result in benchmark_utilization(*case)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
