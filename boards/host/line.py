"""The byte transport to a board."""

import errno
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial
from serial.tools.list_ports import comports

from ...support.checks import check_integer
from ...support.errors import ToolError
from ..protocol.bridges import BRIDGES_BY_USB_ID
from ..protocol.records import DEFAULT_BAUD

POLL_SECONDS = 0.005
_WRITE_TIMEOUT_SECONDS = 30
_ADVICE = {
    errno.EAGAIN: "another program is using it",
    errno.EBUSY: "another program is using it",
    errno.EACCES: "permission denied; on Linux, join the group that owns it, usually dialout",
    errno.ENOENT: "there is no such port; `python -m serial.tools.list_ports` lists them",
}
# On Windows, pyserial gives no errno, only the text of the error that it caught.
_WINDOWS_ERRORS = {"FileNotFoundError(": errno.ENOENT, "PermissionError(": errno.EBUSY}
_PSEUDO_TERMINAL = re.compile(r"/dev/(pts/\d+|ttys\d{3,})")  # on Linux and on macOS
_STANDARD_BAUD = 38_400


class LinkError(ToolError):
    """The board cannot be reached. Connect again to go on."""


class Line(ABC):
    """Carries bytes both ways, and may drop, corrupt or duplicate some."""

    name: str
    baud: int

    @abstractmethod
    def write(self, sent: bytes) -> None: ...

    @abstractmethod
    def read(self) -> bytes:
        """Return the bytes received, after waiting about POLL_SECONDS if there are none."""

    @abstractmethod
    def get_time(self) -> float:
        """Return this line's monotonic time, in seconds."""

    @abstractmethod
    def close(self) -> None: ...


class SerialLine(Line):
    """A serial port, locked against other hosts while it is open."""

    def __init__(self, port: str | os.PathLike[str], baud: int = DEFAULT_BAUD) -> None:
        self.name, self.baud = os.fspath(port), check_integer("baud", baud, 1, 100_000_000)
        self._check_bridge()
        # A virtual board's pseudo-terminal has no rate, and on macOS refuses an unusual one.
        virtual = _PSEUDO_TERMINAL.fullmatch(os.path.realpath(self.name))
        try:
            self._port = serial.Serial(
                self.name,
                _STANDARD_BAUD if virtual else self.baud,
                timeout=POLL_SECONDS,
                write_timeout=_WRITE_TIMEOUT_SECONDS,
                exclusive=True,
            )
        except (OSError, ValueError) as error:
            raise LinkError(f"cannot open {self.name}: {self._describe_error(error)}") from None
        # Only Linux offers this, and only for some bridges. It shortens their wait to 1 ms.
        with suppress(AttributeError, NotImplementedError, ValueError):
            self._port.set_low_latency_mode(True)

    def write(self, sent: bytes) -> None:
        with self._translate_disconnect():
            self._port.write(sent)

    def read(self) -> bytes:
        with self._translate_disconnect():
            return self._port.read(self._port.in_waiting or 1)

    def get_time(self) -> float:
        return time.monotonic()

    def close(self) -> None:
        self._port.close()

    def _check_bridge(self) -> None:
        """Linux silently sets a bridge to another rate if it cannot generate `baud`."""
        for port in comports():
            bridge = BRIDGES_BY_USB_ID.get((port.vid, port.pid))
            if bridge and os.path.realpath(port.device) == os.path.realpath(self.name):
                bridge.check_baud(self.baud, self.name)

    def _describe_error(self, error: Exception) -> str:
        on_windows = (
            error_code for text, error_code in _WINDOWS_ERRORS.items() if text in str(error)
        )
        if error_code := getattr(error, "errno", None) or next(on_windows, None):
            return _ADVICE.get(error_code, os.strerror(error_code))
        if str(error).startswith("could not open port"):  # any other of Windows's errors
            return str(error).partition(": ")[2]
        return f"it is not a serial port that takes {self.baud:,} baud"

    @contextmanager
    def _translate_disconnect(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            raise LinkError(f"{self.name} has gone; is the board's cable plugged in?") from None
