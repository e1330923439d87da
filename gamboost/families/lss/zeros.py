"""Zeros that have a probability of their own, apart from the size of the positive values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import built_in
from gamboost.families.distributions import ByInversion, Frozen
from gamboost.families.lss.base import BuiltInLSS, by_column, little_noise
from gamboost.families.lss.continuous import GammaLSS
from gamboost.families.nuisance import log_mean
from gamboost.jit.compile import inlined
from gamboost.jit.math import Real, expit, softplus, where
from gamboost.linalg.minimise import minimise

_gamma_row = GammaLSS.row


def log_odds_of_zero(y: Array, w: Array) -> float:
    return float(np.log((w @ (y == 0) or 0.5) / (w @ (y > 0) or 0.5)))


class ZerosApart(BuiltInLSS):
    """The third predictor is the logit of a zero."""

    exposed_predictors = (2,)

    def beside_exposure(self, y: Array, w: Array, known: Array, k: int) -> tuple[float, float]:
        """By a logistic regression of the zeros, since they may follow the exposure or ignore it.

        A standard normal prior around the factor −1, that of geometric counts, serves exposures
        that hardly vary. Half a row of each kind keeps the constant finite.
        """
        level = float(np.average(known, weights=w))
        x = np.column_stack([np.ones(len(y) + 1), np.append(known - level, 0)])
        zeros, w = np.append(y == 0, 0.5), np.append(w, 1)

        def risk(b: Array) -> float:
            return float(w @ (np.logaddexp(0, x @ b) - zeros * (x @ b)) + (b[1] + 1) ** 2 / 2)

        def slopes(b: Array) -> Array:
            return (w * (scipy.special.expit(x @ b) - zeros)) @ x + [0, b[1] + 1]

        constant, factor = minimise(risk, slopes, np.array([0.0, -1.0]), [(-50, 50)] * 2)
        return float(constant - factor * level), float(factor)


@built_in
class ZAGALSS(ZerosApart):
    """Zero with the probability `nu`, and otherwise a gamma amount, as gamlss's ZAGA.

    The amounts have the mean `mu` and the standard deviation `sigma` · mu.
    An offset is shared between `mu` and `nu`, so that the mean follows an exposure once.

    >>> model = gb.gamboostLSS("I(SG5 * AOT) ~ GST + DBH", forest_birds, gb.ZAGALSS())
    >>> model.predict(forest_birds.head(1), type="response").round(1).to_dict("records")
    [{'mu': 211.2, 'sigma': 0.8, 'nu': 0.2}]
    """

    links: ClassVar = {"mu": "log", "sigma": "log", "nu": "logit"}
    searched = ("sigma",)

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"positive or 0": y >= 0}

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        if len(np.unique(y[w * y > 0])) < 2:
            raise ValueError("ZAGALSS() needs positive values that differ. Try Binomial().")
        return log_mean(y, w * (y > 0)), 0.0, log_odds_of_zero(y, w)

    def first_exposure(self, y: Array, w: Array, factors: Sequence[float]) -> float:
        """The amounts take what the chance of a positive value leaves of an elasticity of 1."""
        return float(np.clip(1 + factors[2] * np.average(y == 0, weights=w), 0, 1))

    def narrowest(self, y: Array, w: Array) -> tuple[Array, int]:
        positive = w * (y > 0)
        return np.log(little_noise(y, positive)) - log_mean(y, positive), -1

    @staticmethod
    @inlined
    def row(y: Real, log_mu: Real, log_sigma: Real, logit: Real) -> tuple[Real, Real, Real, Real]:
        loss, of_mu, of_shape = _gamma_row(where(y > 0, y, 1.0), log_mu, -2 * log_sigma)
        return (
            where(y > 0, softplus(logit) + loss, softplus(-logit)),
            where(y > 0, of_mu, 0.0),
            where(y > 0, -2 * of_shape, 0.0),
            where(y > 0, -expit(logit), expit(-logit)),
        )

    def fisher(self, y: Array, f: Array) -> Array:
        of_mu, of_shape = expit(-f[:, 2]) * GammaLSS().fisher(y, _by_shape(f)).T
        return by_column(of_mu, 4 * of_shape, expit(-f[:, 2]) * expit(f[:, 2]))

    def distribution(self, f: Array) -> Frozen:
        return _ZeroAdjusted(GammaLSS().distribution(_by_shape(f)), expit(-f[:, 2]))


def _by_shape(f: Array) -> Array:
    """The predictors of `GammaLSS`."""
    return f[:, :2] * [1, -2]


@dataclass(frozen=True)
class _ZeroAdjusted(ByInversion):
    """`logpmf` gives the mass at 0, and so does `logpdf` there."""

    amounts: Frozen
    positive: Array  # their probability

    def mean(self) -> Array:
        return self.positive * self.amounts.mean()

    def var(self) -> Array:
        return self.positive * (self.amounts.var() + (1 - self.positive) * self.amounts.mean() ** 2)

    def cdf(self, x: Array, /) -> Array:
        return (x >= 0) * (1 - self.positive + self.positive * self.amounts.cdf(x))

    def sf(self, x: Array, /) -> Array:
        return np.where(x < 0, 1, self.positive * self.amounts.sf(x))

    def ppf(self, q: Array, /) -> Array:
        return self.amounts.isf(np.minimum((1 - q) / self.positive, 1))

    def logpmf(self, x: Array, /) -> Array:
        return np.where(x == 0, np.log1p(-self.positive), -np.inf)

    def logpdf(self, x: Array, /) -> Array:
        return np.where(x > 0, np.log(self.positive) + self.amounts.logpdf(x), self.logpmf(x))
