"""The response's law in each cell of a raster."""

import math
from collections.abc import Callable, Sequence
from typing import NoReturn, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.effects.prediction.new_data import NewData
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Level
from gamboost.frame.layers import Cells
from gamboost.inference.distribution import Distribution
from gamboost.inference.distribution_inputs import DistributionInputs
from gamboost.resampling.schemes import Seed


class RasterDistribution(Distribution):
    """Arguments broadcast against the raster, and results have its shape and coordinates."""

    _cells: Cells

    @classmethod
    def of(
        cls, fit: Fit, rows: NewData, table: pd.DataFrame, total_weight: float | None, cells: Cells
    ) -> Self:
        """`table` holds the inputs of all cells, and `rows` only counts them."""
        trials = table.pop("trials").to_numpy() if "trials" in table else None
        precisions = table.pop("precisions").to_numpy() if "precisions" in table else 1.0
        known = table.to_numpy().T
        inputs = DistributionInputs(fit, rows, (), False, trials, total_weight, precisions, known)
        inputs.settle()
        return cls(inputs, cells)

    def rvs(self, size: int | Sequence[int] | None = None, random_state: Seed = None) -> Array:
        """A draw for each cell or, with `size=(k, *shape)`, k of them."""
        shape = self._cells.shape
        wanted = shape if size is None else tuple(np.ravel(size).tolist())
        if wanted[-len(shape) :] != shape:
            raise ValueError(f"size must end with the raster's shape, as in {(100, *shape)}.")
        return super().rvs((*wanted[: -len(shape)], math.prod(shape)), random_state)

    def plot(self, *args: object, **keywords: object) -> NoReturn:
        raise ValueError("A raster has no centile curves. Draw gb.plot_map(law.ppf(0.9)).")

    def _lines(self) -> list[str]:
        first, *others = super()._lines()
        return [f"{first.rpartition(' in ')[0]} on a raster of {self._cells.shape} cells", *others]

    def _excerpt(self) -> pd.DataFrame:
        return pd.DataFrame()

    def _index(self) -> pd.Index:
        return self._cells.index()

    def _at(self, function: Callable[..., Array], *x: Array) -> Array:
        values = super()._at(function, *x)
        return cast(
            Array, self._cells.named(values.reshape(*values.shape[:-1], *self._cells.shape))
        )

    def _numbers(self, name: str, given: ArrayLike, classes: tuple[Level, ...]) -> Array:
        return super()._numbers(name, self._cells.flattened(given, name), classes)
