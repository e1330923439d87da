"""Predictions on raster layers, in memory that grows only with the result."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.prediction.new_data import NewData, warn_of_extrapolation
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.frame.layers import Layers, Raster
from gamboost.frame.tiles import on_blocks
from gamboost.linalg.threads import numerics

TRIALS = "(trials)"  # the name of their layer
Read: TypeAlias = Callable[[object], NewData]
# From a block's rows, and its values in each layer, to a table with a row for each.
Predict: TypeAlias = Callable[[NewData, Mapping[str, Array]], Labelled]


def on_cells(layers: Layers, read: Read, predict: Predict) -> tuple[Array, pd.Index]:
    """The predictions, with their table's columns along a last axis, and those columns."""

    def job(cells: dict[str, Array]) -> tuple[pd.DataFrame, dict[str, int]]:
        with numerics():  # perhaps in a thread of dask's
            return pd.DataFrame(predict(rows := read(cells), cells)), rows.extrapolated

    values = None
    extrapolated = Counter[str]()
    for block, (table, counts) in on_blocks(job, layers.each, layers.cells.shape):
        if values is None:
            kind = float if (table.dtypes == "float64").all() else object
            values = np.empty((*layers.cells.shape, table.shape[1]), kind)
        values[block] = table.to_numpy(values.dtype).reshape(values[block].shape)
        extrapolated.update(counts)
    assert values is not None
    warn_of_extrapolation(extrapolated)
    return values, table.columns


def on_layers(layers: Layers, read: Read, predict: Predict, has_bands: bool) -> Raster:
    """The predictions as a raster or, with bands, as one for each column."""
    values, columns = on_cells(layers, read, predict)
    if not has_bands:
        return layers.cells.labelled(values, columns)
    level = int(columns.names[0] == "parameter")
    others = columns.droplevel(level) if columns.nlevels > 1 else columns
    names = columns.get_level_values(level)
    each = {end: names == end for end in names.unique()}
    return layers.cells.together(
        {end: layers.cells.labelled(values[..., x], others[x]) for end, x in each.items()}
    )
