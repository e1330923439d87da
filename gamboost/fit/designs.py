"""The terms' designs on the rows of one table, or on the selection `rows` of them."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from scipy import sparse

from gamboost.arrays import Array, DenseOrSparse
from gamboost.frame.frame import Frame
from gamboost.jit.simd import aligned
from gamboost.learners.learner import OnRows, Update
from gamboost.linalg.design import Design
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

    def __getitem__(self, term: int) -> OnRows:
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
