import os
import signal
import subprocess
import sys

import pytest

from ramscan.golden import InputError
from ramscan.support.files import stage_file


def test_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe"), stage_file(tmp_path / "pipe") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "pipe").is_fifo()


def test_link_is_written_through(tmp_path):
    (tmp_path / "file").write_text("old")
    (tmp_path / "link").symlink_to("file")
    with stage_file(tmp_path / "link") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_text() == "new"


def test_model_save_and_load_import_no_heavy_library(tmp_path):
    script = (
        "import sys; from ramscan.golden import AdaptiveWindow as Model, preset;"
        "Model(preset()).save(sys.argv[1]); Model.load(sys.argv[1]);"
        "assert not {'numba', 'scipy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.npz"], check=True)


STAGING_SCRIPT = """
import sys
from ramscan.support.files import stage_file
with stage_file(sys.argv[1]) as scratch:
    scratch.write_text("partial")
    print(flush=True)
    sys.stdin.read()
"""


def start_staging(path):
    command = [sys.executable, "-c", STAGING_SCRIPT, path]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_next_write_removes_only_scratch_of_killed_processes(tmp_path, signal_number):
    (tmp_path / ".ramscan-settings").mkdir()  # the user's own
    with start_staging(tmp_path / "live") as live:
        with start_staging(tmp_path / "out/killed") as killed:
            killed.send_signal(signal_number)
            killed.wait()
        assert len(list(tmp_path.glob(".ramscan-*"))) == 3
        (tmp_path / "out").mkdir()
        with stage_file(tmp_path / "out/next") as scratch:
            scratch.write_text("complete")
        assert len(list(tmp_path.glob(".ramscan-*"))) == 2
    assert live.returncode == 0
    names = {path.name for path in tmp_path.rglob("*")}
    assert names == {".ramscan-settings", "live", "out", "next"}


def test_concurrent_writes_in_one_process_keep_scratch(tmp_path):
    with stage_file(tmp_path / "outer") as outer:
        outer.write_text("outer")
        with stage_file(tmp_path / "inner") as inner:
            inner.write_text("inner")
    assert {path.read_text() for path in tmp_path.iterdir()} == {"outer", "inner"}
