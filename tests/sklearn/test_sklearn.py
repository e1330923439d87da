import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)
from tables import simulated

import gamboost as gb
from gamboost.sklearn import (
    GAMBoostClassifier,
    GAMBoostClassifierCV,
    GAMBoostRegressor,
    GAMBoostRegressorCV,
)

pytestmark = pytest.mark.filterwarnings("ignore::gamboost.GamboostWarning")
ESTIMATORS = [GAMBoostRegressor(), GAMBoostClassifier()]
ESTIMATORS += [GAMBoostRegressorCV(cv=2), GAMBoostClassifierCV(cv=2)]
CHECKS = [pair for estimator in ESTIMATORS for pair in estimator_checks_generator(estimator)]


@pytest.mark.parametrize(
    ("estimator", "check"), CHECKS, ids=lambda x: getattr(x, "func", type(x)).__name__
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_a_frame_keeps_its_names_and_types():
    data = simulated().astype({"g": str})
    regressor = GAMBoostRegressor("bmono(x) + g + o", family=gb.Poisson()).fit(
        data[["x", "g", "o"]], data["count"]
    )
    expected = gb.gamboost("count ~ bmono(x) + g + o", data, gb.Poisson()).predict(type="response")
    assert_allclose(regressor.predict(data[["x", "g", "o"]]), expected)
    with pytest.raises(ValueError, match="NaN"):
        regressor.predict(data[["x", "g", "o"]].assign(x=np.nan))


def test_a_search_over_a_pipeline_of_arrays():
    data = simulated(200)
    pipeline = make_pipeline(StandardScaler(), GAMBoostRegressor())
    search = GridSearchCV(pipeline, {"gamboostregressor__formula": ["bbs(x1)", "~ bbs(x0)"]}, cv=3)
    search.fit(data[["x", "z"]].to_numpy(), data["y"])
    assert search.best_index_ == 1


@pytest.mark.parametrize(("response", "chance"), [("yes", 0.5), ("grade", 0.34)])
@pytest.mark.parametrize("scheme", [3, "bootstrap"])
def test_a_classifier_chooses_mstop(response, chance, scheme):
    data = simulated(200)
    x, classifier = (
        data[["x", "z", "g"]],
        GAMBoostClassifier(mstop=60, nu=0.3, cv=scheme, random_state=0),
    )
    assert 0 < classifier.fit(x, data[response]).mstop_ < 60
    assert cross_val_score(classifier, x, data[response], cv=2).mean() > chance + 0.08


def test_ordered_classes_keep_their_order():
    data = simulated()
    classifier = GAMBoostClassifier(family=gb.PropOdds(), mstop=10).fit(data[["x"]], data["grade"])
    model = gb.gamboost("grade ~ x", data, gb.PropOdds(), mstop=10)
    assert_allclose(
        classifier.predict_proba(data[["x"]]), model.predict(type="response")[classifier.classes_]
    )
    assert classifier.predict(data[["x"]]).tolist() == model.predict(type="class").tolist()


def test_a_splitter_with_groups():
    data = simulated()
    regressor = GAMBoostRegressor(cv=GroupKFold(4)).fit(
        data[["x", "z"]], data["y"], groups=data["g"]
    )
    model = gb.gamboost("y ~ x + z", data)
    assert regressor.mstop_ == model.cvrisk(gb.cv(model, "kfold", 4, groups="g")).mstop
