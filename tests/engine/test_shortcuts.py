"""Every shortcut against the plain loop."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_loop import assert_takes_the_plain_path, searching
from scipy import sparse
from tables import FAMILIES, LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb
from gamboost.boosting.descent import boost
from gamboost.learners.basis.basis import Basis
from gamboost.linalg.banded import Systems

families = pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)


@families
@pytest.mark.parametrize("by_gram", [False, True])
def test_both_searches_and_the_fused_losses(family, response, by_gram):
    rng = np.random.default_rng(FAMILIES.index((family, response)))
    for terms in rng.permutation(LEARNERS)[:12].reshape(3, 4):
        formula = f"{response} ~ bbs(v) + bols(k) + {' + '.join(terms)}"
        data = simulated(120, rng.integers(1000)).assign(k=1)
        with quiet("constrain|constant"):
            model = gb.gamboost(formula, data, family, mstop=0, objects=OBJECTS)
        balanced = replace(model._structure, balance=rng.uniform(0.7, 1.3, len(model.terms)))
        with searching(by_gram and not family.per_class):
            strategy = assert_takes_the_plain_path(replace(model._problem, structure=balanced))
        assert strategy.searches == (
            "gram updates" if by_gram and not family.per_class else "pruned",
        )
        assert strategy.loss.is_compiled != family.on_pairs


@pytest.mark.parametrize(
    ("family", "response"), [f for f in FAMILIES if not f[0].per_class], ids=str
)
def test_the_search_among_columns(family, response):
    with quiet("Constant"):
        model = gb.glmboost(
            f"{response} ~ x * g + o + k", simulated(120).assign(k=2), family, mstop=0
        )
    assert_takes_the_plain_path(model._problem)


def test_the_search_among_sparse_columns():
    x = sparse.random_array((120, 40), density=0.3, random_state=0)
    assert_takes_the_plain_path(gb.glmboost(x, simulated(120)["y"], balance=True)._problem, 100)


@pytest.mark.parametrize("by_gram", [False, True])
def test_squared_error_takes_many_steps_without_the_loop(by_gram):
    problem = gb.gamboost("y ~ x + v + z + g", simulated(120), mstop=0)._problem
    with searching(by_gram):
        strategy = assert_takes_the_plain_path(problem, 310, rtol=1e-10)
    assert strategy.driver == ("gram steps" if by_gram else "compiled steps")


MANY = "x + v + z + I(x * z) + I(z - v) + bbs(I(x + v), df = 3) + bbs(I(v * z), differences = 1)"


@pytest.mark.parametrize(
    ("family", "response"),
    [
        (gb.Binomial(), "yes"),
        (gb.Poisson(), "count"),
        (gb.NBinomial(), "count"),
        (gb.Multinomial(), "g"),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "terms", [MANY, "bspatial(x, z, knots = 9) + bmono(v) + bbs(x, knots = 150)"]
)
def test_banded_terms_take_the_plain_path(family, response, terms):
    with quiet("constrain"):
        problem = gb.gamboost(f"{response} ~ {terms}", simulated(120), family, mstop=0)._problem
    with mock.patch.object(Systems, "solved", autospec=True, side_effect=Systems.solved) as solved:
        assert_takes_the_plain_path(problem, 40)
    assert solved.called or (family.per_class and terms == MANY)


@pytest.mark.parametrize(
    ("family", "response"),
    [x for x in FAMILIES if hasattr(x[0], "nuirange") and x[0] != gb.RCG()]
    + [(gb.RCG(), "plogis(y)")],
    ids=str,
)
def test_newtons_steps_find_the_nuisance_of_a_full_search(family, response):
    with quiet("bound|mean prediction"):
        problem = gb.gamboost(f"{response} ~ x + v + g", simulated(400), family, mstop=0)._problem
    kind = type(family)
    with mock.patch.object(
        kind, "best_nuisance", autospec=True, side_effect=kind.best_nuisance
    ) as search:
        fast = boost(problem, 60).fit.path
    assert search.call_count < 20  # of 61
    plain = boost(problem, 60, plain=True).fit.path
    assert_allclose(
        *([step.nuisance for step in path.steps] for path in (fast, plain)), rtol=1e-6, atol=1e-6
    )


@pytest.mark.parametrize(
    ("family", "response"),
    [(gb.Binomial(), "yes"), (gb.Binomial("glm"), "cbind(count, 2)"), (gb.Poisson(), "count")],
    ids=str,
)
def test_gram_updates_over_many_steps(family, response):
    with searching(True):
        model = gb.gamboost(
            f"{response} ~ x + bmono(v) + g", simulated(2501), family, mstop=230, nu=0.5
        )
    plain = boost(model._problem, 230, plain=True).fit.path
    assert_array_equal(model.selected(), plain.selected)
    assert_allclose(model.risk(), plain.risk, rtol=1e-11)


@pytest.mark.parametrize(
    ("family", "response"),
    [(gb.NBinomial(), "count"), (gb.PropOdds(), "ordered(count > 1)"), (gb.RCG(), "plogis(y)")],
    ids=str,
)
@pytest.mark.parametrize("far", [-5000, 5000])
def test_a_far_off_row_has_the_familys_own_risk(family, response, far):
    with quiet("bound"):
        problem = gb.gamboost(f"{response} ~ x", simulated(), family, mstop=0)._problem
    f, nuisance = (np.append(far, np.zeros(89)),), problem.start().nuisance
    with np.errstate(all="ignore"):
        fast, plain = (
            problem.loss(problem.start(), plain).at(f, nuisance) for plain in (False, True)
        )
        assert np.isfinite(fast.risk)
        assert fast.risk == pytest.approx(plain.risk, rel=1e-12)
        assert_allclose(fast.ngradient(), plain.ngradient(), atol=1e-12)


def test_a_halved_step_leaves_the_gamma_shape_as_the_plain_loop_does():
    model = gb.gamboost("exp(y / 4) ~ x + z", simulated(120), gb.GammaReg(), mstop=40)
    assert min(step.length for step in model._fit.path.steps) < 0.05
    assert assert_takes_the_plain_path(model._problem).driver == "compiled steps"


def test_a_negative_binomial_of_huge_size_has_poissons_risk():
    families = gb.NBinomial(nuirange=(1e12, 2e12)), gb.Poisson()
    with quiet("bound"):
        assert_allclose(*(gb.glmboost("count ~ x", simulated(), x).risk() for x in families), 1e-9)


def test_compiled_steps_are_halved_as_the_plain_ones():
    data = simulated(120).assign(count=lambda d: d["count"] ** 3 * 40)
    model = gb.gamboost("count ~ x + v + g", data, gb.Poisson(), mstop=30, nu=1)
    assert len({step.length for step in model._fit.path.steps}) > 1
    assert assert_takes_the_plain_path(model._problem).driver == "compiled steps"


def test_designs_are_built_once_for_all_folds():
    model = gb.gamboost("y ~ x + v + g", simulated(), mstop=300)
    with mock.patch.object(Basis, "design", autospec=True, side_effect=Basis.design) as design:
        model.cvrisk(seed=1, n_jobs=1)
    assert design.call_count == 3
