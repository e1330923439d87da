# %% [markdown]
# # Monotone effects: the Red Kite study, on simulated data
#
# Hofner, Müller and Hothorn (2011) modelled where the Red Kite breeds in Bavaria. They had dozens
# of candidate covariates, and knew from the bird's biology that some effects could only fall. This
# tutorial follows their design. It selects among many terms, imposes the known directions, and asks
# which selections can be trusted.
#
# **The data here are simulated, and say nothing about kites.** The study's own table could not be
# obtained. Ours has its shape, with 1918 map cells in two periods and 55 terms. Ten of the terms
# have a true effect, so at the end we can check what the analysis found.

# %% tags=["script"]
from common import print, start
from kite_table import kite_command_line, matching, prepared

parser = kite_command_line()
options = start(parser)

# %% [markdown]
# ## The data
#
# To follow along, save [simulated_kites.py](simulated_kites.py) in your working folder. It makes
# the table, and the true effects.

# %%
import pandas as pd
from matplotlib import pyplot
from simulated_kites import simulate

import gamboost as gb

kites, truth = simulate()
origin = "simulated data"  # the title of every figure

# %% tags=["script"]
if options.table:
    kites, origin = pd.read_csv(options.table), options.table.name
else:
    options.period = "period"
kites = prepared(kites, options, parser)
print(f"{len(kites)} complete rows of {origin}")
origin = origin.replace("$", r"\$")  # which matplotlib would read as mathematics

# %% [markdown]
# Next we give the columns their roles. `breeding` says whether kites bred in the cell. Four effects
# must fall: those of coniferous forest, of two measures of rainfall, and of `towns`, an ordered
# factor with the levels none, few and many. The columns `x0` to `x30` and `b0` to `b13` are noise,
# and stand for further measures of climate and of land use.

# %%
response = "breeding"
place = ["lon", "lat"]
period = "period"
decreasing = ["conifer", "precip_wettest_month", "precip_wettest_quarter", "towns"]
climate = list(kites.filter(regex="^(precip|altitude|x)"))

buffer = 0.1  # degrees between fitted and held-out cells
n_folds = 9
n_splits = 50  # for stability selection

# %% tags=["script"]
response, place, period = options.response, options.coordinates, options.period
decreasing, buffer = options.decreasing, options.buffer
climate = matching([x for x in kites if x not in [response, period, *place]], options.climate)
if options.small:
    n_folds, n_splits = 3, 10

# %% [markdown]
# ## Two sets of terms
#
# With so many covariates, it is easier to build the terms in a loop than to write a formula. A
# number gets a smooth curve (`bbs`), and a factor an effect per level (`bols`). In the constrained
# model, the four covariates with a known direction get `bmono` instead.

# %%
covariates = [name for name in kites if name not in [response, period, *place]]

free_terms, constrained_terms = [], []
for name in covariates:
    is_number = pd.api.types.is_numeric_dtype(kites[name]) and kites[name].nunique() > 2
    term = gb.bbs(name) if is_number else gb.bols(name)
    free_terms.append(term)
    if name in decreasing:
        term = gb.bmono(name, constraint="decreasing")
    constrained_terms.append(term)

# %% [markdown]
# Both models also get a smooth surface over the map. If there are several periods, they get an
# effect of the period, and a second surface for the change between periods.

# %%
shared_terms = [gb.bspatial(*place, knots=6)]
if period:
    changes = kites[period].nunique() - 1
    shared_terms.append(gb.bols(period))
    shared_terms.append(gb.bspatial(*place, by=period, knots=6, df=6 * changes))

# %% [markdown]
# ## Folds of whole blocks
#
# Neighbouring cells resemble each other, so we hold out whole blocks of the map, and leave a buffer
# around them.

# %%
blocks = gb.spatial_blocks(kites[place[0]], kites[place[1]], n=7)
folds = gb.cv(
    len(kites), "kfold", B=n_folds, groups=blocks, coordinates=kites[place], buffer=buffer, seed=1
)
figure = folds.plot()
figure.suptitle(origin)
figure.savefig("folds.png")

# %% [markdown]
# Each map is one fold. The model is fitted to the blue cells and scored on the orange ones.
#
# ## The free fit and the constrained fit
#
# We tune as the paper did, by choosing the number of boosting steps. Each step improves only the
# term that fits best, so stopping early leaves terms out. `cvrisk` finds the number of steps with
# the least loss in the held-out blocks.

