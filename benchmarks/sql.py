"""Times the SQL of a very large model: python benchmarks/sql.py [URL of a PostgreSQL database]

PostgreSQL needs psycopg, and gets a temporary table.
"""

import sqlite3
import sys
import time
import warnings

import duckdb
import numpy as np
import pandas as pd

import gamboost as gb

ROWS = 10_000


def large_model():
    """A model of noise, which selects nearly all terms, and a table for it."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"x{j}": rng.lognormal(size=ROWS) for j in range(20)})
    for j, count in enumerate([500, 300, 12]):
        data[f"g{j}"] = pd.Categorical([f"level {k}" for k in rng.integers(0, count, ROWS)])
    data["y"] = rng.poisson(3.0, ROWS)
    terms = [
        *(f"bstick(x{j}, knots = 400, df = 30)" for j in range(20)),
        *(f"brandom(g{j}, df = {df})" for j, df in enumerate([30, 30, 11])),
        *(f"bstick(x{j}, x{j + 1}, knots = 38, df = 30)" for j in range(17)),
        *(f"bstick(x{j}, g2, knots = 38, df = 30)" for j in range(3)),
    ]
    formula = "y ~ " + " + ".join(terms)
    model = gb.gamboost(formula, data.head(3000), gb.Poisson(), mstop=200, nu=0.3)
    print(f"{len(set(model.selected()))} of {len(terms)} terms were selected.")
    return model, data


def connections(data):
    duck = duckdb.connect(config={"threads": 1})
    duck.from_df(data).create("t")
    yield "duckdb", duck
    data.to_sql("t", lite := sqlite3.connect(":memory:"))
    yield "sqlite", lite
    for url in sys.argv[1:]:
        import psycopg

        postgres = psycopg.connect(url)
        columns = (f"{name} {'text' if name[0] == 'g' else 'float8'}" for name in data)
        postgres.execute(f"CREATE TEMPORARY TABLE t ({', '.join(columns)})")
        with postgres.cursor().copy("COPY t FROM STDIN") as copy:
            for row in data.itertuples(index=False):
                copy.write_row(row)
        yield "postgres", postgres


def timed(function, *args, **keywords):
    start = time.perf_counter()
    return function(*args, **keywords), time.perf_counter() - start


def query(connection, text):
    return np.ravel(connection.execute(text).fetchall())


if __name__ == "__main__":
    warnings.simplefilter("ignore", gb.GamboostWarning)
    model, data = large_model()
    expected = model.predict(data, "response", unseen="average").to_numpy()
    for dialect, connection in connections(data):
        sql, writing = timed(model.to_sql, dialect, type="response", unseen="average")
        _, one = timed(query, connection, f"SELECT {sql} FROM t LIMIT 1")
        found, every = timed(query, connection, f"SELECT {sql} FROM t")
        times = f"{writing:.1f} s | {one:.1f} s | {every:.1f} s"
        error = np.abs(found / expected - 1).max()
        print(f"| {dialect} | {len(sql) / 1e6:.1f} MB | {times} | {error:.0e} |")
