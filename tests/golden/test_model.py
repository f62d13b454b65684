import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from ramscan.golden import AdaptiveWindow, Design, InputError, reference

# Inputs are numbered  0 1   RAM 0 reads pixel 0 + 2 * pixel 3,
#                      2 3   RAM 1 reads pixel 2 + 2 * pixel 1.
CROSSED = Design(window=(2, 2), mapping=[[0, 3], [2, 1]], counter_bits=2, classes=["a", "b"])
STRAIGHT = CROSSED.replace(mapping=[[0, 1], [2, 3]])
TOP = [[1, 1], [0, 0]]  # addresses 1 and 2
LEFT = [[1, 0], [1, 0]]  # addresses 1 and 1
FULL = [[1, 1], [1, 1]]  # addresses 3 and 3
BLANK = [[0, 0], [0, 0]]


@pytest.fixture
def model():
    model = AdaptiveWindow(CROSSED)
    model.train_patterns([TOP, TOP, LEFT, FULL], ["a", "a", "a", "b"])
    return model


def test_training_increments_expected_addresses(model):
    assert model.tables[..., 0].tolist() == [[0, 3, 0, 0], [0, 1, 2, 0]]
    assert model.tables[..., 1].tolist() == [[0, 0, 0, 1], [0, 0, 0, 1]]


def test_response_sums_addressed_counters(model):
    assert model.respond([TOP, LEFT, FULL, BLANK]).tolist() == [[5, 0], [4, 0], [0, 2], [0, 0]]
    assert model.max_response().tolist() == [5, 2]


def test_scan_indexes_windows_by_top_left_corner(model):
    # Addresses (3, 2), (1, 3) and (1, 0), left to right.
    assert model.scan([[1, 1, 1, 0], [0, 1, 0, 0]]).tolist() == [[[2, 1], [3, 1], [3, 0]]]


def test_winner_is_relative_to_class_maximum(model):
    assert model.relative([2, 1]).tolist() == [0.4, 0.5]
    assert model.winner([[2, 1], [3, 1]]).tolist() == [1, 0]


def test_tie_selects_lower_class(model):
    assert model.winner([[5, 2], [0, 0]]).tolist() == [0, 0]


def test_confidence_is_margin_over_runner_up(model):
    confidence = model.confidence([[2, 1], [5, 0], [5, 2], [0, 0]])
    assert confidence == pytest.approx([0.2, 1, 0, 0])


def test_untrained_class_has_zero_relative_response():
    model = AdaptiveWindow(CROSSED)
    model.train(TOP, "b")
    assert model.relative(model.respond([LEFT])).tolist() == [[0, 0.5]]
    assert model.segment(LEFT).tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(
    ("bleach", "responses", "maxima"),
    [(1, [2, 2, 0], [2, 2]), (2, [2, 1, 0], [2, 0]), (3, [1, 1, 0], [1, 0])],
)
def test_bleaching_counts_rams_reaching_threshold(model, bleach, responses, maxima):
    model.bleach = bleach
    assert model.respond([TOP, LEFT, FULL])[:, 0].tolist() == responses
    assert model.max_response().tolist() == maxima


@pytest.mark.parametrize("bits", [1, 3, 8, 16])
def test_counters_saturate(bits):
    model = AdaptiveWindow(CROSSED.replace(counter_bits=bits))
    model.train(np.zeros((300, 300), bool), 0)
    assert model.respond([BLANK]).tolist() == [[2 * (2**bits - 1), 0]]


def test_repeated_position_counts_twice():
    model = AdaptiveWindow(CROSSED)
    model.train([[0, 1, 1], [0, 0, 0]], 0, positions=[(0, 1), (0, 1)])
    assert model.tables[..., 0].tolist() == [[0, 2, 0, 0], [0, 0, 2, 0]]


def test_segment_centres_window_and_pads_edges():
    model = AdaptiveWindow(Design(window=(1, 3), tuple_size=3))
    model.train([[0, 1, 0]], 1)
    assert model.segment([[0, 1, 0, 0, 1, 0, 0]]).tolist() == [[1, 1, 0, 0, 1, 0, 0]]


def test_fit_starts_from_empty_tables(model):
    model.fit([BLANK], ["b"])
    assert model.respond([TOP, BLANK]).tolist() == [[0, 0], [0, 2]]


def test_tables_can_be_read_cleared_and_loaded(model):
    tables = model.read_tables()
    model.clear()
    assert model.respond([TOP]).tolist() == [[0, 0]]
    model.load_tables(tables)
    assert model.respond([TOP]).tolist() == [[5, 0]]


