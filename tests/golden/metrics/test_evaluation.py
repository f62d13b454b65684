import json

import numpy as np
import pytest
from sklearn import metrics

from ramscan.golden import (
    UNKNOWN,
    AdaptiveWindow,
    Design,
    Evaluation,
    InputError,
    evaluate,
    saturated_share,
)


@pytest.fixture
def model():
    """A model that predicts `dark` or `light` by intensity, and never `other`."""
    model = AdaptiveWindow(Design((1, 1), classes=["dark", "light", "other"], encoder="threshold"))
    model.fit([[[0]], [[255]]], ["dark", "light"])
    return model


def test_metrics_match_sklearn():
    labels, truth = np.random.default_rng(0).choice(np.uint8([0, 1, 2, UNKNOWN]), (2, 600, 500))
    scores = Evaluation.of("abc", labels, truth)
    pair, options = (truth[truth < 3], labels[truth < 3]), {"labels": [0, 1, 2], "average": None}
    assert np.array_equal(
        np.c_[scores.confusion, scores.rejected], metrics.confusion_matrix(*pair)[:3]
    )
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(*pair))
    assert scores.iou == pytest.approx(metrics.jaccard_score(*pair, **options))
    assert scores.recall == pytest.approx(metrics.recall_score(*pair, **options))
    assert scores.precision == pytest.approx(metrics.precision_score(*pair, **options))


def test_class_and_mask_truths_with_absent_class(model):
    images = iter([[[0, 0, 255]], [[255, 255]], [[0, 255, 255, 0]]])
    scores = evaluate(model, images, iter(["dark", 1, [[0, -1, UNKNOWN, 1]]]))
    assert scores.confusion.tolist() == [[3, 1, 0], [1, 2, 0], [0, 0, 0]]
    assert scores.mean_recall == pytest.approx((3 / 4 + 2 / 3) / 2)
    assert json.loads(json.dumps(scores.as_dict(), allow_nan=False))["iou"] == [0.6, 0.5, None]


def test_16_bit_depth_is_inferred_over_all_images(model):
    dark, light = np.uint16([[4000]]), np.uint16([[60000]])
    assert evaluate(model, [dark, light], [0, 1]).accuracy == 1
    with pytest.raises(InputError, match="`bits=12`"):
        evaluate(model, [dark, dark], [0, 0])


@pytest.mark.parametrize(
    ("images", "truths", "cause"),
    [
        ([[[0]]], [0, 1], "1 images, but more truths"),
        ([[[0]]] * 2, [0], "1 truths, but more images"),
        ([[[0]]], "dark", "must be a list"),
        ([[[0]]], [[[0, 1]]], "shaped like its image"),
        ([], [], "needs an image"),
    ],
)
def test_invalid_arguments_raise(model, images, truths, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(model, images, truths)


def test_saturation_counts_only_shared_addresses():
    model = AdaptiveWindow(Design((1, 1), 1, counter_bits=2))
    model.tables = [[[3, 3], [3, 1]]]
    assert saturated_share(model) == 0.6
