"""The building blocks of a design: each turns any rows of a frame into some columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import dataclass_transform

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.columns import Level, Levels, Matrix, as_numbers
from gamboost.frame.expression import Expression, title
from gamboost.frame.frame import Frame
from gamboost.linalg.design import Design
from gamboost.linalg.splines import Spline
from gamboost.linalg.storage import Grid, SparseRows

ENCODERS: dict[str, type["Encoder"]] = {}  # by their concepts


@dataclass_transform(frozen_default=True, eq_default=False)
class Encoder(ABC):
    """Each subclass is a frozen dataclass. A file holds its fields, under its `concept`."""

    def __init_subclass__(cls, concept: str = "") -> None:
        dataclass(frozen=True, eq=False)(cls)
        if concept:
            ENCODERS[concept] = cls

    @abstractmethod
    def rows(self, frame: Frame) -> SparseRows: ...

    def design(self, frame: Frame) -> Design:
        """The same columns as `rows`, in the storage that suits them best."""
        return Design(self.rows(frame))

    def leaves(self) -> Iterator["Leaf"]:
        """The parts that read a variable."""
        yield from ()


class Leaf(Encoder):
    variable: Expression

    def leaves(self) -> Iterator["Leaf"]:
        yield self


class Intercept(Encoder, concept="intercept"):
    def rows(self, frame: Frame) -> SparseRows:
        return SparseRows.dense(np.ones((len(frame), 1)))


class Identity(Encoder, concept="identity"):
    """A row and a column per class, whatever the frame."""

    size: int

    def rows(self, frame: Frame) -> SparseRows:
        return SparseRows.indicators(np.arange(self.size), self.size)


class Fixed(Encoder, concept="fixed rows"):
    """The given rows, whatever the frame."""

    matrix: Array

    def rows(self, frame: Frame) -> SparseRows:
        return SparseRows.dense(self.matrix)


class Zero(Leaf, concept="zero"):
    """A column of zeros, for a variable that does not vary."""

    def rows(self, frame: Frame) -> SparseRows:
        return SparseRows.dense(np.zeros((len(frame.variable(self.variable)), 1)))


class Numbers(Leaf, concept="numbers"):
    """A numeric variable, or the `width` columns of a matrix."""

    width: int = 1

    def matrix(self, frame: Frame) -> Array:
        column, name = frame.variable(self.variable), title(self.variable)
        values = column.values if isinstance(column, Matrix) else as_numbers(column, name)[:, None]
        if values.shape[1] != self.width:
            raise ValueError(f"{name!r} has {values.shape[1]} column(s), not {self.width}.")
        return values

    def rows(self, frame: Frame) -> SparseRows:
        return SparseRows.dense(self.matrix(frame))


class Indicators(Leaf, concept="indicators"):
    levels: tuple[Level, ...]
    skip_first: bool = False
    lenient: bool = False  # whether a new level has the effect 0, or is an error

    @cached_property
    def known(self) -> Levels:
        return Levels(self.levels)

    def codes(self, frame: Frame, lenient: bool = False) -> Array:
        return frame.codes(self.variable, self.known, lenient or self.lenient)

    def rows(self, frame: Frame) -> SparseRows:
        codes = self.codes(frame) - self.skip_first
        return SparseRows.indicators(codes, len(self.levels) - self.skip_first)


class BSplines(Leaf, concept="B-splines"):
    spline: Spline

    def rows(self, frame: Frame) -> SparseRows:
        return self.spline.rows(frame.numbers(self.variable))

    def design(self, frame: Frame) -> Design:
        return self.spline.design(frame.numbers(self.variable))


class Composite(Encoder):
    parts: tuple[Encoder, ...]

    def leaves(self) -> Iterator[Leaf]:
        for part in self.parts:
            yield from part.leaves()


class Beside(Composite, concept="side by side"):
    def rows(self, frame: Frame) -> SparseRows:
        return reduce(SparseRows.beside, (part.rows(frame) for part in self.parts))


class Product(Composite, concept="product"):
    """Every product of one column from each part. The last part runs fastest."""

    def rows(self, frame: Frame) -> SparseRows:
        return reduce(SparseRows.times, (part.rows(frame) for part in self.parts))


class OnGrid(Composite, concept="grid"):
    """Two parts, each on its own margin of a grid. The first runs fastest."""

    def rows(self, frame: Frame) -> SparseRows:
        """The design row by row, for margins of one length: a list of points, not their grid."""
        return Product(self.parts[::-1]).rows(frame)

    def design(self, frame: Frame) -> Design:
        margins = (frame.on_margin(leaf.variable for leaf in x.leaves()) for x in self.parts)
        return Design(Grid(*(x.rows(rows) for x, rows in zip(self.parts, margins, strict=True))))


class Centred(Composite, concept="centred"):
    """The dense columns of one part, less `means`. Subtracting first keeps the precision."""

    means: Array

    def rows(self, frame: Frame) -> SparseRows:
        return SparseRows.dense(self.parts[0].rows(frame).values - self.means)


class WithMissing(Composite, concept="with gaps"):
    """The `width` columns of one part, and a further one for the rows where it is missing."""

    width: int

    def rows(self, frame: Frame) -> SparseRows:
        missing = frame.missing_rows(leaf.variable for leaf in self.leaves())
        known = np.flatnonzero(~missing)
        own = self.parts[0].rows(frame.take(known)) if known.size else None
        columns = np.full((len(frame), own.values.shape[1] if own else 1), self.width)
        values = np.zeros(columns.shape)
        values[missing, 0] = 1
        if own:
            columns[known], values[known] = own.columns, own.values
        return SparseRows(columns, values, self.width + 1)


class ByLevel(Composite, concept="by level"):
    """The `width` columns of the second part, for each level of the first. 0 where missing."""

    width: int

    @property
    def group(self) -> Indicators:
        first = self.parts[0]
        assert isinstance(first, Indicators)
        return first

    def rows(self, frame: Frame) -> SparseRows:
        known = frame.known(leaf.variable for leaf in self.leaves())
        if len(known) == len(frame):
            return Product(self.parts).rows(frame)
        own = Product(self.parts).rows(frame.take(known)) if known.size else None
        values = np.zeros((len(frame), own.values.shape[1] if own else 1))
        columns = np.zeros(values.shape, np.uint32)
        if own:
            columns[known], values[known] = own.columns, own.values
        return SparseRows(columns, values, len(self.group.levels) * self.width)


class Filled(Composite):
    """One column, with `value` where it is missing."""

    value: float

    def rows(self, frame: Frame) -> SparseRows:
        values = np.full(len(frame), self.value)
        if (known := frame.known(x.variable for x in self.leaves())).size:
            values[known] = self.parts[0].design(frame.take(known)).dot(np.ones(1))
        return SparseRows.dense(values[:, None])


class IsMissing(Composite):
    """1 where one of the parts is missing."""

    def rows(self, frame: Frame) -> SparseRows:
        return SparseRows.dense(
            frame.missing_rows(leaf.variable for leaf in self.leaves())[:, None]
        )


class Combination(Composite):
    """One linear combination of the columns of one part."""

    coefficients: Array

    def rows(self, frame: Frame) -> SparseRows:
        return SparseRows.dense(self.parts[0].design(frame).dot(self.coefficients)[:, None])
