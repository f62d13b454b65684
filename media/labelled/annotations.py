"""labelme and COCO JSON files, rasterized as masks."""

import json
import math
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ...support.errors import InputError, prefix_errors
from ..directories import normalize_unicode
from ..formats.stored import check_size
from .mask_values import BLACK, MINUS_ONE, MaskValues

BACKGROUND = "background"
_RESERVED_LABELS = {BACKGROUND: BLACK, "_background_": BLACK, "__ignore__": MINUS_ONE}
_LINE_WIDTH, _POINT_RADIUS = 10, 5  # as labelme exports them


class Shape(NamedTuple):
    label: str
    kind: str  # a labelme shape type, or "rle"
    data: Any


class Annotation(NamedTuple):
    """The shapes of one image, in drawing order. `size` is (width, height)."""

    image_name: str
    size: tuple[int, int]
    shapes: list[Shape]

    @property
    def labels(self) -> set[str]:
        return {shape.label for shape in self.shapes} - set(_RESERVED_LABELS)

    def draw_shapes(self, label_values: Mapping[str, int]) -> MaskValues:
        """Draw each shape with its label's value in `label_values`, on a background of 0."""
        canvas = Image.new("I", self.size)
        with _refuse_malformed():
            for shape in self.shapes:
                _draw_shape(canvas, shape, {**label_values, **_RESERVED_LABELS}[shape.label])
        return np.array(canvas, np.int32)


def is_annotation_file(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def read_annotations(path: Path) -> tuple[list[Annotation], bool]:
    """Read each image's annotation, and whether the file is COCO. Empty for other JSON."""
    with prefix_errors(path), _refuse_malformed():
        document = json.loads(path.read_bytes())
        if isinstance(document, dict) and "shapes" in document:
            return [_parse_labelme(document)], False
        if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
            return _parse_coco(document), True
    return [], False


@contextmanager
def _refuse_malformed() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"not valid labelme or COCO JSON: {cause}") from None


def _parse_size(width: Any, height: Any) -> tuple[int, int]:
    size = int(width), int(height)
    if min(size) < 1:
        raise ValueError(f"the image size is {width}x{height}")
    return check_size(*size)


def _parse_labelme(document: dict[str, Any]) -> Annotation:
    shapes = [
        Shape(normalize_unicode(str(shape["label"])), shape.get("shape_type") or "polygon", shape)
        for shape in document["shapes"]
    ]
    size = _parse_size(document["imageWidth"], document["imageHeight"])
    return Annotation(document.get("imagePath") or "", size, shapes)


def _parse_coco(document: dict[str, Any]) -> list[Annotation]:
    labels = {x["id"]: normalize_unicode(str(x["name"])) for x in document["categories"]}
    images = {
        x["id"]: Annotation(x["file_name"], _parse_size(x["width"], x["height"]), [])
        for x in document["images"]
    }
    for entry in document["annotations"]:
        if entry["image_id"] not in images or entry["category_id"] not in labels:
            raise ValueError(f"annotation {entry.get('id')} has an unknown image_id or category_id")
        label, shapes = labels[entry["category_id"]], images[entry["image_id"]].shapes
        if isinstance(segmentation := entry.get("segmentation"), dict):
            shapes.append(Shape(label, "rle", segmentation))
        elif segmentation:
            polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
            shapes += [Shape(label, "polygon", {"points": points}) for points in polygons]
        else:
            left, top, width, height = entry["bbox"]
            corners = [left, top, left + max(width - 1, 0), top + max(height - 1, 0)]
            shapes.append(Shape(label, "rectangle", {"points": corners}))
    return list(images.values())


def _draw_shape(canvas: Image.Image, shape: Shape, value: int) -> None:
    draw = ImageDraw.Draw(canvas)
    if shape.kind == "rle":
        draw.bitmap((0, 0), Image.fromarray(_decode_rle(shape.data, canvas.size)), value)
        return
    coordinates = np.array(shape.data["points"], float).reshape(-1, 2)
    if not (np.abs(coordinates) < 1 << 20).all():
        raise ValueError(f"a shape of {shape.label!r} has a coordinate out of range")
    points = [(x, y) for x, y in coordinates.tolist()]
    match shape.kind:
        case "polygon" | "oriented_rectangle":
            draw.polygon(points, value)
        case "rectangle":
            draw.rectangle([*coordinates.min(axis=0), *coordinates.max(axis=0)], value)
        case "circle":
            draw.circle(points[0], math.dist(*points), value)
        case "line" | "linestrip":
            draw.line(points, value, _LINE_WIDTH, "curve")
        case "point" | "points":
            for point in points:
                draw.circle(point, _POINT_RADIUS, value)
        case "mask":
            bitmap = np.asarray(Image.open(BytesIO(b64decode(shape.data["mask"])), formats=["PNG"]))
            draw.bitmap(coordinates.min(axis=0).tolist(), Image.fromarray(bitmap > 0), value)
        case _:
            raise InputError(f"the shape type {shape.kind!r} of {shape.label!r} is not supported")


def _decode_rle(encoding: dict[str, Any], size: tuple[int, int]) -> NDArray[np.bool_]:
    """Decode COCO's column-major run lengths: a list, or a string of 5-bit signed varints."""
    counts = encoding["counts"]
    if isinstance(text := counts, str):
        counts, value, shift = [], 0, 0
        for code in (ord(character) - 48 for character in text):
            value, shift = value | (code & 31) << shift, shift + 5
            if not code & 32:
                value -= 1 << shift if code & 16 else 0
                counts.append(value + (counts[-2] if len(counts) > 2 else 0))
                value = shift = 0
    if sum(counts) != math.prod(size) or min(counts) < 0:
        raise ValueError(f"the RLE counts do not cover the image's {math.prod(size):,} pixels")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size).T
