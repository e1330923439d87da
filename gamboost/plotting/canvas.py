"""Figures, colours and labels that all plots share. Users' text is never read as mathematics."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.plotting.look import PLAIN, Look
from gamboost.results import Ax, Axes, Figure

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
GREY, PALE = "#555555", "#BBBBBB"
MOST_PANELS = 64


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def panels(
    count: int, ax: Ax | None, size: tuple[float, float] = (3.3, 2.7), tall: Sequence[int] = ()
) -> tuple[Figure | Ax, list[Axes]]:
    """What the plot returns, and `count` axes: the user's, or those of a new figure.

    A new figure also gets a panel of full height for each number of lines in `tall`.
    """
    if ax is not None:
        axes = list(np.array(ax).flat)
        if len(axes) < count:
            raise ValueError(f"The plot has {count} panels, but ax holds {len(axes)}.")
        return ax, axes[:count]
    from matplotlib import pyplot

    from gamboost.plotting.artists import MeasuredOnce, ShownOnce, TicksInView

    columns = count if count <= 3 else 2 if count == 4 else max(3, round(math.sqrt(count)))
    rows = -(-count // columns) if count else 1
    across = columns + len(tall)
    height = max(size[1] * rows, 3.4 * (size[1] > 2.5), 0.8 + 0.17 * max(tall, default=0))
    figure = pyplot.figure(figsize=(max(size[0] * across, 4.6), height), FigureClass=ShownOnce)
    figure.set_layout_engine("constrained", hspace=0.06, wspace=0.04)
    grid = figure.add_gridspec(rows, across)
    places = [grid[divmod(position, columns)] for position in range(count)]
    places += [grid[:, j] for j in range(columns, across)]
    axes = [figure.add_subplot(place, axes_class=MeasuredOnce) for place in places]
    for one in axes:
        for axis in one.xaxis, one.yaxis:
            axis.set_major_locator(TicksInView())
            axis.isDefault_majloc = True  # so that dates and categories still bring their own
        one.spines[["top", "right"]].set_visible(False)
        one.spines[:].set_in_layout(False)  # the ticks' labels reach further
        one.tick_params(labelsize="small")
    return figure, axes


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.set_title(wrapped(title, 38), fontsize="small", parse_math=False)


def pin_title(ax: Axes) -> None:
    """Unless the y axis has a factor on top, for which the title may have to make way.

    To look for that at each drawing, matplotlib measures the whole axis again.
    """
    formatter = ax.yaxis.get_major_formatter()
    formatter.set_locs(list(ax.yaxis.get_majorticklocs()))
    if not formatter.get_offset():
        ax.set_title(ax.get_title(), fontsize="small", y=1)


def wrapped(text: str, width: int) -> str:
    """The text in lines of some width. An argument stays on one line with its value."""
    lines = text.replace(" = ", "\0=\0").splitlines()
    return "\n".join(textwrap.fill(line, width, max_lines=3) for line in lines).replace("\0", " ")


def legend(ax: Axes, handles: Sequence[Any], texts: Sequence[str], **options: Any) -> None:
    # The texts are set afterwards, since matplotlib would hide one that begins with "_".
    box = ax.legend(handles, ["-"] * len(handles), edgecolor="none", fontsize="small", **options)
    for entry, text in zip(box.get_texts(), texts, strict=True):
        entry.set(text=text, parse_math=False)
    box.get_title().set(parse_math=False, fontsize="small")


def zero_line(ax: Axes) -> None:
    ax.axhline(0, color=PALE, linewidth=0.6, zorder=0)


def scale_x_axis(ax: Axes, values: Array, logarithmic: bool = False) -> None:
    """Make the axis logarithmic if asked, and give dates concise ticks."""
    if logarithmic:
        ax.set_xscale("log")
    if values.dtype.kind == "M":
        from matplotlib import dates

        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def name_rows(ax: Axes, texts: Sequence[str], margin: float = 0.6) -> None:
    """Label the rows 0, 1, … of the y axis, with the first on top."""
    ax.set_yticks(range(len(texts)), texts, parse_math=False)
    ax.set_ylim(max(len(texts), 1) - 1 + margin, -margin)
    ax.tick_params(axis="y", length=0)


def plottable(values: pd.Index) -> Array:
    """Positions on an axis: numbers, dates without a zone, durations in days, or level codes."""
    if isinstance(values, pd.CategoricalIndex):
        return np.asarray(values.codes)
    if isinstance(values, pd.DatetimeIndex):
        return values.tz_localize(None).to_numpy()
    return np.asarray(values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values)


def axis_name(values: pd.Index, look: Look = PLAIN) -> str:
    return look.text(values.name) + " (days)" * (values.dtype.kind == "m")
