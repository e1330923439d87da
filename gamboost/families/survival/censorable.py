"""Families of a location and a scale, which take every form of `Surv()`.

y has the simplest of three forms that holds its rows, on the scale of the location:

- STOP and EVENT, if all are exact or right-censored;
- also HIGH and WIDTH, if some are left-censored or in an interval. EVENT is then R's status, and
  STOP and HIGH are the ends, or both the only finite one;
- also START, STRATUM and PROFILE, as under `CoxPH`, if some enter late.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import ClassVar

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import Encoded, has_own_loss, user_wrote
from gamboost.families.loss import Loss
from gamboost.families.responses import EVENT, STOP, Censoring, event_codes, require, tied
from gamboost.families.rowwise import Rowwise
from gamboost.families.survival.episodes import (
    START,
    count_episodes,
    episode_shares,
    require_order,
    with_profiles,
)
from gamboost.families.survival.likelihoods import Likelihoods, Rows
from gamboost.frame.columns import Column, Matrix
from gamboost.frame.expression import Expression
from gamboost.frame.functions.vectors import (
    COUNTING,
    INTERVAL,
    LEFT,
    RIGHT,
    Status,
    ends_of,
    status_of,
)
from gamboost.frame.reading import Sample
from gamboost.jit.rows import each_row
from gamboost.linalg.minimise import minimise

HIGH, WIDTH = range(2, 4)
_LOG_0 = -800.0  # below that of any number, and finite for the sake of y's fingerprint
_ROUNDING = 1e-13
_RARE_ENTRY = 1e-3


def is_right_censored(y: Array) -> bool:
    return y.shape[1:] == (EVENT + 1,)


def has_intervals(y: Array) -> bool:
    return y.shape[1:] == (WIDTH + 1,)


def has_entries(y: Array) -> bool:
    return y.ndim > 1 and not (is_right_censored(y) or has_intervals(y))


def typical_values(y: Array) -> Array:
    """The middle of each interval, or else the value or its bound."""
    return y[:, STOP] + y[:, WIDTH] / 2 if has_intervals(y) else y[:, STOP]


class Censorable(Rowwise):
    """If `is_censored`, the location is that of log times. Otherwise y may also be plain values."""

    has_scale = True
    likelihoods: ClassVar[Likelihoods]

    @property
    def takes_any_censoring(self) -> bool:
        """A user's methods would not know the further columns of y."""
        reading_y = ("distribution", "fisher", "offset", "requirements")
        return not (has_own_loss(self) or any(user_wrote(self, name) for name in reading_y))

    def encode(self, column: Column, name: str) -> Encoded:
        if isinstance(column, Matrix) and self.takes_any_censoring:
            if (names := column.names) in (LEFT, INTERVAL):
                return self._bounded(*_ends(column, name), name), ()
            # Any matrix may hold times, as under `CoxPH`. Other values must come from `Surv()`.
            if len(names) == 3 if self.is_censored else names in (RIGHT, COUNTING):
                return self._followed(column.values, name), ()
        y, levels = super().encode(column, name)
        if self.is_censored:
            y[:, STOP] = np.log(y[:, STOP])
        return y, levels

    def _followed(self, values: Array, name: str) -> Array:
        """From any starts, the stops and the events."""
        times, event = values[:, :-1], event_codes(values[:, -1], name)
        if times.shape[1] == 1:
            return np.column_stack([times, event])
        require_order(times[:, 0], times[:, 1], name)
        if self.is_censored:
            require(times[:, 0] >= 0, times[:, 0], name, "0 or more in its start times")
            times = _logs(times)
            if (times[:, 0] == _LOG_0).all():
                return np.column_stack([times[:, 1], event])
        start, stop = tied(times, _ROUNDING).T
        return np.column_stack([stop, event, start])

    def _bounded(self, low: Array, high: Array, name: str) -> Array:
        """From two ends, which are infinite where they are open."""
        ends = np.column_stack([low, high])
        require(low <= high, ends, name, "ordered, with each lower end first")
        if self.is_censored:
            low = np.where(low == 0, -np.inf, low)
            is_positive = ((low > 0) | (np.isinf(low) & np.isfinite(high))) & (high > 0)
            require(is_positive, ends, name, "positive in its times (a lower end may be 0)")
        status = status_of(low, high)
        low = np.where(status == Status.LEFT, high, low)
        high = np.where(status == Status.RIGHT, low, high)
        width = high - low
        if self.is_censored:  # the difference of two logarithms would lose a narrow one's digits
            width, (low, high) = np.log1p(width / low), _logs(np.array([low, high]))
        is_plain = status.max() <= Status.EXACT
        return np.column_stack([low, status] if is_plain else [low, status, high, width])

    def check_training(self, y: Array, name: str) -> None:
        if y.ndim == 1 or not self.takes_any_censoring:
            return
        for side in Status.RIGHT, Status.LEFT:
            if (y[:, EVENT] == side).all():
                facts = f"is {side.name.lower()}-censored in every row"
                raise ValueError(f"The response {name!r} {facts}, so there is nothing to fit.")
        is_right_censored_time = self.is_censored and is_right_censored(y)
        if not (is_right_censored_time or np.ptp(typical_values(y)) or has_entries(y)):
            raise ValueError(
                f"The response {name!r} has the same value or limit in every row, so it has no "
                "scale to fit. For which side of one limit a value lies on, use Binomial()."
            )

    def with_row_columns(
        self, y: Array, sample: Sample, strata: Expression | None, covariates: Iterable[str]
    ) -> Array:
        return with_profiles(y, np.zeros(len(y)), sample, covariates) if has_entries(y) else y

    def is_truncated(self, y: Array) -> bool:
        return has_entries(y)

    def count_episodes(self, y: Array) -> int:
        return count_episodes(y) if has_entries(y) else 0

    def shares(self, y: Array, w: Array) -> Array | None:
        return episode_shares(y, w) if has_entries(y) else None

    def observed_values(self, y: Array) -> Array:
        return np.exp(y[:, STOP]) if self.is_censored else y

    def censoring(self, y: Array) -> Censoring | None:
        if y.ndim == 1 or not (self.is_censored or self.takes_any_censoring):
            return None
        ends = np.array([*_open_ends(y), self._starts(y)])
        return Censoring(*(np.exp(ends) if self.is_censored else ends))

    def _starts(self, y: Array) -> Array:
        """−∞ where a row does not enter late."""
        if not has_entries(y):
            return np.full(len(y), -np.inf)
        return np.where(self.is_censored & (y[:, START] == _LOG_0), -np.inf, y[:, START])

    def estimate_warning(self, y: Array, last: Callable[[], Loss]) -> str:
        """If the rows look like a distribution's tail, the likelihood rises as μ falls for ever."""
        if not has_entries(y):
            return ""
        loss = last()
        known = self.censoring(loss.y)
        assert known is not None
        chances = loss.family.distribution(loss.table).sf(known.start)
        if loss.w @ (chances < _RARE_ENTRY) < loss.total_weight / 2:
            return ""
        return (
            f"Under this fit of {self!r}, most rows had a chance below {_RARE_ENTRY:g} of reaching "
            "their start. They show only a tail, from which the location and its effects cannot "
            "be told. Try another distribution, or CoxPH()."
        )

    def rows_for(self, y: Array) -> Rows:
        right_censored, in_interval, after_entry = self.likelihoods
        return (
            in_interval if has_intervals(y) else after_entry if has_entries(y) else right_censored
        )

    def row_columns(self, y: Array) -> Sequence[Array] | Array:
        if y.ndim == 1:
            return super().row_columns(y)
        if has_intervals(y):
            low, high = _open_ends(y)
            return low, high, np.where(np.isinf(high - low), np.inf, y[:, WIDTH])
        return y[:, STOP], y[:, EVENT], y[:, STOP] - self._starts(y)

    def information(self, y: Array, mu: Array, sigma: Array | float) -> tuple[Array, Array]:
        """On μ and log σ. It is observed, as its expectation needs the censoring's distribution."""
        row, arguments = self.rows_for(y).information, (*self.row_columns(y), mu, 1 / sigma)
        if is_right_censored(y):
            on_z, on_scale = row(*arguments)
        else:  # in NumPy, these would cost as much as dozens of steps
            on_z, on_scale = each_row(row, *np.array(np.broadcast_arrays(*arguments), float))
        return on_z / sigma**2, on_scale

    def best_constants(
        self, y: Array, w: Array, known: Array | float, mu: float | None = None,
        log_range: tuple[float, float] = (-np.inf, np.inf),
    ) -> tuple[float, float]:  # fmt: skip
        """μ beside `known`, unless it is given, and log σ within a range.

        They are sought together: under a wrong σ, late entry may leave μ without a best value.
        """
        row, columns = self.rows_for(y).both, np.array(self.row_columns(y), float)
        values, shares = typical_values(y) - known, w / w.sum()
        centre = float(shares @ values)
        level = float(np.log(shares @ (values - centre) ** 2 or 1)) / 2
        of_unit = level * float(shares @ (y[:, EVENT] == Status.EXACT))

        def constants(distance: float, log_ratio: float) -> tuple[float, float]:
            """From numbers without a unit."""
            log_sigma = level + log_ratio
            return centre + distance * np.exp(log_sigma) if mu is None else mu, log_sigma

        @cache
        def risk_and_slopes(distance: float, log_ratio: float) -> Array:
            location, log_sigma = constants(distance, log_ratio)
            each = each_row(row, *columns, np.zeros(len(y)) + known + location, log_sigma)
            risk, of_mu, of_sigma = np.nan_to_num(each @ shares, nan=1e300) - [of_unit, 0, 0]
            of_mu *= np.exp(log_sigma) * (mu is None)
            # A risk may grow doubly exponentially, which would defeat the line search.
            slopes = -np.array([of_mu, of_sigma + distance * of_mu]) / np.hypot(1, risk)
            return np.append(np.arcsinh(risk), slopes)

        # After late entry the risk may fall for ever with μ, and steps would not find back.
        lowest = -2 if has_entries(y) else -8
        ratios = np.clip([-7, 5], *np.subtract(log_range, level))
        best = minimise(
            lambda x: risk_and_slopes(*x)[0], lambda x: risk_and_slopes(*x)[1:],
            np.array([0, np.clip(0, *ratios)]), [(lowest, 8), tuple(ratios)],
        )  # fmt: skip
        return constants(*best)


def _logs(times: Array) -> Array:
    return np.log(times, out=np.full(times.shape, _LOG_0), where=times > 0)


def _ends(column: Matrix, name: str) -> tuple[Array, Array]:
    """Of a `Surv()` of the type "left" or "interval". An open one is infinite."""
    time, status = column.values[:, 0], column.values[:, -1]
    if column.names == LEFT:
        return np.where(event_codes(status, name), time, -np.inf), time
    return ends_of(status, time, np.where(status == Status.INTERVAL, column.values[:, 1], time))


def _open_ends(y: Array) -> tuple[Array, Array]:
    return ends_of(y[:, EVENT], y[:, STOP], y[:, HIGH if has_intervals(y) else STOP])
