"""Continuous responses on a restricted range: positive amounts, and proportions."""

from dataclasses import InitVar, dataclass
from typing import Any, ClassVar

import numpy as np
import scipy

from gamboost.families.family import Encoded, Family, Objective, require
from gamboost.families.roots import minimum
from gamboost.families.scaled import Scaled
from gamboost.frame.columns import Column, as_numbers
from gamboost.linalg.native import Array


@dataclass(frozen=True)
class GammaReg(Scaled):
    """The gamma log-likelihood with a log link. The shape σ is estimated within `nuirange`.

    Examples
    --------
    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.GammaReg())
    """

    def encode(self, column: Column, name: str) -> Encoded:
        y = as_numbers(column, name)
        require(y > 0, y, name, "positive")
        return y, ()

    def loss_at(self, y: Array, f: Array, sigma: float) -> Array:
        return scipy.special.gammaln(sigma) + sigma * (y * np.exp(-f) + f - np.log(y * sigma))

    def ngradient_at(self, y: Array, f: Array, sigma: float) -> Array:
        return sigma * (y * np.exp(-f) - 1)

    def sigma_slope(self, y: Array, f: Array, sigma: float) -> Array:
        return scipy.special.digamma(sigma) + y * np.exp(-f) + f - np.log(y * sigma) - 1

    def log_likelihood(self, y: Array, w: Array, risk: float) -> float:
        """With the constant log y, which the loss leaves out as mboost's does."""
        return float(-risk - w @ np.log(y))


@dataclass(frozen=True)
class RCG(Family):
    """The ratio of correlated gammas (Weinhold et al. 2016), for proportions inside (0, 1).

    The mean falls as the predictor rises. The nuisance parameters are the shape α and the
    correlation ρ. As in mboost, `nuirange` and `offrange` have no effect.

    Examples
    --------
    >>> model = gb.gamboost("I(DEXfat / 100) ~ hipcirc", bodyfat, family=gb.RCG(), mstop=20)
    """

    nuirange: InitVar[Any] = None
    offrange: InitVar[Any] = None
    is_likelihood: ClassVar[bool] = True

    def encode(self, column: Column, name: str) -> Encoded:
        y = as_numbers(column, name)
        require((y > 0) & (y < 1), y, name, "strictly between 0 and 1")
        return y, ()

    def offset(self, y: Array, w: Array) -> float:
        return 0.0

    def objective(self, y: Array, w: Array) -> Objective:
        return _CorrelatedGammas(self, y, w)

    def expectation(self, f: Array, nuisance: Array) -> Array:
        """t = logit(y) + f has a law that is free of f. The nodes suit any of its widths."""
        alpha, rho = nuisance
        x = np.linspace(-16, 16, 1601)
        t = 0.01 * np.sinh(x)
        log_spread = -np.logaddexp(0, t) - np.logaddexp(0, -t)
        log_density = alpha * log_spread - (alpha + 0.5) * np.log1p(-4 * rho * np.exp(log_spread))
        mass = np.cosh(x) * np.exp(log_density - log_density.max())
        mass /= mass.sum()
        mean = np.zeros(len(f))
        for node in np.flatnonzero(mass > 1e-16):
            mean += mass[node] * scipy.special.expit(t[node] - f)
        return mean


class _CorrelatedGammas(Objective):
    """In terms of v = logistic(logit(y) + f), the density is that of v times dv/dy."""

    def __init__(self, family: RCG, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._logit, self._constant = np.log(y / (1 - y)), w @ np.log(y * (1 - y))

    def first_nuisance(self) -> Array:
        return np.array([1.0, 0.2])

    def _risk_and_slopes(self, f: Array, nuisance: Array) -> tuple[float, Array]:
        (alpha, rho), total, t = nuisance, self.w.sum(), self._logit + f
        log_spread = -np.logaddexp(0, t) - np.logaddexp(0, -t)  # of v(1 − v)
        spread = 4 * np.exp(log_spread)
        log_rest = self.w @ np.log1p(-rho * spread)
        per_alpha = log_rest - self.w @ log_spread - total * np.log1p(-rho)
        normaliser = total * (2 * scipy.special.gammaln(alpha) - scipy.special.gammaln(2 * alpha))
        risk = normaliser + alpha * per_alpha + log_rest / 2 + self._constant
        by_alpha = (
            2 * total * (scipy.special.digamma(alpha) - scipy.special.digamma(2 * alpha))
            + per_alpha
        )
        by_rho = total * alpha / (1 - rho) - (alpha + 0.5) * self.w @ (spread / (1 - rho * spread))
        return float(risk), np.array([by_alpha, by_rho])

    def risk(self, f: Array, nuisance: Array) -> float:
        return self._risk_and_slopes(f, nuisance)[0]

    def gradient(self, f: Array, nuisance: Array) -> Array:
        (alpha, rho), v = nuisance, scipy.special.expit(self._logit + f)
        pull = 4 * rho * v * (1 - v)
        return (1 - 2 * v) * (alpha + (alpha + 0.5) * pull / (1 - pull))

    def best_nuisance(self, f: Array, nuisance: Array) -> Array:
        bounds = [(0.001, 100), (0.001, 0.99)]
        return minimum(lambda x: self._risk_and_slopes(f, x), nuisance, bounds)
