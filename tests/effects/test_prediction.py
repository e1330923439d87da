import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import D, G, simulated

import gamboost as gb

ORDERED = G.assign(g=pd.Categorical(G["g"], ordered=True))


@pytest.mark.parametrize(
    ("formula", "data"),
    [("y ~ bols(g)", G), ("y ~ bols(g)", ORDERED), ("y ~ bmono(g)", ORDERED)],
)
@pytest.mark.parametrize(
    "labels",
    [["c", "a", "b"], ["c"], pd.Categorical(["a", "c"], ["c", "b", "a"], ordered=True)],
)
def test_levels_are_matched_by_label(formula, data, labels):
    predicted = gb.gamboost(formula, data, mstop=300).predict(pd.DataFrame({"g": labels}))
    assert_allclose(predicted, [{"a": 1, "b": 5, "c": 9}[label] for label in labels])


def test_levels_of_by_are_matched_by_label():
    model = gb.gamboost("y ~ bols(x, by = g)", D)
    new = D.assign(g=pd.Categorical(D["g"], ["c", "b", "a"])).query("g != 'a'")
    assert_allclose(model.predict(new), model.fitted()[new.index])


def test_a_new_level():
    new = pd.DataFrame({"g": ["d"], "x": [2.0]})
    assert gb.gamboost("y ~ brandom(g, df = 2)", G).predict(new).item() == 5
    for formula in ["y ~ bols(g)", "y ~ bols(x, by = g)"]:
        with pytest.raises(ValueError, match=r"'g'.*'d'"):
            gb.gamboost(formula, D).predict(new)


