"""Residuals, and `diagnose`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import pdist
from scipy.special import xlogy
from tables import FAMILIES, LSS_FAMILIES, quiet, simulated

import gamboost as gb

DATA = simulated(400)
W = np.arange(400) % 3 + 1
K, T = DATA["count"], DATA["time"]


@pytest.mark.parametrize(
    ("family", "response", "y", "variance", "deviance"),
    [
        (gb.Gaussian(), "time", T, lambda mu: 1, lambda y, mu: (y - mu) ** 2),
        (gb.Poisson(), "count", K, lambda mu: mu, lambda y, mu: 2 * (xlogy(y, y / mu) - y + mu)),
        (gb.GammaReg(), "time", T, np.square, lambda y, mu: 2 * (y / mu - 1 - np.log(y / mu))),
        (
            gb.Binomial(),
            "yes",
            1 * DATA["yes"],
            lambda p: p * (1 - p),
            lambda y, p: -2 * np.log(1 - abs(y - p)),
        ),
        (
            gb.Binomial("glm", "cauchit"),
            "cbind(count, 3)",
            K / (K + 3),
            lambda p: p * (1 - p) / (K + 3),
            lambda y, p: 2 * (K + 3) * (xlogy(y, y / p) + xlogy(1 - y, (1 - y) / (1 - p))),
        ),
    ],
)
def test_the_types_of_a_glm(family, response, y, variance, deviance):
    model = gb.gamboost(f"{response} ~ bols(x)", DATA, family, weights=W)
    mu, w = model.fitted("response"), W / (W[W > 0].mean() if family.has_scale else 1)
    assert_allclose(model.residuals("response"), y - mu)
    assert_allclose(model.residuals("pearson"), (y - mu) * np.sqrt(w / variance(mu)))
    expected = np.sign(y - mu) * np.sqrt(w * deviance(y, mu))
    assert_allclose(model.residuals("deviance"), expected, atol=1e-6)


@pytest.mark.parametrize(("family", "response"), FAMILIES + LSS_FAMILIES, ids=str)
def test_quantile_residuals_are_normal_for_a_draw_from_the_model(family, response):
    fit = gb.gamboostLSS if hasattr(family, "parameters") else gb.gamboost
    with quiet():
        model = fit(f"{response} ~ bols(x)", DATA, family, mstop=30)
        if (checked := model.diagnose(seed=1)).type != "quantile":
            assert np.isfinite(checked.to_frame()).all(axis=None)
            with pytest.raises(ValueError, match="no quantile residuals"):
                model.residuals("quantile")
            return
        law = fit("time ~ bols(x)", DATA, gb.GammaReg()) if isinstance(family, gb.CoxPH) else model
        drawn = law.distribution().rvs(random_state=1)
        data = DATA.assign(drawn=drawn, end=np.quantile(drawn, 0.7), trials=K + 3)
        forms = {
            "Surv": "Surv(pmin(drawn, end), drawn < end)",
            "cbind": "cbind(drawn, trials - drawn)",
        }
        formula = forms.get(response.split("(")[0], "drawn") + " ~ bols(x)"
        data["trials"] = DATA["yes"] + 9 if "yes" in response else K + 3
        residuals = fit(formula, data, family, mstop=300, descent="fisher").residuals(
            "quantile", seed=2
        )
    assert stats.kstest(residuals, "norm").pvalue > 0.01


def test_cox_residuals_are_martingales():
    model = gb.gamboost("Surv(time, event) ~ x", DATA, gb.CoxPH())
    m, event = model.residuals("response"), DATA["event"]
    assert m.sum() == pytest.approx(0, abs=1e-9)
    assert_allclose(model.residuals("deviance") ** 2, -2 * (m + xlogy(event, event - m)))


def test_the_correlogram_sees_a_surface_that_was_left_out():
    data = DATA.eval("y = y + sin(5 * z) * sin(5 * v)")
    left_out = gb.gamboost("y ~ x + g + o", data).diagnose(("z", "v"), seed=1)
    nearest, z = (
        left_out.correlogram.iloc[0],
        stats.zscore(left_out.to_frame()["residual"].to_numpy()),
    )
    pairs = np.argsort(pdist(data[["z", "v"]]))[: int(nearest["pairs"])]
    assert nearest["moran"] == pytest.approx(np.outer(z, z)[np.triu_indices(400, 1)][pairs].mean())
    assert nearest["moran"] > 3 * nearest["upper"] > 0
    assert len(left_out.plot().axes) == 4 and "exceeds" in repr(left_out)
    whole = gb.gamboost("y ~ x + g + o + bspatial(z, v, knots = 5)", data, mstop=1000, nu=0.5)
    table = whole.diagnose(data[["z", "v"]].round(1).to_numpy(), seed=1).correlogram
    assert table["distance"][0] == 0 and (table["moran"] > table["upper"]).sum() <= 1


def test_quantile_residuals_do_not_share_random_numbers_with_simulated_data():
    x = np.linspace(0.2, 0.8, 4000)
    data = {"x": x, "y": np.random.default_rng(1).random(4000) < x}
    model = gb.gamboost("y ~ bols(x)", data, gb.Binomial())
    assert model.residuals("quantile", seed=1).std() == pytest.approx(1, abs=0.04)


def test_diagnose_names_overdispersion_only_where_the_family_lacks_it():
    rng = np.random.default_rng(1)
    data = {"x": rng.normal(size=400), "y": rng.negative_binomial(3, 0.4, 400)}
    poisson, wider = (
        repr(gb.glmboost("y ~ x", data, family, mstop=5).diagnose(seed=1))
        for family in (gb.Poisson(), gb.NBinomial())
    )
    assert "overdispersed" in poisson and "overdispersed" not in wider
