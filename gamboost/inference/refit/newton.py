"""The penalised maximum of a likelihood, under the terms' constraints, with each λ by REML.

Newton's steps alternate with the updates of Wood and Fasiolo (2017), after Fellner and Schall.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import Unavailable
from gamboost.families.likelihood import expected
from gamboost.inference.refit.columns import RefitColumns
from gamboost.inference.refit.information import against_bias
from gamboost.inference.refit.likelihood import Likelihood, MarginalLikelihood, Profiled
from gamboost.inference.refit.quadratic import Quadratic, Solution
from gamboost.inference.refit.smoothed import SmoothedLoss

_MOST_STEPS, _MOST_WITHOUT_PRIOR = 60, 15
_LEAST_LAMBDAS = 1e-8, 1e-2, 1.0  # as shares of the largest
_UNDAMPED = 5  # steps, after which what is added to the scores must not swing
_ROUGH, _FINE = 1e-2, 1e-9  # the squared length of a last step, in standard errors
_STEADY = 1.0  # likewise, of one that changes the information little
_DRIFT = 0.25  # the distance in standard errors, within which a large information is kept
_FEW_DF, _SCARCE = 25, 0.3  # df, and df per unit of information, beyond which the maximum is biased
_PRIOR_SD, _CONSTANT_SD = 2.5, 10.0


class Optimum(NamedTuple):
    likelihood: Likelihood
    theta: Array
    model: Quadratic  # from which the last step was taken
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
    # Under truncation, a lower location makes up for a wider scale, which REML's term would chase.
    by_reml = len(loss.f) > 1 and not loss.family.is_truncated(loss.y)
    newton = partial(_newton, columns, by_firth or by_reml)
    theta, lambdas = np.zeros(columns.width), np.full(len(columns.blocks), np.inf)
    if (is_held := np.isin(columns.layer, loss.family.support_shapes)).any():
        # They would bend to what the location has yet to fit, and pin the support to some rows.
        is_held[-columns.layers :] = False
        prior = needed + weak + is_held * 1e4 * loss.total_weight
        first = newton(likelihood, theta, lambdas, prior, _ROUGH, _MOST_STEPS, _LEAST_LAMBDAS[0])
        likelihood, theta = first.likelihood, first.theta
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
    last = columns.products.times(exact.solution.step[: columns.width] * (weak > 0))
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
    on_link = np.array([bool(loss.family.link_scale_of(k)) for k in range(len(loss.f))])
    on_link = on_link[columns.layer // classes]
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
    """Under many columns the steps are rough, until they would end. The last is always exact."""
    added: Array | float = 0.0  # to the rows' scores
    may_be_rough, known, drift = True, None, 0.0
    for count in range(most):
        may_be_rough &= count < most // 2
        profiled = Profiled(columns, likelihood)
        solved = partial(_solved, profiled, theta, prior, added, least)
        model, found = solved(lambdas, may_be_rough, known)
        if found.is_rough and found.is_settled and model.is_near(found, tolerance):
            may_be_rough = False
            model, found = solved(found.lambdas, False, model)
        step, lambdas, length = found.step[: columns.width], found.following, model.length(found)
        likelihood, share = model.stepped(step, length, found.weights)
        theta = theta + share * step
        levels = found.factor.whitened(model.information.levels) * found.dispersion**0.5
        likelihood, is_settled = likelihood.renewed(levels, float(found.dfs.sum()))
        if adjusts:
            new = against_bias(model.profiled, found.root)
            added = new if count < _UNDAMPED else (added + new) / 2
        is_near = model.is_near(found, tolerance) and (model.is_exact or count >= adjusts)
        if (has_converged := is_near and is_settled and found.is_settled) or not share:
            if not found.is_rough:
                break
            may_be_rough = False
        drift = drift * (known is not None) + share * (max(length, 0) / found.dispersion) ** 0.5
        is_kept = found.is_rough and drift < _DRIFT and not columns.structure.random_terms
        known = model if is_kept else None
    return Optimum(likelihood, theta, model, found, has_converged or length < found.dispersion / 4)


def _solved(
    profiled: Profiled, theta: Array, prior: Array, added: Array | float, least: float,
    lambdas: Array, may_be_rough: bool, known: Quadratic | None = None,
) -> tuple[Quadratic, Solution]:  # fmt: skip
    """Updating λ costs less than a new information, and so is done a few times.

    Rough updates go on until λ settles, once steps are short. A `known` information is kept.
    """
    for observed in True, False:
        try:
            if observed and known and (may_be_rough or known.information.is_exact):
                model = known.at(profiled, theta, added)
            else:
                model = Quadratic(profiled, theta, prior, added, observed, may_be_rough)
            found = model.solved(lambdas, least, may_be_rough)
            is_steady = model.is_exact or (found.is_rough and model.is_near(found, _STEADY))
            for _ in range(50 if is_steady else 2):
                if found.is_settled:
                    break
                found = model.solved(found.following, least, may_be_rough, found.step)
        except np.linalg.LinAlgError:
            continue
        return model, found
    raise Unavailable("The likelihood is too flat or too steep for a refit. Check the response.")
