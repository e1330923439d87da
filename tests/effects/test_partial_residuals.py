"""The rows around an effect."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tables import SURVIVAL, simulated

import gamboost as gb

DATA = simulated(200)
WIDE = -100, 100  # so that no outlier is moved to the edge


def marked(ax, marker):
    return [line.get_xydata() for line in ax.lines if line.get_marker() == marker]


def dots(ax):
    return [line.get_xydata() for line in ax.lines if line.get_alpha()]


@pytest.mark.parametrize(
    ("response", "family", "working"),
    [
        ("y", gb.Gaussian(), lambda y, mu: y - mu),
        ("y", gb.QuantReg(0.8), lambda y, mu: y - mu),
        ("count", gb.Poisson(), lambda y, mu: (y - mu) / mu),
        ("count", gb.NBinomial(), lambda y, mu: (y - mu) / mu),
        ("time", gb.GammaReg(), lambda y, mu: (y - mu) / mu),
        ("yes", gb.Binomial(), lambda y, p: (y - p) / (p * (1 - p))),
    ],
)
def test_they_are_the_effect_plus_the_working_residual_of_a_glm(response, family, working):
    model = gb.gamboost(f"{response} ~ bols(x) + v", DATA, family, weights=1 + DATA["z"], mstop=30)
    ((x, found),) = np.transpose(
        dots(model.plot("x", residuals=True, ylim=WIDE).axes[0]), (0, 2, 1)
    )
    effect = np.ravel(model.predict(DATA, which="x"))
    expected = effect + working(DATA[response], model.predict(DATA, type="response"))
    assert_allclose(found[x.argsort()], expected[DATA["x"].argsort()])


@pytest.mark.parametrize(
    ("response", "family"), [("yes", gb.Binomial()), (SURVIVAL, gb.CoxPH()), ("y", gb.Gaussian())]
)
def test_their_means_show_the_bend_that_a_line_misses(response, family):
    rng, data = np.random.default_rng(1), simulated(6000)
    f = 4 * (data["x"] - 0.5) ** 2 - 1 / 3
    data = data.assign(y=f + rng.normal(size=6000), yes=f > rng.logistic(size=6000))
    data = data.assign(time=rng.exponential(np.exp(-f)), event=True)
    model = gb.gamboost(f"{response} ~ bols(x)", data, family)
    ((x, means),) = np.transpose(marked(model.plot(residuals=True).axes[0], "D"), (0, 2, 1))
    assert_allclose(means, 4 * (x - 0.5) ** 2 - 1 / 3, atol=0.25)


def test_each_row_stands_at_its_own_level_and_line():
    model = gb.gamboost('y ~ g + bbs(x, by = h, by_levels = "all")', DATA)
    levels, curves = model.plot([0, 1], residuals=True, ylim=WIDE).axes
    partial = model.predict(DATA, which=[0, 1]).add(model.residuals(), axis=0).to_numpy()
    ((places, values),) = np.transpose(dots(levels), (0, 2, 1))
    assert_allclose(places.round(), DATA["g"].cat.codes)
    assert_allclose(values, partial[:, 0])
    for line, rows in zip(dots(curves), [~DATA["h"], DATA["h"]], strict=True):
        assert_allclose(line, np.c_[DATA["x"], partial[:, 1]][rows], atol=1e-3)  # interpolated


def test_what_has_none_says_why(tmp_path):
    model = gb.gamboost("y ~ x", DATA, mstop=2)
    model.save(tmp_path / "model")
    for call, message in [
        (lambda: model.plot(residuals=True, type="response"), 'goes with type="link"'),
        (lambda: gb.load(tmp_path / "model").plot(residuals=True), "training rows"),
        (
            lambda: gb.gamboost("yes ~ x", DATA, gb.AUC(), mstop=2).plot(residuals=True),
            "likelihood",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_the_centres_of_a_quantile_model_are_quantiles():
    model = gb.gamboost("y ~ x", simulated(3000), gb.QuantReg(0.9), mstop=300)
    ((x, centres),) = np.transpose(marked(model.plot(residuals=True).axes[0], "D"), (0, 2, 1))
    assert_allclose(centres, model.effect("x", at=x)["effect"], atol=0.2)


def test_rare_events_stand_at_the_edge():
    data = simulated(2000).eval("rare = z > 0.98")
    (ax,) = gb.gamboost("rare ~ bols(x)", data, gb.Binomial()).plot(residuals=True).axes
    (arrows,) = marked(ax, "^")
    assert len(arrows) == data["rare"].sum() and arrows[:, 1].max() < ax.get_ylim()[1]
