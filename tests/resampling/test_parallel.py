"""The same results on one core, on several, in threads, in a fork, and on a Dask cluster."""

import _thread
import gc
import multiprocessing
import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from unittest import mock

import dask.array
import dask.dataframe
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from tables import quiet, simulated
from threadpoolctl import ThreadpoolController, threadpool_info

import gamboost as gb
from gamboost.boosting.problem import Problem
from gamboost.engine.search import gram_updates
from gamboost.linalg import threads
from gamboost.resampling import parallel
from gamboost.sklearn import GAMBoostRegressor, GAMBoostRegressorCV


@pytest.fixture
def _refits_on_one_core():
    """In place of the suite's fixture, since the default number of jobs is tested here."""


def fit(size=150):
    formula = 'yes ~ bmono(x, type = "quad.prog") + z + v + g + bols(h)'
    return gb.gamboost(formula, simulated(size), gb.Binomial(), mstop=150, nu=0.5)


def resampled(model, **options):
    return [
        model.cvrisk(seed=1, **options).risk,
        model.stabsel(q=2, cutoff=0.9, B=6, seed=1, **options).max,
        model.confint("x", B=6, B_mstop=2, seed=1, **options).to_frame(),
    ]


def test_any_number_of_threads_or_processes():
    model = fit()
    with joblib.parallel_config(backend="loky"):
        in_processes = resampled(model, n_jobs=2)
    runs = [resampled(model, n_jobs=count) for count in (1, 2, 5)]
    for one, *others in zip(*runs, in_processes, strict=True):
        assert_array_equal(others, 3 * [one])
    assert set(model[1].cvrisk(fun=lambda _: os.getpid(), n_jobs=1)) == {os.getpid()}
    assert os.getpid() not in model[1].cvrisk(fun=lambda _: os.getpid(), n_jobs=2)


class Powers(gb.extend.Columns):
    def __init__(self, x):
        self.centre = x.mean()

    def design(self, x):
        return np.vander(x - self.centre, 3)


def test_long_work_goes_to_other_processes_by_default(monkeypatch):
    monkeypatch.setattr("gamboost.resampling.parallel._LEAST_FOR_PROCESSES", 0)
    monkeypatch.setattr("gamboost.resampling.parallel._LEAST_TO_START", 0)
    monkeypatch.setattr("gamboost.resampling.parallel._LEAST_FOR_THREADS", 0)
    found = fit()[1].cvrisk(gb.cv(150, B=2), fun=lambda _: os.getpid())
    assert (os.getpid() in found) == (joblib.cpu_count() == 1)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("grade", gb.Multinomial()),
        ("y", gb.QuantReg([0.2, 0.8])),
        ("y", gb.as_families("genextreme", loc="identity", scale="log", c="identity")),
    ],
    ids=str,
)
def test_outside_code_and_several_predictors_reach_the_workers(response, family):
    @gb.extend.learner
    def bpowers(x):
        return Powers.term(x)

    model = gb.gamboost(f"{response} ~ bpowers(x) + g", simulated(), family, mstop=4)
    folds = gb.cv(model, B=2, seed=1)
    with joblib.parallel_config(backend="loky"), quiet():
        assert_array_equal(*(model.cvrisk(folds, extend=False, n_jobs=n).risk for n in (2, 1)))


@pytest.mark.filterwarnings("ignore:The risk is least")
def test_large_arrays_reach_the_workers():
    model = gb.glmboost("yes ~ x + z + g", simulated(140_000), gb.Binomial(), mstop=3)
    folds = gb.cv(model, B=2, seed=1)
    with joblib.parallel_config(backend="loky"):
        assert_array_equal(model.cvrisk(folds, n_jobs=2).risk, model.cvrisk(folds, n_jobs=1).risk)


def threads_that_refit(model, monkeypatch):
    """Their names. Other processes do not report here."""
    names, start = set(), Problem.start

    def watched(*arguments):
        names.add(threading.current_thread().name.split("_")[0])
        return start(*arguments)

    monkeypatch.setattr(Problem, "start", watched)
    with quiet("risk is least"):
        model.cvrisk(gb.cv(model, B=3, seed=1), n_jobs=2)
    return names


@pytest.mark.parametrize(
    ("formula", "family", "in_threads"),
    [
        ('yes ~ bmono(x, type = "quad.prog") + bspatial(z, v, knots = 4) + g', gb.Binomial(), True),
        ("yes ~ bmono(x)", gb.Binomial(), True),
        ('yes ~ bmono(x, type = "iterative")', gb.Binomial(), False),
        ("y ~ x + brandom(g, df = 2)", gb.Huber(), True),
        ("y ~ x + btree(z)", gb.Gaussian(), False),
        ("count ~ x + z", gb.NBinomial(), True),
        ("Surv(time, event) ~ x + z", gb.CoxPH(), False),
    ],
)
def test_threads_serve_where_the_steps_are_compiled(formula, family, in_threads, monkeypatch):
    model = gb.gamboost(formula, simulated(), family, mstop=20)
    assert threads_that_refit(model, monkeypatch) == ({"gamboost"} if in_threads else set())
    with joblib.parallel_config(backend="loky"):
        assert not threads_that_refit(model, monkeypatch)


