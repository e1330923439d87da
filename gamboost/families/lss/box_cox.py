"""The Box–Cox t distribution of growth charts (Rigby and Stasinopoulos 2006)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from gamboost.arrays import Array, in_chunks
from gamboost.families.base import built_in
from gamboost.families.distributions import ByInversion, Frozen
from gamboost.families.lss.base import BuiltInLSS, by_column, little_noise, mean_and_variance
from gamboost.families.lss.continuous import StudentTLSS
from gamboost.families.responses import require_variation
from gamboost.jit.compile import inlined
from gamboost.jit.math import Real, exp, expm1, log, maximum, minimum, where
from gamboost.jit.rows import Pair, Triple, each_row

_student_row = StudentTLSS.row
_SPACING = 0.125
_NODES = np.arange(-12, 12, _SPACING)  # for the moments
_STEP = 1e-4  # of a difference in log τ


@inlined
def _box_cox(log_ratio: Real, nu: Real) -> Triple:
    """Returns (rᵛ − 1)/ν, rᵛ, and the derivative of the first in ν."""
    x = minimum(maximum(nu * log_ratio, -150.0), 150.0)
    safe, is_small = where(abs(x) < 1e-4, 1.0, x), abs(x) < 1e-4
    mean = where(is_small, 1 + x / 2 + x * x / 6, expm1(x) / safe)
    slope = where(is_small, 0.5 + x / 3 + x * x / 8, (exp(x) - mean) / safe)
    return log_ratio * mean, exp(x), log_ratio * log_ratio * slope


@inlined
def _level(x: Real, a: Real, b: Real, m: int, fraction: Pair) -> Pair:
    """One more level of `_beta_fraction`, whose numerator and denominator stay near 1."""
    top, bottom = fraction
    unit, middle = 1 / ((a + 8) * (a + 8)), a + 2 * m - 1
    below = top * (middle * (middle + 1) * unit)
    top = below + bottom * (m * (b - m) * x * unit)
    bottom = top * (middle * (middle - 1) * unit)
    return bottom - below * ((a + m - 1) * (a + b + m - 1) * x * unit), bottom


@inlined
def _beta_fraction(square: Real, tau: Real, is_far: Real) -> Real:
    """Student's tail beyond c, or else his mass from 0 to c, over c times his density there.

    Eight levels of the incomplete beta function's continued fraction give nine digits.
    """
    x = where(is_far, tau, square) / (tau + square)
    a, b = where(is_far, tau / 2, 0.5), where(is_far, 0.5, tau / 2)
    deep = _level(
        x, a, b, 5, _level(x, a, b, 6, _level(x, a, b, 7, _level(x, a, b, 8, (1.0, 1.0))))
    )
    top, bottom = _level(
        x, a, b, 1, _level(x, a, b, 2, _level(x, a, b, 3, _level(x, a, b, 4, deep)))
    )
    return bottom / (2 * a * top)


@inlined
def _kept(c: Real, log_tau: Real) -> Triple:
    """Student's probability below c > 0, and its logarithm's slopes in log c and log τ."""
    loss, _, _, of_tau = _student_row(c, 0.0, 0.0, log_tau)
    front, tau = c * exp(-loss), minimum(exp(log_tau), 1e6)
    is_far = c * c * (tau + 4) > 7 * tau
    below = _beta_fraction(c * c, tau * (1 - _STEP), is_far)
    above = _beta_fraction(c * c, tau * (1 + _STEP), is_far)
    part = where(is_far, -front, front) * (above + below) / 2
    kept = where(is_far, 1.0, 0.5) + part
    return kept, front / kept, part * (of_tau + (above - below) / (_STEP * (above + below))) / kept


@built_in
class BCTLSS(BuiltInLSS):
    """The Box–Cox t distribution, for positive measurements whose skewness and tails may vary.

    ((y/`mu`)^`nu` − 1)/(nu · `sigma`) follows Student's t with `tau` degrees of freedom, as far as
    y is positive. So mu is about the median, and sigma the relative spread. It is gamlss's BCTo.

    >>> model = gb.gamboostLSS("DEXfat ~ hipcirc", bodyfat, gb.BCTLSS())
    >>> model.distribution({"hipcirc": [105]}).ppf([0.03, 0.5, 0.97]).round().tolist()
    [23.0, 31.0, 39.0]
    """

    links: ClassVar = {"mu": "log", "sigma": "log", "nu": "identity", "tau": "log"}
    searched = ("mu", "sigma", "tau")
    may_vanish = ("tau",)

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"positive": y > 0}

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        """The skewness of all rows together says little of that around a fit."""
        require_variation(y, w)
        mean, variance = mean_and_variance(np.log(y), w)
        return mean, np.log(variance) / 2, 0.0, np.log(10)

    def narrowest(self, y: Array, w: Array) -> tuple[Array, int]:
        return np.log(little_noise(np.log(y), w)), -1

    def row_columns(self, y: Array) -> tuple[Array]:
        return (np.log(y),)

    @staticmethod
    @inlined
    def row(
        log_y: Real, log_mu: Real, log_sigma: Real, nu: Real, log_tau: Real
    ) -> tuple[Real, Real, Real, Real, Real]:
        log_ratio, rate = log_y - log_mu, exp(-log_sigma)
        transformed, power, by_nu = _box_cox(log_ratio, nu)
        loss, pull, of_sigma, of_tau = _student_row(transformed, 0.0, log_sigma, log_tau)
        inverse = where(nu < 0, -1.0, 1.0) / maximum(abs(nu), 1e-30)
        kept, by_end, by_tau = _kept(rate * abs(inverse), log_tau)
        return (
            loss + log_y - nu * log_ratio + log(kept), pull * power - nu, of_sigma + by_end,
            log_ratio - pull * by_nu + by_end * inverse, of_tau - by_tau,
        )  # fmt: skip

    def fisher(self, y: Array, f: Array) -> Array:
        """The authors' approximation, for a small sigma."""
        of_mu, of_sigma, of_tau = StudentTLSS().fisher(y, f[:, [0, 1, 3]]).T
        return by_column(
            of_mu + f[:, 2] ** 2 * of_sigma, of_sigma, 1.75 * np.exp(2 * f[:, 1]), of_tau
        )

    def distribution(self, f: Array) -> Frozen:
        return _BoxCoxT(*self.response(f).T)

    def centre(self, f: Array) -> Array:
        """The median, since tails that no table shows decide the mean."""
        return self.distribution(f).ppf(np.array(0.5))


