"""A design times its coefficients, in SQL.

Factors and splines do not become a branch for each level or cell. They pick each row's entry from
tables of coefficients, so a surface costs a search along each margin, however many cells it has.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import (
    Beside,
    BSplines,
    ByLevel,
    Centred,
    Combination,
    Encoder,
    Filled,
    Indicators,
    Intercept,
    IsMissing,
    Numbers,
    OnGrid,
    Product,
    WithMissing,
    Zero,
)
from gamboost.learners.basis.signal import Signal
from gamboost.learners.brad import Radial
from gamboost.learners.own import Own
from gamboost.sql.arithmetic import least, modulo, polynomial
from gamboost.sql.pieces import located, looked_up
from gamboost.sql.syntax import Sql, Untranslatable
from gamboost.sql.variables import Variables

_FARTHEST = (
    500.0  # from a knot, in ranges. The covariance is then 0 to all digits, but no underflow.
)


def effect(variables: Variables, basis: Basis, coef: Array, output: int) -> Sql:
    """A term's effect on the predictor of one class, which is 0 if there is only one."""
    encoder, stored = basis.by_class(coef)
    return _Weighted(variables, [encoder], stored[[output]], None).sum()


class _Weighted(NamedTuple):
    """All products of a column from each of `factors`, with coefficients that go by `cell`."""

    variables: Variables
    factors: Sequence[Encoder]
    table: Array  # a row per cell, and a column per product. The last factor runs fastest.
    cell: Sql | None  # each row's, among those of the factors that have been dealt with

    def sum(self) -> Sql:
        """Deal with the first factor, and leave the others to further calls."""
        variables, engine = self.variables, self.variables.engine
        if not self.factors or not self.table.any():
            return looked_up(engine, self.table[:, 0], self.cell)
        first = self.factors[0]
        table = self.table.reshape(len(self.table), _width(first), -1)
        match first:
            case Intercept():
                return self._rest(table)
            case Zero():
                return engine.of(0.0)
            case Product():
                return self._rest(table, *first.parts)
            case OnGrid():  # each row is one point of the grid
                return self._rest(table, *first.parts[::-1])
            case Beside():
                blocks = np.split(table, np.cumsum(list(map(_width, first.parts)))[:-1], axis=1)
                return engine.sum(map(self._rest, blocks, first.parts))
            case Combination():
                return self._rest(table * first.coefficients[:, None], *first.parts)
            case WithMissing():
                known = self._rest(table[:, :-1], *first.parts)
                return engine.case((self._lacks(first), self._rest(table[:, -1])), default=known)
            case Filled():
                filled, known = self._rest(table * first.value), self._rest(table, *first.parts)
                return engine.case((self._lacks(first), filled), default=known)
            case ByLevel():
                known = self._rest(table, *first.parts)
                return engine.case((self._lacks(first), 0.0), default=known)
            case IsMissing():
                return engine.case((self._lacks(first), self._rest(table)), default=0.0)
            case Indicators():
                return self._by_level(first, table)
            case BSplines():
                return self._spline(first, table)
            case Numbers():
                return self._dense(variables.columns(first.variable), table)
            case Centred():
                return self._dense(list(self._centred(first)), table)
            case Radial():
                return self._dense(_covariances(variables, first), first.inverse_root @ table)
            case Signal():
                slopes = table[:, 1:] / first.scale
                constant = self._rest(table[:, 0] - first.means @ slopes)
                curve = variables.columns(first.variable)
                return constant + self._dense(curve, first.weighted_splines @ slopes)
        raise _unknown(first)

    def _rest(self, table: Array, *parts: Encoder) -> Sql:
        """The sum with some parts, or none, in place of the first factor."""
        factors = [*parts, *self.factors[1:]]
        return self._replace(factors=factors, table=table.reshape(len(table), -1)).sum()

    def _divided(self, cell: Sql, count: int) -> "_Weighted":
        """With each cell divided into `count`, among which a row lies in `cell`."""
        return self._replace(
            cell=cell if self.cell is None else (self.cell * count + cell).written()
        )

    def _lacks(self, encoder: Encoder) -> Sql:
        return self.variables.is_missing(leaf.variable for leaf in encoder.leaves())

    def _dense(self, columns: Sequence[Sql], table: Array) -> Sql:
        def summand(j: int) -> Sql:
            is_bare = len(self.factors) == 1 and (table[:, j] == 1).all()
            return columns[j] if is_bare else self._rest(table[:, j]) * columns[j]

        return self.variables.engine.sum(
            summand(j) for j in range(len(columns)) if table[:, j].any()
        )

    def _centred(self, encoder: Centred) -> Iterator[Sql]:
        for unit, mean in zip(np.eye(len(encoder.means)), encoder.means, strict=True):
            column = _Weighted(self.variables, encoder.parts, unit[None], None).sum()
            yield column - mean if mean else column

    def _by_level(self, encoder: Indicators, table: Array) -> Sql:
        """Levels without an effect, and new ones, share a last cell of zeros."""
        used = table.any(axis=(0, 2))
        levels = self.variables.levels(encoder.variable, encoder.levels)
        count = int(used.sum())
        cell = levels.position(np.pad(used, (encoder.skip_first, 0))).otherwise(count).written()
        cells = np.pad(table[:, used], [(0, 0), (0, 1), (0, 0)])
        return self._divided(cell, count + 1)._rest(cells.reshape(-1, table.shape[2]))

    def _spline(self, encoder: BSplines, table: Array) -> Sql:
        spline, x = encoder.spline, self.variables.number(encoder.variable)
        if spline.cyclic:
            x = x.engine.applied(partial(_wrapped, *spline.breaks[[0, -1]]), x).written()
        cell, distance = located(x, spline.breaks, spline.degree > 0)
        pieces = spline.pieces(table.transpose(1, 0, 2))  # cells × powers × earlier cells × others
        divided = self._divided(cell, len(pieces))
        by_power = pieces.transpose(1, 2, 0, 3).reshape(spline.degree + 1, -1, table.shape[2])
        return polynomial([divided._rest(own) for own in by_power], distance)


