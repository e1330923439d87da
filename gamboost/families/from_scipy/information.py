"""Fisher's expected information, by quadrature.

Location and scale only rescale it. In the shapes it is interpolated between the points of a grid.
"""

from functools import lru_cache

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.from_scipy.density import DEFAULTS, Density, Predictors
from gamboost.jit.math import Real

_NODES = 129
_INTERVALS = {1: 64, 2: 12, 3: 5}  # of the grid along each shape, by their number
_FINEST = 0.125
_STANDARD = {"loc": "identity", "scale": "log"}
Axis = tuple[float, float, int]  # its first point, its spacing, and the number of points


def expected_information(density: Density, f: Predictors) -> list[Array]:
    """For each predictor."""
    names, values = list(density.links), density.parameters(f)
    own = {k: x for k, x in density.arguments if k in density.links or k not in DEFAULTS}
    standard = Density(density.rv, tuple((k, _STANDARD.get(k, x)) for k, x in own.items()))
    places = [
        np.arcsinh(5 * x) if density.links[name] == "identity" else np.clip(x, -40, 40)
        for name, x in zip(names, f, strict=True)
        if name not in DEFAULTS
    ]
    axes = tuple(_axis(x, _INTERVALS.get(len(places), 2)) for x in places)
    cells = np.array([(x - first) / step for x, (first, step, _) in zip(places, axes, strict=True)])
    found = []
    for k, logs in enumerate(_on_grid(standard, axes)):
        at_rows = (
            scipy.ndimage.map_coordinates(logs, cells, order=1, mode="nearest") if axes else logs
        )
        unit = density.unit(f, k, values) if names[k] in DEFAULTS else 1.0
        found.append(np.exp(at_rows) / unit**2 * np.ones(len(f[k])))
    return found


def _axis(x: Array, most: int) -> Axis:
    """Its points are round, so that nearby predictors get the same grid."""
    step = _FINEST * 2 ** np.ceil(np.log2(max(np.ptp(x) / (most * _FINEST), 1)))
    first, last = np.floor(x.min() / step), np.floor(x.max() / step) + 1
    return float(first * step), float(step), int(last - first) + 1


@lru_cache(16)
@np.errstate(all="ignore")
def _on_grid(standard: Density, axes: tuple[Axis, ...]) -> list[Array]:
    """Each predictor's log information. A point with invalid shapes takes its neighbour's."""
    points = np.meshgrid(*(x + step * np.arange(n) for x, step, n in axes), indexing="ij")
    shapes, f = iter(points), []
    for name, link in standard.links.items():
        x = np.zeros(points[0].shape if axes else 1) if name in DEFAULTS else next(shapes)
        f.append((np.sinh(x) / 5 if link == "identity" else x).reshape(-1, 1))
    (nodes, masses), found = _quadrature(standard, f), []
    for k in range(len(f)):
        sizes = np.abs(standard.score(nodes, f, k, standard.log))
        if not standard.is_discrete:  # beside an end that moves, the variance may be infinite
            sizes = np.minimum(sizes, 100 * (masses * sizes).sum(axis=1, keepdims=True))
        logs = np.log((masses * sizes**2).sum(axis=1)).reshape([n for _, _, n in axes])
        if (is_lacking := ~np.isfinite(logs)).all():
            logs = np.zeros(logs.shape)
        elif is_lacking.any():
            logs = logs[tuple(scipy.ndimage.distance_transform_edt(is_lacking, None, False, True))]
        found.append(logs)
    return found


def _quadrature(standard: Density, f: list[Array]) -> tuple[Array, Array]:
    """Returns a row of nodes, and of their masses, for each row of the predictors.

    The nodes are even in a coordinate t that spans the support, and close in on the mass. They
    need only the density, since many of SciPy's quantiles are slow.
    """
    values = standard.parameters(f)
    ends = standard.support(values), standard.support(standard.parameters([x + 0.1 for x in f]))
    low, high = (a if np.array_equal(a, b) else np.nan for a, b in zip(*ends, strict=True))
    t = np.tile(np.linspace(-30, 30, _NODES), (len(f[0]), 1))
    for _ in range(8):
        x, widths = _mapped(t, low, high, standard.is_discrete)
        logs = standard.log(x, values) + np.log(widths)
        logs -= logs.max(axis=1, keepdims=True)
        has_mass = logs > (-40 if standard.is_discrete else -25)  # a rare count may tell most
        first = np.maximum(has_mass.argmax(axis=1) - 1, 0)
        last = np.minimum(_NODES - has_mass[:, ::-1].argmax(axis=1), _NODES - 1)
        if (last - first).min() > 0.8 * _NODES:
            break
        rows = np.arange(len(t))
        t = np.linspace(t[rows, first], t[rows, last], _NODES, axis=1)
    masses = np.exp(logs) * (np.gradient(x, axis=1) / widths if standard.is_discrete else 1)
    return x, masses / masses.sum(axis=1, keepdims=True)


def _mapped(t: Array, low: Real, high: Real, is_discrete: bool) -> tuple[Array, Array]:
    """Returns x, and its slope in t. An end that moves with the shapes counts as none."""
    has_low, has_high = np.isfinite(low).all(), np.isfinite(high).all()
    if is_discrete:
        return np.rint(np.sinh(t)) + (low if has_low else 0), np.cosh(t)
    if has_low and has_high:
        return low + (high - low) * scipy.special.expit(t), np.cosh(t / 2) ** -2.0
    if has_low or has_high:
        return low + np.exp(t) if has_low else high - np.exp(t), np.exp(t)
    return np.sinh(t), np.cosh(t)
