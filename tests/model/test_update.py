"""`update` and `deselect` give what a direct fit gives."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from tables import LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb

DATA = simulated().set_axis(np.arange(90)[::-1] * 2)


@pytest.fixture(autouse=True)
def _quiet():
    with quiet():
        yield


def same(first, second):
    assert first.terms == second.terms
    assert first.fitted().index.equals(second.fitted().index)
    assert_allclose(first.fitted(), second.fitted(), atol=1e-9)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_is_fitted_again_as_it_was(learner):
    model = gb.gamboost(f"y ~ {learner}", DATA, mstop=5, objects=OBJECTS)
    same(model.update(), model)
    same(gb.gamboost(model.formula, DATA, mstop=5, objects=OBJECTS), model)


W = np.arange(90) % 3 + 0.5
DATES = DATA.assign(t=pd.date_range("2020", periods=90, tz="Europe/Paris").where(W > 1))
FITS = {
    "options": lambda: gb.gamboost("y ~ x + g", DATA, dfbase=5, nu=0.3, df_method="trace"),
    "bare": lambda: gb.gamboost("y ~ x + g", DATA, baselearner="bdecomp", balance=True),
    "arrays": lambda: gb.gamboost("y ~ x", DATA, weights=W, offset=W),
    "columns": lambda: gb.gamboost("y ~ x", DATA, weights="count", offset="z"),
    "exposure": lambda: gb.gamboost("count ~ x + offset(z)", DATA, gb.Poisson(), descent="fisher"),
    "number": lambda: gb.gamboost("y ~ x + offset(z)", DATA, offset=2),
    "classes": lambda: gb.gamboost("grade ~ x", DATA, gb.Multinomial(), offset=[1, 2, 0.5]),
    "strata": lambda: gb.gamboost("Surv(time, event) ~ x + strata(g, h)", DATA, gb.CoxPH()),
    "dates": lambda: gb.gamboost("y ~ t", DATES),
    "function": lambda: gb.gamboost("y ~ f(x) + k", DATA, objects={"f": np.cbrt, "k": W + DATA.z}),
    "in code": lambda: gb.gamboost(
        gb.Formula("y", [gb.buser(DATA[["x", "z"]].to_numpy(), OBJECTS["K"], df=1.1 + 1e-16)]), DATA
    ),
    "index": lambda: gb.gamboost("y ~ bols(s, index = count + 1)", DATA, objects={"s": W[:30]}),
    "grid": lambda: gb.gamboost("y ~ bols(a) %O% bols(b)", {"a": W[:3], "b": W[:2], "y": W[2:8]}),
    "linear": lambda: gb.glmboost("y ~ x * g - 1", DATA, center=False, contrasts_arg="contr.sum"),
    "matrix": lambda: gb.glmboost(DATA[["x", "z"]], DATA["yes"], gb.Binomial(), weights=W),
    "sparse": lambda: gb.glmboost(sparse.csr_array(DATA[["x", "z"]]), DATA["y"]),
    "trees": lambda: gb.blackboost("y ~ x + v", DATA, mstop=5, tree_controls={"maxdepth": 3}),
    "cyclic": lambda: gb.gamboostLSS(
        {"mu": "y ~ x", "sigma": "y ~ 1"}, DATA, mstop={"mu": 9, "sigma": 4}, offset={"sigma": 1}
    ),
    "noncyclic": lambda: gb.glmboostLSS("y ~ x + offset(z)", DATA, method="noncyclic", mstop=9),
}


@pytest.mark.parametrize("name", FITS)
def test_settings_are_kept(name):
    model = pickle.loads(pickle.dumps(FITS[name]()))  # noqa: S301
    same(model.update(), model)


@pytest.mark.parametrize(
    ("fit", "old", "change", "new"),
    [
        (gb.gamboost, "y ~ x + g", ". ~ . + bbs(z)", "y ~ x + g + bbs(z)"),
        (gb.gamboost, "y ~ x + g", "~ . - x", "y ~ g"),
        (gb.gamboost, "y ~ x + g", ". ~ . - bbs(x, df = 4)", "y ~ g"),
        (gb.gamboost, "y ~ bbs(x) + bols(x) + g", ". ~ . - x", "y ~ g"),
        (gb.gamboost, "y ~ bbs(x) + g", '. ~ . - bbs("x") + bols(x)', "y ~ g + bols(x)"),
        (gb.gamboost, "time ~ x + offset(z)", "log(.) ~ .", "log(time) ~ x + offset(z)"),
        (gb.gamboost, "y ~ x + offset(z)", ". ~ . - offset(z)", "y ~ x"),
        (gb.gamboost, "y ~ x + offset(z)", "y ~ v", "y ~ v"),
        (gb.glmboost, "y ~ x + g", ". ~ (.)^2", "y ~ x + g + x:g"),
        (gb.glmboost, "y ~ x * g", ". ~ . - x:g + z", "y ~ x + g + z"),
        (gb.blackboost, "y ~ x + v", ". ~ . - v + g", "y ~ x + g"),
    ],
)
def test_the_dot_is_read_as_in_r(fit, old, change, new):
    updated = fit(old, DATA, mstop=9).update(change)
    assert updated.formula == new
    same(updated, fit(new, DATA, mstop=9))


def test_the_dot_of_the_first_formula_is_written_out():
    model = gb.gamboost("y ~ .", DATA[["y", "x", "g"]], weights=W)
    assert (model.formula, model.variables) == ("y ~ x + g", ["x", "g"])
    assert_allclose(model.weights, W / W.mean())
    assert model.weights.index.equals(DATA.index)


def test_other_settings_and_other_data():
    model = gb.gamboost("y ~ x", DATA, weights=W)[30]
    same(model.update(family=gb.Laplace()), gb.gamboost("y ~ x", DATA, gb.Laplace(), weights=W)[30])
    assert model.update(control=gb.boost_control(mstop=7)).mstop == 7
    assert model.update(gb.Formula(".", [".", gb.bols("g")])).terms[1] == "bols(g)"
    with pytest.raises(ValueError, match="weights= was an array"):
        model.update(data=DATA[::-1])
    same(model.update(data=DATA[:50], weights=None), gb.gamboost("y ~ x", DATA[:50], mstop=30))
    with pytest.raises(gb.FormulaError, match=r"bols\(x\) is no term"):
        model.update(". ~ . - bols(x)")


def test_one_parameter_is_updated_alone():
    model = gb.gamboostLSS("y ~ x", DATA, mstop=5).update({"sigma": "~ . + g"})
    assert model.formula == {"mu": "y ~ x", "sigma": "y ~ x + g"}


def test_rows_come_back_without_the_variable_and_later_edits_do_not_count():
    data = DATA.assign(z=DATA["z"].mask(DATA["h"]))
    model, direct = (gb.gamboost(f, data, weights=W) for f in ("y ~ x + z", "y ~ x + v"))
    data[["x", "v"]] = 0.0
    same(model.update(". ~ . - z + v"), direct)


def test_a_loaded_model_knows_its_formula(tmp_path):
    model = gb.gamboost("y ~ x + g", DATA, dfbase=5)
    model.save(path := tmp_path / "m")
    assert gb.load(path).formula == "y ~ x + g"
    same(gb.load(path, DATA).update(". ~ . + z"), model.update(". ~ . + z"))


def test_deselect_refits_on_the_strong_terms():
    model = gb.gamboost("y ~ x + z + v + g", DATA, mstop=300)
    shares = model.varimp().to_frame()["share"]
    kept = shares.index[shares >= 0.06].tolist()
    assert 0 < len(kept) < (shares > 0).sum()
    same(model.deselect(0.06), gb.gamboost(gb.Formula("y", kept), DATA, mstop=300))
    same(model.deselect(0.06).update(), model.deselect(0.06))
    same(model.deselect(0), model)
    with pytest.raises(ValueError, match="No term has a share"):
        model.deselect(0.99)


def test_deselect_picks_single_columns_of_a_linear_model(tmp_path):
    formula, names = "y ~ poly(x, 3) + z + g", ["(Intercept)", "poly(x, 3)1", "gb"]
    data = DATA.assign(y=DATA["x"] + (DATA["g"] == "b"))
    small = gb.glmboost(formula, data, mstop=60).deselect(0.02)
    assert small.terms == names
    assert_allclose(small.predict(data), gb.glmboost('y ~ x + I(g == "b")', data)[60].fitted())
    small.save(tmp_path / "m")
    same(gb.load(tmp_path / "m", data)[70], small[70])


def test_a_deselected_model_takes_the_whole_matrix(tmp_path):
    x = DATA[["z", "x", "v"]].to_numpy()
    small = gb.glmboost(x, DATA["y"]).deselect(0.5)
    assert small.terms == ["V2"]
    assert_allclose(small.predict(x), gb.glmboost(x[:, [1]], DATA["y"]).fitted())
    small.save(tmp_path / "m")
    same(gb.load(tmp_path / "m", (x, DATA["y"])), small)


def test_deselect_keeps_the_rows_also_through_a_file(tmp_path):
    data = DATA.assign(z=DATA["z"].mask(DATA["h"]))
    small = gb.gamboost("y ~ x + z", data).deselect(0.5)
    assert (small.variables, len(small.fitted())) == (["x"], 45)
    small.save(tmp_path / "m")
    same(gb.load(tmp_path / "m", data), small)


def test_a_parameter_that_loses_all_terms_keeps_a_constant():
    small = gb.gamboostLSS({"mu": "y ~ x + z", "sigma": "y ~ z"}, DATA).deselect(0.6)
    assert small.formula == {"mu": "y ~ bbs(x, df = 4)", "sigma": "y ~ 1"}
    same(small.update(), small)


def test_an_update_keeps_the_lack_of_an_intercept_and_removes_a_sum():
    linear = gb.glmboost("y ~ x + z - 1", DATA, center=False)
    assert linear.update(". ~ .^2").terms == ["x", "z", "x:z"]
    assert gb.gamboost("y ~ x + z + g", DATA).update(". ~ . - (x + z)").terms == ["bols(g)"]


def test_another_family_may_have_other_parameters():
    model = gb.gamboostLSS("y ~ x", DATA, mstop=5).update(families=gb.StudentTLSS())
    assert model.mstop == {"mu": 5, "sigma": 5, "df": 5}


def test_an_update_keeps_the_columns_that_deselection_left():
    model = gb.glmboost("y ~ x + g", DATA.eval("y = y + 3 * (g == 'b')")).deselect()
    assert model.update(nu=0.2).terms == model.terms == ["(Intercept)", "x", "gb"]
    matrix = gb.glmboost(DATA[["z", "x", "v"]].to_numpy(), DATA["y"]).deselect(0.5)
    assert matrix.update(nu=0.2).terms == ["V2"]
