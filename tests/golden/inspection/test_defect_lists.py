import numpy as np
import pytest
from scipy import ndimage

from ramscan.golden import Defect, DefectFinder, InputError, find_defects
from ramscan.golden.inspection import defect_lists


def find_defects_by_component(scores):
    components, _ = ndimage.label(scores > 0, np.ones((3, 3)))
    found = []
    for index, (rows, columns) in enumerate(ndimage.find_objects(components), 1):
        values = scores[components == index]
        size = rows.stop - rows.start, columns.stop - columns.start
        found.append(Defect(rows.start, columns.start, *size, values.size, values.max()))
    return sorted(found)


@pytest.mark.parametrize("density", [0, 0.05, 0.3, 0.42, 0.6, 1])
def test_streaming_matches_connected_components(density, monkeypatch):
    random = np.random.default_rng(0)
    scores = random.integers(1, 101, (80, 37)) - round(100 * (1 - density))
    scores[40:43] *= density == 1
    expected = find_defects_by_component(scores)
    assert find_defects(scores) == expected
    for cuts in range(1, 80), np.sort(random.integers(0, 80, 12)):
        finder = DefectFinder()
        found = [defect for strip in np.split(scores, cuts) for defect in finder.push(strip)]
        assert sorted(found + finder.finish()) == expected
    monkeypatch.setattr(defect_lists, "_CHUNK_PIXELS", 100)
    assert find_defects(scores) == expected


def test_defect_is_emitted_when_complete():
    finder = DefectFinder()
    assert finder.push([[1, 1, 1]]) == finder.push([[1, 0, 4]]) == finder.push([[0, 0, 2]]) == []
    assert finder.push([[0, 0, 0]]) == [Defect(0, 0, 3, 3, 6, 4)]
    with pytest.raises(InputError, match="3 pixels wide"):
        finder.push([[0, 0]])
    with pytest.raises(InputError, match="integers"):
        find_defects([[0.5]])
