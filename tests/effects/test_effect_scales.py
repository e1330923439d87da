"""Effects that are centred, or on the response scale."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb

DATA = simulated(91)


@pytest.fixture(scope="module")
def model():
    return gb.gamboost("yes ~ x + v + g + bols(z, by = h)", DATA, gb.Binomial(), mstop=300)


@pytest.mark.parametrize("learner", [x for x in LEARNERS if "by = z" not in x] + ["btree(x)"])
def test_centring_subtracts_the_weighted_mean_from_a_file_too(learner, tmp_path):
    weights = np.arange(91) % 3 + 1
    with quiet():
        model = gb.gamboost(f"y ~ {learner}", DATA, mstop=9, weights=weights, objects=OBJECTS)
    terms = [term for term in model.terms if term != "(Intercept)"]
    terms = terms[-1:] if "bdecomp(x, z" in learner else terms
    mean = np.average(model.predict(which=terms).sum(axis=1), weights=weights)
    model.save(tmp_path / "model")
    for one in model, gb.load(tmp_path / "model"):
        shift = one.effect(terms)["effect"] - one.effect(terms, center=True)["effect"]
        assert_allclose(shift, mean, atol=1e-9)


def test_the_response_scale_is_the_prediction_among_typical_values(model, tmp_path):
    model.save(tmp_path / "model")
    typical = {**DATA[["v", "z"]].median().round(3), "g": "a", "h": False}
    for one in model, gb.load(tmp_path / "model"):
        for at in {}, {"g": "c", "v": 0.9}:
            table = one.effect("x", type="response", at=at)
            assert table.attrs["at"] == typical | at
            expected = model.predict(table.assign(**typical | at), "response")
            assert_allclose(table["effect"], expected)


def test_several_values_in_at_give_a_line_each(model):
    table = model.effect("x", type="response", at={"g": ["b", "d"]})
    assert table["g"].value_counts()[["b", "d"]].tolist() == [100, 100]
    assert_allclose(table["effect"], model.predict(table.assign(**table.attrs["at"]), "response"))


def test_the_response_scale_holds_the_offset_and_every_class():
    counts = gb.gamboost("count ~ x + offset(log(time))", DATA, gb.Poisson())
    table = counts.effect("x", type="response", at={"time": 2})
    assert_allclose(table["effect"], counts.predict(table.assign(time=2), "response"))
    for family in gb.Multinomial(), gb.PropOdds():
        classes = gb.gamboost("grade ~ x", DATA, family, mstop=20)
        table = classes.effect("x", type="response")
        wide = table.pivot(index="x", columns="class", values="effect")[["low", "mid", "high"]]
        assert_allclose(wide, classes.predict({"x": wide.index}, "response"))


def test_a_number_in_by_is_per_unit_and_stays_inside_the_data_in_a_sum():
    data = DATA.assign(year=2000 + 10 * DATA["z"])
    model = gb.gamboost("y ~ bbs(x) + bbs(x, by = year)", data)
    assert "per unit of year" in " ".join(model.plot(1).axes[0].get_ylabel().split())
    assert model.effect("x")["year"].between(2000, 2010).all()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"at": {"v": 1}}, 'at goes with type="response"'),
        ({"type": "response", "center": True}, "center"),
        ({"type": "response", "at": {"vv": 1}}, "'vv'"),
        ({"type": "response", "at": {"g": "q"}}, "'q'"),
        ({"type": "response", "at": {"v": np.nan}}, "missing"),
    ],
)
def test_what_has_no_meaning_is_refused(model, asked, message):
    with pytest.raises(ValueError, match=message):
        model.effect("x", **asked)


def test_a_value_beyond_the_data_is_named(model):
    with pytest.warns(gb.GamboostWarning, match="'v' beyond"):
        model.effect("x", type="response", at=pd.Series({"v": 7}))
