"""The centred factor of `bdecomp`, solved in time linear in its levels.

Its design is Z(I − 1s'), for indicators Z and the levels' shares s. With the levels' weights d and
their sum n, X'WX is diag(d) + U diag(−1, 1) U', where U = [d, ns − d] / √n. Woodbury's identity
then leaves a 2 × 2 system. The second column is 0 unless a fold has changed the weights.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gamboost.arrays import Array
from gamboost.linalg.design import Design
from gamboost.linalg.storage import SparseRows


@dataclass(frozen=True, eq=False)
class CentredLevels:
    indicators: Design
    shares: Array
    d: Array

    @classmethod
    def of(cls, design: Design, weights: Array) -> "CentredLevels | None":
        """None if the design has another form."""
        if (shares := shares_of(design)) is None:
            return None
        return cls(Design(design.storage), shares, design.storage.gram(weights))

    @property
    def most_df(self) -> int:
        return int(np.count_nonzero(self.d)) - 1

    def inverse(self, lambda_: float) -> tuple[Array, Array, Array]:
        """Returns r, E and N with (X'WX + λI)⁻¹ = diag(r) − ENE'."""
        n, r = self.d.sum(), 1 / (self.d + lambda_)
        u = np.column_stack([self.d, n * self.shares - self.d]) / np.sqrt(n)
        e = u * r[:, None]
        core = u.T @ e + np.diag([-1.0, 1.0])
        core[0, 0] = -lambda_ * (self.d @ r) / n  # the same, without cancellation
        return r, e, np.linalg.inv(core)

    def df(self, lambda_: float, trace: bool) -> float:
        """The df at λ. The smoother's eigenvalues are those of diag(dr) + λENE'."""
        r, e, core = self.inverse(lambda_)
        s, low_rank = self.d * r, lambda_ * core @ (e.T @ e)
        total = s.sum() + low_rank.trace()
        if trace:
            return float(total)
        mixed = lambda_ * np.trace(core @ ((e.T * s) @ e))
        return float(2 * total - s @ s - 2 * mixed - np.trace(low_rank @ low_rank))

    def solver(self, lambda_: float) -> Callable[[Array], tuple[Array, Array]] | None:
        """As that of `Bordered`. Without a penalty the system is singular."""
        if not lambda_:
            return None
        r, e, core = self.inverse(lambda_)

        def solve(weighted: Array) -> tuple[Array, Array]:
            sums = self.indicators.storage.crossprod(weighted)
            sums = sums - self.shares * sums.sum()
            coef = r * sums - e @ (core @ (sums @ e))
            return coef, self.indicators.dot(coef - self.shares @ coef)

        return solve


def shares_of(design: Design) -> Array | None:
    """Returns s, if the design is Z(I − 1s')."""
    rows, transform = design.storage, design.transform
    if not isinstance(rows, SparseRows) or rows.values.shape[1] > 1 or (rows.values != 1).any():
        return None
    if transform is None or transform.shape != (rows.width, rows.width):
        return None
    shares = -np.append(transform[1, 0], transform[0, 1:])
    return shares if np.array_equal(transform, np.eye(rows.width) - shares) else None
