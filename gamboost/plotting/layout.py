"""The size of a figure, and the places of its panels."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from gamboost.results import Figure

if TYPE_CHECKING:
    from matplotlib.gridspec import SubplotSpec

Size: TypeAlias = tuple[float, float]  # width and height, in inches
_PAGE = 11.5  # the width up to which large panels stand side by side in any figure


class Layout(NamedTuple):
    """A grid of ordinary panels, and below it rows of large ones.

    Those rows have grids of their own, or one panel's long names would squeeze a whole column.
    """

    width: float
    heights: list[float]  # of the grid, if there is one, and of each row below
    ordinary: list[int]
    columns: int
    rows: list[dict[int, Size]]

    @classmethod
    def of(cls, count: int, size: Size, large: Mapping[int, Size]) -> "Layout":
        every = {j: large.get(j, size) for j in range(count)}
        heights = [height for _, height in every.values()]
        if large and _width(every) <= _PAGE and max(heights) <= 1.5 * size[1]:
            return cls(max(_width(every), 4.6), [max(heights)], [], 1, [every])
        ordinary = [j for j in range(count) if j not in large]
        n = len(ordinary)
        columns = n if n <= 3 else 2 if n == 4 else max(3, round(math.sqrt(n)))
        rows: list[dict[int, Size]] = []
        for j in sorted(large, key=lambda j: large[j][1]):
            if not rows or _width(rows[-1]) + large[j][0] > max(size[0] * columns, _PAGE):
                rows.append({})
            rows[-1][j] = large[j]
        width = max(size[0] * columns, 4.6, *map(_width, rows))
        columns = max(columns, int(width / size[0]) * bool(rows), 1)
        heights = [size[1] * -(-n // columns)] * bool(n)
        heights += [max(height for _, height in row.values()) for row in rows]
        if not rows and size[1] > 2.5:
            heights = [max(*heights, 3.4)]
        return cls(width, heights, ordinary, columns, rows)

    @property
    def size(self) -> Size:
        return self.width, sum(self.heights)

    def places(self, figure: Figure) -> list["SubplotSpec"]:
        """In the order of the panels."""
        shape = -(-len(self.ordinary) // self.columns), self.columns
        if not self.rows:
            grid = figure.add_gridspec(*shape)
            return [grid[j] for j in self.ordinary]
        blocks = figure.add_gridspec(len(self.heights), 1, height_ratios=self.heights)
        found = {}
        if self.ordinary:
            inner = blocks[0].subgridspec(*shape)
            found = {j: inner[k] for k, j in enumerate(self.ordinary)}
        for block, row in enumerate(self.rows, bool(self.ordinary)):
            spare = self.width - _width(row)  # which a row of few panels leaves empty
            ratios = [3.3] * len(row) + [spare - 1.5] * (spare > 2)
            inner = blocks[block].subgridspec(1, len(ratios), width_ratios=ratios)
            found |= {j: inner[k] for k, j in enumerate(row)}
        return [found[j] for j in sorted(found)]


def _width(row: Mapping[int, Size]) -> float:
    return sum(width for width, _ in row.values())
