"""Columns of every type, awkward names, large models, and what is refused."""

import sqlite3
import sys

import numpy as np
import pandas as pd
import pyarrow
import pytest
import sqlglot
from databases import assert_predicts, assert_same, selected
from saved_models import Tweedie, bhinges, soften
from tables import simulated

import gamboost as gb

DATA = simulated()
CODES = DATA["g"].cat.codes.to_numpy()


def test_names_and_levels_stay_text():
    names = ['a "b" `c`', "it's; --", "select", "v0"]
    levels = ["O'Neil", 'say "x"', "back\\", "'); DROP TABLE t; -- %s ? $1\n/*é"]
    columns = [DATA["x"], np.array(levels)[CODES], DATA["z"], DATA["v"]]
    data = pd.DataFrame(dict(zip(names, columns, strict=True)))
    data["y"] = np.where(DATA["yes"], "it's", 'a "no"\\')
    terms = [gb.bbs(names[0]), gb.bols(names[1]), gb.btree(*names)]
    model = gb.gamboost(gb.Formula("y", terms), data, gb.Binomial(link="probit"), mstop=30, nu=1)
    for type in "response", "class":
        assert_predicts(model, data, type=type)
    for dialect in "duckdb", "postgres":
        tree = sqlglot.parse_one(model.to_sql(dialect), dialect)
        assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == set(names)


def test_levels_are_matched_without_blanks_and_whatever_encodes_an_accent():
    data = DATA.assign(g=np.array(["a ", "b", "caf\u00e9", "d"])[CODES])
    model = gb.gamboost("y ~ bols(g) + bols(I(g == 'b'))", data)
    assert_predicts(model, pd.DataFrame({"g": ["a", " b\t", "cafe\u0301", "caf\u00e9", None]}))


@pytest.mark.parametrize(
    "levels", [[1, 2, 30, 2**40], [0.1, 0.3, 2.0, -7.25], ["01", "1", "2", "3.0"]], ids=str
)
@pytest.mark.parametrize(
    "term", ["bols(factor(g))", "bols(k)", "btree(k)", "bols(interaction(k, h))"]
)
def test_levels_that_are_numbers(levels, term):
    g = np.array(levels)[CODES]
    data = DATA.assign(g=g, k=pd.Categorical(g))
    assert_predicts(gb.gamboost(f"y ~ {term}", data, mstop=5), data.assign(k=g))


def test_single_precision_meets_its_decimals():
    data = DATA.assign(dose=np.float32([0.1, 0.3, 0.7, 1.1])[CODES])
    formula = "y ~ bols(factor(dose), I(dose > 0.3), cut(dose, c(0, 0.1, 2)), x, df = 3)"
    assert_predicts(gb.gamboost(formula, data, mstop=5), data)


def test_integers_are_not_divided_as_such_and_do_not_overflow():
    data = DATA.assign(a=CODES.astype("int32") * 700_000_000, b=DATA["count"] + 1)
    formula = "y ~ bols(I(a * a / 1e18), I(7 / b), I(b %/% 2), I(h / b), I(b^-1 * b %% 3))"
    assert_predicts(gb.gamboost(formula, data, mstop=5), data)


@pytest.mark.parametrize("unit", ["date", "us", "zone"])
def test_dates_and_times(unit):
    times = pd.Timestamp("1969-12-20") + pd.to_timedelta(DATA["x"] * 40, "D").dt.round("us")
    times[0] = pd.Timestamp("1970-01-02 03:04:05.9996")
    times = {"date": times.dt.date, "us": times, "zone": times.dt.tz_localize("Asia/Kolkata")}[unit]
    formula = "y ~ bbs(t) + btree(t) + bbs(t %% 7, cyclic = TRUE) + I(t > as.Date('1970-01-09'))"
    model = gb.gamboost(formula, DATA.assign(t=times), mstop=40, nu=1)
    assert_predicts(model, pd.DataFrame({"t": times.mask(DATA["h"])}))


def test_durations_and_arrays_which_sqlite_lacks():
    spans = pd.to_timedelta(DATA["x"] * 40, "D").dt.round("us")
    data = DATA.assign(span=spans, m=DATA[["z", "v"]].to_numpy().tolist())[["y", "span", "m"]]
    for term, reason in ("bbs(span)", "span.* holds durations"), ("bols(m)", "'m' is a matrix"):
        model = gb.gamboost(f"y ~ {term}", data, mstop=5)
        assert_predicts(model, data, ["duckdb"])
        with pytest.raises(ValueError, match=reason):
            model.to_sql("sqlite")


