# %% [markdown]
# # Reproducing an mboost paper
#
# Can body fat be predicted from simple body measurements? Hofner, Mayr, Robinzonov and Schmid
# (2014) use this question to teach R's mboost, with data on 71 women from Garcia et al. (2005). We
# fit the same kinds of model, and set each result beside mboost's. Then we go on to some things
# that you might do next.
#
# The R calls were run with mboost 2.9-11. To get mboost's numbers, paste its formula into a string
# and add `reproduce="mboost"`. Without that keyword, [some defaults differ](../from-mboost.md).

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## The data

# %%
import numpy as np
import pandas as pd
from matplotlib import pyplot

import gamboost as gb

bodyfat = gb.datasets.load("bodyfat")
print(bodyfat.head(3).to_string())

# %% [markdown]
# `DEXfat` is the body fat as measured by X-ray absorptiometry. The other columns are the age, two
# circumferences, two breadths, and four sums of the logarithms of several measurements (`anthro…`).
#
# ## A linear model
#
# Garcia et al. chose three of the measurements. `glmboost` fits a linear model by boosting, in 100
# steps unless told otherwise.
#
# ```r
# # In R
# glm1 <- glmboost(DEXfat ~ hipcirc + kneebreadth + anthro3a, data = bodyfat)
# coef(glm1, off2int = TRUE)
# ```

# %%
three = "DEXfat ~ hipcirc + kneebreadth + anthro3a"
glm1 = gb.glmboost(three, bodyfat, reproduce="mboost")

slopes = pd.DataFrame({"gamboost": glm1.coef(off2int=True)})
slopes["mboost"] = [-75.2073365, 0.5114861, 1.9005386, 8.9071301]
print(slopes.round(5))

# %% [markdown]
# The second column is copied from R's output, and the two agree in every digit shown.
# `off2int=True` adds the offset, from which boosting starts, to the intercept. After 100 steps
# these coefficients are almost those of least squares.
#
# ## Selecting variables
#
# The dot stands for all other columns. Each step changes only one coefficient, so a model that
# stops early leaves variables out.
#
# ```r
# # In R
# glm2 <- glmboost(DEXfat ~ ., data = bodyfat)
# plot(glm2)
# ```

# %%
glm2 = gb.glmboost("DEXfat ~ .", bodyfat, reproduce="mboost")
glm2.plot().savefig("paths.png")

# %% [markdown]
# Each line is one coefficient as the steps go on. It stays at zero until its variable is first
# selected. The coefficients are in the variables' own units, so their heights do not measure
# importance.
#
# The corrected AIC is one way to choose where to stop. In R, it is 3.352738 at its minimum, after
# 45 steps.
#
# ```r
# # In R
# aic <- AIC(glm2)
# coef(glm2[mstop(aic)], off2int = TRUE)
# ```

# %%
aic = glm2.aic()
print(aic)

chosen = pd.DataFrame({"gamboost": aic.model.coef(off2int=True)})
chosen["mboost"] = [-67.063012, 0.002327, 0.189305, 0.348878, 1.521769, 3.32686, 3.605155, 0.504313]
print(chosen)

# %% [markdown]
# We stop at the same step, with the same seven of the nine variables. In R, `glm2[45]` changes the
# model in place. Here no call changes a model: `aic.model` and `glm2[45]` are new ones.
#
# ## An additive model
#
# `bbs` gives each measurement a smooth curve, and `cvrisk` chooses the number of steps by
# cross-validation. R and Python draw different random numbers, so an exact comparison needs the
# same folds. These hold out every fifth woman.
#
# ```r
# # In R
# gam <- gamboost(DEXfat ~ bbs(hipcirc) + bbs(kneebreadth) + bbs(anthro3a), data = bodyfat)
# folds <- sapply(0:4, function(k) as.numeric(0:70 %% 5 != k))
# cvm <- cvrisk(gam, folds = folds)
# c(mstop(cvm), min(colMeans(cvm)), predict(gam)[1])
# ```

# %%
smooth = "DEXfat ~ bbs(hipcirc) + bbs(kneebreadth) + bbs(anthro3a)"
gam = gb.gamboost(smooth, bodyfat, reproduce="mboost")
folds = np.column_stack([np.arange(71) % 5 != k for k in range(5)])
cvm = gam.cvrisk(folds)

