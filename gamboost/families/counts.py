"""Counts, with a log link."""

import math
from collections.abc import Mapping

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import warn
from gamboost.families.base import built_in
from gamboost.families.distributions import Frozen, ZeroAltered, negative_binomial
from gamboost.families.gamma_ratios import digamma_gap, log_gamma_gap
from gamboost.families.nuisance import LogLink, Scaled
from gamboost.families.scaled_loss import SigmaRows
from gamboost.jit.compile import inlined
from gamboost.jit.math import (
    Real,
    exp,
    expit,
    expm1,
    log1p,
    minimum,
    softplus,
    trigamma,
    where,
)
from gamboost.jit.rows import Pair, Triple


class Counts(LogLink):
    are_counts = True

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"counts, never negative,": y >= 0}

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
def nbinomial_row(y: Real, f: Real, size: Real, log_size: Real) -> Pair:
    """The loss lacks log y! − `log_gamma_gap(y, size)`."""
    logit = f - log_size
    return (size + y) * softplus(logit) - y * f, y * expit(-logit) - size * expit(logit)


@inlined
def nbinomial_size_score(y: Real, mean: Real, size: Real) -> Real:
    """The log density's derivative in log size, without size · `digamma_gap(y, size)`."""
    log_ratio = log1p(abs(y - mean) / (size + minimum(y, mean)))  # of the larger over the smaller
    return size * (where(y < mean, -log_ratio, log_ratio) - (y - mean) / (size + mean))


@inlined
def nbinomial_zero(f: Real, size: Real, log_size: Real) -> Triple:
    """The odds of a zero, and the derivatives of log P(0) in f and in log size."""
    loss, score = size * softplus(f - log_size), -size * expit(f - log_size)
    return 1 / expm1(minimum(loss, 700.0)), score, -loss - score


@inlined
def _size_row(y: Real, f: Real, size: float, log_size: float) -> Pair:
    """The loss's slope and curvature in log size, without the Γ functions."""
    mean = exp(f)
    inverse, slope = 1 / (size + mean), -nbinomial_size_score(y, mean, size)
    return slope, slope - size * inverse * (size * (y - mean) * inverse + mean)


@inlined
def _gamma_functions(y: Real, size: float, log_size: float) -> Triple:
    """The Γ functions' part of the loss, and of the two values of `_size_row`."""
    slope, bend = -size * digamma_gap(y, size), trigamma(size) - trigamma(y + size)
    return -log_gamma_gap(y, size), slope, slope + size * size * bend


@inlined
def _size(sigma: float) -> Pair:
    return sigma, math.log(sigma)


# Under truncation at zero, σ is the inverse of the size.


@inlined
def _inverse_size(sigma: float) -> Pair:
    return _size(1 / sigma)


@inlined
def _truncated_row(y: Real, f: Real, size: float, log_size: float) -> Pair:
    slope, curvature = _size_row(y, f, size, log_size)
    odds, by_f, by_size = nbinomial_zero(f, size, log_size)
    bend = by_size + by_f**2 / size + (1 + odds) * by_size**2
    return odds * by_size - slope, curvature - odds * bend


@inlined
def _truncated_gamma_functions(y: Real, size: float, log_size: float) -> Triple:
    loss, slope, curvature = _gamma_functions(y, size, log_size)
    return loss, -slope, curvature


@built_in
class NBinomial(Scaled, Counts):
    """The negative binomial log-likelihood, with mean μ and variance μ + μ²/σ.

    σ is estimated, within `nuirange` if that is given. `Model.nuisance` reports it.
    It is the theta of R's MASS: the smaller, the more overdispersion.

    >>> model = gb.gamboost("SG5 ~ GST + DBH", forest_birds, family=gb.NBinomial())
    >>> round(model.nuisance(), 1)
    8.6
    """

    has_orthogonal_nuisance = True
    row = staticmethod(nbinomial_row)
    _sigma_rows = SigmaRows(_size, _size_row, _gamma_functions)

    @property
    def _size(self) -> float:
        return self.row_parameters[0]

    @property
    def row_parameters(self) -> tuple[float, ...]:
        return self._sigma_rows.parameters(self._sigma)

    def loss(self, y: Array, f: Array) -> Array:
        return super().loss(y, f) - log_gamma_gap(y, self._size)

    def fisher(self, y: Array, f: Array) -> Array:
        return 1 / (np.exp(-f) + 1 / self._size)

    def distribution(self, f: Array) -> Frozen:
        return negative_binomial(np.exp(f), self._size)

    def sigma_rows(self, y: Array) -> SigmaRows:
        return self._sigma_rows


@built_in
class Hurdle(NBinomial):
    """The negative binomial truncated at zero, for the positive part of a hurdle model.

    Before truncation the mean is μ, which is the response scale, and the variance μ + σμ².

    >>> model = gb.gamboost("SG5 ~ GST + DBH", forest_birds.query("SG5 > 0"), family=gb.Hurdle())
    >>> round(model.nuisance(), 2)
    0.05
    """

    has_orthogonal_nuisance = False
    _sigma_rows = SigmaRows(_inverse_size, _truncated_row, _truncated_gamma_functions)

    @staticmethod
    @inlined
    def row(y: Real, f: Real, size: float, log_size: float) -> Pair:
        loss, score = nbinomial_row(y, f, size, log_size)
        odds, of_zero, _ = nbinomial_zero(f, size, log_size)
        return loss - log1p(odds), score + odds * of_zero

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"positive (model the zeros with Binomial)": y > 0}

    def mean_target(self, y: Array) -> None:
        return None  # μ is the mean before truncation

    def fisher(self, y: Array, f: Array) -> Array:
        whole, odds = super().fisher(y, f), nbinomial_zero(f, *self.row_parameters)[0]
        return (1 + odds) * whole * (1 - odds * whole)

    def distribution(self, f: Array) -> Frozen:
        return ZeroAltered(super().distribution(f), np.ones(1))
