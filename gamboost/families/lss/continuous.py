"""Location, scale and shape of a continuous response."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import Encoded, built_in
from gamboost.families.distributions import Frozen
from gamboost.families.gamma_ratios import digamma_gap, log_gamma_gap
from gamboost.families.lss.base import (
    BuiltInLSS,
    by_column,
    little_noise,
    mean_and_variance,
)
from gamboost.families.lss.survival import CensorableLSS
from gamboost.families.responses import require_variation
from gamboost.families.survival.parametric import Lognormal
from gamboost.frame.columns import Column
from gamboost.jit.compile import inlined
from gamboost.jit.math import (
    Real,
    digamma,
    exp,
    expit,
    log,
    log1p,
    log_gamma,
    maximum,
    minimum,
    trigamma,
)
from gamboost.jit.rows import Pair, Triple
from gamboost.linalg.quantiles import weighted_median

LOG_ROOT_2PI = np.log(2 * np.pi) / 2


class _Continuous(BuiltInLSS):
    has_scale = True

    def encode(self, column: Column, name: str) -> Encoded:
        y, levels = super().encode(column, name)
        if not np.ptp(y):
            raise ValueError(f"The response {name!r} is constant, so it has no scale to fit.")
        return y, levels

    def starting_values(
        self, y: Array, w: Array, given: Sequence[float | None], known: Array | None,
        fisher: bool, plain: bool,
    ) -> list[float]:  # fmt: skip
        require_variation(y, w)
        return super().starting_values(y, w, given, known, fisher, plain)

    def narrowest(self, y: Array, w: Array) -> tuple[Array, int]:
        least = np.log(little_noise(y, w))
        if self.links["mu"] == "identity":
            return least, -1
        return 2 * (np.log(np.average(y, weights=w)) - least), 1  # a precision, not a scale


@built_in
class GaussianLSS(CensorableLSS, _Continuous):
    """The normal distribution, with the mean `mu` and the standard deviation `sigma`.

    With any form of `Surv()` as the response it is a Tobit model, whose values may have any sign.
    Predictions are then those of the uncensored variable.

    >>> model = gb.gamboostLSS("DEXfat ~ hipcirc", bodyfat, gb.GaussianLSS())
    >>> model.predict(bodyfat.head(1), type="response").round(1).to_dict("records")
    [{'mu': 38.8, 'sigma': 3.5}]
    """

    likelihoods = Lognormal.likelihoods

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        mean, variance = mean_and_variance(y, w)
        return mean, np.log(variance) / 2

    @staticmethod
    @inlined
    def row(y: Real, mu: Real, log_sigma: Real) -> Triple:
        pull = (y - mu) * exp(-2 * log_sigma)
        square = pull * (y - mu)
        return LOG_ROOT_2PI + log_sigma + square / 2, pull, square - 1

    def fisher(self, y: Array, f: Array) -> Array:
        return by_column(np.exp(-2 * f[:, 1]), 2) if y.ndim == 1 else super().fisher(y, f)

    def distribution(self, f: Array) -> Frozen:
        mu, sigma = self.response(f).T
        return scipy.stats.norm(mu, sigma / np.sqrt(self.row_context.precisions))


@built_in
class StudentTLSS(_Continuous):
    """Student's t, with the location `mu`, the scale `sigma` and the degrees of freedom `df`.

    >>> gb.gamboostLSS("DEXfat ~ hipcirc", bodyfat, gb.StudentTLSS()).parameters
    ['mu', 'sigma', 'df']
    """

    links: ClassVar = {"mu": "identity", "sigma": "log", "df": "log"}
    searched = ("mu", "sigma", "df")
    may_vanish = ("df",)

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        _, variance = mean_and_variance(y, w)
        return weighted_median(y, w), np.log(variance) / 2 if unit_free else 0.0, np.log(4)

    @staticmethod
    @inlined
    def row(y: Real, mu: Real, log_sigma: Real, log_df: Real) -> tuple[Real, Real, Real, Real]:
        z, d = (y - mu) * exp(-log_sigma), exp(log_df)
        distance, pull = log1p(z * z / d), z * (d + 1) / (d + z * z)
        loss = LOG_ROOT_2PI + log_sigma - log_gamma_gap(0.5, d / 2) + (d + 1) / 2 * distance
        tails = digamma_gap(0.5, d / 2) + log1p(1 / d) - distance
        return loss, pull * exp(-log_sigma), pull * z - 1, (d * tails + pull * z - 1) / 2

    def fisher(self, y: Array, f: Array) -> Array:
        _, sigma, d = self.response(f).T
        gap = (trigamma(d / 2) - trigamma((d + 1) / 2)) / 4 - (d + 5) / (2 * d * (d + 1) * (d + 3))
        of_df = np.where(d < 1000, d**2 * gap, 3.5 / d**2)  # the difference loses its digits
        return by_column((d + 1) / (d + 3) / sigma**2, 2 * d / (d + 3), of_df)

    def distribution(self, f: Array) -> Frozen:
        mu, sigma, d = self.response(f).T
        return scipy.stats.t(d, mu, sigma / np.sqrt(self.row_context.precisions))


@built_in
class GammaLSS(_Continuous):
    """The gamma distribution, with the mean `mu`, the *shape* `sigma` and the variance mu²/sigma.

    >>> model = gb.gamboostLSS("DEXfat ~ hipcirc", bodyfat, gb.GammaLSS())
    >>> model.predict(bodyfat.head(2), type="response", parameter="mu").round().tolist()
    [39.0, 42.0]
    """

    links: ClassVar = {"mu": "log", "sigma": "log"}
    searched = ("sigma",)

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"positive": y > 0}

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        return np.log(np.average(y, weights=w)), 0.0

    @staticmethod
    @inlined
    def row(y: Real, log_mu: Real, log_shape: Real) -> Triple:
        ratio, shape = y * exp(-log_mu), exp(log_shape)
        fit = log_shape + log(y) - log_mu - ratio
        loss = log(y) + log_gamma(shape) - shape * fit
        return loss, shape * (ratio - 1), shape * (fit + 1 - digamma(shape))

    def fisher(self, y: Array, f: Array) -> Array:
        shape = np.exp(f[:, 1])
        return by_column(shape, shape * (shape * trigamma(shape) - 1))

    def distribution(self, f: Array) -> Frozen:
        shape = np.exp(f[:, 1]) * self.row_context.precisions
        return scipy.stats.gamma(shape, scale=np.exp(f[:, 0]) / shape)


@built_in
class BetaLSS(_Continuous):
    """The beta distribution, with the mean `mu` and the variance mu(1 − mu)/(1 + `phi`).

    >>> gb.gamboostLSS("I(DEXfat / 100) ~ hipcirc", bodyfat, gb.BetaLSS()).parameters
    ['mu', 'phi']
    """

    links: ClassVar = {"mu": "logit", "phi": "log"}
    searched = ("mu", "phi")

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"strictly between 0 and 1": (y > 0) & (y < 1)}

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        mean, variance = mean_and_variance(y, w)
        return scipy.special.logit(mean), np.log(max(mean * (1 - mean) / variance - 1, 1e-3))

    @staticmethod
    @inlined
    def row(y: Real, logit: Real, log_phi: Real) -> Triple:
        a, b = _shapes(logit, log_phi)
        # log B(a, b), in a form that keeps its digits where one shape is far larger.
        few, many = minimum(a, b), maximum(a, b)
        log_beta = log_gamma(few) - few * log(many) - log_gamma_gap(few, many)
        of_a, of_b = log(y) - digamma(a), log1p(-y) - digamma(b)
        of_phi = a * of_a + b * of_b + (a + b) * digamma(a + b)
        loss = log_beta - (a - 1) * log(y) - (b - 1) * log1p(-y)
        return loss, a * b / (a + b) * (of_a - of_b), of_phi

    def fisher(self, y: Array, f: Array) -> Array:
        a, b = _shapes(*f.T)
        of_phi = a**2 * trigamma(a) + b**2 * trigamma(b) - (a + b) ** 2 * trigamma(a + b)
        return by_column((a * b / (a + b)) ** 2 * (trigamma(a) + trigamma(b)), of_phi)

    def distribution(self, f: Array) -> Frozen:
        return scipy.stats.beta(*_shapes(*f.T))


@inlined
def _shapes(logit: Real, log_phi: Real) -> Pair:
    return exp(log_phi) * expit(logit), exp(log_phi) * expit(-logit)
