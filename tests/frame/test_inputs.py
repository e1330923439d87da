"""The tables that people have: their types, their missing values and their faults."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import D, G, quiet, simulated

import gamboost as gb

FITS = [(gb.gamboost, "y ~ bols(x)"), (gb.glmboost, "y ~ x")]


def warns(pattern):
    return pytest.warns(gb.GamboostWarning, match=pattern)


@pytest.mark.parametrize(("fit", "formula"), FITS)
@pytest.mark.parametrize(("shift", "scale"), [(5.3e6, 1), (1.7e9, 1), (0, 1e9), (0, 1e-9)])
def test_a_linear_term_in_any_units(fit, formula, shift, scale):
    plain, moved = fit(formula, D), fit(formula, D.assign(x=shift + scale * D["x"]))
    assert_allclose(moved.fitted(), plain.fitted(), rtol=1e-9)
    (a, b), (c, d) = (
        m.coef() if fit is gb.glmboost else m.coef()["bols(x)"] for m in (plain, moved)
    )
    assert_allclose([c, d], [a - b * shift / scale, b / scale], rtol=1e-9)


def test_a_distant_covariate_warns_where_it_is_used_as_given():
    data = D.assign(x=D["x"] + 5.3e6)
    with warns("'x' exceeds 100 standard deviations"):
        gb.gamboost("y ~ bols(x, intercept = FALSE)", data)
    with warns("'x' exceeds 100 standard deviations"):
        gb.glmboost("y ~ x", data, center=False)


DAYS = pd.to_timedelta(D["x"], unit="D")
DATES = pd.Timestamp("2020-03-01") + DAYS
TYPES = ["Int64", "Float64", "float32", "uint8", "int64[pyarrow]", "double[pyarrow]", object]


@pytest.mark.parametrize(
    "x",
    [
        *map(D["x"].astype, TYPES),
        DAYS,
        DATES,
        DATES.dt.tz_localize("Asia/Tokyo"),
        DATES.dt.date,
        DATES.dt.as_unit("s"),
    ],
    ids=lambda x: str(x.dtype),
)
def test_any_kind_of_number_gives_the_same_fit(x):
    model = gb.gamboost("y ~ bbs(x, knots = 4)", D.assign(x=x))
    assert_allclose(model.predict(D.assign(x=x)), gb.gamboost("y ~ bbs(x, knots = 4)", D).fitted())


def test_dates_stay_dates():
    model = gb.gamboost("y ~ bbs(x)", D.assign(x=DATES))
    assert model.effect("x")["x"].iloc[[0, -1]].tolist() == DATES.iloc[[0, -1]].tolist()
    with pytest.raises(ValueError, match="'x' held dates"):
        model.predict(D)


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]"])
def test_text_levels_sort_by_code_point(dtype):
    data = G.assign(g=pd.Series(["b", "Z", "ä"] * 4, dtype=dtype))
    assert list(gb.gamboost("y ~ g", data).coef()["bols(g)"].index) == ["(Intercept)", "gb", "gä"]


@pytest.mark.parametrize("text", ["1,5", "3 kg"])
def test_numbers_stored_as_text(text):
    data = D.assign(x=[text, *map(str, range(11))])
    for term in ["bbs(x)", "bmono(x)", "bspatial(z, x)", "bols(log(x))"]:
        with pytest.raises(ValueError, match=text):
            gb.gamboost(f"y ~ {term}", data)


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost])
def test_an_identifier_warns(fit):
    with warns("'name'.*identifier"):
        fit("y ~ .", D.assign(name=list("abcdefghijkl")))


@pytest.mark.parametrize(
    "term",
    [
        "bols(k)",
        "bbs(k)",
        "bmono(k)",
        "bols(one)",
        "brandom(one)",
        "bdecomp(k)",
        'bbs(z, by = one, by_levels = "contrasts")',
    ],
)
def test_a_constant_warns_and_is_never_selected(term):
    with warns("'(k|one)' is constant"):
        model = gb.gamboost(f"y ~ {term} + bols(x)", D.assign(k=2.5, one="a"), mstop=900)
    assert model.varimp().to_frame()["selfreq"].iloc[-2] == 0


def test_mboosts_intercept_term():
    with warns("below the best constant"):
        model = gb.gamboost(
            "y ~ bols(one, intercept = FALSE)", D.assign(one=1), offset=0, mstop=300
        )
    assert_allclose(model.fitted(), D["y"].mean())


@pytest.mark.parametrize("distinct", [2, 3, 4])
def test_a_spline_on_few_values(distinct):
    data = D.assign(x=np.arange(12) % distinct)
    model = gb.gamboost("y ~ bbs(x)", data, mstop=300)
    assert_allclose(model.fitted(), data.groupby("x")["y"].transform("mean"), rtol=1e-6)
    assert model.summary().to_frame()["df"].item() == pytest.approx(distinct)


def test_collinear_columns_get_the_shortest_solution():
    model = gb.gamboost("y ~ bols(x, I(2*x))", D, mstop=300)
    slope = np.polyfit(D["x"], D["y"], 1)[0]
    assert_allclose(model.coef()[model.terms[0]].iloc[1:], [slope / 5, 2 * slope / 5])


def test_an_unused_category():
    data = G.assign(g=pd.Categorical(G["g"], list("zabc")))
    assert_allclose(gb.gamboost("y ~ bols(g)", data, mstop=300).predict(data), G["y"])


@pytest.mark.parametrize(
    ("fit", "formula"), [(gb.gamboost, "y ~ x + g"), (gb.glmboost, "y ~ x + g")]
)
def test_one_mask_for_all_that_has_rows(fit, formula):
    rng, data = np.random.default_rng(0), simulated()
    weights, offset = rng.uniform(0.5, 2, len(data)), rng.uniform(-0.5, 0.5, len(data))
    folds = np.asarray(gb.cv(len(data), "kfold", 3, seed=1))
    data.loc[3, "x"], data.loc[[3, 8], "g"], data.loc[20, "y"], data["z"] = (
        np.nan,
        None,
        np.nan,
        np.nan,
    )
    with warns("Dropped 3 of 90") as caught:
        model = fit(formula, data, weights=weights, offset=offset, mstop=1500)
    kept = ~data.index.isin([3, 8, 20])
    clean = fit(formula, data[kept], weights=weights[kept], offset=offset[kept], mstop=1500)
    assert len(caught) == 1
    pd.testing.assert_series_equal(model.fitted(), clean.fitted())
    grid = range(4)
    with warns("end of the grid"):
        assert_array_equal(
            model.cvrisk(folds, grid=grid).risk, clean.cvrisk(folds[kept], grid=grid).risk
        )


def test_a_series_of_weights_goes_by_its_labels():
    weights = pd.Series(np.arange(1.0, 13))
    expected = gb.gamboost("y ~ x", D, weights=weights).fitted()
    assert_allclose(gb.gamboost("y ~ x", D[::-1], weights=weights).fitted().sort_index(), expected)


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": D.replace(12.0, np.inf)}, "infinite"),
        ({"data": D.rename(columns={"z": "x"})}, "Duplicate.*'x'"),
        ({"data": D.iloc[:0]}, "no rows"),
        ({"data": "table.csv"}, "data frame"),
        ({"data": {"x": [1, 2, 3], "y": [1, 2]}}, "'x' has 3 values"),
        ({"weights": [-1] + [1] * 11}, "weights.*negative"),
        ({"weights": [np.nan] + [1] * 11}, "weights.*NaN"),
        ({"weights": [0] * 12}, "weights.*zero"),
        ({"weights": [1] * 5}, "weights has 5"),
        ({"weights": "zz"}, "weights='zz'.*'z'"),
        ({"offset": [1] * 5}, "offset has 5"),
        ({"offset": np.inf}, "offset"),
        ({"nu": 0}, "nu"),
        ({"nu": 1.5}, "nu"),
        ({"mstop": 2.5}, "mstop"),
        ({"mstop": 5, "control": gb.boost_control(mstop=6)}, "twice"),
        ({"family": gb.Poisson}, "brackets"),
        ({"family": gb.Poisson(), "data": D.eval("y = y - 3")}, "'y'.*negative"),
    ],
)
def test_bad_input_names_its_cause(fit, change, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"formula": "y ~ x", "data": D} | change)


def test_a_far_outlier_suggests_quantile_knots():
    data = simulated()
    data.loc[0, "x"] = 1e3
    with warns('knots = "quantile"'):
        even = gb.gamboost("y ~ bbs(x)", data, reproduce="mboost")
    assert gb.gamboost('y ~ bbs(x, knots = "quantile")', data).risk()[-1] < even.risk()[-1]


def test_a_constrained_variable_in_a_free_term_warns():
    with warns("'x' is constrained in bmono.*free in bols"):
        gb.gamboost("y ~ bmono(x) + bols(log(x))", D)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_data_frames(library):
    levels, data = ["low", "mid", "high"], simulated()[["x", "g", "h", "grade", "y"]]
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(90), unit="D")
    data.loc[4, "x"] = np.nan
    table = pa.Table.from_pandas(data)
    if library == "polars":
        table = pl.from_arrow(table).with_columns(
            pl.col("grade").cast(pl.String).cast(pl.Enum(levels))
        )
    formula = "y ~ bbs(x) + bols(h) + bmono(grade) + bbs(day)"
    with warns("Dropped 1"):
        model, expected = gb.gamboost(formula, table), gb.gamboost(formula, data)
    assert model.effect("grade")["grade"].tolist() == levels
    assert_allclose(model.predict(table), expected.predict(data))
    assert_array_equal(gb.cv(model, groups="g", seed=1), gb.cv(expected, groups="g", seed=1))


@pytest.mark.parametrize("name", gb.datasets.NAMES)
def test_the_datasets_have_proper_types(name):
    table = gb.datasets.load(name)
    assert all(isinstance(t, pd.CategoricalDtype) or t.kind in "ifM" for t in table.dtypes)


def test_identifiers_too_long_for_a_float_are_not_merged():
    with pytest.raises(ValueError, match=r"'s'.*read them as text"):
        gb.gamboost("y ~ brandom(s)", D.assign(s=10**18 + np.arange(12) % 6))


def test_row_labels_are_never_contradicted():
    with pytest.raises(ValueError, match="'x' and 'y' have their rows in different orders"):
        gb.gamboost("y ~ x", {"y": D["y"], "x": D["x"][::-1]})
    with pytest.raises(ValueError, match="weights has 12 values"):
        gb.gamboost("y ~ x", D.tail(6).reset_index(), weights=D["z"])
    model, backwards = gb.gamboost("y ~ x + z", D), gb.gamboost("y ~ x + z", D[::-1])
    folds = gb.cv(model, "kfold", 3, groups="g", seed=1)
    for given in (folds, folds.to_frame()):
        with quiet("end of the grid"):
            assert_allclose(backwards.cvrisk(given).risk, model.cvrisk(folds).risk)


@pytest.mark.parametrize(
    "x",
    [
        DATES.dt.tz_localize("dateutil/Asia/Tokyo"),
        DATES.dt.tz_localize("+02:00"),
        pd.Series(np.datetime64("1620-01-01", "s") + np.arange(12) * 86_400),
    ],
    ids=lambda x: str(x.dtype),
)
def test_unusual_dates_in_a_column_or_an_object(x):
    for model in (gb.gamboost("y ~ t", D.assign(t=x)), gb.gamboost("y ~ t", D, objects={"t": x})):
        assert model.effect("t")["t"].iloc[0] == x.iloc[0]
        assert_allclose(model.predict({"t": x}), model.fitted())
