"""`cv()`: weight vectors that replace a model's weights."""

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from gamboost.errors import number, one_of, warn, whole_number
from gamboost.frame.columns import Factor, as_factor, as_numbers, is_missing, read_column
from gamboost.frame.reading import Sample, named_column
from gamboost.frame.table import Table
from gamboost.frame.weights import PerRow, check_weights, per_row
from gamboost.linalg.native import Array
from gamboost.plotting import charts
from gamboost.resampling.schemes import Seed, Units, generator
from gamboost.results import Ax, Figure, Result


@runtime_checkable
class HasSample(Protocol):
    def _sample(self) -> Sample: ...


class Folds(Result):
    """From `cv`. `numpy.asarray` gives the n × B matrix of weights, 0 for a held-out row."""

    _weights: Array
    _index: pd.Index | None  # None if the folds were drawn for unlabelled rows
    type: str
    _grouped: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self._weights.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._weights, dtype, copy=copy)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._weights, self._index, copy=True).rename_axis(columns="fold")

    def plot(self, *, ax: Ax | None = None) -> Figure | Ax:
        """Each row's weight in each fold."""
        return charts.matrix(self._weights.T, "row", "fold", "weight", ax)

    def _lines(self) -> list[str]:
        held = (self._weights == 0).sum(axis=0)
        size, count = self.shape
        return [f"{count} {self.type} folds of {size} rows; {held.min()} to {held.max()} held out"]

    def _excerpt(self) -> pd.DataFrame:
        return pd.DataFrame()


def cv(
    model: HasSample | ArrayLike,
    type: str = "bootstrap",
    B: int | None = None,
    *,
    prob: float = 0.5,
    strata: PerRow = None,
    groups: PerRow = None,
    seed: Seed = None,
) -> Folds:
    """Draw folds for `Model.cvrisk` or `Model.stabsel`.

    Parameters
    ----------
    model
        A model, the rows' weights, or the number of rows.
    type, B
        "bootstrap" or "subsampling" (25 folds by default), or "kfold" (10).
    prob
        The share that subsampling keeps.
    strata
        A column's name, or a label per row. Each stratum is spread evenly over the folds.
    groups
        Likewise. A group's rows are kept or held out together.
    seed
        For `numpy.random.default_rng`.

    Examples
    --------
    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat)
    >>> gb.cv(model, type="kfold", B=5, seed=1)
    5 kfold folds of 71 rows; 14 to 15 held out
    """
    one_of("type", type, ["bootstrap", "kfold", "subsampling"])
    count = whole_number("B", (10 if type == "kfold" else 25) if B is None else B, 1)
    sample, rng = _sample_of(model), generator(seed)
    labels = label_codes(sample, strata, "strata"), label_codes(sample, groups, "groups")
    units, share = Units.of(sample.weights, *labels), number("prob", prob, 0, 1)
    draws: Iterable[Array]
    if type == "kfold":
        draws = units.kfold(rng, count)
    else:
        draw = units.bootstrap if type == "bootstrap" else lambda rng: units.subsample(rng, share)
        draws = (draw(rng) for _ in range(count))
    weights = np.fromiter(draws, (float, (len(sample.weights),)), count).T
    weights.flags.writeable = False
    labelled = isinstance(model, HasSample | pd.Series)
    return Folds(weights, sample.index[sample.used] if labelled else None, type, units.grouped)


def default_folds(model: HasSample, seed: Seed) -> Folds:
    units = Units.of(model._sample().weights)
    if units.too_heavy_to_bootstrap:
        return cv(model, "kfold", min(10, len(units)), seed=seed)
    return cv(model, seed=seed)


def check_coverage(folds: Folds, weights: Array) -> None:
    if (
        folds.type == "bootstrap"
        and not folds._grouped
        and Units.of(weights).too_heavy_to_bootstrap
    ):
        warn('A bootstrap hardly ever holds out rows of large weight. Use cv(type="kfold").')


def label_codes(sample: Sample, labels: Any, argument: str) -> Array | None:
    """A number for each row's label, from a column's name or from the labels themselves."""
    if labels is None:
        return None
    if isinstance(labels, str) and labels in sample.frame.columns:
        labels = sample.frame.column(labels)
    elif isinstance(labels, str):
        table = Table({} if sample.others is None else sample.others)
        labels = named_column(table, labels, argument, sample.frame.columns)
    labels = labels.codes if isinstance(labels, Factor) else labels
    if np.shape(labels)[:1] == sample.used.shape:
        column = per_row(labels, argument, sample.index[sample.used])
    else:
        column = per_row(labels, argument, sample.index)[sample.used]
    if missing := np.count_nonzero(is_missing(column)):
        raise ValueError(f"{argument} is missing in {missing} of the rows used.")
    return as_factor(column, argument).codes


def _sample_of(model: HasSample | ArrayLike) -> Sample:
    if isinstance(model, HasSample):
        return model._sample()
    if not np.ndim(model):
        return Sample.of_weights(np.ones(whole_number("The number of rows", model, 2)))
    weights = as_numbers(read_column(model, "weights")[0], "weights")
    check_weights(weights)
    return Sample.of_weights(weights, model.index if isinstance(model, pd.Series) else None)