# %%
formula = gb.Formula(response, free_terms + shared_terms)
free = gb.gamboost(formula, kites, gb.Binomial(), nu=0.3, mstop=300).cvrisk(folds)
print(free)

# %% [markdown]
# The held-out loss per row (`risk`) falls from 0.67 without covariates to 0.49 after about 150
# steps, and then slowly rises as the model starts to fit noise. Now the same with constraints:

# %%
formula = gb.Formula(response, constrained_terms + shared_terms)
constrained = gb.gamboost(formula, kites, gb.Binomial(), nu=0.3, mstop=300).cvrisk(folds)
print(constrained)
model = constrained.model

# %% [markdown]
# The losses are the same. To see why, we draw the four effects of both models on the same axes.

# %%
if decreasing:
    count = len(decreasing)
    figure, axes = pyplot.subplots(1, count, figsize=(3 * count, 3.1), layout="constrained")
    free.model.plot(decreasing, center=True, ax=axes, label="free", linewidth=4)
    model.plot(decreasing, center=True, ax=axes, label="constrained")
    figure.suptitle(origin)
    figure.savefig("free_and_constrained.png")

# %% [markdown]
# The curves lie on top of each other. With 3836 rows the free curves already fall, so the
# constraints have nothing to correct, and cost nothing. [The last
# section](#where-the-constraints-help) shows a smaller survey, in which they matter.
#
# ## Scores in blocks that the model has not seen
#
# The least loss above is a little too good, because the same blocks chose the number of steps.
# `evaluate` chooses it again inside each fold.

# %%
evaluation = model.evaluate(folds=folds)
print(evaluation)
figure = evaluation.plot()
figure.suptitle(origin)
figure.savefig("evaluation.png")

# %% [markdown]
# The AUC of 0.81 is the chance that a cell with kites gets a higher prediction than one without.
# The calibration slope is near 1 and the points on the right follow the diagonal, so the predicted
# probabilities can be taken at face value.
#
# ## Shares by component

# %%
land_use = [name for name in covariates if name not in climate]
groups = {"climate": climate, "land use": land_use, "space": place}
if period:
    groups["time"] = [period]
components = model.varimp(groups)
print(components)
figure = components.plot()
figure.suptitle(origin)
figure.savefig("components.png")

# %% [markdown]
# `share` divides the improvement of the fit among the groups. Space has the most, climate has a
# third, and land use a fifth. The surface of change counts for both space and time.
#
# ## Stable terms
#
# The number of steps that predicts best lets in many weak terms. Stability selection is stricter.
# It fits the model to random halves of the rows, stops each fit once it has `q` terms, and keeps
# the terms that at least 75% of the fits chose.

