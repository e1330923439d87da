"""Predictions on lazy tables and rasters stay lazy, and equal those in memory."""

import pickle
from itertools import pairwise
from uuid import uuid4

import cloudpickle
import dask
import dask.array
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from tables import simulated

import gamboost as gb

DATA = simulated().assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(90), "D"))
NEW = DATA[:24].astype({"g": object}).set_axis(pd.RangeIndex(100, 124, name="row"))
NEW.loc[106:111, ["x", "g", "day"]] = None  # all of one partition
NEW.loc[112:, "g"] = "b"
PARTS = [NEW[:0], NEW[:6], NEW[6:12], NEW[12:13], NEW[13:]]


@pytest.fixture(autouse=True)
def _without_threads():
    with dask.config.set(scheduler="synchronous"):
        yield


def by_dask(parts, reads=None):
    """A Dask table, which adds to `reads` the columns of each partition that it reads."""

    def read(k, columns=None):
        columns = list(parts[k]) if columns is None else columns
        if reads is not None:
            reads.append(set(columns))
        return parts[k][columns]

    options = {"label": uuid4().hex, "enforce_metadata": False}  # dask reuses a table of one name
    return dd.from_map(read, range(len(parts)), meta=parts[0][:0], **options)


def by_polars(parts):
    whole = pl.from_pandas(pd.concat(parts))
    ends = np.cumsum([0, *map(len, parts)]).tolist()
    return pl.concat([whole[a:b].lazy() for a, b in pairwise(ends)])


def assert_same(found, expected):
    compare = pd.testing.assert_series_equal if found.ndim == 1 else pd.testing.assert_frame_equal
    compare(found, expected, rtol=1e-10)


MODELS = {
    "counts": lambda: gb.gamboost(
        "count ~ bols(scale(x)) + g + bols(day) + bols(root(v)) + offset(log(z))",
        DATA, gb.Poisson(), objects={"root": lambda x: x**0.5}, mstop=60,
    ),
    "mixed": lambda: gb.glmboost("y ~ poly(x, 2) + (1 | g)", DATA, mstop=20),
    "kept": lambda: gb.gamboost("y ~ bols(x) + g", DATA[DATA["g"] != "b"], missing="keep"),
    "binary": lambda: gb.glmboost("yes ~ x", DATA, gb.Binomial(), mstop=3),
    "classes": lambda: gb.glmboost("grade ~ x", DATA, gb.Multinomial(), mstop=20),
    "both": lambda: gb.glmboostLSS("y ~ x + v", DATA, mstop=20),
    "none": lambda: gb.glmboost("y ~ x", DATA, mstop=0),
}  # fmt: skip


@pytest.fixture(scope="module")
def models():
    return {name: fit() for name, fit in MODELS.items()}


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("counts", {"type": "response"}),
        ("counts", {"offset": "v"}),
        ("counts", {"which": ["x", "g"]}),
        ("counts", {"bands": 0.9, "simultaneous": True, "offset": 0}),
        ("mixed", {}),
        ("mixed", {"random": False, "bands": 0.9}),
        ("kept", {"unseen": "average", "bands": 0.9}),
        ("binary", {"type": "class"}),
        ("binary", {"aggregate": "cumsum"}),
        ("classes", {"type": "class"}),
        ("classes", {"type": "response", "offset": {"low": 1, "mid": 0, "high": 0}}),
        ("both", {"bands": 0.9}),
        ("both", {"type": "mean"}),
        ("none", {}),
    ],
    ids=str,
)
def test_lazy_predictions_equal_those_in_memory(models, name, keywords):
    model, reads = models[name], []
    expected = model.predict(NEW, **keywords)
    lazy = model.predict(by_dask(PARTS, reads), **keywords)
    assert not reads
    assert_same(lazy.compute(), expected)
    assert_same(lazy._meta, expected[:0].set_axis(lazy._meta.index))

    query = model.predict(by_polars(PARTS), **keywords)
    found = query.collect()
    assert found.schema == query.collect_schema()
    for column, (_, values) in zip(found, pd.DataFrame(expected).items(), strict=True):
        assert_array_equal(column.is_null(), values.isna())
        compare = assert_allclose if column.dtype.is_float() else assert_array_equal
        compare(column.drop_nulls().to_list(), values.dropna().tolist())

    assert_same(model.predict(duckdb.from_df(NEW), **keywords), expected.reset_index(drop=True))


