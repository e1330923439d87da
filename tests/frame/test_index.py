"""`index=`: short vectors of which each row takes an entry."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import OBJECTS, quiet, simulated

import gamboost as gb

SHORT = dict(simulated(30)[["x", "z", "g", "h"]].items())
ROWS = simulated(90, 1)[["y", "v"]].assign(i=np.arange(90) * 7 % 30 + 1)
LONG = ROWS.assign(**{name: x.array[ROWS["i"] - 1] for name, x in SHORT.items()})


@pytest.mark.parametrize(
    "term",
    [
        "bols(x, g@)", "bbs(log(x), by = h@)", "bspatial(x, z, knots = 3@)", "bmono(x@)",
        "brandom(g, df = 2@)", "bmrf(g, bnd = neighbours, df = 2@)", "brad(x, z, knots = 9@)",
        "buser(cbind(x, z), K, df = 1@)", "bbs(x, knots = 4@) %X% bols(v)",
    ],
)  # fmt: skip
def test_it_is_the_model_of_the_expanded_variables(term, tmp_path):
    formula = f"y ~ {term} + bols(v)".replace("@", ", index = i")
    plain = gb.gamboost(f"y ~ {term} + bols(v)".replace("@", ""), LONG, objects=OBJECTS, mstop=20)
    model = gb.gamboost(formula, ROWS, objects=OBJECTS | SHORT, mstop=10)
    assert_allclose(model[20].predict(LONG), plain.fitted())
    model.save(tmp_path / "model")
    for data in dict(ROWS.items()) | SHORT, LONG:
        assert_allclose(gb.load(tmp_path / "model", data)[20].risk(), plain.risk())


def test_python_may_pass_the_index_itself():
    term = gb.bbs("x", index=ROWS["i"].to_numpy())
    model = gb.gamboost(gb.Formula("y", [term]), {"y": ROWS["y"], "x": SHORT["x"]})
    assert_allclose(model.fitted(), gb.gamboost("y ~ x", LONG).fitted())


def test_missing_values_in_either_drop_their_rows():
    rows, short = (
        ROWS.replace({"i": {1: np.nan}}),
        SHORT | {"x": SHORT["x"].mask(lambda x: x > 0.9)},
    )
    with quiet("Dropped"):
        model = gb.gamboost("y ~ bols(x, g, index = i)", rows, objects=short)
    expected = gb.gamboost("y ~ bols(x, g)", LONG.query("i > 1 and x <= 0.9"))
    pd.testing.assert_series_equal(model.fitted(), expected.fitted())


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("bols(x, index = i - 1)", "counts from 1"),
        ("bols(x, index = i + 1)", "from 1 to 30"),
        ("bols(x, index = i / 2 + 1)", "whole number"),
        ("bols(x, index = c(1, 2))", "each of the 90 rows"),
        ("bols(x, index = i) + bbs(x)", "needs that index in all"),
        ("bols(x, index = i) + bbs(x, index = 31 - i)", "needs that index in all"),
        ("bols(x, v, index = i)", "'v' has 90 values"),
    ],
)
def test_a_wrong_index_is_refused(terms, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(f"y ~ {terms}", ROWS, objects=SHORT)


def test_later_rows_that_could_be_read_either_way_are_refused(tmp_path):
    formula, rows = "y ~ bbs(x, index = i)", dict(ROWS.head(30).items())
    with pytest.raises(ValueError, match="may or may not need its index"):
        gb.gamboost(formula, ROWS, objects=SHORT, validation=rows | SHORT)
    gb.gamboost(formula, rows | SHORT).save(tmp_path / "model")
    assert gb.load(tmp_path / "model", rows | SHORT)[101].mstop == 101
    gb.gamboost(formula, ROWS, objects=SHORT).save(tmp_path / "model")
    with pytest.raises(ValueError, match="lacks its index"):
        gb.load(tmp_path / "model", ROWS[["y"]], objects=SHORT)
