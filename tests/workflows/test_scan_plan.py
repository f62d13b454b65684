import pytest
from PIL import Image

from ramscan.golden import InputError
from ramscan.workflows import ScanPlan


def test_plan_refuses_overwriting_input(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="overwrite an input"):
        ScanPlan([tmp_path], tmp_path)
    with pytest.raises(InputError, match="give `output=` a "):
        ScanPlan([tmp_path], tmp_path / "a.jpg")
