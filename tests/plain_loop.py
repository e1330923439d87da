"""A fit with its shortcuts against the same fit without any."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from gamboost.boosting.descent import boost
from gamboost.engine.search.gram_updates import GramUpdates

FOLD = np.random.default_rng(0).poisson(1.2, 120).astype(float)


@contextmanager
def searching(by_gram_updates):
    """As if the rows were many, or few."""
    with mock.patch.object(GramUpdates, "pays", return_value=by_gram_updates):
        yield


def assert_takes_the_plain_path(problem, count=25, rtol=1e-6):
    """In a fold, and on from where an earlier run has stopped. Returns the shortcuts' strategy."""
    problem = problem.for_refits()
    fold, held_out = problem.reweighted(FOLD), problem.restricted(FOLD == 0)
    plain, plain_risk, _ = boost(fold, count, held_out=held_out, plain=True)
    first, first_risk, strategy = boost(fold, count - 10, held_out=held_out)
    second, second_risk, _ = boost(fold, 10, first.path.end, held_out=held_out)
    fast = first.with_steps(first.path.steps + second.path.steps)
    assert_array_equal(fast.path.selected, plain.path.selected)
    assert_allclose(fast.path.risk, plain.path.risk, rtol=rtol)
    assert_allclose([*first_risk, *second_risk[1:]], plain_risk, rtol=rtol)
    assert_allclose(*(problem.predictors(fit.path.end) for fit in (fast, plain)), atol=rtol)
    assert_allclose([fast.lambdas, fast.dfs], [plain.lambdas, plain.dfs], atol=1e-12)
    return strategy
