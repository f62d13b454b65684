"""The conformance check: an engine's results and final state must equal the golden model's."""

import os

import numpy as np
from numpy.testing import assert_array_equal

from ramscan.golden import UNKNOWN, AdaptiveWindow
from ramscan.hdl.core import beats

VERILOG_SIMULATORS = os.environ.get("RAMSCAN_SIMULATORS", "icarus").split(",")


def make_random_image(design, shape, rng):
    """Return an image non-uniform enough that counters repeat, and that classes differ."""
    shape = *shape, *design.input.pixel_format.axes
    if design.encoder:
        return (rng.integers(0, 256, shape) >> rng.integers(0, 4, shape)).astype(np.uint8)
    return rng.random(shape) < rng.uniform(0.15, 0.85)


def make_random_tables(design, rng):
    tables = rng.integers(0, design.counter_max + 1, design.table_shape)
    if design.per_class:
        owners = np.arange(design.tuple_count) % design.class_count
        return tables * (owners[:, None, None] == np.arange(design.class_count))
    return tables * (rng.random(design.table_shape) < 0.8) >> rng.integers(0, 2, design.class_count)


def make_random_levels(design, rng):
    if design.features and design.features.bits == 1:  # a threshold of 0 gives a constant bit
        return (rng.random(design.input.threshold_count) < 0.9).astype(int)
    low, high = (-20, 70) if design.input.is_image else (0, len(design.input.threshold_range) // 2)
    return rng.integers(low, high, design.input.threshold_count)


def make_random_model(design, seed):
    model, rng = AdaptiveWindow(design), np.random.default_rng(seed)
    model.tables, model.levels = make_random_tables(design, rng), make_random_levels(design, rng)
    return model


def make_random_samples(design, count, rng):
    shape = count, design.features.count
    values = rng.integers(1 << design.features.bits, size=shape)
    return values >> rng.integers(0, min(3, design.features.bits), shape)


def assert_same_scan(engine, model, image):
    """For a design with features, `image` is samples."""
    if not model.design.input.is_image:
        results = engine.run_patterns(model.design.input.check_patterns(image))
        expected = model.respond(image)
    else:
        results, expected = (
            engine.run_image(model.design.input.check_image(image)),
            model.scan(image),
        )
    if "responses" in engine.plan.result:
        assert_array_equal(results.responses, expected, "responses")
    assert_array_equal(results.winners, model.winner(expected), "winners")
    if "settling" in engine.plan.result:
        settling = model.settle(image)
        assert_array_equal(results.settling, settling.steps + 128 * settling.unsettled, "settling")


def make_random_input(design, extra, rng):
    """Return an image with `extra` more (rows, columns) of results than one, or samples."""
    if not design.input.is_image:
        return make_random_samples(design, 1 + extra[0] * extra[1] // 3, rng)
    shape = (
        side + more * design.stride + design.stride // 2
        for side, more in zip(design.input.footprint, extra, strict=True)
    )
    return make_random_image(design, shape, rng)


def assert_counted(circuit, labels):
    circuit.port.drain_output(100 * circuit.plan.hardware.fold)  # lines may follow the last result
    counts, found = np.bincount(labels.ravel(), minlength=256), circuit.label_counts()
    assert found.classes == counts[: circuit.design.class_count].tolist()
    assert found.unknown == counts[UNKNOWN]


def assert_strip(circuit, model, sent, responses):
    shape = 1, *responses.shape[:2]
    answer = circuit.port.stream_beats(sent, beats.count_result_beats(circuit.plan, shape))
    assert beats.is_framed(answer, *shape[:2])
    results = beats.decode_results(circuit.plan, answer, shape)
    if "responses" in circuit.plan.result:
        assert_array_equal(results.responses[0], responses)
    assert_array_equal(results.winners[0], model.winner(responses))
    assert_counted(circuit, model.winner(responses))


def assert_same_web(circuit, model, strips):
    """Only the third strip has a start mark. The circuit is left endless."""
    circuit.set_frame_size(*strips.shape[2:0:-1])
    circuit.set_endless(True)
    for index, responses in enumerate(model.scan_web(strips)):
        sent = beats.encode_frames(
            circuit.plan, model.design.input.check_image(strips[index])[None]
        )
        sent["user"] *= index == 2
        assert_strip(circuit, model, sent, responses)


def assert_conforms(engine, seed=0, extra=(4, 9)):
    """Train, scan, bleach, reject, respond, load, read and clear, on a cleared engine."""
    design, rng = engine.design, np.random.default_rng(seed)
    model = AdaptiveWindow(design)
    both = engine, model
    image, unseen = (make_random_input(design, extra, rng) for _ in range(2))
    if not design.input.is_image:
        patterns = make_random_samples(design, 12, rng)
    else:
        patterns = np.stack(
            [make_random_image(design, design.input.footprint, rng) for _ in range(5)]
        )

    levels = make_random_levels(design, rng)
    for target in both:
        target.levels = levels

    if engine.plan.has_learning:
        last = design.class_count - 1
        windows = design.window_shape(image.shape[:2]) if design.input.is_image else (1, 1)
        corners = rng.integers(0, windows, (6, 2)).repeat([1, 1, 1, 1, 2, 3], 0)
        labels = rng.integers(0, design.class_count, len(patterns))
        for target in both:
            if design.input.is_image:
                target.train(image, 0)
                target.train(np.zeros_like(image), last // 2)
                target.train(image[::-1], last, corners)
            target.train_patterns(patterns, labels)
        assert_same_scan(engine, model, image)
        assert_array_equal(engine.read_tables(), model.tables, "learned tables")

    tables = make_random_tables(design, rng)
    for target in both:
        target.load_tables(tables)
    assert_same_scan(engine, model, unseen)
    assert_array_equal(engine.max_response(), model.max_response(), "maxima")

    offsets = rng.integers(design.offset_max // 8 + 2, size=design.class_count)
    for target in both:
        target.reject, target.offsets = 40, offsets
        target.bleach = (design.counter_max + 2) // 3 * design.has_counts
    assert_same_scan(engine, model, image)
    assert_array_equal(engine.max_response(), model.max_response(), "bleached maxima")
    if "responses" in engine.plan.result:
        assert_array_equal(engine.respond(patterns), model.respond(patterns), "patterns")
    assert_array_equal(engine.read_tables(), tables, "loaded tables")

    engine.clear()
    assert not engine.read_tables().any(), "cleared tables"
    engine.bleach = engine.reject = 0
    engine.offsets = [0] * design.class_count
