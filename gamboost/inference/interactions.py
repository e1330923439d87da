"""`interactions`: the pairs of variables that would add most to a model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gamboost.boosting.problem import Problem
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Factor, as_factor
from gamboost.frame.frame import Frame
from gamboost.inference.pairs import Screen, standardised
from gamboost.learners.bstick import bstick
from gamboost.learners.term import Term
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Look
from gamboost.results import Ax, Figure, Tabled

MOST_VARIABLES = 500
_MOST_LEVELS = 500
_MOST_COLUMNS = 1000  # that knots may bring a pair's term to


class Interactions(Tabled):
    """From `interactions`: `first`, `second`, their `gain`, and a `term` to pass to `update`."""

    _screened: int

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """The pairs, by their gain."""
        look = Look.of(labels, None, style)
        names = self._table["first"].map(look.text) + " × " + self._table["second"].map(look.text)
        return charts.bars(self._table["gain"].set_axis(names), "gain", ax, look)

    def _lines(self) -> list[str]:
        return [f"The best {len(self._table)} of {self._screened} pairs"]


def interactions(fit: Fit, problem: Problem, parameter: int, top: int) -> Interactions:
    """The `top` pairs of variables, by their gain on one parameter's gradient."""
    frame = problem.sample.frame
    if fit.structure.on_grid:
        raise ValueError("The variables of a grid (%O%) have no rows in common to screen.")
    names = screenable(frame, fit.structure.all_columns)
    if not 2 <= len(names) <= MOST_VARIABLES:
        found = f"and the model has {len(names)}"
        raise ValueError(f"Screening takes 2 to {MOST_VARIABLES} variables that vary, {found}.")
    screen = Screen([frame.column(name) for name in names], problem.weights)
    layers = slice(None) if fit.structure.classes else slice(parameter, parameter + 1)
    u, h, unit = standardised(problem.loss(fit.path.end, plain=True), layers)
    gains = screen.statistics(u, h) * unit / problem.weights.sum()
    best = np.argsort(-gains, kind="stable")[:top]
    pairs = [(names[a], names[b]) for a, b in screen.pairs[best]]
    table = pd.DataFrame(pairs, columns=["first", "second"])
    terms = [str(pair_term(frame, *pair)) for pair in pairs]
    return Interactions(table.assign(gain=gains[best], term=terms), len(gains))


def screenable(frame: Frame, names: Sequence[str]) -> list[str]:
    """The columns that vary, except matrices and factors too large for a pair's term."""
    columns = {name: frame.column(name) for name in names if name not in frame.scope.matrices}
    counts = {name: len(as_factor(x, name).observed().levels) for name, x in columns.items()}
    return [
        name
        for name, count in counts.items()
        if count > 1 and not (isinstance(columns[name], Factor) and count > _MOST_LEVELS)
    ]


def pair_term(frame: Frame, first: str, second: str) -> Term:
    """The `bstick` term of two columns. Beside one of few values, a number gets more knots."""
    columns = [frame.column(name) for name in (first, second)]
    factors = [as_factor(column, "").observed() for column in columns]
    counts = [len(factor.levels) for factor in factors]
    cells = len(np.unique(factors[0].codes * (counts[1] + 1) + factors[1].codes))
    df = min(12, round(0.7 * cells))
    levels = [n for n, x in zip(counts, columns, strict=True) if isinstance(x, Factor)]
    if len(levels) == 2:
        return bstick(first, second, df=df)
    affordable = max(_MOST_COLUMNS // max(levels, default=1) - 2, 0)
    return bstick(first, second, knots=min(22 if min(counts) <= 5 else 8, affordable), df=df)
