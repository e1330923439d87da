"""The fast search against the algorithm as it is written in the books."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls
from tables import LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb
from gamboost.engine.search.gram_updates import GramUpdates


def as_reported(basis):
    if basis.constraint is None or basis.to_user_units is None:
        return basis.constraint
    matrix = basis.constraint.matrix @ np.linalg.inv(basis.to_user_units)
    return replace(basis.constraint, matrix=matrix)


def dense_boosting(model, gradient):
    """Every term is solved densely in every iteration, and the least RSS wins."""
    weights = model.weights.to_numpy()
    designs, penalties = model.extract("design").values(), model.extract("penalty").values()
    systems = [
        x.T @ (weights[:, None] * x) + lambda_ * k
        for x, k, lambda_ in zip(designs, penalties, model.extract("lambda"), strict=True)
    ]
    constraints = list(map(as_reported, model._structure.terms))
    balance = model.summary().to_frame().get("balance", 1)
    f, totals = np.full(len(weights), model.offset), [np.zeros(len(a)) for a in systems]
    selected = []
    for _ in range(model.mstop):
        u = gradient(f)
        fits = [
            dense_fit(a, x.T @ (weights * u), constraint, total / model.nu)
            for x, a, constraint, total in zip(designs, systems, constraints, totals, strict=True)
        ]
        fitted = [x @ fit for x, fit in zip(designs, fits, strict=True)]
        gains = np.asarray(balance) * [weights @ (values * (2 * u - values)) for values in fitted]
        best = int(np.argmax(gains >= (1 - 1e-10) * gains.max()))
        selected.append(best)
        f += model.nu * fitted[best]
        totals[best] += model.nu * fits[best]
    return selected, f


def dense_fit(system, b, constraint, so_far):
    if constraint is None:
        return np.linalg.lstsq(system, b)[0]  # the parts of a sum may share their constant
    free, c = np.linalg.solve(system, b), constraint.matrix
    if constraint.method == "iterative":
        violated = np.zeros(len(c), bool)
        for _ in range(constraint.niter):
            fit = np.linalg.solve(system + constraint.lambda2 * c[violated].T @ c[violated], b)
            violated = c @ fit <= 0
        return fit
    shift = so_far if constraint.method == "cumulative" else 0
    root = np.linalg.cholesky(system)
    multipliers, _ = nnls(np.linalg.solve(root, c.T), -root.T @ (free + shift), maxiter=10_000)
    return free + np.linalg.solve(system, c.T @ multipliers)


def gradient_of(family, data):
    if family == gb.Gaussian():
        return "y", lambda f: data["y"].to_numpy() - f
    signs = 2.0 * data["yes"].to_numpy() - 1
    return "yes", lambda f: 4 * signs / (1 + np.exp(signs * f)) / np.log(2)


@pytest.mark.parametrize("family", [gb.Gaussian(), gb.Binomial()], ids=str)
@pytest.mark.parametrize("by_gram", [False, True])
@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(LEARNERS), min_size=2, max_size=7, unique=True),
    st.integers(0, 10**6),
    st.sampled_from([0.1, 0.6]),
    st.sampled_from([False, False, False, True]),
)
def test_random_models_take_the_dense_path(family, by_gram, terms, seed, nu, balance):
    data = simulated(150, seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(data)).astype(float)
    response, gradient = gradient_of(family, data)
    formula = f"{response} ~ bbs(v) + {' + '.join(terms)}"
    with quiet("constrain|converge"), mock.patch.object(GramUpdates, "pays", return_value=by_gram):
        model = gb.gamboost(
            formula,
            data,
            family,
            mstop=40,
            nu=nu,
            weights=weights,
            objects=OBJECTS,
            balance=balance,
        )
    selected, f = dense_boosting(model, gradient)
    assert_array_equal(model.selected(), selected)
    assert_allclose(model.fitted(), f, atol=1e-6)


@pytest.mark.parametrize("solver", ["quad.prog", "cumulative"])
@pytest.mark.parametrize("by_gram", [False, True])
@pytest.mark.parametrize("size", [120, 9000])
def test_both_ways_to_boost_squared_error_take_the_dense_path(monkeypatch, solver, by_gram, size):
    monkeypatch.setattr(GramUpdates, "pays", lambda *_: by_gram)
    data, weights = simulated(size), np.arange(size) % 3.0
    formula = (
        f'y ~ bmono(x, type = "{solver}") + bbs(v) + bols(o) + brandom(g, df = 2) + bbs(z, by = h)'
    )
    model = gb.gamboost(formula, data, mstop=150, nu=0.3, weights=weights)
    selected, f = dense_boosting(model, gradient_of(gb.Gaussian(), data)[1])
    assert_array_equal(model.selected(), selected)
    assert_allclose(model.risk()[-1], model.weights @ (data["y"] - f) ** 2, rtol=1e-9)


def test_gram_updates_take_the_dense_path_across_a_renewal_of_the_curvature(monkeypatch):
    monkeypatch.setattr(GramUpdates, "pays", lambda *_: True)
    data, weights = simulated(600), np.arange(600) % 3.0
    formula = "yes ~ bmono(x) + bbs(v) + bbs(z) + bols(o) + bols(g)"
    model = gb.gamboost(formula, data, gb.Binomial(), mstop=300, weights=weights)
    selected, _ = dense_boosting(model, gradient_of(gb.Binomial(), data)[1])
    assert_array_equal(model.selected(), selected)


def test_a_tiny_risk_keeps_its_digits(monkeypatch):
    monkeypatch.setattr(GramUpdates, "pays", lambda *_: True)
    data = simulated(2000).eval("y = 2 * x - z")
    model = gb.gamboost("y ~ bols(x) + bols(z)", data, mstop=400)
    assert model.risk()[-1] < 1e-15 * model.risk()[0]
    assert_allclose(model.risk()[-1], (model.residuals() ** 2).sum(), rtol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_many_columns_take_the_dense_path(form):
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, (60, 3000)) * (rng.uniform(size=(60, 3000)) < 0.5)
    y, centred = x[:, :3].sum(axis=1) + rng.normal(size=60), x - x.mean(axis=0)
    model, u, selected = gb.glmboost(form(x), y, mstop=600), y - y.mean(), []
    squares = (centred**2).sum(axis=0)
    for _ in range(600):
        selected.append(j := np.argmax((u @ centred) ** 2 / squares))
        u = u - 0.1 * centred[:, j] * (u @ centred[:, j]) / squares[j]
    assert_array_equal(model.selected(), selected)


def test_of_tied_terms_the_first_wins():
    data = simulated().eval("twin = 3 * x + 1")
    for family, response in [(gb.Gaussian(), "y"), (gb.Binomial(), "yes")]:
        assert not gb.gamboost(f"{response} ~ bbs(x) + bbs(twin)", data, family).selected().any()
        assert not gb.gamboost(f"{response} ~ bbs(twin) + bbs(x)", data, family).selected().any()
