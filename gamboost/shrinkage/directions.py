"""A term's coefficients as uncorrelated directions, from the smoothest to the roughest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gamboost.arrays import Array
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import BSplines, ByLevel, Indicators
from gamboost.linalg.cone import Cone
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import Penalty, apply, differences, full
from gamboost.linalg.smoother import balanced_spectrum, least_squares
from gamboost.linalg.storage import Grid

_MOST_COLUMNS = 2000  # of a term that is decomposed
_MANY_LEVELS = 200  # from which indicators stay as they are, since they are uncorrelated already
_NEGLIGIBLE = 1e-10
_FREE = 1e300  # the prior variance of a direction without a penalty
_POWERS, _DOUBLED = (0.7, 1.0, 1.7), (1.0, 2.0, 3.0)
_NEIGHBOURS = np.array([1, 2, 3, 4, 3, 2, 1]) / 16


@dataclass(frozen=True, eq=False)
class Directions:
    """β = Fζ, with F'GF = I. The first `constants` entries of ζ are never shrunken.

    The next `leading` ones, such as a slope, have the prior variance 1, and the rest `variances`.
    """

    design: Design
    gram: Array  # G, or only its diagonal. With many classes it is sparse.
    factor: Array  # F, likewise
    constants: int
    leading: int
    variances: Array
    powers: tuple[float, ...] = ()  # of those variances, for curves from rough to smooth
    constraint: Array | None = None

    @classmethod
    def of(
        cls, basis: Basis, design: Design, weights: Array, ones: Array, total: float
    ) -> "Directions":
        """`ones` is each class's constant times the metric. `total` sums their squares."""
        gram, penalty = design.gram(weights), _penalty(basis, design, weights)
        if gram.ndim == 1 and len(gram) > _MANY_LEVELS and _is_ridge_on_levels(basis):
            factor = (gram > 0) / np.sqrt(np.where(gram > 0, gram, 1))
            return cls(design, gram, factor, 0, 0, gram / (gram.max() or 1))
        factor, variances = _whitened(full(gram), penalty)
        along = factor.T @ np.transpose([design.crossprod(row) for row in ones])
        return cls._of(basis, design, gram, *_constants_first(factor, variances, along, total))

    @classmethod
    def by_class(cls, basis: Basis, design: Design, one: Basis, weights: Array) -> "Directions":
        """As `of` for a term that is a copy of `one` for each class, and so falls into blocks."""
        assert isinstance(design.storage, Grid)
        single = Design(design.storage.first, one.transform)
        penalty = _penalty(one, single, weights)
        grams, factors, priors = [], [], []
        for own in weights.reshape(len(design.storage.second), -1):
            grams.append(gram := full(single.gram(own)))
            factor, variances = _whitened(gram, penalty)
            along = factor.T @ single.crossprod(own)[:, None]
            factor, variances, constants = _constants_first(factor, variances, along, own.sum())
            factors.append(factor)
            free = factor.shape[1] - constants - len(variances)
            priors += [np.inf] * constants + [_FREE] * free + variances.tolist()
        order = np.argsort(np.negative(priors), kind="stable")
        ranked, factor = np.take(priors, order), _block_diagonal(factors)[:, order]
        constants = int(np.isinf(ranked).sum())
        return cls._of(
            basis, design, _block_diagonal(grams), factor, ranked[ranked < _FREE], constants
        )

    @classmethod
    def _of(
        cls,
        basis: Basis,
        design: Design,
        gram: Array,
        factor: Array,
        variances: Array,
        constants: int,
    ) -> "Directions":
        leading, powers = factor.shape[1] - constants - len(variances), _POWERS
        if basis.kind == "smooth" and len(variances) and not leading:
            # Such a penalty is usually on first differences, so its variances fall half as fast.
            leading, powers = np.count_nonzero(variances > 0.7 * variances[0]), _DOUBLED
            variances = variances[leading:]
        is_curve = bool(leading and len(variances))
        return cls(
            design, gram, factor, constants, int(leading), variances / variances.max(initial=1e-99),
            powers if is_curve else (), basis.constraint.matrix if basis.constraint else None,
        )  # fmt: skip

    def scores(self, weighted: Array) -> Array:
        return apply(self._transposed, self.design.crossprod(weighted))

    def squares(self, rows: Array, values: Array) -> Array:
        """For each direction, the sum of what some rows add to its score, squared."""
        if self.factor.ndim == 1:
            return self.factor**2 * self.design.take(rows).gram(values**2)
        return values**2 @ self.design.times(self._stored, rows) ** 2

    def whole(self, weights: Array) -> Array:
        gram = Design(self.design.storage, self.design.transform).gram(weights)
        if self.factor.ndim == 1:
            return self.factor**2 * gram
        return np.einsum("ij,ij->j", self.factor, apply(gram, self.factor))

    @cached_property
    def _transposed(self) -> Array:
        return self.factor.T

    @cached_property
    def _stored(self) -> Array:
        return self.design.stored(self.factor)

    def coordinates(self, coef: Array) -> Array:
        return apply(self._transposed, apply(self.gram, coef))

    def shrunken(self, z: Array, shrinkage: Array) -> Array:
        """The coefficients of `shrinkage` times z, or the nearest that the constraint allows."""
        roots = np.sqrt(np.append(np.ones(self.constants), shrinkage))
        z = roots * z
        if self.constraint is not None:
            z = Cone(self.constraint @ self.factor * roots).project(z)
        return apply(self.factor, roots * z)


