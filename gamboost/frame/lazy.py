"""Tables that an engine has yet to compute: Dask's, polars' lazy ones, and DuckDB's relations."""

import sys
from collections.abc import Container
from typing import Any, Protocol


class LazyTable(Protocol):
    """For annotations. Unlike a table in memory, each of the three can show its query plan."""

    @property
    def explain(self) -> object: ...


def is_of(value: object, module: str, kind: str) -> bool:
    """`isinstance` for an optional library, which a user who has its objects has imported."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def is_dask_table(data: object) -> bool:
    return is_of(data, "dask.dataframe", "DataFrame")


def is_relation(data: object) -> bool:
    return is_of(data, "duckdb", "DuckDBPyRelation")


def is_lazy(data: object) -> bool:
    return is_dask_table(data) or is_relation(data) or is_of(data, "polars", "LazyFrame")


def column_names(table: Any) -> list[str]:
    import narwhals

    if is_dask_table(table):  # which narwhals leaves to a plugin
        return list(map(str, table.columns))
    return narwhals.from_native(table).collect_schema().names()


def selected(table: Any, names: Container[str]) -> Any:
    """A lazy table of some columns. Without any it keeps the first, which says how long it is."""
    every = column_names(table)
    places = [j for j, name in enumerate(every) if name in names] or [0]
    if is_dask_table(table):
        return table[[table.columns[j] for j in places]]
    if is_relation(table):  # by position, since DuckDB parses a name such as "Sepal.Length"
        return table.select(", ".join(f"#{j + 1}" for j in places))
    return table.select([every[j] for j in places])


def collected(data: Any, names: Container[str] | None = None) -> Any:
    """Some columns of a lazy table, or all, as a table in memory. Other data stays as it is."""
    if not is_lazy(data):
        return data
    import narwhals

    table = data if names is None else selected(data, names)
    if is_dask_table(table):
        return table.compute()
    return narwhals.from_native(table).collect().to_native()
