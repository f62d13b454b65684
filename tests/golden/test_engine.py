import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from ramscan.golden import AdaptiveWindow, Design, InputError, RamClassifier
from ramscan.golden.engine import get_model
from ramscan.sim import SimulatedCircuit
from ramscan.workflows.scan.web import label_image

RANDOM = np.random.default_rng(0)
SAMPLES = RANDOM.normal(size=(40, 3))
LABELS = SAMPLES[:, 0] > 0


def test_get_model_unwraps_search_and_identity_pipeline():
    steps = [("a", "passthrough"), ("b", FunctionTransformer()), ("ram", RamClassifier(rams=2))]
    search = GridSearchCV(Pipeline(steps), {"ram__tuple_size": [3]}, cv=2)
    with pytest.raises(InputError, match="GridSearchCV; fit it first"):
        get_model(search)
    search.fit(SAMPLES, LABELS)
    assert np.array_equal(get_model(search).classify(SAMPLES), search.predict(SAMPLES))


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (make_pipeline(StandardScaler(), RamClassifier(rams=2)), r"standardscaler.*pipeline\[-1\]"),
        (GridSearchCV(RamClassifier(), {"rams": [2]}, cv=2, refit=False), "refit=False"),
        (make_pipeline(DecisionTreeClassifier()), "only a fitted RamClassifier"),
    ],
)
def test_get_model_explains_unsupported_estimator(estimator, reason):
    with pytest.raises(InputError, match=reason):
        get_model(estimator.fit(SAMPLES, LABELS))


@pytest.mark.parametrize("reject", [0, 160])
def test_labels_and_scores_take_one_circuit_pass(reject):
    design = Design((2, 2), 2, 4, encoder="threshold", table_kind="weights")
    model = AdaptiveWindow(design)
    model.tables, model.reject = RANDOM.integers(0, 16, design.table_shape), reject
    image = RANDOM.integers(0, 256, (30, 40), np.uint8)
    with SimulatedCircuit.from_model(model) as circuit:
        start = circuit.clocks
        labels, scores = label_image(circuit, image, scored=True)
        assert image.size <= circuit.clocks - start < 1.5 * image.size
    assert np.array_equal(labels, model.segment(image))
    assert np.array_equal(scores, model.defect_scores(image))
    assert (labels == 255).any() == bool(reject)
