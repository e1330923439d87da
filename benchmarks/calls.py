"""Time every call that users make, by processor time, on simulated data.

    python calls.py [--seed N]      everyday calls, on the tables of compare.py
    python calls.py --rows 200      tuning, inference, families and estimators, on so many rows

Each line gives a call's time, and its ratio to a plain job in the same run. That is a fit of 500
gradient steps to the same table, or for a prediction that of scikit-learn's Ridge.
"""

import argparse
import io
import tempfile
import time
import warnings
from collections.abc import Callable
from copy import copy
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from workloads import atlas, splines, survey

import gamboost as gb
from gamboost.sklearn import GAMBoostClassifierCV, GAMBoostRegressorCV


def seconds(call: Callable[[], object]) -> float:
    """The least of three batches, after a warm-up. A long call has one."""
    call()
    times: list[float] = []
    while len(times) < 3 and sum(times) < 2:
        start, count = time.process_time(), 0
        while not count or time.process_time() - start < 0.05:
            call()
            count += 1
        times.append((time.process_time() - start) / count)
    return min(times)


def report(base: Callable[[], object], **calls: Callable[[], object]) -> None:
    unit = seconds(base)
    for name, call in calls.items():
        taken = seconds(call)
        print(f"{name:24} {1000 * taken:10.2f} ms {taken / unit:8.2f}", flush=True)


def everyday(seed: int) -> None:
    kites, sites = atlas(seed), survey(seed, "count", "Poisson")

    def on_kites(formula: str = kites.formula, **options: object) -> gb.Model:
        return gb.gamboost(formula, kites.data, gb.Binomial(), mstop=500, **options)

    def on_sites(response: str, family: gb.Family, more: str = "", **options: object) -> gb.Model:
        formula = sites.formula.replace("count", response, 1) + more
        fit = gb.gamboostLSS if family.has_several_predictors else gb.gamboost
        return fit(formula, sites.data, family, mstop=500, **options)

    model, saved = on_kites(), tempfile.TemporaryDirectory()
    model.save(path := f"{saved.name}/model.gamboost")
    cumulative = kites.formula.replace('"decreasing"', '"decreasing", type = "cumulative"')
    free = kites.formula.replace("bmono", "bbs").replace(', constraint = "decreasing"', "")
    report(
        lambda: on_kites(reproduce="mboost"),
        fit_default=on_kites,
        fit_cumulative=lambda: on_kites(cumulative),
        fit_fisher=lambda: on_kites(descent="fisher"),
        fit_balanced=lambda: on_kites(balance=True),
        aic=lambda: on_kites(free.replace("bbs(towns, df = 2)", "towns")).aic("classical"),
        bands=lambda: on_kites().effect("x3", bands=0.95),
        plot=lambda: model.plot().savefig(io.BytesIO(), dpi=72),
        diagnose=lambda: model.diagnose(coordinates=("lon", "lat"), seed=1),
        term_table=model.term_table,
        save=lambda: model.save(path),
        load=lambda: gb.load(path),
    )
    fisher = {"method": "noncyclic", "descent": "fisher"}
    report(
        lambda: on_sites("count", gb.Poisson(), reproduce="mboost"),
        fit_nbinomial=lambda: on_sites("count", gb.NBinomial()),
        fit_gaussian_lss=lambda: on_sites("y", gb.GaussianLSS(), **fisher),
        fit_zinb_lss=lambda: on_sites("count", gb.ZINBLSS(), **fisher),
        fit_classes=lambda: on_sites("grade", gb.Multinomial()),
        fit_random=lambda: on_sites("count", gb.Poisson(), " + brandom(site)"),
    )
    row, numbers = kites.data.head(1), kites.data.select_dtypes("number")
    ridge, record, one = Ridge().fit(numbers, numbers["x0"]), row.iloc[0].to_dict(), numbers.head(1)
    report(
        lambda: ridge.predict(one),
        predict_row=lambda: model.predict(row),
        predict_record=lambda: model.predict({name: [value] for name, value in record.items()}),
    )
    many = pd.concat([kites.data] * 100, ignore_index=True)
    many_numbers = many[numbers.columns]
    report(lambda: ridge.predict(many_numbers), predict_many=lambda: model.predict(many))


