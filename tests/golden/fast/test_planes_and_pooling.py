import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ramscan.golden import (
    PRESETS,
    UNKNOWN,
    AdaptiveWindow,
    Design,
    Encoder,
    Hardware,
    InputError,
    load_design,
    preset,
    reference,
)
from ramscan.golden.fast import ram_bank, scanning
from ramscan.golden.fast.planes import encode_pixels
from ramscan.support import threads

quick_settings = settings(max_examples=60, deadline=None, derandomize=True, database=None)
offsets = st.tuples(st.integers(-3, 3), st.integers(-3, 3)).filter(any)
sizes = st.sampled_from([2, 4, 8])
colours = st.sampled_from([None, "luma", "red-green", "blue-green"])
planes = st.one_of(
    st.builds(Encoder, st.just("mean"), st.integers(1, 200), size=sizes, channel=colours),
    st.builds(
        Encoder,
        st.sampled_from(["threshold", "neighbour", "contrast", "deviation", "mean"]),
        channel=colours,
        quantile=st.just([0.2, 0.7]),
        once=st.booleans(),
    ),
    st.builds(Encoder, st.just("threshold"), st.integers(1, 255)),
    st.builds(
        Encoder,
        st.just("neighbour"),
        st.lists(st.integers(-90, 90), min_size=1, max_size=2),
        offsets,
    ),
    st.builds(Encoder, st.just("contrast"), st.integers(-90, 90), size=sizes),
    st.builds(Encoder, st.just("deviation"), st.integers(1, 90), size=sizes),
)
encoders = st.lists(planes, min_size=1, max_size=3).map(Encoder)


@st.composite
def draw_case(draw, kinds=("counts", "log_counts", "weights")):
    """Draw a model with random tables, and an image for it."""
    source = draw(
        st.fixed_dictionaries({"encoder": encoders})
        | st.fixed_dictionaries({"planes": st.integers(1, 5)})
    )
    pooling = st.fixed_dictionaries({"stride": st.integers(1, 3), "box": st.integers(1, 3)})
    design = Design(
        window=(draw(st.integers(1, 3)), draw(st.integers(1, 3))),
        tuple_size=draw(st.sampled_from([1, 5, 8, 9, 11])),
        counter_bits=draw(st.sampled_from([1, 8, 16])),
        classes=draw(st.integers(1, 6)),
        pooling=draw(st.none() | pooling),
        table_kind=draw(st.sampled_from(kinds)),
        other=draw(st.booleans()),
        rams=draw(st.none() | st.integers(1, 9)),
        **source,
    )
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    model = AdaptiveWindow(design)
    model.tables = rng.integers(design.counter_max + 1, size=design.table_shape)
    model.levels = rng.integers(-60, 130, design.input.threshold_count)
    shape = [side + draw(st.integers(0, 7)) for side in design.input.footprint]
    return model, create_random_image(design, shape, rng)


def create_random_image(design, shape, rng):
    pixel = design.input.pixel_format
    return rng.integers(pixel.levels, size=(*shape, *pixel.axes), dtype=np.uint8)


def test_planes_match_worked_example():
    grey = np.array([[10, 20, 30], [50, 20, 0]], np.uint8)
    encoder = Encoder(
        [
            {"kind": "threshold", "level": 20},
            {"kind": "neighbour", "offset": (0, -1), "level": [10, 11]},
            {"kind": "neighbour", "offset": (-1, 1), "level": 0},
            {"kind": "contrast", "size": 2, "level": -5},  # 20 - 25 and 0 - 17.5
            {"kind": "deviation", "size": 2, "level": 17},
        ]
    )
    expected = [[0, 1], [1, 1], [0, 0], [1, 0], [1, 0], [0, 1]]
    assert encode_pixels(encoder, grey)[:, 0].tolist() == expected


@quick_settings
@given(encoders, st.sampled_from([[0, 255], range(256), range(100, 104)]))
def test_planes_match_reference(encoder, levels):
    design, rng = Design((1, 1), encoder=encoder), np.random.default_rng(0)
    image = rng.choice(levels, (11, 12, *design.input.pixel_format.axes)).astype(np.uint8)
    loaded = rng.choice([-512, -1, 0, 1, 102, 511], design.input.threshold_count)
    actual = np.moveaxis(encode_pixels(encoder.with_thresholds(loaded), image), 0, -1)
    assert np.array_equal(actual, reference.encode_image(design, image, loaded))


