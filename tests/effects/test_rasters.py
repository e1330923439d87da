"""Predictions on raster layers, and their maps."""

import threading
import tracemalloc

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from tables import simulated
from xarray.core import indexing

import gamboost as gb

DATA = simulated()
X, Z = np.linspace(0.1, 0.9, 4), np.linspace(0.8, 0.2, 3)
V = np.random.default_rng(0).uniform(0.1, 0.9, (3, 4))
LAYERS = {"x": X, "z": Z[:, None], "v": V, "g": "b"}
TABLE = pd.DataFrame({"x": np.tile(X, 3), "z": Z.repeat(4), "v": V.ravel(), "g": "b"})


@pytest.fixture(scope="module")
def model():
    return gb.gamboost("yes ~ bspatial(x, z, knots = 3) + v + g", DATA, gb.Binomial(), mstop=300)


@pytest.mark.parametrize("cells", [1, 3, 5, 100])
def test_layers_broadcast_in_blocks_of_any_size(model, monkeypatch, cells):
    monkeypatch.setattr("gamboost.frame.tiles._CELLS", cells)
    found = model.predict(LAYERS | {"g": np.array(["b", "c"])[:, None, None]}, "response")
    expected = [model.predict(TABLE.assign(g=g), "response") for g in "bc"]
    assert_allclose(found, np.reshape(expected, (2, 3, 4)))


def test_gaps_and_masks_give_nan(model):
    groups = np.ma.masked_array(np.full((3, 4), "b"), V > 0.7)
    layers = LAYERS | {
        "v": np.ma.masked_array(np.where(V < 0.2, np.nan, V), V[0, 0] == V),
        "g": groups,
    }
    gaps = (V < 0.2) | (V > 0.7) | (V[0, 0] == V)
    assert_allclose(model.predict(layers), np.where(gaps, np.nan, model.predict(LAYERS)))
    assert_array_equal(pd.isna(model.predict(layers, "class")), gaps)


def test_columns_with_single_values_stay_a_series(model):
    found = model.predict({"x": X, "z": Z[0], "v": V[0], "g": "b"})
    pd.testing.assert_series_equal(found, model.predict(TABLE[:4]))


def test_a_dataset_goes_by_the_names_of_its_dimensions(model):
    layers = xarray.Dataset({"v": (("z", "x"), V), "g": "b"}, {"x": X, "z": Z})
    found = model.predict(layers)
    assert_allclose(found, model.predict(LAYERS))
    assert found.dims == ("z", "x") and found["z"].equals(layers["z"])
    xarray.testing.assert_allclose(model.predict(layers.transpose().chunk()), found.T)
    band = model.predict(layers, bands=0.9)
    assert_allclose(band["upper"].data.ravel(), model.predict(TABLE, bands=0.9)["upper"])
    with pytest.raises(ValueError, match="align"):
        model.predict({**layers, "x": layers["x"], "z": layers["z"][::-1]})
    for layer in found, found.T:
        (ax,) = gb.plot_map(layer).axes
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "z")
        assert_allclose(ax.collections[0].get_array(), found)


def test_several_columns_go_last_and_an_offset_is_a_layer():
    classes = gb.gamboost("grade ~ v", DATA, gb.Multinomial())
    expected = classes.predict(TABLE, "response", bands=0.9)["lower"]
    assert_allclose(
        classes.predict(LAYERS, "response", bands=0.9)["lower"].reshape(12, 3), expected
    )
    both = gb.gamboostLSS("y ~ v", DATA)
    found = both.predict(xarray.Dataset({"v": (("a", "b"), V)}), bands=0.9)["boosted"]
    assert_allclose(found.sel(parameter="sigma").data.ravel(), both.predict(TABLE)["sigma"])
    plain = gb.gamboost("y ~ v", DATA)
    assert_allclose(plain.predict(LAYERS, offset=X), plain.predict(LAYERS, offset=0) + X)


