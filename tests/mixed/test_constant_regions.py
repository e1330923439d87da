"""Beside random effects, a term must not run away where the response is constant."""

import numpy as np
import pandas as pd
import pytest

import gamboost as gb

TERMS = "bbs(temp) + bbs(cover_agri) + bspatial(lon, lat, knots = 8)"


@pytest.fixture(scope="module")
def birds():
    return gb.datasets.load("breeding_birds").query("lon > -1")


def farthest(model, rows):
    """The largest predictor of a new site, anywhere on the path."""
    return np.abs(np.asarray(model.predict(rows.assign(site=-1), aggregate="cumsum"))).max()


def test_a_curve_falls_smoothly_where_a_bird_is_absent(birds):
    """No yellowhammer was seen above 20.5 degrees. The refit has no steps that could go astray."""
    rows = birds.assign(y=birds["Emberiza.citrinella"] > 0)
    model = gb.gamboost(f"y ~ {TERMS} + (1 | site)", rows, gb.Binomial()).tune()
    found, refit = (
        x.effect("temp", at=[16, 22])["effect"].diff()[1] for x in (model, model.refit())
    )
    assert found == pytest.approx(refit, rel=0.2)
    assert farthest(model, rows) < 25


def test_rows_that_come_back_from_afar_are_not_thrown_out_again(birds):
    """Cetti's warbler is absent from most of the region. Without sites, f reaches -17."""
    rows = birds.assign(y=birds["Cettia.cetti"])
    model = gb.gamboost(f"y ~ {TERMS} + (1 | site)", rows, gb.Poisson()).tune()
    assert farthest(model, rows) < 35


def test_plain_boosting_gains_nothing_from_rows_without_information(birds):
    rows = birds.assign(y=birds["Alauda.arvensis"] > 0)
    model = gb.gamboost(f"y ~ {TERMS} + (1 | site)", rows, gb.Binomial(), nu=0.5, mstop=300)
    assert farthest(model, rows) < 30


def test_levels_with_a_single_class_stay_near():
    """The data is simulated. Two of six levels have only the first of three classes."""
    rng, site = np.random.default_rng(0), np.arange(600) // 2
    level = rng.integers(6, size=300)[site]
    f = 1.5 - level / 2 + rng.normal(0, 2, 300)[site] + rng.logistic(size=600)
    y = np.digitize(f, [-0.5, 1.5]) * (level < 4)
    rows = pd.DataFrame({"y": y.astype(str), "level": level.astype(str), "site": site})
    model = gb.gamboost("y ~ bols(level) + (1 | site)", rows, gb.Multinomial()).tune()
    assert farthest(model, rows) < 20
