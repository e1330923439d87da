"""A likelihood's derivatives in each *layer*: a predictor, or the predictor of one class."""

import numpy as np

from gamboost.arrays import Array
from gamboost.families.loss import Loss


def scores(loss: Loss) -> Array:
    """For each layer and row: the weighted derivative of the log-likelihood."""
    u = loss.scores() if len(loss.f) > 1 else loss.ngradient()
    return u.reshape(-1, len(loss.w)) * loss.w / loss.family.gradient_per_score


def expected(loss: Loss) -> Array:
    """Likewise, the information."""
    return np.maximum(loss.fisher(), 0).reshape(-1, len(loss.w)) * loss.w


def moved(loss: Loss, change: Array) -> Loss:
    return loss.at(tuple(np.array(loss.f) + change.reshape(len(loss.f), -1)), loss.nuisance)
