"""Refits, contrasts and tests against R, on real tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gamboost as gb

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "expected.json").read_text())
BIRTHS = pd.read_csv(HERE / "birthwt.csv")


@pytest.mark.parametrize(
    "case", RECORDED["models"], ids=lambda x: f"{x['family']}-{x['formula'][:20]}"
)
def test_estimates_and_errors_are_those_of_r(case):
    """glmer's errors allow for the variances' own, which ours leave to Student's t."""
    family = getattr(gb, case["family"])
    family = family("glm") if "cbind" in case["formula"] else family()
    refit = gb.glmboost(case["formula"], pd.read_csv(HERE / case["table"]), family, mstop=1).refit()
    table = refit.summary().to_frame().loc[list(case["estimate"])]
    distances = (table["estimate"] - list(case["estimate"].values())) / case["se"]
    assert_allclose(distances, 0, atol=0.005 if case["sd"] else 1e-4)
    assert_allclose(table["se"], case["se"], rtol=0.025 if case["sd"] else 2e-4)
    if case["sd"]:
        assert_allclose(refit.variance_components().to_frame()["sd"], case["sd"], rtol=0.003)


@pytest.mark.parametrize(
    ("number", "variable"), [(1, "race"), (3, "District"), (4, "horTh"), (6, "period")]
)
def test_odds_rate_and_hazard_ratios_are_those_of_r(number, variable):
    case = RECORDED["models"][number]
    family = gb.Binomial("glm") if "cbind" in case["formula"] else getattr(gb, case["family"])()
    model = gb.glmboost(case["formula"], pd.read_csv(HERE / case["table"]), family, mstop=1)
    own = [variable in name for name in case["estimate"]]
    logs, errors = np.array(list(case["estimate"].values()))[own], np.array(case["se"])[own]
    expected = np.exp([logs, *stats.norm(logs, errors).interval(0.9)])
    found = model.contrast(variable, type="ratio", level=0.9).to_frame()
    assert_allclose(found[["estimate", "lower", "upper"]].T, expected, 0.02 if case["sd"] else 1e-4)


@pytest.mark.parametrize(
    ("fit", "terms", "options"),
    [
        (gb.glmboost, "lwt + factor(race) + smoke * age", {}),
        (
            gb.gamboost,
            "bols(lwt) + factor(race) + bols(smoke) + bols(age) + bols(age, by = smoke)",
            {},
        ),
        (gb.glmboost, "lwt + factor(race) + smoke * age", {"reproduce": "mboost"}),
    ],
)
def test_a_contrast_goes_through_an_interaction(fit, terms, options):
    model = fit(f"factor(low) ~ {terms}", BIRTHS, gb.Binomial(), mstop=1, **options)
    marginal = model.contrast("smoke", type="response").to_frame().loc[1]
    assert_allclose(marginal[["estimate", "se"]], RECORDED["contrasts"]["marginal"], rtol=1e-4)
    ratio = model.contrast("smoke", type="ratio", at={"age": 30}).to_frame().loc[1]
    found = np.log(ratio["estimate"]), ratio["se"] / ratio["estimate"]
    assert_allclose(found, RECORDED["contrasts"]["at_30"], rtol=1e-4)


def test_anova_of_a_linear_model_has_the_f_tests():
    model = gb.glmboost("bwt ~ age + lwt + factor(race) + smoke + ht", BIRTHS, mstop=1)
    table = model.anova().to_frame()
    assert_allclose(table["p"], RECORDED["f_tests"], rtol=1e-5)
    ordered = table.sort_values("p")
    assert_allclose(ordered["adjusted"], (ordered["p"] * [5, 4, 3, 2, 1]).cummax().clip(upper=1))


def test_a_cox_models_curves_have_the_bands_of_survfit():
    patients = gb.datasets.load("gbsg2")
    model = gb.glmboost("Surv(time, cens) ~ horTh + pnodes", patients, gb.CoxPH(), mstop=1)
    curves = model.survfit(patients.head(3), [365, 1825], bands=0.95)
    found = [curves.to_frame(), curves.lower, curves.upper]
    assert_allclose(found, list(RECORDED["curves"].values()), atol=1e-4)
    assert len(curves.plot().axes[0].collections) == 3
