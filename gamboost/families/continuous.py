"""Means, robust means and expectiles of a numeric response."""

from collections.abc import Callable
from typing import Self

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import number
from gamboost.families.base import built_in, weights_are_precisions
from gamboost.families.distributions import Frozen
from gamboost.families.loss import Loss
from gamboost.families.rowwise import KernelLoss, Rowwise
from gamboost.jit.compile import inlined, inner
from gamboost.jit.math import Real, maximum, minimum, where
from gamboost.jit.rows import Pair, loss_kernel
from gamboost.linalg.minimise import minimise_scalar
from gamboost.linalg.quantiles import median_distance


class Location(Rowwise):
    """The predictor is on the scale of the response."""

    link = "identity"
    has_scale = True

    def offset(self, y: Array, w: Array) -> float:
        return float((w * y).sum() / w.sum())

    def offset_beside(self, y: Array, w: Array, known: Array) -> float:
        # A median fits one row exactly. Rounding must not decide on which side of it f lies.
        return self.offset(y - known, w) - (not self.shortens) * 1e-10 * float(np.std(y - known))

    def mean_and_variance_at(self, f: Array) -> tuple[Array, Array]:
        return self.response(f), np.ones(len(f))

    def least_loss(self, y: Array, f: Array) -> float:
        return 0.0

    def unit_deviance(self, y: Array, f: Array) -> Array:
        return self.loss(y, f)


@built_in
class Gaussian(Location):
    """Squared error, for the mean. This is the default family.

    >>> gb.gamboost("DEXfat ~ hipcirc", bodyfat).family
    Gaussian()
    """

    is_gaussian = True

    @staticmethod
    @inlined
    def row(y: Real, f: Real) -> Pair:
        return (y - f) * (y - f), y - f

    def fisher(self, y: Array, f: Array) -> Array:
        return np.ones(len(f))  # in units of the variance, as the gradient is

    def mean_target(self, y: Array) -> Array:
        return y

    def distribution(self, f: Array) -> Frozen:
        return scipy.stats.norm(
            f, np.sqrt(self.row_context.mean_loss() / self.row_context.precisions)
        )

    def log_likelihood(self, loss: Loss) -> float:
        """At the variance that maximises it. mboost reports the negative risk instead."""
        if not loss.risk:
            return np.inf
        w, count = loss.w, loss.total_weight
        constant = np.log(w[w > 0]).sum() * weights_are_precisions(self)
        return float(constant - count * (np.log(2 * np.pi * loss.risk / count) + 1)) / 2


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
    needs_all_rows = has_orthogonal_nuisance = True
    risk_may_rise = True  # with the threshold

    def __post_init__(self) -> None:
        if self.d is not None:
            number("d", self.d)

    def offset(self, y: Array, w: Array) -> float:
        (d,) = self.first_nuisance(y)
        if not d:
            raise ValueError("Most of the response is 0, so Huber() cannot adapt. Give it a d.")
        return minimise_scalar(lambda f: -w @ np.clip(y - f, -d, d), super().offset(y, w), d)

    @staticmethod
    @inlined
    def row(y: Real, f: Real, threshold: float, earlier: float) -> Pair:
        """As in mboost, the gradient lags one iteration behind, at the `earlier` threshold."""
        within = minimum(abs(y - f), threshold)
        return within * (abs(y - f) - within / 2), minimum(maximum(y - f, -earlier), earlier)

    def loss(self, y: Array, f: Array) -> Array:
        return self._at_threshold(y, f)[0]

    def ngradient(self, y: Array, f: Array) -> Array:
        return self._at_threshold(y, f)[1]

    def _at_threshold(self, y: Array, f: Array) -> Pair:
        (threshold,) = self.nuisance if self.nuisance.size else self._of_residuals(y - f)
        return self.row(y, f, threshold, threshold)

    def _of_residuals(self, residuals: Array) -> Array:
        return np.array([self.d or np.median(np.abs(residuals))], float)

    def first_nuisance(self, y: Array) -> Array:
        """mboost measures from 0. Far from there, the start would follow the outliers."""
        from_zero, most = self._of_residuals(y), 2 * self._of_residuals(y - np.median(y))
        return np.minimum(from_zero, most) if self.conventions.best_start and most else from_zero

    def best_nuisance(self, loss: Loss) -> Array:
        return self._of_residuals((loss.y - loss.f[0])[self.rows_that_count(loss.w)])

    def short_steps_warning(self, first: Callable[[], Loss], nu: float, count: int) -> str:
        """The gradient is at most d, so f moves by at most about nu · d a step."""
        if not self.d:
            return ""
        used = (loss := first()).w > 0
        if not (residuals := np.abs(loss.y - loss.f[0])[used]).any():
            return ""
        spread = np.median(residuals[residuals > 0])
        step = nu * np.abs(loss.ngradient()[used]).mean()
        if step >= nu * spread / 10 or count * step >= spread:
            return ""
        return (
            f"Steps of {self!r} are about {step:.2g}, and the response's spread is {spread:.2g}: "
            "far too small. Give d in the response's unit, or leave it out."
        )

    def bind(self, y: Array, w: Array) -> Loss:
        return _Lagging(self, y, w)

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        counts_all = isinstance(self.rows_that_count(w), slice)  # as the kernel's median does
        return _HuberLoss(self, y, w, _huber) if counts_all else self.bind(y, w)


class _HuberLoss(KernelLoss):
    family: Huber

    def constants(self, renews: bool = False) -> Array:
        threshold = self.nuisance[0]
        return np.array([0, threshold, threshold, renews and not self.family.d], float)


_huber_rows = loss_kernel(Huber.row)


@inner
def _huber(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """If the last constant says so, the threshold first moves to the median absolute residual."""
    constants[2] = constants[1]
    if constants[3]:
        constants[1] = median_distance(y[0], f, constants[2], u)
    return _huber_rows(y, w, f, constants, u)


class _Lagging(Loss):
    """Whose gradient has the threshold from before its last renewal."""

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
class ExpectReg(Location):
    """Asymmetric squared error, for the `tau` expectile.

    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.ExpectReg(tau=0.9))
    >>> round(float(model.fitted().mean() - bodyfat["DEXfat"].mean()), 1)
    4.1
    """

    tau: float = 0.5

    def __post_init__(self) -> None:
        number("tau", self.tau, 0, 1)

    @staticmethod
    @inlined
    def row(y: Real, f: Real, tau: float) -> Pair:
        pull = (y - f) * where(y < f, 1 - tau, tau)
        return pull * (y - f), 2 * pull

    @property
    def row_parameters(self) -> tuple[float, ...]:
        return (self.tau,)
