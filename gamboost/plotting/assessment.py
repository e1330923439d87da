"""Plots of how well a model predicts, and of what it leaves in its residuals."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.plotting.canvas import GREY, PALE, colour, label, legend, panels, wrapped, zero_line
from gamboost.plotting.look import Look
from gamboost.plotting.maps import Scale, points
from gamboost.results import Ax, Axes, Figure

_SQUARE = (3.6, 3.4)
_MOST_TIMES, _MOST_COURSES = 6, 7


class Course(NamedTuple):
    """The coefficient of one of a term's columns over time."""

    term: str
    column: str
    p: float  # of the term's test
    constant: float
    curve: pd.DataFrame  # `estimate`, `lower` and `upper`, by time
    means: pd.Series  # of the scaled Schoenfeld residuals of successive events, by time


def classes(
    curves: Mapping[str, tuple[Array, Array, float]], bins: Mapping[str, pd.DataFrame],
    ax: Ax | None, look: Look,
) -> Figure | Ax:  # fmt: skip
    """Each class's ROC curve with its area, and its calibration if there are `bins`."""
    result, axes = panels(1 + bool(bins), ax, _SQUARE)
    handles, texts = [], []
    for position, (name, (false, true, area)) in enumerate(curves.items()):
        style = look.marks(color=colour(position))
        handles += axes[0].plot(false, true, **style)
        texts.append(f"{look.text(name)}: " * (len(curves) > 1) + f"AUC {area:.3f}")
        if (table := bins.get(name)) is not None:
            axes[1].vlines(
                table["predicted"], table["lower"], table["upper"], style["color"], alpha=0.5
            )
            axes[1].plot(
                table["predicted"], table["observed"], **{"marker": "o", "markersize": 4, **style}
            )
    legend(axes[0], handles, texts, loc="lower right")
    names = [
        ("false positive rate", "true positive rate"),
        ("predicted probability", "observed share"),
    ]
    for one, (x, y) in zip(axes, names, strict=False):
        _diagonal(one)
        label(one, look.text(x), look.text(y))
    return result


def amounts(
    name: str, predicted: Array, observed: Array, bins: pd.DataFrame | None,
    ax: Ax | None, look: Look,
) -> Figure | Ax:  # fmt: skip
    result, (one,) = panels(1, ax, _SQUARE)
    _scatter(one, predicted, observed, look)
    if bins is not None:
        handles = one.plot(bins["predicted"], bins["observed"], "o-", color=colour(1), markersize=4)
        legend(one, handles, [look.text("mean of each tenth")])
    one.axline((predicted[0], predicted[0]), slope=1, color=GREY, linewidth=0.7, linestyle="--")
    label(one, f"predicted {look.text(name)}", f"observed {look.text(name)}")
    return result


def shares_below(levels: Array, shares: list[float], ax: Ax | None, look: Look) -> Figure | Ax:
    result, (one,) = panels(1, ax, _SQUARE)
    one.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, linestyle="--")
    one.plot(levels, shares, **look.marks(color=colour(0), marker="o", linestyle="none"))
    label(one, look.text("level of the quantile"), look.text("share of the rows below it"))
    return result


def horizons(
    by_time: pd.DataFrame, calibration: pd.DataFrame, ax: Ax | None, look: Look
) -> Figure | Ax:
    """The calibration at some of the times, and the scores over them if they are three or more."""
    times = by_time.index[
        np.unique(np.linspace(0, len(by_time) - 1, _MOST_TIMES).round().astype(int))
    ]
    has_curves = len(by_time) >= 3
    result, axes = panels(len(times) + 2 * has_curves, ax, _SQUARE)
    style = look.marks(color=colour(0), marker="o", markersize=4)
    for one, time in zip(axes, times, strict=False):
        table, scores = calibration.loc[time], by_time.loc[time]
        one.vlines(table["predicted"], table["lower"], table["upper"], style["color"], alpha=0.5)
        one.plot(table["predicted"], table["observed"], **style)
        _diagonal(one)
        title = (
            f"{look.text('time')} {time:g}: Brier {scores['brier']:.3f}, AUC {scores['auc']:.3f}"
        )
        title += f"\n{scores['events']:.0f} events, {scores['survivors']:.0f} still at risk"
        label(one, look.text("predicted risk"), look.text("observed risk"), title)
    if has_curves:
        brier, auc = axes[-2:]
        handles = brier.plot(by_time["brier"], **style)
        handles += brier.plot(by_time["null_brier"], color=GREY, linewidth=0.7, linestyle="--")
        legend(brier, handles, [look.text("model"), look.text("without covariates")])
        label(brier, look.text("time"), look.text("Brier score"))
        auc.plot(by_time["auc"], **style)
        auc.axhline(0.5, color=GREY, linewidth=0.7, linestyle="--")
        label(auc, look.text("time"), look.text("AUC"))
    return result


