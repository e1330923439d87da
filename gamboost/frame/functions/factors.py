"""Those of a formula's functions that make factors, or read them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import flag, some, whole_number
from gamboost.frame.columns import (
    Column,
    Factor,
    Level,
    Matrix,
    Value,
    as_factor,
    float32_decimals,
    label,
    numbers,
)
from gamboost.frame.functions.arithmetic import refuse_keywords

Memory = dict[str, Any]  # what a function has learnt from the training rows
_TRUTHS = dict.fromkeys(["TRUE", "True", "true", "T"], 1.0)
_TRUTHS |= dict.fromkeys(["FALSE", "False", "false", "F"], 0.0)


class _Declared(Factor):
    """Straight from `factor()`, so that `as.numeric` gives ranks even for TRUE and FALSE."""


class Text(Factor):
    """Straight from `as.character()` or `ifelse()`, so that `as.numeric` reads the labels."""


class _Crossed(Factor):
    """An interaction, whose ranks are not R's, since it lacks the unused combinations."""


def ranks(value: Any, levels: Sequence[Level]) -> Array:
    """Each value's rank among the training levels, from 1. NaN where the value is undefined."""
    factor = value if isinstance(value, Factor) else Factor.of(np.atleast_1d(value))
    codes = factor.codes_in(levels)
    if unknown := factor[codes < 0].observed().labels:
        raise ValueError(f"The levels {some(levels)} do not include {some(unknown)}.")
    return np.where(codes < 0, np.nan, codes + 1.0)


def texts(value: Any) -> Array:
    """The labels, and None where the value is undefined."""
    if isinstance(value, Factor):
        return np.array([*value.labels, None], object)[value.codes]
    items = np.atleast_1d(np.array(value, object)).tolist()
    return np.array([None if pd.isna(x) else label(x) for x in items], object)


def as_printed(x: Any) -> Any:
    """Numbers rounded to 15 digits, as R labels them, so that 0.1 + 0.2 and 0.3 are one level."""
    if isinstance(x, Factor | Matrix) or np.asarray(x).dtype.kind != "f":
        return x
    distinct, places = np.unique(float32_decimals(np.asarray(x, float)), return_inverse=True)
    printed = [float(f"{value:.15g}") if value % 1 else value for value in distinct.tolist()]
    return np.array(printed)[places].reshape(np.shape(x))


def kept_factor(x: Column) -> Factor:
    factor = as_factor(as_printed(x), "its argument")
    return _Declared(factor.codes, factor.levels, factor.ordered)


def to_factor(x: Column, levels: Any = None, labels: Any = None, ordered: object = None) -> Factor:
    factor = as_factor(as_printed(x), "its argument").observed()
    ordered = factor.ordered if ordered is None else flag("ordered", ordered)
    if levels is None:
        if labels is not None:
            raise ValueError("labels need levels, so that new data is labelled alike.")
        return _Declared(factor.codes, factor.levels, ordered)
    levels = tuple(np.atleast_1d(np.array(as_printed(levels), object)).tolist())
    names = _distinct(levels if labels is None else labels, len(set(levels)))
    codes = np.nan_to_num(ranks(factor, levels)).astype(int) - 1
    return _Declared(codes, names, ordered)


def _distinct(labels: Any, count: int) -> tuple[Level, ...]:
    names = tuple(np.atleast_1d(labels).tolist())
    if not len(names) == len(set(names)) == count:
        raise ValueError(f"It needs {count} distinct levels or labels, not {some(names)}.")
    return names


def cut(
    memory: Memory, x: Value, breaks: ArrayLike, labels: object = None, **keywords: Any
) -> Factor | Array:
    lowest = flag("include.lowest", keywords.pop("include.lowest", False))
    ordered = flag("ordered_result", keywords.pop("ordered_result", False))
    right = flag("right", keywords.pop("right", True))
    digits = keywords.pop("dig.lab", 6)
    refuse_keywords(keywords)
    x = numbers(x)
    if np.size(breaks) == 1:
        count = whole_number("The number of intervals", np.ravel(breaks)[0], 2, 10_000)
        breaks = memory.get("breaks") or memory.setdefault("breaks", _even_breaks(x, count))
    if np.isnan(ends := np.unique(numbers(breaks))).any() or len(ends) < 2:
        raise ValueError(f"It needs two or more breaks, as in c(0, 10, 20), not {ends.tolist()}.")
    for places in range(whole_number("dig.lab", digits, 1, 17), 18):  # until no two read alike
        if len(set(end_labels := [f"{end:.{places}g}".replace("i", "I") for end in ends])) == len(
            ends
        ):
            break
    end_labels[-1] = (
        " Inf" if np.isinf(ends[[0, -1]]).all() else end_labels[-1]
    )  # padded, as R does
    factor = binned(x, ends, end_labels, right, lowest)
    if labels is False:
        return np.where(factor.codes < 0, np.nan, factor.codes + 1.0)
    names = factor.levels if labels is None else _distinct(labels, len(factor.levels))
    return Factor(factor.codes, names, ordered)


