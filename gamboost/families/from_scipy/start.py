"""The constants that fit best, for a distribution of which nothing is known."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.from_scipy.density import DEFAULTS, Density
from gamboost.families.links import LINKS
from gamboost.families.lss.base import WELL_INSIDE
from gamboost.linalg.quantiles import weighted_median

_SHAPES = 1.5, 0.4, 0.05, 5.0, -0.3, 30.0
_TRIED_ROWS = 33
_CAUTION = 0.01  # per row, and square of a shape's predictor


@np.errstate(all="ignore")
def best_constants(
    density: Density, y: Array, w: Array, given: Sequence[float | None], known: Array
) -> list[float] | None:
    """None if no guess gives all rows a density. The first predictor already holds `known`.

    The search needs no gradient, since the support may end anywhere.
    """
    y, w, known = y[w > 0], w[w > 0], known[w > 0]
    level = float(np.average(known, weights=w))
    known, given = known - level, [None if given[0] is None else given[0] + level, *given[1:]]
    free = np.array([x is None for x in given])
    links = np.array(list(density.links.values()))
    are_shapes = free & ~np.isin(list(density.links), list(DEFAULTS))

    def risk(constants: Array, margin: float) -> float:
        sizes = np.abs(np.where(links == "identity", np.arcsinh(constants), constants))
        # Near a limit, such as infinite df, no gradient would be left.
        penalty = np.square(np.maximum(sizes[are_shapes] - WELL_INSIDE, 0)).sum() / 2 / w.sum()
        if "loc" in density.links:  # the shape of all rows says little of that around a fit
            penalty += _CAUTION * np.square(sizes[are_shapes & (links != "identity")]).sum()
        values = density.parameters([constants[0] + known, *constants[1:]])
        if np.min(np.minimum(*density.gaps(y, values)) * values["scale"]) < margin:
            return np.inf  # an end beside a row would bar most steps
        return float(penalty - w @ density.log(y, values) / w.sum())

    guesses = _guesses(density, y, w, given, known)
    for margin in _spread(y, w) / 2, 0.0:
        if (start := next((x for x in guesses if np.isfinite(risk(x, margin))), None)) is not None:
            break
    else:
        return None
    for _ in range(2 if free.any() else 0):  # a simplex may collapse too soon
        units = [density.unit(start, k, density.parameters(start)) for k in range(len(start))]
        steps = np.diag(np.where(are_shapes, np.maximum(units, 0.5), units))[free]
        found = scipy.optimize.minimize(
            lambda x, start, steps: risk(start + x @ steps, margin), np.zeros(len(steps)),
            (start, steps), "Nelder-Mead", options={
                "initial_simplex": 0.3 * np.eye(len(steps) + 1, len(steps), -1),
                "xatol": 1e-3, "fatol": 1e-6, "maxfev": 100 * len(steps),
            },
        )  # fmt: skip
        start = start + found.x @ steps
        if found.success:
            break
    return [float(start[0] - level), *start[1:].tolist()]


def _spread(y: Array, w: Array) -> float:
    """About the standard deviation, but also under heavy tails."""
    distances = np.abs(y - weighted_median(y, w))
    return 1.5 * weighted_median(distances, w) or float(np.average(distances, weights=w)) or 1.0


def _guesses(
    density: Density, y: Array, w: Array, given: Sequence[float | None], known: Array
) -> Array:
    """Rows of constants, ranked by how they fit a few rows from the lowest to the highest."""
    is_shifted = next(iter(density.links.items())) == ("loc", "identity")
    x = y - known * is_shifted
    spread = _spread(x, w)
    scales = [spread, spread / 5, 5 * spread, 2 * (np.ptp(x) + spread)]
    if "loc" not in density.links:
        sizes = np.abs(x - density.parameters(np.zeros(len(given)))["loc"])
        scales += [weighted_median(sizes, w), 2 * sizes.max(), sizes.min() / 2]
    shapes = [np.average(x, weights=w), *_SHAPES] if len(density.shapes) < 3 else _SHAPES[:3]
    own = {"loc": [weighted_median(x, w), x.min() - spread, x.max() + spread], "scale": scales}
    each = [
        LINKS[link].predictor(np.array(own.get(name, shapes))) if start is None else [start]
        for (name, link), start in zip(density.links.items(), given, strict=True)
    ]
    guesses = np.array(list(product(*each)))
    order = np.argsort(x, kind="stable")
    shares = np.linspace(0, w.sum(), _TRIED_ROWS)
    rows = order[np.cumsum(w[order])[:-1].searchsorted(shares)]
    first, *others = guesses.T[:, :, None]
    fits = density.log(y[rows], density.parameters([first + known[rows], *others])).sum(axis=1)
    return guesses[np.argsort(-fits, kind="stable")[: np.isfinite(fits).sum()]]


@np.errstate(all="ignore")
def abrupt_ends(density: Density, constants: Sequence[float]) -> list[str]:
    """The parameters that move an end of the support, where the density is far from 0."""
    values, found = density.parameters(constants), []
    inside = (ends := np.array(density.ends(values))) + np.array([1e-8, -1e-8]) * values["scale"]
    is_abrupt = np.isfinite(ends) & (density.log(inside, values) + np.log(values["scale"]) > -4)
    for k, name in enumerate(density.links):
        moved = np.add(
            constants, 1e-3 * density.unit(constants, k, values) * np.eye(len(constants))[k]
        )
        if (is_abrupt & (np.array(density.ends(density.parameters(moved))) != ends)).any():
            found.append(name)
    return found
