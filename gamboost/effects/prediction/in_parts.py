"""A prediction that is made some rows at a time, perhaps later and in another process."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.average_effect import AverageEffects, all_means
from gamboost.effects.prediction.new_data import NewData, warn_of_extrapolation
from gamboost.effects.prediction.request import Request
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.effects.training_summary import OFFSET, TrainingSummary
from gamboost.frame.lazy import column_names, is_dask_table, is_of, selected
from gamboost.frame.partitions import mapped
from gamboost.frame.table import Table
from gamboost.frame.weights import PerRow, is_table
from gamboost.linalg.threads import numerics


class Outline(NamedTuple):
    """What a prediction of no rows shows. It also raises all errors that depend on no value."""

    empty: Labelled  # the result, with its columns and their types
    columns: list[str]  # those that were read


def no_rows(names: Iterable[str]) -> dict[str, Array]:
    return dict.fromkeys(names, np.zeros(0))


@dataclass(frozen=True, eq=False)
class InParts:
    """All that predicting a part needs. It holds no training rows."""

    request: Request
    averages: AverageEffects
    offset: PerRow  # one that differs by row is a column's name, or is in the column `OFFSET`

    @classmethod
    def of(cls, request: Request, averages: AverageEffects, offset: PerRow) -> Self:
        summary = averages.summary
        means = dict(summary.means)
        if summary.frame is not None and averages.may_apply(request.fit.structure):
            for own in request.fit.each + (request.refit.each if request.refit else []):
                means.update(all_means(own, summary))
        averages = replace(averages, summary=TrainingSummary(None, means=means))
        return cls(request.without_rows(), averages, offset)

    @numerics()  # perhaps in a thread of the engine's
    def on(self, part: object) -> tuple[Labelled, NewData]:
        rows = NewData(self.request.fit.structure, part, None, self.averages)
        table = Table(part)
        offset = table[OFFSET] if OFFSET in table.positions else self.offset
        return self.request.on(rows, offset), rows

    def __call__(self, part: object) -> Labelled:
        """The prediction, with a warning that is the same for all parts, and so is shown once."""
        result, rows = self.on(part)
        warn_of_extrapolation(dict.fromkeys(rows.extrapolated))
        return result

    def outline(self, names: Iterable[str]) -> Outline:
        """That for a table with these columns."""
        empty, rows = self.on(given := no_rows(names))
        return Outline(empty, rows.columns_read + [OFFSET] * (OFFSET in given))


def on_lazy_table(table: Any, request: Request, averages: AverageEffects, offset: PerRow) -> Any:
    """The predictions for a Dask or polars lazy table, as one of the same library."""
    if is_dask_table(table) and is_of(offset, "dask.dataframe", "Series"):
        table, offset = table.assign(**{OFFSET: offset}), None
    elif is_table(offset) if isinstance(offset, Mapping) else not _is_single(offset):
        raise ValueError(
            "For a lazy table, offset must be a column's name, a number, or a number by class in "
            "a mapping. Add its values to the table as a column."
        )
    job = InParts.of(request, averages, offset)
    empty, columns = job.outline(column_names(table))
    at_once = bool(request.band and request.band.simultaneous)
    return mapped(job, selected(table, set(columns)), empty, at_once)


def _is_single(offset: PerRow) -> bool:
    return offset is None or np.isscalar(offset) or getattr(offset, "shape", None) == ()


def columns_read(
    names: Iterable[str], request: Request, averages: AverageEffects, offset: PerRow
) -> list[str]:
    """Those among a table's columns that the prediction reads."""
    named = offset if isinstance(offset, str | None) else 0.0  # values need no column
    return InParts(request, averages, named).outline(names).columns
