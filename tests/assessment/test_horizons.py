"""`evaluate(times=)`. R's values come from record.R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamboost as gb

DATA = gb.datasets.load("gbsg2")
TRAIN, TEST = DATA[::2], DATA[1::2]
FORMULA = "Surv(time, cens) ~ age + pnodes + horTh"


def converged(data):
    return gb.glmboost(FORMULA, data, gb.CoxPH(), mstop=40, nu=1, descent="fisher")


def test_the_brier_score_and_the_calibration_are_those_of_r():
    found = converged(TRAIN).evaluate(TEST, times=[1500.5, 500.5])
    table = found.by_time
    assert_allclose(table["brier"], [0.1325980538, 0.2235317117], 1e-6)
    assert_allclose(1 - table["brier"] / table["null_brier"], [-0.02336276, 0.09397531], 1e-5)
    lowest = found.calibration.loc[(500.5, 0), ["observed", "lower", "upper"]]
    assert_allclose(lowest, [0.05580059845, 0.02544956380, 0.12004774193], 1e-6)
    assert found.to_frame()["score"]["brier_500.5"] == table["brier"][500.5]
    assert "calibration_ratio" in repr(found) and "cindex" in repr(found)
    drawn = found.plot().axes[1].lines[0].get_xydata()
    assert_allclose(drawn, found.calibration.loc[1500.5][["predicted", "observed"]])


def test_the_auc_is_that_of_scikit_survival():
    """From `cumulative_dynamic_auc` of version 0.28, without ties, which it weighs otherwise."""
    data = DATA.assign(time=DATA["time"] + np.arange(686) / 1000)
    scores = converged(data[::2]).evaluate(data[1::2], times=[500.9, 1500.9]).scores
    assert_allclose(scores[["auc_500.9", "auc_1500.9"]], [0.6956406185, 0.6631486345], 1e-6)


@pytest.mark.parametrize(
    ("family", "terms"),
    [(gb.CoxPH(), " + strata(tgrade)"), (gb.Weibull(), ""), (gb.LogNormalLSS(), "")],
)
def test_risks_come_from_the_training_rows_alone(family, terms):
    fit = gb.glmboostLSS if family.has_several_predictors else gb.glmboost
    options = {"mstop": 10, "center": False}
    whole, half = (fit(FORMULA + terms, x, family, **options) for x in (DATA, TRAIN))
    new, times = TEST.query("tgrade != 'I'"), [338, 730]  # events happen at both
    found = half.evaluate(new, times=times)
    assert_allclose(found.risks, 1 - half.survfit(new, times).to_frame().T)
    assert found.by_time["events"].tolist() == [new["cens"][new["time"] <= t].sum() for t in times]
    held = whole.evaluate(folds=[(TRAIN.index, new.index)], times=times)
    assert_allclose(held.risks.loc[new.index], found.risks, 1e-5)
    assert_allclose(held.by_time, found.by_time, 1e-4)


def test_the_auc_compares_rows_of_one_fold():
    model = gb.glmboost(FORMULA, DATA, gb.CoxPH(), mstop=0)
    found = model.evaluate(folds=gb.cv(model, "kfold", 3, seed=1), times=[365, 730, 999], n_jobs=1)
    assert found.risks[730].nunique() == 3
    assert_allclose(found.by_time["auc"], 0.5)
    assert len(found.plot().axes) == 5


def test_late_entry_and_censoring_leave_the_scores_of_complete_simulated_times():
    rng = np.random.default_rng(0)
    x = rng.normal(size=12_000)
    complete = pd.DataFrame({"x": x, "start": 0, "stop": rng.exponential(np.exp(-x)), "event": 1})
    start, end = rng.uniform(-0.5, 1, len(x)).clip(0), rng.uniform(0.3, 2, len(x))
    start = start.round(2)  # so that no row starts where another stops
    seen = complete.assign(start=start, stop=complete["stop"].clip(upper=start + end))
    seen = seen.assign(event=seen["stop"] == complete["stop"]).query("start < stop")
    formula = "Surv(start, stop, event) ~ x"
    model = gb.glmboost(formula, complete[:2000], gb.CoxPH(), mstop=5, nu=1, descent="fisher")
    full, partial = (model.evaluate(rows, times=1) for rows in (complete, seen))
    assert full.scores["brier_1"] == pytest.approx(
        ((full.risks[1] - (complete["stop"] <= 1)) ** 2).mean()
    )
    assert_allclose(
        partial.scores[["brier_1", "auc_1"]], full.scores[["brier_1", "auc_1"]], atol=0.01
    )
    assert partial.scores["calibration_ratio_1"] == pytest.approx(1, abs=0.04)


def test_a_new_level_gets_the_mean_risk_over_its_effects():
    data = TRAIN.assign(site=np.arange(343) % 12).eval("time = time * exp(sin(site))")
    model = gb.glmboost("Surv(time, cens) ~ pnodes + (1 | site)", data, gb.CoxPH(), mstop=3)
    rows = TEST.assign(site=np.where(np.arange(343) % 2, 99, 1))
    sd = model.variance_components().to_frame()["sd"].item() * (rows["site"] == 99).to_numpy()
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    typical = model.survfit(rows, [730]).to_frame().iloc[0].to_numpy()
    alive = weights @ typical ** np.exp(np.outer(nodes, sd)) / weights.sum()
    assert sd.max() > 0.4
    assert_allclose(model.evaluate(rows, times=730).risks[730], 1 - alive, 1e-5)


def test_follow_up_may_end_at_the_chosen_time():
    closed = TEST.assign(time=TEST["time"].clip(upper=999), cens=TEST.eval("cens * (time <= 999)"))
    model = gb.glmboost(FORMULA, TRAIN, gb.Weibull(), mstop=10)
    assert_allclose(*(model.evaluate(x, times=999).by_time for x in (closed, TEST)))


def test_times_that_cannot_be_scored_are_refused():
    model = gb.glmboost(FORMULA + " + strata(tgrade)", DATA, gb.CoxPH(), mstop=1)
    for times, words in [(5, "first is at 72"), (3000, "ends at 2659"), ([], "one or more")]:
        with pytest.raises(ValueError, match=words):
            model.evaluate(times=times)
    with pytest.warns(gb.GamboostWarning, match="stratum's follow-up ends at 2471"):
        model.evaluate(DATA, times=2500)
    with pytest.raises(ValueError, match="whole stratum"):
        model.evaluate(folds=gb.cv(model, "kfold", 3, groups="tgrade"), times=365, n_jobs=1)
    with pytest.raises(ValueError, match="baseline hazard is unknown at 1500"):
        model.update(data=DATA.query("time < 1000")).evaluate(DATA, times=1500)
    with pytest.raises(ValueError, match="times= scores survival curves"):
        gb.glmboost("age ~ pnodes", DATA, mstop=1).evaluate(times=365)
    episodes = pd.concat([DATA.assign(start=-1, time=0, cens=0), DATA.assign(start=0)])
    model = gb.glmboost("Surv(start, time, cens) ~ pnodes", episodes, gb.CoxPH(), mstop=1)
    with pytest.raises(ValueError, match="one row per subject"):
        model.evaluate(episodes, times=365)
    with pytest.warns(gb.GamboostWarning, match="taken as different subjects"):
        model.evaluate(DATA.eval("start = time // 2"), times=365)
