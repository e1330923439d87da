"""The plain call finds the truth where mboost's conventions do not. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from tables import quiet

import gamboost as gb
from gamboost.sklearn import GAMBoostRegressor, GAMBoostRegressorCV

MBOOST = {"reproduce": "mboost"}


def table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(-1, 1, n), "z": rng.uniform(-1, 1, n)})
    return data.assign(g=rng.choice(list("abc"), n), noise=rng.normal(size=n)), rng


def rmse(fitted, truth):
    return float(np.sqrt(np.mean((np.asarray(fitted) - np.asarray(truth)) ** 2)))


def poisson_glm(X, y, known):
    def score(beta):
        return X.T @ (y - np.exp(X @ beta + known))

    start = np.zeros(X.shape[1])
    start[0] = np.log(y.sum() / np.exp(known).sum())
    return optimize.root(score, start).x


# Steps and their number


def wave():
    data, _ = table(300)
    return data.assign(y=np.sin(7 * data.x) + 0.3 * data.noise)


def test_every_way_to_tune_goes_on_until_its_criterion_turns():
    data = wave()
    model, truth = gb.gamboost("y ~ x", data), np.sin(7 * data.x)
    stopped = gb.gamboost("y ~ x", data[:200], validation=data[200:])
    estimator = GAMBoostRegressor("x", cv=3, random_state=0)
    with quiet("beyond the training range"):
        tuned = [model.cvrisk(gb.cv(model, "kfold", 3, seed=1)).model, model.aic().model, stopped]
        tuned.append(estimator.fit(data[["x"]], data.y).model_)
        for each in tuned:
            assert each.mstop > 300
            assert rmse(each.predict(data), truth) < 0.1 < rmse(model.fitted(), truth) / 2


@pytest.mark.parametrize(
    ("fitting", "tuning"), [({}, {"extend": False}), ({}, {"grid": [0, 100]}), (MBOOST, {})]
)
def test_a_grid_that_was_asked_for_ends_the_search(fitting, tuning):
    model = gb.gamboost("y ~ x", wave(), **fitting)
    with pytest.warns(gb.GamboostWarning, match="end of the grid"):
        assert model.cvrisk(gb.cv(model, "kfold", 3, seed=1), **tuning).mstop == 100


def test_the_aic_does_not_go_on_into_the_noise_of_many_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 200))
    with pytest.warns(gb.GamboostWarning, match="Use cvrisk"):
        assert gb.glmboost(X, X[:, 0] + rng.normal(size=100)).aic().mstop == 100


def test_stability_selection_goes_on_until_it_has_its_terms():
    data, _ = table()
    data["y"] = 5 * data.x + data.z + 0.1 * data.noise
    stable = gb.glmboost("y ~ x + z + g", data, mstop=2).stabsel(q=2, cutoff=0.9, B=5, seed=1)
    assert set(stable.selected) == {"x", "z"}


def test_rare_events_get_their_slope():
    data, rng = table(20_000)
    data["y"] = rng.poisson(np.exp(-4.5 + 0.8 * data.x))
    model = gb.glmboost("y ~ x", data, gb.Poisson())
    exact = poisson_glm(np.column_stack([np.ones(len(data)), data.x]), data.y, np.zeros(len(data)))
    np.testing.assert_allclose(model.coef(off2int=True), exact, rtol=0.02)
    assert "chose Fisher's steps" in str(model.summary())


@pytest.mark.parametrize(
    ("formula", "family", "steps"),
    [
        ("noise ~ x", gb.Gaussian(), "gradient"),
        ("noise ~ x", gb.Laplace(), "gradient"),
        ("noise > 0 ~ x", gb.Binomial(), "gradient"),
        ("noise > 2.2 ~ x", gb.Binomial(), "Fisher's"),
        ("count ~ x", gb.Poisson(), "gradient"),
        ("count ~ x + offset(0 * z + 1)", gb.Poisson(), "gradient"),
        ("count ~ x + offset(z / 5)", gb.Poisson(), "Fisher's"),
    ],
)
def test_the_descent_suits_the_data(formula, family, steps):
    data, rng = table()
    model = gb.gamboost(formula, data.assign(count=rng.poisson(3, len(data))), family, mstop=5)
    assert f'descent="auto" chose {steps} steps' in str(model.summary())


def test_a_location_and_a_scale_both_move_in_a_large_unit():
    data, _ = table(1000)
    data["y"] = 1000 * (2 * data.x + np.exp(0.7 * data.z) * data.noise)
    found = gb.glmboostLSS("y ~ x + z", data, gb.GaussianLSS(), mstop=300).coef()
    assert found["mu"]["x"] == pytest.approx(2000, rel=0.06)
    assert found["sigma"]["z"] == pytest.approx(0.7, abs=0.08)


def test_a_group_with_a_constant_response_leaves_the_others_alone():
    data, _ = table()
    varies = data.g != "c"
    data["y"] = varies * (2 * data.x + 0.5 * data.noise)
    formulas = {"mu": "y ~ bols(x, by = g) + g", "sigma": "y ~ g"}
    model = gb.gamboostLSS(formulas, data, gb.GaussianLSS())
    assert rmse(model.predict(data, parameter="mu"), varies * 2 * data.x) < 0.1


@pytest.mark.parametrize("tau", [0.5, 0.9, 0.99])
def test_a_quantile_has_its_share_of_rows_below_it(tau):
    data, _ = table(3000)
    data["y"] = 1000 * (2 * data.x + data.noise)
    model = gb.glmboost("y ~ x", data, gb.QuantReg(tau), mstop=500)
    assert (data.y < model.fitted()).mean() == pytest.approx(tau, abs=(1 - tau) / 5)
    assert model.coef()["x"] == pytest.approx(2000, rel=0.15)


# The start


@pytest.mark.parametrize("family", [gb.Binomial(), gb.Binomial(type="glm"), gb.Multinomial()])
def test_classes_start_at_their_weighted_shares(family):
    data, rng = table()
    data["y"] = np.where(data.noise > 1.8, "rare", "often")
    weights = rng.integers(1, 4, len(data))
    model = gb.gamboost("y ~ x", data, family, weights=weights, mstop=0)
    rare = np.ravel(model.fitted("response"))[-1]
    assert rare == pytest.approx(np.average(data.y == "rare", weights=weights))


@pytest.mark.parametrize("as_column", [True, False])
def test_an_offset_per_row_gets_a_constant(as_column):
    data, rng = table()
    data["known"] = 9 + 2 * data.z
    data["y"] = rng.poisson(np.exp(-8 + 0.5 * data.x + data.known))
    offset = "known" if as_column else data.known.to_numpy()
    model = gb.glmboost("y ~ x", data, gb.Poisson(), offset=offset, mstop=200)
    exact = poisson_glm(np.column_stack([np.ones(len(data)), data.x]), data.y, data.known)
    np.testing.assert_allclose(model.coef(off2int=True), exact, rtol=1e-3)


def test_huber_resists_outliers_far_from_0():
    data, _ = table()
    data["y"] = 1000 + data.noise + 60 * (data.z > 0.8)
    assert gb.glmboost("y ~ x", data, gb.Huber(), mstop=0).offset == pytest.approx(1000, abs=0.3)


def test_a_matrix_gets_an_intercept_after_its_columns():
    data, rng = table()
    X, y = data[["x", "z"]].to_numpy(), rng.poisson(np.exp(1.5 * data.x))
    found = gb.glmboost(X, y, gb.Poisson(), mstop=500).coef(which="", off2int=True)
    exact = poisson_glm(np.column_stack([np.ones(len(y)), X]), y, np.zeros(len(y)))
    assert found.index[-1] == "(Intercept)"
    np.testing.assert_allclose(found, np.roll(exact, -1), atol=1e-4)


def test_a_formula_without_an_intercept_passes_through_the_origin():
    data, _ = table()
    data = data.assign(x=data.x + 3, y=2 * data.x + 7 + data.noise)
    model = gb.glmboost("y ~ x - 1", data, mstop=200)
    assert model.coef()["x"] == pytest.approx(data.x @ data.y / (data.x @ data.x))
    assert model.predict({"x": [0]}).item() == 0
    assert model.update(". ~ . + 1").offset == pytest.approx(data.y.mean())
    both = gb.glmboostLSS("y ~ x - 1", data, gb.GaussianLSS())
    assert both.predict({"x": [0]}).to_numpy().tolist() == [[0, 0]]


def test_a_factor_takes_the_place_of_the_intercept():
    data, rng = table()
    data = data.assign(x=data.x + 2000, y=rng.poisson(np.exp(1.5 * data.x + (data.g == "a"))))
    without, usual = (
        gb.glmboost(f"y ~ g + x {end}", data, gb.Poisson(), mstop=1000) for end in ("- 1", "")
    )
    np.testing.assert_allclose(without.fitted(), usual.fitted(), atol=1e-3)


def test_glmboost_centres_with_the_weights():
    data, _ = table()
    weights = np.where(data.z > 0, 1, 1e-9)
    data = data.assign(x=data.x + 50 * (data.z < 0), y=data.x + 0.1 * data.noise)
    assert gb.glmboost("y ~ x", data, weights=weights).coef()["x"] == pytest.approx(1, abs=0.03)


# Families


def test_binomial_takes_mboosts_path_in_log_odds():
    data, _ = table()
    data["y"] = data.x + data.noise > 0
    ours, theirs = (gb.gamboost("y ~ x + bols(z)", data, gb.Binomial(), **x) for x in ({}, MBOOST))
    np.testing.assert_allclose(ours.fitted("response"), theirs.fitted("response"))
    np.testing.assert_allclose(ours.fitted(), special.logit(ours.fitted("response")))
    np.testing.assert_allclose(ours.coef()["bbs(x, df = 4)"], 2 * theirs.coef()["bbs(x, df = 4)"])
    given = gb.gamboost("y ~ x", data, gb.Binomial(), offset=np.log(1.5), mstop=0)
    np.testing.assert_allclose(given.fitted("response"), 0.6)


@pytest.mark.parametrize("classes", [(0, 1), (False, True), ("no", "yes"), (1, 2), (-1, 1)])
@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost, gb.blackboost])
def test_two_classes_without_a_family_are_binomial(fit, classes):
    data, _ = table(100)
    data["y"] = np.where(data.x + data.noise > 0, classes[1], classes[0])
    plain, named = fit("y ~ x", data, mstop=5), fit("y ~ x", data, gb.Binomial(), mstop=5)
    np.testing.assert_array_equal(plain.fitted("response"), named.fitted("response"))


def test_the_class_under_cloglog_is_the_likelier_one():
    data, _ = table()
    model = gb.glmboost(
        "y ~ x", data.assign(y=data.x + data.noise > 0), gb.Binomial(link="cloglog")
    )
    p = model.fitted("response")
    assert ((p > 0.5) & (p < 0.63)).any()
    assert (model.fitted("class").astype(bool) == (p > 0.5)).all()


def test_a_nuisance_parameter_has_no_limit_near_the_data():
    data, rng = table(1000)
    data["y"] = rng.gamma(2500, np.exp(0.1 * data.x) / 2500)
    model = gb.glmboost("y ~ x", data, gb.GammaReg(), mstop=300)
    assert np.ravel(model.nuisance())[0] == pytest.approx(2500, rel=0.12)


def test_an_exposure_enters_a_hurdles_zeros(tmp_path):
    data, rng = table(3000)
    data["area"] = np.where(data.z > 0, 8.0, 1.0)
    data["y"] = rng.poisson(0.25 * data.area)
    formulas = {"mu": "y ~ bols(x) + offset(log(area))", "sigma": "y ~ 1", "nu": "y ~ bols(x)"}
    with quiet("sigma"):
        gb.gamboostLSS(formulas, data, gb.HurdleLSS(), mstop=20).save(tmp_path / "model")
    law = gb.load(tmp_path / "model").distribution({"x": [0, 0], "area": [1, 8]})
    np.testing.assert_allclose(law.pmf(0), np.exp([-0.25, -2]), atol=0.025)


class Squares(gb.Family):
    def loss(self, y, f):
        return (y - f) ** 2 / 2

    def ngradient(self, y, f):
        return y - f

    def fisher(self, y, f):
        return np.ones(len(y))


def test_bands_estimate_the_dispersion_of_a_users_family():
    data, _ = table()
    data["y"] = data.x + 5 * data.noise

    def width(family):
        band = gb.gamboost("y ~ bols(x)", data, family).effect("x", bands=0.95)
        return (band.upper - band.lower).max()

    class Fixed(Squares):
        dispersion = 1.0

    assert width(Squares()) == pytest.approx(width(gb.Gaussian()), rel=0.01)
    assert width(Fixed()) == pytest.approx(width(gb.Gaussian()) / 5, rel=0.1)


# Weights


def test_whole_weights_are_precisions_where_a_scale_is_estimated():
    data, rng = table(200)
    weights = rng.integers(5, 50, len(data))
    data["y"] = data.x + data.noise / np.sqrt(weights)
    model = gb.glmboost("y ~ x", data, weights=weights, mstop=300)
    X = np.column_stack([np.ones(len(data)), data.x])
    variance = weights @ (data.y - model.fitted()) ** 2 / (len(data) - 2)
    errors = np.sqrt(variance * np.sum(X @ np.linalg.inv(X.T * weights @ X) * X, axis=1))
    band = model.predict(data, bands=0.95)
    np.testing.assert_allclose(band.upper - band.fit, stats.t.ppf(0.975, 198) * errors, rtol=0.01)
    np.testing.assert_allclose(model.distribution().var() * weights, variance, rtol=0.02)


def test_whole_weights_are_counts_where_the_dispersion_is_fixed():
    data, rng = table(100)
    data["y"], weights = rng.poisson(np.exp(1 + data.x)), rng.integers(1, 4, len(data))
    models = (
        gb.glmboost("y ~ x", data, gb.Poisson(), weights=weights),
        gb.glmboost("y ~ x", data.loc[data.index.repeat(weights)], gb.Poisson()),
    )
    np.testing.assert_allclose(*(model.predict(data, bands=0.95) for model in models))


def test_an_estimators_terms_do_not_depend_on_the_unit_of_precisions():
    data, _ = table(100)
    X, y = data[["x"]].assign(id=data.index.astype(str)), data.x + data.noise
    once, thrice = (
        GAMBoostRegressorCV(random_state=0).fit(X, y, np.full(100, unit)) for unit in (1, 3)
    )
    np.testing.assert_allclose(once.predict(X), thrice.predict(X))


def test_a_row_of_weight_0_is_still_predicted():
    data, _ = table(60)
    data = data.assign(y=data.x + data.noise, w=(data.index % 3 > 0) * 1)
    model = gb.gamboost("y ~ bols(x)", data, weights="w")
    np.testing.assert_allclose(model.fitted(), model.predict(data))
    np.testing.assert_allclose(model.residuals(), data.y - model.predict(data))
    assert np.shape(gb.cv(model, "kfold", 3, seed=1)) == (60, 3)


# Terms


def test_a_bare_factor_of_noise_does_not_outbid_a_real_slope():
    data, rng = table(200)
    data = data.assign(many=rng.integers(0, 40, 200).astype(str), y=0.7 * data.x + data.noise)
    model = gb.gamboost("y ~ x + many + g", data, mstop=30)
    assert model.terms == ["bbs(x, df = 4)", "bols(many, df = 4)", "bols(g)"]
    assert model.varimp("variable").to_frame().share["x"] > 0.8


@pytest.mark.parametrize(
    ("other", "serves"),
    [
        *((x, True) for x in ["bbs(x)", "bbs(exp(x))", "bdecomp(x)", "btree(x, z)", "brad(x)"]),
        *((x, True) for x in ["bspatial(x, z, knots = 2)", "bols(z) %+% bbs(x)"]),
        *((x, False) for x in ["bols(x)", "bbs(I(x * z))", 'bdecomp(x, part = "linear")']),
        *((f"bols(x) {x} bbs(z)", False) for x in ["%+%", "%X%"]),
        ("bbs(x) %X% bols(z, intercept = FALSE)", False),
    ],
)
def test_only_a_curve_in_the_same_variable_serves_the_first_level(other, serves):
    model = gb.gamboost(f"noise ~ bbs(x, by = g) + {other}", table()[0], mstop=0)
    assert model.extract("df")["bbs(x, by = g)"] == pytest.approx(8 if serves else 12)


@pytest.mark.parametrize(
    ("other", "count"), [("bols(x, z)", 4), ("bbs(x)", 4), ("bols(I(x^2))", 6), ("bols(z)", 6)]
)
def test_only_a_line_in_the_same_variable_serves_the_first_level(other, count):
    model = gb.gamboost(f"noise ~ bols(x, by = g) + {other}", table()[0], mstop=0)
    assert len(model.coef(which=0)["bols(x, by = g)"]) == count


@pytest.mark.parametrize(
    "terms", ["bbs(x, by = g)", "bbs(x) + bbs(x, by = g)", "bbs(x, by = g, df = 4)"]
)
def test_every_level_gets_its_curve(terms):
    data, _ = table(900)
    truth = np.sin(3 * data.x + 2 * data.g.map({"a": 0, "b": 1, "c": 2}))
    model = gb.gamboost(f"y ~ {terms}", data.assign(y=truth + 0.2 * data.noise), nu=0.5, mstop=300)
    assert rmse(model.fitted(), truth) < 0.05


def test_a_penalised_line_is_found_far_from_0():
    data, _ = table()
    data = data.assign(x=data.x + 2000, y=data.x + 0.1 * data.noise)
    slope = gb.gamboost("y ~ bols(x, df = 1.5)", data, mstop=300).coef()["bols(x, df = 1.5)"]["x"]
    assert slope == pytest.approx(1, abs=0.03)


def test_an_ordered_factors_penalty_reads_the_same_from_both_ends():
    data, rng = table()
    codes = rng.integers(0, 6, len(data))
    data["y"] = 5 + codes + data.noise
    up, down = (
        gb.gamboost("y ~ bols(o, df = 2)", data.assign(o=pd.Categorical(codes, order, True)))[10]
        for order in (range(6), range(5, -1, -1))
    )
    np.testing.assert_allclose(up.fitted(), down.fitted())


def test_a_factor_without_an_intercept_keeps_every_level():
    data, _ = table()
    data["y"] = 3 * (data.g == "a") + data.noise
    model = gb.gamboost("y ~ bols(g, intercept = FALSE)", data, mstop=300)
    np.testing.assert_allclose(model.fitted(), data.groupby("g").y.transform("mean"))


def test_a_monotone_curve_does_not_stall():
    data, _ = table(500)
    truth = 2 * special.expit(10 * data.x)
    model = gb.gamboost("y ~ bmono(x)", data.assign(y=truth + 0.1 * data.noise), nu=0.5, mstop=800)
    assert rmse(model.fitted(), truth) < 0.025


def test_a_sign_holds_beyond_the_range():
    data, _ = table()
    data["y"] = 1.2 - data.x + 0.1 * data.noise
    with quiet("offset=|beyond the training range"):
        model = gb.gamboost('y ~ bmono(x, constraint = "positive")', data, offset=0)
        assert (model.predict({"x": [-50, 2, 50]}) >= 0).all()


@pytest.mark.parametrize(("first", "step", "count"), [(1, 1, 7), (1, 1, 12), (0, 3, 8)])
def test_a_cycle_of_whole_numbers_has_a_step_from_the_last_to_the_first(first, step, count):
    t = first + step * np.tile(np.arange(count), 5)
    y = np.sin(2 * np.pi * (t - first + step / 2) / (step * count))
    model = gb.gamboost("y ~ bbs(t, cyclic = TRUE)", {"t": t, "y": y}, nu=1)
    np.testing.assert_allclose(model.fitted(), y, atol=1e-3)
    np.testing.assert_allclose(model.predict({"t": t + step * count}), y, atol=1e-3)


def test_a_far_outlier_does_not_take_the_knots():
    data, _ = table()
    truth = np.sin(3 * data.x)
    data = data.assign(y=truth + 0.2 * data.noise, x=[100, *data.x[1:]])
    assert rmse(gb.gamboost("y ~ x", data, mstop=300).fitted()[1:], truth[1:]) < 0.1


# The keyword


def test_a_model_keeps_mboosts_conventions(tmp_path):
    data, _ = table()
    data["y"] = data.x + data.noise > 0
    model = gb.gamboost("y ~ x + z", data, gb.Binomial(), mstop=20, **MBOOST)
    model.save(tmp_path / "model")
    folds = gb.cv(model, "kfold", 2, seed=1)
    later = [model[40], model.update(". ~ . - z"), model.deselect(0.1)]
    later += [gb.load(tmp_path / "model", data)[40], *model.cvrisk(folds, fun=lambda refit: refit)]
    for each in later:
        assert each.reproduce == "mboost"
        np.testing.assert_allclose(each.fitted("response"), special.expit(2 * each.fitted()))
    assert 'reproduce="mboost"' in str(model.summary())
    assert model.update(reproduce=None).reproduce is None


def test_only_mboost_can_be_reproduced():
    with pytest.raises(ValueError, match=r"reproduce.*mboost"):
        gb.gamboost("noise ~ x", table()[0], reproduce="mgcv")


def test_the_summary_says_whether_mstop_was_tuned():
    data, _ = table()
    model = gb.gamboost("y ~ x + z", data.assign(y=data.x + data.noise))
    tuned = model.cvrisk(gb.cv(model, "kfold", 3, seed=1)).model
    assert "mstop was tuned by cvrisk()" in str(tuned.summary())
    for untuned in model, tuned[500]:
        assert "not tuned" in str(untuned.summary())
