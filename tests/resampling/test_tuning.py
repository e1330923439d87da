import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import FAMILIES, LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb

TYPES = ["bootstrap", "kfold", "subsampling"]


def test_kfold_holds_each_row_out_once_in_folds_of_like_size():
    held = np.asarray(gb.cv(19, "kfold", seed=1)) == 0
    assert (held.sum(axis=1) == 1).all()
    assert sorted(held.sum(axis=0)) == [1] + [2] * 9


@pytest.mark.parametrize("type", TYPES)
def test_strata_spread_rare_presences(type):
    present = np.arange(109) < 9
    folds = np.asarray(gb.cv(109, type, strata=present, seed=1))
    expected = {"bootstrap": {9}, "kfold": {8, 9}, "subsampling": {4, 5}}[type]
    assert set(folds[present].sum(axis=0)) <= expected


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("stratified", [False, True])
def test_a_group_stays_on_one_side(type, stratified):
    data = simulated().assign(site=np.arange(90) % 23)
    model = gb.gamboost("y ~ x", data, mstop=0)
    folds = gb.cv(model, type, groups="site", strata="yes" if stratified else None, seed=1)
    assert (folds.to_frame().groupby(data["site"]).nunique() == 1).all(axis=None)
    assert (np.asarray(folds) == 0).any(axis=0).all()


@pytest.mark.parametrize("type", TYPES)
def test_folds_follow_the_weights(type):
    folds = np.asarray(gb.cv(np.tile([0.0, 1, 9], 50), type, seed=1))
    assert not folds[::3].any()
    assert folds[2::3].sum() / folds[1::3].sum() == pytest.approx(9, rel=0.2)


def test_spatial_blocks():
    data = simulated().set_axis(range(90, 0, -1))
    for blocks, side in [
        (gb.spatial_blocks(data["x"], data["z"], 4), 0.25),
        (gb.spatial_blocks(data["x"], data["z"], size=0.5), 0.5),
    ]:
        assert blocks.nunique() == 1 / side**2
        assert (data.groupby(blocks)[["x", "z"]].agg(np.ptp) <= side).all(axis=None)
    assert gb.spatial_blocks([0, np.nan, 1], [0, 1, 1]).isna().tolist() == [False, True, False]


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_folds_risk_is_that_of_a_fit_with_its_weights(learner):
    data = simulated()
    fold = np.asarray(gb.cv(90, "bootstrap", 1, seed=1))
    way = {"mstop": 8, "objects": OBJECTS, "reproduce": "mboost"}  # whose knots ignore the weights
    with quiet("iterative|end of the grid"):
        model = gb.gamboost(f"y ~ {learner}", data, **way)
        risk = model.cvrisk(fold).risk[0, -1]
        (refit,) = model.cvrisk(fold, fun=lambda refit: refit)
        direct = gb.gamboost(f"y ~ {learner}", data, weights=fold[:, 0], **way)
    assert risk == pytest.approx(((data["y"] - refit.fitted())[fold[:, 0] == 0] ** 2).mean())
    # A decomposition's centring, and the ratio of two margins' penalties, are shared by all folds.
    if "bdecomp" not in learner and "df = c(" not in learner:
        assert_allclose(refit.fitted(), direct.fitted())


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_extending_equals_a_longer_grid(family, response):
    formula = f'{response} ~ bmono(x, type = "cumulative") + v'
    with quiet("mean prediction"):
        model = gb.gamboost(formula, simulated(), family, mstop=1, nu=0.02)
    folds = gb.cv(model, "kfold", 2, seed=1)
    with quiet("end of the grid"):
        extended = model.cvrisk(folds, extend=25)
        assert_allclose(extended.risk, model.cvrisk(folds, grid=extended.grid).risk, rtol=1e-6)


def test_the_end_of_the_grid_warns_and_extend_finds_the_turn():
    model = gb.gamboost("y ~ x + z + v + g", simulated(), mstop=5)
    folds = gb.cv(model, "kfold", seed=1)
    with pytest.warns(gb.GamboostWarning, match="extend=True"):
        assert model.cvrisk(folds, extend=False).mstop == 5
    result = model.cvrisk(folds)
    assert 5 < result.mstop_1se < result.mstop < 0.9 * result.grid[-1]
    assert result.model.mstop == result.mstop
    excess = result.risk - result.risk[:, [result.mstop]]
    assert result.mstop_1se == np.argmax(excess.mean(0) <= excess.std(0, ddof=1) / np.sqrt(10))


