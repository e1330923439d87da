"""A plain factor with an intercept, solved level by level and not as a dense system."""

from dataclasses import dataclass

import numpy as np

from gamboost.arrays import Array
from gamboost.learners.learner import BaseFit, LeastSquares
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import Penalty
from gamboost.linalg.smoother import with_lambda
from gamboost.linalg.storage import SparseRows


@dataclass(eq=False)
class LevelMeans(LeastSquares):
    """`design` has an indicator per level. The coefficients are those of `contrasts`."""

    contrasts: Design

    @classmethod
    def of(cls, term: int, contrasts: Design, weights: Array, balance: float) -> "LevelMeans":
        rows = contrasts.storage  # each holds the intercept, and then its level's column
        assert isinstance(rows, SparseRows)
        codes = rows.columns[:, 1] * (rows.values[:, 1] != 0)
        design = Design(SparseRows(codes[:, None], rows.values[:, :1], rows.width))
        smoother = with_lambda(design.gram(weights), Penalty.ridge(rows.width), 0.0)
        return cls(term, design, weights, smoother, (0.0, smoother.df()), None, balance, contrasts)

    def coefficients(self, zeta: Array) -> Array:
        """The shortest that give the means of the levels with rows, as the dense system does."""
        means, present = self.smoother.factor * zeta, self.smoother.shrinkage > 0.5
        intercept = means[0] if present[0] else means.sum() / (present.sum() + 1)
        return np.append(intercept, (means - intercept)[1:] * present[1:])

    def fit(self, zeta: Array, gain: float) -> BaseFit:
        coef = self.coefficients(zeta)
        return BaseFit(self.term, coef, self.contrasts.dot(coef), gain)
