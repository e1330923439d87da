"""Screening pairs, and the broken stick that fits them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tables import FAMILIES, quiet, simulated

import gamboost as gb
from gamboost.frame.columns import Factor
from gamboost.inference.interactions import Screen

DATA = simulated(600)


def test_the_statistic_of_two_factors_is_the_score_test_of_their_table():
    rng = np.random.default_rng(0)
    (a, b), h = rng.integers(0, [[3], [4]], (2, 300)), rng.uniform(0.5, 2, 300)
    u = rng.normal(0.3 * h * (a == b), np.sqrt(h))

    def gain(*codes):
        X = np.hstack([np.eye(12)[x] for x in codes])
        return u @ X @ np.linalg.pinv(X.T * h @ X) @ X.T @ u

    screen = Screen([Factor.of(a), Factor.of(b)], np.ones(300))
    expected = stats.chi2.isf(stats.chi2.sf(gain(4 * a + b) - gain(a, b), 6), 1)
    assert screen.statistics(u[None], h[None]) == pytest.approx([expected], rel=1e-6)


def test_no_kind_of_pair_comes_first_on_noise_more_than_its_share():
    rng, size = np.random.default_rng(1), 1000
    numbers = [
        rng.lognormal(0, 2, size),
        np.where(rng.random(size) < 0.3, np.nan, rng.random(size)),
    ]
    columns = numbers + [Factor.of(rng.integers(0, count, size)) for count in (2, 2, 12)]
    screen, ones = Screen(columns, np.ones(size)), np.ones((1, size))
    firsts = [screen.statistics(rng.normal(size=(1, size)), ones).argmax() for _ in range(1000)]
    assert_allclose(np.bincount(firsts) / 1000, 0.1, atol=0.035)


@pytest.mark.parametrize(
    ("added", "pair"),
    [
        ("8 * (x - 0.5) * (z - 0.5)", {"x", "z"}),
        ("h * (g == 'a')", {"h", "g"}),
        ("h * sin(9 * z)", {"h", "z"}),
    ],
)
def test_a_real_pair_comes_first_and_gains_about_what_was_said(added, pair):
    model = gb.gamboost(
        "y ~ x + z + v + g + h + o", DATA.eval(f"y = y + {added}"), nu=0.5, mstop=200
    )
    found = model.interactions(top=3)
    best = found.to_frame().iloc[0]
    assert {best["first"], best["second"]} == pair
    fall = (model.risk()[-1] - model.update(f". ~ . + {best['term']}").risk()[-1]) / 600
    assert 0.5 * fall < best["gain"] < 1.1 * fall
    assert len(found.plot().axes[0].patches) == 3


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_every_family_can_be_screened(family, response):
    with quiet():
        model = gb.glmboost(f"{response} ~ x + g + z", DATA[:200], family, mstop=5)
    gains = model.interactions().to_frame()["gain"]
    assert len(gains) == 3 and (gains >= 0).all() and gains.is_monotonic_decreasing


def test_a_stick_is_level_beyond_the_data_and_straight_across_a_hole():
    data = DATA.eval("x = x + 100 * (x > 0.5)")
    model = gb.gamboost("y ~ bstick(x, df = 8)", data, mstop=500)
    below, above = data["x"][data["x"] < 50], data["x"][data["x"] > 50]
    far = model.predict({"x": [-1e9, below.min(), above.max(), 1e9]}).to_numpy()
    assert_allclose(far[[0, 3]], far[[1, 2]])
    assert (
        model.predict({"x": np.linspace(1, 100)}).between(*model.fitted().agg(["min", "max"])).all()
    )


def test_a_sticks_knots_count_weights_as_repeats():
    w = np.arange(600) % 3 + 1
    weighted = gb.gamboost("y ~ bstick(x) + bstick(v, g)", DATA, weights=w)
    repeated = gb.gamboost("y ~ bstick(x) + bstick(v, g)", DATA.loc[DATA.index.repeat(w)])
    assert_allclose(weighted.fitted(), repeated.predict(DATA))


def test_a_factor_too_large_for_a_pair_is_left_out():
    model = gb.gamboost(
        "y ~ x + z + brandom(site, df = 4)", DATA.assign(site=np.arange(600).astype(str))
    )
    assert model.interactions().to_frame()[["first", "second"]].to_numpy().tolist() == [["x", "z"]]


def test_the_rare_levels_of_a_factor_share_a_bin():
    rng = np.random.default_rng(2)
    codes = np.where(rng.random(9000) < 0.5, rng.integers(0, 15, 9000), rng.integers(15, 400, 9000))
    x, u, ones = rng.random(9000), rng.normal(size=(1, 9000)), np.ones(9000)
    many, pooled = (Screen([Factor.of(own), x], ones) for own in (codes, np.minimum(codes, 15)))
    assert_allclose(many.statistics(u, ones[None]), pooled.statistics(u, ones[None]))
