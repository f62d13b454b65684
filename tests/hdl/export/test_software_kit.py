"""The C driver against the simulated core, and the SystemRDL in its own compiler."""

import ctypes
import zlib
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from conformance import assert_same_scan, make_random_image, make_random_samples
from exports import CASES, ROW, make_export_model, run_command, run_exported_bench
from systemrdl import RDLCompiler

from ramscan.golden import Design, InputError
from ramscan.hdl import CorePlan, export_core
from ramscan.hdl.core import beats
from ramscan.hdl.core.register_map import Register, Status, describe_registers
from ramscan.hdl.export.model_files import encode_model_image
from ramscan.sim import SimulatedCircuit

OK, OTHER_DESIGN, OUT_OF_RANGE, DAMAGED_IMAGE = 0, -1, -2, -3
WORD = ctypes.c_uint32
READ = ctypes.CFUNCTYPE(WORD, ctypes.c_void_p, WORD)
WRITE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, WORD, WORD)
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-ffreestanding"]


class Bus(ctypes.Structure):
    _fields_ = (("context", ctypes.c_void_p), ("read", READ), ("write", WRITE))


class DriverKit:
    """An export of one model, with its driver compiled."""

    def __init__(self, case, directory):
        design, hardware = CASES[case]
        self.plan, self.model, self.directory = (
            CorePlan(design, hardware),
            make_export_model(design),
            directory,
        )
        export_core(self.model, directory, hardware, "sorter")
        flags = ["-shared", "-fPIC", "-nostdlib", "-o", "driver.so"]
        assert run_command(directory, "cc", *STRICT, *flags, "sorter_driver.c") == (0, "")
        self.library = ctypes.CDLL(str(directory / "driver.so"))
        self.image = (directory / "sorter_model.bin").read_bytes()

    def call_driver(self, function, *arguments):
        return getattr(self.library, f"sorter_{function}")(ctypes.byref(self.bus), *arguments)

    def load_image(self, image):
        return self.call_driver("load_model", image, ctypes.c_size_t(len(image)))

    @contextmanager
    def attach_core(self, design=None):
        """Attach an empty core to the driver's bus. Count writes, since ctypes hides exceptions."""
        self.writes_started = self.writes_finished = 0

        def write(_, address, value):
            self.writes_started += 1
            circuit.port.write(address, [value])
            self.writes_finished += 1

        options = {"hardware": self.plan.hardware, "simulator": "icarus"}
        with SimulatedCircuit(design or self.plan.design, **options) as circuit:
            self.bus = Bus(
                None, READ(lambda _, offset: int(circuit.port.read(offset)[0])), WRITE(write)
            )
            yield circuit
        assert self.writes_started == self.writes_finished


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return DriverKit("colour", tmp_path_factory.mktemp("video"))


@pytest.fixture(scope="module")
def pattern(tmp_path_factory):
    return DriverKit("samples in beats", tmp_path_factory.mktemp("pattern"))


def test_driver_loads_model_sets_size_and_reads_counts_and_status(video):
    model, plan = video.model, video.plan
    image = make_random_image(plan.design, (6, 11), np.random.default_rng(0))
    with video.attach_core() as circuit:
        assert video.call_driver("check") == OK
        assert video.load_image(video.image + b"\xff" * 7) == OK
        for size in (21, 9), (20, 10), (0, 6):
            assert video.call_driver("set_frame_size", *size) == OUT_OF_RANGE
        assert video.call_driver("set_frame_size", 11, 6) == OK
        assert circuit.registers.read_frame_size() == (11, 6)

        assert_same_scan(circuit, model, image)
        counts, labels = (WORD * 5)(), model.winner(model.scan(image))
        assert video.call_driver("read_counts", counts) == OK
        assert list(counts) == [1, *((labels == label).sum() for label in (255, 0, 1, 2))]

        circuit.port.stream_beats(beats.encode_frames(plan, image[None])[1:11], 0)
        assert video.call_driver("take_status") == Status.MISSING_START
        assert video.call_driver("take_status") == 0


def test_driver_loads_counts_then_weights_into_pattern_core(pattern):
    samples = make_random_samples(ROW, 12, np.random.default_rng(0))
    bleached, fitted = (
        make_export_model(ROW, 1),
        make_export_model(ROW.replace(table_kind="weights"), 2),
    )
    bleached.bleach = 4
    with pattern.attach_core() as circuit:
        for model in bleached, fitted:
            assert pattern.load_image(encode_model_image(model, pattern.plan)) == OK
            assert_same_scan(circuit, model, samples)


