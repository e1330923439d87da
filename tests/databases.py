"""Runs a model's SQL on a table, in each engine."""

import sqlite3
from contextlib import closing
from functools import cache

import duckdb
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from tables import quiet


@cache
def _duckdb():
    return duckdb.connect(config={"threads": 1})


def in_duckdb(expressions, data):
    _duckdb().register("t", data)
    return _duckdb().execute(f"SELECT {', '.join(expressions)} FROM t").fetchall()


def in_sqlite(expressions, data):
    with closing(sqlite3.connect(":memory:")) as connection:
        data.to_sql("t", connection, index=False)
        return connection.execute(f"SELECT {', '.join(expressions)} FROM t").fetchall()


ENGINES = {"duckdb": in_duckdb, "sqlite": in_sqlite}


def selected(model, data, dialect, **options):
    return [row[0] for row in ENGINES[dialect]([model.to_sql(dialect, **options)], data)]


def assert_same(found, expected):
    """To 1e-9, and NULL for NaN. A NaN from the database is no NULL."""
    assert [x is None for x in found] == pd.isna(expected).tolist()
    assert_allclose(np.array(found, float), expected, rtol=1e-9, atol=1e-9)


def assert_predicts(model, data, dialects=ENGINES, **options):
    """Each column of `predict` is what each engine gives."""
    with quiet("beyond the training range"):
        expected = model.predict(data, **options)
    columns = expected.items() if expected.ndim == 2 else [(None, expected)]
    for parameter, column in columns:
        assert column.notna().any()
        for dialect in dialects:
            found = selected(model, data, dialect, **{"parameter": parameter} | options)
            if options.get("type") == "class":
                assert found == [None if pd.isna(x) else x for x in column]
            else:
                assert_same(found, column.to_numpy())
