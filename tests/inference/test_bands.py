"""Bands from the refit: against classical intervals, and against simulated truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from tables import FAMILIES, LEARNERS, LSS_FAMILIES, OBJECTS, quiet, simulated

import gamboost as gb
from gamboost.families.base import has_information

DATA = simulated(300)
LIKELIHOODS = [x for x in FAMILIES + LSS_FAMILIES if has_information(x[0])]
Z = stats.norm.ppf(0.975)


def widths(table):
    return (table["upper"] - table["lower"]).to_numpy()


def inverse_hessian(risk, at, step=1e-3):
    steps = step * np.eye(len(at))
    second = [
        [risk(at + a + b) - risk(at + a - b) - risk(at - a + b) + risk(at - a - b) for a in steps]
        for b in steps
    ]
    return np.linalg.pinv(np.array(second) / (4 * step**2), 1e-6)


@pytest.mark.parametrize("fit", [gb.glmboost, gb.gamboost])
def test_linear_terms_get_the_intervals_of_least_squares(fit):
    weights = np.arange(300) % 3
    formula = "y ~ x + h" if fit is gb.glmboost else "y ~ bols(x) + bols(h)"
    model = fit(formula, DATA.eval("y = y + h"), weights=weights, mstop=400)
    X = np.column_stack([np.ones(300), DATA["x"], DATA["h"]])
    inverse, y = np.linalg.inv(X.T * weights @ X), (DATA["y"] + DATA["h"]).to_numpy()
    f, df = X @ inverse @ X.T @ (weights * y), np.count_nonzero(weights) - 3  # as in R's lm
    errors = np.sqrt(weights @ (y - f) ** 2 / df * np.einsum("ij,jk,ik->i", X, inverse, X))
    found = model.predict(DATA, bands=0.9)
    assert_allclose(found[["lower", "upper"]].T, stats.t(df, f, errors).interval(0.9), atol=1e-6)
    assert_allclose(found[["fit", "boosted"]].T, [f, model.fitted()])


@pytest.mark.parametrize(("family", "response"), LIKELIHOODS, ids=str)
def test_a_slope_gets_walds_interval_under_every_likelihood(family, response):
    """The reference minimises the risk over all parameters, and differentiates it numerically."""
    several = hasattr(family, "parameters")
    formula = f"{response} ~ bols(x)"
    formula = (
        {name: "~ 1" if k else formula for k, name in enumerate(family.parameters)}
        if several
        else formula
    )
    with quiet():
        fit = gb.gamboostLSS if several else gb.gamboost
        model = fit(
            formula,
            DATA,
            family,
            mstop=150,
            descent="fisher",
        )
    loss, x = model._trained().loss(model._fit.path.end, True), DATA["x"].to_numpy()
    f, x = np.reshape(loss.f, (-1, 300)), x - x.mean()
    sloped = 1 if several else len(f)
    constants = 0 if isinstance(family, gb.CoxPH | gb.PropOdds) else len(f)
    nuisance = 0 if isinstance(family, gb.RCG) else len(loss.nuisance)  # whose ρ is on its bound

    def risk(theta):
        moved = f.copy()
        moved[:sloped] += np.outer(theta[:sloped], x)
        moved[:constants] += theta[sloped : sloped + constants, None]
        others = loss.nuisance + (theta[-nuisance:] if nuisance else 0)
        value = loss.at(tuple(moved.reshape(len(loss.f), -1)), others).risk
        return 150 * np.log(value) if isinstance(family, gb.Gaussian) else value

    with np.errstate(all="ignore"):
        size = sloped + constants + nuisance
        near = {"initial_simplex": 0.01 * np.eye(size + 1, size), "fatol": 1e-5, "xatol": 1}
        best = optimize.minimize(risk, np.zeros(size), method="Nelder-Mead", options=near).x
    error = np.sqrt(inverse_hessian(risk, best)[0, 0]) * x.max()
    end = model.effect("x", bands=0.95, parameter=model.parameters[0]).iloc[99]
    assert (end["upper"] - end["lower"]) / 2 == pytest.approx(Z * error, rel=0.06)
    centre = end["boosted"] + best[0] * x.max()
    assert (end["upper"] + end["lower"]) / 2 == pytest.approx(centre, abs=0.15 * error)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_has_a_narrow_band_around_its_effect(learner):
    with quiet("iterative"):
        model = gb.gamboost(f"y ~ {learner} + bols(v)", DATA, mstop=30, objects=OBJECTS)
    for scale in "link", "response":
        table = model.effect(len(model.terms) - 2, type=scale, bands=0.95)
        assert table["effect"].between(table["lower"], table["upper"]).all()
        assert 0 < widths(table).mean() < 1


def test_bands_cover_a_gentle_bend_that_was_not_selected():
    covered = []
    for seed in range(20):
        x, z, noise = np.random.default_rng(seed).uniform(size=(3, 300))
        y = np.sin(6 * x) + 0.2 * np.cos(4 * z) + stats.norm.ppf(noise)
        model = gb.gamboost("y ~ x + z", {"x": x, "z": z, "y": y}, mstop=5)
        for name, values, f in (
            ("x", x, lambda t: np.sin(6 * t)),
            ("z", z, lambda t: 0.2 * np.cos(4 * t)),
        ):
            table = model.effect(name, bands=0.95)
            truth = f(table[name]) - f(values).mean()
            covered.append(truth.between(table["lower"], table["upper"]).mean())
    assert min(np.mean(covered[::2]), np.mean(covered[1::2])) > 0.9


def test_a_monotone_curve_has_monotone_ends():
    model = gb.gamboost('yes ~ bmono(x) + bmono(z, constraint = "decreasing")', DATA, gb.Binomial())
    for scale in "link", "response":
        for name, sign in ("x", 1), ("z", -1):
            ends = model.effect(name, type=scale, bands=0.95)[["lower", "upper"]]
            assert (sign * np.diff(ends, axis=0) >= -1e-12).all()


def test_terms_that_share_a_line_have_bands_but_twin_columns_do_not():
    model = gb.gamboost("y ~ bols(x) + bbs(x) + h + bbs(v, by = h)", DATA, mstop=300)
    for term in model.terms:
        assert widths(model.effect(term, bands=0.95)).max() < 2
    twins = gb.gamboost("y ~ bols(x) + bols(twin)", DATA.eval("twin = 2 * x"), mstop=1)
    assert widths(twins.effect(1 - int(twins.selected()[0]), bands=0.95)).max() > 100


def test_separated_classes_give_finite_bands():
    model = gb.gamboost("yes ~ bols(x) + g", DATA.eval("yes = x > 0.5"), gb.Binomial())
    assert np.isfinite(model.predict(bands=0.95)).all(axis=None)


@pytest.mark.parametrize("family", [gb.Multinomial(), gb.PropOdds()], ids=str)
def test_a_class_probability_has_the_interval_of_a_share(family):
    table = gb.glmboost("grade ~ 1", DATA, family, mstop=0).predict(
        DATA[:1], "response", bands=0.95
    )
    ends = 1 / (1 + 2 * np.exp(np.array([Z, -Z]) * np.sqrt(9 / 2 / 300)))
    assert_allclose(table[["lower", "upper"]].to_numpy().reshape(2, 3).T, [ends] * 3, atol=1e-3)


def test_predictions_keep_gaps_offsets_and_parameters():
    model = gb.gamboost("count ~ x + offset(log(time))", DATA, gb.Poisson())
    rows = pd.DataFrame({"x": [0.5, np.nan, 0.5], "time": [1, 1, 10]}, list("abc"))
    table = model.predict(rows, "response", bands=0.95)
    assert table.loc["b"].isna().all()
    assert_allclose(table.loc["c"], 10 * table.loc["a"])
    both = gb.gamboostLSS("y ~ x", DATA).predict(DATA[:2], "response", bands=0.95)
    assert (both["sigma", "lower"] < both["sigma", "upper"]).all()


def test_the_unit_of_the_response_and_the_order_of_calls_do_not_matter():
    first, second = (gb.gamboost(f"I({unit} * y) ~ x + z + v", DATA, mstop=9) for unit in (1, 1e6))
    second.effect("z", bands=0.5)
    second = pickle.loads(pickle.dumps(second))  # noqa: S301
    tables = [model.effect("x", bands=0.95) for model in (first, second)]
    assert_allclose(1e6 * widths(tables[0]), widths(tables[1]), rtol=1e-6)


def test_what_has_no_band_says_so():
    with pytest.raises(ValueError, match=r"Trees.*confint"):
        gb.blackboost("y ~ x", DATA).plot(bands=0.95)
    model = gb.gamboost("y ~ x", DATA)
    with pytest.raises(ValueError, match="bands"):
        model.effect("x", bands=95)
    with pytest.raises(ValueError, match="effect"):
        model.predict(which="x", bands=0.95)
    with pytest.raises(ValueError, match="goes with bands"):
        model.effect("x", simultaneous=True)
    with pytest.raises(ValueError, match=r"needs a likelihood.*confint"):
        gb.gamboost("yes ~ x", DATA, gb.AUC(), mstop=1).refit()


def test_a_correlated_term_that_was_not_selected_widens_a_band():
    data = DATA.eval("twin = x + (z - 0.5) / 3")
    alone, beside = (
        gb.glmboost(f"y ~ {terms}", data, mstop=1, nu=1) for terms in ("x", "x + twin")
    )
    assert list(beside.selected()) == [1]
    each = [widths(model.effect("x", bands=0.95)).max() for model in (alone, beside)]
    assert each[1] > 2.5 * each[0]
    assert widths(beside.effect("x", type="response", bands=0.95)).min() < 0.2
