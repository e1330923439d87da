"""`explain` for many rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from tables import LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb

DATA = simulated().assign(y=lambda rows: rows.y + 3 * rows.x * (rows.z + (rows.g == "a")))
NEW = simulated(20, 1).set_axis(list("abcdefghijklmnopqrst"))


def explained(model, rows=None, **options):
    return model.explain(rows, by="variable", **options).to_frame()


@pytest.mark.parametrize("term", [*LEARNERS, "btree(x, g, by = h)", "bols(I(x / z))"])
def test_the_columns_sum_to_the_link(term):
    new = NEW.assign(x=NEW["x"].mask(NEW["v"] < 0.2), g=["new", *NEW["g"][1:]])
    with quiet():
        model = gb.gamboost(f"y ~ {term}", DATA, mstop=5, objects=OBJECTS)
        table, link = explained(model, new, unseen="average"), model.predict(new, unseen="average")
    assert table.index.equals(NEW.index)
    assert_allclose(table.sum(axis=1, skipna=False), link, atol=1e-12)


def test_a_variable_without_pairs_gets_its_effect_and_an_unselected_one_zeros():
    model = gb.gamboost("count ~ bdecomp(x) + g + bols(z) + offset(v)", DATA, gb.Poisson(), mstop=3)
    table = explained(model)
    assert table.columns.tolist() == ["(offset)", "x", "g", "z"]
    assert_allclose(table["x"], model.effect("x", at=DATA["x"])["effect"])
    assert not table["z"].any()
    assert_allclose(table["(offset)"] - DATA["v"], table["(offset)"][0] - DATA["v"][0])
    assert_allclose(explained(model, offset=0).sum(axis=1), model.predict(offset=0))


@pytest.mark.parametrize(
    ("pair", "tolerance"),
    [("bstick(x, g)", 1e-12), ("bbs(x, by = g)", 1e-3), ("bols(log(x), g)", 0.02)],
)
def test_each_of_a_pair_gets_its_main_effect_and_half_of_the_remainder(pair, tolerance, tmp_path):
    data = DATA.assign(x=(DATA["x"] + 0.1).mask(DATA["v"] < 0.1), g=DATA["g"].mask(DATA["v"] > 0.9))
    model = gb.gamboost(f"y ~ {pair}", data, missing="keep", mstop=20)
    table, whole = explained(model), model.fitted(which=0).iloc[:, 0]
    crossed = data[["x"]].merge(data[["g"]], how="cross")
    with quiet("beyond the training range"):  # of the rows that have both
        values = model.predict(crossed, which=0).to_numpy().reshape(90, 90)
    of_x, of_g = values.mean(axis=1), values.mean(axis=0)
    assert_allclose(table["x"], of_x + (whole - of_x - of_g) / 2, atol=0.02)
    same = data["g"] == "a"  # the mean over x, which is pooled, is one constant in these rows
    assert np.ptp((table["x"] - (of_x + whole) / 2)[same]) < tolerance
    model.save(tmp_path / "model")
    with quiet("beyond the training range"):
        assert_frame_equal(explained(gb.load(tmp_path / "model"), data), table)
    assert_frame_equal(explained(model, data.iloc[[7]]), table.iloc[[7]])


def test_lines_in_one_term_are_told_apart_also_beyond_the_data():
    model = gb.gamboost("y ~ bols(x, z, v)", DATA)
    table, slopes = explained(model, new := NEW[["x", "z", "v"]] * 3), model.coef()["bols(x, z, v)"]
    for name in new:
        assert np.ptp(table[name] - slopes[name] * new[name]) < 1e-9


def test_a_pair_that_is_undefined_for_some_combinations_is_halved():
    model = gb.gamboost("y ~ bols(log(s - x))", DATA.assign(s=DATA["x"] + DATA["z"]))
    assert_allclose(explained(model)["s"], model.fitted(which=0).iloc[:, 0] / 2)


def test_stumps_give_each_variable_its_partial_dependence():
    model = gb.gamboost("y ~ btree(x, z, g)", DATA, mstop=30)
    table = explained(model)
    for name in "xzg":
        assert_allclose(table[name], model.effect(name, at=DATA[name], center=True)["effect"])


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost, gb.blackboost])
def test_each_class_has_columns_of_its_own(fit):
    terms = "bstick(x, g, knots = 1) + v" if fit is gb.gamboost else "x + g + v"
    model = fit(f"grade ~ {terms}", DATA, gb.Multinomial(), mstop=5)
    for by in "variable", "term":
        table = model.explain(by=by).to_frame()
        for name, link in model.fitted().items():
            assert_allclose(table[name].sum(axis=1), link, atol=1e-12)


def test_each_predictor_has_columns_of_its_own():
    model = gb.glmboostLSS("y ~ x * g", DATA, mstop=20)
    table = explained(model, NEW, offset="v")
    for name, link in model.predict(NEW, offset="v").items():
        assert_allclose(table[name].sum(axis=1), link)
    assert_frame_equal(explained(model, NEW, parameter="sigma"), table["sigma"])
    assert [ax.get_title() for ax in model.explain(NEW).plot().axes] == ["mu", "sigma"]


def test_a_random_slope_belongs_to_its_group():
    model = gb.gamboost("y ~ bols(x) + (1 + x | g)", DATA, mstop=10)
    assert_allclose(explained(model)["g"], model.fitted(which="g").iloc[:, 0])


def test_a_variable_keeps_its_name_beside_the_offsets_column():
    X = DATA[["x", "z"]].set_axis(["(offset)", "z"], axis=1)
    table = explained(model := gb.glmboost(X, DATA["y"]), X)
    assert table.columns.tolist() == ["(offset)_", "(offset)", "z"]
    assert_allclose(table.sum(axis=1), model.fitted())


def test_the_layout_follows_by_whatever_the_number_of_rows():
    model = gb.gamboost("y ~ bols(x) + g", DATA)
    assert [explained(model, NEW[:n]).shape for n in (0, 1, 2)] == [(0, 3), (1, 3), (2, 3)]
    assert explained(model, {"x": [0.1, 0.2], "g": "a"}).shape == (2, 3)
    listed = model.explain(NEW.iloc[0]).to_frame()["contribution"]
    assert model.explain(NEW, by="term").to_frame().iloc[0].to_dict() == listed.to_dict()
    with pytest.raises(ValueError, match="by"):
        model.explain(NEW, by="row")


def test_the_plot_ranks_the_variables_by_their_spread():
    result = gb.gamboost("y ~ v + x + g", DATA).explain()
    (ax,) = result.plot().axes
    assert [text.get_text() for text in ax.get_yticklabels()] == ["x", "g", "v"]
    x = result.to_frame()["x"]
    assert_allclose(ax.lines[-1].get_xdata()[:90], np.sort(x - x.mean()))
