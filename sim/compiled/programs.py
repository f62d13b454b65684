"""A circuit's machine code, compiled once for each distinct circuit and cached."""

import ctypes
import hashlib
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import llvmlite.binding as llvm
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from ...golden.engine import Engine
from ...golden.storage.serialization import serialize_circuit
from ...hdl.plan import CorePlan
from ...support.progress import Progress
from ...support.tools import get_cache_directory
from .waveforms import Probe

State = NDArray[np.uint64]
_PACKAGES = ("ramscan.golden", "ramscan.hdl", "ramscan.boards", "ramscan.sim")


class Program:
    """`clock(state.ctypes.data)` advances a state by one rising edge; see `Translation`."""

    def __init__(self, archive: bytes) -> None:
        with ZipFile(BytesIO(archive)) as zip_file:
            code, self._initial, layout = map(zip_file.read, ("code", "state", "layout"))
        self.offsets, probes = json.loads(layout)
        self.probes = [Probe(*probe) for probe in probes]
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _create_target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        address = self._engine.get_function_address("clock")
        self.clock: Callable[[int], None] = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)

    def power_up(self) -> State:
        return np.frombuffer(self._initial, np.uint64).copy()


def load_core_program(
    plan: CorePlan,
    model: Engine | None,
    first_ports: Sequence[str],
    progress: Progress | None = None,
    *,
    probed: bool = False,
    surround: Callable[[Any], Any] = lambda core: core,
    description: str = "",
) -> Program:
    """Load or compile the program of `surround(core)`, which `description` identifies.

    Its state starts with `first_ports`. Unless its tables are constants, the core starts empty, so
    that retraining needs no build. Elaboration is slow too, so the cache key is made from the
    settings and ramscan's own source.
    """
    model = model if plan.hardware.constant_tables else None
    tables = model.read_tables().tobytes() if model else b""
    settings = serialize_circuit(plan.design), plan.hardware, first_ports, probed, description
    tools = version("amaranth"), version("llvmlite"), _get_host_cpu()
    key = b"\0".join([repr((settings, tools)).encode(), tables, *_read_sources()])
    path = get_cache_directory() / f"{hashlib.sha256(key).hexdigest()[:32]}.zip"
    with FileLock(f"{path}.lock"):
        # The archive's checksums stop corrupt code, which would crash the process, from loading.
        with suppress(FileNotFoundError, BadZipFile, EOFError, KeyError, zlib.error):
            return Program(path.read_bytes())
        from ...hdl.core.factory import make_core
        from ...hdl.export.verilog import add_clock_domain

        if progress:
            progress("Compiling the circuit, once for this design", 0, None)
        top, ports = add_clock_domain(surround(make_core(plan, model)))
        path.write_bytes(archive := compile_design(top, dict.fromkeys(first_ports) | ports, probed))
    return Program(archive)


def compile_design(top: Any, ports: Mapping[str, Any], probed: bool = False) -> bytes:
    """Compile `top`, any design with one clock, to the archive of a `Program`."""
    from .netlist import translate_design

    translation, machine = translate_design(top, ports, probed), _create_target_machine()
    module = llvm.parse_assembly(translation.module_ir, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    options = llvm.create_pipeline_tuning_options(2)
    options.slp_vectorization = True
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    with ZipFile(archive := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as zip_file:
        zip_file.writestr("code", machine.emit_object(module))
        zip_file.writestr("state", translation.state)
        zip_file.writestr("layout", json.dumps([translation.offsets, translation.probes]))
    return archive.getvalue()


@cache
def _get_host_cpu() -> tuple[str, str, str]:
    host = llvm.get_host_cpu_features()
    # LLVM 22 gets some vectors of single bits wrong in AVX-512's mask registers.
    features = ",".join(
        ("+" if is_supported and not name.startswith(("avx512", "avx10")) else "-") + name
        for name, is_supported in sorted(host.items())
    )
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _create_target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = _get_host_cpu()
    return llvm.Target.from_triple(triple).create_target_machine(name, features, jit=True)


@cache
def _read_sources() -> list[bytes]:
    """Read every source file that a circuit could depend on, recursively."""
    roots = (Path(str(files(package))) for package in _PACKAGES)
    return [source.read_bytes() for root in roots for source in sorted(root.rglob("*.py"))]
