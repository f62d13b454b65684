import numpy as np

from ramscan import media, workflows
from ramscan.golden import GoodOnlyFit, preset
from ramscan.media.demo_surface import write_surface


def test_media_serves_documented_workflows(tmp_path):
    names = "FileScores LabelledFiles ScanPlan label_web scan_files untrained_model"
    for name in names.split():
        assert getattr(media, name) is getattr(workflows, name)

    write_surface(tmp_path)
    surface = media.read_good_surface(tmp_path / "good")
    design = preset("inspect", surface.examples.names)
    fit = surface.fit(design, area=5000)
    assert isinstance(fit, GoodOnlyFit)
    assert fit.area == 5000
    assert np.any(fit.model.tables)
