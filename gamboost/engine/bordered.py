"""A ridge term with many levels and a few other columns, solved in time linear in the levels.

With the few columns first, X'WX is [[A, B], [B', diag(d)]], and the levels can be eliminated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gamboost.families.minimise import minimise_scalar
from gamboost.learners.basis import Basis
from gamboost.learners.learner import BaseFit, Position
from gamboost.linalg.design import Design
from gamboost.linalg.native import Array
from gamboost.linalg.storage import Rows

LEAST_LEVELS = 200
_WIDEST_BORDER = 50


def is_wide_ridge(basis: Basis) -> bool:
    ridge = basis.width > LEAST_LEVELS and basis.penalty.matrix.ndim == 1
    return ridge and not basis.constraint and bool((basis.penalty.matrix == 1).all())


class _Gram(NamedTuple):
    a: Array
    b: Array
    d: Array

    def eliminated(self, lambda_: float) -> tuple[Array, Array, Array]:
        """r = 1/(d + λ), E = B diag(r), and the Schur complement A + λI − EB'."""
        r = np.divide(1, self.d + lambda_, np.zeros(len(self.d)), where=self.d + lambda_ > 0)
        e = self.b * r
        return r, e, self.a + lambda_ * np.eye(len(self.a)) - e @ self.b.T

    def df(self, lambda_: float, trace: bool) -> float:
        """The smoother's eigenvalues are those of I − λM, for M = (X'WX + λI)⁻¹."""
        if not lambda_:
            return len(self.a) + int(np.count_nonzero(self.d))
        r, e, schur = self.eliminated(lambda_)
        s, inverse = self.d * r, lambda_ * np.linalg.inv(schur)
        low_rank = inverse + inverse @ e @ e.T
        if trace:
            return float(s.sum() + len(schur) - low_rank.trace())
        squares = 2 * np.trace(inverse @ (e * (1 - s)) @ e.T) + np.trace(low_rank @ low_rank)
        return float(s @ (2 - s) + len(schur) - squares)


@dataclass(eq=False)
class Bordered:
    term: int
    strength: tuple[float, float]
    _design: Design
    _weights: Array
    _balance: float
    _border: Array  # a mask of the few columns
    _eliminated: tuple[Array, Array, Array]

    @classmethod
    def of(
        cls, term: int, basis: Basis, design: Design, weights: Array, trace: bool, balance: float
    ) -> "Bordered | None":
        """For a design without a transform. None if it has another form, or is singular."""
        rows = design.storage
        if not isinstance(rows, Rows) or (border := _border(rows)) is None:
            return None
        x = rows.to_sparse()
        product = sparse.csr_array(x.T @ sparse.diags_array(weights) @ x)
        top = product[np.flatnonzero(border)].toarray()
        gram, lambda_ = (
            _Gram(top[:, border], top[:, ~border], product.diagonal()[~border]),
            basis.lambda_,
        )
        if basis.df:
            if basis.df >= np.count_nonzero(gram.d):
                return None
            lambda_ = lambda_for(partial(gram.df, trace=trace), basis.df, gram.d.mean())
        eliminated = gram.eliminated(lambda_)
        sizes = np.sqrt(gram.a.diagonal() + lambda_)
        if not sizes.all() or np.linalg.eigvalsh(eliminated[2] / np.outer(sizes, sizes))[0] < 1e-8:
            return None
        strength = lambda_, gram.df(lambda_, trace)
        return cls(term, strength, design, weights, balance, border, eliminated)

    def best_fit(self, u: Array) -> BaseFit:
        (r, e, schur), border = self._eliminated, self._border
        sums = self._design.storage.crossprod(self._weights * u)
        coef = np.empty(len(sums))
        coef[border] = few = np.linalg.solve(schur, sums[border] - e @ sums[~border])
        coef[~border] = r * sums[~border] - few @ e
        gain = coef @ sums + self.strength[0] * coef @ coef
        return BaseFit(self.term, coef, self._design.dot(coef), self._balance * float(gain))

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        pass


def _border(rows: Rows) -> Array | None:
    """The columns of all entries of a row but one, if they are few and that one avoids them."""
    levels = int(np.ptp(rows.columns, axis=0).argmax())
    border = np.zeros(rows.width, bool)
    border[np.delete(rows.columns, levels, axis=1)] = True
    apart = not border[rows.columns[:, levels]].any()
    return border if apart and 0 < border.sum() <= _WIDEST_BORDER else None


def lambda_for(df_at: Callable[[float], float], df: float, guess: float) -> float:
    return float(np.exp(minimise_scalar(lambda x: df - df_at(np.exp(x)), np.log(guess), 1)))
