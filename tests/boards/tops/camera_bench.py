"""A camera, a monitor and a host around the camera top. test_camera.py runs it under cocotb."""

import logging
import os
from itertools import pairwise
from pathlib import Path

import cocotb
import numpy as np
import pytest
from cocotb.clock import Clock
from cocotb.task import bridge, resume
from cocotb.triggers import Timer
from cocotbext.uart import UartSink, UartSource

from ramscan.boards.host.line import POLL_SECONDS, Line
from ramscan.boards.host.link_driver import LinkDriver
from ramscan.boards.host.port import RefusedError
from ramscan.boards.tops.camera.register_map import CameraRegister, CameraStatus
from ramscan.golden import AdaptiveWindow
from ramscan.golden.arrays.colours import get_class_colours
from ramscan.hdl.core import beats
from ramscan.hdl.core.register_map import Register

PERIOD_PS = 10_000
# A low nominal clock rate makes the top's timeout a few thousand cycles.
CLOCK_HZ, BAUD = 40_000, 10_000
WIDTH, HEIGHT = 40, 10
OUTPUTS = ("data_enable", "hsync", "vsync", "red", "green", "blue", "overflow")


def load_model(name):
    return AdaptiveWindow.load(Path(os.environ["CAMERA_MODELS"]) / f"{name}.npz")


def compute_overlay(model, frame):
    labels, grey = model.segment(frame), np.atleast_3d(frame).astype(int)
    colours = get_class_colours(model.design.class_count)[labels % 255]
    return (grey + np.where(labels[..., None] == 255, grey, colours)) // 2


