"""`refit`, and the intervals that come from it. All data is simulated."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tables import SURVIVAL, quiet, simulated

import gamboost as gb

DATA = simulated(200).assign(site=np.arange(200) % 20)
ENDS = ["lower", "upper"]


def wide(rng, rows=100, count=200, slope=0.6):
    table = pd.DataFrame(rng.normal(size=(rows, count))).add_prefix("x")
    mean = slope * table.iloc[:, :3].sum(axis=1)
    return table.assign(y=mean + rng.normal(size=rows)), mean


@pytest.mark.parametrize(
    ("fit", "formula", "family"),
    [
        (gb.gamboost, "y ~ bmono(x) + v + g + (1 + z | site)", gb.Gaussian()),
        (gb.gamboost, "count ~ x + g + offset(log(time)) + (1 | site)", gb.NBinomial()),
        (gb.gamboost, "grade ~ x + h", gb.Multinomial()),
        (gb.glmboost, "grade ~ x + g", gb.PropOdds()),
        (gb.gamboost, f"{SURVIVAL} ~ x + strata(h)", gb.CoxPH()),
        (gb.gamboost, "y ~ x + g", gb.QuantReg(0.7)),
        (gb.gamboostLSS, "y ~ x + h", gb.GaussianLSS()),
    ],
)
def test_it_is_an_ordinary_model_and_the_centre_of_all_bands(fit, formula, family, tmp_path):
    model, rows = fit(formula, DATA, family, mstop=5), DATA.head(4)
    refit, band = model.refit(), model.predict(rows, bands=0.9)
    each = {
        name: band.xs(name, axis=1, level=1) if fit is gb.gamboostLSS else band[name]
        for name in ["fit", "boosted", *ENDS]
    }
    assert_allclose(each["fit"], refit.predict(rows))
    assert_allclose(each["boosted"], model.predict(rows))
    assert_allclose(each["lower"] + each["upper"], 2 * each["fit"])
    assert refit.risk()[-1] < model.risk()[-1] and refit.varimp().to_frame()["share"].min() >= 0
    assert refit.refit() is refit and "Penalised refit" in repr(refit.summary())
    refit.save(tmp_path / "refit")
    table = model.effect("x", bands=0.9, parameter="mu").drop(columns="boosted")
    for other in refit, gb.load(tmp_path / "refit"), gb.load(tmp_path / "refit", DATA):
        pd.testing.assert_frame_equal(other.effect("x", bands=0.9, parameter="mu"), table)
        pd.testing.assert_frame_equal(other.summary().to_frame(), refit.summary().to_frame())


def test_it_is_scored_and_updated_as_a_refit_and_has_no_iterations():
    refit = gb.glmboost("y ~ x + z", DATA, mstop=1).refit()
    folds = gb.cv(refit, "kfold", 2, seed=1)
    held = folds.held_out[0].to_numpy()
    expected = np.polyval(np.polyfit(DATA["x"][~held], DATA["y"][~held], 1), DATA["x"][held])
    assert_allclose(refit.update(". ~ x").evaluate(folds=folds).predictions[held], expected)
    for call in refit.cvrisk, refit.aic, refit.deselect, lambda: refit[1]:
        with pytest.raises(ValueError, match="no iterations"):
            call()
    with pytest.raises(ValueError, match=r"before tune\(\) and refit"):
        refit.aic()


def test_the_summary_of_a_cox_refit_shows_no_rounding_error_as_its_offset():
    data = DATA.assign(time=np.exp(DATA["y"]), event=True)
    refit = gb.gamboost("Surv(time, event) ~ x + z", data, gb.CoxPH(), mstop=1).refit()
    assert "Offset 0;" in str(refit.summary())


def test_constraints_hold_where_the_data_break_them():
    formula = 'y ~ bmono(x, constraint = "decreasing") + bmono(v, constraint = "convex")'
    refit = gb.gamboost(formula, DATA, mstop=1).refit()
    assert np.diff(refit.effect("x")["effect"]).max() < 1e-9
    assert np.diff(refit.effect("v")["effect"], 2).min() > -1e-9
    assert np.ptp(refit.effect("v")["effect"]) > 0.3


def test_a_factor_with_a_column_for_every_level_has_the_errors_of_its_effects():
    refit = gb.gamboost("y ~ bols(g, df = 2) + x", DATA, mstop=1).refit()
    table, band = refit.summary().to_frame().iloc[1:5], refit.effect("g", bands=0.6827)
    assert_allclose(table["estimate"], band["effect"])
    assert_allclose(table["se"], band["upper"] - band["effect"], 0.01)


def test_deselection_and_mstop_change_no_band():
    model = gb.gamboost("y ~ z + x + v", DATA)
    table = model.effect("x", bands=0.95)
    for other, which in (model[3], "x"), (model.deselect(0.5), 0):
        assert_allclose(other.effect(which, bands=0.95)[ENDS], table[ENDS])
        assert_allclose(other.predict(DATA, bands=0.95)[ENDS], model.predict(bands=0.95)[ENDS])
    alone = gb.gamboost("y ~ x", DATA).predict(DATA, bands=0.95)
    assert_allclose(model[1].predict(DATA[["x"]], bands=0.95)[ENDS], alone[ENDS])


def test_a_difference_between_curves_keeps_its_zero():
    data = DATA.eval("y = sin(6 * x) + 8 * h * (x > 0.5) * (x - 0.5) + (z - 0.5)")
    table = gb.gamboost("y ~ x + bbs(x, by = h)", data).effect(1, bands=0.95)
    assert not table.query("h == False")[["effect", *ENDS]].to_numpy().any()
    equal = table.query("h == True and x < 0.35")
    assert (equal["lower"] < 0).all() and (equal["upper"] > 0).all()


def test_a_simultaneous_band_of_a_line_is_that_of_working_and_hotelling():
    model, rows = gb.gamboost("y ~ bols(x)", DATA), {"x": np.linspace(-20, 20, 400)}
    each, whole = (model.predict(rows, bands=0.95, simultaneous=x) for x in (False, True))
    ratios = (whole["upper"] - whole["fit"]) / (each["upper"] - each["fit"])
    assert_allclose(ratios, np.sqrt(2 * stats.f(2, 198).ppf(0.95)) / stats.t(198).ppf(0.975), 0.02)


def test_the_mean_under_several_predictors_has_the_error_of_a_mean():
    counts = np.random.default_rng(0).poisson(4, 200) * (DATA["z"] < 0.6)
    model = gb.gamboostLSS("count ~ bols(h)", DATA.assign(count=counts), gb.ZIPoLSS(), mstop=5)
    assert_allclose(model.predict(type="mean"), model.distribution().mean())
    table, groups = model.effect("h", type="mean", bands=0.95), counts.groupby(DATA["h"])
    assert_allclose(table["effect"], groups.mean(), 0.01)
    assert_allclose(
        np.log(table["upper"] / table["effect"]), 1.96 * groups.sem() / groups.mean(), 0.05
    )
    found = model.predict({"h": [False, True]}, "mean", bands=0.95)
    assert_allclose(found, table.drop(columns="h"))
    assert model.plot(type="mean", bands=0.95).axes[0].get_ylabel() == "predicted count"
    change = model.contrast("h", type="response").to_frame().iloc[0]
    assert_allclose(
        change[["estimate", "se"]], [np.diff(groups.mean())[0], np.hypot(*groups.sem())], 0.05
    )


def test_bands_and_prediction_intervals_cover_with_more_columns_than_rows(tmp_path):
    found, rng = [], np.random.default_rng(0)
    for _ in range(3):
        (data, _), (new, mean) = wide(rng), wide(rng, 300)
        model = gb.glmboost("y ~ .", data)
        slopes, band = model.confint(["x0", "x1", "x2"]).to_frame(), model.predict(new, bands=0.95)
        each = [(0.6, *slopes[ENDS].to_numpy().T), (mean, *band[ENDS].to_numpy().T)]
        each += [(new["y"], *model.distribution(new).interval(0.9))]
        found.append([np.mean((low < x) & (x < high)) for x, low, high in each])
    assert (np.mean(found, axis=0) > [0.85, 0.92, 0.87]).all()
    assert_allclose(model.refit().predict(new), band["fit"])
    model.save(tmp_path / "model")
    for other in gb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):  # noqa: S301
        assert_allclose(other.distribution(new).interval(0.9), each[-1][1:])


def test_intervals_of_counts_widen_for_a_fit_that_follows_the_noise():
    data, new = (
        wide(np.random.default_rng(seed), size, 60, 0.2)[0] for seed, size in [(0, 60), (1, 1000)]
    )
    data, new = (x.assign(y=np.random.default_rng(2).poisson(20, len(x))) for x in (data, new))
    found = gb.glmboost("y ~ .", data, gb.Poisson(), descent="fisher", mstop=500).distribution(new)
    assert new["y"].between(*found.ppf([[0.05], [0.95]])).mean() < 0.87
    assert new["y"].between(*found.interval(0.9)).mean() > 0.9


def test_confint_covers_a_slope_that_boosting_has_not_reached():
    x = (rng := np.random.default_rng(0)).normal(size=1000)
    data = {"x": x, "y": rng.poisson(np.exp(0.7 * x - 3))}
    found = gb.glmboost("y ~ x", data, gb.Poisson(), mstop=2).confint(B=4000, seed=1)
    lower, upper = found.to_frame().loc["x", ENDS]
    assert lower < 0.7 < upper
    assert_allclose(found.draws.loc["x"].quantile([0.025, 0.975]), [lower, upper], atol=0.02)


def test_with_groups_copies_of_a_row_add_nothing():
    few = DATA.head(60).eval("y = y + 100 * x")
    copies = few.loc[few.index.repeat(5)].reset_index(names="row")
    once, naive, grouped = (
        np.ptp(gb.glmboost("y ~ x", data).confint("x", groups=groups).to_frame()[ENDS].to_numpy())
        for data, groups in [(few, range(60)), (copies, None), (copies, "row")]
    )
    assert grouped == pytest.approx(once, rel=0.01) and naive < once / 2
    assert once == pytest.approx(np.sqrt(5) * naive, rel=0.25)


@pytest.mark.parametrize("tau", [0.1, 0.75, 0.9])
def test_an_outer_quantile_does_not_interpolate_few_rows(tau):
    bodyfat = gb.datasets.load("bodyfat")
    refit = gb.gamboost("DEXfat ~ .", bodyfat, gb.QuantReg(tau), mstop=1).refit()
    assert refit.extract("df").sum() < 35
    assert np.mean(bodyfat["DEXfat"] < refit.fitted()) == pytest.approx(tau, abs=0.1)


def test_a_rare_level_does_not_set_its_own_spread():
    data = DATA.assign(
        g=np.where(DATA.index < 3, "rare", "common"), y=DATA["y"].mask(DATA.index < 3, 0)
    )
    median, mean = (
        gb.glmboost("y ~ g", data, x).contrast("g").to_frame() for x in (gb.Laplace(), None)
    )
    assert median["se"].item() > mean["se"].item()


@pytest.mark.parametrize("family", [gb.ZIPoLSS(), gb.NBinomialLSS()], ids=str)
def test_a_rare_species_has_a_refit_with_several_predictors(family):
    birds = gb.datasets.load("forest_birds")
    refit = gb.gamboostLSS("SG4 ~ GST + DBH", birds, family, mstop=1).refit()
    assert refit.predict(type="mean").mean() == pytest.approx(birds["SG4"].mean(), rel=0.2)


def test_a_covariate_of_few_groups_has_the_interval_of_their_means():
    site = np.arange(200) % 8
    data = DATA.assign(site=site, x=np.sqrt(site), y=DATA["y"] + np.cos(3 * site))
    means = data.groupby("site")[["x", "y"]].mean()
    found, expected = (
        gb.glmboost(f"y ~ x{more}", x).confint("x")
        for more, x in [(" + (1 | site)", data), ("", means)]
    )
    assert_allclose(found.to_frame(), expected.to_frame(), atol=0.005)


@pytest.mark.parametrize(
    ("family", "error"),
    [
        (gb.Laplace(), 1.2533),
        (gb.QuantReg(0.9), 1.7094),
        (gb.Huber(1.345), 1.026),
        (gb.ExpectReg(), 1),
    ],
    ids=str,
)
def test_robust_slopes_have_their_known_errors_under_normal_noise(family, error):
    x, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    table = gb.glmboost("y ~ x", {"x": x, "y": x + noise}, family, mstop=1).refit().summary()
    estimate, se, _ = table.to_frame().loc["x"]
    assert se == pytest.approx(error / np.sqrt(20_000), rel=0.1) and abs(estimate - 1) < 3 * se


@pytest.mark.parametrize("seed", range(3))
def test_a_scale_does_not_collapse_on_few_rows(seed):
    data = pd.DataFrame(
        (rng := np.random.default_rng(seed)).normal(size=(100, 3)), columns=[*"abc"]
    )
    data["y"] = 0.7 * data["a"] - 0.4 * data["b"] ** 2 + rng.normal(size=100)
    sigma = gb.gamboostLSS("y ~ a + b + c", data, mstop=1).refit().predict(type="response")["sigma"]
    assert sigma.min() > 0.2 and 0.8 < sigma.median() < 1.2


def test_a_level_without_events_leaves_the_other_contrasts_as_they_are():
    data = DATA.assign(event=DATA["event"] & (DATA["g"] != "d"))
    whole, others = (
        gb.gamboost(f"{SURVIVAL} ~ g + bols(x)", rows, gb.CoxPH(), mstop=1).contrast(
            "g", ["b", "c"]
        )
        for rows in (data, data.query("g != 'd'"))
    )
    assert_allclose(whole.to_frame(), others.to_frame(), atol=0.03)


@pytest.mark.parametrize("family", [gb.PropOdds(), gb.Weibull()], ids=str)
def test_the_delta_method_counts_the_nuisance(family):
    """Against the spread of the function over draws from the refit's normal distribution."""
    response = "grade" if family == gb.PropOdds() else SURVIVAL
    model, row = gb.glmboost(f"{response} ~ x", simulated(3000), family, mstop=1), {"x": [0.9]}
    refit = model.refit()
    covariance = refit._fit.covariance
    z = np.random.default_rng(0).normal(size=(covariance.width, 400))
    x = 0.9 - refit._structure.linear.means[1]
    links = refit.predict(row).item() + (covariance.offsets + x * covariance.terms[1]) @ z
    each = zip(links.T, refit.nuisance() + (covariance.nuisance @ z).T, strict=True)
    if family == gb.PropOdds():
        draws = [family.with_nuisance(own).response(f)[0] for f, own in each]
        found = model.predict(row, "response", bands=0.6827)
        lower, upper = found["lower"], found["upper"]
    else:
        draws = [np.exp(-((0.5 / np.exp(f)) ** (1 / own))) for f, own in each]
        lower, upper = (curves := model.survfit(row, [0.5], bands=0.6827)).lower, curves.upper
    assert_allclose(np.ravel(upper - lower) / 2, np.std(draws, axis=0), rtol=0.1)


def test_the_boosted_curve_is_a_dashed_line_beside_the_refit():
    model = gb.gamboost("y ~ x", DATA, mstop=5)
    with quiet():
        refitted, boosted = model.plot(bands=0.95).axes[0].lines[:2]
    table = model.effect("x", bands=0.95)
    assert_allclose([refitted.get_ydata(), boosted.get_ydata()], table[["effect", "boosted"]].T)
    assert boosted.get_linestyle() == "--"
    assert_allclose(table["boosted"], model.effect("x", center=True)["effect"])
