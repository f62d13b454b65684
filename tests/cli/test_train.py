import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import PRESETS, AdaptiveWindow, preset
from ramscan.media.images import read_image

pytestmark = pytest.mark.usefixtures("stripes")
TRAIN = "train textures --design design.yaml -o model.npz"


def retrain_model(ramscan, settings=""):
    Path("design.yaml").write_text(f"window: 4x4\ntuple_size: 4\n{settings}", "utf-8")
    ramscan(TRAIN)
    return AdaptiveWindow.load("model.npz")


def test_default_design_fits_classes_in_name_order(ramscan):
    out = ramscan("train textures -o default.npz")
    expected = AdaptiveWindow(preset("photo", ["across", "down"]))
    expected.fit(map(read_image, sorted(Path("textures").iterdir())), [0, 1])
    model = AdaptiveWindow.load("default.npz")
    assert model.design == expected.design
    assert np.array_equal(model.tables, expected.tables)
    assert "class 1: down, from down.png: too little data for a validation split" in out


@pytest.mark.parametrize("option", ["--preset", "--design"])
def test_preset_by_name(ramscan, option):
    ramscan(f"train textures {option} paper -o model.npz")
    assert AdaptiveWindow.load("model.npz").design == preset("paper", ["across", "down"])


def test_help_lists_every_preset(ramscan):
    words = ramscan("train --help").replace(",", " ").replace(".", " ").split()
    assert set(PRESETS) <= set(words)


def test_validation_split_is_unseen_and_final_model_learns_all(ramscan):
    down = np.array(Image.open("textures/down.png"))
    down[30:] = np.indices((10, 40)).sum(axis=0) % 2
    Image.fromarray(down).save("textures/down.png")
    Path("design.yaml").write_text("window: 4x4\ntuple_size: 16")
    out = ramscan(f"{TRAIN} --reject 1")
    assert "across.png: 100.0% validation recall\n" in out
    assert "down.png: 0.0% validation recall, 100.0% rejected" in out
    model = AdaptiveWindow.load("model.npz")
    assert model.reject == 1
    assert (model.segment(down[30:]) == 1).all()


def test_class_directories_include_all_frames_and_skip_hidden_files(ramscan):
    once = retrain_model(ramscan, "counter_bits: 16").tables
    Path("textures/down/more").mkdir(parents=True)
    shutil.copy("textures/down.png", "textures/down/more/COPY.PNG")
    with Image.open("textures/down.png") as down:
        down.save("textures/down/two frames.tif", save_all=True, append_images=[down])
    for directory in ["textures/.git", "textures/__MACOSX"]:
        Path(directory).mkdir()
    for name in [".DS_Store", "README.txt", "down/._a.png", "down/Thumbs.db"]:
        Path("textures", name).write_text("stray")
    assert np.array_equal(retrain_model(ramscan, "counter_bits: 16").tables, once * [1, 4])


def test_design_counts_or_reorders_classes(ramscan):
    counted = retrain_model(ramscan, "classes: 2")
    assert counted.design.class_names == ("across", "down")
    listed = retrain_model(ramscan, "classes: [down, across]")
    assert np.array_equal(listed.tables, counted.tables[..., ::-1])


def test_class_names_match_after_unicode_normalization(ramscan):
    Path("textures/down.png").rename("textures/be\u0301ton.png")
    assert retrain_model(ramscan, "classes: [béton, across]").design.class_names[0] == "béton"


