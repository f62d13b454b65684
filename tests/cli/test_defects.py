import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import AdaptiveWindow, Design, Hardware, find_defects
from ramscan.media import read_image
from ramscan.sim.virtual_board import VirtualBoard

DESIGN = Design(
    (2, 2), 4, 4, ["good", "defect"], table_kind="weights", pooling={"stride": 2, "box": 1}
)


def draw_spots(*spots, rows=24):
    pixels = np.zeros((rows, 32), np.bool_)
    for top, left, side in spots:
        pixels[top : top + side, left : left + side] = True
    return pixels


def save_image(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def read_defect_list(path):
    with open(path, newline="", encoding="utf-8") as file:
        return [(name, *map(int, rest)) for name, *rest in list(csv.reader(file))[1:]]


@pytest.fixture(autouse=True)
def model(ramscan):
    """Its lead is the number of white pixels under its four windows, and its threshold 4."""
    model = AdaptiveWindow(DESIGN)
    model.tables[0, :, 1] = np.bitwise_count(np.arange(16))
    model.offsets = [4, 0]
    model.save("model.npz")
    save_image("spots.png", draw_spots((4, 6, 5), (16, 20, 3)))
    for index, side in enumerate([0, 0, 1, 2]):
        save_image(f"test/good/{index}.png", draw_spots((5, 5, side)))
    for index, side in enumerate([1, 4, 6]):
        save_image(f"test/defect/{index}.png", draw_spots((5, 5, side)))
        save_image(f"masks/{index}_mask.png", draw_spots((5, 5, side)))
    return model


def test_defect_list_escapes_file_names(ramscan, model):
    shutil.copy("spots.png", name := '=1+1,"é".png')
    expected = find_defects(model.defect_scores(read_image("spots.png")))
    assert [defect.score for defect in expected] == [12, 12]
    out = ramscan(f"scan model.npz '{name}' test/good/0.png -o list.csv")
    assert out == "list.csv: 2 defects in 1 of 2 files\n"
    assert read_defect_list("list.csv") == [(f"./{name}", 0, *defect) for defect in expected]
    ramscan(f"scan model.npz '{name}' -o labels.npy --defects list.json")
    records = [{"file": name, "frame": 0} | defect._asdict() for defect in expected]
    assert json.loads(Path("list.json").read_text()) == records
    assert np.array_equal(np.load("labels.npy"), model.segment(read_image("spots.png")))
    ramscan("scan model.npz test/good/0.png -o list.json")
    assert json.loads(Path("list.json").read_text()) == []


def test_heat_map_matches_defect_scores(ramscan, model):
    scores = model.defect_scores(read_image("spots.png"))
    ramscan("scan model.npz spots.png -o heat.npy --heat-map")
    assert np.array_equal(np.load("heat.npy"), scores)
    for name, option in ("heat.png", ""), ("heat.mkv", ""), ("over.png", "--overlay"):
        ramscan(f"scan model.npz spots.png -o {name} --heat-map {option}")
        colours = read_image(name, colour=True)[:24, :32]
        assert np.array_equal(colours[..., 0] > colours[..., 2], scores > 0)


@pytest.mark.parametrize("engine", ["golden", "rtl"])
def test_web_scan_matches_single_image(ramscan, model, engine):
    web = draw_spots((2, 3, 14), (20, 20, 3), (31, 5, 5), rows=36)
    for index, strip in enumerate(np.split(web, [1, *range(5, 36, 3)])):
        save_image(f"web/strip{index}.png", strip)
    options = f"--web --heat-map --format npy --defects list.csv --engine {engine}"
    assert "list.csv: 3 defects" in ramscan(f"scan model.npz web -o out {options}")
    scores = model.defect_scores(web)
    assert np.array_equal(np.vstack([np.load(f"out/strip{n}.npy") for n in range(13)]), scores)
    found = zip([1, 7, 10], find_defects(scores), strict=True)
    assert read_defect_list("list.csv") == [
        (f"web/strip{n}.png", 0, *defect) for n, defect in found
    ]


@pytest.mark.parametrize("masks", ["", "--mask masks"])
def test_evaluate_reports_roc_and_rates(ramscan, masks):
    line = f"evaluate model.npz test {masks}"
    found = json.loads(ramscan(f"{line} --json"))["detection"]
    image_scores = found["pictures"]
    assert (image_scores["good"], image_scores["defective"]) == (4, 3)
    assert (image_scores["caught"], image_scores["false_alarms"]) == (2 / 3, 1 / 4)
    assert image_scores["auc"] == pytest.approx(10.5 / 12)
    assert image_scores["roc"]["caught"][-1] == image_scores["roc"]["false_alarms"][-1] == 1
    assert ("pixels" in found) == bool(masks)
    if masks:
        assert (found["pixels"]["defective"], found["pixels"]["good"]) == (53, 7 * 768 - 53)
        assert found["pixels"]["auc"] > 0.95
    out = ramscan(f"{line} -o worst.png")
    assert ["images", "4", "3", "66.7%", "25.0%", "0.875"] in map(str.split, out.splitlines())
    assert "False negatives:\n  test/defect/0.png\nFalse positives:\n  test/good/3.png\n" in out
    assert ("Accuracy" in out) == bool(masks)
    curve_blue = (read_image("worst.png", colour=True)[:360] == (31, 119, 180)).all(axis=2)
    assert curve_blue.sum() > 100


def test_evaluate_accepts_any_defect_directory(ramscan):
    def count_images(directory):
        found = json.loads(ramscan(f"evaluate model.npz {directory} --json"))["detection"][
            "pictures"
        ]
        ramscan(f"evaluate model.npz {directory} -o worst.png")
        return found["good"], found["defective"]

    assert (count_images("test/good"), count_images("test/defect")) == ((4, 0), (0, 3))
    Path("test/defect").rename("test/hole")
    assert count_images("test") == (4, 3)
    assert "has no directory `good`" in ramscan.run_failing("evaluate model.npz test/hole")


def test_suggested_threshold_gives_reported_rates(ramscan):
    out = ramscan("evaluate model.npz test")
    threshold, *rates = out.split("would give\n")[1].splitlines()[1].split()
    assert rates == ["66.7%", "0.0%"]
    ramscan(f"adjust model.npz --threshold {threshold} -o model.npz")
    assert ["images", "4", "3", *rates] in [
        line.split()[:5] for line in ramscan("evaluate model.npz test").splitlines()
    ]


def test_adjust_preserves_other_settings(ramscan, model):
    assert "threshold: 4\noffsets: good=4 defect=0\nalarm count: 1\n" in ramscan("adjust model.npz")
    ramscan("adjust model.npz --offset defect=7 --alarm-count 30 -o new.npz")
    new = AdaptiveWindow.load("new.npz")
    assert (new.offsets.tolist(), new.alarm_count) == ([4, 7], 30)
    assert np.array_equal(new.tables, model.tables)
    assert "good=0 defect=2\nalarm count: 30" in ramscan("adjust new.npz --threshold -2 -o new.npz")


def test_board_reports_defects_and_counts(ramscan, model):
    ramscan("scan model.npz spots.png -o golden.csv")
    with VirtualBoard(DESIGN, Hardware(max_width=64, max_height=64)) as board:
        ramscan(f"scan model.npz spots.png -o board.csv --port {board.port}")
        counts = json.loads(ramscan(f"counts model.npz --port {board.port} --json"))
        out = ramscan(f"counts model.npz --port {board.port}")
    assert read_defect_list("board.csv") == read_defect_list("golden.csv")
    good, defect = np.bincount(model.winner(model.scan(read_image("spots.png"))).ravel())
    assert counts["classes"] == {"good": good, "defect": defect}
    assert f"good {good}, defect {defect}, rejected 0" in out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("scan three.npz spots.png -o list.csv", "fitted tables of two classes"),
        ("scan swapped.npz spots.png -o x.png --heat-map", "classes: [good, defect]"),
        ("scan model.npz spots.png -o list.csv --heat-map", "or a directory as --output"),
        ("scan model.npz spots.png -o list.csv --defects b.csv", "both name a list"),
        ("scan model.npz spots.png -o x.png --defects list.txt", ".csv or .json"),
        ("scan model.npz spots.png narrow.png -o out --web", "narrow.png is 9 pixels wide"),
        ("scan model.npz spots.png cut.png -o out --web --defects list.csv", "cut.png: "),
        ("scan model.npz spots.png spots.png -o out --web", "given twice"),
        ("adjust model.npz --threshold 3", "give -o"),
        ("adjust three.npz --threshold 3 -o new.npz", "two classes"),
        ("adjust model.npz --offset bad=3 -o new.npz", "unknown class 'bad'"),
        ("adjust model.npz --offset good=-3 -o new.npz", "CLASS=N"),
        ("adjust model.npz --offset good=1 --threshold 1 -o new.npz", "not both"),
        ("adjust model.npz --alarm-count 70000 -o new.npz", "from 0 to 65535"),
    ],
)
def test_bad_input_is_refused(ramscan, line, cause):
    AdaptiveWindow(DESIGN.replace(classes=3)).save("three.npz")
    AdaptiveWindow(DESIGN.replace(classes=["defect", "good"])).save("swapped.npz")
    save_image("narrow.png", draw_spots()[:, :9])
    Path("cut.png").write_bytes(Path("spots.png").read_bytes()[:50])
    assert cause in ramscan.run_failing(line)
