"""Each compiled kernel against plain NumPy or SciPy. Those of the search are in test_search.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.optimize import nnls

from gamboost.engine.search.pack import SCORE, Scoring, read_scores, write_fit
from gamboost.engine.search.packing import (
    can_pack,
    on_rows,
    pack_columns,
    pack_terms,
    values_per_row,
)
from gamboost.jit.compile import add_multiple, called, kernel
from gamboost.linalg.banded import Systems, bandwidth
from gamboost.linalg.cone import Cone
from gamboost.linalg.penalties import Penalty, full
from gamboost.linalg.smoother import gain, with_df
from gamboost.linalg.splines import Spline
from gamboost.linalg.storage import Cubics, Grid, SparseRows, cross, spline_grams

WRITE_FIT, READ_SCORES = kernel(write_fit), kernel(read_scores)
SIZE = 9090  # several of the pack's blocks


def surface(x):
    first, second = (Spline(np.linspace(0, 1, 5), 3).rows(own) for own in x)
    return first.times(second)


def storages():
    rng = np.random.default_rng(0)
    return {
        "cubics": Cubics(rng.integers(0, 5, SIZE).astype(np.uint8), rng.uniform(size=SIZE), 20),
        "rows": SparseRows(rng.integers(0, 7, (SIZE, 3)), rng.normal(size=(SIZE, 3)), 7),
        "indicators": SparseRows.indicators(rng.integers(-1, 4, SIZE), 4),
        "dense": SparseRows.dense(rng.normal(size=(SIZE, 2))),
        "grid": Grid(
            SparseRows.dense(rng.normal(size=(101, 3))), SparseRows.indicators(np.arange(90) % 4, 4)
        ),
        "intercept": SparseRows.dense(np.ones((SIZE, 1))).beside(
            SparseRows.indicators(rng.integers(-1, 2, SIZE), 2)
        ),
        "surface": surface(rng.uniform(size=(2, SIZE))).times(
            SparseRows.dense(rng.integers(0, 2, (SIZE, 1)))
        ),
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
    taken = rows
    if isinstance(storage, Grid):
        taken = np.add.outer(np.arange(0, SIZE, len(storage.first)), rows).ravel()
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
    vector, zeta = np.append(rng.normal(size=len(z)), 0), rng.normal(size=z.shape[1])
    assert np.diff(pack.layout[:, SCORE])[term] == len(zeta)
    WRITE_FIT(pack, term, zeta, out := np.empty(len(vector)))
    assert_allclose(out[:-1], z @ zeta, atol=1e-11)
    if not pack.dense:  # which the sweep scores itself
        READ_SCORES(pack, term, vector, vector.sum(), scores := np.empty(len(zeta)))
        assert_allclose(scores, vector[:-1] @ z, atol=1e-9)


@pytest.mark.parametrize("share", [None, 1, 0.6, 0.001])
def test_a_pack_of_terms_on_any_of_its_rows(share):
    rng = np.random.default_rng(3)
    kept = list(filter(can_pack, storages().values()))
    to_scores = [rng.normal(size=4 if s.width == 4 else (3, s.width)) for s in kept]
    to_scores[0][0, :9] = to_scores[0][1, 5:] = to_scores[0][2] = 0
    pack, rows = pack_terms(kept, SIZE, 1), np.flatnonzero(rng.uniform(size=SIZE) < (share or 1))
    pack = on_rows(pack, rows, sum(map(values_per_row, kept))) if share else pack
    pack = pack.scored_by(Scoring.of(to_scores, [1] * len(kept)))
    for term, storage in enumerate(kept):
        assert_pack_acts_as(pack, term, dense(storage)[rows] @ full(to_scores[term]).T)


def test_a_pack_holds_the_entries_of_all_classes_once():
    rng, kept = np.random.default_rng(3), list(filter(can_pack, storages().values()))
    rows = np.flatnonzero(rng.uniform(size=SIZE) < 0.1)
    pack = on_rows(pack_terms(kept, SIZE, 3), rows, sum(map(values_per_row, kept)))
    for copies in 1, 3:
        to_scores = [rng.normal(size=(2, 3 // copies * s.width)) for s in kept]
        scored = pack.scored_by(Scoring.of(to_scores, [copies] * len(kept)))
        for term, storage in enumerate(kept):
            whole = np.kron(np.eye(copies), to_scores[term])
            assert_pack_acts_as(scored, term, np.kron(np.eye(3), dense(storage)[rows]) @ whole.T)


@pytest.mark.parametrize("name", [name for name in storages() if name != "grid"])
@pytest.mark.parametrize("count", [1, 50, 4000, SIZE])
def test_some_rows_of_a_pack_have_room_enough(name, count):
    storage, rows = storages()[name], np.random.default_rng(4).permutation(SIZE)[:count]
    part = on_rows(pack_terms([storage], SIZE, 1), np.sort(rows), values_per_row(storage))
    _, entries, values = part.layout[-1, :SCORE]
    assert entries < part.rows.size  # `select` writes one entry ahead
    assert values + 16 <= part.values.size


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_pack_of_columns(form):
    rng = np.random.default_rng(4)
    x, (to_scores, means) = np.maximum(rng.normal(size=(3, 50)), 0), rng.normal(size=(2, 3))
    x[1], means = 0, means * (form is not np.asarray)
    pack = pack_columns(form(x), to_scores, means)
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


def test_splines_gram_matrices_from_their_powers():
    rng, first = np.random.default_rng(1), storages()["cubics"]
    both = first, Cubics(first.cells[::-1].copy(), first.t**2, 20)
    w, matrix = rng.uniform(size=SIZE), rng.normal(size=(20, 8))
    grams = spline_grams(
        np.array([x.cells for x in both]), np.array([x.t for x in both]), w, matrix
    )
    assert_allclose(grams, [x.T * w @ x for x in (dense(own) @ matrix for own in both)])


def banded(gram, penalty, nullity, df, trace=False):
    """λ, and a function that solves the system."""
    width = max(bandwidth(abs(gram) + abs(penalty)), 4)
    systems = Systems([Penalty(penalty, nullity)], [df], trace, width, 1)
    (lambda_,), (work,) = systems.solved(gram[None], np.zeros(1))
    return lambda_, lambda b, beta: called(systems.solver, work, b, beta)


@pytest.mark.parametrize("shape", ["curve", "surface"])
def test_a_banded_system_is_solved(shape):
    rng, (gram, penalty), nullity = np.random.default_rng(11), banded_system(200), 2
    if shape == "surface":
        gram, margin = (
            surface(rng.uniform(size=(2, 300))).gram(np.ones(300)),
            Penalty.of_differences(7, 2),
        )
        penalty, nullity = margin.times(margin).matrix, 4
        assert_allclose(
            penalty, np.kron(margin.matrix, np.eye(7)) + np.kron(np.eye(7), margin.matrix)
        )
    lambda_, solve = banded(gram, penalty, nullity, 6)
    assert lambda_ == pytest.approx(with_df(gram, Penalty(penalty, nullity), 6).lambda_, rel=1e-9)
    for b in rng.normal(size=(2, len(gram))):
        form = solve(b, beta := np.empty(len(b)))
        assert_allclose(beta, np.linalg.solve(gram + lambda_ * penalty, b), atol=1e-12)
        assert form == pytest.approx(beta @ gram @ beta, rel=1e-12)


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
    assert banded(gram, penalty, 2, df, trace)[0] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("distinct", "df"), [(4, 4), (3, 4), (1, 4), (200, 2), (200, 2 + 1e-9)])
def test_a_banded_system_at_the_limits_of_its_df_is_left_to_the_eigenvalues(distinct, df):
    assert np.isnan(banded(*banded_system(distinct), 2, df)[0])


def test_a_rows_place_changes_no_digit_of_its_spline():
    storage, (coef, start) = storages()["cubics"], np.random.default_rng(13).normal(size=(2, 20))
    storage.take(np.arange(20)).add(coef, together := start.copy())
    for i in range(20):
        storage.take([i]).add(coef, alone := start[[i]])
        assert alone[0] == together[i]
