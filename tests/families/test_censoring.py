"""Left and interval censoring, and late entry. record.R recorded R's fits in censoring.json."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from tables import quiet

import gamboost as gb
from gamboost.assessment.turnbull import turnbull
from gamboost.frame.functions.vectors import surv

RECORDED = json.loads((Path(__file__).parent / "censoring.json").read_text())
INTERVALS = 'Surv(low, high, type = "interval2")'
LEFT, LATE = 'Surv(pmax(t, 3), t > 3, type = "left")', "Surv(start, stop, event)"
SINGLE = [gb.Weibull(), gb.Loglog(), gb.Lognormal()]
SEVERAL = [gb.WeibullLSS(), gb.LogLogLSS(), gb.LogNormalLSS(), gb.GaussianLSS()]


def named(value):
    return type(value).__name__ if isinstance(value, gb.Family) else None


def fitted(formula, data, family, **settings):
    """A linear model. Of several predictors, only the first gets the formula's terms."""
    if not isinstance(family, gb.extend.LSSFamily):
        return gb.glmboost(formula, data, family, **settings)
    scale = f"{formula.split('~')[0]} ~ {settings.pop('scale', 1)}"
    return gb.glmboostLSS({"mu": formula, "sigma": scale}, data, family, **settings)


def coarsened():
    """gbsg2 with made-up visits and entries, as in record.R."""
    data = gb.datasets.load("gbsg2")
    k, time, died = np.arange(len(data)), data["time"], data["cens"] == 1
    is_coarse = died & (k % 4 > 0)
    low = time.mask(is_coarse, time // 365 * 365)
    visit = pd.Series(np.minimum(200.0 + k % 7 * 250, np.where(died, np.inf, time)))
    is_past = died & (time <= visit)
    return data.assign(
        low=low, high=(low + 365 * is_coarse).where(died), before=visit.mask(is_past),
        after=visit.where(is_past), entry=k % 5 * 150 * (k % 5 * 150 < time),
        w=(1 + k % 3) / np.mean(1 + k % 3),
    )  # fmt: skip


def simulated(response=INTERVALS, size=300):
    """Log-normal times `t`: exact, left-censored, right-censored and in intervals, or late."""
    rng = np.random.default_rng(0)
    x, group, start = rng.random(size), rng.integers(0, 20, size), rng.uniform(-1, 5, size).clip(0)
    t = np.exp(1 + x + 0.5 * rng.normal(size=size))
    low = np.where(np.arange(size) % 5, np.minimum(t // 2 * 2, 8), t)
    high = np.where(low == t, t, np.where(low == 8, np.inf, low + 2))
    stop = np.minimum(t, start + 5)
    data = pd.DataFrame({"x": x, "group": group, "t": t, "low": low, "high": high})
    data = data.assign(start=start, stop=stop, event=stop == t)
    return data[t > start].reset_index(drop=True) if response == LATE else data


@pytest.mark.parametrize("case", RECORDED, ids=lambda x: f"{x['family']} {x['response'][:16]}")
def test_a_long_run_is_r(case):
    family, formula = getattr(gb, case["family"])(), f"{case['response']} ~ age + pnodes + horTh"
    settings = {"weights": case["weights"], "mstop": 160, "nu": 0.5, "descent": "fisher"}
    if is_lss := family.has_several_predictors:
        settings["scale"] = case["scale"]
    model = fitted(formula, coarsened(), family, **settings)
    found = model.coef(off2int=True, parameter="mu" if is_lss else None)
    assert_allclose((found - case["coef"]) / case["se"], 0, atol=1e-5)
    sigma = model.predict(type="response")["sigma"] if is_lss else model.nuisance()
    assert_allclose(np.unique(sigma), np.sort(case["sigma"]), rtol=1e-6)
    assert model.loglik() == pytest.approx(case["loglik"], rel=1e-9)
    # With a predictor for the scale, the refit allows for the df of the location, as REML does.
    by_reml = is_lss and "entry" not in case["response"]
    errors = model.refit().summary().to_frame()["se"][:4]
    assert_allclose(errors, case["se"], rtol=0.02 if by_reml else 3e-4)


@pytest.mark.parametrize("family", SINGLE + SEVERAL, ids=named)
@pytest.mark.parametrize("response", [INTERVALS, LATE])
def test_the_loss_is_the_distributions_and_has_its_gradient(family, response):
    data = simulated(response)
    column = {
        INTERVALS: surv(data["low"], data["high"], type="interval2"),
        LATE: surv(data["start"], data["stop"], data["event"]),
    }[response]
    y, w, count = family.encode(column, "y")[0], 1 + data["x"].to_numpy(), len(data)
    f = np.random.default_rng(1).normal([1.5, 0], 0.3, (count, 2))
    nuisance = family.nuisance * 0.7
    family = family.with_nuisance(nuisance)
    f = f if family.has_several_predictors else f[:, 0]

    law = family.distribution(f)
    low, high, start = data["low"], data["high"], -np.inf
    if response == LATE:
        low, high, start = data["stop"], data["stop"].where(data["event"], np.inf), data["start"]
    density = law.pdf(high.clip(0, 99)) * (low if family.is_censored else 1)  # of the log time
    chance = np.where(low == high, density, law.sf(low) - law.sf(high)) / law.sf(start)
    assert_allclose(family.loss(y, f), -np.log(chance), 1e-8, 1e-10)

    steps = 1e-5 * np.eye(2) if f.ndim > 1 else [1e-5]
    slopes = [(family.loss(y, f - h) - family.loss(y, f + h)) / 2e-5 for h in steps]
    layers = tuple(f.reshape(count, -1).T.copy())
    plain, compiled = (family.loss_on(y, w, x).at(layers, nuisance) for x in (True, False))
    assert_allclose(plain.scores(), slopes, 1e-6, 1e-8)
    assert compiled.is_compiled and compiled.risk == pytest.approx(plain.risk, rel=1e-12)
    for k in range(len(layers)):
        assert_allclose(compiled.ngradient(k), plain.ngradient(k), 1e-10, 1e-12)
    assert_allclose(compiled.with_best_nuisance().nuisance, plain.with_best_nuisance().nuisance)


@pytest.mark.parametrize(
    ("family", "law", "places"),
    [
        (gb.WeibullLSS(), stats.gumbel_l, [-900, -40, 0, 3, 8]),
        (gb.LogLogLSS(), stats.logistic, [-900, -40, 0, 40, 900]),
        (gb.LogNormalLSS(), stats.norm, [-200, -40, 0, 9, 200]),
    ],
    ids=["Gumbel", "logistic", "normal"],
)
def test_tails_and_narrow_intervals_keep_their_digits(family, law, places):
    z, widths = (x.ravel() for x in np.meshgrid(places, [2**-50, 1e-9, 4e-5, 6e-5, 0.01, 1]))
    y, _ = family.encode(surv(np.ones(len(z)), np.exp(widths), type="interval2"), "y")
    f, widths = np.column_stack([-z, 0.0 * z]), np.log(np.exp(widths))

    def loss(start, width):
        top = max(law.logpdf(start), law.logpdf(start + width))
        area, _ = integrate.quad(lambda s: np.exp(law.logpdf(start + s * width) - top), 0, 1)
        return -top - np.log(area * width)

    expected = np.array(list(map(loss, z, widths)))
    assert_allclose(family.loss(y, f), expected, rtol=1e-9)
    compiled = family.loss_on(y, np.ones(len(y)), False).at(tuple(f.T.copy()), family.nuisance)
    assert compiled.risk == pytest.approx(expected.sum(), rel=1e-10)
    step = np.array([1e-3, 0])
    slopes = (family.loss(y, f - step) - family.loss(y, f + step)) / 2e-3
    assert_allclose(compiled.ngradient(0), slopes, 1e-5, 1e-6)
    assert (family.fisher(y, f) >= 0).all()

    z = np.array(places, float)
    f, ones = np.column_stack([-z, 0 * z]), np.ones(len(z))
    y, _ = family.encode(surv(ones, 0 * ones, type="left"), "y")
    below = np.where(z < -800, z, law.logcdf(z.clip(-800)))  # where SciPy's underflows
    assert_allclose(family.loss(y, f), -below, 1e-12, 1e-14)
    y, _ = family.encode(surv(ones, np.e * ones, 0 * ones), "y")
    assert_allclose(family.loss(y, f), law.logsf(z) - law.logsf(z + 1), 1e-10, 1e-14)


@pytest.mark.parametrize(
    ("family", "law"),
    [(SEVERAL[0], stats.gumbel_l), (SEVERAL[1], stats.logistic), (SEVERAL[2], stats.norm)],
    ids=["Gumbel", "logistic", "normal"],
)
@pytest.mark.parametrize("entry", [-3, 1.5])
def test_the_information_after_entry_is_positive_and_the_scores_variance(family, law, entry):
    z = law.isf(law.sf(entry) * (np.arange(20_000) + 0.5) / 20_000)
    y, _ = family.encode(surv(np.exp(entry), np.exp(z.clip(max=2.5)), z < 2.5), "y")
    f = np.zeros((len(y), 2))
    assert (family.fisher(y, f) > 0).all()
    assert_allclose(family.fisher(y, f).mean(0), (family.ngradient(y, f) ** 2).mean(0), rtol=0.05)


@pytest.mark.parametrize("family", [gb.Weibull(), gb.LogLogLSS()], ids=named)
def test_ways_to_write_one_response_give_one_fit(family):
    data = simulated().eval("status = 1 * (low == high) + 3 * (low < high) * (high < 99)")
    data.loc[data["low"] == 0, "status"] = 2
    for same in [
        [
            INTERVALS,
            "Surv(time2 = ifelse(high > 99, NA, high), time = ifelse(low > 0, low, -Inf), "
            'type = "interval2")',
            'Surv(ifelse(status == 2, high, low), high, status, type = "interval")',
        ],
        [LEFT, 'Surv(ifelse(t > 3, t, NA), pmax(t, 3), type = "interval2")'],
        [
            "Surv(stop, event)",
            "Surv(0 * stop, stop, event)",
            'Surv(stop, ifelse(event, stop, NA), type = "interval2")',
        ],
    ]:
        first, *others = (fitted(f"{x} ~ x", data, family, mstop=10).risk() for x in same)
        for other in others:
            assert_array_equal(other, first)


def test_only_a_row_without_any_end_is_missing(tmp_path):
    data = simulated().assign(low=lambda table: table["low"].replace(0, np.nan))
    data.loc[:9, "high"] = data["high"].replace(np.inf, np.nan)
    data.loc[0, ["low", "high"]], data.loc[1, ["low", "high"]] = np.nan, [-np.inf, np.inf]
    data.loc[2, "x"] = np.nan
    with pytest.warns(gb.GamboostWarning, match="Dropped 3 of 300 rows.*'x', 'Surv"):
        model = gb.gamboost(f"{INTERVALS} ~ x", data, gb.Weibull(), mstop=10)
    whole = gb.gamboost(f"{INTERVALS} ~ x", simulated()[3:], gb.Weibull(), mstop=20)
    assert_allclose(model[20].risk(), whole.risk())
    model.save(tmp_path / "model")
    assert_allclose(gb.load(tmp_path / "model", data[:2:-1])[20].risk(), whole.risk())
    loss = gb.load(tmp_path / "model").evaluate(data[3:]).scores["loss"]
    assert loss == pytest.approx(model.risk()[-1] / 297)
    with pytest.raises(ValueError, match="not the data"):
        gb.load(tmp_path / "model", data[3:].eval("high = high * 1.01"))


@pytest.mark.parametrize(
    ("response", "family", "message"),
    [
        (INTERVALS, gb.CoxPH(), r"no left or interval.*Weibull\(\).*GaussianLSS"),
        (INTERVALS, None, "no left or interval"),
        (LEFT, gb.Gehan(), "no left or interval"),
        (LEFT, gb.Cindex(), "no left or interval"),
        (LEFT, gb.Binomial(type="glm"), "no left or interval"),
        (LEFT, gb.GammaLSS(), "no left or interval"),
        (LEFT, type("Own", (gb.Weibull,), {"loss": lambda self, y, f: f})(), "no left or interval"),
        (LATE, gb.GammaLSS(), r"CoxPH\(\), Weibull\(\).*GaussianLSS"),
        ("cbind(t, event)", gb.GaussianLSS(), "2 columns"),
        ('Surv(t + 1, t, type = "interval2")', gb.Weibull(), "each lower end first"),
        ('Surv(low - 1, high, type = "interval2")', gb.Weibull(), "positive in its times"),
        ('Surv(low, NA, type = "interval2")', gb.Weibull(), "positive.*such as 0, inf"),
        ('Surv(t, t, group, type = "interval")', gb.Weibull(), "status must be 0"),
        ('Surv(t, 0 * t, type = "left")', gb.Weibull(), "left-censored in every row"),
        ("Surv(t, 0 * t)", gb.GaussianLSS(), "right-censored in every row"),
        ('Surv(ifelse(t > 4, 4, NA), ifelse(t > 4, NA, 4), type = "interval2")',
         gb.Loglog(), "no scale"),
        ("Surv(t - 3, t, event)", gb.Weibull(), "0 or more in its start"),
        ("Surv(t, t, event)", gb.GaussianLSS(), "start before its stop"),
    ],
    ids=named,
)  # fmt: skip
def test_what_does_not_suit_is_refused(response, family, message):
    with pytest.raises(ValueError, match=message):
        fitted(f"{response} ~ x", simulated(), family)


@pytest.mark.parametrize("family", [gb.Loglog(), gb.WeibullLSS(), gb.GaussianLSS()], ids=named)
@pytest.mark.parametrize("response", [INTERVALS, LATE])
def test_the_start_is_the_best_constant_in_any_unit(family, response):
    data, times = simulated(response), ["low", "high", "start", "stop"]
    formula = f"{response} ~ x + offset(x / 2)" if family.is_censored else f"{response} ~ x"
    model = fitted(formula, data, family, mstop=30)
    scaled = fitted(formula, data.assign(**1e7 * data[times]), family, mstop=30)
    assert_allclose(scaled.distribution().median(), 1e7 * model.distribution().median(), 1e-5)
    assert_allclose(np.mean(model[0].residuals(), axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("descent", ["gradient", "fisher"])
def test_episodes_are_one_follow_up(descent):
    whole = simulated(LATE).reset_index(names="id")
    middle = (whole["start"] + whole["stop"]) / 2
    pieces = pd.concat([whole.assign(stop=middle, event=False), whole.assign(start=middle)])
    family = gb.Loglog() if descent == "gradient" else gb.Weibull()
    first, second = (
        gb.gamboost(f"{LATE} ~ x", data.reset_index(drop=True), family, mstop=30, descent=descent)
        for data in (whole, pieces)
    )
    assert_allclose(second.risk(), first.risk(), rtol=1e-8)
    assert_allclose(second.survfit().to_frame(), first.survfit().to_frame(), atol=1e-6)
    with pytest.raises(ValueError, match=r"episodes of one subject.*groups="):
        second.cvrisk()
    with pytest.raises(ValueError, match="one row per subject"):
        second.evaluate(pieces[pieces["id"].isin(whole.query("start == 0")["id"])], times=3)
    both = [
        gb.gamboostLSS(f"{LATE} ~ x", data, gb.LogLogLSS(), mstop=10, descent="gradient").risk()
        for data in (whole, pieces)
    ]
    assert_allclose(*both, rtol=1e-8)


@pytest.mark.parametrize("response", [INTERVALS, LEFT, LATE])
def test_quantile_residuals_are_normal_and_within_their_ends(response):
    data = simulated(response, 2000)
    model = fitted(f"{response} ~ x", data, gb.Lognormal())
    residuals = model.residuals("quantile", seed=1)
    assert stats.kstest(residuals, "norm").pvalue > 0.05
    if response == INTERVALS:
        drawn = model.distribution().ppf(stats.norm.cdf(residuals))
        assert ((data["low"] - 1e-8 < drawn) & (drawn < data["high"] + 1e-8)).all()


def test_a_tobit_model_describes_the_uncensored_variable():
    data = simulated(size=2000).eval("y = log(t) - 2").eval("w = 1 + group % 3")
    model = gb.glmboostLSS('Surv(pmax(y, -0.5), y > -0.5, type = "left") ~ x', data, weights="w")
    new = pd.DataFrame({"x": [0.1, 0.9], "w": [1, 3]})
    bands = model.predict(new, type="mean", bands=0.99)
    assert ((bands["lower"] < new["x"] - 1) & (new["x"] - 1 < bands["upper"])).all()
    assert_allclose(model.distribution(new).std(), model.predict(new, type="response")["sigma"])
    assert model.residuals("quantile", seed=1).std() == pytest.approx(1, abs=0.04)
    assert list(model.evaluate(data).scores.index) == ["loss", "cindex"]
    with pytest.raises(ValueError, match="no response residuals"):
        model.residuals("response")


def test_new_rows_may_be_censored_otherwise():
    data = simulated()
    is_exact, is_left = data["low"] == data["high"], data["low"] == 0
    for trained in data, data[is_exact]:
        model = fitted(f"{INTERVALS} ~ x", trained, gb.Weibull())
        for new in data, data[is_exact], data[is_left], data[np.isinf(data["high"])]:
            law, (low, high) = model.distribution(new), new[["low", "high"]].to_numpy().T
            chances = np.where(low == high, law.pdf(low) * low, law.sf(low) - law.sf(high))
            assert model.evaluate(new).scores["loss"] == pytest.approx(-np.log(chances).mean())
    with pytest.raises(ValueError, match=r"times=.*left and interval"):
        model.evaluate(data, times=4)


def test_concordance_takes_the_pairs_whose_order_is_known():
    data = simulated()
    model = fitted(f"{INTERVALS} ~ x", data, gb.Weibull())
    low, high, x = data[["low", "high", "x"]].to_numpy().T
    is_earlier = (high[:, None] <= low) & ~np.eye(len(x), dtype=bool)
    scored = model.evaluate(data)
    assert scored.scores["cindex"] == pytest.approx((x[:, None] < x)[is_earlier].mean())
    assert len(scored.plot().axes[0].lines) == 6  # observed and predicted


def test_turnbulls_curve_is_isotonic_regression_or_kaplan_and_meiers():
    visits, is_past = np.arange(1.0, 7), np.array([0, 1, 0, 0, 1, 1]) > 0
    low, high = np.where(is_past, -np.inf, visits), np.where(is_past, visits, np.inf)
    assert_allclose(turnbull(low, high, np.ones(6)), [1, 2 / 3, 2 / 3, 2 / 3, 0, 0], atol=1e-5)
    curve = turnbull(np.array([1.0, 2, 3, 4]), np.array([1, np.inf, 3, np.inf]), np.ones(4))
    assert_array_equal(curve.index, [1, 1, 2, 3, 3, 4])
    assert_allclose(curve, [1, 0.75, 0.75, 0.75, 0.375, 0.375], atol=1e-5)


def test_risks_at_chosen_times_begin_at_the_first_entry():
    data = simulated(LATE, 4000).query("start > 3")
    model = fitted(f"{LATE} ~ x", data, gb.Lognormal())
    scored = model.evaluate(data, times=5)
    alive = model.survfit(data, [data["start"].min(), 5]).to_frame().to_numpy()
    assert_allclose(scored.risks[5], 1 - alive[1] / alive[0])
    assert scored.scores["calibration_ratio_5"] == pytest.approx(1, abs=0.15)


def test_rows_that_show_only_a_tail_are_warned_of():
    formula, data = "Surv(age, age + time / 365, cens) ~ pnodes + horTh", gb.datasets.load("gbsg2")
    with pytest.warns(gb.GamboostWarning, match="only a tail"):
        gb.glmboost(formula, data, gb.Loglog()).refit()
    several = gb.glmboostLSS(formula, data, gb.LogNormalLSS()).refit()
    assert several.loglik() > gb.glmboost(formula, data, gb.Lognormal()).refit().loglik()


@pytest.mark.parametrize("response", [INTERVALS, LATE])
def test_tuning_and_random_effects_recover_simulated_effects(response):
    data, times = simulated(response, 1000), ["low", "high", "start", "stop"]
    with quiet("least"):
        tuned = fitted(f"{response} ~ x", data, gb.Lognormal()).tune(seed=1)
    assert tuned.coef()["x"] == pytest.approx(1, abs=0.15)
    effects = 0.4 * stats.norm.ppf((np.arange(20) + 0.5) / 20)
    data[times] = data[times].mul(np.exp(effects[data["group"]]), axis=0)
    mixed = fitted(f"{response} ~ x + (1 | group)", data, gb.Lognormal())
    assert mixed.variance_components().to_frame()["sd"].iloc[0] == pytest.approx(0.4, abs=0.05)
    assert mixed.nuisance() == pytest.approx(0.5, abs=0.04)