def diagnostics(
    table: pd.DataFrame, type: str, scale: str, spatial: tuple[pd.DataFrame, pd.DataFrame] | None,
    serial: tuple[pd.DataFrame, str] | None, courses: Sequence[Course], ax: Ax | None, look: Look,
) -> Figure | Ax:  # fmt: skip
    """A Q–Q plot and the residuals.

    `spatial` holds the rows' coordinates and the correlogram, and `serial` the autocorrelation
    and the length of a lag.
    """
    drawn = np.sort(np.argsort([course.p for course in courses], kind="stable")[:_MOST_COURSES])
    first = 2 + 2 * bool(spatial) + bool(serial)
    result, axes = panels(first + len(drawn), ax, (3.9, 3.2))
    (predictor, residuals) = table.to_numpy().T
    name = look.text(f"{type} residual")
    normal = scipy.special.ndtri((np.arange(len(table)) + 0.5) / len(table))
    _scatter(axes[0], normal, np.sort(residuals), look, 1)
    centre, spread = (0, 1) if type == "quantile" else (residuals.mean(), residuals.std())
    axes[0].axline((0, centre), slope=spread, color=GREY, linewidth=0.7, linestyle="--")
    label(axes[0], look.text("normal quantile"), name)

    _scatter(axes[1], predictor, residuals, look)
    parts = np.array_split(np.argsort(predictor), np.clip(len(table) // 30, 1, 15))
    axes[1].plot(*np.transpose([table.iloc[rows].mean() for rows in parts]), color=colour(1))
    zero_line(axes[1])
    label(axes[1], look.text(scale), name)
    if spatial is not None:
        places, correlogram = spatial
        x, y = (pd.Index(column) for _, column in places.items())
        points(axes[2], x, y, residuals, Scale.of(name, residuals, 0), look)
        _correlogram(axes[3], correlogram.set_index("distance"), "moran", look)
        label(axes[3], look.text("distance"), look.text("Moran's I"))
    if serial is not None:
        (lags, step), one = serial, axes[first - 1]
        _correlogram(one, lags, "autocorrelation", look)
        one.locator_params(axis="x", integer=True, min_n_ticks=1)
        label(one, f"{look.text('lag')}, in steps of {step}", look.text("autocorrelation"))
    for one, position in zip(axes[first:], drawn, strict=True):
        _course(one, courses[position], look)
    return result


def _correlogram(ax: Axes, table: pd.DataFrame, column: str, look: Look) -> None:
    x = table.index.to_numpy()
    width = 6 * (len(table) == 1)  # or else a single class would have no envelope to see
    envelope = ax.fill_between(x, table["lower"], table["upper"], color=PALE, alpha=0.6, lw=width)
    ax.plot(x, table[column], **look.marks(color=colour(0), marker="o", markersize=4))
    zero_line(ax)
    ax.locator_params(axis="x", nbins=5)
    legend(ax, [envelope], [look.text("95% of shuffles")])


def _course(ax: Axes, course: Course, look: Look) -> None:
    curve, style = course.curve, look.marks(color=colour(0))
    x = curve.index.to_numpy()
    ax.fill_between(x, curve["lower"], curve["upper"], color=style["color"], alpha=0.2, lw=0)
    ax.plot(x, curve["estimate"], **style)
    ax.plot(course.means, "o", color=GREY, markersize=2.5)
    ax.axhline(course.constant, color=GREY, linewidth=0.7, linestyle="--")
    zero_line(ax)
    name = wrapped(f"{look.text('coefficient')} of {look.text(course.column)}", 32)
    label(ax, look.text("time"), name, f"{look.text(course.term)}: p = {course.p:.2g}")


def _scatter(ax: Axes, x: Array, y: Array, look: Look, alpha: float | None = None) -> None:
    alpha = alpha or float(np.clip(15 / np.sqrt(len(x)), 0.05, 0.8))
    style = look.marks(color=colour(0), alpha=alpha, marker="o", markersize=3, markeredgewidth=0)
    style.update(linestyle="none", rasterized=len(x) > 2000)
    ax.plot(x, y, **style)


def _diagonal(ax: Axes) -> None:
    low, high = min(0, *ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim())
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, linestyle="--", zorder=0)
    ax.set(xlim=(low, high), ylim=(low, high), aspect=1)
