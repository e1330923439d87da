"""`contrast` and `anova`, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import SURVIVAL, simulated

import gamboost as gb

DATA = simulated(200).assign(site=np.arange(200) % 20)
MODEL = gb.gamboost("yes ~ x + bbs(x, by = h) + g + (1 | site)", DATA, gb.Binomial(), mstop=1)


@pytest.mark.parametrize("type", ["link", "response"])
def test_a_contrast_is_the_mean_difference_of_the_refits_predictions(type):
    found = MODEL.contrast("x", [0.2, 0.9], reference=0.5, type=type).to_frame()
    means = [MODEL.refit().predict(DATA.assign(x=x), type).mean() for x in (0.2, 0.9, 0.5)]
    assert_allclose(found["estimate"], np.subtract(means[:2], means[2]))
    assert found.index.tolist() == [0.2, 0.9] and (found["se"] > 0).all()


def test_defaults_go_from_the_first_level_or_the_median():
    levels, numbers = MODEL.contrast("g", type="ratio"), MODEL.contrast("x")
    assert levels.reference == "a" and levels.to_frame().index.tolist() == ["b", "c", "d"]
    back = MODEL.contrast("g", "a", reference="b", type="ratio").to_frame()
    assert back["lower"].item() == pytest.approx(1 / levels.to_frame().loc["b", "upper"])
    assert numbers.reference == pytest.approx(DATA["x"].median(), abs=0.01)
    assert_allclose(numbers.to_frame().index, DATA["x"].quantile([0.1, 0.25, 0.75, 0.9]), atol=0.03)
    (ax,) = levels.plot(labels={"b": "$b"}).axes
    assert ax.get_xscale() == "log" and ax.get_xlabel() == "odds ratio"
    assert [x.get_text() for x in ax.get_yticklabels()] == ["$b", "c", "d"]


def test_the_changes_of_the_classes_probabilities_cancel():
    model = gb.gamboost("grade ~ bols(x) + h", DATA, gb.Multinomial(), mstop=1)
    table = model.contrast("h", type="response").to_frame()
    assert table.index.get_level_values("class").tolist() == ["low", "mid", "high"]
    assert table["estimate"].sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.contrast("xx"), "no column"),
        (lambda: MODEL.contrast("site"), "random effects"),
        (lambda: MODEL.contrast("g", "q"), "'q'"),
        (lambda: MODEL.contrast("g", reference=["a", "b"]), "one value"),
        (lambda: MODEL.contrast("x", [np.nan]), "values has a missing"),
        (lambda: MODEL.contrast("x", at={"x": 0.5}), "those of 'x' as values"),
        (lambda: MODEL.contrast("x", at={"g": ["a", "b"]}), "'g' has several"),
        (lambda: MODEL.contrast("x", level=95), "level"),
        (lambda: gb.glmboost("y ~ x", DATA).contrast("x", type="ratio"), "log or logit"),
        (lambda: gb.gamboostLSS("y ~ x", DATA, mstop=1).contrast("x"), "parameter="),
        (
            lambda: gb.glmboost(f"{SURVIVAL} ~ x", DATA, gb.CoxPH()).contrast("x", type="response"),
            "no mean",
        ),
    ],
)
def test_bad_contrasts_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_p_values_of_curves_are_about_uniform_under_the_null():
    rng, each = np.random.default_rng(0), []
    for _ in range(20):
        data = pd.DataFrame(rng.uniform(size=(200, 10))).add_prefix("x")
        data["y"] = np.sin(20 * data["x0"]) + rng.normal(size=200)
        each.append(gb.gamboost("y ~ .", data, mstop=1).anova().to_frame()["p"])
    real, noise = np.split(np.array(each), [1], axis=1)
    assert np.mean(real < 0.05) > 0.9
    assert np.mean(noise < 0.05) < 0.08 and 0.35 < np.mean(noise < 0.5) < 0.6


def test_a_variable_gets_no_credit_for_another_in_its_term():
    data = DATA.eval("y = 3 * x + cos(5 * x) + (z - 0.5)")
    for term, other in (
        ("bbs(x, by = g)", "g"),
        ("bspatial(x, v, knots = 3)", "v"),
        ("bols(x, v)", "v"),
    ):
        p = gb.gamboost(f"y ~ {term}", data, mstop=1).anova().to_frame()["p"]
        assert p["x"] < 1e-6 and p[other] > 0.05


def test_with_more_columns_than_rows_only_real_slopes_are_found():
    X = (rng := np.random.default_rng(0)).normal(size=(120, 300))
    model = gb.glmboost(X, X[:, 0] - X[:, 1] + rng.normal(size=120))
    found = model.anova(seed=1)
    table = found.to_frame()
    assert len(set(model.selected())) > 10
    assert np.flatnonzero(table["p"] < 0.05).tolist() == [0, 1]
    assert (table["adjusted"] >= table["p"]).all() and table["adjusted"][:2].max() < 0.001
    assert "half" in repr(found) and found.plot().axes


def test_default_values_are_round_and_whole_ones_print_as_such():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.lognormal(0.05, 0.25, 3000).round(1), "y": rng.normal(size=3000)})
    data = data.assign(x=data["x"].mask(data.index == 0, 10.85), year=95 + data.index % 3)
    model = gb.glmboost("y ~ log(x) + year", data, mstop=1)
    tenths = 10 * model.contrast("x").to_frame().index.to_numpy()
    assert_allclose(tenths, tenths.round())
    assert_allclose(tenths, 10 * data["x"].quantile([0.1, 0.25, 0.75, 0.9]), atol=1.01)
    assert repr(model.contrast("year")).splitlines()[-1].startswith("97 ")


def test_rounding_takes_no_default_value_out_of_the_range():
    x = np.repeat([0.3, 1.0, 6.0, 50.0, 200.0], 40) * np.linspace(1, 1.01, 200)
    model = gb.glmboost("y ~ log(x)", {"x": x, "y": np.sin(x)}, mstop=1)
    assert model.contrast("x").to_frame().index.min() >= 0.3


def test_several_variables_are_refused_with_a_recipe():
    with pytest.raises(ValueError, match=r"one variable.*pd\.concat"):
        MODEL.contrast(["x", "g"])


@pytest.mark.parametrize(
    ("response", "family"),
    [("Surv(time, cens)", gb.CoxPH()), ("Surv(time, cens)", gb.Gehan()), ("tgrade", gb.PropOdds())],
)
def test_a_family_without_a_constant_has_no_interval_for_one(response, family):
    model = gb.glmboost(f"{response} ~ pnodes", gb.datasets.load("gbsg2")[:80], family, mstop=3)
    found = model.confint(B=3, B_mstop=0, seed=1)
    assert found.to_frame().index.tolist() == found.draws.index.tolist() == ["pnodes"]
    with pytest.raises(ValueError, match="has no intercept"):
        model[0].confint(B=3, B_mstop=0)


def test_a_missing_grouping_column_names_both_remedies():
    with pytest.raises(ValueError, match=r"no column 'site'.*new label.*random=False"):
        MODEL.predict(DATA.drop(columns="site"))
    with pytest.raises(ValueError, match="no column 'x'") as other:
        MODEL.refit().predict(DATA.drop(columns="x"))
    assert "random" not in str(other.value)