# %%
q = min(12, len(model.terms) // 2)
stable = model.stabsel(q=q, cutoff=0.75, B=n_splits, seed=1)
print(stable)
figure = stable.plot("paths")
figure.suptitle(origin)
figure.savefig("stability.png")

# %% [markdown]
# Nine terms are chosen in every fit, and no other is chosen in more than about half. `PFER` is an
# upper bound on the expected number of noise terms among the stable ones. In the figure, each line
# is one term's share of the fits as the steps go on. The stable terms cross the cutoff early.
#
# ## The selected terms
#
# `term_table` gathers what a paper would report about each term.

# %%
terms = model.term_table(stable)
terms.to_csv("terms.csv")
print(len(terms), "terms were selected. The first twelve:")
print(terms.set_index("variable").head(12).round(3).to_string())

# %% [markdown]
# About 30 terms were selected at some step, but the shares drop sharply after the nine stable ones.
# Here are the effects of the stable terms:

# %%
figure = model.plot(list(stable.selected) or None, center=True)
figure.suptitle(origin)
figure.savefig("effects.png")

# %% [markdown]
# The effects are log odds, relative to the average row. The four constrained ones fall, and that of
# altitude peaks in the middle. One map shows a favoured region in the north-west, and the other a
# shift from east to west in the second period.
#
# For the six leading covariates we also draw probabilities, with 95% bands.

# %%
leading = [name for name in terms["variable"] if name in covariates][:6]
figure = model.plot(leading, type="response", bands=0.95)
figure.suptitle(origin)
figure.savefig("probabilities.png")

# %% [markdown]
# Each panel moves one covariate, and holds the others at typical values. The solid curves and the
# bands come from [a refit](../bands.md) that undoes the shrinkage of boosting, and the dashed
# curves are the boosted ones.
#
# ## Residuals and the map
#
# The bands assume that rows are independent, given the model.

# %%
diagnostics = model.diagnose(place, seed=1)
figure = diagnostics.plot()
figure.suptitle(origin)
figure.savefig("diagnostics.png")

# %% tags=["script"]
print(diagnostics)

# %% [markdown]
# The residuals are normal, and their map has no pattern. In the last panel, Moran's I measures how
# alike the residuals are at each distance. It stays close to zero, so there is no dependence left
# to worry about.

# %%
cells = kites
if period:
    cells = kites[kites[period] == kites[period].cat.categories[-1]]
probability = model.predict(cells, type="response").rename("probability")
figure = gb.plot_map(probability, cells[place[0]], cells[place[1]], ylim=(0, 1))
figure.suptitle(origin)
figure.savefig("map.png")

# %% [markdown]
# In the last period, breeding is likely in the north-west and unlikely in the east.

# %% tags=["script"]
if options.table or options.ignore or response != "breeding" or place != ["lon", "lat"]:
    raise SystemExit  # the rest compares the whole simulated table with its truth

# %% [markdown]
# ## Did we recover the simulated truth?
#
# `truth` has a column for each of the ten true effects. An effect is known only up to a constant,
# so we compare its standard deviation with that of the fitted effect, and take their correlation.

# %%
term_of = dict(
    zip([*covariates, "lon, lat", "period", "lon, lat, period"], model.terms, strict=True)
)
rows = {}
for name in truth:
    fitted = model.predict(which=[term_of[name]]).squeeze()
    rows[name] = {
        "stable": term_of[name] in stable.selected,
        "true sd": truth[name].std(),
        "fitted sd": fitted.std(),
        "correlation": fitted.corr(truth[name]) if fitted.any() else None,
    }
recovery = pd.DataFrame.from_dict(rows, orient="index")
print(recovery.round(2))
print("Stable terms without a true effect:", len(stable.selected) - recovery["stable"].sum())

# %% [markdown]
# Nine of the ten true effects are stable, and none of the 45 noise terms is. The fitted shapes
# match the true ones closely. Most are a little too flat, which is the shrinkage of boosting. The
# effect of the period seems to be missed, but the surface of change contains a constant, and has
# taken it over.
#
# ## Where the constraints help
#
# Suppose that the survey had only 300 rows. We fit the three falling curves to such a sample, with
# and without constraints, in the same number of steps.

# %%
sample = kites.sample(300, random_state=1)
formulas = {
    "free": "breeding ~ bbs(conifer) + bbs(precip_wettest_month) + bbs(precip_wettest_quarter)",
    "constrained": """breeding ~ bmono(conifer, constraint = "decreasing")
        + bmono(precip_wettest_month, constraint = "decreasing")
        + bmono(precip_wettest_quarter, constraint = "decreasing")""",
}
figure, axes = pyplot.subplots(1, 3, figsize=(9, 3.1), layout="constrained")
small = {}
for name, formula in formulas.items():
    small[name] = gb.gamboost(formula, sample, gb.Binomial(), mstop=150)
    small[name].plot([0, 1, 2], center=True, ax=axes, label=name, ylim=(-3, 3))
figure.suptitle("300 rows of simulated data")
figure.savefig("small_survey.png")

# %% [markdown]
# Now the free curves rise in places, although every true effect falls. A reader might look for
# biological reasons for those bumps. The constrained curves cannot have them. [What constraints
# gain](monotone.py) measures the benefit over many samples, and [Constraints](../constraints.md)
# lists the other shapes that you can impose.
#
# ## With a table of your own
#
# In a clone of the project, the same analysis runs on any CSV file. Name the columns' roles, and
# all other columns become covariates. The results go to `figures/red_kite/`.
#
# ```sh
# python3 run.py vignettes/red_kite.py --table kites.csv --response breeding \
#     --coordinates lon lat --period period --ignore id \
#     --decreasing conifer towns --ordinal towns=none,few,many --climate "bio*" altitude
# ```
