"""mboost's bootstrap, with the stopping iteration chosen anew in each sample."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.resampling.cvrisk import fold_risk, least, scores
from gamboost.resampling.parallel import Workers
from gamboost.resampling.schemes import Seed, Units, generator
from gamboost.resampling.splits import Deselect, Split, fold_shares


class Bootstrap(NamedTuple):
    samples: int
    inner: int

    def estimates(
        self, fit: Fit, problem: Problem, deselect: Deselect, parameter: int,
        groups: Array | None, seed: Seed, workers: Workers,
    ) -> list[Estimate]:  # fmt: skip
        """One parameter's estimate in each bootstrap sample.

        `problem` has the fit's terms, among the others that a sample may keep in their place.
        """
        mstop = len(fit.path)
        task = partial(_refit, problem.for_refits(), deselect, mstop, self.inner, groups)
        seeds = generator(seed).integers(2**63, size=self.samples).tolist()
        refits = workers.map(task, seeds, mstop * (1 + self.inner), "confint")

        def own(estimate: Estimate) -> Estimate:
            each = (
                (problem.structure.labels[term], total) for term, total in estimate.totals.items()
            )
            places = fit.structure.positions
            totals = {places[label]: total for label, total in each if label in places}
            return replace(estimate, totals=totals).of(
                parameter, fit.structure.predictors[parameter].terms
            )

        return list(map(own, refits))


def _refit(
    problem: Problem, deselect: Deselect, mstop: int, inner: int, groups: Array | None, seed: int
) -> Estimate:
    """The estimate of one bootstrap sample, at the mstop that is best for it."""
    rng = generator(seed)
    weights = Units.of(problem.weights, None, groups, problem.structure.conventions).bootstrap(rng)
    problem = problem.reweighted(weights, deselect(weights))
    units = Units.of(problem.weights, None, groups, problem.structure.conventions)
    if inner and units.too_heavy_to_bootstrap and len(units) > 1:
        folds = list(units.kfold(rng, min(max(inner, 2), len(units))))
    else:
        folds = [units.bootstrap(rng) for _ in range(inner)]
    # With few groups a draw may hold nothing out, and then says nothing about mstop.
    if splits := [Split.out_of_bag(fold) for fold in folds if problem.weights @ (fold == 0)]:
        risk = np.array([fold_risk(problem, mstop, False, (split, None))[0] for split in splits])
        shares = fold_shares(splits, problem.weights, units.grouped) * scores(risk, problem.family)
        mstop = least(risk, shares) if shares.any() else mstop
    return boost(problem, mstop).fit.path.end
