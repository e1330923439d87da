"""A likelihood's scores, and its information on the refit's columns and on the nuisance."""

from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import has_only_observed_information, is_flat
from gamboost.families.likelihood import expected, moved, nuisance_steps, scores
from gamboost.families.loss import Loss
from gamboost.families.survival.cox import PartialLikelihood
from gamboost.inference.refit.likelihood import MarginalLikelihood, Profiled

_STEP = 1e-4  # of central differences
_ROWS_PER_DF = 30  # from which several predictors' observed information is steady
_PERIODS = 8  # for each stratum, within which the mean of those at risk is roughly constant


class Information(NamedTuple):
    """On the columns, and then on the nuisance if that is counted."""

    score: Array
    matrix: Array
    levels: Array  # how far each standardised random effect gives way to each of those
    is_exact: bool


def information(profiled: Profiled, u: Array, observed: bool, is_rough: bool) -> Information:
    """Only the `observed` information knows how layers, and the nuisance, depend on each other.

    Away from the optimum it may be indefinite. `u` has the rows' scores. If it `is_rough`, it need
    only lead towards the optimum.
    """
    columns, likelihood, loss = profiled.columns, profiled.likelihood, profiled.likelihood.loss
    is_estimated = bool(loss.nuisance.size) and not loss.family.nuisance_is_on_bound()
    coupled = observed and is_estimated and not loss.family.has_orthogonal_nuisance
    lacks_expected = has_only_observed_information(loss.family)
    if isinstance(loss, PartialLikelihood):
        h = (loss.w * loss.expected())[None, None]
    elif coupled or (observed and (lacks_expected or columns.layers > 1)):
        h = _hessians(loss)
        is_few = loss.total_weight < _ROWS_PER_DF * columns.least_df
        h = _steadied(h, loss) if len(loss.f) > 1 and is_few and columns.penalty.any() else h
    else:
        h = expected(loss) * np.eye(columns.layers)[:, :, None]
    cross, corner = np.zeros((0, len(loss.w))), np.zeros((0, 0))
    if coupled:
        cross, corner = _of_nuisance(loss)
    score, matrix = columns.products.crossprod(u), profiled.gram(h)
    is_exact = True
    if isinstance(loss, PartialLikelihood):
        is_exact = not (is_rough and _has_long_periods(loss, columns.width))
        means = _at_risk(loss, profiled) if is_exact else _at_risk_by_period(loss, profiled)
        matrix -= means @ means.T  # what the unknown baseline hazard takes
    levels = np.pad(profiled.levels, [(0, 0), (0, len(corner))])
    if isinstance(likelihood, MarginalLikelihood):
        matrix += likelihood.dispersion * profiled.levels.T @ profiled.levels
        if coupled:
            system = likelihood.marginal.mode.system
            sums = np.transpose([system.design.crossprod(row[None]) for row in cross])
            levels[:, columns.width :] = system.solve(sums)
            corner = corner - sums.T @ levels[:, columns.width :]
    if coupled:
        first = np.eye(columns.layers, 1)
        border = np.array([profiled.crossprod(first * row) for row in cross])
        matrix = np.block([[matrix, border.T], [border, corner]])
    return Information(np.append(score, np.zeros(len(corner))), matrix, levels, is_exact)


def against_bias(profiled: Profiled, root: Array) -> Array:
    """What is added to the scores, for the df that the first predictor takes.

    For further predictors it is REML's term. Without it a scale is too small, and falls to 0 where
    the location can meet a few rows. For a single one it is Firth's (1993), against steep slopes.
    """
    loss, width = profiled.likelihood.loss, profiled.columns.width
    h, found = expected(loss)[0], np.zeros((len(loss.f), len(loss.w)))
    leverages = np.minimum(h * profiled.variances(root[:width]), np.maximum(loss.w, 1))
    for k in filter(loss.family.link_scale_of, range(len(found) > 1, len(found))):
        (change := np.zeros(found.shape))[k] = _STEP
        slopes = np.nan_to_num(np.log(expected(moved(loss, change))[0] / h), False, 0, 0, 0) / _STEP
        found[k] = leverages * slopes / (-2 if k else 2)
    return found


