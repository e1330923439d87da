"""Counts, with a log link."""

import math

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import warn
from gamboost.families.base import Encoded, built_in
from gamboost.families.distributions import Frozen, ZeroAltered, negative_binomial
from gamboost.families.gamma_ratios import digamma_gap, log_gamma_gap, trigamma
from gamboost.families.loss import Loss
from gamboost.families.nuisance import LogLink, NewtonLoss, Scaled
from gamboost.families.responses import require, require_positive_counts
from gamboost.frame.columns import Column, as_numbers
from gamboost.jit.compile import inlined
from gamboost.jit.math import Real, exp, expit, expm1, log, log1p, minimum, softplus, where
from gamboost.jit.rows import Pair


class Counts(LogLink):
    def encode(self, column: Column, name: str) -> Encoded:
        y = as_numbers(column, name)
        require(y >= 0, y, name, f"counts for {type(self).__name__}(), never negative")
        require_positive_counts(y, name)
        return super().encode(column, name)

    def check_weighted(self, y: Array, w: Array, name: str) -> None:
        if len(fractions := y[y % 1 > 0]) and not self.are_rates(y, w):
            found = f"{len(fractions)} value(s) are not whole, such as {float(fractions[0])}"
            warn(f"The response {name!r} should hold counts, but {found}.")

    def constant_loss(self, y: Array) -> Array:
        return scipy.special.gammaln(y + 1)

    def offset_beside(self, y: Array, w: Array, known: Array) -> float:
        """The rate at which the expected total is the observed one."""
        return self.offset(y, w) - float(scipy.special.logsumexp(known, b=w / w.sum()))


@built_in
class Poisson(Counts):
    """The Poisson log-likelihood. Write an exposure into the formula, as `offset(log(exposure))`.

    Or give rates as the response, and their exposures as weights.

    >>> model = gb.gamboost("SG5 ~ GST + DBH", forest_birds, family=gb.Poisson())
    >>> model.predict(forest_birds.head(3), type="response").round(1).tolist()
    [1.7, 1.9, 1.8]
    """

    has_fixed_variance = True

    @staticmethod
    @inlined
    def row(y: Real, f: Real) -> Pair:
        mean = exp(f)
        return mean - y * f, y - mean

    def fisher(self, y: Array, f: Array) -> Array:
        return np.exp(f)

    def curvature(self, f: Array) -> Array:
        return np.exp(f)

    def distribution(self, f: Array) -> Frozen:
        return scipy.stats.poisson(np.exp(f))

    def are_rates(self, y: Array, w: Array) -> bool:
        """As far as a file's digits show."""
        counts = (y * w)[y > 0]
        if (w == 1).all() or not (len(counts) and ((y % 1).any() or (w % 1).any())):
            return False
        # By chance a number lies 0.25 from a whole one. A few could come closer, but not exactly.
        distance = np.abs(counts - np.maximum(np.rint(counts), 1)).mean()
        return bool(distance < (0.05 if len(counts) >= 10 else 1e-4))


# The negative binomial distribution with the mean exp(f), which several families share.


@inlined
def nbinomial_loss(y: Real, f: Real, size: Real, log_size: Real) -> Real:
    """The negative log density, without log y! − `log_gamma_gap(y, size)`."""
    return (size + y) * softplus(f - log_size) - y * f


@inlined
def nbinomial_score(y: Real, f: Real, size: Real, log_size: Real) -> Real:
    """The log density's derivative in f."""
    return y * expit(log_size - f) - size * expit(f - log_size)


@inlined
def nbinomial_size_score(y: Real, mean: Real, size: Real) -> Real:
    """Its derivative in log size, without size · `digamma_gap(y, size)`."""
    excess = (y - mean) / (size + mean)
    # Near −1 the excess has lost the digits that its log1p needs.
    return size * (where(excess > -0.5, log1p(excess), log((size + y) / (size + mean))) - excess)


@inlined
def odds_of_zero(f: Real, size: Real, log_size: Real) -> Real:
    return 1 / expm1(minimum(size * softplus(f - log_size), 700.0))


@inlined
def size_score_of_zero(f: Real, size: Real, log_size: Real) -> Real:
    """The derivative of log P(0) in log size."""
    return size * (expit(f - log_size) - softplus(f - log_size))


