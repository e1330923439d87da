"""The penalised maximum of a likelihood, under the terms' constraints, with each λ by REML.

Newton's steps alternate with the updates of Wood and Fasiolo (2017), after Fellner and Schall.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gamboost.arrays import Array
from gamboost.families.base import has_own_loss, known_dispersion
from gamboost.families.likelihood import expected, scores
from gamboost.inference.refit.blocks import ROUNDING, least_bend
from gamboost.inference.refit.columns import RefitColumns
from gamboost.inference.refit.information import against_bias, information
from gamboost.inference.refit.likelihood import Likelihood, MarginalLikelihood, Profiled
from gamboost.inference.refit.smoothed import SmoothedLoss
from gamboost.linalg.cone import Cone
from gamboost.linalg.smoother import solve_ratio

_MOST_STEPS, _MOST_WITHOUT_PRIOR = 60, 15
_LEAST_LAMBDAS = 1e-8, 1e-2, 1.0  # as shares of the largest
_LEAP = 5.0  # the longest step on a log or logit scale, where a likelihood may level off
_UNDAMPED = 5  # steps, after which what is added to the scores must not swing
_SETTLED = 0.02  # the change of a term's df that no longer moves a band
_ROUGH, _FINE = 1e-2, 1e-9  # the squared length of a last step, in standard errors
_FEW_DF, _SCARCE = 25, 0.3  # df, and df per unit of information, beyond which the maximum is biased
_PRIOR_SD, _CONSTANT_SD = 2.5, 10.0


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


class Optimum(NamedTuple):
    likelihood: Likelihood
    theta: Array
    model: "Quadratic"  # from which the last step was taken
    solution: Solution
    has_converged: bool

    @property
    def random_dfs(self) -> Array:
        """Each random term's effective df."""
        if not isinstance(self.likelihood, MarginalLikelihood):
            return np.zeros(0)
        levels = self.model.information.levels @ self.solution.root * self.solution.dispersion**0.5
        return np.array([x.trace() for x in self.likelihood.effective(levels)])


def maximised(likelihood: Likelihood, columns: RefitColumns, is_half: bool) -> Optimum:
    """From θ = 0. A weak prior keeps separated classes finite.

    On all rows, a few unpenalised terms end at the likelihood's own maximum, where there is one.
    """
    loss, (needed, weak) = likelihood.loss, _priors(likelihood, columns)
    is_scarce = columns.least_df > max(_FEW_DF, _SCARCE * expected(loss).sum())
    by_firth = loss.family.has_fixed_variance and columns.layers == 1 and (is_half or is_scarce)
    newton = partial(_newton, columns, by_firth or len(loss.f) > 1)
    theta, lambdas = np.zeros(columns.width), np.full(len(columns.blocks), np.inf)
    found = _robustly(newton, likelihood, theta, lambdas, needed + weak)
    if isinstance(loss, SmoothedLoss):  # which was only the pilot
        df = float(found.solution.dfs.sum())
        own = Likelihood(SmoothedLoss.after(columns.structure.family, found.likelihood.loss, df))
        return _robustly(newton, own, found.theta, lambdas, _priors(own, columns)[0])
    if is_half or by_firth or columns.penalty.any() or found.model.is_exact:
        return found
    try:
        exact = newton(found.likelihood, found.theta, lambdas, needed, _FINE, _MOST_WITHOUT_PRIOR)
    except ValueError:
        return found
    # Where classes separate, the likelihood has levelled off but the steps are as long as ever.
    last = columns.times(exact.solution.step[: columns.width] * (weak > 0))
    return exact if (exact.has_converged or not weak.any()) and abs(last).max() < 0.01 else found


def _robustly(
    newton: Callable[..., Optimum],
    likelihood: Likelihood,
    theta: Array,
    lambdas: Array,
    prior: Array,
) -> Optimum:
    """Where few rows let a curve run off with its λ, the curves are kept stiffer."""
    for least in _LEAST_LAMBDAS[:-1]:
        with suppress(ValueError):
            found = newton(likelihood, theta, lambdas, prior, _ROUGH, _MOST_STEPS, least)
            if found.has_converged or not found.model.profiled.columns.penalty.any():
                return found
    return newton(likelihood, theta, lambdas, prior, _ROUGH, _MOST_STEPS, _LEAST_LAMBDAS[-1])


def _priors(likelihood: Likelihood, columns: RefitColumns) -> tuple[Array, Array]:
    """The precisions that a solution needs at all, and those that only a link scale gets."""
    loss, classes = likelihood.loss, columns.structure.outputs
    on_link = np.array([bool(loss.family.link_scale_of(k // classes)) for k in columns.layer])
    totals = np.maximum(expected(loss).sum(axis=1), 1e-300)[columns.layer]
    weak = np.where(on_link, 1, totals / loss.total_weight) / _PRIOR_SD**2
    weak *= np.where(columns.penalty > 0, columns.squares, 1)
    weak[-columns.layers :] *= (_PRIOR_SD / _CONSTANT_SD) ** 2
    has_rows = (columns.squares > 0) | (columns.penalty > 0)
    return 1e-11 * totals + weak * ~has_rows, weak * (has_rows & on_link)


def _newton(
    columns: RefitColumns, adjusts: bool, likelihood: Likelihood, theta: Array, lambdas: Array,
    prior: Array, tolerance: float, most: int, least: float = 1.0,
) -> Optimum:  # fmt: skip
    added: Array | float = 0.0  # to the rows' scores
    for count in range(most):
        model, found = _solved(Profiled(columns, likelihood), theta, prior, added, lambdas, least)
        step, lambdas = found.step[: columns.width], found.following
        length = float(step @ model.gradient(found.weights)[: columns.width])
        likelihood, share = model.stepped(step, length, found.weights)
        theta = theta + share * step
        levels = model.information.levels @ found.root * found.dispersion**0.5
        likelihood, is_settled = likelihood.renewed(levels, float(found.dfs.sum()))
        if adjusts:
            new = against_bias(model.profiled, found.root)
            added = new if count < _UNDAMPED else (added + new) / 2
        is_near = model.is_exact or (length <= tolerance * found.dispersion and count >= adjusts)
        if (has_converged := is_near and is_settled and found.is_settled) or not share:
            break
    return Optimum(likelihood, theta, model, found, has_converged or length < found.dispersion / 4)


def _solved(
    profiled: Profiled,
    theta: Array,
    prior: Array,
    added: Array | float,
    lambdas: Array,
    least: float,
) -> tuple["Quadratic", Solution]:
    """Updating λ costs less than a new information, and so is done a few times."""
    for observed in True, False:
        try:
            model = Quadratic(profiled, theta, prior, added, observed)
            found = model.solved(lambdas, least)
            for _ in range(50 if model.is_exact else 2):
                if found.is_settled:
                    break
                found = model.solved(found.following, least)
        except np.linalg.LinAlgError:
            continue
        return model, found
    raise ValueError("The likelihood is too flat or too steep for a refit. Check the response.")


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
