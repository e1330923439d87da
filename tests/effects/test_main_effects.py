"""Effects at chosen values, and the main effect of a variable that is in pairs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from tables import simulated

import gamboost as gb

DATA = simulated(200).assign(
    age=lambda rows: (18 + 72 * rows.x).round(),
    w=lambda rows: np.arange(200) % 3 + 1,
    y=lambda rows: rows.y + 3 * rows.x * (rows.z + (rows.g == "a")),
    day=lambda rows: pd.Timestamp("2020-01-01") + pd.to_timedelta((300 * rows.v).round(), "D"),
)
PAIRS = "bstick(age) + z + g + bstick(age, z, knots = 3) + bstick(age, g, knots = 3)"
AGES = [60, 25, 40]


@pytest.fixture(scope="module")
def model():
    return gb.gamboost(f"y ~ {PAIRS}", DATA, weights="w")


def dependence(model, data, name, values, **held):
    """The mean over the rows of the terms that read a column, as that takes some values."""
    each = (model.predict(data.assign(**{name: x}, **held), which=name) for x in values)
    return np.array([np.average(x.sum(axis=1), weights=data["w"]) for x in each])


def test_a_variable_in_pairs_gets_its_mean_over_the_partners(model, tmp_path):
    model.save(tmp_path / "model")
    assert model.effect("age").shape == (100, 2)
    for name, values, tolerance in ("age", AGES, 1e-3), ("g", ["c", "a"], 1e-12):
        table = model.effect(name, at=values)
        assert table[name].tolist() == values
        assert_allclose(table["effect"], dependence(model, DATA, name, values), atol=tolerance)
        assert_frame_equal(gb.load(tmp_path / "model").effect(name, at=values), table)


@pytest.mark.parametrize(
    "terms",
    [
        "bols(age, z, g)",
        "bbs(age, knots = 4) %X% bols(g, df = 2)",
        "bbs(age, by = h) + bstick(age, g)",
        "bols(I(age * z)) + bols(age, o)",
        "btree(age, g, tree_controls = list(maxdepth = 2))",
        "btree(age, z, v) + bstick(age, g)",
    ],
)
def test_any_pair_is_averaged_also_over_missing_partners(terms):
    data = DATA.assign(g=DATA["g"].mask(DATA["v"] < 0.2)) if "z, g" not in terms else DATA
    model = gb.gamboost(f"y ~ {terms}", data, weights="w", missing="keep", mstop=20)
    found = model.effect("age", at=AGES)["effect"]
    assert_allclose(found, dependence(model, data, "age", AGES), atol=1e-10)


def test_each_class_has_its_main_effect():
    model = gb.gamboost("grade ~ bstick(age, g, knots = 2)", DATA, gb.Multinomial(), mstop=10)
    expected = [model.predict(DATA.assign(age=x), which=0).mean() for x in AGES]
    assert_allclose(model.effect("age", at=AGES)["effect"], np.ravel(expected, "F"))


def test_a_partner_in_at_is_held(model):
    table = model.effect("age", at={"age": AGES, "z": 0.5, "g": ["b", "d"]})
    assert_allclose(table["effect"], model.predict(table, which="age").sum(axis=1))
    assert table["age"].tolist() == 2 * AGES
    assert len(model.effect("age", at={"g": "b"})) == 100


def test_a_pair_is_asked_for_by_its_label_or_by_both_names(model):
    alone, joint = model.effect(model.terms[-1]), model.effect(["age", "g"], at={"z": 0.5})
    assert len(alone) == len(joint) == 400
    assert_allclose(alone["effect"], model.predict(alone, which=4).iloc[:, 0])
    assert_allclose(joint["effect"], model.predict(joint, which=["age", "g"]).sum(axis=1))


def test_a_coordinate_stands_for_its_map_and_by_keeps_its_lines():
    model = gb.gamboost("y ~ bspatial(x, z, knots = 2) + v + bbs(v, by = g)", DATA, mstop=9)
    assert model.effect("x").columns.tolist() == ["x", "z", "effect"]
    assert model.effect("x", at=[0.5]).columns.tolist() == ["x", "effect"]
    assert model.effect("v", at=[0.5]).shape == (4, 3)


def test_a_centred_main_effect_has_the_mean_0(model):
    table = model.effect("age", at=DATA["age"], center=True)
    assert np.average(table["effect"], weights=DATA["w"]) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "options", [{"bands": 0.9}, {"type": "response", "bands": 0.9}, {"derivative": 1}], ids=str
)
@pytest.mark.parametrize("rows", [[70, 0, 31], [5]], ids=str)
def test_chosen_values_give_the_rows_of_the_usual_table(model, options, rows):
    expected = model.effect("age", **options).iloc[rows].reset_index(drop=True)
    assert_frame_equal(model.effect("age", at=expected["age"].to_numpy(), **options), expected)


def test_the_band_of_a_main_effect_is_that_of_the_mean_design():
    model = gb.gamboost("y ~ bols(age, z)", DATA)
    table = model.effect("age", at=AGES, bands=0.95)
    X = np.column_stack([np.ones(200), DATA[["age", "z"]]])
    slopes, squares = np.linalg.lstsq(X, DATA["y"])[:2]
    error = np.sqrt(squares / 197 * np.linalg.inv(X.T @ X)[1, 1])
    distances = np.array(AGES) - DATA["age"].mean()
    assert_allclose(table["effect"], slopes[1] * distances, rtol=1e-5)
    assert_allclose(table["upper"] - table["effect"], 1.972 * error * abs(distances), rtol=1e-3)


def test_values_are_those_of_the_column_and_no_missing_one_joins_them():
    data = DATA.assign(age=DATA["age"].mask(DATA["v"] < 0.1))
    model = gb.gamboost("y ~ bbs(log(age)) + day + (1 | g)", data, missing="keep")
    days = pd.date_range("2020-03-01", periods=3)
    for which, name, values in (
        ("log(age)", "age", range(20, 80)), ("day", "day", days), ("g", "g", ["d", "a"]),
    ):  # fmt: skip
        table = model.effect(which, at={name: values})
        assert table[name].tolist() == list(values)
        assert_allclose(table["effect"], model.predict(table, which=which).iloc[:, 0])
        assert_frame_equal(model.effect(which, at=values), table)


def test_the_plot_draws_the_main_effect(model):
    (ax,) = model.plot("age", at=AGES).axes
    assert_allclose(ax.lines[0].get_xydata(), model.effect("age", at=sorted(AGES)))
    titles = [ax.get_title() for ax in model.plot(["g", "age"]).axes]
    assert titles == ["g (main effect)", "age (main effect)", "age, g"]


def test_values_need_one_variable_and_partial_dependence_holds_no_partner(model):
    with pytest.raises(ValueError, match="names one variable"):
        model.effect(["age", "g"], at=AGES)
    trees = gb.blackboost("y ~ age + z + v", DATA, mstop=3)
    with pytest.raises(ValueError, match="averages over 'z'"):
        trees.effect("age", at={"z": 0.5})


def test_a_file_without_the_partners_distributions_uses_their_histograms(model):
    older = model._without_rows()
    older._summary.marginals.clear()
    with pytest.warns(gb.GamboostWarning, match="shares of the levels of 'g'"):
        found = older.effect("age")
    with pytest.warns(gb.GamboostWarning, match="shares of the levels"):
        assert_allclose(older.explain(DATA).to_frame().sum(axis=1), model.fitted())
    assert_allclose(found, model.effect("age"), atol=0.1)
