"""A file holds no value of a row but the ends of a range and a tree's cuts. Data is simulated."""

import io
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import FAMILIES, LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb
from gamboost import sklearn


def numbers_in_file(path):
    with zipfile.ZipFile(path) as archive:
        arrays = [
            np.load(io.BytesIO(archive.read(name))).astype(float).ravel()
            for name in archive.namelist()
            if name.endswith(".npy")
        ]
        written = re.findall(r"-?\d+\.\d+(?:e-?\d+)?", archive.read("model.json").decode())
    return np.concatenate([*arrays, np.array(written, float)])


def inner_values(data):
    """Those of the continuous columns, without each column's least and greatest."""
    columns = (np.unique(x) for _, x in data.select_dtypes(float).items())
    return np.concatenate([x[1:-1] for x in columns if len(x) == len(data)])


def count_held(numbers, values):
    return int(np.isclose(values[:, None], np.unique(numbers), rtol=1e-12, atol=0).any(1).sum())


def odd_table():
    """The median of an odd number of rows is one of them."""
    return simulated().iloc[:-1]


@pytest.mark.parametrize(
    "term",
    [*LEARNERS, "bstick(x)", "bstick(x, z)", 'bbs(x, knots = "quantile")', "brad(x, z)", "log(x)"],
)
def test_no_term_saves_a_rows_value(term, tmp_path):
    data = odd_table().assign(x=lambda rows: rows.x - rows.x.min() + 1)
    with quiet(""):
        gb.gamboost(f"y ~ {term}", data, objects=OBJECTS, mstop=5).save(tmp_path / "model")
    numbers = numbers_in_file(tmp_path / "model")
    assert count_held(numbers, np.array([data.x.max()])) or "x" not in term
    assert count_held(numbers, inner_values(data)) == 0


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_no_family_saves_a_covariates_value(family, response, tmp_path):
    data = odd_table()
    with quiet(""):
        gb.glmboost(f"{response} ~ x + z", data, family, mstop=5).save(tmp_path / "model")
    assert count_held(numbers_in_file(tmp_path / "model"), inner_values(data[["x", "z"]])) == 0


def test_censoring_weights_are_given_again(tmp_path):
    data = odd_table()
    family = gb.Cindex(ipcw=np.random.default_rng(0).uniform(1, 2, len(data)))
    model = gb.glmboost("Surv(time, event) ~ x", data, family, mstop=3)
    model.save(tmp_path / "model")
    assert count_held(numbers_in_file(tmp_path / "model"), family.ipcw) == 0
    with pytest.raises(ValueError, match="holds no ipcw"):
        gb.load(tmp_path / "model", data)
    again = gb.load(tmp_path / "model", data, family=family)
    np.testing.assert_allclose(again[6].fitted(), model[6].fitted())


@pytest.mark.parametrize(
    "estimator",
    [
        sklearn.GAMBoostRegressor(cv=3, random_state=0),
        sklearn.GAMBoostClassifier(cv=3, random_state=0),
        sklearn.GAMBoostRegressorCV(random_state=0),
        sklearn.GAMBoostClassifierCV(random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_pickled_estimator_holds_no_rows(estimator):
    data = odd_table()
    X, y = data[["x", "z"]], data.y > data.y.median() if "Class" in str(estimator) else data.y
    with quiet(""):
        pickled = pickle.dumps(estimator.fit(X, y))
    for value in inner_values(data[["x", "z", "y"]]):
        assert value.tobytes() not in pickled
        assert value.tobytes()[::-1] not in pickled  # as pickle writes a lone number
    again = pickle.loads(pickled)  # noqa: S301
    np.testing.assert_array_equal(again.predict(X), estimator.predict(X))


def test_saving_an_older_file_again_replaces_its_rugs(tmp_path):
    old = Path(__file__).parents[1] / "saved" / "format-2" / "learner-7.gamboost"
    data = pd.read_json(old.with_name("simulated.json"), orient="table", precise_float=True)
    gb.load(old).save(tmp_path / "model")
    held = [count_held(numbers_in_file(x), inner_values(data)) for x in (old, tmp_path / "model")]
    assert held[0] >= len(data) - 2
    assert held[1] <= 1  # the typical value, on which its effects depend
