"""Survival data as it comes: episodes, strata, censoring weights, and the curves."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate
from tables import SURVIVAL, quiet, simulated

import gamboost as gb

EPISODES = "Surv(start, stop, event)"


def cohort():
    """Made up without random numbers: tied times, late entry, and a treatment that begins later."""
    k = np.arange(120)
    x = k * 37 % 101 / 100
    start = k * 7 % 4
    stop = start + np.ceil((k * 53 % 97 + 8) / 4 * np.exp(-x))
    people = pd.DataFrame({"id": k, "x": x, "start": start, "stop": stop, "event": k % 5 > 0})
    people = people.assign(centre=np.array(list("abc"))[k % 3], w=1 + k % 2)
    return split(people, 3.0 + k * 11 % 13).eval("treated = 1 * later")


def split(data, at):
    is_cut = (data["start"] < at) & (at < data["stop"])
    first = data.assign(stop=np.where(is_cut, at, data["stop"]), event=data["event"] & ~is_cut)
    second = data.assign(start=at, later=True)[is_cut]
    return pd.concat([first.assign(later=False), second], ignore_index=True)


def test_a_long_run_is_coxph():
    # From survival 3.8: coxph(..., weights = w, ties = "breslow"), and survfit(stype = 2).
    formula = f"{EPISODES} ~ x + treated + strata(centre)"
    model = gb.glmboost(formula, cohort(), gb.CoxPH("breslow"), weights="w", mstop=300, nu=0.5)
    assert_allclose(model.coef(["x", "treated"]), [1.705069936172, 0.297180293942], rtol=1e-6)
    assert_allclose(-model.risk()[[0, -1]], [-460.944431746, -448.171396469], rtol=1e-9)
    new = pd.DataFrame({"x": [0.2, 0.9], "treated": [0, 1], "centre": ["b", "a"]})
    curves = model.survfit(new, times=[5, 12])
    assert_allclose(
        curves.to_frame().T, [[0.932136245, 0.666000283], [0.740980232, 0.168438023]], rtol=1e-6
    )
    assert_allclose(curves.median(), [15, 8])
    assert_allclose(curves.restricted_mean(15), [12.50772248715, 8.30171023806], rtol=1e-6)


@pytest.mark.parametrize("descent", ["gradient", "fisher"])
@pytest.mark.parametrize(
    ("fit", "terms"),
    [
        (gb.gamboost, "bbs(x) + bmono(v) + bdecomp(z) + o + strata(h)"),
        (gb.gamboost, "g + o"),
        (gb.blackboost, "x + v + g"),
        (gb.glmboost, "x + v * g + offset(z) + strata(h)"),
    ],
)
def test_splitting_a_follow_up_changes_nothing(fit, terms, descent):
    whole = simulated(120).reset_index(names="id").eval("stop = time").assign(start=0.0)
    pieces = split(split(whole, 0.4), 1.1).sample(frac=1, random_state=0)
    settings = {"family": gb.CoxPH(), "mstop": 30, "descent": descent}
    first = fit(f"{SURVIVAL} ~ {terms}", whole, **settings)
    second = fit(f"{EPISODES} ~ {terms}", pieces, **settings)
    assert_array_equal(second.selected(), first.selected())
    assert_allclose(second.risk(), first.risk(), rtol=1e-9)
    assert_allclose(second.survfit(whole).to_frame(), first.survfit(whole).to_frame(), atol=1e-7)
    assert_allclose(second.survfit().to_frame(), first.survfit().to_frame(), atol=1e-7)
    folds = 1.0 * (np.arange(120)[:, None] % 3 != [0, 1])
    with quiet("least"):
        risks = first.cvrisk(folds).risk, second.cvrisk(folds[pieces["id"]]).risk
    assert_allclose(*(risk / np.array(risk)[:, :1] for risk in risks), rtol=1e-8)


def test_splitting_leaves_the_hat_matrix_its_trace():
    whole = simulated(120).eval("stop = time").assign(start=0.0)
    with quiet():
        each = [
            gb.gamboost(f"{EPISODES} ~ x + g", data, gb.CoxPH()).aic().to_frame()
            for data in (whole, split(whole, 0.7))
        ]
    assert_allclose(*each)


def test_small_risk_sets_keep_their_digits_after_large_ones():
    data = cohort()
    for time in range(1, 30):
        data = split(data, float(time))
    plain = gb.gamboost(f"{EPISODES} ~ x + strata(centre)", data, gb.CoxPH(), mstop=5)
    for slope in -2, 2:  # the same within each risk set, and so without any effect
        formula = f"{EPISODES} ~ x + strata(centre) + offset({slope} * stop)"
        with quiet("offset runs"):
            shifted = gb.gamboost(formula, data, gb.CoxPH(), mstop=0)
        assert shifted.risk()[0] == pytest.approx(plain.risk()[0], rel=1e-10)
        assert_allclose(shifted.residuals(), plain[0].residuals(), atol=1e-9)


def test_strata_are_models_of_their_own_with_shared_effects(tmp_path):
    data = simulated(120)
    with quiet("still falling"):
        model = gb.gamboost(
            f"{SURVIVAL} ~ x + strata(g, h)", data, gb.CoxPH(), validation=data[:60]
        )
    f, parts = model.fitted(), (part for _, part in data.groupby(["g", "h"], observed=True))
    each = (gb.gamboost(f"{SURVIVAL} ~ bols(x)", x, gb.CoxPH(), offset=f[x.index]) for x in parts)
    assert model.risk()[-1] == pytest.approx(sum(part.risk()[0] for part in each))
    assert list(model.survfit().to_frame())[:2] == ["a, FALSE", "a, TRUE"]
    assert model.predict({"x": [0.5]}).notna().all()
    model.save(tmp_path / "model")
    loaded = gb.load(tmp_path / "model", data.astype({"g": str})[::-1])
    assert_allclose(loaded.survfit(data).median(), model.survfit(data).median())
    with pytest.raises(ValueError, match="does not know"):
        model.survfit(data.assign(g="new"))


@pytest.mark.parametrize(
    ("unit", "slopes", "loglik", "errors", "alive"),
    [
        (1, [1.846679547216, 0.316888852154], -437.703590846, [0.3512078884, 0.2268134326],
         [[0.934317795236, 0.662774009329], [0.726439901444, 0.137233196736]]),
        (0.7, [1.798915012919, 0.313826926491], -252.008147290, [0.4304113809, 0.2784871834],
         [[0.933132152690, 0.662029060835], [0.730124842168, 0.143993949670]]),
    ],
    ids=["whole weights", "other weights"],
)  # fmt: skip
def test_ties_are_efrons_as_in_coxph(unit, slopes, loglik, errors, alive):
    # From survival 3.8: coxph and survfit on the repeated rows, and with weights = w / mean(w).
    data, formula = cohort(), f"{EPISODES} ~ x + treated + strata(centre)"
    model = gb.glmboost(formula, data, gb.CoxPH(), weights=unit * data["w"], mstop=300, nu=0.5)
    assert_allclose(model.coef(["x", "treated"]), slopes, rtol=1e-6)
    assert model.loglik() == pytest.approx(loglik, rel=1e-9)
    new = pd.DataFrame({"x": [0.2, 0.9], "treated": [0, 1], "centre": ["b", "a"]})
    assert_allclose(model.survfit(new, times=[5, 12]).to_frame().T, alive, rtol=1e-6)
    for name, error in zip(["x", "treated"], errors, strict=True):
        table = model.effect(name, bands=0.95)
        half = (table["upper"] - table["lower"]).iloc[[0, -1]].sum() / 2
        assert half / np.ptp(table[name]) / 1.959964 == pytest.approx(error, rel=2e-3)


def test_folds_keep_a_subjects_episodes_together():
    data = cohort()
    model = gb.gamboost(f"{EPISODES} ~ x + bols(treated)", data, gb.CoxPH(), mstop=5)
    folds = gb.cv(model, "kfold", groups="id", seed=1).to_frame()
    assert (folds.groupby(data["id"]).nunique() == 1).all(axis=None)
    halves = partial(model.stabsel, q=1, cutoff=0.9)
    bootstrap = model.update(reproduce="mboost").confint
    for draw in model.cvrisk, model.evaluate, bootstrap, halves, partial(gb.cv, model):
        with pytest.raises(ValueError, match=r"episodes of one subject.*groups="):
            draw()
    assert gb.cv(model, groups=range(len(data))).shape == (len(data), 25)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        (f"{EPISODES} ~ x", gb.Gehan(), "no start times.*CoxPH"),
        (f"{EPISODES} ~ x", None, "CoxPH"),
        ("Surv(stop, start, event) ~ x", gb.CoxPH(), "before its stop"),
        ('Surv(start, stop, event, type = "mstate") ~ x', gb.CoxPH(), "type must be"),
        ("Surv(stop, event) ~ x + strata(centre)", gb.Gehan(), "goes with CoxPH"),
        ("Surv(stop, event) ~ bols(x, by = strata(centre))", gb.CoxPH(), "formula's sum"),
    ],
)
def test_what_only_cox_models_take_is_refused_elsewhere(formula, family, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(formula, cohort(), family)


@pytest.mark.parametrize("family", [gb.Weibull(), gb.Loglog(), gb.Lognormal(), gb.WeibullLSS()])
def test_parametric_curves_follow_the_law(family, tmp_path):
    data = simulated()
    fit = gb.gamboostLSS if isinstance(family, gb.WeibullLSS) else gb.gamboost
    fit(f"{SURVIVAL} ~ x", data, family).save(tmp_path / "model")
    model, new = gb.load(tmp_path / "model"), pd.DataFrame({"x": [0.2, np.nan, 0.8]}, list("abc"))
    curves, law = model.survfit(new, [0, 0.7]), model.distribution(new)
    assert_allclose(curves.to_frame(), [[1, np.nan, 1], 1 - law.cdf(0.7)])
    assert_allclose(curves.median(), law.ppf(0.5))
    assert_allclose(curves.restricted_mean(1e12), law.mean(), rtol=1e-6)
    fine = model.survfit(new, np.linspace(0, 2, 2001)).to_frame()
    assert_allclose(curves.restricted_mean(2), integrate.simpson(fine, x=fine.index, axis=0), 1e-6)
    assert model.survfit(new).plot().axes
    assert list(gb.load(tmp_path / "model", data).survfit().to_frame()) == ["average"]


def test_a_cox_curve_says_where_it_ends():
    data = simulated().eval("event = event & (time < 0.4)")
    model = gb.gamboost(f"{SURVIVAL} ~ x", data, gb.CoxPH())
    curves = model.survfit(pd.DataFrame({"x": [0.9, np.nan]}))
    assert curves.median().isna().all() and curves.to_frame()[1].isna().all()
    with pytest.warns(gb.GamboostWarning, match="Follow-up ends"):
        curves.restricted_mean(1000)


def test_given_censoring_weights_follow_their_rows():
    data = simulated().assign(v=lambda table: table["v"].mask(table.index < 5))
    kept, formula = data.dropna(), f"{SURVIVAL} ~ x + v"
    ipcw = gb.IPCweights(kept["time"], kept["event"]).reindex(data.index[::-1])
    with quiet("Dropped"):
        given = gb.glmboost(formula, data, gb.Cindex(0.5, ipcw), mstop=5)
    assert_allclose(given.risk(), gb.glmboost(formula, kept, gb.Cindex(0.5), mstop=5).risk())
    with quiet("least"):
        assert np.isfinite(given.cvrisk(seed=1, extend=False).risk).all()
    with pytest.raises(ValueError, match="ipcw has 90 values"):
        gb.glmboost(formula, kept, given.family)
    with pytest.raises(ValueError, match="validation"):
        gb.glmboost(f"{SURVIVAL} ~ x", data, gb.Cindex(ipcw=data["z"]), validation=data)


def test_censoring_weights_of_arrays_go_by_position():
    data = simulated().sort_values("time")
    each = [data["time"], data["event"]], data[["time", "event"]].to_numpy(float).T
    fits = (gb.glmboost("log(time) ~ x", data, weights=gb.IPCweights(*given)) for given in each)
    assert_allclose(*(fit.risk() for fit in fits))


def test_censoring_weights_recover_the_mean_of_simulated_times():
    life, end = np.random.default_rng(0).uniform(0, [[1], [1.5]], (2, 20_000))
    weights = gb.IPCweights(time := np.minimum(life, end), life < end)
    assert np.average(time, weights=weights) == pytest.approx(0.5, abs=0.01)
    with pytest.raises(ValueError, match="time has missing"):
        gb.IPCweights([1, np.nan], [1, 1])
