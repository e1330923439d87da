"""A ridge term with many levels and a few other columns, solved in time linear in the levels.

With the few columns first, X'WX is [[A, B], [B', diag(d)]], and the levels can be eliminated.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gamboost.arrays import Array
from gamboost.linalg.design import Design
from gamboost.linalg.storage import SparseRows

_WIDEST_BORDER = 50


@dataclass(frozen=True, eq=False)
class Bordered:
    design: Design
    border: Array  # a mask of the few columns
    a: Array
    b: Array
    d: Array
    k: Array  # the few columns' penalty. That of the levels is I.

    @classmethod
    def of(cls, design: Design, weights: Array, penalty: Array) -> "Bordered | None":
        """None if the design has another form."""
        if (border := border_of(design, penalty)) is None:
            return None
        x = design.storage.to_sparse()
        gram = sparse.csr_array(x.T @ sparse.diags_array(weights) @ x)
        top = gram[np.flatnonzero(border)].toarray()
        d, k = gram.diagonal()[~border], np.diag(penalty[border])
        return cls(design, border, top[:, border], top[:, ~border], d, k)

    @property
    def most_df(self) -> int:
        return int(np.count_nonzero(self.d))

    def eliminated(self, lambda_: float) -> tuple[Array, Array, Array]:
        """Returns r = 1/(d + λ), E = B diag(r), and the Schur complement A + λk − EB'."""
        r = np.divide(1, self.d + lambda_, np.zeros(len(self.d)), where=self.d + lambda_ > 0)
        e = self.b * r
        return r, e, self.a + lambda_ * self.k - e @ self.b.T

    def df(self, lambda_: float, trace: bool) -> float:
        """The df at λ. The smoother's eigenvalues are those of I − λMK, for M = (X'WX + λK)⁻¹."""
        if not lambda_:
            return len(self.a) + int(np.count_nonzero(self.d))
        r, e, schur = self.eliminated(lambda_)
        s, inverse = self.d * r, lambda_ * np.linalg.inv(schur)
        low_rank = inverse @ (self.k + e @ e.T)
        if trace:
            return float(s.sum() + len(schur) - low_rank.trace())
        squares = 2 * np.trace(inverse @ (e * (1 - s)) @ e.T) + np.trace(low_rank @ low_rank)
        return float(s @ (2 - s) + len(schur) - squares)

    def solver(self, lambda_: float) -> Callable[[Array], tuple[Array, Array]] | None:
        """A function from Wu to coefficients and fitted values. None if it is singular."""
        (r, e, schur), border = self.eliminated(lambda_), self.border
        sizes = np.sqrt(self.a.diagonal() + lambda_ * self.k.diagonal())
        if not sizes.all() or np.linalg.eigvalsh(schur / np.outer(sizes, sizes))[0] < 1e-8:
            return None

        def solve(weighted: Array) -> tuple[Array, Array]:
            sums = self.design.storage.crossprod(weighted)
            coef = np.empty(len(sums))
            coef[border] = few = np.linalg.solve(schur, sums[border] - e @ sums[~border])
            coef[~border] = r * sums[~border] - few @ e
            return coef, self.design.dot(coef)

        return solve

    def root(self, lambda_: float) -> sparse.csr_array:
        """A sparse F', with FF' = (X'WX + λK)⁻¹."""
        (r, e, schur), border = self.eliminated(lambda_), self.border
        few = np.linalg.solve(np.linalg.cholesky(schur), np.hstack([np.eye(len(e)), -e]))
        levels = sparse.diags_array(np.sqrt(r), offsets=len(e), shape=(len(r), len(border)))
        places = np.argsort(np.argsort(~border, kind="stable"))  # with the few columns first
        return sparse.csr_array(sparse.vstack([sparse.csr_array(few), levels]))[:, places]


def border_of(design: Design, penalty: Array) -> Array | None:
    """A mask of the few columns, if each row has one entry beside them, with the penalty 1."""
    if design.transform is not None or not isinstance(rows := design.storage, SparseRows):
        return None
    levels = int(np.ptp(rows.columns, axis=0).argmax())
    border = np.zeros(rows.width, bool)
    border[np.delete(rows.columns, levels, axis=1)] = True
    apart = not border[rows.columns[:, levels]].any()
    is_narrow = 0 < border.sum() <= _WIDEST_BORDER
    return border if apart and is_narrow and (penalty[~border] == 1).all() else None
