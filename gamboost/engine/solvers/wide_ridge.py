"""A ridge term with many levels, whose system X'WX + λK is solved in time linear in them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gamboost.arrays import Array
from gamboost.learners.basis.basis import Basis
from gamboost.learners.learner import BaseFit, Position
from gamboost.linalg.design import Design
from gamboost.linalg.minimise import minimise_scalar
from gamboost.linalg.storage import SparseRows

_WIDEST_BORDER = 50
LEAST_LEVELS = 200


@dataclass(frozen=True, eq=False)
class Bordered:
    """Many levels and a few other columns.

    With those first, X'WX is [[A, B], [B', diag(d)]], and the levels can be eliminated.
    """

    design: Design
    border: Array  # a mask of the few columns
    a: Array
    b: Array
    d: Array
    k: Array  # the few columns' penalty. That of the levels is I.

    @classmethod
    def of(cls, design: Design, border: Array, weights: Array, penalty: Array) -> "Bordered":
        x = design.storage.to_sparse()
        gram = sparse.csr_array(x.T @ sparse.diags_array(weights) @ x)
        top = gram[np.flatnonzero(border)].toarray()
        d, k = gram.diagonal()[~border], np.diag(penalty[border])
        return cls(design, border, top[:, border], top[:, ~border], d, k)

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


def _border(design: Design, penalty: Array) -> Array | None:
    """A mask of the few columns, if each row has one entry beside them, with the penalty 1."""
    if design.transform is not None or not isinstance(rows := design.storage, SparseRows):
        return None
    levels = int(np.ptp(rows.columns, axis=0).argmax())
    border = np.zeros(rows.width, bool)
    border[np.delete(rows.columns, levels, axis=1)] = True
    apart = not border[rows.columns[:, levels]].any()
    is_narrow = 0 < border.sum() <= _WIDEST_BORDER
    return border if apart and is_narrow and (penalty[~border] == 1).all() else None


@dataclass(frozen=True, eq=False)
class CentredLevels:
    """The centred factor of `bdecomp`.

    Its design is Z(I − 1s'), for indicators Z and the levels' shares s. With the levels' weights d
    and their sum n, X'WX is diag(d) + U diag(−1, 1) U', where U = [d, ns − d] / √n. Woodbury's
    identity then leaves a 2 × 2 system. The second column is 0 unless a fold changed the weights.
    """

    indicators: Design
    shares: Array
    d: Array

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


def _shares(design: Design) -> Array | None:
    """Returns s, if the design is Z(I − 1s')."""
    rows, transform = design.storage, design.transform
    if not isinstance(rows, SparseRows) or rows.values.shape[1] > 1 or (rows.values != 1).any():
        return None
    if transform is None or transform.shape != (rows.width, rows.width):
        return None
    shares = -np.append(transform[1, 0], transform[0, 1:])
    return shares if np.array_equal(transform, np.eye(rows.width) - shares) else None


@dataclass(eq=False)
class WideRidge:
    term: int
    strength: tuple[float, float]
    design: Design
    weights: Array
    penalty: Array  # its diagonal
    _system: Bordered | CentredLevels
    _balance: float
    _solve: Callable[[Array], tuple[Array, Array]]  # from Wu to coefficients and fitted values

    @staticmethod
    def may_suit(basis: Basis) -> bool:
        if basis.width <= LEAST_LEVELS or basis.penalty.matrix.ndim > 1 or basis.constraint:
            return False
        return basis.penalty_as_fitted or bool((basis.penalty.matrix == 1).all())

    @classmethod
    def suits(cls, basis: Basis, design: Design) -> bool:
        return cls.may_suit(basis) and (
            _border(design, basis.penalty.matrix) is not None or _shares(design) is not None
        )

    @classmethod
    def of(
        cls, term: int, basis: Basis, design: Design, weights: Array, trace: bool, balance: float
    ) -> "WideRidge | None":
        """None if the design has no such form, or if the system is singular."""
        penalty = basis.penalty.matrix
        system: Bordered | CentredLevels
        if (border := _border(design, penalty)) is not None:
            system = Bordered.of(design, border, weights, penalty)
        elif (shares := _shares(design)) is not None:
            system = CentredLevels(Design(design.storage), shares, design.storage.gram(weights))
        else:
            return None
        lambda_ = basis.lambda_
        if df := basis.df:
            if df >= np.count_nonzero(system.d) - isinstance(system, CentredLevels):  # the most
                return None
            start = np.log(system.d.mean())
            root = minimise_scalar(lambda x: df - system.df(np.exp(x), trace), start, 1)
            lambda_ = float(np.exp(root))
        if (solve := system.solver(lambda_)) is None:
            return None
        strength = lambda_, system.df(lambda_, trace)
        return cls(term, strength, design, weights, penalty, system, balance, solve)

    def root(self) -> sparse.csr_array | None:
        """A sparse F', with FF' = (X'WX + λK)⁻¹. None if the system has no such root."""
        lambda_, _ = self.strength
        if isinstance(self._system, Bordered) and lambda_:
            return self._system.root(lambda_)
        return None

    def best_fit(self, u: Array) -> BaseFit:
        weighted = self.weights * u
        coef, fitted = self._solve(weighted)
        gain = fitted @ weighted + self.strength[0] * (self.penalty * coef) @ coef
        return BaseFit(self.term, coef, fitted, self._balance * float(gain))

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        pass
