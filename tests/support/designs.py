"""Seeded random designs and hardware options, small enough for an event-driven simulator."""

import random

from ramscan.golden import Design, Feedback, Hardware, InputError
from ramscan.hdl import CorePlan

_ENCODERS = [
    {"kind": "threshold", "level": 40},
    {"kind": "thermometer", "level": [20, 60, 130]},
    {"kind": "neighbour", "offset": [(1, -2), (0, 1)], "level": 5},
    {"kind": "contrast", "size": 2, "level": [-9, 3]},
    [{"kind": "deviation", "size": 4, "level": 25}, {"kind": "neighbour", "offset": (-1, 0)}],
    [
        {"kind": "neighbour", "offset": (0, -1), "quantile": 0.6},
        {"kind": "mean", "channel": "red-green", "quantile": [0.3, 0.7], "once": True},
    ],
    [{"kind": "deviation", "channel": "blue-green", "size": 2, "quantile": 0.5}, "threshold"],
]
_MAX_TABLE_ACCESSES = 100


def draw_random_plan(seed, has_learned_mapping=False):
    rng = random.Random(seed)
    draw = _draw_pattern_plan if seed % 6 == 5 else _draw_video_plan
    if has_learned_mapping:
        draw = _draw_learned_plan
    while True:
        try:
            plan = draw(rng)
        except InputError:
            continue
        if has_learned_mapping or plan.word_count * plan.slice_count <= _MAX_TABLE_ACCESSES:
            return plan


def _draw_pattern_plan(rng):
    pick, count, shared = rng.choice, rng.randint(1, 12), rng.random() < 0.3
    steps = [rng.randint(1, 3)] * count if shared else rng.choices(range(4), k=count)
    design = Design(
        (1, 1),
        tuple_size=rng.randint(1, 5),
        counter_bits=pick([1, 2, 3, 4, 8, 16]),
        classes=pick([2, 3, 5, 10]),
        seed=rng.randrange(1000),
        table_kind=pick(["counts", "log_counts", "weights"]),
        rams=pick([None, rng.randint(1, 9)]),
        features={"steps": steps, "shared": shared, "bits": pick([8, 16]), "shift": pick([0, 3])},
    )
    hardware = Hardware(
        read_latency=pick([1, 2, 3]),
        fold=pick([1, 1, 2, 4]),
        beat_features=pick([None, rng.randint(1, count)]),
        learning=rng.random() < 0.75,
        output=pick(["responses"] * 4 + ["labels"]),
    )
    return CorePlan(design, hardware)


def _draw_learned_plan(rng):
    """Return a shared, per-class or regression design, perhaps with gates and one-bit features."""
    pick, count, bits = rng.choice, rng.randint(4, 24), rng.choice([1, 1, 8, 16])
    steps = [1] * count if bits == 1 else rng.choices(range(1, 4), k=count)
    gates = []
    for _ in range(pick([0, 3, 8])):
        inputs = rng.sample(range(sum(steps)), rng.randint(1, min(14, sum(steps))))
        gates.append({"inputs": inputs, "threshold": rng.randint(1, len(inputs))})
    kind, bit_count = pick(["shared", "per_class", "regression"]), sum(steps) + len(gates)
    class_count = 1 if kind == "regression" else pick([2, 3, 5, 10])
    tuple_count = pick([1, 3, 7, 30]) * (class_count if kind == "per_class" else 1)
    tuple_size = min(rng.randint(1, 9 if tuple_count < 10 else 6), bit_count)
    design = Design(
        (1, 1),
        tuple_size,
        counter_bits=pick([1, 1, 2, 3] if tuple_count > 10 else [1, 1, 3, 8]),
        classes=class_count,
        table_kind="weights",
        rams=tuple_count,
        mapping=[rng.sample(range(bit_count), tuple_size) for _ in range(tuple_count)],
        features={"steps": steps, "bits": bits, "gates": gates},
        per_class=kind == "per_class",
        regression={} if kind == "regression" else None,
    )
    hardware = Hardware(
        read_latency=pick([1, 2, 3]),
        fold=1 if design.per_class else pick([1, 1, 2, 4]),
        beat_features=pick([None, rng.randint(1, count)]),
        output=pick(["responses"] * 4 + ["labels"]),
    )
    return CorePlan(design, hardware)


def _draw_video_plan(rng):
    pick = rng.choice
    feedback = Feedback(pick(["settle", "carry"]), pick([1, 2, 5, 9]), pick([1, 2, 6]))
    pooling = {"stride": pick([1, 2, 3, 4]), "box": pick([1, 2, 3])}
    design = Design(
        (rng.randint(1, 5), rng.randint(1, 7)),
        tuple_size=rng.randint(1, 5),
        counter_bits=pick([1, 1, 2, 3, 4, 5, 8, 11, 16]),
        classes=pick([1, 2, 3, 4, 5, 7, 10]),
        seed=rng.randrange(1000),
        encoder=pick([None, pick(_ENCODERS)]),
        planes=pick([1, 1, 1, 2, 3]),
        feedback=pick([None, feedback]),
        pooling=pick([None, None, pooling]),
        table_kind=pick(["counts"] * 4 + ["log_counts", "weights"]),
        rams=pick([None, None, None, rng.randint(1, 6)]),
        other=rng.random() < 0.2,
    )
    rows, columns = design.input.footprint
    hardware = Hardware(
        max_width=columns + pick([3, 16, 64]),
        max_height=rows + pick([2, 32]),
        read_latency=pick([1, 2, 3]),
        **{pick(["lanes", "lanes", "fold"]): pick([1, 2, 4, 8])},
        learning=rng.random() < 0.75,
        output=pick(["responses"] * 4 + ["labels"]),
    )
    if design.feedback and design.feedback.mode == "carry":  # which cannot be cut into columns
        hardware = hardware.replace(max_width=columns + 64)
    return CorePlan(design, hardware)
