"""Those of a formula's functions that compare values, or that make or read factors."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.errors import flag, some
from gamboost.frame.columns import Column, Factor, Level, Value, as_factor, label, numbers
from gamboost.linalg.native import Array

Memory = dict[str, Any]  # what a function has learnt from the training rows


def logical(truth: Array) -> Factor | bool:
    return Factor(truth.astype(np.int64), (False, True)) if np.ndim(truth) else bool(truth)


def equality(compare: np.ufunc) -> Callable[[Value, Value], Factor | bool]:
    def call(left: Value, right: Value) -> Factor | bool:
        read = numbers if _factor_among(left, right) is None else texts
        return logical(compare(read(left), read(right)))

    return call


def ordering(compare: np.ufunc) -> Callable[[Memory, Value, Value], Factor | bool]:
    def call(memory: Memory, left: Value, right: Value) -> Factor | bool:
        factor = _factor_among(left, right)
        if factor is None and "levels" not in memory:
            return logical(compare(numbers(left), numbers(right)))
        if factor is not None and "levels" not in memory:
            if not factor.ordered:
                raise ValueError("Only numbers and ordered factors have an order.")
            memory["levels"] = factor.levels
        return logical(compare(_ranks(left, memory["levels"]), _ranks(right, memory["levels"])))

    return call


def _factor_among(*values: Value) -> Factor | None:
    return next((x for x in values if isinstance(x, Factor) and not x.is_logical), None)


def _ranks(value: Any, levels: Sequence[Level]) -> Array:
    """From 1, in the order that the levels had in training."""
    factor = value if isinstance(value, Factor) else Factor.of(np.atleast_1d(value))
    codes = factor.codes_in(levels)
    if (codes < 0).any():
        unknown = factor[codes < 0].observed().labels
        raise ValueError(f"The levels {some(levels)} do not include {some(unknown)}.")
    return codes + 1.0


def texts(value: Any) -> Array:
    if isinstance(value, Factor):
        return np.array(value.labels, object)[value.codes]
    items = value if isinstance(value, set | frozenset) else np.atleast_1d(value).tolist()
    return np.array([label(x) for x in items], object)


def ifelse(condition: Value, yes: Value, no: Value) -> Column:
    if isinstance(yes, str) or isinstance(no, str):
        return Factor.of(np.where(numbers(condition), texts(yes), texts(no)))
    return np.where(numbers(condition), numbers(yes), numbers(no))


def to_factor(x: Column, levels: Any = None, labels: Any = None, ordered: object = None) -> Factor:
    factor = as_factor(x, "its argument")
    ordered = factor.ordered if ordered is None else flag("ordered", ordered)
    if levels is None:
        if labels is not None:
            raise ValueError("labels need levels, so that new data is labelled alike.")
        return Factor(factor.codes, factor.levels, ordered)
    levels = tuple(np.atleast_1d(levels).tolist())
    names = levels if labels is None else tuple(np.atleast_1d(labels).tolist())
    if len(set(names)) != len(levels):
        raise ValueError("It needs distinct levels, and a distinct label for each.")
    return Factor(_ranks(factor, levels).astype(int) - 1, names, ordered)


def cut(x: Value, breaks: ArrayLike, right: object = True, **keywords: object) -> Factor:
    if np.size(breaks) < 2:
        raise ValueError("Give the positions of the breaks, as in c(0, 10, 20).")
    lowest = flag("include.lowest", keywords.pop("include.lowest", False))
    if keywords:
        raise ValueError(f"It has no argument {some(list(keywords))}.")
    x, ends, right = numbers(x), np.unique(numbers(breaks)), flag("right", right)
    codes = np.searchsorted(ends, x, "left" if right else "right") - 1
    names = [f"({a:g},{b:g}]" if right else f"[{a:g},{b:g})" for a, b in pairwise(ends)]
    if lowest:
        end = 0 if right else -1
        codes[x == ends[end]], names[end] = end % len(names), f"[{names[end][1:-1]}]"
    return Factor(np.where(codes < len(names), codes, -1), tuple(names))


def relevel(x: Column, ref: Level) -> Factor:
    factor = as_factor(x, "its argument")
    others = [level for level in factor.levels if label(level) != label(ref)]
    return Factor(factor.codes_in([ref, *others]), (ref, *others))


def as_numeric(memory: Memory, x: Value) -> Array:
    """As in R, a factor gives the ranks of its levels."""
    if "levels" not in memory:
        if not isinstance(x, Factor) or x.is_logical:
            return numbers(x)
        spelled = pd.to_numeric(pd.Series(x.labels, dtype=object), errors="coerce")
        if not x.ordered and (spelled.notna() & (spelled != spelled.index + 1)).any():
            raise ValueError(
                "Its labels read as numbers, so this could mean them or their ranks. Convert the "
                "column to numbers, or for ranks declare it as an ordered factor."
            )
        memory["levels"] = x.levels
    return _ranks(x, memory["levels"])
