"""Means, medians, quantiles and expectiles of a numeric response."""

from typing import NamedTuple, Self

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import number
from gamboost.families.base import (
    Family,
    Loss,
    built_in,
    user_wrote,
    weights_are_precisions,
)
from gamboost.families.minimise import minimise_scalar


class Location(Family):
    """The predictor is on the scale of the response."""

    has_scale = True

    def offset(self, y: Array, w: Array) -> float:
        return float((w * y).sum() / w.sum())

    def offset_beside(self, y: Array, w: Array, known: Array) -> float:
        # A median fits one row exactly. Rounding must not decide on which side of it f lies.
        return self.offset(y - known, w) - (not self.shortens) * 1e-10 * float(np.std(y - known))

    def response(self, f: Array) -> Array:
        return f


@built_in
class Gaussian(Location):
    """Squared error, for the mean. This is the default family.

    >>> gb.gamboost("DEXfat ~ hipcirc", bodyfat).family
    Gaussian()
    """

    def loss(self, y: Array, f: Array) -> Array:
        return (y - f) ** 2

    def ngradient(self, y: Array, f: Array) -> Array:
        return y - f

    def fisher(self, y: Array, f: Array) -> Array:
        return np.ones(len(f))  # in units of the variance, as the gradient is

    def mean_target(self, y: Array) -> Array:
        return y

    def log_likelihood(self, y: Array, w: Array, risk: float) -> float:
        """At the variance that maximises it. mboost reports the negative risk instead."""
        count, constant = w.sum(), np.log(w[w > 0]).sum() * weights_are_precisions(self)
        return (
            float(constant - count * (np.log(2 * np.pi * risk / count) + 1)) / 2 if risk else np.inf
        )


class StepUnit(NamedTuple):
    """The gradient is multiplied by `factor` · Σ w min(|y − f|, `cap`), unless `factor` is 0."""

    cap: float
    factor: float


class Quantile(Location):
    """Its gradient knows only each residual's sign, so steps take their unit from the residuals.

    That unit shrinks as the fit improves. A fixed one would hop around a strong signal.
    """

    shortens = False

    @property
    def _level_and_jump(self) -> tuple[float, float]:
        """The quantile's level, and by how much the gradient jumps at a residual of 0."""
        raise NotImplementedError

    def step_unit(self, y: Array, w: Array) -> StepUnit:
        """Under normal errors, a step of length 1 is then Newton's. The cap disarms outliers."""
        if not self.conventions.unit_free_quantiles or user_wrote(self, "ngradient"):
            return StepUnit(0.0, 0.0)
        level, jump = self._level_and_jump
        distances = np.abs(y - weighted_quantile(y, w, level))
        apart = (distances > 0) & (w > 0)
        cap = 3 * weighted_median(distances[apart], w[apart]) if apart.any() else np.inf
        z = scipy.special.ndtri(level)
        density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        mean_distance = 2 * density + z * (2 * level - 1)
        return StepUnit(cap, float(1 / (jump * density * mean_distance * w.sum())))

    def bind(self, y: Array, w: Array) -> Loss:
        return _InUnits(self, y, w)


