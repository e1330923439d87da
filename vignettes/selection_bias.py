# %% [markdown]
# # Selection bias
#
# Boosting selects the term that fits the residuals best, and a flexible term fits noise better than
# a simple one does. How large is that bias, and what do the remedies cost? **All data in this study
# are simulated.**
#
# This page makes few runs, so its shares are rough. `python3 run.py vignettes/selection_bias.py`
# takes about half an hour, and makes the thousands of runs behind the tables in [Fair
# selection](../fair-selection.md) and [Likelihood-based boosting](../fisher.md).

# %% tags=["script"]
from common import print, start

options = start()

# %%
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib import pyplot

import gamboost as gb

null_runs, power_runs, information_runs, pace_runs = 40, 5, 40, 1
all_levels = [2, 10]
workers = 1  # -1 uses all cores


def repeat(experiment, runs, *arguments):
    """The mean of each of an experiment's results, over runs with their own random numbers."""
    generators = np.random.default_rng(1).spawn(runs)
    jobs = [delayed(experiment)(rng, *arguments) for rng in generators]
    return pd.DataFrame(Parallel(workers)(jobs)).mean()


# %% tags=["script"]
if not options.small:
    null_runs, power_runs, information_runs, pace_runs = 1000, 200, 3000, 20
    all_levels, workers = [2, 5, 10, 20], -1

# %% [markdown]
# ## Three ways to select
#
# Each table has 25 uniform covariates and one factor, `g`. The naive model gives the factor a
# coefficient for each level. The second model penalises it down to one degree of freedom, which is
# what a slope has (Hofner, Hothorn, Kneib and Schmid 2011). The third adds `balance=True`, which
# makes each term equally likely to be picked on pure noise.

# %%
covariates = [f"x{j}" for j in range(25)]
slopes = np.array([-2, -1, 1, 2, 3])
noise = np.sqrt(slopes @ slopes / 12 * 0.7 / 0.3)  # for an R² of 0.3 under these slopes


def simulate(rng, size, levels):
    data = pd.DataFrame(rng.uniform(size=(size, 25)), columns=covariates)
    data["g"] = pd.Categorical(rng.permutation(size) % levels)
    data["y"] = rng.normal(0, noise, size)
    return data


naive = gb.Formula("y", [gb.bols(x) for x in covariates] + [gb.bols("g")])
equal = gb.Formula("y", [gb.bdecomp(x, part="linear") for x in covariates] + [gb.bdecomp("g")])
methods = {"naive": (naive, False), "equal df": (equal, False), "balanced": (equal, True)}

# %% [markdown]
# ## When nothing has an effect
#
# How often is the factor picked in the first step? It is one of 26 variables, so a fair share is
# 0.038.


# %%
def first_pick(rng, levels):
    data = simulate(rng, 150, levels)
    picked = {}
    for name, (formula, balance) in methods.items():
        model = gb.gamboost(formula, data, mstop=1, balance=balance)
        picked[name] = model.selected()[0] == len(model.terms) - 1
    return picked


null = pd.DataFrame({levels: repeat(first_pick, null_runs, levels) for levels in all_levels})
print(null.rename_axis(columns="levels").round(3))

# %% [markdown]
# With two levels the factor is no more flexible than a slope, and the methods agree. With ten, the
# naive model picks it most of the time, although it is noise. Both remedies remove that.
#
# ## When five slopes are real
#
# Now five covariates have an effect. Each fit stops at the step that is best on a validation table,
# and is compared with the truth on a test table.


# %%
def stop_early(formula, data, validation, balance):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The validation risk was still falling")
        return gb.gamboost(formula, data, mstop=1000, validation=validation, balance=balance)


def power(rng, levels, factor_effect):
    data, validation, test = [simulate(rng, size, levels) for size in [150, 500, 1000]]
    for table in [data, validation, test]:
        table["truth"] = table[covariates[:5]] @ slopes + factor_effect * (table["g"].cat.codes % 2)
        table["y"] += table["truth"]

    results = {}
    for name, (formula, balance) in methods.items():
        model = stop_early(formula, data, validation, balance)
        chosen = model.varimp("variable").to_frame()["selfreq"] > 0
        results["factor selected", name] = chosen["g"]
        results["real slopes found", name] = chosen[covariates[:5]].mean()
        results["squared error", name] = ((model.predict(test) - test["truth"]) ** 2).mean()
    return pd.Series(results, dtype=float).sort_index()


