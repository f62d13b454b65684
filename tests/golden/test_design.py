import dataclasses

import numpy as np
import pytest

from ramscan.golden import Design, Hardware, InputError

PAPER = Design(window=(24, 24), tuple_size=8, counter_bits=8, classes=4, seed=1)


def test_paper_design_sizes_and_widths():
    assert PAPER.input.footprint == (24, 24)
    assert PAPER.table_shape == (72, 256, 4)
    assert PAPER.table_bits == 589_824
    assert PAPER.response_bits == 15  # 72 * 255 = 18,360
    assert PAPER.class_bits == 2
    assert PAPER.result_shape((1080, 1920)) == (1057, 1897)


def test_random_mapping_uses_each_input_once():
    mapping = Design(window=(3, 5), tuple_size=4).mapping
    assert [len(members) for members in mapping] == [4, 4, 4, 3]
    assert sorted(index for members in mapping for index in members) == list(range(15))


def test_seed_determines_mapping():
    assert PAPER.replace(seed=1).mapping == PAPER.mapping
    assert PAPER.replace(seed=2).mapping != PAPER.mapping


def test_replace_redraws_only_random_mapping():
    assert PAPER.replace(tuple_size=4).tuple_count == 144
    explicit = Design(window=(1, 3), mapping=np.array([[2, 0, 1]]))
    assert explicit.tuple_size == 3
    assert explicit.replace(classes=5).mapping == ((2, 0, 1),)


def test_settings_round_trip():
    design = PAPER.replace(classes=["no", "01"], encoder={"kind": "threshold", "level": 9})
    assert Design(**design.as_dict()) == design
    assert hash(Design(**design.as_dict())) == hash(design)


def test_design_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        PAPER.tuple_size = 4


def test_class_index_distinguishes_name_from_integer():
    design = Design(window=(2, 2), classes=["1", "0"])
    assert (design.get_class_index("0"), design.get_class_index(0)) == (1, 0)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"window": 24}, "window must be"),
        ({"window": (0, 3)}, "window side.*not 0"),
        ({"window": (1000, 1000)}, "1000x1000 is past the limit"),
        ({"tuple_size": 0}, "tuple_size.*1 to 16, not 0"),
        ({"tuple_size": 17}, "not 17"),
        ({"tuple_size": 2.5}, "not 2.5"),
        ({"counter_bits": 17}, "counter_bits.*not 17"),
        ({"counter_bits": True}, "not True"),
        ({"classes": 65}, "1 to 64, not 65"),
        ({"classes": []}, "not 0"),
        ({"classes": "brick"}, "list of names"),
        ({"classes": ["a", "a"]}, "'a' twice"),
        ({"seed": -1}, "seed.*not -1"),
        ({"mapping": [[0, 1], [2]]}, "input 3 0 times"),
        ({"mapping": [[0, 1], [1, 2, 3]]}, "input 1 2 times"),
        ({"mapping": [[0, 1], [2, 4]]}, "0 to 3, not 4"),
        ({"mapping": [0, 1, 2, 3]}, "list of lists"),
        ({"mapping": [[0, 1, 2, 3]], "tuple_size": 2}, "tuple of 4"),
        ({"encoder": "treshold"}, "did you mean 'threshold'"),
        ({"encoder": {"kind": "threshold", "level": 256}}, "not 256"),
        ({"window": (100, 100), "tuple_size": 16, "classes": 64}, "counters, past the limit"),
    ],
)
def test_invalid_design_error_names_value(settings, cause):
    with pytest.raises(InputError, match=cause):
        Design(**{"window": (2, 2)} | settings)


def test_invalid_hardware_error_names_value():
    with pytest.raises(InputError, match=r"max_width.*not 0"):
        Hardware(max_width=0)
