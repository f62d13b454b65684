"""Formal proofs about the real components. docs/verification.md says what each one covers.

Each `specify_` function returns a proof of a circuit's properties, its depth, and a function that
injects a fault that violates them.
"""

import pytest
from amaranth import Cat, Mux, ResetSignal, Signal
from amaranth.asserts import AnyConst
from proving import Proof

from ramscan.boards.tops.pins import PinsTop
from ramscan.golden import Design, Hardware
from ramscan.hdl import Core, CorePlan
from ramscan.hdl.lib.fifo import StreamFifo
from ramscan.hdl.stages.ram_bank import RamBank

COUNTS = Design((1, 2), 2, 2, classes=2)
WEIGHTS = Design((1, 2), 2, 1, classes=2, table_kind="weights")


def create_core_proof(design, **options):
    hardware = Hardware(4, 4, read_latency=1).replace(**options)
    core = Core(CorePlan(design, hardware))
    return core, Proof(core)


def specify_streams(design=COUNTS, **options):
    """Results are stable until accepted, and each accepted pixel reaches the framer once."""
    core, proof = create_core_proof(design, **options)
    video, results = core.s_axis, core.m_axis
    beat = Cat(results.tdata, results.tuser, results.tlast)
    proof.add_assertion(proof.check_handshake(results.tvalid, results.tready, beat))

    framer, buffer = proof.get_submodule("framer").i, proof.get_submodule("input_buffer")
    accepted, forwarded = video.tvalid & video.tready, framer.valid & framer.ready
    occupancy = proof.add_counter(accepted, forwarded)
    proof.add_assertion(occupancy == buffer.o.valid + ~buffer.i.ready)
    proof.add_assertion(framer.valid == occupancy.any())
    # The last two accepted beats, of which the framer must see the oldest pending one.
    sent = Cat(video.tdata[:8].any(), video.tuser[0], video.tlast)
    newer, older = Signal(3), Signal(3)
    with proof.m.If(accepted):
        proof.m.d.sync += [newer.eq(sent), older.eq(newer)]
    received = Cat(framer.payload.pixels[0], framer.payload.first, framer.payload.last)
    proof.add_assertion(~framer.valid | (received == Mux(occupancy == 2, older, newer)))
    skid = buffer.i.payload.shape()(proof.get_signal("input_buffer.skid"))
    proof.add_assertion((occupancy < 2) | (Cat(skid.pixels[0], skid.first, skid.last) == newer))
    return proof, 3, lambda: proof.inject_fault("input_buffer.full", 0)


def specify_registers(design=COUNTS, **options):
    """Each access gets one later response of its own type, which is stable until accepted."""
    core, proof = create_core_proof(design, **options)
    bus = core.s_axil
    proof.add_assumption(proof.check_handshake(bus.awvalid, bus.awready, bus.awaddr))
    proof.add_assumption(proof.check_handshake(bus.wvalid, bus.wready, Cat(bus.wdata, bus.wstrb)))
    proof.add_assumption(proof.check_handshake(bus.arvalid, bus.arready, bus.araddr))
    proof.add_assertion(proof.check_handshake(bus.bvalid, bus.bready, bus.bresp))
    proof.add_assertion(proof.check_handshake(bus.rvalid, bus.rready, Cat(bus.rdata, bus.rresp)))

    written, read = bus.bvalid & bus.bready, bus.rvalid & bus.rready
    addresses = proof.add_counter(bus.awvalid & bus.awready, written)
    values = proof.add_counter(bus.wvalid & bus.wready, written)
    reads = proof.add_counter(bus.arvalid & bus.arready, read)
    proof.add_assertion(~bus.bvalid | addresses.any() & values.any())
    proof.add_assertion(~bus.rvalid | reads.any())
    # No access is dropped: the core is busy with one for exactly as long as it is unanswered.
    serving = ~proof.get_signal("control.idle") & ~bus.awready & ~bus.arready
    writing = proof.get_signal("control.writing")
    proof.add_assertion((addresses == serving & writing) & (values == addresses))
    proof.add_assertion(reads == serving & ~writing)
    return proof, 9, lambda: proof.inject_fault("control.read_data", bus.araddr)