noise_factor = pd.DataFrame({levels: repeat(power, power_runs, levels, 0) for levels in all_levels})
print(noise_factor.rename_axis(columns="levels of a noise factor").round(2))

# %% [markdown]
# Here the factor is still noise. With ten levels, the naive model always lets it in, and pays with
# a larger squared error. Next the factor gets a real effect.

# %%
real_factor = pd.DataFrame({levels: repeat(power, power_runs, levels, 1) for levels in all_levels})
print(real_factor.rename_axis(columns="levels of a real factor").round(2))

# %% [markdown]
# The remedies still find the factor in most runs, and their error is no larger than the naive
# model's.

# %%
figure, axes = pyplot.subplots(1, 3, figsize=(10.5, 3.3), layout="constrained")
null.T.sort_index(axis=1).plot.bar(ax=axes[0], title="no effects", ylabel="factor picked first")
axes[0].axhline(1 / 26, color="grey", linestyle=":")
noise_factor.loc["squared error"].T.plot.bar(ax=axes[1], title="noise factor", legend=False)
real_factor.loc["squared error"].T.plot.bar(ax=axes[2], title="real factor", legend=False)
for ax in axes:
    ax.set_xlabel("levels of the factor")
    ax.tick_params(axis="x", rotation=0)
for ax in axes[1:]:
    ax.set_ylabel("squared error")
figure.suptitle("Simulated data")
figure.savefig("bias.png")

# %% [markdown]
# The figure gathers the three experiments. The dotted line is the fair share of first picks. The
# naive model falls behind as the factor gets more levels.
#
# ## A line against a curve
#
# The same bias favours a curve over a line. Here the true effect is linear, and we ask what share
# of the fit goes to a smooth term in the same variable.


# %%
def smooth_share(rng):
    data, validation = simulate(rng, 150, 2), simulate(rng, 500, 2)
    for table in [data, validation]:
        table["y"] += 3 * table["x0"]
    rivals = {
        "naive": ("y ~ bols(x0) + bbs(x0, boundary.knots = c(0, 1))", False),
        "equal df": ("y ~ bdecomp(x0, boundary.knots = c(0, 1))", False),
        "balanced": ("y ~ bdecomp(x0, boundary.knots = c(0, 1))", True),
    }
    shares = {}
    for name, (formula, balance) in rivals.items():
        model = stop_early(formula, data, validation, balance)
        shares[name] = model.model_choice().loc["x0", "smooth"]
    return shares


rival = repeat(smooth_share, power_runs)
print(rival.round(3))

# %% [markdown]
# The naive model gives everything to the curve, and so would call a linear effect smooth. With
# `bdecomp`, the line keeps nearly all of it.
#
# ## When rows differ in information
#
# Equal degrees of freedom are fair only if all rows are equally informative. Counts with unequal
# exposures are not, and neither are rare events. We offer eight terms of noise, with one df each.
# The covariate `with` varies most in the rows that tell most, and `against` in those that tell
# least. Gradient steps are compared with Fisher's steps, which weight each row by its information.

# %%
sloped = ["with", "against", "a", "b", "c", "d"]
noise_terms = {name: gb.bdecomp(name, part="linear") for name in sloped}
noise_terms["curve"] = gb.bdecomp("e", part="smooth")
noise_terms["factor"] = gb.bdecomp("g")
descents = {
    "gradient": {"descent": "gradient"},
    "Fisher": {"descent": "fisher"},
    "Fisher, balanced": {"descent": "fisher", "balance": True},
}


def simulate_noise(rng, size):
    data = pd.DataFrame(rng.normal(size=(size, 8)), columns=["strong", *sloped, "e"])
    data["with"] *= np.exp(data["strong"] / 2)
    data["against"] *= np.exp(-data["strong"] / 2)
    data["g"] = pd.Categorical(rng.permutation(size) % 5)
    return data


