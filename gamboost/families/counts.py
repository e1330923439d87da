"""Counts, with a log link."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from gamboost.errors import warn
from gamboost.families.family import (
    Encoded,
    Evaluation,
    Family,
    Joint,
    Objective,
    log_mean,
    require,
)
from gamboost.families.scaled import Scaled
from gamboost.frame.columns import Column, as_numbers
from gamboost.linalg.native import Array


def _counts(column: Column, name: str) -> Encoded:
    y = as_numbers(column, name)
    require(y >= 0, y, name, "counts, which are not negative")
    if not y.any():
        raise ValueError(f"The response {name!r} is 0 in every row, so there is nothing to fit.")
    if fractional := np.count_nonzero(y % 1):
        warn(f"The response {name!r} should hold counts, but {fractional} value(s) are not whole.")
    return y, ()


@dataclass(frozen=True)
class Poisson(Family):
    """The Poisson log-likelihood. Give an exposure as `offset(log(exposure))`.

    Examples
    --------
    >>> birds = gb.datasets.load("forest_birds")
    >>> model = gb.gamboost("SG5 ~ GST + DBH", birds, family=gb.Poisson())
    """

    is_likelihood: ClassVar[bool] = True

    @property
    def link_scale(self) -> str:
        return "log"

    def encode(self, column: Column, name: str) -> Encoded:
        return _counts(column, name)

    def offset(self, y: Array, w: Array) -> float:
        return log_mean(y, w)

    def response(self, f: Array) -> Array:
        return np.exp(f)

    def curvature(self, f: Array) -> Array:
        return np.exp(f)

    def objective(self, y: Array, w: Array) -> Objective:
        return _Poisson(self, y, w)


class _Poisson(Joint):
    def __init__(self, family: Poisson, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._log_factorial = scipy.special.gammaln(y + 1)

    def evaluate(self, f: Array, nuisance: Array) -> Evaluation:
        mean = np.exp(f)
        return self.y - mean, float(self.w @ (mean - self.y * f + self._log_factorial)), nuisance


@dataclass(frozen=True)
class NBinomial(Scaled):
    """The negative binomial log-likelihood, with mean μ and variance μ + μ²/σ.

    σ is estimated within `nuirange`, and reported by `Model.nuisance`.

    Examples
    --------
    >>> birds = gb.datasets.load("forest_birds")
    >>> model = gb.gamboost("SG5 ~ GST + DBH", birds, family=gb.NBinomial())
    """

    def encode(self, column: Column, name: str) -> Encoded:
        return _counts(column, name)

    def loss_at(self, y: Array, f: Array, sigma: float) -> Array:
        log_ratio = f - np.log(sigma)
        constant = (
            scipy.special.gammaln(sigma)
            + scipy.special.gammaln(y + 1)
            - scipy.special.gammaln(y + sigma)
        )
        return constant - y * log_ratio + (sigma + y) * np.logaddexp(0, log_ratio)

    def ngradient_at(self, y: Array, f: Array, sigma: float) -> Array:
        mean = np.exp(f)
        return sigma * (y - mean) / (mean + sigma)

    def sigma_slope(self, y: Array, f: Array, sigma: float) -> Array:
        mean = np.exp(f)
        ranks = scipy.special.digamma(sigma) - scipy.special.digamma(y + sigma)
        return ranks + np.log1p(mean / sigma) + (y - mean) / (mean + sigma)


@dataclass(frozen=True)
class Hurdle(NBinomial):
    """The negative binomial truncated at zero, for the positive part of a hurdle model.

    Before truncation the mean is μ, which is the response scale, and the variance μ + σμ².

    Examples
    --------
    >>> birds = gb.datasets.load("forest_birds").query("SG5 > 0")
    >>> model = gb.gamboost("SG5 ~ GST + DBH", birds, family=gb.Hurdle())
    """

    def encode(self, column: Column, name: str) -> Encoded:
        y, levels = super().encode(column, name)
        require(y > 0, y, name, "positive for Hurdle (model the zeros with Binomial)")
        return y, levels

    def loss_at(self, y: Array, f: Array, sigma: float) -> Array:
        log_zero = -np.log1p(sigma * np.exp(f)) / sigma
        return super().loss_at(y, f, 1 / sigma) + np.log(-np.expm1(log_zero))

    def ngradient_at(self, y: Array, f: Array, sigma: float) -> Array:
        mean = np.exp(f)
        truncation = _odds_of_zero(mean, sigma) * mean / (1 + sigma * mean)
        return super().ngradient_at(y, f, 1 / sigma) - truncation

    def sigma_slope(self, y: Array, f: Array, sigma: float) -> Array:
        mean = np.exp(f)
        zero_slope = sigma * mean / (1 + sigma * mean) - np.log1p(sigma * mean)
        return _odds_of_zero(mean, sigma) * zero_slope - super().sigma_slope(y, f, 1 / sigma)


def _odds_of_zero(mean: Array, sigma: float) -> Array:
    return 1 / np.expm1(np.minimum(np.log1p(sigma * mean) / sigma, 700))
