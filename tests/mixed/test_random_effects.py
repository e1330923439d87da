"""Random effects in every call. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal
from tables import FAMILIES, LSS_FAMILIES, quiet

import gamboost as gb
from gamboost.boosting.descent import boost
from gamboost.families.base import allows_random_effects
from gamboost.mixed import system
from gamboost.sklearn import GAMBoostRegressorCV


def survey(sites=40, visits=8, seed=0):
    """x belongs to the visits, and z to the sites, whose effects have the spread 0.8 exactly."""
    rng = np.random.default_rng(seed)
    size, site = sites * visits, np.repeat(np.arange(sites), visits)
    effect = 0.8 * scipy.stats.zscore(rng.normal(size=sites))[site]
    x, z = rng.uniform(size=size), rng.normal(size=sites)[site]
    f = 2 * x - 1 + effect
    return pd.DataFrame(
        {
            "site": [f"s{seed}-{j}" for j in site], "x": x, "z": z, "effect": effect,
            "y": f + rng.normal(0, 0.5, size),
            "yes": f > rng.logistic(size=size),
            "count": rng.negative_binomial(5, 5 / (5 + np.exp(f + 1))),
            "share": scipy.special.expit(-f - rng.normal(0, 0.5, size)),
            "grade": pd.qcut(f + rng.logistic(size=size), 3, labels=["low", "mid", "high"]),
            "time": np.exp(f) * rng.weibull(2, size),
            "event": rng.uniform(size=size) < 0.8,
        }
    )  # fmt: skip


DATA, NEW = survey(), survey(150, 4, seed=1)
MODEL = gb.gamboost("y ~ bols(x) + bols(z) + (1 | site)", DATA)


def sds(model):
    return model.variance_components().to_frame()["sd"].to_numpy()


@pytest.mark.parametrize(
    ("family", "response"),
    [x for x in FAMILIES if allows_random_effects(x[0]) and "9)" not in x[1]],
    ids=str,
)
def test_every_likelihood_finds_the_sites(family, response):
    with quiet("bound|nuirange"):
        model = gb.gamboost(f"{response} ~ bols(x) + (1 | site)", DATA, family, mstop=12, nu=0.5)
    found = model.predict(which="site").iloc[:, 0]
    assert abs(np.corrcoef(found, DATA["effect"])[0, 1]) > 0.65 and 0.3 < sds(model)[0] < 2
    assert model.loglik() > model.update(". ~ . - (1 | site)").loglik() + 2


@pytest.mark.parametrize(("family", "response"), LSS_FAMILIES, ids=str)
def test_several_predictors(family, response):
    formulas = dict.fromkeys(family.parameters, f"{response} ~ 1")
    formulas[family.parameters[0]] = f"{response} ~ x + (1 | site)"
    model = gb.glmboostLSS(formulas, DATA, family, mstop=3, nu=1)
    assert sds(model) == pytest.approx([0.8], abs=0.16)


def test_the_scale_of_a_normal_response_is_that_of_the_residual_and_may_vary_by_level():
    formulas = {"mu": "y ~ bols(x) + bols(z) + (1 | site)", "sigma": "y ~ 1"}
    both = gb.gamboostLSS(formulas, DATA, mstop=25, nu=0.7)
    sigma = both.fitted("response", parameter="sigma").iloc[0]
    assert_allclose([*sds(both), sigma], sds(MODEL[200]), rtol=5e-3)
    noise = np.random.default_rng(0).normal(size=len(DATA)) * np.exp(DATA["effect"])
    varying = gb.gamboostLSS("noise ~ (1 | site)", DATA.assign(noise=noise), mstop=0)
    table = varying.variance_components().to_frame().set_index("parameter")
    assert table["sd"].to_dict() == pytest.approx({"mu": 0, "sigma": 0.8}, abs=0.15)


def test_a_loss_that_is_no_likelihood_gets_a_ridge_that_grows():
    for fit in gb.gamboost, gb.glmboost:
        model = fit("y ~ x + (1 | site)", DATA, gb.Laplace(), mstop=200)
        assert model.extract("df").iloc[-1] == 20
        assert np.polyfit(DATA["effect"], model.predict(which="site").iloc[:, 0], 1)[0] > 0.85
        assert model.predict(DATA[["x"]], random=False).std() < 0.7
        with pytest.raises(ValueError, match="family with a likelihood"):
            model.variance_components()


def test_brandom_is_the_bar_unless_it_has_a_strength_or_follows_mboost():
    def fitted(term, **options):
        return gb.gamboost(f"y ~ bols(x) + {term}", DATA, mstop=5, **options).fitted()

    assert_allclose(fitted("brandom(site)"), fitted("(1 | site)"))
    assert_allclose(fitted("brandom(site, by = x)"), fitted("(0 + x | site)"))
    assert_allclose(fitted("(x | site)"), fitted("(1 + x | site)"))
    old = {"reproduce": "mboost"}
    assert_allclose(fitted("brandom(site)", **old), fitted("brandom(site, df = 4)", **old))
    assert "random" not in str(gb.gamboost("y ~ brandom(site, df = 9)", DATA)).split("\n")[1]


def test_covariates_of_sites_and_of_rows_win_equally_often_on_noise():
    rng, site, wins = np.random.default_rng(0), np.repeat(np.arange(30), 6), []
    for _ in range(80):
        x = np.hstack([rng.normal(size=(30, 4))[site], rng.normal(size=(180, 4))])
        data = pd.DataFrame(x).add_prefix("x").assign(site=site)
        data["y"] = rng.normal(size=30)[site] + rng.normal(0, 0.5, 180)
        wins.append(gb.glmboost("y ~ . + (1 | site)", data, mstop=1).selected()[0] <= 4)
    assert 0.35 < np.mean(wins) < 0.65


def test_the_pruned_search_takes_the_plain_steps():
    data = DATA.assign(
        **{f"n{j}": np.sin(j * DATA["z"] + DATA["x"] * (j % 2)) for j in range(1, 9)}
    )
    model = gb.glmboost(
        "count ~ x + z + n1 + n2 + n3 + n4 + n6 + n8 + (1 | site)", data, gb.Poisson()
    )
    assert_array_equal(boost(model._problem, 100, plain=True).fit.path.selected, model.selected())


def test_units_origins_and_the_order_of_rows_do_not_matter():
    data = DATA.assign(y=DATA["y"] + 2 * DATA["z"] * (DATA["x"] - 0.5))
    moved = data.assign(y=1e5 * data["y"], x=2000 + 30 * data["x"]).iloc[::-1]
    first, second = (gb.gamboost("y ~ x + (1 + x | site)", x, mstop=30) for x in (data, moved))
    assert_allclose(second.fitted()[::-1] / 1e5, first.fitted(), atol=3e-3)
    assert sds(second)[1] * 30 / 1e5 == pytest.approx(sds(first)[1], rel=2e-3)


def test_the_last_class_is_no_special_case():
    turned = DATA.assign(grade=DATA["grade"].cat.reorder_categories(["high", "low", "mid"]))
    first, second = (
        gb.gamboost("grade ~ x + (1 | site)", x, gb.Multinomial(), mstop=9).fitted("response")
        for x in (DATA, turned)
    )
    assert_allclose(first, second[first.columns], atol=5e-3)


def test_weights_count_as_rows_and_zero_removes_them():
    weights = np.arange(len(DATA)) % 3 * (DATA["site"] != "s0-1")
    weighted = gb.gamboost("count ~ bols(x) + (1 | site)", DATA, gb.Poisson(), weights=weights)
    repeated = weighted.update(data=DATA.loc[DATA.index.repeat(weights)], weights=None)
    assert_allclose(weighted.fitted(), repeated.predict(DATA), atol=1e-3)


def test_another_mstop_is_the_model_that_stops_there():
    for m in 0, 15, 130:
        direct = MODEL.update(mstop=m)
        assert_allclose(MODEL[m].fitted(), direct.fitted(), atol=1e-4)
        assert_allclose(sds(MODEL[m]), sds(direct), rtol=1e-3)
    assert sds(MODEL[0])[1] > 1.3 * sds(MODEL)[1]


def test_predictions_with_and_without_the_levels():
    typical = MODEL.predict(DATA[["x", "z"]], random=False)
    assert_allclose(MODEL.fitted() - typical, MODEL.predict(which="(1|site)").iloc[:, 0])
    assert_allclose(MODEL.predict(DATA.assign(site="new")), typical)
    assert_allclose(MODEL.predict(DATA.assign(site="new"), unseen="average"), typical)
    assert_allclose(MODEL.predict(DATA, aggregate="cumsum").iloc[:, -1], MODEL.fitted())
    assert MODEL.explain(DATA.iloc[0]).to_frame().sum().item() == pytest.approx(MODEL.fitted()[0])
    band = MODEL.predict(DATA[["x", "z"]][:3], random=False, bands=0.95)
    assert (band["upper"] - band["lower"]).between(0.4, 1.2).all()


def test_a_missing_level_is_a_new_one_if_its_row_is_kept():
    data = DATA.assign(site=DATA["site"].mask(DATA.index % 9 == 0))
    model = gb.gamboost("y ~ bols(x) + (1 + x | site)", data, missing="keep", mstop=20)
    assert model.fitted()[0] == pytest.approx(model.fitted(random=False)[0])
    assert model.distribution(data).std()[0] > 1.2 * model.distribution(data).std()[1]


def test_a_new_level_adds_the_variance_between_levels():
    between, within = sds(MODEL)
    rows = pd.concat([DATA[:1], NEW[:1]])
    assert_allclose(MODEL.distribution().std(), within)
    fitted, within = within, MODEL.distribution(rows).std()[0]  # with the fit's own error
    assert fitted < within < 1.2 * fitted
    assert_allclose(MODEL.distribution(rows).std(), [within, np.hypot(between, within)])
    grid = {"x": np.full((2, 2), 0.5), "z": 0.0, "site": "new"}
    assert_allclose(MODEL.distribution(grid).std(), np.full((2, 2), np.hypot(between, within)))

    counts = gb.gamboost("count ~ bols(x) + (1 | site)", DATA, gb.Poisson(), mstop=20)
    found, typical = counts.distribution(rows), counts.predict(rows, "response").to_numpy()
    assert_allclose(found.mean(), typical * np.exp([0, sds(counts)[0] ** 2 / 2]), rtol=1e-4)
    chances = found.pmf(np.c_[:400])
    assert_allclose(chances.cumsum(axis=0)[5], found.cdf(5))
    assert_array_equal(found.ppf(0.9), (chances.cumsum(axis=0) < 0.9).sum(axis=0))
    assert_allclose(found.rvs((4000, 2), 0).var(axis=0), found.var(), rtol=0.25)


@pytest.mark.parametrize(
    "fit",
    [
        lambda: gb.gamboost("time ~ bols(x) + (1 | site)", DATA, gb.GammaReg(), mstop=30, nu=0.5),
        lambda: gb.gamboostLSS("y ~ bols(x) + (1 | site)", DATA, mstop=4, nu=1),
    ],
)
def test_intervals_cover_rows_of_new_levels(fit):
    model = fit()
    lower, upper = model.distribution(NEW).interval(0.9)
    response = "y" if len(model.parameters) > 1 else "time"
    assert 0.85 < NEW[response].between(lower, upper).mean() < 0.95


def test_default_folds_hold_out_whole_levels_and_score_their_marginal_likelihood():
    model = MODEL[12]
    for folds in gb.cv(model, seed=0), gb.cv(model, "kfold", seed=0):
        assert (folds.held_out.groupby(DATA["site"]).nunique() == 1).all(axis=None)
    assert model.evaluate(seed=0, n_jobs=1).scores["rmse"] > 0.9  # no site was known
    train, test = np.arange(240), np.arange(240, 320)
    with quiet("end of the grid"):
        found = model.cvrisk([(train, test)], grid=[0, 12], n_jobs=1).risk[0, 0]
    start = model.update(data=DATA[:240], mstop=0)
    covariance = sds(start)[0] ** 2 + sds(start)[1] ** 2 * np.eye(8)
    rows = DATA["y"][240:].to_numpy().reshape(-1, 8) - start.offset
    assert found == pytest.approx(
        -scipy.stats.multivariate_normal.logpdf(rows, None, covariance).sum() / 80, 2e-3
    )


def test_default_folds_follow_nesting_but_not_a_crossed_factor():
    data = DATA.assign(region=np.arange(320) // 40, day=np.arange(320) % 6)
    for other, whole in ("region", "region"), ("day", "site"):
        model = gb.gamboost(f"y ~ (1 | site) + (1 | {other})", data, mstop=0)
        assert (gb.cv(model, "kfold").held_out.groupby(data[whole]).nunique() == 1).all(axis=None)


def test_scores_for_new_levels_average_over_their_effects():
    model = gb.gamboost("yes ~ bols(x) + (1 | site)", DATA, mstop=20, nu=0.5)
    rows = pd.concat([DATA[:20], NEW[:60]], ignore_index=True)
    chances, found = model.distribution(rows), model.evaluate(rows)
    assert_allclose(found.predictions, chances.mean())
    assert found.scores["loss"] == pytest.approx(-chances.logpmf(rows["yes"]).mean())
    held = model.evaluate(folds=[(np.arange(240), np.arange(240, 320))]).predictions[240:]
    assert_allclose(held, model.update(data=DATA[:240]).distribution(DATA[240:]).mean(), atol=2e-3)


def test_tuning_keeps_the_signal_and_no_covariate_stands_in_for_the_sites():
    best = gb.gamboost("count ~ x + z + (1 | site)", DATA, gb.NBinomial(), mstop=0).tune()
    assert np.ptp(best.effect("x")["effect"]) == pytest.approx(2, abs=0.4)
    assert best.extract("df").iloc[1] < 1.5 and sds(best) == pytest.approx([0.8], abs=0.15)


def test_the_other_calls():
    model = MODEL.update(mstop=20, nu=0.5)
    assert model.deselect(0.3).terms == ["bols(x)", "(1 | site)"]
    assert model.formula == "y ~ bols(x) + bols(z) + (1 | site)"
    assert model.stabsel(1, PFER=1, B=3, seed=0, n_jobs=1).selected == ["bols(x)"]
    assert len(model.confint(B=3, B_mstop=0, seed=0, n_jobs=1).to_frame()) > 0
    assert list(model.term_table().index) == ["bols(x)", "bols(z)"]
    assert model.coef_path().to_frame().shape == (21, 4) and "standard deviation" in str(
        model.summary()
    )
    assert model.update(validation=NEW, mstop=None, patience=5).mstop > 3
    trees = gb.blackboost("y ~ x + (1 | site)", DATA, mstop=30)
    assert trees.update().formula == "y ~ x + (1 | site)" and 0.7 < sds(trees)[0] < 0.95
    estimator = GAMBoostRegressorCV("bols(x) + (1 | site)", cv=2, random_state=0)
    assert (
        estimator.fit(DATA[["x", "site"]], DATA["y"]).score(DATA[["x", "site"]], DATA["y"]) > 0.75
    )
    for call in model.aic, model.hatvalues, lambda: model.step(1):
        with pytest.raises(ValueError, match="random effects"):
            call()


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost])
def test_a_file_holds_them(fit, tmp_path):
    data = DATA.assign(region=np.arange(320) // 64)
    model = fit("y ~ x + (1 | region) + (1 + x | region:site)", data, mstop=12)
    model.save(tmp_path / "model")
    again = gb.load(tmp_path / "model")
    assert_allclose(again.predict(data), model.fitted())
    assert str(again.summary()) == str(model.summary()) and again.plot(which="").axes
    pd.testing.assert_frame_equal(again.effect("region:site"), model.effect("region:site"))
    new = data.assign(site="new")
    assert_allclose(again.distribution(new).std(), model.distribution(new).std())
    assert_allclose(gb.load(tmp_path / "model", data)[5].fitted(), model[5].fitted(), atol=5e-3)
    assert model.update().terms == model.terms
    with pytest.raises(ValueError, match="training rows"):
        again[5]


def test_they_are_drawn_last_and_sorted_with_their_uncertainty():
    model = gb.gamboost("y ~ (1 + x | site) + x", DATA, mstop=10)
    curve, intercepts, slopes = model.plot(bands=0.95).axes
    assert curve.get_xlabel() == "x" and "slope of x" in slopes.get_title()
    table = (
        model.effect("site", bands=0.95).query("coefficient == '(Intercept)'").sort_values("effect")
    )
    assert_allclose(intercepts.lines[0].get_ydata(), table["effect"])
    assert_allclose(np.array(intercepts.collections[0].get_segments())[:, 0, 1], table["lower"])
    assert "site" not in model.effect("x") and model.variance_components().plot().axes


def test_many_nested_levels_agree_with_the_dense_inverse(monkeypatch):
    data = survey(60, 6).assign(plot=np.arange(360) // 2, region=np.arange(360) // 18)
    formula = "count ~ x + (1 | region/site/plot)"
    dense = gb.glmboost(formula, data, gb.Poisson(), mstop=3)
    monkeypatch.setattr(system, "_FEW", 0)
    assert_allclose(sds(dense.update()), sds(dense), atol=1e-5)
    monkeypatch.setattr(system, "MOST_CROSSED", 3)
    with pytest.raises(ValueError, match="Too many crossed"):
        dense.update()


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("(0 | site)", "neither an intercept"),
        ("(bbs(x) | site)", "no random slope"),
        ("(1 | site + z)", "no grouping factor"),
        ("(1 | x)", "whole numbers"),
        ("(1 + I(0 * x) | site)", "cannot be told apart"),
        ("(1 | row)", "told from the residual"),
        ("(factor(row %% 20) | site)", "the limit is 12"),
    ],
)
def test_what_cannot_be_fitted_says_why(term, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(f"y ~ x + {term}", DATA.assign(row=DATA.index))


def test_a_bar_between_comparisons_or_inside_a_call_is_still_or():
    for term in "(x > 0.5 | z > 0)", "I(x > 0.5 || z > 0)":
        assert not gb.glmboost(f"y ~ {term}", DATA, mstop=1)._fit.spreads
