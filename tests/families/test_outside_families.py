"""A family from outside gets all that a built-in one has. All data is simulated."""

import re
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from tables import SURVIVAL, quiet, simulated

import gamboost as gb

DATA = simulated(300).assign(w=np.arange(300) % 3, size=lambda d: 0.5 + d["z"])
NEW = simulated(300, 1).query("0.1 < x < 0.9").assign(w=1, size=1.0).head(40)


class Counts(gb.Family):
    link = "log"

    def loss(self, y, f):
        return np.exp(f) - y * f  # without log y!

    def ngradient(self, y, f):
        return y - np.exp(f)

    def distribution(self, f):
        return stats.poisson(np.exp(f))


class Overdispersed(gb.Family):
    link = "log"
    nuisance = (1.0,)

    def loss(self, y, f):
        return -stats.nbinom.logpmf(y, *self.parameters_at(f))

    def ngradient(self, y, f):
        return self.nuisance[0] * (y - np.exp(f)) / (self.nuisance[0] + np.exp(f))

    def distribution(self, f):
        return stats.nbinom(*self.parameters_at(f))

    def parameters_at(self, f):
        return self.nuisance[0], special.expit(np.log(self.nuisance[0]) - f)


class Lifetimes(gb.Family):
    link = "log"
    nuisance = (1.0,)
    is_censored = True

    def loss(self, y, f):
        z = (np.log(y[:, 0]) - f) / self.nuisance[0]
        return np.exp(z) - y[:, 1] * (z - np.log(self.nuisance[0]))

    def ngradient(self, y, f):
        return (np.exp((np.log(y[:, 0]) - f) / self.nuisance[0]) - y[:, 1]) / self.nuisance[0]

    def distribution(self, f):
        return stats.weibull_min(1 / self.nuisance[0], scale=np.exp(f))


class Normal(gb.extend.LSSFamily):
    links: ClassVar = {"centre": "identity", "spread": "log"}

    def loss(self, y, f):
        return f[:, 1] + ((y - f[:, 0]) / np.exp(f[:, 1])) ** 2 / 2

    def ngradient(self, y, f):
        z = (y - f[:, 0]) / np.exp(f[:, 1])
        return np.column_stack([z / np.exp(f[:, 1]), z**2 - 1])

    def distribution(self, f):
        return stats.norm(*self.response(f).T)


TWINS = [
    (Counts(), gb.Poisson(), "count"),
    (Overdispersed(), gb.NBinomial(), "count"),
    (Lifetimes(), gb.Weibull(), SURVIVAL),
]


@pytest.mark.parametrize(("own", "ours", "response"), TWINS, ids=str)
def test_it_gives_what_its_built_in_twin_gives(own, ours, response):
    # NBinomial starts beside an offset as Poisson does, and Weibull's weights are precisions.
    formula = f"{response} ~ bols(x) + g" + " + offset(log(size))" * (ours != gb.NBinomial())
    way = {"weights": None if ours == gb.Weibull() else "w", "descent": "gradient", "mstop": 20}
    a, b = (gb.gamboost(formula, DATA, family, **way) for family in (own, ours))
    readings = [
        lambda m: m.predict(NEW, "response"),
        lambda m: m.loglik(),
        lambda m: m.distribution(NEW).to_frame(),
        lambda m: m.residuals("quantile", seed=1),
        lambda m: m.evaluate(NEW).scores.drop("loss"),
        lambda m: m.nuisance() or 0,
    ]
    if response == SURVIVAL:
        readings.append(lambda m: m.survfit(NEW).to_frame())
    else:
        readings += [lambda m, t=t: m.residuals(t) for t in ("response", "pearson", "deviance")]
    for read in readings:
        assert_allclose(read(a), read(b), rtol=1e-5, atol=1e-5)
    # Overdispersed has the observed information, and NBinomial the expected one.
    bands = (m.effect("x", bands=0.95)[["lower", "upper"]] for m in (a, b))
    assert_allclose(*bands, atol=0.01 if ours == gb.NBinomial() else 1e-4)
    assert a.plot("x").axes[0].get_ylabel() == "effect (log)"


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_several_predictors_reach_the_fit_of_their_twin(unit, tmp_path):
    data, way = DATA.eval(f"y = {unit} * (y + 30)"), {"mstop": 150, "nu": 0.5}
    a, b = (gb.gamboostLSS("y ~ bols(x)", data, x, **way) for x in (Normal(), gb.GaussianLSS()))
    assert a.parameters == ["centre", "spread"]
    assert a.loglik() == pytest.approx(b.loglik())
    assert_allclose(a.fitted("response"), b.fitted("response"), rtol=1e-5)
    for type in "response", "pearson", "quantile":
        assert_allclose(a.residuals(type), b.residuals(type), rtol=1e-3, atol=1e-4 * unit)
    for own, ours in zip(a.parameters, b.parameters, strict=True):
        bands = a.effect(0, parameter=own, bands=0.9), b.effect(0, parameter=ours, bands=0.9)
        assert_allclose(*(x["upper"] for x in bands), rtol=1e-2)
    a.save(tmp_path / "model")
    assert gb.load(tmp_path / "model", data, family=Normal())[160].mstop["spread"] == 160


