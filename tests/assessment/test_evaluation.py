"""`evaluate`, and folds in space."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logit
from sklearn import metrics, model_selection
from sklearn.linear_model import LogisticRegression
from tables import FAMILIES, LSS_FAMILIES, quiet, simulated

import gamboost as gb
from gamboost.assessment.outcomes import concordance

DATA, NEW = simulated(150), simulated(120, seed=1)


@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # its successor needs scikit-learn 1.10
def test_binary_scores_are_scikit_learns():
    model, w = gb.gamboost("yes ~ x + g", DATA, gb.Binomial()), np.arange(120) % 3 + 1
    found, p, y = model.evaluate(NEW, weights=w), model.predict(NEW, "response"), NEW["yes"]
    loss = metrics.log_loss(y, p, sample_weight=w)
    null = metrics.log_loss(y, np.full(120, np.average(y, weights=w)), sample_weight=w)
    line = LogisticRegression(C=1e12, tol=1e-10).fit(logit(p).to_frame(), y, w)
    expected = {
        "loss": loss,
        "explained": 1 - loss / null,
        "auc": metrics.roc_auc_score(y, p, sample_weight=w),
        "brier": metrics.brier_score_loss(y, p, sample_weight=w),
        "calibration_slope": line.coef_.item(),
    }
    assert found.scores.to_dict() == pytest.approx(expected, rel=1e-5)
    pd.testing.assert_series_equal(found.predictions, p)


@pytest.mark.parametrize(
    ("family", "response", "power"),
    [(gb.Gaussian(), "y", 0), (gb.Poisson(), "count", 1), (gb.GammaReg(), "time", 2)],
)
def test_explained_is_the_share_of_the_deviance(family, response, power):
    found = gb.gamboost(f"{response} ~ x", DATA, family).evaluate(NEW)
    y, predicted = NEW[response], found.predictions
    assert found.scores["explained"] == pytest.approx(
        metrics.d2_tweedie_score(y, predicted, power=power)
    )
    assert found.scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, predicted))


def test_an_offset_explains_nothing():
    data = DATA.eval("count = count * (1 + 20 * h)").eval("days = 1 + 20 * h")
    model = gb.gamboost("count ~ z + offset(log(days))", data, gb.Poisson(), mstop=0)
    assert model.evaluate(data).scores["explained"] == pytest.approx(0, abs=1e-9)
    with pytest.raises(ValueError, match="offset="):
        gb.gamboost("y ~ x", DATA, offset=DATA["z"]).evaluate(NEW)


def test_concordance_counts_the_pairs_at_risk():
    rng = np.random.default_rng(0)
    stop, hazard, strata, event, w = (
        rng.integers(low, high, 80) for low, high in [(3, 12), (0, 6), (0, 2), (0, 2), (1, 4)]
    )
    start = stop - rng.integers(1, 9, 80)
    i, j = np.indices((80, 80))
    outlived = (stop[j] > stop[i]) | ((stop[j] == stop[i]) & (event[j] == 0))
    pairs = w[i] * w[j] * event[i] * outlived * (start[j] < stop[i]) * (strata[i] == strata[j])
    expected = np.average(np.heaviside(hazard[i] - hazard[j], 0.5), weights=pairs)
    y = np.column_stack([stop, event, start, strata]).astype(float)
    known = gb.CoxPH().censoring(y)
    assert concordance(hazard, known, y[:, 3], w.astype(float)) == pytest.approx(expected)


@pytest.mark.parametrize(("family", "response"), FAMILIES + LSS_FAMILIES, ids=str)
def test_every_family_is_scored_and_drawn(family, response):
    fit = gb.gamboostLSS if hasattr(family, "parameters") else gb.gamboost
    with quiet():
        model = fit(f"{response} ~ bols(x)", DATA, family, mstop=40)
    found = model.evaluate(folds=gb.cv(model, "kfold", 2, seed=1), n_jobs=1)
    assert np.isfinite(found.scores).all() and found.predictions.notna().all(axis=None)
    assert ("cindex" in found.scores) == response.startswith("Surv")
    assert found.scores.filter(["auc", "cindex"]).between(0.55, 0.9).all()
    assert found.scores.filter(["explained"]).between(-0.6, 0.7).all()
    assert all(ax.has_data() for ax in found.plot().axes)


def test_folds_give_the_predictions_of_refits_and_count_each_row_once():
    model = gb.glmboost("y ~ x + g", DATA)
    folds = gb.cv(model, B=3, seed=1)
    each = np.array(model.cvrisk(folds, fun=lambda refit: refit.predict(DATA), n_jobs=1)).T
    each = pd.DataFrame(each).where(folds.held_out.to_numpy())
    found = model.evaluate(folds=folds)
    assert_allclose(found.predictions, each.mean(axis=1))
    squares = each.sub(DATA["y"], axis=0) ** 2
    assert found.scores["rmse"] ** 2 == pytest.approx(squares.mean(axis=1).mean())
    assert found.scores["loss"] == pytest.approx(squares.mean().mean())


@pytest.mark.parametrize(
    ("formula", "family", "folds"),
    [
        ("y ~ x", gb.Gaussian(), {"type": "kfold"}),
        ("y ~ x", gb.Huber(), {"type": "subsampling"}),
        ("y ~ x", gb.GaussianLSS(), {"type": "bootstrap"}),
        ("count ~ x", gb.NBinomial(), {"type": "kfold", "groups": "o"}),
        ("Surv(time, event) ~ x + strata(h)", gb.CoxPH(), {"type": "bootstrap"}),
        ("Surv(time, event & o != 'v') ~ x", gb.CoxPH(), {"type": "kfold", "B": 5, "groups": "o"}),
    ],
)
def test_the_loss_is_the_risk_of_cvrisk(formula, family, folds):
    fit = gb.glmboostLSS if family.has_several_predictors else gb.glmboost
    with quiet():  # the last case has a fold without events
        model = fit(formula, DATA, family, weights=0.5 + DATA["z"], mstop=8)
        folds = gb.cv(model, **{"B": 3, "seed": 1} | folds)
        risk = model.cvrisk(folds, grid=[0, 8], n_jobs=1).to_frame()["risk"].iloc[-1]
    assert model.evaluate(folds=folds, n_jobs=1).scores["loss"] == pytest.approx(risk, rel=1e-9)


def test_beside_random_effects_the_risk_of_cvrisk_is_the_marginal_loss():
    data = DATA.assign(site=np.arange(150) % 15).eval("y = y + sin(site)")
    model = gb.glmboost("y ~ x + (1 | site)", data, mstop=20, nu=0.5)
    folds = gb.cv(model, "kfold", 2, seed=1)
    with quiet("end of the grid"):
        risk = model.cvrisk(folds, grid=[0, 20], n_jobs=1).to_frame()["risk"][20]
    scores = model.evaluate(folds=folds, n_jobs=1).scores
    # cvrisk does not refine the variances at each iteration, as a refit does at its last.
    assert scores["marginal_loss"] == pytest.approx(risk, abs=2e-3)
    assert scores["loss"] == pytest.approx(scores["rmse"] ** 2)


def test_new_rows_with_gaps_keep_their_places_and_a_file_suffices(tmp_path):
    gb.gamboost("grade ~ x", DATA, gb.Multinomial()).save(tmp_path / "model")
    model, new = gb.load(tmp_path / "model"), NEW.assign(x=NEW["x"].clip(0.1, 0.9).mask(NEW["h"]))
    with pytest.warns(gb.GamboostWarning, match="Dropped 60"):
        assert_allclose(model.evaluate(new).predictions, model.predict(new, "response"))


def test_a_buffer_is_neither_fitted_nor_scored():
    model = gb.gamboost("y ~ x", DATA, mstop=20)
    asked = {"groups": gb.spatial_blocks(DATA["z"], DATA["v"], 3), "seed": 1}
    folds = gb.cv(model, "kfold", 3, coordinates=("z", "v"), buffer=0.1, **asked)
    held = np.asarray(gb.cv(model, "kfold", 3, **asked)) == 0
    near = cdist(DATA[["z", "v"]], DATA[["z", "v"]]) <= 0.1
    assert_array_equal(folds.held_out, held)
    assert_array_equal(np.asarray(folds) == 0, near @ held)
    pairs = [(~(near @ own), own) for own in held.T]
    # As in cvrisk, the loss of grouped folds weighs them by their sizes.
    assert_allclose(*(model.evaluate(folds=x).scores.drop("loss") for x in (folds, pairs)))
    with quiet():
        assert_allclose(model.cvrisk(folds).risk, model.cvrisk(pairs).risk)
    (figure := folds.plot()).savefig(io.BytesIO(), dpi=30)
    assert_allclose(figure.axes[0].collections[2].get_offsets(), DATA[["z", "v"]][held[:, 0]])
    with pytest.raises(ValueError, match="no row to fit"):
        gb.cv(model, "kfold", coordinates=DATA[["z", "v"]], buffer=1)
    with pytest.raises(ValueError, match="needs coordinates"):
        gb.cv(model, buffer=1)


def test_a_splitter_gives_folds():
    model = gb.gamboost("yes ~ x", DATA, gb.Binomial(), mstop=20)
    splitter = model_selection.StratifiedKFold(3, shuffle=True, random_state=1)
    pairs = splitter.split(DATA, DATA["yes"])
    assert_allclose(model.evaluate(folds=splitter).scores, model.evaluate(folds=pairs).scores)
    with pytest.raises(ValueError, match="give its pairs"):
        model.cvrisk(model_selection.GroupKFold())


def test_one_extreme_prediction_does_not_inflate_the_share_explained():
    data = simulated(200)
    model = gb.gamboost("yes ~ bols(x)", data, gb.Binomial())
    new = data.assign(x=np.append(-1e5, data["x"][1:]), yes=np.append(False, data["yes"][1:]))
    scores, share = model.evaluate(new).scores, new["yes"].mean()
    null = -share * np.log(share) - (1 - share) * np.log1p(-share)
    assert scores["explained"] == pytest.approx(1 - scores["loss"] / null)
