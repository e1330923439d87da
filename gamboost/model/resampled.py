"""A model's calls that refit it to samples of its rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self, overload

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.effects.which import position_of
from gamboost.errors import warn
from gamboost.fit.fit import Choice
from gamboost.frame.weights import PerRow
from gamboost.inference.error_bounds import sampling
from gamboost.inference.stabsel import Stability, stabsel
from gamboost.linalg.threads import numerics
from gamboost.model.core import Core
from gamboost.resampling.cvrisk import CVRisk, checked_grid, cvrisk, last_iteration, scoring
from gamboost.resampling.cyclic import Grid
from gamboost.resampling.folds import (
    Folds,
    check_coverage,
    cv,
    default_folds,
)
from gamboost.resampling.parallel import Done, Workers
from gamboost.resampling.schemes import Seed, generator
from gamboost.resampling.splits import GivenFolds, Split, read_splits
from gamboost.training.procedure import Procedure, steps_of_refit, with_candidates
from gamboost.training.settings import names_our_way


class Resampled(Core):
    @numerics()
    def tune(
        self,
        folds: GivenFolds | None = None,
        *,
        seed: Seed = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Self:
        """The best model with these terms: it chooses the steps and each term's flexibility.

        Each term is shrunken towards a line, and towards nothing, as far as the data ask. Labels,
        constraints and the family stay. The summary shows each term's df.

        Parameters
        ----------
        folds
            As in `cvrisk`. Give them where rows depend on each other, as in space: held-out rows
            then decide whether to shrink further. Trees, and losses that are no likelihood, always
            need folds. By default those are five, from `seed`.
        n_jobs, progress
            For the folds.

        Examples
        --------
        >>> best = gb.gamboost("DEXfat ~ hipcirc + kneebreadth + elbowbreadth", bodyfat).tune()
        >>> best.summary().to_frame()["df"].round().tolist()
        [2.0, 2.0, 0.0]
        """
        splits = [] if folds is None else read_splits(folds, self._trained())
        return self._tuned(splits, generator(seed), self._workers(n_jobs, progress))

    @overload
    def cvrisk(
        self, folds: GivenFolds | None = ..., *, grid: Grid | None = ...,
        extend: bool | int | None = ..., fun: None = ..., n_jobs: int | None = ...,
        seed: Seed = ..., progress: bool | None = ...,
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
        extend: bool | int | None = None,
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
            The iterations to compare. By default all, from 0. For a cyclic model, see `LSSModel`.
        extend
            Go on past mstop until the risk turns: up to 10,000 iterations, or up to this number.
            This is the default, unless `grid` is given.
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
        self._require_path("cvrisk()")
        problem = self._trained()
        workers = self._workers(n_jobs, progress)
        folds = default_folds(self, seed) if folds is None else folds
        splits = read_splits(folds, problem)
        if fun is None:
            grouped = isinstance(folds, Folds) and folds._grouped
            result = self._cross_validated(splits, grouped, grid, extend, workers)
            if isinstance(folds, Folds):
                check_coverage(folds, problem.weights)
            return result
        if extend or not callable(fun):
            raise ValueError("fun must be a function of a model, and does not go with extend.")
        entries, _ = self._tuning(grid)
        last = int(entries[-1].sum())
        mstops = entries[-1].tolist() if entries.ndim > 1 else ()
        task = partial(self._on_refit, fun, with_candidates(self._fit, problem).until(mstops), last)
        own = self._deselected_in(splits, Procedure.of(self._fit, problem, splits), workers)
        # The user's function may hold the GIL, or not be safe in threads.
        return replace(workers, threads=False).map(task, own, last, "cvrisk")

    def _cross_validated(
        self, splits: list[Split], grouped: bool, grid: Grid | None, extend: bool | int | None,
        workers: Workers,
    ) -> CVRisk[Self]:  # fmt: skip
        entries, tune = self._tuning(grid)
        extend = False if extend is None and grid is not None else extend
        cap = last_iteration(extend, int(entries.max()), self._structure.conventions)
        options = {"grouped": grouped, "grid": entries, "cap": cap}
        at = partial(self._at, Choice("cvrisk", options=options, rows=splits))
        procedure = Procedure.of(self._fit, self._trained(), splits)
        own = self._deselected_in(splits, procedure, workers)
        result = tune(procedure.problem, own, **options, at=at, workers=workers, able=scoring)
        if result._warning:
            warn(result._warning)
        return result

    def _deselected_in(
        self, splits: list[Split], procedure: Procedure, workers: Workers
    ) -> list[Split]:
        """The splits, each with the terms that deselection removes on its rows."""
        if not self._fit.candidates:
            return splits
        vectors = [split.weights for split in splits]
        each = workers.map(procedure.barred, vectors, steps_of_refit(self._fit), "deselect")
        return [split._replace(barred=own) for split, own in zip(splits, each, strict=True)]

    def _tuning(self, grid: Grid | None) -> tuple[Array, Callable[..., CVRisk[Self]]]:
        """The checked grid, and the function that cross-validates along it."""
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
        q
            How many terms each fit selects.
        cutoff
            The share of fits that makes a term stable.
        PFER
            The expected number of false selections that is tolerated.
        folds
            Half-samples from `cv`.
        B
            Without `folds`, how many half-samples to draw: 50 for "SS", and 100 for "MB".
        groups
            A column's name, or a label per row. Half-samples are then drawn of whole groups.
        sampling_type
            "SS" also fits each fold's complement, and "MB" does not.
        assumption
            For "SS", "unimodal" (the default), "r-concave" or "none". "MB" assumes "none".
        parameter
            Count only this predictor's terms, in `q` and in the result.

        Examples
        --------
        >>> gb.glmboost("DEXfat ~ .", bodyfat).stabsel(q=3, PFER=1, seed=1).selected
        ['waistcirc', 'hipcirc']
        """
        self._require_path("stabsel()")
        problem = self._trained()
        paired, assumption, B = sampling(sampling_type, assumption, B)
        if folds is None:
            folds = cv(self, "subsampling", B, groups=groups, seed=seed)
        elif groups is not None:
            raise ValueError("Give folds or groups, not both. cv() takes groups too.")
        splits = read_splits(folds, problem)
        procedure = Procedure.of(self._fit, problem, splits)
        k = None if parameter is None else position_of(self._structure, parameter)
        return stabsel(
            procedure.problem, len(self._fit.path), procedure.barred, [x.weights for x in splits],
            paired, assumption, (q, cutoff, PFER), k, self._workers(n_jobs, progress),
        )  # fmt: skip

    def _on_refit(
        self, fun: Callable[[Self], Done], problem: Problem, mstop: int, split: Split
    ) -> Done:
        problem = problem.reweighted(split.weights, split.barred)
        return fun(type(self)(boost(problem, mstop).fit, problem, self._pool, self._summary))
