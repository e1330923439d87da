"""A formula's functions that build vectors, lists and matrices, or pick from them."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import one_of, some, whole_number
from gamboost.frame.columns import Factor, Matrix, Value, numbers
from gamboost.frame.functions.arithmetic import refuse_keywords
from gamboost.frame.functions.factors import interaction

LONGEST_SEQUENCE = 100_000
# The names of the columns of each type of `Surv`. Their values are those of R.
RIGHT, COUNTING = ("time", "event"), ("start", "stop", "event")
LEFT, INTERVAL = ("time", "event (left)"), ("time1", "time2", "status (interval)")
SURV_COLUMNS = RIGHT, COUNTING, LEFT, INTERVAL
_SURV_FORMS = {
    "right": "Surv(time, event)",
    "left": 'Surv(time, event, type = "left")',
    "counting": "Surv(start, stop, event)",
    "interval": 'Surv(time, time2, event, type = "interval")',
    "interval2": 'Surv(low, high, type = "interval2")',
}


class Status(IntEnum):
    """R's codes for how a value is censored."""

    RIGHT, EXACT, LEFT, INTERVAL = range(4)


def cbind(*args: Value, **named: Value) -> Matrix:
    parts = [*args, *named.values()]
    blocks = [part.values if isinstance(part, Matrix) else numbers(part) for part in parts]
    length = max((len(block) for block in blocks if np.ndim(block)), default=1)
    values = np.column_stack([b if np.ndim(b) else np.full(length, b) for b in blocks])
    return Matrix.numbered(values)


def surv(
    time: Value, time2: Value | None = None, event: Value | None = None, **keywords: Value
) -> Matrix:
    """As in R, the second of only two arguments is the event, unless the type is "interval2"."""
    given = [x for x in (time, time2, event) if x is not None]
    kind = keywords.pop("type", "counting" if len(given) == 3 else "right")
    refuse_keywords(keywords)
    kind = one_of("type", kind, _SURV_FORMS)
    given += [True] * (kind == "right" and len(given) == 1)
    count = 3 if kind in ("counting", "interval") else 2
    if len(given) != count or (kind == "interval2" and time2 is None):
        raise ValueError(f"Its type {kind!r} is written {_SURV_FORMS[kind]}.")
    if kind != "interval2" and isinstance(status := given[-1], Factor) and not status.is_logical:
        raise ValueError(
            f"The status holds {some(status.labels)}. Say which is the event, such as death or "
            'relapse, as in Surv(time, status == "...").'
        )
    values = cbind(*given).values
    if kind in ("interval", "interval2"):
        return _intervals(*(values.T if kind == "interval2" else _coded_ends(*values.T)))
    return Matrix(values, {"right": RIGHT, "left": LEFT, "counting": COUNTING}[kind])


def status_of(low: Array, high: Array) -> Array:
    """Of values between two ends. One that is missing or infinite is open, and two give NaN."""
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    cases = [has_low & (low == high), has_low & has_high, has_low, has_high]
    return np.select(cases, [Status.EXACT, Status.INTERVAL, Status.RIGHT, Status.LEFT], np.nan)