class _InUnits(Loss):
    def __init__(self, family: Quantile, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._unit = family.step_unit(y, w)

    def ngradient(self, parameter: int = 0) -> Array:
        cap, factor = self._unit
        spread = self.w @ np.minimum(np.abs(self.y - self.f[0]), cap)
        return self.residuals(parameter) * (factor * spread if factor else 1)

    def residuals(self, parameter: int) -> Array:
        return super().ngradient()


@built_in
class Laplace(Quantile):
    """Absolute error, for the median.

    >>> gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.Laplace()).offset
    29.63
    """

    @property
    def _level_and_jump(self) -> tuple[float, float]:
        return 0.5, 2.0

    def loss(self, y: Array, f: Array) -> Array:
        return np.abs(y - f)

    def ngradient(self, y: Array, f: Array) -> Array:
        return np.sign(y - f)

    def offset(self, y: Array, w: Array) -> float:
        return weighted_median(y, w)


def weighted_median(y: Array, w: Array) -> float:
    """The middle of the interval, where that is one."""
    order = np.argsort(y)
    shares = np.cumsum(w[order]) / w.sum()
    return float(y[order[np.searchsorted(shares, [0.5 - 1e-12, 0.5 + 1e-12])]].mean())


def weighted_quantile(y: Array, w: Array, level: float) -> float:
    """R's default quantile, of the rows repeated by their weights."""
    order = np.flatnonzero(w)[np.argsort(y[w > 0])]
    ends = np.cumsum(w[order]).round(7)  # so that rounding in the weights breaks no tie
    rank, part = divmod((ends[-1] - 1) * level, 1)
    places = np.searchsorted(ends[:-1], [rank, rank + 1], "right")
    below, above = y[order[places]]
    return float(below + part * (above - below))


@built_in
class Huber(Location):
    """Squared error for residuals below `d`, and absolute error beyond.

    Without `d`, it follows the median absolute residual, which `Model.nuisance` reports.

    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.Huber(d=5))
    >>> round(model.offset, 2), model.nuisance()
    (29.77, 5.0)
    """

    d: float | None = None
    shortens = False
    needs_all_rows = True

    def __post_init__(self) -> None:
        if self.d is not None:
            number("d", self.d)

    def offset(self, y: Array, w: Array) -> float:
        (d,) = self.first_nuisance(y)
        if not d:
            raise ValueError("Most of the response is 0, so Huber() cannot adapt. Give it a d.")
        return minimise_scalar(lambda f: -w @ np.clip(y - f, -d, d), super().offset(y, w), d)

    def loss(self, y: Array, f: Array) -> Array:
        size = np.abs(y - f)
        inner = np.minimum(size, self._threshold(y, f))
        return inner * (size - inner / 2)

    def ngradient(self, y: Array, f: Array) -> Array:
        return np.clip(y - f, -self._threshold(y, f), self._threshold(y, f))

    def _threshold(self, y: Array, f: Array) -> Array:
        return self.nuisance if self.nuisance.size else self._of_residuals(y - f)

    def _of_residuals(self, residuals: Array) -> Array:
        return np.array([self.d or np.median(np.abs(residuals))], float)

    def first_nuisance(self, y: Array) -> Array:
        """mboost measures from 0. Far from there, the start would follow the outliers."""
        from_zero, most = self._of_residuals(y), 2 * self._of_residuals(y - np.median(y))
        return np.minimum(from_zero, most) if self.conventions.best_start and most else from_zero

    def best_nuisance(self, y: Array, f: Array, w: Array) -> Array:
        return self._of_residuals((y - f)[self.rows_that_count(w)])

    def bind(self, y: Array, w: Array) -> Loss:
        return _Lagging(self, y, w)


class _Lagging(Loss):
    """As in mboost, the gradient lags one iteration behind the threshold."""

    def evaluate(self) -> float:
        self._earlier = self.family
        return super().evaluate()

    def with_best_nuisance(self) -> Self:
        renewed = super().with_best_nuisance()
        renewed._earlier = self.family
        return renewed

    def ngradient(self, parameter: int = 0) -> Array:
        return self._shaped(self._earlier.ngradient(self.y, *self.f))[0]


@built_in
class QuantReg(Quantile):
    """The check loss, for the `tau` quantile. Boosting starts there, or at the level `qoffset`.

    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, gb.QuantReg(tau=0.9))
    >>> int((bodyfat["DEXfat"] < model.fitted()).sum()), len(bodyfat)
    (63, 71)
    """

    tau: float = 0.5
    qoffset: float | None = None

    def __post_init__(self) -> None:
        number("tau", self.tau, 0, 1)
        if self.qoffset is not None:
            number("qoffset", self.qoffset, 0, 1, "[]")

    @property
    def _level_and_jump(self) -> tuple[float, float]:
        return self.tau, 1.0

    def loss(self, y: Array, f: Array) -> Array:
        return (y - f) * (self.tau - (y < f))

    def ngradient(self, y: Array, f: Array) -> Array:
        return self.tau - (y < f)

    def offset(self, y: Array, w: Array) -> float:
        level = self.tau if self.conventions.best_start else 0.5
        return weighted_quantile(y, w, level if self.qoffset is None else self.qoffset)


@built_in
class ExpectReg(Location):
    """Asymmetric squared error, for the `tau` expectile.

    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.ExpectReg(tau=0.9))
    >>> round(float(model.fitted().mean() - bodyfat["DEXfat"].mean()), 1)
    4.1
    """

    tau: float = 0.5

    def __post_init__(self) -> None:
        number("tau", self.tau, 0, 1)

    def loss(self, y: Array, f: Array) -> Array:
        return np.abs(self.tau - (y < f)) * (y - f) ** 2

    def ngradient(self, y: Array, f: Array) -> Array:
        return 2 * np.abs(self.tau - (y < f)) * (y - f)
