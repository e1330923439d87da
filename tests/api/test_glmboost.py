import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from tables import FAMILIES, D, G, quiet, simulated

import gamboost as gb


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("x * h", ["x", "hTRUE", "x:hTRUE"]),
        ("(x + z + v)^2 - x:v", ["x", "z", "v", "x:z", "z:v"]),
        ("h / x", ["hTRUE", "hFALSE:x", "hTRUE:x"]),
        ("x %in% h", ["x:hFALSE", "x:hTRUE"]),
        ("(x + z) %in% (v + time)", ["x:v:time", "z:v:time"]),
        ("grade + poly(x, 2)", ["grade.L", "grade.Q", "poly(x, 2)1", "poly(x, 2)2"]),
    ],
)
def test_rs_algebra_and_names(right, terms):
    assert gb.glmboost(f"y ~ {right}", simulated()).terms == ["(Intercept)", *terms]


@pytest.mark.parametrize("center", [True, False])
def test_the_limit_is_least_squares(center):
    model = gb.glmboost("y ~ x + z", D, center=center, mstop=3000, nu=1)
    design = np.column_stack([np.ones(12), D["x"], D["z"]])
    assert_allclose(model.coef(off2int=True), np.linalg.lstsq(design, D["y"], rcond=None)[0])
    assert_allclose(
        model.coef(aggregate="cumsum", off2int=True)[40], model[40].coef([0, 1, 2], off2int=True)
    )


def test_levels_are_matched_by_label():
    model = gb.glmboost("y ~ g", G, mstop=1000)
    assert_allclose(
        model.predict({"g": pd.Categorical(["c", "a", None], list("cba"))}), [9, 1, np.nan]
    )
    with pytest.raises(ValueError, match=r"'g'.*'d'"):
        model.predict({"g": ["d"]})


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array, sparse.coo_matrix])
def test_a_matrix_gives_the_fit_of_the_formula(form):
    data, weights = simulated().assign(one=1.0).eval("z = z * (z > 0.6)"), np.arange(90) % 3
    x = data[["one", "x", "z", "v"]].to_numpy()
    model = gb.glmboost(form(x), data["yes"], gb.Binomial(), weights=weights)
    expected = gb.glmboost("yes ~ x + z + v", data, gb.Binomial(), weights=weights)
    assert_allclose(model.coef().to_numpy(), expected.coef())
    assert_allclose(model.predict(form(x[:5])), expected.fitted()[:5])
    with quiet("end of the grid"):
        assert_allclose(model.cvrisk(seed=1, n_jobs=1).risk, expected.cvrisk(seed=1, n_jobs=1).risk)


