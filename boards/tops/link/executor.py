"""Executes the host's commands on the core's bus and its video input."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....hdl.core.ports import make_input_signature
from ....hdl.lib.axi import AXI_LITE, drive_axi_lite_master
from ....hdl.lib.bus import BUS_BITS
from ....hdl.lib.pipeline import add_register, add_strobe, add_wire, build_mux
from ....hdl.plan import CorePlan
from ...protocol.packing import counter_bits, mark_bits, pixel_bits
from ...protocol.records import BUS_COMMAND, PIXELS_COMMAND, SETUP, Opcode, get_record_size
from .parts import BIT_SINK, BIT_SOURCE, OneHotFsm, shift_in


class Executor(wiring.Component):
    """A command is a byte, then its items: values to write or read, or beats.

    An error response from the core halts it until `restart`. That drops the current command, but
    completes any transfer already issued to the core, as AXI requires.
    """

    def __init__(self, plan: CorePlan, identity: bytes, streams: bool) -> None:
        self._plan, self._identity, self._streams = plan, identity, streams
        super().__init__(
            {
                "restart": In(1),
                "i": In(BIT_SOURCE),
                "o": Out(BIT_SINK),
                "bus": Out(AXI_LITE),
                "video": Out(make_input_signature(plan)),
                "refused": Out(1),
                "labels": Out(1),
                "responses": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, session = Module(), Module()
        m.submodules.session = ResetInserter(self.restart)(session)
        plan, source, sink = self._plan, self.i, self.o
        state = OneHotFsm(
            "idle", "fetch", "decode", "begin", "item", "receive", "issue", "wait", "send", "next"
        )

        command = Signal(8, reset_less=True)
        bus_command = data.StructLayout(BUS_COMMAND)(command[: sum(BUS_COMMAND.values())])
        pixels_command = data.StructLayout(PIXELS_COMMAND)(command)
        is_setup, is_bus, is_pixels, is_identify = (
            add_register(m, bus_command.kind == kind, f"is_{kind.name.lower()}") for kind in Opcode
        )
        is_pixels &= self._streams
        reads = add_register(m, (bus_command.kind == Opcode.BUS) & bus_command.reads, "reads")
        marked = pixels_command.marked & plan.has_learning

        # At most one bit moves every two cycles, which leaves a cycle for the control logic.
        bit_transfer = Signal()
        can_take = add_wire(m, source.ready & ~bit_transfer, "can_take")
        will_take = add_wire(m, state.receive & can_take, "will_take")
        will_put = add_wire(m, state.send & sink.ready & ~bit_transfer, "will_put")
        session.d.sync += [
            source.take.eq((state.fetch | state.receive) & can_take),
            sink.put.eq(will_put),
            bit_transfer.eq((state.fetch | state.receive) & can_take | will_put),
        ]
        shift_in(m, command, source.bit, add_strobe(m, state.fetch & can_take, "command_shift"))
        setup = Signal(data.StructLayout(SETUP), reset_less=True)
        shift_in(
            m, setup.as_value(), source.bit, add_strobe(m, will_take & is_setup, "setup_shift")
        )

        # Both counters are -1 at the last bit or item, so their sign bit is the end flag.
        lengths = [
            (is_setup, 8 * get_record_size(SETUP)),
            (is_identify, 8 * len(self._identity)),
            (is_bus & ~bus_command.counters, BUS_BITS),
            (is_bus & bus_command.counters, len(counter_bits(plan))),
            (is_pixels & ~marked, len(pixel_bits(plan))),
            (is_pixels & marked, len(pixel_bits(plan) + mark_bits(plan))),
        ]
        bits_left = Signal(range(-1, max(bits for _, bits in lengths) - 1), reset_less=True)
        length = Const(0)
        for condition, bits in lengths:
            length |= Mux(condition, (bits - 2) % (1 << len(bits_left)), 0)
        length = add_register(m, length, "length")
        with m.If(state.idle):
            m.d.sync += bits_left.eq(8 - 2)
        with m.Elif(state.item | bit_transfer):
            m.d.sync += bits_left.eq(Mux(state.item, length, bits_left - 1))
        items_left = Signal(SETUP["repeats"] + 1, reset_less=True)
        with m.If(state.begin | state.item):
            m.d.sync += items_left.eq(Mux(state.begin, setup.repeats, items_left - 1))
        field_ends = add_wire(m, bit_transfer & bits_left[-1], "field_ends")
        finished = add_wire(m, items_left[-1] | is_identify, "finished")

        value, bus_busy, failed = self._drive_bus(
            m,
            setup.register,
            start=state.issue & is_bus,
            reads=reads,
            counters=bus_command.counters,
            shift_enable=will_take & is_bus | will_put,
        )
        if self._streams:
            self._drive_video(
                m, state, pixels_command, will_take & is_pixels, is_pixels, items_left[-1]
            )
            with session.If(state.begin & is_pixels):
                session.d.sync += [
                    self.labels.eq(pixels_command.labels),
                    self.responses.eq(pixels_command.responses),
                ]
        is_idle = add_wire(m, ~bus_busy & ~self.video.tvalid, "is_idle")
        response_valid = add_wire(m, is_idle & ~(failed & is_bus), "response_valid")
        state.add_transitions(
            session,
            idle={"fetch": is_idle & source.align},
            fetch={"decode": field_ends},
            decode={"begin": 1},
            begin={"item": 1},
            item={"issue": reads, "send": is_identify, "receive": ~reads & ~is_identify},
            receive={"idle": field_ends & is_setup, "issue": field_ends & ~is_setup},
            issue={"wait": 1},
            wait={"send": response_valid & reads, "next": response_valid & ~reads},
            send={"next": field_ends},
            next={"idle": finished, "item": ~finished},
        )
        session.d.sync += [
            source.align.eq(state.idle & ~source.align),
            sink.pad.eq(state.next & finished & (reads | is_identify)),
            self.refused.eq(state.wait & is_idle & ~response_valid),
        ]
        identity_bit = add_register(m, self._select_identity_bit(bits_left), "identity_bit")
        m.d.comb += sink.bit.eq(Mux(is_identify, identity_bit, value[0]))
        return m

    def _select_identity_bit(self, bits_left: Signal) -> Value:
        count = 8 * len(self._identity)
        bits = Const(int.from_bytes(self._identity, "little"), count)
        by_bits_left = [bits[(count - 2 - left) % count] for left in range(count)]
        return build_mux(bits_left[: (count - 1).bit_length()], by_bits_left)

    def _drive_bus(
        self,
        m: Module,
        register_index: Value,
        *,
        start: Any,
        reads: Any,
        counters: Any,
        shift_enable: Any,
    ) -> tuple[Signal, Signal, Signal]:
        """Return the data register, whether an access is in flight, and its error flag."""
        bus, busy = self.bus, Signal()
        value = Signal(BUS_BITS, reset_less=True)
        # The response is accepted one cycle late, so that one flip-flop enables all of `value`.
        will_load = bus.rvalid & ~bus.rready
        chain = counter_bits(self._plan)
        shift_sources = dict(
            zip(chain, [*(value[bit] for bit in chain[1:]), self.i.bit], strict=True)
        )
        for_counters = Cat(shift_sources.get(bit, Const(0, 1)) for bit in range(BUS_BITS))
        shifted = Mux(counters, for_counters, Cat(value[1:], self.i.bit))
        with m.If(add_strobe(m, shift_enable | will_load, "value_enable")):
            m.d.sync += value.eq(Mux(bus.rready, bus.rdata, shifted))
        response_valid, response_error = drive_axi_lite_master(
            m, bus, start=start, is_write=~reads, address=register_index << 2, data=value
        )
        m.d.sync += busy.eq(start | busy & ~response_valid)
        return value, busy, add_register(m, response_error, "failed", when=busy)

    def _drive_video(
        self, m: Module, state: OneHotFsm, command: Any, take: Any, is_pixels: Any, is_last: Any
    ) -> None:
        """Drive the video. A beat reuses the previous marks, unless `command` is `marked`."""
        plan, video, bit = self._plan, self.video, self.i.bit
        bit_indices = pixel_bits(plan)
        pixels = Signal(len(bit_indices), reset_less=True)
        if plan.has_learning:
            marks = Signal(len(mark_bits(plan)), reset_less=True)
            shift_in(m, marks, bit, add_strobe(m, take & command.marked, "mark_shift"))
            m.d.comb += video.tuser[1:].eq(Cat(command.learning, marks))
            bit = Mux(command.marked, marks[0], bit)
        shift_in(m, pixels, bit, add_strobe(m, take, "pixel_shift"))
        is_first = add_register(
            m, state.begin & command.first, "is_first", when=state.begin | state.next
        )
        m.d.sync += video.tvalid.eq(state.issue & is_pixels | video.tvalid & ~video.tready)
        m.d.comb += [
            Cat(video.tdata[index] for index in bit_indices).eq(pixels),
            video.tuser[0].eq(is_first),
            video.tlast.eq(add_register(m, is_last & command.last, "ends_line")),
        ]
