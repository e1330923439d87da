"""Terms with a predictor per class, whose cost should grow only as the classes do."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.frame import Frame
from gamboost.jit.compile import inner, view
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import Identity, OnGrid
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import Penalty, full
from gamboost.linalg.storage import Grid


class ByClass(Grid):
    """A grid whose second margin holds the classes."""

    def take(self, rows: Array) -> "ByClass":
        return ByClass(self.first.take(rows), self.second)


class OneClass(NamedTuple):
    """What a term with a predictor per class is made of."""

    columns: Design  # the grid's first margin, in the storage that suits it best
    basis: Basis | None  # if the term is only a copy of this for each class

    @classmethod
    def of(cls, basis: Basis, grid: Grid, frame: Frame) -> "OneClass":
        assert isinstance(basis.encoder, OnGrid)
        rows, classes = basis.encoder.parts
        own = one_copy(basis, classes.size) if isinstance(classes, Identity) else None
        is_curve = own and own.kind == "smooth" and len(own.variables) == 1
        return cls(rows.design(frame) if is_curve else Design(grid.first), own)

    @property
    def design(self) -> Design:
        """That of the `basis`."""
        assert self.basis
        if (transform := self.basis.transform) is None:
            return self.columns
        return Design(self.columns.storage, self.columns.stored(transform))

    def on_stored(self, to_scores: Array, grid: Grid) -> Array:
        """A matrix on the grid's columns, as one on each class's stored `columns`."""
        if self.basis and self.columns.transform is None:
            return to_scores
        by_class = full(to_scores).reshape(len(to_scores), grid.second.width, -1)
        if not self.basis:
            by_class = grid.second.to_sparse().toarray() @ by_class
        if self.columns.transform is not None:
            by_class = by_class @ self.columns.transform.T
        return by_class.reshape(len(to_scores), -1)


def one_copy(basis: Basis, count: int) -> Basis | None:
    """One class's term. None if the copies differ, or are constrained against the last class."""
    width, penalty = basis.width // count, basis.penalty

    def first(matrix: Array | None) -> Array | None:
        return None if matrix is None else matrix[: len(matrix) // count, :width]

    own = Penalty(penalty.matrix[(slice(width),) * penalty.matrix.ndim], penalty.nullity // count)
    transform, units = first(basis.transform), first(basis.to_user_units)
    pairs = (transform, basis.transform), (units, basis.to_user_units)
    are_alike = np.array_equal(own.repeated(count).matrix, penalty.matrix) and all(
        np.array_equal(np.kron(np.eye(count), x), whole)
        for x, whole in pairs
        if x is not None and whole is not None
    )
    if basis.constraint or not are_alike:
        return None
    return replace(
        basis, names=basis.names[:width], penalty=own, transform=transform, to_user_units=units
    )


@inner
def complete(others: Array, last: Array) -> float:
    """Writes the last class's gradient, with which those of all classes sum to 0."""
    for i in range(last.size):
        last[i] = 0.0
    for k in range(others.size // last.size):
        own = view(others, k * last.size, (last.size,))
        for i in range(last.size):
            last[i] -= own[i]
    return 0.0


@inner
def subtract(others: Array, last: Array) -> float:
    """Takes the last class's values from those of each other one."""
    for k in range(others.size // last.size):
        own = view(others, k * last.size, (last.size,))
        for i in range(last.size):
            own[i] -= last[i]
    return 0.0
