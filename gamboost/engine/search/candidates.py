"""The linear terms that a search chooses among: a learner each, or glmboost's bare columns."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from gamboost.arrays import Array, DenseOrSparse
from gamboost.engine.search.pack import Pack, Scoring
from gamboost.engine.search.packing import can_pack, pack_columns
from gamboost.engine.search.prepared import Prepared
from gamboost.engine.solvers.banded import Banded
from gamboost.fit.designs import ColumnDesigns, Designs
from gamboost.learners.learner import LeastSquares


class Smoothers:
    """Penalised terms with a learner each. `sizes` counts their scores."""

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
        self, designs: ColumnDesigns, terms: range, weights: Array, balance: Array
    ) -> None:
        self._span = span = slice(terms.start, terms.stop)
        self.terms, self.weights, self.balance = terms, weights, balance[span]
        columns, means = designs.matrix(span), designs.means[span]
        squares = _centred_squares(columns, means, weights) * (self.balance > 0)
        self.shrinkage = (squares > 0).astype(float)
        self.sizes = [1] * len(terms)
        self._factors = self.shrinkage / np.sqrt(np.where(self.shrinkage, squares, 1))
        self.pack = pack_columns(columns, self._factors, means)

    def coefficients(self, j: int, zeta: Array) -> Array:
        return self._factors[j] * zeta

    def pack_on(self, designs: Designs) -> Pack:
        assert isinstance(designs, ColumnDesigns)
        return pack_columns(designs.matrix(self._span), self._factors, self.pack.means)


Candidates: TypeAlias = Smoothers | BareColumns


def _centred_squares(columns: DenseOrSparse, means: Array, weights: Array) -> Array:
    """Each column's weighted sum of squares. Zeros are summed apart, against cancellation."""
    if isinstance(columns, np.ndarray):
        columns = columns[:, : len(weights)]
        return np.einsum("ij,ij,j->i", columns, columns, weights)
    owners = np.repeat(np.arange(len(means)), np.diff(columns.indptr))
    own_weights = weights[columns.indices]
    stored = np.bincount(owners, own_weights * (columns.data - means[owners]) ** 2, len(means))
    zeros = weights.sum() - np.bincount(owners, own_weights, len(means))
    return stored + np.where(zeros > 1e-12 * weights.sum(), zeros, 0) * means**2
