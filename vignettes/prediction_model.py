# %% [markdown]
# # Shipping a prediction model
#
# What is a patient's risk that her breast cancer recurs within two years? Here the aim is a model
# that other people and programs will use. We tune it, find out honestly how good it is, save it,
# and predict from the file, in a database, and in scikit-learn.
#
# The data are from the trial GBSG2 (Schumacher et al. 1994). The model is an example, and is not
# meant for clinical use. This page needs the extras: `pip install ".[sklearn,sql]"`.

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## The data
#
# The outcome is a recurrence or death within 730 days. It is unknown for women who left the study
# earlier, and we leave them out to keep the example binary. That overstates the risk a little. [The
# survival study](survival.py) shows how to use every patient.

# %%
import sqlite3

import pandas as pd

import gamboost as gb

trial = gb.datasets.load("gbsg2")
known = trial[(trial["cens"] == 1) | (trial["time"] > 730)]
patients = known.drop(columns=["time", "cens"]).assign(relapse=known["time"] <= 730)
print(patients["relapse"].value_counts())

# %% [markdown]
# Of 623 women, 165 had the event.
#
# ## Fit and tune
#
# A larger tumour, a higher grade and more positive lymph nodes should never lower the predicted
# risk. `bmono` guarantees that, which makes the model easier to defend. `bbs` is a free curve, and
# `bols` gives a factor an effect per level.

# %%
formula = """relapse ~ bmono(log(tsize)) + bmono(tgrade) + bmono(log(pnodes))
    + bbs(age) + bbs(log1p(progrec)) + bbs(log1p(estrec))
    + bols(horTh) + bols(menostat)"""
model = gb.gamboost(formula, patients, gb.Binomial()).tune()
print(model.summary())

# %% [markdown]
# The progesterone receptors and the positive nodes have most of the `share` in the fit. A term with
# less than 1 `df` has been shrunken to less than a full straight line. Such shrinkage guards
# against overfitting when events are few.
#
# ## Validate it
#
# Scores on the training rows flatter a model. So does cross-validation, if the model was tuned on
# all rows beforehand. `evaluate` avoids both, because it repeats the tuning inside each fold.

# %%
folds = gb.cv(model, "kfold", B=10, strata="relapse", seed=1)
validated = model.evaluate(folds=folds)
apparent = model.evaluate(patients)
scores = pd.DataFrame({"training rows": apparent.scores, "held out": validated.scores})
print(scores.round(3))

# %% [markdown]
# Report the second column. The AUC, which is the chance that a woman who relapses gets a higher
# risk than one who does not, drops from about 0.77 to 0.73. `brier` is the mean squared error of
# the risks, `loss` is the mean negative log-likelihood, and `explained` is the share of the
# deviance that the model explains. The calibration slope is close to 1, so the held-out risks are
# neither too extreme nor too timid.

# %%
validated.plot().savefig("validation.png")

# %% [markdown]
# The left panel is the ROC curve. The right one checks the calibration: it groups the women by
# their predicted risk, and shows the share of each group who relapsed. Every interval reaches the
# diagonal. This is still internal validation. For patients from another hospital, call
# `model.evaluate(their_table)`.
#
# ## Save it and load it

# %%
model.save("relapse.gamboost")
loaded = gb.load("relapse.gamboost")

# %% [markdown]
# The file holds no training rows, and loading it runs no code from it. Later versions of gamboost
# can read it. [Saving](../saving.md) says exactly what it contains.
#
# ## Predict for one patient
#
# A record can be a plain dictionary, such as a web form would give. The model takes the logarithms
# itself.

# %%
record = {
    "age": 58,
    "menostat": "Post",
    "tsize": 30,
    "tgrade": "II",
    "pnodes": 7,
    "progrec": 10,
    "estrec": 25,
    "horTh": "no",
}
risk = loaded.predict(record, type="response").item()
print(f"Risk of a relapse within two years: {risk:.0%}")

# %% [markdown]
# Her risk is well above the 26% of all women in the table. `type="response"` asks for the
# probability, where the default is the log odds. `explain` shows where the risk comes from.

# %%
loaded.explain(record).plot().savefig("explanation.png")

# %% [markdown]
# The prediction starts at the offset, the log odds of the whole table. Her seven positive nodes and
# her low level of progesterone receptors raise it most. The other six variables nearly cancel.
#
# A record that the model cannot score is refused, with the reason.

# %%
try:
    loaded.predict(record | {"tgrade": "IV"})
except ValueError as error:
    print(error)

# %% [markdown]
# ## Predict in a database
#
# `to_sql` writes the model as one SQL expression, so the database needs no Python. We try it on a
# table in SQLite.

# %%
expression = loaded.to_sql("sqlite", type="response")

database = sqlite3.connect(":memory:")
patients.to_sql("patients", database)
in_sql = pd.read_sql(f"SELECT {expression} AS risk FROM patients", database)
database.close()

in_sql["in Python"] = loaded.predict(patients, type="response").to_numpy()
print(in_sql.head())

# %% [markdown]
# The database gives the same risks as Python. [SQL](../sql.md) also covers DuckDB and PostgreSQL.
#
# ## Use it in scikit-learn
#
# `GAMBoostClassifierCV` is an estimator for pipelines and searches. It needs no formula, takes
# categories as they are, and tunes itself. We compare it with a random forest in the same folds.

# %%
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from gamboost.sklearn import GAMBoostClassifierCV

X, y = patients.drop(columns="relapse"), patients["relapse"]
splits = StratifiedKFold(5, shuffle=True, random_state=1)

boosted = GAMBoostClassifierCV(monotonic_cst={"tsize": 1, "tgrade": 1, "pnodes": 1}, random_state=1)
forest = RandomForestClassifier(min_samples_leaf=10, random_state=1)
aucs = pd.DataFrame()
aucs["gamboost"] = cross_val_score(boosted, X, y, cv=splits, scoring="roc_auc")
aucs["forest"] = cross_val_score(forest, pd.get_dummies(X), y, cv=splits, scoring="roc_auc")
print(aucs.agg(["mean", "std"]).round(3))

# %% [markdown]
# The two mean AUCs differ by less than the AUC varies between folds (`std`). So on this table the
# additive model loses little or nothing to a black box, and every one of its effects can be drawn.
# After `boosted.fit(X, y)`, the attribute `model_` is an ordinary model that you can plot, save or
# write as SQL. [scikit-learn](../scikit-learn.md) has the details.
