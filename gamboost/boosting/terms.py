"""The terms of a model on its training rows, before any weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from gamboost.boosting.candidates import Candidates, Columns, Smoothers
from gamboost.frame.frame import Frame
from gamboost.learners.basis import Basis
from gamboost.linalg.design import Design
from gamboost.linalg.native import Array
from gamboost.linalg.storage import Rows

Selection: TypeAlias = Array | None  # positions of rows, or all rows


@dataclass(frozen=True, eq=False)
class AdditiveTerms:
    """Designs are rebuilt when needed, which is cheaper than to keep or send them."""

    bases: Sequence[Basis]
    frame: Frame
    trace: bool = False  # whether df means trace(S)

    def __len__(self) -> int:
        return len(self.bases)

    def design(self, term: int, rows: Selection = None) -> Design:
        return self.bases[term].design(self.frame if rows is None else self.frame.take(rows))

    def candidates(
        self, rows: Selection, weights: Array, totals: Mapping[int, Array], nu: float
    ) -> Candidates:
        designs = [self.design(term, rows) for term in range(len(self))]
        for basis, design in zip(self.bases, designs, strict=True):
            if len(design) != len(weights):
                raise ValueError(
                    f"{basis.label} has {len(design)} rows, but the response has {len(weights)}."
                )
        smoothers = Smoothers(self.bases, designs, weights, self.trace)
        smoothers.constrain(totals, nu)
        return smoothers


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """A term per row of `transposed`. If that is sparse, `means` are still to be subtracted."""

    transposed: Array | sparse.csr_array
    means: Array
    inert: Array

    @classmethod
    def centred(
        cls, transposed: Array | sparse.csr_array, means: Array, inert: Array
    ) -> "LinearTerms":
        if isinstance(transposed, np.ndarray):  # subtracting first keeps the precision
            return cls(transposed - means[:, None], np.zeros(len(means)), inert)
        return cls(transposed, means, inert)

    def __len__(self) -> int:
        return len(self.means)

    def design(self, term: int, rows: Selection = None) -> Design:
        if isinstance(self.transposed, np.ndarray):
            column = self.transposed[term]
        else:
            column = self.transposed[[term]].toarray()[0] - self.means[term]
        return Design(Rows.dense((column if rows is None else column[rows])[:, None]))

    def candidates(
        self, rows: Selection, weights: Array, totals: Mapping[int, Array], nu: float
    ) -> Candidates:
        transposed = self.transposed
        if rows is not None and isinstance(transposed, np.ndarray):
            transposed = transposed.take(rows, axis=1)
        elif rows is not None:
            transposed = sparse.csr_array(transposed[:, rows]).sorted_indices()
        return Columns(transposed, self.means, self.inert, weights)


Terms: TypeAlias = AdditiveTerms | LinearTerms
