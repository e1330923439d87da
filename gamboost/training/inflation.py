"""How much further new rows lie from a fit than its distribution says."""

import numpy as np

from gamboost.arrays import Array
from gamboost.assessment.residuals import residuals
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.errors import warnings_held_back
from gamboost.families.base import RowContext, has_distribution
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.resampling.schemes import Units
from gamboost.training.procedure import Procedure

_FOLDS = 5
_CELLS = 2**17  # of a path's updates
_ENOUGH = 1000  # held-out rows
_ROWS_PER_COLUMN = 50  # from which a 90% interval loses under 1% to the fit's own error


def inflation(fit: Fit, problem: Problem, context: RowContext) -> float:
    """The root mean square of the held-out rows' quantile residuals, but at least 1.

    Training rows cannot tell, since selection has fitted their noise with few df.
    """
    family = problem.family
    has_classes = family.responds_by_class or (
        family.counts_trials is not None and context.trials is None
    )
    are_rates = family.are_rates(problem.y, problem.weights)  # whose distribution is not the rows'
    if (
        has_classes
        or are_rates
        or not has_distribution(family)
        or problem.structure.on_grid
        or _is_plenty(fit)
    ):
        return 1.0
    units, rng = Units.of(problem.weights), np.random.default_rng(0)
    procedure = Procedure.of(fit, problem)
    squares: list[float] = []
    for weights in units.kfold(rng, _FOLDS) if len(units) >= 2 * _FOLDS else ():
        try:
            with warnings_held_back():
                found = _quantile_residuals(*_in_fold(fit, procedure, weights), context, rng)
        except ValueError:  # as where a fold's response is constant
            continue
        squares += np.square(found[(weights == 0) & (problem.weights > 0)]).ravel().tolist()
        if len(squares) >= _ENOUGH:
            break
    return max(float(np.sqrt(np.nanmean(squares))), 1.0) if np.isfinite(squares).any() else 1.0


def _in_fold(fit: Fit, procedure: Procedure, weights: Array) -> tuple[Problem, Estimate]:
    """At the model's own mstop. A long path is taken in parts, so that it is not held twice."""
    if fit.covariance:
        return procedure.refit(weights)
    fold, count = procedure.problem.reweighted(weights, procedure.barred(weights)), len(fit.path)
    widest = max((fit.structure.terms[term].width for term in set(fit.path.selected)), default=1)
    part, estimate = max(_CELLS // max(widest, 1), 10), None
    for done in range(0, count or 1, part):
        estimate = boost(fold, min(part, count - done), estimate).fit.path.end
    assert estimate is not None
    return fold, estimate


def _quantile_residuals(
    fold: Problem, estimate: Estimate, context: RowContext, rng: np.random.Generator
) -> Array:
    """Of all rows, whether the fold has them or not."""
    loss = fold.bind(plain=True).at(fold.predictors(estimate), estimate.nuisance)
    variance = estimate.dispersion if estimate.variances.size else loss.risk / loss.total_weight
    return residuals("quantile", loss, context._replace(mean_loss=lambda: variance), rng)


def _is_plenty(fit: Fit) -> bool:
    """Are the rows so many that no choice of these terms could have fitted their noise?"""
    structure = fit.structure
    if "tree" in structure.terms.kinds:
        return False
    columns = sum(structure.terms[term].width for term in fit.totals)
    search = 1 + 2 * np.log(len((fit.candidates or structure).labels) / max(len(fit.totals), 1))
    return bool(structure.size >= _ROWS_PER_COLUMN * columns * search)
