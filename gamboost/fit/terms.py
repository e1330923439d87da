"""A model's terms, as a sequence of bases, and their designs on the rows of a table."""

from bisect import bisect_right
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np
from scipy import sparse

from gamboost.arrays import Array, DenseOrSparse
from gamboost.frame.expression import Expression
from gamboost.frame.frame import Frame
from gamboost.jit.simd import aligned
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import Centred
from gamboost.learners.basis.linear_columns import Block, WholeTerm, transposed_design
from gamboost.learners.learner import OnRows, Update
from gamboost.learners.operators import for_each_class
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import Penalty
from gamboost.linalg.storage import SparseRows


class TermDesign(Protocol):
    """What can add a term's effect to some points. With classes, their points follow each other."""

    def add(self, update: Any, out: Array, /) -> None: ...


def add_effects(
    design: Callable[[int], TermDesign], terms: Container[int], totals: Mapping[int, Update],
    out: Array,
) -> None:  # fmt: skip
    """Add to `out` the effect of each of `terms` that has a total."""
    for term, total in totals.items():
        if term in terms:
            design(term).add(total, out)


@dataclass(frozen=True, eq=False)
class BasisDesigns:
    """Designs that are built on demand. For refits they are kept, in `built`."""

    build: Callable[[int, Frame], OnRows]
    frame: Frame
    rows: Array | None = None
    built: dict[int, OnRows] | None = None

    def __getitem__(self, term: int) -> OnRows:
        built = {} if self.built is None else self.built
        if term not in built:
            built[term] = self.build(term, self.frame)
        return built[term] if self.rows is None else built[term].take(self.rows)

    def kept(self) -> Self:
        return replace(self, built={}) if self.built is None else self


@dataclass(frozen=True, eq=False)
class ColumnDesigns:
    """A term per row of `transposed`, less its entry of `means`."""

    transposed: DenseOrSparse
    means: Array
    rows: Array | None = None
    frame: Frame | None = None  # for the `random` terms, which are no single columns
    random: Mapping[int, Basis] = field(default_factory=dict)

    def __getitem__(self, term: int) -> OnRows:
        if term in self.random and self.frame is not None:
            whole = self.random[term].design(self.frame)
            return whole if self.rows is None else whole.take(self.rows)
        every = self.transposed
        column = every[term] if isinstance(every, np.ndarray) else every[[term]].toarray()[0]
        column = column if self.rows is None else column[self.rows]
        return Design(SparseRows.dense(column[:, None] - self.means[term]))

    def kept(self) -> Self:
        return self

    def matrix(self, terms: slice) -> DenseOrSparse:
        """Some terms' columns on the `rows`, transposed and not centred by `means`.

        A dense copy fills whole cache lines, and repeats the last of the `rows` to do so.
        """
        part = self.transposed[terms]
        if self.rows is None:
            return part
        if isinstance(part, np.ndarray):
            rows = np.append(self.rows, self.rows[-1:].repeat(-len(self.rows) % 8))
            return part.take(rows, 1, aligned(len(part) * len(rows)).reshape(len(part), -1), "clip")
        return sparse.csr_array(part[:, self.rows]).sorted_indices()


Designs: TypeAlias = BasisDesigns | ColumnDesigns


def design_of(designs: Designs, term: int) -> Design:
    """The design of a term that is known to be no tree."""
    design = designs[term]
    assert isinstance(design, Design)
    return design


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
        if isinstance(block := self.blocks[position], WholeTerm):
            basis = block.basis
        else:
            column = block.column(term - self._starts[position])
            encoder = Centred((column,), self.means[term : term + 1])
            basis = Basis(encoder, (label,), Penalty.ridge(1), str(self.kinds[term]), label=label)
        return for_each_class(basis, list(self.classes)) if self.classes else basis

    @cached_property
    def _starts(self) -> list[int]:
        """The position of each block's first column, and then the number of all columns."""
        return [0, *accumulate(block.width for block in self.blocks)]

    @cached_property
    def wholes(self) -> list[int]:
        """The positions of the terms that are no single columns."""
        pairs = zip(self.blocks, self._starts, strict=False)
        return [start for block, start in pairs if isinstance(block, WholeTerm)]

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
        if self.classes or (self.kinds[self.wholes] != "random").any():
            return AdditiveTerms(self[term] for term in range(len(self))).on(frame)
        transposed = transposed_design(self.blocks, frame) if transposed is None else transposed
        means, random = self.means, {term: self[term] for term in self.wholes}
        if isinstance(transposed, np.ndarray):  # subtracting first keeps the precision
            transposed, means = transposed - means[:, None], np.zeros(len(self))
        return ColumnDesigns(transposed, means, None, frame if random else None, random)


Terms: TypeAlias = AdditiveTerms | LinearTerms
