"""A model's terms: a sequence of bases, which also says what is asked of all terms at once."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import ClassVar, TypeAlias

import numpy as np

from gamboost.arrays import Array, DenseOrSparse
from gamboost.fit.designs import BasisDesigns, ColumnDesigns, Designs
from gamboost.frame.expression import Expression
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import Centred
from gamboost.learners.basis.linear_columns import Block, transposed_design
from gamboost.learners.learner import OnRows
from gamboost.learners.operators import for_each_class
from gamboost.linalg.penalties import Penalty


class AdditiveTerms(tuple[Basis, ...]):
    """gamboost's terms, a `Basis` each."""

    def __init__(self, _: object) -> None:
        self.labels = [basis.label for basis in self]
        self.kinds = np.array([basis.kind for basis in self])
        self.variables = [basis.variables for basis in self]
        self.groups = {term: basis.group for term, basis in enumerate(self) if basis.group}

    def parts(self, terms: range) -> tuple[Basis, ...]:
        return self[terms.start : terms.stop]

    def only(self, terms: range) -> "AdditiveTerms":
        return AdditiveTerms(self.parts(terms))

    def on(self, frame: Frame) -> BasisDesigns:
        return BasisDesigns(self._design, frame)

    def _design(self, term: int, frame: Frame) -> OnRows:
        return self[term].on(frame)


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """glmboost's terms. There may be 100,000, so a column's `Basis` is built on demand."""

    blocks: tuple[Block, ...]
    means: Array  # subtracted from each column; zeros without centring
    inert: Array  # constant columns, but for the intercept
    intercepts: tuple[int, ...]  # their positions: at most one for each predictor
    classes: tuple[str, ...] = ()  # for each of which a column has a coefficient, if any
    groups: ClassVar[dict[int, str]] = {}

    def __len__(self) -> int:
        return len(self.means)

    @property
    def intercept(self) -> int | None:
        return next(iter(self.intercepts), None)

    def __getitem__(self, term: int) -> Basis:
        position = bisect_right(self._starts, term) - 1
        label = self.labels[term]
        column = self.blocks[position].column(term - self._starts[position])
        encoder = Centred((column,), self.means[term : term + 1])
        basis = Basis(encoder, (label,), Penalty.ridge(1), str(self.kinds[term]), label=label)
        return for_each_class(basis, list(self.classes)) if self.classes else basis

    @cached_property
    def _starts(self) -> list[int]:
        """The position of each block's first column, and then the number of all columns."""
        return [0, *accumulate(block.width for block in self.blocks)]

    @cached_property
    def labels(self) -> list[str]:
        return [name for block in self.blocks for name in block.names()]

    @cached_property
    def kinds(self) -> Array:
        varying = np.repeat([block.kind for block in self.blocks], np.diff(self._starts))
        kinds = np.where(self.inert, "inert", varying)
        return np.where(np.isin(np.arange(len(self)), self.intercepts), "constant", kinds)

    @cached_property
    def variables(self) -> list[tuple[Expression, ...]]:
        return [variables for block in self.blocks for variables in block.variables()]

    def parts(self, terms: range) -> tuple[Block, ...]:
        return tuple(block for j, block in enumerate(self.blocks) if self._starts[j] in terms)

    def only(self, terms: range) -> "LinearTerms":
        intercepts = tuple(term - terms.start for term in self.intercepts if term in terms)
        return LinearTerms(self.parts(terms), self.means[terms], self.inert[terms], intercepts)

    def picked(self, terms: Sequence[int]) -> "LinearTerms":
        """The terms of some columns, whose positions must rise."""
        blocks: list[Block] = []
        for block, start in zip(self.blocks, self._starts, strict=False):
            blocks += block.picked([t - start for t in terms if start <= t < start + block.width])
        intercepts = tuple(j for j, term in enumerate(terms) if term in self.intercepts)
        return LinearTerms(
            tuple(blocks), self.means[terms], self.inert[terms], intercepts, self.classes
        )

    def followed_by(self, other: "LinearTerms") -> "LinearTerms":
        means, inert = np.append(self.means, other.means), np.append(self.inert, other.inert)
        intercepts = (*self.intercepts, *(len(self) + term for term in other.intercepts))
        return LinearTerms(self.blocks + other.blocks, means, inert, intercepts)

    def on(self, frame: Frame, transposed: DenseOrSparse | None = None) -> Designs:
        if self.classes:
            return AdditiveTerms(self[term] for term in range(len(self))).on(frame)
        transposed = transposed_design(self.blocks, frame) if transposed is None else transposed
        if isinstance(transposed, np.ndarray):  # subtracting first keeps the precision
            return ColumnDesigns(transposed - self.means[:, None], np.zeros(len(self)))
        return ColumnDesigns(transposed, self.means)


Terms: TypeAlias = AdditiveTerms | LinearTerms
