"""Time to the recurrence of breast cancer, by least squares under censoring weights.

This follows Bühlmann and Hothorn (2007), on the Wisconsin prognostic data of Street, Mangasarian
and Wolberg (1995): 30 features of cell nuclei, the tumour's size, and the positive lymph nodes.
"""

import numpy as np
import pandas as pd
from common import command_line, save, show
from matplotlib import pyplot

import gamboost as gb

options = command_line(__doc__).parse_args()
patients = gb.datasets.load("wpbc").dropna()
recurred = patients.pop("status") == "R"

# A censored time says too little for least squares, and gets the weight 0. Each recurrence stands
# in for the similar ones that were lost, so that a late one weighs more.
weights = gb.IPCweights(patients["time"], recurred)
show("The weights of the recurrences", weights[recurred].describe().round(2))

# 46 recurrences cannot carry 32 slopes. Stopping early keeps a few. To get the published numbers,
# the fit follows mboost, which centres the columns on all rows, the censored ones too.
linear = gb.glmboost("log(time) ~ .", patients, weights=weights, mstop=500, reproduce="mboost")
criterion = linear.aic()
show("Stopping by the corrected AIC", criterion)
show("Effects on the log time", criterion.model.coef(off2int=True).round(3))
save(criterion.plot(), options.figures / "aic.png")

# The AIC judges a fit by its own rows. Held-out rows say how much of it is real.
folds = gb.cv(linear, "bootstrap", 5 if options.small else 50, seed=1)
risk = linear.cvrisk(folds).to_frame()["risk"]
held_out = {
    "no covariates": risk[0],
    "at the AIC's mstop": risk[criterion.mstop],
    "least": risk.min(),
}
show("Out-of-bag squared error", pd.Series(held_out).round(2))

figure, ax = pyplot.subplots(figsize=(4.6, 3.6), layout="constrained")
observed = np.log(patients["time"])
ax.scatter(observed, criterion.model.fitted(), s=12 * weights, alpha=0.7)
ax.axline((2, 2), slope=1, color="grey", linewidth=0.8)
ax.set(xlabel="log months to recurrence", ylabel="fitted", title="A point's area is its weight")
save(figure, options.figures / "fitted.png")

# The weights speak only of those who relapse within the study. A Cox model uses every row, and
# asks who relapses at all.
formula = "Surv(time, recurred) ~ bmono(log1p(pnodes)) + bmono(log(tsize)) + bbs(worst_radius)"
cox = gb.gamboost(formula, patients.assign(recurred=recurred), gb.CoxPH(), mstop=50)
typical = pd.DataFrame([patients.median()] * 2, ["no nodes", "ten nodes"]).assign(pnodes=[0, 10])
curves = cox.survfit(typical)
show("Months free of recurrence, of the first 60", curves.restricted_mean(60).round(1))
save(curves.plot(), options.figures / "curves.png")
