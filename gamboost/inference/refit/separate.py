"""Predictors that have a loss each, as quantiles do, are refitted one by one."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.effects.uncertainty import covariance_of
from gamboost.fit.covariance import Covariance
from gamboost.fit.fit import Fit, Structure
from gamboost.fit.path import Path, Step
from gamboost.inference.refit.as_fit import of_refit
from gamboost.inference.refit.refits import Refits


def refits_of(problem: Problem, groups: Array | None = None) -> Refits:
    return (SeparateRefits if problem.family.is_separable else Refits)(problem, groups)


class SeparateRefits(Refits):
    def __init__(
        self, problem: Problem, groups: Array | None = None, lacking: frozenset[int] = frozenset()
    ) -> None:
        super().__init__(problem, groups, lacking)
        self._spans = [predictor.terms for predictor in problem.structure.predictors]
        self.parts = [
            Refits(_alone(problem, k), groups, frozenset(_within(lacking, span)))
            for k, span in enumerate(self._spans)
        ]

    def fit(self, asked: Collection[int] = ()) -> Fit:
        pairs = zip(self.parts, self._spans, strict=True)
        return _joined(self.problem, [own.fit(_within(asked, span)) for own, span in pairs])


def _within(terms: Collection[int], span: range) -> list[int]:
    return [term - span.start for term in terms if term in span]


def _alone(problem: Problem, k: int) -> Problem:
    structure, sample = problem.structure.of(k), problem.sample
    sample = sample if problem.structure.roles.takes_offset(k) else replace(sample, offset=None)
    return Problem(structure, sample, problem.y, structure.terms.on(sample.frame))


def _joined(problem: Problem, fits: Sequence[Fit]) -> Fit:
    structure, steps = problem.structure, list[Step]()
    first = risk = sum(fit.path.first_risk for fit in fits)
    for k, (fit, (span, _, _)) in enumerate(zip(fits, structure.predictors, strict=True)):
        for step, fall in zip(fit.path.steps, fit.path.falls.tolist(), strict=True):
            risk -= fall
            steps.append(step._replace(parameter=k, term=span[step.term], risk=risk))
    start = replace(problem.start(), offsets=tuple(fit.offset for fit in fits))
    lambdas, dfs = np.hstack([[fit.lambdas, fit.dfs] for fit in fits])
    return Fit(
        of_refit(structure), Path(start, first, tuple(steps)), lambdas, dfs, fits[0].choices,
        covariance=_side_by_side(structure, list(map(covariance_of, fits))),
    )  # fmt: skip


def _side_by_side(structure: Structure, each: Sequence[Covariance]) -> Covariance:
    """Each predictor has columns of its own. No interval reads two predictors at once."""
    edges = np.cumsum([0, *(own.width for own in each)])
    terms, partial = dict[int, Array](), list[int]()
    for k, (own, (span, _, _)) in enumerate(zip(each, structure.predictors, strict=True)):
        padding = [(0, 0), (edges[k], edges[-1] - edges[k + 1])]
        terms |= {span[term]: np.pad(x, padding) for term, x in own.terms.items()}
        partial += [span[term] for term in own.partial]
    return Covariance(
        terms, scipy.linalg.block_diag(*(own.offsets for own in each)), np.zeros((0, edges[-1])),
        np.concatenate([own.precisions for own in each]),
        splits=max(own.splits for own in each), partial=tuple(partial),
    )  # fmt: skip
