"""Predicted curves beside the data that they should describe."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import SURVIVAL, rendered, simulated

import gamboost as gb

DATA = simulated(600)


def test_centiles_name_their_level_and_show_its_own_rows():
    model = gb.gamboostLSS("y ~ x + g", DATA, gb.GaussianLSS())
    figure = model.distribution().plot(at={"g": ["b", "d"]}, centiles=[0.9], labels={"g": "Farm"})
    for ax, level in zip(figure.axes, "bd", strict=True):
        dots, curve = (line.get_xydata() for line in ax.lines)
        assert ax.get_title() == f"at Farm = {level}"
        assert_array_equal(dots, DATA.loc[DATA["g"] == level, ["x", "y"]])
        assert_allclose(curve[:, 1], model.distribution({"x": curve[:, 0], "g": level}).ppf(0.9))


def test_adjusted_rows_keep_their_centiles():
    model = gb.gamboostLSS("time ~ x + v", DATA, gb.GammaLSS())
    figure = model.distribution().plot("x", at={"v": 0.9})
    x, y = figure.axes[0].lines[0].get_data()
    moved = model.distribution(DATA.assign(v=0.9)).cdf(y)
    assert_allclose(moved, model.distribution().cdf(DATA["time"]))
    assert_array_equal(x, DATA["x"])
    assert "adjusted" in figure.get_supxlabel()


@pytest.mark.parametrize("family", [gb.CoxPH(), gb.Weibull()])
def test_predicted_survival_is_the_mean_curve_of_each_third(family):
    model, new = gb.gamboost(f"{SURVIVAL} ~ bols(x)", DATA[:300], family), DATA[300:]
    new = new[new["time"] < DATA["time"][:300].max()]
    (ax,) = rendered(model.evaluate(new).plot()).axes
    low_risk = new[new["x"] >= new["x"].quantile(2 / 3)]
    times, predicted = ax.lines[1].get_xydata()[1:].T
    assert_allclose(predicted, model.survfit(low_risk, times).to_frame().mean(axis=1))
    counts = [text.get_text() for text in ax.texts[2 : 2 + len(ax.get_xticks())]]
    assert counts == [str((low_risk["time"] >= time).sum()) for time in ax.get_xticks()]
    assert len(ax.collections) == 3  # the bands


def test_under_late_entry_a_right_model_still_meets_its_observed_curves():
    rng, data = np.random.default_rng(2), simulated(6000)
    data = data.assign(time=rng.exponential(np.exp(3 * data["x"] - 1.5)), entry=data["z"] ** 3)
    data = data.query("entry < time")
    model = gb.gamboost("Surv(entry, time, event) ~ bols(x)", data, gb.CoxPH(), mstop=300)
    lines = model.evaluate(folds=gb.cv(model, "kfold", 2, seed=1)).plot().axes[0].lines
    for observed, predicted in zip(lines[::2], lines[1::2], strict=True):
        times, alive = predicted.get_xydata()[:12].T
        assert_allclose(alive, np.interp(times, *observed.get_xydata().T), atol=0.05)


def test_strata_without_a_baseline_leave_only_the_observed_curves():
    model = gb.gamboost(f"{SURVIVAL} ~ x + strata(g)", DATA.query("g != 'd'"), gb.CoxPH(), mstop=5)
    assert len(model.evaluate(DATA.query("g == 'd'")).plot().axes[0].lines) == 3


def test_centiles_beside_a_random_effect_are_those_of_the_population():
    farm = np.arange(600) // 6
    data = DATA.assign(farm=farm, y=DATA["y"] + np.random.default_rng(3).normal(size=100)[farm])
    model = gb.gamboost("y ~ x + bols(v) + (1 | farm)", data)
    new = data.assign(farm=-1)
    (ax,) = model.distribution().plot("x", centiles=[0.9], at={"v": 0.5}).axes
    (_, dots), (x, curve) = (line.get_data() for line in ax.lines)
    population = model.distribution(new.assign(v=0.5).sort_values("x")).ppf(0.9)
    assert_allclose(curve, np.interp(x, np.sort(data["x"]), population), atol=0.05)
    assert np.mean(dots > np.interp(data["x"], x, curve)) == pytest.approx(0.1, abs=0.03)
    assert np.corrcoef(dots, data["y"])[0, 1] > 0.95  # the dots keep their farms' effects
    assert "farm = 7" in model.distribution().plot("x", at={"farm": 7}).axes[0].get_title()


def test_chosen_times_leave_the_predicted_curves_as_they_are():
    model = gb.gamboost(f"{SURVIVAL} ~ bols(x)", DATA, gb.CoxPH(), mstop=10)
    plain, timed = (model.evaluate(DATA, times=times)._outcomes for times in (None, [0.5]))
    assert len(plain.times) > 20
    assert_allclose(timed.risks, plain.risks)


def test_held_out_groups_are_new_to_a_frailty_model():
    rng, group = np.random.default_rng(0), np.arange(1500) // 10
    time = rng.exponential(np.exp(1.5 * rng.normal(size=150)[group]))
    data = {"x": rng.random(1500), "g": group, "time": time.clip(0, 5), "event": time < 5}
    model = gb.gamboost(f"{SURVIVAL} ~ bols(x) + (1 | g)", data, gb.CoxPH(), mstop=5)
    risks = model.evaluate(folds=gb.cv(model, "kfold", 3, seed=1), times=3).risks
    assert risks.mean().item() == pytest.approx(np.mean(time < 3), abs=0.05)


def test_dots_follow_weights_that_count_cases():
    cells = DATA.groupby(["count", "h"]).size().reset_index(name="n")
    model = gb.gamboost("count ~ h", cells, gb.Poisson(), weights="n")
    dots = model.distribution().plot().axes[0].lines[0].get_ydata()
    assert_array_equal(np.sort(dots.round()), np.sort(DATA["count"]))


def test_a_chosen_level_is_named_even_if_its_term_is_not_selected():
    distribution = gb.gamboost("y ~ x + g", DATA, mstop=1).distribution()
    figure = distribution.plot("x", at={"g": ["a", "b"]})
    assert [ax.get_title() for ax in figure.axes] == ["at g = a", "at g = b"]
    with pytest.raises(ValueError, match="not the one on the axis"):
        distribution.plot("x", at={"x": 0.5})
