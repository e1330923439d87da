"""Right-censored times, `Surv(time, event)`, under parametric laws: accelerated failure times."""

from abc import abstractmethod

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.families.base import Encoded, Family, built_in, require
from gamboost.families.minimise import minimise_scalar
from gamboost.families.scaled import Scaled
from gamboost.frame.columns import Column, Matrix


def survival_response(family: Family, column: Column, name: str, takes_logarithm: bool) -> Encoded:
    """Two columns: the time, and 1 for an event. As in R, events may be coded 1 and 2."""
    if isinstance(column, Matrix) and column.names == ("start", "stop", "event"):
        raise ValueError(f"{family!r} takes no start times, as in {name!r}.")
    if not (isinstance(column, Matrix) and len(column.names) == 2):
        raise ValueError(f"{family!r} needs the response Surv(time, event), not {name!r}.")
    time, event = column.values.T
    if np.array_equal(np.unique(event), [1, 2]):
        event = event - 1
    if not np.isin(event, [0, 1]).all():  # which of the codes is at fault cannot be told
        codes = some([int(x) if x.is_integer() else x for x in np.unique(event).tolist()])
        raise ValueError(
            f"The response {name!r} must be 0 (censored) or 1 (event) in its status, but has "
            f"{codes}. Say which is the event, as in Surv(time, status == ...)."
        )
    if not event.any():
        raise ValueError(f"The response {name!r} has no events, so there is nothing to fit.")
    if takes_logarithm:
        require(time > 0, time, name, "positive in its times")
    return np.column_stack([time if takes_logarithm else tied(family, time), event]), ()


def tied(family: Family, times: Array) -> Array:
    """Times that differ only by rounding, as 0.1 + 0.2 and 0.3 do, become the first of them."""
    distinct, places = np.unique(times, return_inverse=True)
    tolerance = family.conventions.time_tolerance * np.abs(distinct).mean()
    is_new = np.diff(distinct, prepend=-np.inf) > tolerance
    return distinct[is_new][is_new.cumsum() - 1][places].reshape(times.shape)


def log_times(family: Family, column: Column, name: str) -> Encoded:
    y, levels = survival_response(family, column, name, takes_logarithm=True)
    return np.column_stack([np.log(y[:, 0]), y[:, 1]]), levels


class FailureTime(Scaled):
    """z = (log t − f)/σ follows a standard law. y has two columns: log t, and 1 for an event."""

    link_scale = "log-time"
    has_scale = True

    @abstractmethod
    def standard_loss(self, z: Array, event: Array) -> Array:
        """The negative logarithm of the density, or if censored of the survivor function."""

    @abstractmethod
    def standard_slope(self, z: Array, event: Array) -> Array: ...

    @abstractmethod
    def standard_curvature(self, z: Array, event: Array, slope: Array) -> Array: ...

    def encode(self, column: Column, name: str) -> Encoded:
        return log_times(self, column, name)

    def offset(self, y: Array, w: Array) -> float:
        highest = y[:, 0].max() + 30  # reached only by a fold without events
        first = self.with_nuisance(self.first_nuisance(y))
        return minimise_scalar(first.constant_slope(y, w), y[:, 0].mean(), 1, high=highest)

    def loss(self, y: Array, f: Array) -> Array:
        sigma = self._sigma
        return self.standard_loss((y[:, 0] - f) / sigma, y[:, 1]) + y[:, 1] * np.log(sigma)

    def ngradient(self, y: Array, f: Array) -> Array:
        return self.standard_slope((y[:, 0] - f) / self._sigma, y[:, 1]) / self._sigma

    def fisher(self, y: Array, f: Array) -> Array:
        """The observed information, since its expectation needs the law of the censoring."""
        z, event = (y[:, 0] - f) / self._sigma, y[:, 1]
        return self.standard_curvature(z, event, self.standard_slope(z, event)) / self._sigma**2

    def sigma_slope(self, y: Array, f: Array, sigma: float) -> Array:
        z = (y[:, 0] - f) / sigma
        return y[:, 1] - z * self.standard_slope(z, y[:, 1])

    def log_likelihood(self, y: Array, w: Array, risk: float) -> float:
        """Of the times, as `survreg` reports it. The loss is that of their logarithms."""
        return float(-risk - w @ (y[:, 0] * y[:, 1]))


@built_in
class Weibull(FailureTime):
    """Weibull survival times. The scale σ is estimated.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes", gbsg2, family=gb.Weibull())
    >>> round(model.nuisance(), 2)
    0.73
    """

    def standard_loss(self, z: Array, event: Array) -> Array:
        return np.exp(z) - event * z

    def standard_slope(self, z: Array, event: Array) -> Array:
        return np.exp(np.minimum(z, 500)) - event

    def standard_curvature(self, z: Array, event: Array, slope: Array) -> Array:
        return np.exp(np.minimum(z, 500))


@built_in
class Loglog(FailureTime):
    """Log-logistic survival times. The scale σ is estimated.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes", gbsg2, family=gb.Loglog())
    >>> round(model.nuisance(), 2)
    0.59
    """

    def standard_loss(self, z: Array, event: Array) -> Array:
        return (1 + event) * (np.maximum(z, 0) + np.log1p(np.exp(-abs(z)))) - event * z

    def standard_slope(self, z: Array, event: Array) -> Array:
        return (1 + event) * scipy.special.expit(z) - event

    def standard_curvature(self, z: Array, event: Array, slope: Array) -> Array:
        odds = np.exp(-abs(z))
        return (1 + event) * odds / (1 + odds) ** 2


@built_in
class Lognormal(FailureTime):
    """Log-normal survival times. The scale σ is estimated.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes", gbsg2, family=gb.Lognormal())
    >>> round(model.nuisance(), 2)
    1.02
    """

    def standard_loss(self, z: Array, event: Array) -> Array:
        losses, censored = -_log_density(z), np.flatnonzero(event == 0)
        losses[censored] = -scipy.special.log_ndtr(-z[censored])
        return losses

    def standard_slope(self, z: Array, event: Array) -> Array:
        slopes, censored = z.copy(), np.flatnonzero(event == 0)
        slopes[censored] = np.sqrt(2 / np.pi) / scipy.special.erfcx(z[censored] / np.sqrt(2))
        return slopes

    def standard_curvature(self, z: Array, event: Array, slope: Array) -> Array:
        return np.where(event, 1, slope * (slope - z))


def _log_density(z: Array) -> Array:
    return -(z * z + np.log(2 * np.pi)) / 2