@quick_settings
@given(draw_case(), st.sampled_from([0, 1, 30, 255]))
def test_scan_and_segment_match_reference(case, reject):
    model, image = case
    design, model.reject = model.design, reject
    responses = reference.scan_image(model, image)
    assert np.array_equal(model.scan(image), responses)
    assert responses.shape[:2] == design.result_shape(image.shape)
    assert (responses <= model.max_response()).all()

    for offsets in 0, np.arange(design.class_count) * 3 % (design.offset_max + 1):
        model.offsets = offsets + np.zeros(design.class_count, int)
        rule = design, reference.compute_max_responses(model.tables), offsets, reject
        labels = np.apply_along_axis(reference.choose_label, 2, responses, *rule)
        assert np.array_equal(model.winner(responses), labels)
        assert np.array_equal(model.segment(image), reference.segment_image(model, image))


@quick_settings
@given(draw_case(), st.lists(st.integers(1, 6), min_size=1, max_size=5))
def test_scan_web_matches_scan(case, heights):
    model, image = case
    web = np.concatenate([image] * 30)[: len(image) + sum(heights)]
    strips = np.split(web, np.cumsum(heights))
    assert np.array_equal(np.concatenate([*model.scan_web(strips)]), model.scan(web))


@quick_settings
@given(draw_case(kinds=["counts"]))
def test_patterns_match_footprint_sized_images(case):
    model, _ = case
    design, rng = model.design, np.random.default_rng(0)
    patterns = np.array(
        [create_random_image(design, design.input.footprint, rng) for _ in range(3)]
    )
    assert np.array_equal(
        model.respond(patterns), [model.scan(pattern)[0, 0] for pattern in patterns]
    )
    other = AdaptiveWindow(design)
    other.fit(patterns, [design.class_count - 1] * 3)
    model.levels = other.levels
    model.clear()
    model.train_patterns(patterns, design.class_count - 1)
    assert np.array_equal(model.tables, other.tables)


@quick_settings
@given(draw_case(kinds=["counts"]))
def test_mask_labels_windows_by_center_pixel(case):
    model, image = case
    design = model.design
    choices = [*range(design.class_count), UNKNOWN]
    mask = np.random.default_rng(0).choice(choices, image.shape[:2])
    inputs = reference.extract_windows(design, reference.encode_image(design, image, model.levels))
    addresses, counts = (
        reference.compute_addresses(design, inputs),
        np.zeros(design.table_shape, int),
    )
    top, left = (
        (side - count) // 2 for side, count in zip(mask.shape, addresses.shape, strict=False)
    )
    for row, column, ram in np.ndindex(addresses.shape):
        if (label := mask[row + top, column + left]) != UNKNOWN:
            counts[ram, addresses[row, column, ram], label] += 1
    model.clear()
    model.train(image, mask)
    assert np.array_equal(model.tables, counts.clip(max=design.counter_max))


@pytest.mark.parametrize("feedback", [None, "settle", {"mode": "carry", "delay": 3}])
def test_banding_and_threading_preserve_results_with_feedback_and_pooling(feedback, monkeypatch):
    design = Design((2, 3), 4, 8, 3, encoder="neighbour", feedback=feedback)
    rng = np.random.default_rng(0)
    image, mask = create_random_image(design, (61, 40), rng), rng.integers(3, size=(61, 40))
    unpooled, pooled = (
        AdaptiveWindow(design),
        AdaptiveWindow(design.replace(pooling={"stride": 3, "box": 4})),
    )
    unpooled.train(image, mask)
    unpooled.train(image, 1)
    expected_responses = unpooled.scan(image)

    monkeypatch.setattr(scanning, "_BAND_BITS", 1)
    monkeypatch.setattr(scanning, "CARRY_ROWS", 5)
    monkeypatch.setattr(ram_bank, "_BAND_BITS", 500)
    monkeypatch.setattr(threads, "_MIN_LOOKUPS_PER_THREAD", 1)
    monkeypatch.setattr(threads, "get_core_count", lambda: 3)
    pooled.train(image, mask)
    pooled.train(image, 1)
    assert np.array_equal(pooled.tables, unpooled.tables)
    assert np.array_equal(unpooled.scan(image), expected_responses)
    assert np.array_equal(pooled.scan(image), reference.pool_responses(expected_responses, 3, 4))


