"""Several quantiles in one model, on simulated data."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from tables import quiet

import gamboost as gb
from gamboost.sklearn import GAMBoostRegressor, GAMBoostRegressorCV

LEVELS = [0.1, 0.5, 0.9]
FAMILY, NAMES = gb.QuantReg(LEVELS), ["10%", "50%", "90%"]
BEYOND = pd.DataFrame({"x": np.linspace(-5, 5, 41), "z": 0.5, "g": "a"})


def funnel(size=500, seed=0):
    """The spread shrinks towards x = 1, so that the lines cross beyond it."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(size=(2, size))
    g = rng.choice(["a", "b"], size)
    y = 2 * x + 3 * (g == "b") + (1.1 - x) * rng.normal(size=size)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": y})


def error(predicted, data):
    centre = 2 * data["x"] + 3 * (data["g"] == "b")
    truth = stats.norm.ppf(LEVELS, np.c_[centre], np.c_[1.1 - data["x"]])
    return np.abs(np.asarray(predicted) - truth).mean()


@pytest.fixture(scope="module")
def model():
    return gb.gamboost("y ~ x + z + g", funnel(), FAMILY, mstop=150)


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost])
def test_each_predictor_is_that_of_its_own_model(fit):
    formula, data = "y ~ x + g + offset(z)", funnel()
    together = fit(formula, data, FAMILY)
    alone = [fit(formula, data, gb.QuantReg(level)) for level in LEVELS]
    assert together.parameters == NAMES
    assert together.risk()[-1] == pytest.approx(sum(own.risk()[-1] for own in alone))
    with quiet("beyond"):
        assert_allclose(
            together.predict(BEYOND), np.sort(np.transpose([x.predict(BEYOND) for x in alone]))
        )
        bands = np.stack([x.predict(BEYOND, bands=0.9) for x in alone], axis=1)
        assert_allclose(together.predict(BEYOND, bands=0.9), np.sort(bands, 1).reshape(41, -1))
    assert_allclose(
        together.effect("x", parameter="90%", bands=0.9), alone[2].effect("x", bands=0.9)
    )
    least = np.min([own.anova().to_frame() for own in alone], axis=0)
    assert_allclose(together.anova().to_frame(), np.minimum(3 * least, 1))


def test_no_prediction_crosses(model, tmp_path):
    model.save(tmp_path / "model.gamboost")
    model.refit().save(tmp_path / "refit.gamboost")
    with quiet("beyond"):
        parts = model.predict(BEYOND, which="").T.groupby(level=0).sum().T + pd.Series(model.offset)
        assert (np.diff(parts) < 0).any()
        for own in model, model.tune(seed=0), *map(gb.load, tmp_path.iterdir()):
            predicted = own.predict(BEYOND)
            assert (np.diff(predicted) >= 0).all()
            assert_array_equal(own.predict(BEYOND, "response"), predicted)
            assert_array_equal(own.predict(BEYOND, parameter="90%"), predicted["90%"])
        raster = model.predict({"x": np.tile(BEYOND["x"], (2, 1)), "z": 0.5, "g": "a"})
        assert_allclose(raster[1], model.predict(BEYOND))


def test_a_row_that_lacks_one_quantile_lacks_all():
    formulas = dict.fromkeys(NAMES, "y ~ x") | {"10%": "y ~ x + z"}
    model = gb.gamboostLSS(formulas, funnel(), FAMILY)
    assert model.predict(BEYOND.iloc[[22]].assign(z=np.nan)).isna().all(axis=None)


def test_they_are_tuned_and_scored_together(model):
    folds, new = gb.cv(model, "kfold", 4, seed=0), funnel(4000, 1)
    risk = model[10].cvrisk(folds)
    (rounds,) = set(risk.mstop.values())
    assert rounds > 20
    assert risk.model.evaluate(folds=folds).scores["loss"] == pytest.approx(
        risk.to_frame()["risk"].min(), rel=0.05
    )
    with quiet("beyond"):
        for best in risk.model, model.tune(folds):
            assert error(best.predict(new), new) < 0.1
        scores, residuals = (
            best.evaluate(new).scores,
            np.c_[new["y"]] - best.predict(new).to_numpy(),
        )
    assert scores["loss"] == pytest.approx(
        (residuals * (LEVELS - 1 * (residuals < 0))).sum(1).mean()
    )
    assert_allclose(scores[[f"below {name}" for name in NAMES]], (residuals < 0).mean(axis=0))


def test_the_plot_has_the_points_between_their_own_quantiles(model):
    data = funnel()
    for ax in model.plot(["x", "g"], labels={"y": "Height"}).axes:
        points, *curves = ax.lines
        x, y = points.get_data()
        x = x.round() if ax.get_xlabel() == "g" else x  # the dots of a level are spread
        assert (len(y), len(curves), ax.get_ylabel()) == (len(data), 3, "Height")
        below = [np.mean(y < np.interp(x, *curve.get_data())) for curve in curves]
        assert_allclose(below, (np.c_[data["y"]] < model.fitted()).mean(), atol=0.02)
    alone = gb.gamboost("y ~ x", data, FAMILY).plot().axes[0]
    assert_array_equal(alone.lines[0].get_ydata(), data["y"])


@pytest.mark.parametrize("kind", [GAMBoostRegressor, GAMBoostRegressorCV])
def test_the_estimators_predict_a_column_each(kind):
    data = funnel()
    X, y = data[["x", "g"]], data["y"]
    estimator = deepcopy(kind(family=FAMILY, cv=3, random_state=0).fit(X, y))
    assert error(estimator.predict(X), data) < 0.1
    assert 0.6 < estimator.score(X, y) < 0.8


def test_the_levels():
    assert gb.QuantReg(np.array([0.9, 0.1, 0.5])) == gb.QuantReg(tau=(0.1, 0.5, 0.9)) == FAMILY
    assert gb.QuantReg([0.3]) == gb.QuantReg(0.3)
    for wrong in [], [0.5, 0.5], [0.5, 1], [10, 90], [0.5, np.nan], ["a", "b"]:
        with pytest.raises(ValueError, match="tau"):
            gb.QuantReg(wrong)
