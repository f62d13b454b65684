"""Designs with a mapping for each class, and regression designs."""

import numpy as np
import pytest

from ramscan.golden import AdaptiveWindow, Design, InputError

DESIGN = Design(
    (1, 1),
    features={"steps": [1, 1, 1]},
    table_kind="weights",
    mapping=[[0, 0], [1, 2], [0, 1], [1, 1]],
    per_class=True,
)


def test_response_width_follows_tuples_per_class():
    shared = DESIGN.replace(per_class=False, rams=4)
    assert (DESIGN.tuples_per_class, DESIGN.response_bits, DESIGN.table_bits) == (2, 2, 16)
    assert (shared.tuples_per_class, shared.response_bits, shared.table_bits) == (4, 3, 32)
    assert DESIGN.table_shape == shared.table_shape


def test_tables_hold_only_owner_class_counters(tmp_path):
    model, tables = AdaptiveWindow(DESIGN), np.zeros(DESIGN.table_shape, int)
    tables[[0, 1, 2], 3, [0, 1, 0]] = 1
    model.tables, model.levels = tables, [5, 5, 5]
    model.save(tmp_path / "model.npz")
    loaded = AdaptiveWindow.load(tmp_path / "model.npz")
    assert loaded.design == DESIGN
    assert loaded.respond([[9, 9, 0], [0, 9, 9]]).tolist() == [[2, 0], [0, 1]]
    tables[3, 0, 0] = 1
    with pytest.raises(InputError, match=r"tuple 3 belongs to class 1, .* for class 0"):
        model.tables = tables


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": 3}, "multiple of the 3 classes, not 4"),
        ({"table_kind": "counts"}, "per_class needs"),
        ({"features": None, "planes": 3}, "per_class needs"),
        ({"regression": {}}, "regression needs classes=1"),
        ({"regression": {"scale": np.nan}, "classes": 1}, "scale must be a finite"),
    ],
)
def test_invalid_combination_is_rejected(changes, message):
    with pytest.raises(InputError, match=message):
        DESIGN.replace(**changes)


def test_load_model_with_other_mapping_suggests_retraining():
    other = AdaptiveWindow(DESIGN.replace(mapping=DESIGN.mapping[::-1]))
    with pytest.raises(InputError, match=r"retrain it within the circuit's design \(`design=`\)"):
        AdaptiveWindow(DESIGN).load_model(other)