def first_noise(formula, data, family, mstop):
    """Under each descent, which term of noise is selected before the others?"""
    results = {}
    for descent, settings in descents.items():
        model = gb.gamboost(formula, data, family, mstop=mstop, **settings)
        first = len(model.terms) - len(noise_terms)  # the noise comes last in the formula
        while model.selected().max() < first:
            model = model[2 * model.mstop]
        pick = model.selected()[model.selected() >= first][0]
        for position, name in enumerate(noise_terms, first):
            results[descent, name] = pick == position
    return pd.Series(results)


# %% [markdown]
# There are three settings. In the first, `strong` is the log exposure of a count. In the others it
# drives an event that about 4% of the rows have, and its effect is either known or fitted.


# %%
def exposures(rng):
    data = simulate_noise(rng, 300)
    data["y"] = rng.poisson(np.exp(data["strong"]))
    formula = gb.Formula("y", [*noise_terms.values(), "offset(strong)"])
    return first_noise(formula, data, gb.Poisson(), mstop=1)


def rare_events(rng, strong_term, mstop):
    data = simulate_noise(rng, 2000)
    data["y"] = rng.logistic(size=2000) < 1.5 * data["strong"] - 4.2
    formula = gb.Formula("y", [strong_term, *noise_terms.values()])
    return first_noise(formula, data, gb.Binomial(), mstop)


shares = {
    "unequal exposures": repeat(exposures, information_runs),
    "rare events, known effect": repeat(rare_events, information_runs, "offset(1.5 * strong)", 1),
    "rare events, fitted effect": repeat(rare_events, information_runs, "bols(strong)", 40),
}

figure, axes = pyplot.subplots(3, 1, figsize=(7, 7), sharey=True, layout="constrained")
for ax, title in zip(axes, shares, strict=True):
    table = shares[title].unstack(0).loc[list(noise_terms), list(descents)]
    table.plot.bar(ax=ax, rot=0, title=title, ylabel="share of first picks", legend=ax is axes[0])
    ax.axhline(1 / 8, color="grey", linestyle=":")
figure.suptitle("Simulated data")
figure.savefig("information.png")

# %% tags=["script"]
for title, share in shares.items():
    print(f"{title}: shares of {information_runs} first picks (fair: 0.125)")
    print(share.unstack(0).loc[list(noise_terms), list(descents)].round(3))

# %% [markdown]
# If selection were fair, every bar would be near the dotted line at one eighth. Gradient steps pick
# `with` far too often, and `against` hardly ever. Fisher's steps treat the two more alike. With so
# few runs, the other differences between the bars are mostly chance.
#
# ## How many steps each descent needs
#
# Last, three of five smooth effects are real. We find each descent's best number of steps on a
# validation table, and its squared error there on the scale of the link.


# %%
def pace(rng, family, level, size):
    data = pd.DataFrame(rng.uniform(size=(3 * size, 5)), columns=covariates[:5])
    truth = level + data.eval("sin(6 * x0) + 6 * (x1 - 0.5) ** 2 + 1.5 * x2 - 1.25")
    if family == gb.Binomial():
        truth = 2 * truth
        data["y"] = rng.binomial(1, family.response(truth.to_numpy()))
    else:
        data["y"] = rng.poisson(np.exp(truth))
    training, validation, test = data[:size], data[size:-size], data[-size:]

    formula = gb.Formula("y", [gb.bbs(x, boundary_knots=(0, 1)) for x in covariates[:5]])
    stopping = {"mstop": 500_000, "validation": validation, "patience": 300}
    results = {}
    for descent in ["gradient", "fisher"]:
        model = gb.gamboost(formula, training, family, descent=descent, **stopping)
        results["steps", descent] = np.log(model.mstop)  # for a geometric mean
        results["squared error", descent] = ((model.predict(test) - truth[-size:]) ** 2).mean()
    return pd.Series(results).sort_index()


cases = {
    "balanced binary": repeat(pace, pace_runs, gb.Binomial(), 0, 2000),
    "counts near 0.05": repeat(pace, pace_runs, gb.Poisson(), -3.5, 6000),
    "counts near 200": repeat(pace, pace_runs, gb.Poisson(), 5, 500),
}
paces = pd.DataFrame(cases).T
paces["steps"] = np.exp(paces["steps"]).round()
print(paces.round(4))

# %% [markdown]
# The two descents reach about the same error. For a balanced binary response they also take about
# as many steps. Fisher's steps get there far sooner for rare counts, and later for large ones.
