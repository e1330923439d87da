"""The centred factor of `bdecomp`, solved in time linear in its levels.

Its design is Z(I − 1s'), for indicators Z and the levels' shares s. With the levels' weights d and
their sum n, X'WX is diag(d) + U diag(−1, 1) U', where U = [d, ns − d] / √n. Woodbury's identity
then leaves a 2 × 2 system. The second column is 0 unless a fold has changed the weights.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gamboost.engine.bordered import lambda_for
from gamboost.learners.basis import Basis
from gamboost.learners.learner import BaseFit, Position
from gamboost.linalg.design import Design
from gamboost.linalg.native import Array
from gamboost.linalg.storage import Rows


class _Gram(NamedTuple):
    d: Array
    shares: Array

    def inverse(self, lambda_: float) -> tuple[Array, Array, Array]:
        """r, E and N with (X'WX + λI)⁻¹ = diag(r) − ENE'."""
        n, r = self.d.sum(), 1 / (self.d + lambda_)
        u = np.column_stack([self.d, n * self.shares - self.d]) / np.sqrt(n)
        e = u * r[:, None]
        core = u.T @ e + np.diag([-1.0, 1.0])
        core[0, 0] = -lambda_ * (self.d @ r) / n  # the same, without cancellation
        return r, e, np.linalg.inv(core)

    def df(self, lambda_: float, trace: bool) -> float:
        """The smoother's eigenvalues are those of diag(dr) + λENE'."""
        r, e, core = self.inverse(lambda_)
        s, low_rank = self.d * r, lambda_ * core @ (e.T @ e)
        total = s.sum() + low_rank.trace()
        if trace:
            return float(total)
        mixed = lambda_ * np.trace(core @ ((e.T * s) @ e))
        return float(2 * total - s @ s - 2 * mixed - np.trace(low_rank @ low_rank))


@dataclass(eq=False)
class CentredLevels:
    term: int
    strength: tuple[float, float]
    _indicators: Design
    _shares: Array
    _weights: Array
    _balance: float
    _inverse: tuple[Array, Array, Array]

    @classmethod
    def of(
        cls, term: int, basis: Basis, design: Design, weights: Array, trace: bool, balance: float
    ) -> "CentredLevels | None":
        """None if the design has another form, or if too few levels have rows."""
        if not basis.df or (shares := _shares(design)) is None:
            return None
        gram = _Gram(design.storage.gram(weights), shares)
        if basis.df >= np.count_nonzero(gram.d) - 1:
            return None
        lambda_ = lambda_for(partial(gram.df, trace=trace), basis.df, gram.d.mean())
        strength, indicators = (lambda_, gram.df(lambda_, trace)), Design(design.storage)
        return cls(term, strength, indicators, shares, weights, balance, gram.inverse(lambda_))

    def best_fit(self, u: Array) -> BaseFit:
        r, e, core = self._inverse
        sums = self._indicators.storage.crossprod(self._weights * u)
        sums = sums - self._shares * sums.sum()
        coef = r * sums - e @ (core @ (sums @ e))
        gain = coef @ sums + self.strength[0] * coef @ coef
        fitted = self._indicators.dot(coef - self._shares @ coef)
        return BaseFit(self.term, coef, fitted, self._balance * float(gain))

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        pass


def _shares(design: Design) -> Array | None:
    """s, if the design is Z(I − 1s')."""
    rows, transform = design.storage, design.transform
    if not isinstance(rows, Rows) or rows.values.shape[1] > 1 or (rows.values != 1).any():
        return None
    if transform is None or transform.shape != (rows.width, rows.width):
        return None
    shares = -np.append(transform[1, 0], transform[0, 1:])
    return shares if np.array_equal(transform, np.eye(rows.width) - shares) else None
