"""Whether the members of a user's family agree with each other."""

from dataclasses import replace

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import warn
from gamboost.families.base import has_likelihood, has_own_loss, user_wrote
from gamboost.families.loss import Loss
from gamboost.fit.fit import Fit

_STEP = 1e-6
_TOLERANCE = 1e-3


def is_consistent(fit: Fit, problem: Problem) -> bool:
    """False after a warning that the gradient or the distribution contradicts the loss."""
    if not has_own_loss(problem.family):
        return True
    # Halfway, f is no longer constant, and the gradient has not yet vanished.
    halfway = replace(fit.path.end, totals={term: 0.5 * x for term, x in fit.totals.items()})
    loss = problem.in_bag().loss(halfway)
    return all(_has_its_gradient(loss, k) and _has_its_density(loss, k) for k in range(len(loss.f)))


def _has_its_gradient(loss: Loss, k: int) -> bool:
    """A multiple of the negative derivative only rescales nu, but a likelihood's must be exact."""
    family, rng, f = loss.family, np.random.default_rng(0), loss.f[k]
    h = _STEP * (1 + np.abs(f).mean())
    loss = loss.moved(k, 10 * h, rng.normal(size=len(f)))  # off any kinks
    weighted = loss.ngradient(k) * np.resize(loss.w, len(f))
    directions = [np.sign(weighted), *rng.choice([-1.0, 1.0], (4, len(f)))]
    claimed = np.array([weighted @ direction for direction in directions])
    actual, error = np.array([_fall(loss, k, h, direction) for direction in directions]).T
    if claimed.any():
        multiple = max(actual[0], 0) / claimed[0]
        if has_likelihood(family) and family.stabilization == "none":
            multiple = 1 / family.gradient_per_score
        actual -= multiple * claimed
        error += error[0] * np.abs(claimed) / claimed[0]
        error += _TOLERANCE * multiple * np.linalg.norm(weighted)
    if wrong := (np.abs(actual) > error).any():
        warn(
            f"The gradient of {family!r} contradicts its loss: ngradient(y, f) must be the "
            "negative derivative of loss(y, f) with respect to f. Check its sign and its formula."
        )
    return not wrong


def _has_its_density(loss: Loss, k: int) -> bool:
    """Do the loss and the negative log density change alike with predictor k?"""
    family, y = loss.family, loss.y
    if not user_wrote(family, "distribution") or family.response_columns > 1:
        return True
    shift = 1e-3 * (1.0 if family.link_scale_of(k) else np.abs(loss.f[k]).mean() or 1.0)
    here, there = loss.table, loss.moved(k, shift, np.ones(len(loss.f[k]))).table
    rise = family.loss(y, there) - family.loss(y, here)
    fall = family.log_densities(y, here) - family.log_densities(y, there)
    if wrong := np.abs(rise - fall).mean() > _TOLERANCE * np.abs(fall).mean() + 1e-9:
        warn(
            f"The distribution of {family!r} contradicts its loss: loss(y, f) must be the negative "
            "log density, apart from a constant."
        )
    return not wrong


def _fall(loss: Loss, k: int, h: float, direction: Array) -> tuple[float, float]:
    """How fast the risk falls, and how much of that bends, kinks and rounding could explain."""
    behind, ahead = (loss.moved(k, length, direction).risk for length in (-h, h))
    error = abs(behind - 2 * loss.risk + ahead) + 1e-13 * abs(loss.risk)
    return (behind - ahead) / (2 * h), error / h
