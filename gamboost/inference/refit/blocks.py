"""One term's columns in the refit: of one size, and such that its penalty is diagonal."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.effects.average_effect import column_means
from gamboost.fit.fit import Structure
from gamboost.fit.terms import design_of
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.signal import signal_of
from gamboost.learners.bmrf import Regions
from gamboost.linalg.blocks import LEAST_COLUMNS
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import Penalty, full
from gamboost.linalg.smoother import balanced_spectrum

ROUNDING = 1e-11
_FEW_LEVELS, _ROWS_PER_LEVEL = 12, 20
_DF_OF_SIGNAL = 5  # with fewer, the band of a weak signal covers too little


def is_penalised(basis: Basis, structure: Structure) -> bool:
    """The ridge on a slope or an ordinary factor only serves fair selection, and is dropped."""
    if basis.penalty.nullity == basis.width:
        return False
    if basis.kind == "smooth" or basis.random_groups:
        return True
    most = max(_FEW_LEVELS, structure.size / _ROWS_PER_LEVEL) * structure.outputs
    is_map = any(isinstance(leaf, Regions) for leaf in basis.encoder.leaves())
    return bool(basis.df or basis.lambda_) and (is_map or basis.width > most)


def least_bend(basis: Basis, classes: int) -> int:
    """The df that the penalised part keeps, so that a gentle bend is not taken for a line."""
    if signal_of(basis.encoder):  # only its constants are free, one for each coefficient function
        return _DF_OF_SIGNAL * max(basis.penalty.nullity, classes)
    return max(basis.penalty.nullity, (2 if basis.kind == "smooth" else 4) * classes)


def least_df(structure: Structure, term: int) -> int:
    """About what a term takes from the rows, beside the constant."""
    basis, classes = structure.terms[term], structure.outputs
    if not is_penalised(basis, structure):
        return max(basis.width - classes, classes)
    return max(basis.penalty.nullity - classes, 0) + least_bend(basis, classes)


@dataclass(frozen=True, eq=False)
class Block:
    """The term's coefficients are `vectors` · θ. The other arrays have an entry for each θ."""

    term: int
    basis: Basis
    design: Design
    vectors: Array
    means: Array  # which are taken from the columns, with a row for each class
    penalty: Array  # 0 for a free column
    squares: Array  # the columns' mean squares, which are 0 where no row says anything
    scale: float  # the λ of the basis's own penalty, over that of this one
    has_separate_levels: bool = False  # a column for each, and no row in two of them

    @classmethod
    def of(cls, problem: Problem, term: int) -> "Block":
        """Not yet centred. Its free columns are orthogonal, before and after centring."""
        basis, design = problem.structure.terms[term], design_of(problem.designs, term)
        shares = problem.weights / problem.weights.sum()
        gram = design.gram(problem.tiled(shares))
        has_penalty = is_penalised(basis, problem.structure)
        if has_penalty and _is_wide_ridge(basis, gram):
            factors, g, scale = balanced_spectrum(gram, basis.working_penalty)
            if g.max() < 1:
                means = column_means(design, shares).T * factors
                return cls(
                    term, basis, design, np.diag(factors), means, 1 - g, g, scale, len(means) == 1
                )
        gram = full(gram)
        if has_penalty:
            vectors, g, scale = _spectrum(basis, gram)
        else:
            vectors = np.diag(np.where(gram.diagonal() > 0, gram.diagonal(), 1) ** -0.5)
            g, scale = np.ones(basis.width), 0.0
        means, squares = column_means(design, shares).T, g * (scale > 0 or gram.diagonal() > 0)
        is_spare = np.zeros(len(g), bool)  # such as an intercept beside a column for every level
        if (is_free := squares == 1).any():
            free = vectors[:, is_free]
            values, rotation = np.linalg.eigh(free.T @ gram @ free)
            has_rows = values > ROUNDING
            free = free @ rotation / np.sqrt(np.where(has_rows, values, 1))
            free[:, has_rows] = free[:, has_rows] @ np.linalg.svd(means @ free[:, has_rows])[2].T
            vectors[:, is_free], squares[is_free] = free, has_rows
            is_spare[is_free] = ~has_rows & (basis.kind == "levels")
        return cls(term, basis, design, vectors, means @ vectors, 1 - g, squares, scale).without(
            is_spare
        )

    @property
    def width(self) -> int:
        return len(self.penalty)

    @property
    def is_free(self) -> Array:
        """A mask of the columns that only the rows determine."""
        return (self.penalty == 0) & (self.squares > 0)

    @property
    def is_constant(self) -> Array:
        return self.is_free & ((self.means**2).sum(axis=0) > 1 - ROUNDING)

    def centred(self) -> "Block":
        """Without the constant, which the predictor has anyway."""
        spreads = 1 - (self.means**2).sum(axis=0) * (self.is_free & ~self.is_constant)
        own = replace(self, vectors=self.vectors / spreads**0.5, means=self.means / spreads**0.5)
        return own.without(self.is_constant)

    def uncentred(self) -> "Block":
        return replace(self, means=0 * self.means)

    def rotated(self, rotation: Array) -> "Block":
        """With other combinations of its free columns."""
        vectors, means = self.vectors.copy(), self.means.copy()
        for values in vectors, means:
            values[:, self.is_free] = values[:, self.is_free] @ rotation
        return replace(self, vectors=vectors, means=means)

    def without(self, columns: Array) -> "Block":
        """Less a mask of columns. Those stay which a constraint may need."""
        if constraint := self.basis.constraint:
            sizes = np.abs(constraint.matrix).max() * np.abs(self.vectors).max(axis=0)
            columns = columns & (abs(constraint.matrix @ self.vectors) < 1e-6 * sizes).all(axis=0)
        return replace(
            self, vectors=self.vectors[:, ~columns], means=self.means[:, ~columns],
            penalty=self.penalty[~columns], squares=self.squares[~columns],
        )  # fmt: skip

    def on(self, rows: Array, columns: Array | slice = slice(None)) -> Array:
        """Classes × rows × columns."""
        stored = self.design.stored(self.vectors[:, columns])
        values = self.design.by_class(stored, rows, len(self.means))
        return values - self.means[:, None, columns]


def _is_wide_ridge(basis: Basis, gram: Array) -> bool:
    """Are there many levels, and is the penalty as diagonal as their cross-products?"""
    is_diagonal = gram.ndim == basis.working_penalty.matrix.ndim == 1
    return is_diagonal and len(gram) >= LEAST_COLUMNS and not basis.constraint


def _spectrum(basis: Basis, gram: Array) -> tuple[Array, Array, float]:
    """A condition at the ends of a curve is kept exactly, by leaving out what breaks it."""
    penalty = basis.working_penalty
    if not basis.constraint or basis.constraint.boundary is None:
        return balanced_spectrum(gram, penalty)
    allowed = scipy.linalg.null_space(basis.constraint.boundary)
    within = Penalty.given(allowed.T @ full(penalty.matrix) @ allowed)
    vectors, g, scale = balanced_spectrum(allowed.T @ gram @ allowed, within)
    return allowed @ vectors, g, scale
