"""A board around a full FPGA design, seen from its pins. test_board_top.py runs it under cocotb."""

import json
import logging
import os
import random

import cocotb
import numpy as np
import pytest
from camera_bench import CameraTestbench, load_model
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.task import bridge
from cocotb.triggers import RisingEdge, Timer
from cocotbext.uart import UartSink, UartSource
from conformance import assert_same_scan, make_random_image, make_random_tables
from numpy.testing import assert_array_equal
from test_link_verilog import UartLine

from ramscan.boards.link import LinkDriver
from ramscan.boards.tops.board_top import SETTLING_SECONDS
from ramscan.golden import AdaptiveWindow

SHAPE = (5, 8)
BAUD = 4_000_000


class Uart(UartLine):
    def __init__(self, dut):
        self.baud, self.now = BAUD, 0
        self.source, self.sink = UartSource(dut.rx, BAUD), UartSink(dut.tx, BAUD)


async def power_up(dut):
    """Check the clock, and that the reset outlasts the PLL's locking."""
    logging.getLogger("cocotb").setLevel(logging.WARNING)
    board = json.loads(os.environ["BOARD"])
    dut.rx.value = 1
    Clock(dut.oscillator, 2 * round(5e11 / board["oscillator_hz"]), "ps", impl="gpi").start()
    await RisingEdge(dut.chip.pll.model.locked)
    await wait_for_reset_release(dut, board["clock_hz"])
    for name, level in board["levels"].items():
        assert str(getattr(dut, name).value) == level, name


async def wait_for_reset_release(dut, clock_hz=None):
    start, cycles = get_sim_time("sec"), 0
    while dut.chip.in_reset.value:
        await RisingEdge(dut.chip.pll.model.clock)
        cycles += 1
        assert dut.tx.value == 1
        if dut.chip.in_reset.value and hasattr(dut, "pins_in_ready") and cycles > 4:
            assert (dut.pins_in_ready.value, dut.pins_out_valid.value) == (0, 0)
    seconds = get_sim_time("sec") - start
    assert SETTLING_SECONDS < seconds < 3 * SETTLING_SECONDS
    assert clock_hz is None or cycles / seconds == pytest.approx(clock_hz, rel=0.003)


async def drop_pll_lock(dut):
    dut.chip.pll.model.force_unlock.value = 1
    await Timer(1, "us")
    dut.chip.pll.model.force_unlock.value = 0
    await wait_for_reset_release(dut)


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def test_link(dut):
    model, rng = load_model("first"), np.random.default_rng(0)
    image = make_random_image(model.design, (4, 5), rng)
    await power_up(dut)
    line = Uart(dut)

    @bridge
    def check_board(learn):
        board = LinkDriver(line, model.design)
        for engine in (board, model) if learn else ():
            engine.train(image, 1)
        assert_same_scan(board, model, image)

    await check_board(learn=True)
    await drop_pll_lock(dut)
    await check_board(learn=False)  # the learned tables survive the reset


