"""The log-likelihood to second order: its penalised maximum for given λ, and the λ to try next."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import has_own_loss, known_dispersion
from gamboost.families.likelihood import expected, scores
from gamboost.inference.refit.blocks import ROUNDING, least_bend
from gamboost.inference.refit.information import information
from gamboost.inference.refit.likelihood import Likelihood, MarginalLikelihood, Profiled
from gamboost.inference.refit.root import Root, RootWithLevels
from gamboost.inference.refit.smoothed import SmoothedLoss
from gamboost.linalg.smoother import solve_ratio

_LEAP = 5.0  # the longest step on a log or logit scale, where a likelihood may level off
_SETTLED = 0.02  # the change of a term's df that no longer moves a band
_STIFF = 0.02  # the df of a column below which it hardly bears on the others
_MANY_COLUMNS = 400  # from which the factorisation takes much of the time


class Solution(NamedTuple):
    """Of the quadratic model, for given λ. Vectors and matrices end with any nuisance."""

    unconstrained: Array  # θ, as it would be without the constraints
    step: Array
    factor: Root
    weights: Array  # the diagonal of all penalties
    dfs: Array  # of each column
    dispersion: float
    lambdas: Array
    following: Array  # the λ to try next
    is_settled: bool
    is_rough: bool

    @property
    def root(self) -> Array:
        """R, with RR' the inverse of the penalised information."""
        return self.factor.matrix


