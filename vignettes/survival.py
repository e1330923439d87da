# %% [markdown]
# # A survival study
#
# Does hormonal therapy delay the recurrence of breast cancer, and which patients are at the highest
# risk? We fit a Cox model in which the covariates may have curves, report hazard ratios, draw
# survival curves, and check the model.
#
# The data are on 686 women in the German Breast Cancer Study Group's trial GBSG2 (Schumacher et al.
# 1994).

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## The data

# %%
import pandas as pd

import gamboost as gb

patients = gb.datasets.load("gbsg2")
print(patients.head().to_string())

# %% [markdown]
# `time` is the number of days to a recurrence or death if `cens` is 1, and to the end of follow-up
# if it is 0. `horTh` is hormonal therapy. The others are the age, the menopausal status, the
# tumour's size and grade, the number of positive lymph nodes, and the levels of progesterone and
# oestrogen receptors.
#
# ## Fit a Cox model
#
# The response is written as in R. `bols` gives a factor an effect per level, and `bbs` gives a
# number a smooth curve. More positive nodes and a higher grade should not lower the hazard, so
# `bmono` lets those effects only rise. Nodes and receptor levels have long tails, and enter by
# their logarithms.

# %%
formula = """Surv(time, cens) ~ bols(horTh) + bols(menostat) + bbs(age) + bbs(tsize)
    + bmono(log(pnodes)) + bmono(tgrade) + bbs(log1p(progrec)) + bbs(log1p(estrec))"""
cox = gb.gamboost(formula, patients, family=gb.CoxPH()).tune()
print(cox.summary())

# %% [markdown]
# `tune()` has chosen each term's degrees of freedom (`df`), where 1 is a straight line and 0 is no
# effect. By their `share` in the improvement of the fit, the positive nodes matter most, followed
# by the progesterone receptors.
#
# ## Hazard ratios
#
# Boosting shrinks effects towards zero. Ratios, intervals and tests therefore come from [a refit of
# all terms](../bands.md), which the following calls make for you.

# %%
therapy = cox.contrast("horTh", type="ratio")
print(therapy)

# %% [markdown]
# With the other covariates equal, women who had the therapy have about 0.64 times the hazard of
# those who did not. The 95% interval excludes 1.
#
# A curve has no single hazard ratio, so we compare chosen values with a reference.

# %%
labels = {
    "pnodes": "Positive nodes",
    "progrec": "Progesterone receptors",
    "age": "Age (years)",
    "horTh": "Hormonal therapy",
}
nodes = cox.contrast("pnodes", [2, 5, 10, 20], reference=1, type="ratio")
nodes.plot(labels=labels).savefig("nodes.png")

# %% [markdown]
# Two positive nodes can hardly be told from one. Five nearly double the hazard, and twenty multiply
# it by about four.

# %%
figure = cox.plot(["pnodes", "progrec", "age"], type="ratio", bands=0.95, labels=labels)
figure.savefig("effects.png")

# %% [markdown]
# Each curve is the hazard ratio against the median of its variable, which the hollow point marks.
# The hazard rises with the nodes and falls with the progesterone receptors. It is raised in the
# youngest women, and roughly level from the age of 40 on, which a straight line in age would miss.
# The bands are wide where the marks along the axis show few patients.
#
# ## Which variables matter?

# %%
tests = cox.anova()
print(tests)

# %% [markdown]
# Each row tests one variable, given all the others, and `adjusted` allows for there being eight
# tests. Therapy, age, nodes and progesterone receptors have clear effects. For the other four the
# data give no clear evidence.
#
# ## Survival curves
#
# We take the first patient, and ask what the model expects had she had 2 or 12 positive nodes, with
# or without therapy.

# %%
cases = patients.iloc[[0, 0, 0, 0]].assign(pnodes=[2, 2, 12, 12], horTh=["yes", "no", "yes", "no"])
cases.index = ["2 nodes, therapy", "2 nodes, none", "12 nodes, therapy", "12 nodes, none"]
curves = cox.survfit(cases, bands=0.95)
curves.plot(labels={"time": "Days"}).savefig("curves.png")

five_years = curves.to_frame().loc[: 5 * 365].iloc[-1]
print(five_years.round(2))

# %% [markdown]
# Her chance of five years without a recurrence ranges from 70%, with two nodes and therapy, to 19%
# with twelve nodes and none. The shaded areas are 95% bands.
#
# ## How well does it predict?
#
# `evaluate` fits and tunes the model again in each fold, and scores the patients who were held out.
# Stratifying by `cens` gives each fold its share of the events. We ask for the risks at two and
# five years.

# %%
folds = gb.cv(cox, "kfold", B=10, strata="cens", seed=1)
evaluation = cox.evaluate(folds=folds, times=[730, 1825])
print("Concordance:", round(evaluation.scores["cindex"], 2))
print(evaluation.by_time.round(2).to_string())
evaluation.plot().savefig("evaluation.png")

# %% [markdown]
# The concordance is the chance that, of two patients, the one who relapses first has the higher
# predicted risk. About 0.7 is a moderate value, where 0.5 is guessing. At both times the Brier
# score, the mean squared error of the risk, is below that of a prediction without covariates
# (`null_brier`). A calibration ratio near 1 means that the model predicts about as many events as
# occurred. The figure groups the patients by their predicted risk, and shows that the observed
# risks are mostly close to it.
#
# Without `times`, the plot follows three groups of patients over the whole study.

# %%
cox.evaluate(folds=folds).plot(labels={"time": "Days"}).savefig("risk_groups.png")

# %% [markdown]
# The patients are split into thirds by their held-out risk. The steps are each third's Kaplan–Meier
# curve, with a 95% band, and the dashed lines are what the model predicted for it. The thirds
# separate well, and the predictions follow them. Few patients are still at risk at the end, so the
# right ends of the curves are uncertain.
#
# ## Are the hazards proportional?
#
# A Cox model takes each effect to be the same at all times.

# %%
diagnostics = cox.diagnose(seed=1)
print(diagnostics.proportional_hazards.round(3))

# %% [markdown]
# A small p says that a term's effect changes over the follow-up. The global test rejects
# proportional hazards, mainly for the oestrogen receptors and the grade. So their effects in this
# model are averages over time. There is no such sign for the therapy or the nodes, whose hazard
# ratios we reported. The manual shows how to [stratify, or let an effect vary with
# time](../survival.md).
#
# ## Parametric models
#
# A Weibull or log-normal model describes the time itself in place of the hazard. `glmboost` fits
# linear effects, which makes the three easy to compare.

# %%
linear = "Surv(time, cens) ~ horTh + age + log(pnodes) + log1p(progrec)"
families = {"Cox": gb.CoxPH(), "Weibull": gb.Weibull(), "log-normal": gb.Lognormal()}
slopes = pd.DataFrame()
for name, family in families.items():
    slopes[name] = gb.glmboost(linear, patients, family, mstop=500).coef([1, 2, 3, 4])
print(slopes.round(3))

# %% [markdown]
# The signs are opposite, since what raises the hazard shortens the time. Under the Weibull model,
# therapy lengthens the time to a recurrence by a factor of exp(0.29), or about a third. As a
# straight line, age has no effect in any of the three.
#
# [Survival](../survival.md) covers strata, covariates that change over time, and other kinds of
# censoring.
