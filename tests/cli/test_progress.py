import pytest

from ramscan.cli.common.progress import show_progress


@pytest.mark.parametrize("terminal", [True, False])
def test_bars_only_on_terminal_without_markup(capsys, monkeypatch, terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TTY_INTERACTIVE", str(int(terminal)))
    with show_progress() as progress:
        progress("Compiling", 0, None)
        progress("[/bold] image", 1, 2)
        progress("[/bold] image", 2, 2)
    out, err = capsys.readouterr()
    assert out == ""
    assert "[/bold] image" in err if terminal else err == ""


def test_log_prints_stage_once_with_elapsed_time(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    now = [100]
    monkeypatch.setattr("ramscan.cli.common.progress.time.monotonic", lambda: now[0])
    with show_progress(log=True) as progress:
        progress("Synthesising", 0, None)
        now[0] += 75
        progress("Routing", 1, 3)
        progress("Routing", 2, 3)
    assert capsys.readouterr() == ("", "[0:00] Synthesising\n[1:15] Routing\n")
