"""Which rows a fold scores, how much it counts, and when it cannot. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, TimeSeriesSplit
from tables import quiet, simulated

import gamboost as gb
from gamboost.sklearn import GAMBoostRegressor


def warns(pattern):
    return pytest.warns(gb.GamboostWarning, match=pattern)


def test_adaptive_huber_is_scored_at_one_threshold():
    values = np.random.default_rng(2).normal(size=(100, 11))
    noise = pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(10))])
    model = gb.gamboost("y ~ .", noise, gb.Huber(), mstop=200)
    assert model.cvrisk(gb.cv(model, B=10, seed=1), n_jobs=1).mstop < 10
    train, test = noise[:60], noise[60:]
    assert gb.gamboost("y ~ .", train, gb.Huber(), mstop=500, validation=test).mstop < 50

    weights = np.arange(100) < 60
    (refit,) = model.cvrisk(weights[:, None], fun=lambda refit: refit)
    fixed = gb.Huber(d=np.median(np.abs(test["y"] - refit.offset)))
    expected = fixed.loss(test["y"].to_numpy(), refit.fitted()[60:].to_numpy()).mean()
    with quiet("end of the grid"):
        assert model.cvrisk(weights[:, None]).risk[0, 200] == pytest.approx(expected)


def test_a_minimum_in_the_last_tenth_warns():
    data = simulated()
    model = gb.gamboost("y ~ x + z + v + g", data, mstop=200)
    folds = gb.cv(model, "kfold", seed=1)
    best, by_aic = model.cvrisk(folds).mstop, model.aic().mstop
    with warns(f"at iteration {best} of {best + 1}. Use extend"):
        model[best + 1].cvrisk(folds, extend=False)
    with warns("higher limit"):
        model[5].cvrisk(folds, extend=best + 1)
    with warns("near the end"):
        model[by_aic + 1].aic(extend=False)
    train, test = data[:60], data[60:]
    with quiet("extrapolated"):
        stop = gb.glmboost("y ~ x + z + v + g", train, validation=test, mstop=900).mstop
    with warns("shortly before"):
        gb.glmboost("y ~ x + z + v + g", train, validation=test, mstop=stop + 1)
    assert GAMBoostRegressor(mstop=3, cv=3, random_state=0).fit(data[["x"]], data["y"]).mstop_ > 10


def test_folds_that_cannot_score_are_refused():
    data = simulated(20)
    model = gb.gamboost("Surv(time, event) ~ x", data, gb.CoxPH(), mstop=3)
    with pytest.raises(ValueError, match=r"cannot score.*CoxPH\(\) needs several held-out rows"):
        model.cvrisk(gb.cv(model, "kfold", 20))
    with pytest.raises(ValueError, match="validation rows cannot score"):
        gb.gamboost("yes ~ x", data, gb.AUC(), validation=data[data["yes"]])


def test_one_fold_that_cannot_score_is_left_out():
    data = simulated()
    model = gb.gamboost("yes ~ x", data, gb.AUC(), mstop=20)
    folds = np.asarray(gb.cv(model, B=4, seed=1))
    with quiet("end of the grid"):
        expected = model.cvrisk(folds).to_frame()
    with warns("Fold 4 of 5 cannot score.*left out"), quiet("end of the grid"):
        assert_allclose(model.cvrisk(np.c_[folds, 2 * data["yes"]]).to_frame(), expected)


def test_a_bootstrap_draws_as_many_rows_as_the_weights_stand_for():
    weights, strata = np.arange(90) % 4, np.arange(90) < 30
    folds = np.asarray(gb.cv(weights, B=5, strata=strata, seed=1))
    assert (folds.sum(axis=0) == weights.sum()).all()
    assert (folds[strata].sum(axis=0) == weights[strata].sum()).all()
    draws = (
        np.asarray(gb.cv(weights / 7, B=5, seed=1))[weights > 0] * 7 / weights[weights > 0, None]
    )
    assert_allclose(draws.sum(axis=0), 67)  # other weights stay with their rows


def test_heavy_weights_are_tuned_by_k_fold():
    data = simulated()
    light, heavy = (
        gb.gamboost("count ~ x + z", data, gb.Poisson(), weights=np.full(90, w)) for w in (1, 500)
    )
    assert heavy.cvrisk(seed=1).mstop == light.cvrisk(gb.cv(light, "kfold", seed=1)).mstop
    assert len(heavy.confint("x", B=2, B_mstop=2, seed=1).to_frame()) == 100
    with pytest.raises(ValueError, match="k-fold, as large weights need"):
        heavy.cvrisk(gb.cv(heavy, seed=1))


def test_only_the_test_rows_of_a_pair_are_scored():
    data = simulated()
    data.loc[5, "x"] = np.nan  # positions still count this row
    with quiet("Dropped|end of the grid"):
        model = gb.glmboost("y ~ x + z", data, center=False, mstop=30)
        pairs = list(TimeSeriesSplit(3, gap=10).split(data))
        risk = model.cvrisk(iter(pairs)).risk[:, 30]
        refits = [gb.glmboost("y ~ x + z", data.iloc[a], center=False, mstop=30) for a, _ in pairs]
    errors = [
        (m.predict(data) - data["y"]).iloc[b] for m, (_, b) in zip(refits, pairs, strict=True)
    ]
    assert_allclose(risk, [(error**2).mean() for error in errors])


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        ([([0, 1, 2], [2, 3])], "row 2 among its training and its test rows"),
        ([([0, 1], [90])], "from 0 to 89, not int64 from 90"),
        ([([0, 1], [])], "holds out no row"),
        (np.arange(90) % 3, r"shape \(90,\)"),
    ],
)
def test_bad_folds(folds, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost("y ~ x", simulated(), mstop=2).cvrisk(folds)


def test_unequal_groups_count_by_their_held_out_weight():
    data = simulated().assign(site=np.repeat([0, 1, 2, 3], [60, 24, 4, 2]), w=np.arange(90) % 2 + 1)
    model = gb.gamboost("y ~ x + z", data, weights="w", mstop=300)
    folds = gb.cv(model, "kfold", 4, groups="site", seed=1)
    refits = model.cvrisk(folds, fun=gb.Model.fitted, n_jobs=1)
    predicted = (np.transpose(refits) * (np.asarray(folds) == 0)).sum(axis=1)
    pooled = np.average((data["y"] - predicted) ** 2, weights=data["w"])
    for given in folds, np.asarray(folds):
        result = model.cvrisk(given, n_jobs=1)
        mean = result.to_frame()["risk"]
        assert mean.iloc[-1] == pytest.approx(pooled)
        assert result.mstop == mean.idxmin() != result.risk.mean(axis=0).argmin()


def test_bootstrap_draws_of_rows_count_alike():
    result = gb.gamboost("y ~ x + z", simulated()).cvrisk(seed=1, n_jobs=1)
    assert_allclose(result.to_frame()["risk"], result.risk.mean(axis=0))
    assert_allclose(result.to_frame()["se"], result.risk.std(axis=0, ddof=1) / 5)


def test_a_folds_difficulty_does_not_move_the_one_standard_error_rule():
    result = gb.gamboost("y ~ x + z", simulated()).cvrisk(seed=1, n_jobs=1)
    before = result.mstop_1se
    result.risk[:] += np.arange(25)[:, None]
    assert_array_equal(result.mstop_1se, before)
    assert 0 < before < result.mstop


def test_heavy_rows_among_light_ones_are_scored():
    data = simulated().assign(w=np.where(np.arange(90) < 60, 1, 15))
    model = gb.gamboost("count ~ x + z", data, gb.Poisson(), weights="w")
    with quiet("end of the grid"):
        assert len(model.cvrisk(seed=1).risk) == 10
        with warns("hardly ever holds out rows of large weight"):
            model.cvrisk(gb.cv(model, seed=1))
        result = model.cvrisk(KFold(3).split(data))
    assert_allclose(result.to_frame()["risk"], np.average(result.risk, axis=0, weights=[1, 1, 15]))


def test_the_last_tenth_is_that_of_the_grid():
    model = gb.gamboost("y ~ x + z + v + g", simulated())
    result = model.cvrisk(gb.cv(model, B=3, seed=1), grid=range(900, 1000), extend=True)
    assert result.mstop < 950
    assert result.grid[-1] == 999
