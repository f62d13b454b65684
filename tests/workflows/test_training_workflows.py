from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from ramscan.golden import AdaptiveWindow, InputError
from ramscan.media.demo_surface import write_surface
from ramscan.workflows import (
    Thresholds,
    adjust_model,
    evaluate_images,
    train_good_only,
    train_images,
    training,
)

ROWS, COLUMNS = np.indices((40, 40))


@pytest.fixture(autouse=True)
def textures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("textures").mkdir()
    Image.fromarray(ROWS % 4 < 2).save("textures/across.png")
    Image.fromarray(COLUMNS % 4 < 2).save("textures/down.png")
    Path("design.yaml").write_text(
        "window: 4x4\ntuple_size: 4\nseed: 7\nclasses: [down, across]\nhardware: {max_width: 100}"
    )


@pytest.fixture
def result():
    return train_images("textures", "model.npz", design="design.yaml")


def test_train_evaluate_and_adjust_return_results(result):
    assert result.origins == ["down.png", "across.png"]
    assert (result.validation.scores.accuracy, result.unvalidated_classes) == (1, [])
    for model in result.model, "model.npz":
        assert evaluate_images(model, "textures", "worst.png").total.accuracy == 1
    assert Path("worst.png").is_file()
    adjust_model("model.npz", "model.npz", Thresholds(offsets={"across": 3}, reject=2))
    model = AdaptiveWindow.load("model.npz")
    assert (model.offsets.tolist(), model.reject) == ([0, 3], 2)


@pytest.mark.parametrize("name", ["across", "wood"])
def test_retraining_keeps_circuit_and_class_indices(result, name):
    Path("textures/across.png").unlink()
    Image.fromarray(checks := (ROWS + COLUMNS) % 2 == 0).save(f"textures/{name}.png")
    train_images("textures", "model.npz", design="model.npz")
    model = AdaptiveWindow.load("model.npz")
    assert model.design.fingerprint == result.model.design.fingerprint
    assert (model.design.class_names, model.hardware.max_width) == (("down", name), 100)
    assert not np.array_equal(model.tables, result.model.tables)
    assert (model.segment(checks) == 1).all()


def test_retraining_refuses_different_class_count(result):
    with pytest.raises(InputError, match="has no class `other`"):
        train_images("textures", design="model.npz", other=True)
    Image.fromarray(ROWS % 2 == 0).save("textures/wood.png")
    with pytest.raises(InputError, match=r"model\.npz has 2 classes.*examples have 3"):
        train_images("textures", design="model.npz")


def test_good_only_retraining_keeps_circuit():
    write_surface(Path())
    Path("design.yaml").write_text("preset: inspect\nrams: 2\nseed: 7\nhardware: {max_width: 256}")
    original = train_good_only("good", "model.npz", design="design.yaml").model
    model = train_good_only("test/good", design="model.npz").model
    assert model.design.fingerprint == original.design.fingerprint
    assert model.hardware == original.hardware
    assert not np.array_equal(model.tables, original.tables)


def test_validation_receives_sources(monkeypatch):
    Path("textures/down").mkdir()
    Path("textures/down.png").rename("textures/down/a.png")
    tifffile.imwrite("textures/down/b.tif", np.uint8([COLUMNS % 4 < 2] * 2) * 255)
    calls = []
    monkeypatch.setattr(training, "held_back_report", lambda *_, **options: calls.append(options))
    train_images("textures", design="design.yaml")
    assert [path.name for path in calls[0]["sources"]] == ["across.png", "a.png", "b.tif", "b.tif"]


def test_errors_name_python_parameters():
    with pytest.raises(InputError, match=r"`unpainted=` .* needs `masks=`"):
        train_images("textures", unpainted=0)
