# %% [markdown]
# # A longitudinal study
#
# How has life expectancy risen, and how much do countries differ in their level and their pace? The
# same countries are measured again and again, so their rows are not independent. We fit what lme4
# would call a model with random intercepts and slopes, but with smooth curves for the covariates.
#
# The data are Gapminder's, for 142 countries at every fifth year from 1952 to 2007. For a clinical
# study, read "patient" for "country".

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## The data
#
# The table needs one row for each subject and time. We count time in decades from 1980. A country's
# intercept is then its level in the middle of the study, and its slope is in years of life per
# decade.

# %%
import pandas as pd
from matplotlib import pyplot

import gamboost as gb

life = gb.datasets.load("gapminder")
life["decade"] = (life["year"] - 1980) / 10

by_country = life.pivot(index="year", columns="country", values="lifeExp")
figure, ax = pyplot.subplots(figsize=(6, 3.8), layout="constrained")
ax.plot(by_country, color="lightgrey", linewidth=0.6)
by_country[["Oman", "Peru", "Zimbabwe"]].plot(ax=ax, ylabel="Life expectancy (years)")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
figure.savefig("countries.png")

# %% [markdown]
# Each line is a country. Most rise, but from very different levels and at different rates. A few,
# such as Zimbabwe, turn down.
#
# ## Where does the variation lie?
#
# `(1 | country)` gives each country its own level, and estimates how much those levels differ.

# %%
alone = gb.gamboost("lifeExp ~ (1 | country)", life).variance_components()
print(alone)

# %% [markdown]
# Countries differ from each other with a standard deviation of about 11 years. The rows of one
# country vary about its own mean by about 7 years, which still includes the trend.
#
# ## Add the covariates
#
# `bbs` gives the year and the logarithm of income a smooth curve each, and `bols` gives each
# continent a level. `(1 + decade | country)` lets every country depart from that with a level and a
# trend of its own, which may be correlated.

# %%
formula = """lifeExp ~ bbs(year) + bbs(log(gdpPercap)) + bols(continent)
    + (1 + decade | country)"""
model = gb.gamboost(formula, life).tune()
print(model.summary())

# %% [markdown]
# Tuning has kept all three covariates. Their degrees of freedom (`df`) are well above 1, so neither
# curve is a straight line. The year has the largest `share` in the improvement of the fit. Random
# effects take no boosting steps, and so have no share.

# %%
left = model.variance_components()
print(left)

# %% [markdown]
# Countries with the same income and continent still differ by about 5 years in 1980, which is less
# than half of the 11 years before. Their trends differ by 1.5 years per decade. The weak negative
# correlation says that countries with a low level tend to gain a little faster. A single row lies
# about 1.9 years from its country's line.
#
# ## The effects

# %%
labels = {"gdpPercap": "Income per head ($)", "effect": "Years of life"}
model.plot(center=True, labels=labels).savefig("effects.png")

# %% [markdown]
# At the same income, life expectancy rose by about 15 years over the study, and more slowly after
# the 1980s. It also rises with income, apart from a level stretch around 10,000 dollars. The last
# two panels show the countries' own levels and trends, sorted, with 95% intervals.

# %%
continents = model.contrast("continent")
print(continents)

# %% [markdown]
# At the same income and in the same year, Europeans live about 16 years longer than Africans. The
# continent never changes within a country, so these intervals rest on 142 countries, and not on
# 1704 rows. The random effects see to that.
#
# ## Single countries
#
# `effect` gives the table behind a panel. We sort the countries by their own trend.

# %%
effects = model.effect("country")
slopes = effects[effects["coefficient"] == "decade"].sort_values("effect")
print(slopes.iloc[[0, 1, -2, -1]].round(2))

# %% [markdown]
# Zimbabwe and Botswana gained almost 4 years per decade less than the common curve and their
# incomes predict. Saudi Arabia and Oman gained 3 to 4 years more. `sd` is the uncertainty of each
# estimate.
#
# ## Predict for a known country and for a new one
#
# We take Peru's row for 2007 twice, and give the copy a name that the model has not seen.

# %%
peru = life[(life["country"] == "Peru") & (life["year"] == 2007)]
rows = pd.concat([peru, peru.assign(country="new")])
rows.index = ["Peru", "a new country"]
predicted = model.distribution(rows).to_frame()
print(predicted.round(1))

# %% [markdown]
# The two means are alike, but the 90% range is about 7 years wide for Peru and 20 for the new
# country. For Peru the model knows the country's own level and trend. For a new country it must
# allow for all that those might be.
#
# ## Check that on held-out countries
#
# With a random effect in the model, the default folds hold out whole countries.

# %%
held_out = model.evaluate(seed=1)
print(held_out.scores[["rmse", "explained"]].round(2))

# %% [markdown]
# The error for a country that the model has not seen is about 6 years. That agrees with the
# standard deviation that the model gave for a new country above.
#
# ## Check the residuals over time
#
# The model takes a country's rows as independent, once its level and trend are known.

# %%
diagnostics = model.diagnose(time="year", seed=1)
diagnostics.plot().savefig("diagnostics.png")

# %% [markdown]
# That is not quite so. The residuals have heavier tails than the normal distribution, and in the
# last panel those of successive surveys, five years apart, are correlated well above the grey
# envelope of chance. A war or an epidemic lasts longer than one survey, and a straight line per
# country cannot follow it. So the bands of the curves for year and income would be too narrow.
#
# [Random effects](../random-effects.md) covers nested and crossed factors, and other families.
