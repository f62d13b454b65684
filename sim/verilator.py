"""Builds a core for cocotb with Verilator, without compiling Verilator's own runtime each time."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from filelock import FileLock

from ..support.tools import get_cache_directory, run_program

# cocotb would make every signal visible, which stops Verilator from optimising any away.
_FLAGS = ["--no-public-flat-rw", "--output-split", "0", "--output-split-cfuncs", "500"]
_FLAGS += ["-CFLAGS", "-O1"]


def build_core(runner: Any, verilog: Path, build_dir: Path, **options: Any) -> None:
    """`runner.build` for a module named `core`."""
    ports = verilog.with_suffix(".vlt")
    header = re.search(r"(?s)module core ?\((.*?)\);", re.sub("//.*", "", verilog.read_text()))
    assert header
    names = re.findall(r"(\w+)\s*(?:,|$)", re.sub(r"\(\*.*\*\)", "", header[1]))
    visible = (f'public_flat_rw -module "core" -var "{name}"\n' for name in names)
    ports.write_text("`verilator_config\n" + "".join(visible))

    def run_build(*objects: Path) -> None:
        arguments = [*_FLAGS, *map(str, objects)]
        runner.build(sources=[ports, verilog], build_args=arguments, build_dir=build_dir, **options)

    installation = run_program("Verilator", ["verilator", "-V"], verilog.parent)
    name = hashlib.sha256(repr((installation, _FLAGS)).encode()).hexdigest()[:32]
    runtime = get_cache_directory() / f"verilator-{name}.zip"
    with FileLock(f"{runtime}.lock"):
        if not (objects := _extract_runtime(runtime, build_dir / "runtime")):
            run_build()
            with ZipFile(runtime, "w") as archive:
                for compiled in build_dir.glob("verilated*.o"):
                    archive.write(compiled, compiled.name)
            return
    # The makefile's list of the runtime's parts is emptied, and ours are linked instead.
    runner.env["GNUMAKEFLAGS"] = "VM_GLOBAL_FAST= VM_GLOBAL_SLOW="
    run_build(*objects)


def _extract_runtime(runtime: Path, directory: Path) -> list[Path]:
    with suppress(FileNotFoundError, BadZipFile), ZipFile(runtime) as archive:
        return [Path(archive.extract(name, directory)).absolute() for name in archive.namelist()]
    return []
