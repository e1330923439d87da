"""Continuous responses on a restricted range: positive amounts, and proportions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import built_in, has_own_loss
from gamboost.families.distributions import ByInversion, Frozen
from gamboost.families.loss import Loss, highest_after
from gamboost.families.nuisance import Scaled, newton_pair
from gamboost.families.rowwise import KernelLoss, Rowwise
from gamboost.jit.compile import inlined, inner
from gamboost.jit.math import (
    Real,
    digamma,
    exp,
    expit,
    log,
    trigamma,
    where,
)
from gamboost.jit.rows import Pair, Triple, loss_kernel
from gamboost.linalg.minimise import minimise


@built_in
class GammaReg(Scaled):
    """The gamma log-likelihood with a log link. The shape σ is estimated.

    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.GammaReg())
    >>> model.predict(bodyfat.head(2), type="response").round(1).tolist()
    [40.6, 41.9]
    """

    has_scale = has_orthogonal_nuisance = True

    @staticmethod
    @inlined
    def row(y: Real, f: Real) -> Pair:
        """At the shape 1. Another shape multiplies both."""
        ratio = y * exp(-f)
        return ratio + f, ratio - 1

    def constant_loss(self, y: Array) -> Array:
        return -np.log(y)

    def loss(self, y: Array, f: Array) -> Array:
        return _at_shape(super().loss(y, f), 1.0, self._sigma)

    def ngradient(self, y: Array, f: Array) -> Array:
        return self._sigma * super().ngradient(y, f)

    def fisher(self, y: Array, f: Array) -> Array:
        return np.full(len(f), self._sigma)

    def distribution(self, f: Array) -> Frozen:
        shape = self._sigma * self.row_context.precisions
        return scipy.stats.gamma(shape, scale=np.exp(f) / shape)

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"positive": y > 0}

    def mean_and_variance_at(self, f: Array) -> tuple[Array, Array]:
        return np.exp(f), np.exp(2 * f)

    def unit_deviance(self, y: Array, f: Array) -> Array:
        return super().unit_deviance(y, f) / self._sigma

    def log_likelihood(self, loss: Loss) -> float:
        """With the constant log y, which the loss leaves out as mboost's does."""
        return float(-loss.risk - loss.w @ np.log(loss.y))

    def best_nuisance(self, loss: Loss) -> Array:
        if has_own_loss(self):
            return super().best_nuisance(loss)
        shape = _best_shape(float(np.average(super().loss(loss.y, *loss.f), weights=loss.w)))
        return self.within_range(min(max(math.log(shape), self.log_range[0]), self.log_range[1]))

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        ends = [self.within_range(end)[0] for end in self.log_range]
        return _GammaLoss(self, y, w, _gamma, [w.sum(), *ends])


class _GammaLoss(KernelLoss):
    def constants(self, renews: bool = False) -> Array:
        highest = highest_after(self.risk) if renews else -np.inf
        return np.array([self.constant_risk, self.nuisance[0], highest, *self._more])


_gamma_rows = loss_kernel(GammaReg.row)


