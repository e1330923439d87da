"""Boosting favours flexible terms. How much, and what do the remedies cost?

All data here are simulated. First 150 rows, 25 uniform covariates and one factor: selection is
naive (unpenalised terms), by equal df (Hofner, Hothorn, Kneib and Schmid 2011), or balanced.
Then counts and rare events, whose rows differ in information, under both kinds of descent.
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

# Equal df are fair only if all rows carry equal information. Below, eight terms of noise have one
# df each. "with" varies most in the rows that tell most, and "against" in those that tell least.
INFORMATION_RUNS = 2 if options.small else 3000
SLOPED = ["with", "against", "a", "b", "c", "d"]
NOISE_TERMS = {name: gb.bdecomp(name, part="linear") for name in SLOPED}
NOISE_TERMS |= {"curve": gb.bdecomp("e", part="smooth"), "factor": gb.bdecomp("g")}
DESCENTS = {
    "gradient": {"descent": "gradient"},
    "Fisher": {"descent": "fisher"},
    "Fisher, balanced": {"descent": "fisher", "balance": True},
}


def noise_beside(rng: np.random.Generator, size: int) -> pd.DataFrame:
    data = pd.DataFrame(rng.normal(size=(size, 8)), columns=["strong", *SLOPED, "e"])
    data["with"] *= np.exp(data["strong"] / 2)
    data["against"] *= np.exp(-data["strong"] / 2)
    return data.assign(g=pd.Categorical(rng.permutation(size) % 5))


def first_noise(formula: gb.Formula, data: pd.DataFrame, **settings: Any) -> dict[Any, float]:
    """Which term of noise is selected before the others?"""
    results = {}
    for descent, way in DESCENTS.items():
        model = gb.gamboost(formula, data, **settings, **way)
        first = len(model.terms) - len(NOISE_TERMS)
        while not len(picks := model.selected()[model.selected() >= first]):
            model = model[2 * model.mstop]
        results |= {(descent, name): picks[0] == j for j, name in enumerate(NOISE_TERMS, first)}
    return results


def unequal_exposures(rng: np.random.Generator) -> dict[Any, float]:
    data = noise_beside(rng, 300)
    data["y"] = rng.poisson(np.exp(data["strong"]))
    formula = gb.Formula("y", [*NOISE_TERMS.values(), "offset(strong)"])
    return first_noise(formula, data, family=gb.Poisson(), mstop=1)


def rare_events(rng: np.random.Generator, strong: str, mstop: int) -> dict[Any, float]:
    """About 4% of the rows are events. `strong` is how the strong covariate enters the model."""
    data = noise_beside(rng, 2000)
    data["y"] = rng.logistic(size=2000) < 1.5 * data["strong"] - 4.2
    formula = gb.Formula("y", [strong, *NOISE_TERMS.values()])
    return first_noise(formula, data, family=gb.Binomial(), mstop=mstop)


EXPERIMENTS = {
    "unequal exposures": (unequal_exposures,),
    "rare events, known strong effect": (rare_events, "offset(1.5 * strong)", 1),
    "rare events, fitted strong effect": (rare_events, "bols(strong)", 40),
}
figure, axes = pyplot.subplots(1, 3, figsize=(14, 3.5), sharey=True, layout="constrained")
for ax, (title, (experiment, *args)) in zip(axes, EXPERIMENTS.items(), strict=True):
    shares = repeated(experiment, INFORMATION_RUNS, *args)
    table = pd.DataFrame({way: {x: shares[way, x] for x in NOISE_TERMS} for way in DESCENTS})
    show(f"{title}: shares of {INFORMATION_RUNS} first picks (fair: 0.125)", table.round(3))
    table.plot.bar(ax=ax, rot=0, title=title, ylabel="share of first picks", legend=ax is axes[1])
    ax.axhline(1 / len(NOISE_TERMS), color="grey", linestyle=":")
figure.suptitle("Simulated data")
save(figure, options.figures / "information.png")


def pace(rng: np.random.Generator, family: gb.Family, level: float, size: int) -> dict[Any, float]:
    """Three of five smooth effects are real. Where does each descent stop, and how well?"""
    data = pd.DataFrame(rng.uniform(size=(3 * size, 5)), columns=COVARIATES[:5])
    truth = level + data.eval("sin(6 * x0) + 6 * (x1 - 0.5) ** 2 + 1.5 * x2 - 1.25")
    truth *= 2 if family == gb.Binomial() else 1  # as log odds
    mean = family.response(truth.to_numpy())
    data["y"] = rng.poisson(mean) if family == gb.Poisson() else rng.binomial(1, mean)
    known, validation, test = data[:size], data[size:-size], data[-size:]
    formula = gb.Formula("y", [gb.bbs(x, boundary_knots=(0, 1)) for x in COVARIATES[:5]])
    results = {}
    for descent in "gradient", "fisher":
        stopping = {"mstop": 500_000, "validation": validation, "patience": 300}
        model = gb.gamboost(formula, known, family, descent=descent, **stopping)
        results["mstop", descent] = np.log(model.mstop)
        results["squared error", descent] = ((model.predict(test) - truth[-size:]) ** 2).mean()
    return results


CASES = {
    "a balanced binary response": (gb.Binomial(), 0, 2000),
    "rare counts, with a mean near 0.05": (gb.Poisson(), -3.5, 6000),
    "large counts, with a mean near 200": (gb.Poisson(), 5, 500),
}
runs = 1 if options.small else 20
paces = pd.DataFrame({name: repeated(pace, runs, *case) for name, case in CASES.items()}).T
paces.columns = pd.MultiIndex.from_tuples(paces.columns)
paces["mstop"] = np.exp(paces["mstop"]).round()
show(f"The best iteration (geometric mean of {runs} runs), and the link's error", paces.round(4))
