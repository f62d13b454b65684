import numpy as np
import pytest
from PIL import ExifTags, Image

from ramscan.golden import InputError
from ramscan.golden.arrays.colours import get_class_colours
from ramscan.media import image_files, read_frames, read_image, write_labels, write_sample_labels

GREY = np.random.default_rng(0).integers(256, size=(16, 24), dtype=np.uint8)
IMAGE = Image.fromarray(GREY)
DEEP = Image.fromarray(GREY * np.uint16(257))


def save_image(directory, name, image, **options):
    image.save(directory / name, **options)
    return directory / name


def create_palette_image():
    image = Image.fromarray(~GREY)
    image.putpalette(np.repeat(np.arange(255, -1, -1, dtype=np.uint8), 3).tobytes())
    return image


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", IMAGE),
        ("un béton.PNG", IMAGE),
        ("rgb.png", IMAGE.convert("RGB")),
        ("rgba.png", IMAGE.convert("RGBA")),
        ("la.png", IMAGE.convert("LA")),
        ("palette.png", create_palette_image()),
        ("palette.gif", create_palette_image()),
        ("deep.png", DEEP),
        ("deep.tif", DEEP),
        ("deep.pgm", DEEP),
        ("big-endian.tif", Image.fromarray(np.asarray(DEEP).astype(">u2"))),
        ("float.tif", Image.fromarray((GREY / 255).astype(np.float32))),
        ("cmyk.tif", IMAGE.convert("CMYK")),
        ("grey.bmp", IMAGE),
        ("rgb.bmp", IMAGE.convert("RGB")),
        ("grey.pgm", IMAGE),
    ],
)
def test_formats_decode_to_same_grey(tmp_path, name, image):
    pixels = read_image(save_image(tmp_path, name, image))
    assert pixels.dtype == np.uint8
    assert np.array_equal(pixels, GREY)


@pytest.mark.parametrize("name", ["bits.png", "bits.pbm", "bits.bmp", "bits.tif"])
def test_one_bit_images_black_and_white(tmp_path, name):
    path = save_image(tmp_path, name, Image.fromarray(GREY > 99))
    assert np.array_equal(read_image(path), (GREY > 99) * 255)


def test_pgm_scaled_by_declared_maximum(tmp_path):
    (tmp_path / "ten-bit.pgm").write_text("P2\n# camera\n3 1\n1023\n0 512 1023\n")
    assert read_image(tmp_path / "ten-bit.pgm").tolist() == [[0, 128, 255]]


def test_deep_tiff_min_is_white(tmp_path):
    inverse = Image.fromarray(~np.asarray(DEEP))
    tags = {ExifTags.Base.PhotometricInterpretation: 0}
    assert np.array_equal(read_image(save_image(tmp_path, "a.tif", inverse, tiffinfo=tags)), GREY)


def test_transparency_composited_on_white(tmp_path):
    black = np.array([[[0, 0, 0, 0], [0, 0, 0, 128], [0, 0, 0, 255]]], np.uint8)
    assert read_image(save_image(tmp_path, "a.png", Image.fromarray(black))).tolist() == [
        [255, 127, 0]
    ]
    keyed = save_image(tmp_path, "b.png", create_palette_image(), transparency=int(~GREY[0, 0]))
    assert np.array_equal(read_image(keyed), np.where(np.equal(GREY, GREY[0, 0]), 255, GREY))


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png", "turned.tif"])
@pytest.mark.parametrize(("orientation", "rotations"), [(1, 0), (6, 1), (3, 2), (8, 3)])
def test_orientation_tag_applied(tmp_path, name, orientation, rotations):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = {"quality": 100} if name.endswith("jpg") else {}
    path = save_image(
        tmp_path, name, Image.fromarray(np.rot90(GREY, rotations)), exif=exif, **options
    )
    assert np.abs(read_image(path).astype(int) - GREY).max() <= 2


@pytest.mark.parametrize("name", ["film.tif", "film.gif", "film.png"])
def test_frames_read_in_order(tmp_path, name):
    frames = [GREY, ~GREY, GREY // 2]
    later = list(map(Image.fromarray, frames[1:]))
    path = save_image(tmp_path, name, IMAGE, save_all=True, append_images=later)
    assert np.array_equal(list(read_frames(path)), frames)
    with pytest.raises(InputError, match="3 frames"):
        read_image(path)


def test_mpo_preview_skipped(tmp_path):
    preview = [IMAGE.resize((8, 8))]
    path = save_image(tmp_path, "a.jpg", IMAGE, format="MPO", save_all=True, append_images=preview)
    assert read_image(path).shape == GREY.shape


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.gif", "a.pgm", "a.webp"])
@pytest.mark.parametrize("fraction", [0, 0.05, 0.8])
def test_truncated_file_error_names_file(tmp_path, name, fraction):
    path = save_image(tmp_path, name, IMAGE)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * fraction)])
    with pytest.raises(InputError, match=name):
        read_image(path)


def test_dark_16_bit_image_raises(tmp_path):
    with pytest.raises(InputError, match="16-bit levels reach only 255"):
        read_image(save_image(tmp_path, "a.png", Image.fromarray(GREY.astype(np.uint16))))


def test_size_limit_checked_on_header(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 20000 20000 255 ")
    with pytest.raises(InputError, match="20000x20000 is past the limit"):
        read_image(tmp_path / "huge.pgm")


def test_image_files_skips_other_files(tmp_path):
    for name in ["b.PNG", "a.jpeg", ".DS_Store", "._a.jpeg", "Thumbs.db", "notes.txt"]:
        (tmp_path / name).touch()
    (tmp_path / "directory.png").mkdir()
    assert [path.name for path in image_files(tmp_path)] == ["a.jpeg", "b.PNG"]


def test_label_image_keeps_indices_with_distinct_colours(tmp_path):
    labels = np.arange(64, dtype=np.uint8).reshape(8, 8)
    write_labels(tmp_path / "labels.png", labels)
    with Image.open(tmp_path / "labels.png") as image:
        assert np.array_equal(image, labels)
        assert np.array_equal(image.convert("RGB"), get_class_colours(64)[labels])
    assert len(np.unique(get_class_colours(64), axis=0)) == 64


def test_minus_one_written_as_unknown(tmp_path):
    write_labels(tmp_path / "labels.png", np.array([[0, 1, -1]]))
    with Image.open(tmp_path / "labels.png") as image:
        assert np.asarray(image).tolist() == [[0, 1, 255]]


@pytest.mark.parametrize(("labels", "cause"), [([[0, 300]], "not 300"), ([0, 1], r"not \(2,\)")])
def test_invalid_labels_raise(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        write_labels(tmp_path / "labels.png", np.array(labels))


@pytest.mark.parametrize(
    ("classes", "written"),
    [(np.uint8([3, 7]), [7, 3, -1]), (np.array(["a", "b"], object), ["b", "a", "unknown"])],
)
def test_sample_labels_round_trip_for_any_dtype(tmp_path, classes, written):
    for count in 2, 3:
        write_sample_labels(tmp_path / "labels.npy", np.uint8([1, 0, 255])[:count], classes)
        assert np.load(tmp_path / "labels.npy").tolist() == written[:count]
