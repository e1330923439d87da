"""Figures, colours and labels that all plots share. Users' text is never read as mathematics."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.plotting.layout import Layout, Size
from gamboost.plotting.look import PLAIN, Look, Style
from gamboost.results import Ax, Axes, Figure

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
GREY, PALE = "#555555", "#BBBBBB"
MOST_PANELS = 64
MOST_DOTS = 5000
_MOST_VALUES = 8


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def panels(
    count: int, ax: Ax | None, size: Size = (3.3, 2.7), large: Mapping[int, Size] = {}
) -> tuple[Figure | Ax, list[Axes]]:
    """What the plot returns, and `count` axes: the user's, or those of a new figure.

    There the `large` panels, given by position, get rows of their own below the others.
    """
    if ax is not None:
        axes = list(np.array(ax).flat)
        if len(axes) < count:
            raise ValueError(f"The plot has {count} panels, but ax holds {len(axes)}.")
        return ax, axes[:count]
    from matplotlib import pyplot

    from gamboost.plotting.artists import MeasuredOnce, ShownOnce, TicksInView

    layout = Layout.of(count, size, large)
    figure = pyplot.figure(figsize=layout.size, FigureClass=ShownOnce)
    figure.set_layout_engine("constrained", hspace=0.06, wspace=0.04)
    axes = [figure.add_subplot(x, axes_class=MeasuredOnce) for x in layout.places(figure)]
    for one in axes:
        for axis in one.xaxis, one.yaxis:
            axis.set_major_locator(TicksInView())
            axis.isDefault_majloc = True  # so that dates and categories still bring their own
        if count > 4:  # small panels are calmer, and much quicker to draw, with few ticks
            one.locator_params(axis="y", nbins=5)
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


def footnote(ax: Axes, text: str, look: Look) -> None:
    """What a reader must know, below all panels of the figure. The label "note" replaces it."""
    figure = cast("Figure", ax.figure)
    if text := look.labels.get("note", text):
        width, height = figure.get_size_inches()
        text = wrapped(text, int(17 * width), 6)
        figure.supxlabel(text, size="x-small", color=GREY, parse_math=False)
        figure.set_size_inches(width, height + 0.13 * len(text.splitlines()))


def wrapped(text: str, width: int, most: int = 3) -> str:
    """The text in lines of some width. An argument stays on one line with its value."""
    lines = text.replace(" = ", "\0=\0").splitlines()
    return "\n".join(textwrap.fill(line, width, max_lines=most) for line in lines).replace(
        "\0", " "
    )


def legend(ax: Axes, handles: Sequence[Any], texts: Sequence[str], **options: Any) -> None:
    # The texts are set afterwards, since matplotlib would hide one that begins with "_".
    box = ax.legend(handles, ["-"] * len(handles), edgecolor="none", fontsize="small", **options)
    for entry, text in zip(box.get_texts(), texts, strict=True):
        entry.set(text=text, parse_math=False)
    box.get_title().set(parse_math=False, fontsize="small")


def zero_line(ax: Axes) -> None:
    ax.axhline(0, color=PALE, linewidth=0.6, zorder=0)


def dots(ax: Axes, x: Array, y: Array, hue: object = GREY, marker: str = "o") -> None:
    """Rows of the data behind the lines or, of very many, a sample."""
    shown = some_rows(len(x))
    alpha = float(np.clip(7 / np.sqrt(len(shown) or 1), 0.12, 0.55))
    style: Style = {
        "ms": 2.6,
        "mew": 0,
        "alpha": alpha,
        "zorder": 0.8,
        "rasterized": len(shown) > 2000,
    }
    ax.plot(x[shown], y[shown], marker, color=hue, in_layout=False, **style)


def some_rows(count: int) -> Array:
    if count <= MOST_DOTS:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, MOST_DOTS, replace=False))


def log_axis(ax: Axes, which: str, shift: float = 0) -> None:
    """Make the "x" or "y" axis even in log(value + shift), and label it with plain numbers."""
    from gamboost.plotting.artists import plain_log_ticks

    set_scale = ax.set_xscale if which == "x" else ax.set_yscale
    if shift:
        set_scale("function", functions=(partial(_log, shift), partial(_exp, shift)))
    else:
        set_scale("log")
    plain_log_ticks(ax.xaxis if which == "x" else ax.yaxis, shift)


def _log(shift: float, x: Array) -> Array:
    return np.log(np.maximum(x + shift, 1e-300))


def _exp(shift: float, x: Array) -> Array:
    return np.exp(x) - shift


def scale_x_axis(ax: Axes, values: Array, log_shift: float | None = None) -> None:
    """Make the axis logarithmic if it has a shift, and give dates concise ticks."""
    if log_shift is not None and values.dtype.kind != "M":
        log_axis(ax, "x", log_shift)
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


def value_in_words(value: object, look: Look) -> str:
    """A level, a date, or a number to the digits that a reader needs."""
    if isinstance(value, float):
        return look.text(np.format_float_positional(value, 6, fractional=False, trim="-"))
    return look.text(str(value).removesuffix(" 00:00:00"))


def values_in_words(values: Mapping[str, object], look: Look, chosen: Collection[str] = ()) -> str:
    """As in "sex = female, age = 40". The user's `chosen` values come first, and then levels."""
    names = sorted(values, key=lambda name: (name not in chosen, isinstance(values[name], float)))
    most = max(_MOST_VALUES, len(chosen))
    texts = [
        f"{look.text(name)} = {'its mean' if isinstance(x, list) else value_in_words(x, look)}"
        for name in names[:most]
        for x in [values[name]]
    ]
    return ", ".join(texts + [f"and {len(names) - most} more typical values"] * (len(names) > most))
