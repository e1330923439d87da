"""What do constraints gain? A simulation, then an ordinal and a cyclic effect in real data.

The simulated truth is y = 2 / (1 + exp(−20(x1 − 0.5))) − 2 x2³ + noise, with x uniform on (0, 1).
"""

import itertools
import warnings

import numpy as np
import pandas as pd
from common import command_line, save, show
from matplotlib import pyplot

import gamboost as gb

options = command_line(__doc__).parse_args()
RUNS, MSTOP = (2, 300) if options.small else (50, 3000)
rng = np.random.default_rng(1)


def simulated(size: int, variance: float) -> pd.DataFrame:
    x1, x2 = rng.uniform(size=(2, size))
    truth = 2 / (1 + np.exp(-20 * (x1 - 0.5))) - 2 * x2**3
    return pd.DataFrame({"x1": x1, "x2": x2, "y": truth + rng.normal(0, variance**0.5, size)})


# mboost constrains every step, so a step can never take back an overshoot. The default here
# constrains only the sum of the steps.
SHAPED = "y ~ bmono(x1, {0}) + bmono(x2, constraint = 'decreasing', {0})"
RANGE = "boundary.knots = c(0, 1)"
FORMULAS = {
    "free": f"y ~ bbs(x1, {RANGE}) + bbs(x2, {RANGE})",
    "per step": SHAPED.format(f"{RANGE}, type = 'quad.prog'"),
    "cumulative": SHAPED.format(RANGE),
}

records = []
for n, variance, run in itertools.product([100, 200, 500], [1, 0.4, 0.1], range(RUNS)):
    training, validation, test = (
        simulated(n, variance),
        simulated(1000, variance),
        simulated(2000, 0),
    )
    record = {"n": n, "variance": variance, "run": run}
    for name, formula in FORMULAS.items():
        with warnings.catch_warnings():
            # A per-step fit that has stalled still creeps downhill at the last iteration.
            warnings.filterwarnings("ignore", "The validation risk was still falling")
            model = gb.gamboost(formula, training, mstop=MSTOP, validation=validation, patience=200)
        record[name] = ((model.predict(test) - test["y"]) ** 2).mean()
    records.append(record)

errors = pd.DataFrame(records).set_index(["n", "variance", "run"])
cells = errors.groupby(["n", "variance"], sort=False)
table = cells.mean()
for rival in ("free", "per step"):
    paired = (errors["cumulative"] - errors[rival]).groupby(["n", "variance"], sort=False)
    table[f"se of the difference to {rival}"] = paired.sem()
show(f"Mean squared error against the simulated truth, in {RUNS} runs", table.round(4))

figure, axes = pyplot.subplots(1, 3, figsize=(9, 3.1), sharey=True, layout="constrained")
for ax, (variance, part) in zip(axes, table.groupby("variance", sort=False), strict=True):
    part.droplevel("variance")[list(FORMULAS)].plot(
        ax=ax, marker="o", logy=True, legend=variance == 1
    )
    ax.set(
        title=f"simulated, variance {variance:g}",
        ylabel="mean squared error",
        xticks=[100, 200, 500],
    )
save(figure, options.figures / "errors.png")

# An ordered factor: tumours of a higher grade should not have more progesterone receptors.
patients = gb.datasets.load("gbsg2")
graded = gb.gamboost(
    'log1p(progrec) ~ bmono(tgrade, constraint = "decreasing") + bbs(age)', patients
)
show("Effect of the tumour grade", graded.effect("tgrade").round(2))
save(graded.plot(), options.figures / "ordinal.png")

# A season: December must join January, whether time is a number or an ordered factor.
birds = gb.datasets.load("aquabirds").dropna(subset="GreatCormorant")
birds["day"] = birds["Date"].dt.day_of_year
birds["month"] = pd.Categorical(birds["Date"].dt.month, ordered=True)
figure, axes = pyplot.subplots(1, 3, figsize=(10, 3.1), layout="constrained")
daily = """GreatCormorant ~ bbs(Date, df = 6)
    + bbs(day, cyclic = TRUE, boundary.knots = c(0, 366), df = 6)"""
gb.gamboost(daily, birds, gb.NBinomial()).plot(ax=axes[:2])
monthly = "GreatCormorant ~ bbs(Date, df = 6) + bols(month, cyclic = TRUE, df = 6)"
gb.gamboost(monthly, birds, gb.NBinomial()).plot("month", ax=axes[2])
save(figure, options.figures / "season.png")
