"""Arbitrates the core's bus for the host, and keeps the core ready for the next frame."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....hdl.core.register_map import Command, Register
from ....hdl.lib.axi import AXI_LITE, SLVERR, drive_axi_lite_master
from ....hdl.lib.bus import BUS_BITS
from ....hdl.lib.pipeline import add_register, add_strobe, add_wire
from ....hdl.plan import CorePlan
from ..link.parts import OneHotFsm
from .capture import COUNT_BITS
from .register_map import CameraRegister

_LOAD_REGISTERS = Register.TABLE_KIND, Register.TABLE_WORD, Register.TABLE_DATA, Register.REJECT


class Supervisor(wiring.Component):
    """An access that would stall the core's input waits for the frame's end; others do not.

    After each frame and each change, it polls until the core is idle, sets the frame size and
    refreshes the maxima. Only then is `gate_enable` high, and never while tables are loading. On
    `frame_error`, it resets the core; that keeps its tables.
    """

    def __init__(self, plan: CorePlan) -> None:
        self.plan = plan
        strobes = dict.fromkeys(("resized", "overflow", "frame_done", "frame_error"), In(1))
        super().__init__(
            strobes
            | {
                "host": In(AXI_LITE),
                "core": Out(AXI_LITE),
                "width": In(COUNT_BITS),
                "height": In(COUNT_BITS),
                "in_frame": In(1),
                "gate_enable": Out(1),
                "frame_pending": Out(1),  # the core may still be working on a frame
                "core_reset": Out(1, init=1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        host, frame_pending = self.host, self.frame_pending
        state = OneHotFsm(
            "idle", "reset", "poll", "width", "height", "refresh", "forward", "accept", "respond"
        )

        # The host's request stays on its bus until it has been executed.
        age = Signal(4)  # thermometer code; covers the latency of the address decoder
        write_request = host.awvalid & host.wvalid
        m.d.sync += age.eq(
            Mux(state.accept | state.respond, 0, Cat(write_request | host.arvalid, age))
        )
        is_write = add_register(m, write_request, "is_write", when=~age[0] & ~state.respond)
        address = add_register(m, Mux(is_write, host.awaddr, host.araddr), "address")
        address_is = {
            name: add_register(m, address == name, f"address_is_{name:x}")
            for name in [*CameraRegister, *_LOAD_REGISTERS]
        }
        is_local = Mux(
            is_write,
            address_is[CameraRegister.STATUS],
            Cat(address_is[name] for name in CameraRegister).any(),
        )
        is_local = add_register(m, is_local, "is_local")
        blocks_input = add_register(m, is_write | (address >= Register.TABLE_DATA), "blocks_input")
        exclusive_request = add_strobe(m, age[-1] & blocks_input & ~is_local, "exclusive_request")
        direct_request = add_strobe(
            m, age[-1] & ~state.respond & (is_local | ~blocks_input), "direct_request"
        )

        done, failed, busy = self._drive_core_bus(m, state, is_write, address)
        served = add_strobe(m, state.forward & done & ~failed, "served")
        written = add_wire(m, served & is_write, "written")
        loading = self._track_loading(
            m, address_is, served, is_write, state.accept & is_local & is_write
        )

        stale, reset_pending, size_valid = Signal(init=1), Signal(), Signal()
        prepare_start = add_wire(m, state.poll & done & ~busy, "prepare_start")
        preparing = state.width | state.height | state.refresh
        invalidate = self.in_frame | self.resized | written | state.reset
        m.d.sync += [
            stale.eq(invalidate | stale & ~prepare_start),
            frame_pending.eq(self.in_frame | frame_pending & ~prepare_start),
            reset_pending.eq(self.frame_error | reset_pending & ~state.reset),
            self.gate_enable.eq(~stale & ~preparing & size_valid & ~loading & ~exclusive_request),
            self.core_reset.eq(state.reset),
        ]
        # The core responds with an error to an unsupported size.
        with m.If(done & (state.width | state.height)):
            m.d.sync += size_valid.eq(~failed & (size_valid | state.width))

        # `gate_enable` is low a cycle before this can be high, so no frame can start in between.
        closed = add_wire(m, ~self.gate_enable & ~self.in_frame, "closed")
        exclusive_grant = add_strobe(
            m, closed & exclusive_request & ~frame_pending & state.idle, "exclusive_grant"
        )
        must_prepare = add_strobe(
            m, closed & stale & (frame_pending | ~loading & ~exclusive_request), "prepare"
        )
        grant = add_wire(m, ~reset_pending & (direct_request | exclusive_grant), "grant")
        state.add_transitions(
            m,
            idle={
                "reset": reset_pending,
                "accept": grant & is_local,
                "forward": grant & ~is_local,
                "poll": ~reset_pending & ~direct_request & ~exclusive_grant & must_prepare,
            },
            reset={"idle": 1},
            poll={"width": done & ~busy, "idle": done & busy},
            width={"height": done},
            height={"refresh": done},
            refresh={"idle": done},
            forward={"accept": done},
            accept={"respond": 1},
            respond={"idle": Mux(is_write, host.bready, host.rready)},
        )

        readable = {
            CameraRegister.STATUS: Cat(loading, ~size_valid),
            CameraRegister.OVERFLOWS: _add_event_counter(m, self.overflow, "overflow_count"),
            CameraRegister.FRAMES: _add_event_counter(m, self.frame_done, "frame_count"),
            CameraRegister.WIDTH: self.width,
            CameraRegister.HEIGHT: self.height,
        }
        selected = Const(0)
        for name, contents in readable.items():
            selected |= Mux(address_is[name], contents, 0)
        value = Mux(is_local, add_register(m, selected, "local_value"), self.core.rdata)
        load_response = add_strobe(
            m, state.idle | state.forward & ~self.core.rready & ~done, "load_response"
        )
        m.d.comb += [
            Cat(host.awready, host.wready).eq((state.accept & is_write).replicate(2)),
            host.arready.eq(state.accept & ~is_write),
            host.bvalid.eq(state.respond & is_write),
            host.rvalid.eq(state.respond & ~is_write),
            host.rdata.eq(add_register(m, value, "read_data", when=load_response)),
            host.bresp.eq(Mux(failed & ~is_local, SLVERR, 0)),
            host.rresp.eq(host.bresp),
        ]
        return m

    def _drive_core_bus(
        self, m: Module, state: OneHotFsm, host_is_write: Value, host_address: Value
    ) -> tuple[Signal, Signal, Signal]:
        """Run each state's access. Return a done strobe, an error flag, and bit 0 of a read."""
        bus, done, in_flight = self.core, Signal(), Signal()
        accesses = [
            (state.poll, 0, Register.STATUS, 0),
            (state.width, 1, Register.WIDTH, self.width),
            (state.height, 1, Register.HEIGHT, self.height),
            (state.refresh, 1, Register.COMMAND, Command.REFRESH),
            (state.forward, host_is_write, host_address, self.host.wdata),
        ]
        request, is_write, address, value = (Const(0),) * 4
        for selected, state_is_write, state_address, state_value in accesses:
            request |= selected
            is_write |= selected & state_is_write
            address |= Mux(selected, state_address, 0)
            value |= Mux(selected, state_value, 0)
        is_write = add_register(m, is_write, "core_is_write")
        start = add_strobe(m, request & ~in_flight, "start")
        response_valid, response_error = drive_axi_lite_master(
            m,
            bus,
            start=start,
            is_write=is_write,
            address=add_register(m, address, "core_address"),
            data=add_register(m, value, "core_value"),
        )
        m.d.sync += [in_flight.eq(request & ~done), done.eq(response_valid)]
        failed = add_register(m, response_error, "failed", when=response_valid)
        return done, failed, add_register(m, bus.rdata[0], "busy")

    def _track_loading(
        self,
        m: Module,
        address_is: dict[Any, Value],
        served: Value,
        is_write: Value,
        released: Value,
    ) -> Value:
        """Return a bit that is high while the tables are partly written, or lack thresholds.

        A model arrives as TABLE_KIND, every slice in order, and its settings up to REJECT. A load
        has no timeout, so a host that crashes during one never leaves mixed tables in use.
        """
        slices = self.plan.word_count * self.plan.slice_count
        slices_left = Signal(range(-1, slices), init=slices - 2)
        partial, in_model = Signal(), Signal()
        written = served & is_write
        slice_write = add_strobe(m, written & address_is[Register.TABLE_DATA], "slice_write")
        seek = (
            served & address_is[Register.TABLE_WORD] & is_write
            | served & address_is[Register.TABLE_DATA] & ~is_write
        )
        with m.If(add_strobe(m, seek, "seek") | slice_write & slices_left[-1]):
            m.d.sync += slices_left.eq(slices - 2)
        with m.Elif(slice_write):
            m.d.sync += slices_left.eq(slices_left - 1)
        with m.If(slice_write):
            m.d.sync += partial.eq(~slices_left[-1])
        with m.If(written & (address_is[Register.TABLE_KIND] | address_is[Register.REJECT])):
            m.d.sync += in_model.eq(address_is[Register.TABLE_KIND])
        with m.If(add_strobe(m, released, "released")):
            m.d.sync += Cat(partial, in_model).eq(0)
        return add_wire(m, partial | in_model, "loading")


def _add_event_counter(m: Module, event: Value, name: str) -> Signal:
    count = Signal(BUS_BITS, name=name)
    with m.If(add_strobe(m, event, f"{name}_enable")):
        m.d.sync += count.eq(count + 1)
    return count
