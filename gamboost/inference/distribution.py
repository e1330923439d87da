"""The response's distribution in each row or raster cell, in SciPy's words."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn, Self, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.effects.prediction.new_data import NewData
from gamboost.errors import number, some, whole_number
from gamboost.families.distributions import class_values, is_discrete
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Factor, Level, as_numbers, read_column
from gamboost.frame.expression import title
from gamboost.frame.layers import Cells
from gamboost.frame.series import ordinary
from gamboost.frame.weights import in_order_of
from gamboost.inference.centiles import checked_columns, each_setting, of_distribution
from gamboost.inference.distribution_inputs import BETWEEN, DistributionInputs, response_names
from gamboost.plotting import centiles as centile_plot
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.resampling.schemes import Seed, generator
from gamboost.results import Ax, Figure, Result

Density: TypeAlias = Callable[[ArrayLike], Array]


class Distribution(Result):
    """From `distribution`: like a frozen one of `scipy.stats`, with a parameter for each row.

    Arguments broadcast against the rows, and results are arrays. An incomplete row gives NaN.
    Classes that are not numbers count as their positions, and may be given by name.
    For a response of several columns, `[name]` is the marginal distribution of one.
    """

    _inputs: DistributionInputs

    __iter__ = None  # indexing alone would make it iterable

    def __getitem__(self, name: str) -> Self:
        return replace(self, _inputs=self._inputs.of_column(name))

    def mean(self) -> Array:
        """The expected response. Where tails are too heavy for one, NaN or ∞, as in SciPy."""
        return self._at(self._inputs.frozen.mean)

    def var(self) -> Array:
        """The variance."""
        return self._at(self._inputs.frozen.var)

    def std(self) -> Array:
        """The standard deviation."""
        return np.sqrt(self.var())

    def median(self) -> Array:
        """The 0.5 quantile."""
        return self.ppf(0.5)

    def cdf(self, x: ArrayLike) -> Array:
        """P(y ≤ x)."""
        return self._at(self._inputs.frozen.cdf, self._outcomes(x))

    def sf(self, x: ArrayLike) -> Array:
        """P(y > x)."""
        return self._at(self._inputs.frozen.sf, self._outcomes(x))

    def ppf(self, q: ArrayLike) -> Array:
        """The q quantile. For several in each row, give a column: `ppf([[0.1], [0.9]])`."""
        return self._at(self._inputs.frozen.ppf, self._probabilities("q", q))

    def interval(self, confidence: ArrayLike) -> tuple[Array, Array]:
        """The ends of a central prediction interval. For new rows it allows for the fit's error.

        One for counts covers at least this share.
        """
        tail = self._inputs.widened((1 - self._probabilities("confidence", confidence)) / 2)
        quantiles = partial(self._at, self._inputs.frozen.ppf)
        return quantiles(tail), quantiles(1 - tail)

    def rvs(self, size: int | Sequence[int] | None = None, random_state: Seed = None) -> Array:
        """A draw for each row or, with `size=(k, rows)`, k of them."""
        count = len(self._inputs.rows)
        shape = (count,) if size is None else tuple(whole_number("size", n) for n in np.ravel(size))
        if count != 1 and shape[-1:] != (count,):
            raise ValueError(f"size must end with the number of rows, as in (100, {count}).")
        draw = partial(self._inputs.frozen.rvs, size=shape, random_state=generator(random_state))
        return self._at(draw)

    @property
    def logpdf(self) -> Density:
        """`logpdf(x)`: the log density of a continuous distribution."""
        return self._density("logpdf")

    @property
    def logpmf(self) -> Density:
        """`logpmf(x)`: log P(y = x) under a discrete distribution."""
        return self._density("logpmf")

    @property
    def pdf(self) -> Density:
        """`pdf(x)`: the density of a continuous distribution."""
        return self._density("logpdf", np.exp)

    @property
    def pmf(self) -> Density:
        """`pmf(x)`: P(y = x) under a discrete distribution, or under one with exact zeros."""
        return self._density("logpmf", np.exp)

    def to_frame(self) -> pd.DataFrame:
        """Each row's mean, standard deviation, and three centiles. Where 0 has mass, also P(0)."""
        if self._inputs.is_joint:
            names = response_names(self._inputs.fit.structure)
            return pd.concat({name: self[name].to_frame() for name in names}, axis=1)
        table = {"mean": self.mean(), "std": self.std()}
        table |= {f"{percent}%": self.ppf(percent / 100) for percent in (5, 50, 95)}
        if hasattr(self._inputs.frozen, "logpmf") and not self._inputs.levels:
            table["P(0)"] = self.pmf(0)
        return pd.DataFrame({name: np.ravel(x) for name, x in table.items()}, self._index())

    def plot(
        self,
        x: str | Sequence[str] | None = None,
        *,
        centiles: Sequence[float] = (0.05, 0.25, 0.5, 0.75, 0.95),
        at: Mapping[str, object] | None = None,
        labels: Labels = None,
        ylim: Limits = None,
        ax: Ax | None = None,
        **style: object,
    ) -> Figure | Ax:
        """Centile curves against the column `x`, or against each that the selected terms read.

        The other columns stay at their median or their commonest level among these rows, or at
        their values in `at`, where a list gives a panel for each. The title names those values.
        The dots are the rows that have them or, if under 50 do, all rows, adjusted to them.
        """
        levels = [number("A centile", q, 0, 1) for q in np.ravel(centiles).tolist()]
        look, names = Look.of(labels, ylim, style), checked_columns(self._inputs, x)
        settings = [self._inputs] if at is None else list(each_setting(self._inputs, at))
        free = [name for name in names if name not in settings[0].chosen]
        if not free or (x is not None and free != names):
            raise ValueError("at holds the other columns, and not the one on the axis.")
        names = free
        panels = [of_distribution(own, name, levels) for name in names for own in settings]
        named = [level for level in self._inputs.levels if isinstance(level, str)]
        response = centile_plot.Response(self._name, self._is_discrete, named)
        return centile_plot.draw(panels, response, ax, look)

    def _index(self) -> pd.Index:
        return self._inputs.rows.index

    def _lines(self) -> list[str]:
        lines = [f"The distribution of {self._name} in {len(self._inputs.rows)} row(s)"]
        if any(isinstance(level, str) for level in self._inputs.levels):
            lines.append(f"Classes count from 0: {some(self._inputs.levels)}")
        return lines

    @property
    def _name(self) -> str:
        structure, column = self._inputs.fit.structure, self._inputs.column
        return (
            title(structure.roles.response) if column is None else response_names(structure)[column]
        )

    @property
    def _is_discrete(self) -> bool:
        return is_discrete(self._inputs.frozen)

    def _density(self, name: str, scale: Callable[[Array], Array] = lambda x: x) -> Density:
        """The log density of this name, as a function whose values `scale` transforms."""
        if not hasattr(frozen := self._inputs.frozen, name):
            kind, letters = ("discrete", "pmf") if self._is_discrete else ("continuous", "pdf")
            raise AttributeError(f"This distribution is {kind}. Use {letters}() or log{letters}().")
        return lambda x: scale(self._at(getattr(frozen, name), self._outcomes(x)))

    def _at(self, function: Callable[..., Array], *x: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.where(self._inputs.missing | np.isnan(sum(x)), np.nan, function(*x))

    def _outcomes(self, x: ArrayLike) -> Array:
        return self._numbers("x", x, self._inputs.levels)

    def _probabilities(self, name: str, given: ArrayLike) -> Array:
        values = self._numbers(name, given, ())
        if len(wrong := values[(values < 0) | (values > 1)]):
            raise ValueError(f"{name} must lie between 0 and 1, unlike {wrong[0]:.17g}.")
        return values

    def _numbers(self, name: str, given: ArrayLike, classes: tuple[Level, ...]) -> Array:
        index = self._inputs.rows.index
        shape = np.shape(given)
        if len(index) != 1 and shape[-1:] not in [(), (1,), (len(index),)]:
            way = f"Give one value, one per row, or a column such as np.c_[{name}]."
            raise ValueError(
                f"{name} has the shape {shape}, but there are {len(index)} rows. {way}"
            )
        flat = in_order_of(index, given, name) if len(shape) == 1 else np.ravel(ordinary(given))
        column, _ = read_column(flat, name)
        if isinstance(column, Factor) and classes and not column.is_logical:
            codes = column.codes_in(classes)
            if len(unknown := column[(codes < 0) & (column.codes >= 0)]):
                found = some(unknown.observed().labels)
                raise ValueError(f"{name} holds {found}, but the classes are {some(classes)}.")
            return np.append(class_values(classes), np.nan)[codes].reshape(shape)
        return as_numbers(column, name).reshape(shape)


class RasterDistribution(Distribution):
    """Arguments broadcast against the raster, and results have its shape and coordinates."""

    _cells: Cells

    @classmethod
    def of(
        cls, fit: Fit, rows: NewData, table: pd.DataFrame, total_weight: float | None, cells: Cells,
        inflation: float,
    ) -> Self:  # fmt: skip
        """`table` holds the inputs of all cells, and `rows` only counts them."""
        trials = table.pop("trials").to_numpy() if "trials" in table else None
        precisions = table.pop("precisions").to_numpy() if "precisions" in table else 1.0
        between = table.filter(like=BETWEEN)
        f = table.drop(columns=between.columns).to_numpy().T
        covariances = between.fillna(0).to_numpy()
        inputs = DistributionInputs(
            fit, rows, (), False, trials, total_weight, precisions, f,
            covariances.reshape(-1, len(f), len(f)) if covariances.any() else None,
            inflation=inflation,
        )  # fmt: skip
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
        raise ValueError("A raster has no centile curves. Draw gb.plot_map(distribution.ppf(0.9)).")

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
