"""The estimators that tune themselves. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GroupKFold
from tables import simulated

import gamboost as gb
from gamboost.sklearn import (
    GAMBoostClassifier,
    GAMBoostClassifierCV,
    GAMBoostRegressor,
    GAMBoostRegressorCV,
)

DATA, NEW = simulated(500), simulated(1000, seed=1)
COLUMNS = ["x", "z", "v", "g", "h"]


def has_pairs(estimator):
    return any(", " in name for name in estimator.model_.varimp("variable").to_frame().index)


def test_an_untidy_table_needs_no_preparation(tmp_path):
    def untidy(data):
        return pd.DataFrame(
            {
                "size (m²)": data["x"].mask(data["z"] < 0.1),
                "y": data["g"].astype(object).mask(data["z"] > 0.9),
                "day": pd.to_datetime(data["v"] * 1000, unit="D"),
                "rank": data["o"],
                "id": [f"row {x}" for x in data["z"]],
                "same": 1,
                "empty": np.nan,
            }
        )

    fitted, new = GAMBoostRegressorCV(random_state=0).fit(untidy(DATA), DATA["y"]), untidy(NEW)
    new.loc[:9, ["y", "day", "empty"]] = "unseen", pd.NaT, 3
    assert mean_squared_error(NEW["y"], fitted.predict(new)) < 0.33  # the noise has 0.25
    assert fitted.feature_importances_.argmax() == 0 and not fitted.feature_importances_[4:].any()
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    model = fitted.model_
    model.save(tmp_path / "model")
    assert_allclose(gb.load(tmp_path / "model").predict(new, unseen="average"), fitted.predict(new))
    assert model.plot().axes and model.update().terms == model.terms
    assert model.risk()[-1] == pytest.approx((model.residuals() ** 2).sum())


def test_pairs_come_only_where_they_help():
    def fitted(added, **options):
        estimator = GAMBoostRegressorCV(random_state=0, **options)
        return estimator.fit(DATA[COLUMNS], DATA.eval(f"y + {added}"))

    crossed = "8 * (x - 0.5) * (z - 0.5)"
    assert not has_pairs(fitted("0")) and not has_pairs(fitted(crossed, interactions=0))
    assert (
        mean_squared_error(NEW.eval(f"y + {crossed}"), fitted(crossed).predict(NEW[COLUMNS])) < 0.38
    )
    assert fitted(crossed, interactions=1).model_.terms[-1].startswith("bstick(")


def test_pairs_that_fit_only_noise_are_dropped():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 7))
    y = np.sin(6 * X[:, 0]) + X[:, 1] + 6 * (X[:, 2] - 0.5) * X[:, 3] + rng.normal(0, 0.5, 1000)
    names = GAMBoostRegressorCV(random_state=0).fit(X, y).model_.varimp("variable").to_frame().index
    assert [set(x.split(", ")) for x in names if ", " in x] == [{"x2", "x3"}]


def test_constraints_hold_in_every_row_and_nothing_swings_beyond_the_data():
    y = DATA.eval("y + sin(12 * x) + 8 * (v - 0.5) * (z - 0.5)")
    fitted = GAMBoostRegressorCV(monotonic_cst={"x": 1}, random_state=0).fit(DATA[COLUMNS], y)
    grid = np.array([fitted.predict(NEW[COLUMNS][:20].assign(x=x)) for x in np.linspace(-1, 2, 40)])
    assert has_pairs(fitted) and (np.diff(grid, axis=0) >= -1e-9).all() and np.ptp(grid[:, 0]) > 0.5
    far, edge = (NEW[COLUMNS].assign(x=x, z=-x, v=x) for x in (1e9, 1))
    assert_allclose(fitted.predict(far), fitted.predict(edge))
    for wrong, message in ({"xx": 1}, "'xx'"), ({"g": 1}, "'g'"), ([1, 0], "5 columns"):
        with pytest.raises(ValueError, match=message):
            GAMBoostRegressorCV(monotonic_cst=wrong).fit(DATA[COLUMNS], y)


@pytest.mark.parametrize("family", [None, gb.Binomial(link="probit"), gb.PropOdds()], ids=str)
def test_the_decision_function_gives_log_odds(family):
    fitted = GAMBoostClassifierCV("bols(x)", family=family, random_state=0).fit(
        DATA[COLUMNS], DATA["yes"]
    )
    assert_allclose(
        fitted.decision_function(NEW[COLUMNS]), logit(fitted.predict_proba(NEW[COLUMNS])[:, 1])
    )


def test_three_classes_keep_up_with_a_logistic_regression_and_the_fixed_default_warns():
    X, y = make_blobs(900, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
    losses = [
        log_loss(y[400:], estimator.fit(X[:400], y[:400]).predict_proba(X[400:]))
        for estimator in (GAMBoostClassifierCV(random_state=0), LogisticRegression())
    ]
    assert losses[0] < 1.1 * losses[1]
    with pytest.warns(gb.GamboostWarning, match="far too early"):
        GAMBoostClassifier().fit(X, y)
    GAMBoostRegressor().fit(DATA[COLUMNS], DATA["y"])  # and this one has no cause to


def test_groups_keep_twins_from_rewarding_memory():
    twins = pd.concat([DATA[:100]] * 4, ignore_index=True)
    X, groups = twins[["z", "v"]], np.tile(np.arange(100), 4)
    alone = GAMBoostRegressorCV(interactions=0, random_state=0).fit(X, twins["y"])
    for cv in 5, GroupKFold():
        grouped = GAMBoostRegressorCV(interactions=0, cv=cv, random_state=0).fit(
            X, twins["y"], groups=groups
        )
        assert grouped.score(X, twins["y"]) < alone.score(X, twins["y"]) / 2


def test_the_units_of_weights_and_response_do_not_matter():
    X = DATA[["x"]].assign(site=(np.arange(500) % 30).astype(str))
    y = DATA["y"] + np.arange(500) % 30 / 10

    def predicted(unit, weight, family=None):
        estimator = GAMBoostRegressorCV(family=family, interactions=0, random_state=0)
        return estimator.fit(X, unit * y, np.full(500, weight)).predict(X) / unit

    assert_allclose(predicted(1, 0.002), predicted(1, 1))
    small, large = (predicted(unit, 1, gb.Laplace()) for unit in (2.0**-10, 2.0**20))
    assert_allclose(small, large)
    assert mean_squared_error(y, small) < 0.4


def test_a_dot_keeps_its_meaning_beside_pairs_and_the_model_loads_with_its_rows(tmp_path):
    X, y = DATA[["x", "z"]], DATA.eval("y + 8 * (x - 0.5) * (z - 0.5)")
    model = GAMBoostRegressorCV(".", random_state=0).fit(X, y).model_
    assert model.formula.startswith("y ~ x + z + bstick(")
    model.save(tmp_path / "model")
    assert_allclose(gb.load(tmp_path / "model", X.assign(y=y)).fitted(), model.fitted())


def test_an_array_of_objects_is_a_table_and_a_variable_has_one_curve():
    X, y = DATA[["x", "v", "g"]], DATA["y"]
    table, array = (
        GAMBoostRegressorCV(interactions=0, random_state=0).fit(x, y) for x in (X, X.to_numpy())
    )
    assert_allclose(table.predict(X), array.predict(X.to_numpy()))
    assert len(table.model_.terms) > len(table.model_.plot().axes) == 3


def test_overfitting_is_not_called_stopping_early():
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(size=(100, 11))
        assert (
            GAMBoostRegressor().fit(noise[:, 1:], noise[:, 0]).mstop_ == 100
        )  # a warning would fail


def test_three_classes_with_missing_values_in_any_column():
    X = DATA[COLUMNS].mask(np.arange(2500).reshape(500, 5) % 13 == 0)
    fitted = GAMBoostClassifierCV(random_state=0).fit(X, DATA["grade"])
    clean = GAMBoostClassifierCV(random_state=0).fit(DATA[COLUMNS], DATA["grade"])
    found, best = (log_loss(NEW["grade"], x.predict_proba(NEW[COLUMNS])) for x in (fitted, clean))
    assert found < 1.05 * best < np.log(3)
    assert_allclose(fitted.predict_proba(X).sum(axis=1), 1)


def test_a_new_level_is_predicted_alike_by_the_estimator_its_model_and_the_file(tmp_path):
    y = DATA["y"] + 4 * DATA["x"] * (DATA["g"] == "a")
    tuned = GAMBoostRegressorCV(random_state=0).fit(DATA[["x", "g"]], y)
    row = pd.DataFrame({"x": [0.9], "g": "new"})
    tuned.model_.save(tmp_path / "model")
    assert has_pairs(tuned)
    for model in tuned.model_, gb.load(tmp_path / "model"):
        explained = model.explain(row).to_frame().sum()
        for found in model.predict(row), explained, model.distribution(row).mean():
            assert_allclose(found, tuned.predict(row))
        with pytest.raises(ValueError, match="level 'new'"):
            model.predict(row, unseen="error")
    assert tuned.model_.update(nu=0.1).predict(row).notna().all()
