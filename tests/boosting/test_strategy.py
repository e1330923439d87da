"""Which shortcuts a fit takes. engine/test_shortcuts.py compares them with the plain loop."""

from contextlib import ExitStack
from unittest import mock

import numpy as np
import pytest
from saved_models import Tweedie
from tables import FAMILIES, LSS_FAMILIES, quiet, simulated

import gamboost as gb
from gamboost.boosting.descent import boost
from gamboost.boosting.strategy import choose_strategy

DATA = simulated(900).assign(
    some=[f"a{i % 90}" for i in range(900)], many=[f"b{i % 300}" for i in range(900)]
)
WHOLE_RUNS = (
    gb.Gaussian, gb.Laplace, gb.Huber, gb.QuantReg, gb.ExpectReg, gb.GammaReg, gb.Poisson,
    gb.Binomial, gb.AdaExp, gb.Tweedie, gb.NBinomial, gb.Multinomial, gb.Weibull, gb.Loglog,
    gb.Lognormal,
)  # fmt: skip


def problem_of(formula, family=None, data=DATA, fit=gb.gamboost, **options):
    with quiet():
        problem = fit(formula, data, family, mstop=0, **options)._problem
    return problem.until([5] * len(problem.structure.predictors)).sharing()


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_a_family_takes_its_kernels_and_its_driver(family, response):
    problem = problem_of(f"{response} ~ x + g", family, descent="gradient")
    strategy = choose_strategy(problem, 0, 100)
    assert strategy.loss.is_compiled != isinstance(family, gb.AUC | gb.CoxPH | gb.Gehan | gb.Cindex)
    assert strategy.driver == ("compiled steps" if isinstance(family, WHOLE_RUNS) else "loop")
    assert strategy.frees_the_gil == isinstance(family, WHOLE_RUNS)


@pytest.mark.parametrize(("family", "response"), [*FAMILIES, *LSS_FAMILIES], ids=str)
def test_a_compiled_loss_never_asks_numpy(family, response):
    fit = gb.gamboostLSS if family.has_several_predictors else gb.gamboost
    problem = problem_of(f"{response} ~ x + g", family, fit=fit, descent="gradient")
    start, is_compiled = problem.start(), problem.bind().is_compiled
    if family.has_several_predictors:
        assert is_compiled != ("as_families" in repr(family))
    with ExitStack() as patches:
        for name in ("ngradient",) if is_compiled else ():
            patches.enter_context(mock.patch.object(type(family), name, side_effect=AssertionError))
        assert len(boost(problem, 5, start).fit.path) == 5


@pytest.mark.parametrize(
    ("terms", "solvers", "search", "driver"),
    [
        ("x + bols(g)", ["dense", "dense"], "pruned", "compiled steps"),
        ("bspatial(x, z) + v", ["banded", "dense"], "pruned", "compiled steps"),
        ("bmono(x, type = 'quad.prog') + v", ["dense", "dense"], "pruned", "compiled steps"),
        ("bmono(x) + v", ["dense", "dense"], "pruned", "compiled steps"),
        ("bmono(x, type = 'iterative') + v", ["dense", "dense"], "pruned", "loop"),
        ("bdecomp(many) + x", None, "pruned", "loop"),
        ("bols(some) + v", ["level means", "dense"], "pruned", "loop"),
        ("brandom(many, df = 4) + x", ["dense", "dense"], "pruned", "compiled steps"),
        ("btree(x) + v", ["tree", "dense"], "pruned", "loop"),
        ("btree(x)", ["tree"], "exhaustive", "loop"),
    ],
)
def test_terms_take_their_solvers(terms, solvers, search, driver):
    strategy = choose_strategy(problem_of(f"y ~ {terms}"), 0, 100)
    found = list(strategy.solvers.values())
    assert found == solvers if solvers else "wide ridge" in found
    assert (strategy.searches, strategy.driver) == ((search,), driver)


@pytest.mark.parametrize(
    ("family", "response", "driver"),
    [(gb.Gaussian(), "y", "gram steps"), (gb.Binomial(), "yes", "loop")],
    ids=str,
)
def test_many_rows_and_steps_take_gram_updates(family, response, driver):
    problem = problem_of(f"{response} ~ x + v + z", family, simulated(20_000))
    short, long = (choose_strategy(problem, 0, steps) for steps in (5, 500))
    assert (short.searches, short.driver) == (("pruned",), "compiled steps")
    assert (long.searches, long.driver, long.frees_the_gil) == (("gram updates",), driver, True)


@pytest.mark.parametrize(
    ("family", "options", "driver"),
    [
        (gb.Poisson(), {"descent": "fisher"}, "compiled steps"),
        (gb.ZINBLSS(), {}, "compiled steps"),
        (gb.ZINBLSS(), {"method": "cyclic", "descent": "gradient"}, "compiled steps"),
        (gb.ZINBLSS(), {"method": "noncyclic", "descent": "gradient"}, "loop"),
        (gb.ZINBLSS(stabilization="MAD"), {"method": "cyclic"}, "loop"),
    ],
)
def test_the_driver_of_fishers_steps_and_of_several_predictors(family, options, driver):
    fit = gb.gamboostLSS if family.has_several_predictors else gb.gamboost
    problem = problem_of("count ~ x", family, fit=fit, **options)
    assert choose_strategy(problem, 0, 100).driver == driver


def test_a_users_loss_takes_the_loop():
    own = choose_strategy(problem_of("count ~ x", Tweedie()), 0, 100)
    assert (own.loss.is_compiled, own.driver, own.frees_the_gil) == (False, "loop", False)


SHORTCUTS = [
    "gamboost.families.rowwise.called",
    "gamboost.jit.rows._elementwise",
    "gamboost.families.positive.newton_pair",
    "gamboost.families.categorical.newton_vector",
    "gamboost.boosting.learners.PrunedSearch",
    "gamboost.boosting.learners.GramUpdates",
    "gamboost.learners.learner.LevelMeans.of",
    "gamboost.engine.solvers.wide_ridge.WideRidge.of",
    "gamboost.engine.solvers.banded.Batch.under",
]


@pytest.mark.parametrize(("family", "response"), [*FAMILIES, *LSS_FAMILIES], ids=str)
def test_plain_takes_no_shortcut(family, response):
    """Also on the held-out rows, and where Fisher's weights are renewed."""
    fit = gb.gamboostLSS if family.has_several_predictors else gb.gamboost
    descent = "fisher" if family.is_likelihood else "gradient"
    terms = "x + bols(some) + bdecomp(many)" if family == gb.Gaussian() else "x + g"
    problem = problem_of(f"{response} ~ {terms}", family, fit=fit, descent=descent)
    fold = np.arange(900) % 4.0
    with ExitStack() as patches:
        for name in SHORTCUTS:
            patches.enter_context(mock.patch(name, side_effect=AssertionError(name)))
        run = boost(problem.reweighted(fold), 4, held_out=problem.restricted(fold == 0), plain=True)
    assert np.isfinite(run.held_out_risk).all()
    assert (set(run.strategy.searches), run.strategy.driver) == ({"exhaustive"}, "loop")