@inner
def _gamma(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """The shape moves to its best from `low` to `high`, unless the risk is above `highest`.

    A step that is about to be halved must leave it alone.
    """
    shape, highest, total = constants[1], constants[2], constants[3]
    low, high = constants[4], constants[5]
    at_one = _gamma_rows(y, w, f, constants, u)
    if _at_shape(at_one, total, shape) <= highest:
        shape = constants[1] = min(max(_best_shape(at_one / total), low), high)
        constants[2] = highest_after(_at_shape(at_one, total, shape))
    for i in range(w.size):
        u[i] *= shape
    return _at_shape(at_one, total, shape)


@inner
def _at_shape(risk: Real, total: float, shape: float) -> Real:
    """From the gamma risk at the shape 1, of rows with this total weight, to that at another."""
    return total * (math.lgamma(shape) - shape * np.log(shape)) + shape * risk


@inner
def _best_shape(mean_loss: float) -> float:
    """The root of log a − ψ(a) = mean_loss − 1. The left side times a falls slowly, from 1 to ½."""
    excess = mean_loss - 1
    if not excess > 0:
        return np.inf
    shape = 0.5 / excess
    for _ in range(20):  # each cuts the error to a sixth or less
        # Past 10⁴ the difference has lost digits, and two terms of its series are better.
        left = log(shape) - digamma(shape) if shape < 1e4 else (0.5 + 1 / (12 * shape)) / shape
        shape *= left / excess
    return shape


@inlined
def _rcg_shape(logit: Real, f: Real) -> Triple:
    """Returns 4v(1 − v), −log v(1 − v) and 1 − 2v, for v = logistic(logit(y) + f)."""
    t = logit + f
    rare, common = expit(-abs(t)), expit(abs(t))
    return 4 * rare * common, abs(t) - 2 * log(common), where(t > 0, rare - common, common - rare)


@inlined
def _rcg_row(
    spread: Real, distance: Real, tilt: Real, alpha: float, rho: float, constant: float
) -> tuple[Real, Real, Real, Real, Real]:
    """From `_rcg_shape`: the loss, the negative gradient, and the rows' parts of `derivatives`."""
    rest = 1 - rho * spread
    ratio = spread / rest
    loss = constant + alpha * distance + (alpha + 0.5) * log(rest)
    return (
        loss,
        tilt * (alpha + (alpha + 0.5) * rho * ratio),
        distance + log(rest),
        ratio,
        ratio * ratio,
    )


@built_in
class RCG(Rowwise):
    """The ratio of correlated gammas (Weinhold et al. 2016), for proportions inside (0, 1).

    The mean falls as the predictor rises. The nuisance parameters are the shape α and the
    correlation ρ.

    >>> model = gb.gamboost("I(DEXfat / 100) ~ hipcirc", bodyfat, family=gb.RCG(), mstop=20)
    >>> model.predict(bodyfat.head(2), type="response").round(2).tolist()
    [0.39, 0.42]
    """

    is_likelihood = has_scale = has_orthogonal_nuisance = response_falls = True
    nuisance = np.array([1.0, 0.2])

    @staticmethod
    def row(logit: Real, f: Real, *parameters: float) -> tuple[Real, ...]:
        return _rcg_row(*_rcg_shape(logit, f), *parameters)

    def row_columns(self, y: Array) -> tuple[Array]:
        return (scipy.special.logit(y),)

    @property
    def row_parameters(self) -> tuple[float, ...]:
        alpha, rho = self.nuisance.tolist()
        return alpha, rho, scipy.special.betaln(alpha, alpha) - alpha * math.log1p(-rho)

    def constant_loss(self, y: Array) -> Array:
        return np.log(y * (1 - y))

    def fisher(self, y: Array, f: Array) -> Array:
        t, mass = self.nodes()
        return np.full(len(f), mass @ self.row(0.0, t, *self.row_parameters)[1] ** 2)

    def distribution(self, f: Array) -> Frozen:
        return _GammaRatio(self, f)

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"strictly between 0 and 1": (y > 0) & (y < 1)}

    def offset(self, y: Array, w: Array) -> float:
        return 0.0

    def response(self, f: Array) -> Array:
        return self.moment(f, 1)

    def moment(self, f: Array, power: int) -> Array:
        moment, odds = np.zeros(len(f)), np.exp(np.clip(f, -350, 350))
        nodes, masses = self.nodes()
        for factor, mass in zip(np.exp(np.clip(-nodes, -350, 350)), masses, strict=True):
            share = 1 / (1 + factor * odds)
            moment += mass * (share if power == 1 else share**power)
        return moment

    def nodes(self) -> tuple[Array, Array]:
        """Points of t = logit(y) + f that suit any width of its distribution, and their masses."""
        x = np.linspace(-16, 16, 1601)
        t = 0.01 * np.sinh(x)
        log_density = -self.row(0.0, t, *self.row_parameters)[0]
        mass = np.cosh(x) * np.exp(log_density - log_density.max())
        mass /= mass.sum()
        return t[mass > 1e-16], mass[mass > 1e-16]

    def mean_target(self, y: Array) -> Array:
        return y

    def nuisance_warning(self) -> str:
        (alpha, rho), (alphas, rhos) = self.nuisance, self.bounds
        if alphas[0] < alpha < alphas[1] and rho < rhos[1]:  # ρ near 0 is the beta distribution
            return ""
        return (
            f"A nuisance parameter of RCG() lies on its bound: alpha = {alpha:g}, rho = {rho:g}. "
            "The shares' spread does not suit it. Try Gaussian() on qlogis() of the response."
        )

    @property
    def bounds(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """Of α and of ρ. The spread falls as α or 1/(1 − ρ) rises."""
        largest = self.conventions.largest_nuisance
        return (0.001, largest), (0.001, 1 - 1 / largest)

    def first_nuisance(self, y: Array) -> Array:
        return RCG.nuisance

    def bind(self, y: Array, w: Array) -> Loss:
        return (Loss if has_own_loss(self) else _RatioLoss)(self, y, w)

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return _CompiledRatioLoss(self, y, w)

    def best_nuisance(self, loss: Loss) -> Array:
        slopes = (lambda x: loss.derivatives(*x)[:2]) if isinstance(loss, _RatioLoss) else None
        return minimise(
            lambda x: loss.with_nuisance(x.copy()).risk, slopes, self.nuisance, self.bounds
        )


class _RatioLoss(Loss):
    """What depends on f alone is found once for all values of the nuisance."""

    def evaluate(self) -> float:
        self._shape = tuple(self.each_row(_rcg_shape, *self.columns, *self.f))
        return self._risk_of_shape()

    def with_nuisance(self, nuisance: Array) -> Self:
        other = self.placed(self.f, nuisance)
        other.risk = other._risk_of_shape()
        return other

    def _risk_of_shape(self) -> float:
        self._rows = self.each_row(_rcg_row, *self._shape, *self.family.row_parameters)
        self._sums = np.dot(self._rows, self.w)
        return float(self._sums[0]) + self.constant_risk

    def ngradient(self, parameter: int = 0) -> Array:
        return self._rows[1]

    def derivatives(self, alpha: float, rho: float) -> tuple[float, ...]:
        """The risk's slopes in α and ρ, and its curvatures in αα, αρ and ρρ."""
        # α does not enter these sums.
        at = self if rho == self.nuisance[1] else self.with_nuisance(np.array([alpha, rho]))
        _, _, logs, pull, square = at._sums.tolist()
        total = self.total_weight
        return (
            total * (2 * float(digamma(alpha) - digamma(2 * alpha)) - math.log1p(-rho)) + logs,
            total * alpha / (1 - rho) - (alpha + 0.5) * pull,
            total * float(2 * trigamma(alpha) - 4 * trigamma(2 * alpha)),
            total / (1 - rho) - pull,
            total * alpha / (1 - rho) ** 2 - (alpha + 0.5) * square,
        )


class _CompiledRatioLoss(_RatioLoss):
    is_compiled = True

    def newton_nuisance(self) -> Array | None:
        return newton_pair(self.derivatives, self.nuisance, *self.family.bounds)


@dataclass(frozen=True)
class _GammaRatio(ByInversion):
    """That of `RCG`: sinh((logit y + f)/2) is a multiple of Student's t with 2α df."""

    family: RCG
    f: Array

    @property
    def _student(self) -> Frozen:
        alpha, rho = self.family.nuisance
        return scipy.stats.t(2 * alpha, scale=np.sqrt((1 - rho) / (2 * alpha)))

    def _transformed(self, x: Array) -> Array:
        return np.sinh((scipy.special.logit(np.clip(x, 0, 1)) + self.f) / 2)

    def mean(self) -> Array:
        return self.family.moment(self.f, 1)

    def var(self) -> Array:
        return self.family.moment(self.f, 2) - self.mean() ** 2

    def cdf(self, x: Array, /) -> Array:
        return self._student.cdf(self._transformed(x))

    def sf(self, x: Array, /) -> Array:
        return self._student.sf(self._transformed(x))

    def ppf(self, q: Array, /) -> Array:
        return scipy.special.expit(2 * np.arcsinh(self._student.ppf(q)) - self.f)

    def logpdf(self, x: Array, /) -> Array:
        return np.where((x > 0) & (x < 1), -self.family.loss(x, self.f), -np.inf)
