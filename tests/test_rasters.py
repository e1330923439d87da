"""Predictions on raster layers, and their maps."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from tables import simulated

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
    monkeypatch.setattr("gamboost.frame.layers._CELLS", cells)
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
    found = both.predict(xarray.Dataset({"v": (("a", "b"), V)}), bands=0.9)["fit"]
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
