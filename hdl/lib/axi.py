"""AXI4-Lite and AXI4-Stream."""

from typing import Any

from amaranth import Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .bus import ADDRESS_BITS, BUS_BITS

SLVERR = 2


AXI_LITE = wiring.Signature(
    {
        "awaddr": Out(ADDRESS_BITS), "awvalid": Out(1), "awready": In(1),
        "wdata": Out(BUS_BITS), "wstrb": Out(BUS_BITS // 8), "wvalid": Out(1), "wready": In(1),
        "bresp": In(2), "bvalid": In(1), "bready": Out(1),
        "araddr": Out(ADDRESS_BITS), "arvalid": Out(1), "arready": In(1),
        "rdata": In(BUS_BITS), "rresp": In(2), "rvalid": In(1), "rready": Out(1),
    }
)  # fmt: skip


def make_video_signature(data_bits: int, user_bits: int) -> wiring.Signature:
    """Return the signature of an AXI4-Stream video interface."""
    payload = {"tdata": Out(data_bits), "tuser": Out(user_bits), "tlast": Out(1)}
    return wiring.Signature(payload | {"tvalid": Out(1), "tready": In(1)})


def drive_axi_lite_master(
    m: Module, bus: Any, *, start: Value, is_write: Value, address: Value, data: Value
) -> tuple[Value, Value]:
    """Issue one full-word access on `bus` in each cycle in which `start` is high.

    The other inputs must be stable until the response. Returns a strobe for the cycle in which
    `bus.rdata` is valid, and whether the response is an error. The response is accepted one cycle
    after it arrives, so that there is no combinational path from the bus back to it.
    """
    m.d.sync += [
        bus.awvalid.eq(start & is_write | bus.awvalid & ~bus.awready),
        bus.wvalid.eq(start & is_write | bus.wvalid & ~bus.wready),
        bus.arvalid.eq(start & ~is_write | bus.arvalid & ~bus.arready),
        bus.bready.eq(bus.bvalid & ~bus.bready),
        bus.rready.eq(bus.rvalid & ~bus.rready),
    ]
    m.d.comb += [bus.awaddr.eq(address), bus.araddr.eq(address)]
    m.d.comb += [bus.wdata.eq(data), bus.wstrb.eq(-1)]
    return bus.bready | bus.rready, Mux(is_write, bus.bresp, bus.rresp).any()
