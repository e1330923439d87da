"""Tweedie's distribution, with parameters by row. SciPy has none."""

from dataclasses import dataclass

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.tweedie.series import deviance, saturated_log_density, stride

_MOST_STEPS = 100


@dataclass(frozen=True)
class CompoundPoisson:
    """`logpmf` gives the mass at 0, and so does `logpdf` there."""

    mu: Array
    dispersion: Array
    power: float

    @property
    def _shape(self) -> float:
        """Of one gamma amount."""
        return (2 - self.power) / (self.power - 1)

    def _rate(self, mu: Array) -> Array:
        """The expected number of amounts."""
        return mu ** (2 - self.power) / (self.dispersion * (2 - self.power))

    @property
    def _scale(self) -> Array:
        return self.dispersion * (self.power - 1) * self.mu ** (self.power - 1)

    def mean(self) -> Array:
        return self.mu

    def var(self) -> Array:
        return self.dispersion * self.mu**self.power

    def logpmf(self, x: Array, /) -> Array:
        return np.where(x == 0, -self._rate(self.mu), -np.inf)

    def logpdf(self, x: Array, /) -> Array:
        y = np.where(is_possible := (x >= 0) & (x < np.inf), x, 0)
        half = sum(deviance(y, np.log(np.where(y > 0, y, 1)), np.log(self.mu), self.power))
        found = saturated_log_density(y, self.dispersion, self.power) - half / self.dispersion
        return np.where(is_possible, found, -np.inf)

    def cdf(self, x: Array, /) -> Array:
        return np.where(x <= self.mu, tail := self._tail(x), 1 - tail)

    def sf(self, x: Array, /) -> Array:
        return np.where(x <= self.mu, 1 - (tail := self._tail(x)), tail)

    def _tail(self, x: Array) -> Array:
        """The probability on the side of x away from the mean, as a sum over the amounts."""
        y = np.where(is_possible := (x >= 0) & (x < np.inf), x, 0)
        rate, middle = self._rate(self.mu), self._rate(y)
        rate, middle, z, is_low = np.broadcast_arrays(rate, middle, y / self._scale, y <= self.mu)
        total, steps = np.where(is_low, np.exp(-rate), 0.0), stride(middle, self.power)
        for sign in 1, -1:
            j, is_open = np.array(np.maximum(np.rint(middle), 1) - (sign < 0) * steps), z > 0
            while (is_open := is_open & (j >= 1)).any():
                count, low, amounts = j[is_open], is_low[is_open], z[is_open]
                terms, shapes = np.empty(len(count)), count * self._shape
                terms[low] = scipy.special.gammainc(shapes[low], amounts[low])
                terms[~low] = scipy.special.gammaincc(shapes[~low], amounts[~low])
                logs = count * np.log(rate[is_open]) - scipy.special.gammaln(count + 1)
                terms *= steps[is_open] * np.exp(logs - rate[is_open])
                total[is_open] += terms
                is_open[is_open] = terms > 1e-15 * total[is_open]
                j += sign * steps
        return np.minimum(total, 1) * is_possible

    def ppf(self, q: Array, /) -> Array:
        q, mu, dispersion = np.broadcast_arrays(q, self.mu, self.dispersion)
        found = np.where(q < 1, 0.0, np.inf)
        is_inside = (q > np.exp(-self._rate(self.mu))) & (q < 1)
        own = CompoundPoisson(mu[is_inside], dispersion[is_inside], self.power)
        found[is_inside] = own._positive_quantiles(q[is_inside])
        return found

    def _positive_quantiles(self, q: Array) -> Array:
        """By Newton's steps in log y, from the gamma distribution of the same two moments."""
        positive = -np.expm1(-self._rate(self.mu))
        scale = (self.var() + self.mu**2) / self.mu - self.mu / positive
        start = scale * scipy.special.gammainccinv(self.mu / positive / scale, (1 - q) / positive)
        x, rows = np.log(np.maximum(start, 1e-300)), np.arange(len(q))
        low, high = np.full(len(q), -700.0), np.log(self.mu + np.sqrt(self.var() / (1 - q)))
        for _ in range(_MOST_STEPS):
            own = CompoundPoisson(self.mu[rows], self.dispersion[rows], self.power)
            y = np.exp(here := x[rows])
            excess = np.where(y <= own.mu, (tail := own._tail(y)) - q[rows], 1 - q[rows] - tail)
            low[rows[excess < 0]], high[rows[excess > 0]] = here[excess < 0], here[excess > 0]
            newton = here - excess / np.maximum(np.exp(here + own.logpdf(y)), 1e-300)
            is_safe = (low[rows] <= newton) & (newton <= high[rows])
            x[rows] = np.where(is_safe, newton, (low[rows] + high[rows]) / 2)
            if not len(rows := rows[np.abs(x[rows] - here) > np.where(is_safe, 1e-8, 1e-14)]):
                break
        return np.exp(x)

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Array:
        counts = random_state.poisson(self._rate(self.mu), size)
        return random_state.gamma(counts * self._shape, self._scale)
