"""The configuration of a discriminator, from which the model and the circuit derive every width."""

import copy
import dataclasses
import math
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, GetPydanticSchema, PlainValidator
from pydantic_core.core_schema import nullable_schema

from ..support.checks import check_integer
from ..support.errors import InputError
from ..support.validation import (
    BOOLEAN,
    require_integer,
    require_name,
    require_settings,
    settings_class,
)
from .inputs import FeatureInput, ImageInput
from .settings.encoder import MAX_PLANES, Encoder, parse_encoder
from .settings.features import Features
from .settings.feedback import Feedback
from .settings.mapping import Tuples, check_mapping, draw_random_mapping
from .settings.pooling import Pooling
from .settings.regression import Regression
from .settings.variation import Variation, parse_variation
from .storage.serialization import compute_fingerprint, serialize_design

MAX_WINDOW_PIXELS = 1 << 15
MAX_WINDOW_BITS = 1 << 18
MAX_TUPLE_SIZE = 16
MAX_COUNTER_BITS = 16
MAX_CLASSES = 64
MAX_TABLE_COUNTERS = 1 << 28
MAX_FITTED_COUNTERS = 1 << 23
MAX_RESPONSE_BITS = 31
TABLE_KINDS = "counts", "log_counts", "weights"

OTHER = "other"


def _parse_window(window: Any) -> Any:
    if isinstance(window, str) and (size := re.fullmatch(r"(\d+) *[xX\u00d7] *(\d+)", window)):
        window = [*map(int, size.groups())]
    if not isinstance(window, list) or len(window) != 2:
        raise InputError(f"window must be (rows, columns), not {reprlib.repr(window)}")
    return window


def _check_nested_lists(mapping: Any) -> Any:
    if not isinstance(mapping, list) or not all(isinstance(row, list) for row in mapping):
        raise InputError("mapping must be a list of lists of input indices")
    return mapping


def _parse_classes(classes: Any) -> int | tuple[str, ...]:
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        return check_integer("classes, unless it is a list of names,", classes, 1, MAX_CLASSES)
    names = list(classes)
    check_integer("the number of classes", len(names), 1, MAX_CLASSES)
    for name in names:
        if not isinstance(name, str) or not name:
            raise InputError(f"names in classes must be text and not empty, not {name!r}")
        if names.count(name) > 1:
            raise InputError(f"classes has the name {name!r} twice")
    return tuple(map(str, names))


_UNSET: Any = None  # until __post_init__ fills it in
_OR_NONE = GetPydanticSchema(lambda source, handler: nullable_schema(handler(source)))
_Side = Annotated[int, require_integer(1, MAX_WINDOW_PIXELS, "a window side")]
_Input = Annotated[int, require_integer(0, 2 * MAX_WINDOW_BITS, "a mapping's input")]


