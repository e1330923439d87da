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


def test_a_threshold_that_does_not_suit_the_unit():
    with warns("far too small. Give d"):
        fit(300 * (X + NOISE), gb.Huber(d=1))
    fit(300 * (X + NOISE), gb.Huber(d=300))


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
        fit(np.exp(X + NOISE / 50), gb.GammaReg(nuirange=(0, 100)))
    with warns("RCG.*bound"):
        fit(0.5 + NOISE / 1e4, gb.RCG(), mstop=2, reproduce="mboost")


def test_a_distant_mean_after_a_poor_start():
    with warns(r"mean prediction is 0.\d+, but the mean response 0.0\d+. Boosting started far"):
        fit(X + NOISE > 3, gb.Binomial("glm"), reproduce="mboost")
