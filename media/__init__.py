"""Images, masks, video and tables, in and out."""

from importlib import import_module
from typing import Any

import lazy_loader

# Each name in __init__.pyi loads on first use.
_get_lazy_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# The manual also promises these here. No module of this package uses them.
_WORKFLOWS = "FileScores", "LabelledFiles", "ScanPlan", "label_web", "scan_files", "untrained_model"


def __getattr__(name: str) -> Any:
    if name in _WORKFLOWS:
        return getattr(import_module("ramscan.workflows"), name)
    return _get_lazy_name(name)
