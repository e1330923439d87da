"""A fit that went wrong says so, and a sound one is silent. All data is simulated."""

import numpy as np
import pytest
from tables import FAMILIES, simulated

import gamboost as gb

X, Z, NOISE = np.random.default_rng(1).normal(size=(3, 500))


def fit(y, family, **options):
    return gb.gamboost("y ~ bols(x) + bols(z)", {"x": X, "z": Z, "y": y}, family, **options)


def warns(pattern):
    return pytest.warns(gb.GamboostWarning, match=pattern)


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_a_sound_fit_is_silent(family, response, recwarn):
    gb.gamboost(f"{response} ~ x + v + g", simulated(), family)
    assert not recwarn.list


@pytest.mark.parametrize("family", [gb.Laplace(), gb.QuantReg(0.8)], ids=str)
def test_steps_that_do_not_suit_the_unit(family):
    with warns("far too large. Rescale"):
        fit(0.003 * (X + NOISE), family)
    with warns("far too small. Rescale"):
        fit(30 * (X + NOISE), family)
    fit(0.003 * (X + NOISE), family, nu=0.001)
    fit(100 * (X + NOISE), family, nu=1, mstop=1000)


def test_a_risk_that_ends_above_its_start():
    class Overshooting(gb.Family):
        shortens = False

        def loss(self, y, f):
            return (y - f) ** 2

        def ngradient(self, y, f):
            return 21 * (y - f)

    with warns("above its start.*Lower nu"):
        fit(X + NOISE, Overshooting(), mstop=5)


def test_collapsed_steps_are_told_from_short_ones():
    with warns('collapsed.*probability has reached 1.*link="logit"'):
        model = fit(X + NOISE > 0, gb.Binomial(link="log"))
    with warns("collapsed"):
        model[120]
    for mstop in 20, 1000:
        large = fit(
            np.random.default_rng(1).poisson(1e6 * np.exp(X / 2)), gb.Poisson(), mstop=mstop
        )
        assert "shortened" in repr(large.summary())


def test_a_nuisance_parameter_on_its_bound():
    with warns("on its bound, 100. Widen nuirange"):
        fit(np.exp(X + NOISE / 50), gb.GammaReg())
    assert fit(np.exp(X + NOISE / 50), gb.GammaReg(nuirange=(0, 1e5))).nuisance() > 1000
    with warns("hardly overdispersed"):
        fit(5 + (NOISE > 0), gb.NBinomial())
    with warns("RCG.*bound"):
        fit(0.5 + NOISE / 1e4, gb.RCG(), mstop=2)


def test_a_distant_mean_names_the_offset_that_mends_it():
    rare = X + NOISE > 3
    with warns(r"mean prediction is 0.\d+, but the mean response 0.0\d+.*offset=-\d") as caught:
        fit(rare, gb.Binomial("glm"))
    offset = float(str(caught[0].message).split("offset=")[1].split(",")[0])
    predicted = fit(rare, gb.Binomial("glm"), offset=offset).predict(type="response")
    assert predicted.mean() == pytest.approx(rare.mean(), rel=0.1)
    with warns("in one class"):
        fit(np.digitize(X + NOISE, [0, 3]), gb.Multinomial(), mstop=10)