additive = pd.DataFrame(index=["best mstop", "its held-out risk", "first fitted value"])
additive["gamboost"] = [cvm.mstop, cvm.to_frame()["risk"].min(), gam.fitted().iloc[0]]
additive["mboost"] = [56, 12.53095, 40.41778]
print(additive.round(5))

# %% [markdown]
# Both programs stop after 56 steps, where the mean squared error for held-out women is 12.5.
#
# ## Median regression
#
# Another family changes the loss. `QuantReg(0.5)` fits the median in place of the mean.
#
# ```r
# # In R
# glm3 <- glmboost(DEXfat ~ hipcirc + kneebreadth + anthro3a, data = bodyfat,
#                  family = QuantReg(tau = 0.5), control = boost_control(mstop = 500))
# coef(glm3, off2int = TRUE)
# ```

# %%
glm3 = gb.glmboost(three, bodyfat, gb.QuantReg(0.5), mstop=500, reproduce="mboost")

median = pd.DataFrame({"gamboost": glm3.coef(off2int=True)})
median["mboost"] = [-63.5164304, 0.5331394, 0.7699975, 7.8350858]
print(median.round(5))

# %% [markdown]
# These agree too. That ends the comparison, and from here on we use gamboost's own defaults.
#
# ## Which selections are stable?
#
# With 71 women, another sample might select other variables. Stability selection refits the model
# on random halves of the rows, and stops each fit once it has `q` variables. `PFER=1` asks that we
# expect at most one false selection.

# %%
stability = gb.glmboost("DEXfat ~ .", bodyfat).stabsel(q=3, PFER=1, seed=1)
stability.plot().savefig("stability.png")

# %% [markdown]
# Each bar is the share of the fits that chose the variable. Only the circumferences of hip and
# waist pass the dashed cutoff. The four `anthro` sums are strongly correlated, and so share their
# selections among them.
#
# ## Curves with confidence bands

# %%
splines = gb.gamboost(smooth, bodyfat).cvrisk(seed=1)
splines.model.plot(bands=0.95).savefig("bands.png")

# %% [markdown]
# Body fat rises with all three measurements, but with the breadth of the knee only above about 9
# cm. Boosting shrinks its estimates, so the solid curves and their 95% bands belong to [a
# refit](../bands.md). The boosted curves are dashed.
#
# ## Would a tree do better?
#
# A tree can take up jumps, and an interaction of waist and hip, which no sum of curves has. We let
# one compete with the curves for each step. The same seed gives the same bootstrap samples, so the
# two held-out risks can be compared.

# %%
tree = "btree(hipcirc, waistcirc, tree_controls = list(maxdepth = 2))"
with_tree = gb.gamboost(f"{smooth} + {tree}", bodyfat).cvrisk(seed=1)
print("Curves:", round(splines.to_frame()["risk"].min(), 1))
print("Curves and a tree:", round(with_tree.to_frame()["risk"].min(), 1))

# %% [markdown]
# The error is larger with the tree, so for 71 women it does not pay.

# %%
importance = with_tree.model.varimp("variable")
print(importance)
with_tree.model.plot().savefig("tree.png")

# %% [markdown]
# Yet the tree wins many steps. The waist, which only the tree reads, has the largest share in the
# fit. In the tree's map, the main jump is at a waist of about 88 cm. Importance describes the fit
# to the training rows, and does not show that a term helps on new ones.
#
# ## Quantile curves
#
# Three quantiles show the spread of body fat at each size of the hips. `bmono` makes each curve
# rise.

# %%
figure, ax = pyplot.subplots(figsize=(5, 3.6), layout="constrained")
ax.scatter(bodyfat["hipcirc"], bodyfat["DEXfat"], s=10, color="grey")
ordered = bodyfat.sort_values("hipcirc")
below = {}
for tau in [0.9, 0.5, 0.1]:
    quantile = gb.gamboost("DEXfat ~ bmono(hipcirc)", bodyfat, gb.QuantReg(tau))
    ax.plot(ordered["hipcirc"], quantile.predict(ordered), label=f"{tau:.0%} quantile")
    below[tau] = (bodyfat["DEXfat"] <= quantile.fitted()).mean()
ax.set(xlabel="Hip circumference (cm)", ylabel="Body fat (DEXfat)")
ax.legend(frameon=False)
figure.savefig("quantiles.png")
print(pd.Series(below, name="share of the women below the curve").round(2))

# %% [markdown]
# Each curve has about the right share of the women below it. The spread seems to grow for the
# widest hips, but that rests on very few women. [The tutorial on centiles](centiles.py) does this
# with enough data.
