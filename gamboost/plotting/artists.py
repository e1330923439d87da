"""matplotlib's figure, axes and ticks, with less repeated work. Importing this imports matplotlib.

In a figure of many panels, most of the time goes into making and measuring ticks.
"""

from inspect import ismethod
from typing import Any

import numpy as np
from matplotlib import get_backend, pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import AutoLocator, Locator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox

from gamboost.arrays import Array

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class TicksInView(AutoLocator):
    """Without the two beyond the limits, which would be built and never drawn."""

    def __call__(self) -> Any:
        assert self.axis is not None
        ticks, (low, high) = np.asarray(super().__call__()), sorted(self.axis.get_view_interval())
        slack = 1e-9 * (high - low)
        return ticks[(low - slack <= ticks) & (ticks <= high + slack)]


class LogTicks(Locator):
    """At most seven round numbers on an axis that is even in log(value + shift)."""

    def __init__(self, shift: float) -> None:
        self._shift = shift

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        low, high = sorted([v0 + self._shift, v1 + self._shift])
        if not 0 < low < high < np.inf:
            low, high = (high / 2, high * 2) if 0 < high < np.inf else (1, 10)
        return low - self._shift, high - self._shift

    def __call__(self) -> Any:
        assert self.axis is not None
        (low, high), shift = sorted(self.axis.get_view_interval()), self._shift
        first, last = np.log10([max(low, shift, 1e-300), max(high, 1e-300)])
        if high + shift < 6 * (low + shift) or last <= first:
            ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
            return ticks[(low <= ticks) & (ticks <= high)]
        powers = np.arange(np.floor(first), last + 1)
        most = 7
        if isinstance(self.axis, XAxis):  # where the numbers stand side by side
            letters = min(max(1 - np.floor(first), last, 2), 6) + 2
            most = int(np.clip(5 * self.axis.get_tick_space() / letters, 3, 7))
        stride = max(np.ceil((last - first) / (most - 1)), 1)
        for multiples in ([1, 2, 5], [1, 3], [1]) if stride == 1 else ([1],):
            ticks = np.outer(10 ** powers[powers % stride == 0], multiples).ravel()
            ticks = np.r_[
                [0.0] * bool(low <= 0), ticks[(max(low, shift) <= ticks) & (ticks <= high)]
            ]
            if len(ticks) <= most:
                break
        return ticks


def plain_log_ticks(axis: Axis, shift: float = 0) -> None:
    axis.set(major_locator=LogTicks(shift), major_formatter=_number, minor_locator=NullLocator())


def _number(x: float, _: object) -> str:
    """Plain, or with a power of ten where that has too many zeros."""
    digits, _, power = f"{x:g}".partition("e")
    if not power:
        return digits
    return f"{digits}·10".removeprefix("1·") + str(int(power)).translate(_RAISED)


class MeasuredOnce(Axes):
    """The layout measures all axes twice. With the same ticks, their margins are the same."""

    known_margins: dict[object, Array] | None = None  # while the figure is drawn

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Bbox | None:
        is_plain = self.get_aspect() == "auto" and not (self.child_axes or self.get_legend())
        if self.known_margins is None or not is_plain or self.texts:
            return super().get_tightbbox(*arguments, **options)
        ticks = tuple(self.get_xticks()), tuple(self.get_yticks()), *options.items()
        if ticks not in self.known_margins:
            if (box := super().get_tightbbox(*arguments, **options)) is None:
                return None
            self.known_margins[ticks] = box.get_points() - self.bbox.get_points()
        return Bbox(self.bbox.get_points() + self.known_margins[ticks])


class ShownOnce(Figure):
    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """A notebook shows a cell's value, and then all open figures. So this one closes."""
        if "inline" in get_backend():
            pyplot.close(self)
        return {}

    def draw(self, renderer: RendererBase) -> None:
        engine, own = self.get_layout_engine(), [x for x in self.axes if type(x) is MeasuredOnce]
        # Only to find the layout, `savefig` first draws with a renderer whose methods are void.
        is_trial = self.canvas.is_saving() and not ismethod(renderer.draw_path)
        for ax in own:
            ax.known_margins = {}
        try:
            if is_trial and own and isinstance(engine, ConstrainedLayoutEngine):
                engine.execute(self)
            else:
                super().draw(renderer)
        finally:
            for ax in own:
                ax.known_margins = None