def decode_sensor_bytes(sensor, lines, colour):
    """Decode `lines`, a sensor's (rows, bytes), with the formulas in docs/camera.md."""
    lines = lines.astype(int)
    if sensor == "grey":
        return lines
    if sensor == "rgb565":
        words = 256 * lines[:, ::2] + lines[:, 1::2]
        red, green, blue = words >> 11, words >> 5 & 63, words & 31
        rgb = np.dstack([red * 33 // 4, green * 65 // 16, blue * 33 // 4])
        return rgb if colour else (rgb @ [77, 150, 29] + 128) // 256
    luma, chroma = (lines[:, ::2], lines[:, 1::2])[:: 1 if sensor == "yuyv" else -1]
    u, v = (chroma[:, first::2].repeat(2, axis=1) - 128 for first in (0, 1))
    added = np.dstack([90 * v, -22 * u - 46 * v, 113 * u])
    return np.clip(luma[..., None] + (added + 32) // 64, 0, 255) if colour else luma


class Uart(Line):
    """The real driver runs in a thread, and the simulation is paused while it runs."""

    name, baud = "the simulated line", BAUD

    def __init__(self, dut):
        rate = BAUD / CLOCK_HZ * 1e12 / PERIOD_PS
        self.source, self.sink = UartSource(dut.rx, rate), UartSink(dut.tx, rate)
        self.elapsed_seconds = 0.0

    def write(self, sent):
        resume(self.source.write)(sent)

    def read(self):
        return resume(self._poll_sink)()

    async def _poll_sink(self):
        await Timer(round(POLL_SECONDS * CLOCK_HZ) * PERIOD_PS, "ps")
        self.elapsed_seconds += POLL_SECONDS
        return bytes(self.sink.read_nowait())

    def get_time(self):
        return self.elapsed_seconds

    def close(self):
        pass


class CameraTestbench:
    """Drives the camera's pins and samples the video's, as the pixel clock falls."""

    def __init__(self, dut, half_period=7_919):
        logging.getLogger("cocotb").setLevel(logging.WARNING)
        self.dut, self.half_period = dut, half_period
        self.model, self.line = load_model("first"), Uart(dut)
        self.frames, self.starts, self.samples = [], [], []
        self.pins = [getattr(dut, f"pins_{name}") for name in OUTPUTS]
        self.rng = np.random.default_rng(5)

    async def power_up(self):
        dut = self.dut
        dut.aresetn.value = dut.pins_pixel_clock.value = 0
        Clock(dut.aclk, PERIOD_PS, "ps", impl="gpi").start(start_high=False)
        await self.drive_cycles(0, 0, [0] * 6)
        dut.aresetn.value = 1
        await self.drive_cycles(0, 0, [0] * 200)
        self.samples.clear()

    async def drive_cycles(self, frame_valid, line_valid, greys):
        dut, half = self.dut, Timer(self.half_period, "ps")
        dut.pins_frame_valid.value, dut.pins_line_valid.value = frame_valid, line_valid
        for grey in greys:
            dut.pins_grey.value = int(grey)
            await half
            dut.pins_pixel_clock.value = 1
            await half
            assert dut.pins_video_clock.value == 0
            self.samples.append([int(pin.value) for pin in self.pins])
            dut.pins_pixel_clock.value = 0

    async def send_frame(
        self, shape=(HEIGHT, WIDTH), blanking=(10, 12), extra_cycles=0, pause=None
    ):
        """`blanking` is in lines and cycles. `pause` is awaited halfway, with the clock stopped."""
        image = self.rng.integers(0, 256, shape, np.uint8)
        self.frames.append(image)
        await self.drive_cycles(1, 0, [255] * 3)
        self.starts.append(len(self.samples))
        for row, line in enumerate(image):
            await self.drive_cycles(1, 1, line)
            await self.drive_cycles(row < len(image) - 1, 0, [255] * blanking[1])
            if pause and row == len(image) // 2:
                await pause
        await self.drive_cycles(
            0, 0, [255] * (blanking[0] * (shape[1] + blanking[1]) - 3 + extra_cycles)
        )

    async def flush_output(self):
        await self.drive_cycles(0, 0, [0] * 700)

    def get_samples(self, name):
        return np.array(self.samples)[:, OUTPUTS.index(name)]

    def find_rising_edges(self, name):
        return np.flatnonzero(np.diff(self.get_samples(name)) > 0) + 1

    def decode_images(self):
        """Return the image displayed at each vsync. The camera's first frame is only measured."""
        samples, images = np.array(self.samples), []
        assert not samples[samples[:, 0] == 0, 3:6].any()
        for start, stop in pairwise([0, *self.find_rising_edges("vsync")]):
            frame_samples = samples[start:stop]
            lines = np.count_nonzero(np.diff(frame_samples[:, 0]) > 0)
            images.append(frame_samples[frame_samples[:, 0] == 1, 3:6].reshape(lines, -1, 3))
        assert len(images) == len(self.frames) - 1
        return images

    def classify_frames(self, **models):
        """Return each image's model name, "black", or "truncated" if exact and then black."""
        outcomes = []
        for image, frame in zip(self.decode_images(), self.frames[1:], strict=True):
            nonzero = image.any(axis=2).ravel()
            outcome = "black" if not nonzero.any() else "wrong"
            for name, model in (models or {"exact": self.model}).items():
                if nonzero.any() and image.shape[:2] == frame.shape:
                    same = (image == compute_overlay(model, frame)).all(axis=2).ravel()
                    if same.all():
                        outcome = name
                    elif not nonzero[same.argmin() :].any():
                        outcome = "truncated"
            outcomes.append(outcome)
        return outcomes

    def check_timing(self, blanking=(10, 12), extra_cycles=0):
        line_cycles = WIDTH + blanking[1]
        frame_cycles = (HEIGHT + blanking[0]) * line_cycles + extra_cycles
        hsyncs, vsyncs, lines = (
            self.find_rising_edges(name) for name in ("hsync", "vsync", "data_enable")
        )
        assert set(np.diff(hsyncs)) == {line_cycles, line_cycles + extra_cycles}
        assert set(np.diff(vsyncs)) == {frame_cycles}
        assert set(vsyncs) <= set(hsyncs)
        assert set(lines + WIDTH + blanking[1] // 4) <= set(hsyncs)
        assert len(set(lines[::HEIGHT] - self.starts[1:])) == 1
        assert self.get_samples("vsync").sum() == 2 * line_cycles * len(vsyncs)
        assert self.get_samples("data_enable").sum() == WIDTH * HEIGHT * len(vsyncs)
        assert not (
            self.get_samples("data_enable")
            & (self.get_samples("hsync") | self.get_samples("vsync"))
        ).any()

    async def connect_host(self):
        self.board = await bridge(LinkDriver)(self.line, self.model.design)

    async def read_register(self, address):
        return (await bridge(self.board.port.read)(address))[0]

    async def stream_during(self, coroutine):
        """Run the camera until `coroutine` is done, and for two frames more."""
        task = cocotb.start_soon(coroutine)
        while not task.done():
            await self.send_frame()
        await self.send_frame()
        await self.send_frame()
        return task.result()


@cocotb.test()
@cocotb.parametrize(half_period=[5_101, 31_337])
async def test_steady_video(dut, half_period):
    """Minimum blanking makes a frame arrive while the previous one is being output."""
    bench, timing = CameraTestbench(dut, half_period), {"blanking": (4, 24), "extra_cycles": 4}
    await bench.power_up()
    for _ in range(4):
        await bench.send_frame(**timing)
    await bench.flush_output()
    assert bench.classify_frames() == ["exact"] * 3
    bench.check_timing(**timing)
    assert not bench.get_samples("overflow").any()


@cocotb.test()
async def test_two_bytes_per_pixel(dut):
    """The line's period is odd, and the camera's bytes come faster than the core's clock."""
    bench, sensor = CameraTestbench(dut, 3_301), os.environ["CAMERA_SENSOR"]
    await bench.power_up()
    for _ in range(3):
        await bench.send_frame((HEIGHT, 2 * WIDTH), blanking=(6, 25))
    await bench.flush_output()
    for image, lines in zip(bench.decode_images(), bench.frames[1:], strict=True):
        frame = decode_sensor_bytes(sensor, lines, bench.model.design.input.pixel_format.colour)
        assert np.array_equal(image, compute_overlay(bench.model, frame).repeat(2, axis=1))
    assert dut.pins_alarm.value == 1
    assert not bench.get_samples("overflow").any()


@cocotb.test()
async def test_overflow_and_recovery(dut):
    bench = CameraTestbench(dut)
    await bench.power_up()
    for half_period in (7_919, 7_919, 2_203, 7_919, 3_301, 7_919):
        bench.half_period = half_period
        await bench.send_frame()
        if half_period < 5_000:
            assert dut.pins_overflow.value == 1
        else:
            assert dut.pins_overflow.value == 0
    await bench.flush_output()
    outcomes = bench.classify_frames()
    assert outcomes[::2] == ["exact"] * 3, outcomes
    assert set(outcomes[1::2]) <= {"black", "truncated"}, outcomes
    bench.check_timing()
    await bench.connect_host()
    assert await bench.read_register(CameraRegister.OVERFLOWS) == 2
    assert await bench.read_register(CameraRegister.FRAMES) == 3


@cocotb.test()
async def test_resize_and_camera_stall(dut):
    bench = CameraTestbench(dut)
    await bench.power_up()
    small, too_wide = (HEIGHT - 1, 31), (HEIGHT, WIDTH + 1)
    for shape in [too_wide, too_wide, small, small, (HEIGHT, 31), (HEIGHT, 31)]:
        await bench.send_frame(shape)

    async def query_size():
        await bench.connect_host()  # its writes need the core, which the frame is blocking
        assert await bench.read_register(CameraRegister.WIDTH) == 31
        assert await bench.read_register(Register.HEIGHT) == HEIGHT

    await bench.send_frame((HEIGHT, 31), pause=query_size())
    await bench.send_frame((HEIGHT, 31))
    await bench.flush_output()
    outcomes = bench.classify_frames()
    assert outcomes[:3] == ["black", "black", "exact"], outcomes
    # A frame that has grown is shown once at its old height.
    assert (bench.decode_images()[3] == compute_overlay(bench.model, bench.frames[4][:-1])).all()
    assert outcomes[4:] in (["exact", "truncated", "exact"], ["exact", "black", "exact"]), outcomes


@cocotb.test()
async def test_tables_load_between_frames(dut):
    bench, second = CameraTestbench(dut, 17_389), load_model("second")
    await bench.power_up()
    await bench.send_frame()
    await bench.stream_during(bench.connect_host())
    port, connected = bench.board.port, len(bench.frames) - 1

    def abort_load():
        slices = beats.encode_tables(bench.board.plan, second.tables)
        port.write(Register.TABLE_DATA, slices[:-1])
        assert port.read(CameraRegister.STATUS)[0] == CameraStatus.LOADING

    await bench.stream_during(bridge(abort_load)())
    half_loaded = len(bench.frames) - 1
    await bench.stream_during(bridge(bench.board.load_model)(second))
    await bench.flush_output()
    outcomes = bench.classify_frames(first=bench.model, second=second)
    assert outcomes == sorted(outcomes, key=["first", "black", "second"].index), outcomes
    assert set(outcomes[:connected]) == {"first"}, outcomes
    assert outcomes[half_loaded - 1] == "black"
    assert outcomes[-2:] == ["second"] * 2
    bench.check_timing()

    def load_one_word():
        with port.batch_commands():
            port.write(Register.TABLE_DATA, [0])
            port.write(CameraRegister.STATUS, [0])
            assert port.read(CameraRegister.STATUS)[0] == 0
        with pytest.raises(RefusedError):
            port.write(CameraRegister.OVERFLOWS, [0])

    await bridge(load_one_word)()