def test_maximum_tables_do_not_overflow_response():
    model = AdaptiveWindow(Design(window=(128, 256), tuple_size=1, counter_bits=16, classes=3))
    model.load_tables(np.full(model.design.table_shape, 65535))
    assert model.scan(np.ones((128, 256), bool)).tolist() == [[[32768 * 65535] * 3]]


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    design=st.builds(
        Design,
        window=st.tuples(st.integers(1, 5), st.integers(1, 5)),
        tuple_size=st.integers(1, 16),
        counter_bits=st.integers(1, 16),
        classes=st.integers(1, 5) | st.just(64),
        seed=st.integers(0, 99),
    ),
    margin=st.tuples(st.integers(0, 4), st.integers(0, 4) | st.just(65)),
    density=st.sampled_from([0.1, 0.5, 0.9]),
    bleach=st.integers(0, 3),
)
def test_operations_match_reference(design, margin, density, bleach):
    random = np.random.default_rng(design.seed)
    images = random.random((3, *np.add(design.window, margin))) < density
    labels = random.integers(design.class_count, size=7).tolist()
    positions = random.integers(np.add(margin, 1), size=(6, 2))
    patterns = random.random((5, *design.window)) < density
    model = AdaptiveWindow(design)
    model.bleach = min(bleach, design.counter_max)
    model.train(images[0], labels[0])
    model.train(images[1], labels[1], positions)
    model.train_patterns(patterns, labels[2:])

    tables = np.zeros(design.table_shape, int)
    first, second = (
        reference.extract_windows(design, reference.encode_image(design, x)) for x in images[:2]
    )
    examples = [(bits, labels[0]) for row in first for bits in row]
    examples += [(second[row, column], labels[1]) for row, column in positions]
    for bits, label in [*examples, *zip(map(np.ravel, patterns), labels[2:], strict=True)]:
        reference.learn_window(design, tables, bits, label)

    assert np.array_equal(model.tables, tables)
    assert np.array_equal(
        model.max_response(), reference.compute_max_responses(tables, model.bleach)
    )
    assert np.array_equal(model.scan(images[2]), reference.scan_image(model, images[2]))
    assert np.array_equal(model.segment(images[2]), reference.segment_image(model, images[2]))
    responses = [reference.scan_image(model, pattern)[0, 0] for pattern in patterns]
    assert np.array_equal(model.respond(patterns), responses)


def test_blocked_and_threaded_scan_matches_reference():
    design = Design(window=(24, 24), tuple_size=8, counter_bits=12, classes=4, seed=1)
    random = np.random.default_rng(0)
    image = random.random((300, 347)) < 0.4
    windows = sliding_window_view(image, design.window).reshape(-1, 24, 24)
    model, batched_model = AdaptiveWindow(design), AdaptiveWindow(design)
    model.train(image, 2)
    for part in np.array_split(windows, 50):
        batched_model.train_patterns(part, 2)
    assert np.array_equal(model.tables, batched_model.tables)

    model.load_tables(random.integers(4096, size=design.table_shape))
    responses = model.scan(image)
    assert np.array_equal(responses.reshape(-1, 4), model.respond(windows))
    assert np.array_equal(model.segment(image)[11:-12, 11:-12], model.winner(responses))
    for row, column in random.integers(responses.shape[:2], size=(30, 2)):
        expected = reference.scan_image(model, image[row : row + 24, column : column + 24])
        assert np.array_equal(responses[row, column], expected[0, 0])


@pytest.mark.parametrize(
    ("invalid_call", "cause"),
    [
        (lambda m: m.train(TOP, 2), "from 0 to 1, not 2"),
        (lambda m: m.train(TOP, -1), "not -1"),
        (lambda m: m.train(TOP, "c"), "unknown class 'c'"),
        (lambda m: m.train(TOP, 0, [(0, 0), (0, 1)]), r"\(0, 1\) leaves the image"),
        (lambda m: m.train(TOP, 0, [(-1, 0)]), "leaves the image"),
        (lambda m: m.train(TOP, 0, [(0.5, 0)]), "pairs of integers"),
        (lambda m: m.train_patterns([TOP, TOP], [0]), "2 patterns but 1 labels"),
        (lambda m: m.fit([TOP, [[1]]], [0, 1]), "smaller than the window"),
        (lambda m: m.fit([], []), "at least one image"),
        (lambda m: m.respond(TOP), r"\(count, 2, 2\)"),
        (lambda m: m.load_tables(np.zeros((2, 4), int)), r"\(2, 4, 2\)"),
        (lambda m: m.load_tables(np.full((2, 4, 2), 4)), "from 0 to 3"),
        (lambda m: m.load_model(AdaptiveWindow(STRAIGHT)), "another design"),
        (lambda m: m.winner([1, 2, 3]), r"\(\.\.\., 2\)"),
        (lambda m: setattr(m, "bleach", 4), "from 0 to 3, not 4"),
    ],
)
def test_invalid_call_names_cause_and_preserves_tables(model, invalid_call, cause):
    before = model.read_tables()
    with pytest.raises(InputError, match=cause):
        invalid_call(model)
    assert np.array_equal(model.tables, before)
