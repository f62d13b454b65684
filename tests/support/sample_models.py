"""Random sample models of every kind that the bare core and the pattern core support."""

import numpy as np

from ramscan.golden import AdaptiveWindow, Design
from ramscan.golden.settings.features import Features, Gate

GATES = (
    Gate((0, 1, 2, 3, 4, 5), 4),
    Gate((0, 1, 6, 7, 8, 9), 3),
    Gate((2, 7), 1),
    Gate(tuple(range(11)), 5),
)
BOOLEANS = Features((1,) * 21, 1, gates=GATES)
BYTES = Features((3, 0, 4, 5), 8)
WORDS = Features((4, 4, 4), 16, gates=GATES[:1])
# For each case: features, class count, tuple count, tuple size, counter bits, other settings.
CASES = {
    "per_class": (BOOLEANS, 3, 84, 6, 1, {"per_class": True}),
    "shared_weights": (BYTES, 5, 4, 3, 3, {}),
    "wide_tables": (WORDS, 2, 2, 9, 2, {}),
    "counts": (BYTES, 3, 3, 4, 3, {"table_kind": "counts"}),
    "regression": (BYTES, 1, 7, 5, 6, {"regression": {}}),
    "one_class": (BYTES, 1, 2, 2, 1, {}),
}


def create_sample_model(case, seed=0):
    features, class_count, tuple_count, tuple_size, counter_bits, settings = CASES[case]
    rng = np.random.default_rng(seed)
    mapping = [
        rng.choice(features.bit_count, tuple_size - (index == 1), replace=False).tolist()
        for index in range(tuple_count)
    ]
    settings = {"table_kind": "weights", "rams": tuple_count, **settings}
    design = Design(
        (1, 1),
        tuple_size,
        counter_bits,
        class_count,
        mapping=mapping,
        features=features,
        **settings,
    )
    model, tables = AdaptiveWindow(design), rng.integers(2**counter_bits, size=design.table_shape)
    if design.per_class:
        tables *= np.arange(tuple_count)[:, None, None] % class_count == np.arange(class_count)
    model.tables = tables
    model.levels = rng.integers(1, 2**features.bits, design.input.threshold_count)
    if not design.regression:
        model.offsets = rng.integers(3, size=class_count)
    return model


def create_samples(model, sample_count):
    features = model.design.features
    return np.random.default_rng(1).integers(2**features.bits, size=(sample_count, features.count))