def patch_image(image, offset, value):
    words = np.frombuffer(image, "<u4").copy()
    words[offset] = value
    words[-1] = zlib.crc32(words[:-1].tobytes())
    return words.tobytes()


def test_invalid_image_is_rejected_before_any_write(video, pattern):
    good = video.image
    counts = make_export_model(video.plan.design.replace(table_kind="counts"))
    cases = [
        *((good[:size], DAMAGED_IMAGE) for size in (0, 3, 12, 16, len(good) - 1)),
        (good[:99] + bytes([good[99] ^ 1]) + good[100:], DAMAGED_IMAGE),
        *((patch_image(good, 2, length), DAMAGED_IMAGE) for length in (0, 1, 2**32 - 1)),
        (patch_image(good, 4, 2**32 - 1), DAMAGED_IMAGE),
        (patch_image(good, 3, Register.DESIGN), OUT_OF_RANGE),
        (encode_model_image(counts, video.plan), OUT_OF_RANGE),
        (pattern.image, OTHER_DESIGN),
    ]
    with video.attach_core():
        assert [video.load_image(image) for image, _ in cases] == [code for _, code in cases]
        assert not video.writes_started
    with video.attach_core(Design((1, 1))):
        assert video.call_driver("check") == video.load_image(good) == OTHER_DESIGN
        assert not video.writes_started


def test_null_callbacks_use_memory_mapped_context(video):
    window = (WORD * 1024)()
    video.bus = Bus(ctypes.addressof(window))
    assert video.call_driver("set_frame_size", 11, 6) == OK
    assert window[Register.WIDTH // 4] == video.call_driver("read", Register.WIDTH) == 11


def test_manual_c_example_compiles(video):
    page = (Path(__file__).parents[3] / "docs/integration.md").read_text("utf-8")
    (video.directory / "start.c").write_text(page.split("```c\n")[1].split("```")[0])
    assert run_command(video.directory, "cc", *STRICT, "-c", "start.c") == (0, "")


def test_constant_tables_driver_omits_load_model(tmp_path):
    design, hardware = CASES["constant tables"]
    export_core(make_export_model(design), tmp_path, hardware, "sorter")
    assert run_command(tmp_path, "cc", *STRICT, "-c", "sorter_driver.c") == (0, "")
    assert "load_model" not in (tmp_path / "sorter_driver.h").read_text()


@pytest.mark.parametrize("kind", ["video", "pattern"])
def test_system_rdl_matches_core_registers(kind, request):
    kit, compiler = request.getfixturevalue(kind), RDLCompiler()
    compiler.compile_file(kit.directory / "sorter_regs.rdl")
    registers = {
        item.absolute_address: item for item in compiler.elaborate().top.registers(unroll=True)
    }
    expected = {
        register + 4 * index: (register.name, item.writable)
        for register, item in describe_registers(kit.plan).items()
        for index in range(item.count)
    }
    assert {
        offset: (item.inst_name, item.has_sw_writable) for offset, item in registers.items()
    } == expected
    assert {item.inst_name: 1 << item.lsb for item in registers[Register.STATUS].fields()} == {
        flag.name: flag.value for flag in Status
    }
    with kit.attach_core() as circuit:
        (identity,) = registers[Register.DESIGN].fields()
        assert circuit.port.read(Register.DESIGN)[0] == identity.get_property("reset")
        for address, register in registers.items():
            assert not int(circuit.port.read(address)[0]) >> register.fields()[-1].msb + 1


def test_export_without_inspection_omits_counts(tmp_path):
    design, hardware = CASES["colour"]
    model, hardware = make_export_model(design), hardware.replace(inspection=False)
    with pytest.raises(InputError, match="has offsets"):
        export_core(model, tmp_path, hardware, "sorter")
    model.offsets = [0] * design.class_count
    export_core(model, tmp_path, hardware, "sorter")
    assert run_command(tmp_path, "cc", *STRICT, "-c", "sorter_driver.c") == (0, "")
    assert "read_counts" not in (tmp_path / "sorter_driver.h").read_text()
    assert "PASS" in run_exported_bench(tmp_path)[1]
