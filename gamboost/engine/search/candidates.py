"""The linear terms that a search chooses among, and what all folds share of their designs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import TypeAlias

import numpy as np

from gamboost.arrays import Array, DenseOrSparse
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


class Prepared:
    """It holds all rows of the table. Where a method takes `rows`, None means all."""

    def __init__(self, structure: Structure, terms: Sequence[int], designs: Designs) -> None:
        whole = replace(designs, rows=None)
        self._trace, self._is_renewed = structure.trace, structure.descent == "fisher"
        self._classes = structure.outputs
        self.bases = {term: structure.terms[term] for term in terms}
        self.designs = {term: design_of(whole, term) for term in terms}
        self._size = structure.size * self._classes
        for term, design in self.designs.items():
            self.bases[term].require_rows(design, self._size)
        self._packs: dict[tuple[int, ...], tuple[Pack, int]] = {}
        self._scorings: dict[tuple[int, ...], Scoring] = {}
        self._batches: list[Batch] | None = None
        self._lock = Lock()  # threads that ask at once would all do the work

    def design(self, term: int, rows: Array | None) -> Design:
        return self.designs[term] if rows is None else self.designs[term].take(rows)

    def pack(self, terms: Sequence[int], rows: Array | None) -> Pack:
        with self._lock:
            if (key := tuple(terms)) not in self._packs:
                storages = [self.designs[term].storage for term in terms]
                self._packs[key] = pack_terms(storages), sum(map(values_per_row, storages))
        whole, per_row = self._packs[key]
        return whole if rows is None else on_rows(whole, self._cells(rows), self._size, per_row)

    def scoring(self, terms: Sequence[int], matrices: Sequence[Array]) -> Scoring:
        """For matrices that no weights change."""
        if (key := tuple(terms)) not in self._scorings:
            self._scorings[key] = Scoring.of(matrices)
        return self._scorings[key]

    def banded_terms(self) -> list[int]:
        return [term for batch in self._banded_batches() for term in batch.terms]

    def _banded_batches(self) -> list[Batch]:
        with self._lock:
            if self._batches is None:
                self._batches = batches(self.bases, self.designs, self._trace, self._is_renewed)
        return self._batches

    def banded(
        self, weights: Array, rows: Array | None, guesses: Mapping[int, float]
    ) -> Iterator[Banded]:
        """Yields those `banded_terms` that are not nearly singular. `guesses` are of λ."""
        if rows is not None:
            weights = np.bincount(self._cells(rows), weights, self._size)
        for batch in self._banded_batches():
            yield from batch.under(weights, np.array([guesses.get(t, 0.0) for t in batch.terms]))

    def _cells(self, rows: Array) -> Array:
        """With a predictor per class, the designs hold each row once for each."""
        if self._classes == 1:
            return rows
        return np.add.outer(np.arange(self._classes) * (self._size // self._classes), rows).ravel()


class Smoothers:
    """Penalised terms with a learner each. `sizes` counts their scores."""

    stretch = 1.0  # how much faster than the gradient's length the root of a gain may change

    def __init__(
        self,
        each: Sequence[LeastSquares | Banded],
        weights: Array,
        balance: Array | None,
        prepared: Prepared,
    ) -> None:
        self.each, self.weights, self._prepared = each, weights, prepared
        self.terms = [x.term for x in each]
        self.balance = np.ones(len(each)) if balance is None else balance[self.terms]
        shrinkages = [
            np.zeros(len(x.to_scores)) if isinstance(x, Banded) else x.smoother.shrinkage
            for x in each
        ]
        self.shrinkage = np.concatenate(shrinkages)
        self.sizes = list(map(len, shrinkages))

    def coefficients(self, j: int, zeta: Array) -> Array:
        return zeta.copy() if isinstance(x := self.each[j], Banded) else x.coefficients(zeta)

    def pack_on(self, designs: Designs) -> Pack:
        return self._prepared.pack(self.terms, designs.rows).scored_by(self._scoring)

    @cached_property
    def _scoring(self) -> Scoring:
        pairs = zip(self.each, self.sizes, strict=True)
        matrices = [x.to_scores if is_packed(x) else np.zeros(size) for x, size in pairs]
        is_lasting = all(isinstance(x, Banded) for x in self.each)
        return self._prepared.scoring(self.terms, matrices) if is_lasting else Scoring.of(matrices)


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
