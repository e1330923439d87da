"""matplotlib's figure, axes and ticks, with less repeated work. Importing this imports matplotlib.

In a figure of many panels, most of the time goes into making and measuring ticks.
"""

from inspect import ismethod
from typing import Any

import numpy as np
from matplotlib import get_backend, pyplot
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import AutoLocator
from matplotlib.transforms import Bbox

from gamboost.arrays import Array


class TicksInView(AutoLocator):
    """Without the two beyond the limits, which would be built and never drawn."""

    def __call__(self) -> Any:
        assert self.axis is not None
        ticks, (low, high) = np.asarray(super().__call__()), sorted(self.axis.get_view_interval())
        slack = 1e-9 * (high - low)
        return ticks[(low - slack <= ticks) & (ticks <= high + slack)]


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
