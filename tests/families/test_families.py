import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats
from tables import SURVIVAL, D, quiet, simulated

import gamboost as gb


@pytest.mark.parametrize("factor", [1, 1000])
def test_large_counts_do_not_diverge(factor):
    data = {"x": np.arange(1, 9), "y": factor * np.array([15, 18, 20, 22, 26, 29, 33, 37])}
    model = gb.gamboost("y ~ bols(x)", data, gb.Poisson(), mstop=500)
    assert model.coef()["bols(x)"]["x"] == pytest.approx(0.126, abs=5e-4)
    assert "were shortened" in str(model.summary())


def test_many_trials_do_not_diverge():
    data = {"x": np.arange(1, 7), "s": 20 * np.array([1, 2, 4, 5, 8, 9])}
    model = gb.gamboost("cbind(s, 200 - s) ~ bols(x)", data, gb.Binomial(type="glm"), mstop=500)
    assert model.coef()["bols(x)"]["x"] == pytest.approx(0.868, abs=5e-4)
    assert model.varimp().to_frame()["reduction"].item() == pytest.approx(
        -np.diff(model.risk()).sum() / 6
    )


@pytest.mark.parametrize("family", [gb.Laplace(), gb.QuantReg(0.3), gb.Huber(1e-9)], ids=str)
def test_losses_with_kinks_are_never_shortened(family):
    with quiet("far too small"):
        model = gb.gamboost("y ~ x", simulated().eval("y = y / 1000"), family, nu=1)
    assert "shortened" not in str(model.summary())


@pytest.mark.parametrize(
    ("failure", "success"), [(False, True), (0, 1), (-1, 1), ("no", "yes"), ("Z", "a")]
)
def test_the_second_class_is_the_success(failure, success):
    data = simulated()
    expected = gb.gamboost("yes ~ x", data, gb.Binomial()).predict(type="response")
    data["yes"] = np.where(data["yes"], success, failure)
    model = gb.gamboost("yes ~ x", data, gb.Binomial())
    assert_allclose(model.predict(type="response"), expected)
    assert_array_equal(model.predict(type="class"), np.where(expected > 0.5, success, failure))
    data["yes"] = pd.Categorical(data["yes"], [success, failure])
    assert_allclose(
        gb.gamboost("yes ~ x", data, gb.Binomial()).predict(type="response"), 1 - expected
    )
    assert_allclose(gb.gamboost("yes ~ x", data).predict(type="response"), 1 - expected)
    assert f"the response {success!r} more likely" in str(model.summary()).replace(
        ".0 more", " more"
    )


