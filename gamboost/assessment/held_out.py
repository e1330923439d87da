"""Rows that a fit has not seen, with its predictors for them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gamboost.boosting.boost import boost
from gamboost.boosting.problem import Problem
from gamboost.families.family import OnPairs
from gamboost.families.laws import has_response_scale
from gamboost.fit.path import Estimate
from gamboost.linalg.native import Array
from gamboost.resampling.cvrisk import require_held_out_rows
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split


class HeldOut(NamedTuple):
    """A row that several folds hold out stands here once for each."""

    rows: Array
    f: Array  # as the family takes it
    predicted: Array  # on the response scale, if there is one
    losses: Array  # NaN under a loss on pairs

    @classmethod
    def of(cls, problem: Problem, estimate: Estimate, rows: Array) -> "HeldOut":
        family = problem.family.with_nuisance(estimate.nuisance)
        layers = np.reshape(problem.predictors(estimate), (-1, len(problem.y)))[:, rows]
        f = layers.T if len(layers) > 1 or family.per_class else layers[0]
        on_pairs = isinstance(family, OnPairs)
        losses = np.full(len(rows), np.nan) if on_pairs else family.loss(problem.y[rows], f)
        return cls(
            rows, f, np.asarray(family.response(f)) if has_response_scale(family) else f, losses
        )


def out_of_fold(problem: Problem, mstop: int, splits: Sequence[Split], workers: Workers) -> HeldOut:
    require_held_out_rows(problem, list(splits))
    each = workers.map(partial(_of_fold, problem.for_refits(), mstop), splits, mstop, "evaluate")
    return HeldOut(*map(np.concatenate, zip(*each, strict=True)))


def _of_fold(problem: Problem, mstop: int, split: Split) -> HeldOut:
    estimate = boost(problem.reweighted(split.weights), mstop).fit.path.end
    return HeldOut.of(problem, estimate, np.flatnonzero(split.scored * problem.weights))
