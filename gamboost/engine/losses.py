"""The commonest losses, with the work shared between the risk, its gradient and its constant."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from gamboost.families.binary import AdaExp, Binomial, as_counts
from gamboost.families.continuous import ExpectReg, Gaussian, Laplace, QuantReg
from gamboost.families.counts import Poisson
from gamboost.families.family import Family, Loss, has_own_loss
from gamboost.families.lss import LSSLoss
from gamboost.families.lss_continuous import LOG_ROOT_2PI, GaussianLSS
from gamboost.linalg.native import Array, called, inner, kernel, view
from gamboost.linalg.series import LOG_2, ROOT_2, exp_as_ratio, log_of_ratio

# Of the response, the weights, f and some constants. It writes the gradient, and returns the risk.
LossKernel = Callable[[Array, Array, Array, Array, Array], float]
_LARGEST_LOGIT = -np.log(np.finfo(float).eps)


def fastest_loss(family: Family, y: Array, w: Array) -> Loss:
    if has_own_loss(family):
        return family.bind(y, w)
    log_gamma = scipy.special.gammaln
    match family:
        case Gaussian():
            return SquaredError(family, y, w, squared, [y], 0, 1, 1, 1)
        case ExpectReg(tau=tau):
            return Compiled(family, y, w, squared, [y], 0, 1 - tau, tau, 2)
        case Laplace():
            return Compiled(family, y, w, absolute, [y], 0, -1, 0, 1)
        case QuantReg(tau=tau):
            return Compiled(family, y, w, absolute, [y], 0, tau - 1, tau, tau)
        case Poisson():
            return Compiled(family, y, w, exponential, [np.ones(len(y)), y], w @ log_gamma(y + 1))
        case AdaExp():
            return Compiled(family, y, w, exponential, [-y, 0 * y], 0)
        case Binomial(link="logit"):
            return _logit(family, y, w)
        case Binomial():
            return _Trials(family, y, w)
        case GaussianLSS():
            return _Normal(family, y, w)
    return family.bind(y, w)


def _logit(family: Binomial, y: Array, w: Array) -> "Compiled":
    form = (2, 72, 2 / LOG_2) if family.is_half_logit else (1, _LARGEST_LOGIT, 1)
    (hits, misses), most = as_counts(y).T, w.max()
    if most <= 7 and (hits + misses == 1).all() and (w == np.floor(w)).all():
        block = 1000 // max(most, 1) // 32 * 32  # whose product stays above 2⁻¹⁰⁰⁰
        return Compiled(family, y, w, binary, [hits - misses], 0, *form, block)
    return Compiled(family, y, w, logistic, [hits, misses], _log_orders(hits, misses, w), *form)


def _log_orders(hits: Array, misses: Array, w: Array) -> float:
    """The binomial coefficients' part of the risk."""
    several, log_gamma = hits * misses > 0, scipy.special.gammaln
    hits, misses = hits[several] + 1, misses[several] + 1
    return float(w[several] @ (log_gamma(hits) + log_gamma(misses) - log_gamma(hits + misses - 1)))


class Compiled(Loss):
    """The first of the `constants` is the part of the risk that f does not change."""

    def __init__(
        self, family: Family, y: Array, w: Array,
        kernel: LossKernel, columns: Sequence[Array] | Array, *constants: float,
    ) -> None:  # fmt: skip
        super().__init__(family, y, np.require(w, float, ["C", "W"]))
        self.kernel, self.constants = kernel, np.array(constants, float)
        self.columns = np.array(columns, float, order="C")

    def evaluate(self) -> float:
        self._u = np.empty(len(self.w))
        return called(self.kernel, self.columns, self.w, self.f[0], self.constants, self._u)

    def ngradient(self, parameter: int = 0) -> Array:
        return self._u


class SquaredError(Compiled):
    """Whose gradient is linear in f."""


class _Trials(Loss):
    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, y := np.asfortranarray(as_counts(y)), w)
        self._constant = _log_orders(y[:, 0], y[:, 1], w)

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


@inner
def squared(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    risk, below, above, steepness = constants[0], constants[1], constants[2], constants[3]
    for i in range(w.size):
        residual = y[0, i] - f[i]
        pull = residual * (below if residual < 0 else above)
        risk, u[i] = risk + w[i] * pull * residual, steepness * pull
    return risk


@inner
def absolute(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    risk, below, at_zero, above = constants[0], constants[1], constants[2], constants[3]
    for i in range(w.size):
        residual = y[0, i] - f[i]
        u[i] = pull = below if residual < 0 else above if residual > 0 else at_zero
        risk += w[i] * pull * residual
    return risk


@inner
def exponential(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """exp(af) − bf, where y holds a and b."""
    risk = constants[0]
    for i in range(w.size):
        above, below = exp_as_ratio(min(max(y[0, i] * f[i], -708.0), 710.0))
        power = above / below
        risk, u[i] = risk + w[i] * (power - y[1, i] * f[i]), y[1, i] - y[0, i] * power
    return risk


@inner
def logistic(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """y holds successes and failures. The logit is `scale` times f, up to the size `limit`."""
    risk, scale, limit, steepness = constants[0], constants[1], constants[2], constants[3]
    for i in range(w.size):
        logit, hits, misses = min(max(scale * f[i], -limit), limit), y[0, i], y[1, i]
        rare, common = exp_as_ratio(-abs(logit))
        half = 1.0 if rare > (ROOT_2 - 1) * common else 0.0
        both, around = rare + common, rare + (2 + half) * common
        shared = 1 / (both * around)
        log_total = half * LOG_2 + log_of_ratio((rare - half * common) * both * shared)
        surprise = misses * max(logit, 0.0) - hits * min(logit, 0.0)
        risk += w[i] * ((hits + misses) * log_total + surprise)
        pull = hits * (rare if logit > 0 else common) - misses * (common if logit > 0 else rare)
        u[i] = steepness * pull * around * shared
    return risk


@inner
def binary(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """As `logistic` where y is ±1 and weights are whole, up to 7. The probabilities are multiplied,
    so that a `block` of rows needs one logarithm."""
    scale, limit, steepness, block = constants[1], constants[2], constants[3], int(constants[4])
    risk = 0.0
    for start in range(0, w.size, block):
        shape, product = (min(block, w.size - start),), 1.0
        signs, weights = view(y, start, shape), view(w, start, shape)
        predictor, gradient = view(f, start, shape), view(u, start, shape)
        for i in range(shape[0]):
            margin = min(max(scale * signs[i] * predictor[i], -limit), limit)
            rare, common = exp_as_ratio(-abs(margin))
            shared = 1 / (rare + common)
            gradient[i] = steepness * signs[i] * (rare if margin > 0 else common) * shared
            p, repeats = common * shared, np.int32(weights[i])
            twice = p * p
            power = (p if repeats & 1 else 1.0) * (twice if repeats & 2 else 1.0)
            product *= power * (twice * twice if repeats & 4 else 1.0)
            risk -= weights[i] * min(margin, 0.0)
        risk -= np.log(product)
    if risk < 1e-3 * w.size:  # probabilities this near 1 have lost the risk's digits
        risk = 0.0
        for i in range(w.size):
            risk += w[i] * np.log1p(np.exp(-min(max(scale * y[0, i] * f[i], -limit), limit)))
    return risk
