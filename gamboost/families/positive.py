"""Continuous responses on a restricted range: positive amounts, and proportions."""

from dataclasses import InitVar

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import Encoded, Family, built_in, has_own_loss, require
from gamboost.families.minimise import minimise
from gamboost.families.scaled import Scaled
from gamboost.frame.columns import Column, as_numbers


@built_in
class GammaReg(Scaled):
    """The gamma log-likelihood with a log link. The shape σ is estimated.

    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.GammaReg())
    >>> model.predict(bodyfat.head(2), type="response").round(1).tolist()
    [40.6, 41.9]
    """

    has_scale = True

    def encode(self, column: Column, name: str) -> Encoded:
        y = as_numbers(column, name)
        require(y > 0, y, name, "positive for GammaReg()")
        return y, ()

    def mean_target(self, y: Array) -> Array:
        return y

    def loss(self, y: Array, f: Array) -> Array:
        sigma = self._sigma
        return scipy.special.gammaln(sigma) + sigma * (y * np.exp(-f) + f - np.log(y * sigma))

    def ngradient(self, y: Array, f: Array) -> Array:
        return self._sigma * (y * np.exp(-f) - 1)

    def fisher(self, y: Array, f: Array) -> Array:
        return np.full(len(f), self._sigma)

    def sigma_slope(self, y: Array, f: Array, sigma: float) -> Array:
        return scipy.special.digamma(sigma) + y * np.exp(-f) + f - np.log(y * sigma) - 1

    def log_likelihood(self, y: Array, w: Array, risk: float) -> float:
        """With the constant log y, which the loss leaves out as mboost's does."""
        return float(-risk - w @ np.log(y))


@built_in
class RCG(Family):
    """The ratio of correlated gammas (Weinhold et al. 2016), for proportions inside (0, 1).

    The mean falls as the predictor rises. The nuisance parameters are the shape α and the
    correlation ρ. As in mboost, `nuirange` and `offrange` have no effect.

    >>> model = gb.gamboost("I(DEXfat / 100) ~ hipcirc", bodyfat, family=gb.RCG(), mstop=20)
    >>> model.predict(bodyfat.head(2), type="response").round(2).tolist()
    [0.39, 0.42]
    """

    nuirange: InitVar[object] = None
    offrange: InitVar[object] = None
    is_likelihood = has_scale = True
    nuisance = np.array([1.0, 0.2])

    @property
    def bounds(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """Of α and of ρ. The spread falls as α or 1/(1 − ρ) rises."""
        largest = self.conventions.largest_nuisance
        return (0.001, largest), (0.001, 1 - 1 / largest)

    def encode(self, column: Column, name: str) -> Encoded:
        y = as_numbers(column, name)
        require((y > 0) & (y < 1), y, name, "strictly between 0 and 1 for RCG()")
        return y, ()

    def offset(self, y: Array, w: Array) -> float:
        return 0.0

    def response(self, f: Array) -> Array:
        return self.moment(f, 1)

    def moment(self, f: Array, power: int) -> Array:
        moment, odds = np.zeros(len(f)), np.exp(np.clip(f, -350, 350))
        nodes, masses = self._nodes()
        for factor, mass in zip(np.exp(np.clip(-nodes, -350, 350)), masses, strict=True):
            share = 1 / (1 + factor * odds)
            moment += mass * (share if power == 1 else share**power)
        return moment

    def _nodes(self) -> tuple[Array, Array]:
        """t = logit(y) + f has a law that is free of f. These points suit any of its widths."""
        x = np.linspace(-16, 16, 1601)
        t = 0.01 * np.sinh(x)
        log_density = -_loss(_log_spread(t), *self.nuisance)
        mass = np.cosh(x) * np.exp(log_density - log_density.max())
        mass /= mass.sum()
        return t[mass > 1e-16], mass[mass > 1e-16]

    def loss(self, y: Array, f: Array) -> Array:
        return _loss(_log_spread(scipy.special.logit(y) + f), *self.nuisance) + np.log(y * (1 - y))

    def ngradient(self, y: Array, f: Array) -> Array:
        (alpha, rho), v = self.nuisance, scipy.special.expit(scipy.special.logit(y) + f)
        pull = 4 * rho * v * (1 - v)
        return (1 - 2 * v) * (alpha + (alpha + 0.5) * pull / (1 - pull))

    def fisher(self, y: Array, f: Array) -> Array:
        t, mass = self._nodes()
        return np.full(len(f), mass @ self.ngradient(np.full(len(t), 0.5), t) ** 2)

    def first_nuisance(self, y: Array) -> Array:
        return RCG.nuisance

    def mean_target(self, y: Array) -> Array:
        return y

    def nuisance_doubt(self) -> str:
        (alpha, rho), (alphas, rhos) = self.nuisance, self.bounds
        if alphas[0] < alpha < alphas[1] and rho < rhos[1]:  # ρ near 0 is just the beta law
            return ""
        return (
            f"A nuisance parameter of RCG() lies on its bound: alpha = {alpha:g}, rho = {rho:g}. "
            "The shares' spread does not suit it. Try Gaussian() on qlogis() of the response."
        )

    def best_nuisance(self, y: Array, f: Array, w: Array) -> Array:
        log_spread, bounds = _log_spread(scipy.special.logit(y) + f), self.bounds
        spread, digamma, start = 4 * np.exp(log_spread), scipy.special.digamma, self.nuisance

        def slopes(nuisance: Array) -> Array:
            alpha, rho = nuisance
            constant = 2 * (digamma(alpha) - digamma(2 * alpha)) - np.log1p(-rho)
            by_alpha = constant + np.log1p(-rho * spread) - log_spread
            by_rho = alpha / (1 - rho) - (alpha + 0.5) * spread / (1 - rho * spread)
            return np.array([w @ by_alpha, w @ by_rho])

        if has_own_loss(self):
            return minimise(lambda x: w @ self.with_nuisance(x).loss(y, f), None, start, bounds)
        return minimise(lambda x: w @ _loss(log_spread, *x), slopes, start, bounds)


def _log_spread(t: Array) -> Array:
    """log v(1 − v), for v = logistic(t)."""
    return -np.logaddexp(0, t) - np.logaddexp(0, -t)


def _loss(log_spread: Array, alpha: float, rho: float) -> Array:
    """The negative log density of t = logit(y) + f."""
    constant = scipy.special.betaln(alpha, alpha) - alpha * np.log1p(-rho)
    return constant - alpha * log_spread + (alpha + 0.5) * np.log1p(-4 * rho * np.exp(log_spread))
