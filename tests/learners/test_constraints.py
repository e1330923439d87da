import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import quiet

import gamboost as gb

X = np.linspace(0, 1, 300)


def effect(term, y, mstop=200, **columns):
    with quiet("iterative"):
        model = gb.gamboost(f"y ~ {term}", {"x": X, "y": y} | columns, mstop=mstop, nu=0.3)
    return model.effect(0)


def test_cumulative_steps_undo_an_overshoot():
    truth = 2 / (1 + np.exp(-20 * (X - 0.5)))
    data, errors = {"x": X, "y": truth}, {}
    for solver in ("quad.prog", "cumulative"):
        model = gb.gamboost(f'y ~ bmono(x, type = "{solver}")', data, mstop=1000)
        errors[solver] = np.mean((model.fitted() - truth) ** 2)
        assert np.diff(model.predict(aggregate="cumsum"), axis=0).min() > -1e-8
    assert errors["cumulative"] < errors["quad.prog"] / 20


@pytest.mark.parametrize("solver", ["quad.prog", "cumulative"])
@pytest.mark.parametrize("knots", ["20", "c(0.05, 0.1, 0.2, 0.7, 0.75)"])
def test_several_constraints_at_once(solver, knots):
    term = f'bmono(x, constraint = c("increasing", "concave"), type = "{solver}", knots = {knots})'
    curve = effect(term, np.sin(9 * X) + 3 * X)["effect"]
    assert np.ptp(curve) > 1
    assert np.diff(curve).min() > -1e-8
    assert np.diff(curve, 2).max() < 1e-8


def test_constraints_for_each_margin():
    z = np.random.default_rng(0).uniform(size=300)
    term = 'bmono(x, z, constraint = [["increasing", "convex"], "decreasing"], knots = 4, df = 8)'
    surface = (
        effect(term, np.sin(7 * X) + 3 * X - np.sin(6 * z) - 3 * z, 40, z=z)["effect"]
        .to_numpy()
        .reshape(100, 100)
    )
    assert min(np.ptp(surface, axis=0).min(), np.ptp(surface, axis=1).max()) > 0.5
    assert (
        min(
            np.diff(surface, 1, 0).min(),
            np.diff(surface, 2, 0).min(),
            -np.diff(surface, 1, 1).max(),
        )
        > -1e-8
    )


@pytest.mark.parametrize("solver", ["quad.prog", "cumulative"])
def test_a_constraint_within_part_of_the_range(solver):
    table = effect(
        f'bmono(x, within = c(0, 0.4), df = 8, type = "{solver}")', np.cos(4 * np.pi * X)
    )
    slopes = table["effect"].diff()
    assert slopes[table["x"] <= 0.4].min() > -1e-8
    assert slopes[table["x"] > 0.55].min() < -0.05


@pytest.mark.parametrize("solver", ["quad.prog", "cumulative", "iterative"])
@pytest.mark.parametrize(("shape", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_boundary_constraints_flatten_the_ends(solver, shape, sign):
    options = f'constraint = "{shape}", type = "{solver}", boundary.constraints = TRUE'
    slopes = (
        sign
        * np.diff(effect(f"bmono(x, {options}, cons.arg = list(n = c(4, 0)))", sign * X)["effect"])
        * 99
    )
    assert abs(slopes[0]) < 0.01
    assert slopes[-1] > 0.8


def test_the_iterative_method_warns_if_it_breaks_the_constraint():
    with pytest.warns(gb.GamboostWarning, match="breaks the constraint"):
        gb.gamboost('y ~ bmono(x, type = "iterative", lambda2 = 1, niter = 50)', {"x": X, "y": -X})
    with quiet("breaks"), pytest.warns(gb.GamboostWarning, match="did not converge"):
        gb.gamboost('y ~ bmono(x, type = "iterative", niter = 1)', {"x": X, "y": -X})


@pytest.mark.parametrize("learner", ["bbs", "bmono"])
@pytest.mark.parametrize("ordered", [False, True])
def test_a_curve_for_every_level(learner, ordered):
    codes = np.arange(300) % 3
    g = pd.Categorical.from_codes(codes, list("abc"), ordered)
    table = effect(f'{learner}(x, by = g, by_levels = "all")', np.array([1, 2, -1])[codes] * X, g=g)
    rises = table.groupby("g", observed=True)["effect"].agg(lambda e: e.iloc[-1] - e.iloc[0])
    assert_allclose(rises, [1, 2, -1 if learner == "bbs" else 0], atol=1e-3)


def test_a_constraint_holds_in_each_level_of_by():
    codes = np.arange(300) % 4
    table = effect("bmono(x, by = g)", np.sin(5 * X + codes), g=np.array(list("abcd"))[codes])
    curves = table["effect"].to_numpy().reshape(4, 100)
    assert np.ptp(curves[0]) > 0.01
    assert np.diff(curves).min() > -1e-8


def test_a_cyclic_factor_has_no_first_level():
    days, y = np.arange(70) % 7, np.random.default_rng(0).normal(size=70)
    fits = [
        gb.gamboost(
            "y ~ bols(day, cyclic = TRUE, df = 3)",
            {"y": y, "day": pd.Categorical(days, np.roll(range(7), k), True)},
        )
        for k in (0, 3)
    ]
    assert_allclose(fits[0].fitted(), fits[1].fitted())
    assert fits[0].extract("penalty")[fits[0].terms[0]][0].tolist() == [2, -1, 0, 0, 0, 0, -1]


def test_a_factor_without_intercept_is_constrained_from_its_first_level():
    data = {"o": pd.Categorical(np.arange(30) % 3, ordered=True), "y": np.resize([0.0, -1, 1], 30)}
    model = gb.gamboost("y ~ bmono(o, intercept = FALSE)", data, mstop=300)
    assert_allclose(model.effect(0)["effect"], [-0.5, -0.5, 1], atol=1e-6)
    as_in_mboost = model.update(reproduce="mboost")
    assert_allclose(as_in_mboost.effect(0)["effect"], [0, 0, 1], atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('constraint = c("convex", "concave")', "contradict"),
        ('constraint = "rising"', "'increasing'"),
        ("within = c(5, 6)", "overlap"),
    ],
)
def test_impossible_constraints(options, message):
    with pytest.raises(gb.FormulaError, match=message):
        effect(f"bmono(x, {options})", X)
