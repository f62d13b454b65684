import numpy as np
import pytest

from ramscan.golden import AdaptiveWindow, Design, Feedback, InputError, load_design, reference


def extract_windows(design, image):
    return np.lib.stride_tricks.sliding_window_view(image, design.window)


def train_model(design, bleach, rng):
    """Return a model trained like the reference. With over two classes, the last is untrained."""
    model, tables = AdaptiveWindow(design), np.zeros(design.table_shape, int)
    model.bleach = bleach
    for label in range(design.class_count - (design.class_count > 2)):
        image = rng.random(np.add(design.window, (1, 2))) < rng.uniform(0.1, 0.9)
        patterns = extract_windows(design, image).reshape(-1, *design.window)
        model.train(image, label)
        model.train(image, label, [(0, 1)])
        model.train_patterns(patterns[:1], label)
        for pattern in [*patterns, patterns[1], patterns[0]]:
            reference.learn_window(design, tables, pattern.ravel(), label)
    assert np.array_equal(model.tables, tables)
    return model


# window, tuple size, counter bits, classes, bleach
CASES = [
    ((4, 5), 3, 1, 2, 0),
    ((5, 3), 4, 3, 4, 0),
    ((6, 6), 8, 4, 3, 2),
    ((3, 4), 2, 1, 1, 0),
    ((5, 7), 11, 2, 2, 0),
    ((4, 6), 2, 16, 13, 0),
    ((17, 16), 5, 1, 1, 0),
]


@pytest.mark.parametrize("max_steps", [1, 3, 64])
@pytest.mark.parametrize(("window", "size", "bits", "classes", "bleach"), CASES)
def test_settle_matches_reference(window, size, bits, classes, bleach, max_steps):
    rng = np.random.default_rng(size)
    design = Design(window, size, bits, classes, feedback=Feedback(max_steps=max_steps))
    model = train_model(design, bleach, rng)
    image = rng.random(np.add(window, (6, 11))) < 0.5
    patterns = extract_windows(design, image).reshape(-1, *window)
    expected = zip(
        *(
            reference.run_settle_loop(design, model.tables, bleach, pattern.ravel())
            for pattern in patterns
        ),
        strict=True,
    )
    settling = model.settle(image)
    for actual, expected_values in zip(settling, expected, strict=True):
        assert actual.shape[:2] == (7, 12)
        assert np.array_equal(actual, np.reshape(expected_values, actual.shape))
    assert (settling.steps.dtype, settling.unsettled.dtype) == (np.uint8, bool)
    assert np.array_equal(model.scan(image), settling.responses)
    assert np.array_equal(model.respond(patterns), settling.responses.reshape(-1, classes))


@pytest.mark.parametrize("delay", [1, 5, 16, 1024])
@pytest.mark.parametrize(("window", "size", "bits", "classes", "bleach"), CASES)
def test_carry_matches_reference(window, size, bits, classes, bleach, delay):
    rng = np.random.default_rng(size)
    design = Design(window, size, bits, classes, feedback=Feedback("carry", delay))
    model = train_model(design, bleach, rng)
    image = rng.random(np.add(window, (2, 36))) < 0.5
    rows = extract_windows(design, image)
    assert np.array_equal(model.scan(image), reference.scan_image(model, image))
    separate, _ = reference.run_step(
        design, model.tables, bleach, rows[0].reshape(len(rows[0]), -1)
    )
    assert np.array_equal(model.respond(rows[0]), separate)


@pytest.mark.parametrize("mode", ["settle", "carry"])
def test_threaded_scan_matches_row_by_row_scan(mode):
    rng = np.random.default_rng(0)
    model = train_model(Design((8, 8), 3, 2, 3, feedback=mode), 0, rng)
    image = rng.random((1110, 110)) < 0.5
    responses = model.scan(image)
    for row in [0, 511, 512, 550, 551, 1063, 1102]:
        assert np.array_equal(responses[row], model.scan(image[row : row + 8])[0])
    assert np.array_equal(model.segment(image)[3:-4, 3:-4], model.winner(responses))


