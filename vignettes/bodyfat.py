"""Predicting body fat from body measurements: linear, additive, tree and quantile models.

This follows the analysis in mboost's tutorial (Hofner, Mayr, Robinzonov and Schmid 2014), on
the 71 women of Garcia et al. (2005).
"""

import pandas as pd
from common import command_line, save, show
from matplotlib import pyplot

import gamboost as gb

options = command_line(__doc__).parse_args()
bodyfat = gb.datasets.load("bodyfat")

# Linear: each column is a term of its own, so stopping early selects variables.
linear = gb.glmboost("DEXfat ~ .", bodyfat)
criterion = linear.aic()
show("Stopping by the corrected AIC", criterion)
show("Coefficients there", criterion.model.coef(off2int=True))
save(linear.plot(), options.figures / "paths.png")

# Which of these choices would survive in other samples?
stability = linear.stabsel(q=3, PFER=1, seed=1)
show("Stability selection", stability)
save(stability.plot(), options.figures / "stability.png")

# Additive: the three measurements that Garcia et al. chose, each with a smooth effect.
formula = "DEXfat ~ bbs(hipcirc) + bbs(kneebreadth) + bbs(anthro3a)"
tuning = gb.gamboost(formula, bodyfat).cvrisk(seed=1)
show("Stopping by the bootstrap", tuning)

# Boosting shrinks its estimates, so the bands belong to a refit. The boosted curves are dashed.
save(tuning.model.confint().plot(), options.figures / "bands.png")

# A tree competes with the splines for each step. It can take up jumps, and an interaction of
# waist and hip, which no sum of curves has. The same folds say whether that pays: for 71
# women it does not, although the tree wins many steps.
tree = "btree(hipcirc, waistcirc, tree_controls = list(maxdepth = 2))"
with_tree = gb.gamboost(f"{formula} + {tree}", bodyfat).cvrisk(seed=1)
risks = {"splines": tuning, "splines and a tree": with_tree}
show("Out-of-bag risk", pd.Series({k: x.to_frame()["risk"].min() for k, x in risks.items()}))
show("Importance, with the tree's gain split by variable", with_tree.model.varimp("variable"))
save(with_tree.model.plot(), options.figures / "tree.png")

# Quantiles: each curve must rise with the hips.
figure, ax = pyplot.subplots(figsize=(5, 3.6), layout="constrained")
ax.scatter(bodyfat["hipcirc"], bodyfat["DEXfat"], s=10, color="grey")
hips = pd.DataFrame({"hipcirc": bodyfat["hipcirc"].sort_values()})
covered = {}
for tau in (0.9, 0.5, 0.1):
    quantile = gb.gamboost("DEXfat ~ bmono(hipcirc)", bodyfat, gb.QuantReg(tau))
    ax.plot(hips["hipcirc"], quantile.predict(hips), label=f"{tau:.0%} quantile")
    covered[tau] = (bodyfat["DEXfat"] <= quantile.fitted()).mean()
ax.set(xlabel="hipcirc", ylabel="DEXfat")
ax.legend(frameon=False)
show("Share of the women below each quantile curve", pd.Series(covered).round(2))
save(figure, options.figures / "quantiles.png")
