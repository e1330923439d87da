# %% [markdown]
# # A first model in ten minutes
#
# How does a country's life expectancy depend on its income, its size and its continent? We will fit
# an additive model, which is a regression in which each covariate may have a curve in place of a
# slope. Then we will read it, check it and predict with it. You need to know linear regression, and
# nothing about boosting.
#
# The code works in a script and in a notebook. Each figure is saved as a file in the current
# folder.

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## The data
#
# Any pandas data frame will do. This one is from Gapminder and comes with the package. We keep the
# year 2007, so that each of the 142 countries has one row.

# %%
import pandas as pd

import gamboost as gb

world = gb.datasets.load("gapminder")
countries = world[world["year"] == 2007].set_index("country")
print(countries.head())

# %% [markdown]
# `lifeExp` is the life expectancy at birth in years, `gdpPercap` is the income per head in dollars,
# and `pop` is the population.
#
# ## Write the model and tune it
#
# A formula has the response on the left of the `~` and the terms on the right. `bbs(x)` asks for a
# smooth curve in `x`. `bols(x)` asks for a straight line, or for one effect per level if `x` is a
# factor. Income and population span several powers of ten, so we take their logarithms.
#
# Boosting builds the fit in small steps, each of which improves one term. `tune()` decides which
# terms are needed, how flexible each should be, and how many steps to take.

# %%
formula = "lifeExp ~ bbs(log(gdpPercap)) + bbs(log(pop)) + bols(continent)"
model = gb.gamboost(formula, countries).tune()
print(model.summary())

# %% [markdown]
# Start with the table. `df` is a term's degrees of freedom: 0 means no effect, 1 is a straight
# line, and more is a curve. So the effect of log income is nearly straight, and population has been
# left out of the model. `share` is each term's part in the improvement of the fit, of which income
# has about two thirds. `selfreq` is the share of the steps that went to the term.
#
# Above the table, `mstop` is the number of steps, and `nu` is their length. The offset is the
# constant from which the fit started, here the mean. The risk is the loss summed over the rows,
# here the residual sum of squares.
#
# ## Look at the effects

# %%
labels = {"gdpPercap": "Income per head ($)", "effect": "Years of life"}
model.plot(bands=0.95, residuals=True, labels=labels).savefig("effects.png")

# %% [markdown]
# Each panel shows how one term moves the prediction, with the other terms held fixed. Life
# expectancy rises by about 25 years from the poorest countries to the richest. At the same income,
# African countries lie well below all others. The interval for Oceania is wide, because it has only
# two countries. The grey points are partial residuals: each is a country, with the effects of the
# other terms taken away. The orange diamonds are means of neighbouring points, and follow the
# curve.
#
# Boosting shrinks its estimates towards zero, which helps prediction but would bias an interval. So
# the solid curve and its 95% band come from [a refit of the same terms](../bands.md), and the
# boosted curve is drawn dashed. Here the two almost coincide.
#
# ## Put numbers on them
#
# A contrast compares two values of a variable, with everything else equal.

# %%
print(model.contrast("gdpPercap", [10_000], reference=1_000))

# %% [markdown]
# A country with an income of 10,000 dollars has a life expectancy about 11 years above that of a
# country with 1,000 dollars. The 95% interval runs from 8 to 14 years. As in any regression on
# observational data, this is an association and need not be a cause.

# %%
print(model.anova())

# %% [markdown]
# Each row tests whether a variable has any effect, given the others. `adjusted` allows for there
# being three tests. The evidence for income and continent is overwhelming, and there is none for
# population.
#
# ## Check it
#
# How well would the model predict a country that it has not seen? `evaluate` splits the rows into
# ten folds. It predicts each fold from a model that was fitted and tuned on the other nine.

# %%
evaluation = model.evaluate(seed=1)
print(evaluation)

# %% [markdown]
# The typical error (`rmse`) is about 6 years, and the model explains about three quarters of the
# variance between held-out countries. `loss` is the mean squared error.

# %%
model.diagnose(seed=1).plot().savefig("residuals.png")

# %% [markdown]
# If the errors were normal with one variance, the points on the left would follow the line, and
# those on the right would form an even band. They do not quite. Countries with a low predicted life
# expectancy scatter far more than those with a high one. So the intervals on this page are only
# approximate. [The tutorial on centiles](centiles.py) shows how to model the spread as well as the
# mean.
#
# ## Predict
#
# New rows need the same columns as the training rows, in their original units.

# %%
new = pd.DataFrame({"gdpPercap": [2_000, 20_000], "pop": 10_000_000, "continent": "Asia"})
print(model.predict(new))

# %% [markdown]
# The model expects about 65 years for the poorer of these two Asian countries, and 76 for the
# richer.
#
# ## Where to go next
#
# - For a response that is binary, a count or a survival time, add a `family`, such as
#   `gb.Binomial()`. [Families](../families.md) says which suits what.
# - [Formulas](../formulas.md) lists the other kinds of term, such as monotone curves, spatial
#   surfaces and interactions.
# - `model.report("report.html")` writes all of this as [one page for a colleague](../report.md).
# - [What boosting does](../boosting.md) explains the method in pictures.
# - [Where a bird breeds](breeding_birds.py) is a complete study.
