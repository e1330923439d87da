"""One penalised fit of some terms, from the boosted fit, with each λ chosen by REML.

Newton's steps alternate with the updates of Wood and Fasiolo (2017), after Fellner and Schall.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import warn
from gamboost.families.base import has_own_loss, known_dispersion
from gamboost.families.likelihood import expected, moved, scores
from gamboost.families.loss import Loss
from gamboost.fit.fit import Fit
from gamboost.inference.bands.columns import RefitColumns
from gamboost.inference.bands.information import score_and_information

_MOST_STEPS = 100
_SETTLED = 0.02  # the change of a log λ that no longer moves a band
_CONVERGED = 1e-2  # the squared length of a step, in standard errors


class Refit(NamedTuple):
    columns: RefitColumns
    shift: Array  # from the boosted fit
    covariance: Array  # of the shift, and then of the nuisance if that is counted
    information: Array
    loss: Loss
    residual_df: float  # infinite unless a variance is estimated


class _Solution(NamedTuple):
    """Of the quadratic model, for given λ."""

    step: Array
    root: Array  # R, with R'R the inverse of the penalised information
    variance: float
    residual_df: float
    lambdas: Array  # to try next
    is_settled: bool


def refit(fit: Fit, problem: Problem, terms: Sequence[int]) -> Refit:
    problem = problem.in_bag()
    loss = problem.loss(fit.path.end)
    columns = RefitColumns(fit, problem, terms, expected(loss))
    shift, lambdas = np.zeros(columns.width), np.array([x.largest for x in columns.blocks])
    for _ in range(_MOST_STEPS):
        model, found, lambdas = _quadratic_fit(loss, columns, shift, lambdas)
        step = found.step[: columns.width]
        length = float(step @ model.gradient(lambdas)[: columns.width])
        loss, share = _stepped(loss, columns, step, length, model.weights(lambdas), shift)
        shift = shift + share * step
        if found.is_settled and (model.is_exact or length <= _CONVERGED * found.variance):
            break
    else:
        warn("The refit behind the bands did not converge. Compare them with confint().")
    covariance = found.variance * (found.root.T @ found.root)
    residual_df = np.inf if known_dispersion(loss.family) else found.residual_df
    return Refit(columns, shift, covariance, model.information, loss, residual_df)


class _Quadratic:
    """The log-likelihood to second order, where the refit stands."""

    def __init__(self, loss: Loss, columns: RefitColumns, shift: Array, observed: bool) -> None:
        self.score, self.information = score_and_information(loss, columns, observed)
        self.is_exact = loss.family.is_gaussian and not has_own_loss(loss.family)
        self._loss, self._columns, self._shift = loss, columns, shift

    def weights(self, lambdas: Array) -> Array:
        """The diagonal of all penalties."""
        columns, weights = self._columns, self._columns.penalty.copy()
        for span, lambda_ in zip(columns.spans, lambdas, strict=True):
            weights[span] *= lambda_
        return weights + columns.weak_prior

    def gradient(self, lambdas: Array) -> Array:
        gradient, columns = self.score.copy(), self._columns
        gradient[: columns.width] -= _pull(columns, self.weights(lambdas), self._shift)
        return gradient

    def solved(self, lambdas: Array) -> _Solution:
        columns, weights = self._columns, self.weights(lambdas)
        total, own = np.array(self.information, order="F"), np.arange(columns.width)
        total[own, own] += weights
        factor, failed = lapack.dpotrf(total, lower=True, overwrite_a=True)
        if failed or not np.isfinite(factor.diagonal()).all():
            raise np.linalg.LinAlgError
        root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        step = root.T @ (root @ self.gradient(lambdas))
        dfs = 1 - weights * np.einsum("ij,ij->j", root, root)[own]  # of each column
        variance, residual_df = self._variance(step, float(dfs.sum()))
        squares = columns.penalty * _penalised(columns, self._shift + step[own]) ** 2
        following, is_settled = lambdas.copy(), True
        for j, (block, span) in enumerate(zip(columns.blocks, columns.spans, strict=True)):
            if (df := dfs[span][block.penalty > 0].sum()) > 0 and not block.is_random:
                best = variance * df / max(squares[span].sum(), 1e-300)
                following[j] = np.clip(best, 1e-8 * block.largest, block.largest)
                is_settled &= abs(np.log(following[j] / lambdas[j])) < _SETTLED
        return _Solution(step, root, variance, residual_df, following, is_settled)

    def _variance(self, step: Array, df: float) -> tuple[float, float]:
        loss = self._loss
        rows = loss.total_weight
        if rows * self._columns.layers - df < 1 and not loss.family.has_fixed_variance:
            raise ValueError(
                f"The selected terms take {df:.0f} df of {rows:.0f} rows, which leaves none for "
                "bands. Stop earlier, use deselect(), or use confint()."
            )
        if dispersion := known_dispersion(loss.family):
            return dispersion, rows - df
        if not self.is_exact:  # Pearson's estimate
            u, h = scores(loss), expected(loss)
            squares = np.divide(u**2 * loss.w, h, np.zeros(u.shape), where=h > 0).sum()
            return float(squares) / (rows * self._columns.layers - df), rows - df
        squares = loss.risk - step @ (2 * self.score - self.information @ step)
        return max(squares, 1e-14 * loss.risk) / (rows - df), rows - df


def _penalised(columns: RefitColumns, shift: Array) -> Array:
    """A penalty draws to 0, and the weak prior of a free column to the boosted fit."""
    return shift + columns.boosted * (columns.penalty > 0)


def _pull(columns: RefitColumns, weights: Array, shift: Array) -> Array:
    """What the scores must make up for at the optimum."""
    return weights * _penalised(columns, shift) + columns.correction


def _quadratic_fit(
    loss: Loss, columns: RefitColumns, shift: Array, lambdas: Array
) -> tuple[_Quadratic, _Solution, Array]:
    """With the λ that the solution has. Updating those costs less than a new information."""
    for observed in True, False:
        try:
            model, used = _Quadratic(loss, columns, shift, observed), lambdas
            found = model.solved(used)
            for _ in range(50 if model.is_exact else 3):
                if found.is_settled:
                    break
                found = model.solved(used := found.lambdas)
        except np.linalg.LinAlgError:
            continue
        return model, found, used
    raise ValueError("The likelihood is too flat or too steep for bands. Use confint().")


def _stepped(
    loss: Loss, columns: RefitColumns, step: Array, length: float, weights: Array, shift: Array
) -> tuple[Loss, float]:
    """Halved while the penalised likelihood falls steeply at its end. `length` is its first slope.

    Slopes serve in place of the risk, of which a family's loss may be any multiple.
    """
    change = columns.times(step)
    for share in 0.5 ** np.arange(40):
        trial = moved(loss, share * change)
        pull = _pull(columns, weights, shift + share * step)
        slope = np.vdot(scores(trial), change) - pull @ step
        if np.isfinite(trial.risk) and slope >= -0.25 * length:
            return trial.with_best_nuisance(), float(share)
    return loss, 0.0