def specify_queue_level(read_latency=2):
    """The FIFO's `level` is exact: it omits only the payloads in flight from the RAM."""
    fifo = StreamFifo(1, 4, read_latency)
    proof = Proof(fifo)
    proof.add_assumption(~ResetSignal())
    occupancy = proof.add_counter(fifo.i.valid, fifo.o.valid & fifo.o.ready, bits=4)
    buffer, in_ram = (
        proof.get_submodule("output_buffer"),
        proof.get_signal("proved.count_minus_one") + 1,
    )
    in_flight = sum(proof.get_signal("proved.in_flight")) + buffer.o.valid + ~buffer.i.ready
    proof.add_assumption(~fifo.i.valid | (in_ram < fifo.depth))
    proof.add_assertion((occupancy == in_ram + in_flight) & (in_ram >= 0) & (in_ram <= fifo.depth))
    proof.add_assertion(fifo.level == proof.get_past(in_ram))
    return proof, 3, lambda: proof.inject_fault("proved.pop", buffer.i.ready)


def specify_queue_order(read_latency=1, cycles=10):
    """The FIFO outputs its inputs in order. This proof is bounded."""
    fifo = StreamFifo(1, 2, read_latency)
    proof = Proof(fifo)
    push, pop = fifo.i.valid, fifo.o.valid & fifo.o.ready
    proof.add_assumption(
        ~ResetSignal() & (~push | (proof.get_signal("proved.count_minus_one") + 1 < fifo.depth))
    )
    # Track one payload, at an arbitrary index in the sequence.
    index, tracked = AnyConst(4), Signal()
    with proof.m.If(push & (proof.add_counter(push, 0, bits=4) == index)):
        proof.m.d.sync += tracked.eq(fifo.i.payload)
    proof.add_assertion(
        ~pop | (proof.add_counter(pop, 0, bits=4) != index) | (fifo.o.payload == tracked)
    )
    return proof, cycles, lambda: proof.inject_fault("output_buffer.advance", 1)


def specify_credits(design=WEIGHTS, **options):
    """Under any backpressure, the results in flight never exceed the FIFO's free space."""
    core, proof = create_core_proof(design, max_width=255, **options)
    fifo = proof.get_submodule("queue")
    proof.add_assertion(fifo.level <= fifo.depth)

    def inject_fault():
        """Reserve too few entries, and stream one line into a blocked output to expose it."""
        proof.inject_fault("output.has_space", fifo.level < fifo.depth - 1)
        video, bus = core.s_axis, core.s_axil
        started = proof.add_counter(video.tready, 0, bits=8).any()
        proof.drive_inputs(
            video.tvalid.eq(1), video.tuser.eq(~started), video.tlast.eq(0), video.tdata.eq(0)
        )
        proof.drive_inputs(core.m_axis.tready.eq(0), bus.awvalid.eq(0), bus.arvalid.eq(0))
        proof.add_assumption(~ResetSignal())

    return proof, core.latency + 6, inject_fault


