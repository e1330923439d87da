"""Covariates of a few groups, whose effects a variance would hide from a tuned model.

Under the variance of a model without them, their squared scores sum to at most the number of
groups, however clear they are. A prior that expects most terms to have no effect wants more.
"""

import math

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.boosting.problem import Metric, Problem
from gamboost.boosting.shrinking import candidates_of
from gamboost.boosting.strategy import shrunken_terms
from gamboost.linalg.penalties import apply
from gamboost.mixed.loss import MixedLoss
from gamboost.mixed.variances import ROUGH, Marginal

_FEW_LEVELS = 30
_MOST_TERMS = 4
_BETWEEN = 2.0  # X'HX over X'PX, from which a direction is mainly one between the groups
_LEVEL = 0.02  # of the test, over all sets of equally many terms


def clear_covariates(problem: Problem, marginal: Marginal, moves: Array) -> Array:
    """`moves`, followed by those of the terms that clearly explain how the groups differ.

    Terms are tried in the order of their scores, and judged as by an F test on the groups' means.
    """
    levels = min(len(np.unique(own.codes)) for own in marginal.design.groupings)
    if levels > _FEW_LEVELS or problem.family.per_class:
        return moves
    for k in range(len(problem.structure.predictors)):
        moves = _of_predictor(problem, k, marginal, moves, levels)
    return moves


def _of_predictor(problem: Problem, k: int, marginal: Marginal, moves: Array, levels: int) -> Array:
    is_wanted = shrunken_terms(problem) & problem.selectable
    if not (terms := [x for x in problem.structure.predictors[k].terms if is_wanted[x]]):
        return moves
    loss = MixedLoss(first := marginal.along(moves) if len(moves) else marginal)
    metric = Metric.of(problem.weights, loss.step_information()[k], 1.0)
    candidates = candidates_of(problem, k, terms, metric._replace(profile=loss.profile(k)))
    is_between = candidates.whole(metric.weights) > _BETWEEN
    places = {  # of each term's slope, or of its contrasts
        term: own if len(own) == 1 else own[: candidates[term].leading or None]
        for members in candidates.members
        for term, own in zip(members.terms.tolist(), members.places, strict=True)
        if own.size and is_between[own[0]] and is_wanted[term]
    }
    places = {term: own for term, own in places.items() if 2 * len(own) < levels}
    count, ahead, tried = len(places), first, []
    if k not in problem.structure.roles.through_origin:
        tried.append(np.ones(len(problem.y)))
    in_layer, given, df = np.eye(moves.shape[1])[k, :, None], moves, 0
    for size in range(1, min(count, _MOST_TERMS) + 1):
        z = candidates.scores(problem.weights * MixedLoss(ahead).ngradient(k))
        squares = {term: np.mean(z[own] ** 2) for term, own in places.items()}
        term = max(squares, key=squares.__getitem__)
        own, width = candidates[term], len(places.pop(term))
        if 2 * (df := df + width) >= levels:
            break
        units = np.eye(own.factor.shape[-1])[own.constants : own.constants + width]
        tried += [own.design.dot(apply(own.factor, unit)) for unit in units]
        every = np.concatenate([given, in_layer * np.array(tried)[:, None]])
        ahead = ahead.ahead(every, ROUGH)
        left = math.exp(-2 * max(first.mode.risk - ahead.mode.risk, 0) / levels)  # 1 − R²
        chance = scipy.special.betainc((levels - 1 - df) / 2, df / 2, left)
        if chance * math.comb(count, size) < _LEVEL:
            moves = every
    return moves
