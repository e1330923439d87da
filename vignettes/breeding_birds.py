# %% [markdown]
# # Where a bird breeds: a whole analysis
#
# Where does the yellowhammer breed in France, and what changed between two periods? This tutorial
# goes from the table to a report. On the way it uses a binary response, a monotone effect, a
# spatial surface, a random effect, and validation in spatial blocks.
#
# The data are from the French Breeding Bird Survey (STOC, Vigie-Nature; Fontaine et al. 2020), with
# climate from CHELSA and land cover from CORINE. Each of 1003 sites has one row for each of two
# periods.

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## The data
#
# The table has the mean count of each species. We ask only whether the yellowhammer, *Emberiza
# citrinella*, was present.

# %%
import gamboost as gb

birds = gb.datasets.load("breeding_birds")
birds["present"] = birds["Emberiza.citrinella"] > 0
print(birds.groupby("period", observed=True)["present"].mean())

# %% tags=["script"]
if options.small:
    birds = birds[birds["site"].cat.codes % 2 == 0].copy()
    print("With --small, the rest uses half of the sites.")

# %% [markdown]
# The species was found at 68% of the sites in the first period, and at 60% in the second.
#
# ## The model
#
# `gb.Binomial()` makes this a logistic model, so effects are on the scale of log odds. Each term
# says what we are prepared to believe:
#
# - The species avoids warm regions, so `bmono` lets the effect of temperature only fall.
# - `bbs` gives precipitation, farmland and the diversity of habitats a smooth curve of any shape.
# - Most sites have little water or wetland, so `bols` gives those a straight line. It also gives
#   the second period its own level.
# - The first `bspatial` is a smooth surface over the map, for the pattern that the covariates
#   leave. The second is that pattern's change between the periods.
# - A site's two rows share whatever else makes it suit the species. `(1 | site)` is a random
#   intercept for that, as in lme4.

# %%
formula = """present ~ bmono(temp, constraint = "decreasing")
    + bbs(precip) + bbs(cover_agri) + bbs(sdiv_hab)
    + bols(cover_water) + bols(cover_wet) + bols(period)
    + bspatial(lon, lat, knots = 8) + bspatial(lon, lat, by = period, knots = 8)
    + (1 | site)"""
model = gb.gamboost(formula, birds, family=gb.Binomial())
best = model.tune()
print(best.summary())

# %% [markdown]
# Tuning has decided which terms stay, and how flexible each is. In the table, `df` is a term's
# degrees of freedom, and `share` is its part in the improvement of the fit. The spatial surface has
# half of that, and temperature and farmland have about a fifth each. The surface of change has 0
# df, so it was left out: the model finds no sign that the decline differs between regions. Random
# effects take no boosting steps, and so have no share.

# %%
sites = best.variance_components()
print(sites)

# %% [markdown]
# Sites that agree in all covariates still differ, with a standard deviation of about 2 in the log
# odds. That is a lot, and means that a site's first period says much about its second.
#
# ## Does it predict in new places?
#
# Neighbouring sites are much alike. If we held out single sites at random, the model would be
# rewarded for remembering their neighbours. So we cut the map into blocks and hold out whole
# blocks. Sites within 0.2 degrees of a held-out site are neither fitted nor scored.

# %%
labels = {
    "present": "yellowhammer",
    "temp": "Temperature",
    "precip": "Precipitation",
    "cover_agri": "Farmland (%)",
    "cover_water": "Water (%)",
    "cover_wet": "Wetland (%)",
    "sdiv_hab": "Habitat diversity",
    "lon": "Longitude",
    "lat": "Latitude",
}
blocks = gb.spatial_blocks(birds["lon"], birds["lat"], n=8)
folds = gb.cv(model, "kfold", B=6, groups=blocks, coordinates=("lon", "lat"), buffer=0.2, seed=1)
folds.plot(labels=labels).savefig("folds.png")

# %% [markdown]
# Each map is one fold, with its held-out sites in orange. `evaluate` fits and tunes the model again
# on the blue sites of each fold, so that the scores owe nothing to the rows that they judge.

# %%
evaluation = best.evaluate(folds=folds)
print(evaluation.scores[["auc", "brier", "calibration_slope"]].round(3))
evaluation.plot().savefig("evaluation.png")

# %% [markdown]
# The AUC of 0.85 is the chance that an occupied site gets a higher prediction than an empty one.
# The ROC curve on the left encloses that area. `brier` is the mean squared error of the
# probabilities. On the right, the observed shares follow the predicted probabilities fairly well.
# The calibration slope is a little below 1, which means that predictions for new regions are
# slightly too confident.
#
# ## What matters?

