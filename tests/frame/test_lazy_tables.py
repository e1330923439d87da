"""Fitting, and other calls that take rows, collect just the columns that they use, in one run."""

import pickle
from uuid import uuid4

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from tables import quiet, simulated

import gamboost as gb

DATA = simulated().astype({"g": str}).rename(columns={"v": "leaf.area"})


@pytest.fixture(autouse=True)
def _without_threads():
    with dask.config.set(scheduler="synchronous"):
        yield


class Source:
    """A Dask table that records the columns of each run."""

    def __init__(self, data=DATA):
        self.runs, self.data = [], data

        def read(_, columns=None):
            self.runs.append(set(columns := list(data) if columns is None else columns))
            return self.data[columns]

        # With a name of its own, since dask reuses a table of the same name.
        self.table = dd.from_map(read, [uuid4().hex], meta=data[:0], enforce_metadata=False)


@pytest.mark.parametrize(
    ("fit", "formula", "keywords", "used"),
    [
        (gb.gamboost, "y ~ x + g", {"weights": "z"}, "y x g z"),
        (
            gb.glmboost,
            "y ~ . - o - h - yes - grade - time - event - g - share",
            {},
            "y x z leaf.area count",
        ),
        (gb.gamboost, "y ~ bsignal(x:leaf.area, knots = 2, df = 3)", {}, "y x z leaf.area"),
        (gb.glmboost, "grade ~ x", {"family": gb.Multinomial(), "offset": "z"}, "grade x z"),
        (
            gb.glmboost,
            "Surv(time, event) ~ x + strata(g)",
            {"family": gb.CoxPH()},
            "time event x g",
        ),
        (gb.glmboostLSS, {"mu": "y ~ x + offset(z)", "sigma": "~ g"}, {}, "y x z g"),
    ],
)
def test_a_fit_collects_its_columns_once(fit, formula, keywords, used, tmp_path):
    source, expected = Source(), fit(formula, DATA, mstop=10, **keywords)
    model = fit(formula, source.table, mstop=10, **keywords)
    assert_allclose(model.risk(), expected.risk())
    model.save(tmp_path / "model")
    assert_allclose(gb.load(tmp_path / "model", source.table).fitted(), expected.fitted())
    assert source.runs == [set(used.split())] * 2


@pytest.mark.parametrize(
    "table",
    [
        lambda: pl.from_pandas(DATA).lazy().with_columns(time=pl.col("g").cast(pl.Float64)),
        lambda: duckdb.from_df(DATA).select("* REPLACE (error('read') AS time)"),
    ],
    ids=["polars", "DuckDB"],
)
def test_other_engines_leave_unused_columns_alone(table):
    formula = "yes ~ bols(x) + bols(leaf.area) + g"
    model, expected = (gb.gamboost(formula, x, weights="count") for x in (table(), DATA))
    assert_allclose(model.risk(), expected.risk())
    assert_allclose(
        model.update(". ~ . + bols(z)").risk(), expected.update(". ~ . + bols(z)").risk()
    )
    assert_allclose(model.distribution(table()).mean(), expected.distribution(DATA).mean())
    copy = pickle.loads(pickle.dumps(model))  # noqa: S301 (written just now)
    assert_allclose(copy.update(nu=0.5).risk(), expected.update(nu=0.5).risk())


def test_other_calls_collect_what_they_need():
    model = gb.glmboost("Surv(time, event) ~ x + strata(g)", DATA, gb.CoxPH())
    calls = {
        "time event x g": [
            lambda x: model.evaluate(x).to_frame(),
            lambda x: model.update(validation=x, mstop=5, patience=1, nu=1).risk(),
        ],
        "x g z": [lambda x: model.survfit(x, offset="z").to_frame()],
    }
    for used, each in calls.items():
        for call in each:
            with quiet("still falling"):
                assert_allclose(call((source := Source()).table), call(DATA))
            assert source.runs == [set(used.split())]
    found = model.explain((source := Source(DATA[:1])).table)
    assert_allclose(found.to_frame(), model.explain(DATA[:1]).to_frame())
    assert source.runs == [{"x"}]


def test_a_later_column_must_come_with_the_same_rows():
    source = Source(DATA.set_axis(np.arange(90)[::-1]))
    model = gb.glmboost("y ~ x", source.table)
    assert model.fitted().index.equals(source.data.index)
    folds = (gb.cv(x, "kfold", 2, groups="g", seed=1) for x in (model, model.update(data=DATA)))
    assert_array_equal(*folds)
    source.data = source.data[::-1]
    with pytest.raises(ValueError, match=r"'z' cannot be collected.*another order"):
        model.update(". ~ . + z")
    assert_allclose(model.update(nu=0.1).risk(), model.risk())


def test_stored_row_labels_are_read_only_for_a_dot():
    data = DATA[["x", "y"]].reset_index(names="Unnamed: 0")
    gb.glmboost("y ~ x", (source := Source(data)).table)
    assert source.runs == [{"x", "y"}]
    assert gb.glmboost("y ~ .", source.table).terms == ["(Intercept)", "x"]


def test_a_matrix_and_points_from_a_raster_may_be_lazy():
    expected = gb.glmboost("y ~ x + z", DATA).fitted()
    table = dd.from_pandas(DATA, npartitions=2)
    model = gb.glmboost(table[["x", "z"]], table["y"])
    pd.testing.assert_series_equal(
        model.fitted(), gb.glmboost(DATA[["x", "z"]], DATA["y"]).fitted()
    )
    assert_allclose(model.predict(table).compute(), model.fitted())
    points = xarray.Dataset.from_dataframe(DATA[["x", "z", "y"]]).chunk(40)
    assert_allclose(gb.glmboost("y ~ x + z", points).fitted(), expected)
