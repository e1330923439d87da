"""Residuals of the usual types, for the training rows."""

from dataclasses import replace

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.assessment.deviance import excess, has_row_deviance
from gamboost.families.base import Family, Loss
from gamboost.families.binary import Binomial, as_counts
from gamboost.families.continuous import Gaussian, Location
from gamboost.families.counts import are_rates
from gamboost.families.laws import class_values, has_law, has_log_times, has_response_scale
from gamboost.families.lss.base import LSSFamily
from gamboost.families.positive import GammaReg
from gamboost.families.survival.cox import EVENT, STOP, PartialLikelihood
from gamboost.inference.distribution_inputs import DistributionInputs

TYPES = ["gradient", "response", "pearson", "deviance", "quantile"]


def available(loss: Loss) -> list[str]:
    family = loss.family
    if isinstance(loss, PartialLikelihood):
        return ["gradient", "response", "deviance", "quantile"]
    is_observed = not has_log_times(family)  # a censored time has no distance from its mean
    has_mean = has_response_scale(family) and loss.y.ndim == 1 and not isinstance(family, LSSFamily)
    each = {
        "gradient": True,
        "response": is_observed and (has_law(family) or has_mean),
        "pearson": is_observed and has_law(family),
        "deviance": has_law(family) and has_row_deviance(family),
        "quantile": has_law(family),
    }
    return [name for name, exists in each.items() if exists]


def residuals(
    type: str, loss: Loss, situation: DistributionInputs, rng: np.random.Generator
) -> Array:
    """A value for each row. For several classes, "response" and "pearson" have a column each."""
    if type not in (types := available(loss)):
        raise ValueError(f"{loss.family!r} has no {type} residuals, but these: {', '.join(types)}.")
    if isinstance(loss, PartialLikelihood):
        return _of_cox(type, loss, rng)
    if type == "quantile" and loss.family.takes_rates and are_rates(loss.y, loss.w):
        exposures = np.where(loss.w > 0, loss.w, 1)  # the law is that of the counts
        counted = replace(situation, known=loss.f[0][None] + np.log(exposures))
        return _quantile(np.rint(loss.y * exposures), counted, rng)
    if type == "quantile":
        return _quantile(loss.y, situation, rng)
    if type == "deviance":
        return _deviance(loss)
    difference, variance = _from_the_mean(loss, situation)
    return difference if type == "response" else (difference.T * np.sqrt(loss.w / variance.T)).T


def _predictor(loss: Loss) -> Array:
    return loss.f[0].reshape(-1, len(loss.w)).T if loss.family.per_class else loss.f[0]


def _dispersion(family: Family) -> float:
    """As in R's glm, Pearson's and the deviance residuals are not divided by it."""
    return 1 / family.nuisance[0] if isinstance(family, GammaReg) else 1.0


def _from_the_mean(loss: Loss, situation: DistributionInputs) -> tuple[Array, Array]:
    family, y = loss.family, loss.y
    if situation.levels:
        p, target = family.response(_predictor(loss)), family.mean_target(y)
        trials = as_counts(y).sum(axis=1) if isinstance(family, Binomial) else 1
        return np.nan_to_num(target - p), p * (1 - p) / trials
    if isinstance(family, Location) or not has_law(family):
        return y - family.response(loss.f[0]), np.ones(len(y))
    law = replace(situation, precisions=1.0).law  # the weights enter once, later
    return y - law.mean(), law.var() / _dispersion(family)


def _deviance(loss: Loss) -> Array:
    family, f = loss.family, _predictor(loss)
    deviance = excess(family, loss.y, f) * (1 if isinstance(family, Gaussian) else 2)
    signs = 1 if family.per_class else np.sign(loss.ngradient())
    return signs * np.sqrt(loss.w * deviance * _dispersion(family))


def _quantile(y: Array, situation: DistributionInputs, rng: np.random.Generator) -> Array:
    """Dunn and Smyth's (1996): random within the step of a discrete law, or past a censoring."""
    family, law, chance = situation.fit.structure.family, situation.law, rng.random(len(y))
    if has_log_times(family):
        time = np.exp(y[:, STOP])
        return _censored(law.cdf(time), law.sf(time), y[:, EVENT], chance)
    if situation.trials is not None:
        y = as_counts(y)[:, 0]
    elif situation.levels:
        indicators = as_counts(y)[:, ::-1] if isinstance(family, Binomial) else y
        y = class_values(situation.levels)[indicators.argmax(axis=1)]
    step = chance * np.exp(law.logpmf(y)) if hasattr(law, "logpmf") else 0
    return _normal(law.cdf(y) - step, law.sf(y) + step)


def _censored(below: Array, above: Array, event: Array, chance: Array) -> Array:
    beyond = above * chance * (1 - event)
    return _normal(below + beyond, above - beyond)


def _normal(below: Array, above: Array) -> Array:
    """From the smaller of the two tails, which has more digits."""
    smaller = np.maximum(np.minimum(below, above), np.finfo(float).tiny)
    return np.where(below < above, 1, -1) * scipy.special.ndtri(smaller)


def _of_cox(type: str, loss: PartialLikelihood, rng: np.random.Generator) -> Array:
    """On the response scale, the martingale residual: the events less those expected."""
    event, expected = loss.y[:, EVENT], loss.expected()
    if type == "quantile":
        return _censored(-np.expm1(-expected), np.exp(-expected), event, rng.random(len(event)))
    deviance = 2 * np.maximum(expected - event - scipy.special.xlogy(event, expected), 0)
    martingale = event - expected
    return martingale if type == "response" else np.sign(martingale) * np.sqrt(loss.w * deviance)
