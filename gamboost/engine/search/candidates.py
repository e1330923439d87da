"""The linear terms that a search chooses among, and what all folds share of their designs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import TypeAlias

import numpy as np

from gamboost.arrays import Array, DenseOrSparse
from gamboost.engine.classes import ByClass, OneClass
from gamboost.engine.search.pack import Pack, Scoring
from gamboost.engine.search.packing import (
    can_pack,
    on_rows,
    pack_columns,
    pack_terms,
    values_per_row,
)
from gamboost.engine.solvers.banded import Banded, Batch, batches
from gamboost.fit.fit import Structure
from gamboost.fit.terms import ColumnDesigns, Designs, design_of
from gamboost.learners.learner import LeastSquares
from gamboost.linalg.design import Design
from gamboost.linalg.storage import Grid


class Prepared:
    """It holds all rows of the table. Where a method takes `rows`, None means all."""

    def __init__(self, structure: Structure, terms: Sequence[int], designs: Designs) -> None:
        whole = replace(designs, rows=None)
        self._trace, self._is_renewed = structure.trace, structure.descent == "fisher"
        self._classes = structure.outputs
        self.bases = {term: structure.terms[term] for term in terms}
        self.designs = {term: design_of(whole, term) for term in terms}
        self._size = structure.size
        self.one_class: dict[int, OneClass] = {}
        for term, design in self.designs.items():
            self.bases[term].require_rows(design, self._size * self._classes)
            if structure.classes:
                grid = design.storage
                assert isinstance(grid, Grid) and designs.frame is not None
                self.designs[term] = Design(ByClass(grid.first, grid.second), design.transform)
                self.one_class[term] = OneClass.of(self.bases[term], grid, designs.frame)
        self._packs: dict[tuple[int, ...], tuple[Pack, int]] = {}
        self._scorings: dict[tuple[int, ...], Scoring] = {}
        self._batches: list[Batch] | None = None
        self._lock = Lock()  # threads that ask at once would all do the work

    def design(self, term: int, rows: Array | None) -> Design:
        return self.designs[term] if rows is None else self.designs[term].take(rows)

    def pack(self, terms: Sequence[int], rows: Array | None) -> Pack:
        with self._lock:
            if (key := tuple(terms)) not in self._packs:
                each = (
                    x.columns if (x := self.one_class.get(t)) else self.designs[t] for t in terms
                )
                storages = [design.storage for design in each]
                pack = pack_terms(storages, self._size, self._classes)
                self._packs[key] = pack, sum(map(values_per_row, storages))
        whole, per_row = self._packs[key]
        return whole if rows is None else on_rows(whole, rows, per_row)

    def scoring(self, each: Sequence[LeastSquares | Banded]) -> Scoring:
        """That of banded terms is kept, since no weights change it."""
        copies = [self._classes if isinstance(x, Banded) else 1 for x in each]
        if not all(isinstance(x, Banded) for x in each):
            return Scoring.of(list(map(self._to_scores, each)), copies)
        if (key := tuple(x.term for x in each)) not in self._scorings:
            self._scorings[key] = Scoring.of([x.to_scores for x in each], copies)
        return self._scorings[key]

    def _to_scores(self, learner: LeastSquares | Banded) -> Array:
        if isinstance(learner, Banded):
            return learner.to_scores
        if not is_packed(learner):
            return np.zeros(len(learner.smoother.shrinkage))
        if isinstance(grid := learner.design.storage, ByClass):
            return self.one_class[learner.term].on_stored(learner.to_scores, grid)
        return learner.to_scores

    def banded_terms(self) -> list[int]:
        return [term for batch in self._banded_batches() for term in batch.terms]

    def _banded_batches(self) -> list[Batch]:
        with self._lock:
            if self._batches is None:
                each = {t: (basis, self.designs[t]) for t, basis in self.bases.items()}
                if self.one_class:
                    each = {t: (x.basis, x.design) for t, x in self.one_class.items() if x.basis}
                self._batches = batches(each, self._classes, self._trace, self._is_renewed)
        return self._batches

    def banded(
        self, weights: Array, rows: Array | None, guesses: Mapping[int, float]
    ) -> Iterator[Banded]:
        """Yields those `banded_terms` that are not nearly singular. `guesses` are of λ."""
        weights = weights.reshape(self._classes, -1)
        if rows is not None:
            weights = np.array([np.bincount(rows, own, self._size) for own in weights])
        for batch in self._banded_batches():
            yield from batch.under(weights, np.array([guesses.get(t, 0.0) for t in batch.terms]))


class Smoothers:
    """Penalised terms with a learner each. `sizes` counts their scores."""

    def __init__(
        self,
        each: Sequence[LeastSquares | Banded],
        weights: Array,
        balance: Array | None,
        prepared: Prepared,
        stretch: Array | float,
    ) -> None:
        """The root of a gain may change `stretch` times as fast as the gradient's length."""
        self.stretch = stretch
        self.each, self.weights, self._prepared = each, weights, prepared
        self.terms = [x.term for x in each]
        self.balance = np.ones(len(each)) if balance is None else balance[self.terms]
        shrinkages = [
            np.zeros(x.size) if isinstance(x, Banded) else x.smoother.shrinkage for x in each
        ]
        self.shrinkage = np.concatenate(shrinkages)
        self.sizes = list(map(len, shrinkages))

    def coefficients(self, j: int, zeta: Array) -> Array:
        return zeta.copy() if isinstance(x := self.each[j], Banded) else x.coefficients(zeta)

    def pack_on(self, designs: Designs) -> Pack:
        return self._prepared.pack(self.terms, designs.rows).scored_by(self._scoring)

    @cached_property
    def _scoring(self) -> Scoring:
        return self._prepared.scoring(self.each)