class Device:
    """Sends and receives beats as a register clocked by the `clock` pin would."""

    def __init__(self, dut):
        self.dut, self.rng = dut, random.Random(1)
        dut.pins_in_valid.value = dut.pins_out_ready.value = 0
        dut.pins_pixels.value = dut.pins_in_user.value = dut.pins_in_last.value = 0

    async def stream_beats(self, beats, count, valid_probability, is_ready):
        """Send `beats`. Return `count` results, and the number of cycles of input stall.

        `is_ready` is called with the cycle index and whether a result is pending.
        """
        dut, beats, results = self.dut, list(beats), []
        valid = ready = False
        pending, cycle, stalls = None, 0, 0
        while beats or valid or len(results) < count:
            await RisingEdge(dut.pins_clock)
            cycle += 1
            stalls += valid and not dut.pins_in_ready.value
            valid = valid and not dut.pins_in_ready.value
            output = None
            if dut.pins_out_valid.value:
                output = [
                    int(p.value) for p in (dut.pins_labels, dut.pins_out_user, dut.pins_out_last)
                ]
            assert pending in (None, output), "a result changed before it was taken"
            results += [output] if output and ready else []
            pending = None if ready else output

            await Timer(2, "ns")
            if not valid:
                valid = bool(beats) and self.rng.random() < valid_probability
                noise = (self.rng.getrandbits(1) for _ in range(3))
                pixel, user, last = beats.pop(0) if valid else noise
                dut.pins_pixels.value, dut.pins_in_user.value = pixel, user
                dut.pins_in_valid.value, dut.pins_in_last.value = valid, last
            dut.pins_out_ready.value = ready = bool(is_ready(cycle, pending is not None))
        return results, stalls

    async def check_scan(self, model, frames, valid_probability, is_ready):
        images = [
            make_random_image(model.design, SHAPE, np.random.default_rng(n)) for n in range(frames)
        ]
        unknown = 1 << model.design.class_bits
        winners = [model.winner(model.scan(image)) for image in images]
        expected = [beat for labels in winners for beat in make_beats(labels)]
        beats = [beat for image in images for beat in make_beats(image)]
        results, stalls = await self.stream_beats(beats, len(expected), valid_probability, is_ready)
        assert len({label for label, _, _ in expected}) > 2
        assert [
            [255 if label & unknown else label, *flags] for label, *flags in results
        ] == expected
        return stalls


def make_beats(image, user=0):
    """Return a beat per pixel: its value, `user` with the start of frame, and the end of line."""
    return [
        [int(value), user | (row == column == 0), int(column == image.shape[1] - 1)]
        for (row, column), value in np.ndenumerate(image)
    ]


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def test_pins(dut):
    model, device = load_model("first"), Device(dut)
    await power_up(dut)
    host = await bridge(LinkDriver)(Uart(dut), model.design)
    await bridge(host.set_frame_size)(*SHAPE[::-1])
    draw = device.rng.random

    await device.check_scan(model, 4, 0.5, lambda *_: draw() < 0.5)
    assert await device.check_scan(model, 4, 1, lambda *_: True) == 0, "stalls at the full rate"
    assert await device.check_scan(model, 12, 1, lambda *_: draw() < 0.3) > 0
    assert await device.check_scan(model, 10, 0.9, lambda cycle, _: cycle // 250 % 2) > 0
    await device.check_scan(model, 4, 1, lambda _, pending: pending)  # ready waits for valid

    # A learning frame in which every window is of class 1.
    image = make_random_image(model.design, SHAPE, np.random.default_rng(9))
    await device.stream_beats(make_beats(image, user=0b1110), 0, 0.7, lambda *_: True)
    model.train(image, 1)
    assert_array_equal(await bridge(host.read_tables)(), model.tables)

    loaded = AdaptiveWindow(model.design)
    loaded.tables, loaded.reject = make_random_tables(model.design, np.random.default_rng(3)), 20
    await bridge(host.load_model)(loaded)
    await device.stream_beats(
        make_beats(image)[:-3], 0, 1, lambda *_: False
    )  # results are left waiting
    await drop_pll_lock(dut)
    await device.check_scan(loaded, 4, 0.8, lambda *_: draw() < 0.8)


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def test_camera(dut):
    bench = CameraTestbench(dut, half_period=41_337)
    dut.pins_frame_valid.value = dut.pins_line_valid.value = dut.pins_grey.value = 0
    pixel_clock = Clock(dut.pins_pixel_clock, 2 * bench.half_period, "ps", impl="gpi")
    pixel_clock.start()
    await power_up(dut)
    pixel_clock.stop()
    dut.pins_pixel_clock.value = 0
    await bench.drive_cycles(0, 0, [0] * 100)
    bench.samples.clear()
    for _ in range(3):
        await bench.send_frame()
    await bench.flush_output()
    assert bench.classify_frames() == ["exact", "exact"]
