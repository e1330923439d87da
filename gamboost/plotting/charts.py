"""Charts of one panel: rankings, and quantities along the iterations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.plotting.canvas import (
    GREY,
    PALE,
    colour,
    label,
    legend,
    log_axis,
    name_rows,
    panels,
    wrapped,
    zero_line,
)
from gamboost.plotting.look import Look
from gamboost.results import Ax, Axes, Figure

MOST_BARS = 30
_MOST_NAMED = 12  # lines in a legend
_SIZE = (5.6, 3.6)


def _ranking(names: pd.Index, ax: Ax | None) -> tuple[Figure | Ax, Axes]:
    """Axes with a row per name, the first on top."""
    texts = [wrapped(str(name), 44) for name in names]
    lines = sum(max(text.count("\n"), 0.4) + 0.6 for text in texts)
    result, (one,) = panels(1, ax, (6.4, 0.9 + 0.26 * max(lines, 3)))
    name_rows(one, texts)
    return result, one


def bars(
    values: pd.Series, quantity: str, ax: Ax | None, look: Look, cutoff: float = 0
) -> Figure | Ax:
    """A bar per value, in order. Negative bars, and bars short of a `cutoff`, get other colours."""
    title = f"The first {MOST_BARS} of {len(values)}" if len(values) > MOST_BARS else ""
    values = values.iloc[:MOST_BARS]
    result, one = _ranking(values.index, ax)
    colours = [PALE if cutoff and x < cutoff else colour(int(x < 0)) for x in values]
    one.barh(range(len(values)), values, height=0.7, **look.marks(color=colours))
    one.axvline(cutoff, color=GREY, linewidth=0.8, linestyle="--" if cutoff else "-")
    label(one, look.text(quantity), title=title)
    return result


def intervals(
    table: pd.DataFrame, quantity: str, ax: Ax | None, look: Look, title: str = "",
    are_ratios: bool = False,
) -> Figure | Ax:  # fmt: skip
    """A point and an interval per row, from the columns of an estimate and its two ends."""
    estimate, lower, upper = table.to_numpy().T
    result, one = _ranking(table.index.map(look.text), ax)
    style = look.marks(color=colour(0), markersize=5)
    one.axvline(float(are_ratios), color=GREY, linewidth=0.6)
    one.hlines(range(len(table)), lower, upper, color=style["color"], alpha=0.6)
    one.plot(estimate, range(len(table)), "o", **style)
    for row, ends in enumerate(table.to_numpy() if title else ()):
        text = "{:.3g} ({:.3g} to {:.3g})".format(*ends).replace("-", "\N{MINUS SIGN}")
        one.text(1.02, row, text, transform=one.get_yaxis_transform(), va="center", size="small")
    if are_ratios:
        log_axis(one, "x")
    label(one, look.text(quantity), title=title)
    return result


def criterion(
    curve: pd.Series,
    quantity: str,
    marks: Mapping[str, int],
    others: Array | None,
    ax: Ax | None,
    look: Look,
) -> Figure | Ax:
    """A curve over the iterations, in front of `others`, with some iterations marked."""
    result, (one,) = panels(1, ax, _SIZE)
    if others is not None:
        one.plot(curve.index, others.T, color=PALE, linewidth=0.6, alpha=0.7)
    one.plot(curve.index, curve, **look.marks(color=colour(0), linewidth=2))
    handles = [
        one.axvline(iteration, color=colour(1), linewidth=1, linestyle=style)
        for iteration, style in zip(marks.values(), ["--", ":"], strict=False)
    ]
    legend(one, handles, list(marks), loc="upper right")
    _finish(one, "iteration", quantity, look)
    return result


def profiles(
    curves: Mapping[str, pd.Series], quantity: str, ax: Ax | None, look: Look
) -> Figure | Ax:
    """Several curves over the iterations, each with its minimum marked."""
    result, (one,) = panels(1, ax, _SIZE)
    handles = []
    for position, curve in enumerate(curves.values()):
        handles += one.plot(curve.index, curve, **look.marks(color=colour(position), marker="."))
        one.axvline(curve.index[curve.argmin()], color=colour(position), linewidth=1, ls="--")
    legend(
        one, handles, [f"{look.text(name)}: least at {x.idxmin()}" for name, x in curves.items()]
    )
    _finish(one, "mstop, with the others at their best", quantity, look)
    return result


def paths(
    table: pd.DataFrame,
    quantity: str,
    ax: Ax | None,
    look: Look,
    steps: bool = False,
    cutoff: float = 0,
    ends: tuple[Array, Array] | None = None,
) -> Figure | Ax:
    """A line per column. Those that end farthest from 0 get colours, names and any band."""
    result, (one,) = panels(1, ax, (7.2, 3.8))
    order = np.argsort(-np.abs(table.to_numpy()[-1]), kind="stable")
    named = sorted(order[:_MOST_NAMED], key=lambda column: -table.iloc[-1, column])
    style = "steps-post" if steps else "default"
    if len(order) > _MOST_NAMED:
        one.plot(table.iloc[:, order[_MOST_NAMED:]], color=PALE, linewidth=0.6, drawstyle=style)
    handles = []
    for position, column in enumerate(named):
        dashes = "-" if position < 8 else "--"
        own = look.marks(color=colour(position), linestyle=dashes, drawstyle=style)
        handles += one.plot(table.iloc[:, column], **own)
        if ends:
            lower, upper = (end[:, column] for end in ends)
            shade = {"color": own["color"], "alpha": 0.2, "lw": 0}
            one.fill_between(table.index, lower, upper, step="post" if steps else None, **shade)
    if handles:
        texts = [wrapped(look.text(table.columns[column]), 36) for column in named]
        legend(one, handles, texts, loc="upper left", bbox_to_anchor=(1, 1))
    zero_line(one)
    if cutoff:
        one.axhline(cutoff, color=GREY, linewidth=0.8, linestyle="--")
    _finish(one, str(table.index.name), quantity, look)
    return result


def _finish(ax: Axes, x: str, y: str, look: Look) -> None:
    label(ax, look.text(x), look.text(y))
    if look.ylim:
        ax.set_ylim(look.ylim)


def matrix(values: Array, x: str, y: str, quantity: str, ax: Ax | None) -> Figure | Ax:
    result, (one,) = panels(1, ax, _SIZE)
    image = one.imshow(values, aspect="auto", cmap="Blues", interpolation="nearest")
    one.figure.colorbar(image, ax=one, label=quantity)
    one.locator_params(integer=True)
    label(one, x, y)
    return result
