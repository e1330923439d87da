"""A spline or surface that is set up without an eigendecomposition, for weights that often change.

Let A = G + λK and CC' = G + 2λK. The fit β = A⁻¹X'Wu gains β'CC'β, so C'β serves as its scores.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from gamboost.learners.basis import Basis
from gamboost.learners.learner import LeastSquares
from gamboost.linalg.banded import lambda_for
from gamboost.linalg.blocks import independent_blocks
from gamboost.linalg.design import Design
from gamboost.linalg.native import Array
from gamboost.linalg.smoother import Smoother


@dataclass(eq=False)
class Banded(LeastSquares):
    """Its smoother's factor, A⁻¹C, leads to the scores, but not back from them."""

    root: Array  # C

    @staticmethod
    def may_suit(basis: Basis) -> bool:
        is_plain = basis.constraint is None and basis.to_user_units is None
        return is_plain and basis.kind == "smooth" and basis.penalty.matrix.ndim == 2

    @classmethod
    def of(
        cls, term: int, basis: Basis, design: Design, weights: Array,
        trace: bool, balance: float, guess: float,
    ) -> "Banded | None":  # fmt: skip
        """`guess` is one of λ, or 0. None if the general way is the safer or the quicker."""
        if basis.df is None or len(design) != len(weights):
            return None
        gram, penalty = np.ascontiguousarray(design.gram(weights)), basis.penalty.matrix
        if gram.ndim == 1 or len(independent_blocks(gram, penalty)) > 1:
            return None
        guess = guess or 30 * gram.trace() / penalty.trace()
        lambda_ = lambda_for(gram, penalty, basis.penalty.nullity, basis.df, trace, guess)
        if lambda_ is None:
            return None
        # Both are symmetric, and their transposes are in LAPACK's order.
        total = gram + (scaled := lambda_ * penalty)
        root, _ = lapack.dpotrf((total + scaled).T, lower=True, overwrite_a=True)
        _, factor, _ = lapack.dposv(total.T, root, lower=True, overwrite_a=True)
        smoother = Smoother(factor, np.ones(len(gram)), lambda_)
        return cls(term, design, weights, smoother, (lambda_, basis.df), None, balance, root)

    def coefficients(self, zeta: Array) -> Array:
        return blas.dtrsv(self.root, zeta, lower=True, trans=True)
