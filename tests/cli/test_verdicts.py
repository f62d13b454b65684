import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import AdaptiveWindow, Design, find_defects, fit_good_only, threshold_offsets
from ramscan.golden.inspection.recalibration import ThresholdCalibrator
from ramscan.workflows import ScanPlan, calibrate_model, evaluate_images, scan_files

DESIGN = Design(
    (2, 2), 4, 4, ["good", "defect"], table_kind="weights", pooling={"stride": 2, "box": 1}
)


def draw_spots(*spots, shape=(24, 32)):
    pixels = np.zeros(shape, np.bool_)
    for top, left, side in spots:
        pixels[top : top + side, left : left + side] = True
    return pixels


def save_frames(path, first, *others):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    options = {"save_all": True, "append_images": list(map(Image.fromarray, others))}
    Image.fromarray(first).save(path, **options if others else {})


def read_parts(path="parts.csv"):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def is_alarm_raised(model, responses):
    return np.count_nonzero(model.winner(responses)) >= model.alarm_count


@pytest.fixture(autouse=True)
def model(ramscan):
    """Its margin is the count of white pixels under four windows, and its threshold is 4."""
    model = AdaptiveWindow(DESIGN)
    model.tables[0, :, 1] = np.bitwise_count(np.arange(16))
    model.offsets = [4, 0]
    model.save("model.npz")
    for directory, sides in {"good": [0, 0, 1, 2], "hole": [1, 4], "stain": [6]}.items():
        for index, side in enumerate(sides):
            save_frames(f"test/{directory}/{index}.png", draw_spots((5, 5, side)))
    return model


@pytest.mark.parametrize(
    ("engine", "alarm_count", "reject", "fail_count"),
    [("golden", 1, 0, 4), ("golden", 4, 0, 3), ("golden", 1, 200, 5), ("rtl", 4, 200, 4)],
)
def test_verdict_equals_alarm(ramscan, model, engine, alarm_count, reject, fail_count):
    model.alarm_count, model.reject = alarm_count, reject
    model.save("model.npz")
    frames = [draw_spots((5, 5, side)) for side in range(5)] + [draw_spots((0, 0, 3), (15, 9, 4))]
    save_frames("stack.tif", *frames)
    out = ramscan(f"scan model.npz stack.tif --parts parts.csv --engine {engine}")
    assert out == f"parts.csv: {6 - fail_count} pass, {fail_count} fail\n"
    for index, (row, frame) in enumerate(zip(read_parts(), frames, strict=True)):
        is_raised = is_alarm_raised(model, model.scan(frame))
        assert (row["frame"], row["verdict"]) == (str(index), "fail" if is_raised else "pass")
        assert (int(row["score"]) > 0) == is_raised
        assert int(row["defects"]) == len(find_defects(model.defect_scores(frame)))


def test_each_image_is_scanned_once(model, monkeypatch):
    shapes, scan_image = [], model._scan_image
    monkeypatch.setattr(model, "_scan_image", lambda x: shapes.append(x.shape) or scan_image(x))
    model.reject = 10
    plan = ScanPlan(["test/good"], "labels", defects="defects.csv", parts="parts.json")
    assert [part.verdict for part in scan_files(model, plan).parts] == ["pass"] * 2 + ["fail"] * 2
    assert shapes.count((24, 32)) == 4
    assert len(json.loads(Path("parts.json").read_text())) == 4


def test_unreadable_frames_fail_in_input_order(ramscan):
    shutil.copy("test/good/0.png", "=1+1.png")
    Path("=empty.png").touch()
    save_frames("stack.tif", draw_spots(), draw_spots(shape=(1, 1)), draw_spots())
    line = "scan model.npz =empty.png =1+1.png stack.tif missing.png --parts parts.csv"
    assert ramscan.run(line)[:2] == (1, "parts.csv: 2 pass, 4 fail (4 with an error)\n")
    rows = read_parts()
    assert [(row["file"], row["frame"], row["verdict"], row["score"]) for row in rows] == [
        ("./=empty.png", "0", "fail", ""),
        ("./=1+1.png", "0", "pass", "-4"),
        ("stack.tif", "0", "pass", "-4"),
        ("stack.tif", "1", "fail", ""),
        ("stack.tif", "2", "fail", ""),
        ("missing.png", "0", "fail", ""),
    ]
    assert rows[0]["error"].startswith("'=empty.png: ")
    assert ramscan.run("scan model.npz missing.png --parts parts.csv")[0] == 1
    assert [row["verdict"] for row in read_parts()] == ["fail"]


