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


class Information(NamedTuple):
    """On the columns, and then on the nuisance if that is counted."""

    score: Array
    matrix: Array
    levels: Array  # how far each standardised random effect gives way to each of those


def information(profiled: Profiled, u: Array, observed: bool) -> Information:
    """Only the `observed` information knows how layers, and the nuisance, depend on each other.

    Away from the optimum it may be indefinite. `u` has the rows' scores.
    """
    columns, likelihood, loss = profiled.columns, profiled.likelihood, profiled.likelihood.loss
    is_estimated = bool(loss.nuisance.size) and not loss.family.nuisance_is_on_bound()
    coupled = observed and is_estimated and not loss.family.has_orthogonal_nuisance
    is_signed = observed and has_only_observed_information(loss.family)  # a row's may be negative
    if isinstance(loss, PartialLikelihood):
        h = (loss.w * loss.expected())[None, None]
    elif coupled or is_signed or (observed and columns.layers > 1):
        h, is_signed = _hessians(loss), True
        is_few = loss.total_weight < _ROWS_PER_DF * columns.least_df
        h = _steadied(h, loss) if len(loss.f) > 1 and is_few and columns.penalty.any() else h
    else:
        h = expected(loss) * np.eye(columns.layers)[:, :, None]
    cross, corner = np.zeros((0, len(loss.w))), np.zeros((0, 0))
    if coupled:
        cross, corner = _of_nuisance(loss)
    score, matrix = np.zeros(columns.width), np.zeros((columns.width, columns.width))
    border = np.zeros((len(corner), columns.width))
    for rows, whole in columns.chunks():
        score += u[:, rows].ravel() @ whole.reshape(-1, columns.width)
        x = profiled.left(whole, rows)
        border += cross[:, rows] @ x[0]
        if len(x) == 1 and not is_signed:  # the symmetric product costs half
            scaled = x[0] * np.sqrt(np.maximum(h[0, 0, rows], 0))[:, None]
            matrix += scaled.T @ scaled
        else:
            matrix += _across_layers(x, h[:, :, rows])
    if isinstance(loss, PartialLikelihood):
        matrix -= _between_risk_sets(loss, profiled)
    levels = np.pad(profiled.levels, [(0, 0), (0, len(corner))])
    if isinstance(likelihood, MarginalLikelihood):
        matrix += likelihood.dispersion * profiled.levels.T @ profiled.levels
        if coupled:
            system = likelihood.marginal.mode.system
            sums = np.transpose([system.design.crossprod(row[None]) for row in cross])
            levels[:, columns.width :] = system.solve(sums)
            corner = corner - sums.T @ levels[:, columns.width :]
    matrix = np.block([[matrix, border.T], [border, corner]]) if coupled else matrix
    return Information(np.append(score, np.zeros(len(corner))), matrix, levels)


def against_bias(profiled: Profiled, root: Array) -> Array:
    """What is added to the scores, for the df that the first predictor takes.

    For further predictors it is REML's term. Without it a scale is too small, and falls to 0 where
    the location can meet a few rows. For a single one it is Firth's (1993), against steep slopes.
    """
    loss, width = profiled.likelihood.loss, profiled.columns.width
    h, found = expected(loss)[0], np.zeros((len(loss.f), len(loss.w)))
    variances = [np.square(x[0] @ root[:width]).sum(axis=1) for _, x in profiled.chunks()]
    leverages = np.minimum(h * np.concatenate(variances), np.maximum(loss.w, 1))
    for k in filter(loss.family.link_scale_of, range(len(found) > 1, len(found))):
        (change := np.zeros(found.shape))[k] = _STEP
        slopes = np.nan_to_num(np.log(expected(moved(loss, change))[0] / h), False, 0, 0, 0) / _STEP
        found[k] = leverages * slopes / (-2 if k else 2)
    return found


def _across_layers(x: Array, h: Array) -> Array:
    """X'HX. Most columns are 0 in all layers but one, and with them it would be cubic in those."""
    live = [np.flatnonzero(layer.any(axis=0)) for layer in x]
    parts = [layer[:, own] for layer, own in zip(x, live, strict=True)]
    weighted, information = np.zeros((x.shape[2], *x.shape[:2])), np.zeros((x.shape[2],) * 2)
    for k, own in enumerate(live):
        weighted[own] += parts[k].T[:, None] * h[:, k]
    for k, own in enumerate(live):
        information[own] += parts[k].T @ weighted[:, k].T
    return information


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


def _between_risk_sets(loss: PartialLikelihood, profiled: Profiled) -> Array:
    """What the unknown baseline hazard takes from the information."""
    columns, rows = profiled.columns, np.arange(len(loss.w))
    means = np.zeros((columns.width, len(loss.set_means(np.zeros(len(rows))))))
    for block, span in zip(columns.blocks, columns.spans, strict=True):
        means[span] = list(map(loss.set_means, profiled.left(block.on(rows), rows, span)[0].T))
    return means @ means.T