def with_responses(seed: int, rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Eight covariates, and the same with a factor, sites and responses of many kinds."""
    data, rng = splines(seed, rows, 8, "Gaussian", 0).data, np.random.default_rng(seed)
    f, site = data["y"] / 2, rng.integers(0, rows // 10, rows)
    time = np.exp(f) * rng.weibull(2, rows)
    return data.drop(columns="y"), data.assign(
        g=rng.choice(list("abcd"), rows),
        site=pd.Categorical(site),
        yes=f + rng.normal(size=rows // 10)[site] / 2 > rng.logistic(size=rows),
        wins=rng.binomial(10, 1 / (1 + np.exp(-f))),
        amount=time * (rng.uniform(size=rows) < 0.6),
        time=time,
        later=time * rng.uniform(1.1, 2, rows),
        event=rng.uniform(size=rows) < 0.7,
        paired=f + 8 * (data["x0"] - 0.5) * (data["x1"] - 0.5) > rng.logistic(size=rows) / 2,
    )


def by_rows(seed: int, rows: int) -> None:
    X, data = with_responses(seed, rows)
    terms = " + ".join([*X, "g"])

    def fit(response: str, family: gb.Family, more: str = "", **options: object) -> gb.Model:
        by = gb.gamboostLSS if family.has_several_predictors else gb.gamboost
        return by(f"{response} ~ {terms}{more}", data, family, **{"mstop": 500} | options)

    model, start = fit("yes", gb.Binomial()), partial(fit, "yes", gb.Binomial(), mstop=0)
    noncyclic = partial(fit, method="noncyclic")
    report(
        partial(fit, "yes", gb.Binomial(), reproduce="mboost"),
        tune=lambda: start().tune(),
        tune_random=lambda: start(" + (1 | site)").tune(),
        cvrisk=lambda: model.cvrisk(gb.cv(model, "kfold", B=5, seed=1), extend=False),
        refit=lambda: copy(model).refit(),  # a copy has none of the refits that a model keeps
        contrast=lambda: copy(model).contrast("g"),
        anova=lambda: copy(model).anova(),
        confint=lambda: copy(model).confint(),
        evaluate=lambda: model.evaluate(folds=gb.cv(model, "kfold", B=5, seed=1)),
        stabsel=lambda: model.stabsel(q=3, cutoff=0.9, seed=1),
        explain=lambda: model.explain(data, by="variable"),
        fit_tweedie=partial(fit, "amount", gb.Tweedie()),
        fit_zaga=partial(noncyclic, "amount", gb.ZAGALSS()),
        fit_beta_binomial=partial(noncyclic, "cbind(wins, 10 - wins)", gb.BetaBinomialLSS()),
        fit_bct=partial(noncyclic, "time", gb.BCTLSS()),
        fit_quantiles=partial(fit, "y", gb.QuantReg([0.1, 0.5, 0.9])),
        fit_from_scipy=partial(
            noncyclic, "y", gb.as_families("gumbel_r", loc="identity", scale="log")
        ),
        fit_interval=partial(fit, 'Surv(time, later, type = "interval2")', gb.Weibull()),
        fit_cox_strata=partial(fit, "Surv(time, event)", gb.CoxPH(), " + strata(paired)"),
        regressor=lambda: GAMBoostRegressorCV(random_state=1).fit(X, data["y"]),
        classifier=lambda: GAMBoostClassifierCV(random_state=1).fit(X, data["paired"]),
    )
    tuned, ridge = GAMBoostClassifierCV(random_state=1).fit(X, data["paired"]), Ridge()
    ridge.fit(X, data["y"])
    for name, new in ("row", X.head(1)), ("rows", X):
        calls = {f"classifier_{name}": partial(tuned.predict_proba, new)}
        report(partial(ridge.predict, new), **calls)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rows", type=int)
    args = parser.parse_args()
    by_rows(args.seed, args.rows) if args.rows else everyday(args.seed)