def test_polars_names_the_columns(models):
    def names(name, **keywords):
        return models[name].predict(by_polars(PARTS), **keywords).collect_schema().names()

    assert names("counts") == ["prediction"]
    assert names("classes", type="response") == ["low", "mid", "high"]
    assert names("both", bands=0.9)[:2] == ["mu_fit", "mu_lower"]


def test_only_the_columns_of_the_selected_terms_are_read():
    model, reads = gb.glmboost("y ~ z + x + g + offset(v)", DATA, mstop=1), []
    model.predict(by_dask(PARTS, reads)).compute()
    assert reads == [{"x", "v"}] * len(PARTS)
    failing = by_polars(PARTS).with_columns(z=pl.col("g").cast(pl.Float64))
    assert_allclose(model.predict(failing).collect()["prediction"], model.predict(NEW))
    failing = duckdb.from_df(NEW).select("x, v, error('read') AS z")
    assert_allclose(model.predict(failing), model.predict(NEW))


def test_what_follows_a_prediction_stays_right(models, tmp_path):
    model = models["both"]
    pl.from_pandas(NEW).write_parquet(tmp_path / "new.parquet", row_group_size=5)
    query, expected = model.predict(pl.scan_parquet(tmp_path / "new.parquet")), model.predict(NEW)
    query.sink_parquet(tmp_path / "predicted.parquet")
    assert_allclose(pl.read_parquet(tmp_path / "predicted.parquet"), expected)
    high = expected["sigma"][expected["mu"] > 0]
    assert_allclose(query.filter(pl.col("mu") > 0).slice(1, 3).collect()["sigma"], high[1:4])
    table = model.predict(dd.from_pandas(NEW, npartitions=3))
    assert table.known_divisions
    assert_same(table["sigma"][table["mu"] > 0].compute(), high)
    band = model.predict(by_polars(PARTS), bands=0.9, simultaneous=True).head(2).collect()
    assert_allclose(band, model.predict(NEW, bands=0.9, simultaneous=True)[:2])


def test_unknown_categories_and_a_lazy_offset(models):
    table = dd.from_pandas(NEW, npartitions=4).astype({"g": "category"})
    found = models["counts"].predict(table, offset=2 * table["v"])
    assert_allclose(found.compute(), models["counts"].predict(NEW, offset=2 * NEW["v"]))


@pytest.mark.parametrize("lazily", [by_dask, by_polars])
def test_errors_that_need_no_values_come_at_once(models, lazily):
    model = models["counts"]
    with pytest.raises(ValueError, match=r"no column 'x'.*Did you mean 'X'"):
        model.predict(lazily([NEW.rename(columns={"x": "X"})]))
    with pytest.raises(ValueError, match="is no term"):
        model.predict(lazily(PARTS), which="w")
    with pytest.raises(ValueError, match="offset must be a column's name"):
        model.predict(lazily(PARTS), offset=np.zeros(len(NEW)))


def test_the_values_raise_and_warn_when_they_are_computed():
    model = gb.gamboost("y ~ x + g", DATA)
    unknown, far = (model.predict(by_dask([x])) for x in (NEW.assign(g="e"), NEW.assign(x=2.0)))
    with pytest.raises(ValueError, match="has the level 'e'"):
        unknown.compute()
    with pytest.warns(gb.GamboostWarning, match=r"Some value.* of 'x' lie beyond"):
        far.compute()


