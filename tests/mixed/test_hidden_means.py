"""A variance must not take in an effect that an ordinary term could fit. All data is simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import quiet

import gamboost as gb

FITS = pytest.mark.parametrize("fit", [gb.glmboost, gb.gamboost])


def simulated(groups, seed=0, size=360):
    """x and w belong to the rows, z to the groups, and n0 to n9 are noise."""
    rng, g = np.random.default_rng(seed), np.arange(size) % groups
    data = pd.DataFrame(rng.normal(size=(size, 10))).add_prefix("n")
    x, w = rng.uniform(-0.5, 0.5, (2, size))
    level, slope, z = rng.normal(size=(3, groups))[:, g]
    noise, f = rng.normal(0, 0.5, size), 4 * (x - w) + 0.3 * level + 0.15 * slope * x
    return data.assign(
        g=g, x=x, w=w, z=z, year=2000 + 30 * x, y=f + noise, count=rng.poisson(np.exp(f)),
        yes=f > rng.logistic(size=size), time=np.exp(-f) * rng.exponential(size=size), event=True,
        fan=(3 + slope) * (x + 0.5) + noise, by_site=2 * z + 0.15 * level + noise,
        by_chance=level + noise,
    )  # fmt: skip


def test_the_mean_slope_is_that_of_lme4():
    """The values are those of lmer(y ~ x + (1 + x | g), REML = FALSE)."""
    data = pd.read_csv(Path(__file__).with_name("slopes.csv"))
    model = gb.glmboost("y ~ x + (1 + x | g)", data)
    for found in model, model.tune():
        assert found.coef()["x"] == pytest.approx(-1.533, abs=0.03)
        assert found.loglik() == pytest.approx(-442.23, abs=0.02)
        assert found.variance_components().to_frame()["sd"][1] == pytest.approx(0.14, abs=0.01)


@FITS
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + w", gb.Gaussian()),
        ("y ~ year + w", gb.Gaussian()),
        ("count ~ x + w", gb.Poisson()),
        ("yes ~ x + w", gb.Binomial("glm")),
        ("Surv(time, event) ~ x + w", gb.CoxPH()),
    ],
    ids=str,
)
def test_two_slopes_that_a_correlation_could_hide_together(fit, formula, family):
    best = fit(f"{formula} + (1 + x + w | g)", simulated(12), family, mstop=0).tune()
    assert np.ptp(best.effect("w")["effect"]) == pytest.approx(4, abs=1.2)
    assert best.variance_components().to_frame()["sd"][1:3].max() < 1.5


@FITS
def test_held_out_groups_want_the_slopes(fit):
    model = fit("y ~ x + w + (1 + x + w | g)", simulated(12), nu=0.5)
    with quiet("near the end"):  # where the risk has long been flat
        best = model.cvrisk(gb.cv(model, "kfold", 3, seed=1), grid=range(41), n_jobs=1).model
    assert np.ptp(best.effect("w")["effect"]) == pytest.approx(4, abs=0.4)


def test_a_slope_does_not_wait_for_the_intercept_where_groups_fan_out():
    model = gb.glmboost("fan ~ x + (1 + x | g)", simulated(12))
    for found in model, model.tune():
        assert found.coef()["x"] == pytest.approx(model.refit().coef()["x"], rel=0.03)


@FITS
def test_a_clear_covariate_of_five_groups_is_found_among_noise_and_an_idle_one_is_not(fit):
    terms = " + ".join(["z", *(f"n{j}" for j in range(10)), "(1 | g)"])
    clear, idle = (
        fit(f"{y} ~ {terms}", simulated(5), mstop=0).tune() for y in ("by_site", "by_chance")
    )
    z = simulated(5)["z"]
    assert np.ptp(clear.predict(which="z").to_numpy()) / np.ptp(z) == pytest.approx(2, abs=0.3)
    assert not idle.predict(which="z").to_numpy().any()
