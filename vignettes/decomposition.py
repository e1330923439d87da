"""Is an effect linear or smooth? And what happens in a single iteration?

The first part uses simulated data, and the second the Gapminder table.
"""

import numpy as np
import pandas as pd
from common import command_line, save, show
from matplotlib import pyplot

import gamboost as gb

options = command_line(__doc__).parse_args()

rng = np.random.default_rng(1)
x = np.sort(rng.uniform(0, 10, 100))
truth = 2 * np.sin(x) + x + 2
simulated = pd.DataFrame({"x": x, "y": truth + rng.normal(size=100)})

# A plain spline contains the line, so it takes the linear effect too. mboost's centring removes
# the unpenalised line, but what remains still overlaps with it. bdecomp's smooth part does not.
formulas = {
    "uncentred": "y ~ bols(x) + bbs(x)",
    "center = TRUE": "y ~ bols(x) + bbs(x, center = TRUE, df = 1)",
    "bdecomp": "y ~ bdecomp(x)",
}
figure, axes = pyplot.subplots(1, 3, figsize=(10, 3.3), sharey=True, layout="constrained")
slopes = {"least squares": np.polyfit(x, simulated["y"], 1)[0]}
for (name, formula), ax in zip(formulas.items(), axes, strict=True):
    model = gb.gamboost(formula, simulated, mstop=500)
    linear, smooth = model.predict(which=model.terms[-2:]).to_numpy().T
    slopes[name] = np.polyfit(x, linear, 1)[0]
    ax.scatter(x, simulated["y"] - model.offset, s=6, color="lightgrey")
    ax.plot(x, linear, label="linear part")
    ax.plot(x, smooth, label="smooth part")
    ax.plot(x, model.fitted() - model.offset, color="black", label="sum")
    ax.set(title=name, xlabel="x")
axes[0].set_ylabel("simulated y, less the offset")
axes[0].legend(frameon=False)
show("Slope of the linear part (simulated data)", pd.Series(slopes).round(3))
save(figure, options.figures / "centring.png")

world = gb.datasets.load("gapminder")
formula = "lifeExp ~ bbs(log(gdpPercap)) + bbs(year) + bbs(log(pop)) + bols(continent, df = 4)"
model = gb.gamboost(formula, world, mstop=150)

# In each iteration every term is fitted to the residuals, and only the best is added.
for m in (1, 20, 150):
    show(f"Iteration {m}", model.step(m).to_frame().round())
    save(model.step(m).plot(), options.figures / f"step_{m}.png")
save(model.selection_path().plot(), options.figures / "selection.png")
show("Importance", model.varimp("variable"))
save(model.varimp("variable").plot(), options.figures / "importance.png")
save(model.plot("year", derivative=1), options.figures / "gain_per_year.png")

# With one df for each part, the shares say which variables need a curve.
formula = "lifeExp ~ log(gdpPercap) + year + log(pop) + continent"
parts = gb.gamboost(formula, world, baselearner="bdecomp", mstop=500)
show("Linear or smooth?", parts.model_choice().round(3))
save(parts.plot(), options.figures / "decomposed.png")
