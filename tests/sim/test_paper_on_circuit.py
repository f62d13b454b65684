"""The paper's experiments, trained and scanned by the simulated circuit."""

import numpy as np
import pytest

from ramscan.golden import Design
from ramscan.golden.paper import (
    bars_experiment,
    mappings_experiment,
    periodicity_distances,
    scanned_distances,
    tables_experiment,
)
from ramscan.golden.paper.bars import FEEDBACK_MODES
from ramscan.golden.paper.textures import draw_periodic_tile
from ramscan.sim import SimulatedCircuit


def test_tables():
    settings = {"seeds": 1, "tiles": {"a": "bars4", "b": "diag8"}, "tuple_sizes": [8]}
    golden = tables_experiment(**settings)
    for kind, table in tables_experiment(**settings, engine=SimulatedCircuit).items():
        for name, estimate in table.items():
            assert estimate.mean == golden[kind][name].mean > 5


@pytest.mark.full
def test_mappings():
    golden = mappings_experiment(1).by_tuple_size
    for size, case in mappings_experiment(1, SimulatedCircuit).by_tuple_size.items():
        assert case.blind_response.tolist() == [1, 1]
        assert np.array_equal(case.random_response.mean, golden[size].random_response.mean)


@pytest.mark.parametrize("mode", ["settle", "carry 16"])
@pytest.mark.full
def test_bars(mode):
    settings = {"seeds": 1, "noise": [0.3], "tuple_size": 8, "modes": {mode: FEEDBACK_MODES[mode]}}
    golden = bars_experiment(**settings)
    circuit = bars_experiment(**settings, engine=SimulatedCircuit)
    assert circuit.accuracy[mode].mean == golden.accuracy[mode].mean > 0.5
    assert circuit.confidence[mode].mean == golden.confidence[mode].mean


def test_periodicity_procedure():
    image = np.hstack(
        [np.tile(draw_periodic_tile(size), (12 // size, 12 // size)) for size in (3, 4)]
    )
    mapped = periodicity_distances(image, (4, 4), 6)
    with SimulatedCircuit(Design((4, 4), 4, classes=1)) as circuit:
        scanned = scanned_distances(circuit, image, np.ndindex(mapped.shape[1:]), 6)
    assert np.array_equal(scanned.reshape(mapped.shape), mapped)
    assert {3, 4, 6} <= set(scanned.flat)
