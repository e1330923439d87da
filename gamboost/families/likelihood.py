"""A likelihood's derivatives in each *layer*: a predictor, or the predictor of one class."""

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import Family
from gamboost.families.loss import Loss


def scores(loss: Loss) -> Array:
    """For each layer and row: the weighted derivative of the log-likelihood."""
    u = loss.scores() if len(loss.f) > 1 else loss.ngradient()
    found, factor = u.reshape(-1, len(loss.w)) * loss.w, loss.family.gradient_per_score
    return found if factor == 1 else found / factor


def expected(loss: Loss) -> Array:
    """Likewise, the information."""
    return np.maximum(loss.fisher(), 0).reshape(-1, len(loss.w)) * loss.w


def moved(loss: Loss, change: Array) -> Loss:
    return loss.at(tuple(map(np.add, loss.f, change.reshape(len(loss.f), -1))), loss.nuisance)


def as_table(family: Family, layers: Array) -> Array:
    """From layers × rows to the predictors as the family takes them."""
    return layers.T if len(layers) > 1 or family.per_class else layers[0]


def nuisance_steps(family: Family) -> Array:
    """A small change in each parameter. Thresholds must keep their order, and a scale its sign."""
    if not family.ordered_classes:
        return np.diag(1e-3 * family.nuisance)
    return np.eye(len(family.nuisance)) * 1e-3 * np.diff(family.nuisance).min(initial=1)