@pytest.mark.parametrize("function", [np.cumsum, lambda x: x.round() - x.round().max()])
def test_a_function_that_would_differ_by_partition_is_refused(function):
    with pytest.raises(gb.FormulaError, match="depends on the other rows"):
        gb.glmboost("y ~ f(x)", DATA.assign(x=np.arange(90.0) % 3)[:88], objects={"f": function})


def test_the_graph_holds_the_model_once_and_no_training_rows():
    model = gb.gamboost("y ~ x + g", DATA, missing="keep")
    layer = dask.array.full((4, 4), 0.5, chunks=2)
    cells = {"x": xarray.DataArray(layer), "g": "a"}
    for data in by_dask([NEW[["g"]].assign(x=0.5)] * 3), cells:
        graph = dict(model.predict(data, bands=0.9).__dask_graph__())
        tasks = list(map(cloudpickle.dumps, graph.values()))
        assert sum(b"bbs(x" in task for task in tasks) == 1
        for value in DATA["y"][0], DATA["x"][0]:
            assert not any(value.tobytes() in task for task in tasks)
    copy = pickle.loads(cloudpickle.dumps(model.predict(data)))  # noqa: S301 (written just now)
    assert_allclose(copy.compute(), model.predict({"x": 0.5, "g": "a"}).item())


def unreadable(block):
    raise AssertionError("A layer was read.")


@pytest.fixture
def raster():
    x, v = np.random.default_rng(0).uniform(0.1, 0.9, (2, 5, 7))
    x[:2, :3] = np.nan
    layers = {"x": (("north", "east"), x), "v": (("east", "north"), v.T), "g": "b"}
    coords = {"z": ("north", np.linspace(0.1, 0.9, 5), {"units": "m"}), "east": np.arange(7)}
    return xarray.Dataset(layers, coords, {"crs": "EPSG:4326"}).assign(day=DATA["day"][3])


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("counts", {"bands": 0.9}),
        ("counts", {"offset": "v"}),
        ("classes", {"type": "response"}),
        ("classes", {"type": "class"}),
        ("both", {"bands": 0.9}),
        ("none", {}),
    ],
    ids=str,
)
def test_a_raster_on_dask_gives_one(models, raster, name, keywords):
    lazy = raster.assign(x=raster["x"].chunk(north=2, east=3), v=raster["v"].chunk(east=4))
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("It was computed.")):
        found = models[name].predict(lazy, **keywords)
    assert found.chunksizes["north"] == (2, 2, 1) and found.chunksizes["east"] == (3, 3, 1)
    assert found.attrs == raster.attrs and found["z"].attrs == {"units": "m"}
    xarray.testing.assert_allclose(found.compute(), models[name].predict(raster, **keywords))


def test_a_huge_raster_costs_only_what_is_computed():
    model = gb.glmboost("y ~ x + z + v", DATA, mstop=300)
    x = np.linspace(0, 1, 60_000)
    layer = dask.array.full((60_000, 60_000), 0.5, chunks=(200, 300))
    unread = layer.map_blocks(unreadable, meta=layer._meta)
    layers = xarray.Dataset({"v": (("z", "x"), layer), "w": (("z", "x"), unread)}, {"x": x, "z": x})
    found = model.predict(layers, offset=layers["x"])
    assert found.shape == (60_000, 60_000) and found.data.chunksize == (200, 300)

    on_coordinates = gb.glmboost("y ~ x + z", DATA)
    assert on_coordinates.predict(layers).chunksizes == layers.chunksizes
    few = layers.isel(z=slice(400), x=slice(600))
    for own in model, on_coordinates:
        expected = own.predict(few.drop_vars("w").compute())
        xarray.testing.assert_allclose(own.predict(few).compute(), expected)


@pytest.mark.parametrize("family", [gb.Laplace(), gb.BCTLSS()], ids=repr)
def test_a_partition_without_rows_has_no_means(family):
    assert gb.glmboost("time ~ x", DATA, family, mstop=0).predict(DATA[:0], "mean").empty
