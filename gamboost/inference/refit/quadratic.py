"""The log-likelihood to second order: its penalised maximum for given λ, and the λ to try next."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gamboost.arrays import Array
from gamboost.families.base import has_own_loss, known_dispersion
from gamboost.families.likelihood import expected, scores
from gamboost.inference.refit.blocks import ROUNDING, least_bend
from gamboost.inference.refit.information import information
from gamboost.inference.refit.likelihood import Likelihood, MarginalLikelihood, Profiled
from gamboost.inference.refit.smoothed import SmoothedLoss
from gamboost.linalg.cone import Cone
from gamboost.linalg.smoother import solve_ratio

_LEAP = 5.0  # the longest step on a log or logit scale, where a likelihood may level off
_SETTLED = 0.02  # the change of a term's df that no longer moves a band


class Solution(NamedTuple):
    """Of the quadratic model, for given λ. Vectors and matrices end with any nuisance."""

    unconstrained: Array  # θ, as it would be without the constraints
    step: Array
    root: Array  # R, with RR' the inverse of the penalised information
    weights: Array  # the diagonal of all penalties
    dfs: Array  # of each column
    dispersion: float
    lambdas: Array
    following: Array  # the λ to try next
    is_settled: bool


class Quadratic:
    """The log-likelihood to second order, at θ."""

    def __init__(
        self, profiled: Profiled, theta: Array, prior: Array, added: Array | float, observed: bool
    ) -> None:
        self.profiled, self._theta, self._prior, self._added = profiled, theta, prior, added
        self._columns, self._likelihood = profiled.columns, profiled.likelihood
        self.information = information(profiled, self._likelihood.scores + added, observed)
        family = self._likelihood.loss.family
        self.is_exact = family.is_gaussian and not has_own_loss(family)
        self.largest = np.array([self._largest(j) for j in range(len(self._columns.blocks))])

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
        weights = self._columns.penalty.copy()
        for span, lambda_ in zip(self._columns.spans, lambdas, strict=True):
            weights[span] *= lambda_
        return weights + self._prior

    def gradient(self, weights: Array) -> Array:
        gradient = self.information.score.copy()
        gradient[: len(weights)] -= weights * self._theta
        return gradient

    def solved(self, lambdas: Array, least: float) -> Solution:
        columns, lambdas = self._columns, np.minimum(lambdas, self.largest)
        weights, own = self.weights(lambdas), np.arange(columns.width)
        total = np.array(self.information.matrix, order="F")
        total[own, own] += weights
        factor, failed = lapack.dpotrf(total, overwrite_a=True)
        if failed or not np.isfinite(factor.diagonal()).all():
            raise np.linalg.LinAlgError
        root = lapack.dtrtri(factor, overwrite_c=True)[0]
        step = root @ (whitened := self.gradient(weights) @ root)
        unconstrained = self._theta + step[own]
        if len(columns.constraints):
            here = lapack.dtrtrs(root, np.append(self._theta, np.zeros(len(root) - len(own))))[0]
            step = root @ (Cone(columns.constraints @ root[own]).project(here + whitened) - here)
        dfs = 1 - weights * np.einsum("ij,ij->i", root, root)[own]
        dispersion = self._dispersion(step, float(dfs.sum()))
        squares = columns.penalty * (self._theta + step[own]) ** 2
        following, change = lambdas.copy(), 0.0
        for j, (block, span) in enumerate(zip(columns.blocks, columns.spans, strict=True)):
            if (bends := dfs[span][block.penalty > 0].clip(0, 1)).any():
                best = dispersion * bends.sum() / max(squares[span].sum(), 1e-300)
                following[j] = np.clip(best, least * self.largest[j], self.largest[j])
                change = max(change, abs(np.log(following[j] / lambdas[j])) * bends @ (1 - bends))
        return Solution(
            unconstrained, step, root, weights, dfs, dispersion, lambdas, following,
            change < _SETTLED,
        )  # fmt: skip

    def _dispersion(self, step: Array, df: float) -> float:
        loss, (score, matrix, _) = self._likelihood.loss, self.information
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
        change = self._columns.times(step)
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
