"""What all tests share, and the names that docstrings' examples may use."""

import gc

import joblib
import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from matplotlib import pyplot

import gamboost as gb
from gamboost.families.base import OUTSIDE
from gamboost.learners.own import COLUMNS
from gamboost.learners.term import LEARNERS

matplotlib.use("Agg")
gc.set_threshold(50_000, 20)  # each full collection walks through all that numba has compiled
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(autouse=True)
def _same_folds_each_time():
    """An estimator without a `random_state` draws its folds from NumPy's global generator."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(autouse=True)
def _refits_on_one_core():
    """pytest keeps the cores busy. Further processes would only import and compile again."""
    with joblib.parallel_config(n_jobs=1):
        yield


@pytest.fixture(autouse=True)
def _forget_extensions():
    """What one test or example registers must not reach the next."""
    before = [(registry, registry.copy()) for registry in (OUTSIDE, LEARNERS, COLUMNS)]
    yield
    for registry, entries in before:
        registry.clear()
        registry.update(entries)


@pytest.fixture(scope="session", autouse=True)
def _examples(doctest_namespace, tmp_path_factory):
    bodyfat = gb.datasets.load("bodyfat")
    model = gb.gamboost("DEXfat ~ bols(age) + hipcirc + waistcirc", bodyfat)
    folder = tmp_path_factory.mktemp("examples")
    tables = {name: gb.datasets.load(name) for name in gb.datasets.NAMES}
    doctest_namespace.update(tables, gb=gb, np=np, pd=pd, model=model, folder=folder)