@pytest.mark.parametrize(
    ("response", "family", "message"),
    [
        ("I(x > 0)", gb.Binomial(), "two classes.*has 1"),
        ("g", gb.Binomial(), "two classes.*has 3"),
        ("g", gb.Gaussian(), "must be numeric"),
        ("cbind(y, z)", gb.Binomial(), 'type="glm"'),
        ("cbind(y, z - 2)", gb.Binomial("glm"), "whole numbers from 0"),
        ("I(y - 1)", gb.GammaReg(), "positive"),
        ("I(y - 1)", gb.Hurdle(), "positive"),
        ("y", gb.RCG(), "between 0 and 1"),
        ("g", gb.PropOdds(), "ordered"),
        ("y", gb.CoxPH(), r"Surv\(time, event\)"),
        ("Surv(y, z)", gb.CoxPH(), "status"),
        ("Surv(y - 1, z > 2)", gb.Weibull(), "positive"),
        ("Surv(y, z > 2)", gb.Gaussian(), "2 columns"),
    ],
)
def test_a_family_refuses_a_response_that_it_cannot_model(response, family, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(f"{response} ~ x", D, family)


def log_density(family, data, f, sigma):
    mean, count, time = np.exp(f), data["count"], data["time"]
    if family == gb.Hurdle():
        law = stats.nbinom(1 / sigma, 1 / (1 + sigma * mean))
        return law.logpmf(count + 1) - law.logsf(0)
    if family == gb.NBinomial():
        return stats.nbinom.logpmf(count, sigma, sigma / (sigma + mean))
    if family == gb.GammaReg():
        return stats.gamma.logpdf(time, sigma, scale=mean / sigma)
    laws = {gb.Weibull(): stats.weibull_min, gb.Loglog(): stats.fisk, gb.Lognormal(): stats.lognorm}
    law = laws[family](sigma if family == gb.Lognormal() else 1 / sigma, scale=mean)
    return np.where(data["event"], law.logpdf(time), law.logsf(time))


@pytest.mark.parametrize(
    ("family", "response"),
    [(gb.NBinomial(), "count"), (gb.Hurdle(), "I(count + 1)"), (gb.GammaReg(), "time"),
     (gb.Weibull(), SURVIVAL), (gb.Loglog(), SURVIVAL), (gb.Lognormal(), SURVIVAL)],
    ids=str,
)  # fmt: skip
def test_the_nuisance_maximises_scipys_likelihood(family, response):
    data, weights = simulated(300), np.arange(300) % 3
    model = gb.gamboost(f"{response} ~ x", data, family, weights=weights, mstop=5)
    sigmas = model.nuisance() * np.array([0.999, 1, 1.001])
    densities = (log_density(family, data, model.fitted(), sigma) for sigma in sigmas)
    below, at, above = (model.weights @ each for each in densities)
    assert model.loglik() == pytest.approx(at)
    assert at > max(below, above)


def test_the_gaussian_log_likelihood():
    model = gb.gamboost("y ~ x", D)
    assert model.loglik() == pytest.approx(
        stats.norm.logpdf(model.residuals(), scale=np.sqrt(model.risk()[-1] / 12)).sum()
    )
    with pytest.raises(ValueError, match="not a log-likelihood"):
        gb.gamboost("y ~ x", D, gb.Laplace()).loglik()


@pytest.mark.parametrize(("alpha", "rho"), [(1, 0.2), (2.5, 0.9), (60, 0.5)])
def test_the_mean_of_the_ratio_of_correlated_gammas(alpha, rho):
    def density(y, mu=2.0):
        a, spread = 1 + (mu - 1) * y, y * (1 - y)
        return (
            (mu * (1 - rho)) ** alpha
            * a
            * spread ** (alpha - 1)
            * (a**2 - 4 * rho * mu * spread) ** (-alpha - 0.5)
            / special.beta(alpha, alpha)
        )

    expected = integrate.quad(lambda y: y * density(y), 0, 1, points=[1 / 3])[0]
    assert gb.RCG().with_nuisance(np.array([alpha, rho])).response(np.log([2.0])) == pytest.approx(
        expected, rel=1e-7
    )


def test_offsets_that_mboost_confines_or_misweights():
    data, weights = simulated().eval("time = time / 1000"), np.arange(90) % 3
    assert gb.gamboost("time ~ x", data, gb.GammaReg()).offset == pytest.approx(
        np.log(data["time"].mean())
    )
    expected = np.log(data["time"].sum() / data["event"].sum())
    assert gb.gamboost(f"{SURVIVAL} ~ x", data, gb.Weibull()).offset == pytest.approx(expected)
    model = gb.gamboost("y ~ x", data, gb.ExpectReg(0.8), weights=weights)
    assert model.offset == pytest.approx(np.average(data["y"], weights=weights))


def test_pairwise_losses_against_all_their_pairs():
    data, w = simulated(60).eval("time = (time * 5) // 1 + 1"), np.linspace(0.5, 1.5, 60)
    t, event, yes = (data[name].to_numpy() for name in ("time", "event", "yes"))

    def fit(response, family):
        model = gb.gamboost(f"{response} ~ x + v", data, family, weights=w, mstop=10)
        return model.fitted().to_numpy(), model.risk()[-1], model.residuals()

    f, risk, _ = fit(SURVIVAL, gb.CoxPH("breslow"))
    assert risk == pytest.approx(-(w * event) @ (f - np.log((t >= t[:, None]) @ (w * np.exp(f)))))
    f, risk, _ = fit(SURVIVAL, gb.Gehan())
    e = np.log(t) - f
    assert risk == pytest.approx((w * event) @ np.maximum(e - e[:, None], 0) @ w / 60)
    f, risk, u = fit("yes", gb.AUC())
    assert risk == pytest.approx(
        (w * yes) @ (f[:, None] <= f) @ (w * ~yes) / (w @ yes * (w @ ~yes))
    )
    near = np.maximum(1 - np.abs(f[:, None] - f) / f.std(ddof=1), 0)
    assert_allclose(u, np.where(yes, near @ (w * ~yes), -near @ (w * yes)), atol=1e-10)


def test_plain_multinomial_terms_reach_the_maximum_likelihood():
    data = simulated(200)
    model = gb.gamboost("grade ~ bols(g)", data, gb.Multinomial(), mstop=300, nu=1)
    shares = pd.crosstab(data["g"], data["grade"], normalize="index").loc[data["g"]].to_numpy()
    assert_allclose(model.predict(data, "response"), shares, atol=1e-6)
    # The rows of the reference class count too.
    assert model.risk()[-1] == pytest.approx(
        -np.log(shares[range(200), data["grade"].cat.codes]).sum()
    )
    assert (
        model.fitted().columns.tolist() == model.predict(which=0).columns.tolist() == ["low", "mid"]
    )


def test_mboosts_multinomial_recipe_needs_no_column_of_classes():
    formula = 'grade ~ bbs(x, df = 3) %O% bols(class, df = 2, contrasts.arg = "contr.dummy")'
    data = simulated()
    given = gb.gamboost(formula, dict(data.items()) | {"class": ["low", "mid"]}, gb.Multinomial())
    assert_allclose(gb.gamboost(formula, data, gb.Multinomial()).predict(data), given.fitted())


def test_weighted_survival_curves_equal_those_of_repeated_rows():
    data, weights = simulated(), np.arange(90) % 3
    formula = f"{SURVIVAL} ~ bols(x) + g"
    weighted = gb.gamboost(formula, data, gb.CoxPH(), weights=weights)
    repeated = gb.gamboost(formula, data.loc[data.index.repeat(weights)], gb.CoxPH())
    for new in (None, data.iloc[[5, 2]]):
        pd.testing.assert_frame_equal(
            weighted.survfit(new).to_frame(), repeated.survfit(new).to_frame()
        )


def test_a_family_of_ones_own_equals_the_built_in_one():
    class Counts(gb.Family):
        def loss(self, y, f):
            return np.exp(f) - y * f

        def ngradient(self, y, f):
            return y - np.exp(f)

    data = simulated().eval("count = 500 * count")
    own, built_in = (
        gb.gamboost("count ~ x + g", data, family, mstop=20) for family in (Counts(), gb.Poisson())
    )
    assert_allclose(own.fitted(), built_in.fitted())
    with pytest.raises(ValueError, match="no response scale"):
        own.predict(type="response")


def test_the_nuisance_search_of_rcg_does_not_stall():
    rng, w = np.random.default_rng(0), np.ones(15)
    for _ in range(150):
        y, f = special.expit(rng.standard_t(2, 15).clip(-9, 9)), np.zeros(15)
        family = gb.RCG().with_nuisance(rng.uniform([0.3, 0.01], [3, 0.98]))
        found = family.bind(y, w).at((f,), family.nuisance).with_best_nuisance().nuisance
        steps = 1e-4 * np.vstack([np.zeros(2), np.eye(2), -np.eye(2)])
        nearby = np.clip(found + steps, 0.001, [100, 0.99])
        risks = [w @ family.with_nuisance(each).loss(y, f) for each in nearby]
        assert risks[0] <= min(risks) + 1e-9


@pytest.mark.parametrize("descent", ["gradient", "fisher"])
def test_a_success_far_beyond_the_log_links_edge_stops_no_fit(descent):
    data = {"x": [0, 0, 0, 0, 1, 1, 1, 1], "y": [0, 0, 0, 1, 0, 1, 1, 1], "o": [-1] * 7 + [800]}
    family = gb.Binomial("glm", "log")
    with pytest.warns(gb.GamboostWarning):
        model = gb.gamboost("y ~ bols(x)", data, family, offset=data["o"], descent=descent)
    assert np.isfinite(model.risk()).all()