def can_shrink(basis: Basis) -> bool:
    """Trees have no directions, and very wide terms too many. Flat ends need their own penalty."""
    if basis.kind == "tree" or (basis.constraint and basis.constraint.boundary is not None):
        return False
    return basis.width <= _MOST_COLUMNS or _is_ridge_on_levels(basis)


def _is_ridge_on_levels(basis: Basis) -> bool:
    is_plain = basis.transform is None and basis.constraint is None
    has_one_effect = isinstance(basis.encoder, ByLevel) and basis.encoder.width == 1
    is_on_levels = has_one_effect or isinstance(basis.encoder, Indicators)
    return is_on_levels and is_plain and basis.penalty.matrix.ndim == 1


def _penalty(basis: Basis, design: Design, weights: Array) -> Penalty | None:
    """The term's own, if it uses one. A plain curve gets more freedom where its rows are dense."""
    if not (basis.df or basis.lambda_) or basis.penalty.nullity == basis.width:
        return None
    order, spline = basis.penalty.nullity, getattr(basis.encoder, "spline", None)
    is_plain = isinstance(basis.encoder, BSplines) and basis.transform is None
    if not (is_plain and spline and not spline.cyclic and order == 2):
        return basis.working_penalty
    density = np.pad(design.crossprod(weights)[1:-1] / weights.sum(), 3, "edge")
    density = np.convolve(density, _NEIGHBOURS, "valid") + 0.03 / basis.width
    roughness = differences(basis.width, order) / density[:, None]
    return Penalty(roughness.T @ roughness, order)


def _whitened(gram: Array, penalty: Penalty | None) -> tuple[Array, Array]:
    """F, and the falling prior variances of its last columns. The others are not penalised."""
    if penalty is None:
        factor, kept, _ = least_squares(gram, np.ones(len(gram)))
        return factor[:, kept > 0], np.zeros(0)
    vectors, g, scale = balanced_spectrum(gram, penalty)
    kept = np.flatnonzero(g > _NEGLIGIBLE)[::-1]
    penalised = g[kept][g[kept] < 1]
    return vectors[:, kept] / np.sqrt(g[kept]), scale * penalised / (1 - penalised)


def _block_diagonal(blocks: Sequence[Array]) -> Any:
    """Of blocks with equally many rows. It does all that `Directions` asks of an array."""
    columns, size = np.vstack([block.T for block in blocks]), len(blocks[0])
    firsts = np.repeat(size * np.arange(len(blocks)), [block.shape[1] for block in blocks])
    rows, starts = np.add.outer(firsts, range(size)), size * np.arange(len(columns) + 1)
    shape = size * len(blocks), len(columns)
    return sparse.csc_array((columns.ravel(), rows.ravel(), starts), shape)


def _constants_first(
    factor: Array, variances: Array, along: Array, total: float
) -> tuple[Array, Array, int]:
    """The directions, turned so that the first are the constants, if the term has them.

    `along` holds the constants' coordinates, whose squares must then sum to their `total`.
    """
    count = along.shape[1]
    among = factor.shape[1] - len(variances) or len(variances)  # the free ones, or else all
    if among < count or (along[:among] ** 2).sum() < (1 - 1e-6) * total:
        return factor, variances, 0
    rotation = np.linalg.svd(along[:among])[0]
    if among == len(variances) == factor.shape[1]:
        others = rotation[:, count:]
        variances, turn = np.linalg.eigh(others.T * variances @ others)
        rotation[:, count:], variances = others @ turn[:, ::-1], variances[::-1].clip(0)
    return np.hstack([factor[:, :among] @ rotation, factor[:, among:]]), variances, count
