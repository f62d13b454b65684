"""The UART at clock rates that are not a multiple of the baud rate."""

import pytest
from amaranth.sim import Simulator

from ramscan.boards.tops.link.top import HostLink
from ramscan.boards.tops.link.uart import UartReceiver, compute_phase_step
from ramscan.golden import Design, Hardware, InputError
from ramscan.hdl import CorePlan

SENT = [0x00, 0xFF, 0x55, 0xAA, 0x80, 0x01, 0x7F, 0x55]


@pytest.mark.parametrize("baud", [9600, 115_200, 1_000_000, 3_000_000])
def test_baud_rate_error_is_within_tolerance(baud):
    for clock_hz in range(12_000_000, 160_000_000, 370_001):
        bits, step = compute_phase_step(clock_hz, baud)
        assert clock_hz * step / 2**bits == pytest.approx(baud, rel=0.0025)


@pytest.mark.parametrize(
    ("mhz", "baud", "host_error"),
    [
        (12, 3e6, 0),
        (12.5, 3e6, 0),
        (25, 3e6, 0.02),
        (25, 3e6, -0.02),
        (12.4, 1e6, 0.02),
        (12.4, 1e6, -0.02),
        (154.7, 1e6, 0.02),
    ],
)
def test_receiver_tolerates_baud_rate_error(mhz, baud, host_error):
    uart, received = UartReceiver(mhz * 1e6, int(baud)), []

    async def send_bytes(ctx):
        await ctx.delay(1.37e-6)
        for byte in SENT:
            for bit in [0, *(byte >> n & 1 for n in range(8)), 1]:
                ctx.set(uart.rx, bit)
                await ctx.delay(1 / (baud * (1 + host_error)))
        await ctx.delay(2 / baud)

    async def collect_bytes(ctx):
        async for _, _, valid, byte in ctx.tick().sample(uart.o.valid, uart.o.payload):
            received.extend([byte] * valid)

    simulator = Simulator(uart)
    simulator.add_clock(1e-6 / mhz)
    simulator.add_testbench(send_bytes)
    simulator.add_process(collect_bytes)
    simulator.run()
    assert received == SENT


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baud": 4_000_000}, "12 MHz carries from 1 to 3,000,000 baud, not 4,000,000"),
        ({"baud": 0}, "not 0"),
        ({"buffer_bytes": 1000}, "buffer_bytes must be one of"),
    ],
)
def test_invalid_link_options_are_rejected(options, message):
    plan = CorePlan(Design(window=(2, 2), tuple_size=2, classes=2), Hardware())
    with pytest.raises(InputError, match=message):
        HostLink(plan, 12e6, **options)
