"""A predictor for each class: in glmboost, and with an offset for each."""

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from tables import quiet, simulated

import gamboost as gb

DATA, FAMILY = simulated(200), gb.Multinomial()
TABLE = pd.DataFrame({"mid": DATA["z"], "low": -DATA["v"]})


@pytest.mark.parametrize("form", ["formula", "sparse"])
@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # its successor needs scikit-learn 1.10
def test_glmboost_ends_at_the_multinomial_logit(form):
    x = DATA[["x", "v"]].assign(one=1.0).to_numpy()[:, [2, 0, 1]]
    given = ("grade ~ x + v", DATA) if form == "formula" else (sparse.csr_array(x), DATA["grade"])
    model = gb.glmboost(*given, FAMILY, mstop=900, nu=1)
    logit = LogisticRegression(C=1e12, tol=1e-12, fit_intercept=False)
    expected = logit.fit(x, DATA["grade"].cat.codes).coef_
    assert list(model.coef()) == ["low", "mid"]
    coef = model.coef(off2int=True)
    assert_allclose(coef.T, expected[:2] - expected[2], atol=1e-4)
    assert_allclose(x @ coef.to_numpy(), model.fitted(), atol=1e-10)


def test_glmboost_reads_by_class():
    model = gb.glmboost("grade ~ x + g", DATA, FAMILY, offset=[0.5, -0.5], descent="fisher")
    coef, path = model.coef(off2int=True), model.coef_path(off2int=True).to_frame()
    assert_allclose(path.iloc[-1], coef.stack())
    assert_allclose(path.iloc[0][["(Intercept):low", "(Intercept):mid", "x:low"]], [0.5, -0.5, 0])
    assert_allclose(
        model.confint().to_frame()["estimate"], model.refit().coef(off2int=True).stack()
    )
    assert_allclose(model.predict({"x": [0], "g": ["a"]}), coef.iloc[:1])
    assert model.plot().axes and model.plot("x").axes


@pytest.mark.parametrize(
    "offset",
    [
        [0.5, -1],
        np.array([1.5, 0, 1]),
        {"mid": -1, "low": 0.5},
        pd.Series({"high": 2, "mid": 1, "low": 2.5}),
        np.tile([0.5, -1], (200, 1)),
        polars.DataFrame({"high": [1.0] * 200, "low": [1.5] * 200, "mid": [0.0] * 200}),
        {"mid": -np.ones(200), "low": np.full(200, 0.5)},
    ],
    ids=["vector", "all classes", "mapping", "series", "table", "polars", "columns"],
)
def test_each_class_starts_at_its_offset(offset, tmp_path):
    model = gb.gamboost(
        "grade ~ x + offset(z)", DATA, FAMILY, offset=offset, mstop=0, reproduce="mboost"
    )
    assert_allclose(model.fitted(), DATA[["z"]].to_numpy() + np.array([0.5, -1]))
    assert_allclose(model.offset, model.fitted())
    shares = model.fitted("response").to_numpy()[np.arange(200), DATA["grade"].cat.codes]
    assert model.risk()[0] == pytest.approx(-np.log(shares).sum())
    model.save(tmp_path / "model")
    again = gb.load(tmp_path / "model", DATA, offset=offset)
    with quiet("mean prediction"):
        assert_allclose(again[5].fitted(), model[5].fitted())


def test_offsets_by_class_reach_new_rows_and_folds():
    model = gb.gamboost("grade ~ x", DATA, FAMILY, offset={"low": 0.2, "mid": -0.1})
    assert_allclose(model.predict(DATA), model.fitted())
    assert_allclose(model.explain(DATA.iloc[0]).to_frame().sum(), model.fitted().iloc[0])
    assert_allclose(model.predict(DATA, offset=[0, 0]) + model.offset, model.fitted())
    assert_allclose(model.predict(DATA[:2], offset=model.offset), model.fitted()[:2])
    with pytest.raises(ValueError, match="by row or by class"):
        model.predict(DATA[:2], offset=[0.2, -0.1])
    model = gb.gamboost("grade ~ x", DATA, FAMILY, offset=TABLE[::-1], reproduce="mboost")
    assert_allclose(model.offset, TABLE[["low", "mid"]])
    assert_allclose(model.predict(DATA, offset=TABLE), model.fitted())
    with quiet("least"):
        start = model.cvrisk(1.0 * (np.arange(200) < 100)[:, None]).risk[0, 0]
    held_out = gb.gamboost(
        "grade ~ x", DATA[100:], FAMILY, offset=TABLE[100:], mstop=0, reproduce="mboost"
    )
    assert start == pytest.approx(held_out.risk()[0] / 100)


@pytest.mark.parametrize(
    ("offset", "message"),
    [
        ({"low": 1, "top": 2}, "the classes are"),
        ({0: 1, 1: 2}, "the classes are"),
        ([1] * 5, "a number for"),
        (["x", "z"], "a number for"),
        ([1, np.nan], "missing"),
    ],
)
def test_a_wrong_offset_is_refused(offset, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost("grade ~ x", DATA, FAMILY, offset=offset)
