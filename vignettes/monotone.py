# %% [markdown]
# # What constraints gain
#
# If you know that an effect can only rise, does it help to say so? A simulation answers that, and
# compares two ways to impose the constraint. Then we fit an ordinal effect and a cyclic one to real
# data.

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## A simulated truth
#
# The simulated response has a steep S-shaped rise in `x1`, a cubic fall in `x2`, and normal noise.

# %%
import itertools
import warnings

import numpy as np
import pandas as pd
from matplotlib import pyplot

import gamboost as gb

rng = np.random.default_rng(1)


def simulate(size, variance):
    x1, x2 = rng.uniform(size=(2, size))
    truth = 2 / (1 + np.exp(-20 * (x1 - 0.5))) - 2 * x2**3
    return pd.DataFrame({"x1": x1, "x2": x2, "y": truth + rng.normal(0, variance**0.5, size)})


# %% [markdown]
# ## Three models
#
# The first model has free curves. The second constrains every boosting step, as mboost does, so
# that a later step can never take back an overshoot. The third is gamboost's default, which
# constrains only the sum of the steps. `boundary.knots` makes each curve span the whole range from
# 0 to 1.

# %%
span = "boundary.knots = c(0, 1)"
formulas = {
    "free": f"y ~ bbs(x1, {span}) + bbs(x2, {span})",
    "per step": f"""y ~ bmono(x1, type = "quad.prog", {span})
        + bmono(x2, constraint = "decreasing", type = "quad.prog", {span})""",
    "cumulative": f"""y ~ bmono(x1, {span})
        + bmono(x2, constraint = "decreasing", {span})""",
}
runs, mstop = 5, 1000

# %% tags=["script"]
runs, mstop = (runs, mstop) if options.small else (50, 3000)

# %% [markdown]
# ## Errors against the simulated truth
#
# We try three sample sizes and three levels of noise. Each fit stops at the step that is best on a
# validation table, and is scored on a test table without noise. This page makes five runs of each
# setting. `python3 run.py vignettes/monotone.py` makes the fifty that [the
# manual](../constraints.md) reports.

# %%
# A per-step fit that has stalled still creeps downhill at its last step, which would warn.
warnings.filterwarnings("ignore", "The validation risk was still falling")

records = []
for n, variance, _ in itertools.product([100, 200, 500], [1, 0.4, 0.1], range(runs)):
    training = simulate(n, variance)
    validation = simulate(1000, variance)
    test = simulate(2000, 0)
    record = {"n": n, "variance": variance}
    for name, formula in formulas.items():
        model = gb.gamboost(formula, training, mstop=mstop, validation=validation, patience=200)
        record[name] = ((model.predict(test) - test["y"]) ** 2).mean()
    records.append(record)

results = pd.DataFrame(records).set_index(["n", "variance"])
errors = results.groupby(["n", "variance"]).mean()
print(errors.round(4))

# %% tags=["script"]
paired = results[["free", "per step"]].rsub(results["cumulative"], axis=0)
print("Standard errors of the differences from the cumulative fit:")
print(paired.groupby(["n", "variance"]).sem().round(4))

# %% [markdown]
# Each number is a mean squared error, so lower is better. A figure makes the pattern plain.

# %%
figure, axes = pyplot.subplots(1, 3, figsize=(9, 3.1), sharey=True, layout="constrained")
for ax, variance in zip(axes, [1, 0.4, 0.1], strict=True):
    errors.xs(variance, level="variance").plot(ax=ax, marker="o", logy=True, legend=variance == 1)
    ax.set(title=f"simulated, variance {variance}", xlabel="rows", xticks=[100, 200, 500])
axes[0].set_ylabel("mean squared error")
figure.savefig("errors.png")

# %% [markdown]
# The cumulative constraint has the lowest error in every setting. The constraint on each step
# stalls: where the noise is low, more rows hardly help it, and it is far worse than no constraint
# at all.
#
# ## An ordered factor
#
# `bmono` also takes an ordered factor. In the breast cancer trial GBSG2 (Schumacher et al. 1994),
# tumours of a higher grade should not have more progesterone receptors.

# %%
patients = gb.datasets.load("gbsg2")
formula = 'log1p(progrec) ~ bmono(tgrade, constraint = "decreasing") + bbs(age)'
graded = gb.gamboost(formula, patients)
print(graded.effect("tgrade").round(2))
graded.plot().savefig("ordinal.png")

# %% [markdown]
# Each grade lies a little more than 1 below the last, on the scale of the log receptor level. The
# curve for age was left free. The constraint fixes only the order of the levels, and the data
# decide the size of each step.
#
# ## A season
#
# The end of December must join the start of January. `cyclic = TRUE` imposes that, on a number or
# on an ordered factor. The data are daily counts of cormorants, from `aquabirds` in R's TH.data.

# %%
birds = gb.datasets.load("aquabirds").dropna(subset="GreatCormorant")
birds["day"] = birds["Date"].dt.day_of_year
birds["month"] = pd.Categorical(birds["Date"].dt.month, ordered=True)

daily = """GreatCormorant ~ bbs(Date, df = 6)
    + bbs(day, cyclic = TRUE, boundary.knots = c(0, 366), df = 6)"""
monthly = "GreatCormorant ~ bbs(Date, df = 6) + bols(month, cyclic = TRUE, df = 6)"

figure, axes = pyplot.subplots(1, 3, figsize=(10, 3.1), layout="constrained")
gb.gamboost(daily, birds, gb.NBinomial()).plot(["Date", "day"], ax=axes[:2])
gb.gamboost(monthly, birds, gb.NBinomial()).plot("month", ax=axes[2])
figure.savefig("season.png")

# %% [markdown]
# The effects are on the log of the expected count. The first panel is the slow change over the
# years. The other two show the season, by day and by month: cormorants are scarcest in June and
# commonest in late autumn. The daily curve ends at the height at which it starts.
