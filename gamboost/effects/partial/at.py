"""The argument `at`: the values that the user chooses for some columns."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gamboost.effects.training_summary import TrainingSummary
from gamboost.effects.which import Part
from gamboost.errors import suggestion, warn
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Column, Matrix, is_missing
from gamboost.frame.reading import read_new_column
from gamboost.frame.series import ordinary, single
from gamboost.frame.table import Table


def by_column(at: object, parts: Sequence[Part], argument: str = "at") -> dict[str, object]:
    """`at` as a mapping. Values without a name belong to the one variable that is asked for."""
    is_row = isinstance(at, pd.Series) and all(isinstance(name, str) for name in at.index)
    names = {name for part in parts for name in _asked_columns(part)}
    if isinstance(at, Mapping) or (isinstance(at, pd.Series) and is_row and at.name not in names):
        return {str(name): values for name, values in at.items()}
    if len(names) != 1 or np.ndim(at) > 1:  # type: ignore[arg-type]
        raise ValueError(
            f"{argument} must map columns to their values, unless which names one variable."
        )
    return {names.pop(): at}


def _asked_columns(part: Part) -> list[str]:
    structure = part.structure
    bases = (structure.terms[term] for term in part.terms or ())
    variables = (x for basis in bases for x in basis.variables if x != basis.by)
    return part.named_columns or structure.scope.column_names(variables)


def require_read(at: Mapping[str, object], parts: Sequence[Part]) -> None:
    """On the link scale, a column matters only to the terms that read it."""
    read = {
        name
        for part in parts
        for name in part.structure.columns(part.terms or part.fit.totals)
        if name not in part.structure.scope.matrices
    }
    for name in sorted(at.keys() - read):
        raise ValueError(
            f'For {name!r}, at goes with type="response". On the link scale it takes only the '
            "plain columns of these terms, since the others just add a constant."
            + suggestion(name, sorted(read))
        )


def read_at(
    structure: Structure, at: object, summary: TrainingSummary, argument: str = "at"
) -> dict[str, Column]:
    """The argument `at`, or one like it, as checked columns."""
    if not isinstance(at, Mapping | pd.Series):
        raise ValueError(f"at must map columns to their values, unlike {at!r}.")
    known = structure.all_columns + structure.offset_columns
    found = {}
    for name, given in ((str(name), given) for name, given in at.items()):
        if name not in known:
            raise ValueError(
                f"{argument} has {name!r}, which the model does not read.{suggestion(name, known)}"
            )
        values = ordinary(given) if np.ndim(given) else single(given)
        values = np.atleast_2d(values) if name in structure.scope.matrices else pd.Series(values)
        found[name] = column = read_new_column(Table({name: values}), name, structure.scope)
        if not len(column) or is_missing(column).any():
            raise ValueError(f"{argument} has a missing value, or none, for {name!r}.")
        if isinstance(column, Matrix) and len(column) > 1:
            raise ValueError(f"at takes one row of the matrix {name!r}.")
        if name in structure.all_columns and summary.is_outside(name, column):
            warn(
                f"{argument} puts {name!r} beyond the training range, so effects are extrapolated."
            )
    return found
