"""Predictions on raster layers, in memory that grows only with the result, or left to dask."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.prediction.in_parts import InParts
from gamboost.effects.prediction.new_data import NewData, warn_of_extrapolation
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.frame.layers import Layers, Raster
from gamboost.frame.tiles import Block, on_blocks, on_chunks, picked, relative
from gamboost.linalg.threads import numerics

TRIALS = "(trials)"  # the name of their layer
# From a block's values in each layer to a table with a row for each cell, and those rows.
Predict: TypeAlias = Callable[[dict[str, Array]], tuple[Labelled, NewData]]


def on_cells(layers: Layers, predict: Predict) -> tuple[Array, pd.Index]:
    """The predictions, with their table's columns along a last axis, and those columns."""

    def job(cells: dict[str, Array]) -> tuple[pd.DataFrame, dict[str, int]]:
        with numerics():  # perhaps in a thread of dask's
            table, rows = predict(cells)
        return pd.DataFrame(table), rows.extrapolated

    values = None
    extrapolated = Counter[str]()
    for block, (table, counts) in on_blocks(job, layers.each, layers.cells.shape, layers.chunks):
        if values is None:
            values = _array_for(table, layers.cells.shape)
        _place(table, values[block])
        extrapolated.update(counts)
    assert values is not None
    warn_of_extrapolation(extrapolated)
    return values, table.columns


def _on_dask(layers: Layers, job: InParts) -> tuple[Any, pd.Index]:
    """As `on_cells`, but as a dask array, which reads only the layers that it needs."""
    assert layers.chunks
    empty, names = job.outline(layers.each)
    table = pd.DataFrame(empty)
    needed = {name: layers.each[name] for name in names or layers.each}
    cell = _array_for(table, ())
    return on_chunks(job, needed, layers.chunks, partial(_joined, table), cell), table.columns


def _joined(empty: pd.DataFrame, chunk: Block, blocks: Iterable[tuple[Block, Labelled]]) -> Array:
    """The predictions of a chunk's blocks in one array."""
    values = _array_for(empty, tuple(span.stop - span.start for span in chunk))
    for block, table in blocks:
        _place(pd.DataFrame(table), values[relative(block, chunk)])
    return values


def _array_for(table: pd.DataFrame, shape: tuple[int, ...]) -> Array:
    kind = float if (table.dtypes == "float64").all() else object
    return np.empty((*shape, table.shape[1]), kind)


def _place(table: pd.DataFrame, out: Array) -> None:
    out[...] = table.to_numpy(out.dtype).reshape(out.shape)


def on_layers(layers: Layers, job: InParts) -> Raster:
    """The predictions as a raster or, with bands, as one for each column."""
    values, columns = _on_dask(layers, job) if layers.chunks else on_cells(layers, job.on)
    if not job.request.band:
        return layers.cells.labelled(values, columns)
    level = int(columns.names[0] == "parameter")
    others = columns.droplevel(level) if columns.nlevels > 1 else columns
    names = columns.get_level_values(level)
    each = {end: np.flatnonzero(names == end) for end in names.unique()}
    return layers.cells.together(
        {end: layers.cells.labelled(picked(values, x), others[x]) for end, x in each.items()}
    )
