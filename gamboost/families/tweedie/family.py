"""Amounts that are often exactly zero, such as claims, catches and rainfall."""

from collections.abc import Iterable, Mapping
from numbers import Real as Number

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import number
from gamboost.families.base import Encoded, built_in, weights_are_precisions
from gamboost.families.distributions import Frozen
from gamboost.families.loss import Loss
from gamboost.families.nuisance import LogLink, log_mean
from gamboost.families.tweedie.distribution import CompoundPoisson
from gamboost.families.tweedie.loss import LEAST_DISPERSION, POWERS, TweedieLoss
from gamboost.families.tweedie.series import deviance, saturated_log_density
from gamboost.frame.columns import Column
from gamboost.frame.expression import Expression
from gamboost.frame.reading import Sample
from gamboost.jit.math import Real
from gamboost.jit.rows import Pair
from gamboost.linalg.minimise import minimise

_LIMITS = {1: "Poisson", 2: "GammaReg"}


@built_in
class Tweedie(LogLink):
    """Amounts with exact zeros, which have the mean μ = exp(f) and the variance φ · μ^`power`.

    The power lies between 1 and 2, and is estimated unless it is given. `Model.nuisance` reports φ,
    and then any estimated power. A row of the weight w, such as an exposure, has φ/w.

    >>> model = gb.gamboost("I(SG5 * AOT) ~ GST + DBH", forest_birds, gb.Tweedie())
    >>> model.nuisance().round(1).tolist()
    [72.5, 1.2]
    >>> model.distribution(forest_birds.head(2)).pmf(0).round(2).tolist()
    [0.36, 0.34]
    """

    power: float | None = None
    has_scale = has_orthogonal_nuisance = True
    nuisance = np.array([1.0, 1.5])

    def __post_init__(self) -> None:
        if isinstance(self.power, Number) and self.power in _LIMITS:
            raise ValueError(f"For the power {self.power:g}, use {_LIMITS[int(self.power)]}().")
        if self.power is not None:
            object.__setattr__(self, "power", number("power", self.power, 1, 2))
            object.__setattr__(self, "nuisance", np.ones(1))

    @property
    def row_parameters(self) -> tuple[float, ...]:
        return float(self.nuisance[0]), self.power or float(self.nuisance[1])

    @staticmethod
    def row(y: Real, log_y: Real, _: Real, f: Real, dispersion: float, power: float) -> Pair:
        """The loss lacks the least that any f could attain."""
        first, second, third = deviance(y, log_y, f, power)
        pull = (power - 1) * second - (2 - power) * first
        return (first + second + third) / dispersion, pull / dispersion

    def row_columns(self, y: Array) -> tuple[Array, Array, Array]:
        """The amounts, their logarithms where they have any, and their precisions."""
        amounts, precisions = y.T if y.ndim > 1 else (y, np.ones(len(y)))
        return amounts, np.log(np.where(amounts > 0, amounts, 1)), precisions

    def with_row_columns(
        self, y: Array, sample: Sample, strata: Expression | None, covariates: Iterable[str]
    ) -> Array:
        """A precision changes the chance of a zero, so no factor on the loss can stand for it."""
        w = np.where(sample.weights > 0, sample.weights, 1)
        return np.column_stack([y, w]) if weights_are_precisions(self) and (w != 1).any() else y

    def loss(self, y: Array, f: Array) -> Array:
        """The negative log density, per unit of the row's weight."""
        return super().loss(y, f) + Tweedie.least_loss(self, y, f)

    def least_loss(self, y: Array, f: Array) -> Array:
        (amounts, _, precisions), (dispersion, power) = self.row_columns(y), self.row_parameters
        return -saturated_log_density(amounts, dispersion / precisions, power) / precisions

    def unit_deviance(self, y: Array, f: Array) -> Array:
        return 2 * self.row_parameters[0] * np.maximum(super().loss(y, f), 0)

    def fisher(self, y: Array, f: Array) -> Array:
        dispersion, power = self.row_parameters
        return np.exp((2 - power) * f) / dispersion

    def distribution(self, f: Array) -> Frozen:
        dispersion, power = self.row_parameters
        return CompoundPoisson(np.exp(f), np.divide(dispersion, self.row_context.precisions), power)

    def mean_and_variance_at(self, f: Array) -> tuple[Array, Array]:
        return np.exp(f), np.exp(self.row_parameters[1] * f)

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"positive or 0": y >= 0}

    def encode(self, column: Column, name: str) -> Encoded:
        y, levels = super().encode(column, name)
        if not y.any():
            raise ValueError(f"The response {name!r} is 0 in every row: there is nothing to fit.")
        return y, levels

    def observed_values(self, y: Array) -> Array:
        return y[:, 0] if y.ndim > 1 else y

    def mean_target(self, y: Array) -> Array:
        return self.observed_values(y)

    def offset(self, y: Array, w: Array) -> float:
        return log_mean(self.observed_values(y), w)

    def offset_beside(self, y: Array, w: Array, known: Array) -> float:
        """The mean rate, whose weights follow from the variance function."""
        logs = (2 - self.row_parameters[1]) * known
        return log_mean(self.observed_values(y) * np.exp(-known), w * scipy.special.softmax(logs))

    def first_nuisance(self, y: Array) -> Array:
        """By the moments. An estimated power starts halfway."""
        amounts, power = self.observed_values(y), self.power or 1.5
        mean = float(amounts.mean()) or 1.0
        dispersion = max(amounts.var() / mean**2, LEAST_DISPERSION) * mean ** (2 - power)
        return np.array([dispersion, power])[: self.nuisance.size]

    @property
    def log_range(self) -> Array:
        """The lowest logarithm of each nuisance parameter, and the highest."""
        return np.log([[1e-300, POWERS[0]], [1e300, POWERS[1]]])[:, : self.nuisance.size]

    def best_nuisance(self, loss: Loss) -> Array:
        unit = float(np.average(self.observed_values(loss.y), weights=loss.w)) or 1.0

        def nuisance(x: Array) -> Array:
            return np.append(np.exp(x[0]) * unit ** (2 - (self.power or x[1])), x[1:])

        dispersion, power = self.row_parameters
        start = np.append(np.log(dispersion * unit ** (power - 2)), self.nuisance[1:])
        bounds = [(np.log(LEAST_DISPERSION), 50), POWERS][: len(start)]
        return nuisance(
            minimise(lambda x: loss.with_nuisance(nuisance(x)).risk, None, start, bounds)
        )

    def nuisance_is_on_bound(self) -> bool:
        return not (self.power or POWERS[0] + 1e-9 < self.nuisance[1] < POWERS[1] - 1e-9)

    def nuisance_warning(self) -> str:
        if not self.nuisance_is_on_bound():
            return ""
        power = self.row_parameters[1]
        return (
            f"The power of Tweedie() lies on its bound, {power:g}. "
            f"Try {_LIMITS[round(power)]}(), or give a power."
        )

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return TweedieLoss(self, y, w)