@inlined
def _nbinomial_row(y: Real, f: Real, size: float, log_size: float) -> Pair:
    return nbinomial_loss(y, f, size, log_size), nbinomial_score(y, f, size, log_size)


@inlined
def _size_row(y: Real, f: Real, size: float, log_size: float) -> Pair:
    """The loss's slope in log size, and its curvature less that slope, without the Γ functions."""
    mean = exp(f)
    inverse = 1 / (size + mean)
    bend = -size * inverse * (size * (y - mean) * inverse + mean)
    return -nbinomial_size_score(y, mean, size), bend


class _NBinomialLoss(NewtonLoss):
    def evaluate(self) -> float:
        counts, repeats = self.distinct  # Γ is slow, and needed only once for each
        return super().evaluate() - float(repeats @ log_gamma_gap(counts, self.family._size))


@built_in
class NBinomial(Scaled, Counts):
    """The negative binomial log-likelihood, with mean μ and variance μ + μ²/σ.

    σ is estimated, within `nuirange` if that is given. `Model.nuisance` reports it.

    >>> model = gb.gamboost("SG5 ~ GST + DBH", forest_birds, family=gb.NBinomial())
    >>> round(model.nuisance(), 1)
    8.6
    """

    has_orthogonal_nuisance = True
    row = staticmethod(_nbinomial_row)
    size_row = staticmethod(_size_row)
    size_power = 1  # of σ

    @property
    def _size(self) -> Array:
        return self.nuisance[0] ** self.size_power

    @property
    def row_parameters(self) -> tuple[float, ...]:
        return float(self._size), math.log(self._size)

    def loss(self, y: Array, f: Array) -> Array:
        return super().loss(y, f) - log_gamma_gap(y, self._size)

    def fisher(self, y: Array, f: Array) -> Array:
        return 1 / (np.exp(-f) + 1 / self._size)

    def distribution(self, f: Array) -> Frozen:
        return negative_binomial(np.exp(f), self._size)

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return _NBinomialLoss(self, y, w)

    def sigma_derivatives(self, loss: Loss, sigma: float) -> tuple[float, float]:
        size = np.float64(sigma) ** self.size_power
        slopes, bends = loss.each_row(self.size_row, *loss.columns, *loss.f, size, math.log(size))
        counts, repeats = loss.distinct
        slope = loss.w @ slopes - size * (repeats @ digamma_gap(counts, size))
        bend = loss.w @ bends + size**2 * (repeats @ (trigamma(size) - trigamma(counts + size)))
        return float(self.size_power * slope), float(slope + bend)


@built_in
class Hurdle(NBinomial):
    """The negative binomial truncated at zero, for the positive part of a hurdle model.

    Before truncation the mean is μ, which is the response scale, and the variance μ + σμ².

    >>> model = gb.gamboost("SG5 ~ GST + DBH", forest_birds.query("SG5 > 0"), family=gb.Hurdle())
    >>> round(model.nuisance(), 2)
    0.05
    """

    has_orthogonal_nuisance = False
    size_power = -1

    @staticmethod
    @inlined
    def row(y: Real, f: Real, size: float, log_size: float) -> Pair:
        loss, score = _nbinomial_row(y, f, size, log_size)
        odds = odds_of_zero(f, size, log_size)
        return loss - log1p(odds), score + odds * nbinomial_score(0.0, f, size, log_size)

    @staticmethod
    @inlined
    def size_row(y: Real, f: Real, size: float, log_size: float) -> Pair:
        slope, bend = _size_row(y, f, size, log_size)
        odds, of_zero = odds_of_zero(f, size, log_size), size_score_of_zero(f, size, log_size)
        share = expit(f - log_size)
        return slope - odds * of_zero, bend - odds * (size * share**2 + (1 + odds) * of_zero**2)

    def encode(self, column: Column, name: str) -> Encoded:
        y, levels = super().encode(column, name)
        require(y > 0, y, name, "positive for Hurdle (model the zeros with Binomial)")
        return y, levels

    def mean_target(self, y: Array) -> None:
        return None  # μ is the mean before truncation

    def fisher(self, y: Array, f: Array) -> Array:
        whole, odds = super().fisher(y, f), odds_of_zero(f, *self.row_parameters)
        return (1 + odds) * whole * (1 - odds * whole)

    def distribution(self, f: Array) -> Frozen:
        return ZeroAltered(super().distribution(f), np.ones(1))