def test_memory_is_bounded_and_extrapolation_is_counted_once(model):
    layers = LAYERS | {"x": np.full((1, 1000), 0.5), "z": 0.5, "v": np.full((1000, 1), 7.0)}
    model.predict(LAYERS)
    tracemalloc.start()
    with pytest.warns(gb.GamboostWarning, match="^1000000 value") as warned:
        found = model.predict(layers)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(warned) == 1 and found.shape == (1000, 1000) and peak < found.nbytes + 40e6


def test_shapes_that_do_not_fit_are_named(model):
    with pytest.raises(ValueError, match=r"'x' \(3,\).*'v' \(3, 4\)"):
        model.predict(LAYERS | {"x": Z})
    with pytest.raises(ValueError, match="a row per y"):
        gb.plot_map(V, Z, X)


def test_values_at_points_are_a_map(model):
    (ax,) = gb.plot_map(
        model.fitted(), DATA["x"], DATA["z"], labels={"x": "east"}, ylim=(0, 1)
    ).axes
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.collections[0].get_clim()) == ("east", "z", (0, 1))
    assert_allclose(ax.collections[0].get_array(), model.fitted())


def test_margins_alone_span_a_grid(model):
    fixed, expected = {"v": 0.5, "g": "b"}, model.predict(LAYERS | {"v": np.full((3, 4), 0.5)})
    assert_allclose(model.predict({"x": X, "z": Z[:, None]} | fixed), expected)
    named = {"x": xarray.DataArray(X[:3], dims="east"), "z": xarray.DataArray(Z, dims="north")}
    assert_allclose(model.predict(named | fixed).transpose("north", "east"), expected[:, :3])


def test_dates_may_be_masked():
    days = np.datetime64("2020-01-01") + np.arange(90)
    model = gb.gamboost("y ~ day", DATA.assign(day=days))
    found = model.predict({"day": np.ma.masked_array(days, DATA["h"]).reshape(9, 10)})
    assert_allclose(found.ravel(), model.fitted().mask(DATA["h"]))


@pytest.fixture(scope="module")
def line():
    return gb.gamboost("y ~ bols(x) + bols(z) + bols(v)", DATA, mstop=300)


PACKED = np.array([[-9999, 2000, 4000], [5000, 8000, -9999]], "int16")
UNPACKED = np.where(PACKED < 0, np.nan, PACKED * 1e-4 + 0.1)


@pytest.mark.parametrize("gap", ["_FillValue", "missing_value", "nodata"])
@pytest.mark.parametrize("form", [lambda x: x, lambda x: x.chunk(1), dict])
def test_fill_values_and_packing_are_decoded(line, gap, form):
    attributes = {gap: -9999, "scale_factor": 1e-4, "add_offset": 0.1, "units": "days"}
    layers = xarray.Dataset({"x": (("a", "b"), PACKED, attributes), "z": 0.5, "v": 0.5})
    expected = line.predict({"x": UNPACKED, "z": 0.5, "v": 0.5})
    assert_allclose(line.predict(form(layers)), expected)
    assert_allclose(line.predict(form(layers.isel(a=0))), expected[0])
    (ax,) = gb.plot_map(form(layers)["x"]).axes
    assert_allclose(ax.collections[0].get_array().filled(np.nan), UNPACKED)
    assert layers["x"].attrs == attributes


def test_points_that_are_drawn_from_a_layer_are_decoded_in_training():
    packed = np.r_[-1, np.rint(DATA["x"][1:] * 100)].astype("int8")
    x = xarray.DataArray(packed, attrs={"_FillValue": -1, "scale_factor": 0.01})
    with pytest.warns(gb.GamboostWarning, match="Dropped 1 of"):
        found = gb.glmboost("y ~ x", {"x": x, "y": DATA["y"]})
    assert_allclose(found.coef(), gb.glmboost("y ~ x", DATA[1:].round({"x": 2})).coef())


