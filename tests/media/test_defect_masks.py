"""Defect masks, annotations and directory layouts as data sets store them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from ramscan.golden import AdaptiveWindow, Design, InputError
from ramscan.media import read_examples, read_good_surface, read_mask
from ramscan.workflows import LabelledFiles

DEFECT = np.zeros((48, 64), np.bool_)
DEFECT[10:21, 30:41] = True
HARD = DEFECT * np.uint8(255)
SOFT = np.rint(gaussian_filter(DEFECT * 255.0, 0.8)).astype(np.uint8)
SQUARE = [[30, 10], [40, 10], [40, 20], [30, 20]]
DESIGN = Design((1, 1), encoder="threshold", classes=["good", "defect"])


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, content=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        content = np.random.default_rng(list(name.encode())).integers(
            256, size=(48, 64), dtype="u1"
        )
    if isinstance(content, dict):
        Path(name).write_text(json.dumps(content))
    else:
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(name)
    return name


def write_test_images():
    for kind in "good", "glue", "hole":
        write_file(f"test/{kind}/000.png"), write_file(f"test/{kind}/001.png")


def create_labelme(*shapes):
    entries = [dict(zip(["label", "shape_type", "points"], x, strict=True)) for x in shapes]
    return {"shapes": entries, "imageHeight": 48, "imageWidth": 64}


def create_coco(segmentation, names):
    return {
        "images": [
            {"id": n, "file_name": name, "width": 64, "height": 48} for n, name in enumerate(names)
        ],
        "categories": [{"id": 7, "name": "hole"}],
        "annotations": [
            {
                "image_id": 0,
                "category_id": 7,
                "segmentation": segmentation,
                "bbox": [30, 10, 11, 11],
            }
        ],
    }


def count_true_pixels(source, masks, design=DESIGN):
    scores = LabelledFiles(design, source, masks).score(AdaptiveWindow(design))
    assert not scores.failures
    return scores.total.pixels.tolist()


def create_layer(alpha):
    return np.dstack([np.full((48, 64, 3), (255, 0, 0), np.uint8), alpha])


MASK_FORMS = {
    "two values": (HARD // 255 * 240, HARD),
    "class numbers": (HARD // 255, HARD // 255 * 2),
    "antialiased": (SOFT, HARD),
    "faint and antialiased": (SOFT // 3, SOFT),
    "inverted": (255 - SOFT, 255 - HARD),
    "colours": (np.dstack([SOFT, 0 * SOFT, 0 * SOFT]), np.dstack([0 * HARD, HARD, 0 * HARD])),
    "layer": (create_layer(SOFT), create_layer(HARD)),
    "grey palette": (Image.fromarray(SOFT).convert("RGB").quantize(), HARD),
    "16-bit": (SOFT * np.uint16(257), HARD * np.uint16(257)),
}


@pytest.mark.parametrize("form", MASK_FORMS)
def test_mask_forms_mark_same_defects(form):
    write_test_images()
    for kind, mask in zip(["glue", "hole"], MASK_FORMS[form], strict=True):
        write_file(f"truth/{kind}/000_mask.png", mask)
    assert count_true_pixels("test", "truth") == [4 * DEFECT.size - 242, 242]
    frames = read_good_surface("test/good", "test", "truth").examples.frames
    assert np.array_equal([frame.label for frame in frames[2:]], [DEFECT, DEFECT])


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize("form", ["antialiased", "inverted", "colours"])
def test_two_valued_jpeg_masks_mark_defects(form, quality):
    write_test_images()
    for kind, mask in zip(["glue", "hole"], MASK_FORMS[form], strict=True):
        Path("truth", kind).mkdir(parents=True)
        Image.fromarray(mask).save(f"truth/{kind}/000_mask.jpg", quality=quality)
    frames = read_good_surface("test/good", "test", "truth").examples.frames[2:]
    assert len(frames) == 2
    for frame in frames:
        assert np.count_nonzero(frame.label != DEFECT) <= 12  # at the corners and edges


@pytest.mark.parametrize(
    "mask",
    [HARD // 255, HARD // 2, HARD + np.roll(HARD // 2, 20, axis=0), None],
    ids=["class indices", "grey", "three values", "photograph"],
)
def test_ambiguous_jpeg_mask_is_refused(mask):
    with pytest.raises(InputError, match="two clear values"):
        read_mask(write_file("mask.jpg", mask))


def test_blank_jpeg_mask_is_background():
    assert not read_mask(write_file("mask.jpg", 0 * HARD)).any()


def test_antialiased_mask_has_two_classes_in_supervised_training():
    examples = read_examples(write_file("a.png"), write_file("mask.png", SOFT))
    assert examples.names == ["0", "255"]
    assert np.array_equal(examples.frames[0].label, DEFECT)


@pytest.mark.parametrize("pattern", ["truth/glue/001/00{}.png", "truth/glue/001_mask_{}.png"])
def test_masks_of_one_image_are_merged(pattern):
    write_test_images()
    write_file(pattern.format(0), HARD), write_file(pattern.format(1), HARD[::-1] // 255 * 240)
    assert Path("test/glue/000.png") not in LabelledFiles(DESIGN, "test", "truth").truths
    assert count_true_pixels("test", "truth") == [3 * DEFECT.size - 242, 242]


@pytest.mark.parametrize("mask", ["truth/glue/001_mask.png", "truth/glue/001/000.png"])
@pytest.mark.parametrize("removed", [["glue/001.png"], ["glue/001.png", "hole/001.png"], ["glue"]])
def test_mask_of_missing_image_is_refused(mask, removed):
    write_test_images(), write_file(mask, HARD)
    for path in map(Path("test").joinpath, removed):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(InputError, match=r"test/glue/001\.png is missing"):
        LabelledFiles(DESIGN, "test", "truth")


def test_mask_without_directory_skips_good_image():
    write_test_images(), write_file("test/good/002.png"), write_file("truth/002.png", HARD)
    with pytest.raises(InputError, match=r"002\.png is missing"):
        LabelledFiles(DESIGN, "test", "truth")


def test_subdirectory_takes_only_matching_masks():
    write_test_images()
    write_file("truth/glue/000_mask.png", HARD), write_file("truth/hole/001_mask.png", HARD)
    assert list(LabelledFiles(DESIGN, "test/glue", "truth").truths) == [Path("test/glue/000.png")]
    with pytest.raises(InputError, match="no masks for test/good"):
        LabelledFiles(DESIGN, "test/good", "truth")


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}.jpg", "{}.png"),
        ("{}.bmp", "{}.png"),
        ("{}.png", "{}_mask.png"),
        ("{}.jpg", "{}_mask.jpg"),
        ("{}.png", "{}-GT.tif"),
        ("{}.png", "mask_{}.png"),
        ("{}.png", "masks/{}.png"),
    ],
)
@pytest.mark.parametrize("content", [0 * HARD, SOFT], ids=["blank", "antialiased"])
def test_masks_beside_images_are_not_images(image, mask, content):
    images = [Path(write_file(f"set/{x}/{image.format(1)}")) for x in ("defect", "good")]
    for kind in "defect", "good":
        write_file(f"set/{kind}/{mask.format(1)}", content)
    assert read_good_surface("set/good").good_paths == images[1:]
    assert [frame.path for frame in read_examples("set").frames] == images
    assert list(LabelledFiles(DESIGN, "set").truths) == images


def test_photographs_with_mask_like_names_are_kept():
    names = ["set/mask/a.png", "set/mask/blue_mask.png", "set/sky/a.png", "set/sky/a_label.png"]
    assert [*map(Path, map(write_file, names))] == [x.path for x in read_examples("set").frames]


def test_defect_directories_are_not_learned_as_good():
    write_test_images(), write_file("defect_free/a.png"), write_file("bad/a.png")
    paths = read_good_surface(".").good_paths
    assert [path.parent.name for path in paths] == ["defect_free", "good", "good"]


@pytest.mark.parametrize(
    ("kind", "points", "area"),
    [
        ("polygon", SQUARE, 121),
        ("rectangle", [[40, 20], [30, 10]], 121),
        ("circle", [[35, 15], [35, 25]], np.pi * 10.5**2),
        ("linestrip", [[10, 15], [35, 15], [50, 15]], 410),
    ],
)
def test_labelme_shapes_are_rasterised(kind, points, area):
    labels = read_mask(write_file("a.json", create_labelme(("hole", kind, points))))
    assert labels[15, 35] == 1
    assert labels.sum() == pytest.approx(area, rel=0.03)


def test_labelme_labels_name_classes_across_files():
    write_file("set/a.png"), write_file("set/b.png")
    write_file("set/a.json", create_labelme(("hole", "polygon", SQUARE)))
    write_file("set/b.json", create_labelme(("glue", "rectangle", [[0, 0], [9, 9]])))
    examples = read_examples("set")
    assert examples.names == ["background", "glue", "hole"]
    assert np.array_equal(examples.frames[0].label, 2 * DEFECT)
    assert count_true_pixels("set", None) == [2 * DEFECT.size - 221, 221]
    design = DESIGN.replace(classes=["hole", "sky", "glue"])
    assert count_true_pixels("set", None, design) == [121, 0, 100]


@pytest.mark.parametrize(
    "segmentation",
    [
        [np.ravel(SQUARE).tolist()],
        [],
        {"counts": [1450, *[11, 37] * 10, 11, 1131]},
        {"counts": "Z]1;U10000000000000000000VR1"},  # encoded by pycocotools
    ],
    ids=["polygon", "box", "rle", "compressed rle"],
)
def test_coco_annotations_are_masks(segmentation):
    write_test_images()
    write_file("coco.json", create_coco(segmentation, ["hole/001.png", "glue/001.png"]))
    labels = {str(x.path): x.label for x in read_examples("test", "coco.json").frames}
    assert np.array_equal(labels["test/hole/001.png"], DEFECT)
    assert not labels["test/glue/001.png"].any()


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"shapes": []}, "'imageWidth' is missing"),
        ({"other": 1}, "must be labelme or COCO"),
        (create_labelme(("a", "cuboid", SQUARE)), "'cuboid'"),
        (create_labelme(("a", "polygon", [[1, "x"]])), "not valid labelme"),
        (create_coco({"counts": [5]}, ["a.png"]), "RLE counts"),
    ],
)
def test_malformed_annotations_are_refused(document, cause):
    with pytest.raises(InputError, match=rf"a\.json.*{cause}"):
        read_mask(write_file("a.json", document))