class Quadratic:
    """The log-likelihood to second order, at θ."""

    def __init__(
        self, profiled: Profiled, theta: Array, prior: Array, added: Array | float, observed: bool,
        is_rough: bool,
    ) -> None:  # fmt: skip
        self.profiled, self._theta, self._prior, self._added = profiled, theta, prior, added
        self._columns, self._likelihood = profiled.columns, profiled.likelihood
        self.information = information(
            profiled, self._likelihood.scores + added, observed, is_rough
        )
        family = self._likelihood.loss.family
        self.is_exact = family.is_gaussian and not has_own_loss(family)
        self.largest = np.array([self._largest(j) for j in range(len(self._columns.blocks))])

    def at(self, profiled: Profiled, theta: Array, added: Array | float) -> Self:
        """With the same matrix, and the scores at another θ nearby."""
        if profiled is self.profiled:
            return self
        found, score = copy(self), self.information.score.copy()
        score[: len(theta)] = self._columns.products.crossprod(profiled.likelihood.scores + added)
        found.profiled, found._likelihood = profiled, profiled.likelihood
        found._theta, found._added = theta, added
        found.information = self.information._replace(score=score)
        return found

    def _largest(self, j: int) -> float:
        """The λ that leaves a term its least df."""
        block, span = self._columns.blocks[j], self._columns.spans[j]
        bends = (block.penalty > 0) & (block.squares > ROUNDING)
        sizes = np.maximum(self.information.matrix.diagonal()[span][bends], 0)
        if not sizes.any():
            return 1.0
        unit = sizes.sum() / block.squares[bends].sum()
        df = min(
            self._columns.bend_share * least_bend(block.basis, len(block.means)), 0.75 * len(sizes)
        )
        return float(unit * solve_ratio(sizes / (sizes + unit * block.penalty[bends]), df, False))

    def weights(self, lambdas: Array) -> Array:
        columns = self._columns
        return columns.penalty * np.append(lambdas, 0)[columns.block] + self._prior

    def gradient(self, weights: Array) -> Array:
        gradient = self.information.score.copy()
        gradient[: len(weights)] -= weights * self._theta
        return gradient

    def length(self, found: Solution) -> float:
        """The step's square, in standard errors times the dispersion."""
        own = slice(self._columns.width)
        return float(found.step[own] @ self.gradient(found.weights)[own])

    def is_near(self, found: Solution, tolerance: float) -> bool:
        """Does the step end at the maximum itself, or is it that short?"""
        return self.is_exact or self.length(found) <= tolerance * found.dispersion

    def solved(
        self, lambdas: Array, least: float, may_be_rough: bool, start: Array | None = None
    ) -> Solution:
        """A rough solution takes the stiff columns one by one, and improves the step `start`."""
        columns, lambdas = self._columns, np.minimum(lambdas, self.largest)
        weights, own = self.weights(lambdas), slice(columns.width)
        (padded := np.zeros(len(self.information.score)))[own] = weights
        root, is_rough = self._root(padded, may_be_rough)
        gradient, step = self.gradient(weights), np.zeros(root.size)
        if is_rough and start is not None:
            gradient, step = gradient - self.information.matrix @ start - padded * start, start
        whitened = root.whitened(gradient)
        unconstrained = self._theta + (step + root.times(whitened))[own]
        if columns.is_constrained.any():
            (here := step.copy())[own] += self._theta
            whitened = root.constrained(whitened, here, columns.constraints, columns.is_constrained)
        step = step + root.times(whitened)
        dfs = 1 - weights * root.variances()[own]
        dispersion = self._dispersion(step, float(dfs.sum()))
        bends = dfs.clip(0, 1) * (columns.penalty > 0)
        df, squares, slopes = map(
            columns.by_block,
            (bends, columns.penalty * (self._theta + step[own]) ** 2, bends * (1 - bends)),
        )
        best = (dispersion * df / np.maximum(squares, 1e-300)).clip(
            least * self.largest, self.largest
        )
        following = np.where(df != 0, best, lambdas)
        change = np.nan_to_num(np.abs(np.log(following / lambdas)) * slopes).max(initial=0)
        return Solution(
            unconstrained, step, root, weights, dfs, dispersion, lambdas, following,
            bool(change < _SETTLED), is_rough or not self.information.is_exact,
        )  # fmt: skip

    def _root(self, weights: Array, may_be_rough: bool) -> tuple[Root, bool]:
        """And whether it is rough. Constrained columns are always linked."""
        columns, matrix = self._columns, self.information.matrix
        if (j := columns.widest_factor) is not None:
            block, constant = columns.blocks[j], columns.width - columns.layers
            constant += columns.layers_of(block).start
            return RootWithLevels(
                matrix, weights, columns.spans[j], block.means[0], constant
            ), False
        if may_be_rough and columns.width >= _MANY_COLUMNS:
            is_stiff = np.abs(matrix.diagonal()) < _STIFF * weights
            is_stiff[: columns.width] &= (columns.penalty > 0) & ~columns.is_constrained
            if is_stiff.mean() > 1 / 4:  # the constraints cost least at the end
                last = np.flatnonzero(columns.is_constrained)
                linked = np.append(np.setdiff1d(np.flatnonzero(~is_stiff), last, True), last)
                return Root(matrix, weights, linked), True
        return Root(matrix, weights, np.arange(len(matrix))), False

    def _dispersion(self, step: Array, df: float) -> float:
        loss, (score, matrix, *_) = self._likelihood.loss, self.information
        if isinstance(self._likelihood, MarginalLikelihood):
            return self._likelihood.dispersion
        if dispersion := known_dispersion(loss.family):
            return dispersion
        left = max(loss.total_weight * self._columns.layers - df, 0.1)
        if self.is_exact:
            return max(loss.risk - step @ (2 * score - matrix @ step), 1e-14 * loss.risk) / left
        if isinstance(loss, SmoothedLoss):
            squares, curvature = loss.typical or loss.moments()
            return squares / curvature * (1 if loss.typical else loss.total_weight / left)
        return pearson(self._likelihood) / left

    def stepped(self, step: Array, length: float, weights: Array) -> tuple[Likelihood, float]:
        """Halved while the penalised likelihood falls steeply at its end, against `length`.

        Slopes serve in place of the risk, of which a family's loss may be any multiple.
        """
        change = self._columns.products.times(step)
        family, classes = self._likelihood.loss.family, self._columns.structure.outputs
        on_link = [bool(family.link_scale_of(k // classes)) for k in range(len(change))]
        for share in 0.5 ** np.arange(40) * _LEAP / np.abs(change[on_link]).max(initial=_LEAP):
            try:
                trial = self._likelihood.moved(share * change)
            except np.linalg.LinAlgError:
                continue
            pull = weights * (self._theta + share * step)
            slope = np.vdot(trial.scores + self._added, change) - pull @ step
            if np.isfinite(trial.loss.risk) and (self.is_exact or slope >= -0.25 * length):
                return trial, float(share)
        return self._likelihood, 0.0


def pearson(likelihood: Likelihood) -> float:
    """Pearson's statistic."""
    u, h = scores(likelihood.loss), expected(likelihood.loss)
    return float(np.divide(u**2 * likelihood.loss.w, h, np.zeros(u.shape), where=h > 0).sum())
