"""A file as it was typed gives the clean table's result, or an error that shows the cell."""

import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from tables import quiet, simulated

import gamboost as gb
from gamboost.sklearn import GAMBoostRegressor, GAMBoostRegressorCV

DATA = simulated()[["x", "g", "y", "time", "event"]]
AGES = (20 + 50 * DATA["x"]).round(1)
DAYS = pd.date_range("2020-01-13", periods=90)
CALLS = {
    "bare": lambda data: gb.gamboost("y ~ k", data, mstop=2),
    "dot": lambda data: gb.glmboost("y ~ .", data[["k", "y"]], mstop=2),
    "bols": lambda data: gb.gamboost("y ~ bols(I(k))", data, mstop=2),
    "by": lambda data: gb.gamboost("y ~ bols(x, by = k)", data, mstop=2),
    "trees": lambda data: gb.blackboost("y ~ k", data, mstop=2),
    "lss": lambda data: gb.gamboostLSS({"mu": "y ~ x", "sigma": "y ~ k"}, data, mstop=2),
    "compared": lambda data: gb.gamboost("y ~ bols(k == 1)", data, mstop=2),
    "fixed": lambda data: GAMBoostRegressor().fit(data[["x", "k"]], data["y"]),
    "tuned": lambda data: GAMBoostRegressorCV().fit(data[["x", "k"]], data["y"]),
}
TYPED = {
    "n.a.": [*map(str, AGES[1:]), "n.a."],
    "4O.5": [*map(str, AGES[1:]), "4O.5"],
    "<0.5": [*map(str, AGES[1:]), "<0.5"],
    "?": ["0", "1", "2", "3", "?"] * 18,
    "unknown": [*map(str, np.arange(89) % 2), "unknown"],
    "-": [*map(str, AGES[:30]), *["-"] * 60],
    "1,000": [f"{n:,}" for n in range(950, 1250, 10)] * 3,
    "0,5": [f"{n},5" for n in range(90)],
    "$0.99": [f"${n}.99" for n in range(90)],
    "0%": [f"{n}%" for n in range(90)],
    "0.5 kg": [f"{n}.5 kg" for n in range(90)],
    "0.25": [f"{n}.25" for n in range(90)],
    "0": [str(n * n) for n in range(90)],
    "2020-01-13": DAYS.strftime("%Y-%m-%d"),
    "2020-01-13T00:00:00Z": DAYS.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "01.02.2020": DAYS.strftime("%d.%m.%Y"),
    "2020-01-14": np.where(np.arange(90) % 3, DAYS.strftime("%Y-%m-%d"), "-"),
    "20200113": DAYS.strftime("%Y%m%d"),
    "Fri, 03 Apr 2020": DAYS.strftime("%a, %d %b %Y"),
    "01/2020": pd.date_range("2020", periods=90, freq="MS").strftime("%m/%Y"),
    "0 days 00:00:00": pd.to_timedelta(np.arange(90), "h").astype(str),
    "EUR 0.99": [f"EUR {n}.99" for n in range(90)],
    "0kg": [f"{n}kg" for n in range(90)],
    "#DIV/0!": [*map(str, np.arange(89) % 5), "#DIV/0!"],
    "3,5": [*map(str, np.arange(89) % 5), "3,5"],
    "N/A": ["0", "1", "N/A"] * 30,
    "01-Apr-20": DAYS.strftime("%d-%b-%y"),
}


@pytest.mark.parametrize("call", CALLS)
def test_numbers_and_dates_as_text_are_refused_with_a_cell(call):
    for cell, cells in TYPED.items():
        with pytest.raises(ValueError, match=f"'k' holds .*{re.escape(repr(cell))}"):
            CALLS[call](DATA.assign(k=np.array(cells, object)))


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2"] * 29 + ["3+"] * 3,
        ["5 mg", "10 mg", "placebo"] * 30,
        ["2020-03-01", "2020-06-01", "2020-09-01"] * 30,
        ["AA", "Aa", "aa"] * 30,
        ["18-24", "25-34", "65+"] * 30,
        [f"{n:05}" for n in range(30)] * 3,
        [str(n) for n in range(30)] * 3,
        [f"market {n}" for n in range(30)] * 3,
        [f"{n}{letter}" for n in range(10) for letter in "ABC"] * 3,
        pd.Categorical(TYPED["?"]),
    ],
    ids=lambda cells: cells[-1],
)
def test_true_factors_stay_factors(cells):
    for call in "bare", "dot", "tuned":
        CALLS[call](DATA.assign(k=cells))
    (coef,) = CALLS["bare"](DATA.assign(k=cells)).coef().values()
    assert len(coef) >= len(set(cells)) - 1