def test_nan_is_missing_in_duckdb():
    data = DATA.assign(x=DATA["x"].mask(DATA["h"]))
    model = gb.gamboost("y ~ bstick(x) + btree(x) + z", data, mstop=30, nu=1, missing="keep")
    rows = pd.DataFrame({"x": [np.nan, 0.5, np.nan], "z": [0.5, np.nan, np.nan]})
    table = pyarrow.table({name: x.to_numpy() for name, x in rows.items()})
    assert table["x"].null_count == 0
    assert_same(selected(model, table, "duckdb"), model.predict(rows).to_numpy())


@pytest.mark.parametrize(
    "term",
    [
        "bstick(log1p(x), knots = 400)",
        "brandom(site, df = 50)",
        "bstick(log(x), sqrt(z), knots = 14)",
    ],
)
def test_large_terms_stay_within_the_engines_limits(term):
    data = simulated(600).assign(site=[f"s{j % 300}" for j in range(600)])
    data.loc[:20, "x"] = np.nan
    model = gb.gamboost(f"count ~ {term}", data, gb.Poisson(), mstop=3, missing="keep")
    assert_predicts(model, data, type="response", unseen="average")


def test_nested_transformations_do_not_multiply_the_length():
    formula = 'y ~ bbs({}, z, knots = "quantile", cyclic = TRUE)'
    variables = "x", "round(log10(x + 1), 2)"
    plain, nested = (gb.gamboost(formula.format(x), DATA, mstop=2) for x in variables)
    assert len(nested.to_sql()) < 2 * len(plain.to_sql())
    assert_predicts(nested, DATA)


def test_deep_trees_and_long_sums_stay_within_them_too():
    steps = pd.DataFrame({"x": np.arange(40.0), "y": 4.0 ** np.arange(40) / 4.0**39})
    controls = "list(maxdepth = 30, minsplit = 2, minbucket = 1, minprob = 0)"
    for sign in "", "-":
        term = f"btree(I({sign}x), tree_controls = {controls})"
        assert_predicts(gb.gamboost(f"y ~ {term}", steps, mstop=1), steps)
    assert_predicts(gb.gamboost("y ~ btree(x)", DATA, mstop=1100), DATA.head(5))


def test_an_absent_column_is_an_error_in_sqlite():
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        selected(gb.gamboost("y ~ bols(x)", DATA), DATA[["z"]], "sqlite")


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("bols(soften(x))", r"bols\(soften\(x\)\) cannot .* soften\(\) is a function of your own"),
        ("bols(qnorm(x))", r"qnorm\(\) has no counterpart"),
        ("brad(x, knots = 5, args = list(smoothness = 1))", "smoothness 1 needs a Bessel"),
        ("bols(x, X)", "'x' and 'X' are one column"),
        ("bols(I(x %in% z), x)", "depends on the other rows"),
        (bhinges("x"), r"bhinges\(x\) cannot .* come from Hinges"),
    ],
    ids=str,
)
def test_what_cannot_be_translated_is_refused_by_name(term, message):
    formula = f"y ~ {term}" if isinstance(term, str) else gb.Formula("y", [term])
    data = DATA.assign(X=DATA["z"], z=DATA["x"].where(DATA["h"], 2))
    model = gb.gamboost(formula, data, mstop=2, objects={"soften": soften})
    with pytest.raises(ValueError, match=message):
        model.to_sql()


def test_a_family_of_ones_own_has_a_response_only_by_a_named_link():
    class Linked(gb.Family):
        link, loss, ngradient = "log", Tweedie.loss, Tweedie.ngradient
        power = 1.5

    assert_predicts(gb.gamboost("count ~ bols(x)", DATA, Linked(), mstop=3), DATA, type="response")
    model = gb.gamboost("count ~ bols(x)", DATA, Tweedie(), mstop=3)
    assert_predicts(model, DATA)
    with pytest.raises(ValueError, match=r"response\(\) of Tweedie\(\) is your own"):
        model.to_sql(type="response")


def test_the_choices_are_listed():
    with pytest.raises(ValueError, match="parameter= as one of 'mu', 'sigma'"):
        gb.gamboostLSS("y ~ bols(x)", DATA, mstop=2).to_sql()
    model = gb.gamboost("grade ~ bols(x)", DATA, gb.Multinomial(), mstop=2)
    with pytest.raises(ValueError, match="parameter= as one of 'low', 'mid', 'high'"):
        model.to_sql(type="response")
    with pytest.raises(ValueError, match=r"duckdb.*sqlite.*postgres"):
        model.to_sql("oracle")


def test_sqlglot_is_needed_only_on_use(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    with pytest.raises(ImportError, match=r"gamboost\[sql\]"):
        gb.gamboost("y ~ bols(x)", DATA, mstop=2).to_sql()
