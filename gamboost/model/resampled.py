"""A model's calls that refit it to samples of its rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self, overload

from gamboost.boosting.boost import boost
from gamboost.boosting.problem import Problem
from gamboost.effects import views
from gamboost.effects.partial import View
from gamboost.effects.parts import one_part, position_of
from gamboost.effects.which import Which
from gamboost.errors import flag, number, whole_number
from gamboost.frame.weights import PerRow
from gamboost.inference.confint import Bands, Bootstrap, Intervals, bands, intervals
from gamboost.inference.error_bounds import sampling
from gamboost.inference.stabsel import Stability, stabsel
from gamboost.linalg.native import Array
from gamboost.model.core import Core
from gamboost.model.doubts import check_independence
from gamboost.model.keywords import names_our_way
from gamboost.resampling.cvrisk import CVRisk, checked_grid, cvrisk
from gamboost.resampling.cyclic import Grid
from gamboost.resampling.folds import Folds, check_coverage, cv, default_folds
from gamboost.resampling.parallel import Done
from gamboost.resampling.row_values import label_codes
from gamboost.resampling.schemes import Seed
from gamboost.resampling.splits import GivenFolds, read_splits


class Resampled(Core):
    @overload
    def cvrisk(
        self, folds: GivenFolds | None = ..., *, grid: Grid | None = ...,
        extend: bool | int = ..., fun: None = ..., n_jobs: int | None = ..., seed: Seed = ...,
        progress: bool | None = ...,
    ) -> CVRisk[Self]: ...  # fmt: skip

    @overload
    def cvrisk(
        self, folds: GivenFolds | None = ..., *, grid: Grid | None = ...,
        fun: Callable[[Self], Done], n_jobs: int | None = ..., seed: Seed = ...,
        progress: bool | None = ...,
    ) -> list[Done]: ...  # fmt: skip

    @names_our_way
    def cvrisk(
        self,
        folds: GivenFolds | None = None,
        *,
        grid: Grid | None = None,
        extend: bool | int = False,
        fun: Callable[[Self], Done] | None = None,
        n_jobs: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> CVRisk[Self] | list[Done]:
        """Choose mstop by the out-of-bag risk: see the result's `mstop`, `mstop_1se` and `model`.

        Parameters
        ----------
        folds
            From `cv`, an n × B matrix of weights, (train, test) pairs of positions, or a splitter
            of scikit-learn. By default 25 bootstrap draws, from `seed`.
        grid
            The iterations to compare. By default 0 to mstop. For a cyclic model, see `LSSModel`.
        extend
            Go on until the risk turns: up to 10,000 iterations, or up to this number.
        fun
            Return instead a list of `fun(refit)`, for each fold's model at the end of the grid.
        n_jobs
            The number of cores. By default all, unless the work is brief.

        Examples
        --------
        >>> tuned = model.cvrisk(gb.cv(model, type="kfold", seed=1))
        >>> tuned.model.mstop == tuned.mstop
        True
        """
        problem, workers = self._trained(), self._workers(n_jobs, progress)
        if folds is None:
            check_independence(problem)
            folds = default_folds(self, seed)
        splits, (entries, tune) = read_splits(folds, problem), self._tuning(grid)
        if fun is None:
            grouped = isinstance(folds, Folds) and folds._grouped
            result = tune(problem, splits, grouped, entries, extend, self.__getitem__, workers)
            if isinstance(folds, Folds):
                check_coverage(folds, problem.weights)
            return result
        vectors = [split.weights for split in splits]
        if extend or not callable(fun):
            raise ValueError("fun must be a function of a model, and does not go with extend.")
        last, mstops = int(entries[-1].sum()), entries[-1].tolist() if entries.ndim > 1 else ()
        task = partial(self._on_refit, fun, problem.until(mstops), last)
        # The user's function may hold the GIL, or not be safe in threads.
        return replace(workers, threads=False).map(task, vectors, last, "cvrisk")

    def _tuning(self, grid: Grid | None) -> tuple[Array, Callable[..., CVRisk[Self]]]:
        return checked_grid(grid, len(self._fit.path)), cvrisk

    @names_our_way
    def stabsel(
        self,
        q: int | None = None,
        cutoff: float | None = None,
        PFER: float | None = None,
        *,
        folds: GivenFolds | None = None,
        B: int | None = None,
        groups: PerRow = None,
        sampling_type: str = "SS",
        assumption: str | None = None,
        parameter: str | None = None,
        n_jobs: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> Stability:
        """Stability selection. Give two of `q`, `cutoff` and `PFER`.

        Parameters
        ----------
        q, cutoff, PFER
            How many terms each fit selects; the share of fits that makes a term stable; and the
            expected number of false selections that is tolerated.
        folds, B
            Half-samples from `cv`, or how many to draw: 50 for "SS", and 100 for "MB".
        groups
            A column's name, or a label per row. Half-samples are then drawn of whole groups.
        sampling_type, assumption
            "SS" also fits each fold's complement, and assumes "unimodal" (the default),
            "r-concave" or "none". "MB" assumes "none".
        parameter
            Count only this predictor's terms, in `q` and in the result.

        Examples
        --------
        >>> gb.glmboost("DEXfat ~ .", bodyfat).stabsel(q=3, PFER=1, seed=1).selected
        ['waistcirc', 'hipcirc']
        """
        problem = self._trained()
        paired, assumption, B = sampling(sampling_type, assumption, B)
        if folds is None:
            if groups is None:
                check_independence(problem)
            folds = cv(self, "subsampling", B, groups=groups, seed=seed)
        elif groups is not None:
            raise ValueError("Give folds or groups, not both. cv() takes groups too.")
        vectors = [split.weights for split in read_splits(folds, problem)]
        k = None if parameter is None else position_of(self._structure, parameter)
        given, workers = (q, cutoff, PFER), self._workers(n_jobs, progress)
        return stabsel(self._fit, problem, vectors, paired, assumption, given, k, workers)

    @names_our_way
    def confint(
        self,
        which: Which | None = None,
        *,
        level: float = 0.95,
        B: int = 1000,
        B_mstop: int = 25,
        groups: PerRow = None,
        center: bool = False,
        parameter: str | None = None,
        n_jobs: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> Bands | Intervals:
        """Bootstrap bands for the selected terms' effects, or for glmboost's coefficients.

        Each of `B` refits chooses its own mstop, at most the model's, on `B_mstop` further
        samples (0 keeps mstop). With `groups`, whole groups are drawn. `center` centres each
        effect, as in `effect`. Boosted estimates are shrunken and selected, so these are not
        classical confidence intervals: where the family has a likelihood, prefer `bands=`.

        >>> model.confint("hipcirc", B=10, B_mstop=2, seed=1).to_frame().columns.tolist()
        ['hipcirc', 'effect', 'lower', 'upper']
        """
        problem, level = self._trained(), number("level", level, 0, 1)
        bootstrap = Bootstrap(level, whole_number("B", B, 2), whole_number("B_mstop", B_mstop))
        if (codes := label_codes(problem.sample, groups, "groups")) is None:
            check_independence(problem)
        workers = self._workers(n_jobs, progress)
        _, k, fit, terms, _ = part = one_part(self._fit, parameter, which)
        draw = partial(bootstrap.estimates, problem, k, len(self._fit.path), codes, seed, workers)
        view = View(center=flag("center", center))
        if columns := fit.structure.linear:
            if center:
                raise ValueError(
                    "center is for effects, and glmboost's intervals are for coefficients."
                )
            return intervals(fit, columns, terms, draw, bootstrap)
        return bands(views.evaluated(part, self._support, view), view, draw, bootstrap)

    def _on_refit(
        self, fun: Callable[[Self], Done], problem: Problem, mstop: int, fold: Array
    ) -> Done:
        problem = problem.reweighted(fold)
        return fun(type(self)(boost(problem, mstop).fit, problem, self._pool, self._support))
