"""Fit the most accurate sample model that a board can run at one sample per clock cycle."""

from typing import TYPE_CHECKING, Any

from ..boards.catalog import find_board
from ..boards.flow.bare_sizing import estimate_bare_cells
from ..boards.flow.board import Board
from ..boards.flow.sizing import Sizing
from ..golden.area import estimate_luts
from ..golden.engine import Engine
from ..golden.settings.hardware import Hardware
from ..support.errors import InputError, prefix_errors
from ..support.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from ..golden.estimators.base import RamEstimator

_SIZE_PARAMETERS = "design", "max_luts", "rams"
_USABLE_FRACTION = 0.8  # of the logic cells; a learned mapping congests a fuller chip's routing
_CELLS_PER_BUDGET_LUT = 2.8  # for the first fit
_MAX_FITS = 6
_TARGET_UTILISATION, _MIN_UTILISATION = 0.97, 0.88  # of the usable cells
_MIN_SLOPE_FRACTION = 0.2  # of the mean slope; two similar fits give a noisy secant
_BUDGET_FRACTION = 0.9  # a model below this much of `max_luts` has all the tables that help


def fit_for_board[T: RamEstimator](
    estimator: T, samples: Any, targets: Any, board: str, progress: Progress = ignore_progress
) -> T:
    """Fit `estimator` so that `build` runs it on `board` with no fold, and return it.

    That is the model of its own parameters if it fits, with loadable tables or else constant ones.
    Otherwise this sets `max_luts`, to the most that the cell estimate allows, and `tuple_size`.

    Raises:
        InputError: if a parameter already fixes the size, or no model fits.
    """
    target, parameters = find_board(board), estimator.get_params(deep=False)
    for name in _SIZE_PARAMETERS:
        if parameters[name] is not None:
            raise InputError(f"`{name}=` cannot go with `board=`, which chooses the circuit's size")
    progress("Fitting", 0, None)
    model, hardware = estimator.fit(samples, targets).model_, Hardware(fold=1)
    if not Sizing(target, model.design, "link", {"fold"}).is_advisable(hardware):
        hardware = _get_logic_hardware(target)
        if _estimate_utilisation(model, target) > 1:
            with prefix_errors(f"no model of these samples fits the {target.name}"):
                _fit_lut_budget(estimator, samples, targets, target, progress)
    estimator.model_.hardware = hardware
    return estimator


def _fit_lut_budget(
    estimator: RamEstimator, samples: Any, targets: Any, board: Board, progress: Progress
) -> None:
    """Search `max_luts` by the secant method, for a model that nearly fills `board`."""
    family, previous_luts, previous_utilisation = board.family, 0, 0.0
    tuple_size = estimator.get_params()["tuple_size"] or family.lut_inputs
    max_cells = int(_USABLE_FRACTION * board.capacity.logic_cells)
    features, max_luts = estimator.model_.design.features, int(max_cells / _CELLS_PER_BUDGET_LUT)
    assert features
    if (bit_count := features.count * features.bits) > max_cells * family.flip_flops_per_cell:
        raise InputError(f"a sample has {bit_count:,} bits, each a flip-flop; use fewer features")
    for attempt in range(_MAX_FITS):
        progress(f"Fitting {max_luts:,} LUTs for the {board.name}", 0, None)
        estimator.set_params(max_luts=max_luts, tuple_size=tuple_size)
        model = estimator.fit(samples, targets).model_
        lut_count, utilisation = estimate_luts(model), _estimate_utilisation(model, board)
        is_saturated = lut_count < _BUDGET_FRACTION * max_luts
        if utilisation <= 1 and (attempt or is_saturated or utilisation >= _MIN_UTILISATION):
            return
        slope = (utilisation - previous_utilisation) / (lut_count - previous_luts or 1)
        slope = max(slope, _MIN_SLOPE_FRACTION * utilisation / lut_count)
        previous_luts, previous_utilisation = lut_count, utilisation
        max_luts = max(lut_count + int((_TARGET_UTILISATION - utilisation) / slope), lut_count // 4)
    raise InputError("the samples' own registers leave too few logic cells; use fewer features")


def _get_logic_hardware(board: Board) -> Hardware:
    """Without header pins for the bare top, the link top omits the responses, to save cells."""
    hardware = Hardware(fold=1, constant_tables=True)
    return hardware if board.header else hardware.replace(output="labels")


def _estimate_utilisation(model: Engine, board: Board) -> float:
    """Return the fraction of the usable cells that constant tables and the smallest top take."""
    if board.header:
        cells = estimate_bare_cells(model, board.family)
    else:
        sizing = Sizing(board, model.design, "link", {"output"})
        cells = sizing.estimate_logic_cells(sizing.apply_defaults(_get_logic_hardware(board)))
    return cells / (_USABLE_FRACTION * board.capacity.logic_cells)
