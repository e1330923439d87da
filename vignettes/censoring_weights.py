# %% [markdown]
# # Censoring weights
#
# Can the time to a recurrence of breast cancer be predicted from images of the tumour's cells? Many
# of the times are censored. Weighting the rows lets ordinary least squares cope with that, as
# Bühlmann and Hothorn (2007) showed for boosting. We follow their analysis, and then ask how much
# of its result holds on new rows.
#
# The data are the Wisconsin prognostic data of Street, Mangasarian and Wolberg (1995). They have 30
# features of cell nuclei, the tumour's size, and the number of positive lymph nodes.

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## The weights
#
# A censored time says too little for least squares, and gets the weight 0. Each recurrence then
# stands in for the similar ones that were lost to censoring. Its weight is 1 over the probability
# of staying uncensored that long.

# %%
import numpy as np
import pandas as pd
from matplotlib import pyplot

import gamboost as gb

patients = gb.datasets.load("wpbc").dropna()
recurred = patients.pop("status") == "R"
weights = gb.IPCweights(patients["time"], recurred)
print(weights[recurred].describe().round(2))

# %% [markdown]
# Only 46 patients had a recurrence. An early one counts about once, and the latest counts 3.6
# times.
#
# ## A linear model for the log time
#
# So few rows cannot carry 32 slopes. Boosting changes one slope in each step, so stopping early
# keeps only a few. The corrected AIC says when to stop. To get the published numbers we give
# `reproduce="mboost"`, under which the columns are centred on all rows, including the censored
# ones.

# %%
linear = gb.glmboost("log(time) ~ .", patients, weights=weights, mstop=500, reproduce="mboost")
aic = linear.aic()
print(aic)
aic.plot().savefig("aic.png")

# %% [markdown]
# The AIC is least after 98 steps, as in mboost. It is nearly flat from 50 steps on, so the exact
# number means little.

# %%
slopes = aic.model.coef(off2int=True)
print(slopes.round(3))

# %% [markdown]
# Nine of the 32 covariates have been selected. A negative slope means an earlier recurrence. The
# features have very different units, so the sizes of the slopes cannot be compared.

# %%
figure, ax = pyplot.subplots(figsize=(4.6, 3.6), layout="constrained")
ax.scatter(np.log(patients["time"]), aic.model.fitted(), s=12 * weights, alpha=0.7)
ax.axline((2, 2), slope=1, color="grey", linewidth=0.8)
ax.set(xlabel="log months to recurrence", ylabel="fitted", title="A point's area is its weight")
figure.savefig("fitted.png")

# %% [markdown]
# The fitted values rise with the observed ones, but span a much narrower range. On the grey line
# the two would be equal.
#
# ## How much of it is real?
#
# The AIC and that figure judge the fit by its own rows. Bootstrap samples let us score it on rows
# that were left out.

# %%
folds = gb.cv(linear, "bootstrap", B=50, seed=1)
risk = linear.cvrisk(folds).to_frame()["risk"]
held_out = {"no covariates": risk[0], "at the AIC's step": risk[aic.mstop], "least": risk.min()}
print(pd.Series(held_out, name="squared error").round(2))

# %% [markdown]
# On held-out rows, the model that the AIC chose is hardly better than one without covariates. Even
# the best number of steps lowers the error by only a tenth. With 46 events and 32 candidates, the
# list of selected features should not be trusted.
#
# ## A Cox model for comparison
#
# The weights speak only of those who relapse within the study. A Cox model uses every row, and also
# asks who relapses at all. We fit a small one, and compare two otherwise typical patients.

# %%
formula = "Surv(time, recurred) ~ bmono(log1p(pnodes)) + bmono(log(tsize)) + bbs(worst_radius)"
cox = gb.gamboost(formula, patients.assign(recurred=recurred), gb.CoxPH(), mstop=50)

typical = pd.DataFrame([patients.median(), patients.median()], index=["no nodes", "ten nodes"])
typical["pnodes"] = [0, 10]
curves = cox.survfit(typical)
curves.plot(labels={"time": "Months"}).savefig("curves.png")
months = curves.restricted_mean(60)
print(months.round(1))

# %% [markdown]
# The numbers are the areas under the curves up to five years. Of those 60 months, a patient with
# ten positive nodes can expect about four fewer without a recurrence than one with none. [A
# survival study](survival.py) goes through a Cox model in full.
