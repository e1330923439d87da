"""A ridge term with many levels, whose system X'WX + λK has a form that is quick to solve."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gamboost.arrays import Array
from gamboost.engine.solvers.bordered import Bordered, border_of
from gamboost.engine.solvers.centred_levels import CentredLevels, shares_of
from gamboost.learners.basis.basis import Basis
from gamboost.learners.learner import BaseFit, Position
from gamboost.linalg.design import Design
from gamboost.linalg.minimise import minimise_scalar

LEAST_LEVELS = 200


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
            border_of(design, basis.penalty.matrix) is not None or shares_of(design) is not None
        )

    @classmethod
    def of(
        cls, term: int, basis: Basis, design: Design, weights: Array, trace: bool, balance: float
    ) -> "WideRidge | None":
        """None if the design has no such form, or if the system is singular."""
        penalty = basis.penalty.matrix
        if not (
            system := Bordered.of(design, weights, penalty) or CentredLevels.of(design, weights)
        ):
            return None
        lambda_ = basis.lambda_
        if df := basis.df:
            if df >= system.most_df:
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
