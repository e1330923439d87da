"""An effect along one number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.plotting.canvas import (
    GREY,
    axis_name,
    colour,
    label,
    plottable,
    scale_x_axis,
    wrapped,
)
from gamboost.plotting.limits import Extent
from gamboost.plotting.lines import (
    EFFECT,
    Line,
    Quantity,
    Reference,
    Residuals,
    drawn_before,
    name_lines,
)
from gamboost.plotting.look import Look
from gamboost.results import Axes


class Curves(NamedTuple):
    title: str
    quantity: Quantity
    x: pd.Index
    lines: Sequence[Line]
    legend_title: str
    rug: pd.Series  # each value's share of the rows
    log_shift: float | None  # c, if the axis is even in log(x + c)
    missing: Sequence[Line] = ()  # each line's value where x is missing
    reference: Reference | None = None
    residuals: Sequence[Residuals] = ()  # for each line

    def extent(self) -> Extent:
        places = plottable(self.x).searchsorted(plottable(self.rug.index)).clip(0, len(self.x) - 1)
        usual = places.repeat(np.ceil(256 * self.rug.to_numpy()).astype(int))
        means = [Line("", x.centres[1]) for x in self.residuals]
        return Extent.of(self.quantity, self.lines, self.residuals, usual, [*self.missing, *means])

    def draw(self, ax: Axes, look: Look) -> None:
        x, handles = plottable(self.x), []
        for position, line in enumerate(self.lines, drawn_before(ax)):
            style = look.marks(color=colour(position), linewidth=1.6, gid=EFFECT)
            handles += ax.plot(x, line.values, **style)
            if line.lower is not None and line.upper is not None:
                low, high = (self.quantity.drawable(end, look) for end in (line.lower, line.upper))
                ax.fill_between(x, low, high, color=style["color"], alpha=0.2, lw=0)
            if line.boosted is not None:
                ax.plot(x, line.boosted, color=style["color"], linewidth=0.8, linestyle="--")
        colours = [handle.get_color() for handle in handles]
        for own, hue in zip(self.residuals, colours, strict=False):
            own.draw(ax, hue if len(colours) > 1 else GREY, look)
            ax.plot(*own.centres, "D", color=hue if len(colours) > 1 else colour(1), ms=3.5)
        if self.reference:
            place = self.reference.place
            ax.plot(place, np.ones(len(place)), "o", color=GREY, mfc="white", markersize=4)
        self._draw_rug(ax)
        scale_x_axis(ax, x, self.log_shift)
        if self.missing:
            self._draw_missing(ax, colours, look)
        self.quantity.set_axis(ax, look)
        name = axis_name(self.x, look)
        title = self.title * (self.title != look.text(self.x.name))
        label(ax, wrapped(name, 32), self.quantity.against(self.reference), title)
        name_lines(ax, self.lines, handles, self.legend_title, look)

    def _draw_rug(self, ax: Axes) -> None:
        """As `vlines` would, whose masked arrays take longer than the rest of the panel."""
        from matplotlib.collections import LineCollection

        ties = np.sqrt(self.rug.to_numpy())
        ends = np.zeros((len(ties), 2, 2))
        ends[:, :, 0] = np.asarray(ax.convert_xunits(plottable(self.rug.index)))[:, None]
        ends[:, 1, 1] = np.maximum(0.2 * ties, 0.025)
        rug = LineCollection(
            list(ends), colors=GREY, linewidths=np.maximum(4 * ties, 0.5), alpha=0.5
        )
        rug.set(transform=ax.get_xaxis_transform(), in_layout=False)
        ax.add_collection(rug, autolim=False)
        ax.update_datalim(ends[:, 0], updatey=False)

    def _draw_missing(self, ax: Axes, colours: Sequence[object], look: Look) -> None:
        """Draw the values for a missing x in a strip on the right, which no x can reach."""
        scale, x = ax.xaxis.get_transform(), ax.convert_xunits(plottable(self.x)[[0, -1]])
        low, high = scale.transform(np.asarray(x, float))
        high = high if high > low else low + 1
        shares = np.array(
            [-0.04, 1.06, 1.2, *(1.06 + 0.14 * (np.arange(len(colours)) + 1) / (len(colours) + 1))]
        )
        left, edge, right, *places = scale.inverted().transform(low + (high - low) * shares)
        ax.set_xticks([tick for tick in ax.get_xticks() if left <= tick <= edge])
        ax.axvspan(edge, right, color="#F2F2F2", zorder=0, linewidth=0)
        for place, hue, (_, value, lower, upper, _) in zip(
            places, colours, self.missing, strict=True
        ):
            ax.plot([place], value, "o", color=hue, markersize=4)
            if lower is not None and upper is not None:
                ax.plot([place, place], [*lower, *upper], color=hue, alpha=0.5)
        ax.text(
            float(np.mean(places)), 0.02, look.text("missing"), transform=ax.get_xaxis_transform(),
            rotation=90, ha="center", size="x-small", color=GREY, parse_math=False,
        )  # fmt: skip
        ax.set_xlim(left, right)
