"""Successes among trials whose probability itself varies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import Encoded, built_in
from gamboost.families.binary import Binomial
from gamboost.families.distributions import Frozen
from gamboost.families.gamma_ratios import digamma_gap, log_gamma_gap
from gamboost.families.lss.base import BuiltInLSS, by_column
from gamboost.frame.columns import Column, Matrix
from gamboost.jit.compile import inlined, kernel
from gamboost.jit.math import Real, exp, expit, log1p, softplus
from gamboost.jit.rows import Triple

_BINOMIAL = Binomial("glm")
_MOST_SUMMED = 100  # trials, beyond which the information is extrapolated


@inlined
def _pull(count: Real, shape: Real) -> Real:
    """The derivative of log Γ(shape + count) − log Γ(shape), in the logarithm of the shape."""
    return shape * (digamma_gap(count, shape) + log1p(count / shape))


@built_in
class BetaBinomialLSS(BuiltInLSS):
    """The beta-binomial distribution of `cbind(successes, failures)`, as gamlss's BB.

    `mu` is the mean probability. Two trials of a row have the correlation `sigma`/(1 + sigma).

    >>> formula = "cbind(SG5, SG4) ~ GST + DBH"
    >>> model = gb.gamboostLSS(formula, forest_birds, gb.BetaBinomialLSS())
    >>> model.distribution(forest_birds.head(2), trials=10).mean().round(1).tolist()
    [9.6, 9.5]
    """

    links: ClassVar = {"mu": "logit", "sigma": "log"}
    searched = may_vanish = ("sigma",)

    @property
    def counts_trials(self) -> bool:
        return True

    def encode(self, column: Column, name: str) -> Encoded:
        if not (isinstance(column, Matrix) and len(column.names) == 2):
            form = "cbind(successes, failures)"
            raise ValueError(f"{self!r} needs the response {form}, not {name!r}.")
        return _BINOMIAL.encode(column, name)

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        if not w @ (y.sum(axis=1) > 1):
            raise ValueError("Single trials say nothing of sigma. Use Binomial().")
        return _BINOMIAL.offset(y, w), -2.0

    @staticmethod
    @inlined
    def row(hits: Real, misses: Real, logit: Real, log_sigma: Real) -> Triple:
        size, p, q = exp(-log_sigma), expit(logit), expit(-logit)
        gaps = log_gamma_gap(hits, size * p) + log_gamma_gap(misses, size * q)
        loss = hits * softplus(-logit) + misses * softplus(logit)
        up, down = _pull(hits, size * p), _pull(misses, size * q)
        of_sigma = _pull(hits + misses, size) - up - down
        return loss - gaps + log_gamma_gap(hits + misses, size), q * up - p * down, of_sigma

    def constant_loss(self, y: Array) -> Array | float:
        return _BINOMIAL.constant_loss(y)

    def fisher(self, y: Array, f: Array) -> Array:
        """Beyond `_MOST_SUMMED` trials it grows as that of the first two moments does."""
        trials, sigma = y.sum(axis=1), np.exp(f[:, 1])
        summed = np.minimum(trials, _MOST_SUMMED)
        growth = np.where(trials > summed, trials * (1 + summed * sigma), 1) / np.where(
            trials > summed, summed * (1 + trials * sigma), 1
        )
        of_mu, of_sigma = self._score_variances(summed, -np.abs(f[:, 0]), f[:, 1])
        return by_column(growth * of_mu, growth**2 * of_sigma)

    def _score_variances(self, trials: Array, logit: Array, log_sigma: Array) -> Array:
        """As a sum over the successes, whose terms follow from those before."""
        order, found = np.argsort(-trials), np.zeros((2, len(trials)))
        trials, logit, log_sigma = trials[order], logit[order], log_sigma[order]
        loss, of_mu, of_sigma = self.row(np.zeros(len(trials)), trials, logit, log_sigma)
        mass, p, size = np.exp(-loss), expit(logit), np.exp(-log_sigma)
        for hits in range(int(trials[0]) + 1):
            found[:, : len(mass)] += mass * np.square([of_mu, of_sigma])
            left = np.count_nonzero(trials > hits)
            p, size, misses = p[:left], size[:left], trials[:left] - hits
            up, down = 1 / (1 + hits / (size * p)), 1 / (1 + (misses - 1) / (size * (1 - p)))
            mass = mass[:left] * misses / (hits + 1) * p / (1 - p) * down / up
            of_mu = of_mu[:left] + (1 - p) * up + p * down
            of_sigma = of_sigma[:left] - up + down
        return found[:, order.argsort()]

    def distribution(self, f: Array) -> Frozen:
        trials, size = self.row_context.trials, np.minimum(np.exp(-f[:, 1]), 1e8)
        shapes = size * expit(f[:, 0]), size * expit(-f[:, 0])
        return _BetaBinomial(np.ones(1, int) if trials is None else trials, *shapes)

    def probability(self, f: Array) -> Array:
        return expit(f[:, 0])

    def share_variance(self, f: Array, trials: Array) -> Array:
        return super().share_variance(f, trials) * (1 + (trials - 1) * expit(f[:, 1]))

    def counts_by_class(self, y: Array) -> Array:
        return _BINOMIAL.counts_by_class(y)

    def observed_values(self, y: Array) -> Array:
        return y[:, 0]

    def mean_target(self, y: Array) -> Array:
        return _BINOMIAL.mean_target(y)


@dataclass(frozen=True)
class _BetaBinomial:
    """SciPy's, whose own sums over the successes go row by row in Python."""

    trials: Array
    a: Array
    b: Array

    def mean(self) -> Array:
        return self.trials * self.a / (self.a + self.b)

    def var(self) -> Array:
        size = self.a + self.b
        return self.mean() * self.b / size * (size + self.trials) / (size + 1)

    def logpmf(self, x: Array, /) -> Array:
        return scipy.stats.betabinom.logpmf(x, self.trials, self.a, self.b)

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Array:
        return random_state.binomial(self.trials, random_state.beta(self.a, self.b, size))

    def cdf(self, x: Array, /) -> Array:
        return _walked(self.trials, self.a, self.b, x, np.inf)[1]

    def sf(self, x: Array, /) -> Array:
        return _walked(self.trials, self.b, self.a, self.trials - np.floor(x) - 1, np.inf)[1]

    def ppf(self, q: Array, /) -> Array:
        return _walked(self.trials, self.a, self.b, np.inf, np.where(q < 1, q * (1 - 1e-13), 2))[0]


def _walked(*arguments: Real) -> Array:
    """Of the trials, a, b, a last count and a probability. See `_walk`."""
    each = np.array(np.broadcast_arrays(*arguments), float)
    _walk(each.reshape(len(each), -1), found := np.empty((2, each[0].size)))
    return found.reshape(2, *each.shape[1:])


@kernel
def _walk(each: Array, found: Array) -> None:
    """Sums the masses from 0 until the count or the sum is reached, and writes both."""
    for i in range(each.shape[1]):
        trials, a, b, last, enough = each[0, i], each[1, i], each[2, i], each[3, i], each[4, i]
        gaps = log_gamma_gap(trials, b) - log_gamma_gap(trials, a + b)
        log_mass, total, count = gaps - trials * log1p(a / b), 0.0, 0.0
        while count <= min(last, trials):
            total += exp(log_mass)
            if total >= enough or count == trials:
                break
            misses = trials - count
            log_mass += np.log(misses * (a + count) / ((count + 1) * (b + misses - 1)))
            count += 1
        found[0, i], found[1, i] = count, 1.0 if count == trials <= last else min(total, 1.0)
