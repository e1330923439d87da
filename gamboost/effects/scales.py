"""What a band can be for: the predictors themselves, or a function of all of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import Family, has_distribution, has_response_scale
from gamboost.families.likelihood import as_table
from gamboost.families.lss.base import Parameter

_RATIOS = {
    "logit": "odds ratio", "half-logit": "odds ratio", "log-hazard": "hazard ratio",
    "cloglog": "hazard ratio", "log-time": "time ratio", "log": "ratio",
}  # fmt: skip


class Scale(NamedTuple):
    """`of` maps a family and its layers × points to outputs × points, which have no bounds.

    An interval is symmetric there. `back` takes its ends to the scale that is shown.
    """

    of: Callable[[Family, Array], Array] | None = None  # None for the layers as they are
    back: Callable[[Array], Array] = np.asarray

    def shown(self, family: Family, layers: Array) -> Array:
        return self.back(self.of(family, layers) if self.of else layers)


def scale_of(family: Family, type: str) -> Scale:
    """For "link", "ratio", "response" or "mean"."""
    if type == "link":
        return Scale()
    if type == "ratio":
        return Scale(None, ratios)
    if family.responds_by_class:
        return Scale(lambda *x: _logits(response_mean(*x)), scipy.special.expit)
    if type == "response" or (
        family.counts_trials is not None and not family.has_several_predictors
    ):
        return Scale(None, lambda f: np.asarray(family.response(f[0]), float)[None])
    if family.mean_link == "logit":
        return Scale(lambda *x: _logits(response_mean(*x)), scipy.special.expit)
    if family.mean_link == "log":
        return Scale(lambda *x: np.log(response_mean(*x)), np.exp)
    return Scale(response_mean)


def has_ratio(family: Family) -> bool:
    """Is a difference of the predictor the logarithm of a ratio?"""
    return _link(family) in _RATIOS


def _link(family: Family) -> str:
    return family.link if isinstance(family, Parameter) else family.link_scale


def ratio_of(family: Family) -> tuple[str, float]:
    """The name of its ratios, and the factor that makes a difference of f their logarithm."""
    if (link := _link(family)) not in _RATIOS:
        whose = f"the parameter {family.name!r}" if isinstance(family, Parameter) else repr(family)
        raise ValueError(
            f"A ratio needs a log or logit scale, unlike that of {whose}. "
            'Use type="link" or "response".'
        )
    name = "rate ratio" if link == "log" and family.are_counts else _RATIOS[link]
    of = f" of {family.name}" if isinstance(family, Parameter) else ""
    return name + of, 1.0 + (link == "half-logit")


def ratios(logarithms: Array) -> Array:
    """Neither 0 nor infinite, which a logarithmic axis could not show."""
    return np.exp(np.clip(logarithms, -700, 700))


def response_mean(family: Family, layers: Array) -> Array:
    """The response's mean as one row or, of several classes, a row for each probability."""
    f = as_table(family, layers)
    if family.responds_by_class:
        return family.response(f).T
    if (
        family.has_baseline
        or family.is_separable
        or not (has_distribution(family) or has_response_scale(family))
    ):
        raise ValueError(f"{family!r} does not say what the response's mean is.")
    if family.response_columns > 1:
        raise ValueError("A response of several columns has several means. Use distribution().")
    if family.counts_trials is not None or not has_distribution(family):
        return np.atleast_2d(np.asarray(family.response(f), float).T)[:1]
    return family.mean_and_variance_at(f)[0][None]


def _logits(p: Array) -> Array:
    return scipy.special.logit(np.clip(p, 1e-300, 1 - 1e-15))
