"""Boosting favours flexible terms. How much, and what do the remedies cost?

All data here are simulated: 150 rows, 25 uniform covariates and one factor. Selection is
naive (unpenalised terms), by equal df (Hofner, Hothorn, Kneib and Schmid 2011), or balanced.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from common import command_line, save, show
from joblib import Parallel, delayed
from matplotlib import pyplot

import gamboost as gb

options = command_line(__doc__).parse_args()
NULL_RUNS, POWER_RUNS, LEVELS = (6, 3, [2, 10]) if options.small else (1000, 200, [2, 5, 10, 20])
COVARIATES = [f"x{j}" for j in range(25)]
SLOPES = np.array([-2, -1, 1, 2, 3])
NOISE = np.sqrt(SLOPES @ SLOPES / 12 * 0.7 / 0.3)  # for an R² of 0.3

NAIVE = gb.Formula("y", [gb.bols(name) for name in [*COVARIATES, "g"]])
EQUAL = gb.Formula("y", [*(gb.bdecomp(x, part="linear") for x in COVARIATES), gb.bdecomp("g")])
METHODS = {"naive": (NAIVE, False), "equal df": (EQUAL, False), "balanced": (EQUAL, True)}


def simulated(
    rng: np.random.Generator, size: int, levels: int, signal: Callable[..., Any]
) -> pd.DataFrame:
    data = pd.DataFrame(rng.uniform(size=(size, 25)), columns=COVARIATES)
    data["g"] = pd.Categorical(rng.permutation(size) % levels)
    data["truth"] = signal(data)
    return data.assign(y=data["truth"] + rng.normal(0, NOISE, size))


def repeated(experiment: Callable[..., dict[Any, float]], runs: int, *args: Any) -> pd.Series:
    """The mean of each of an experiment's results."""
    jobs = (delayed(experiment)(rng, *args) for rng in np.random.default_rng(1).spawn(runs))
    return pd.DataFrame(Parallel(1 if options.small else -1)(jobs)).mean()


def stopped(formula: Any, data: pd.DataFrame, validation: pd.DataFrame, balance: bool) -> gb.Model:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The validation risk was still falling")
        return gb.gamboost(formula, data, mstop=1000, validation=validation, balance=balance)


def first_pick(rng: np.random.Generator, levels: int) -> dict[str, float]:
    """The null case: nothing has an effect. Is the factor selected first?"""
    data = simulated(rng, 150, levels, lambda data: 0.0)
    models = {name: gb.gamboost(f, data, mstop=1, balance=b) for name, (f, b) in METHODS.items()}
    return {name: model.selected()[0] == len(model.terms) - 1 for name, model in models.items()}


def power(rng: np.random.Generator, levels: int, factor_effect: float) -> dict[Any, float]:
    """Five slopes are real, and the factor has an effect of the given size."""

    def signal(data: pd.DataFrame) -> Any:
        return data[COVARIATES[:5]] @ SLOPES + factor_effect * (data["g"].cat.codes % 2)

    data, validation, test = (simulated(rng, size, levels, signal) for size in (150, 500, 1000))
    results = {}
    for name, (formula, balance) in METHODS.items():
        model = stopped(formula, data, validation, balance)
        chosen = model.varimp("variable").to_frame()["selfreq"] > 0
        results["factor selected", name] = chosen["g"]
        results["real slopes found", name] = chosen[COVARIATES[:5]].mean()
        results["squared error", name] = ((model.predict(test) - test["truth"]) ** 2).mean()
    return results


def smooth_rival(rng: np.random.Generator) -> dict[str, float]:
    """The effect is linear. What share of the risk reduction does a smooth term take?"""
    data, validation = (simulated(rng, size, 2, lambda data: 3 * data["x0"]) for size in (150, 500))
    split = "y ~ bdecomp(x0, boundary.knots = c(0, 1))"
    rivals = {
        "naive": ("y ~ bols(x0) + bbs(x0, boundary.knots = c(0, 1))", False),
        "equal df": (split, False),
        "balanced": (split, True),
    }
    models = {name: stopped(f, data, validation, b) for name, (f, b) in rivals.items()}
    return {name: model.model_choice().loc["x0", "smooth"] for name, model in models.items()}


def by_levels(experiment: Callable[..., Any], runs: int, *args: Any) -> pd.DataFrame:
    table = pd.DataFrame({levels: repeated(experiment, runs, levels, *args) for levels in LEVELS}).T
    if isinstance(table.columns[0], tuple):
        table.columns = pd.MultiIndex.from_tuples(table.columns)
        table = table.sort_index(axis=1, level=0, sort_remaining=False)
    return table.rename_axis("levels of the factor")


null = by_levels(first_pick, NULL_RUNS)
show(
    f"Null case: the factor's share of {NULL_RUNS} first picks (fair: {1 / 26:.3f})", null.round(3)
)
noise_factor = by_levels(power, POWER_RUNS, 0.0)
show(f"Five real slopes and a noise factor, {POWER_RUNS} runs", noise_factor.round(2))
real_factor = by_levels(power, POWER_RUNS, 1.0)
show(f"Five real slopes and a real factor, {POWER_RUNS} runs", real_factor.round(2))
show("A linear effect: the smooth rival's share", repeated(smooth_rival, POWER_RUNS).round(3))

figure, axes = pyplot.subplots(1, 3, figsize=(10.5, 3.3), layout="constrained")
null.plot(ax=axes[0], marker="o", title="no effects", ylabel="factor picked first")
axes[0].axhline(1 / 26, color="grey", linestyle=":")
for ax, table, title in zip(axes[1:], (noise_factor, real_factor), ("noise", "real"), strict=True):
    table["squared error"].plot(
        ax=ax, marker="o", title=f"{title} factor", ylabel="squared error", legend=False
    )
for ax in axes:
    ax.set_xticks(LEVELS)
figure.suptitle("Simulated data")
save(figure, options.figures / "bias.png")
