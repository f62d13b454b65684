import csv
import dataclasses
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster
from PIL import Image

from ramscan.golden import AdaptiveWindow, Hardware, held_back_report, load_design
from ramscan.media import read_examples
from ramscan.workflows import run_sweep
from ramscan.workflows.sweep.dataset import ImageDataset
from ramscan.workflows.sweep.grid import Point, Sweep
from ramscan.workflows.sweep.measurement import Measurement, measure_point
from ramscan.workflows.sweep.report import find_pareto_front, write_report

SWEEP = """\
textures: textures
design: {tuple_size: 2}
grid:
  window: [1x1, 2x2, 4x4, "=1+1"]
  counter_bits: [1, 4]
"""


@pytest.fixture
def images(ramscan):
    y, x = np.indices((40, 40))
    textures = {"=across": y % 4 < 2, "béton": x % 4 < 2}
    Path("textures").mkdir()
    for name, pixels in textures.items():
        Image.fromarray(pixels).save(f"textures/{name}.png")
    Path("sweep.yaml").write_text(SWEEP)
    return list(textures.values())


def read_results():
    with open("sweep-results/results.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def get_cache_times():
    return {path: path.stat().st_mtime_ns for path in Path("sweep-results/finished").glob("*.json")}


def test_sweep_measures_valid_points_and_reports_invalid_ones(ramscan, images):
    out = ramscan("sweep sweep.yaml")
    rows = read_results()
    cheapest_perfect = next(row for row in rows if row["accuracy"] == "1.0")
    assert [row for row in rows if row["best"] == "True"] == [rows[0], cheapest_perfect]
    for row in rows[:6]:
        design, _ = load_design(f"sweep-results/designs/{row['point']}.yaml")
        scores = held_back_report(AdaptiveWindow(design), images, [0, 1], changes={}).scores
        assert float(row["accuracy"]) == scores.mean_recall
        assert int(row["table bits"]) == design.table_bits
        assert design.class_names == ("=across", "béton")
    assert "Point 7: window" in out
    assert not any(cell.startswith("=") for row in rows for cell in [*row, *row.values()])
    assert Image.open("sweep-results/trade-offs.png").width > 400


def test_python_sweep_matches_command(ramscan, images):
    result = run_sweep("sweep.yaml", "python", jobs=1)
    assert result.parameters == ["window", "counter_bits"]
    assert all(path.exists() for path in result.paths)
    ramscan("sweep sweep.yaml --jobs 1")
    assert [str(row["accuracy"] or "") for row in result.rows] == [
        row["accuracy"] for row in read_results()
    ]


def test_cache_invalidation_on_grid_corruption_and_data_change(ramscan, images):
    ramscan("sweep sweep.yaml")
    first, before = read_results(), get_cache_times()
    corrupted = min(before)
    corrupted.write_text("{")
    Path("sweep.yaml").write_text(SWEEP.replace("[1, 4]", "[1, 4, 2]"))
    ramscan("sweep sweep.yaml")
    assert {path for path in before if get_cache_times()[path] != before[path]} == {corrupted}
    assert read_results()[3]["accuracy"] == first[2]["accuracy"]
    Image.fromarray(images[0]).save("textures/béton.png")
    ramscan("sweep sweep.yaml")
    assert read_results()[3]["accuracy"] == "0.5"


def test_interrupted_sweep_resumes(ramscan, images):
    Path("sweep.yaml").write_text(SWEEP + f"  seed: {list(range(60))}\n")
    command = [sys.executable, "-m", "ramscan.cli.main", "sweep", "sweep.yaml", "--jobs", "1"]
    # A shell makes its background jobs ignore Ctrl-C, and their children inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"stderr": subprocess.PIPE, "start_new_session": True, "preexec_fn": restore_sigint}
    with subprocess.Popen(command, **options) as process:
        while process.poll() is None and not list(Path().glob("sweep-results/finished/*.json")):
            time.sleep(0.002)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate()[1].strip() == b"ramscan: interrupted"
    cached = get_cache_times()
    assert 0 < len(cached) < 480
    ramscan("sweep sweep.yaml")
    assert cached.items() <= get_cache_times().items()
    assert len(read_results()) == 480


def test_killed_worker_loses_no_point(ramscan, images):
    Path("sweep.yaml").write_text("textures: textures\ngrid: {window: [2x2, 3x3]}")
    others = set(multiprocessing.active_children())

    def kill_worker():
        while not (workers := set(multiprocessing.active_children()) - others):
            time.sleep(0.01)
        time.sleep(0.1)
        workers.pop().kill()

    killer = threading.Thread(target=kill_worker, daemon=True)
    killer.start()
    ramscan("sweep sweep.yaml --jobs 1")
    assert not killer.is_alive()
    assert [row["problem"] for row in read_results()] == ["", ""]


def test_dask_cluster_matches_local_results(ramscan, images):
    ramscan("sweep sweep.yaml -o local")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **settings) as cluster:
        ramscan(f"sweep sweep.yaml --scheduler {cluster.scheduler_address}")
    assert Path("local/results.csv").read_bytes() == Path("sweep-results/results.csv").read_bytes()