# %%
terms = best.term_table().set_index("variable")
print(terms[["shape", "share"]].round(3))

# %% [markdown]
# This table describes each selected term in a word. The chance of yellowhammers falls with
# temperature, rises with farmland, and peaks at a middling diversity of habitats. The last three
# terms have shares below 1%, so their shapes deserve little attention.
#
# A paper often reports shares for groups of variables.

# %%
groups = {
    "climate": ["temp", "precip"],
    "land use": ["cover_agri", "cover_water", "cover_wet", "sdiv_hab"],
    "space": ["lon", "lat"],
    "time": ["period"],
}
components = best.varimp(groups)
components.plot().savefig("components.png")

# %% [markdown]
# Climate and land use together explain less than the spatial surface does. So much of what decides
# the range of the species is not among our covariates.
#
# ## The effects

# %%
best.plot(center=True, labels=labels).savefig("effects.png")

# %% [markdown]
# The panels show log odds relative to the average row, and come in order of importance. On the map,
# red regions have more yellowhammers than their climate and land use suggest, and blue ones, such
# as Brittany and the far south, have fewer. The marks under a curve show where the data lie. The
# line for wetland looks steep, but hardly any site lies to the right of its start. Last come the
# sites' own effects, sorted.
#
# For the two main covariates and the sites we add 95% bands.

# %%
best.plot(["temp", "cover_agri", "site"], bands=0.95, labels=labels).savefig("bands.png")

# %% [markdown]
# The effect of temperature is level at the cool end, and then falls steeply. That of farmland rises
# quickly at first, and levels off above 60%. The bands and the solid curves come from [a
# refit](../bands.md) that undoes the shrinkage of boosting. The dashed curves are the boosted ones.
# With only two rows per site, each site's own effect is very uncertain.
#
# Probabilities are easier to read than log odds.

# %%
figure = best.plot(["temp", "cover_agri"], type="response", labels=labels, ylim=(0, 1))
figure.savefig("probabilities.png")

# %% [markdown]
# Each curve moves one variable, and holds the others at typical values. Such a typical site suits
# the species very well. It loses its yellowhammers only if it is very warm, or has almost no
# farmland.
#
# ## What changed between the periods?

# %%
change = best.contrast("period", type="ratio")
print(change)

# %% [markdown]
# At the same site, and with the same climate and land use, the odds of finding the species in the
# second period were less than a third of those in the first. The interval lies well below 1.
#
# ## What the model leaves
#
# Intervals assume that rows are independent, given the model. With spatial data that needs a check.

# %%
diagnostics = best.diagnose(("lon", "lat"), seed=1)
diagnostics.plot(labels=labels).savefig("diagnostics.png")

# %% [markdown]
# These are quantile residuals, which are standard normal if the model is right, even for a binary
# response. They lie close to the line in the first panel, and their map shows no patches. The last
# panel gives Moran's I, the correlation between the residuals of sites at each distance. It does
# not rise above the grey envelope of what chance would give, so the surface and the random effect
# have taken up the dependence.
#
# ## Predictions

# %%
late = birds[birds["period"] == "2012-2017"]
probability = best.predict(late, type="response").rename("probability of yellowhammer")
figure = gb.plot_map(probability, late["lon"], late["lat"], labels=labels, ylim=(0, 1))
figure.savefig("map.png")

# %% [markdown]
# In the second period the species is likely in most of the north and east, and unlikely in the
# south and along the Atlantic coast. The dark spot in the north is Paris. These predictions include
# each site's own effect. `predict` also takes [rasters](../plots.md), for a map without gaps.
#
# `explain` takes a single prediction apart.

# %%
best.explain(birds.iloc[0]).plot(labels=labels).savefig("first_site.png")

# %% [markdown]
# Read it from the top. The prediction for the first row starts at the offset, which is the same for
# all rows. Its farmland and its place on the map raise the log odds, and its temperature lowers
# them. The total of about 4.2 is a probability of 99%.
#
# ## Send it to a colleague
#
# `report` writes the analysis as one HTML file. We give it our folds, so that its scores come from
# the same blocks, and the coordinates, so that it checks the residuals in space.

# %%
title = "Yellowhammers in France"
best.report("report.html", title=title, labels=labels, folds=folds, coordinates=("lon", "lat"))

# %% [markdown]
# [Open the report that this call wrote](report.html). It describes the methods in sentences that
# you can adapt for a paper, and has the main tables and figures with captions. It holds no rows of
# the data, and needs no network. [The manual](../report.md) lists its options.
