"""Losses with nuisance parameters, which share what f decides between all their values."""

import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.engine import newton
from gamboost.families.base import Family, Loss
from gamboost.families.counts import Hurdle
from gamboost.families.gamma_ratios import digamma_rise, log_gamma_gap, trigamma
from gamboost.families.positive import RCG
from gamboost.families.scaled import Scaled
from gamboost.families.survival.parametric import FailureTime
from gamboost.jit import math as series
from gamboost.jit.compile import kernel
from gamboost.jit.elementwise import exp, expm1, log, log1p


class Sharing(Loss, ABC):
    @abstractmethod
    def prepare(self) -> None:
        """Work out what depends on f alone."""

    @abstractmethod
    def finish(self) -> float:
        """The risk at `nuisance`."""

    @abstractmethod
    def best(self) -> Array | None:
        """The best nuisance, or None to leave it to the family."""

    def gradient(self) -> Array:
        """The negative one, after `finish`."""
        return super().ngradient()

    def evaluate(self) -> float:
        self.prepare()
        return self._finished()

    def _finished(self) -> float:
        """A far-off row may overflow here, where the family's own formulas do not."""
        self._overflows = not math.isfinite(risk := self.finish())
        return super().evaluate() if self._overflows else risk

    def ngradient(self, parameter: int = 0) -> Array:
        return super().ngradient() if self._overflows else self.gradient()

    def with_best_nuisance(self) -> Self:
        if self._overflows or (best := self.best()) is None:
            best = self.family.best_nuisance(self.y, self.f[0], self.w)
        renewed = self.placed(self.f, best)
        renewed.risk = renewed._finished()
        return renewed


class _Scale(Sharing):
    family: Scaled

    @abstractmethod
    def derivatives(self, log_sigma: float) -> tuple[float, float]:
        """The risk's first and second."""

    def best(self) -> Array | None:
        family = self.family
        found = newton.scalar(self.derivatives, math.log(self.nuisance[0]), *family.log_range)
        return None if found is None else family.within_range(found)


class Overdispersed(_Scale):
    """`NBinomial` and `Hurdle`. Γ is needed only for each distinct count."""

    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._counts, places = np.unique(y, return_inverse=True)
        self._repeats, self._wy = np.bincount(places, w), w * y
        self._is_hurdle, self._no_odds = isinstance(family, Hurdle), np.zeros(len(y))
        self._constant = self._repeats @ scipy.special.gammaln(self._counts + 1)

    def _size(self, sigma: float) -> float:
        return 1 / sigma if self._is_hurdle else sigma

    def prepare(self) -> None:
        self._mean, self._linear = exp(self.f[0]), self._constant - self._wy @ self.f[0]

    def _zeros(self, size: float) -> tuple[Array, Array]:
        """−log P(0) per unit of size, and the odds of the zeros that a hurdle cuts off."""
        logs = log1p(self._mean / size)
        return logs, 1 / expm1(np.minimum(size * logs, 700)) if self._is_hurdle else self._no_odds

    def finish(self) -> float:
        size = self._size(float(self.nuisance[0]))
        self._logs, self._odds = logs, odds = self._zeros(size)
        gammas = self._repeats @ log_gamma_gap(self._counts, np.array(size))
        risk = self._linear - gammas + size * (self.w @ logs) + self._wy @ logs
        return float(risk - self.w @ log1p(odds) if self._is_hurdle else risk)

    def gradient(self) -> Array:
        size, mean = self._size(float(self.nuisance[0])), self._mean
        expected = mean * (1 + self._odds) if self._is_hurdle else mean
        return size * (self.y - expected) / (mean + size)

    def derivatives(self, log_sigma: float) -> tuple[float, float]:
        size = self._size(math.exp(log_sigma))
        logs, odds = self._logs, self._odds
        if log_sigma != math.log(self.nuisance[0]):
            logs, odds = self._zeros(size)
        rise, bend = size_derivatives(self.y, self.w, self._mean, logs, odds, size)
        ranks = -float(self._repeats @ digamma_rise(self._counts, size))
        bends = self._repeats @ (trigamma(size) - trigamma(self._counts + size))
        slope = size * ranks + rise  # in the logarithm of the size
        return -slope if self._is_hurdle else slope, slope + size * size * bends + bend


@kernel
def size_derivatives(
    y: Array, w: Array, mean: Array, logs: Array, odds: Array, size: float
) -> tuple[float, float]:
    """The rows' part of the slope in log size, and of the curvature less the slope."""
    slope = bend = 0.0
    for i in range(w.size):
        inverse = 1 / (mean[i] + size)
        share, residual = mean[i] * inverse, (y[i] - mean[i]) * inverse
        rise = size * (logs[i] - share)
        slope += w[i] * (size * (logs[i] + residual) + odds[i] * rise)
        bend -= w[i] * size * (size * residual * inverse + share)
        bend -= w[i] * odds[i] * (size * share * share + (1 + odds[i]) * rise * rise)
    return slope, bend


class Failures(_Scale):
    family: FailureTime

    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, np.asfortranarray(y), w)
        self._events = float(w @ y[:, 1])

    def prepare(self) -> None:
        self._residuals = self.y[:, 0] - self.f[0]

    def finish(self) -> float:
        losses = self.family.standard_loss(self._residuals / self.nuisance[0], self.y[:, 1])
        return float(self.w @ losses) + self._events * math.log(self.nuisance[0])

    def derivatives(self, log_sigma: float) -> tuple[float, float]:
        z, event = self._residuals * math.exp(-log_sigma), self.y[:, 1]
        slopes, weighted = self.family.standard_slope(z, event), self.w * z
        pull, bends = float(weighted @ slopes), self.family.standard_curvature(z, event, slopes)
        return self._events - pull, pull + float(weighted @ (z * bends))


