"""Models with several predictors are ordinary models."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_loop import assert_takes_the_plain_path, searching
from scipy import optimize
from tables import LEARNERS, LSS_FAMILIES, OBJECTS, quiet, simulated

import gamboost as gb

WAYS = [
    {"method": method, "descent": descent}
    for method, descent in product(["cyclic", "noncyclic"], ["gradient", "fisher"])
]
ways = pytest.mark.parametrize("way", WAYS, ids=lambda way: "-".join(way.values()))
families = pytest.mark.parametrize(("family", "response"), LSS_FAMILIES, ids=str)
WEIGHTS = np.arange(90) % 4


def spreading(size=300, seed=0):
    """x moves the mean, and z the spread."""
    data, noise = simulated(size, seed), np.random.default_rng(seed + 1).normal(size=size)
    return data.assign(y=2 * data["x"] + np.exp(2 * data["z"] - 1.5) * noise)


def fit(formula, data, family=None, **options):
    with quiet("never updated|no longer updated|iterative|constrain|constant"):
        return gb.gamboostLSS(formula, data, family, objects=OBJECTS, **options)


@pytest.fixture(scope="module")
def model():
    formula = {"mu": "y ~ x + bols(v) + g", "sigma": "y ~ bols(z) + v"}
    return gb.gamboostLSS(formula, spreading(), mstop={"mu": 40, "sigma": 25}, descent="fisher")


@families
def test_every_learner_takes_the_plain_path(family, response):
    rng = np.random.default_rng(LSS_FAMILIES.index((family, response)))
    for way, terms in zip(WAYS, rng.permutation(LEARNERS)[:8].reshape(4, 2), strict=True):
        formula = f"{response} ~ bbs(v) + {' + '.join(terms)}"
        problem = fit(formula, simulated(120, rng.integers(1000)), family, mstop=0, **way)._problem
        balanced = replace(problem.structure, balance=rng.uniform(0.7, 1.3, 99))
        problem = replace(problem, structure=balanced).until([13] * len(family.parameters))
        with searching(rng.random() < 0.5):
            assert_takes_the_plain_path(problem)


@ways
def test_linear_models_take_the_plain_path_to_the_maximum_likelihood(way):
    data, formula = spreading(120), {"mu": "y ~ x + v", "sigma": "y ~ z"}
    model = gb.glmboostLSS(formula, data, mstop=600, nu=0.2, **way)
    assert_takes_the_plain_path(model._problem)
    y, x, v, z = data[["y", "x", "v", "z"]].to_numpy().T

    def risk(b):
        return gb.GaussianLSS().loss(y, np.c_[b[0] + b[1] * x + b[2] * v, b[3] + b[4] * z]).sum()

    best = optimize.minimize(risk, np.zeros(5))
    assert model.loglik() == pytest.approx(-best.fun, rel=1e-8)
    assert_allclose(pd.concat(model.coef(off2int=True)), best.x, atol=1e-3)


@families
def test_a_saved_fit_goes_on_as_a_direct_one(family, response, tmp_path):
    data, formula = simulated(), f"{response} ~ bbs(x, knots = 6) + bols(v) + g"
    for way in WAYS:
        direct = fit(formula, data, family, mstop=23, **way)
        direct[7].save(tmp_path / "model")
        assert_array_equal(gb.load(tmp_path / "model").predict(data), direct[7].predict(data))
        with quiet("never updated"):
            further = gb.load(tmp_path / "model", data)[10][23]
        assert (further.mstop, further.family) == (direct.mstop, family)
        assert_allclose(further.fitted(), direct.fitted(), atol=1e-8)


@families
def test_a_whole_weight_equals_repeated_rows(family, response):
    data, formula = simulated(), f"{response} ~ bols(x) + bols(v) + g"
    steadied = family._with(stabilization="MAD")
    for own, way in (steadied, WAYS[0]), (family, WAYS[3]):
        way = way | {"reproduce": "mboost" if family.has_scale else None}  # or they are precisions
        weighted = fit(formula, data, own, weights=WEIGHTS, mstop=12, **way)
        repeated = fit(formula, data.loc[data.index.repeat(WEIGHTS)], own, mstop=12, **way)
        assert_allclose(repeated.predict(data), weighted.predict(data), atol=1e-6)


@pytest.mark.parametrize("descent", ["gradient", "fisher"])
def test_other_mstops_give_the_model_that_was_fitted_with_them(descent):
    first = fit("y ~ x + z", spreading(), mstop={"mu": 30, "sigma": 12}, descent=descent)
    for asked in {"mu": 8, "sigma": 25}, {"mu": 0, "sigma": 3}, {"mu": 45, "sigma": 12}:
        direct = fit("y ~ x + z", spreading(), mstop=asked, descent=descent)
        assert first[asked].mstop == asked
        assert_allclose(first[asked].fitted(), direct.fitted(), atol=1e-10)
    assert first[{"sigma": 5}].mstop == {"mu": 30, "sigma": 5}


@pytest.mark.parametrize("method", ["cyclic", "noncyclic"])
@pytest.mark.parametrize("family", [gb.GaussianLSS(), gb.StudentTLSS()], ids=str)
def test_fishers_fit_is_the_same_in_any_unit(family, method):
    small, large = (
        fit(f"I({unit} * y) ~ x + z + g", spreading(), family, method=method, descent="fisher")
        for unit in (0.001, 1000)
    )
    assert_array_equal(small.selected(), large.selected())
    ratios = (large.fitted("response") / small.fitted("response")).to_numpy()
    assert_allclose(ratios / [1e6, 1e6, 1][: ratios.shape[1]], 1, rtol=1e-6)


def test_a_parameter_that_gradient_steps_starve_is_named():
    with pytest.warns(gb.GamboostWarning, match="'mu' was never updated. Use descent=\"fisher\""):
        gb.gamboostLSS("I(100 * y) ~ x + z", spreading(), method="noncyclic", descent="gradient")
    with pytest.warns(gb.GamboostWarning, match="steps of 'mu' together go only.*fisher"):
        gb.gamboostLSS("I(100 * y) ~ x + z", spreading(), descent="gradient")


def test_a_parameter_that_gradient_steps_leave_stuck_is_named():
    rng, data = np.random.default_rng(0), simulated(1000)
    narrow = data.assign(y=6 * data["x"] + 0.1 * rng.normal(size=1000))
    with pytest.warns(gb.GamboostWarning, match="Steps of 'mu' overshoot.*fisher"):
        gb.glmboostLSS("y ~ x", narrow, method="noncyclic", mstop=500, descent="gradient")
    heavy = data.assign(y=6 * data["x"] + 0.3 * rng.standard_t(3, 1000))
    with pytest.warns(gb.GamboostWarning, match="'df' started at the limit.*fisher"):
        gb.glmboostLSS("y ~ x", heavy, gb.StudentTLSS(), mstop=300, descent="gradient")
    found = gb.glmboostLSS("y ~ x", heavy, gb.StudentTLSS(), mstop=300)
    assert found.fitted("response")["df"].median() == pytest.approx(3, abs=1)
    gb.glmboostLSS(
        "y ~ x", narrow, gb.StudentTLSS(), mstop=300, descent="gradient"
    )  # a right limit


@pytest.mark.parametrize(
    ("family", "descent"),
    [
        (gb.GammaReg(), "fisher"),
        (gb.NBinomial(), "fisher"),
        *product([gb.GammaLSS(), gb.NBinomialLSS(), gb.GaussianLSS()], ["gradient", "fisher"]),
    ],
    ids=str,
)
def test_no_step_leaps_far_past_a_small_group_of_large_values(family, descent):
    rare, rng = np.arange(5000) < 10, np.random.default_rng(0)
    data = pd.DataFrame({"rare": rare, "y": np.ceil(rng.gamma(2, np.where(rare, 500, 0.5)))})
    boost = gb.gamboostLSS if hasattr(family, "parameters") else gb.gamboost
    with quiet("together go|on its bound|at the limit"):
        law = boost("y ~ rare", data, family, descent=descent).distribution(data.head(1))
    size = np.hypot(law.mean(), law.std()) / np.sqrt(np.mean(data["y"][:10] ** 2))
    assert 0.5 < size < 2


def test_a_fold_with_a_constant_response_is_refused():
    model = fit("share ~ x", simulated().assign(share=[0.9] + [0.5] * 89), gb.BetaLSS(), mstop=0)
    with pytest.raises(ValueError, match="constant where the weights or a fold"):
        model.cvrisk(WEIGHTS[:, None])


def test_the_singular_of_families_is_corrected():
    with pytest.raises(TypeError, match="it is families="):
        gb.gamboostLSS("y ~ x", simulated(), family=gb.GaussianLSS())


@pytest.mark.parametrize("kind", [gb.NBinomialLSS, gb.ZINBLSS, gb.ZIPoLSS, gb.HurdleLSS])
def test_counts_with_too_little_spread_still_get_their_mean(kind):
    data = simulated(400)
    data["count"] = np.random.default_rng(0).binomial(8, 0.2 + 0.5 * data["x"])
    model = fit("count ~ bols(x) + bols(z)", data, kind(), mstop=200, **WAYS[3])
    assert_allclose(model.fitted("response", parameter="mu"), 1.6 + 4 * data["x"], rtol=0.3)


def test_an_exposure_belongs_to_mu_and_its_unit_does_not_matter():
    data = simulated()
    hours, minutes = (
        fit(f"count ~ x + offset(log({unit} * time))", data, gb.NBinomialLSS()) for unit in (1, 60)
    )
    assert_allclose(minutes.fitted(), hours.fitted(), atol=1e-6)
    longer = hours.predict(data.eval("time = 2 * time")) - hours.fitted()
    assert_allclose(longer - [np.log(2), 0], 0, atol=1e-12)


def test_a_constant_scale_is_the_residuals_root_mean_square():
    data = spreading()
    model = fit({"mu": "y ~ bols(x)", "sigma": "~ 1"}, data, descent="fisher", nu=0.5)
    mu, sigma = model.fitted("response").to_numpy().T
    assert_allclose(sigma, np.sqrt(np.mean((data["y"] - mu) ** 2)))


def test_results_go_by_parameter(model):
    assert model.terms_of("sigma") == ["bols(z)", "bbs(v, df = 4)"]
    assert model.terms[3:] == ["sigma: bols(z)", "sigma: bbs(v, df = 4)"]
    for name, count in model.mstop.items():
        parts = model.fitted(which="", parameter=name).sum(axis=1)
        assert_allclose(model.offset[name] + parts, model.fitted()[name])
        assert len(model.selected(parameter=name)) == count
        assert model.summary(parameter=name).to_frame().index.tolist() == model.terms_of(name)
        explained = model.explain(spreading().iloc[0], parameter=name).to_frame()["contribution"]
        assert explained.sum() == pytest.approx(model.fitted()[name][0])
    slope = model.coef()["sigma"]["bols(z)"]["z"]
    assert 1 < slope < 2
    assert_allclose(np.polyfit(*model.effect("z").to_numpy().T, 1)[0], slope)
    assert model.residuals().columns.tolist() == ["mu", "sigma"]
    assert model.extract("df", "v").index.tolist() == ["mu: bols(v)", "sigma: bbs(v, df = 4)"]


def test_importance_splits_the_fall_in_risk(model):
    whole = model.varimp().to_frame()
    each = [model.varimp(parameter=name).to_frame() for name in model.parameters]
    assert [part["share"].idxmax() for part in each] == ["bbs(x, df = 4)", "bols(z)"]
    assert_allclose(pd.concat(each)["reduction"], whole["reduction"], atol=1e-12)
    assert whole["reduction"].sum() == pytest.approx((model.risk()[0] - model.risk()[-1]) / 300)


def test_plots_name_their_parameter(model):
    labels = [ax.get_ylabel() for ax in model.plot(["x", "z"]).axes]
    assert labels == ["effect (mu)", "effect (log sigma)"]
    assert [ax.get_xlabel() for ax in model.plot("v", parameter="sigma").axes] == ["v"]


def test_cyclic_risks_are_those_of_weighted_fits():
    data, grid = spreading(90), {"mu": [0, 7, 25], "sigma": [3, 12]}
    way = {
        "descent": "fisher",
        "reproduce": "mboost",
    }  # whose knots ignore the weights, as in folds
    with quiet("end of the grid"):
        tuned = fit("y ~ x + z", data, **way).cvrisk(WEIGHTS[:, None], grid=grid)
    for (mu, sigma), risk in tuned.to_frame()["risk"].items():
        mstop = {"mu": mu, "sigma": sigma}
        f = fit("y ~ x + z", data, weights=WEIGHTS, mstop=mstop, **way).predict(data)
        assert risk == pytest.approx(gb.GaussianLSS().loss(data["y"], f.values)[::4].mean())
    assert tuple(tuned.model.mstop.values()) == tuned.to_frame()["risk"].idxmin()
    assert len(tuned.plot().axes[0].lines) == 4


@pytest.mark.parametrize("way", WAYS[1::2], ids=str)
def test_tuning_goes_on_until_the_risk_turns(way):
    short = fit("y ~ x + z + v", spreading(), mstop=4, nu=0.3, **way)
    folds = gb.cv(short, "kfold", 3, seed=1)
    with pytest.warns(gb.GamboostWarning, match="extend=True"):
        short.cvrisk(folds, extend=False)
    tuned = short.cvrisk(folds)
    assert (pd.Series(tuned.mstop) > 4).all()
    assert (pd.Series(tuned.mstop) < tuned.grid.max(axis=0)).all()


@ways
def test_early_stopping_keeps_the_best_step(way):
    later = spreading(200, 5)
    model = fit("y ~ x + z + v", spreading(90), mstop=2000, validation=later, patience=20, **way)
    risks = [gb.GaussianLSS().loss(later["y"], np.array(f)).mean() for f in around(model, later)]
    assert len(model.risk()) < 2000 and np.argmin(risks) == 1


def around(model, rows):
    steps = np.min(pd.Series(model.mstop))
    with quiet("beyond the training range"):
        return [each.predict(rows) for each in (model[steps - 5], model, model[steps + 5])]


@ways
def test_stability_selection_finds_each_parameters_variable(way):
    model = fit("y ~ bols(x) + bols(z) + bols(v)", spreading(), **way)
    assert model.stabsel(q=2, cutoff=0.9, B=5, seed=1).selected == ["mu: bols(x)", "sigma: bols(z)"]
    assert model.stabsel(q=1, cutoff=0.9, B=5, seed=1, parameter="sigma").selected == ["bols(z)"]


def test_bootstrap_bands_surround_the_effect(model):
    table = model.confint("z", B=20, B_mstop=0, seed=1).to_frame().iloc[[0, -1]]
    assert (table["lower"] < table["effect"]).all() and (table["effect"] < table["upper"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": {"mu": "y ~ x", "sigma": "y ~ z", "nu": "y ~ v"}}, "formula names 'nu'"),
        ({"formula": {"mu": "y ~ x"}}, "formula lacks 'sigma'.*y ~ 1"),
        ({"formula": {"mu": "y ~ x", "sigma": "v ~ x"}}, "same response"),
        ({"formula": {"mu": "y ~ x", "sigma": "y ~ x + offset(z)"}}, "Only 'mu'"),
        ({"mstop": {"mu": 1, "sd": 1}}, "mstop names 'sd'"),
        ({"mstop": {"mu": 1, "sigma": 1}, "method": "noncyclic"}, "one number"),
        ({"nu": {"mu": 0.1, "sigma": 0}}, "nu"),
        ({"offset": 1}, "which parameter"),
        ({"offset": {"sigma": "z"}}, "Only 'mu'"),
        ({"method": "outer"}, "method must be one of"),
        ({"families": gb.Gaussian()}, "several parameters"),
        ({"families": gb.GaussianLSS("MAD"), "descent": "fisher"}, "stabilization"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboostLSS(**{"formula": "y ~ x", "data": simulated()} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.coef(parameter="df"), "parameter must be one of 'mu', 'sigma'"),
        (lambda model: model.effect("v"), "Give parameter="),
        (lambda model: model[{"df": 3}], "one of 'mu', 'sigma'"),
        (lambda model: model.aic(), "cvrisk"),
        (lambda model: model.predict(type="class"), "no classes"),
        (lambda model: gb.blackboost("y ~ x", simulated(), model.family), "gamboostLSS"),
    ],
)
def test_bad_calls_are_named(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)