def test_a_threads_error_reaches_the_caller_and_its_progress_the_bar(monkeypatch, capsys):
    model = fit()
    model.cvrisk(seed=1, n_jobs=2, progress=True)
    assert "cvrisk" in capsys.readouterr().err
    monkeypatch.setattr(Problem, "start", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.cvrisk(seed=1, n_jobs=2)


@pytest.mark.parametrize("family", [gb.Gaussian(), gb.Poisson()], ids=str)
def test_a_fit_does_not_depend_on_the_threads_that_it_uses(family, monkeypatch):
    monkeypatch.setattr(gram_updates.GramUpdates, "pays", lambda *_: True)
    risks = []
    for rows in 0, np.inf:
        monkeypatch.setattr(gram_updates, "_ROWS_FOR_THREADS", rows)
        risks.append(gb.gamboost("count ~ x + z + v + g", simulated(3000), family).risk())
    assert_array_equal(*risks)


def test_threads_fit_at_once_and_leave_blas_as_it_was():
    expected, before = fit(3000).risk(), threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        for model in pool.map(fit, [3000] * 6):
            assert_array_equal(model.risk(), expected)
    assert threadpool_info() == before


def test_joblibs_threads_share_the_task():
    model, seen = fit(), []
    with joblib.parallel_config(backend="threading", n_jobs=2):
        assert_array_equal(model.cvrisk(seed=1).risk, model.cvrisk(seed=1, n_jobs=1).risk)
        model[1].cvrisk(gb.cv(model, B=4), fun=seen.append)
    assert len(seen) == 4


def test_blas_has_one_thread_during_a_fit():
    def counts(_):
        return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}

    with joblib.parallel_config(backend="threading"):
        for n_jobs in 1, 2:
            assert fit()[1].cvrisk(gb.cv(150, B=2), fun=counts, n_jobs=n_jobs) == [{1}, {1}]


class ThreadLocalBlas(threading.local):
    """As MKL is, and OpenBLAS on OpenMP."""

    user_api, internal_api, prefix, filepath, num_threads = "blas", "mkl", "mkl", "mkl", 4

    def info(self, **_):
        return {
            key: getattr(self, key)
            for key in ("user_api", "internal_api", "prefix", "filepath", "num_threads")
        }

    def set_num_threads(self, count):
        self.num_threads = count


def test_each_thread_sets_and_restores_a_limit_that_is_its_own(monkeypatch, request):
    blas = ThreadLocalBlas()
    controller = ThreadpoolController._from_controllers([blas])
    monkeypatch.setattr(threads, "ThreadpoolController", lambda: controller)
    threads._libraries.cache_clear()
    request.addfinalizer(threads._libraries.cache_clear)
    with joblib.parallel_config(backend="threading", n_jobs=2):
        assert fit()[1].cvrisk(gb.cv(150, B=2), fun=lambda _: blas.num_threads) == [1, 1]
    assert blas.num_threads == 4


def extrapolate(model):
    return model.predict(simulated().assign(x=9, z=9, v=9))


@pytest.mark.parametrize(("backend", "n_jobs"), [("loky", 1), ("loky", 2), ("threading", 2)])
def test_a_workers_warnings_meet_the_callers_filters(backend, n_jobs, capfd):
    model = fit()[50]
    folds = gb.cv(model, B=2, seed=1)
    with joblib.parallel_config(backend=backend, n_jobs=n_jobs):
        with pytest.raises(gb.GamboostWarning, match="beyond"):  # the tests' filter is "error"
            model.cvrisk(folds, fun=extrapolate)
        with quiet("beyond"):
            model.cvrisk(folds, fun=extrapolate)
        with pytest.warns(FutureWarning, match="mine"):
            model.cvrisk(folds, fun=lambda _: warnings.warn("mine", FutureWarning, stacklevel=1))
    assert "Warning" not in capfd.readouterr().err


def test_tuning_an_estimator_silences_no_other_thread():
    data = simulated()

    def splits():
        with ThreadPoolExecutor(1) as pool, pytest.raises(gb.GamboostWarning, match="Dropped"):
            pool.submit(gb.gamboost, "y ~ x", data.assign(x=data["x"].shift())).result()

    class Watching(gb.Gaussian):
        def offset(self, y, w):
            watched.append(watched or splits())  # once, in the midst of the search
            return super().offset(y, w)

    watched = []
    GAMBoostRegressorCV(family=Watching(), random_state=0).fit(data[["x"]], data["y"])
    assert watched