@dataclass(frozen=True)
class _BoxCoxT(ByInversion):
    mu: Array
    sigma: Array
    nu: Array
    tau: Array

    @property
    def _cut(self) -> Pair:
        """Student's masses below and above the values that a positive y can have."""
        tail = scipy.special.stdtr(self.tau, -1 / np.maximum(self.sigma * np.abs(self.nu), 1e-300))
        return tail * (self.nu > 0), tail * (self.nu < 0)

    def _tail(self, x: Array, sign: int) -> Array:
        z = scipy.special.boxcox(np.maximum(x, 0) / self.mu, self.nu) / self.sigma
        own, other = self._cut[::sign]
        return np.clip((scipy.special.stdtr(self.tau, sign * z) - own) / (1 - own - other), 0, 1)

    def cdf(self, x: Array, /) -> Array:
        return self._tail(x, 1)

    def sf(self, x: Array, /) -> Array:
        return self._tail(x, -1)

    def ppf(self, q: Array, /) -> Array:
        below, above = self._cut
        z = scipy.special.stdtrit(self.tau, below + q * (1 - below - above))
        found = self.mu * scipy.special.inv_boxcox(self.sigma * z, self.nu)
        is_inside = (q > 0) & (q < 1) & ~np.isnan(found)
        return np.where(is_inside, found, np.where(q < 0.5, 0, np.inf))

    def logpdf(self, x: Array, /) -> Array:
        y = np.where(is_possible := (x > 0) & (x < np.inf), x, 1)
        logs = np.log(y), np.log(self.mu), np.log(self.sigma), self.nu, np.log(self.tau)
        return np.where(is_possible, -BCTLSS.row(*logs)[0], -np.inf)

    @np.errstate(all="ignore")
    def _moment(self, power: int) -> Array:
        """Of y/mu, by a sum over its logarithm. Unless |ν| is large enough, it is infinite."""
        total = np.zeros(len(self.mu))
        for rows in in_chunks(len(total), len(_NODES), 2**16):
            sigma, nu, tau = (x[rows].repeat(len(_NODES)) for x in (self.sigma, self.nu, self.tau))
            log_ratio = sigma * np.tile(np.sinh(_NODES), len(rows))
            loss = each_row(BCTLSS.row, log_ratio, 0 * nu, np.log(sigma), nu, np.log(tau))[0]
            terms = np.where(
                np.abs(nu * log_ratio) < 150, np.exp((power + 1) * log_ratio - loss), 0
            )
            total[rows] = (terms * sigma).reshape(-1, len(_NODES)) @ np.cosh(_NODES) * _SPACING
        return np.where(np.maximum(self.nu * self.tau, -self.nu) > power, total, np.inf)

    def mean(self) -> Array:
        return self.mu * self._moment(1)

    def var(self) -> Array:
        square = self._moment(2)
        return self.mu**2 * (square - np.where(square < np.inf, self._moment(1), 0) ** 2)