class Ratios(Sharing):
    """`RCG`. The spread is 4v(1 − v), for v = logistic(logit(y) + f)."""

    family: RCG

    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._logit, self._total = scipy.special.logit(y), float(w.sum())
        self._constant = float(w @ np.log(y * (1 - y)))

    def prepare(self) -> None:
        odds = exp(self._logit + self.f[0])
        v = odds * (rest := 1 / (1 + odds))
        self._spread, self._tilt = 4 * v * rest, v - 0.5
        self._log_spread = float(self.w.dot(log(self._spread))) - self._total * math.log(4)

    def finish(self) -> float:
        alpha, rho = self.nuisance.tolist()
        each = scipy.special.betaln(alpha, alpha) - alpha * math.log1p(-rho)
        self._sums = spread_sums(self._spread, self.w, rho)
        linked = (alpha + 0.5) * self._sums[0]
        return float(self._total * each - alpha * self._log_spread + linked + self._constant)

    def gradient(self) -> Array:
        alpha, rho = self.nuisance.tolist()
        return self._tilt * (1 - (2 * alpha + 1) / (1 - rho * self._spread))

    def best(self) -> Array | None:
        alpha, rho = self.nuisance.tolist()
        return newton.pair(self._derivatives, alpha, rho, *self.family.bounds)

    def _derivatives(self, alpha: float, rho: float) -> tuple[float, float, float, float, float]:
        total, digamma, is_known = self._total, scipy.special.digamma, rho == self.nuisance[1]
        logs, pull, square = self._sums if is_known else spread_sums(self._spread, self.w, rho)
        each = 2 * float(digamma(alpha) - digamma(2 * alpha)) - math.log1p(-rho)
        return (
            total * each - self._log_spread + logs,
            total * alpha / (1 - rho) - (alpha + 0.5) * pull,
            total * float(2 * trigamma(alpha) - 4 * trigamma(2 * alpha)),
            total / (1 - rho) - pull,
            total * alpha / (1 - rho) ** 2 - (alpha + 0.5) * square,
        )


@kernel
def spread_sums(spread: Array, w: Array, rho: float) -> tuple[float, float, float]:
    """The sum of log(1 − ρ · spread), and its first two derivatives in ρ, negated."""
    logs = pull = square = 0.0
    for i in range(w.size):
        rest = 1 - rho * spread[i]
        ratio = spread[i] / rest
        logs += w[i] * series.log(rest)
        pull, square = pull + w[i] * ratio, square + w[i] * ratio * ratio
    return logs, pull, square


class Ordinal(Sharing):
    """`PropOdds`, if every class has weight. The rows are held in the order of their classes."""

    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._order, self._sizes = (
            np.argsort(y.argmax(axis=1), kind="stable"),
            y.sum(axis=0).astype(int),
        )
        self._back, self._starts = np.argsort(self._order), self._sizes.cumsum() - self._sizes
        self._w, self._totals = w[self._order], w @ y

    def prepare(self) -> None:
        self._f = self.f[0].take(self._order)

    def _odds(self, thresholds: Array) -> Array:
        """For each row, of a lower class and of a higher one."""
        ends = np.empty((2, len(self._sizes)))
        ends[0, 0], ends[0, 1:], ends[1, :-1], ends[1, -1] = -700, thresholds, -thresholds, -700
        logits = ends.repeat(self._sizes, axis=1)
        logits[0, self._sizes[0] :] -= self._f[self._sizes[0] :]
        logits[1, : self._starts[-1]] += self._f[: self._starts[-1]]
        return exp(logits)

    def finish(self) -> float:
        self._last, gaps = self._odds(self.nuisance), self.nuisance[1:] - self.nuisance[:-1]
        tails = log1p(self._last[0] + self._last[1] * (1 + self._last[0]))
        return float(self._w @ tails - self._totals[1:-1] @ np.log(-np.expm1(-gaps)))

    def gradient(self) -> Array:
        lower, higher = self._last / (1 + self._last)
        return (lower - higher).take(self._back)

    def best(self) -> Array | None:
        found = newton.vector(self._derivatives, self.nuisance)
        return found if found is not None and (found[1:] - found[:-1] > 1e-6).all() else None

    def _derivatives(self, thresholds: Array) -> tuple[Array, Array]:
        odds = self._last if thresholds is self.nuisance else self._odds(thresholds)
        rest = 1 / (1 + odds)
        tails = odds * rest * self._w
        (lower, higher), bends = (
            np.add.reduceat(x, self._starts, axis=1) for x in (tails, tails * rest)
        )
        narrow = np.zeros(len(self._sizes))  # the inner classes push their thresholds apart
        narrow[1:-1] = 1 / np.expm1(thresholds[1:] - thresholds[:-1])
        squeeze = self._totals * narrow
        stiff = squeeze * (1 + narrow)
        curvatures = np.diag((bends[0] + stiff)[1:] + (bends[1] + stiff)[:-1])
        curvatures.flat[1 :: len(curvatures) + 1] = -stiff[1:-1]
        return (lower + squeeze)[1:] - (higher + squeeze)[:-1], curvatures
