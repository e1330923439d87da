"""One way in: a column is read alike in any library's table, in a mapping, and on its own."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import dask.array
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from tables import quiet, simulated

import gamboost as gb
from gamboost.learners.basis.contrasts import coding
from gamboost.sklearn import GAMBoostClassifier, GAMBoostRegressor, GAMBoostRegressorCV

DATA = simulated()[["x", "z", "g", "y", "yes", "grade", "time", "event"]]
X = DATA[["x", "z"]]


def ordered_forms(values, levels):
    categorical = pd.Categorical(values, levels, ordered=True)
    arrow = pa.array(categorical)
    return [
        pl.Series(list(values), dtype=pl.Enum(levels)),
        arrow,
        pa.chunked_array([arrow[:40], arrow[40:]]),
        pd.Series(pd.arrays.ArrowExtensionArray(arrow)),
    ]


@pytest.mark.parametrize(
    "y", ordered_forms(np.where(DATA["yes"], "case", "control").tolist(), ["control", "case"])
)
def test_a_lone_series_keeps_its_order_of_levels(y):
    expected = gb.glmboost("yes ~ x + z", DATA, gb.Binomial()).fitted()
    for model in (
        gb.glmboost(X, y, gb.Binomial()),
        gb.glmboost("y ~ x + z", {**X, "y": y}, gb.Binomial()),
        gb.glmboost("y ~ x + z", X, gb.Binomial(), objects={"y": y}),
    ):
        assert_allclose(model.fitted(), expected, atol=1e-12)


@pytest.mark.parametrize("y", ordered_forms(DATA["grade"].tolist(), ["low", "mid", "high"]))
def test_an_estimator_keeps_the_order_of_classes(y):
    found, expected = (
        GAMBoostClassifier(family=gb.PropOdds(), mstop=9).fit(X, own).predict_proba(X)
        for own in (y, DATA["grade"])
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize("kind", [pa.array, pl.Series, list, dask.array.from_array])
def test_unlabelled_values_go_by_position_beside_shuffled_labels(kind):
    data = DATA.sample(frac=1, random_state=0)
    expected = gb.gamboost("y ~ x", data, weights="time").fitted()
    weights = kind(data["time"].to_numpy())
    assert_allclose(gb.gamboost("y ~ x", data, weights=weights).fitted(), expected)
    mapping = {"x": data["x"], "y": data["y"], "w": weights}
    assert_allclose(gb.gamboost("y ~ x", mapping, weights="w").fitted(), expected)


IDS = [None, *(2**60 + 100 * (i % 6) for i in range(1, 90))]


@pytest.mark.parametrize(
    "ids",
    [
        IDS,
        pl.Series(IDS),
        pl.Series(IDS, dtype=pl.UInt64),
        pl.Series(IDS, dtype=pl.Int128),
        pl.Series(IDS).cast(pl.Decimal(22, 0)),
        pa.array(IDS),
        pd.Series(IDS, dtype="Int64"),
        pd.Series(IDS, dtype="int64[pyarrow]"),
        pd.Series(IDS),  # as read_csv gives them, rounded already
        [x and Decimal(x) for x in IDS],
        np.ma.masked_equal([x or 0 for x in IDS], 0),
    ],
    ids=lambda x: f"{type(x).__name__} {getattr(x, 'dtype', '')}",
)
@pytest.mark.parametrize("term", ["brandom(id, df = 2)", "bols(factor(id))"])
def test_long_identifiers_never_merge(ids, term):
    with quiet("Dropped"), pytest.raises(ValueError, match=r"too long to tell apart.*as text"):
        gb.gamboost(f"y ~ {term}", {"y": DATA["y"], "id": ids})


def test_long_integers_that_differ_enough_are_levels_or_numbers():
    hashes = np.random.default_rng(0).integers(2**60, 2**62, 4)[DATA["g"].cat.codes]
    found = gb.gamboost("y ~ brandom(g, df = 2)", DATA.assign(g=hashes)).fitted()
    assert_allclose(found, gb.gamboost("y ~ brandom(g, df = 2)", DATA).fitted())


ROWS = X.to_numpy().tolist()


@pytest.mark.parametrize(
    "matrix",
    [
        pl.Series([None, *ROWS[1:]], dtype=pl.Array(pl.Float64, 2)),
        pl.Series([None, *ROWS[1:]]),
        pa.array([None, *ROWS[1:]]),
        pd.Series([None, *ROWS[1:]]),
        pl.DataFrame({name: [None, *X[name][1:]] for name in X}),
        pa.table({name: [None, *X[name][1:]] for name in X}),
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_list_in_each_row_is_a_matrix(matrix):
    with quiet("Dropped 1 of"):
        model = gb.gamboost("y ~ bols(M)", {"y": DATA["y"], "M": matrix})
    assert_allclose(model.fitted(), gb.gamboost("y ~ bols(x, z)", DATA[1:]).fitted())


UNREADABLE = {
    "ragged": [[1.0] * (1 + i % 2) for i in range(90)],
    "records": [{"a": i} for i in range(90)],
}


@pytest.mark.parametrize("name", UNREADABLE)
@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_stops_the_fit_only_if_it_is_used(kind, name):
    data = kind({**UNREADABLE, "x": DATA["x"].to_numpy(), "y": DATA["y"].to_numpy()})
    model = gb.gamboost("y ~ x", data).update(nu=0.2)
    assert_allclose(model.predict(data), gb.gamboost("y ~ x", DATA, nu=0.2).fitted())
    with pytest.raises(ValueError, match=f"'{name}' holds records, or lists"):
        gb.gamboost(f"y ~ bols({name})", data)


def test_unused_objects_and_duplicates_do_not_matter():
    x, y = DATA["x"].to_numpy(), DATA["y"].to_numpy()
    locks = pl.Series([lambda: None for _ in x], dtype=pl.Object)
    for data in (
        pl.DataFrame({"x": x, "y": y, "notes": locks}),
        pd.DataFrame(np.c_[x, y, x, y], columns=["x", "y", "a", "a"]),
        pa.Table.from_arrays([x, y, x, y], ["x", "y", "a", "a"]),
        {"x": x, "y": y, "module": np, "lazy": (value for value in x)},
        np.rec.fromarrays([x, y], names=["x", "y"]),
    ):
        found = gb.gamboost("y ~ x", data).update(nu=0.1).fitted()
        assert_allclose(found, gb.gamboost("y ~ x", DATA).fitted())


def test_a_dot_leaves_out_what_saving_has_added():
    data = DATA[["x", "z", "y"]].sort_values("y")
    for saved in (
        pa.Table.from_pandas(data),
        pa.Table.from_pandas(data.rename_axis("row")),
        pl.from_arrow(pa.Table.from_pandas(data)),
        data.reset_index(names="Unnamed: 0").assign(**{"Unnamed: 4": np.nan}),
    ):
        for fit in gb.gamboost, gb.glmboost, gb.blackboost:
            assert fit("y ~ .", saved, mstop=2).variables == ["x", "z"]
    assert (
        "Unnamed: 3"
        in gb.glmboost("y ~ .", data.assign(**{"Unnamed: 3": data["x"] ** 2})).variables
    )
    arrow = pa.Table.from_pandas(data[["x", "z"]])
    for estimator in GAMBoostRegressor(mstop=500), GAMBoostRegressorCV(random_state=0):
        expected = estimator.fit(data[["x", "z"]], data["y"]).predict(data[["x", "z"]])
        assert_allclose(estimator.fit(arrow, data["y"]).predict(arrow), expected)


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost, gb.blackboost])
def test_a_column_named_like_the_dot(fit):
    with pytest.raises(ValueError, match=r"A column is named '\.'"):
        fit("y ~ .", DATA.rename(columns={"x": "."}))


DOSES = np.array([0.1, 0.3, 2.7, 12345.67])[DATA["g"].cat.codes]
SINGLE = DOSES.astype(np.float32)


@pytest.mark.parametrize(
    "term",
    [
        "brandom(factor(dose), df = 2)",
        "bols(factor(dose))",
        "bols(factor(dose, levels = c(2.7, 0.1, 0.3, 12345.67)))",
        "bols(dose == 0.3)",
        "bols(dose <= 0.1)",
        "bols(dose %in% c(0.1, 2.7))",
        "bols(cut(dose, c(0, 0.1, 2.7, Inf)))",
    ],
)
def test_float32_holds_the_decimals_that_were_typed(term):
    forms = [DOSES, SINGLE, SINGLE.astype(float), np.r_[DOSES[:45], SINGLE[45:]]]
    clean = gb.gamboost(f"y ~ {term}", DATA.assign(dose=DOSES))
    for trained, given in pairwise([*forms, DOSES]):
        model = gb.gamboost(f"y ~ {term}", DATA.assign(dose=trained))
        assert_allclose(model.predict({"dose": given}), clean.fitted())
        assert [*map(list, map(dict, model.coef().values()))] == [
            *map(list, map(dict, clean.coef().values()))
        ]


@pytest.mark.parametrize("kind", [np.array, list, pl.Series, pa.array, xarray.DataArray])
def test_byte_strings_are_text(kind):
    names = np.array(["a", "b", "é", "d"])[DATA["g"].cat.codes]
    clean = gb.gamboost('y ~ brandom(g, df = 2) + bols(g == "é")', DATA.assign(g=names))
    data = {"y": DATA["y"], "g": kind([name.encode() for name in names])}
    assert_allclose(clean.predict(data), clean.fitted())
    assert_allclose(clean.update(data=data).predict({"g": names}), clean.fitted())


@pytest.mark.parametrize("fields", [("status", "days"), ("days", "status")])
def test_scikit_survivals_response(fields):
    columns = {"status": DATA["event"], "days": DATA["time"]}
    y = np.rec.fromarrays([columns[field] for field in fields], names=fields)
    expected = gb.glmboost("Surv(time, event) ~ x + z - 1", DATA, gb.CoxPH()).fitted()
    assert_allclose(gb.glmboost(X, y, gb.CoxPH()).fitted(), expected)
    assert_allclose(gb.glmboost("y ~ x + z - 1", {**X, "y": y}, gb.CoxPH()).fitted(), expected)
    with pytest.raises(ValueError, match="a boolean for the event"):
        gb.glmboost(X, np.rec.fromarrays([DATA["x"], DATA["z"]]), gb.CoxPH())


HOURS = pd.date_range("2020-01-01", periods=90, freq="h")


@pytest.mark.parametrize(
    "zone", ["Asia/Tokyo", "dateutil/Asia/Tokyo", timezone(timedelta(hours=9))]
)
def test_times_with_and_without_a_zone_do_not_mix(zone):
    zoned = DATA.assign(t=HOURS.tz_localize(zone))
    model = gb.gamboost("y ~ t", zoned)
    assert_allclose(model.predict({"t": zoned["t"].dt.tz_convert("Europe/Paris")}), model.fitted())
    with pytest.raises(ValueError, match="'t' had a time zone in training"):
        model.predict({"t": HOURS})
    with pytest.raises(ValueError, match="'t' had no time zone in training"):
        gb.gamboost("y ~ t", DATA.assign(t=HOURS)).predict(zoned)


def test_each_time_may_have_a_zone_of_its_own():
    model = gb.gamboost("y ~ t", DATA.assign(t=HOURS.tz_localize("UTC")))
    zones = [timezone(timedelta(hours=i % 2)) for i in range(90)]
    times = [t.astimezone(zone) for t, zone in zip(HOURS.tz_localize("UTC"), zones, strict=True)]
    assert_allclose(model.predict({"t": times}), model.fitted())
    assert_allclose(model.predict({"t": HOURS}), model.fitted())
    with pytest.raises(ValueError, match="'t' mixes times"):
        model.predict({"t": [times[0], datetime(2020, 1, 1)]})


def test_numbers_of_mixed_types_are_numbers():
    cells = [Decimal(x) if i % 2 else x for i, x in enumerate(DATA["x"])]
    assert_array_equal(
        gb.gamboost("y ~ x", {**DATA, "x": cells}).risk(), gb.gamboost("y ~ x", DATA).risk()
    )


@pytest.mark.parametrize("count", [2, 5, 24, 60, 121])
def test_polynomial_contrasts_against_exact_fractions(count):
    x = np.array([Fraction(2 * i + 1 - count, 2) for i in range(count)])
    before, polynomial, columns = 0 * x, 0 * x + 1, []
    for _ in range(count - 1):
        ratio = (polynomial @ polynomial) / (before @ before or 1)
        before, polynomial = polynomial, x * polynomial - ratio * before
        squares = (polynomial**2 / (polynomial @ polynomial)).astype(float)
        columns.append(np.sign(polynomial).astype(float) * np.sqrt(squares))
    assert_allclose(coding("contr.poly", count), np.transpose(columns), atol=1e-12)


def test_masks_hold_in_the_estimators_and_in_coordinates():
    with_nan = X.to_numpy(copy=True)
    with_nan[::9, 0] = np.nan
    masked = np.ma.masked_equal(np.nan_to_num(with_nan, nan=-9999), -9999)
    fitted = GAMBoostRegressorCV(random_state=0).fit(X.to_numpy(), DATA["y"])
    packed = xarray.DataArray(masked.data, attrs={"_FillValue": -9999})
    for given in masked, packed:
        assert_allclose(fitted.predict(given), fitted.predict(with_nan))
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        GAMBoostRegressor().fit(X, DATA["y"], masked[:, 0])
    with pytest.raises(ValueError, match="coordinates is missing in 10"):
        gb.cv(90, coordinates=masked)


def test_a_wide_table_is_read_like_a_narrow_one():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 110))).add_prefix("v")
    wide = wide.assign(y=DATA["y"], id=2**60 + np.arange(90) % 5 + DATA["yes"] * 2**40)
    with pytest.raises(ValueError, match="too long to tell apart"):
        gb.gamboost("y ~ . + brandom(id)", wide, baselearner="bols")


def test_only_row_labels_are_left_out_of_a_matrix():
    assert gb.glmboost(pa.table(X.sort_values("x")), DATA["y"]).variables == ["x", "z"]
    assert gb.glmboost(X.set_axis(["", "z"], axis=1), DATA["y"]).variables == ["", "z"]


@pytest.mark.parametrize("kind", [np.array, xarray.DataArray, np.float32])
def test_a_single_value_may_be_an_array(kind):
    model, row = gb.gamboost("y ~ x + z", DATA), {"x": 0.5, "z": kind(0.25)}
    assert_allclose(model.explain(row).to_frame().sum(), model.predict({"x": 0.5, "z": 0.25}))
    found, expected = (model.effect("x", type="response", at={"z": z}) for z in (row["z"], 0.25))
    pd.testing.assert_frame_equal(found, expected)
