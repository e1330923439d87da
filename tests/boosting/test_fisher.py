"""Likelihood-based boosting, against the formula written out with dense matrices."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_loop import assert_takes_the_plain_path, searching
from scipy import optimize, special
from tables import FAMILIES, LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb
from gamboost.boosting.descent import boost
from gamboost.boosting.learners import Learners
from gamboost.boosting.strategy import choose_strategy
from gamboost.fit.path import last_renewal
from gamboost.sklearn import GAMBoostClassifier

LIKELIHOODS = [f for f in FAMILIES if f[0].is_likelihood]
likelihoods = pytest.mark.parametrize(("family", "response"), LIKELIHOODS, ids=str)
TERMS = "bbs(x, knots = 6) + bbs(v, knots = 6) + bols(g, df = 2) + bols(z, lambda = 3)"
WEIGHTS = np.arange(90) % 4


def fisher(formula, data, family, **options):
    with quiet("iterative|mean prediction|on its bound|constrain|constant"):
        return gb.gamboost(formula, data, family, descent="fisher", objects=OBJECTS, **options)


def written_out(model, y, w, mean_and_slope):
    """Each step's term, the last f, and each step's hat matrix."""
    designs, penalties = (list(model.extract(what).values()) for what in ("design", "penalty"))
    f, hat, selected, hats = np.full(len(y), model.offset), np.zeros((len(y),) * 2), [], []

    def inverse(x, k, h, df):
        gram = x.T @ (h[:, None] * x)

        def excess(log_lambda):
            s = np.linalg.solve(gram + np.exp(log_lambda) * k, gram)
            return np.trace(2 * s - s @ s) - df

        return np.linalg.inv(gram + (np.exp(optimize.brentq(excess, -12, 12)) if df else 3) * k)

    for m in range(model.mstop):
        mean, slope = mean_and_slope(f)
        if m in (0, 10, 20, 40):
            h, terms = w * slope, zip(designs, penalties, [4, 4, 2, None], strict=True)
            smoothers = [x @ inverse(x, k, h, df) @ x.T * w for x, k, df in terms]
        fits = [s @ (y - mean) for s in smoothers]
        selected.append(j := np.argmax([2 * (w * (y - mean)) @ x - h @ x**2 for x in fits]))
        f = f + model.nu * fits[j]
        hats.append(hat := hat + model.nu * slope[:, None] * smoothers[j] @ (np.eye(len(y)) - hat))
    return selected, f, hats


def logistic(f):
    p = special.expit(f)
    return p, p * (1 - p)


@pytest.mark.parametrize("size", [24, 90])  # fewer rows than coefficients, and more
@pytest.mark.parametrize(
    ("family", "response", "mean_and_slope"),
    [
        (gb.Poisson(), "count", lambda f: (np.exp(f), np.exp(f))),
        (gb.Binomial("glm"), "yes", logistic),
        (gb.Binomial(), "yes", logistic),
    ],
)
def test_steps_and_hat_matrix_follow_the_formula(family, response, mean_and_slope, size):
    data, w = simulated(size), WEIGHTS[:size]
    model = fisher(f"{response} ~ {TERMS}", data, family, mstop=50, weights=w)
    selected, f, hats = written_out(model, 1.0 * data[response].to_numpy(), w, mean_and_slope)
    assert_array_equal(model.selected(), selected)
    assert_allclose(model.fitted(), f, atol=1e-7)
    assert_allclose(model.hatvalues(), hats[-1].diagonal(), atol=1e-7)
    with quiet("least"):
        assert_allclose(
            model.aic(extend=False).to_frame()["df"], list(map(np.trace, hats)), rtol=1e-6
        )
    for m in (1, 11, 35):
        assert model.step(m).to_frame()["rss"].argmin() == selected[m - 1]


def test_balanced_terms_win_equally_often_although_exposures_differ():
    rng = np.random.default_rng(0)
    data = simulated(300).assign(size=(size := rng.normal(size=300)))
    data["along"], data["count"] = (
        rng.normal(size=300) * np.exp(size / 2),
        rng.poisson(np.exp(size)),
    )
    formula = "count ~ bdecomp(along, part = 'linear') + bdecomp(x) + bdecomp(o) + offset(size)"

    def shares(**way):
        problem = gb.gamboost(formula, data, gb.Poisson(), mstop=0, **way)._problem
        start = problem.start()
        learner = Learners(problem, start, choose_strategy(problem, 0, 1), problem.loss(start))[0]
        exposure = np.exp(size)
        counts = rng.poisson(exposure, (2000, 300))
        gradients = counts - np.outer(counts.sum(axis=1), exposure / exposure.sum())
        return np.bincount([learner.best_fit(u).term for u in gradients])[1:] / 500

    assert shares(balance=True, descent="gradient")[0] > 1.5
    assert np.abs(np.log(shares(balance=True, descent="fisher"))).max() < np.log(1.25)


def test_renewals():
    assert [m for m in range(700) if last_renewal(m) == m] == [0, 10, 20, 40, 80, 160, 320, 640]
    assert [last_renewal(m) for m in (9, 19, 39, 79)] == [0, 10, 20, 40]


COUNTS = np.arange(400.0)
OUTCOMES = {
    gb.Poisson(): COUNTS,
    gb.NBinomial(): COUNTS,
    gb.Hurdle(): COUNTS[1:],
    gb.PropOdds(): np.eye(4),
    gb.Binomial("glm", "cloglog"): np.c_[0:6, 5:-1:-1],
    **{gb.Binomial(link=link): np.array([-1, 1]) for link in ("logit", "probit", "cauchit")},
}


@pytest.mark.parametrize("family", OUTCOMES, ids=str)
def test_the_information_is_the_variance_of_the_score(family):
    y, f = OUTCOMES[family], np.full(len(OUTCOMES[family]), 0.4)
    family = family.with_nuisance(0.7 * family.first_nuisance(y))
    score = family.ngradient(y, f) / family.gradient_per_score
    assert_allclose(family.fisher(y, f), np.exp(-family.loss(y, f)) @ score**2)


def test_the_information_of_continuous_laws_is_the_variance_of_the_score():
    t, f = np.linspace(-30, 30, 6001), np.full(6001, 0.4)
    gamma, rcg = gb.GammaReg().with_nuisance(np.array([2.5])), gb.RCG()
    y, v = np.exp(t), special.expit(t)
    for family, points, stretch in (gamma, y, 1), (rcg, v, v * (1 - v)):
        mass = 0.01 * stretch * np.exp(-family.loss(points, f))
        assert_allclose(family.fisher(points, f), mass @ family.ngradient(points, f) ** 2, 1e-6)


@pytest.mark.parametrize(
    ("family", "response"),
    [f for f in FAMILIES if "Surv" in f[1] and f[0].is_likelihood] + [(gb.Multinomial(), "grade")],
    ids=str,
)
def test_the_information_is_the_diagonal_of_the_curvature(family, response):
    model = fisher(f"{response} ~ x", simulated(20), family, mstop=5)
    loss = model._problem.loss(model._fit.path.end)
    units = np.eye(len(loss.f[0]))
    ahead, behind = ([loss.moved(0, h, e).ngradient() @ e for e in units] for h in (1e-6, -1e-6))
    assert_allclose(loss.fisher()[0], np.subtract(behind, ahead) / 2e-6, atol=1e-7)


@likelihoods
def test_every_learner_takes_the_plain_path_across_renewals(family, response):
    rng = np.random.default_rng(FAMILIES.index((family, response)))
    for by_gram, terms in enumerate(rng.permutation(LEARNERS)[:10].reshape(2, 5)):
        data = simulated(120, rng.integers(1000))
        model = fisher(f"{response} ~ bbs(v) + {' + '.join(terms)}", data, family, mstop=0)
        balanced = replace(model._structure, balance=rng.uniform(0.7, 1.3, len(model.terms)))
        with searching(by_gram and not family.per_class):
            assert_takes_the_plain_path(replace(model._problem, structure=balanced), 25)


@pytest.mark.parametrize(
    "term",
    ["bbs(x)", "bbs(x, by = z)", "bbs(x, differences = 1, df = 2)", "bspatial(x, z, knots = 8)"],
)
def test_splines_and_surfaces_are_renewed_without_eigenvalues(term):
    problem = fisher(f"count ~ {term} + bbs(v)", simulated(120), gb.Poisson(), mstop=0)._problem
    with mock.patch("gamboost.learners.basis.basis.with_df", side_effect=AssertionError):
        boost(problem, 45)
    assert_takes_the_plain_path(problem, 45)


def test_columns_and_many_levels_take_the_plain_path():
    data = simulated(120)
    model = gb.glmboost("count ~ x * g + o", data, gb.Poisson(), descent="fisher")
    assert_takes_the_plain_path(model._problem, 45)
    data["site"] = np.arange(120) // 2
    terms = "bols(factor(site)) + bols(z, by = factor(site), df = 3) + bbs(x)"
    assert_takes_the_plain_path(fisher(f"I(count + 1) ~ {terms}", data, gb.Poisson())._problem)


@likelihoods
def test_a_saved_fit_goes_on_as_a_direct_one(family, response, tmp_path):
    data, formula = simulated(), f'{response} ~ bmono(x, type = "cumulative") + bbs(v) + g'
    direct = fisher(formula, data, family, mstop=43)
    direct[15].save(tmp_path / "model")
    with quiet("mean prediction|on its bound"):
        further = gb.load(tmp_path / "model", data)[20][43]
    assert_array_equal(further.selected(), direct.selected())
    assert_allclose(further.fitted(), direct.fitted(), atol=1e-6)
    assert "Fisher" in repr(further)
    curves = further.predict(data.sort_values("x"), which=0).to_numpy()
    assert np.diff(curves, axis=0).min() > -1e-9


@likelihoods
def test_a_whole_weight_equals_repeated_rows(family, response):
    data, w = simulated(), 1 + WEIGHTS
    options = {"mstop": 22, "offset": -3.0 if getattr(family, "type", "") == "glm" else None}
    if family == gb.Tweedie():  # whose power would show that they are precisions
        options["reproduce"] = "mboost"
    weighted = fisher(f"{response} ~ {TERMS}", data, family, weights=w, **options)
    repeated = fisher(f"{response} ~ {TERMS}", data.loc[data.index.repeat(w)], family, **options)
    assert_allclose(repeated.predict(data), weighted.fitted(), atol=1e-5)


def test_a_fold_is_a_weighted_fit_and_can_be_extended():
    data, formula = simulated(), f"count ~ {TERMS}"
    model = fisher(formula, data, gb.Poisson(), mstop=3)
    tuned = model.cvrisk(WEIGHTS[:, None], extend=True)
    (fold,) = model.cvrisk(WEIGHTS[:, None], grid=tuned.grid[-1:], fun=lambda refit: refit)
    losses = gb.Poisson().loss(data["count"], fold.fitted())[WEIGHTS == 0]
    assert tuned.grid[-1] > 20 and tuned.risk[0, -1] == pytest.approx(losses.mean())
    assert fold.stabsel(q=1, cutoff=0.8, B=5, seed=1).max.idxmax() == model.terms[0]


def test_full_steps_reach_the_maximum_likelihood_and_its_df():
    data = simulated()
    model = fisher("count ~ bols(x, v, g)", data, gb.Poisson(), nu=1, mstop=30)
    (x,) = model.extract("design").values()
    assert_allclose(x.T @ model.residuals(), 0, atol=1e-8)
    assert model.hatvalues().sum() == pytest.approx(x.shape[1])


def test_the_unit_of_the_response_does_not_matter():
    data = simulated()
    with quiet("should hold counts"):
        small, large = (
            fisher(f"I({unit} * count) ~ x + v + g", data, gb.Poisson()) for unit in (0.001, 1000)
        )
    assert_allclose(large.fitted() - small.fitted(), np.log(1e6))


def test_under_squared_error_both_descents_agree():
    models = [gb.gamboost(f"y ~ {TERMS}", simulated(), descent=d) for d in ("gradient", "fisher")]
    assert_array_equal(*(model.fitted() for model in models))


class OwnPoisson(gb.Poisson):
    def ngradient(self, y, f):
        return y - np.exp(f)


class InformedPoisson(OwnPoisson):
    def fisher(self, y, f):
        return np.exp(f)


@pytest.mark.parametrize(
    ("family", "response"),
    [*(f for f in FAMILIES[1:] if f not in LIKELIHOODS), (OwnPoisson(), "count")],
    ids=str,
)
def test_other_families_are_refused(family, response):
    with pytest.raises(ValueError, match=f"needs a likelihood, and {type(family).__name__}"):
        gb.gamboost(f"{response} ~ x", simulated(), family, descent="fisher")


def test_an_own_family_may_give_its_information():
    own, ours = (fisher("count ~ x + g", simulated(), f) for f in (InformedPoisson(), gb.Poisson()))
    assert_allclose(own.fitted(), ours.fitted())


def test_an_unknown_descent_is_refused():
    with pytest.raises(ValueError, match="descent must be one of 'auto', 'gradient', 'fisher'"):
        gb.glmboost("y ~ x", simulated(), descent="newton")


def test_the_estimators_pass_it_on():
    data = simulated()
    estimator = GAMBoostClassifier(descent="fisher").fit(data[["x", "v"]], data["yes"])
    assert_allclose(estimator.model_.fitted(), fisher("yes ~ x + v", data, gb.Binomial()).fitted())
