import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

from ramscan.golden import (
    AdaptiveWindow,
    Design,
    InputError,
    Roc,
    evaluate_detection,
    threshold_offsets,
)


@pytest.mark.parametrize("spread", [3, 40, 5000])
def test_pooled_roc_matches_sklearn(spread):
    random = np.random.default_rng(0)
    good, bad = (random.normal(mean, spread, 3000).astype(int) for mean in (0, spread))
    roc = Roc() + Roc.of(good[:100]) + Roc.of(good[100:], bad[:5]) + Roc.of(defects=bad[5:])
    truth, scores = np.repeat([0, 1], 3000), np.r_[good, bad]
    assert roc.area == pytest.approx(roc_auc_score(truth, scores))
    curve = roc.curve()
    assert len(curve["caught"]) <= 513
    assert np.trapezoid(curve["caught"], curve["false_alarms"]) == pytest.approx(roc.area, abs=1e-3)
    points = set(zip(*roc_curve(truth, scores, drop_intermediate=False)[:2], strict=True))
    for threshold, alarms, recall in zip(*curve.values(), strict=True):
        assert (alarms, recall) in points
        assert (alarms, recall) == (roc.false_alarms(threshold), roc.caught(threshold))
        assert alarms == np.mean(good > threshold)
    threshold_5 = roc.find_threshold(0.05)
    assert np.mean(good > threshold_5) <= 0.05 < np.mean(good > threshold_5 - 1)


@pytest.mark.parametrize("pooling", [None, {"stride": 2, "box": 2}, {"stride": 3, "box": 1}])
@pytest.mark.parametrize("alarm_count", [1, 4, 1000])
def test_image_verdict_matches_alarm(pooling, alarm_count):
    random = np.random.default_rng(1)
    design = Design((2, 3), 3, counter_bits=6, table_kind="weights", pooling=pooling)
    model, images = AdaptiveWindow(design), random.random((30, 15, 20)) < 0.5
    model.tables = random.integers(0, 64, design.table_shape)
    model.alarm_count = alarm_count
    scores = np.diff([model.scan(image) for image in images])
    for threshold in np.quantile(scores, [0.8, 0.95, 0.99]).astype(int):
        model.offsets = threshold_offsets(design, threshold)
        alarms = [model.winner(model.scan(image)).sum() >= alarm_count for image in images]
        detection = evaluate_detection(model, images, [0] * 20 + [1] * 10)
        assert detection.threshold == threshold
        assert detection.pictures.false_alarms(threshold) == np.mean(alarms[:20])
        assert detection.pictures.caught(threshold) == np.mean(alarms[20:])
        marked = np.mean([model.segment(image) for image in images[:20]])
        assert detection.pixels.false_alarms(threshold) == marked
        assert list(detection.curves) == ["pictures"]


def test_rejected_results_count_towards_image_verdict():
    model = AdaptiveWindow(Design((1, 1), 1, counter_bits=8, table_kind="weights"))
    model.tables, model.alarm_count = [[[200, 0], [200, 190]]], 2
    images = [[0, 0, 0]], [[0, 1, 0]], [[1, 1, 0]]
    assert evaluate_detection(model, images, [0] * 3).pictures.false_alarms(0) == 0
    model.reject = 64
    assert evaluate_detection(model, images, [0] * 3).pictures.false_alarms(0) == 1 / 3


def test_threshold_requires_good_items():
    with pytest.raises(InputError, match="one good item"):
        Roc().find_threshold(0.05)
