"""Those of a formula's functions that give several columns. See `functions.py`."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.frame.columns import Matrix, numbers
from gamboost.frame.functions.statistics import POWERS
from gamboost.sql.arithmetic import polynomial
from gamboost.sql.functions import Function, Site
from gamboost.sql.pieces import located, looked_up, starts_of
from gamboost.sql.syntax import Sql
from gamboost.sql.values import Columns, Value


def _cbind(site: Site, *args: object, **named: object) -> Columns:
    parts = [*args, *named.values()]
    blocks = (x.values if isinstance(x, Columns) else [site.number(x)] for x in parts)
    return Columns.numbered([column for block in blocks for column in block])


def _subscript(site: Site, x: Columns, *indices: object) -> Value | Columns:
    """The function itself picks from a row of the columns' positions."""
    picked = site.in_python(Matrix(np.arange(float(len(x.names)))[None], x.names), *indices)
    if isinstance(picked, Matrix):
        return Columns([x.values[int(j)] for j in picked.values[0]], picked.names)
    return Value(x.values[int(picked[0])])


def _poly(site: Site, x: object, degree: float = 1, raw: bool = False) -> Columns:
    """As products over their roots. Written out, the recurrence would grow exponentially."""
    number, degrees = site.number(x), range(1, int(degree) + 1)
    if raw:
        return Columns.numbered([number.call("POWER", float(d)) for d in degrees])
    centres, squares = np.array(site.memory["alpha"]), np.array(site.memory["norms2"])
    centred, links = number - centres[0], np.sqrt(squares[1:] / squares[:-1])

    def column(d: int) -> Sql:
        roots = scipy.linalg.eigvalsh_tridiagonal(centres[:d] - centres[0], links[: d - 1])
        return reduce(operator.mul, (centred - root for root in roots)) / math.sqrt(squares[d])

    return Columns.numbered(list(map(column, degrees)))


def _bs(
    site: Site,
    x: object,
    df: Any = None,
    knots: Any = None,
    degree: float = 3,
    *args: Any,
    **named: Any,
) -> Columns:
    def values(points: Array) -> Matrix:
        return site.in_python(points, df, knots, degree, *args, **named)

    return _interpolated(site, site.number(x), values, int(degree), int(degree))


def _ns(site: Site, x: object, *args: object, **named: object) -> Columns:
    return _interpolated(site, site.number(x), lambda x: site.in_python(x, *args, **named), 3, 1)


def _interpolated(
    site: Site, x: Sql, values: Callable[[Array], Matrix], degree: int, outer_degree: int
) -> Columns:
    """Splines whose polynomials follow from the function's values at some points of each cell."""
    breaks = np.unique(site.memory["breaks"])
    starts, span = starts_of(breaks), np.ptp(breaks)
    lengths = [-span, *np.diff(breaks), span]
    degrees = [outer_degree, *[degree] * (len(breaks) - 1), outer_degree]
    pieces = []
    for start, length, own in zip(starts, lengths, degrees, strict=True):
        points = start + length * (1 + np.polynomial.chebyshev.chebpts1(own + 1)) / 2
        powers = np.vander((points - start) / length, increasing=True)
        piece = (
            np.linalg.solve(powers, values(points).values) / length ** np.arange(own + 1)[:, None]
        )
        pieces.append(np.pad(piece, [(0, degree - own), (0, 0)]))
    cell, distance = located(x, breaks, is_continuous=True)
    columns = (
        polynomial([looked_up(site.engine, table, cell) for table in tables], distance)
        for tables in np.transpose(pieces)
    )
    return Columns.numbered([site.engine.unless_null(column, x) for column in columns])


def _fractional_polynomials(site: Site, x: object, p: Any = POWERS, scaling: Any = True) -> Columns:
    shift, scale = map(float, site.memory["scaling"])
    shifted = site.number(x) + shift
    v = site.engine.case((shifted > 0.0, shifted / scale)).written()
    log = v.call("LN")
    columns = [*(v.call("POWER", power) for power in np.ravel(numbers(p))), log]
    names = site.in_python(np.ones(1), p, scaling).names
    return Columns([*columns, *(column * log for column in columns)], names)


MATRICES: dict[str, Function] = {
    "cbind": _cbind,
    "[": _subscript,
    "poly": _poly,
    "bs": _bs,
    "ns": _ns,
    "FP": _fractional_polynomials,
}