@pytest.mark.parametrize("index", [[7, 3, 5], ["a", "a", "b"]])
def test_a_row_with_a_gap_gives_nan_in_its_place(index):
    model = gb.gamboost("y ~ bols(x) + bols(z)", D.eval("y = x + z"), mstop=2000)
    new = pd.DataFrame({"x": [np.nan, 2, 3], "z": [0, 10, np.nan], "unused": np.nan}, index)
    pd.testing.assert_series_equal(model.predict(new), pd.Series([np.nan, 12, np.nan], index))
    assert model.predict(new, which=[0, 1]).isna().to_numpy().tolist() == [[1, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize("family", [gb.Binomial(), gb.PropOdds(), gb.Multinomial()], ids=str)
@pytest.mark.parametrize("type", ["link", "response", "class"])
@pytest.mark.parametrize("mstop", [0, 10])
def test_the_result_has_one_type_for_any_number_of_rows(family, type, mstop):
    data = simulated()
    model = gb.gamboost("yes ~ x + g", data, family, mstop=mstop)
    whole = model.predict(data, type)
    for size in (0, 1, 40_000):
        rows = np.arange(size) % len(data)
        assert model.predict(data.iloc[rows], type).equals(whole.iloc[rows])
    if mstop:
        gaps = model.predict(data.assign(x=data["x"].mask(data.index == 2)), type)
        assert np.flatnonzero(pd.DataFrame(gaps).isna().all(axis=1)).tolist() == [2]


@pytest.mark.parametrize(
    "term", ["bbs(log(x))", "bols(I(x^2))", "bols(scale(x))", "bols(poly(x, 2))"]
)
def test_transformations_remember_their_training(term):
    model = gb.gamboost(f"y ~ {term}", D)
    assert_allclose(model.predict(D.iloc[[4, 2]]), model.fitted()[[4, 2]])


def test_offsets():
    data = pd.DataFrame({"x": [0, 1] * 4, "e": np.repeat([10, 100, 1000, 50], 2)})
    data = data.eval("y = e * (1 + x) / 10").assign(log_e=np.log(data["e"]))
    fit = {"data": data, "family": gb.Poisson(), "mstop": 500}
    by_name = gb.gamboost("y ~ bols(x)", offset="log_e", **fit)
    by_array = gb.gamboost("y ~ bols(x)", offset=data["log_e"].to_numpy(), **fit)
    for model in gb.gamboost("y ~ bols(x) + offset(log(e))", **fit), by_name:
        assert_allclose(model.predict(data, "response"), data["y"], rtol=1e-5)
        assert_allclose(model.predict(data[["x"]], "response", offset=0)[:2], [0.1, 0.2], rtol=1e-5)
        with pytest.raises(ValueError, match="offset"):
            model.predict(data[["x"]])
    model = by_array
    assert_allclose(model.predict(data, "response", offset=data["log_e"]), data["y"], rtol=1e-5)
    assert_allclose(model.offset, data["log_e"] + np.log(0.15))
    with pytest.raises(ValueError, match="offset="):
        model.predict(data)


def test_extrapolation_is_linear_and_warns_once():
    model = gb.gamboost("y ~ bbs(x) + bbs(x, by = z)", D)
    with pytest.warns(gb.GamboostWarning, match="3 value.* of 'x'") as caught:
        predicted = model.predict(pd.DataFrame({"x": [12.0, 13, 14, 15], "z": 1}))
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert_allclose(np.diff(predicted, 2), 0, atol=1e-10)


def test_a_cyclic_term_wraps():
    model = gb.gamboost("y ~ bbs(x, cyclic = TRUE, boundary.knots = c(0, 24), knots = 6)", D)
    assert_allclose(model.predict({"x": [25, -23]}), model.fitted()[0])


def test_nothing_changes_a_model():
    data = D.assign(site=list("pq") * 6)
    model = gb.gamboost("y ~ bbs(x) + bols(g)", data, mstop=10)
    fitted, longer = model.fitted(), model[20].risk()
    folds = np.asarray(gb.cv(model, "kfold", 2, groups="site", seed=1))
    data.loc[:, ["x", "y"]], data.loc[:, "site"] = 0.0, "p"
    assert model[3].mstop == 3
    model.risk()[:], model.selected()[:] = 0, 0
    coef = model.coef()["bbs(x)"]
    coef.iloc[:] = 0
    assert_array_equal(model.fitted(), fitted)
    assert_array_equal(model[20].risk(), longer)
    assert_array_equal(gb.cv(model, "kfold", 2, groups="site", seed=1), folds)
    with pytest.raises(TypeError):
        iter(model)


def test_which_takes_whole_names():
    data = D.rename(columns={"x": "x1", "z": "x10"})
    model = gb.gamboost("y ~ bbs(x1, df=3) + bols(x10) + bols(g, by = x1)", data)
    assert list(model.coef("x1")) == ["bbs(x1, df = 3)", "bols(g, by = x1)"]
    assert list(model.coef(["bols( x10 )", 0])) == ["bols(x10)", "bbs(x1, df = 3)"]
    assert model.predict(data[["x10"]], which=1).columns.tolist() == ["bols(x10)"]
    assert not model[0].coef("x10")["bols(x10)"].any()
    with pytest.raises(ValueError, match="Did you mean 'x10'"):
        model.coef("x100")
    for wrong in (3, -1, True):
        with pytest.raises(ValueError, match="which"):
            model.coef(wrong)


def test_aggregates():
    data = simulated()
    model = gb.gamboost("yes ~ x + g", data, gb.Binomial(), mstop=30)
    along = model.predict(data, "response", aggregate="cumsum")
    assert_allclose(along[7], model[7].predict(data, "response"))
    assert_allclose(model.predict(aggregate="none").sum(axis=1) + model.offset, model.fitted())
    assert_allclose(
        model.predict(which=0, aggregate="cumsum")[9], model[9].predict(which=0).squeeze()
    )
    assert_allclose(
        model.coef(0, aggregate="cumsum")[model.terms[0]][9], model[9].coef(0)[model.terms[0]]
    )


def test_coefficients_go_with_the_extracted_design():
    data = simulated().eval("x = x + 50")
    model = gb.gamboost("y ~ bols(x, g) + bbs(v, center = TRUE) + bols(x) %X% bols(h)", data)
    coef, designs = model.coef(off2int=True), model.extract("design")
    total = coef.pop("(Intercept)").item() + sum(designs[term] @ coef[term] for term in coef)
    assert_allclose(total, model.fitted(), atol=1e-9)


def test_a_grid_reuses_a_missing_margin():
    rng = np.random.default_rng(0)
    data = {"x": np.arange(9.0), "z": np.arange(7.0), "y": rng.normal(size=63)}
    model = gb.gamboost("y ~ bbs(x, knots = 3, df = 3) %O% bols(z, df = 2)", data)
    assert_allclose(model.predict({"x": [4.0]}), model.fitted()[4::9])
    assert len(model.cvrisk(gb.cv(model, "kfold", 3, seed=1)).risk) == 3


@pytest.mark.parametrize("term", ['bols(I(grade > "low"))', "bols(as.numeric(grade))"])
def test_an_order_is_that_of_training(term):
    data = simulated()
    model, text = gb.gamboost(f"y ~ {term}", data), data["grade"].astype(str)
    for grade in (text, pd.Categorical(text, ordered=True)):
        assert_allclose(model.predict(data.assign(grade=grade)), model.fitted())


@pytest.mark.parametrize("term", ["brandom(h, df = 1)", "bols(h)"])
@pytest.mark.parametrize("kind", [int, float, str])
def test_truth_in_any_spelling(term, kind):
    data = simulated()
    model = gb.gamboost(f"y ~ {term}", data)
    assert_allclose(model.predict(data.astype({"h": kind})), model.fitted())


def test_a_level_that_has_lost_its_zeros_is_not_a_new_level():
    model = gb.gamboost("y ~ brandom(g, df = 2)", G.assign(g=["001", "002", "003"] * 4))
    with pytest.raises(ValueError, match="'g' has the level '1'"):
        model.predict({"g": [1]})


def test_new_data_for_a_grid_must_name_a_margin():
    data = {"x": np.arange(9.0), "z": np.arange(7.0), "y": np.arange(63.0)}
    with pytest.raises(ValueError, match="none of the grid's columns"):
        gb.gamboost("y ~ bols(x) %O% bols(z)", data).predict({"X": [1]})


@pytest.mark.parametrize("options", [{}, {"which": ""}, {"aggregate": "cumsum"}, {"bands": 0.9}])
def test_blocks_of_rows_with_missing_values_and_new_levels_change_nothing(options, monkeypatch):
    model = gb.gamboost("y ~ bols(x) + g", simulated(), mstop=30)
    rows = simulated(40, 1)
    rows = rows.assign(
        x=rows["x"].mask(rows.index % 7 == 1), g=rows["g"].astype(str).mask(rows.index < 9, "new")
    )
    whole = model.predict(rows, unseen="average", **options)
    monkeypatch.setattr("gamboost.effects.average_effect._BLOCK", 4)
    monkeypatch.setattr("gamboost.effects.prediction.bands._BLOCK", 4)
    assert_allclose(model.predict(rows, unseen="average", **options), whole, rtol=1e-12)
    assert pd.DataFrame(whole).isna().any(axis=1).equals(rows["x"].isna())
