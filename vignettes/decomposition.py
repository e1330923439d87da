# %% [markdown]
# # Linear or smooth?
#
# Does a covariate need a curve, or will a straight line do? Boosting can decide that, if the line
# and the curve compete as separate terms. This study shows how to split an effect in two, and then
# looks inside single boosting steps to see the competition at work.

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## Splitting an effect, on simulated data
#
# The simulated truth is a line of slope 1 with a wave around it.

# %%
import numpy as np
import pandas as pd
from matplotlib import pyplot

import gamboost as gb

rng = np.random.default_rng(1)
x = np.sort(rng.uniform(0, 10, 100))
simulated = pd.DataFrame({"x": x, "y": 2 * np.sin(x) + x + 2 + rng.normal(size=100)})

# %% [markdown]
# We offer the model a line and a curve in three ways. The first uses a plain spline. The second is
# mboost's way, which takes the unpenalised line out of the spline. The third is `bdecomp`, whose
# smooth part is uncorrelated with the line.

# %%
formulas = {
    "uncentred": "y ~ bols(x) + bbs(x)",
    "center = TRUE": "y ~ bols(x) + bbs(x, center = TRUE, df = 1)",
    "bdecomp": "y ~ bdecomp(x)",
}
slopes = {"least squares": np.polyfit(x, simulated["y"], 1)[0]}
figure, axes = pyplot.subplots(1, 3, figsize=(10, 3.3), sharey=True, layout="constrained")
for ax, name in zip(axes, formulas, strict=True):
    model = gb.gamboost(formulas[name], simulated, mstop=500)
    parts = model.predict(which=model.terms[-2:])
    linear, smooth = parts.iloc[:, 0], parts.iloc[:, 1]
    slopes[name] = np.polyfit(x, linear, 1)[0]

    ax.scatter(x, simulated["y"] - model.offset, s=6, color="lightgrey")
    ax.plot(x, linear, label="linear part")
    ax.plot(x, smooth, label="smooth part", linewidth=3)
    ax.plot(x, model.fitted() - model.offset, color="black", linewidth=1, label="sum")
    ax.set(title=name, xlabel="x")
axes[0].set_ylabel("simulated y, less the offset")
axes[0].legend(frameon=False)
figure.savefig("centring.png")
print(pd.Series(slopes, name="slope of the linear part").round(3))

# %% [markdown]
# All three sums fit the points, but they divide the work differently. A plain spline contains the
# line, so it wins every step and leaves the linear part at 0. With mboost's centring the smooth
# part still carries some of the trend. `bdecomp` comes closest to the slope of least squares.
#
# ## Inside a boosting step
#
# Now to real data: Gapminder's life expectancy in 142 countries. In each step, every term is fitted
# to the current residuals. Only the best one is added to the model, and only a tenth of it.

# %%
world = gb.datasets.load("gapminder")
formula = "lifeExp ~ bbs(log(gdpPercap)) + bbs(year) + bbs(log(pop)) + bols(continent, df = 4)"
model = gb.gamboost(formula, world, mstop=150)

first = model.step(1)
print(first.to_frame().round())
first.plot().savefig("step_1.png")

# %% [markdown]
# Each panel shows the same residuals in grey, against one covariate, with that term's fit to them
# in orange. Income leaves the smallest residual sum of squares (`rss`), and is selected. The blue
# effects are still zero.

# %%
model.step(20).plot().savefig("step_20.png")

# %% [markdown]
# By step 20 the blue effect of income has grown, and less of its pattern is left in the residuals.
# Income, year and continent now fit almost equally well, and take turns.

# %%
model.step(150).plot().savefig("step_150.png")

# %% [markdown]
# By step 150 every orange fit is nearly flat, so further steps change little.

# %%
model.selection_path().plot().savefig("selection.png")

# %% [markdown]
# This counts how often each term has been selected. Income takes the first steps alone, and
# population has to wait for more than fifty.

# %%
importance = model.varimp("variable")
print(importance)
importance.plot().savefig("importance.png")

# %% [markdown]
# Being selected often is not the same as mattering. Population has about 15% of the steps
# (`selfreq`), but under 1% of the improvement in the fit (`share`).
#
# ## The slope of a curve
#
# `derivative=1` draws how fast an effect changes.

# %%
model.plot("year", derivative=1).savefig("gain_per_year.png")

# %% [markdown]
# At the same income, life expectancy gained over a quarter of a year each year until about 1980,
# and only about a tenth by the end.
#
# ## Which variables need a curve?
#
# `baselearner="bdecomp"` splits every plain number in the formula into a line and a smooth part.
# Each has one degree of freedom, so that they compete on equal terms.

# %%
formula = "lifeExp ~ log(gdpPercap) + year + log(pop) + continent"
split = gb.gamboost(formula, world, baselearner="bdecomp", mstop=500)
choice = split.model_choice()
print(choice.round(3))
split.plot().savefig("decomposed.png")

# %% [markdown]
# The numbers are each part's share in the improvement of the fit, and `choice` sums them up in a
# word. Log income is mostly linear, with enough of a bend to count as smooth. A line will do for
# the year, and population can go. The figure adds each variable's two parts together again. [Fair
# selection](../fair-selection.md) gives the rule behind the choice.