def _hessians(loss: Loss) -> Array:
    """Each row's, as layers × layers × rows."""
    information, slopes = expected(loss), []
    for k, own in enumerate(information):
        change = np.zeros(information.shape)
        change[k] = step = _STEP * (
            1 if loss.family.link_scale_of(k) else np.sqrt(loss.total_weight / own.sum())
        )
        slopes.append((scores(moved(loss, -change)) - scores(moved(loss, change))) / (2 * step))
    has_kinks = any(is_flat(own[k]) for k, own in enumerate(slopes))
    if has_kinks and has_only_observed_information(loss.family):
        u = scores(loss)
        return u[:, None] * u / np.where(loss.w > 0, loss.w, 1)
    return (np.array(slopes) + np.swapaxes(slopes, 0, 1)) / 2


def _steadied(observed: Array, loss: Loss) -> Array:
    """The expected information, with one correlation between two predictors for all rows.

    Near the ends of a curve, the observed one rests on so few rows that λ would never settle.
    """
    roots = np.sqrt(expected(loss))
    products = roots[:, None] * roots
    correlations = np.clip(
        observed.sum(axis=2) / np.maximum(products.sum(axis=2), 1e-300), -0.95, 0.95
    )
    np.fill_diagonal(correlations, 1)
    return correlations[:, :, None] * products


def nuisance_scores(loss: Loss) -> Array:
    """Rows × nuisance parameters."""

    def at(change: Array) -> Array:
        return loss.family.with_nuisance(loss.nuisance + change).loss(loss.y, loss.table)

    steps = nuisance_steps(loss.family)
    return np.transpose([loss.w * (at(-step) - at(step)) / (2 * step.max()) for step in steps])


def _of_nuisance(loss: Loss) -> tuple[Array, Array]:
    """Its information with each row's predictor, and with itself."""
    steps = nuisance_steps(loss.family)
    sizes, corner = steps.diagonal(), np.zeros(steps.shape)

    def at(change: Array) -> Loss:
        return loss.with_nuisance(loss.nuisance + change)

    cross = np.array([scores(at(-step))[0] - scores(at(step))[0] for step in steps])
    for j, a in enumerate(steps / 2):
        last = j + 2 if loss.family.ordered_classes else None  # only neighbours interact
        for k, b in enumerate(steps[j:last] / 2, j):
            second = at(a + b).risk - at(a - b).risk - at(b - a).risk + at(-a - b).risk
            corner[j, k] = corner[k, j] = second / (sizes[j] * sizes[k])
    return cross / (2 * sizes[:, None]), corner


def _at_risk(loss: PartialLikelihood, profiled: Profiled) -> Array:
    """For each column, the `set_means`."""
    means = np.zeros((profiled.columns.width, len(loss.sets_of_means())))
    for j, column in enumerate(profiled.each_column()):
        means[j] = loss.set_means(column)
    return means


def _has_long_periods(loss: PartialLikelihood, width: int) -> bool:
    """Are there so many events, in so few strata, that periods save most of the work?"""
    count = _PERIODS * len(np.unique(loss.sets.strata))
    return 4 * count < width and 10 * width < len(loss.sets.times)


def _at_risk_by_period(loss: PartialLikelihood, profiled: Profiled) -> Array:
    """As `_at_risk`, averaged over neighbouring event times, so that the baseline takes less."""
    sets, each = loss.sets, []
    for stratum in np.unique(sets.strata):
        own = np.flatnonzero(sets.strata == stratum)
        for period in np.array_split(own, min(_PERIODS, len(own))):
            (along := np.zeros(len(sets.times)))[period] = sets.events[period].sum() ** -0.5
            each.append(profiled.crossprod((loss.w * loss.expected(along))[None]))
    return np.transpose(each)
