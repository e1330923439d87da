"""Functions of one row, as NumPy code and inside kernels."""

import subprocess
import sys

import numpy as np
import pytest
from numba.core.caching import NullCache
from numpy.testing import assert_allclose
from scipy import special, stats
from tables import simulated

import gamboost as gb
from gamboost.jit import compile, pipeline
from gamboost.jit.compile import inlined, kernel
from gamboost.jit.math import (
    cauchy_tail,
    digamma,
    exp,
    expit,
    expm1,
    log,
    log1p,
    log_gamma,
    mills_ratio,
    softplus,
    trigamma,
)
from gamboost.jit.rows import each_row


@inlined
def functions(x, size, share) -> tuple[(float,) * 9]:
    logarithms = log(size), log1p(size), log1p(-share)
    tails = cauchy_tail(size), mills_ratio(size)
    return (exp(x), expm1(x), expit(x), softplus(x)) + logarithms + tails  # noqa: RUF005


@pytest.mark.parametrize("run", [each_row, lambda row, *x: row(*x)], ids=["kernel", "NumPy"])
def test_the_series_keep_13_digits(run):
    share = np.append(np.geomspace(1e-290, 0.999, 2000), np.linspace(0.001, 0.999, 1999))
    x, size = 707 * np.append(share, -share), np.append(20 * share, 1 / share)
    share = np.tile(share, 2)
    expected = [
        *(np.exp(x), np.expm1(x), special.expit(x), np.logaddexp(0, x)),
        *(np.log(size), np.log1p(size), np.log1p(-share)),
        *(stats.cauchy.sf(size), special.erfcx(size / 2**0.5) * (np.pi / 2) ** 0.5),
    ]
    expected[-2] = np.where(size > 1e3, np.arctan(1 / size) / np.pi, expected[-2])  # SciPy cancels
    assert_allclose(run(functions, x, size, share), expected, rtol=2e-13)


@inlined
def gamma_functions(x) -> tuple[float, float, float]:
    return log_gamma(x), digamma(x), trigamma(x)


def test_the_gamma_functions():
    x = np.append(np.geomspace(1e-100, 1e100, 2001), np.linspace(0.01, 30, 3000))
    expected = special.gammaln(x), special.digamma(x), special.polygamma(1, x)
    assert_allclose(each_row(gamma_functions, x), expected, rtol=1e-13, atol=2e-14)


def test_far_arguments_give_the_limits():
    x = np.array([-np.inf, -1e9, 1e9, np.inf, np.nan])
    with np.errstate(all="ignore"):
        assert_allclose(
            each_row(functions, x, 1.0, 0.5)[:4], functions(x, 1.0, 0.5)[:4], atol=1e-300
        )


def test_the_cache_tells_closures_apart():
    """One generic loop serves all families. A later process must not get another's."""
    code = """import numpy as np, gamboost as gb
y, f = np.array([1.0, -1, 1]), np.array([0.3, 0.2, -1])
for link in "cauchit", "probit":
    family = gb.Binomial(link=link)
    loss = family.bind_compiled(y, f * f).at((f,), family.nuisance)
    print(loss.risk / (f * f @ family.loss(y, f)))
"""
    gb.gamboost("yes ~ x", simulated(), gb.Binomial(link="probit"), mstop=1)  # fills the cache
    ratios = subprocess.check_output([sys.executable, "-c", code])
    assert_allclose(np.array(ratios.split(), float), [1, 1], rtol=1e-12)


def test_long_compilation_is_announced_once(monkeypatch, caplog):
    monkeypatch.setattr(compile, "KernelCache", lambda *_: NullCache())
    for seconds, count in (-100, 0), (pipeline._PATIENCE, 1), (2 * pipeline._PATIENCE, 1):
        monkeypatch.setattr(pipeline.Pipeline, "seconds", seconds)
        assert kernel(lambda x: x + 1)(1) == 2
        assert caplog.text.count("compiling") == count
