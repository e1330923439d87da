"""Deviance: by how much a loss exceeds the least that any predictor could attain."""

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import Family, has_distribution, has_own_loss
from gamboost.families.survival.cox import PartialLikelihood
from gamboost.linalg.minimise import falling_root


def has_row_deviance(family: Family) -> bool:
    """With a predictor for the scale, a likelihood has no maximum."""
    is_known = has_distribution(family) or not has_own_loss(family)
    return is_known and not (family.on_pairs or family.has_several_predictors)


def explained(family: Family, y: Array, w: Array, f: Array, known: Array) -> float | None:
    """The share of the deviance of the best constant, which stands beside the offset `known`."""
    if family.has_baseline and isinstance(loss := family.bind(y, w), PartialLikelihood):
        least = loss.least_risk()
        own, null = (loss.at((x,), family.nuisance).risk - least for x in (f, known))
    elif has_row_deviance(family):
        level = np.mean(f - known)
        ends = level + family.reach(y, known + level) * np.r_[-1, 1]
        best = falling_root(lambda x: w @ family.ngradient(y, known + x), *ends)
        own, null = (float(w @ family.deviance(y, x)) for x in (f, known + best))
    else:
        return None
    return share_explained(own, null, w)


def share_explained(own: float, null: float, w: Array) -> float:
    return float(1 - own / null) if null > 1e-20 * w.sum() else np.nan
