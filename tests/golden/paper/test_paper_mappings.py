from fractions import Fraction
from itertools import permutations
from math import factorial

import numpy as np
import pytest

from ramscan.golden import AdaptiveWindow, Design, InputError
from ramscan.golden.paper import (
    blind_design,
    blind_mappings,
    blind_probability,
    mappings_experiment,
    stripes_and_checks,
)
from ramscan.golden.paper.counting import (
    compute_paper_terms,
    enumerate_blind_mappings,
    iter_small_cases,
)


def test_mappings_experiment_matches_exact_values():
    cases, enumeration = mappings_experiment()
    exact = {2: Fraction(70, 12870), 4: Fraction(6, 12870), 8: Fraction(2, 12870)}
    assert {size: case.probability for size, case in cases.items()} == exact
    for case in cases.values():
        assert case.blind_response.tolist() == [1, 1]
        assert (case.random_response.mean < 0.7).all()
    assert enumeration == (201, 201, 201 - 58, 201 - 76)


@pytest.mark.parametrize("size", [2, 4, 8])
def test_blind_mapping_gives_maximum_response_everywhere(size):
    stripes, checks = stripes_and_checks()
    model = AdaptiveWindow(blind_design(size))
    model.train(stripes, 0)
    assert stripes.mean() == checks.mean()
    assert (model.scan(checks) == 16 // size).all()


def test_paper_terms_bound_exact_count():
    for case in iter_small_cases():
        terms = compute_paper_terms(*case)
        assert sum(terms[:1]) <= blind_mappings(*case) <= sum(terms)


def test_counts_match_known_values():
    terms = compute_paper_terms(2, 2, 4, 2)
    assert (blind_mappings(2, 2, 4, 2), terms[0], sum(terms)) == (19584, 1152, 47232)
    assert blind_probability(4, 4, 8, 2) == pytest.approx(0.2591, abs=5e-5)
    assert sum(compute_paper_terms(4, 4, 8, 2)) / factorial(16) == pytest.approx(1.758, abs=5e-4)


def test_count_matches_model_over_all_mappings():
    learned = [[[0, 0, 1, 0, 0, 0]], [[1, 1, 0, 0, 0, 0]]]
    blind_count = 0
    for order in permutations(range(6)):
        model = AdaptiveWindow(Design((1, 6), classes=1, mapping=np.reshape(order, (3, 2))))
        model.train_patterns(learned, 0)
        blind_count += model.scan(np.zeros((1, 6))).item() == 3
    assert blind_count == blind_mappings(2, 1, 3, 2) == enumerate_blind_mappings(2, 1, 3, 2)


def test_invalid_count_arguments_are_rejected():
    with pytest.raises(InputError, match="tuple_size 2 does not divide a window of 5"):
        blind_mappings(1, 1, 3, 2)
    with pytest.raises(InputError, match="from 1 to 9, not 16"):
        enumerate_blind_mappings(8, 8, 0, 2)
