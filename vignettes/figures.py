# %% [markdown]
# # Figures for a paper
#
# One model can be drawn in several ways, and each answers another question. This page draws them
# for the GBSG2 breast cancer trial (Schumacher et al. 1994) and for Gapminder's life expectancies.
# [Effects, plots and maps](../plots.md) describes the arguments.

# %% tags=["script"]
from common import start

options = start()

# %% [markdown]
# ## Hazard ratios
#
# Readers of a survival study expect hazard ratios. The same call gives odds ratios for a binary
# response, and rate ratios for counts.

# %%
import gamboost as gb

patients = gb.datasets.load("gbsg2")
formula = "Surv(time, cens) ~ horTh + tgrade + age + bbs(log(pnodes)) + bbs(log1p(progrec))"
cox = gb.gamboost(formula, patients, family=gb.CoxPH()).tune()
labels = {
    "age": "Age (years)",
    "pnodes": "Positive nodes",
    "progrec": "Progesterone receptor (fmol)",
    "horTh": "Therapy",
    "tgrade": "Grade",
}
cox.plot(type="ratio", reference={"pnodes": 1}, bands=0.95, labels=labels).savefig("ratios.png")

# %% [markdown]
# The hollow points are the references, where the ratio is 1 by definition. We chose one node as the
# reference, and the other curves take their median. The nodes and the receptor level enter the
# model by their logarithms, so their axes are logarithmic too, but keep the original units.
#
# ## Predicted against observed survival
#
# The held-out patients are split into thirds by their predicted risk.

# %%
cox.evaluate(seed=1).plot(labels={"time": "Days"}).savefig("calibration.png")

# %% [markdown]
# The three observed curves lie well apart, so the model tells high risks from low ones. The dashed
# predictions mostly stay within the bands, so the risks are also about the right size. Late in the
# study few patients remain, as the numbers under the axis show, and the bands widen.
#
# ## Partial residuals
#
# Would a straight line have been enough? We fit one on purpose, and draw the rows around it.

# %%
world = gb.datasets.load("gapminder").query("year == 2007")
names = {"gdpPercap": "Income per head ($)", "lifeExp": "life expectancy"}
straight = gb.gamboost("lifeExp ~ bols(gdpPercap) + continent", world).tune()
straight.plot("gdpPercap", residuals=True, labels=names).savefig("line.png")

# %% [markdown]
# The poorest countries lie below the line, and those with a middle income above it. The diamonds,
# which are means of neighbouring dots, trace that bend. A curve in the logarithm of income fits
# better:

# %%
curved = gb.gamboost("lifeExp ~ bbs(log(gdpPercap)) + continent", world).tune()
curved.plot(residuals=True, bands=0.95, labels=names).savefig("curve.png")

# %% [markdown]
# ## Predictions
#
# On the response scale, the vertical axis is in years of life. `at` asks for a line for each of two
# continents.

# %%
at = {"continent": ["Africa", "Asia"]}
curved.plot("gdpPercap", type="response", at=at, bands=0.95, labels=names).savefig("years.png")

# %% [markdown]
# The lines are parallel, because the model is additive. To let the curve differ by continent, add
# the term `bbs(log(gdpPercap), by = continent)`.
#
# Every call returns a matplotlib figure, so `savefig("years.pdf")` gives vector graphics for a
# journal. To move the small note into your caption, remove it with `labels={"note": ""}`.
