"""Model files: one `.npz` without pickles. docs/designs.md gives the format."""

import json
import zipfile
import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from tokenize import TokenError

import numpy as np

from ...support.errors import InputError
from ...support.files import stage_file
from ...support.validation import parse_dataclass
from ..arrays.intensity import IntensityRange
from ..arrays.tables import check_tables
from ..design import MAX_TABLE_COUNTERS, Design
from ..engine import Engine
from ..learned_settings import LEARNED_SETTINGS
from ..settings.hardware import Hardware

FORMAT_VERSION = 3
_MAX_UNPACKED_BYTES = 2 * MAX_TABLE_COUNTERS + (1 << 24)
# What zipfile, zlib, json and NumPy's header parser raise on corrupt data.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile, zlib.error, TokenError, SyntaxError,
    ValueError, TypeError, KeyError, EOFError, OSError, RuntimeError, MemoryError,
)  # fmt: skip


def write_model(path: str | PathLike[str], model: Engine, notes: str = "") -> None:
    """Write `model` atomically. `notes` is an estimator's metadata."""
    design, settings = model.design, model.design.as_dict()
    del settings["table_kind"]  # it is stored beside the tables
    mapping = np.full((design.tuple_count, design.tuple_size), -1, np.int32)
    for row, members in zip(mapping, settings.pop("mapping"), strict=True):
        row[: len(members)] = members
    span = model.intensity_range
    intensity_range = [span.low, span.high, span.full_scale] if span else []
    with stage_file(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(
            file,
            format_version=FORMAT_VERSION,
            design=json.dumps(settings),
            hardware=json.dumps(model.hardware.get_explicit_options()),
            mapping=mapping,
            tables=check_tables(design, model.read_tables()),
            table_kind=design.table_kind,
            notes=notes,
            intensity_range=np.array(intensity_range, np.float64),
            **{name: getattr(model, name) for name in LEARNED_SETTINGS},
        )


def read_model[Model: Engine](
    path: str | PathLike[str], create_engine: Callable[[Design], Model]
) -> Model:
    """Load the file's model into the engine that `create_engine` returns for its design."""
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
                version = int(stored["format_version"])
                if 1 <= version <= FORMAT_VERSION:
                    return _parse_archive(stored, version, create_engine)
        except _CORRUPTION_ERRORS as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{path} is damaged or is not a ramscan model: {cause}") from None
    raise InputError(
        f"{path} has model format version {version}, and this ramscan reads versions up to "
        f"{FORMAT_VERSION}; upgrade ramscan"
    )


def read_notes(path: str | PathLike[str]) -> str:
    """Return the `notes` of a file that `read_model` has accepted."""
    with np.load(path) as stored:
        return str(stored.get("notes", ""))


def _parse_archive[Model: Engine](
    stored: np.lib.npyio.NpzFile, version: int, create_engine: Callable[[Design], Model]
) -> Model:
    assert stored.zip is not None
    if sum(member.file_size for member in stored.zip.infolist()) > _MAX_UNPACKED_BYTES:
        raise InputError(f"its tables are past the limit of {MAX_TABLE_COUNTERS:,} counters")
    mapping = [[index for index in row if index != -1] for row in stored["mapping"].tolist()]
    settings = json.loads(str(stored["design"])) | {"mapping": mapping}
    settings["table_kind"] = str(stored["table_kind"])
    model = create_engine(parse_dataclass(Design, "design", settings))
    model.load_tables(stored["tables"])
    for name in ("bleach", "reject") if version == 1 else LEARNED_SETTINGS:
        setattr(model, name, stored[name].tolist())
    if version > 1:
        model.hardware = parse_dataclass(Hardware, "hardware", json.loads(str(stored["hardware"])))
    if version > 2 and stored["intensity_range"].size:
        model.intensity_range = IntensityRange(*stored["intensity_range"].tolist())
    return model
