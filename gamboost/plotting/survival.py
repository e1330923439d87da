"""Observed against predicted survival, in groups of the predicted risk."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.plotting.canvas import GREY, colour, label, legend, panels
from gamboost.plotting.look import Look
from gamboost.results import Ax, Axes, Figure

_OF_TIMES = "predicted risk", "time", "survival"
_OF_VALUES = "predicted mean", "value", "share above"


class RiskGroup(NamedTuple):
    observed: pd.DataFrame  # by time: `observed` and perhaps `lower` and `upper`
    predicted: pd.Series | None  # by time
    at_risk: Callable[[Array], Array] | None  # the numbers at some times
    are_steps: bool = True

    def at(self, times: Array) -> "RiskGroup":
        """Only at those times within its follow-up, joined by lines."""
        own = times[(self.observed.index[0] <= times) & (times <= self.observed.index[-1])]
        rows = self.observed.index.searchsorted(own, "right") - 1
        predicted = self.predicted
        if predicted is not None:
            predicted = pd.Series(np.interp(own, predicted.index, predicted, left=1), own)
        return RiskGroup(self.observed.iloc[rows].set_axis(own), predicted, self.at_risk, False)


def draw(
    groups: Mapping[str, RiskGroup], are_times: bool, ax: Ax | None, look: Look
) -> Figure | Ax:
    from matplotlib.lines import Line2D

    result, (one,) = panels(1, ax, (6.6, 4.4))
    handles, texts = [], list(map(look.text, groups))
    for position, (observed, predicted, _, are_steps) in enumerate(groups.values()):
        has_band = "lower" in observed
        style = look.marks(
            color=colour(position), drawstyle="steps-post" if are_steps else "default"
        )
        handles += one.plot(observed["observed"], **style)
        if has_band:
            ends = observed.index, observed["lower"], observed["upper"]
            step: Literal["post"] | None = "post" if are_steps else None
            one.fill_between(*ends, step=step, color=style["color"], alpha=0.15, lw=0)
        if predicted is not None:
            if are_steps and are_times:
                start = pd.Series(1.0, observed.index[:1])
                predicted = pd.concat([start, predicted[predicted.index > start.index[0]]])
            one.plot(predicted, color=style["color"], linewidth=1.2, linestyle="--")
    colours = [handle.get_color() for handle in handles]
    # The user's axes have no space beside them for these further entries.
    if ax is None and any(group.predicted is not None for group in groups.values()):
        handles += [Line2D([], [], color=GREY, linestyle=dashes) for dashes in ("-", "--")]
        texts += [
            look.text("observed, with 95% band" if has_band else "observed"),
            look.text("predicted"),
        ]
    title, x, y = map(look.text, _OF_TIMES if are_times else _OF_VALUES)
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if ax is None else {}
    legend(one, handles, texts, title=title, **place)
    one.set_ylim(0, 1.02)
    label(one, x, y)
    if are_times:
        _numbers_at_risk(one, groups, colours, look)
    return result


def _numbers_at_risk(
    ax: Axes, groups: Mapping[str, RiskGroup], colours: Sequence[object], look: Look
) -> None:
    """A line for each group under the axis, at its ticks."""
    counted = {name: group.at_risk for name, group in groups.items() if group.at_risk}
    if not counted:
        return
    first, last = ax.dataLim.intervalx
    ax.set_xticks(times := np.array([x for x in ax.get_xticks() if first <= x <= last]))

    def write(text: str, x: float, line: int, coordinates: str, **style: Any) -> None:
        ax.annotate(
            text, (x, 0), (0, -44 - 12 * line), (coordinates, "axes fraction"), "offset points",
            size="small", parse_math=False, annotation_clip=False, **style,
        )  # fmt: skip

    write(look.text("number at risk"), 0, 0, "axes fraction", color=GREY)
    for line, ((name, at_risk), hue) in enumerate(zip(counted.items(), colours, strict=True), 1):
        write(look.text(name), -0.03, line, "axes fraction", color=hue, ha="right")
        for time, count in zip(times, at_risk(times), strict=True):
            write(f"{count:.0f}", time, line, "data", color=hue, ha="center")
