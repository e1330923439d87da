import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import OBJECTS, quiet, simulated

import gamboost as gb
from gamboost.inference.hat import Hat


def dense_hat(model, weights, curvature):
    hat, traces, along = np.zeros((len(weights),) * 2), [], model.predict(aggregate="cumsum")
    for m, term in enumerate(model.selected(), 1):
        label = model.terms[term]
        x, k = model.extract("design", label)[label], model.extract("penalty", label)[label]
        s = x @ np.linalg.solve(
            x.T * weights @ x + model.extract("lambda")[label] * k, x.T * weights
        )
        hat += model.nu * curvature(along[m].to_numpy())[:, None] * s @ (np.eye(len(s)) - hat)
        traces.append(hat.trace())
    return hat, traces


@pytest.mark.parametrize("knots", [4, 60], ids=["on coefficients", "on rows"])
@pytest.mark.parametrize(
    ("response", "family", "curvature"),
    [
        ("y", gb.Gaussian(), np.ones_like),
        ("count", gb.Poisson(), np.exp),
        ("yes", gb.Binomial(), lambda f: np.cosh(f / 2) ** -2),
    ],
)
def test_the_hat_matrix_against_its_definition(knots, response, family, curvature):
    data, weights = simulated(), np.arange(90) % 3.0
    splines = f"bbs(x, knots = {knots}) + bbs(v, knots = {knots})"
    formula = f"{response} ~ {splines} + bols(g) + brandom(o, df = 3)"
    model = gb.gamboost(formula, data, family, weights=weights, mstop=60)
    hat, traces = dense_hat(model, model.weights.to_numpy(), curvature)
    assert_allclose(model.hatvalues(), hat.diagonal(), atol=1e-9)
    with quiet("last iteration"):
        criterion = model.aic(extend=False)
    assert_allclose(criterion.to_frame()["df"], traces, rtol=1e-7)
    assert (criterion.model.mstop, criterion.value) == (
        criterion.to_frame()["value"].idxmin(),
        criterion.to_frame()["value"].min(),
    )


@pytest.mark.parametrize("knots", [4, 60], ids=["on coefficients", "on rows"])
@pytest.mark.parametrize("descent", ["gradient", "fisher"])
def test_an_extended_criterion_equals_that_of_the_longer_path(knots, descent, monkeypatch):
    formula = f"count ~ bbs(x, knots = {knots}) + bbs(v, knots = {knots}) + bols(g) + bols(z)"
    model = gb.gamboost(formula, simulated(), gb.Poisson(), mstop=8, nu=0.03, descent=descent)
    followed, follow = [], Hat.follow
    monkeypatch.setattr(Hat, "follow", lambda *x: followed.append(follow(*x)) or followed[-1])
    with quiet("least"):
        table = model.aic(extend=300).to_frame()
        assert_allclose(table, model[len(table)].aic(extend=False).to_frame())
    assert any(followed)


def test_the_hat_matrix_with_many_levels_and_in_blocks_of_rows(monkeypatch):
    monkeypatch.setattr("gamboost.inference.side_by_side._BLOCK", 128)
    data = simulated(300).assign(k=pd.Categorical(np.arange(300) % 70))
    terms = "bols(k, intercept = FALSE, df = 3) + bspatial(x, z, knots = 2) + bdecomp(v)"
    model = gb.gamboost(f"count ~ {terms}", data, gb.Poisson(), mstop=40, descent="gradient")
    assert len(set(model.selected())) > 2 and any(
        ", df = 3" in model.terms[t] for t in model.selected()
    )
    hat, traces = dense_hat(model, np.ones(300), np.exp)
    assert_allclose(model.hatvalues(), hat.diagonal(), atol=1e-9)
    with quiet("least"):
        assert_allclose(model.aic(extend=False).to_frame()["df"], traces)


def test_a_factor_fitted_in_full_has_as_many_df_as_levels():
    assert gb.gamboost("y ~ g", simulated(), mstop=300).hatvalues().sum() == pytest.approx(4)


def test_criteria_refuse_what_they_do_not_cover():
    data = simulated()
    with pytest.raises(ValueError, match=r"bmono\(x\) is constrained"):
        gb.gamboost("y ~ bmono(x)", data).aic()
    with pytest.raises(ValueError, match="needs a likelihood"):
        gb.gamboost("y ~ x", data, gb.Laplace()).aic()
    with pytest.raises(ValueError, match="'classical'"):
        gb.gamboost("yes ~ x", data, gb.Binomial()).aic("corrected")


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 60))
    return gb.glmboost(x, x[:, :3].sum(axis=1) + rng.normal(size=100), mstop=200)


@pytest.mark.parametrize("assumption", ["none", "unimodal", "r-concave"])
def test_stability_selection_from_any_two_settings(wide, assumption):
    options = {"assumption": assumption, "seed": 1, "B": 20, "n_jobs": 1}
    result = wide.stabsel(q=6, cutoff=0.9, **options)
    assert result.selected == ["V1", "V2", "V3"]
    assert result.max.sum() == pytest.approx(6)
    assert wide.stabsel(cutoff=0.9, PFER=1.01 * result.PFER, **options).q == 6
    assert wide.stabsel(q=6, PFER=1.01 * result.PFER, **options).cutoff == pytest.approx(
        0.9, abs=0.005
    )


