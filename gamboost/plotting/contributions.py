"""What some variables or terms add to a prediction: in one row, or across many."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.plotting.canvas import GREY, PALE, colour, label, name_rows, panels, wrapped
from gamboost.plotting.charts import MOST_BARS
from gamboost.plotting.look import Look
from gamboost.results import Ax, Axes, Figure

_MOST_POINTS = 500  # in a strip


class Summands(NamedTuple):
    """One panel. The first summand is the offset."""

    title: str
    quantity: str
    names: list[str]
    values: Array  # summands × rows

    def ranked(self, sizes: Array) -> "Summands":
        """The largest first, without those of size 0. The smallest of too many are summed."""
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        shown, rest = np.split(order, [MOST_BARS - (len(order) > MOST_BARS)])
        names = [wrapped(self.names[j], 44) for j in shown]
        if not len(rest):
            return self._replace(names=names, values=self.values[shown])
        values = np.vstack([self.values[shown], self.values[rest].sum(axis=0)])
        return self._replace(names=[*names, f"{len(rest)} others"], values=values)


def _axes(each: Sequence[Summands], ax: Ax | None, further: int) -> tuple[Figure | Ax, list[Axes]]:
    lines = further + max(sum(name.count("\n") + 1 for name in x.names) for x in each)
    return panels(len(each), ax, (4.4 if len(each) > 1 else 6.4, 1.2 + 0.28 * lines))


def waterfalls(each: Sequence[Summands], ax: Ax | None, look: Look) -> Figure | Ax:
    """For one row. Each bar starts where the last ended, and the first at the offset."""
    each = [x.ranked(np.append(np.inf, np.abs(x.values[1:, 0]))) for x in each]
    result, axes = _axes(each, ax, 1)
    for one, (title, quantity, names, values) in zip(axes, each, strict=True):
        steps = values[:, 0]
        ends = steps.cumsum()
        rows = np.arange(len(steps))
        style = look.marks(color=[colour(int(step < 0)) for step in steps[1:]])
        one.use_sticky_edges = False
        one.barh(rows[1:], steps[1:], 0.7, ends[:-1], **style)
        one.vlines(ends, rows, rows + 1, GREY, linewidth=0.6)
        one.plot(ends[[0, -1]], [0, len(rows)], "D", color=GREY, markersize=5)
        numbers = [f"{ends[0]:.3g}", *(f"{step:+.3g}" for step in steps[1:]), f"{ends[-1]:.3g}"]
        for row, text in enumerate(numbers):
            one.text(
                1.02, row, text, transform=one.get_yaxis_transform(), va="center", size="small"
            )
        name_rows(one, [*names, "total"])
        label(one, quantity, title=title)
    return result


def strips(each: Sequence[Summands], ax: Ax | None, look: Look) -> Figure | Ax:
    """For many rows: a strip of points for each summand that varies, about its mean."""
    each = list(map(_about_means, each))
    result, axes = _axes(each, ax, 0)
    style = look.marks(color=colour(0), markersize=3, alpha=0.35, markeredgewidth=0)
    for one, (title, quantity, names, values) in zip(axes, each, strict=True):
        # Evenly spaced order statistics show any number of rows, with both ends.
        ranks = np.linspace(0, values.shape[1] - 1, min(values.shape[1], _MOST_POINTS), dtype=int)
        x = np.sort(values)[:, ranks]
        y = np.arange(len(x))[:, None] + np.random.default_rng(0).uniform(-0.3, 0.3, x.shape)
        one.axvline(0, color=PALE, linewidth=0.6, zorder=0)
        one.plot(x.ravel(), y.ravel(), "o", **style)
        name_rows(one, names)
        label(one, f"{quantity}, less its mean", title=title)
    return result


def _about_means(summands: Summands) -> Summands:
    """On the rows that have a prediction, ranked by the mean distance."""
    values = summands.values[:, ~np.isnan(summands.values).any(axis=0)]
    if not values.size:
        raise ValueError("No row has a prediction, so there is nothing to draw.")
    values = values - values.mean(axis=1, keepdims=True)
    sizes = np.abs(values).mean(axis=1) * (np.ptp(values, axis=1) > 0)
    return summands._replace(values=values).ranked(sizes)