@pytest.mark.parametrize("shape", [(12,), (3, 4)])
@pytest.mark.parametrize("named", [False, True])
def test_masks_survive_in_dask_arrays(line, shape, named):
    masked = np.ma.masked_array(V, V > 0.6).reshape(shape)
    layer = dask.array.from_array(masked, 2)
    found = line.predict({"x": xarray.DataArray(layer) if named else layer, "z": 0.5, "v": 0.5})
    assert_allclose(found, line.predict({"x": masked.filled(np.nan), "z": 0.5, "v": 0.5}))


class Stored(xarray.backends.BackendArray):
    """Like an array in a file: it counts how often each cell is read."""

    def __init__(self, values, chunks):
        self.values, self.chunks, self.shape, self.dtype = (
            values,
            chunks,
            values.shape,
            values.dtype,
        )
        self.reads, self.largest, self.lock = np.zeros(values.shape, int), 0, threading.Lock()

    def __getitem__(self, key):
        if isinstance(key, indexing.ExplicitIndexer):
            return indexing.explicit_indexing_adapter(
                key, self.shape, indexing.IndexingSupport.BASIC, self.__getitem__
            )
        with self.lock:
            self.reads[key] += 1
            self.largest = max(self.largest, self.values[key].size)
        return self.values[key]

    def lazily(self, form):
        dims = ("time", "north", "east")[-self.ndim :]
        if form == "dask":
            return dask.array.from_array(self, self.chunks, name=False, meta=np.empty(0))
        if form == "dask in xarray":
            return xarray.DataArray(self.lazily("dask"), dims=dims)
        if form == "xarray":
            layer = xarray.DataArray(xarray.Variable(dims, indexing.LazilyIndexedArray(self)))
            layer.encoding["preferred_chunks"] = dict(zip(dims, self.chunks, strict=True))
            return layer
        return self


@pytest.mark.parametrize("form", ["plain", "dask", "xarray", "dask in xarray"])
def test_lazy_layers_are_read_once_and_never_whole(line, monkeypatch, form):
    monkeypatch.setattr("gamboost.frame.tiles._CELLS", 40)
    rng = np.random.default_rng(0)
    stored = {
        "x": Stored(rng.uniform(size=(3, 20, 25)), (1, 10, 10)),
        "z": Stored(rng.uniform(size=(20, 25)), (10, 10)),
    }
    found = line.predict({name: x.lazily(form) for name, x in stored.items()} | {"v": 0.5})
    assert not ("dask" in form and any(x.reads.any() for x in stored.values()))
    assert_allclose(found, line.predict({k: x.values for k, x in stored.items()} | {"v": 0.5}))
    assert all((x.reads == 1).all() and x.largest <= 100 for x in stored.values())


def test_layers_that_depend_on_all_of_another_read_it_once(line, monkeypatch):
    monkeypatch.setattr("gamboost.frame.tiles._CELLS", 40)
    stored = Stored(np.random.default_rng(0).uniform(size=(20, 25)), (10, 10))

    def layers(x, z):
        return {"x": x - x.mean(), "z": z, "v": stored.values.T[:20, :1]}

    lazy = stored.lazily("dask")
    found = line.predict(layers(lazy, lazy.rechunk((3, 25))))
    assert_allclose(found, line.predict(layers(stored.values, stored.values)))
    assert (stored.reads == 1).all()


GAPPY = LAYERS | {"v": np.where(V > 0.8, np.nan, V)}


