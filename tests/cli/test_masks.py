"""Training on an image with a painted mask."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import UNKNOWN, AdaptiveWindow, Design
from ramscan.media import label_picture

TRAIN = "train scene.png --design design.yaml -o model.npz --mask"
SCENE = np.random.default_rng(0).random((40, 60)) < 0.5
MASK = np.full(SCENE.shape, UNKNOWN, np.uint8)
MASK[5:15, 5:55], MASK[25:35, 5:45] = 0, 1
BLUE, RED = (0, 0, 255), (255, 0, 0)


@pytest.fixture(autouse=True)
def scene(ramscan):
    Image.fromarray(SCENE).save("scene.png")
    Path("design.yaml").write_text("window: 3x3\ncounter_bits: 8")


def create_mask(first, second, background):
    return Image.fromarray(np.uint8([first, second, background])[np.minimum(MASK, 2)])


def check_tables(*masks):
    """The written model's class names, if its tables are those that `masks` give."""
    model, expected = AdaptiveWindow.load("model.npz"), AdaptiveWindow(Design((3, 3), 8, 8))
    expected.fit([SCENE] * len(masks), masks)
    assert np.array_equal(model.tables, expected.tables)
    return model.design.class_names


def create_blended_mask():
    pixels = np.array(create_mask(BLUE, RED, (255, 255, 255)))
    pixels[4, 5:55], pixels[35, 5:45] = (128, 128, 255), (255, 40, 40)
    return Image.fromarray(pixels)


@pytest.mark.parametrize(
    ("image", "names"),
    [
        (create_mask(BLUE, RED, (255, 255, 255)), ("#0000ff", "#ff0000")),
        (create_mask((0, 0, 0), RED, (255, 255, 255)), ("0", "#ff0000")),
        (create_mask((*BLUE, 90), (*RED, 90), (*RED, 0)), ("#0000ff", "#ff0000")),
        (create_blended_mask(), ("#0000ff", "#ff0000")),
        (Image.fromarray(MASK), ("0", "1")),
        (Image.fromarray(MASK.astype(np.uint16)), ("0", "1")),
        (label_picture(MASK), ("0", "1")),
    ],
    ids=["white", "black paint", "layer", "blended", "numbers", "16-bit", "scan's"],
)
def test_mask_formats_give_same_tables(ramscan, image, names):
    image.save("mask.png")
    out = ramscan(f"{TRAIN} mask.png")
    assert check_tables(MASK) == names
    assert f"from the 16.7% painted {names[1]}: " in out


def test_bilevel_mask_has_two_classes_and_background_is_reported(ramscan):
    Image.fromarray(MASK == 1).save("mask.png")
    assert "unpainted" not in ramscan(f"{TRAIN} mask.png")
    assert check_tables(MASK == 1) == ("0", "255")
    create_mask(BLUE, RED, (0, 0, 0)).save("mask.png")
    assert "black as a class; if it is no class, give --unpainted 0" in ramscan(f"{TRAIN} mask.png")
    assert "Took" not in ramscan(f"{TRAIN} mask.png --unpainted black")
    assert check_tables(MASK) == ("#0000ff", "#ff0000")


def test_named_colours_are_read_from_annotated_image(ramscan):
    copy = np.array(Image.fromarray(SCENE).convert("RGB"))
    copy[MASK == 0], copy[MASK == 1] = RED, BLUE
    Image.fromarray(copy).save("mask.png")
    ramscan(f"{TRAIN} mask.png --class wall=red --class 'a=b=#00f'")
    assert check_tables(MASK) == ("wall", "a=b")


def test_directories_pair_by_name_and_share_classes(ramscan):
    Path("images").mkdir()
    Path("masks").mkdir()
    for name in "a.png", "b.bmp", "unpainted.png":
        Image.fromarray(SCENE).save(f"images/{name}")
    one_class = np.where(MASK == 0, 1, UNKNOWN)
    Image.fromarray(MASK).save("masks/a.png")
    np.save("masks/b.npy", one_class)
    line = "train images --design design.yaml -o model.npz --mask masks"
    ramscan(line)
    assert check_tables(MASK, one_class) == ("0", "1")
    Path("images/b.bmp").unlink()
    assert "b.npy needs one image of its name" in ramscan.run_failing(line)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("small.png", "small.png is 20x60, but scene.png is 40x60"),
        ("mask.jpg", "save it as a PNG"),
        ("clear.png", "no classes"),
        ("edge.png", "have 2 only at the very edge"),
        ("text.npy", "not a readable NumPy array"),
        ("halves.npy", "integers"),
        ("missing.png", "No such file"),
        ("mask.png --class a=green", "#008000 nowhere"),
        ("mask.png --class a=reddish", "or a colour such as"),
        ("mask.png --class a=red --class b=#ff0000", "repeats"),
        ("mask.png -o mask.png", "overwrite an input"),
    ],
)
def test_invalid_mask_is_refused(ramscan, arguments, cause):
    mask = create_mask(BLUE, RED, (255, 255, 255))
    mask.save("mask.png")
    mask.save("mask.jpg")
    mask.crop((0, 0, 60, 20)).save("small.png")
    Image.new("RGBA", mask.size).save("clear.png")
    Image.fromarray(np.vstack([np.full_like(MASK[:1], 2), MASK[1:]])).save("edge.png")
    Path("text.npy").write_text("not an array")
    np.save("halves.npy", MASK / 2)
    assert cause in ramscan.run_failing(f"{TRAIN} {arguments}")
