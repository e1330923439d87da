"""The few columns that stand for each term in the test of proportional hazards."""

from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Factor, Matrix
from gamboost.frame.expression import Expression, Variables, title
from gamboost.learners.basis.basis import Basis

_FITTED = "fitted effect"
_WIDEST = 13  # columns of one term, with an intercept
_EVENTS_PER_COLUMN = 5
_FEWEST, _MOST = 12, 100  # columns that are allowed in all
_MOST_KNOTS = 8


class TermColumns(NamedTuple):
    label: str
    names: list[str]  # of the columns
    values: Array  # a row for each column
    bends: Array  # further columns, which are not tested, but may complete a curve
    effect: Array  # as fitted

    def bent(self) -> "TermColumns":
        """With the bends after the named columns."""
        return self._replace(values=np.vstack([self.values, self.bends]), bends=self.bends[:0])


def testable(fit: Fit) -> list[int]:
    """Random effects are left as they are, as in R."""
    return np.flatnonzero(
        ~np.isin(fit.structure.terms.kinds, ["random", "inert", "constant"])
    ).tolist()


def term_columns(fit: Fit, problem: Problem, events: float) -> list[TermColumns]:
    """In formula order, for as many terms as the events allow. The strongest have first claim.

    An effect that changes its sign may never be selected, so the others follow if they are few.
    """

    def effect(term: int) -> Array:
        return problem.designs[term].dot(fit.total(term))

    room, terms = int(np.clip(events / _EVENTS_PER_COLUMN, _FEWEST, _MOST)), testable(fit)
    spreads = {term: effect(term).std() for term in terms if term in fit.totals}
    queue = sorted(spreads, key=lambda term: -spreads[term])[:room]
    queue += [term for term in terms if term not in spreads] if len(terms) <= room else []
    bases = {term: fit.structure.terms[term] for term in queue}
    whole = {t for t, x in bases.items() if x.kind in ("linear", "levels") and x.width <= _WIDEST}
    linear = {bases[term].variables for term in whole}
    curved = sum(len(x.variables) for term, x in bases.items() if term not in whole)
    knots = int(np.clip(2 + room / 2 / max(curved, 1), 2, _MOST_KNOTS))
    found: dict[int, TermColumns] = {}
    for term in queue:
        basis, own, beside = bases[term], effect(term), list[Array]()
        if term in whole:
            each = map(problem.designs[term].dot, np.eye(basis.width))
            tested = dict(zip(basis.names, each, strict=True))
        else:
            tested, beside = _of_flexible(problem, basis, own, linear, knots)
        tested = {name: x for name, x in tested.items() if _varies(x)}
        if tested and len(tested) <= room + (not found) * _WIDEST:
            values, bends = np.array([*tested.values()]), np.reshape(beside, (-1, len(own)))
            found[term] = TermColumns(basis.label, list(tested), values, bends, own)
            room -= len(tested)
    return [found[term] for term in sorted(found)]


def _varies(column: Array) -> bool:
    return bool(np.ptp(column) > 1e-12 * np.abs(column).max())


def _of_flexible(
    problem: Problem, basis: Basis, effect: Array, linear: Container[Variables], knots: int
) -> tuple[dict[str, Array], list[Array]]:
    """Returns the columns to test, and the bends of the term's variables.

    The fitted effect is tested, and each variable that has no `linear` term.
    """
    plain = {x: dict(_plain_columns(problem, x)) for x in basis.variables}
    free = {
        name: x for key, own in plain.items() if (key,) not in linear for name, x in own.items()
    }
    # A tree's effect has learnt which rows have early events, and so always seems to fade.
    fitted = {} if basis.kind == "tree" else {_FITTED: effect}
    if len(free) >= _WIDEST:
        return fitted, []
    bends = [bend for own in plain.values() for x in own.values() for bend in _bends(x, knots)]
    return fitted | free, bends


def natural_spline(x: Array, knots: int) -> Array:
    """A column for each knot, of which there are fewer if x has few values. They sum to 1."""
    places = np.unique(np.quantile(x, np.linspace(0, 1, knots), method="nearest"))
    return scipy.interpolate.CubicSpline(places, np.eye(len(places)), bc_type="natural")(x)


def _bends(x: Array, knots: int) -> Array:
    """What a natural spline adds to a line, with a row for each column."""
    if not _varies(x):
        return np.zeros((0, len(x)))
    z = (x - x.mean()) / x.std()
    inner = natural_spline(z, knots).T[1:-1]
    return inner - np.outer(inner @ z / len(z), z)


def _plain_columns(problem: Problem, variable: Expression) -> Iterator[tuple[str, Array]]:
    """A number as it is, or the indicators of a few levels. A missing value gets the mean."""
    frame = problem.sample.frame
    if problem.structure.on_grid or not len(rows := frame.known([variable])):
        return
    column, name = frame.take(rows).variable(variable), title(variable)
    if isinstance(column, Matrix):
        return
    if isinstance(column, Factor):
        labels = column.labels if len(column.labels) <= _WIDEST else []
        known = {f"{name}{x}": column.codes == code for code, x in enumerate(labels) if code}
    else:
        known = {name: column}
    for name, values in known.items():
        filled = np.full(len(frame), values.mean())
        filled[rows] = values
        yield name, filled
