import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.cli.main import main


class Command:
    """Runs `ramscan` in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, line):
        self.capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main(shlex.split(line))
        return exit_info.value.code, *self.capsys.readouterr()

    def __call__(self, line):
        """Run a command that must succeed, and return its stdout."""
        status, out, err = self.run(line)
        assert not status, err
        return out

    def run_failing(self, line):
        """Run a command that must fail and change no file, and return its one-line error."""
        before = self._snapshot_files()
        status, _, err = self.run(line)
        assert status
        assert err.count("\n") == 1, err
        assert self._snapshot_files() == before
        return err

    @staticmethod
    def _snapshot_files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def ramscan(tmp_path, monkeypatch, capsys):
    """The command, in an empty directory."""
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture
def stripes(ramscan):
    """Examples of two textures in `textures`, a design, its model, and an image with both."""
    y, x = np.indices((40, 40))
    across, down = y % 4 < 2, x % 4 < 2
    Path("textures").mkdir()
    Image.fromarray(across).save("textures/across.png")
    Image.fromarray(down).save("textures/down.png")
    Image.fromarray(np.hstack([across, down])[:12]).save("both.png")
    Path("design.yaml").write_text("window: 4x4\ntuple_size: 4\n")
    ramscan("train textures --design design.yaml -o model.npz")