def test_model_stores_bleach_threshold(ramscan):
    ramscan(f"{TRAIN} --bleach 1")
    assert AdaptiveWindow.load("model.npz").bleach == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train nowhere -o new.npz", "nowhere: No such file"),
        ("train both.png -o new.npz", "both.png is a file"),
        ("train textures --preset foto -o new.npz", "did you mean 'photo'"),
        ("train textures --bleach 1 -o new.npz", "only counts can be bleached"),
        (f"{TRAIN} --preset small", "not both"),
        (f"{TRAIN} --class a=red", "needs --mask"),
        ("train textures -o textures", "it is a directory"),
        ("train textures -o textures/down.png", "overwrite an input"),
        ("train textures --design design.yaml -o design.yaml", "overwrite an input"),
        (f"{TRAIN} --bleach 2", "bleach must be an integer from 0 to 1"),
    ],
)
def test_bad_arguments_are_refused(ramscan, line, cause):
    assert cause in ramscan.run_failing(line)


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        ("window: 4x4\nclasses: 3", "classes: 3, but the examples have 2"),
        ("window: 4x4\nclasses: [across, up]", "['across', 'down']"),
        ("window: 4x4\ntuple_sise: 4", "did you mean 'tuple_size'"),
        ("window: 41x4", "across.png: the image, 40x40, is smaller than the window"),
    ],
)
def test_incompatible_design_is_refused(ramscan, design, cause):
    Path("design.yaml").write_text(design)
    assert cause in ramscan.run_failing(TRAIN)


def test_bad_examples_are_refused_by_name(ramscan):
    Path("empty").mkdir()
    assert "empty has no classes" in ramscan.run_failing("train empty -o new.npz")
    Path("textures/wood").mkdir()
    assert "wood has no images" in ramscan.run_failing(TRAIN)
    Path("textures/wood/a.png").write_text("not an image")
    assert "a.png: not a readable" in ramscan.run_failing(TRAIN)
    Image.linear_gradient("L").save("textures/wood/a.png")
    assert "give the design an encoder" in ramscan.run_failing(TRAIN)


def test_model_stores_design_file_hardware(ramscan):
    hardware = retrain_model(ramscan, "hardware: {max_width: 100, lanes: 2}").hardware
    assert (hardware.max_width, hardware.lanes) == (100, 2)


def test_12_bit_examples_train_with_or_without_bit_depth(ramscan):
    expected = retrain_model(ramscan, "encoder: threshold").tables
    for path in Path("textures").iterdir():
        Image.fromarray(read_image(path).astype(np.uint16) << 4).save(path)
    assert "Intensity range 0 to" in ramscan(TRAIN)
    assert "down 100.0%" in ramscan("scan model.npz textures/down.png -o out.png")
    ramscan(f"{TRAIN} --bits 12")
    assert np.array_equal(AdaptiveWindow.load("model.npz").tables, expected)
    assert "down 100.0%" in ramscan("scan model.npz textures/down.png -o out.png --bits 12")


def test_saturated_counters_print_warning(ramscan):
    for seed, path in enumerate(Path("textures").iterdir()):
        Image.fromarray(np.random.default_rng(seed).random((40, 40)) < 0.5).save(path)
    for bits, is_full in (4, True), (12, False):
        Path("design.yaml").write_text(f"window: 4x4\ntuple_size: 4\ncounter_bits: {bits}")
        assert ("Raise counter_bits" in ramscan(TRAIN)) == is_full


def test_report_includes_recall_after_camera_changes(ramscan):
    Image.new("L", (40, 40), 200).save("textures/across.png")
    Image.new("L", (40, 40), 0).save("textures/down.png")
    Path("design.yaml").write_text("window: 2x2\nencoder: threshold")
    out = ramscan(TRAIN)  # at half the light, 200 falls under the threshold
    assert "100.0% clean, 92.9% after a change of camera" in out
    assert "blur 100.0%" in out
    assert "darker 50.0%" in out


def test_class_without_validation_data_has_no_figure(ramscan):
    Image.new("L", (2, 2), 200).save("textures/across.png")
    Image.new("L", (40, 40), 0).save("textures/down.png")
    Path("design.yaml").write_text("window: 2x2\nencoder: threshold")
    out = ramscan(TRAIN)
    assert "across.png: too little data for a validation split" in out
    assert "no validation data for across\n" in out
    assert "clean" not in out


def test_design_option_takes_model(ramscan):
    expected = retrain_model(ramscan, "seed: 5").design.fingerprint
    ramscan("train textures --design model.npz -o new.npz")
    assert AdaptiveWindow.load("new.npz").design.fingerprint == expected
    shutil.copy("textures/down.png", "textures/wood.png")
    assert "omit --design to" in ramscan.run_failing("train textures --design model.npz -o new.npz")
