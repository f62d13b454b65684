"""Test harnesses for a compiled core: an AXI4-Lite master, a stream driver and a host's UART.

Each function takes a `Program`'s clock and a state whose first words are the ports named here.
"""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from ...golden.fast.kernels import Array, kernel

Clock = Callable[[int], None]
BITS_PER_BYTE = 10
STALL_RANGE = 2**31 - 1


class Pin(IntEnum):
    aresetn = 0
    s_axil_awaddr, s_axil_awvalid, s_axil_awready = 1, 2, 3
    s_axil_wdata, s_axil_wstrb, s_axil_wvalid = 4, 5, 6
    s_axil_bresp, s_axil_bvalid, s_axil_bready = 7, 8, 9
    s_axil_araddr, s_axil_arvalid, s_axil_arready = 10, 11, 12
    s_axil_rdata, s_axil_rresp, s_axil_rvalid, s_axil_rready = 13, 14, 15, 16
    s_axis_tvalid, s_axis_tready, m_axis_tvalid, m_axis_tready = 17, 18, 19, 20


class LinkPin(IntEnum):
    aresetn, rx, tx = 0, 1, 2


class Outcome(IntEnum):
    DONE, REFUSED, TIMEOUT = 0, 1, 2


# State kept between calls. A stream end stalls when `random` is below `stall_below`.
BENCH = np.dtype([(name, np.int64) for name in ("clocks", "timeout", "random", "stall_below")])
# The UART receiver: the incoming byte, and the cycles until its next bit.
UART_RECEIVER = np.dtype([(name, np.int64) for name in ("byte", "bits_left", "wait")])


@kernel
def access_register(
    clock: Clock, pins: Array, benches: Array, writing: bool, address: int, values: Array
) -> Outcome:
    """Write each of `values` to the register at `address`, or read into them."""
    bench = benches[0]
    pins[Pin.s_axil_awaddr] = pins[Pin.s_axil_araddr] = address
    pins[Pin.s_axil_wstrb], pins[Pin.s_axil_bready], pins[Pin.s_axil_rready] = 15, 1, 1
    for index in range(len(values)):
        pins[Pin.s_axil_wdata], requesting = values[index], True
        for _ in range(bench["timeout"]):
            pins[Pin.s_axil_awvalid] = pins[Pin.s_axil_wvalid] = requesting and writing
            pins[Pin.s_axil_arvalid] = requesting and not writing
            clock(pins.ctypes.data)
            bench["clocks"] += 1
            if pins[Pin.s_axil_awready] | pins[Pin.s_axil_arready]:
                requesting = False
            if pins[Pin.s_axil_bvalid] | pins[Pin.s_axil_rvalid]:
                break
        else:
            return Outcome.TIMEOUT
        if pins[Pin.s_axil_bresp] if writing else pins[Pin.s_axil_rresp]:
            return Outcome.REFUSED
        if not writing:
            values[index] = pins[Pin.s_axil_rdata]
    return Outcome.DONE


@kernel
def transfer_beats(
    clock: Clock,
    pins: Array,
    benches: Array,
    beats: Array,
    beat_offsets: Array,
    output: Array,
    output_offsets: Array,
    expected: int,
    min_cycles: int,
) -> int:
    """Send the rows of `beats` and receive into `output`; return the count, or -1 on a timeout.

    It stops once all are sent, `expected` have arrived and `min_cycles` have passed. The offsets
    locate each byte of a row in the state.
    """
    bench, state = benches[0], pins.view(np.uint8)
    sent = received = clocks = idle_cycles = 0
    input_valid = False
    while (sent < len(beats) or received < expected or clocks < min_cycles) and received >= 0:
        if not input_valid and sent < len(beats) and not _should_stall(bench):
            for index in range(len(beat_offsets)):
                state[beat_offsets[index]] = beats[sent, index]
            input_valid = True
        output_ready = received < len(output) and not _should_stall(bench)
        pins[Pin.s_axis_tvalid], pins[Pin.m_axis_tready] = input_valid, output_ready
        clock(pins.ctypes.data)
        clocks, idle_cycles = clocks + 1, idle_cycles + 1
        if input_valid and pins[Pin.s_axis_tready]:
            input_valid, sent, idle_cycles = False, sent + 1, 0
        if output_ready and pins[Pin.m_axis_tvalid]:
            for index in range(len(output_offsets)):
                output[received, index] = state[output_offsets[index]]
            received, idle_cycles = received + 1, 0
        if idle_cycles > min_cycles + bench["timeout"]:
            received = -1
    pins[Pin.s_axis_tvalid] = pins[Pin.m_axis_tready] = 0
    bench["clocks"] += clocks
    return received


@kernel
def _should_stall(bench: Array) -> bool:
    bench["random"] = bench["random"] * 48271 % STALL_RANGE  # Park and Miller's generator
    return bool(bench["random"] < bench["stall_below"])


@kernel
def exchange_uart_bytes(
    clock: Clock, pins: Array, receivers: Array, bit_clocks: int, sent: Array, rx_buffer: Array
) -> int:
    """Transmit `sent` during `len(rx_buffer) - 1` byte times; return the received byte count."""
    receiver, received = receivers[0], 0
    for slot in range(len(rx_buffer) - 1):
        frame = 0x200 | np.int64(sent[slot]) << 1 if slot < len(sent) else 0x3FF
        for bit in range(BITS_PER_BYTE):
            pins[LinkPin.rx] = frame >> bit & 1
            for _ in range(bit_clocks):
                clock(pins.ctypes.data)
                high = np.int64(pins[LinkPin.tx])
                receiver["wait"] -= 1
                if not receiver["bits_left"]:
                    if not high:
                        receiver["bits_left"], receiver["wait"] = 9, bit_clocks * 3 // 2
                elif not receiver["wait"]:
                    receiver["bits_left"], receiver["wait"] = receiver["bits_left"] - 1, bit_clocks
                    if receiver["bits_left"]:
                        receiver["byte"] = receiver["byte"] >> 1 | high << 7
                    else:
                        rx_buffer[received], received = receiver["byte"], received + 1
    return received