def test_stability_selection_says_when_it_falls_short(wide):
    with pytest.warns(gb.GamboostWarning, match="fewer than q"):
        wide[3].update(reproduce="mboost").stabsel(q=6, cutoff=0.9, B=3)
    with pytest.warns(gb.GamboostWarning, match="Even the cutoff 1"):
        wide.stabsel(q=10, PFER=0.1, sampling_type="MB", B=3)
    with pytest.warns(gb.GamboostWarning, match="needs half-samples"):
        wide.stabsel(q=3, cutoff=0.9, folds=gb.cv(wide, "kfold", seed=1))
    with pytest.raises(ValueError, match="exactly two"):
        wide.stabsel(q=3)


def test_intervals_for_a_slope_have_the_classical_width_at_convergence():
    data = simulated(300)
    table = (
        gb.glmboost("y ~ x", data, nu=1, mstop=10, reproduce="mboost")
        .confint(B=400, B_mstop=0, seed=1)
        .to_frame()
    )
    (slope, intercept), covariance = np.polyfit(data["x"], data["y"], 1, cov=True)
    assert_allclose(table["estimate"], [intercept, slope])
    assert_allclose(
        table["upper"] - table["lower"], 3.92 * np.sqrt(covariance.diagonal()[::-1]), rtol=0.15
    )


def test_bands_widen_when_whole_groups_are_drawn():
    data = simulated(30).loc[np.arange(30).repeat(9)].reset_index(names="site")
    model = gb.gamboost("y ~ bols(x) + g", data, mstop=40, nu=0.5, reproduce="mboost")
    rows, groups = (
        model.confint("x", B=60, B_mstop=0, groups=g, seed=1).to_frame() for g in (None, "site")
    )
    assert_allclose(rows["effect"], model.effect("x")["effect"])
    assert (groups["upper"] - groups["lower"]).mean() > 2 * (rows["upper"] - rows["lower"]).mean()


def test_each_refit_chooses_its_own_mstop():
    model = gb.gamboost(
        "y ~ bbs(z, df = 12)", simulated(), mstop=60, reproduce="mboost"
    )  # z is noise
    kept, chosen = (model.confint(B=15, B_mstop=inner, seed=1).to_frame() for inner in (0, 4))
    assert (chosen["upper"] - chosen["lower"]).mean() < 0.9 * (kept["upper"] - kept["lower"]).mean()


@pytest.mark.parametrize(
    "term",
    [
        "bbs(log(x))",
        "bols(x, z, v)",
        "bbs(x, by = z)",
        "bspatial(x, z, by = h, knots = 3, df = 6)",
        "bols(factor(count))",
        "bmrf(g, bnd = neighbours)",
    ],
)
def test_an_effect_is_the_partial_prediction_at_its_points(term):
    model = gb.gamboost(f"y ~ {term}", simulated(), objects=OBJECTS)
    table = model.effect(0)
    assert table.columns[-1] == "effect"
    assert_allclose(table["effect"], model.predict(table, which=0).squeeze(), atol=1e-12)


def test_derivatives():
    x = np.linspace(1, 3, 200)
    model = gb.gamboost("y ~ bbs(log(x), df = 20)", {"x": x, "y": np.log(x) ** 2}, nu=1)
    first, second = (model.effect("x", derivative=order) for order in (1, 2))
    x = first["x"]
    assert_allclose(first["effect"], 2 * np.log(x) / x, atol=1e-3)
    assert_allclose(second["effect"], 2 * (1 - np.log(x)) / x**2, atol=0.05)


@pytest.mark.parametrize("family", [gb.PropOdds(), gb.Multinomial()], ids=str)
def test_contributions_sum_to_the_prediction(family):
    data = simulated()
    model = gb.gamboost("grade ~ x + g + h + offset(z)", data, family, mstop=20)
    for row in (data.iloc[4], data.iloc[[4]], data.iloc[4].to_dict()):
        assert_allclose(model.explain(row).to_frame().sum(), np.ravel(model.fitted().iloc[4]))


def test_paths():
    model = gb.gamboost("y ~ bols(x) + g + bols(v)", simulated())
    counts, coefficients = model.selection_path().to_frame(), model.coef_path("x").to_frame()
    assert counts.loc[50].tolist() == np.bincount(model.selected()[:50], minlength=3).tolist()
    assert_allclose(coefficients.loc[[0, 50]], [[0, 0], model[50].coef()["bols(x)"]])


def test_importance_by_variable():
    model = gb.gamboost("y ~ bols(x) + bbs(log(x)) + bols(x, by = h) + v", simulated())
    table = model.varimp("variable").to_frame()
    assert table.index.tolist() == ["x", "x, h", "v"]
    pd.testing.assert_series_equal(table.sum(), model.varimp().to_frame().sum())
    assert table["reduction"].sum() == pytest.approx((model.risk()[0] - model.risk()[-1]) / 90)
