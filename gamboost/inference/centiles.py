"""Centile curves along one column: those of a distribution, or of several fitted quantiles."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.partial.evaluation_grid import for_display, is_logarithmic
from gamboost.errors import some
from gamboost.families.quantiles import Quantiles
from gamboost.frame.columns import Matrix
from gamboost.inference.distribution_inputs import DistributionInputs
from gamboost.plotting.canvas import MOST_PANELS
from gamboost.plotting.centiles import Centiles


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


def centiles(inputs: DistributionInputs, name: str, curves: pd.DataFrame) -> Centiles:
    """Over the data's points, unless other columns move those too."""
    structure = inputs.fit.structure
    variables = [v for term in inputs.fit.totals for v in structure.terms.variables[term]]
    log = name in structure.scope.column_names(variables) and is_logarithmic(name, variables)
    if structure.all_columns != [name] or np.ndim(inputs.offsets[0]):
        return Centiles(curves, "all else typical", log, None)
    with suppress(ValueError):  # the rows need not hold the response, nor it be one number
        return Centiles(curves, "", log, _observed(inputs, name)[~inputs.missing])
    return Centiles(curves, "", log, None)


def _observed(inputs: DistributionInputs, name: str) -> pd.Series:
    column, structure = inputs.rows.column(name), inputs.fit.structure
    assert not isinstance(column, Matrix)
    places = for_display(column, name, structure.scope)
    return pd.Series(inputs.rows.numbers(structure.roles.response), places)


def fitted_quantiles(inputs: DistributionInputs, name: str) -> Centiles:
    """Of a model with a predictor for each, always over the data's points."""
    family = inputs.fit.structure.family
    assert isinstance(family, Quantiles)

    def quantiles(own: DistributionInputs) -> Array:
        return family.response(own.predictors.T)

    profile = inputs.profile(name)
    curves = pd.DataFrame(quantiles(profile), profile.rows.index, family.tau)
    if (found := centiles(inputs, name, curves)).observed is not None:
        return found
    observed, typical = _observed(inputs, name), quantiles(inputs.profile(name, every_row=True))
    observed[:] = _moved(observed.to_numpy(), quantiles(inputs), typical)
    return found._replace(title="all else typical, also in the points", observed=observed.dropna())


def _moved(y: Array, own: Array, typical: Array) -> Array:
    """Each value at the place between the `typical` quantiles that it has between its `own`."""
    rows, within = np.arange(len(y)), np.clip(y, own[:, 0], own[:, -1])
    k = np.clip((own <= y[:, None]).sum(axis=1), 1, own.shape[1] - 1)
    low, high = own[rows, k - 1], own[rows, k]
    share = np.divide(within - low, high - low, 1.0 * (y > high), where=high > low)
    return typical[rows, k - 1] * (1 - share) + typical[rows, k] * share + y - within
