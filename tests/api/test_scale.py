"""Sizes at which a careless matrix would not fit. These tests bound memory, never time."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import lapack
from sklearn.model_selection import LeaveOneOut
from tables import SURVIVAL, quiet, simulated

import gamboost as gb
from gamboost.boosting.problem import Problem
from gamboost.results import as_text
from gamboost.sklearn import GAMBoostRegressor


@contextmanager
def at_most(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def warm(formula, family=None):
    """Compilation has its own appetite."""
    with quiet():
        gb.gamboost(formula, simulated(), family, mstop=3).predict(simulated())


@pytest.mark.parametrize("levels", [4000, 20_000])
def test_a_random_effect_with_many_levels(levels):
    warm("y ~ brandom(g, df = 2)")
    rng = np.random.default_rng(0)
    g, truth = np.arange(200_000) % levels, rng.normal(size=levels)
    data = {"g": g, "y": truth[g] + rng.normal(size=200_000)}
    with at_most(120):
        model = gb.gamboost(f"y ~ brandom(g, df = {levels / 4})", data, mstop=20)
        assert np.corrcoef(model.effect("g")["effect"], truth)[0, 1] > 0.9


@pytest.mark.parametrize(
    "term",
    ["bspatial(x, z)", "bspatial(x, z, center = TRUE)", "bbs(x, center = TRUE, knots = 200)"],
)
def test_wide_bases_stay_sparse(term):
    warm(f"yes ~ {term}", gb.Binomial())
    data = simulated(100_000)
    with at_most(140):
        model = gb.gamboost(f"yes ~ {term}", data, gb.Binomial(), mstop=3)
    with at_most(35):
        assert np.isfinite(model.predict(data)).all()


@pytest.mark.parametrize(
    ("response", "family", "size"),
    [
        (SURVIVAL, gb.CoxPH(), 50_000),
        (SURVIVAL, gb.Gehan(), 50_000),
        ("yes", gb.AUC(), 50_000),
        (SURVIVAL, gb.Cindex(), 4000),
    ],
    ids=str,
)
def test_no_loss_holds_all_pairs(response, family, size):
    warm(f"{response} ~ x", family)
    data = simulated(size)
    with at_most(30):
        risk = gb.gamboost(f"{response} ~ x", data, family, mstop=2).risk()
    assert risk[-1] < risk[0]


def test_a_grid_never_forms_its_kronecker_product():
    formula = "y ~ bbs(x, knots = 8) %O% bbs(z, knots = 8)"
    few, many = (
        {"x": x, "z": x, "y": np.add.outer(x, x**2).ravel()}
        for x in (np.linspace(0, 1, 30), np.linspace(0, 1, 700))
    )
    gb.gamboost(formula, few, mstop=10)  # compiles
    with at_most(90):  # even a sparse product would take 94 MB
        risk = gb.gamboost(formula, many, mstop=10).risk()
    assert risk[-1] < risk[0] / 5


def test_the_aic_needs_no_matrix_of_rows_by_rows():
    data = simulated(30_000)
    model = gb.gamboost("y ~ x + g", data, mstop=30)
    with at_most(60), quiet("last iteration"):
        assert model.aic(extend=False).df == pytest.approx(model.hatvalues().sum())


def test_folds_take_no_memory_of_their_own():
    model = gb.gamboost("y ~ x + v", simulated(30_000), mstop=3)
    folds = gb.cv(model, B=60, seed=1)
    with quiet("end of the grid"):
        model.cvrisk(gb.cv(model, B=1), extend=False, n_jobs=1)
        with at_most(8):  # the folds take 14 MB
            assert model.cvrisk(folds, extend=False, n_jobs=1).risk.shape == (60, 4)


def test_a_hundred_thousand_sparse_columns():
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(1000, size=10**6), np.arange(10**6) % 10**5
    x = sparse.csc_array((rng.normal(size=10**6), (rows, columns)))
    y = x[:, [77_777]].toarray()[:, 0]
    gb.glmboost(x[:, :5], y, mstop=1)
    with at_most(250):  # dense, they would take 800 MB
        model = gb.glmboost(x, y, mstop=20)
        assert model.coef().index.tolist() == ["V77778"]
        assert np.corrcoef(model.predict(x), y)[0, 1] > 0.999


@pytest.mark.slow
def test_a_fit_where_no_cache_can_be_written_and_without_plotting_imports(tmp_path):
    package = tmp_path / "gamboost"
    shutil.copytree(Path(gb.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [package, *(path for path in package.iterdir() if path.is_dir())]:
        (folder / "__pycache__").touch()  # a file in the folder's place stops even root
    blocked = str(package / "__pycache__" / "home")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA")}
    code = """import sys, gamboost as gb
