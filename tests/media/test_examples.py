"""The choice of colour, and the bound on memory."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from ramscan.golden import UNKNOWN, InputError, preset
from ramscan.media import read_examples
from ramscan.media.formats.video import open_video_writer
from ramscan.media.labelled import subsampling
from ramscan.workflows import untrained_model

COLOUR = np.random.default_rng(0).integers(256, size=(48, 48, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]
NEUTRAL = np.dstack([GREY] * 3)


def write_directory(root, files):
    for name, pixels in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        if name.endswith(".mp4"):
            with open_video_writer(root / name, None) as add:
                add(pixels)
        else:
            Image.fromarray(pixels).save(root / name)
    return root


@pytest.mark.parametrize(
    ("files", "name", "remark"),
    [
        ({"a.png": COLOUR, "b.mp4": COLOUR}, "colour", "in colour"),
        ({"a.png": GREY, "b.png": NEUTRAL}, "photo", ""),
        ({"a.jpg": NEUTRAL, "b/1.webp": NEUTRAL, "b/2.mp4": NEUTRAL}, "photo", ""),
        ({"a.png": COLOUR, "b.png": NEUTRAL}, "photo", "no colour: b.png"),
        ({"a.png": COLOUR, "b/1.png": COLOUR, "b/2.png": GREY}, "photo", "no colour: 2.png"),
        ({"a.png": COLOUR, "b/1.png": COLOUR, "b/2.png": NEUTRAL}, "colour", "in colour"),
    ],
)
def test_colour_preset_requires_colour_examples(tmp_path, files, name, remark):
    examples = read_examples(write_directory(tmp_path, files))
    design = untrained_model(examples).design
    assert design == preset(name, ["a", "b"])
    assert remark in "".join(examples.remarks) if remark else not examples.remarks
    assert {image.ndim for image in examples.for_design(design)[0]} == {2 + (name == "colour")}


@pytest.mark.parametrize(
    "files", [{"a.png": COLOUR, "b.png": GREY}, {"a.png": NEUTRAL, "b.png": NEUTRAL}]
)
def test_colour_design_refuses_grey_examples(tmp_path, files):
    with pytest.raises(InputError, match=r"\.png: the image is grey"):
        read_examples(write_directory(tmp_path, files)).for_design(preset("colour", 2))


def test_frames_are_subsampled_evenly_except_in_small_class(tmp_path, monkeypatch):
    monkeypatch.setattr(subsampling, "MAX_PIXELS", 2 * 10 * 1600)
    tifffile.imwrite(
        tmp_path / "a.tif", np.arange(200, dtype="u1").repeat(1600).reshape(-1, 40, 40)
    )
    examples = read_examples(write_directory(tmp_path, {"b.png": GREY}))
    *subsampled, complete = (frame.pixels for frame in examples.frames)
    assert [pixels[0, 0] for pixels in subsampled] == list(range(0, 200, 20))
    assert np.array_equal(complete, GREY)
    assert "from 10 of 200 frames" in examples.remarks[0]


def test_large_images_are_cropped_and_rare_class_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(subsampling, "MAX_PIXELS", 1_200_000)
    mask = np.full((1200, 1000), UNKNOWN, np.uint8)
    mask[:50, :50], mask[-50:, -50:] = 0, 1
    masks = {f"masks/{n}.png": mask.copy() for n in range(4)}
    masks["masks/3.png"][20:22, 900:910] = 2
    write_directory(
        tmp_path, masks | {f"images/{n}.png": masks[f"masks/{n}.png"] for n in range(4)}
    )
    frames = read_examples(tmp_path).frames
    assert len({frame.path for frame in frames}) == 4
    assert sum(frame.pixels.size for frame in frames) < 1_600_000
    assert set(np.concatenate([np.unique(frame.label) for frame in frames])) == {0, 1, 2, UNKNOWN}
    assert all(np.array_equal(frame.pixels, frame.label) for frame in frames)


def test_stacks_are_sources_and_single_stack_splits_into_scenes(tmp_path):
    scenes = np.random.default_rng(0).integers(256, size=(6, 40, 40), dtype=np.uint8)
    for name, indices in {"a/1.tif": [0, 1], "a/2.tif": [2, 3], "b/1.tif": [4, 4, 5]}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        first, *others = map(Image.fromarray, scenes[indices])
        first.save(tmp_path / name, save_all=True, append_images=others)
    sources = read_examples(tmp_path).sources
    assert [sources.index(source) for source in sources] == [0, 0, 2, 2, 4, 4, 6]
