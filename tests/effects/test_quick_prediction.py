"""Predictions from terms that are multiplied out, against those from the terms' designs."""

import gc
import warnings
import weakref
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb
from gamboost.effects import average_effect
from gamboost.effects.prepared_terms import PreparedTerm
from gamboost.frame.columns import FEW

DATA = simulated(200)
NEW = simulated(3 * FEW, seed=1)[["x", "z", "v", "g", "o", "h"]]


@contextmanager
def by_designs():
    with (
        mock.patch.object(PreparedTerm, "polynomials", return_value=None),
        mock.patch.object(average_effect, "_FEW_TREES", np.inf),
        mock.patch("gamboost.effects.prediction.new_data.FEW", 0),
    ):
        yield


def outcome(model, rows, **options):
    """The values or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            values, error = np.asarray(model.predict(rows, **options)), ""
        except ValueError as raised:
            values, error = np.zeros(0), str(raised)
    return values, [error, *(str(x.message) for x in caught)]


def assert_as_by_designs(model, rows, given=None, **options):
    found, said = outcome(model, rows if given is None else given, **options)
    with by_designs():
        expected, messages = outcome(model, rows, **options)
    assert said == messages
    assert_allclose(found, expected, rtol=1e-10, atol=1e-12)
    return found


def with_gaps(rows, seed):
    rng = np.random.default_rng(seed)
    return rows.assign(**{x: rows[x].mask(rng.uniform(size=len(rows)) < 0.2) for x in "xzg"})


@pytest.mark.parametrize("term", [*LEARNERS, "btree(x, g)", "bstick(x)", "bbs(x, degree = 0)"])
@pytest.mark.parametrize("missing", ["drop", "keep"])
def test_every_learner_on_few_and_many_rows(term, missing):
    response, family = ("y", None) if missing == "drop" else ("grade", gb.Multinomial())
    data = DATA if missing == "drop" else with_gaps(DATA, 0)
    with quiet():
        model = gb.gamboost(
            f"{response} ~ {term} + bols(v, intercept = FALSE)", data, family,
            mstop=50, missing=missing, objects=OBJECTS,
        )  # fmt: skip
    assert min(model.selected()) < len(model.terms) - 1
    beyond = NEW.assign(x=3 * NEW["x"] - 1, z=3 * NEW["z"] - 1)
    unseen = NEW.assign(g=NEW["g"].astype(str).replace("b", "new"))
    assert np.isfinite(assert_as_by_designs(model, NEW)).all()
    for rows in NEW, beyond, with_gaps(NEW, 1), unseen:
        for size in 1, 7, len(rows):
            assert_as_by_designs(model, rows.head(size))
    assert_as_by_designs(model, unseen.head(9), unseen="average")


@pytest.fixture(scope="module")
def model():
    data = DATA.assign(k=np.arange(len(DATA)) % 3, y=DATA["y"] + np.arange(len(DATA)) % 3)
    formula = "y ~ x + bols(g) + bols(factor(k)) + bols(v, by = h) + bols(o)"
    return gb.gamboost(formula, data, mstop=300)


RECORD = {"x": 0.5, "v": 0.25, "g": "b", "o": "w", "h": True, "k": 2}


@pytest.mark.parametrize(
    "change",
    [
        {}, {"x": 1}, {"x": None}, {"x": np.inf}, {"x": np.float32(0.5)}, {"x": "0.5"}, {"x": True},
        {"x": 2**60 + 1}, {"g": " b"}, {"g": "B"}, {"g": "new"}, {"g": None}, {"g": 1},
        {"h": 1}, {"h": "TRUE"}, {"h": 0.0}, {"h": 2}, {"k": 2.0}, {"k": "2"}, {"k": True},
    ],
    ids=str,
)  # fmt: skip
def test_a_record_is_read_as_a_table_is(model, change):
    lists = {name: [value] for name, value in (RECORD | change).items()}
    table = pd.DataFrame(lists)
    for given in lists, table, {name: np.array(x) for name, x in lists.items()}:
        assert_as_by_designs(model, table, given)


def test_a_row_of_polars(model):
    polars = pytest.importorskip("polars")
    lists = {name: [value] for name, value in RECORD.items()}
    assert_as_by_designs(model, pd.DataFrame(lists), polars.DataFrame(lists))


def test_a_prediction_neither_changes_nor_keeps_the_users_rows(model):
    rows = NEW.assign(k=1)
    before, first = rows.copy(), model.predict(rows[1:9])
    pd.testing.assert_frame_equal(rows, before)
    rows.loc[:, "x"] = 0.5
    assert_allclose(first, model.predict(before[1:9]))
    assert not np.allclose(first, model.predict(rows[1:9]))


def test_what_is_prepared_goes_with_its_model():
    model = gb.gamboost("y ~ x + g + btree(v)", DATA, missing="keep")
    with quiet():
        for rows in NEW.head(1), with_gaps(NEW, 0):
            model.predict(rows)
    structure = weakref.ref(model._structure)
    del model
    gc.collect()
    assert structure() is None
