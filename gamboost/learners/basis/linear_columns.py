"""The columns of a linear model's design, in blocks. Each column is one of glmboost's terms."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gamboost.arrays import Array, DenseOrSparse
from gamboost.frame.columns import as_numbers
from gamboost.frame.expression import Expression, Name
from gamboost.frame.frame import Frame
from gamboost.frame.matrix import MatrixColumns
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import (
    Combination,
    Encoder,
    Filled,
    Indicators,
    Intercept,
    IsMissing,
    Numbers,
    Product,
    Zero,
)
from gamboost.learners.basis.linear_parts import INTERCEPT, column_means
from gamboost.learners.basis.missing_values import MISSING

_MOST_ENTRIES = 10**9  # of a dense design, 8 GB


@dataclass(frozen=True, eq=False)
class Coded:
    """A variable's columns: its encoder's, times `coding` unless that is None."""

    encoder: Numbers | Indicators
    coding: Array | None
    names: tuple[str, ...]

    def transposed(self, frame: Frame) -> Array:
        if isinstance(self.encoder, Numbers):
            values = self.encoder.matrix(frame)
            return (values if self.coding is None else values @ self.coding).T
        assert self.coding is not None
        return self.coding[frame.codes(self.encoder.variable, self.encoder.levels)].T

    def column(self, j: int) -> Encoder:
        if self.coding is None and len(self.names) == 1:
            return self.encoder
        return Combination((self.encoder,), self._coding_of(j))

    def picked(self, j: int) -> "Coded":
        if len(self.names) == 1:
            return self
        return Coded(self.encoder, self._coding_of(j)[:, None], (self.names[j],))

    def _coding_of(self, j: int) -> Array:
        return (np.eye(len(self.names)) if self.coding is None else self.coding)[:, j].copy()


@dataclass(frozen=True, eq=False)
class Crossed:
    """The columns of one term of the linear model: products, the first variable fastest."""

    parts: tuple[Coded, ...]

    @property
    def width(self) -> int:
        return math.prod(len(part.names) for part in self.parts)

    @property
    def kind(self) -> str:
        has_numbers = any(isinstance(part.encoder, Numbers) for part in self.parts)
        return "linear" if has_numbers else "levels"

    def variables(self) -> list[tuple[Expression, ...]]:
        return [tuple(part.encoder.variable for part in self.parts)] * self.width

    def names(self) -> Sequence[str]:
        if len(self.parts) < 2:
            return self.parts[0].names if self.parts else [INTERCEPT]
        products = itertools.product(*(part.names for part in reversed(self.parts)))
        return [":".join(reversed(names)) for names in products]

    def transposed(self, frame: Frame) -> Array:
        columns = self.parts[0].transposed(frame) if self.parts else np.ones((1, len(frame)))
        for part in self.parts[1:]:
            columns = (part.transposed(frame)[:, None] * columns).reshape(-1, len(frame))
        return columns

    def column(self, j: int) -> Encoder:
        if not self.parts:
            return Intercept()
        return Product(tuple(map(Coded.column, self.parts, self._places(j))))

    def picked(self, columns: Sequence[int]) -> list["Crossed"]:
        if len(columns) == self.width:
            return [self]
        return [Crossed(tuple(map(Coded.picked, self.parts, self._places(j)))) for j in columns]

    def _places(self, j: int) -> list[int]:
        """A column's place among those of each part."""
        return list(map(int, np.unravel_index(j, [len(x.names) for x in self.parts], order="F")))


@dataclass(frozen=True, eq=False)
class Slopes:
    """Many terms at once, each of them a plain numeric column."""

    columns: tuple[str, ...]
    labels: tuple[str, ...]
    kind = "linear"

    @property
    def width(self) -> int:
        return len(self.columns)

    def variables(self) -> list[tuple[Expression, ...]]:
        return [(Name(column),) for column in self.columns]

    def names(self) -> Sequence[str]:
        return self.labels

    def numbers(self, frame: Frame) -> list[Array]:
        return [as_numbers(frame.column(name), name) for name in self.columns]

    def column(self, j: int) -> Encoder:
        return Numbers(Name(self.columns[j]))

    def picked(self, columns: Sequence[int]) -> list["Slopes"]:
        names, labels = (tuple(own[j] for j in columns) for own in (self.columns, self.labels))
        return [Slopes(names, labels)] if names else []


