"""missing="keep", and unseen="average"."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb

FULL = simulated(200)
MISSING = np.arange(200) % 5 == 0
DATA = FULL.astype({"h": "boolean"}).assign(y=FULL["y"] + 3 * MISSING)
DATA.loc[MISSING, ["x", "g", "o"]] = np.nan
TERMS = [*LEARNERS, "btree(x)", "btree(g)", "btree(o, z, v)", "bbs(log(x))", "x", "bstick(x, g)"]


@pytest.mark.parametrize("term", TERMS)
def test_every_learner_learns_a_value_for_its_missing_values(term, tmp_path):
    with quiet("iterative"):
        model = gb.gamboost(f"y ~ {term}", DATA, missing="keep", mstop=150, nu=1, objects=OBJECTS)
    assert model.fitted()[MISSING].mean() == pytest.approx(DATA["y"][MISSING].mean(), abs=0.1)
    assert_allclose(model.predict(DATA), model.fitted())
    assert_allclose(model.predict(DATA[:1]), model.fitted()[:1])
    model.save(tmp_path / "model")
    assert_allclose(gb.load(tmp_path / "model").predict(DATA), model.fitted())
    assert gb.load(tmp_path / "model").plot().axes
    with quiet("iterative"):
        assert_allclose(
            gb.load(tmp_path / "model", DATA, objects=OBJECTS)[3].update().fitted(),
            model[3].fitted(),
        )


@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize(("response", "family"), [("y", None), ("grade", gb.Multinomial())])
def test_a_term_that_saw_no_missing_value_gives_its_average(term, response, family, tmp_path):
    w, formula = np.arange(200) % 3 + 1, f"{response} ~ {term}"
    with quiet():
        model = gb.gamboost(
            formula, FULL, family, missing="keep", mstop=6, weights=w, objects=OBJECTS
        )
    model.save(tmp_path / "model")
    empty, mean = pd.DataFrame(np.nan, [0], FULL.columns), np.average(model.fitted(), 0, w)
    for one in model, gb.load(tmp_path / "model"):
        assert_allclose(one.predict(empty).iloc[0], mean, atol=1e-9)
        assert_allclose(np.ravel(one.predict(empty, aggregate="cumsum")[6]), mean, atol=1e-9)


def test_a_linear_model_is_least_squares_with_an_indicator():
    X = np.column_stack([np.ones(200), DATA["x"].fillna(0), MISSING, DATA["z"]])
    expected = X @ np.linalg.lstsq(X, DATA["y"])[0]
    for fit, formula in (gb.glmboost, "y ~ x + z"), (gb.gamboost, "y ~ bols(x) + bols(z)"):
        model = fit(formula, DATA, missing="keep", nu=1)
        assert_allclose(model.fitted(), expected, atol=1e-8)
        table = model.effect("x", bands=0.95)
        assert np.isnan(table["x"].iloc[-1]) and table["lower"].iloc[-1] > table["upper"][:-1].max()
    assert model.coef("x")["bols(x)"].index[-1] == "(missing)"


def test_glmboost_takes_missing_values_in_factors_products_and_new_columns(tmp_path):
    model = gb.glmboost("y ~ log(x) * g + z", DATA, missing="keep", mstop=400)
    assert {"log(x)(missing)", "g(missing)"} <= set(model.terms)
    model.deselect(1e-4).save(tmp_path / "model")
    assert_allclose(gb.load(tmp_path / "model").predict(DATA), model.deselect(1e-4).fitted())
    assert_allclose(
        model.predict(DATA.assign(z=np.nan)), model.predict(DATA.assign(z=DATA["z"].mean()))
    )
    assert model.plot(center=True).axes


def test_only_covariates_may_have_missing_values():
    with pytest.warns(gb.GamboostWarning, match="Dropped 40 .* in 'x'\\."):
        model = gb.gamboost("y ~ g + z + offset(x)", DATA, missing="keep")
    assert np.isnan(model.predict(DATA[:2])).tolist() == [True, False]


def test_a_constant_with_missing_values_is_an_indicator_and_an_empty_column_is_inert():
    data = DATA.assign(flag=np.where(MISSING, np.nan, 1), nothing=np.nan)
    with pytest.warns(gb.GamboostWarning, match="No row has"):
        model = gb.gamboost("y ~ flag + nothing", data, missing="keep", nu=1)
    assert_allclose(model.fitted(), data["y"].groupby(MISSING).transform("mean"))


def test_new_rows_are_scored_as_they_are_predicted():
    new = DATA.assign(g=DATA["g"].cat.rename_categories({"a": "q"}))
    for fit in gb.gamboost, gb.glmboost, gb.blackboost, gb.gamboostLSS:
        model = fit("y ~ x + g", FULL, missing="keep", mstop=60)
        with quiet():
            expected = model.predict(new, "response", unseen="average")
        assert_allclose(model.evaluate(new, unseen="average").predictions, expected)
    with quiet():
        assert gb.gamboost("y ~ x", FULL, missing="keep", validation=DATA).mstop > 0


@pytest.mark.parametrize(
    "term", ["g", "brandom(g)", "bbs(x, by = g)", "btree(g, x)", "bols(factor(g))"]
)
def test_an_unseen_level_gets_the_average_effect(term):
    model = gb.gamboost(f"y ~ {term} + bols(v)", FULL)
    new = pd.DataFrame({"g": ["a", "q", None], "x": 0.5, "v": 0.5})
    parts = model.predict(new, which=0, unseen="average").iloc[:, 0]
    known, mean = (
        model.predict(new[:1], which=0).iloc[0, 0],
        model.predict(which=0).iloc[:, 0].mean(),
    )
    assert_allclose(parts, [known, mean, np.nan], atol=1e-12)
    if "btree" not in term:
        band = model.predict(new, unseen="average", bands=0.9)
        assert_allclose(band["fit"], model.refit().predict(new, unseen="average"))
        assert_allclose(band["boosted"], model.predict(new, unseen="average"))
        assert 0 < band["upper"][1] - band["lower"][1] < 1


def test_the_missing_value_is_drawn_beside_the_curve():
    data = DATA.assign(day=pd.to_datetime(DATA["x"] * 900, unit="D"))
    for term in "x", "bbs(log(x))", "day":
        model = gb.gamboost(f"y ~ {term}", data, missing="keep")
        (ax,) = (figure := model.plot(center=True)).axes
        figure.savefig(io.BytesIO(), dpi=30)
        curve, point = (line.get_xydata() for line in ax.lines[:2])
        assert curve[-1, 0] < point[0, 0] < ax.get_xlim()[1]
        assert point[0, 1] == model.effect(0, center=True)["effect"].iloc[-1]
    (ax,) = gb.gamboost("y ~ g", DATA, missing="keep").plot().axes
    assert ax.get_xticklabels()[-1].get_text() == "(missing)"
