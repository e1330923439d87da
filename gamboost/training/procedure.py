"""A model's choices of terms and of mstop, made again on the rows of one fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.errors import Unavailable
from gamboost.fit.fit import Choice, Choices, Fit, up_to_deselection
from gamboost.fit.path import Estimate
from gamboost.inference.aic import criterion_path
from gamboost.inference.refit.refits import Refits
from gamboost.resampling.cvrisk import cvrisk, least, scores
from gamboost.resampling.cyclic import cyclic_risk
from gamboost.resampling.parallel import Workers
from gamboost.resampling.schemes import Units
from gamboost.resampling.splits import Split
from gamboost.training.deselection import strong_terms
from gamboost.training.tuning import tuned

_INNER_FOLDS = 5


def with_candidates(fit: Fit, problem: Problem) -> Problem:
    """The problem with the terms that the model had before it was deselected."""
    if (structure := fit.candidates) is None:
        return problem
    return replace(problem, structure=structure, designs=structure.terms.on(problem.sample.frame))


def among_candidates(fit: Fit, problem: Problem) -> tuple[Fit, Problem]:
    """A deselected fit as one of all candidates, of which it has selected only some."""
    problem = with_candidates(fit, problem)
    places, labels = problem.structure.positions, fit.structure.labels
    steps = tuple(
        step._replace(term=places[labels[step.term]])
        for step in fit.path.steps
        if labels[step.term] in places
    )
    offsets = list(fit.path.start.offsets)
    for term in fit.totals:
        if labels[term] not in places:  # the constant of a predictor that lost all its terms
            offsets[fit.structure.parameter_of(term)] += fit.coefficients(term)[0]
    totals = {places[labels[term]]: x for term, x in fit.path.start.totals.items()}
    start = replace(fit.path.start, offsets=tuple(offsets), totals=totals)
    spreads = {places[labels[term]]: x for term, x in fit.spreads.items()}
    unknown = np.full(len(places), np.nan)
    path = replace(fit.path, start=start, steps=steps)
    return Fit(problem.structure, path, unknown, unknown, spreads=spreads), problem


def steps_of_refit(fit: Fit) -> int:
    """Roughly how many steps a refit takes, with those of its tuning."""
    fits = sum(25 if choice.kind in ("cvrisk", "search") else 1 for choice in fit.choices)
    fits += sum(50 if x.options["folds"] else 5 for x in fit.choices if x.kind == "tune")
    return max(fits, 1) * len(fit.path)


@dataclass(frozen=True, eq=False)
class Procedure:
    problem: Problem  # with all candidates
    choices: Choices
    mstops: tuple[int, ...]  # the model's own
    folds: Sequence[Split]  # used in place of those of cvrisk, which a file does not hold

    @classmethod
    def of(cls, fit: Fit, problem: Problem, folds: Sequence[Split] = ()) -> "Procedure":
        problem = with_candidates(fit, problem).for_refits()
        return cls(problem, fit.choices, fit.mstops, folds)

    def barred(self, weights: Array) -> Array | None:
        """The terms that deselection removes under some weights."""
        choices = up_to_deselection(self.choices)
        return self._repeated(choices, weights)[0].barred if choices else None

    def refit(self, weights: Array) -> tuple[Problem, Estimate]:
        choices = self.choices
        if choices and choices[-1].kind == "refit":
            problem = self.problem.reweighted(weights)
            return problem, Refits(problem).fit().path.end
        if choices and choices[-1].kind == "search":
            if choices[-1].rows is None:
                raise Unavailable(
                    "An estimator chose this model's terms, which folds cannot repeat from a file. "
                    "Give newdata, or cross-validate the estimator."
                )
            return choices[-1].rows(weights, self._inner(self.folds, weights))
        if choices and choices[-1].kind == "tune":
            fit, problem = self._tuned(
                self._repeated(choices[:-1], weights)[0], choices[-1], weights
            )
            return problem, fit.path.end
        problem, mstops = self._repeated(choices, weights)
        return problem, _fitted(problem, mstops).path.end

    def _repeated(self, choices: Choices, weights: Array) -> tuple[Problem, tuple[int, ...]]:
        problem = self.problem.reweighted(weights)
        mstops = self.mstops
        for choice in choices:
            if choice.kind == "deselect":
                kept = _kept(_fitted(problem, mstops), choice.options["threshold"], problem)
                problem = replace(problem, barred=~kept)
            elif choice.kind == "cvrisk":
                mstops = self._cross_validated(problem, choice, weights)
            elif choice.kind == "tune":
                fit, problem = self._tuned(problem, choice, weights)
                mstops = fit.mstops
            elif choice.kind == "aic":
                options = dict(choice.options)
                fit = _fitted(problem, (options.pop("start"),))
                mstops = (criterion_path(fit, problem, **options).mstop,)
            else:
                mstops = choice.mstops
        return problem, mstops

    def _tuned(self, problem: Problem, choice: Choice, weights: Array) -> tuple[Fit, Problem]:
        splits = self._inner(choice.rows or self.folds, weights) if choice.options["folds"] else []
        return tuned(problem, splits, Workers(1, False))

    def _cross_validated(self, problem: Problem, choice: Choice, weights: Array) -> tuple[int, ...]:
        splits = self._inner(choice.rows or self.folds, weights)
        splits = [split._replace(barred=problem.barred) for split in splits]
        tune = cyclic_risk if problem.structure.is_cyclic else cvrisk
        result = tune(
            problem, splits, **choice.options, at=str, workers=Workers(1, False), able=scores
        )
        return tuple(np.ravel(result.grid[least(result.risk, result._shares)]).tolist())

    def _inner(self, splits: Sequence[Split], weights: Array) -> list[Split]:
        """Some folds of all rows, within the rows that have these weights."""
        own = self.problem.weights
        repeats = np.divide(weights, own, np.zeros(len(own)), where=own > 0)
        inner = [Split(x.weights * repeats, x.scored & (weights > 0)) for x in splits]
        if inner := [split for split in inner if split.weights.any() and split.scored.any()]:
            return inner
        units = Units.of(weights)
        drawn = units.kfold(np.random.default_rng(0), min(_INNER_FOLDS, len(units)))
        return list(map(Split.out_of_bag, drawn))


def _fitted(problem: Problem, mstops: tuple[int, ...]) -> Fit:
    return boost(problem.until(mstops if problem.structure.is_cyclic else ()), sum(mstops)).fit


def _kept(fit: Fit, threshold: float, problem: Problem) -> Array:
    """A mask of the strong terms. A predictor without any keeps the first that it selected."""
    kept = strong_terms(fit, threshold)
    for terms, _, _ in fit.structure.predictors:
        if not (kept & problem.selectable)[terms].any():
            candidates = [*fit.path.selected.tolist(), *np.flatnonzero(problem.selectable).tolist()]
            kept[next(term for term in candidates if term in terms)] = True
    return kept & problem.selectable
