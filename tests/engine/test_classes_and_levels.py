"""The shortcuts for many classes and beside random effects, against the ways without them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import quiet, simulated

import gamboost as gb
from gamboost.boosting.descent import boost
from gamboost.shrinkage.directions import Directions

DATA = simulated(600).assign(site=pd.Categorical(np.arange(600) % 40), area=np.arange(600) % 40)


@pytest.mark.parametrize(
    ("family", "response"),
    [(gb.Gaussian(), "y"), (gb.Poisson(), "count"), (gb.Multinomial(), "grade")],
    ids=str,
)
def test_the_pruned_search_beside_random_effects(family, response):
    data = DATA.assign(y=DATA["y"] + np.sin(DATA["area"]))
    formula = f"{response} ~ x + v + z + g + bmono(o, df = 2) + bbs(area) + (1 | site)"
    with quiet():
        problem = gb.gamboost(formula, data, family, mstop=0)._problem
    fast, plain = boost(problem, 60), boost(problem, 60, plain=True)
    assert (fast.strategy.searches, plain.strategy.searches) == (("pruned",), ("exhaustive",))
    assert_array_equal(fast.fit.path.selected, plain.fit.path.selected)
    assert_allclose(fast.fit.path.risk, plain.fit.path.risk, rtol=1e-6)


def test_a_tuned_term_that_is_decomposed_class_by_class(monkeypatch):
    data = DATA.assign(y=pd.qcut(DATA["y"], 9, labels=list("abcdefghi")))
    model, calls = gb.gamboost("y ~ x + v + z", data, gb.Multinomial(), mstop=0), []
    by_class = Directions.by_class
    monkeypatch.setattr(Directions, "by_class", lambda *x: calls.append(1) or by_class(*x))
    in_blocks = model.tune().predict(type="response")
    assert calls
    monkeypatch.setattr("gamboost.boosting.shrinking.LEAST_COLUMNS", np.inf)
    assert_allclose(in_blocks, model.tune().predict(type="response"), atol=1e-6)
