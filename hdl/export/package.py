"""Writes the files that integrate a model's core into a user's design."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from ...golden.engine import Engine, Model, get_model
from ...golden.settings.hardware import Hardware
from ...support.errors import InputError
from ...support.files import stage_directory
from ..core.base import CoreBase
from ..core.factory import core_of, make_core
from .bare import render_bare_files
from .hierarchy import generate_verilog
from .manifest import Manifest
from .model_files import IMAGE_MAGIC, encode_model_image, format_memory_files
from .names import check_name
from .rendering import render_template
from .vectors import create_bench_vectors, format_hex_lines
from .verilog import list_core_ports

Directory = str | PathLike[str]


def export_core(
    model: Model,
    folder: Directory,
    hardware: Hardware | None = None,
    name: str = "ramscan_core",
    *,
    bare: bool = False,
    stages: int | None = None,
) -> list[Path]:
    """Write a model's core as Verilog, with its memory files, data sheet, bench and software kit.

    docs/integration.md lists the files. The same model always gives the same bytes.
    With `bare`, it writes a `BareCore` of `stages` pipeline stages, which takes no `hardware`.
    """
    if bare:
        if hardware and (options := hardware.get_explicit_options()):
            raise InputError(f"a bare core has no hardware options, but got {', '.join(options)}")
        return _write_files(folder, render_bare_files(get_model(model), name, stages))
    if stages is not None:
        raise InputError(f"stages={stages} applies only to a bare core")
    core = core_of(model, hardware)
    check_name(name, ["aclk", "aresetn", *(port for port, _, _ in list_core_ports(core))])
    kit = "regs.h", "regs.rdl", "driver.h", "driver.c"
    return _write_files(
        folder,
        {
            f"{name}.v": generate_verilog(core, name),
            **Manifest.from_plan(core.plan, name).format_json(),
            **{
                f"{name}_{kind}": render_template(kind, core, name, image_magic=IMAGE_MAGIC)
                for kind in kit
            },
            **_render_model_files(get_model(model), core, name),
        },
    )


def export_model(
    model: Model, core_folder: Directory, name: str | None = None, output: Directory | None = None
) -> list[Path]:
    """Update a core that `export_core` wrote with another `model` of its design.

    This writes the binary image, memory files, test bench and data sheet into `output`, by default
    `core_folder`. The Verilog is unchanged. `name` selects among several cores in `core_folder`.

    Raises:
        InputError: if that core cannot hold the model.
    """
    manifest, engine = Manifest.read(core_folder, name), get_model(model)
    core = make_core(manifest.create_plan(engine.design), engine)
    return _write_files(output or core_folder, _render_model_files(engine, core, manifest.name))


def render_data_sheet(core: CoreBase, name: str) -> str:
    """Return the Markdown page of the ports, registers and timing of `core`."""
    template = "video_sheet.md" if core.plan.design.input.is_image else "pattern_sheet.md"
    return render_template(template, core, name, intensity_range=core.intensity_range)


def _render_model_files(model: Engine, core: CoreBase, name: str) -> dict[str, str | bytes]:
    plan = core.plan
    vectors, memories = create_bench_vectors(model, plan), format_memory_files(model, plan, name)
    files: dict[str, str | bytes] = {
        f"{name}.md": render_data_sheet(core, name),
        f"{name}.core": render_template("fusesoc.core", core, name, memory_files=memories),
        f"{name}_tb.v": render_template("bench.v", core, name, vectors=vectors),
        f"{name}_input.hex": format_hex_lines(vectors.inputs),
        f"{name}_expected.hex": format_hex_lines(vectors.expected),
    }
    if not plan.hardware.constant_tables:
        files[f"{name}_model.bin"] = encode_model_image(model, plan)
    return files | memories


def _write_files(directory: Directory, contents: Mapping[str, str | bytes]) -> list[Path]:
    with stage_directory(directory) as staging:
        for file, data in contents.items():
            (staging / file).write_bytes(data.encode() if isinstance(data, str) else data)
    return [Path(directory) / file for file in contents]
