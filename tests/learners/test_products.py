"""Terms in several variables: constraints inside operators, margins, radial and varying effects."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from tables import quiet, simulated

import gamboost as gb

MONOTONE = "bmono(x, knots = 5)"
SPACE = "bspatial(z, v, knots = 1, df = 5)"


def wavy():
    """The curve in x falls where z is small, and in one group."""
    return simulated(400).eval("y = y + 2 * sin(7 * x) * (z - 0.6) - 4 * x * (g == 'c')")


def curves(model, data):
    """Along x, for rows that hold every extreme of the other variables."""
    ends = product(*([data[name].min(), data[name].max()] for name in "zv"), "abcd")
    rows = pd.concat([pd.DataFrame(ends, columns=list("zvg")), data[["z", "v", "g"]].head(30)])
    grid = rows.merge(pd.DataFrame({"x": np.linspace(*data["x"].agg(["min", "max"]), 40)}), "cross")
    return model.predict(grid).to_numpy().reshape(len(rows), 40)


@pytest.mark.parametrize(
    "term",
    [
        f"{MONOTONE} %X% {SPACE}",
        f"{SPACE} %X% {MONOTONE}",
        f"{MONOTONE} %X% bols(g)",
        f'{MONOTONE} %X% bols(g, contrasts.arg = "contr.sum", df = 3)',
        f"brandom(g, df = 3) %X% {MONOTONE}",
        f"{MONOTONE} %X% bols(z, v)",
        f"{MONOTONE} %X% bols(z) %X% bols(g, df = 3)",
        f'{MONOTONE} %X% bmono(z, knots = 2, constraint = "concave")',
        f"bols(g) %+% ({MONOTONE} %X% bbs(z, knots = 2))",
        'bmono(x, knots = 5, type = "cumulative") %X% bbs(z, knots = 2)',
    ],
)
def test_a_constraint_holds_inside_a_product(term):
    data = wavy()
    slopes = np.diff(curves(gb.gamboost(f"y ~ {term}", data, mstop=40), data))
    assert slopes.min() > -1e-9 and np.ptp(slopes.sum(axis=1)) > 0.1  # and the curves differ
    free = term.replace(MONOTONE, "bbs(x, knots = 5, df = 9)").replace(', type = "cumulative"', "")
    with quiet():
        free = gb.gamboost(f"y ~ {free.replace('bmono(x', 'bbs(x')}", data, mstop=40)
    assert np.diff(curves(free, data)).min() < -0.01


def test_a_product_is_the_constrained_surface():
    surface = 'bmono(x, z, knots = 3, df = 9, constraint = list("increasing", "none"))'
    terms = surface, "bmono(x, knots = 3, df = 3) %X% bbs(z, knots = 3, df = 3)"
    assert_allclose(*(gb.gamboost(f"y ~ {term}", wavy()).fitted() for term in terms), atol=1e-8)


def test_a_constraint_holds_on_a_grid_and_for_each_class():
    x, z = np.linspace(0, 1, 20), np.linspace(0, 1, 7)
    grid = {"x": x, "z": z, "y": np.outer(z - 0.4, np.sin(5 * x)).ravel()}
    model = gb.gamboost(f"y ~ {MONOTONE} %O% bbs(z, knots = 2)", grid)
    assert -1e-9 < np.diff(model.fitted().to_numpy().reshape(7, 20)).min() < model.fitted().std()
    data = wavy().sort_values("x")
    model = gb.gamboost(f"g ~ {MONOTONE} %O% bols(class)", data, gb.Multinomial())
    assert model.fitted().diff().min(axis=None) > -1e-9 and model.risk()[-1] < model.risk()[0]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("brad(z, v, knots = 5)", "cannot be held"),
        ("bols(I(z - 0.5), intercept = FALSE)", "changes its sign"),
        ('bmono(z, type = "quad.prog")', "same type"),
    ],
)
def test_a_constraint_is_never_lost_in_silence(other, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(f"y ~ {MONOTONE} %X% {other}", simulated())


def test_a_lambda_for_each_margin_is_the_product_of_two_splines():
    terms = [
        "bspatial(x, z, knots = 4, lambda = list(z = 50, x = 0.1))",
        "bbs(x, knots = 4, lambda = 0.1) %X% bbs(z, knots = 4, lambda = 50)",
    ]
    assert_allclose(*(gb.gamboost(f"y ~ {term}", wavy()).fitted() for term in terms))


@pytest.mark.parametrize(("knots", "df"), [("6", (6, 2)), ("list(x = 12, z = 4)", (3, 5))])
def test_each_margin_of_a_surface_gets_about_its_df(knots, df):
    x, z = np.mgrid[:20, :15].reshape(2, -1)
    term = f"bspatial(x, z, knots = {knots}, df = c{df})"

    def smoothed(y):
        data = {"x": x, "z": z, "y": 1.0 * y}
        return gb.gamboost(f"y ~ {term}", data, gb.Gaussian(), mstop=1, nu=1, offset=0)

    for values, wanted in zip((x, z), df, strict=True):
        with quiet():  # on the functions of one variable, the surface is that margin's smoother
            s = np.array(
                [smoothed(values == k).fitted().groupby(values).mean() for k in set(values)]
            )
        assert 2 * s.trace() - (s**2).sum() == pytest.approx(wanted, rel=0.15)
    with quiet():
        assert smoothed(x).summary().to_frame()["df"].item() == pytest.approx(df[0] * df[1])


@pytest.mark.parametrize(
    ("df", "message"), [("c(1, 5)", "df = 1 for 'x' is below 2"), ("list(x = 3)", "df must be")]
)
def test_a_margins_df_is_checked(df, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(f"y ~ bspatial(x, z, df = {df})", simulated())


def test_a_varying_coefficient_is_decomposed():
    data = (
        simulated(600)
        .eval("u = 2 * v - 1")
        .eval("y = 0.1 * y + u * (1 + 2 * x + 9 * (z - 0.5)**2)")
    )
    model = gb.gamboost("y ~ bdecomp(x, by = u) + bdecomp(z, by = u)", data, mstop=600, nu=0.5)
    assert model.model_choice()["choice"][["x, u", "z, u"]].tolist() == ["linear", "smooth"]
    assert_allclose(model.extract("df"), 1)
    table = model.effect(model.terms[1:4])
    assert_allclose(np.polyfit(table["x"], table["effect"], 1), [2, 1.75], atol=0.1)
    constant, linear, smooth = model.extract("design", model.terms[1:4]).values()
    assert_allclose(np.c_[constant, linear].T @ smooth, 0, atol=1e-8)
    assert len(model.plot().axes) == 2


def test_radial_knots_are_spread_whatever_the_order_of_the_rows():
    data = simulated(300)
    model, other = (gb.gamboost("y ~ brad(x, z, v, knots = 30)", d) for d in (data, data[::-1]))
    assert_allclose(model.predict(data), other.predict(data), atol=1e-9)
    encoder = model._structure.terms[0].encoder
    assert pdist(encoder.knots).min() > 0.25
    assert encoder.theta == pytest.approx(pdist(data[["x", "z", "v"]]).max() / 9.2334, rel=1e-5)
    assert len(gb.gamboost("y ~ brad(round(x, 1))", data).coef()["brad(round(x, 1))"]) == 11


@pytest.mark.parametrize("hours", [7, 12])
def test_a_margin_gives_its_value_to_each_cell_of_a_grid(hours):
    rng = np.random.default_rng(1)
    data = {
        "dose": rng.uniform(size=12),
        "hour": np.linspace(0, 1, hours),
        "id": np.arange(12) // 2,
    }
    data["y"] = rng.normal(size=12 * hours)
    model = gb.gamboost("y ~ bols(dose) %O% bbs(hour, knots = 3)", data, mstop=2)

    def folds(**keywords):
        return np.asarray(gb.cv(model, "kfold", 3, seed=1, **keywords))

    dose, hour = np.tile(data["dose"], hours), data["hour"].repeat(12)
    assert_allclose(folds(groups="dose"), folds(groups=dose))
    assert_allclose(folds(strata="hour"), folds(strata=hour))
    if hours == 12:
        with pytest.raises(ValueError, match="length of 2 of the grid's margins"):
            folds(groups="id")
    else:
        assert_allclose(folds(groups="id"), folds(groups=np.tile(data["id"], hours)))
