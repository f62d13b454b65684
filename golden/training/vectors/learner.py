"""Learns tables for feature vectors: hyperparameters by validation, within an area budget."""

import bisect
import dataclasses
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....support.errors import InputError
from ....support.progress import Progress
from ....support.threads import map_parallel
from ...area import estimate_input_luts, estimate_table_luts
from ...design import MAX_FITTED_COUNTERS, MAX_WINDOW_PIXELS
from ...settings.features import Quantised
from ..mapping import Batch, Boosting, Ensemble, Indices, compute_residuals, learn_mapping
from .augmentation import add_noise, repeat_batch, warp_images
from .candidates import CandidatePool
from .options import SampleOptions

_TABLE_COUNT, _CLASS_TABLE_COUNT, _MAX_BUDGET_TABLES = 128, 64, 256  # that add to one score
_LUT_INPUTS = 6
_RANGE, _REGRESSION_RANGE = 0.7, 1.2  # of one of _TABLE_COUNT tables of several bits
_TARGET_RANGE, _ROUNDING_NOISE = 12, 0.15  # in standard deviations of the targets
_ONE_BIT_SPREAD = 3.7  # a one-bit table's step, times the square root of the table count
_MIN_ROWS_TO_VALIDATE, _MAX_VALIDATION_ROWS, _MAX_NOISY_ROWS = 500, 20_000, 2000
_MIN_ROWS_TO_COMPARE, _MIN_ROWS_TO_TEST_NOISE = 200, 40
_SHARP_HANDICAP = 0.25  # times the square root of the row count, as the losses' noise grows
_GATE_FRACTION, _COMPARATOR_FRACTION = 0.15, 0.25  # of an area budget, without and with comparators


class Samples(NamedTuple):
    """(count, features) integers, class indices or standardized targets, and weights."""

    values: Quantised
    targets: NDArray[Any]
    weights: NDArray[np.float32]

    def take_rows(self, rows: NDArray[np.intp]) -> Samples:
        return Samples(self.values[rows], self.targets[rows], self.weights[rows])

    def to_batch(self, pool: CandidatePool) -> Batch:
        return Batch(pool.encode_samples(self.values), self.targets, self.weights)


class Recipe(NamedTuple):
    """One choice of hyperparameters."""

    pool: CandidatePool
    boosting: Boosting
    adds_noise: bool = False
    handicap: float = 0  # added to its validation loss