def test_a_matrix_gets_no_intercept():
    x = D[["x", "z"]]
    model = gb.glmboost(x, D["y"])
    assert model.terms == ["x", "z"]
    constant, *slopes = model.coef(off2int=True)
    assert_allclose(constant + x @ slopes, model.predict(D[["z", "x"]]))
    with pytest.raises(ValueError, match="3 columns, where 2"):
        model.predict(np.ones((4, 3)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_gaps_in_a_matrix(form):
    x, y = D[["x", "z"]].to_numpy(copy=True), D["y"].to_numpy(copy=True)
    x[2, 1], y[5] = np.nan, np.nan
    with pytest.warns(gb.GamboostWarning, match="Dropped 2 of 12"):
        model = gb.glmboost(form(x), y)
    pd.testing.assert_series_equal(
        model.fitted(), gb.glmboost("y ~ x + z", D.drop([2, 5])).fitted()
    )
    assert np.flatnonzero(model.predict(form(x)).isna()).tolist() == [2]
    with pytest.raises(ValueError, match=r"'V2'.*infinite"):
        gb.glmboost(form(np.nan_to_num(x, nan=np.inf)), y)


def test_constant_columns_warn_and_are_never_selected():
    with pytest.warns(gb.GamboostWarning, match="never selected: 'k', 'onea'"), quiet("offset="):
        model = gb.glmboost("y ~ k + one + x", D.assign(k=0.1, one="a"), mstop=1000, offset=0)
    assert set(model.selected()) == {0, 3}


def test_centring_without_an_intercept_warns():
    with pytest.warns(gb.GamboostWarning, match="no intercept"):
        gb.glmboost("y ~ x - 1", D, reproduce="mboost")


def test_importance_groups_a_factors_columns():
    model = gb.glmboost("y ~ x + g", simulated(), mstop=300)
    by_term, by_variable = (model.varimp(by).to_frame() for by in ("term", "variable"))
    assert by_variable.index.tolist() == ["(Intercept)", "x", "g"]
    assert_allclose(by_variable.loc["g"], by_term.loc[["gb", "gc", "gd"]].sum())
    assert model.coef("g").index.tolist() == ["gb", "gc", "gd"]


@pytest.mark.parametrize(
    ("family", "response"), [f for f in FAMILIES if not f[0].per_class], ids=str
)
def test_every_family_equals_gamboost_on_centred_columns(family, response):
    data = simulated().assign(one=1).eval("x = x - x.mean()").eval("v = v - v.mean()")
    terms = [gb.bols(name, intercept=False) for name in ("one", "x", "v")]
    additive = gb.gamboost(gb.Formula(response, terms), data, family, mstop=15)
    assert_allclose(
        gb.glmboost(f"{response} ~ x + v", data, family, mstop=15).fitted(),
        additive.fitted(),
        atol=1e-6,
    )


def test_a_frames_columns_go_by_name_in_validation_too():
    data, other = simulated(), simulated(seed=1)
    stops = [
        gb.glmboost(data[["x", "z", "v"]], data["y"], validation=(other[order], other["y"])).mstop
        for order in (["x", "z", "v"], ["v", "y", "z", "x"])
    ]
    assert 0 < stops[0] == stops[1]


def test_other_ways_for_a_matrix_to_have_gaps_or_faults():
    x = D[["x", "z"]]
    for matrix in (
        np.ma.masked_equal(x.to_numpy(), 12),
        x.astype("Float64").mask(x == 12).to_numpy(),
    ):
        with pytest.warns(gb.GamboostWarning, match="Dropped 1 of 12"):
            gb.glmboost(matrix, D["y"])
    with pytest.raises(ValueError, match="'V2' must be numeric"):
        gb.glmboost(D[["x", "g"]].to_numpy(), D["y"])
    with pytest.raises(ValueError, match="'t' holds times"):
        gb.glmboost(x.assign(t=pd.date_range("2020", periods=12)), D["y"])


def test_the_active_set_counts_the_coefficients_so_far():
    # mboost's values, from AIC(glmboost(DEXfat ~ ., bodyfat), df = "actset").
    model = gb.glmboost("DEXfat ~ .", gb.datasets.load("bodyfat"))
    found = model.aic(df="actset")
    assert (found.mstop, found.df, round(found.value, 6)) == (42, 7, 3.528995)
    assert model.aic("gMDL", df="actset").value == pytest.approx(3.055629)
    with quiet("least"):
        binary = gb.glmboost("yes ~ x + v", simulated(), gb.Binomial(), mstop=500, center=False)
        table = binary.aic(df="actset", k=np.log(90), extend=False).to_frame()
    assert 0 in binary.selected() and table["df"].max() == 3
    assert_allclose(table["value"], 2 * binary.risk()[1:] + np.log(90) * table["df"])
    with quiet():
        fixed = gb.glmboost("y ~ x - 1", simulated(), center=False, offset=0).aic(df="actset")
    assert fixed.df == 1
    with pytest.raises(ValueError, match="glmboost"):
        gb.gamboost("y ~ x", simulated()).aic(df="actset")


def test_the_plotted_intercept_can_hold_the_offset():
    model = gb.glmboost("y ~ x + v", simulated())
    lines = [line.get_ydata() for line in model.plot(off2int=True).axes[0].lines[:-1]]
    assert_allclose(sorted(y[-1] for y in lines), sorted(model.coef(off2int=True)))
    assert sum(y[0] for y in lines) == model.offset


def test_splines_and_powers_keep_what_training_gave_them():
    data = simulated()
    model = gb.glmboost("y ~ bs(x, df = 5) + ns(v, df = 3) + FP(I(z - 0.5))", data, mstop=300)
    assert_allclose(model.predict(data.head(4)), model.fitted().head(4))
    with pytest.raises(ValueError, match="undefined"):
        model.predict(data.assign(z=-9), which="z")
    with pytest.raises(ValueError, match="many tied values"):
        gb.glmboost("y ~ ns(pmax(x, 0.7), df = 4)", data)
    with pytest.raises(ValueError, match="for a spline, bbs"):
        gb.gamboost("y ~ ns(x, df = 3)", data)


def test_contrasts_are_for_the_formulas_factors():
    model = gb.glmboost("y ~ g + o", simulated(), contrasts_arg="contr.sum")
    assert model.terms[1:5] == ["g1", "g2", "g3", "o1"]
    with pytest.raises(ValueError, match="'x', which is no factor"):
        gb.glmboost("y ~ x + g", simulated(), contrasts_arg={"x": "contr.sum"})