@pytest.mark.full
def test_exported_design_reproduces_measured_build(ramscan, images):
    Path("sweep.yaml").write_text(
        "textures: textures\nboard: icebreaker\ndesign: {window: 4x4}\n"
        "grid: {tuple_size: [8, 16], hardware: {learning: off}}"
    )
    assert "Point 2: the design does not fit" in ramscan("sweep sweep.yaml")
    winner, too_large = read_results()
    assert (winner["best"], too_large["best"], too_large["accuracy"]) == ("True", "False", "1.0")
    ramscan("build sweep-results/designs/1.yaml --board icebreaker -o built")
    report = json.loads(Path("built/report.json").read_text())
    assert report["resources"]["logic_cells"]["used"] == int(winner["logic cells"])
    assert report["fmax_mhz"] == float(winner["M windows/s"])


def test_constant_tables_trained_before_build(images, monkeypatch):
    built = []
    monkeypatch.setattr("ramscan.boards.build.build", lambda model, *_, **__: built.append(model))
    examples = read_examples("textures")
    settings = {"window": "4x4", "tuple_size": 4, "classes": examples.names}
    measure_point(
        settings | {"hardware": {"constant_tables": True}}, ImageDataset(examples), "icebreaker"
    )
    assert built[0].tables.any()


def test_design_file_keeps_explicit_default_option(images):
    examples = read_examples("textures")
    settings = {"window": "4x4", "tuple_size": 4, "classes": examples.names}
    point = Point({}, settings | {"hardware": {"read_latency": 2}})
    measurement = Measurement(report={"hardware": dataclasses.asdict(Hardware(fold=2))})
    row = {"point": 1, "accuracy": 1, "table bits": 128, "problem": "", "best": True}
    write_report(
        Sweep([point], ImageDataset(examples), "icebreaker"), [measurement], [row], Path("out")
    )
    assert load_design("out/designs/1.yaml")[1].get_explicit_options() == {
        "read_latency": 2,
        "fold": 2,
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "textures: textures\ngrid: {tupel_size: [2]}",
            "line 2: unknown grid setting 'tupel_size'",
        ),
        ("textures: textures", "needs a 'grid'"),
        ("textures: textures\ngrid: {seed: []}", "no values for seed"),
        ("textures: textures\ndesign: {seed: 1}\ngrid: {seed: {a.b: [1]}}", "to vary seed.a.b"),
        ("textures: nowhere\ngrid: {seed: [1]}", "nowhere"),
        ("textures: textures\nboard: icebraker\ngrid: {seed: [1]}", "did you mean 'icebreaker'"),
        (f"textures: .\ngrid: {{seed: {[0] * 101}, planes: {[1] * 100}}}", "10,100 points"),
    ],
    ids=range(7),
)
def test_invalid_sweep_file_raises(ramscan, images, text, cause):
    Path("sweep.yaml").write_text(text)
    assert cause in ramscan.run_failing("sweep sweep.yaml")


def test_pareto_front_excludes_dominated_and_failed_points():
    metrics = [(0.9, 10, ""), (0.9, 20, ""), (0.95, 30, ""), (0.5, 5, ""), (1, 1, "too slow")]
    rows = [dict(zip(["accuracy", "table bits", "problem"], m, strict=True)) for m in metrics]
    assert find_pareto_front(rows) == [True, False, True, True, False]


def test_smaller_grid_removes_stale_designs(ramscan, images):
    ramscan("sweep sweep.yaml --jobs 1")
    Path("sweep-results/designs/mine.yaml").touch()
    Path("sweep.yaml").write_text("textures: textures\ngrid: {window: [0x0, 3x3]}")
    ramscan("sweep sweep.yaml --jobs 1")
    assert sorted(os.listdir("sweep-results/designs")) == ["2.yaml", "mine.yaml"]


def test_sweep_accepts_masks(ramscan, images):
    Image.fromarray(np.hstack(images)).save("scene.png")
    np.save("mask.npy", np.repeat([[1] * 30 + [0] * 20 + [2] * 30], 40, axis=0))
    sweep = "textures: scene.png\nmasks: mask.npy\nunpainted: 0\ngrid: {window: [4x4]}"
    Path("sweep.yaml").write_text(sweep)
    ramscan("sweep sweep.yaml --jobs 1")
    assert [read_results()[0][f"accuracy on {name}"] for name in "12"] == ["1.0", "1.0"]
