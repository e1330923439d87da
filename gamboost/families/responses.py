"""Checks and forms of a response that several families share."""

from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.columns import Column, Matrix
from gamboost.frame.functions.vectors import COUNTING

STOP, EVENT = range(2)  # the columns of a censored time


class Censoring(NamedTuple):
    """Each value lies above `low` and up to `high`, or is equal to both.

    It is in the data only because it lies above `start`. Open ends are those of the support.
    """

    low: Array
    high: Array
    start: Array

    @classmethod
    def on_the_right(cls, times: Array, event: Array) -> "Censoring":
        return cls(times, np.where(event, times, np.inf), np.full(len(times), -np.inf))

    @property
    def is_on_the_right(self) -> bool:
        """Is each value exact or right-censored?"""
        return bool(((self.low == self.high) | (self.high == np.inf)).all())


class OutsideSupport(ValueError):
    """The response has the form that a family needs, but values that it cannot give."""


def require(holds: Array, y: Array, name: str, what: str) -> None:
    """Refuse a response unless a mask of its values, or of its rows, `holds` everywhere."""
    if not holds.all():
        example = ", ".join(f"{value:.16g}" for value in np.ravel(y[~holds][0]))
        wrong = f"{np.sum(~holds)} value(s) are not, such as {example}"
        raise OutsideSupport(f"The response {name!r} must be {what}, but {wrong}.")


def require_variation(y: Array, w: Array) -> None:
    """A scale has nothing to start from without it."""
    if not np.ptp(y[w > 0]):
        raise ValueError("The response is constant where the weights or a fold are not 0.")


def censored_times(family: object, column: Column, name: str) -> Array:
    """Returns two columns: the time, and 1 for an event."""
    if isinstance(column, Matrix) and column.names == COUNTING:
        raise ValueError(f"{family!r} takes no start times, as in {name!r}.")
    if not (isinstance(column, Matrix) and len(column.names) == 2):
        raise ValueError(f"{family!r} needs the response Surv(time, event), not {name!r}.")
    time, event = column.values[:, 0], event_codes(column.values[:, 1], name)
    if not event.any():
        raise ValueError(f"The response {name!r} has no events, so there is nothing to fit.")
    return np.column_stack([time, event])


def event_codes(event: Array, name: str) -> Array:
    """1 for an event, and 0 otherwise. As in R, they may be coded 2 and 1."""
    if np.array_equal(np.unique(event), [1, 2]):
        event = event - 1
    if not np.isin(event, [0, 1]).all():  # which of the codes is at fault cannot be told
        codes = some([int(x) if x.is_integer() else x for x in np.unique(event).tolist()])
        raise ValueError(
            f"The response {name!r} must be 0 (censored) or 1 (event) in its status, but has "
            f"{codes}. Say which is the event, as in Surv(time, status == ...)."
        )
    return event


def tied(times: Array, tolerance: float) -> Array:
    """Times that differ only by rounding, as 0.1 + 0.2 and 0.3 do, become the first of them."""
    distinct, places = np.unique(times, return_inverse=True)
    is_new = np.diff(distinct, prepend=-np.inf) > tolerance * np.abs(distinct).mean()
    return distinct[is_new][is_new.cumsum() - 1][places].reshape(times.shape)
