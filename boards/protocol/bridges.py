"""The baud rates that the boards' USB serial bridges can generate."""

from typing import NamedTuple

from ...support.errors import InputError

_RATE_TOLERANCE = 0.03  # FTDI's limit for a working link


class SerialBridge(NamedTuple):
    """An FTDI bridge divides `base_baud` by 1, by 1.5, or by any eighth from 2 upwards."""

    name: str
    max_baud: int
    base_baud: int | None = None

    def check_baud(self, baud: int, owner: str) -> None:
        """Raise `InputError` unless the bridge of `owner`, a board or a port, can run at `baud`."""
        subject = f"the USB bridge of {owner} ({self.name})"
        if not 0 < baud <= self.max_baud:
            raise InputError(f"{subject} carries up to {self.max_baud:,} baud, not {baud:,}")
        if base := self.base_baud:
            rates = (base / divisor for divisor in (1, 1.5, max(2, round(8 * base / baud) / 8)))
            nearest = min(rates, key=lambda rate: abs(rate - baud))
            if abs(nearest / baud - 1) > _RATE_TOLERANCE:
                raise InputError(
                    f"{subject} cannot generate {baud:,} baud; its nearest rate is {nearest:,.0f}"
                )


FT231X = SerialBridge("FT231X", 3_000_000, 3_000_000)
FT2232H = SerialBridge("FT2232H", 6_000_000, 12_000_000)  # unreliable at 8 and 12 Mbaud
BL702 = SerialBridge("BL702", 3_000_000)  # it emulates an FT2232D, which has this limit
# By USB vendor and product ID. 0403:6010 is left out, since several different chips report it.
BRIDGES_BY_USB_ID = {(0x0403, 0x6015): FT231X}
