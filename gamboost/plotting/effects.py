"""The figure that holds the panels of effects: their places, and the scales that they share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from gamboost.plotting.canvas import footnote, panels, pin_title
from gamboost.plotting.curves import Curves
from gamboost.plotting.level_axis import LINES_IN_A_PANEL
from gamboost.plotting.levels import Levels, SmallFactors
from gamboost.plotting.limits import limits
from gamboost.plotting.lines import Quantity
from gamboost.plotting.look import Limits, Look
from gamboost.plotting.maps import Map, RegionMap
from gamboost.results import Ax, Axes, Figure

Panel: TypeAlias = Curves | Levels | Map | RegionMap
_Placed: TypeAlias = Panel | SmallFactors
_FEW_LEVELS = 4


def draw(
    drawn: Sequence[Panel], ax: Ax | None, look: Look, same_scale: bool = True,
    gather: bool = False, note: str = "",
) -> Figure | Ax:  # fmt: skip
    """With `gather`, small factors share a panel. A new figure gets the `note` at its foot."""
    every: list[_Placed] = [*_with_one_legend(drawn)] if ax is None else [*drawn]
    every = sorted(_gathered(every) if gather else every, key=_is_random)
    named = {j: x.axis(look) for j, x in enumerate(every) if isinstance(x, Levels | SmallFactors)}
    large = {j: axis.size for j, axis in named.items() if axis.size}
    has_maps = any(isinstance(x, Map | RegionMap) for x in every)  # whose colour bars need space
    result, axes = panels(max(len(every), 1), ax, (3.6, 2.7) if has_maps else (3.3, 2.7), large)
    if not drawn:
        axes[0].text(0.5, 0.5, "No term is selected.", ha="center", transform=axes[0].transAxes)
    ranges = {} if look.ylim else _ranges(every, axes, look, same_scale)
    for position, (panel, one) in enumerate(zip(every, axes, strict=False)):
        panel.draw(one, replace(look, ylim=ranges.get(position, look.ylim)))
    if ax is None:
        for one in axes:
            pin_title(one)
        footnote(axes[0], note, look)
    return result


def _with_one_legend(drawn: Sequence[Panel]) -> Iterator[Panel]:
    """Lines that have the same names in several panels are named in the first."""
    seen = set()
    for panel in drawn:
        if isinstance(panel, Curves | Levels):
            key = panel.legend_title, *(line.name for line in panel.lines)
            panel = panel._replace(legend_title="") if key in seen else panel
            seen.add(key)
        yield panel


def _gathered(drawn: Sequence[_Placed]) -> list[_Placed]:
    """The other panels, and then those of small factors, each with as many as it has lines for."""
    small: dict[Quantity, list[Levels]] = defaultdict(list)
    for x in drawn:
        is_small = isinstance(x, Levels) and len(x.x) <= _FEW_LEVELS and len(x.lines) == 1
        if isinstance(x, Levels) and is_small and not (x.is_random or x.residuals):
            small[x.quantity].append(x)
    shared: list[list[Levels]] = []
    for factors in (factors for factors in small.values() if len(factors) > 1):
        shared.append([])
        for factor in factors:
            if sum(len(x.x) for x in [*shared[-1], factor]) > LINES_IN_A_PANEL:
                shared.append([])
            shared[-1].append(factor)
    taken = {id(factor) for factors in shared for factor in factors}
    return [*(x for x in drawn if id(x) not in taken), *map(SmallFactors, shared)]


def _is_random(panel: _Placed) -> bool:
    return isinstance(panel, Levels) and panel.is_random


def _ranges(
    every: Sequence[_Placed], axes: Sequence[Axes], look: Look, same_scale: bool
) -> dict[int, Limits]:
    """By position. Panels share a range if they have one quantity on the same axis."""
    alike: dict[object, dict[int, Curves | Levels | SmallFactors]] = defaultdict(dict)
    shared: dict[int, list[Axes]] = {}  # the user's axes may share their limits, or hold a plot
    found: dict[int, list[float]] = {}
    for j, panel in enumerate(every):
        if isinstance(panel, Curves | Levels | SmallFactors):
            own = axes[j]
            down = not isinstance(panel, Curves) and panel.axis(look).over(own).runs_down
            alike[(panel.quantity, down) if same_scale and not _is_random(panel) else j][j] = panel
            groups = own.get_shared_x_axes() if down else own.get_shared_y_axes()
            shared[j] = groups.get_siblings(own)
            is_used = any(x.has_data() for x in shared[j])
            found[j] = [*(own.get_xlim() if down else own.get_ylim())] * is_used
    for group in alike.values():
        quantity, extents = (
            next(iter(group.values())).quantity,
            [x.extent() for x in group.values()],
        )
        for j, ends in zip(group, limits(extents, quantity), strict=True):
            found[j] += ends or ()
    joint = {j: [x for k in found if axes[k] in shared[j] for x in found[k]] for j in found}
    return {j: (min(ends), max(ends)) if ends else None for j, ends in joint.items()}
