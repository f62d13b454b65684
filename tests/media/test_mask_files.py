"""Masks as labelling tools write them and data sets store them."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

from ramscan.golden import UNKNOWN, InputError
from ramscan.media import read_examples, read_mask, read_masks

MASK = np.repeat(np.uint8([[0, 1, UNKNOWN, 2]]), 8, axis=1).repeat(20, axis=0)
SCENE = np.random.default_rng(0).integers(256, size=MASK.shape, dtype=np.uint8)
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".npy"):
        np.save(name, content)
    elif name.endswith(".tif") and isinstance(content, np.ndarray):
        tifffile.imwrite(name, content)
    else:
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(name)
    return name


def create_indexed(numbers, colours):
    image = Image.fromarray(numbers)
    image.putpalette(np.resize(np.uint8(colours), (256, 3)).tobytes())
    return image


def create_coloured(*colours):
    return np.uint8(colours)[np.minimum(MASK, 3)]


FORMS = {
    "grey.png": MASK,
    "grey.tif": MASK,
    "grey as rgb.png": np.dstack([MASK] * 3),
    "indexed.png": create_indexed(MASK, [RED, (0, 0, 0), GREEN, WHITE]),
    "indexed.tif": create_indexed(MASK, [RED, (0, 0, 0), GREEN, WHITE]),
    "deep.png": np.where(MASK == UNKNOWN, 65535, MASK.astype("u2")),
    "signed.tif": MASK.astype("i1").astype("i4"),
    "float.tif": MASK.astype("f4"),
    "minus one.npy": MASK.astype("i1"),
    "channel axis.npy": MASK[..., None],
    "batch axis.npy": MASK[None].astype("i8"),
    "colours.png": create_coloured(BLUE, GREEN, RED, WHITE),
    "deep colours.tif": create_coloured(BLUE, GREEN, RED, WHITE) * np.uint16(257),
    "faint layer.png": create_coloured((*BLUE, 255), (*GREEN, 3), (*RED, 90), (*RED, 0)),
}


@pytest.mark.parametrize("name", FORMS)
def test_all_formats_give_same_labels(name):
    labels = read_mask(save_file(name, FORMS[name]))
    assert labels.dtype == np.uint8
    assert np.array_equal(labels, MASK)


def test_0_and_255_are_two_classes_unless_other_values_exist():
    pair = save_file("pair.png", (MASK == 1) * np.uint8(255))
    for path in (
        pair,
        save_file("bits.png", MASK == 1),
        save_file("bits.tif", Image.fromarray(MASK == 1)),
    ):
        assert np.array_equal(read_mask(path), MASK == 1)
    assert np.unique(read_masks([pair, save_file("more.png", MASK)])[0]).tolist() == [0, UNKNOWN]
    assert np.unique(read_mask(pair, unpainted=255)).tolist() == [0, UNKNOWN]


def test_zero_is_class_unless_unpainted():
    scene, mask = save_file("scene.png", SCENE), save_file("mask.png", MASK + np.uint8(1))
    examples = read_examples(scene, mask)
    assert examples.names == ["0", "1", "2", "3"]
    assert examples.remarks == ["Took 0 as a class; if it is no class, give `unpainted=0`"]
    assert np.array_equal(read_examples(scene, mask, unpainted=0).frames[0].label, MASK)


def test_palette_classes_are_selected_by_index_or_colour():
    path = save_file("mask.png", FORMS["indexed.png"])
    expected = np.select([MASK == 2, MASK == 0], [0, 1], UNKNOWN)
    assert np.array_equal(read_mask(path, [2, 0]), expected)
    assert np.array_equal(read_mask(path, ["lime", "#f00"]), expected)
    assert np.array_equal(read_mask(path, unpainted="red") == UNKNOWN, np.isin(MASK, [0, UNKNOWN]))


def test_transparent_palette_entry_is_unpainted():
    FORMS["indexed.png"].save("mask.png", transparency=0)
    examples = read_examples(save_file("scene.png", SCENE), "mask.png")
    assert examples.names == ["1", "2"]
    assert "transparent" in examples.remarks[0]


def test_inconsistent_palettes_are_refused():
    halves = np.uint8(MASK > 0)
    paths = (
        save_file("a.png", create_indexed(halves, [RED, BLUE])),
        save_file("b.png", create_indexed(1 - halves, [BLUE, RED])),
    )
    with pytest.raises(InputError, match=r"b\.png: its palette.*`classes="):
        read_masks(paths)
    assert np.array_equal(read_masks(paths, ["red", "blue"]), [halves, halves])


@pytest.mark.parametrize("position", [np.s_[3, 2:6], np.s_[:, 8], np.s_[9, 9]], ids=str)
def test_thin_stroke_is_class_at_any_position(position):
    pixels = create_coloured(RED, GREEN, GREEN, GREEN)
    pixels[position] = BLUE
    assert np.array_equal(read_mask(save_file("mask.png", pixels)) == 0, pixels[..., 2] == 255)


@pytest.mark.parametrize("canvas", [WHITE, (0, 0, 0, 0)])
def test_antialiased_edges_are_excluded_and_reported(canvas):
    large = Image.new("RGBA", (256, 160), canvas)
    ImageDraw.Draw(large).ellipse((10, 10, 120, 150), (200, 30, 40))
    ImageDraw.Draw(large).ellipse((140, 20, 250, 130), (20, 90, 210))
    examples = read_examples(save_file("scene.png", SCENE), save_file("mask.png", large.reduce(8)))
    assert examples.names == ["#145ad2", "#c81e28"]
    assert "blended pixels" in examples.remarks[0]


def test_antialiased_hairline_is_refused():
    large = Image.new("RGB", (256, 160), WHITE)
    ImageDraw.Draw(large).line((0, 0, 255, 100), BLUE, 9)
    with pytest.raises(InputError, match=r"shades such as.*`classes="):
        read_mask(save_file("mask.png", large.reduce(8)))


@pytest.mark.parametrize(
    ("image", "mask", "source", "masks"),
    [
        ("a/x.jpg", "b/x.png", "a", "b"),
        ("a/x.jpg", "b/x.png", "a/x.jpg", "b"),
        ("a/x.png", "b/x_mask.png", "a", "b"),
        ("a/x.jpg", "b/x.jpg.npy", "a", "b"),
        ("a/x.jpg", "a/x.png", "a", "a"),
        ("a/x.jpg", "a/x.png", "a", None),
        ("a/x.png", "a/x_mask.png", "a", None),
        ("a/x.png", "a/painted/x.png", "a", "a/painted"),
        ("a/images/x.png", "a/masks/x.png", "a", None),
        ("a/day/x.png", "b/day/x.png", "a", "b"),
    ],
)
def test_masks_are_paired_in_common_layouts(image, mask, source, masks):
    save_file(image, SCENE), save_file(mask, MASK)
    ((path, _, labels),) = read_examples(source, masks).frames
    assert path == Path(image)
    assert np.array_equal(labels, MASK)


def test_photograph_beside_same_name_jpeg_is_not_mask():
    for name in "a.jpg", "a.png", "b.jpg", "b.png":
        save_file(name, SCENE)
    assert [frame.label for frame in read_examples(".").frames] == [0, 0, 1, 1]


def test_mask_pairs_with_defective_image_of_same_name():
    (
        save_file("test/good/0.png", SCENE),
        save_file("test/bad/0.png", SCENE),
        save_file("m/0_mask.png", MASK),
    )
    examples = read_examples("test", "m")
    assert [frame.path for frame in examples.frames] == [Path("test/bad/0.png")]
    assert "no mask" in examples.remarks[0]
    save_file("test/worse/0.png", SCENE)
    with pytest.raises(InputError, match="one image of its name in test, not 2"):
        read_examples("test", "m")


@pytest.mark.parametrize("invalid", [0.5, -2, np.nan, 1 << 40])
def test_invalid_mask_value_is_reported(invalid):
    with pytest.raises(InputError, match=f"integers.*not {invalid}"):
        read_mask(save_file("mask.npy", np.array([[0, invalid]])))