@settings_class
class Design:
    """Everything that decides results. Frozen and validated; see docs/designs.md.

    Args:
        window: (rows, columns), or text such as "24x24".
        tuple_size: inputs per RAM, 1 to 16. By default 8, or the longest explicit tuple.
        counter_bits: bits per counter, 1 to 16. Counters saturate.
        classes: a count, 1 to 64, or the classes' names.
        seed: seeds the random mapping.
        mapping: explicit tuples of input indices, instead of the seed. An input's index is
            (plane * rows + row) * columns + column.
            A tuple's first member is its address's low bit.
        encoder: None for images of bits, or an `Encoder`, its kind, its settings or a list.
        feedback: None, "settle", "carry", or a `Feedback` or its settings.
        planes: with no encoder, the bits in a pixel. Images with several are shaped
            (rows, columns, planes).
        pooling: None, or a `Pooling` or its settings.
        table_kind: what `fit` makes: "counts", "log_counts" or "weights".
        rams: the tuple count. Inputs may then be shared or unused; otherwise each is used once.
        other: adds a last class, for open-set rejection. Its label is `UNKNOWN`.
        variation: the data augmentation for fitting weights: a `Variation` or its settings.
            None is the default augmentation, and "none" disables it.
        features: for feature vectors instead of images, their `Features`, as `RamClassifier` sets.
        per_class: tuple t belongs to class `t % class_count` alone. It needs features and weights.
        regression: None, or a `Regression` or its settings. It needs features, weights and 1 class.

    Raises:
        InputError: if a value is invalid.
    """

    window: Annotated[tuple[_Side, _Side], BeforeValidator(_parse_window)]
    tuple_size: Annotated[int, require_integer(1, MAX_TUPLE_SIZE), _OR_NONE] = _UNSET
    counter_bits: Annotated[int, require_integer(1, MAX_COUNTER_BITS)] = 1
    classes: Annotated[int | tuple[str, ...], PlainValidator(_parse_classes)] = 2
    seed: Annotated[int, require_integer(0, 2**64 - 1), _OR_NONE] = field(default=0, compare=False)
    mapping: Annotated[
        tuple[tuple[_Input, ...], ...], BeforeValidator(_check_nested_lists), _OR_NONE
    ] = field(default=_UNSET, repr=False)
    encoder: Annotated[Encoder, PlainValidator(parse_encoder)] | None = None
    feedback: Annotated[Feedback | None, require_settings(Feedback, "feedback", "mode")] = None
    planes: Annotated[int, require_integer(1, MAX_PLANES)] = 1
    pooling: Annotated[Pooling | None, require_settings(Pooling, "pooling")] = None
    table_kind: Annotated[str, require_name("table kind", TABLE_KINDS)] = "counts"
    rams: Annotated[int, require_integer(1, MAX_WINDOW_PIXELS)] | None = None
    other: Annotated[bool, BOOLEAN] = False
    variation: Annotated[Variation | None, PlainValidator(parse_variation)] = None
    features: Annotated[Features | None, require_settings(Features, "features")] = None
    per_class: Annotated[bool, BOOLEAN] = False
    regression: Annotated[Regression | None, require_settings(Regression, "regression")] = None

    if TYPE_CHECKING:  # the arguments accept more types than the fields store

        def __init__(
            self,
            window: Iterable[int] | str,
            tuple_size: int | None = None,
            counter_bits: int = 1,
            classes: int | Iterable[str] = 2,
            seed: int | None = None,
            mapping: Iterable[Iterable[int]] | None = None,
            encoder: Encoder | str | Mapping[str, Any] | Sequence[Any] | None = None,
            feedback: Feedback | str | Mapping[str, Any] | None = None,
            planes: int = 1,
            pooling: Pooling | Mapping[str, Any] | None = None,
            table_kind: str = "counts",
            rams: int | None = None,
            other: bool = False,
            variation: Variation | str | Mapping[str, Any] | None = None,
            features: Features | Mapping[str, Any] | None = None,
            per_class: bool = False,
            regression: Regression | Mapping[str, Any] | None = None,
        ) -> None: ...

    def __post_init__(self) -> None:
        _check_stages(self)
        longest = max(map(len, self.mapping or [()]))
        tuple_size = self.tuple_size or check_integer("tuple_size", longest or 8, 1, MAX_TUPLE_SIZE)
        if longest > tuple_size:
            raise InputError(f"mapping has a tuple of {longest}, but tuple_size is {tuple_size}")
        vars(self).update(tuple_size=tuple_size, seed=self.seed or 0)
        if self.mapping is None:
            vars(self)["mapping"] = _draw_mapping(self)
        else:  # requiring each input once catches typing errors
            groups = () if self.rams or self.per_class else _group_inputs(self)
            check_mapping(self.mapping, self.input_count, list(chain(*groups)))
        _check_sizes(self)

    def replace(self, **changes: Any) -> Design:
        """Return a copy with the arguments in `changes`.

        A mapping that the seed generated is drawn again for the new inputs. Any other mapping is
        kept, unless `changes` has a seed.
        """
        if "mapping" in changes:
            return dataclasses.replace(self, **changes)
        if "seed" in changes or self.mapping == _draw_mapping(self):
            return self.replace(**changes, mapping=None)
        if self.rams and Design(changes.get("window", self.window)).window != self.window:
            raise InputError("a new window changes the input indices; give a mapping or a seed too")
        return dataclasses.replace(self, **changes)

    def with_thresholds(self, thresholds: Iterable[int]) -> Design:
        """Return this design with the fitted `thresholds` in its encoder or features."""
        if not self.input.threshold_count:
            return self
        filled, filled_input = copy.copy(self), self.input.with_thresholds(thresholds)
        vars(filled).update(vars(filled_input), input=filled_input)
        return filled

    def as_dict(self) -> dict[str, Any]:
        """Return plain data from which `Design(**data)` rebuilds this design."""
        return serialize_design(self)

    @property
    def fingerprint(self) -> int:
        """32 bits that distinguish designs which give different results from the same tables."""
        return compute_fingerprint(self)

    @cached_property
    def input(self) -> ImageInput | FeatureInput:
        if self.features:
            return FeatureInput(self.features)
        return ImageInput(self.window, self.encoder, self.planes, self.pooling)

    @property
    def stride(self) -> int:
        """Pixels from one result to the next."""
        return self.pooling.stride if self.pooling else 1

    @property
    def pooled_side(self) -> int:
        """Side of the square of windows whose responses are summed into one result."""
        return self.pooling.side if self.pooling else 1

    @property
    def pooled_windows(self) -> int:
        return self.pooled_side**2

    @property
    def has_counts(self) -> bool:
        """Only counts can be incremented and bleached, and rank relative to their maxima."""
        return self.table_kind == "counts"

    @property
    def bar_bits(self) -> int:
        """Length of each class's full bar in the feedback histogram; 0 without feedback."""
        return self.input.bit_count // self.class_count if self.feedback else 0

    @property
    def input_count(self) -> int:
        """Number of bits that the mapping can address: the pattern's, then each class's bar."""
        return self.input.bit_count + self.class_count * self.bar_bits

    def locate_window_input(self, index: int) -> tuple[int, int, int] | None:
        """Return the (plane, row, column) of input `index`, or None if it is a bar's."""
        plane, pixel = divmod(index, math.prod(self.window))
        return (plane, *divmod(pixel, self.window[1])) if plane < self.input.plane_count else None

    def locate_bar_input(self, index: int) -> tuple[int, int] | None:
        """Return (i, k) if input `index` is 1 when bar i is longer than k, or else None."""
        offset = index - self.input.bit_count
        return divmod(offset, self.bar_bits) if offset >= 0 else None

    @property
    def tuple_count(self) -> int:
        return len(self.mapping)

    @property
    def tuples_per_class(self) -> int:
        """Number of tuples that contribute to one class's response."""
        return self.tuple_count // self.class_count if self.per_class else self.tuple_count

    @property
    def class_count(self) -> int:
        return len(self.class_names)

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """The names in `classes`, or the class indices as text; then `OTHER`, with `other`."""
        names = map(str, range(self.classes)) if isinstance(self.classes, int) else self.classes
        return *names, *[OTHER] * self.other

    @property
    def class_bits(self) -> int:
        """Width of a class index."""
        return max(1, (self.class_count - 1).bit_length())

    @property
    def counter_max(self) -> int:
        return (1 << self.counter_bits) - 1

    @property
    def window_response_bits(self) -> int:
        """Width of the maximum response to one window."""
        return (self.tuples_per_class * self.counter_max).bit_length()

    @property
    def response_bits(self) -> int:
        """Width of the maximum response after pooling."""
        return (self.tuples_per_class * self.counter_max * self.pooled_windows).bit_length()

    @property
    def offset_max(self) -> int:
        """Maximum offset of a class. A response plus its offset fits in 31 bits."""
        return min((1 << self.response_bits) - 1, (1 << 31) - (1 << self.response_bits))

    @property
    def score_bits(self) -> int:
        """Width of a response plus its offset."""
        return ((1 << self.response_bits) - 1 + self.offset_max).bit_length()

    @property
    def table_shape(self) -> tuple[int, int, int]:
        return self.tuple_count, 1 << self.tuple_size, self.class_count

    @property
    def table_bits(self) -> int:
        """Bits that a circuit stores: with `per_class`, one class's counters for each tuple."""
        return (self.tuples_per_class << self.tuple_size) * self.class_count * self.counter_bits

    def window_shape(self, image_shape: tuple[int, ...]) -> tuple[int, int]:
        """Return the (rows, columns) of window positions in an image of `image_shape`."""
        rows, columns = self.input.window_footprint
        return image_shape[0] - rows + 1, image_shape[1] - columns + 1

    def result_shape(self, image_shape: tuple[int, ...]) -> tuple[int, int]:
        """Return the (rows, columns) of results from an image of `image_shape`."""
        (rows, columns), stride = self.input.footprint, self.stride
        return (image_shape[0] - rows) // stride + 1, (image_shape[1] - columns) // stride + 1

    def get_class_index(self, label: int | str) -> int:
        """Return the index of `label`, which is a class's index or name."""
        if not isinstance(label, str):
            return check_integer("a class index", label, 0, self.class_count - 1)
        if label not in self.class_names:
            raise InputError(f"unknown class {label!r}; the classes are {list(self.class_names)}")
        return self.class_names.index(label)


