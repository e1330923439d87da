"""`tune()`. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import FAMILIES, LEARNERS, LSS_FAMILIES, OBJECTS, simulated

import gamboost as gb

DATA, NEW = simulated(300), simulated(1500, seed=1)


def additive(size, seed, noise=0.5):
    """A line, a wave, and four variables without an effect."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(size=(size, 6)), columns=["line", "wave", *"abcd"])
    truth = 2 * data["line"] + np.sin(12 * data["wave"])
    return data.assign(y=truth + rng.normal(0, noise, size)), truth


def loss(model):
    return model.evaluate(NEW).scores["loss"]


def test_each_term_gets_the_flexibility_that_it_needs():
    (data, _), (new, truth) = additive(600, 0), additive(2000, 1)
    model = gb.gamboost("y ~ .", data)
    best = model.tune()
    line, wave, *noise = best.extract("df")
    assert line < 2 and 7 < wave < 14 and sum(noise) < 1.5
    stopped = model.cvrisk(gb.cv(model, "kfold", 5, seed=0), n_jobs=1).model
    ours, theirs = (
        np.mean((x.predict(new.clip(0.02, 0.98)) - truth) ** 2) for x in (best, stopped)
    )
    assert ours < 0.8 * theirs
    assert best.terms == model.terms and best.varimp().to_frame()["share"][:2].sum() > 0.99


def test_it_does_not_depend_on_the_steps_so_far_nor_on_units():
    data, _ = additive(200, 2)
    best = gb.gamboost("y ~ .", data).tune()
    other = gb.gamboost("y ~ .", data, mstop=3, nu=0.01).tune().tune()
    assert_allclose(other.fitted(), best.fitted())
    moved = data.assign(y=1e6 * data["y"], line=1e-4 * data["line"] + 5).iloc[::-1]
    assert_allclose(gb.gamboost("y ~ .", moved).tune().fitted()[::-1] / 1e6, best.fitted(), 0, 1e-5)


def test_a_response_without_noise_is_fitted_and_pure_noise_is_not():
    data, truth = additive(200, 3, noise=0)
    exact = gb.gamboost("y ~ line + wave + a", data).tune()
    assert np.abs(exact.fitted() - truth).max() < 0.01
    assert not gb.gamboost("I(0 * y) ~ a + b", data).tune().fitted().any()
    rng = np.random.default_rng(0)
    risks = [gb.glmboost(rng.normal(size=(40, 500)), rng.normal(size=40)).tune() for _ in range(8)]
    assert np.median([x.risk()[-1] / x.risk()[0] for x in risks]) > 0.9


def test_an_outlier_buys_no_curve_and_no_level():
    data, truth = additive(200, 7)
    row = data["a"].idxmax()
    data["g"] = np.where(data.index == row, "rare", np.resize(list("pqrs"), 200))
    data.loc[row, "y"] += 12
    best = gb.gamboost("y ~ line + wave + a + g", data).tune()
    assert abs(best.fitted() - truth)[row] < 1.5


def test_a_column_far_from_zero_without_an_intercept_warns():
    with pytest.warns(gb.GamboostWarning, match="'x' lie too far from 0"):
        gb.glmboost("y ~ x + z", DATA.assign(x=DATA["x"] + 3), center=False).tune()


def test_a_few_of_many_columns_are_found_and_hardly_shrunken():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 800))
    coef = gb.glmboost(x, x[:, :4].sum(axis=1) + rng.normal(size=120)).tune().coef()
    assert_allclose(coef[:4], 1, atol=0.25)
    assert coef[4:].abs().sum() < 0.5


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_every_family_finds_the_signal(family, response):
    data = DATA[:80] if family.on_pairs else DATA
    model = gb.gamboost(f"{response} ~ x + z", data, family, mstop=0)
    folds = None if family.shortens and not family.on_pairs else gb.cv(model, "kfold", 2, seed=0)
    best = model.tune(folds, seed=0, n_jobs=1)
    assert best.varimp().to_frame()["share"].iloc[0] > 0.7 and best.risk()[-1] < best.risk()[0]
    assert type(best.family) is type(family)


@pytest.mark.parametrize(("family", "response"), LSS_FAMILIES, ids=str)
def test_several_predictors(family, response):
    model = gb.gamboostLSS(f"{response} ~ x + z", DATA, family, mstop=0)
    assert loss(model.tune()) < loss(model) - 0.02


