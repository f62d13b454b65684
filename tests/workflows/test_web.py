import tracemalloc
from collections import deque

import numpy as np
import pytest

from ramscan.golden import AdaptiveWindow, Design, InputError
from ramscan.workflows import label_web


def create_random_model(window=(4, 3), pooling=None):
    design = Design(window, 4, counter_bits=6, table_kind="weights", pooling=pooling)
    model = AdaptiveWindow(design)
    model.tables = np.random.default_rng(0).integers(0, 64, design.table_shape)
    model.offsets, model.reject = [3, 0], 9
    return model


@pytest.mark.parametrize("window", [(1, 4), (4, 3), (5, 2)])
@pytest.mark.parametrize("pooling", [None, {"stride": 4, "box": 2}, {"stride": 3, "box": 1}])
@pytest.mark.parametrize("boundaries", [[], range(1, 50), [2, 3, 20, 21, 48]], ids=len)
def test_strip_labels_match_full_image(window, pooling, boundaries):
    model, web = (
        create_random_model(window, pooling),
        np.random.default_rng(1).random((50, 23)) < 0.5,
    )
    strips = np.split(web, boundaries)
    labels, scores = zip(*label_web(model, strips, scored=True), strict=True)
    assert list(map(len, labels)) == list(map(len, strips))
    assert np.array_equal(np.vstack(labels), model.segment(web))
    assert np.array_equal(np.vstack(scores), model.defect_scores(web))


def test_memory_independent_of_web_length():
    model, strip = create_random_model(), np.ones((16, 256), np.uint8)

    def measure_peak(count):
        tracemalloc.start()
        deque(label_web(model, (strip for _ in range(count)), scored=True), 0)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak(2)
    assert measure_peak(200) < 1.5 * measure_peak(10)


def test_web_shorter_than_footprint_raises():
    with pytest.raises(InputError, match="fewer rows"):
        list(label_web(create_random_model(), np.ones((3, 1, 9), np.uint8)))


def test_scores_require_two_classes():
    model = AdaptiveWindow(Design((2, 2), classes=3, table_kind="weights"))
    with pytest.raises(InputError, match="not weights of 3"):
        list(label_web(model, np.ones((1, 3, 3), np.uint8), scored=True))