@pytest.mark.parametrize("feedback", ["settle", "carry"])
def test_feedback_over_planes_matches_single_plane(feedback):
    bits = np.random.default_rng(0).integers(2, size=(12, 1, 30))
    stacked = AdaptiveWindow(Design((1, 5), 4, 8, 2, planes=12, feedback=feedback))
    flat = AdaptiveWindow(Design((12, 5), 4, 8, 2, feedback=feedback))
    for model, image in (stacked, bits.transpose(1, 2, 0)), (flat, bits[:, 0]):
        model.fit([image[:, :15], image[:, 15:]], [0, 1])
    assert np.array_equal(stacked.scan(bits.transpose(1, 2, 0)), flat.scan(bits[:, 0]))


def test_scan_supports_hundreds_of_input_planes():
    design = Design((1, 1), classes=3, planes=192, pooling={"stride": 2, "box": 2})
    model, rng = AdaptiveWindow(design), np.random.default_rng(0)
    model.tables, image = (
        rng.integers(2, size=design.table_shape),
        rng.random((6, 7, 192)) < 0.5,
    )
    assert np.array_equal(model.scan(image), reference.scan_image(model, image))
    with pytest.raises(InputError, match=r"\(rows, columns, 192\), not \(6, 7\)"):
        model.scan(image[..., 0])
    with pytest.raises(InputError, match="planes must be bits"):
        model.scan(image * 0.5)


def test_reject_is_exact_at_threshold_and_maximum_response():
    model = AdaptiveWindow(Design((128, 256), 1, 16))
    model.tables = np.full(model.design.table_shape, 65535)
    best = 256 * 8_000_000
    model.reject = 64
    responses = [[best, best * 3 // 4], [best, best * 3 // 4 - 1], [0, 0]]
    assert model.winner(responses).tolist() == [UNKNOWN, 0, UNKNOWN]


@quick_settings
@given(draw_case())
def test_settings_round_trip_through_files(tmp_path_factory, case):
    model, directory = case[0], tmp_path_factory.getbasetemp()
    model.reject, model.alarm_count, model.offsets = 9, 70, [1] * model.design.class_count
    model.hardware = Hardware(max_width=99, fold=1)
    model.save(directory / "model.npz")
    loaded = AdaptiveWindow.load(directory / "model.npz")
    assert (loaded.design, loaded.reject, loaded.alarm_count) == (model.design, 9, 70)
    assert np.array_equal(loaded.levels, model.levels)
    assert np.array_equal(loaded.offsets, model.offsets)
    assert loaded.hardware.get_explicit_options() == {"max_width": 99, "fold": 1}
    (directory / "design.yaml").write_text(yaml.safe_dump(model.design.as_dict()))
    assert load_design(directory / "design.yaml")[0] == model.design


@pytest.mark.parametrize("name", PRESETS)
def test_design_file_extends_preset(name, tmp_path):
    (tmp_path / "design.yaml").write_text(f"preset: {name}\ncounter_bits: 5")
    design, _ = load_design(tmp_path / "design.yaml", ["a", "b"])
    assert design == preset(name, ["a", "b"]).replace(counter_bits=5)
    assert max(design.input.footprint) <= (48 if name == "colour" else 32)


def test_misspelt_setting_error_names_line(tmp_path):
    (tmp_path / "design.yaml").write_text("window: 2x2\nencoder:\n- kind: contrast\n  levle: 3")
    with pytest.raises(InputError, match=r"line 4.*did you mean 'level'"):
        load_design(tmp_path / "design.yaml")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder": []}, "planes.*not 0"),
        ({"encoder": {"kind": "threshold", "size": 4}}, "no 'size'"),
        ({"encoder": {"kind": "contrast", "size": 3}}, "2, 4 or 8, not 3"),
        ({"encoder": {"kind": "neighbour", "offset": (0, 0)}}, "itself"),
        ({"encoder": {"kind": "neighbour", "offset": (8, 0)}}, "not 8"),
        ({"encoder": {"kind": "neighbour", "offset": 1}}, "rows, columns"),
        ({"encoder": "threshold", "planes": 2}, "not both"),
        ({"planes": 1025}, "not 1025"),
        ({"planes": 1024, "window": (32, 32)}, "inputs"),
        ({"pooling": {"stride": 4}}, "needs a 'box'"),
        ({"pooling": {"stride": 0, "box": 1}}, "stride.*not 0"),
        ({"pooling": {"stride": 64, "box": 64}, "counter_bits": 16}, "40 bits"),
        ({"table_kind": "weight"}, "did you mean 'weights'"),
        ({"table_kind": "weights", "feedback": "settle"}, "feedback needs tables of counts"),
    ],
)
def test_invalid_design_is_rejected(changes, message):
    with pytest.raises(InputError, match=message):
        Design(**{"window": (2, 2)} | changes)
