"""What the self-tuning estimators do with many rows. All data is simulated."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import mean_squared_error

import gamboost as gb
from gamboost.sklearn import GAMBoostClassifierCV, GAMBoostRegressorCV
from gamboost.sklearn.detail import Bins, Scores, detail

ROWS = 16_000
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "day": rng.integers(0, 200, ROWS),
        "x": rng.random(ROWS),
        "z": rng.random(ROWS),
        "g": rng.choice(list("abc"), ROWS),
    }
)
NOISE, DAILY = rng.normal(size=ROWS), rng.normal(size=200)[X["day"]]
SMOOTH = np.sin(6 * X["x"]) + X["z"] + (X["g"] == "a")


def pairs(estimator):
    return {x for x in estimator.model_.varimp("variable").to_frame().index if ", " in x}


def test_a_curve_gets_the_detail_that_the_rows_support_and_no_more():
    fitted = GAMBoostRegressorCV(random_state=0).fit(X, SMOOTH + DAILY + NOISE)
    assert mean_squared_error(SMOOTH + DAILY, fitted.predict(X)) < 0.025  # 40 knots leave 0.8
    plain = GAMBoostRegressorCV(random_state=0).fit(X, SMOOTH + NOISE)
    assert mean_squared_error(SMOOTH, plain.predict(X)) < 0.004
    assert not pairs(fitted) and not pairs(plain)
    assert len(fitted.model_.plot().axes) == 4
    curve = fitted.model_.effect("day").set_index("day")["effect"]
    assert np.std(curve[X["day"]].to_numpy() - DAILY) < 0.15  # no day falls between its points


def test_a_pair_is_found_that_coarse_bins_would_hide():
    truth = 3 * np.sin(30 * X["x"]) * np.sin(30 * X["z"])
    fitted = GAMBoostRegressorCV(random_state=0).fit(X, truth + NOISE)
    assert mean_squared_error(truth, fitted.predict(X)) < 0.15  # of 2.3
    assert pairs(fitted) in ({"x, z"}, {"z, x"})
    assert len(pickle.dumps(fitted)) < 5e6  # a surface's penalty alone would take twice that


def test_effects_that_multiply_get_a_log_link_unless_a_family_is_given():
    truth = np.exp(SMOOTH)
    y = truth * (1 + 0.1 * NOISE)
    chosen, given = (
        GAMBoostRegressorCV(family=family, interactions=0, random_state=0).fit(X, y)
        for family in (None, gb.Gaussian())
    )
    assert chosen.model_.family.link == "log" and given.model_.family == gb.Gaussian()
    errors = [mean_squared_error(truth, x.predict(X)) for x in (chosen, given)]
    assert errors[0] < errors[1] / 100
    added = GAMBoostRegressorCV(interactions=0, random_state=0).fit(X, 10 + SMOOTH + NOISE)
    assert added.model_.family == gb.Gaussian()


def test_classes_with_missing_values_get_detail_too_and_folds_repeat_the_search():
    rows = X[:6000].assign(day=X["day"][:6000].where(X["z"] > 0.05) // 2)
    effects = 2 * np.random.default_rng(1).normal(size=101)
    p = expit(effects[rows["day"].fillna(100).astype(int)])
    y = np.random.default_rng(2).random(len(p)) < p
    fitted = GAMBoostClassifierCV(random_state=0).fit(rows, y)
    assert mean_squared_error(p, fitted.predict_proba(rows)[:, 1]) < 0.006  # of 0.1
    folds = gb.cv(fitted.model_, "kfold", 2, seed=0)
    assert fitted.model_.evaluate(folds=folds).to_frame().notna().all(axis=None)


@pytest.mark.parametrize("spread", [0, 0.1, 1])
def test_the_df_come_near_those_of_the_best_shrinkage(spread):
    u, ones = (spread * DAILY + NOISE)[None], np.ones((1, ROWS))
    found = detail([Bins(X["day"].to_numpy(float), ones[0])], Scores(u, u.var() * ones, u**2), 1000)
    signal = spread**2 * ROWS / 200
    best = 200 * signal / (1 + signal)
    assert best / 2 <= found.df <= best


def test_a_refit_of_many_wide_terms_is_refused_at_once():
    terms = [gb.bstick("x", "z", knots=21, df=df) for df in range(4, 15)]
    model = gb.gamboost(gb.Formula("y", terms), X[:300].assign(y=NOISE[:300]), mstop=1)
    with pytest.raises(ValueError, match="at most 5000 columns, not 5290"):
        model.refit()


def test_the_unit_of_exposures_that_are_weights_changes_nothing():
    rows, years = X[["x", "z"]][:5000], 0.5 + X["day"][:5000] / 100
    counts = np.random.default_rng(0).poisson(
        years * np.exp(rows.eval("6 * (x - 0.5) * (z - 0.5)"))
    )
    found = []
    for unit in 1, 2.0**-10, 2.0**9:
        fitted = GAMBoostRegressorCV(family=gb.Poisson(), random_state=0)
        found.append(unit * fitted.fit(rows, counts / (unit * years), unit * years).predict(rows))
        assert pairs(fitted)
    assert_allclose(found[1:], [found[0]] * 2, rtol=1e-6)


def test_a_pair_with_a_sharp_edge_is_refined_in_the_second_round():
    rows, truth = X[["x", "z"]][:6000], 3 * X[:6000].eval("x > 0.5 and z > 0.5")
    fitted = GAMBoostRegressorCV(interactions=1, random_state=0)
    predicted = fitted.fit(rows, truth + 0.3 * NOISE[:6000]).predict(rows)
    assert mean_squared_error(truth, predicted) < 0.04  # 8 knots leave 0.06
