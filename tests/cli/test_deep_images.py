"""Files of more than 8 bits in a narrow range, through the commands."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from ramscan.golden import AdaptiveWindow, InputError
from ramscan.media import read_image

Y, X = np.indices((48, 48))
TEXTURES = {
    name: 30 * stripes + np.random.default_rng(0).integers(0, 4, stripes.shape)
    for name, stripes in {"across": Y % 4 < 2, "down": X % 4 < 2}.items()
}
DESIGN = "window: 4x4\ncounter_bits: 16\nencoder: {kind: neighbour, level: 12}"


def save_image(name, samples):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".tif":
        tifffile.imwrite(path, samples)
    elif path.suffix == ".pgm":
        path.write_bytes(b"P5 48 48 16383\n" + samples.astype(">u2").tobytes())
    else:
        Image.fromarray(samples).save(path)


def train_textures(ramscan, suffix, encode, options=""):
    for name, texture in TEXTURES.items():
        save_image(f"textures/{name}{suffix}", encode(texture))
    Path("design.yaml").write_text(DESIGN)
    return ramscan(f"train textures --design design.yaml -o model.npz {options}")


def to_14_bits(texture):
    return (7500 + texture).astype(np.uint16)


@pytest.mark.parametrize(
    ("suffix", "encode", "options"),
    [
        (".png", to_14_bits, ""),
        (".png", to_14_bits, "--bits 14"),
        (".png", lambda x: (900 + x).astype(np.uint16), ""),
        (".pgm", to_14_bits, ""),
        (".tif", lambda x: np.dstack([to_14_bits(x)] * 3), ""),
        (".tif", lambda x: (x - 80_000).astype(np.int32), ""),
        (".tif", lambda x: (21.5 + x / 20).astype(np.float32), ""),
    ],
)
def test_narrow_range_is_learned_and_applied(ramscan, suffix, encode, options):
    assert "level = clip(" in train_textures(ramscan, suffix, encode, options)
    assert "Accuracy 100.0%" in ramscan(f"evaluate model.npz textures {options}")
    assert "down 100.0%" in ramscan(
        f"scan model.npz textures/down{suffix} -o a.png --overlay --web"
    )


def test_range_applies_to_other_formats_circuit_and_python(ramscan):
    train_textures(ramscan, ".pgm", to_14_bits)
    save_image("down.png", to_14_bits(TEXTURES["down"]))
    ramscan("adjust model.npz --alarm-count 2 -o model.npz")
    assert "down 100.0%" in ramscan("scan model.npz down.png -o a.png --engine rtl")
    assert "0 mismatches" in ramscan("simulate model.npz down.png")
    assert AdaptiveWindow.load("model.npz").segment(read_image("down.png", raw=True)).all()
    with pytest.raises(InputError, match=r"collapse.*raw=True"):
        read_image("down.png")


def test_narrow_range_rejects_8_bit_image(ramscan):
    train_textures(ramscan, ".png", to_14_bits)
    save_image("textures/export.png", TEXTURES["down"].astype(np.uint8))
    for command in "scan model.npz textures/export.png -o a.png", "train textures -o other.npz":
        assert "export.png: " in (message := ramscan.run_failing(command))
        assert "intensity range" in message


def test_model_stores_bit_depth_and_takes_8_bit_images(ramscan):
    train_textures(ramscan, ".png", lambda x: (50 * x + 5).astype(np.uint16), "--bits 12")
    save_image("export.png", (3 * TEXTURES["down"]).astype(np.uint8))
    for name in "textures/down.png", "export.png":
        assert "down 100.0%" in ramscan(f"scan model.npz {name} -o a.png")


def test_good_only_model_marks_hot_and_cold_spots(ramscan):
    surfaces = np.random.default_rng(0).normal(7560, 6, (16, 64, 64)).astype(np.uint16)
    spot = np.hypot(*np.indices((64, 64)) - 32) < 6
    for index, surface in enumerate(surfaces[:12]):
        save_image(f"good/{index}.png", surface)
    save_image("real/a.png", np.where(spot, np.uint16(40_000), surfaces[12]))
    save_image("masks/a.png", spot)
    ramscan("train good --good-only --defects real --mask masks -o model.npz")
    model = AdaptiveWindow.load("model.npz")
    assert model.intensity_range.step == 1
    assert not model.segment(surfaces[13]).any()
    for value in 5000, 7520, 7600, 9000:
        assert model.segment(np.where(spot, np.uint16(value), surfaces[14]))[spot].any()


def test_class_named_good_gets_index_0(ramscan):
    for name, texture in zip(("defect", "good"), TEXTURES.values(), strict=True):
        save_image(f"parts/{name}.png", texture.astype(np.uint8))
    Path("design.yaml").write_text(DESIGN)
    ramscan("train parts --design design.yaml -o model.npz")
    assert not AdaptiveWindow.load("model.npz").segment(TEXTURES["down"]).any()