@pytest.mark.parametrize(
    ("fit", "formula", "family", "keywords"),
    [
        (gb.gamboost, "y ~ x + v + g", gb.Gaussian(), {"weights": "z"}),
        (gb.gamboost, "count ~ v + offset(log(z))", gb.NBinomial(), {}),
        (gb.gamboost, "cbind(count, 3) ~ v", gb.Binomial("glm"), {}),
        (gb.gamboost, "grade ~ v", gb.Multinomial(), {}),
        (gb.gamboostLSS, "count ~ v", gb.ZIPoLSS(), {}),
    ],
)
def test_a_law_for_each_cell(fit, formula, family, keywords):
    model = fit(formula, DATA, family, mstop=30, **keywords)
    law = model.distribution(GAPPY | {"count": np.arange(4)})
    rows = model.distribution(TABLE.assign(v=GAPPY["v"].ravel(), count=np.arange(12) % 4))
    assert_allclose(law.mean(), rows.mean().reshape(3, 4))
    assert_allclose(law.cdf(np.arange(4)), rows.cdf(np.arange(12) % 4).reshape(3, 4))
    assert_allclose(law.interval(V), np.reshape(rows.interval(V.ravel()), (2, 3, 4)))
    assert_allclose(law.ppf([[[0.1]], [[0.9]]]), rows.ppf([[0.1], [0.9]]).reshape(2, 3, 4))
    assert_allclose(law.rvs((5, 3, 4), 1), rows.rvs((5, 12), 1).reshape(5, 3, 4))
    assert_allclose(law.to_frame(), rows.to_frame())
    assert "on a raster of (3, 4) cells" in repr(law)


def test_a_law_keeps_the_coordinates_and_takes_layers_as_arguments():
    model = gb.gamboost("cbind(count, 3) ~ x + v + g", DATA, gb.Binomial("glm"))
    layers = xarray.Dataset({"v": (("z", "x"), V), "g": "new"}, {"x": X, "z": Z}).chunk(2)
    trials, limit = xarray.DataArray([5, 6, 7], {"z": Z}), (4 * layers["v"]).T
    law = model.distribution(layers, trials=trials, offset=layers["x"], unseen="average")
    rows = model.distribution(
        TABLE.assign(g="new"), trials=np.repeat([5, 6, 7], 4), offset="x", unseen="average"
    )
    expected = layers["v"].copy(data=rows.sf(4 * V.ravel()).reshape(3, 4))
    xarray.testing.assert_allclose(law.sf(limit), expected)
    assert law.to_frame().index.names == ["z", "x"]


@pytest.mark.parametrize("dims", [("lon", "lat"), ("column", "row")])
@pytest.mark.parametrize("size", [3, 4])
def test_a_map_follows_the_dimensions(dims, size):
    across, up = dims
    layer = xarray.DataArray(V.T[:size], {across: X[:size], up: Z}, dims)
    each = layer[across].broadcast_like(layer), layer[up].broadcast_like(layer)
    places = [dims, (layer[across], layer[up]), *[(), (X[:size], Z), each] * (up == "lat")]
    for given in (layer, layer.T, layer.expand_dims("band")):
        for own in places:
            (ax,) = gb.plot_map(given, *own).axes
            assert_allclose(ax.collections[0].get_array(), V[:, :size])
            assert ax.get_xlim()[0] < X[0] < X[size - 1] < ax.get_xlim()[1] < 1.1


def test_a_map_shows_dates():
    days = pd.date_range("2020-01-01", periods=4, freq="MS")
    layer = xarray.DataArray(V, {"depth": Z, "time": days}, ("depth", "time"))
    for figure in gb.plot_map(layer), gb.plot_map(layer.T), gb.plot_map(V[0], days, X):
        figure.canvas.draw()
        assert "Mar" in [text.get_text() for text in figure.axes[0].get_xticklabels()]


@pytest.mark.parametrize(
    "attributes",
    [
        {"_FillValue": -3.4e38},
        {"_FillValue": np.nan, "nodata": -3.4e38},
        {"nodatavals": (-3.4e38,)},
        {"missing_value": "-3.4e38"},
    ],
)
def test_a_fill_value_counts_in_the_layers_own_precision(line, attributes):
    cells, others = np.float32([[0.5, -3.4e38]]), {"z": 0.5, "v": 0.5}
    found = line.predict({"x": xarray.DataArray(cells, attrs=attributes)} | others)
    assert_allclose(found, line.predict({"x": [[0.5, np.nan]]} | others))
    stored = Stored(cells, (1, 1))
    stored.attrs = attributes  # as in h5py and zarr
    with pytest.raises(ValueError, match="Open it with xarray"):
        line.predict({"x": stored} | others)
