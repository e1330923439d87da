"""A column's training distribution in a few points, and a term's mean over some such columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gamboost.arrays import Array, in_chunks
from gamboost.effects.linear_predictor import at_points
from gamboost.effects.training_summary import TrainingSummary, distinct_rows
from gamboost.errors import some, warn
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Factor, Matrix, is_missing, stored_values
from gamboost.frame.frame import Frame
from gamboost.learners.learner import OnRows, Update
from gamboost.linalg.design import Design
from gamboost.linalg.rounding import SHORT_GRID, common_step
from gamboost.linalg.storage import SparseRows

_POINTS = 128  # for one number
_JOINT_POINTS = 1024  # for several numbers together
_MOST_POINTS = 100_000  # with all combinations of levels
_LEAST_ROWS = 5  # behind a point, so that a file holds no row's value
_BLOCK = 2**17  # combinations whose design is held at a time


class Marginal(NamedTuple):
    """Some values of a column, and their shares of the weight. The last may be a missing one."""

    values: Array | Factor
    shares: Array

    def pooled(self, count: int) -> "Marginal":
        """Rising numbers as the means of at most `count` runs, which keeps their overall mean."""
        values, known = np.asarray(self.values), ~is_missing(self.values)
        if (size := np.count_nonzero(known)) <= count:
            return self
        runs = np.where(known, np.arange(len(values)) * count // size, count)
        shares = np.bincount(runs, self.shares)
        return Marginal(np.bincount(runs, self.shares * values) / shares, shares)


def marginal(structure: Structure, summary: TrainingSummary, name: str) -> Marginal:
    """Exact for levels and for numbers on a short grid. Other numbers are pooled by their ranks."""
    if summary.frame is None and name not in summary.marginals:
        return _of_older_file(structure, summary, name)
    if name not in summary.marginals:
        values, shares = _of_rows(summary, name)
        summary.marginals[name] = values, shares
    return Marginal(*summary.marginals[name])


def _of_rows(summary: TrainingSummary, name: str) -> Marginal:
    assert summary.frame is not None
    counted = np.flatnonzero(summary.weight_shares)
    column, weights = summary.frame.column(name)[counted], summary.weight_shares[counted]
    assert not isinstance(column, Matrix)
    distinct, rows, shares = distinct_rows(column, weights)
    if (missing := is_missing(column)).any():
        rows, shares = np.append(rows, missing.argmax()), np.append(shares, weights[missing].sum())
    if isinstance(column, Factor):
        return Marginal(column[rows].observed(), shares)
    if len(distinct) < 2 or summary.are_levels(name) or common_step(distinct, SHORT_GRID):
        return Marginal(column[rows], shares)
    order = np.argsort(column, kind="stable")
    count = min(max(int(np.sum(~missing)) // _LEAST_ROWS, 1), _POINTS)
    return Marginal(column[order], weights[order]).pooled(count)


def _of_older_file(structure: Structure, summary: TrainingSummary, name: str) -> Marginal:
    """Such a file has a rug for a number, and only the levels of a factor."""
    if summary.is_factor(name) or (name in structure.level_counts and name in summary.values):
        warn(f"The file lacks the shares of the levels of {name!r}, which so count alike.")
        values = summary.distinct(name)
    else:
        values = summary.rug(name)
    return Marginal(values, np.full(len(values), 1 / len(values)))


def independent(
    structure: Structure, summary: TrainingSummary, names: Sequence[str]
) -> tuple[Frame, Array]:
    """All combinations of some columns' points, and the products of their shares."""
    each = {name: marginal(structure, summary, name) for name in names}
    numbers = [x for x in names if not (summary.is_factor(x) or x in structure.level_counts)]
    for name in numbers:
        each[name] = each[name].pooled(int(_JOINT_POINTS ** (1 / len(numbers))))
    if (size := math.prod(len(x.shares) for x in each.values())) > _MOST_POINTS:
        raise ValueError(f"{some(list(names))} have too many combinations to average over.")
    columns, shares, run = {}, np.ones(size), 1
    for name, own in each.items():
        places = np.arange(size) // run % len(own.shares)
        columns[name], shares = own.values[places], shares * own.shares[places]
        run *= len(own.shares)
    return Frame(columns, structure.scope, size), shares


def can_average(structure: Structure, term: int) -> bool:
    """Does a term read several plain columns, with one function of them for all rows?"""
    columns = structure.columns([term])
    if len(columns) < 2 or structure.on_grid or structure.scope.matrices.keys() & columns:
        return False
    return not structure.terms[term].random_groups


def averaged(structure: Structure, summary: TrainingSummary, term: int, points: Frame) -> OnRows:
    """A term at some points, as its mean over the columns that those lack."""
    basis, columns = structure.terms[term], structure.columns([term])
    if not (partners := [name for name in columns if name not in points.columns]):
        return at_points(structure, basis, points)
    own = {name: points.column(name) for name in columns if name in points.columns}
    keys = np.column_stack([stored_values(column) for column in own.values()])
    _, distinct, places = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    others, shares = independent(structure, summary, partners)

    def designs() -> Iterator[OnRows]:
        for chunk in in_chunks(len(distinct), len(others), _BLOCK):
            rows, partner = np.divmod(np.arange(len(chunk) * len(others)), len(others))
            crossed = {name: x[distinct[chunk]][rows] for name, x in own.items()}
            crossed |= {name: x[partner] for name, x in others.columns.items()}
            yield at_points(structure, basis, Frame(crossed, structure.scope, len(rows)))

    if basis.kind == "tree":
        return _MeanOfTrees(list(designs()), shares, structure.outputs, places.ravel())
    return _mean_design(designs(), shares, structure.outputs, places.ravel())


def _mean_design(designs: Iterator[OnRows], shares: Array, outputs: int, places: Array) -> Design:
    """The mean of each run of rows, as a matrix, from which a band finds its errors."""
    by_class: list[list[sparse.csr_array]] = [[] for _ in range(outputs)]
    for design in designs:
        assert isinstance(design, Design)
        count = len(design) // len(shares)
        weights = sparse.kron(sparse.eye_array(count), shares[None], "csr")
        means = weights @ design.storage.to_sparse()
        for own, rows in zip(by_class, np.split(np.arange(count), outputs), strict=True):
            own.append(means[rows])
        transform = design.transform
    whole = sparse.vstack([sparse.vstack(own, "csr")[places] for own in by_class], "csr")
    return Design(SparseRows.of_sparse(whole), transform)


@dataclass(frozen=True, eq=False)
class _MeanOfTrees:
    chunks: Sequence[OnRows]  # with a run of rows for each distinct point
    shares: Array  # of the rows in a run
    outputs: int
    places: Array  # of the points among the distinct ones

    def __len__(self) -> int:
        return self.outputs * len(self.places)

    def take(self, rows: Array) -> "_MeanOfTrees":
        return replace(self, places=self.places[rows])

    def dot(self, update: Update) -> Array:
        shape = self.outputs, -1, len(self.shares)
        means = np.hstack([x.dot(update).reshape(shape) @ self.shares for x in self.chunks])
        return means[:, self.places].ravel()

    def add(self, update: Update, out: Array) -> None:
        out += self.dot(update)