def check_design(design: object) -> None:
    if not isinstance(design, Design):
        raise InputError(f"expected a Design, not {type(design).__name__}")


def _group_inputs(design: Design) -> tuple[list[int], list[int]]:
    """Return the input indices of the whole planes and the bars, and those that are read once."""
    windowed, once = design.input.group_bits()
    return [*windowed, *range(design.input.bit_count, design.input_count)], once


def _draw_mapping(design: Design) -> Tuples:
    return draw_random_mapping(_group_inputs(design), design.tuple_size, design.seed, design.rams)


def _check_stages(design: Design) -> None:
    rows, columns = design.window
    if rows * columns > MAX_WINDOW_PIXELS:
        raise InputError(f"window {rows}x{columns} is past the limit of {MAX_WINDOW_PIXELS} pixels")
    if design.other and (design.class_count > MAX_CLASSES or OTHER in design.class_names[:-1]):
        raise InputError(
            f"`other` adds a class named {OTHER!r}, so it needs at most {MAX_CLASSES - 1} "
            "classes, and none of that name"
        )
    has_image_stages = design.encoder or design.feedback or design.pooling or design.planes > 1
    if not design.input.is_image and (has_image_stages or design.window != (1, 1)):
        raise InputError(
            "a design with features takes whole samples: its window is 1x1, and it has no "
            "encoder, planes, feedback or pooling"
        )
    for name in "per_class", "regression":
        if getattr(design, name) and (design.input.is_image or design.table_kind != "weights"):
            raise InputError(f'{name} needs a design with features and table_kind="weights"')
    if design.regression and design.class_count != 1:
        raise InputError(f"regression needs classes=1, not {design.class_count} classes")
    if design.encoder and design.planes > 1:
        raise InputError("give an encoder for images or planes for your own bits, not both")
    if design.input.bit_count > MAX_WINDOW_BITS:
        raise InputError(
            f"{design.input.plane_count} planes of {rows * columns} window pixels are past the "
            f"limit of {MAX_WINDOW_BITS:,} inputs"
        )
    if design.feedback and not design.has_counts:
        raise InputError(f"feedback needs tables of counts, not {design.table_kind}")
    if design.feedback and not design.bar_bits:
        raise InputError(
            f"feedback needs a window pixel for each class's bar, but there are "
            f"{design.input.bit_count} pixels and {design.class_count} classes"
        )


def _check_sizes(design: Design) -> None:
    if design.rams and design.tuple_count != design.rams:
        raise InputError(f"mapping has {design.tuple_count} tuples, but rams is {design.rams}")
    if design.per_class and design.tuple_count % design.class_count:
        raise InputError(
            f"per_class needs a tuple count that is a multiple of the {design.class_count} "
            f"classes, not {design.tuple_count}"
        )
    is_dense_fit = design.table_kind == "weights" and not design.per_class
    limit = MAX_FITTED_COUNTERS if is_dense_fit else MAX_TABLE_COUNTERS
    if (counter_count := math.prod(design.table_shape)) > limit:
        raise InputError(
            f"the tables would hold {counter_count:,} counters, past the limit of "
            f"{limit:,} for {design.table_kind}; lower tuple_size, the window or the number "
            "of classes"
        )
    if design.response_bits > MAX_RESPONSE_BITS:
        raise InputError(
            f"responses would need {design.response_bits} bits, past the limit of "
            f"{MAX_RESPONSE_BITS}; lower counter_bits, the window or the pooling"
        )
