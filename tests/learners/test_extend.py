"""Base-learners from outside the package. Families are in test_own_losses.py and test_saving.py."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import Hinges, bhinges
from tables import simulated

import gamboost as gb
from gamboost.learners.own import COLUMNS
from gamboost.learners.term import LEARNERS


@pytest.fixture(autouse=True)
def _registries():
    with mock.patch.dict(LEARNERS), mock.patch.dict(COLUMNS):
        yield


def registered(design, **members):
    members = {"__init__": lambda *_: None, "design": staticmethod(design)} | members
    kind = type("Mine", (gb.extend.Columns,), members)

    @gb.extend.learner
    def bmine(*x, **options):
        return kind.term(*x, **options)


@pytest.mark.parametrize(("response", "family"), [("y", None), ("grade", gb.Multinomial())])
@pytest.mark.parametrize("by", ["", ", by = h"])
def test_an_outside_learner_equals_its_matrix_in_fitting_and_resampling(response, family, by):
    data = simulated(200)
    hinges = Hinges(data["x"].to_numpy(), 3)
    objects = {"X": hinges.design(data["x"].to_numpy()), "K": hinges.penalty()}
    own, matrix = (
        gb.gamboost(f"{response} ~ {term}{by}) + v + g", data, family, nu=0.5, objects=objects)
        for term in ("bhinges(x, 3, df = 3", "buser(X, K, df = 3")
    )
    assert 0 in own.selected()
    assert_allclose(own.predict(data), matrix.fitted(), atol=1e-10)
    folds = gb.cv(own, B=4, seed=1)
    assert_allclose(own.cvrisk(folds).risk, matrix.cvrisk(folds).risk)


def test_an_outside_learner_in_every_spelling():
    data = simulated()
    formulas = [
        "y ~ bhinges(x, knots = 2)",
        "y ~ bhinges('x', knots=2)",
        gb.Formula("y", [bhinges("x", knots=2)]),
    ]
    for formula in formulas:
        assert gb.gamboost(formula, data).terms == ["bhinges(x, knots = 2)"]
    product = gb.gamboost("y ~ bhinges(log(x), df = 3) %X% bols(g, df = 2)", data)
    assert product.summary().to_frame()["df"].item() == pytest.approx(6)
    with pytest.raises(gb.FormulaError, match=r"no argument 'knot'. Did you mean 'knots'"):
        gb.gamboost("y ~ bhinges(x, knot = 2)", data)
    with pytest.raises(gb.FormulaError, match="use gamboost"):
        gb.glmboost("y ~ bhinges(x)", data)


def test_a_saved_outside_learner_needs_its_class(tmp_path):
    data, path = simulated(), tmp_path / "model"
    model = gb.gamboost("y ~ bhinges(x) + v", data, mstop=20)
    model.save(path)
    for twin in (gb.load(path, data), pickle.loads(pickle.dumps(model))):  # noqa: S301
        assert_array_equal(twin[30].predict(data), model[30].predict(data))
    pd.testing.assert_frame_equal(gb.load(path).effect("x"), model.effect("x"))
    del COLUMNS["Hinges"]
    with pytest.raises(ValueError, match="your own basis 'Hinges'"):
        gb.load(path)


def test_a_basis_that_keeps_code_is_not_saved(tmp_path):
    registered(lambda x: x[:, None], __init__=lambda self, x: setattr(self, "f", np.sin))
    with pytest.raises(ValueError, match="Mine cannot be saved: 'f'"):
        gb.gamboost("y ~ bmine(x)", simulated()).save(tmp_path / "model")


def test_a_factor_has_the_levels_of_training():
    registered(lambda g: np.eye(4)[g.codes])
    data = simulated()
    model = gb.gamboost("y ~ bmine(g)", data, nu=1, mstop=1)
    means = data.groupby("g", observed=True)["y"].mean()
    assert_allclose(model.predict({"g": ["d", "b"]}), means[["d", "b"]])
    assert_allclose(model.effect("g")["effect"] + model.offset, means)
    with pytest.raises(ValueError, match="'g' has the level 'e'"):
        model.predict({"g": ["e"]})


@pytest.mark.parametrize(
    ("design", "members", "message"),
    [
        (lambda x: (x - x.mean())[:, None], {}, "depend on the other rows"),
        (lambda x: x, {}, "finite matrix"),
        (lambda x: x[1:, None], {}, "a row for each row"),
        (lambda x: np.log(x - 0.5)[:, None], {}, "finite matrix"),
        (lambda x: x[:, None], {"penalty": lambda _: np.eye(2)}, "must be 1 × 1"),
    ],
)
def test_a_faulty_basis_is_refused_by_its_term(design, members, message):
    registered(design, **members)
    with pytest.raises(gb.FormulaError, match=rf"bmine\(x\): .*{message}"):
        gb.gamboost("y ~ bmine(x)", simulated())


def test_a_learner_may_take_a_built_in_name_but_not_in_silence():
    with pytest.warns(gb.GamboostWarning, match=r"bmrf\(\) takes the place"):

        @gb.extend.learner
        def bmrf(x):
            return gb.bols(x)

    assert gb.gamboost("y ~ bmrf(g)", simulated()).extract("lambda").item() == 0
