"""A likelihood's scores, and its information on the refit's columns and on the nuisance."""

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import has_only_observed_information, is_flat
from gamboost.families.likelihood import expected, moved, scores
from gamboost.families.loss import Loss
from gamboost.families.survival.cox import PartialLikelihood
from gamboost.inference.bands.columns import RefitColumns

_STEP = 1e-4  # of central differences


def score_and_information(loss: Loss, columns: RefitColumns, observed: bool) -> tuple[Array, Array]:
    """Only the `observed` information knows how layers, and the nuisance, depend on each other.

    Away from the optimum it may be indefinite. The nuisance comes last, if it is counted.
    """
    u = scores(loss)
    is_estimated = bool(loss.nuisance.size) and not loss.family.nuisance_is_on_bound()
    coupled = observed and is_estimated and not loss.family.has_orthogonal_nuisance
    is_signed = observed and has_only_observed_information(loss.family)  # a row's may be negative
    if isinstance(loss, PartialLikelihood):
        h = (loss.w * loss.expected())[None, None]
    elif coupled or is_signed or (observed and columns.layers > 1):
        h = _hessians(loss)
    else:
        h = expected(loss) * np.eye(columns.layers)[:, :, None]
    cross, corner = np.zeros((0, len(loss.w))), np.zeros((0, 0))
    if coupled:
        cross, corner = _of_nuisance(loss)
    score, information = np.zeros(columns.width), np.zeros((columns.width, columns.width))
    border = np.zeros((len(corner), columns.width))
    for rows, x in columns.chunks():
        flat = x.reshape(-1, columns.width)
        score += u[:, rows].ravel() @ flat
        border += cross[:, rows] @ x[0]
        if len(x) == 1 and not is_signed:  # the symmetric product costs half
            flat *= np.sqrt(np.maximum(h[0, 0, rows], 0))[:, None]
            information += flat.T @ flat
        else:
            information += _across_layers(x, h[:, :, rows])
    if isinstance(loss, PartialLikelihood):
        information -= _between_risk_sets(loss, columns)
    whole = np.block([[information, border.T], [border, corner]]) if coupled else information
    return np.append(score, np.zeros(len(corner))), whole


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


def nuisance_steps(loss: Loss) -> Array:
    """A row for each parameter. Thresholds must keep their order, and a scale its sign."""
    if not loss.family.ordered_classes:
        return np.diag(10 * _STEP * loss.nuisance)
    return np.eye(len(loss.nuisance)) * 10 * _STEP * np.diff(loss.nuisance).min(initial=1)


def _of_nuisance(loss: Loss) -> tuple[Array, Array]:
    """Its information with each row's predictor, and with itself."""
    steps = nuisance_steps(loss)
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


def _between_risk_sets(loss: PartialLikelihood, columns: RefitColumns) -> Array:
    """What the unknown baseline hazard takes from the information."""
    rows = np.arange(columns.size)
    means = np.zeros((columns.width, len(loss.set_means(np.zeros(columns.size)))))
    for j, span in enumerate(columns.spans):
        means[span] = [loss.set_means(column) for column in columns.of_block(j, rows)[0].T]
    return means @ means.T