def specify_increments(design=COUNTS, read_latency=2):
    """After any sequence of increments, a counter equals the sequential count."""
    plan = CorePlan(design, Hardware(4, 4, read_latency))
    bank = RamBank(plan)
    proof = Proof(bank)
    access = bank.access
    proof.add_assumption(
        access.learning & ~access.by_word & ~access.disabled_rams.any() & ~access.write_groups.any()
    )
    proof.add_assumption((bank.label < design.class_count) & ~ResetSignal())
    row, label = Signal(plan.address_bits), Signal(design.class_bits)
    proof.m.d.comb += Cat(row, label).eq(AnyConst(len(row) + len(label)))
    proof.add_assumption(label < design.class_count)

    counted = proof.get_past(bank.learn & (bank.label == label)) & (bank.addresses[0][0] == row)
    counted = proof.get_past(counted, bank.write_latency - 1)
    expected = Signal(design.counter_bits)
    proof.m.d.sync += expected.eq(expected + (counted & (expected < design.counter_max)))
    word = proof.read_row("table_0_0", row)
    proof.add_assertion(word.word_select(label, design.counter_bits) == expected)
    return proof, 2 * bank.write_latency + 3, lambda: proof.inject_fault("incrementer_0.stale_1", 0)


def specify_header_pins():
    """The handshakes hold at the `pins` top's pins too, a register away from its logic."""
    top = PinsTop(Core(CorePlan(WEIGHTS, Hardware(4, 4, 1, output="labels"))), 8e6)
    proof, pins = Proof(top), top.pins
    proof.add_assumption(~ResetSignal())
    beat = proof.get_past(Cat(pins.labels, pins.out_user, pins.out_last))
    valid, ready = proof.get_past(pins.out_valid), proof.get_past(pins.in_ready)
    proof.add_assertion(proof.check_handshake(valid, pins.out_ready, beat))
    # A beat leaves the core's side exactly as it is shown, and enters exactly as it is taken.
    results, video = proof.get_submodule("results_near_pins").o, proof.get_submodule("near_pins").i
    is_new = pins.out_valid & (~valid | pins.out_ready)
    proof.add_assertion(is_new == results.valid & results.ready)
    proof.add_assertion((pins.in_valid & ready) == video.valid & video.ready)
    return proof, 3, lambda: proof.inject_fault("proved.pin_ready", 1)


def make_case(specify, full=False, **options):
    name = " ".join(
        [
            specify.__name__.removeprefix("specify_"),
            *(n if n == "design" else f"{n}={v}" for n, v in options.items()),
        ]
    )
    return pytest.param(specify, options, id=name, marks=[pytest.mark.full] * full)


TWO_GROUPS = Design((1, 2), 2, 5, classes=2)
CASES = [
    make_case(specify_streams),
    make_case(specify_registers),
    make_case(specify_queue_level),
    make_case(specify_queue_order),
    make_case(specify_credits),
    make_case(specify_increments),
    make_case(specify_header_pins, full=True),
    make_case(specify_streams, full=True, output="full"),
    make_case(specify_registers, full=True, design=WEIGHTS),
    make_case(specify_queue_level, full=True, read_latency=1),
    make_case(specify_queue_order, full=True, read_latency=2, cycles=14),
    make_case(specify_credits, full=True, design=COUNTS, read_latency=2),
    make_case(specify_credits, full=True, lanes=2),
    make_case(specify_credits, full=True, design=WEIGHTS.replace(pooling={"stride": 1, "box": 2})),
    make_case(specify_increments, full=True, read_latency=1),
    make_case(specify_increments, full=True, read_latency=3),
    make_case(specify_increments, full=True, design=TWO_GROUPS),
]


@pytest.mark.parametrize(("specify", "options"), CASES)
def test_properties_hold(specify, options, tmp_path):
    proof, depth, _ = specify(**options)
    assert (
        proof.run_solver(tmp_path, depth, induction=specify is not specify_queue_order) == "proved"
    )


@pytest.mark.parametrize(
    "specify",
    [
        *(
            specify_streams,
            specify_registers,
            specify_queue_level,
            specify_queue_order,
            specify_credits,
            specify_increments,
        ),
        pytest.param(specify_header_pins, marks=pytest.mark.full),
    ],
)
def test_injected_fault_is_detected(specify, tmp_path):
    proof, depth, inject_fault = specify()
    inject_fault()
    assert proof.run_solver(tmp_path, 5 * depth, induction=False, timeout=300) == "refuted"
