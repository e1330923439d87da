"""Groups of neighbouring rows, for data whose nearby rows resemble each other."""

import numpy as np
import pandas as pd

from gamboost.errors import number, whole_number
from gamboost.frame.columns import as_numbers, read_numbers
from gamboost.frame.frame import require_finite
from gamboost.frame.weights import PerRow, per_row


def spatial_blocks(x: PerRow, y: PerRow, n: int = 5, *, size: float | None = None) -> pd.Series:
    """Number the cells of a grid over two coordinates, for use as `groups=`.

    The grid has n × n cells, or square cells with sides of `size`. A row without coordinates
    gets a missing value.

    >>> gb.spatial_blocks([0, 1, 9, 10], [0, 1, 0, 10], n=2).tolist()
    [0, 0, 1, 2]
    """
    first = read_numbers(x, "x")
    index = x.index if isinstance(x, pd.Series) else pd.RangeIndex(len(first))
    points = np.column_stack([first, as_numbers(per_row(y, "y", index), "y")])
    require_finite(points, "x or y")
    known = ~np.isnan(points).any(axis=1)
    if not known.any():
        raise ValueError("No row has both coordinates.")
    points = points[known] - points[known].min(axis=0)
    if size is None:
        count = whole_number("n", n, 1)
        extent = points.max(axis=0)
        cells = np.minimum(points * count // np.where(extent > 0, extent, 1), count - 1)
    else:
        cells = points // number("size", size)
    blocks = pd.Series(pd.NA, index, dtype="Int64", name="block")
    blocks[known] = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    return blocks.astype(int) if known.all() else blocks
