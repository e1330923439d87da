# %% [markdown]
# # Counts with many zeros
#
# The goosander is a winter visitor, so on most days of the year an observer counts none, and on
# some days dozens. Which distribution suits such counts? We fit four, and compare them on years
# that they have not seen.
#
# The data are daily counts from `aquabirds`, in R's TH.data.

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## The data
#
# Neighbouring days resemble each other, so we hold out whole years: every third one.

# %%
import pandas as pd
from matplotlib import pyplot

import gamboost as gb

days = gb.datasets.load("aquabirds").dropna(subset="Goosander")
days["day"] = days["Date"].dt.day_of_year
days["year"] = days["Date"].dt.year
held_out = days[days["year"] % 3 == 0]
training = days.drop(held_out.index)
print(training["Goosander"].describe().round(1))

# %% tags=["script"]
if options.small:
    training, held_out = training[::5], held_out[::5]

# %% [markdown]
# The median count is 0, and the standard deviation is about twice the mean. A Poisson distribution
# with that mean would vary far less.
#
# ## Four models
#
# Each model has a cyclic curve for the season and a linear trend over the years. The Poisson model
# has only a mean. The negative binomial adds a dispersion. The zero-inflated model adds a chance of
# an extra zero to that, and the hurdle model treats zero or not as a question of its own.
# `gamboostLSS` gives each of these parameters the whole formula, and `method="noncyclic"` lets them
# compete for each step.

# %%
formula = """Goosander ~ bols(year)
    + bbs(day, cyclic = TRUE, knots = 12, boundary.knots = c(0, 366))"""
families = {
    "negative binomial": gb.NBinomialLSS(),
    "zero-inflated": gb.ZINBLSS(),
    "hurdle": gb.HurdleLSS(),
}
models = {"Poisson": gb.gamboost(formula, training, gb.Poisson(), nu=0.3)}
for name, family in families.items():
    models[name] = gb.gamboostLSS(formula, training, family, method="noncyclic", nu=0.3)

# %% [markdown]
# `cvrisk` chooses each model's number of steps. One set of folds, again of whole years, serves all
# four.

# %%
folds = gb.cv(models["Poisson"], "kfold", B=5, groups="year", seed=1)
tuned = {}
for name, model in models.items():
    tuned[name] = model.cvrisk(folds).model

# %% [markdown]
# ## Scores on the held-out years
#
# `distribution` gives each day's predicted distribution, with the methods that SciPy's have.

# %%
counts = held_out["Goosander"]
rows = {}
for name, model in tuned.items():
    distribution = model.distribution(held_out)
    rows[name] = {
        "loss": -distribution.logpmf(counts).mean(),
        "mean": distribution.mean().mean(),
        "zeros": distribution.pmf(0).mean(),
        "above the 95% quantile": (counts > distribution.ppf(0.95)).mean(),
    }
rows["observed"] = {"mean": counts.mean(), "zeros": (counts == 0).mean()}
scores = pd.DataFrame(rows).T
print(scores.round(3))

# %% [markdown]
# The loss is the negative log-likelihood per day, so lower is better. All four models predict about
# the same mean, but the Poisson model has more than twice the loss of the others. It expects too
# few zeros, and 15% of the days exceed its 95% quantile. The other three are hard to tell apart. So
# a dispersion that follows the season does most of the work, and a separate model for the zeros
# adds little.

# %%
levels = [0.05, 0.5, 0.95]
figure, axes = pyplot.subplots(2, 2, figsize=(8.5, 6), sharey=True, layout="constrained")
for ax, name in zip(axes.flat, tuned, strict=True):
    tuned[name].distribution(held_out).plot("day", centiles=levels, ylim=(-2, 80), ax=ax)
    ax.set(title=name)
figure.savefig("centiles.png")

# %% [markdown]
# The curves are the predicted centiles for a middle year. The points are the held-out days, which
# each model has adjusted to that year. In winter the Poisson centiles are far too close together.
# The others cover the counts.
#
# ## Reading the zero-inflated model

# %%
tuned["zero-inflated"].plot("day").savefig("effects.png")

# %% [markdown]
# There is a panel for each parameter. In summer the mean `mu` is low, the dispersion `sigma` is
# high, and the log odds `nu` of an extra zero are very high: the birds are away. [Location, scale
# and shape](../distributions.md) defines the parameters of each family.
