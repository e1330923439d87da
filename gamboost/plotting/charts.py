"""Charts of one panel: rankings, and quantities along the iterations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gamboost.linalg.native import Array
from gamboost.plotting.canvas import GREY, PALE, colour, label, legend, panels, wrapped, zero_line
from gamboost.results import Ax, Axes, Figure

MOST_BARS = 30
_MOST_NAMED = 12  # lines in a legend
_SIZE = (5.6, 3.6)


def _ranking(names: pd.Index, quantity: str, ax: Ax | None) -> tuple[Figure | Ax, Axes]:
    """Axes with a row per name, the first on top."""
    texts = [wrapped(str(name), 44) for name in names]
    lines = sum(max(text.count("\n"), 0.4) + 0.6 for text in texts)
    result, (one,) = panels(1, ax, (6.4, 0.9 + 0.26 * max(lines, 3)))
    one.set_yticks(range(len(names)), texts, parse_math=False)
    one.set_ylim(max(len(names), 1) - 0.4, -0.6)
    one.tick_params(axis="y", length=0)
    label(one, quantity)
    return result, one


def bars(values: pd.Series, quantity: str, ax: Ax | None, cutoff: float = 0) -> Figure | Ax:
    """In the given order. Negative bars, and bars short of a `cutoff`, get other colours."""
    title = f"The first {MOST_BARS} of {len(values)}" if len(values) > MOST_BARS else ""
    values = values.iloc[:MOST_BARS]
    result, one = _ranking(values.index, quantity, ax)
    colours = [PALE if cutoff and x < cutoff else colour(int(x < 0)) for x in values]
    one.barh(range(len(values)), values, height=0.7, color=colours)
    one.axvline(cutoff, color=GREY, linewidth=0.8, linestyle="--" if cutoff else "-")
    label(one, quantity, title=title)
    return result


def intervals(table: pd.DataFrame, quantity: str, ax: Ax | None) -> Figure | Ax:
    """From the columns of an estimate, a lower and an upper end."""
    estimate, lower, upper = table.to_numpy().T
    result, one = _ranking(table.index, quantity, ax)
    one.axvline(0, color=PALE, linewidth=0.6)
    one.hlines(range(len(table)), lower, upper, color=colour(0), alpha=0.6)
    one.plot(estimate, range(len(table)), "o", color=colour(0), markersize=5)
    return result


def criterion(
    curve: pd.Series, quantity: str, marks: Mapping[str, int], others: Array | None, ax: Ax | None
) -> Figure | Ax:
    """A curve over the iterations, in front of `others`, with some iterations marked."""
    result, (one,) = panels(1, ax, _SIZE)
    if others is not None:
        one.plot(curve.index, others.T, color=PALE, linewidth=0.6, alpha=0.7)
    one.plot(curve.index, curve, color=colour(0), linewidth=2)
    handles = [
        one.axvline(iteration, color=colour(1), linewidth=1, linestyle=style)
        for iteration, style in zip(marks.values(), ["--", ":"], strict=False)
    ]
    legend(one, handles, list(marks), loc="upper right")
    label(one, "iteration", quantity)
    return result


def profiles(curves: Mapping[str, pd.Series], quantity: str, ax: Ax | None) -> Figure | Ax:
    """Several curves over the iterations, each with its minimum marked."""
    result, (one,) = panels(1, ax, _SIZE)
    handles = []
    for position, curve in enumerate(curves.values()):
        handles += one.plot(curve.index, curve, ".-", color=colour(position))
        one.axvline(curve.index[curve.argmin()], color=colour(position), linewidth=1, ls="--")
    legend(one, handles, [f"{name}: least at {x.idxmin()}" for name, x in curves.items()])
    label(one, "mstop, with the others at their best", quantity)
    return result


def paths(table: pd.DataFrame, quantity: str, ax: Ax | None, steps: bool = False) -> Figure | Ax:
    """A line per column. Those that end farthest from 0 are coloured and named."""
    result, (one,) = panels(1, ax, (7.2, 3.8))
    order = np.argsort(-np.abs(table.to_numpy()[-1]), kind="stable")
    named = sorted(order[:_MOST_NAMED], key=lambda column: -table.iloc[-1, column])
    style = "steps-post" if steps else "default"
    if len(order) > _MOST_NAMED:
        one.plot(table.iloc[:, order[_MOST_NAMED:]], color=PALE, linewidth=0.6, drawstyle=style)
    handles = []
    for position, column in enumerate(named):
        dashes = "-" if position < 8 else "--"
        handles += one.plot(table.iloc[:, column], dashes, color=colour(position), drawstyle=style)
    if handles:
        texts = [wrapped(str(table.columns[column]), 36) for column in named]
        legend(one, handles, texts, loc="upper left", bbox_to_anchor=(1, 1))
    zero_line(one)
    label(one, str(table.index.name), quantity)
    return result


def matrix(values: Array, x: str, y: str, quantity: str, ax: Ax | None) -> Figure | Ax:
    result, (one,) = panels(1, ax, _SIZE)
    image = one.imshow(values, aspect="auto", cmap="Blues", interpolation="nearest")
    one.figure.colorbar(image, ax=one, label=quantity)
    one.locator_params(integer=True)
    label(one, x, y)
    return result
