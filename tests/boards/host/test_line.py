"""Opening a serial port as Windows and macOS do it, with pyserial's port stood in for."""

from types import SimpleNamespace

import pytest
import serial

from ramscan.boards.host.line import LinkError, SerialLine
from ramscan.golden import InputError


@pytest.mark.parametrize(
    ("caught", "words"),
    [
        (
            "FileNotFoundError(2, 'Das System kann die Datei nicht finden.', None, 2)",
            "no such port",
        ),
        ("PermissionError(13, 'Access is denied.', None, 5)", "another program is using it"),
        ("OSError(22, 'The semaphore timeout period has expired.', None, 121)", "semaphore"),
    ],
)
def test_windows_open_error_names_cause(caught, words, monkeypatch):
    def raise_windows_error(port, *_, **__):
        raise serial.SerialException(f"could not open port {port!r}: {caught}")

    monkeypatch.setattr(serial, "Serial", raise_windows_error)
    with pytest.raises(LinkError, match=f"cannot open COM9: .*{words}") as refusal:
        SerialLine("COM9")
    assert "baud" not in str(refusal.value)


@pytest.mark.parametrize(
    ("port", "rate"),
    [("/dev/ttys004", 38_400), ("/dev/pts/77", 38_400), ("/dev/cu.usbserial-1", 1_000_000)],
)
def test_pseudo_terminal_uses_standard_baud(port, rate, monkeypatch):
    rates = []
    monkeypatch.setattr(serial, "Serial", lambda port, baud, **_: rates.append(baud))
    assert SerialLine(port, 1_000_000).baud == 1_000_000
    assert rates == [rate]


def test_baud_above_bridge_limit_is_rejected(monkeypatch):
    port = SimpleNamespace(device="/dev/ttyUSB9", vid=0x0403, pid=0x6015)
    monkeypatch.setattr("ramscan.boards.host.line.comports", lambda: [port])
    monkeypatch.setattr(serial, "Serial", lambda *_, **__: None)
    assert SerialLine(port.device, 3_000_000).baud == 3_000_000
    assert SerialLine("/dev/ttyUSB8", 6_000_000).baud == 6_000_000
    with pytest.raises(InputError, match="up to 3,000,000 baud"):
        SerialLine(port.device, 6_000_000)