class TableLearner:
    """Runs the mapping stage on `samples`. With `inputs`, only the entries are learned."""

    def __init__(
        self,
        options: SampleOptions,
        class_count: int,
        samples: Samples,
        shape: tuple[int, ...] | None,
        inputs: Indices | None = None,
    ) -> None:
        self._options, self._class_count, self._shape = options, class_count, shape
        # Shuffled, since the rows may come sorted, and runs of them are augmented alike.
        order = np.random.default_rng(options.seed).permutation(len(samples.targets))
        self._samples, self._inputs = samples.take_rows(order), inputs

    def learn_tables(
        self, pool: CandidatePool, progress: Progress
    ) -> tuple[CandidatePool, Ensemble]:
        """Return the tables, and the part of `pool` to which their inputs refer."""
        recipes = self._list_recipes(pool)
        recipe = recipes[0] if len(recipes) == 1 else self._validate_recipes(recipes)
        return recipe.pool, self._run_recipe(recipe, self._samples, progress=progress)

    def _run_recipe(self, recipe: Recipe, samples: Samples, **keywords: Any) -> Ensemble:
        options, batch = self._options, samples.to_batch(recipe.pool)
        if self._shape and options.shift:
            loaders = warp_images(recipe.pool, batch, self._shape, options.shift, options.seed)
        elif recipe.adds_noise:
            loaders = add_noise(batch, options.seed)
        else:
            loaders = repeat_batch(recipe.pool, batch)
        return learn_mapping(recipe.boosting, loaders, self._inputs, **keywords)

    def _list_recipes(self, pool: CandidatePool) -> list[Recipe]:
        """Return the recipes to compare, or just one where validation would be too noisy."""
        options, row_count = self._options, len(self._samples.targets)
        sample_count = round(float(self._samples.weights.sum()))
        base = self._make_boosting(sample_count)
        if options.max_luts:
            pool, base = self._fit_budget(pool, base, options.max_luts)
        base = self._scale_steps(base)
        if (count := base.class_count * base.table_count << base.tuple_size) > MAX_FITTED_COUNTERS:
            raise InputError(
                f"the tables would hold {count:,} counters, above the limit of "
                f"{MAX_FITTED_COUNTERS:,}; lower `tuple_size=` or `rams=`"
            )
        if pool.is_bitwise and self._shape:
            return [Recipe(pool, base)]

        def vary_boosting(depth: int = 0, gain: float = 1, **changes: Any) -> Boosting:
            is_fixed = options.tuple_size or options.max_luts or self._inputs is not None
            size = base.tuple_size if is_fixed else max(base.tuple_size + depth, 3)
            changes |= {"tuple_size": size, "rate": base.rate * gain, "step": base.step * gain}
            return dataclasses.replace(base, **changes)

        recipes = [Recipe(pool, base)]
        if base.counter_bits == 1:
            recipes += [Recipe(pool, vary_boosting(gain=gain)) for gain in (0.5, 0.25)]
        else:
            recipes.append(Recipe(pool, vary_boosting(-3, 0.7, row_fraction=0.6)))
            recipes.append(Recipe(pool, vary_boosting(-2, row_fraction=0.8, min_gain=9.0)))
        schema = pool.features.sample_schema
        # Noise would turn missing values, which have the lowest bin, into small ones.
        is_continuous = not (pool.is_bitwise or (schema and schema.nullable))
        if options.classes is not None and sample_count <= _MAX_NOISY_ROWS and is_continuous:
            smooth = vary_boosting(-2, 0.8, ridge=3.0, row_fraction=0.15, min_gain=0)
            recipes.append(Recipe(pool, smooth, adds_noise=True))
        if row_count >= _MIN_ROWS_TO_VALIDATE:
            return recipes
        if not recipes[-1].adds_noise:
            if sample_count >= _MIN_ROWS_TO_VALIDATE:  # few distinct rows, each seen often
                return recipes[:1]
            return recipes[1:] if row_count >= _MIN_ROWS_TO_COMPARE else recipes[1:2]
        # Noise suits most small tables, but blurs sharp rules, which even a few rows reveal.
        sharp = recipes[1]._replace(handicap=_SHARP_HANDICAP * math.sqrt(row_count))
        return [recipes[-1], sharp] if row_count >= _MIN_ROWS_TO_TEST_NOISE else recipes[-1:]

    def _make_boosting(self, sample_count: int) -> Boosting:
        options, is_per_class = self._options, self._options.is_per_class
        is_logic = is_per_class or options.max_luts is not None
        # A table should have far fewer words than there are samples and copies to fill them.
        size = (sample_count * (9 if self._shape else 16)).bit_length() // 2
        size = options.tuple_size or (_LUT_INPUTS if is_logic else min(max(size, 4), 9))
        default_bits = (1, 3) if options.classes else (3, 8)
        bits = options.weight_bits or default_bits[not is_logic]
        group_count = self._class_count if is_per_class else 1
        if options.rams:
            table_count = max(options.rams // group_count, 1)
        elif options.max_luts:
            table_count = min(_MAX_BUDGET_TABLES, MAX_WINDOW_PIXELS // group_count)
        else:
            table_count = _CLASS_TABLE_COUNT if is_per_class else _TABLE_COUNT
        if self._inputs is not None:
            _, table_count, size, _ = self._inputs.shape
            bits = options.design.counter_bits if options.design else bits
        boosting = Boosting(self._class_count, table_count, size, bits, 1, is_per_class)
        return dataclasses.replace(
            boosting,
            seed=options.seed,
            row_fraction=1 if self._shape else 0.7 if is_logic else 0.5,
            min_gain=0 if options.classes is None else 0.5,
            search_epochs=4 if bits == 1 else 0,
            refit_epochs=3 if self._shape else 1,
        )

    def _scale_steps(self, boosting: Boosting) -> Boosting:
        """Each of fewer tables takes a larger step."""
        is_regression, count = self._options.classes is None, boosting.table_count
        scale = math.sqrt(_TABLE_COUNT / count)
        maximum = (1 << boosting.counter_bits) - 1
        if is_regression:  # as fine as spans the targets, until rounding noise is negligible
            step = max(_TARGET_RANGE / (count * maximum), _ROUNDING_NOISE / math.sqrt(count))
            step = min(step, _REGRESSION_RANGE * scale / maximum)
        else:
            step = _RANGE * scale / maximum if maximum > 1 else _ONE_BIT_SPREAD / math.sqrt(count)
        rate = min((0.15 if is_regression else 0.3) * scale, 1)
        return dataclasses.replace(boosting, step=step, rate=rate)

    def _validate_recipes(self, recipes: list[Recipe]) -> Recipe:
        """Return the recipe with the least squared error on a quarter of the samples."""
        rows = np.arange(min(len(self._samples.targets), _MAX_VALIDATION_ROWS))
        rows = rows[np.argsort(self._samples.targets[rows], stable=True)]  # stratified
        training = self._samples.take_rows(np.delete(rows, np.s_[1::4]))
        validation = self._samples.take_rows(rows[1::4])

        def compute_loss(recipe: Recipe) -> float:
            boosting = recipe.boosting
            if boosting.counter_bits == 1:
                boosting = dataclasses.replace(boosting, search_epochs=1, refit_epochs=0)
            elif self._inputs is None:  # half the tables, with larger steps, rank the recipes alike
                changes: dict[str, Any] = {"rate": boosting.rate * 1.5, "step": boosting.step * 1.5}
                half_count = -(-boosting.table_count // 2)
                boosting = dataclasses.replace(boosting, table_count=half_count, **changes)
            ensemble = self._run_recipe(recipe._replace(boosting=boosting), training)
            bins, targets, weights = validation.to_batch(recipe.pool)
            scores = ensemble.compute_scores(recipe.pool.apply_gates(bins))
            # Overconfidence does not change the labels, so the best temperature counts.
            factors = [1] if self._options.classes is None else [0.4, 0.55, 0.75, 1, 1.4]
            residuals = (compute_residuals(scores * x, targets, weights) for x in factors)
            losses = (float((np.square(each) / weights).sum()) for each in residuals)
            return recipe.handicap + min(losses)

        work = len(rows) * self._class_count << 7
        return recipes[np.argmin(map_parallel(work, compute_loss, recipes))]

    def _fit_budget(
        self, pool: CandidatePool, boosting: Boosting, max_luts: int
    ) -> tuple[CandidatePool, Boosting]:
        """Return the most useful candidates, and as many tables as the other LUTs allow."""
        estimate_inputs = partial(estimate_input_luts, pool.features)

        def estimate_tables(table_count: int) -> int:
            shape = table_count, boosting.tuple_size, boosting.counter_bits
            return estimate_table_luts(boosting.class_count, *shape, boosting.per_class)

        def fit_table_count(lut_count: float) -> Boosting:
            counts = range(1, boosting.table_count + 1)
            count = bisect.bisect_right(counts, lut_count, key=estimate_tables)
            return dataclasses.replace(boosting, table_count=max(count, 1))

        comparisons = pool.bits[pool.bits < len(pool.features.sources)]
        comparator_luts = estimate_inputs(comparisons)
        fraction = _COMPARATOR_FRACTION if comparator_luts else _GATE_FRACTION
        allowance = min(fraction * max_luts, max_luts - estimate_tables(1))
        allowance = max(allowance, max_luts - estimate_tables(boosting.table_count))
        if comparator_luts > allowance:  # each gate would need comparators too
            pool = CandidatePool(pool.features, comparisons)
        if estimate_inputs(pool.bits) > allowance:
            pilot = self._scale_steps(fit_table_count(max_luts - allowance))
            pilot = dataclasses.replace(pilot, search_epochs=0, refit_epochs=0)
            used = pool.to_bits(self._run_recipe(Recipe(pool, pilot), self._samples).inputs)
            # A table's first inputs matter most, and so do the first tables'.
            ranks = np.indices(used.shape)[1:] / np.reshape(used.shape[1:], (2, 1, 1, 1))
            scores = np.bincount(used.ravel(), np.prod(1.5 - ranks, axis=0).ravel())
            ranking = np.argsort(-scores, stable=True)[: np.count_nonzero(scores)]
            kept = comparisons if comparator_luts <= allowance else ranking[:1]
            count = bisect.bisect_right(
                range(1, len(ranking) + 1),
                allowance,
                key=lambda n: estimate_inputs(np.union1d(kept, ranking[:n])),
            )
            pool = CandidatePool(pool.features, np.r_[kept, ranking[:count]])
        input_luts = estimate_inputs(pool.bits)
        if (minimum := input_luts + estimate_tables(1)) > max_luts:
            raise InputError(f"`max_luts={max_luts}` is too few: the smallest core has {minimum}")
        return pool, fit_table_count(max_luts - input_luts)
