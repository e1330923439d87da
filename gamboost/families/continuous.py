"""Means, medians, quantiles and expectiles of a numeric response."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gamboost.errors import number
from gamboost.families.family import Evaluation, Family, Joint, Objective
from gamboost.families.roots import valley
from gamboost.linalg.native import Array


class Location(Family):
    """The predictor is on the scale of the response."""

    def offset(self, y: Array, w: Array) -> float:
        return float(np.average(y, weights=w))

    def response(self, f: Array) -> Array:
        return f


@dataclass(frozen=True)
class Gaussian(Location):
    """Squared error, for the mean. This is the default family.

    Examples
    --------
    >>> gb.gamboost("DEXfat ~ hipcirc", bodyfat).family
    Gaussian()
    """

    def loss(self, y: Array, f: Array) -> Array:
        return (y - f) ** 2

    def ngradient(self, y: Array, f: Array) -> Array:
        return y - f

    def objective(self, y: Array, w: Array) -> Objective:
        return _SquaredError(self, y, w)

    def log_likelihood(self, y: Array, w: Array, risk: float) -> float:
        """At the variance that maximises it. mboost reports the negative risk instead."""
        count = w.sum()
        return float(-count / 2 * (np.log(2 * np.pi * risk / count) + 1)) if risk else np.inf


class _SquaredError(Joint):
    def evaluate(self, f: Array, nuisance: Array) -> Evaluation:
        residuals = self.y - f
        return residuals, (self.w * residuals).dot(residuals), nuisance


@dataclass(frozen=True)
class Laplace(Location):
    """Absolute error, for the median.

    Examples
    --------
    >>> gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.Laplace()).offset
    29.63
    """

    shortens: ClassVar[bool] = False

    def loss(self, y: Array, f: Array) -> Array:
        return np.abs(y - f)

    def ngradient(self, y: Array, f: Array) -> Array:
        return np.sign(y - f)

    def offset(self, y: Array, w: Array) -> float:
        """The weighted median: the middle of the interval, where that is one."""
        order = np.argsort(y)
        shares = np.cumsum(w[order]) / w.sum()
        return float(y[order[np.searchsorted(shares, [0.5 - 1e-12, 0.5 + 1e-12])]].mean())


@dataclass(frozen=True)
class Huber(Location):
    """Squared error for residuals below `d`, and absolute error beyond.

    Without `d`, it follows the median absolute residual, which `Model.nuisance` reports.

    Examples
    --------
    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.Huber(d=5))
    """

    d: float | None = None
    shortens: ClassVar[bool] = False
    needs_all_rows: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.d is not None:
            number("d", self.d)

    def offset(self, y: Array, w: Array) -> float:
        (d,) = self.objective(y, w).first_nuisance()
        if not d:
            raise ValueError("Most of the response is 0, so Huber() cannot adapt. Give it a d.")
        return valley(lambda f: -w @ np.clip(y - f, -d, d), super().offset(y, w), d)

    def objective(self, y: Array, w: Array) -> Objective:
        return _Huber(self, y, w)


class _Huber(Objective):
    def first_nuisance(self) -> Array:
        return self._threshold(self.y)

    def _threshold(self, residuals: Array) -> Array:
        return np.array([self.family.d or np.median(np.abs(residuals))], float)

    def risk(self, f: Array, nuisance: Array) -> float:
        size = np.abs(self.y - f)
        inner = np.minimum(size, nuisance)
        return float(self.w @ (inner * (size - inner / 2)))

    def gradient(self, f: Array, nuisance: Array) -> Array:
        return np.clip(self.y - f, -nuisance, nuisance)

    def evaluate(self, f: Array, nuisance: Array) -> Evaluation:
        # As in mboost, the gradient lags one iteration behind the threshold.
        threshold = self._threshold(self.y - f)
        return self.gradient(f, nuisance), self.risk(f, threshold), threshold


@dataclass(frozen=True)
class QuantReg(Location):
    """The check loss, for the `tau` quantile. Boosting starts from the `qoffset` quantile.

    Examples
    --------
    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.QuantReg(tau=0.9))
    """

    tau: float = 0.5
    qoffset: float = 0.5
    shortens: ClassVar[bool] = False

    def __post_init__(self) -> None:
        number("tau", self.tau, 0, 1)
        number("qoffset", self.qoffset, 0, 1, "[]")

    def loss(self, y: Array, f: Array) -> Array:
        return (y - f) * self.ngradient(y, f)

    def ngradient(self, y: Array, f: Array) -> Array:
        return self.tau - (y < f)

    def offset(self, y: Array, w: Array) -> float:
        order = np.flatnonzero(w)[np.argsort(y[w > 0])]
        rank, part = divmod((w.sum() - 1) * self.qoffset, 1)
        places = np.searchsorted(np.cumsum(w[order])[:-1], [rank, rank + 1], "right")
        below, above = y[order[places]]
        return float(below + part * (above - below))


@dataclass(frozen=True)
class ExpectReg(Location):
    """Asymmetric squared error, for the `tau` expectile.

    Examples
    --------
    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.ExpectReg(tau=0.9))
    """

    tau: float = 0.5

    def __post_init__(self) -> None:
        number("tau", self.tau, 0, 1)

    def loss(self, y: Array, f: Array) -> Array:
        return np.abs(self.tau - (y < f)) * (y - f) ** 2

    def ngradient(self, y: Array, f: Array) -> Array:
        return 2 * np.abs(self.tau - (y < f)) * (y - f)
