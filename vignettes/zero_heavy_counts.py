"""Daily counts of goosanders, a winter visitor: which distribution suits so many zeros?

The data are `aquabirds` from R's TH.data. Four distributions are fitted and tuned on two thirds of
the years, and scored on the other third.
"""

import numpy as np
import pandas as pd
from common import command_line, save, show
from matplotlib import pyplot

import gamboost as gb

options = command_line(__doc__).parse_args()
days = gb.datasets.load("aquabirds").dropna(subset="Goosander")[:: 5 if options.small else 1]
days = days.assign(day=days["Date"].dt.day_of_year, year=days["Date"].dt.year)
# Neighbouring days resemble each other, so whole years are held out, here and in the folds.
later = days[days["year"] % 3 == 0]
known = days.drop(later.index)

season = "bbs(day, cyclic = TRUE, knots = 12, boundary.knots = c(0, 366))"
formula = f"Goosander ~ {season} + bols(year)"
settings = {"nu": 0.3, "mstop": 100}
models = {"Poisson": gb.gamboost(formula, known, gb.Poisson(), **settings)}
for name, family in {
    "negative binomial": gb.NBinomialLSS(),
    "zero-inflated": gb.ZINBLSS(),
    "hurdle": gb.HurdleLSS(),
}.items():
    models[name] = gb.gamboostLSS(formula, known, family, method="noncyclic", **settings)

# One set of folds serves all models, and all parameters of each.
folds = gb.cv(models["Poisson"], "kfold", 3 if options.small else 5, groups="year", seed=1)
tuned = {name: model.cvrisk(folds).model for name, model in models.items()}

counts, scores = later["Goosander"], {}
for name, model in tuned.items():
    dist = model.distribution(later)
    scores[name] = {
        "mstop": model.mstop,
        "loss": -dist.logpmf(counts).mean(),
        "mean": dist.mean().mean(),
        "zeros": dist.pmf(0).mean(),
        "above the 95% quantile": (counts > dist.ppf(0.95)).mean(),
    }
scores["observed"] = {"mean": counts.mean(), "zeros": (counts == 0).mean()}
show(f"On the {len(later)} held-out days", pd.DataFrame(scores).T.round(3))

inflated = tuned["zero-inflated"]
show("The zero-inflated model", inflated.summary())
save(inflated.plot(), options.figures / "effects.png")

figure, axes = pyplot.subplots(2, 2, figsize=(8.5, 6), sharey=True, layout="constrained")
for ax, (name, model) in zip(axes.flat, tuned.items(), strict=True):
    ax.plot(later["day"], counts, ".", color="silver", markersize=3)
    model.distribution(later).plot("day", centiles=[0.05, 0.5, 0.95], ax=ax)
    ax.set(title=name, ylim=(-2, np.quantile(counts, 0.999)))
figure.suptitle("Held-out days, and the centiles of a middle year")
save(figure, options.figures / "centiles.png")