def test_several_predictors_start_where_the_family_says():
    least = [DATA["y"].mean(), np.log(DATA["y"].std(ddof=0))]
    for family, start in (Normal(), least), (changed(Normal, offset=lambda *_: [1, 2]), [1, 2]):
        assert_allclose(list(gb.gamboostLSS("y ~ x", DATA, family, mstop=0).offset.values()), start)


def test_bands_allow_for_rows_whose_information_is_negative():
    class Cauchy(gb.Family):
        link = "identity"

        def loss(self, y, f):
            return np.log1p((y - f) ** 2)

        def ngradient(self, y, f):
            return 2 * (y - f) / (1 + (y - f) ** 2)

        def distribution(self, f):
            return stats.cauchy(f)

    rng = np.random.default_rng(0)
    data = {"x": (x := rng.choice([-1.0, 1.0], 20_000)), "y": x + rng.standard_cauchy(20_000)}
    model = gb.gamboost("y ~ bols(x)", data, Cauchy())
    band = model.effect("x", bands=0.95).iloc[-1]
    assert band["upper"] - band["lower"] == pytest.approx(2 * 1.96 * np.sqrt(2 / 20_000), rel=0.03)
    assert_allclose(
        model.residuals("deviance") ** 2, 2 * np.log1p((data["y"] - model.fitted()) ** 2), atol=1e-6
    )


class Median(gb.Family):
    """Its nuisance is set on the instance, and its loss has a kink."""

    link, shortens = "identity", False

    def __init__(self):
        self.nuisance = 1.0

    def loss(self, y, f):
        return np.abs(y - f) / self.nuisance[0] + np.log(self.nuisance[0])

    def ngradient(self, y, f):
        return np.sign(y - f) / self.nuisance[0]

    def distribution(self, f):
        return stats.laplace(f, self.nuisance[0])


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_likelihood_with_kinks_in_any_unit(unit):
    rng = np.random.default_rng(0)
    data = {"x": (x := rng.choice([-1.0, 1.0], 4000)), "y": unit * (x + rng.laplace(size=4000))}
    model = gb.gamboost("y ~ bols(x)", data, Median(), mstop=60)
    assert model[0].nuisance() == pytest.approx(np.abs(data["y"] - model.offset).mean(), rel=1e-5)
    band = model.effect("x", bands=0.95).iloc[-1] / unit
    assert band["effect"] == pytest.approx(1, abs=0.06)
    assert band["upper"] - band["lower"] == pytest.approx(2 * 1.96 / np.sqrt(4000), rel=0.1)
    deviance = 2 * np.abs(data["y"] - model.fitted()) / model.nuisance()
    assert_allclose(model.residuals("deviance") ** 2, deviance, atol=1e-8)


def test_the_deviance_under_a_falling_link_with_a_bounded_domain():
    class Waiting(gb.Family):
        link = "inverse"

        def loss(self, y, f):
            return y * f - np.log(f)

        def ngradient(self, y, f):
            return 1 / f - y

        def response(self, f):
            return 1 / f

        def distribution(self, f):
            return stats.expon(scale=1 / f)

    model = gb.gamboost("time ~ bols(x)", DATA, Waiting())
    ratio, null = DATA["time"] * model.fitted(), DATA["time"] / DATA["time"].mean()
    deviance = 2 * (ratio - 1 - np.log(ratio))
    assert_allclose(model.residuals("deviance"), np.sign(ratio - 1) * np.sqrt(deviance), atol=1e-6)
    explained = 1 - deviance.sum() / (-2 * np.log(null).sum())
    assert model.evaluate(DATA).scores["explained"] == pytest.approx(explained)
    with pytest.raises(ValueError, match="in the support of Waiting"):
        model.evaluate(DATA.eval("time = time - 1"))


def test_a_predictor_may_be_the_log_hazard():
    class Hazard(gb.Family):
        is_censored = True
        distribution = "exponential"  # an attribute, and not the method

        def loss(self, y, f):
            return y[:, 0] * np.exp(f) - y[:, 1] * f

        def ngradient(self, y, f):
            return y[:, 1] - y[:, 0] * np.exp(f)

    each = (gb.gamboost(f"{SURVIVAL} ~ bols(x)", DATA, x) for x in (Hazard(), gb.CoxPH()))
    assert len({model.evaluate(NEW).scores["cindex"] for model in each}) == 1


def changed(kind, **members):
    return type(kind.__name__, (kind,), members)()