print(gb.__file__, gb.gamboost("y ~ bols(x)", {"x": [1, 2, 3], "y": [1, 2, 4]}).mstop)
assert not {"matplotlib", "sklearn", "formulaic"} & set(sys.modules)"""
    environment |= {"HOME": blocked, "XDG_CACHE_HOME": blocked}
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert output.split() == [str(package / "__init__.py"), "100"]


@pytest.mark.parametrize(
    ("family", "response"), [(gb.Gaussian(), "y"), (gb.Poisson(), "count"), (gb.Huber(), "y")]
)
@pytest.mark.parametrize(
    "term",
    [
        "bols(k)",
        "bols(ordered(k))",
        "bols(k, by = z)",
        "bols(k, df = 4)",
        "bols(z, k, g)",
        "bols(k, z, lambda = 3)",
        "bdecomp(k)",
    ],
)
@pytest.mark.parametrize("df_method", ["rss", "trace"])
def test_many_levels_equal_the_dense_system(family, response, term, df_method, monkeypatch):
    codes = np.arange(400) % 60
    data = simulated(400).assign(k=pd.Categorical(codes))
    folds = np.column_stack([codes != 0, codes != 7, np.arange(400) >= 50])

    def results(least_levels):
        monkeypatch.setattr("gamboost.learners.basis.basis.FEW_LEVELS", least_levels)
        monkeypatch.setattr("gamboost.engine.solvers.wide_ridge.LEAST_LEVELS", least_levels)
        with quiet("end of the grid"):
            formula = f"{response} ~ {term} + bols(v, intercept = FALSE, df = 0.01)"
            model = gb.gamboost(formula, data, family, mstop=8, df_method=df_method)
            risk = model.cvrisk(folds, extend=False, n_jobs=1).risk
        factor = len(model.terms) - 2  # bdecomp puts an intercept first
        assert factor in model.selected()
        table = model.summary().to_frame()
        return *model.coef(factor).values(), model.hatvalues(), risk, table, model[12].risk()

    for actual, expected in zip(results(50), results(100), strict=True):
        assert_allclose(actual, expected, rtol=1e-7, atol=1e-10)


def test_a_bare_factor_needs_no_matrix_of_levels_by_levels():
    data = simulated(20_000).assign(k=pd.Categorical(np.arange(20_000) % 5000))
    gb.gamboost("y ~ g", data, mstop=1)  # compiles what follows
    with at_most(50):  # one would take 200 MB
        model = gb.gamboost("y ~ bols(k)", data, nu=1, mstop=1)
    assert_allclose(model.fitted(), data.groupby("k", observed=True)["y"].transform("mean"))
    gb.gamboost("y ~ bols(g, df = 2)", data, mstop=1)
    with at_most(50):
        assert gb.gamboost("y ~ k", data).summary().to_frame()["df"].item() == 4


@pytest.mark.parametrize(
    "term",
    [
        "bols(x, by = k)",
        "bols(x, by = k, df = 6)",
        "bols(x, v, by = k, lambda = 2)",
        "bbs(x, by = k, knots = 3)",
        "bbs(x, by = k, knots = 3, lambda = 0.5)",
        "bbs(x, by = k, knots = 3, center = TRUE, df = 5)",
        'bbs(x, by = k, knots = 3, by_levels = "all")',
        "bmono(x, by = k, knots = 3)",
        "brandom(k) %X% bbs(x, knots = 3)",
    ],
)
def test_a_block_per_level_equals_the_whole_system(term, monkeypatch):
    codes = np.arange(1600) % 40
    data = simulated(1600).assign(k=pd.Categorical(codes))
    few_rows = (codes != 9) | (np.arange(1600) < 40)
    folds = np.column_stack([codes != 0, codes != 7, few_rows])

    def results(least_columns):
        monkeypatch.setattr("gamboost.linalg.blocks.LEAST_COLUMNS", least_columns)
        with quiet("end of the grid"):
            model = gb.gamboost(f"y ~ {term}", data, mstop=5)
            risk = model.cvrisk(folds, extend=False, n_jobs=1).risk
        return *model.coef().values(), risk, model.summary().to_frame()

    for actual, expected in zip(results(50), results(5000), strict=True):
        assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("bols(x, by = k)", 2),
        ("bbs(x, by = k, knots = 3)", 0),
        ("bbs(x, by = k, knots = 3, lambda = 1)", 7),
        ("bdecomp(k) + bols(x)", 2),
    ],
)
def test_no_matrix_over_all_levels_is_decomposed(term, columns, monkeypatch):
    sizes = set()
    for name in "eigh", "dsyevd", "dsygvd", "dpotrf":
        module = np.linalg if name == "eigh" else lapack
        solve = getattr(module, name)

        def watched(matrix, *others, solve=solve, **options):
            sizes.add(len(matrix))
            return solve(matrix, *others, **options)

        monkeypatch.setattr(module, name, watched)
    data = simulated(3000).assign(k=pd.Categorical(np.arange(3000) % 250))
    gb.gamboost(f"y ~ {term}", data, mstop=1)
    assert max(sizes, default=0) == columns


def test_a_long_path_over_many_levels_is_held_once(tmp_path):
    site = np.arange(8000) // 2
    data, path = {"site": site, "y": np.sin(site)}, tmp_path / "model"
    gb.gamboost("y ~ brandom(factor(site), df = 4)", data, mstop=1)
    with at_most(1.5 * 8e-6 * 4000 * 400):
        gb.gamboost("y ~ brandom(factor(site), df = 4)", data, mstop=400).save(path)
        assert gb.load(path).mstop == 400


def test_the_curves_of_many_rows_take_no_table_of_rows_by_times():
    data = simulated(6000)
    model = gb.gamboost("Surv(time, event) ~ bols(x)", data, gb.CoxPH())
    curves, few = model.survfit(data), model.survfit(data.head(20))
    few.plot()
    tracemalloc.start()
    text, areas, figure = repr(curves), curves.restricted_mean(2), curves.plot()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100e6 < 8 * len(data) * data["event"].sum() / 2
    assert_allclose(areas[:20], few.restricted_mean(2), rtol=1e-10)
    assert repr(few) == as_text(few._lines(), few.to_frame()) and "6000 survival" in text
    middle = [line.get_ydata()[2000] for line in figure.axes[0].lines if len(line.get_ydata()) > 2]
    heights = model.survfit(data, few.to_frame().index[1999]).to_frame().iloc[0]
    assert_allclose([min(middle), max(middle)], [heights.min(), heights.max()])


def test_a_fold_for_each_of_many_rows_is_refused_at_once():
    data = simulated(20_000)
    model = gb.glmboost("y ~ x", data, mstop=1)
    for call in (
        lambda: gb.cv(model, "kfold", len(data)),
        lambda: gb.cv(len(data), B=10**9),
        lambda: model.cvrisk(LeaveOneOut()),
        lambda: model.cvrisk(LeaveOneOut().split(data)),
        lambda: GAMBoostRegressor(cv=LeaveOneOut()).fit(data[["x"]], data["y"]),
    ):
        with pytest.raises(ValueError, match="With 20000 rows, there can be at most 5000 folds"):
            call()


def test_a_step_and_the_balance_of_a_large_factor_need_no_eigenvectors(monkeypatch):
    data = simulated(2000).assign(k=pd.Categorical(np.arange(2000) % 500))
    # Both then meet the same draws, in all their scores.
    monkeypatch.setattr("gamboost.boosting.balance._with_less_noise", np.asarray)
    monkeypatch.setattr("gamboost.boosting.balance._STILL", 0)
    model = gb.gamboost("y ~ x + k", data, mstop=3, balance=True)
    monkeypatch.setattr(Problem, "wide_ridge", lambda *_: None)
    plain = gb.gamboost("y ~ x + k", data, mstop=3, balance=True)
    expected = plain.step(2).to_frame()
    monkeypatch.undo()
    assert_allclose(model._structure.balance, plain._structure.balance)
    tracemalloc.start()
    found = model.step(2).to_frame()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    pd.testing.assert_frame_equal(found, expected)
    assert peak < 8 * 500**2
