"""The commonest losses, with the work shared between the risk, its gradient and its constant."""

import math
from typing import Self

import numpy as np
import scipy

from gamboost.families.binary import Binomial, as_counts
from gamboost.families.continuous import Gaussian
from gamboost.families.counts import Poisson
from gamboost.families.family import Family, Loss, has_own_loss
from gamboost.families.lss import LSSLoss
from gamboost.families.lss_continuous import LOG_ROOT_2PI, GaussianLSS
from gamboost.linalg.native import Array, kernel

_EXP = np.array([1 / math.factorial(k) for k in range(15, -1, -1)])
_ATANH = np.array([1 / k for k in range(31, 0, -2)])


def fastest_loss(family: Family, y: Array, w: Array) -> Loss:
    if not has_own_loss(family):
        if isinstance(family, Gaussian):
            return SquaredError(family, y, w)
        if isinstance(family, Poisson):
            return _Poisson(family, y, w)
        if isinstance(family, Binomial):
            return (_HalfLogit if family.is_half_logit else _Trials)(family, y, w)
        if isinstance(family, GaussianLSS):
            return _Normal(family, y, w)
    return family.bind(y, w)


class _WithGradient(Loss):
    _u: Array  # which `evaluate` leaves behind

    def ngradient(self, parameter: int = 0) -> Array:
        return self._u


class SquaredError(_WithGradient):
    def evaluate(self) -> float:
        self._u = self.y - self.f[0]
        return float((self.w * self._u).dot(self._u))


class _HalfLogit(_WithGradient):
    def evaluate(self) -> float:
        (f,), self._u = self.f, np.empty(len(self.y))
        return half_logit(self.y, f, 0.0, f, self.w, np.empty(len(f)), self._u)

    def moved(self, parameter: int, length: float, direction: Array) -> Self:
        there, f, u = object.__new__(type(self)), np.empty(len(self.y)), np.empty(len(self.y))
        risk = half_logit(self.y, self.f[0], length, direction, self.w, f, u)
        there.__dict__ = self.__dict__ | {"f": (f,), "_u": u, "risk": risk}
        return there


class _Poisson(_WithGradient):
    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._log_factorial = scipy.special.gammaln(y + 1)

    def evaluate(self) -> float:
        mean = np.exp(self.f[0])
        self._u = self.y - mean
        return float(self.w @ (mean - self.y * self.f[0] + self._log_factorial))


class _Trials(Loss):
    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, y := np.asfortranarray(as_counts(y)), w)
        log_gamma = scipy.special.gammaln
        self._constant = w @ (log_gamma(y + 1).sum(axis=1) - log_gamma(y.sum(axis=1) + 1))

    def evaluate(self) -> float:
        (successes, failures), p = self.y.T, self.family.response(self.f[0])
        return float(self._constant - self.w @ (successes * np.log(p) + failures * np.log1p(-p)))


class _Normal(LSSLoss):
    def evaluate(self) -> float:
        (mu, log_sigma), size = self.f, len(self.y)
        self._u = u = np.exp(-2 * log_sigma), np.empty(size)
        return normal(self.y, mu, log_sigma, self.w, *u)

    def scores(self) -> tuple[Array, Array]:
        return self._u


@kernel
def normal(y: Array, mu: Array, log_sigma: Array, w: Array, of_mu: Array, of_sigma: Array) -> float:
    """The risk, and both negative gradients. `of_mu` comes holding 1/σ²."""
    risk = 0.0
    for i in range(y.size):
        of_mu[i] *= y[i] - mu[i]
        square = of_mu[i] * (y[i] - mu[i])
        of_sigma[i] = square - 1
        risk += w[i] * (LOG_ROOT_2PI + log_sigma[i] + square / 2)
    return risk


@kernel
def series(coefficients: Array, x: float) -> float:
    """Of 16 terms, the highest first. Odd and even powers run side by side, for speed."""
    odd = even = 0.0
    for k in range(0, 16, 2):
        odd, even = odd * (x * x) + coefficients[k], even * (x * x) + coefficients[k + 1]
    return odd * x + even


@kernel
def half_logit(y: Array, a: Array, step: float, b: Array, w: Array, f: Array, u: Array) -> float:
    """Write f = a + step · b and the negative gradient u. The risk is Σ w log(1 + exp(−2yf)).

    The C library's exp and log1p take one number at a time, and would cost more than all the rest
    of an iteration. These two series vectorise, and agree with them to 14 digits.
    """
    for i in range(f.size):
        f[i] = a[i] + step * b[i]
        odds = series(_EXP, -min(abs(f[i]), 36.0) / 64)
        for _ in range(7):  # exp(−2|f|), by squaring
            odds *= odds
        u[i] = odds
    risk = 0.0
    for i in range(f.size):
        margin, odds = min(-2 * y[i] * f[i], 72.0), u[i]
        shared = 1 / ((1 + odds) * (2 + odds))
        s = odds * (1 + odds) * shared  # log(1 + odds) is 2 atanh(s)
        risk += w[i] * (max(margin, 0.0) + 2 * s * series(_ATANH, s * s))
        u[i] = (1.0 if margin > 0 else odds) * (2 + odds) * shared * y[i] * (2 / math.log(2))
    return risk
