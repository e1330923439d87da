"""Rows that a fit has not seen, with its predictors for them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.families.base import has_response_scale
from gamboost.fit.path import Estimate
from gamboost.resampling.cvrisk import require_held_out_rows
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split

Refit = Callable[[Array], tuple[Problem, Estimate]]  # under a fold's weights


class HeldOut(NamedTuple):
    """A row that several folds hold out stands here once for each."""

    rows: Array
    f: Array  # as the family takes it
    predicted: Array  # on the response scale, if there is one
    losses: Array  # NaN under a loss on pairs
    folds: Array  # Only the predictions of one fit can be ranked against each other.

    @classmethod
    def of(cls, problem: Problem, estimate: Estimate, rows: Array, fold: int = 0) -> "HeldOut":
        family = problem.family.with_nuisance(estimate.nuisance)
        layers = np.reshape(problem.predictors(estimate), (-1, len(problem.y)))[:, rows]
        f = layers.T if len(layers) > 1 or family.per_class else layers[0]
        losses = np.full(len(rows), np.nan) if family.on_pairs else family.loss(problem.y[rows], f)
        predicted = np.asarray(family.response(f)) if has_response_scale(family) else f
        return cls(rows, f, predicted, losses, np.full(len(rows), fold))


def out_of_fold(
    problem: Problem, refit: Refit, steps: int, splits: Sequence[Split], workers: Workers
) -> HeldOut:
    """A refit takes about so many `steps`."""
    require_held_out_rows(problem, list(splits))
    task = partial(_of_fold, refit, problem.weights)
    each = workers.map(task, list(enumerate(splits)), steps, "evaluate")
    return HeldOut(*map(np.concatenate, zip(*each, strict=True)))


def _of_fold(refit: Refit, weights: Array, job: tuple[int, Split]) -> HeldOut:
    fold, split = job
    return HeldOut.of(*refit(split.weights), np.flatnonzero(split.scored * weights), fold)
