"""Each compiled kernel against plain NumPy or SciPy. Those of the search are in test_search.py."""

import numpy as np
import pytest
from numba.core.caching import NullCache
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.optimize import brentq, nnls
from scipy.special import digamma, expit, gammaln, huber, log_softmax, ndtr
from scipy.stats import cauchy

from gamboost.engine import loss_kernels as losses
from gamboost.engine import nuisance_kernels
from gamboost.engine.nuisance import size_derivatives, spread_sums
from gamboost.engine.search.pack import SCORE, Scoring, move, read_scores
from gamboost.engine.search.packing import (
    can_pack,
    on_rows,
    pack_columns,
    pack_terms,
    values_per_row,
)
from gamboost.jit import compile, elementwise
from gamboost.jit.compile import add_multiple, called, kernel
from gamboost.linalg.banded import Systems, bandwidth
from gamboost.linalg.cone import Cone
from gamboost.linalg.penalties import Penalty, full
from gamboost.linalg.smoother import gain, with_df
from gamboost.linalg.splines import Spline
from gamboost.linalg.storage import Cubics, Grid, SparseRows, cross, spline_grams

MOVE, READ_SCORES = kernel(move), kernel(read_scores)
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
        "classes": Grid(
            SparseRows.dense(rng.normal(size=(SIZE // 3, 2))),
            SparseRows.indicators(np.arange(3), 3),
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
    MOVE(pack, term, zeta, 0.3, vector, out := np.empty(len(vector)))
    assert_allclose(out[:-1], vector[:-1] + 0.3 * z @ zeta, atol=1e-11)
    if not pack.dense:  # which the sweep scores itself
        READ_SCORES(pack, term, vector, vector.sum(), scores := np.empty(len(zeta)))
        assert_allclose(scores, vector[:-1] @ z, atol=1e-9)


@pytest.mark.parametrize("share", [None, 1, 0.6, 0.001])
def test_a_pack_of_terms_on_any_of_its_rows(share):
    rng = np.random.default_rng(3)
    kept = list(filter(can_pack, storages().values()))
    to_scores = [rng.normal(size=4 if s.width == 4 else (3, s.width)) for s in kept]
    to_scores[0][0, :9] = to_scores[0][1, 5:] = to_scores[0][2] = 0
    pack, rows = pack_terms(kept), np.flatnonzero(rng.uniform(size=SIZE) < (share or 1))
    pack = on_rows(pack, rows, SIZE, sum(map(values_per_row, kept))) if share else pack
    pack = pack.scored_by(Scoring.of(to_scores))
    for term, storage in enumerate(kept):
        assert_pack_acts_as(pack, term, dense(storage)[rows] @ full(to_scores[term]).T)


@pytest.mark.parametrize("name", [name for name in storages() if name != "grid"])
@pytest.mark.parametrize("count", [1, 50, 4000, SIZE])
def test_some_rows_of_a_pack_have_room_enough(name, count):
    storage, rows = storages()[name], np.random.default_rng(4).permutation(SIZE)[:count]
    part = on_rows(pack_terms([storage]), np.sort(rows), SIZE, values_per_row(storage))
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


def evaluated(loss, y, w, f, *constants):
    u = np.empty(len(f))
    return called(loss, np.array(y, float), w, f, np.array(constants, float), u), u


@pytest.mark.parametrize("loss", [losses.logistic, losses.binary])
@pytest.mark.parametrize("separated", [False, True])
def test_the_logistic_losses(loss, separated):
    f = np.append(np.linspace(-40, 40, 2001), [1e-300, -1e9, 1e9])
    y, w = np.resize([1.0, -1], len(f)), np.arange(len(f)) % 8.0
    f = y * (abs(f) + 15) if separated else f
    margins, columns = np.clip(-2 * y * f, -72, 72), np.array([y > 0, y < 0])
    columns, constants = y[None] if loss is losses.binary else columns, (0, 2, 72, 3, 128, 0)
    risk, gradient = evaluated(loss, columns, w, f, *constants)
    assert risk == pytest.approx(w @ np.logaddexp(0, margins), rel=1e-14, abs=0)
    assert_allclose(gradient, 3 * y * expit(margins), rtol=1e-13)
    each = [
        evaluated(loss, columns[:, [i]], w[1:2], f[[i]], *constants[:5], 1)[0] for i in range(2004)
    ]
    assert_allclose(each, np.logaddexp(0, margins), rtol=1e-12)


def test_the_logistic_loss_of_counts():
    rng = np.random.default_rng(8)
    (hits, misses), (w, f) = rng.poisson(3, (2, 99)), rng.normal(size=(2, 99))
    risk, gradient = evaluated(losses.logistic, [hits, misses], w, f, 5, 1, 36, 1)
    assert risk == pytest.approx(5 - w @ (hits * np.log(expit(f)) + misses * np.log(expit(-f))))
    assert_allclose(gradient, hits - (hits + misses) * expit(f), atol=1e-14)


@pytest.mark.parametrize("spread", [0, 1, 30, 2000])
def test_the_softmax_loss(spread):
    rng = np.random.default_rng(13)
    f, w, u = spread * rng.normal(size=(3, 99)), rng.uniform(size=99), np.empty((3, 99))
    hits = np.eye(4).take(rng.integers(0, 4, 99), axis=1)
    logs = log_softmax(np.vstack([f, 0 * w]), axis=0)
    risk = losses.softmax(hits[:3], w, f, u, np.zeros((2, 99)))
    assert risk == pytest.approx(-np.sum(w * hits * logs), rel=1e-13)
    assert_allclose(u, (hits - np.exp(logs))[:3], atol=1e-14)


def test_the_exponential_loss():
    f, (b, w) = np.linspace(-700, 700, 1001), np.random.default_rng(9).uniform(size=(2, 1001))
    assert_allclose(
        evaluated(losses.exponential, [1 + 0 * b, 0 * b], w, f, 0)[1], -np.exp(f), 1e-13
    )
    risk, gradient = evaluated(losses.exponential, [-1 + 0 * b, b], w, f / 100, 2)
    assert risk == pytest.approx(2 + w @ (np.exp(-f / 100) - b * f / 100), rel=1e-14)
    assert_allclose(gradient, b + np.exp(-f / 100), rtol=1e-14)
    assert evaluated(losses.exponential, [[1], [0]], w[:1], np.array([1e5]), 0)[0] == np.inf


def test_the_losses_of_residuals():
    (y, f), w = np.random.default_rng(10).integers(0, 5, (2, 99)) * 1.0, np.linspace(0, 2, 99)
    risk, gradient = evaluated(losses.squared, [y], w, f, 0, 0.3, 0.7, 2)
    assert risk == pytest.approx(w @ (np.where(y < f, 0.3, 0.7) * (y - f) ** 2))
    assert_allclose(gradient, np.where(y < f, 0.6, 1.4) * (y - f))
    risk, gradient = evaluated(losses.absolute, [y], w, f, 0, -0.3, 0.1, 0.7, 0, 0)
    assert risk == pytest.approx(w @ (np.where(y < f, 0.3, 0.7) * abs(y - f)))
    assert_allclose(gradient, np.select([y < f, y > f], [-0.3, 0.7], 0.1))
    _, in_units = evaluated(losses.absolute, [y], w, f, 0, -0.3, 0.1, 0.7, 2, 0.01)
    assert_allclose(in_units, gradient * 0.01 * (w @ np.minimum(abs(y - f), 2)))


@pytest.mark.parametrize("size", [1, 2, 99, 1000])
@pytest.mark.parametrize("guess", [0, 0.5, 0.67, 40])
@pytest.mark.parametrize("digits", [0, 9])
def test_hubers_loss_finds_the_median(size, guess, digits):
    y, w = np.random.default_rng(size).normal(size=size).round(digits), np.linspace(1, 2, size)
    risk, gradient = evaluated(nuisance_kernels.huber, [y], w, 0 * y, 0, guess, 1)
    assert risk == pytest.approx(w @ huber(np.median(abs(y)), y), rel=1e-13)
    assert_allclose(gradient, np.clip(y, -guess, guess))


@pytest.mark.parametrize("shape", [0.02, 0.3, 1, 15, 17, 400, 1e5])
@pytest.mark.parametrize("highest", [-np.inf, np.inf], ids=["keeps", "renews"])
def test_the_gamma_loss_finds_the_shape(shape, highest):
    rng = np.random.default_rng(3)
    f, w = rng.normal(size=500), rng.uniform(size=500)
    ratio = rng.gamma(shape, 1 / shape, 500)
    y, gap = ratio * np.exp(f), np.average(ratio - 1 - np.log(ratio), weights=w)
    best = brentq(lambda a: np.log(a) - digamma(a) - gap, 1e-3, 1e7, xtol=1e-15)
    a = min(best, 1000) if highest > 0 else 2
    constants = -w @ np.log(y), 2, highest, w.sum(), 1e-6, 1000
    risk, gradient = evaluated(nuisance_kernels.gamma, [y], w, f, *constants)
    assert risk == pytest.approx(w @ (gammaln(a) + a * (ratio - np.log(a * ratio))), rel=1e-10)
    assert_allclose(gradient, a * (ratio - 1), rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("link", ["probit", "cloglog", "cauchit", "log_binomial"])
def test_the_other_links(link):
    f, (hits, misses) = np.linspace(-50, 50, 4001), np.random.default_rng(12).poisson(2, (2, 4001))
    p, q, slope = ndtr(f), ndtr(-f), np.exp(-f * f / 2) / np.sqrt(2 * np.pi)
    if link == "cloglog":
        p, q, slope = -np.expm1(-np.exp(f)), np.exp(-np.exp(f)), np.exp(f - np.exp(f))
    if link == "cauchit":
        p, q, slope = cauchy.cdf(f), cauchy.sf(f), cauchy.pdf(f)
    if link == "log_binomial":
        p, q, slope = np.minimum(np.exp(f), 1 - np.finfo(float).eps), -np.expm1(f), np.exp(f)
    p, q, slope = np.maximum([p, q, slope], np.finfo(float).eps)
    risk, gradient = evaluated(getattr(losses, link), [hits, misses], 1 + 0 * f, f, 0)
    assert risk == pytest.approx(-hits @ np.log(p) - misses @ np.log(q), rel=1e-13)
    assert_allclose(gradient, slope * (hits / p - misses / q), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
@pytest.mark.parametrize("beyond", [1, 0, -1, 800, -800, 1e308, 1e-320, np.inf, np.nan])
def test_elementwise_functions(name, beyond):
    sizes = np.append(np.geomspace(1e-290, 0.999, 2000), np.linspace(0.001, 0.999, 1999))
    others = {"log": 1 / sizes, "log1p": -sizes}.get(name, -707 * sizes)
    x = np.array([np.append(707 * sizes, beyond), np.append(others, 1)]).T
    with np.errstate(all="ignore"):
        assert_allclose(getattr(elementwise, name)(x), getattr(np, name)(x), rtol=1e-13)


@pytest.mark.parametrize("hurdle", [False, True])
def test_the_derivatives_in_a_counts_size(hurdle):
    rng = np.random.default_rng(4)
    (y, mean), w = rng.poisson(3, (2, 99)) + 1.0, rng.uniform(size=99)

    def rows_risk(log_size):
        size = np.exp(log_size)
        cut = hurdle * np.log1p(-((1 + mean / size) ** -size))
        return w @ ((size + y) * np.log1p(mean / size) + y * log_size + cut)

    low, middle, high = map(rows_risk, np.log(2) + np.array([-1e-3, 0, 1e-3]))
    logs = np.log1p(mean / 2)
    slope, bend = size_derivatives(y, w, mean, logs, hurdle / np.expm1(2 * logs), 2.0)
    assert slope == pytest.approx((high - low) / 2e-3, rel=1e-6)
    assert slope + bend == pytest.approx((high - 2 * middle + low) / 1e-6, rel=1e-6)


@pytest.mark.parametrize("rho", [0.001, 0.5, 0.99])
def test_the_sums_over_spreads(rho):
    spread, w = np.linspace(0, 1, 999), np.random.default_rng(14).uniform(size=999)
    ratio = spread / (1 - rho * spread)
    expected = np.array([np.log1p(-rho * spread), ratio, ratio**2]) @ w
    assert_allclose(spread_sums(spread, w, rho), expected, rtol=1e-12)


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
    systems = Systems([Penalty(penalty, nullity)], [df], trace, width)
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


def test_long_compilation_is_announced_once(monkeypatch, caplog):
    monkeypatch.setattr(compile, "KernelCache", lambda *_: NullCache())
    for seconds, count in (-100, 0), (compile._PATIENCE, 1), (2 * compile._PATIENCE, 1):
        monkeypatch.setattr(compile._Announcing, "seconds", seconds)
        assert kernel(lambda x: x + 1)(1) == 2
        assert caplog.text.count("compiling") == count


def test_a_rows_place_changes_no_digit_of_its_spline():
    storage, (coef, start) = storages()["cubics"], np.random.default_rng(13).normal(size=(2, 20))
    storage.take(np.arange(20)).add(coef, together := start.copy())
    for i in range(20):
        storage.take([i]).add(coef, alone := start[[i]])
        assert alone[0] == together[i]
