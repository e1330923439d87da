"""Effects as odds, rate and hazard ratios."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tables import SURVIVAL, rendered, simulated

import gamboost as gb

DATA = simulated(200)
ENDS = ["effect", "lower", "upper"]


@pytest.fixture(scope="module")
def model():
    data = DATA.assign(yes=DATA["yes"] ^ DATA["h"])  # x acts the other way where h holds
    return gb.gamboost("yes ~ x + g + bbs(x, by = h) + bols(v)", data, gb.Binomial(), mstop=60)


@pytest.mark.parametrize(
    ("response", "family", "options", "name"),
    [
        ("yes", gb.Binomial(), {}, "odds ratio"),
        ("yes", gb.Binomial(), {"reproduce": "mboost"}, "odds ratio"),
        ("count", gb.Poisson(), {}, "rate ratio"),
        (SURVIVAL, gb.CoxPH(), {}, "hazard ratio"),
        (SURVIVAL, gb.Weibull(), {}, "time ratio"),
    ],
)
def test_ratios_and_their_bands_are_those_of_contrasts(response, family, options, name):
    model = gb.gamboost(f"{response} ~ x + g", DATA, family, mstop=20, **options)
    for variable, values in ("x", [0.2, 0.9]), ("g", ["b", "d"]):
        table = model.effect(variable, type="ratio", at=values, bands=0.9)
        contrast = model.contrast(variable, values, type="ratio", level=0.9)
        assert_allclose(table[ENDS], contrast.to_frame()[["estimate", "lower", "upper"]])
        assert table.attrs["reference"] == {variable: contrast.reference}
    (ax,) = model.plot("g", type="ratio").axes
    assert (ax.get_ylabel(), ax.get_yscale()) == (f"{name}\nagainst a", "log")


def test_a_ratio_goes_through_all_terms_at_the_held_values(model):
    table = model.effect("x", type="ratio", reference=0.3, at={"x": [0.3, 0.8], "h": True})
    p = model.predict(DATA[:2].assign(x=[0.3, 0.8], h=True, g="a", v=0.5), type="response")
    assert_allclose(table["effect"], p / (1 - p) / (p[0] / (1 - p[0])))
    assert table.attrs["at"] == {"h": True}


def test_the_reference_is_marked_and_has_no_interval(model):
    table = model.effect("g", type="ratio", reference="c", bands=0.95).set_index("g")
    assert table.loc["c"].tolist() == [1] * 4
    figure = rendered(model.plot(["g", "v"], type="ratio", reference={"g": "c", "v": 0.25}))
    hollow = [x.get_xydata() for ax in figure.axes for x in ax.lines if x.get_mfc() == "white"]
    assert_allclose(np.vstack(hollow), [[2, 1], [0.25, 1]])


def test_a_parameter_and_a_random_effect_have_ratios():
    both = gb.gamboostLSS("time ~ x", DATA, gb.GammaLSS(), mstop=20)
    table = both.effect("x", type="ratio", parameter="mu", at=[0.9], bands=0.95)
    contrast = both.contrast("x", [0.9], type="ratio", parameter="mu").to_frame()
    assert_allclose(table[ENDS], contrast[["estimate", "lower", "upper"]])
    mixed = gb.gamboost("count ~ x + (1 | o)", DATA, gb.Poisson(), mstop=10)
    assert_allclose(mixed.effect("o", type="ratio")["effect"], np.exp(mixed.effect("o")["effect"]))


def test_a_map_of_ratios_is_white_at_one():
    model = gb.gamboost("count ~ bspatial(x, v, knots = 3)", DATA, gb.Poisson(), mstop=20)
    (ax,) = rendered(model.plot(type="ratio")).axes
    assert ax.collections[0].norm(1.0) == pytest.approx(0.5)
    assert ax.get_title().startswith("against x = ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": 0.5}, 'reference goes with type="ratio"'),
        ({"type": "ratio", "reference": [0.2, 0.4]}, "one value"),
        ({"type": "ratio", "reference": {"xx": 1}}, "reference has 'xx'"),
        ({"type": "ratio", "center": True}, 'go with type="link"'),
    ],
)
def test_bad_requests_are_refused(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.plot("v", **arguments)


def test_a_gaussian_model_has_no_ratios():
    with pytest.raises(ValueError, match="needs a log or logit scale"):
        gb.gamboost("y ~ x", DATA, mstop=2).plot(type="ratio")
