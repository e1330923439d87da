"""The design of the Red Kite study (Hofner, Müller and Hothorn 2011), on SIMULATED data.

The study's own table could not be obtained. Ours has its shape, 1918 cells in two periods with
55 base-learners, and a known truth in which ten of them matter. It says nothing about kites.

To analyse a real table, give its path and its columns' roles. All other columns are covariates:

    python vignettes/red_kite.py --table kites.csv --response breeding --coordinates lon lat \\
        --decreasing conifer towns --ordinal towns=none,few,many --period period --ignore id \\
        --climate "bio*" "precip*" altitude
"""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd
from common import command_line, save, show
from matplotlib import pyplot
from simulated_kites import DECREASING, simulate

import gamboost as gb

CLIMATE = ["precip*", "bio*", "altitude", "x[0-9]*"]

parser = command_line(__doc__)
parser.add_argument("--table", type=Path, help="a CSV file, in place of the simulated table")
parser.add_argument("--response", default="breeding")
parser.add_argument("--coordinates", nargs=2, default=["lon", "lat"])
parser.add_argument("--period", help="the column of the period, if the table has several")
parser.add_argument("--decreasing", nargs="*", default=DECREASING)
parser.add_argument("--ordinal", nargs="*", default=[], metavar="NAME[=LOW,...,HIGH]")
parser.add_argument("--ignore", nargs="*", default=[])
parser.add_argument("--climate", nargs="*", default=CLIMATE, help="the rest is land use")
parser.add_argument("--buffer", type=float, default=0.1, help="in the coordinates' unit")
options = parser.parse_args()

if options.table is None:
    (kites, truth), period, origin = simulate(), "period", "simulated data"
else:
    kites, truth, period, origin = (
        pd.read_csv(options.table),
        None,
        options.period,
        options.table.name,
    )
ordinal = dict(entry.partition("=")[::2] for entry in options.ordinal)
roles = [options.response, *options.coordinates, *options.ignore, *([period] if period else [])]
if absent := [name for name in [*roles, *options.decreasing, *ordinal] if name not in kites]:
    parser.error(f"The table has no column {', '.join(absent)}.")
for name, order in ordinal.items():
    if order:
        values = kites[name].map(str, na_action="ignore").astype("category")
        kites[name] = values.cat.reorder_categories(order.split(","), ordered=True)
    elif kites[name].dtype.kind in "iuf":
        kites[name] = pd.Categorical(kites[name], ordered=True)
    else:
        parser.error(f"Give the order of the levels, as in --ordinal {name}=low,middle,high.")
if period:
    kites[period] = kites[period].astype("category")
kites = kites.drop(columns=options.ignore).dropna()
print(f"{len(kites)} complete rows of {origin}")


def term(name: str, constrained: bool) -> Any:
    smooth = kites[name].dtype.kind in "iuf" and kites[name].nunique() > 2
    if constrained and name in options.decreasing:
        return gb.bmono(name, constraint="decreasing")
    return gb.bbs(name) if smooth else gb.bols(name)


def write(figure: Any, name: str) -> None:
    figure.suptitle(origin, fontsize="medium", parse_math=False)
    save(figure, options.figures / f"{name}.png")


covariates, place = [name for name in kites if name not in roles], options.coordinates
# Whole blocks of the map are held out, and a buffer around them, since neighbouring cells
# resemble each other.
folds = gb.cv(
    len(kites), "kfold", B=3 if options.small else 9,
    groups=gb.spatial_blocks(*(kites[name] for name in place), n=7).to_numpy(),
    coordinates=kites[place].reset_index(drop=True), buffer=options.buffer, seed=1,
)  # fmt: skip
write(folds.plot(), "folds")


def tuned(constrained: bool) -> gb.Model:
    terms = [*(term(name, constrained) for name in covariates), gb.bspatial(*place, knots=6)]
    if period:
        change = gb.bspatial(*place, by=period, knots=6, df=6 * (kites[period].nunique() - 1))
        terms += [gb.bols(period), change]
    formula = gb.Formula(options.response, terms)
    tuning = gb.gamboost(formula, kites, gb.Binomial(), nu=0.3, mstop=300).cvrisk(folds)
    show(f"{'Constrained' if constrained else 'Free'} fit to {origin}", tuning)
    return tuning.model


free, constrained = tuned(False), tuned(True)
evaluation = constrained.evaluate(folds=folds)
show(f"The constrained fit in blocks of {origin} that it has not seen", evaluation)
write(evaluation.plot(), "evaluation")

climate = [x for x in covariates if any(fnmatchcase(x, pattern) for pattern in options.climate)]
groups = {"climate": climate, "land use": [x for x in covariates if x not in climate]}
components = constrained.varimp(groups | {"space": place} | ({"time": period} if period else {}))
show(f"Shares by component in {origin}", components)
write(components.plot(), "components")

# Stopping for the best prediction lets in many weak terms. Stability selection is stricter.
q = min(12, len(constrained.terms) // 2)
stable = constrained[max(constrained.mstop, 300)].stabsel(
    q=q, cutoff=0.75, B=10 if options.small else 50, seed=1
)
show(f"Stable terms in {origin}", stable)
write(stable.plot("paths"), "stability")
table = constrained.term_table(stable)
show(f"The selected terms in {origin}", table.round(3).reset_index(drop=True))
table.to_csv(options.figures / "terms.csv")

leading = [name for name in table["variable"] if name in covariates][:6]
write(constrained.plot(leading, type="response", bands=0.95), "probabilities")
write(constrained.plot(center=True), "effects")

# The bands assume independent rows, which the correlogram checks.
diagnostics = constrained.diagnose(place, seed=1)
show(f"Residuals in {origin}", diagnostics)
write(diagnostics.plot(), "diagnostics")

cells = kites[kites[period] == kites[period].cat.categories[-1]] if period else kites
probability = constrained.predict(cells, type="response").rename("probability")
write(gb.plot_map(probability, *(cells[name] for name in place), ylim=(0, 1)), "map")

if options.decreasing:
    count = len(options.decreasing)
    figure, axes = pyplot.subplots(
        1, count, figsize=(3.2 * count, 3.1), squeeze=False, layout="constrained"
    )
    for name, model in {"free": free, "constrained": constrained}.items():
        model.plot(options.decreasing, center=True, ax=axes, label=name)
    write(figure, "free_and_constrained")

if truth is not None:
    # An effect is known only up to a constant, so we compare spreads and shapes.
    # The surface of change contains a constant, and so takes over the period's own effect.
    importance = constrained.varimp("variable").to_frame()
    labels = dict(zip(importance.index, constrained.terms, strict=True))
    logits = 2 * constrained.predict(which=[labels[name] for name in truth]).set_axis(
        truth.columns, axis=1
    )
    recovery = {
        "rank": importance["share"].rank(ascending=False)[truth.columns].astype(int),
        "stable": {name: labels[name] in stable.selected for name in truth},
        "true sd": truth.std(),
        "fitted sd": logits.std(),
        "correlation": logits.loc[:, logits.std() > 0].corrwith(truth),
    }
    show("Recovery of the ten simulated effects", pd.DataFrame(recovery, truth.columns).round(2))
    false = set(stable.selected) - {labels[name] for name in truth}
    print(f"\nStable terms without a simulated effect: {len(false)} of {len(labels) - 10}")
