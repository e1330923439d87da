# %% [markdown]
# # Centiles: a growth chart
#
# Is a body mass index (BMI) of 21 high for a boy of ten? To answer that, we need the whole
# distribution of BMI at each age, and not only its mean. We let the median, the spread and the
# skewness each follow a curve in age, as the LMS method and GAMLSS do, and read the centiles from
# the result.
#
# The data are on 7294 boys in the Fourth Dutch Growth Study (Fredriks et al. 2000), from R's
# gamlss.data. Each boy was measured once. The chart is an example, and is not meant for clinical
# use.

# %% tags=["script"]
from common import print, start

options = start()

# %% [markdown]
# ## The data
#
# We set every fourth boy aside, to check the centiles on boys that the model has not seen.

# %%
import pandas as pd

import gamboost as gb

boys = gb.datasets.load("dutch_boys")
held_out = boys.iloc[2::4]
training = boys.drop(held_out.index)
print(training.describe().round(1))

# %% [markdown]
# The boys' ages run from birth to almost 22 years. The largest BMI is much further from the median
# than the smallest is, so the distribution is skewed.
#
# ## A curve for each parameter
#
# `gamboostLSS` gives every parameter of a distribution its own predictor. We start with the normal
# distribution, whose parameters are the mean and the standard deviation. BMI changes fastest in the
# first year, so we fit the curves in the square root of age, which stretches that year out.

# %%
formula = "bmi ~ bbs(sqrt(age))"
normal = gb.gamboostLSS(formula, training, gb.GaussianLSS()).tune()

# %% [markdown]
# The Box–Cox t distribution was made for growth charts. Its four parameters are about the median
# (`mu`), the relative spread (`sigma`), the skewness (`nu`) and the weight of the tails (`tau`).

# %%
skewed = gb.gamboostLSS(formula, training, gb.BCTLSS()).tune()
print(skewed.summary())

# %% [markdown]
# The table has a row for each parameter's curve, with the degrees of freedom (`df`) that tuning
# gave it. The median needs a flexible curve, and the spread and the skewness need simpler ones.
# `tau` has 0 df, so the tails are taken to be the same at all ages.

# %%
labels = {"age": "Age (years)", "bmi": "BMI (kg/m²)"}
skewed.plot(type="response", labels=labels).savefig("parameters.png")

# %% [markdown]
# The median shoots up in the first year, falls until the age of five or six, and then rises into
# adulthood. The relative spread grows from about 7% in infants to 11% in the early teens. A `nu` of
# 1 would be a symmetric distribution, and lower values mean a longer upper tail. So the skewness is
# greatest at about ten years.
#
# ## The chart
#
# `distribution` gives the fitted distribution of each row, and its plot draws centiles against a
# covariate.

# %%
levels = [0.03, 0.1, 0.5, 0.9, 0.97]
figure = skewed.distribution().plot("age", centiles=levels, labels=labels)
figure.savefig("centiles.png")

# %% [markdown]
# The grey points are boys of the training table. At each age, 3% of them should lie below the
# lowest curve and 3% above the highest. From school age on, the upper centiles lie much further
# from the median than the lower ones. The curves cannot cross, because they all come from one
# distribution.
#
# ## Are the centiles right?
#
# We count how many of the held-out boys lie below each centile. `ppf` is the quantile function, as
# in SciPy.

# %%
below = pd.DataFrame(index=levels)
for name, model in {"normal": normal, "Box-Cox t": skewed}.items():
    distribution = model.distribution(held_out)
    for level in levels:
        below.loc[level, name] = (held_out["bmi"] < distribution.ppf(level)).mean()
print(below.round(3))

# %% [markdown]
# Each share should be close to the level on its left. Those of the Box–Cox t model are. The normal
# model puts its lowest centile too low and its median too high, so it would flag far too few boys
# as thin.

# %%
skewed.diagnose(seed=1).plot().savefig("residuals.png")

# %% [markdown]
# A quantile residual is a boy's z-score: his centile, turned into a standard normal value. On the
# left they follow the normal line, apart from a few boys in the extreme tails. On the right they
# have the same centre and spread at every predicted median.
#
# ## A table of centiles

# %%
ages = pd.DataFrame({"age": [1, 5, 10, 15, 20]})
table = ages.copy()
for level in levels:
    table[f"{level:.0%}"] = skewed.distribution(ages).ppf(level)
print(table.round(1).to_string(index=False))

# %% [markdown]
# Each row gives the BMI at five centiles for one age. At ten years, 21 lies between the 90th and
# the 97th centile.
#
# ## One boy's centile
#
# `cdf` goes the other way, from a measurement to its centile.

# %%
patients = pd.DataFrame({"age": [10, 18], "bmi": [21, 21]})
patients["centile"] = 100 * skewed.distribution(patients).cdf(patients["bmi"])
print(patients.round())

# %% [markdown]
# So a BMI of 21 is high for a boy of ten: only about 4% have more. At eighteen it is ordinary.
#
# [Location, scale and shape](../distributions.md) lists the other distributions, and shows how to
# give each parameter its own formula.
