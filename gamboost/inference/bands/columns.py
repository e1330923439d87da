"""The refit's columns: centred, of one size, and such that each penalty is diagonal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import marginal_loss
from gamboost.effects.average_effect import column_means
from gamboost.fit.fit import Fit
from gamboost.fit.terms import design_of
from gamboost.learners.basis.basis import Basis
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import Penalty, full
from gamboost.linalg.smoother import balanced_spectrum, solve_ratio

_CELLS = 2**22  # of the columns that are held at a time
_LEAST_DF = 4
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Block:
    """One term. A shift δ adds `vectors` · δ to its coefficients."""

    term: int
    vectors: Array
    means: Array  # of its columns, for each class
    penalty: Array  # the diagonal, which is 0 for a free column
    boosted: Array  # where the penalised coefficients stand before the shift
    largest: float  # the λ that leaves the term its least df
    is_random: bool = False  # so that it keeps that λ, which stands for its variance


def is_penalised(basis: Basis, classes: int) -> bool:
    """The ridge on a slope or a small factor only serves fair selection, and is dropped."""
    if basis.penalty.nullity == basis.width:
        return False
    is_wide = bool(basis.df or basis.lambda_) and basis.width > _LEAST_DF * classes
    return basis.kind == "smooth" or bool(basis.random_groups) or is_wide


def least_df(basis: Basis, classes: int) -> int:
    """4 for a curve, so that a gentle bend is not taken for a line. A surface gets 8."""
    if not is_penalised(basis, classes):
        return basis.width
    free = basis.penalty.nullity
    return max(free + max(free, 2 * classes), _LEAST_DF * classes * (basis.kind != "smooth"))


class RefitColumns:
    """The terms' columns, then a constant for each *layer*: a predictor, or a class's."""

    def __init__(self, fit: Fit, problem: Problem, terms: Sequence[int], h: Array) -> None:
        """`h` holds the rows' weights times their information, for each layer."""
        structure, family = fit.structure, fit.structure.family
        self.layers, self.size = h.shape
        self._classes, self._structure = structure.outputs, structure
        self._designs = [design_of(problem.designs, term) for term in terms]
        shares = problem.weights / problem.weights.sum()
        self.blocks = [
            _block(fit, term, design, h[self.layers_of(term)], shares)
            for term, design in zip(terms, self._designs, strict=True)
        ]
        self._stored = [
            x.stored(b.vectors) for x, b in zip(self._designs, self.blocks, strict=True)
        ]
        edges = [0, *accumulate(len(block.penalty) for block in self.blocks)]
        self.spans, self.width = [slice(*x) for x in pairwise(edges)], edges[-1] + self.layers
        totals = np.maximum(h.sum(axis=1), 1e-300)
        # The baseline hazard, or the thresholds, may stand in the constant's place.
        self.constants = totals**-0.5 * (family.has_constant)
        self.penalty = np.concatenate([*(x.penalty for x in self.blocks), np.zeros(self.layers)])
        self.boosted = np.concatenate([*(x.boosted for x in self.blocks), np.zeros(self.layers)])
        self.weak_prior = self._weak_prior(totals) * (self.penalty == 0)
        self.correction = np.zeros(self.width)
        if fit.spreads and not family.is_gaussian:
            self._correct(marginal_loss(problem, fit.path.end).marginal.mode.correction)

    def _correct(self, by_row: Array) -> None:
        """What Laplace's approximation takes from the scores of all but the random effects.

        Without it the refit would be their joint mode, whose slopes are too flat.
        """
        totals = by_row.sum(axis=1)
        self.correction[-self.layers :] = self.constants * totals
        for block, design, span in zip(self.blocks, self._designs, self.spans, strict=True):
            own = self.layers_of(block.term)
            sums = 0.0 if block.is_random else design.crossprod(by_row[own].ravel()) @ block.vectors
            self.correction[span] = sums - totals[own] @ block.means

    def _weak_prior(self, totals: Array) -> Array:
        """A standard deviation of 2.5 on a log or logit scale keeps separated classes finite."""
        family, each = self._structure.family, np.zeros(self.width)
        on_link = [bool(family.link_scale_of(k // self._classes)) for k in range(self.layers)]
        each[-self.layers :] = by_layer = np.where(on_link, 1 / (2.5**2 * totals), 0)
        for block, span in zip(self.blocks, self.spans, strict=True):
            each[span] = by_layer[self.layers_of(block.term)].min()
        return np.maximum(each, 1e-9)

    def layers_of(self, term: int) -> slice:
        first = self._structure.parameter_of(term)
        return slice(first, first + self._classes)

    def chunks(self) -> Iterator[tuple[Array, Array]]:
        """Some rows at a time, with their columns as layers × rows × width."""
        for rows in in_chunks(self.size, self.layers * self.width):
            x = np.zeros((self.layers, len(rows), self.width))
            x[:, :, -self.layers :] = np.diag(self.constants)[:, None]
            for j, (block, span) in enumerate(zip(self.blocks, self.spans, strict=True)):
                x[self.layers_of(block.term), :, span] = self.of_block(j, rows)
            yield rows, x

    def of_block(self, j: int, rows: Array) -> Array:
        values = by_class(self._designs[j], self._stored[j], rows, self._classes)
        return values - self.blocks[j].means[:, None]

    def times(self, shift: Array) -> Array:
        """What a shift adds to each layer."""
        f = np.repeat((self.constants * shift[-self.layers :])[:, None], self.size, axis=1)
        for block, design, span in zip(self.blocks, self._designs, self.spans, strict=True):
            own = design.dot(block.vectors @ shift[span]).reshape(self._classes, -1)
            f[self.layers_of(block.term)] += own - (block.means @ shift[span])[:, None]
        return f


def in_chunks(size: int, width: int) -> list[Array]:
    return np.array_split(np.arange(size), -(-size * width // _CELLS) or 1)


def by_class(design: Design, stored: Array, rows: Array, classes: int) -> Array:
    """Some rows of a design's product with a matrix, as classes × rows × columns."""
    places = np.add.outer(len(design) // classes * np.arange(classes), rows).ravel()
    return design.times(stored, places).reshape(classes, len(rows), stored.shape[1])


def _penalty(fit: Fit, term: int) -> Penalty:
    """That of a random term is the inverse of its covariance, in units of the dispersion."""
    basis, classes = fit.structure.terms[term], fit.structure.outputs
    if term not in fit.spreads:
        return basis.working_penalty
    covariance = fit.spreads[term].covariance / fit.path.end.dispersion
    precision = np.linalg.inv(covariance + 1e-6 * np.diag(covariance.diagonal()))
    width = len(precision) // classes
    blocks = precision.reshape(classes, width, classes, width)
    whole = np.einsum("aibj,lm->alibmj", blocks, np.eye(basis.width // len(precision)))
    return Penalty(whole.reshape(basis.width, -1), 0)


def _block(fit: Fit, term: int, design: Design, h: Array, shares: Array) -> Block:
    basis, gram, classes = fit.structure.terms[term], full(design.gram(h.ravel())), len(h)
    if is_penalised(basis, classes):
        matrix = full((penalty := _penalty(fit, term)).matrix)
        vectors, g, scale = balanced_spectrum(gram, penalty)
        boosted = vectors.T @ ((gram + scale * matrix) @ fit.coefficients(term))
        free, rank = np.count_nonzero(g == 1), np.count_nonzero(g > _ROUNDING)
        df = min(least_df(basis, classes), free + 0.75 * (rank - free))
        largest = solve_ratio(g, df, False) if rank > free else 1.0
        largest = 1 / scale if term in fit.spreads else largest
    else:
        vectors = np.diag(np.where(gram.diagonal() > 0, gram.diagonal(), 1) ** -0.5)
        g, boosted, largest = np.ones(basis.width), np.zeros(basis.width), 1.0
    if (g == 1).any():
        vectors[:, g == 1] = _whitened(vectors[:, g == 1], gram, design, h)
    means = column_means(design, shares).T @ vectors
    return Block(term, vectors, means, 1 - g, boosted, largest, term in fit.spreads)


def _whitened(vectors: Array, gram: Array, design: Design, h: Array) -> Array:
    """So that the centred columns are orthogonal and of size 1, but for those that vanish."""
    centred = vectors.T @ gram @ vectors
    for k, own in enumerate(h):
        sums = column_means(design, own)[:, k] @ vectors
        centred -= np.outer(sums, sums) / (own.sum() or 1)
    values, rotation = np.linalg.eigh(centred)
    return vectors @ rotation / np.sqrt(np.where(values > _ROUNDING, values, 1))