@dataclass(frozen=True, eq=False)
class Completed:
    """A block with its columns' `means` in place of missing values."""

    block: Crossed
    means: Array

    @property
    def width(self) -> int:
        return self.block.width

    @property
    def kind(self) -> str:
        return self.block.kind

    def variables(self) -> list[tuple[Expression, ...]]:
        return self.block.variables()

    def names(self) -> Sequence[str]:
        return self.block.names()

    def transposed(self, frame: Frame) -> Array:
        columns = np.repeat(self.means[:, None], len(frame), axis=1)
        if (known := frame.known(self.variables()[0])).size:
            columns[:, known] = self.block.transposed(frame.take(known))
        return columns

    def column(self, j: int) -> Encoder:
        return Filled((self.block.column(j),), float(self.means[j]))

    def picked(self, columns: Sequence[int]) -> list["Completed"]:
        if len(columns) == self.width:
            return [self]
        return [Completed(self.block.picked([j])[0], self.means[[j]]) for j in columns]


@dataclass(frozen=True, eq=False)
class MissingIndicator:
    """The indicator of the rows in which one of some variables is missing."""

    of: tuple[Expression, ...]
    width = 1
    kind = "levels"

    def variables(self) -> list[tuple[Expression, ...]]:
        return [self.of]

    def names(self) -> Sequence[str]:
        return [":".join(map(str, self.of)) + MISSING]

    def transposed(self, frame: Frame) -> Array:
        return frame.missing_rows(self.of)[None].astype(float)

    def column(self, j: int) -> Encoder:
        return IsMissing(tuple(map(Zero, self.of)))

    def picked(self, columns: Sequence[int]) -> list["MissingIndicator"]:
        return [self] * len(columns)


@dataclass(frozen=True, eq=False)
class WholeTerm:
    """A random effect among the columns. It takes the place of one, which holds only zeros."""

    basis: Basis
    width = 1

    @property
    def kind(self) -> str:
        return self.basis.kind

    def variables(self) -> list[tuple[Expression, ...]]:
        return [self.basis.variables]

    def names(self) -> Sequence[str]:
        return [self.basis.label]

    def transposed(self, frame: Frame) -> Array:
        return np.zeros((1, len(frame)))

    def picked(self, columns: Sequence[int]) -> list["WholeTerm"]:
        return [self] * len(columns)


Block = Crossed | Slopes | Completed | MissingIndicator | WholeTerm


def with_missing_indicator(block: Crossed, frame: Frame) -> list[Block]:
    """The block or, if it has missing values, the completed block and their indicator."""
    if not block.width or not frame.scope.had_missing(variables := block.variables()[0]):
        return [block]
    if not len(known := frame.complete_in(variables)):
        raise ValueError(f"No row has {':'.join(map(str, variables))}. Leave it out.")
    return [Completed(block, column_means(block.transposed(known).T)), MissingIndicator(variables)]


def transposed_design(blocks: Sequence[Block], frame: Frame) -> DenseOrSparse:
    if isinstance(frame.columns, MatrixColumns):
        names = [name for block in blocks if isinstance(block, Slopes) for name in block.names()]
        columns = frame.columns.some(names)
        ones = np.ones((1, len(frame)))
        if isinstance(blocks[-1], Slopes):
            return columns
        if isinstance(columns, np.ndarray):  # followed by the intercept
            return np.vstack([columns, ones])
        return sparse.csr_array(sparse.vstack([columns, sparse.csr_array(ones)]))
    if (width := sum(block.width for block in blocks)) * len(frame) > _MOST_ENTRIES:
        raise ValueError(
            f"The design would have {len(frame)} rows and {width} columns, which is too large. "
            "Pass a sparse matrix instead, or use brandom() in gamboost() for large factors."
        )
    # Slopes are passed on column by column, which saves a copy of them all.
    each = (
        x.numbers(frame) if isinstance(x, Slopes) else [x.transposed(frame).ravel()] for x in blocks
    )
    design = np.concatenate([[], *itertools.chain.from_iterable(each)])
    return design.reshape(width, len(frame))