@pytest.mark.parametrize(
    ("family", "response", "message"),
    [
        (Counts(), "time", "'time' must be in the support of Counts"),
        (
            changed(Counts, requirements=lambda _, y: {"below 5": y < 5}),
            "count",
            r"'count' must be below 5 for Counts\(\), but \d+ value\(s\) are not, such as",
        ),
        (Counts(), "cbind(count, x)", "2 columns"),
        (changed(Counts, response_columns=2), "count", r"cbind\(\) of 2 columns"),
        (Lifetimes(), "time", r"needs the response Surv\(time, event\)"),
        (Lifetimes(), "Surv(y, event)", "positive in its times"),
        (changed(Normal, links={"a": "identity", "b": "exp"}), "y", "The link of 'b'"),
        (changed(Normal, links={}), "y", "needs links"),
        (changed(Normal, offset=lambda *_: 0.0), "y", "a number for each parameter"),
        (
            changed(Normal, ngradient=lambda self, y, f: Normal.ngradient(self, y, f).T),
            "y",
            "a column for each parameter",
        ),
    ],
)
def test_a_fault_is_named(family, response, message):
    fit = gb.gamboostLSS if isinstance(family, Normal) else gb.gamboost
    with pytest.raises(ValueError, match=message):
        fit(f"{response} ~ x", DATA, family)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"ngradient": lambda _, y, f: 2 * (y - np.exp(f))}, "gradient of Counts.*contradicts"),
        (
            {"distribution": lambda _, f: stats.poisson(np.exp(2 * f))},
            "distribution of.*contradicts",
        ),
    ],
)
def test_members_that_disagree_warn(members, message):
    with pytest.warns(gb.GamboostWarning, match=message):
        gb.gamboost("count ~ x", DATA, changed(Counts, **members), mstop=20)


def from_the_manual(name):
    """What the example that defines this class leaves behind."""
    text = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
    (code,) = (
        x for x in re.findall(r"```python\n(.*?)```", text, re.DOTALL) if f"class {name}(" in x
    )
    exec(code, found := {"__name__": "manual"})  # noqa: S102
    return found


def test_the_manuals_cure_model(tmp_path):
    example = from_the_manual("Cure")
    model, trial = example["cure"], pd.DataFrame(example["trial"])
    assert model.loglik() == pytest.approx(-model.risk()[-1])
    assert stats.kstest(model.residuals("quantile", seed=1), "norm").pvalue > 0.05
    rows = {"age": [0, 0], "dose": [-0.9, 0.9]}
    curves, cured = model.survfit(rows, [1000]), model.predict(rows, "response")["cured"]
    assert_allclose(curves.to_frame().iloc[0], cured)
    assert curves.median().isna().tolist() == [False, True]
    band = model.predict(rows, "response", bands=0.99, parameter="cured")
    assert pd.Series(special.expit([-2.3, 1.3])).between(band["lower"], band["upper"]).all()
    assert model.evaluate(trial).scores["cindex"] > 0.6  # the other way round, it is below 0.4
    with quiet("end of the grid"):
        tuned = model.cvrisk(gb.cv(model, "kfold", 3, seed=1), grid=[10, 300], n_jobs=1)
    assert tuned.mstop["cured"] == 300
    model.save(tmp_path / "model")
    assert_allclose(gb.load(tmp_path / "model").distribution(rows).sf(1000), cured)


def test_the_manuals_copula(tmp_path):
    example = from_the_manual("NormalCopula")
    model, pairs = example["joint"], pd.DataFrame(example["pairs"])
    fitted = model.fitted("response")
    z = (pairs[["height", "weight"]] - fitted[["mu1", "mu2"]].values) / fitted[
        ["sd1", "sd2"]
    ].values
    given_first = stats.norm(fitted["rho"] * z["height"], np.sqrt(1 - fitted["rho"] ** 2))
    logs = stats.norm.logpdf(z["height"]) + given_first.logpdf(z["weight"])
    assert model.loglik() == pytest.approx((logs - np.log(fitted["sd1"] * fitted["sd2"])).sum())
    for type in "pearson", "quantile":
        pd.testing.assert_frame_equal(model.residuals(type), z)
    assert model.plot(parameter="rho").axes[0].get_ylabel() == "effect (atanh rho)"
    assert model.evaluate(pairs).scores.to_dict() == {
        "loss": pytest.approx(model.risk()[-1] / 1000)
    }
    assert len(model.diagnose(seed=1).to_frame()) == 1000
    model.save(tmp_path / "model")
    margins = gb.load(tmp_path / "model").distribution(pairs)
    assert_allclose(margins["weight"].mean(), fitted["mu2"])
    assert margins.to_frame().columns.unique(0).tolist() == ["height", "weight"]
    with pytest.raises(ValueError, match=r"Pick one of the columns.*\['height'\]"):
        margins.mean()
    assert "weight" in repr(margins["weight"]) and margins["weight"].plot().axes
    raster = model.distribution({"x": np.zeros((2, 3))})["height"].std()
    assert_allclose(raster, np.full((2, 3), model.predict({"x": [0]}, "response")["sd1"][0]))