def test_a_short_grid_runs_only_that_far():
    class Counting(gb.Family):
        calls = 0

        def loss(self, y, f):
            return (y - f) ** 2

        def ngradient(self, y, f):
            Counting.calls += 1
            return y - f

    model = gb.gamboost("y ~ x", simulated(), Counting(), mstop=500, offset=0)
    Counting.calls = 0
    with quiet("end of the grid"):
        result = model.cvrisk(gb.cv(model, "kfold", 2), grid=[0, 2, 4], n_jobs=1)
    assert result.risk.shape == (2, 3)
    assert Counting.calls == 2 * 4


@pytest.mark.parametrize(
    ("family", "response"),
    [(gb.Binomial(), "rare"), (gb.Binomial(link="probit"), "rare"), (gb.AUC(), "rare"),
     (gb.Poisson(), "rare"), (gb.NBinomial(), "rare"),
     (gb.PropOdds(), "three"), (gb.Multinomial(), "three"),
     (gb.CoxPH(), "Surv(time, rare)"), (gb.Weibull(), "Surv(time, rare)")],
    ids=str,
)  # fmt: skip
def test_a_fold_may_lack_a_class_and_a_level(family, response):
    data = simulated().assign(rare=np.arange(90) < 2)
    data["three"] = np.where(data["rare"], 1, 2 * data["yes"])
    data["k"] = np.where(data["rare"], "only here", data["g"].astype(str))
    with quiet("mean prediction|on its bound"):
        model = gb.gamboost(f"{response} ~ bols(k) + brandom(k) + x", data, family, mstop=10)
    folds = np.column_stack([np.arange(90) >= 10, np.arange(90) < 80])
    if isinstance(family, gb.AUC | gb.CoxPH):
        with pytest.raises(ValueError, match="cannot score"):
            model.cvrisk(folds)
    else:
        with quiet("end of the grid|says nothing"):
            assert np.isfinite(model.cvrisk(folds).risk).all()
    (coef, _) = model.cvrisk(folds, fun=lambda refit: refit.coef("brandom(k)")["brandom(k)"])
    assert not coef.filter(like="only here").any()


def test_bad_folds():
    model = gb.gamboost("y ~ x", simulated().assign(site=[None, *"a" * 89]))
    for folds, message in [
        (np.ones((90, 2)), "Fold 0 holds out no row"),
        (np.ones((7, 2)), "7 rows"),
        (-np.ones((90, 2)), "negative"),
        (5, "matrix"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.cvrisk(folds)
    for options, message in [
        ({"groups": "sit"}, "'site'"),
        ({"groups": "site"}, "missing in 1"),
        ({"type": "kfold", "groups": "g"}, "4 rows or groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            gb.cv(model, **options)


def test_early_stopping_returns_the_model_at_the_best_iteration():
    data, validation = simulated(), simulated(200, 1).assign(w=np.arange(200) % 3)
    formula, data = "y ~ x + z + v + g + offset(z)", data.assign(w=1)
    long = gb.gamboost(formula, data, mstop=600)
    with quiet("beyond the training range"):
        errors = long.predict(validation, aggregate="cumsum").sub(validation["y"], axis=0) ** 2
    model = gb.gamboost(formula, data, mstop=600, weights="w", validation=validation, patience=100)
    assert model.mstop == (validation["w"] @ errors).idxmin()
    assert_allclose(model[600].risk(), long.risk())
    with pytest.warns(gb.GamboostWarning, match="still falling"):
        gb.gamboost(formula, data, mstop=3, validation=validation)


def test_validation_rows_may_have_one_class():
    data = simulated().assign(yes=lambda d: np.where(d["yes"], "yes", "no"))
    validation = data.query("yes == 'yes' and x > 0.8")
    with pytest.warns(gb.GamboostWarning, match="still falling"):
        assert (
            gb.glmboost("yes ~ x", data, gb.Binomial(), mstop=9, validation=validation).mstop == 9
        )


def test_the_progress_bar(capsys):
    model = gb.gamboost("y ~ x + z + v", simulated())
    model.cvrisk(seed=1)
    assert capsys.readouterr().err == ""
    model.cvrisk(seed=1, progress=True)
    assert "cvrisk" in capsys.readouterr().err


def test_folds_keep_the_index():
    model = gb.gamboost("y ~ x", simulated().set_axis(range(100, 190)))
    pd.testing.assert_index_equal(gb.cv(model).to_frame().index, model.fitted().index)
    assert_array_equal(gb.cv(model, seed=3), gb.cv(90, seed=3))


def test_a_splitter_of_ones_own():
    class Halves:
        def get_n_splits(self):
            return 2

        def split(self, X, y):
            first, second = np.array_split(np.arange(len(y)), 2)
            return [(first, second), (second, first)]

    model = gb.gamboost("y ~ x", simulated())
    found, expected = (model.cvrisk(x).risk for x in (Halves(), Halves().split(None, range(90))))
    np.testing.assert_array_equal(found, expected)