def test_a_constant_scale_needs_no_term_and_a_varying_one_gets_it():
    data, truth = additive(500, 4)
    best = gb.gamboostLSS("y ~ line + wave + a", data, mstop=0).tune()
    assert not best.coef(parameter="sigma")
    assert_allclose(best.fitted("response", parameter="sigma"), 0.5, rtol=0.1)
    data["y"] = truth + (data["y"] - truth) * np.exp(2 * data["a"])
    sigma = best.update(data=data).effect("a", parameter="sigma")["effect"]
    assert sigma.iloc[-1] - sigma.iloc[0] == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize("term", LEARNERS)
def test_every_learner(term):
    model = gb.gamboost(f"y ~ v + {term}", DATA, objects=OBJECTS, mstop=0)
    best = model.tune()
    assert best.terms == model.terms and best.risk()[-1] < 0.93 * best.risk()[0]
    assert best.risk()[-1] == pytest.approx((best.residuals() ** 2).sum())


def test_constraints_hold_against_the_data():
    data, _ = additive(400, 5)
    best = gb.gamboost('y ~ bmono(wave, constraint = "decreasing") + bmono(line)', data).tune()
    assert np.diff(best.effect("wave")["effect"]).max() < 1e-9
    assert np.ptp(best.effect("wave")["effect"]) > 0.5 < np.ptp(best.effect("line")["effect"])


def test_the_last_class_is_no_special_case():
    turned = DATA.assign(grade=DATA["grade"].cat.reorder_categories(["high", "low", "mid"]))
    first, second = (
        gb.gamboost("grade ~ x + v + g", x, gb.Multinomial()).tune().fitted("response")
        for x in (DATA, turned)
    )
    assert_allclose(first, second[first.columns], atol=0.01)


def test_trees_are_stopped_by_folds():
    model = gb.gamboost("y ~ x + btree(o, g)", DATA)
    assert loss(model.tune(gb.cv(model, "kfold", 2, seed=1), n_jobs=1)) < 0.37
    noise = gb.blackboost("y ~ z", DATA).tune(seed=1, n_jobs=1)
    assert noise.mstop < 30 and "with 5 folds" in str(noise.summary())


def test_folds_of_groups_keep_twins_from_rewarding_memory():
    twins = pd.concat([DATA[:40]] * 10).rename_axis("twin").reset_index()
    model = gb.gamboost("y ~ x + z + v", twins)
    grouped = model.tune(gb.cv(model, "kfold", 4, groups="twin", seed=0), n_jobs=1)
    assert loss(grouped) < 0.8 * loss(model.tune())
    assert_allclose(grouped.update().fitted(), grouped.fitted())
    with pytest.raises(ValueError, match="belong to the old rows"):
        grouped.update(data=twins[:200])


def test_folds_repeat_the_tuning():
    data, _ = additive(150, 6)
    best = gb.gamboost("y ~ bols(line) + bols(wave) + bols(a)", data).tune()
    train, test = np.arange(100), np.arange(100, 150)
    found = best.evaluate(folds=[(train, test)]).predictions[100:]
    assert_allclose(found, best.update(data=data[:100]).predict(data[100:]))


def test_it_is_an_ordinary_model(tmp_path):
    best = gb.gamboost("count ~ x + z + g", DATA, gb.Poisson()).tune()
    best.save(tmp_path / "model")
    again = gb.load(tmp_path / "model", DATA)
    assert str(again.summary()) == str(best.summary()) and "tune()" in str(best.summary())
    assert_allclose(again[2 * best.mstop].fitted(), best.fitted(), atol=0.03)
    assert_allclose(best[5].risk(), best.risk()[:6])
    assert best.plot(bands=0.9).axes and best.deselect(0.5).terms == best.terms[:1]
    assert best.update(mstop=7).mstop == 7 and "tuned" in str(best.update(". ~ . - z"))
    assert best.cvrisk(gb.cv(best, "kfold", 2, seed=0), n_jobs=1).mstop > 0
    with pytest.raises(ValueError, match=r"no hat matrix.*evaluate\(\)"):
        best.aic()
    with pytest.raises(ValueError, match="training rows"):
        gb.load(tmp_path / "model").tune()