def test_web_strip_verdict_uses_completed_results(ramscan, model):
    strips = np.split(draw_spots((2, 3, 9), (20, 20, 3), shape=(36, 32)), [1, *range(5, 36, 3)])
    for index, strip in enumerate(strips):
        save_frames(f"web/{index}.png", strip)
    ramscan("scan model.npz web --web --parts parts.csv")
    expected = [is_alarm_raised(model, responses) for responses in model.scan_web(strips)]
    assert [row["verdict"] == "fail" for row in read_parts()] == expected
    assert [index for index, row in enumerate(read_parts()) if int(row["defects"])] == [1, 7]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.urls, self.texts = [], [], []
        self.feed(Path(path).read_text("utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_report_is_self_contained_and_escapes_names(ramscan):
    Path("test/hole").rename("test/<u>&amp;")
    Path("test/good/3.png").rename(name := 'test/good/"><script>{{7*7}}é.png')
    Path("test/good/<marquee>.png").touch()
    assert ramscan.run("evaluate model.npz test --report report.html")[0] == 1
    page = Page("report.html")
    assert not {"script", "u", "marquee", "link"} & set(page.tags)
    assert len(page.urls) == 2 + 2 * 7
    assert all(url.startswith("data:image/") for url in page.urls)
    for expected in [
        "Images 4 3 66.7% 25.0% 0.875",
        "<u>&amp; 2 1 50.0% 0.812 stain 1 0 100.0% 1.000",
        "Misses: 1 of 3",
        "test/<u>&amp;/0.png Score 4: missed",
        f"{name} Score 9: false positive",
        "could not be scored: 1 test/good/<marquee>.png",
    ]:
        assert expected in page.text


def test_report_of_good_images_alone_is_bounded(model):
    save_frames("test/good/stack.tif", *[draw_spots((5, 5, 3))] * 40)
    evaluate_images(model, "test/good", report="report.html")
    page = Page("report.html")
    assert "has no defective images" in page.text
    assert "False positives: 41 of 44" in page.text
    assert page.tags.count("section") == 6


def test_thumbnail_preserves_small_defect(model):
    save_frames("large/defect/0.png", draw_spots((9, 1003, 2), shape=(32, 5000)))
    (frame,) = evaluate_images(model, "large/defect").worst_defective
    assert frame.scores.shape == frame.pixels.shape == (4, 500)
    assert frame.scores.max() == frame.score - 4 > 0


@pytest.mark.parametrize(("alarm_count", "reject"), [(1, 0), (9, 0), (1, 40), (30, 100), (2, 255)])
@pytest.mark.parametrize("biases", [(6, 0), (0, 6)])
def test_calibration_score_is_lowest_passing_threshold(alarm_count, reject, biases):
    model, random = AdaptiveWindow(DESIGN.replace(counter_bits=12)), np.random.default_rng(0)
    model.tables = random.integers(4, size=model.tables.shape) + biases
    model.alarm_count, model.reject = alarm_count, reject
    pixels = random.integers(2, size=(24, 32), dtype=np.uint8)
    score = ThresholdCalibrator(model).score_image(pixels)
    for threshold in score - 1, score:
        model.offsets = threshold_offsets(model.design, threshold)
        assert is_alarm_raised(model, model.scan(pixels)) == (threshold < score)


def create_surfaces(count, seed):
    return np.random.default_rng(seed).normal(128, 8, (count, 48, 48)).astype(np.uint8)


@pytest.fixture(scope="module")
def trained_detector():
    return fit_good_only(create_surfaces(12, 0)).model


@pytest.fixture
def detector(ramscan, trained_detector):
    trained_detector.save("detector.npz")
    save_frames("validation/good/stack.tif", *create_surfaces(39, 1))
    return trained_detector


@pytest.mark.parametrize("options", ["", "--alarm-count 20 --reject 5"])
def test_adjust_meets_rate_and_reports_recall(ramscan, detector, options):
    (defective,) = create_surfaces(1, 2)
    defective[14:34, 14:34] -= 60
    save_frames("validation/stain/stack.tif", defective, defective * 0)
    out = ramscan(f"adjust detector.npz --false-alarms 20% validation -o new.npz {options}")
    assert "about 20% of good images; 7 of these 39 fail" in out
    assert "Recall: 100.0%, 2 of 2" in out
    assert "Too few" not in out
    assert "32 pass, 7 fail" in ramscan("scan new.npz validation/good --parts parts.csv")


def test_low_rate_estimate_marks_gross_faults(ramscan, detector):
    out = ramscan("adjust detector.npz --false-alarms 1e-9 validation/good -o new.npz")
    assert "Too few images" in out
    assert "would pass gross faults" in out
    model, (surface,) = AdaptiveWindow.load("new.npz"), create_surfaces(1, 3)
    for frame in surface * 0, surface // 2, np.full_like(surface, 128):
        assert is_alarm_raised(model, model.scan(frame))


def test_threshold_ignores_duplicates_and_outlier(detector):
    expected = calibrate_model("detector.npz", "validation", false_alarms=0.03).calibration
    surfaces = create_surfaces(39, 1)
    save_frames("validation/good/still.tif", *[surfaces[-1]] * 30)
    surfaces[0] = np.indices((48, 48))[0] % 8 * 32
    save_frames("validation/good/unusual.png", surfaces[0])
    result = calibrate_model("detector.npz", "validation", false_alarms=0.03)
    assert (result.scores.good, result.calibration.distinct_image_count) == (70, 40)
    assert result.outliers == [Path("validation/good/unusual.png")]
    assert result.calibration.threshold <= expected.threshold
    assert result.calibration.false_alarms > 0.05


def test_blind_threshold_is_not_stored(ramscan, detector):
    line = "adjust detector.npz --false-alarms 2% {} -o detector.npz"
    surfaces = create_surfaces(6, 4)
    for index, surface in enumerate(surfaces):
        surface[3 * index : 3 * index + 20, 20 - 2 * index : 40] = 255 * (index % 2)
    save_frames("mislabelled/stack.tif", *surfaces)
    error = ramscan.run_failing(line.format("mislabelled"))
    assert "check that the good images are good" in error
    save_frames("validation/defect/0.png", create_surfaces(1, 1)[0])
    assert "the defective images is 0.0%" in ramscan.run_failing(line.format("validation"))
    assert "at least two good" in ramscan.run_failing(line.format("validation/defect/0.png"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("scan model.npz test/good", "nothing to write"),
        ("scan model.npz test/good --parts parts.txt", ".csv or .json"),
        ("scan model.npz test/good --parts a.csv -o test/../a.csv", "both name"),
        ("scan off.npz test/good --parts a.csv", "--alarm-count 1"),
        ("scan three.npz test/good --parts a.csv", "two classes"),
        ("evaluate three.npz test --report a.html", "--report is for a defect detector"),
        ("evaluate textures.npz textures --report a.html", "directory `good`"),
        ("evaluate model.npz test --report a.pdf", ".html"),
        ("adjust model.npz test -o new.npz", "together"),
        ("adjust model.npz --false-alarms 1% -o new.npz", "together"),
        ("adjust model.npz --false-alarms 1% test", "give -o"),
        ("adjust model.npz --false-alarms 5 test -o new.npz", "up to 50%"),
        ("adjust model.npz --false-alarms 1% test --threshold 3 -o new.npz", "omit --threshold"),
        ("adjust model.npz --false-alarms 1% test --alarm-count 999 -o new.npz", "fewer results"),
        ("adjust model.npz --false-alarms 1% test/good -o new.npz", "recall is unknown"),
        ("adjust model.npz --false-alarms 1% defect -o new.npz", "no images of a good"),
        ("adjust model.npz --false-alarms 1% test -o test/good/0.png", "overwrite"),
        ("adjust three.npz --false-alarms 1% test -o new.npz", "two classes"),
    ],
)
def test_invalid_input_is_refused(ramscan, model, line, cause):
    AdaptiveWindow(DESIGN.replace(classes=3)).save("three.npz")
    AdaptiveWindow(DESIGN.replace(classes=["hole", "stain"])).save("textures.npz")
    shutil.copytree("test", "textures", ignore=shutil.ignore_patterns("good"))
    shutil.copytree("test/hole", "defect")
    model.alarm_count = 0
    model.save("off.npz")
    assert cause in ramscan.run_failing(line)
