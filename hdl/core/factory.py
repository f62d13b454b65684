"""Creates the core that suits a design."""

from ...golden.engine import Engine, Model, get_model
from ...golden.settings.hardware import Hardware
from ..plan import CorePlan
from .base import CoreBase
from .pattern import PatternCore
from .video import Core


def make_core(plan: CorePlan, model: Engine | None = None) -> CoreBase:
    """Return a `PatternCore` if the design has features, and otherwise a video `Core`."""
    return (Core if plan.design.input.is_image else PatternCore)(plan, model)


def core_of(model: Model, hardware: Hardware | None = None) -> CoreBase:
    """Create the core that powers up with `model`. `hardware` defaults to the model's options."""
    engine = get_model(model)
    return make_core(CorePlan(engine.design, hardware or engine.hardware), engine)
