"""Exposures, weights of classes, survival times and ordered factors. The data is simulated."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.utils.class_weight import compute_sample_weight
from tables import simulated

import gamboost as gb
from gamboost.sklearn import (
    GAMBoostClassifier,
    GAMBoostClassifierCV,
    GAMBoostRegressor,
    GAMBoostRegressorCV,
)

DATA, rng = simulated(500), np.random.default_rng(0)
X = DATA[["x", "z"]].assign(**{"years `at` risk": (YEARS := 0.2 + 20 * DATA["z"])})
EXPOSURE, RATE = X.columns[-1], np.exp(2 * DATA["x"])
COUNTS = rng.poisson(RATE * YEARS)
TIMES = rng.exponential(1 / RATE**2)
SURVIVAL = np.rec.fromarrays([TIMES < 0.5, np.minimum(TIMES, 0.5)], names="died,days")


@pytest.mark.parametrize(
    "estimator",
    [
        GAMBoostRegressorCV(exposure=EXPOSURE, monotonic_cst={"x": 1}, random_state=0),
        GAMBoostRegressorCV(".", exposure=2, random_state=0),
        GAMBoostRegressor(exposure=EXPOSURE),
    ],
)
def test_predictions_are_proportional_to_the_exposure(estimator):
    predicted = estimator.fit(X, COUNTS).predict(X)
    assert estimator.model_.family == gb.Poisson()
    assert_allclose(predicted, RATE * YEARS, rtol=0.12)
    assert_allclose(estimator.predict(X.assign(**{EXPOSURE: 3 * YEARS})), 3 * predicted)
    assert_allclose(pickle.loads(pickle.dumps(estimator)).predict(X), predicted)  # noqa: S301


@pytest.mark.parametrize(
    ("options", "years", "message"),
    [
        ({"exposure": "year"}, YEARS, "no such column"),
        ({"exposure": YEARS}, YEARS, "name a column"),
        ({"family": gb.Gaussian()}, YEARS, "log link"),
        ({"monotonic_cst": [0, 0, 1]}, YEARS, "no constraint"),
        ({}, YEARS.where(YEARS > 1), "must be positive"),
    ],
)
def test_a_wrong_exposure_is_refused(options, years, message):
    with pytest.raises(ValueError, match=message):
        GAMBoostRegressorCV(**{"exposure": EXPOSURE} | options).fit(
            X.assign(**{EXPOSURE: years}), COUNTS
        )


@pytest.mark.parametrize("direction", [1, -1])
def test_an_ordered_factor_is_monotone_also_at_a_level_without_rows(direction):
    levels = ["none", "few", "some", "many", "all"]
    codes = np.array([0, 1, 3, 4])[np.arange(500) % 4]
    table = pd.DataFrame({"towns": pd.Categorical.from_codes(codes, levels, ordered=True)})
    y = direction * np.array([0, 5, 0, 4, 6])[codes] + DATA["x"]
    fitted = GAMBoostRegressorCV(monotonic_cst=[direction], random_state=0).fit(table, y)
    predicted = fitted.predict(pd.DataFrame({"towns": levels})) - DATA["x"].mean()
    assert_allclose(direction * predicted, [0, 4.5, 4.5, 4.5, 6], atol=0.05)


@pytest.mark.parametrize("kind", [GAMBoostClassifier, GAMBoostClassifierCV])
@pytest.mark.parametrize("given", ["balanced", {"rare": 5}])
def test_the_weights_of_classes_are_weights_of_rows(kind, given):
    y = np.where(rng.random(500) < 0.3 * DATA["x"], "rare", "usual")
    by_class = kind(class_weight=given, random_state=0).fit(X, y)
    by_row = kind(random_state=0).fit(X, y, compute_sample_weight(given, y))
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X))
    assert by_class.predict_proba(X)[:, 0].mean() > 0.35
    for wrong in {"rar": 5}, {"rare": -1}, "even":
        with pytest.raises(ValueError, match="class_weight"):
            kind(class_weight=wrong).fit(X, y)


@pytest.mark.parametrize("kind", [GAMBoostRegressor, GAMBoostRegressorCV])
@pytest.mark.parametrize("family", [None, gb.Weibull()], ids=str)
def test_a_survival_response_is_scored_by_its_concordance(kind, family):
    fitted = kind(family=family, random_state=0).fit(X, SURVIVAL)
    predicted = fitted.predict(X) * (-1 if family else 1)  # a time, or a relative hazard
    earlier = SURVIVAL["died"][:, None] & (SURVIVAL["days"][:, None] < SURVIVAL["days"])
    agree = (np.sign(predicted[:, None] - predicted)[earlier].mean() + 1) / 2
    assert fitted.score(X, SURVIVAL) == pytest.approx(agree) and agree > 0.72
    assert fitted.model_.survfit(X[:2]).to_frame().shape[1] == 2


@pytest.mark.filterwarnings("ignore:.*beyond the training range")
def test_survival_times_may_be_two_columns_and_go_through_folds():
    columns = pd.DataFrame(SURVIVAL)[["days", "died"]]
    estimator = GAMBoostRegressor(family=gb.CoxPH(), cv=StratifiedKFold(2), mstop=30)
    assert_allclose(*(estimator.fit(X, y).predict(X) for y in (columns, SURVIVAL)))
    assert cross_val_score(GAMBoostRegressor(), X, SURVIVAL, cv=2).min() > 0.7
    for family, y in (gb.CoxPH(), TIMES), (gb.Poisson(), SURVIVAL):
        with pytest.raises(ValueError, match="survival response needs"):
            GAMBoostRegressor(family=family).fit(X, y)


def test_a_tiny_balanced_class_does_not_empty_the_model():
    y = np.where(np.arange(500) < 2, 2, DATA["x"] + 0.3 * DATA["z"] > 0.6)
    fitted = GAMBoostClassifierCV(class_weight="balanced", interactions=0, random_state=0)
    assert fitted.fit(DATA[["x", "v"]], y).score(DATA[["x", "v"]], y) > 0.8
