"""Recurrence-free survival after breast cancer, in the GBSG2 trial (Schumacher et al. 1994)."""

import pandas as pd
from common import command_line, save, show

import gamboost as gb

options = command_line(__doc__).parse_args()
patients = gb.datasets.load("gbsg2")

# More positive nodes and a higher grade should not lower the hazard. Counts and receptor levels
# have long tails, so they enter by their logarithms; plots still show their own units.
formula = """Surv(time, cens) ~ bols(horTh) + bols(menostat) + bbs(age) + bbs(tsize)
    + bmono(log(pnodes)) + bmono(tgrade) + bbs(log1p(progrec)) + bbs(log1p(estrec))"""
model = gb.gamboost(formula, patients, family=gb.CoxPH(), mstop=300)

# Stratifying by the event indicator gives each fold its share of the events.
folds = gb.cv(model, type="kfold", B=3 if options.small else 10, strata="cens", seed=1)
cox = model.cvrisk(folds).model
show("The Cox model", cox.summary())
save(cox.plot(), options.figures / "effects.png")


# Boosting shrinks the effects. Ratios and tests for a paper come from a refit of all terms.
show("Hormonal therapy", cox.contrast("horTh", type="ratio"))
nodes = cox.contrast("pnodes", [2, 5, 10, 20], reference=1, type="ratio")
save(nodes.plot(labels={"pnodes": "positive nodes"}), options.figures / "nodes.png")
show("Which variables matter", cox.anova())

# Survival curves for one patient, had she had few or many nodes, with or without therapy.
cases = {
    f"{n} nodes, therapy: {h}": {"pnodes": n, "horTh": h} for n in (2, 12) for h in ("yes", "no")
}
variants = pd.DataFrame([{**patients.iloc[0], **case} for case in cases.values()], list(cases))
curves = cox.survfit(variants, bands=0.95)
show(
    "Probability of five years without recurrence",
    curves.to_frame().loc[: 5 * 365].iloc[-1].round(2),
)
save(curves.plot(), options.figures / "curves.png")

# A parametric distribution models the time itself, so its effects have the opposite sign.
linear = "Surv(time, cens) ~ horTh + age + log(pnodes) + log1p(progrec)"
fits = {
    type(family).__name__: gb.glmboost(linear, patients, family, mstop=500).coef(range(1, 5))
    for family in (gb.CoxPH(), gb.Weibull(), gb.Lognormal())
}
show("Linear effects on the log hazard, and on the log time", pd.DataFrame(fits).round(3))