def _wrapped(low: float, high: float, x: Sql) -> Sql:
    inside = low + modulo(x - low, x.engine.of(high - low)).known()
    return x.engine.case(((x < low) | (x > high), inside), default=x)


def _width(encoder: Encoder) -> int:
    match encoder:
        case Intercept() | Zero() | Combination() | Filled() | IsMissing():
            return 1
        case Numbers():
            return encoder.width
        case Indicators():
            return len(encoder.levels) - encoder.skip_first
        case BSplines():
            return encoder.spline.width
        case Signal():
            return encoder.spline.width + 1
        case Radial():
            return len(encoder.knots)
        case WithMissing():
            return encoder.width + 1
        case Beside() | Centred():
            return sum(map(_width, encoder.parts))
        case Product() | OnGrid() | ByLevel():
            return math.prod(map(_width, encoder.parts))
    raise _unknown(encoder)


def _unknown(encoder: Encoder) -> Untranslatable:
    name = type(encoder.columns if isinstance(encoder, Own) else encoder).__name__
    return Untranslatable(f"Its columns come from {name}, which only Python can compute.")


def _covariances(variables: Variables, encoder: Radial) -> list[Sql]:
    """Matérn's, which at a smoothness of p + ½ is exp(−r) times a polynomial of degree p."""
    p, rest = divmod(encoder.smoothness, 1)
    if rest != 0.5:
        raise Untranslatable(
            f"The smoothness {encoder.smoothness:g} needs a Bessel function. Use 0.5, 1.5 or 2.5."
        )
    p = int(p)
    series = [2**k * math.comb(p, k) / math.perm(2 * p, k) for k in range(p + 1)]
    point = [variables.number(leaf.variable) for leaf in encoder.leaves()]

    def with_knot(knot: Array) -> Sql:
        squares = ((x - at) * (x - at) for x, at in zip(point, knot, strict=True))
        r = least(variables.engine.sum(squares).call("SQRT") / encoder.theta, _FARTHEST).written()
        return polynomial(series, r) * (-r).call("EXP")

    return list(map(with_knot, encoder.knots))
