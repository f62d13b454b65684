"""Masks as class indices. docs/masks.md gives the rules."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from ...golden.arrays.labels import UNKNOWN, Labels
from ...golden.design import MAX_CLASSES
from ...golden.inspection.defect_lists import GOOD
from ...support.bit_depth import Pixels
from ...support.errors import InputError, prefix_errors
from ...support.progress import Progress, ignore_progress
from ..directories import AnyPath, normalize_unicode
from ..failures import Failures
from .annotations import BACKGROUND
from .defect_masks import (
    are_antialiased_binary,
    binarize_mask,
    choose_background,
    count_soft_values,
    find_canvas,
    resolve_grey_palette,
)
from .mask_values import (
    BLACK,
    COLOUR_FLAG,
    MINUS_ONE,
    TRANSPARENT,
    WHITE,
    Mask,
    count_values,
    find_blends,
    format_value,
    parse_value,
    read_mask_values,
)
from .pairing import MaskSource, open_mask

Value = int | str  # an integer in a mask, or a colour such as "#ff0000" or "red"


def read_mask(
    path: AnyPath, classes: Sequence[Value] | None = None, unpainted: Value | None = None
) -> Labels:
    """Read a mask as (rows, columns) of class indices, with `UNKNOWN` where it is unpainted.

    Integers are unchanged. Colours, and a mask of only 0 and 255, are indexed from 0 in order.
    `classes` lists each class's integer or colour instead, and leaves the rest unpainted.
    `unpainted` is a value that is no class, or "none".
    """
    return read_masks([path], classes, unpainted)[0]


def read_masks(
    paths: Iterable[AnyPath], classes: Sequence[Value] | None = None, unpainted: Value | None = None
) -> list[Labels]:
    """Apply `read_mask` to masks in all of which a value means the same class."""
    named = None if classes is None else {str(index): item for index, item in enumerate(classes)}
    masks = MaskSet([open_mask(Path(path)) for path in paths], named, unpainted)
    values = masks.classes.values()
    keeps_values = named is None and all(value < UNKNOWN for value in values)
    indices = {value: value if keeps_values else index for index, value in enumerate(values)}
    return [masks.read_labels(source, indices) for source in masks.sources]


class MaskSet:
    """Masks that share their classes. It scans them all, and then reads one at a time.

    With `failures`, a bad mask is noted there and left out. With `defects`, unless classes are
    `named`, every mask is reduced to the values 0 for the good surface and 255 for any defect.

    Attributes:
        classes: each class's value, by its name.
        areas: the pixels of each value.
        present: the values in each mask.
        label_values: the value of each label in JSON annotations.
        is_binarized: whether the masks were reduced to 0 and 255.
        remarks: how ambiguous input was interpreted.
    """

    def __init__(
        self,
        sources: Iterable[MaskSource],
        named: Mapping[str, Value] | None = None,
        unpainted: Value | None = None,
        progress: Progress = ignore_progress,
        failures: Failures | None = None,
        defects: bool = False,
    ) -> None:
        self.sources = list(sources)
        annotations = [source.annotation for source in self.sources if source.annotation]
        labels = sorted({label for annotation in annotations for label in annotation.labels})
        self.label_values = {label: value for value, label in enumerate(labels, 1)}
        self.label_values |= {BACKGROUND: BLACK} if annotations else {}
        named = {name: self.label_values.get(str(x), x) for name, x in (named or {}).items()}
        unpainted = self.label_values.get(str(unpainted), unpainted)
        self.classes = {normalize_unicode(name): parse_value(item) for name, item in named.items()}
        for value, use_count in Counter(self.classes.values()).items():
            if use_count > 1:
                raise InputError(f"`classes=` repeats {format_value(value)}")
        self.areas: Counter[int] = Counter()
        self.present: dict[MaskSource, set[int]] = {}
        self.remarks: list[str] = []
        # Naming a class by a colour asks for an indexed image's colours, not its indices.
        self._by_colour = any(map(_is_colour, named.values()))
        self._indices_by_colour: dict[int, set[int]] = {}
        self.is_binarized = False
        self._background, self._unpainted_values = BLACK, set[int]()
        solid_values: set[int] = set()
        canvases: list[int | None] = []
        soft_counts: list[int | None] = []
        shaded: dict[MaskSource, InputError] = {}
        collect_errors = nullcontext if failures is None else failures.collect_errors

        def scan_masks(inspect: Callable[[MaskSource, Mask, dict[int, int]], None]) -> None:
            sources = list(self.present) if self.is_binarized else self.sources
            self.areas, self.present = Counter(), {}
            for index, source in enumerate(sources):
                progress("Reading masks", index, len(sources))
                with collect_errors():
                    mask = self._read_source(source)
                    inspect(source, mask, areas := count_values(mask.values))
                    self.areas.update(areas)
                    self.present[source] = set(areas)
            progress("Reading masks", len(sources), len(sources))

        def inspect_values(source: MaskSource, mask: Mask, areas: dict[int, int]) -> None:
            if named:
                return
            if defects:
                canvases.append(find_canvas(mask.values, areas))
                return
            if None not in soft_counts[-1:]:
                is_grey = mask.layers is not None
                soft_counts.append(count_soft_values(mask.values, areas) if is_grey else None)
            with prefix_errors(str(source)):
                self._check_palette(mask, set(areas))
            try:
                with prefix_errors(str(source)):
                    solid_values.update(set(areas) - find_blends(mask, set(areas)))
            except InputError as error:  # it stands unless all the masks prove to be binary
                shaded[source] = error

        self._resolves_palettes = defects and not named
        scan_masks(inspect_values)
        if named:
            if others := set(self.areas) - {*self.classes.values(), TRANSPARENT, MINUS_ONE}:
                self.remarks.append(
                    f"Left out what `classes=` does not name: {_format_values(others)}"
                )
        elif defects or (unpainted is None and are_antialiased_binary(soft_counts)):
            self._plan_binarization(canvases, unpainted)
            scan_masks(lambda *_: None)
            self.classes = {format_value(x): x for x in (BLACK, WHITE) if self.areas[x]}
        else:
            for source, error in shaded.items():
                with collect_errors():
                    del self.present[source]
                    raise error
            self._find_classes(solid_values, unpainted)
            label_names = {value: label for label, value in self.label_values.items()}
            self.classes = {label_names.get(x, name): x for name, x in self.classes.items()}

    def read_labels(self, source: MaskSource, indices: Mapping[int, int]) -> Labels:
        """Read one mask, and map each value to its class index in `indices`."""
        values = self._read_source(source).values
        labels = np.full(values.shape, UNKNOWN, np.uint8)
        for value in self.present[source] & set(indices):
            labels[values == value] = indices[value]
        return labels

    def _read_source(self, source: MaskSource) -> Mask:
        if source.annotation:
            with prefix_errors(str(source)):
                values = source.annotation.draw_shapes(self.label_values)
            if self.is_binarized:
                good = [BLACK] + [x for key, x in self.label_values.items() if key.lower() == GOOD]
                is_unpainted = np.isin(values, [MINUS_ONE, *self._unpainted_values])
                values = np.select([is_unpainted, np.isin(values, good)], [MINUS_ONE, BLACK], WHITE)
            return Mask(values)
        mask = self._read_file(source.files[0])
        for path in source.files[1:]:
            part = self._read_file(path).values
            if part.shape != mask.values.shape:
                raise InputError(f"{path} and {source} are masks of one image, but differ in size")
            is_empty = np.isin(part, [BLACK, TRANSPARENT, MINUS_ONE])
            mask = Mask(np.where(is_empty, mask.values, part), mask.palette)
        return mask

    def _read_file(self, path: Path) -> Mask:
        mask = read_mask_values(path)
        if self._resolves_palettes:
            mask = resolve_grey_palette(mask)
        if self._by_colour and mask.palette is not None:
            return mask.apply_palette()
        if self.is_binarized:
            return Mask(binarize_mask(mask, self._background, self._unpainted_values))
        return mask

    def _plan_binarization(self, canvases: list[int | None], unpainted: Value | None) -> None:
        if unpainted is None:
            # Beside the class indices 0 and 1, 255 keeps its usual meaning.
            has_void = any({1, WHITE} <= values for values in self.present.values())
            if has_void and set(self.areas) <= {BLACK, 1, WHITE}:
                self._unpainted_values = {WHITE}
                self.remarks.append('Took 255 as unpainted; `unpainted="none"` makes it a defect')
        elif not is_none(unpainted):
            self._unpainted_values = {parse_value(unpainted)}
        areas = Counter({x: n for x, n in self.areas.items() if x not in self._unpainted_values})
        self._background, self.is_binarized = choose_background(areas, canvases), True
        defect_values = set(areas) - {self._background, TRANSPARENT, MINUS_ONE}
        if not self.label_values and (self._background != BLACK or len(defect_values) > 1):
            is_transparent = self._background == TRANSPARENT
            name = "transparency" if is_transparent else format_value(self._background)
            self.remarks.append(
                f"Took the masks' {name} as the background and all other values as one class, "
                "with antialiased edges cut at half; `classes={NAME: VALUE}` overrides this"
            )

    def _check_palette(self, mask: Mask, present: set[int]) -> None:
        """Refuse palettes that index a colour differently, as editors may save them."""
        if mask.palette is None:
            return
        colour_indices: dict[int, set[int]] = {}
        for index in present - {TRANSPARENT}:
            colour_indices.setdefault(int(mask.palette[index]), set()).add(index)
        for colour, indices in colour_indices.items():
            for earlier in self._indices_by_colour.get(colour, set()) - indices:
                if earlier >= len(mask.palette) or mask.palette[earlier] != colour:
                    raise InputError(
                        f"its palette gives {format_value(colour)} index {min(indices)}, and an "
                        f"earlier mask's gives it {earlier}; give `classes={{NAME: COLOUR}}`"
                    )
            self._indices_by_colour.setdefault(colour, set()).update(indices)

    def _find_classes(self, solid_values: set[int], unpainted: Value | None) -> None:
        if blended := sum(area for value, area in self.areas.items() if value not in solid_values):
            self.remarks.append(f"Left out {blended:,} blended pixels at the edges of strokes")
        values = solid_values - {TRANSPARENT, MINUS_ONE}
        has_colours = any(value >= COLOUR_FLAG for value in values)
        is_pair = values == {BLACK, WHITE} or (has_colours and len(values) == 2)
        is_layer = TRANSPARENT in solid_values and not self._indices_by_colour
        if TRANSPARENT in solid_values and not is_layer:
            self.remarks.append("Took the palette's transparent entries as unpainted")
        white_is_value = is_layer or (is_pair and MINUS_ONE not in solid_values)
        if is_none(unpainted):
            white_is_value = True
        elif unpainted is not None:
            blank = parse_value(unpainted)
            indices = self._indices_by_colour.get(blank) if _is_colour(unpainted) else None
            values -= indices or {blank}
            white_is_value |= has_colours
        if WHITE in values and not white_is_value:
            values.remove(WHITE)
            if unpainted is None:
                self.remarks.append(
                    f"Took {'white' if has_colours else WHITE} as unpainted; "
                    '`unpainted="none"` makes it a class'
                )
        if unpainted is None and len(values) > 2 and TRANSPARENT not in solid_values:
            self._remark_on_canvas(values, has_colours, has_blank=values != solid_values)
        if len(values) > MAX_CLASSES:
            raise InputError(
                f"the masks have {len(values):,} values, past the limit of {MAX_CLASSES} classes; "
                "use one flat colour for each, or select some with `classes={NAME: COLOUR}`"
            )
        self.classes = {format_value(value): value for value in sorted(values)}

    def _remark_on_canvas(self, values: set[int], has_colours: bool, has_blank: bool) -> None:
        largest = max(values, key=self.areas.__getitem__)
        if BLACK in values and (not has_blank or largest == BLACK):
            canvas, name = BLACK, "black" if has_colours else "0"
        elif has_colours and not has_blank:
            canvas, name = largest, format_value(largest)
        else:
            return
        literal = f'"{format_value(canvas)}"' if canvas >= COLOUR_FLAG else canvas
        self.remarks.append(
            f"Took {name} as a class; if it is no class, give `unpainted={literal}`"
        )


def require_same_size(mask: Path | MaskSource, labels: Labels, image: Path, pixels: Pixels) -> None:
    if labels.shape != pixels.shape[:2]:
        sizes = [f"{item.shape[0]}x{item.shape[1]}" for item in (labels, pixels)]
        raise InputError(f"{mask} is {sizes[0]}, but {image} is {sizes[1]} (rows x columns)")


def is_none(unpainted: Value | None) -> bool:
    return isinstance(unpainted, str) and unpainted.lower() == "none"


def _is_colour(value: Value) -> bool:
    return not str(value).strip().removeprefix("-").isdecimal()


def _format_values(values: set[int]) -> str:
    names = [format_value(value) for value in sorted(values)]
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
