"""Residuals of the usual types, for the training rows."""

from functools import partial

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.effects.partial.residuals import WorkingResiduals
from gamboost.families.base import (
    Family,
    RowContext,
    has_distribution,
    has_information,
    has_response_scale,
    has_row_deviance,
    user_wrote,
)
from gamboost.families.continuous import Location
from gamboost.families.distributions import Frozen, marginals
from gamboost.families.likelihood import expected, scores
from gamboost.families.loss import Loss
from gamboost.families.quantiles import Quantiles
from gamboost.families.responses import EVENT, Censoring
from gamboost.families.survival.cox import PartialLikelihood
from gamboost.linalg.minimise import minimise_scalar

TYPES = ["gradient", "response", "pearson", "deviance", "quantile"]


def available(loss: Loss) -> list[str]:
    """The types that this loss has."""
    family, is_known = loss.family, has_distribution(loss.family)
    if isinstance(loss, PartialLikelihood):
        return ["gradient", "response", "deviance", "quantile"]
    is_observed = family.censoring(loss.y) is None  # or else it has no distance from its mean
    has_mean = has_response_scale(family) and loss.y.ndim == len(loss.f) == 1
    each = {
        "gradient": True,
        "response": is_observed and (is_known or has_mean),
        "pearson": is_observed and is_known,
        "deviance": is_known and has_row_deviance(family),
        "quantile": is_known,
    }
    return [name for name, exists in each.items() if exists]


def residuals(type: str, loss: Loss, context: RowContext, rng: np.random.Generator) -> Array:
    """A value for each row, or for each of its classes or of the response's columns."""
    if type not in (types := available(loss)):
        raise ValueError(f"{loss.family!r} has no {type} residuals, but these: {', '.join(types)}.")
    if isinstance(loss, PartialLikelihood):
        return _of_cox(type, loss, rng)
    family, y, f, w = loss.family, loss.y, loss.table, loss.w
    if type == "quantile" and family.are_rates(y, w):
        exposures = np.where(w > 0, w, 1)  # the distribution is that of the counts
        y, f = np.rint(y * exposures), f + np.log(exposures)
    if type == "quantile":
        return _quantile(family.with_row_context(context), y, f, rng)
    if type == "deviance":
        may_fall = user_wrote(family, "response") and y.ndim == 1 and not context.levels
        way = y - family.response(f) if may_fall else loss.ngradient()
        signs = 1 if family.per_class else np.sign(way)
        return signs * np.sqrt(w * family.unit_deviance(y, f))
    difference, variance = _from_the_mean(family, y, f)
    return difference if type == "response" else (difference.T * np.sqrt(w / variance.T)).T


def working_residuals(loss: Loss) -> list[WorkingResiduals]:
    """For each predictor: the score over the information, as in a GLM, or else y − f."""
    family = loss.family
    if family.per_class:
        raise ValueError("Several classes have no partial residuals. Use evaluate().plot().")
    if isinstance(family, Location | Quantiles):
        each = family.each if isinstance(family, Quantiles) else [family]
        return [
            WorkingResiduals(loss.y - f, loss.w, partial(_best_constant, own))
            for own, f in zip(each, loss.f, strict=True)
        ]
    if isinstance(loss, PartialLikelihood):
        information = (loss.w * loss.expected())[None]
    elif has_information(family):
        information = expected(loss)
    else:
        raise ValueError(f"{family!r} has no likelihood, and so no partial residuals.")
    values = scores(loss) / np.where(information > 0, information, np.nan)
    return list(map(WorkingResiduals, values, information))


def _best_constant(family: Family, y: Array, w: Array) -> float:
    return minimise_scalar(family.constant_slope(y, w), float(np.median(y)), float(np.std(y)) or 1)


def _from_the_mean(family: Family, y: Array, f: Array) -> tuple[Array, Array]:
    """Returns the response less its mean, and its variance at the weight 1."""
    if (counts := family.counts_by_class(y)) is None:
        mean, variance = family.mean_and_variance_at(f)
        return family.observed_values(y) - mean, variance
    variance = family.share_variance(f, counts.sum(axis=1))
    return np.nan_to_num(family.mean_target(y) - family.probability(f)), variance


def _quantile(family: Family, y: Array, f: Array, rng: np.random.Generator) -> Array:
    """Dunn and Smyth's (1996): random within the step of a discrete cdf, or what is censored."""
    if known := family.censoring(y):
        return _within(family.distribution(f), known, rng.random(len(y)))

    def of_column(distribution: Frozen, x: Array) -> Array:
        below, above, chance = distribution.cdf(x), distribution.sf(x), rng.random(len(x))
        step = chance * np.exp(distribution.logpmf(x)) if hasattr(distribution, "logpmf") else 0
        return _normal(below - step, above + step)

    columns = np.atleast_2d(family.observed_values(y).T)
    each = list(map(of_column, marginals(family.distribution(f)), columns))
    return np.transpose(each) if len(each) > 1 else each[0]


def _within(distribution: Frozen, known: Censoring, chance: Array) -> Array:
    """A draw between each row's ends, in its distribution given that it lies above the start."""
    (below, upto, before), (above, beyond, entered) = (
        [tail(x) for x in known] for tail in (distribution.cdf, distribution.sf)
    )
    step = chance * np.where(upto < above, upto - below, above - beyond)
    above = (above - step) / entered
    return _normal(np.where(before < 0.5, (below - before + step) / entered, 1 - above), above)


def _normal(below: Array, above: Array) -> Array:
    """From the smaller of the two tails, which has more digits."""
    smaller = np.maximum(np.minimum(below, above), np.finfo(float).tiny)
    return np.where(below < above, 1, -1) * scipy.special.ndtri(smaller)


def _of_cox(type: str, loss: PartialLikelihood, rng: np.random.Generator) -> Array:
    """On the response scale, the martingale residual: the events less those expected."""
    event, due = loss.y[:, EVENT], loss.expected()
    if type == "quantile":
        known = Censoring.on_the_right(due, event)
        return _within(scipy.stats.expon(), known, rng.random(len(event)))
    deviance = 2 * np.maximum(due - event - scipy.special.xlogy(event, due), 0)
    martingale = event - due
    return martingale if type == "response" else np.sign(martingale) * np.sqrt(loss.w * deviance)