def _even_breaks(x: Array, count: int) -> list[float]:
    """Evenly spaced breaks. As in R, the ends lie a thousandth of the range beyond the values."""
    ends = np.linspace(x.min(), x.max(), count + 1)
    ends[[0, -1]] += np.ptp(x) / 1000 * np.array([-1, 1])
    return list(ends.tolist())


def binned(x: Array, ends: Array, end_labels: Sequence[str], right: bool, lowest: bool) -> Factor:
    codes = np.searchsorted(ends, x, "left" if right else "right") - 1
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(end_labels)]
    if lowest:
        end = 0 if right else -1
        codes[x == ends[end]], names[end] = end % len(names), f"[{names[end][1:-1]}]"
    return Factor(np.where(codes < len(names), codes, -1), tuple(names))


def relevel(memory: Memory, x: Column, ref: Level) -> Factor:
    factor = as_factor(x, "its argument")
    if "ref" not in memory:
        labels = factor.labels
        is_position = not isinstance(ref, str | bool) and ref in range(1, len(labels) + 1)
        meant = factor.levels[int(ref) - 1] if is_position else ref
        if label(meant) not in labels:
            raise ValueError(f"{ref!r} is not among the levels, {some(labels)}.")
        if label(ref) in labels and label(ref) != label(meant):
            raise ValueError(f'ref could mean a position or a level. Write "{label(ref)}".')
        memory["ref"] = meant
    return with_first(factor, memory["ref"])


def with_first(factor: Factor, ref: Level) -> Factor:
    others = [level for level in factor.levels if label(level) != label(ref)]
    return _Declared(factor.codes_in([ref, *others]), (ref, *others))


def interaction(*parts: Column, sep: str = ".", first_slowest: bool = False) -> Factor:
    """The factor of the combinations that occur."""
    factors = [as_factor(part, "its argument") for part in parts]
    order = 1 if first_slowest else -1
    table = np.column_stack([factor.codes for factor in factors[::order]])
    combinations, codes = np.unique(table, axis=0, return_inverse=True)
    labels = map(texts, map(Factor, combinations.T[::order], (x.levels for x in factors)))
    names = [sep.join(map(str, row)) for row in zip(*labels, strict=True)]
    codes = np.where((table < 0).any(axis=1), -1, codes.ravel())
    crossed = Factor(codes, _distinct(names, len(names))).observed()
    return _Crossed(crossed.codes, crossed.levels)


def as_character(x: Column) -> Factor:
    return Text.of(texts(kept_factor(x)))


def as_numeric(memory: Memory, x: Value) -> Array:
    """The numbers or, as in R, the ranks of a factor's levels."""
    if isinstance(x, _Crossed):
        raise ValueError("An interaction has no numbers. Write factor() around it for its ranks.")
    if "levels" not in memory:
        if not isinstance(x, Factor) or (x.is_logical and not isinstance(x, _Declared)):
            return numbers(x)
        spelled = pd.to_numeric(pd.Series(x.labels, dtype=object), errors="coerce").astype(float)
        if isinstance(x, Text):
            return np.append(spelled, np.nan)[x.codes]
        if not x.ordered and (spelled.notna() & (spelled != spelled.index + 1)).any():
            raise ValueError(
                "Its labels read as numbers, so this could mean them or their ranks. Write "
                "as.numeric(as.character(...)) for the numbers, or declare it ordered for ranks."
            )
        memory["levels"] = x.levels
    return ranks(x, memory["levels"])


def as_integer(memory: Memory, x: Value) -> Array:
    values = np.trunc(as_numeric(memory, x))
    return np.where(np.abs(values) < 2**31, values, np.nan)


def truth_values(x: Value) -> Array:
    """1, 0, or NaN for text that spells neither TRUE nor FALSE."""
    if isinstance(x, Factor) and not x.is_logical:
        return np.array([*(_TRUTHS.get(text, np.nan) for text in x.labels), np.nan])[x.codes]
    return numbers(x)


def as_date(x: Value, format: str = "%Y-%m-%d") -> Array:
    """Days from 1970, which is how a column of dates counts."""
    if not isinstance(x, Factor | str | list):
        raise ValueError('It reads text, such as "2020-12-31". A column of dates needs no change.')
    dates = pd.to_datetime(texts(x), format=format).to_numpy().astype("M8[D]")
    days = (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return days[0] if isinstance(x, str) else days
