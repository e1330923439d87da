"""Work on a Dask or polars lazy table, some rows at a time, which its engine does when asked."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import pandas as pd

from gamboost.frame.lazy import is_dask_table

Result: TypeAlias = pd.Series | pd.DataFrame
Job: TypeAlias = Callable[[Any], Result]  # from some rows in memory, with a row for each


def mapped(job: Job, table: Any, empty: Result, at_once: bool) -> Any:
    """The job's result as a lazy table of the same library.

    `empty` is that result for no rows. A job that needs all rows `at_once` is given them so.
    """
    by_library = _by_dask if is_dask_table(table) else _by_polars
    return by_library(job, table, empty, at_once)


def _by_dask(job: Job, table: Any, empty: Result, at_once: bool) -> Any:
    import dask
    from dask.dataframe.utils import make_meta

    meta = empty.set_axis(make_meta(table).index)
    table = table.repartition(npartitions=1) if at_once else table
    # As a node of its own, the job, which holds the model, goes to each worker only once.
    node = dask.delayed(job, traverse=False)
    return table.map_partitions(_predict, node, meta=meta, enforce_metadata=False)


def _predict(partition: pd.DataFrame, job: Job) -> Result:
    return job(partition)


def _by_polars(job: Job, table: Any, empty: Result, at_once: bool) -> Any:
    import polars

    # An expression, unlike a function of the whole table, can be streamed and optimised around.
    fields = polars.struct(polars.all()).map_batches(
        partial(_of_batch, job), _as_struct(empty).dtype, is_elementwise=not at_once
    )
    return table.select(fields.alias("fields")).unnest("fields")


def _of_batch(job: Job, rows: Any) -> Any:
    return _as_struct(job(rows.struct.unnest()))


def _as_struct(result: Result) -> Any:
    import polars

    table = result.to_frame("prediction") if isinstance(result, pd.Series) else result
    columns = [_as_polars(values).alias(_flat(name)) for name, values in table.items()]
    return polars.DataFrame(columns).to_struct()


def _as_polars(values: pd.Series) -> Any:
    """A missing value is null, since polars ranks NaN above all numbers."""
    import polars

    if not isinstance(values.dtype, pd.CategoricalDtype):
        return polars.Series(values.to_numpy(), nan_to_null=True)
    levels: Sequence[Any] = values.cat.categories.tolist()
    are_texts = any(isinstance(level, str) for level in levels)
    levels = list(map(str, levels)) if are_texts else levels
    each = polars.Series([*levels, None], dtype=polars.Enum(levels) if are_texts else None)
    return each.gather(values.cat.codes.to_numpy(int))  # the code -1 takes the last


def _flat(name: object) -> str:
    """polars has one level of names, so ("mu", "lower") becomes "mu_lower"."""
    return "_".join(map(str, name)) if isinstance(name, tuple) else str(name)