def ends_of(status: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Those that the status leaves open are infinite."""
    return (
        np.where(status == Status.LEFT, -np.inf, low),
        np.where(status == Status.RIGHT, np.inf, high),
    )


def _intervals(low: Array, high: Array) -> Matrix:
    status = status_of(low, high)
    first = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, np.nan))
    second = np.where(status == Status.INTERVAL, high, 1)
    return Matrix(np.column_stack([first, second, status]), INTERVAL)


def _coded_ends(time: Array, time2: Array, status: Array) -> tuple[Array, Array]:
    if len(wrong := np.setdiff1d(status[~np.isnan(status)], list(Status))):
        codes = "0 (right-censored), 1 (exact), 2 (left-censored) or 3 (in an interval)"
        raise ValueError(f"The status must be {codes}, not {wrong[0]:g}.")
    high = np.where(status == Status.INTERVAL, time2, time)
    is_unknown = np.isnan(time) | np.isnan(high) | np.isnan(status)
    return ends_of(status, *np.where(is_unknown, np.nan, [time, high]))


def sequence(*args: float, **keywords: float) -> Array:
    if any(np.size(value) > 1 for value in (*args, *keywords.values())):
        raise ValueError("A sequence runs between two single numbers.")
    unnamed = [key for key in ("from", "to", "by", "length.out") if key not in keywords]
    given = {
        key: np.ravel(x)[0] for key, x in [*zip(unnamed, args, strict=False), *keywords.items()]
    }
    length = given.pop("length.out", given.pop("length", None))
    start, stop, step = given.pop("from", 1.0), given.pop("to", None), given.pop("by", None)
    refuse_keywords(given)
    if length is not None and (stop is None) != (step is None):
        count = whole_number("length.out", length, 1, LONGEST_SEQUENCE)
        if step is None:
            return np.linspace(start, stop, count)
        if "to" not in keywords:
            return start + step * np.arange(count)
    if stop is None or length is not None:
        raise ValueError("Give from and two of to, by and length.out.")
    step = (1.0 if stop >= start else -1.0) if step is None else step
    count = whole_number(
        "The length", np.floor((stop - start) / step + 1e-10) + 1, 1, LONGEST_SEQUENCE
    )
    return np.clip(start + step * np.arange(count), *sorted([start, stop]))


def colon(left: Any, right: Any) -> Array | Factor:
    if isinstance(left, Factor) and isinstance(right, Factor):
        return interaction(left, right, sep=":", first_slowest=True)
    if any(isinstance(side, Factor | Matrix) or np.size(side) > 1 for side in (left, right)):
        raise ValueError("It joins two factors, or two single numbers. Use factor(), or by =.")
    return sequence(left, right)


def repeated(x: Value, times: float = 1, each: float = 1) -> Array:
    counts = [whole_number("A count", n, 1, LONGEST_SEQUENCE) for n in (each, times)]
    whole_number("The length", numbers(x).size * counts[0] * counts[1], 1, LONGEST_SEQUENCE)
    return np.tile(np.repeat(numbers(x), counts[0]), counts[1])


def combine(*args: object, **named: object) -> object:
    if named:
        return listed(*args, **named)
    if any(isinstance(arg, str | list | dict) for arg in args):
        return [item for arg in args for item in (arg if isinstance(arg, list) else [arg])]
    if args and all(isinstance(arg, bool) for arg in args):
        return np.array(args)
    parts = (np.ravel(numbers(arg)) for arg in args if arg is not None)
    return np.concatenate([np.zeros(0), *parts])


def listed(*args: object, **named: object) -> object:
    if args and named:
        raise ValueError("Name all entries, or none.")
    return named or list(args)


def subscript(x: Any, *indices: Any) -> object:
    """The entries at some indices, counted from 1. None stands for an index that is left out."""
    if isinstance(x, Matrix):  # whose rows are not picked
        columns = _positions(indices[1], len(x.names), x.names)
        if len(columns) == 1:
            return x.values[:, columns[0]]
        return Matrix(x.values[:, columns], tuple(x.names[j] for j in columns))
    names = list(x.keys()) if hasattr(x, "keys") and len(indices) == 1 else []
    if isinstance(x, Mapping | list | tuple) and len(indices) == 1:
        items = list(x.values() if isinstance(x, Mapping) else x)
        picked = [items[j] for j in _positions(indices[0], len(items), names)]
        return picked[0] if len(picked) == 1 else picked
    if (values := np.atleast_1d(x)).ndim != len(indices):
        raise ValueError(f"It has {values.ndim} dimension(s), but {len(indices)} subscript(s).")
    places = [_positions(j, size, names) for j, size in zip(indices, values.shape, strict=True)]
    result = values[np.ix_(*places)].squeeze()
    return result if result.ndim else result.item()


def _positions(index: Any, size: int, names: Sequence[object]) -> list[int]:
    if index is None:
        return list(range(size))
    wanted = np.ravel(index).tolist()
    if all(isinstance(item, bool) for item in wanted):
        return np.flatnonzero(np.broadcast_to(wanted, size)).tolist()
    if all(isinstance(item, str) for item in wanted):
        if absent := [item for item in wanted if item not in names]:
            raise ValueError(f"It has no entry {some(absent)}.")
        return [names.index(item) for item in wanted]
    if all(item < 0 for item in wanted):
        left_out = {whole_number("A negative subscript", -item, 1, size) - 1 for item in wanted}
        return [j for j in range(size) if j not in left_out]
    return [whole_number("A subscript, counted as in R,", item, 1, size) - 1 for item in wanted]