def is_packed(learner: LeastSquares | Banded) -> bool:
    """Are its entries in the pack? A plain factor's learner has a design of its own."""
    return isinstance(learner, Banded) or (
        type(learner) is LeastSquares and can_pack(learner.design.storage)
    )


class BareColumns:
    """glmboost's, of which there may be 100,000. A balance of 0 bars a column."""

    each: Sequence[LeastSquares | Banded] = ()

    def __init__(
        self, designs: ColumnDesigns, terms: range, weights: Array, balance: Array,
        columns: DenseOrSparse, whole: Array, squares: Array,
    ) -> None:  # fmt: skip
        """`whole` is each column's X'WX, of which random effects leave `squares`."""
        self._span = span = slice(terms.start, terms.stop)
        self.terms, self.weights, self.balance = terms, weights, balance[span]
        self.stretch = np.sqrt(np.divide(whole, squares, np.ones(len(whole)), where=squares > 0))
        squares = squares * (self.balance > 0)
        self.shrinkage = (squares > 0).astype(float)
        self.sizes = [1] * len(terms)
        self._factors = self.shrinkage / np.sqrt(np.where(self.shrinkage, squares, 1))
        self.pack = pack_columns(columns, self._factors, designs.means[span])

    def coefficients(self, j: int, zeta: Array) -> Array:
        return self._factors[j] * zeta

    def pack_on(self, designs: Designs) -> Pack:
        assert isinstance(designs, ColumnDesigns)
        return pack_columns(designs.matrix(self._span), self._factors, self.pack.means)


Candidates: TypeAlias = Smoothers | BareColumns


def centred_squares(columns: DenseOrSparse, means: Array, weights: Array) -> Array:
    """Each column's weighted sum of squares. Zeros are summed apart, against cancellation."""
    if isinstance(columns, np.ndarray):
        columns = columns[:, : len(weights)]
        return np.einsum("ij,ij,j->i", columns, columns, weights)
    owners = np.repeat(np.arange(len(means)), np.diff(columns.indptr))
    own_weights = weights[columns.indices]
    stored = np.bincount(owners, own_weights * (columns.data - means[owners]) ** 2, len(means))
    zeros = weights.sum() - np.bincount(owners, own_weights, len(means))
    return stored + np.where(zeros > 1e-12 * weights.sum(), zeros, 0) * means**2