@pytest.mark.parametrize("kind", [GAMBoostRegressor, GAMBoostRegressorCV])
def test_an_estimator_takes_its_workers_from_joblibs_context(kind):
    class Located(gb.Gaussian):
        def offset(self, y, w):
            names.add(threading.current_thread().name)
            return super().offset(y, w)

    data, names = simulated(), set()
    estimator = kind(family=Located(), cv=3, random_state=0)
    estimator.fit(data[["x"]], data["y"])
    assert len(names) == 1
    with joblib.parallel_config(backend="threading", n_jobs=2):
        estimator.fit(data[["x"]], data["y"])
    assert len(names) > 1


def risk_of_a_fit():
    return fit().cvrisk(seed=1, n_jobs=2).risk


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child():
    expected = risk_of_a_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(risk_of_a_fit).get(120), expected)


@pytest.mark.parametrize("work", ["longer", "inline", "threads", "processes"])
def test_an_interrupt_stops_long_work_and_leaves_the_model_intact(work, request):
    model = fit()
    # A job that a shell starts in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    gc.disable()  # Python drops an interrupt that lands in hypothesis's callback for the collector
    request.addfinalizer(gc.enable)
    before, timer = model.risk(), threading.Timer(0.5, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        if work == "longer":
            model[10**6]
        with joblib.parallel_config(backend="loky") if work == "processes" else nullcontext():
            model.cvrisk(grid=[10**6], n_jobs=1 if work == "inline" else 2)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gamboost")]
    assert_array_equal(model.risk(), before)
    assert_array_equal(model[160].risk()[:151], before)


class Counted(gb.Family):
    """Travels with the data, and so counts how often this process sends it."""

    sent = 0

    def __reduce__(self):
        Counted.sent += 1
        return gb.Gaussian, ()

    def loss(self, y, f):
        return (y - f) ** 2

    def ngradient(self, y, f):
        return y - f


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.slow
def test_a_dask_cluster():
    model, counted = fit(), gb.gamboost("y ~ x + z + v", simulated(), Counted())
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        remote = resampled(model)
        workers = set(client.run(os.getpid).values())
        assert set(model[1].cvrisk(fun=lambda _: os.getpid())) <= workers
        risk = counted.cvrisk(gb.cv(counted, B=40, seed=1)).risk
        with pytest.warns(gb.GamboostWarning, match="beyond the training range"):
            model[50].cvrisk(gb.cv(model, B=2, seed=1), fun=extrapolate)
        layer = dask.array.full((4, 4), 0.5, chunks=2).persist()
        cells = {"z": 0.5, "v": 0.5, "g": "a", "h": True}
        on_cluster = model.predict(cells | {"x": layer}, bands=0.9)["upper"].compute()
        own = gb.gamboost("y ~ root(x) + g", simulated(), objects={"root": lambda x: x**0.5})
        table = dask.dataframe.from_pandas(simulated(), npartitions=3).persist()
        assert_allclose(own.predict(table).compute(), own.fitted())
        assert_allclose(
            gb.gamboost("y ~ x", table).risk(), gb.gamboost("y ~ x", simulated()).risk()
        )
        huge = dask.array.full((60_000, 60_000), 0.5, chunks=500)
        corner = model.predict(cells | {"x": huge})[-600:, :600].compute()
    assert_allclose(corner, model.predict(cells | {"x": 0.5}).item())
    assert_allclose(on_cluster, model.predict(cells | {"x": 0.5}, bands=0.9)["upper"].item())
    assert Counted.sent == 1
    assert np.isfinite(risk).all()
    for there, here in zip(remote, resampled(model, n_jobs=1), strict=True):
        assert_array_equal(there, here)


def test_processes_are_started_only_for_work_that_repays_it(monkeypatch):
    taken = []  # the seconds that each job pretends to take
    monkeypatch.setattr(parallel, "working_time", lambda: sum(taken))
    monkeypatch.setattr(parallel._Processes, "wanted", 0.0)
    monkeypatch.setattr(joblib, "Parallel", mock.Mock(side_effect=InterruptedError))
    for seconds in *[0.01] * 500, 0.5, 0.5:
        assert len(parallel.Workers(pace=1).map(taken.append, [seconds] * 3, 1, "")) == 3
    assert len(taken) == 3 * 502
    for pace, seconds in (10, 0), (1, 0.6):
        with pytest.raises(InterruptedError):
            parallel.Workers(pace=pace).map(taken.append, [seconds] * 3, 1, "")
