"""Each compiled kernel against plain NumPy or SciPy. Those of the search are in test_search.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.optimize import nnls
from scipy.special import expit

from gamboost.engine.losses import half_logit
from gamboost.engine.pack import Pack, add_fit, read_scores
from gamboost.linalg.banded import lambda_for
from gamboost.linalg.cone import Cone
from gamboost.linalg.native import add_multiple
from gamboost.linalg.penalties import Penalty, full
from gamboost.linalg.smoother import gain, with_df
from gamboost.linalg.splines import Spline
from gamboost.linalg.storage import Cubics, Grid, Rows, cross

SIZE = 9000  # several of the pack's blocks


def storages():
    rng = np.random.default_rng(0)
    return {
        "cubics": Cubics(rng.integers(0, 5, SIZE).astype(np.uint8), rng.uniform(size=SIZE), 20),
        "rows": Rows(rng.integers(0, 7, (SIZE, 3)), rng.normal(size=(SIZE, 3)), 7),
        "indicators": Rows.indicators(rng.integers(-1, 4, SIZE), 4),
        "dense": Rows.dense(rng.normal(size=(SIZE, 2))),
        "grid": Grid(Rows.dense(rng.normal(size=(100, 3))), Rows.indicators(np.arange(90) % 4, 4)),
    }


def dense(storage):
    if isinstance(storage, Grid):
        return np.kron(dense(storage.second), dense(storage.first))
    matrix, rows = np.zeros((len(storage), storage.width)), np.arange(len(storage))[:, None]
    if isinstance(storage, Cubics):
        matrix[rows, 4 * storage.cells[:, None] + np.arange(4)] = storage.t[:, None] ** np.arange(4)
    else:
        np.add.at(matrix, (rows, storage.columns), storage.values)
    return matrix


@pytest.mark.parametrize("name", storages())
def test_a_storage_acts_as_its_matrix(name):
    rng, storage = np.random.default_rng(1), storages()[name]
    x, coef, w = dense(storage), rng.normal(size=storage.width), rng.uniform(size=SIZE)
    out = w.copy()
    storage.add(coef, out)
    assert_allclose(out, w + x @ coef, atol=1e-12)
    assert_allclose(storage.crossprod(w), w @ x, atol=1e-9)
    assert_allclose(full(storage.gram(w)), x.T * w @ x, atol=1e-9)
    assert_allclose(storage.to_sparse().toarray(), x, atol=1e-14)
    rows = np.array([3, 1, 8])
    taken = np.add.outer(100 * np.arange(90), rows).ravel() if name == "grid" else rows
    assert_allclose(dense(storage.take(rows)), x[taken])
    if not isinstance(storage, Grid):
        matrix = rng.normal(size=(storage.width, 3))
        assert_allclose(storage.rows().dot(matrix), x @ matrix, atol=1e-12)


@pytest.mark.parametrize("left", ["cubics", "rows"])
@pytest.mark.parametrize("right", ["cubics", "indicators"])
def test_cross_products(left, right):
    a, b, w = storages()[left], storages()[right], np.linspace(0, 2, SIZE)
    b = Cubics(b.cells[::-1].copy(), b.t[::-1].copy(), b.width) if right == "cubics" else b
    assert_allclose(cross(a, b, w), dense(a).T * w @ dense(b), atol=1e-9)


def assert_pack_acts_as(pack, term, z):
    rng = np.random.default_rng(2)
    vector, fit, out = rng.normal(size=len(z)), rng.normal(size=z.shape[1]), np.zeros(len(z))
    scores, start = np.zeros(pack.layout[-1, 2]), pack.layout[term, 2]
    read_scores(pack, term, vector, vector.sum(), scores)
    add_fit(pack, term, fit, out)
    assert_allclose(scores[start : start + z.shape[1]], vector @ z, atol=1e-9)
    assert_allclose(out, z @ fit, atol=1e-11)


def test_a_pack_of_terms():
    rng = np.random.default_rng(3)
    kept = [s for s in storages().values() if not isinstance(s, Grid)]
    to_scores = [rng.normal(size=4 if s.width == 4 else (3, s.width)) for s in kept]
    pack = Pack.of_terms(kept).scored_by(to_scores)
    for term, storage in enumerate(kept):
        assert_pack_acts_as(pack, term, dense(storage) @ full(to_scores[term]).T)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_pack_of_columns(form):
    rng = np.random.default_rng(4)
    x, (to_scores, means) = np.maximum(rng.normal(size=(3, 50)), 0), rng.normal(size=(2, 3))
    pack = Pack.of_columns(form(x), to_scores, means)
    for term in range(3):
        assert_pack_acts_as(pack, term, (to_scores[term] * (x[term] - means[term]))[:, None])


@pytest.mark.parametrize("degree", [0, 1, 2, 3, 5])
def test_b_splines_on_uneven_knots(degree):
    spline = Spline(np.array([-1, -0.9, 0, 0.2, 3, 4]), degree)
    x = np.append(np.random.default_rng(5).uniform(-1, 4, 300), spline.breaks)
    expected = BSpline.design_matrix(x, spline.mesh, degree).toarray()
    assert_allclose(dense(spline.rows(x)), expected, atol=1e-12)
    design = spline.design(x)
    assert_allclose(
        dense(design.storage) @ design.stored(np.eye(spline.width)), expected, atol=1e-12
    )


@pytest.mark.parametrize("rows", [5, 12, 30])
def test_the_warm_projection_on_a_cone(rows):
    rng = np.random.default_rng(rows)
    normals = rng.normal(size=(rows, 12)) + 0.5
    cone = Cone(normals)
    for z in rng.normal(size=(50, 12)):
        assert_allclose(cone.project(z), z + normals.T @ nnls(normals.T, -z)[0], atol=1e-9)


@pytest.mark.parametrize("trace", [False, True])
def test_lambda_gives_the_df(trace):
    x, penalty = np.random.default_rng(6).normal(size=(40, 9)), Penalty.of_differences(9, 2)
    lambda_ = with_df(x.T @ x, penalty, 3.5, trace).lambda_
    s = x @ np.linalg.solve(x.T @ x + lambda_ * penalty.matrix, x.T)
    assert np.trace(s if trace else 2 * s - s.T @ s) == pytest.approx(3.5, abs=1e-9)


def test_the_gain_and_a_move():
    z, zeta, s = np.random.default_rng(7).uniform(size=(3, 9))
    assert gain(z + 1, zeta, s) == pytest.approx(2 * zeta @ (z + 1) - s @ zeta**2)
    add_multiple(z, 0.3, zeta, s)
    assert_allclose(s, z + 0.3 * zeta)


def test_the_logistic_loss():
    f = np.append(np.linspace(-40, 40, 2001), [1e-300, -1e9, 1e9])
    y, w = np.resize([1.0, -1], len(f)), np.linspace(0, 2, len(f))
    margins = np.clip(-2 * y * f, -72, 72)
    moved, gradient = np.empty((2, len(f)))
    risk = half_logit(y, f / 2, 0.25, 2 * f, w, moved, gradient)
    assert risk == pytest.approx(w @ np.logaddexp(0, margins), rel=1e-14)
    assert_allclose(moved, f, rtol=1e-15)
    assert_allclose(gradient, 2 * y * expit(margins) / np.log(2), rtol=1e-13)
    losses = [half_logit(y[[i]], f[[i]], 0.0, f[[i]], *np.ones((3, 1))) for i in range(len(f))]
    assert_allclose(losses, np.logaddexp(0, margins), rtol=1e-13)


def test_a_splines_gram_matrix_from_its_powers():
    rng, storage = np.random.default_rng(1), storages()["cubics"]
    x, w, matrix = dense(storage), rng.uniform(size=SIZE), rng.normal(size=(20, 8))
    assert_allclose(storage.gram_times(w, matrix), x.T @ (w[:, None] * x) @ matrix)


def banded_system(distinct, unit=1.0):
    x = np.random.default_rng(0).choice(np.linspace(0, 1, distinct), 500)
    design = BSpline.design_matrix(x, np.linspace(-0.15, 1.15, 27), 3, True).toarray()
    differences = np.diff(np.eye(23), 2, axis=0)
    return unit * design.T @ design, differences.T @ differences


@pytest.mark.parametrize("trace", [False, True])
@pytest.mark.parametrize(("distinct", "df"), [(200, 4), (200, 2.3), (200, 20), (5, 4)])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_banded_system_gets_the_lambda_of_its_eigenvalues(trace, distinct, df, unit):
    gram, penalty = banded_system(distinct, unit)
    expected = with_df(gram, Penalty(penalty, 2), df, trace).lambda_
    assert lambda_for(gram, penalty, 2, df, trace, 30 * unit) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("distinct", "df"), [(4, 4), (3, 4), (1, 4), (200, 2), (200, 2 + 1e-9)])
def test_a_banded_system_at_the_limits_of_its_df_is_left_to_the_eigenvalues(distinct, df):
    assert lambda_for(*banded_system(distinct), 2, df, False, 30.0) is None
