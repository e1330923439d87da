"""Deviance: by how much a loss exceeds the least that any predictor could attain."""

from collections.abc import Callable

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import Family, OnPairs, has_own_loss
from gamboost.families.binary import Binomial, as_counts
from gamboost.families.categorical import SeveralClasses
from gamboost.families.continuous import Location
from gamboost.families.lss.base import LSSFamily
from gamboost.families.survival.cox import CoxPH, PartialLikelihood

_REACH = 60.0  # on a log or logit scale, as good as infinite


def has_row_deviance(family: Family) -> bool:
    """With a predictor for the scale, a likelihood has no maximum."""
    return not (has_own_loss(family) or isinstance(family, OnPairs | LSSFamily))


def excess(family: Family, y: Array, f: Array) -> Array:
    """Each row's loss above its least: under a likelihood, half its deviance."""
    return np.maximum(family.loss(y, f) - _least_loss(family, y, f), 0)


def _least_loss(family: Family, y: Array, f: Array) -> Array | float:
    if isinstance(family, Location | SeveralClasses):
        return 0.0
    if isinstance(family, Binomial):
        hits, misses = as_counts(y).T
        return -scipy.stats.binom.logpmf(hits, hits + misses, hits / np.maximum(hits + misses, 1))
    return family.loss(y, _root(lambda x: family.ngradient(y, x), f - _REACH, f + _REACH))


def _root(falling: Callable[[Array], Array], low: Array, high: Array) -> Array:
    for _ in range(45):
        middle = (low + high) / 2
        is_short = falling(middle) > 0
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return middle


def explained(family: Family, y: Array, w: Array, f: Array, known: Array) -> float | None:
    """The share of the deviance of the best constant, which stands beside the offset `known`."""
    if isinstance(family, CoxPH) and isinstance(loss := family.bind(y, w), PartialLikelihood):
        least = loss.least_risk()
        own, null = (loss.at((x,), family.nuisance).risk - least for x in (f, known))
    elif has_row_deviance(family):
        ends = (
            y - known
            if isinstance(family, Location)
            else np.mean(f - known) + _REACH * np.r_[-1, 1]
        )
        best = _root(lambda x: w @ family.ngradient(y, known + x), ends.min(), ends.max())
        own, null = (float(w @ excess(family, y, x)) for x in (f, known + best))
    else:
        return None
    return share_explained(own, null, w)


def share_explained(own: float, null: float, w: Array) -> float:
    return float(1 - own / null) if null > 1e-20 * w.sum() else np.nan
