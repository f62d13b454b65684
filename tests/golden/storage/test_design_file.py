import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ramscan.golden import Design, Hardware, InputError, load_design

CLEAN = """\
window: [6, 10]
tuple_size: 4
classes: [no, 01, béton]
encoder: threshold
hardware:
  max_width: 640
"""
EXPECTED = (
    Design(window=(6, 10), tuple_size=4, classes=["no", "01", "béton"], encoder="threshold"),
    Hardware(max_width=640),
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("designs") / "design.yaml"

    def load_content(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_design(path, **options)

    return load_content


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(CLEAN.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(CLEAN.encode("utf-16"), id="UTF-16"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(CLEAN.replace("[6, 10]", "6x10"), id="6x10"),
        pytest.param(CLEAN.replace("[6, 10]", "6 X 10"), id="6 X 10"),
        pytest.param(CLEAN.replace(": 4", ': "4"  # short'), id="quoted number"),
        pytest.param(CLEAN.replace("[no, 01, béton]", "\n- no\n- 01\n- béton"), id="block list"),
        pytest.param(f"---\n# Mine\n\n{CLEAN}".rstrip(), id="header and no last newline"),
    ],
)
def test_encodings_and_yaml_styles_parse_equally(load, content):
    assert load(content) == EXPECTED


def test_classes_argument_is_only_default(load):
    assert load("window: 2x2", classes=["x", "y"])[0].class_names == ("x", "y")
    assert load(CLEAN, classes=["x", "y"]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "needs a 'window'"),
        ("- 1\n- 2", "key: value"),
        ("window: [2, 2", "not a YAML design"),
        (b"\x89PNG\r\n\x1a\n\0", "not a YAML design"),
        ("window: 2x2\ntuple_szie: 2", "did you mean 'tuple_size'"),
        ("window: 2x2\nhardware: {max_widht: 2}", "did you mean 'max_width'"),
        ("window: 2x2\nwindow: 3x3", "line 2.*'window'"),
        ("window: 2x2\ntuple_size: 40", "line 2.*not 40"),
        ("window: 2x2\nhardware:\n  lanes: 1\n  fold: 3", "line 4.*not 3"),
        ("window: 2x2\npooling:\n  stride: 1\n  box: 99", "line 4.*not 99"),
        ("window: &loop [*loop]", "not a YAML design"),
    ],
)
def test_invalid_file_error_names_path_and_cause(load, content, cause):
    with pytest.raises(InputError, match=rf"design\.yaml.*{cause}") as error:
        load(content)
    assert "\n" not in str(error.value)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(
    st.builds(
        Design,
        window=st.tuples(st.integers(1, 6), st.integers(1, 6)),
        tuple_size=st.integers(1, 16),
        counter_bits=st.integers(1, 16),
        classes=st.integers(1, 64) | st.lists(st.text(min_size=1), min_size=1, unique=True),
        encoder=st.sampled_from([None, "threshold"]),
    )
)
def test_design_yaml_round_trip(load, design):
    assert load(yaml.safe_dump(design.as_dict()))[0] == design


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, len(CLEAN)), st.integers(0, 5), st.text("0129-:,[]{}#&*!?\n\t x.", max_size=4)
)
def test_mutated_file_loads_or_raises_one_line_error(load, start, length, typed):
    try:
        outcome = load(CLEAN[:start] + typed + CLEAN[start + length :])[0]
    except InputError as error:
        outcome = str(error)
    assert isinstance(outcome, Design) or "\n" not in outcome
