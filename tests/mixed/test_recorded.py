"""A long run of linear terms beside lme4 and coxme. See README.md."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamboost as gb

HERE = Path(__file__).parent
*CASES, FRAILTY = json.loads((HERE / "expected.json").read_text())
FAMILIES = {"Gaussian": gb.Gaussian(), "Poisson": gb.Poisson(), "Binomial": gb.Binomial("glm")}


def table(name):
    return pd.read_csv(HERE / f"{name}.csv")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_lme4(case):
    data, family = table(case["table"]), FAMILIES[case["family"]]
    model = gb.glmboost(case["formula"], data, family, mstop=330, nu=1)
    parts = model.variance_components().to_frame()
    assert_allclose(model.coef(off2int=True), case["coef"], atol=3e-3)
    assert_allclose(np.sort(parts["sd"]), case["sd"], rtol=5e-3)
    assert_allclose(parts["correlation"].dropna(), case["correlation"], atol=3e-3)
    assert model.loglik() == pytest.approx(case["loglik"], abs=1e-3)
    assert_allclose(model.fitted()[:12], case["fitted"], rtol=1e-4, atol=5e-3)
    if case["errors"]:
        assert_allclose(model.effect(model.terms[-1])["sd"][:5], case["errors"], rtol=2e-3)


def test_gamboost_and_brandom_leave_the_treatment_its_effect():
    (case,) = (case for case in CASES if case["table"] == "epil")
    formula = "y ~ bols(lbase) + bols(trt) + bols(lage) + bols(V4) + brandom(subject)"
    model = gb.gamboost(formula, table("epil"), gb.Poisson(), mstop=100, nu=0.5)
    assert_allclose([x.iloc[-1] for x in model.coef([0, 1, 2, 3]).values()], case["coef"][1:], 0.01)


def test_overdispersion_within_subjects_does_not_count_against_their_treatment():
    model = gb.glmboost("y ~ lbase + trt + lage + V4 + (1 | subject)", table("epil"), gb.Poisson())
    assert -0.32 < model.tune().coef("trt").item() < -0.08  # it is two standard errors from 0


def test_bands_lie_around_the_marginal_estimate():
    model = gb.glmboost(
        "y ~ x + (1 + x | person) + (1 | item)", table("crossed"), gb.Binomial(), mstop=60, nu=1
    )
    end = model.effect("x", bands=0.95).iloc[-1]
    assert (end["lower"] + end["upper"]) / 2 == pytest.approx(end["effect"], rel=0.01)


def test_frailties_are_near_those_of_coxme():
    """The two leave out different parts of the information between levels."""
    model = gb.glmboost(FRAILTY["formula"], table("rats"), gb.CoxPH(), mstop=50, nu=1)
    assert_allclose(model.coef("rx"), FRAILTY["coef"], rtol=0.02)
    assert_allclose(model.variance_components().to_frame()["sd"], FRAILTY["sd"], rtol=0.05)
