"""Wires a top to a board: its clock, its reset, its UART and its header pins."""

from typing import Any

from amaranth import ClockDomain, ClockSignal, Elaboratable, Module, Signal
from amaranth.build import Attrs, Pins, Resource
from amaranth.build import Clock as ClockRate
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from ..flow.board import Board
from ..flow.family import Clock
from .header import assign_header_pins, is_input

SETTLING_SECONDS = 20e-6  # an iCE40's block RAM reads zero briefly after configuration


class BoardTop(Elaboratable):
    """The full FPGA design around `top`, which has `rx` and `tx` and may have `pins`.

    Each member of `top.pins` passes through a register in its pin's I/O cell, so it reaches the
    top, or the pin, one cycle later. Its clock is the input named in `top.input_clocks` if there is
    one, and otherwise the core's. An output whose name ends in "clock" forwards that clock
    inverted, so that it rises halfway between changes of the other outputs; a top with a
    `clock_divisor` drives it itself. `far_reset` adds two pipeline stages to the reset, for a
    nearly full FPGA.

    Raises:
        InputError: if the board has too few header pins.
    """

    def __init__(self, board: Board, top: Any, clock: Clock, far_reset: bool = False) -> None:
        self.board, self.top, self.clock, self._far_reset = board, top, clock, far_reset
        self.header = assign_header_pins(board, top)

    def get_used_pins(self, platform: Any) -> dict[str, list[str]]:
        """Return every package pin that the bitstream uses, by signal name."""
        uart = {subsignal.name: subsignal.ios[0].names for subsignal in platform.lookup("uart").ios}
        return {
            "oscillator": platform.lookup(platform.default_clk).ios[0].names,
            "rx": uart["rx"],
            "tx": uart["tx"],
            **{tie_off.name: [tie_off.pin] for tie_off in self.board.tie_offs},
            **self.header,
        }

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.top = top = self.top
        self._add_clock_and_reset(m, platform)
        uart = platform.request("uart", dir="-")
        m.submodules.rx_buffer = rx = io.Buffer("i", uart.rx)
        m.submodules.tx_buffer = tx = io.Buffer("o", uart.tx)
        m.d.comb += [top.rx.eq(rx.i), tx.o.eq(top.tx)]
        for name, pin, driven in self.board.tie_offs:
            port = self._request_port(platform, name, [pin], "o", pull_up=True)
            m.submodules[f"{name}_buffer"] = buffer = io.Buffer("o", port)
            m.d.comb += [buffer.o.eq(1), buffer.oe.eq(driven)]
        self._connect_header(m, platform)
        return m

    def _add_clock_and_reset(self, m: Module, platform: Any) -> None:
        """Add the PLL, and a reset that lasts for `SETTLING_SECONDS` after it locks."""
        m.domains.sync = domain = ClockDomain()
        oscillator = platform.request(platform.default_clk, dir="-")
        locked = self.board.family.add_pll(m, platform, oscillator, self.clock, domain.clk)
        lock_synced = Signal()
        m.submodules.lock = FFSynchronizer(locked, lock_synced)
        reset_timer = Signal(
            int(SETTLING_SECONDS * self.clock.hz).bit_length() + 1, reset_less=True
        )
        with m.If(~lock_synced):
            m.d.sync += reset_timer.eq(0)
        with m.Elif(~reset_timer[-1]):
            m.d.sync += reset_timer.eq(reset_timer + 1)
        in_reset = Signal(init=1, reset_less=True)
        m.d.sync += in_reset.eq(~reset_timer[-1])
        if self._far_reset:
            m.submodules.far_reset = FFSynchronizer(in_reset, domain.rst, init=1)
        else:
            m.d.comb += domain.rst.eq(in_reset)

    def _connect_header(self, m: Module, platform: Any) -> None:
        top, clock_rates = self.top, getattr(self.top, "input_clocks", {})
        m.domains.header = domain = ClockDomain(reset_less=True, local=True)
        m.d.comb += domain.clk.eq(getattr(top.pins, *clock_rates) if clock_rates else ClockSignal())
        for name, pins in self.header.items():
            signal, direction = getattr(top.pins, name), "i" if is_input(top, name) else "o"
            port = self._request_port(platform, name, pins, direction, clock_rates.get(name))
            if name in clock_rates:
                buffer = io.Buffer("i", port)
                m.d.comb += signal.eq(buffer.i)
            elif direction == "i":
                buffer = io.FFBuffer("i", port, i_domain="header")
                m.d.comb += signal.eq(buffer.i)
            elif name.endswith("clock") and not hasattr(top, "clock_divisor"):
                buffer = io.DDRBuffer("o", port, o_domain="header")
                m.d.comb += [buffer.o[0].eq(0), buffer.o[1].eq(1)]
            else:
                buffer = io.FFBuffer("o", port, o_domain="header")
                m.d.comb += buffer.o.eq(signal)
            m.submodules[f"{name}_buffer"] = buffer

    def _request_port(
        self,
        platform: Any,
        name: str,
        pins: list[str],
        direction: str,
        clock_hz: float | None = None,
        pull_up: bool = False,
    ) -> Any:
        arguments = [
            Pins(" ".join(pins), dir=direction),
            *([ClockRate(clock_hz)] if clock_hz else []),
        ]
        family = self.board.family
        arguments.append(
            Attrs(**family.io_attributes, **family.weak_high_attributes if pull_up else {})
        )
        platform.add_resources([Resource(f"pin_{name}", 0, *arguments)])
        return platform.request(f"pin_{name}", dir="-")