def test_text_that_the_estimator_cannot_use_is_not_dropped_in_silence():
    with pytest.warns(gb.GamboostWarning, match="'k' is left out.*'0 ft 0 in'"):
        CALLS["tuned"](DATA.assign(k=[f"{n // 12} ft {n % 12} in" for n in range(90)]))
    assert CALLS["tuned"](DATA.assign(k=[f"P-{n}" for n in range(90)])).model_.variables == ["x"]


def test_the_ways_out_work():
    data = DATA.assign(k=TYPED["?"])
    declared = gb.gamboost("y ~ bols(k)", data.astype({"k": "category"}))
    assert_allclose(gb.gamboost("y ~ bols(factor(k))", data).fitted(), declared.fitted())
    assert gb.gamboost('y ~ brandom(k, df = 2) + bols(k == "?")', data).variables == ["k"]
    with pytest.raises(ValueError, match=r"'n\.a\.'"):  # a level per row is no factor
        CALLS["tuned"](DATA.assign(k=pd.Categorical(TYPED["n.a."])))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("formula", ["y ~ g", "y ~ log(x) + g", "y ~ x + g"])
def test_the_error_shows_the_unit_under_the_header(read, formula):
    header, *rows = DATA[["g", "x", "y"]].to_csv(index=False).splitlines()
    data = read(io.BytesIO("\n".join([header, ",kg,kg", *rows]).encode()))
    with quiet("Dropped"), pytest.raises(ValueError, match="'kg'"):
        gb.gamboost(formula, data)


def test_no_error_shows_an_innocent_value():
    with pytest.raises(ValueError, match="holds its numbers as text"):
        gb.gamboost("y ~ bbs(k)", DATA.assign(k=["1", "2", "3"] * 30))
    with pytest.raises(ValueError, match=r"such as 1\.0000001"):
        gb.gamboostLSS("k ~ x", DATA.assign(k=[1.0000001, *[0.5] * 89]), gb.BetaLSS())
    with pytest.raises(ValueError, match="has 3: 'yse'"):
        gb.gamboost("k ~ x", DATA.assign(k=["no", "yes"] * 44 + ["no", "yse"]), gb.Binomial())
    with pytest.raises(ValueError, match=r"'y' must be numeric.*'n\.a\.'"):
        GAMBoostRegressor().fit(DATA[["x"]], pd.Series(TYPED["n.a."]))


@pytest.mark.parametrize("codes", [["Dead", "Living"], ["alive", "dead"], [1, 2, 9], [0, 1, 2]])
def test_no_error_guesses_which_status_is_the_event(codes):
    with pytest.raises(ValueError, match="Say which is the event") as raised:
        gb.glmboost("Surv(time, k) ~ x", DATA.assign(k=np.resize(codes, 90)), gb.CoxPH())
    assert ", ".join(map(repr, codes)) in str(raised.value)
    assert re.search(r'status == "?\.\.\.', str(raised.value))


@pytest.mark.parametrize("spelling", [" Süd", "Süd\xa0", "Su\u0308d"])
@pytest.mark.parametrize("kind", [object, "category"])
def test_spellings_that_look_alike_are_one_level(spelling, kind, tmp_path):
    clean = DATA.assign(k=["Süd", "Nord", "West"] * 30)
    typed = clean.assign(k=[spelling, *clean["k"][1:]]).astype({"k": kind})
    expected, model = (gb.gamboost("y ~ brandom(k, df = 2)", x) for x in (clean, typed))
    assert_allclose(model.fitted(), expected.fitted())
    compared = gb.gamboost('y ~ bols(k == "Süd") + bols(k %in% c("Süd ", "West"))', clean)
    assert_allclose(compared.predict(typed[:1]), compared.fitted()[:1])
    assert_allclose(expected.predict(typed[:1]), expected.fitted()[:1])
    model.save(tmp_path / "model")
    assert_allclose(gb.load(tmp_path / "model", typed).fitted(), expected.fitted())


@pytest.mark.parametrize(
    ("usual", "slip"), [("West", "west"), ("West", "West."), ("M", "m"), ("Ost", "Ｏst")]
)
def test_a_slip_among_few_levels_is_refused(usual, slip):
    data = DATA.assign(k=[slip, *[usual, "F"] * 44, usual])
    for call in "bare", "tuned":
        with pytest.raises(ValueError, match=re.escape(f"the levels {usual!r} and {slip!r}")):
            CALLS[call](data)
        CALLS[call](data.astype({"k": "category"}))


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("x;y\n1;2", "separator ';'"),
        ("x\ty\n1\t2", r"separator '\\t'"),
        ("X,Y\n1,2", "Did you mean 'Y'"),
        ("Survey of 2020,\nx,y\n1,2", "The names are 'Survey of 2020'"),
    ],
)
def test_a_misread_header_is_named(text, hint):
    with pytest.raises(ValueError, match=hint):
        gb.gamboost("y ~ x", pd.read_csv(io.StringIO(text)))
