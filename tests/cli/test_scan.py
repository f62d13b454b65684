import errno
import shutil
import signal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import AdaptiveWindow
from ramscan.golden.arrays.colours import get_class_colours
from ramscan.media import read_frames, read_image
from ramscan.media.formats.opening import read_header
from ramscan.media.formats.video import open_video_writer

pytestmark = pytest.mark.usefixtures("stripes")


def read_results(directory):
    """Return the classes in each `.npy` file of a directory."""
    return {path.name: np.unique(np.load(path)).tolist() for path in Path(directory).iterdir()}


def test_npy_and_png_hold_class_indices(ramscan):
    assert "labels.NPY: across " in ramscan("scan model.npz both.png -o labels.NPY")
    labels = np.load("labels.NPY")
    assert labels.shape == (12, 80)
    assert (labels[:, :38] == 0).all()
    assert (labels[:, 42:] == 1).all()
    ramscan("scan model.npz both.png -o new/labels.png")
    assert np.array_equal(Image.open("new/labels.png"), labels)


def test_rejected_pixels_counted_and_grey(ramscan):
    model = AdaptiveWindow.load("model.npz")
    model.clear()
    model.reject = 1
    model.save("model.npz")
    assert "down 0.0%, rejected 100.0%" in ramscan("scan model.npz both.png -o labels.png")
    assert Image.open("labels.png").convert("RGB").getcolors() == [(960, (128, 128, 128))]


def test_directory_output_per_image_and_frame(ramscan):
    across, down = Image.open("textures/across.png"), Image.open("textures/down.png")
    down.save("film.tif", save_all=True, append_images=[across])
    Path("textures/.DS_Store").touch()
    out = ramscan("scan model.npz textures film.tif textures/down.png -o out --format npy")
    assert read_results("out") == {
        "across.npy": [0],
        "down.npy": [1],
        "film-0.npy": [1],
        "film-1.npy": [0],
    }
    assert "down.npy: across 0.0%, down 100.0%" in out


def test_colliding_stems_get_distinct_results(ramscan):
    Path("more").mkdir()
    Image.open("textures/across.png").save("more/Down.bmp")
    ramscan("scan model.npz textures more -o out --format npy")
    assert read_results("out") == {
        "across.npy": [0],
        "more-Down-bmp.npy": [0],
        "textures-down-png.npy": [1],
    }
    shutil.copy("both.png", "more/more-Down-bmp.png")
    assert "share a name" in ramscan.run_failing("scan model.npz textures more -o out")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("model.npz both.png -o both.png", "overwrite an input"),
        ("model.npz textures -o textures/../textures", "overwrite an input"),
        ("model.npz textures -o out.png", "give --output a directory"),
        ("model.npz both.png -o out.jpg", "a .png file, a .npy file or a directory"),
        ("model.npz both.png -o design.yaml", "design.yaml is a file"),
        ("model.npz missing.png -o out", "missing.png: No such file"),
        ("model.npz design.yaml -o out", "design.yaml: not a readable"),
        ("model.npz tiny.png -o out", "tiny.png: the image, 3x3, is smaller"),
        ("model.npz both.png -o out.npy --overlay", "an overlay is an image"),
        ("model.npz empty -o out", "empty has no images"),
        ("both.png model.npz -o out", "both.png is damaged or is not a ramscan model"),
    ],
)
def test_invalid_input_raises(ramscan, arguments, cause):
    Image.new("1", (3, 3)).save("tiny.png")
    Path("empty").mkdir()
    assert cause in ramscan.run_failing(f"scan {arguments}")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (KeyboardInterrupt(), "ramscan: interrupted\n"),
        (OSError(errno.ENOSPC, "No space left on device"), "ramscan: No space left on device\n"),
        (MemoryError(), "ramscan: out of memory\n"),
    ],
)
def test_error_midway_preserves_existing_results(ramscan, monkeypatch, error, message):
    def segment_or_fail(model, pixels):
        if pixels.shape == (12, 80):
            raise error
        return np.zeros_like(pixels)

    line = "scan model.npz textures both.png -o out"
    ramscan(line)
    monkeypatch.setattr(AdaptiveWindow, "segment", segment_or_fail)
    assert ramscan.run_failing(line) == message


def test_bad_files_reported_and_other_results_written(ramscan):
    Path("textures/broken.png").write_bytes(Path("both.png").read_bytes()[:60])
    Image.new("1", (3, 3)).save("textures/tiny.png")
    status, out, err = ramscan.run("scan model.npz missing.png textures -o out --format npy")
    assert status == 1
    assert read_results("out") == {"across.npy": [0], "down.npy": [1]}
    assert len(out.splitlines()) == 2
    bad = sorted(line.split(": ")[1] for line in err.splitlines())
    assert bad == ["missing.png", "textures/broken.png", "textures/tiny.png"]


def test_overlay_tints_image_above_legend(ramscan):
    ramscan("scan model.npz both.png -o labels.npy")
    ramscan("scan model.npz both.png -o overlay.png --overlay")
    overlay, colours = read_image("overlay.png", colour=True), get_class_colours(2)
    tinted = 0.55 * read_image("both.png", colour=True) + 0.45 * colours[np.load("labels.npy")]
    assert np.abs(overlay[:12, :80] - tinted).max() <= 1
    assert all((overlay[12:] == colour).all(axis=2).sum() > 100 for colour in colours)


def test_video_input_to_video_or_per_frame_results(ramscan):
    with open_video_writer(Path("film.mkv"), Fraction(12)) as add:
        for name in "down", "across", "down":
            add(read_image(f"textures/{name}.png", colour=True))
    assert "labels.mkv: across 33.3%, down 66.7%" in ramscan(
        "scan model.npz film.mkv -o labels.mkv"
    )
    frames = np.array(list(read_frames("labels.mkv", colour=True)))
    assert (frames == get_class_colours(2)[[1, 0, 1], None, None]).all()
    ramscan("scan model.npz film.mkv -o overlay.mp4 --overlay")
    overlay = read_header(Path("overlay.mp4"))
    assert (overlay.length, overlay.rate) == (3, 12)
    ramscan("scan model.npz film.mkv -o out --format npy")
    assert read_results("out") == {"film-0.npy": [1], "film-1.npy": [0], "film-2.npy": [1]}


def test_circuit_width_fits_carry_feedback(ramscan):
    Path("design.yaml").write_text("window: 2x2\ntuple_size: 4\nfeedback: carry")
    ramscan("train textures --design design.yaml -o model.npz")
    Image.fromarray(np.tile(read_image("both.png")[:3], 52)).save("wide.png")
    ramscan("scan model.npz wide.png -o golden.npy")
    ramscan("scan model.npz wide.png -o circuit.npy --engine rtl")
    assert np.array_equal(np.load("circuit.npy"), np.load("golden.npy"))


def test_sighup_removes_staging_directory(ramscan, monkeypatch):
    signal.signal(signal.SIGHUP, lambda *_: None)  # whatever this process was started with
    monkeypatch.setattr(AdaptiveWindow, "segment", lambda *_: signal.raise_signal(signal.SIGHUP))
    assert ramscan.run_failing("scan model.npz textures -o out") == "ramscan: interrupted\n"
