"""The output path of each frame, resolved before the scan starts."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path

from ...media.directories import AnyPath, image_files, list_subdirectories
from ...media.failures import Failures
from ...media.formats.opening import IMAGE_SUFFIXES, read_header
from ...media.formats.stored import ImageSource
from ...media.formats.video import VIDEO_CODECS
from ...media.results import LABEL_SUFFIXES
from ...media.tables import TABLE_SUFFIXES
from ...support.errors import InputError
from ...support.files import refuse_overwriting


class ScanPlan:
    """The images among `sources` and in their directories, and the paths of their results.

    Args:
        output: a `.png` or `.npy` file for one result, a video for all, a directory, or a `.csv` or
            `.json` file for the list of defects alone. None for only `defects` or `parts`.
        suffix: of the results in a directory.
        defects: a file for that list, beside the other results.
        parts: a `.csv` or `.json` file for the score and verdict of every frame.
        web: whether the frames are the strips of one unbounded image. A directory's files are
            then in natural sort order.

    Attributes:
        headers: of the images that can be opened.
        failures: an error message for each other image.
        errors: those messages, by image.
        results: a path for each frame of each image.
    """

    def __init__(
        self,
        sources: Iterable[AnyPath],
        output: AnyPath | None = None,
        suffix: str = ".png",
        *,
        defects: AnyPath | None = None,
        parts: AnyPath | None = None,
        web: bool = False,
    ) -> None:
        self.defects, self.parts = (None if x is None else Path(x) for x in (defects, parts))
        self.failures, self.web = Failures(), web
        self.errors: dict[Path, str] = {}
        self.images = _list_images(map(Path, sources), web)
        self.headers: dict[Path, ImageSource] = {}
        for image in self.images:
            with self.collect_errors(image):
                self.headers[image] = read_header(image)
        frame_counts = {image: header.length for image, header in self.headers.items()}
        self.frame_count = sum(frame_counts.values())
        self.suffix = suffix
        self.video: Path | None = None
        self.output_directory: Path | None = None
        self.results: dict[Path, list[Path]] = {}
        if output is not None:
            self._plan_results(Path(output), frame_counts)
        elif not self.defects and not self.parts:
            raise InputError("nothing to write; give `output=`, `parts=` or `defects=`")
        if self.defects and self.parts and self.defects.resolve() == self.parts.resolve():
            raise InputError(f"`parts=` and the list of defects both name {self.parts}")
        refuse_overwriting(self.outputs, filter(Path.exists, self.images))

    @property
    def outputs(self) -> set[Path]:
        """Every file that will be written."""
        return {*chain(*self.results.values()), *filter(None, [self.defects, self.parts])}

    @contextmanager
    def collect_errors(self, image: Path) -> Iterator[None]:
        """Record an input error of `image`. In a web it propagates: later strips would shift."""
        count = len(self.failures)
        with nullcontext() if self.web else self.failures.collect_errors():
            yield
        if len(self.failures) > count:
            self.errors[image] = self.failures[-1]

    def _plan_results(self, output: Path, frame_counts: dict[Path, int]) -> None:
        extension = "" if output.is_dir() else output.suffix.lower()
        self.video = output if extension in VIDEO_CODECS else None
        if extension in LABEL_SUFFIXES and (count := max(self.frame_count, len(self.images))) > 1:
            raise InputError(
                f"{output} can hold one result, but there are {count} images or frames; "
                "give `output=` a directory or a video"
            )
        if extension in TABLE_SUFFIXES:
            if self.defects:
                raise InputError(
                    f"`output=` and `defects=` both name a list: {output}, {self.defects}"
                )
            self.suffix, self.defects = extension, output
        elif self.video or extension in LABEL_SUFFIXES:
            self.output_directory, self.suffix = output.parent, extension
            self.results = {image: [output] * count for image, count in frame_counts.items()}
        elif extension in IMAGE_SUFFIXES or extension in (".npz", ".pdf", ".svg", ".txt", ".xlsx"):
            raise InputError(
                f"cannot write {output}: give `output=` a .png file, a .npy file or a directory, "
                f"a .csv or .json list of defects, or a video: {', '.join(VIDEO_CODECS)}"
            )
        else:
            self.output_directory = output
            self.results = {
                image: [output / (stem + self.suffix) for stem in stems]
                for image, stems in _choose_stems(frame_counts).items()
            }


def _choose_stems(frame_counts: dict[Path, int]) -> dict[Path, list[str]]:
    stems = {image: _format_frame_stems(image.stem, count) for image, count in frame_counts.items()}
    if collisions := _find_collisions(stems):
        root = os.path.commonpath([os.path.dirname(os.path.abspath(image)) for image in collisions])
        for image in collisions:
            parts = Path(os.path.relpath(image, root)).with_suffix("").parts
            stems[image] = _format_frame_stems(
                "-".join([*parts, image.suffix[1:]]), frame_counts[image]
            )
    if collisions := _find_collisions(stems):
        raise InputError(
            f"the results of {', '.join(map(str, collisions))} would share a name; rename one"
        )
    return stems


def _list_images(sources: Iterable[Path], web: bool) -> list[Path]:
    images: dict[str, Path] = {}
    for source in sources:
        files = image_files(source) if source.is_dir() else [source]
        if not files:
            advice = f"; for those in its subdirectories, give {source / '*'}" * bool(
                list_subdirectories(source)
            )
            raise InputError(f"the directory {source} has no images{advice}")
        if web:
            files.sort(key=_get_natural_sort_key)
            if duplicates := [file for file in files if os.path.abspath(file) in images]:
                raise InputError(
                    f"{duplicates[0]} is given twice, and a strip has one position in a web"
                )
        images |= {os.path.abspath(file): file for file in files}
    return list(images.values())


def _get_natural_sort_key(path: Path) -> list[str | int]:
    """Sort strip9 before strip10."""
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _format_frame_stems(stem: str, frame_count: int) -> list[str]:
    digits = len(str(frame_count - 1))
    return (
        [stem]
        if frame_count == 1
        else [f"{stem}-{frame:0{digits}}" for frame in range(frame_count)]
    )


def _find_collisions(stems: dict[Path, list[str]]) -> list[Path]:
    # Names that differ only in case are one file on macOS and Windows.
    use_counts = Counter(stem.casefold() for names in stems.values() for stem in names)
    return [
        image for image in stems if any(use_counts[stem.casefold()] > 1 for stem in stems[image])
    ]
