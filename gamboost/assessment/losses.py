"""The held-out loss as `cvrisk` has it: a mean in each fold, and then one over the folds."""

from dataclasses import replace

import numpy as np

from gamboost.arrays import Array
from gamboost.assessment.outcomes import Scores
from gamboost.boosting.held_out import HeldOutGroups, HeldOutRows
from gamboost.boosting.problem import Problem
from gamboost.families.survival.cox import PartialLikelihood
from gamboost.fit.path import Estimate


def scored_rows(problem: Problem, weights: Array) -> Problem:
    """The problem of the rows that these weights hold out."""
    return replace(problem, sample=replace(problem.sample, weights=weights)).in_bag()


def mean_loss(scored: Problem, estimate: Estimate) -> float:
    """NaN for a loss on pairs, unless it is a partial likelihood and has some."""
    if scored.family.on_pairs and not scored.family.has_baseline:
        return np.nan
    rows = HeldOutRows(scored, estimate, plain=True)
    if isinstance(loss := rows.loss, PartialLikelihood):
        sizes = loss.sets.over_rows(np.sign(loss.w))
        return rows.first_risk if (sizes > 1).any() else np.nan
    return rows.first_risk


def marginal_loss(scored: Problem, estimate: Estimate) -> float:
    """That of whole groups, each taken as a new one. NaN without random effects."""
    if not scored.structure.random_terms:
        return np.nan
    return HeldOutGroups(scored, estimate, plain=True).first_risk


def over_folds(problem: Problem, losses: Array, shares: Array | None) -> Scores:
    """`losses` has a row per fold: the mean and the marginal one. New rows have no `shares`."""
    family = problem.family
    if family.on_pairs and not family.has_baseline:
        return
    weights = np.ones(1) if shares is None else shares
    able = ~np.isnan(losses[:, 0]) | (not family.on_pairs)  # a fold without pairs is left out
    own, marginal = np.average(losses[able], 0, weights[able]) if able.any() else (np.nan, np.nan)
    yield "loss", own
    if problem.structure.random_terms and shares is not None:
        yield "marginal_loss", marginal
