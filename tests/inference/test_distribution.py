"""`distribution`: the law is the one whose likelihood was boosted, and its parts agree."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import Tweedie
from tables import FAMILIES, LSS_FAMILIES, SURVIVAL, quiet, simulated

import gamboost as gb

HAS_LAW = [x for x in FAMILIES if x[0] == gb.Gaussian() or x[0].is_likelihood]
LAWS = [x for x in [*HAS_LAW, *LSS_FAMILIES] if x[0] != gb.CoxPH()]
laws = pytest.mark.parametrize(("family", "response"), LAWS, ids=str)
DATA = simulated().assign(w=np.arange(90) % 3)
OBSERVED = {
    "I(time * event)": DATA["time"] * DATA["event"],
    SURVIVAL: DATA["time"],
    "I(count + 1)": DATA["count"] + 1,
    "cbind(count, 3)": DATA["count"],
    "cbind(yes, 9)": DATA["yes"],
}


def fit(family, response, data=DATA, terms="bols(x) + g", **options):
    boost = gb.gamboostLSS if hasattr(family, "parameters") else gb.gamboost
    with quiet("never updated|mean prediction|together go|constant"):
        return boost(f"{response} ~ {terms}", data, family, **{"mstop": 30} | options)


@laws
def test_the_densities_sum_to_the_log_likelihood(family, response):
    model = fit(family, response, weights="w", reproduce="mboost")  # whose weights are all counts
    law, y = model.distribution(), OBSERVED.get(response, DATA.get(response))
    each = law.logpdf(y) if hasattr(law, "logpdf") else law.logpmf(y)
    if response == SURVIVAL:
        each = np.where(DATA["event"], each, np.log(law.sf(y)))
    assert DATA["w"] @ each == pytest.approx(model.loglik(), rel=1e-7)


@laws
def test_moments_quantiles_and_draws_follow_from_the_density(family, response):
    law = fit(family, response, descent="fisher").distribution(DATA.head(3))
    q = np.c_[[0.03, 0.5, 0.9]]
    if not hasattr(law, "pdf"):
        x = np.c_[:400]
        mass = law.pmf(x)
        assert_allclose(law.cdf(x + 0.5), mass.cumsum(axis=0), atol=1e-8)
        assert (law.cdf(law.ppf(q)) >= q).all() and (law.cdf(law.ppf(q) - 1) < q).all()
    else:
        t = np.c_[-12:12:6001j]
        x, width = {"y": (np.sinh(t), np.cosh(t))}.get(response, (np.exp(3 * t), 3 * np.exp(3 * t)))
        if response == "share":
            x, width = x / (1 + x), width / (1 + x) ** 2
        mass = law.pdf(x) * width * 0.004
        zero = law.pmf(0) if hasattr(law, "pmf") else 0
        assert_allclose(law.cdf(x), zero + mass.cumsum(axis=0) - mass / 2, atol=1e-3)
        assert_allclose(law.cdf(law.ppf(q)) - np.maximum(q, zero), 0, atol=1e-8)
        mass[0] += zero
    assert_allclose(law.sf(x), 1 - law.cdf(x), atol=1e-12)
    if family != gb.BCTLSS():  # whose tails may be too heavy
        assert_allclose(law.mean(), (mass * x).sum(axis=0), rtol=1e-4)
    if not isinstance(family, gb.Loglog | gb.LogLogLSS | gb.BCTLSS):
        assert_allclose(law.var(), (mass * (x - law.mean()) ** 2).sum(axis=0), rtol=1e-4)
    below = (law.rvs((2000, 3), random_state=1) <= law.median()).mean(axis=0)
    assert_allclose(below, law.cdf(law.median()), atol=0.04)


@laws
def test_a_row_with_a_gap_gives_nan_and_a_file_the_same_law(family, response, tmp_path):
    model, rows = fit(family, response, weights="w"), DATA.head(3).assign(x=[0.2, np.nan, 0.7])
    model.save(tmp_path / "model")
    law = gb.load(tmp_path / "model").distribution(rows)
    pd.testing.assert_frame_equal(law.to_frame(), model.distribution(rows).to_frame())
    assert law.to_frame().isna().mean(axis=1).tolist() == [0, 1, 0]
    assert np.isnan(law.rvs()).tolist() == [False, True, False]
    assert np.isnan(law.cdf([np.nan, 1, 1])).tolist() == [True, True, False]


def test_a_hurdles_mean_is_that_of_the_counts():
    rng = np.random.default_rng(0)
    data = simulated(3000).assign(count=rng.negative_binomial(0.4, 0.3, 3000))
    positive = data.query("count > 0")
    model = fit(gb.Hurdle(), "count", positive, descent="fisher", nu=1, mstop=60)
    assert model.fitted("response").mean() < 0.7 * positive["count"].mean()
    assert model.distribution().mean().mean() == pytest.approx(positive["count"].mean(), rel=0.02)
    table = fit(gb.HurdleLSS(), "count", data, descent="fisher").distribution().to_frame().mean()
    assert table["mean"] == pytest.approx(data["count"].mean(), rel=0.02)
    assert table["P(0)"] == pytest.approx((data["count"] == 0).mean(), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_intervals_cover_where_the_spread_changes(seed):
    x, noise = (rng := np.random.default_rng(seed)).uniform(size=22_000), rng.normal(size=22_000)
    data = pd.DataFrame({"x": x, "y": np.sin(5 * x) + np.exp(2 * x - 1.5) * noise})
    known, later = data[:2000], data[2000:]

    def coverage(model):
        with quiet("beyond the training range"):
            lower, upper = model.distribution(later).interval(0.9)
        return later["y"].between(lower, upper).groupby(later["x"] > 0.5).mean()

    assert coverage(gb.gamboostLSS("y ~ x", known, descent="fisher")).between(0.87, 0.93).all()
    assert not coverage(gb.gamboost("y ~ x", known)).between(0.87, 0.93).any()


def test_an_exposure_and_trials_come_from_the_rows_or_the_call():
    rate = fit(gb.NBinomialLSS(), "count", terms="x + offset(log(time))")
    assert_allclose(rate.distribution(offset=0).mean() * DATA["time"], rate.distribution().mean())
    model = fit(gb.Binomial("glm"), "cbind(count, 3)")
    p, rows = model.fitted("response"), DATA.drop(columns="count")
    assert_allclose(model.distribution().mean(), (DATA["count"] + 3) * p)
    assert_allclose(model.distribution(rows, trials=10).mean(), 10 * p)
    assert_allclose(model.distribution(rows, trials="w").mean(), DATA["w"] * p)
    with pytest.raises(ValueError, match=r"no column 'count'.*trials= can replace"):
        model.distribution(rows)


def test_classes_go_by_name_or_value_and_a_series_by_its_labels():
    model = fit(gb.PropOdds(), "grade")
    law = model.distribution()
    assert_allclose(law.pmf("mid"), model.fitted("response")["mid"])
    assert_array_equal(law.pmf(DATA["grade"][::-1]), law.pmf(DATA["grade"].cat.codes))
    assert [x.get_text() for x in law.plot("x").axes[0].get_yticklabels()] == ["low", "mid", "high"]
    tens = fit(gb.PropOdds(), "I(10 * as.numeric(grade))").distribution()
    assert_allclose(tens.mean(), 10 * (law.mean() + 1))


def test_a_response_matrix_keeps_its_trials(tmp_path):
    X, y = DATA[["x", "v"]].to_numpy(), np.c_[DATA["count"], np.full(90, 3)]
    model = gb.glmboost(X, y, family=gb.Binomial("glm"))
    assert model.distribution().logpmf(y[:, 0]).sum() == pytest.approx(model.loglik())
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="trials= can replace"):
        gb.load(tmp_path / "model").distribution(X)


def test_a_file_of_format_1_knows_its_variance_unless_it_was_weighted():
    folder, row = Path(__file__).parents[1] / "saved" / "format-1-rarer", DATA.head(1)
    model = gb.load(folder / "sums.gamboost")
    assert model.distribution(row).var() == pytest.approx(model.risk()[-1] / 90)
    with pytest.raises(ValueError, match="needs the training rows"):
        gb.load(folder / "arrays.gamboost").distribution(row, offset=0)


def test_centile_curves_hold_the_other_columns_at_typical_values():
    model = fit(gb.NBinomialLSS(), "count", terms="x + bols(v) + o + offset(log(time))")
    data = DATA[:89].assign(o=["v", "z", "z"] * 29 + ["w"] * 2)
    typical = data.assign(v=data["v"].median(), time=data["time"].median(), o="z").sort_values("x")
    _, curve = model.distribution(data).plot("x", centiles=[0.9]).axes[0].lines
    assert_array_equal(curve.get_xydata().T, [typical["x"], model.distribution(typical).ppf(0.9)])
    assert [ax.get_xlabel() for ax in model.distribution().plot(["o", "time"]).axes] == [
        "o",
        "time",
    ]


def test_the_rows_are_drawn_behind_the_centiles_of_their_only_variable():
    points, *curves = fit(gb.GaussianLSS(), "y", terms="x").distribution().plot().axes[0].lines
    assert_array_equal(points.get_xydata(), DATA[["x", "y"]])
    assert len(curves) == 5


@pytest.mark.parametrize(
    ("family", "response", "call", "message"),
    [
        (gb.QuantReg(), "y", lambda model: model.distribution(), "QuantReg.*has no distribution"),
        (Tweedie(), "count", lambda model: model.distribution(), "Tweedie.*has no distribution"),
        (gb.CoxPH(), SURVIVAL, lambda model: model.distribution(), "survfit"),
        (None, "y", lambda model: model.distribution(trials=3), "goes with Binomial"),
        (gb.Binomial(), "yes", lambda model: model.distribution(trials="x"), "trials must be"),
        (None, "y", lambda model: model.distribution().interval(90), "between 0 and 1"),
        (None, "y", lambda model: model.distribution().ppf([0.1, 0.9]), "there are 90 rows"),
        (None, "y", lambda model: model.distribution().rvs(7), r"\(100, 90\)"),
        (None, "y", lambda model: model.distribution().cdf("a"), "'x'"),
        (None, "y", lambda model: model.distribution().plot("xx"), "of the columns: 'x', 'g'"),
        (None, "y", lambda model: model.distribution().rvs(2.5), "size must be"),
        (None, "I(0 * y)", lambda model: model.distribution(), "has no spread"),
        (gb.PropOdds(), "grade", lambda model: model.distribution().pmf("top"), "holds 'top'"),
    ],
)
def test_bad_calls_are_named(family, response, call, message):
    with pytest.raises(ValueError, match=message):
        call(fit(family, response))
