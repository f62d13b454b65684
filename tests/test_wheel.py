"""The wheel, installed outside the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import AdaptiveWindow
from ramscan.media.demo_scene import make_mosaic, split_textures

ROOT = Path(__file__).parents[1]
PACKAGES = ["support", "golden", "media", "hdl", "boards", "sim", "workflows", "cli"]


def run_checked(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build_wheel(source):
    """Build from a copy, so that no earlier build's files get in."""
    for package in PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(ROOT / package, source / package, ignore=ignore)
    files = {
        f"ramscan/{path.relative_to(source).as_posix()}"
        for path in source.rglob("*")
        if path.is_file()
    }
    for name in ["pyproject.toml", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, source)
    run_checked(sys.executable, "-m", "build", "--wheel", cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    return wheel, files


def install_wheel(wheel, directory):
    """Create a virtual environment with this one's libraries, but not its editable install."""
    venv.create(directory, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", directory / "bin/python"]
    run_checked(*pip, "install", "--no-deps", "--no-index", wheel, cwd=directory)
    (site,) = directory.glob("lib/python*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))


def test_wheel_contains_only_ramscan_and_runs_demo(tmp_path):
    wheel, files = build_wheel(tmp_path / "source")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files

    environment = tmp_path / "environment"
    install_wheel(wheel, environment)
    print_location = "import ramscan.cli; print(ramscan.cli.__file__)"
    assert str(environment) in run_checked(
        environment / "bin/python", "-c", print_location, cwd=tmp_path
    )
    output = run_checked(environment / "bin/ramscan", "demo", cwd=tmp_path)

    demo = tmp_path / "ramscan-demo"
    mosaic, truth = make_mosaic(split_textures(colour=True)[1])
    labels = AdaptiveWindow.load(demo / "model.npz").segment(mosaic)
    assert np.array_equal(Image.open(demo / "labels.png"), labels)
    assert " 0 mismatches" in output
    assert re.search(r"Accuracy.*?([\d.]+%)", output)[1] == f"{np.mean(labels == truth):.1%}"
    assert np.mean(labels == truth) >= 0.95
    assert Image.open(demo / "demo.png").width > 3 * mosaic.shape[1]
    assert list((demo / "verilog").glob("*.v"))


@pytest.mark.full
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_clean_installation_runs_demo_export_and_build(tmp_path, origin):
    """The git URL installs what is committed."""
    url = (
        build_wheel(tmp_path / "source")[0].as_uri()
        if origin == "wheel"
        else f"git+file://localhost{ROOT}"
    )
    venv.create(tmp_path / "clean", with_pip=True)
    pip, ramscan = (tmp_path / "clean/bin" / name for name in ("pip", "ramscan"))
    run_checked(pip, "install", f"ramscan @ {url}", cwd=tmp_path)
    assert " 0 mismatches" in run_checked(ramscan, "demo", cwd=tmp_path)
    run_checked(
        ramscan, "train", "ramscan-demo/textures", "--preset", "small", "-o", "m.npz", cwd=tmp_path
    )
    run_checked(ramscan, "verilog", "m.npz", "-o", "core", cwd=tmp_path)

    build = ramscan, "build", "m.npz", "--board", "icebreaker", "-o", "built"
    failure = subprocess.run(build, cwd=tmp_path, capture_output=True, text=True)
    assert "pip install 'ramscan[boards]'" in failure.stderr
    run_checked(pip, "install", "ramscan[boards]", cwd=tmp_path)
    run_checked(*build, cwd=tmp_path)
    assert (tmp_path / "built/ramscan.bin").stat().st_size > 100_000


@pytest.mark.full
def test_wheel_lazy_exports_are_typed(tmp_path):
    install_wheel(build_wheel(tmp_path / "source")[0], tmp_path / "environment")
    program = "from ramscan.hdl import Core, export_core\nfrom ramscan.boards.link import connect\n"
    program += "reveal_type(Core); reveal_type(export_core); reveal_type(connect)"
    mypy = [sys.executable, "-m", "mypy", "--python-executable", "environment/bin/python"]
    types = re.findall('Revealed type is "(.*)"', run_checked(*mypy, "-c", program, cwd=tmp_path))
    assert [kind.split()[0] for kind in types] == ["def"] * 3
