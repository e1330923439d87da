"""Folds in any form that users give them, as the rows to fit and the rows to score."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.families.responses import EVENT
from gamboost.frame.reading import Sample
from gamboost.frame.weights import check_weights, in_order_of
from gamboost.resampling.folds import Folds, TooManyFolds, check_size

Item = TypeVar("Item")
Pairs: TypeAlias = Iterable[tuple[ArrayLike, ArrayLike]]


@runtime_checkable
class Splitter(Protocol):
    """As in scikit-learn."""

    def get_n_splits(self) -> int: ...
    def split(self, X: Array, y: Array) -> Pairs: ...


GivenFolds: TypeAlias = ArrayLike | Pairs | Splitter
Deselect: TypeAlias = Callable[[Array], Array | None]  # from a fold's weights to `Split.barred`


class Split(NamedTuple):
    weights: Array  # for fitting
    scored: Array  # a mask or, for `trial` alone, factors on the weights
    barred: Array | None = None  # a mask of the terms that the fold has deselected

    @classmethod
    def out_of_bag(cls, weights: Array) -> "Split":
        return cls(weights, weights == 0)

    def problems(self, whole: Problem) -> tuple[Problem, Problem]:
        """The problem to fit, and that of the rows to score."""
        return whole.reweighted(self.weights, self.barred), whole.restricted(self.scored)


def read_splits(folds: Any, problem: Problem) -> list[Split]:
    sample = problem.sample
    folds = _drawn_by(folds, problem) if isinstance(folds, Splitter) else folds
    folds = _listed(folds, len(sample.index)) if isinstance(folds, Iterator | list) else folds
    if isinstance(folds, Sequence) and folds and all(map(_is_pair, folds)):
        splits = [_of_pair(pair, sample, position) for position, pair in enumerate(folds)]
    elif isinstance(folds, Folds):
        held = _matrix(replace(folds, _weights=folds._held), sample)
        splits = list(map(Split, _matrix(folds, sample).T, held.T))
    else:
        splits = list(map(Split.out_of_bag, _matrix(folds, sample).T))
    for position, split in enumerate(splits):
        check_weights(split.weights, f"The weights of fold {position}")
    return splits


def _listed(folds: Iterable[Item], rows: int) -> list[Item]:
    """The folds as a list. It refuses too many early, as there may be a pair for each row."""
    found = []
    for fold in folds:
        found.append(fold)
        if _is_pair(fold):
            check_size(rows, len(found))
    return found


def pairs_of(splitter: Any, rows: int, *data: object) -> list[tuple[Array, Array]]:
    if type(splitter).__module__.startswith("sklearn."):  # which can tell without drawing them
        check_size(rows, splitter.get_n_splits(*data))
    return _listed(splitter.split(*data), rows)


def _drawn_by(splitter: Splitter, problem: Problem) -> Pairs:
    """A splitter's pairs for the user's table. For strata it gets the classes, or the events."""
    sample, y = problem.sample, problem.y
    if y.ndim > 1:
        y = y.argmax(axis=1) if problem.family.censoring(y) is None else y[:, EVENT]
    labels = np.full(len(sample.index), y[0])
    labels[sample.used] = y
    try:
        return pairs_of(splitter, len(labels), np.zeros((len(labels), 1)), labels)
    except TooManyFolds:
        raise
    except ValueError as error:
        way = "If it needs more, give its pairs: folds=list(splitter.split(X, y, groups))."
        raise ValueError(f"{splitter!r} failed: {error} {way}") from error


def fold_shares(splits: Sequence[Split], weights: Array, grouped: bool) -> Array:
    """How much each fold counts: by its held-out weight, if those differ by design.

    Bootstrap draws of rows, and parts of about one size, count alike, as in mboost.
    """
    used = weights > 0
    repeats = (x[x > 0] for x in (split.weights[used] / weights[used] for split in splits))
    is_bootstrap = any(x.size and np.ptp(x) > 1e-9 * x.max() for x in repeats)
    held = np.array([weights @ split.scored for split in splits])
    is_even = held.max() <= held.min() + max(held.min() / 2, weights[used].min())
    return np.ones(len(splits)) if not grouped and (is_bootstrap or is_even) else held


def _is_pair(item: object) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and all(map(np.ndim, item))


def _of_pair(pair: Sequence[ArrayLike], sample: Sample, position: int) -> Split:
    """The split for (train, test): positions or masks in the user's table, with all its rows."""
    size, counts = len(sample.index), []
    for rows in map(np.asarray, pair):
        rows = np.flatnonzero(rows) if rows.dtype == bool and rows.shape == (size,) else rows
        if rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= size):
            found = f"{rows.dtype} from {rows.min()} to {rows.max()}"
            raise ValueError(f"Fold {position} needs positions from 0 to {size - 1}, not {found}.")
        counts.append(np.bincount(rows.astype(int), minlength=size))
    if (both := np.flatnonzero(counts[0] * counts[1])).size:
        raise ValueError(f"Fold {position} has row {both[0]} among its training and its test rows.")
    return Split(counts[0][sample.used] * sample.weights, counts[1][sample.used] > 0)


def _matrix(folds: ArrayLike, sample: Sample) -> Array:
    """The weights of the rows used, from a matrix for those, for the complete ones, or for all."""
    if isinstance(folds, Folds) and folds._index is not None:
        folds = pd.DataFrame(folds._weights, folds._index, copy=False)
    rows = sample.positions_of(np.shape(folds)[0]) if np.ndim(folds) else None
    index = sample.index[sample.used if rows is None else rows]
    matrix = np.asarray(in_order_of(index, folds, "folds"))
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "biuf":
        forms = "come from cv(), or be an n × B matrix of weights or (train, test) pairs"
        raise ValueError(f"folds must {forms}, not {matrix.dtype} of the shape {matrix.shape}.")
    if rows is None:
        raise ValueError(f"folds has {len(matrix)} rows, but the model has {len(sample.used)}.")
    return matrix if len(matrix) == len(sample.used) else matrix[rows.searchsorted(sample.used)]
