"""Predictions on raster layers, in memory that grows only with the result."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from gamboost.effects.coefficients import Labelled
from gamboost.effects.new_data import NewData, warn_of_extrapolation
from gamboost.frame.layers import Layers, Raster
from gamboost.linalg.native import Array

OFFSET = "(offset)"  # the name of its layer


def on_layers(
    layers: Layers, read: Callable[[object], NewData],
    predict: Callable[[NewData, Array | None], Labelled], has_bands: bool,
) -> Raster:  # fmt: skip
    values, beyond = None, Counter[str]()
    for block, cells in layers.blocks():
        rows = read(cells)
        table = pd.DataFrame(predict(rows, cells.get(OFFSET)))
        if values is None:
            kind = float if (table.dtypes == "float64").all() else object
            values = np.empty((*layers.shape, table.shape[1]), kind)
        values[block] = table.to_numpy(values.dtype).reshape(values[block].shape)
        beyond.update(rows.beyond)
    assert values is not None
    warn_of_extrapolation(beyond)
    if not has_bands:
        return layers.labelled(values, table.columns)
    columns, level = table.columns, int(table.columns.names[0] == "parameter")
    others = columns.droplevel(level) if columns.nlevels > 1 else columns
    each = {end: columns.get_level_values(level) == end for end in ("fit", "lower", "upper")}
    return layers.together(
        {end: layers.labelled(values[..., x], others[x]) for end, x in each.items()}
    )