def test_settle_preserves_step_counts_across_blocks():
    rng = np.random.default_rng(0)
    model = train_model(Design((24, 24), 3, feedback=Feedback(max_steps=20)), 0, rng)
    image = rng.random((63, 223)) < 0.5
    settling = model.settle(image)
    assert 0 < settling.unsettled.mean() < 0.25
    rows = [model.settle(image[row : row + 24]) for row in range(40)]
    for combined, separate in zip(settling, zip(*rows, strict=True), strict=True):
        assert np.array_equal(combined, np.concatenate(separate))


def test_limit_cycle_is_flagged_at_max_steps():
    model = AdaptiveWindow(Design((1, 1), classes=1, mapping=[[0, 1]], feedback="settle"))
    # A set pixel responds only while the bar is empty. A clear pixel never does.
    model.load_tables([[[0], [1], [0], [0]]])
    responses, steps, unsettled = model.settle([[1, 0]])
    assert responses.tolist() == [[[0], [0]]]
    assert steps.tolist() == [[64, 1]]
    assert unsettled.tolist() == [[True, False]]


@pytest.mark.parametrize("bar_bits", [1, 7, 288, 4096])
@pytest.mark.parametrize("maximum", [1, 2, 6, 576, 98_304, 2**31 - 2])
def test_bar_lengths_round_half_up_at_every_threshold(bar_bits, maximum):
    from ramscan.golden.fast.feedback_kernels import SEGMENT_BITS, compute_bar_lengths

    thresholds = -(-(2 * np.arange(1, bar_bits + 1) - 1) * maximum // (2 * bar_bits))
    responses = np.concatenate([thresholds, thresholds - 1, [maximum]])
    lengths = np.empty((-(-bar_bits // SEGMENT_BITS), len(responses)), np.uint8)
    compute_bar_lengths(
        responses.astype(np.int32)[:, None], np.int32([maximum]), bar_bits, lengths, 0
    )
    assert np.array_equal(lengths.sum(0), (2 * bar_bits * responses + maximum) // (2 * maximum))


def test_bars_divide_window_area():
    design = Design((4, 5), classes=3, feedback="settle")
    assert (design.bar_bits, design.input_count) == (6, 38)
    assert [design.locate_bar_input(n) for n in (19, 20, 27, 37)] == [None, (0, 0), (1, 1), (2, 5)]
    open_loop = design.replace(feedback=None)
    assert (open_loop.bar_bits, open_loop.input_count) == (0, 20)


def test_feedback_round_trips_through_design_and_model_files(tmp_path):
    (tmp_path / "design.yaml").write_text("window: 4x4\nfeedback: {mode: carry, delay: 3}\n")
    design, _ = load_design(tmp_path / "design.yaml")
    assert design.feedback == Feedback("carry", 3)
    AdaptiveWindow(design).save(tmp_path / "model.npz")
    assert AdaptiveWindow.load(tmp_path / "model.npz").design == design


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feedback": "setle"}, "did you mean 'settle'"),
        ({"feedback": True}, "choose from settle, carry"),
        ({"feedback": {"delay": 0}}, "delay must be an integer from 1 to 1024"),
        ({"feedback": {"max_steps": 128}}, "max_steps must be an integer from 1 to 127"),
        ({"feedback": "carry", "classes": 5}, "4 pixels and 5 classes"),
    ],
)
def test_invalid_feedback_is_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        Design((2, 2), **settings)


@pytest.mark.parametrize("feedback", [None, "carry"])
def test_settle_requires_settle_mode(feedback):
    with pytest.raises(InputError, match='feedback="settle"'):
        AdaptiveWindow(Design((2, 2), feedback=feedback)).settle(np.eye(2))


@pytest.mark.parametrize("feedback", ["settle", "carry"])
def test_mapping_without_bar_inputs_ignores_feedback(feedback):
    designs = (Design((1, 4), 1, 2, 2, rams=1, seed=n, feedback=feedback) for n in range(20))
    design = next(
        candidate
        for candidate in designs
        if candidate.locate_bar_input(candidate.mapping[0][0]) is None
    )
    model, image, (column,) = AdaptiveWindow(design), np.eye(5, 9, dtype=int), design.mapping[0]
    model.tables = [[[0, 1], [3, 2]]]
    assert np.array_equal(model.scan(image), model.tables[0, image[:, column : column + 6]])
