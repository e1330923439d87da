"""The test of proportional hazards in `diagnose`. R's values come from record.R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamboost as gb

DATA = gb.datasets.load("gbsg2")
DATA = DATA.assign(quarter=np.ceil(DATA["time"] / 90), entry=np.arange(686) % 5 * DATA["time"] / 8)
TWO = "bols(age) + bols(progrec) + strata(menostat)"


def checked(formula, data=DATA, ties=None, mstop=5, **options):
    return gb.gamboost(formula, data, gb.CoxPH(ties), mstop=mstop, **options).diagnose(seed=1)


def simulated(size, predictor, crossing=0.0, seed=0):
    """The effect of v is `crossing` at first, and then its negative."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(size, 3)), columns=["x", "z", "v"])
    early, late = (np.exp(data.eval(predictor) + x * data["v"]) for x in (crossing, -crossing))
    hazard = rng.exponential(size=size)
    time = np.where(hazard < early / 2, hazard / early, 0.5 + (hazard - early / 2) / late)
    end = rng.exponential(3, size)
    return data.assign(time=np.minimum(time, end), event=time < end)


@pytest.mark.parametrize(
    ("formula", "ties", "statistics"),
    [
        (
            "Surv(time, cens) ~ bols(age) + bols(pnodes) + bols(progrec) + horTh + tgrade",
            None,
            [10.001028, 1.140098, 4.210853, 0.184024, 10.661565, 22.613160],
        ),
        (f"Surv(quarter, cens) ~ {TWO}", None, [3.874359, 7.006775, 9.765219]),
        (f"Surv(quarter, cens) ~ {TWO}", "breslow", [3.657628, 6.707775, 9.316464]),
        (f"Surv(entry, time, cens) ~ {TWO}", None, [3.425671, 2.897412, 5.669015]),
    ],
)
def test_linear_terms_give_cox_zph_even_after_few_steps(formula, ties, statistics):
    table = checked(formula, ties=ties).proportional_hazards
    assert_allclose(table["statistic"], statistics, rtol=1e-4)
    assert table["df"].iloc[:-1].sum() == table["df"]["global"]


def test_the_plot_shows_scaled_schoenfeld_residuals_as_r_has_them():
    options = {"nu": 1, "mstop": 20, "descent": "fisher"}
    model = gb.glmboost("Surv(time, cens) ~ age + progrec", DATA, gb.CoxPH(), **options)
    axes = model.diagnose().plot(labels={"age": "$age$"}).axes[2:]
    first_means = [ax.lines[1].get_ydata()[0] for ax in axes]
    assert_allclose(first_means, [-0.012169755598, -0.003759668503], rtol=1e-4)
    assert axes[0].get_title().startswith("$age$") and not axes[0].title.get_parse_math()


def test_episodes_and_whole_weights_change_nothing():
    early = DATA.assign(
        start=0, stop=DATA["time"].clip(upper=600), cens=DATA.eval("cens * (time <= 600)")
    )
    split = pd.concat([early, DATA.query("time > 600").eval("stop = time").assign(start=600)])
    whole = checked(f"Surv(time, cens) ~ {TWO}").proportional_hazards
    assert_allclose(
        checked(f"Surv(start, stop, cens) ~ {TWO}", split).proportional_hazards, whole, 1e-4
    )
    counts, formula = np.arange(686) % 3, f"Surv(time, cens) ~ {TWO}"
    repeated = checked(formula, DATA.loc[DATA.index.repeat(counts)]).proportional_hazards
    assert_allclose(checked(formula, weights=counts).proportional_hazards, repeated, 1e-4)


def test_an_effect_that_changes_its_sign_is_found_without_being_selected():
    data = simulated(500, "x", crossing=0.7)
    model = gb.gamboost("Surv(time, event) ~ x + z + v", data, gb.CoxPH(), mstop=10)
    found = model.diagnose()
    assert 2 not in model.selected() and found.proportional_hazards["p"].iloc[2] < 1e-10
    assert f"not proportional: the effect of {model.terms[2]!r} changes" in repr(found)
    assert "not proportional" in found._repr_html_()


def test_an_unfinished_curve_is_no_change_with_time():
    data = simulated(4000, "1.2 * sin(2 * x) + z ** 2 / 2")
    found = checked("Surv(time, event) ~ x + z + v", data, mstop=10)
    assert found.proportional_hazards["p"].min() > 0.01 and "No evidence" in repr(found)


def test_of_many_terms_the_strongest_are_tested():
    data = simulated(60, "x").join(pd.DataFrame(np.eye(60, 30)).add_prefix("n"))
    model = gb.glmboost("Surv(time, event) ~ .", data, gb.CoxPH(), mstop=3)
    found = model.diagnose()
    assert found.proportional_hazards.index.tolist() == ["x", "global"]
    assert "32 further term(s) were not tested" in repr(found)


def test_there_is_no_test_without_a_baseline_or_with_one_time():
    weibull = gb.glmboost("Surv(time, cens) ~ age", DATA, gb.Weibull(), mstop=1)
    assert weibull.diagnose().proportional_hazards is None
    assert checked(f"Surv(one, cens) ~ {TWO}", DATA.assign(one=1)).proportional_hazards is None
