"""Centile curves along one column: those of a distribution, or of several fitted quantiles."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.partial.at import read_at
from gamboost.effects.partial.evaluation_grid import for_display, log_shift, single_value
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import some
from gamboost.families.quantiles import Quantiles
from gamboost.frame.columns import Column, Factor, Matrix, is_missing, label
from gamboost.inference.distribution_inputs import DistributionInputs
from gamboost.plotting.canvas import MOST_DOTS, MOST_PANELS, some_rows
from gamboost.plotting.centiles import Centiles

# From responses, the inputs of their own rows, and those of typical rows, to typical responses.
Adjust: TypeAlias = Callable[[Array, DistributionInputs, DistributionInputs], Array]
_ENOUGH_ROWS = 50  # to show how the response scatters


def selected_columns(inputs: DistributionInputs) -> list[str]:
    """Those that the selected terms read, except matrices."""
    fit, structure = inputs.fit, inputs.fit.structure
    names = structure.columns(sorted(fit.totals.keys() - fit.spreads.keys()))
    names = names or structure.all_columns[:1]
    return [name for name in names if not isinstance(inputs.rows.column(name), Matrix)]


def checked_columns(inputs: DistributionInputs, x: str | Sequence[str] | None) -> list[str]:
    names = selected_columns(inputs) if x is None else np.ravel(x).tolist()
    structure = inputs.fit.structure
    known = structure.all_columns + structure.scope.column_names(structure.roles.offsets)
    if x is None and not names:
        raise ValueError("Centiles need a single column as their axis, and a matrix is none.")
    if not 0 < len(names) <= MOST_PANELS or not set(names) <= set(known):
        raise ValueError(f"x must name up to {MOST_PANELS} of the columns: {some(known)}.")
    if inputs.missing.all():
        raise ValueError("No row is complete, so there is nothing to plot.")
    return names


def each_setting(inputs: DistributionInputs, at: object) -> Iterator[DistributionInputs]:
    """The inputs for each combination of the values in `at`."""
    given = read_at(inputs.fit.structure, at, TrainingSummary(None))
    if math.prod(map(len, given.values())) > MOST_PANELS:
        raise ValueError(f"at asks for more than {MOST_PANELS} panels.")
    for places in itertools.product(*(range(len(x)) for x in given.values())):
        pairs = zip(given.items(), places, strict=True)
        yield inputs.holding({name: x[np.array([j])] for (name, x), j in pairs})


def of_distribution(inputs: DistributionInputs, name: str, levels: list[float]) -> Centiles:
    def adjusted(y: Array, own: DistributionInputs, typical: DistributionInputs) -> Array:
        """The same centile of the other distribution. Within a step of the cdf, any will do."""
        shares = own.frozen.cdf(y)
        if hasattr(own.frozen, "logpmf"):
            shares = shares - np.random.default_rng(1).random(len(y)) * np.exp(own.frozen.logpmf(y))
        return typical.frozen.ppf(shares.clip(1e-12, 1 - 1e-12))

    with np.errstate(all="ignore"):
        profile = inputs.profile(name)
        values = np.where(profile.missing, np.nan, profile.frozen.ppf(np.c_[levels]))
        return _centiles(inputs, profile, pd.DataFrame(values.T, columns=levels), adjusted)


def fitted_quantiles(inputs: DistributionInputs, name: str) -> Centiles:
    """Of a model with a predictor for each."""
    family = inputs.fit.structure.family
    assert isinstance(family, Quantiles)

    def quantiles(own: DistributionInputs) -> Array:
        return family.response(own.predictors.T)

    profile = inputs.profile(name)
    curves = pd.DataFrame(quantiles(profile), columns=family.tau)
    return _centiles(inputs, profile, curves, lambda y, *each: _moved(y, *map(quantiles, each)))


def _centiles(
    inputs: DistributionInputs, profile: DistributionInputs, curves: pd.DataFrame, adjusted: Adjust
) -> Centiles:
    """Over the rows that have the other columns' values or, if few do, over all, adjusted."""
    structure, index = inputs.fit.structure, profile.rows.index
    name = str(index.name)
    variables = [v for term in inputs.fit.totals for v in structure.terms.variables[term]]
    read = structure.columns(inputs.fit.totals) + structure.offset_columns * inputs.reads_offset
    others = {
        x: profile.rows.column(x)[np.array([0])] for x in [*inputs.chosen, *read] if x != name
    }
    held = {
        x: single_value(value, x, structure.scope)
        for x, value in others.items()
        if not isinstance(value, Matrix)
    }
    if index.dtype.kind in "iuf" and len(index) <= structure.level_counts.get(name, 0):
        index = pd.CategoricalIndex(index.map(label), index.map(label), ordered=True, name=name)
    found = Centiles(curves.set_axis(index), held, log_shift(name, variables), None)
    try:
        y = inputs.rows.numbers(structure.roles.response)
    except ValueError:  # the rows need not hold the response, nor it be one number
        return found
    column = inputs.rows.column(name)
    assert not isinstance(column, Matrix)
    complete = ~(inputs.missing | np.isnan(y) | is_missing(column))
    alike = complete & _has_values(
        inputs, {x: others[x] for x in others if x not in inputs.new_groups}
    )
    is_adjusted = alike.sum() < min(_ENOUGH_ROWS, complete.sum())
    rows = np.flatnonzero(complete if is_adjusted else alike)
    is_sampled = inputs.weights is not None and not np.ndim(inputs.precisions)
    is_sampled = is_sampled and len(np.unique(np.asarray(inputs.weights)[rows])) > 1
    rows = _by_weight(rows, np.asarray(inputs.weights)[rows]) if is_sampled else rows
    y = y[rows := rows[some_rows(len(rows))]]
    if is_adjusted:
        y = adjusted(y, inputs.of_rows(name, rows), inputs.profile(name, rows))
    places = for_display(column[rows], name, structure.scope)
    places = (
        places.map(label) if places.dtype != index.dtype and index.dtype == "category" else places
    )
    return found._replace(
        observed=pd.Series(y, places), is_adjusted=bool(is_adjusted), is_sampled=is_sampled
    )


def _by_weight(rows: Array, weights: Array) -> Array:
    """A sample in which each row stands about as often as its weight says."""
    count = int(np.clip(weights.sum(), len(rows), MOST_DOTS))
    return rows[(weights.cumsum() / weights.sum()).searchsorted((np.arange(count) + 0.5) / count)]


def _has_values(inputs: DistributionInputs, levels: dict[str, Column]) -> Array | bool:
    """A mask of the rows that have all those levels. None count if rows differ in numbers too."""
    if not inputs.reads_offset or np.ptp(inputs.precisions):
        return False
    if not all(isinstance(x, Factor) for x in levels.values()):
        return False
    each = [(inputs.rows.column(name), level) for name, level in levels.items()]
    return np.all(
        [
            column.codes_in([level.levels[level.codes[0]]]) == 0
            for column, level in each
            if isinstance(column, Factor) and isinstance(level, Factor)
        ],
        axis=0,
    )


def _moved(y: Array, own: Array, typical: Array) -> Array:
    """Each value at the place between the `typical` quantiles that it has between its `own`."""
    rows, within = np.arange(len(y)), np.clip(y, own[:, 0], own[:, -1])
    k = np.clip((own <= y[:, None]).sum(axis=1), 1, own.shape[1] - 1)
    low, high = own[rows, k - 1], own[rows, k]
    share = np.divide(within - low, high - low, 1.0 * (y > high), where=high > low)
    return typical[rows, k - 1] * (1 - share) + typical[rows, k] * share + y - within
