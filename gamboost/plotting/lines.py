"""What curves and levels have in common: their values, their quantity, and their axis for it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.plotting.canvas import PALE, dots, legend, log_axis, wrapped
from gamboost.plotting.look import Look
from gamboost.results import Axes

EFFECT = "effect"  # marks our lines, so that a later plot on the same axes takes other colours
_MOST_IN_LEGEND = 16


class Line(NamedTuple):
    """Values at the panel's points, with a band if `lower` and `upper` are given."""

    name: str
    values: Array
    lower: Array | None = None
    upper: Array | None = None
    boosted: Array | None = None  # where the values are those of a refit


class Residuals(NamedTuple):
    """The partial residuals around one line."""

    x: Array  # places on the axis, or the positions of levels
    values: Array
    weights: Array
    centres: tuple[Array, Array]  # of groups of neighbours: their places and their values

    def draw(self, ax: Axes, hue: object, look: Look, across: bool = False) -> None:
        """Those beyond the axis stand at its edge, as arrows. Rare events are all among them."""
        turn, (low, high) = -1 if across else 1, look.ylim or (-np.inf, np.inf)
        inside = (low <= self.values) & (self.values <= high)
        first, second = (self.x[inside], self.values[inside])[::turn]
        dots(ax, first, second, hue)
        for limit, side, arrow in zip((low, high), (-1, 1), "<>" if across else "v^", strict=True):
            if len(x := self.x[side * (self.values - limit) > 0]):
                edge = np.full(len(x), limit - side * 0.012 * (high - low))
                first, second = (x, edge)[::turn]
                dots(ax, first, second, hue, arrow)


class Reference(NamedTuple):
    """What ratios compare with."""

    text: str
    place: Array  # on the axis, or the level's position. Empty if the panel does not show it.


class Quantity(NamedTuple):
    """Panels of one quantity share a scale."""

    name: str
    neutral: float | None = 0  # the value that means no effect: 0, or 1 for a ratio
    units: str = ""  # the variable in whose units it is, if that sets it apart

    @property
    def is_ratio(self) -> bool:
        return self.neutral == 1

    def against(self, reference: Reference | None) -> str:
        return self.name + (wrapped(f"\nagainst {reference.text}", 30) if reference else "")

    def set_axis(self, ax: Axes, look: Look, across: bool = False) -> None:
        """Give it the vertical axis, or the horizontal one."""
        if self.neutral is not None:
            (ax.axvline if across else ax.axhline)(self.neutral, color=PALE, lw=0.6, zorder=0.5)
        if self.is_ratio:
            log_axis(ax, "x" if across else "y")
        (ax.set_xlim if across else ax.set_ylim)(look.ylim)

    def drawable(self, end: Array, look: Look) -> Array:
        """A band's end, short of the huge numbers that matplotlib would leave out."""
        if look.ylim is None or self.is_ratio:
            return end
        far = 100 * np.ptp(look.ylim)
        return np.clip(end, look.ylim[0] - far, look.ylim[1] + far)


def drawn_before(ax: Axes) -> int:
    return sum(line.get_gid() == EFFECT for line in ax.lines)


def name_lines(
    ax: Axes, lines: Sequence[Line], handles: Sequence[object], title: str, look: Look
) -> None:
    if title and len(handles) <= _MOST_IN_LEGEND:
        texts = [wrapped(line.name, 24) for line in lines]
        legend(ax, handles, texts, title=wrapped(title, 24), ncols=1 + (len(texts) > 6))
    elif "label" in look.style:
        legend(ax, *ax.get_legend_handles_labels())
