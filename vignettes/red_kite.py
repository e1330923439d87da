"""The design of the Red Kite study (Hofner, Müller and Hothorn 2011), on SIMULATED data.

The study's own table could not be obtained. Ours has its shape, 1918 cells in two periods with
55 base-learners, and a known truth in which ten of them matter. It says nothing about kites.

To analyse a real table, give its path and its columns' roles. All other columns are covariates:

    python vignettes/red_kite.py --table kites.csv --response breeding --coordinates lon lat \\
        --decreasing conifer towns --ordinal towns=none,few,many --period period --ignore id
"""

from pathlib import Path
from typing import Any

import pandas as pd
from common import command_line, save, show
from matplotlib import pyplot
from simulated_kites import DECREASING, simulate

import gamboost as gb

parser = command_line(__doc__)
parser.add_argument("--table", type=Path, help="a CSV file, in place of the simulated table")
parser.add_argument("--response", default="breeding")
parser.add_argument("--coordinates", nargs=2, default=["lon", "lat"])
parser.add_argument("--period", help="the column of the period, if the table has several")
parser.add_argument("--decreasing", nargs="*", default=DECREASING)
parser.add_argument("--ordinal", nargs="*", default=[], metavar="NAME[=LOW,...,HIGH]")
parser.add_argument("--ignore", nargs="*", default=[])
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


def tuned(constrained: bool) -> gb.Model:
    terms = [term(name, constrained) for name in kites if name not in roles]
    terms.append(gb.bspatial(*options.coordinates, knots=6))
    if period:
        change = gb.bspatial(
            *options.coordinates, by=period, knots=6, df=6 * (kites[period].nunique() - 1)
        )
        terms += [gb.bols(period), change]
    model = gb.gamboost(
        gb.Formula(options.response, terms), kites, gb.Binomial(), nu=0.3, mstop=300
    )
    # Whole blocks of the map are held out, since neighbouring cells resemble each other.
    blocks = gb.spatial_blocks(*(kites[name] for name in options.coordinates), n=10)
    folds = gb.cv(model, type="kfold", B=3 if options.small else 10, groups=blocks, seed=1)
    tuning = model.cvrisk(folds, extend=True)
    show(f"{'Constrained' if constrained else 'Free'} fit to {origin}", tuning)
    return tuning.model


def titled(figure: Any) -> Any:
    figure.suptitle(origin, fontsize="medium", parse_math=False)
    return figure


free, constrained = tuned(False), tuned(True)
show(f"Importance in the constrained fit to {origin}", constrained.varimp("variable"))
save(titled(constrained.varimp("variable").plot()), options.figures / "importance.png")

# Stopping for the best prediction lets in many weak terms. Stability selection is stricter.
q = min(12, len(constrained.terms) // 2)
stable = constrained[max(constrained.mstop, 300)].stabsel(
    q=q, cutoff=0.75, B=10 if options.small else 50, seed=1
)
show(f"Stable terms in {origin}", stable)
if stable.selected:
    save(titled(constrained.plot(stable.selected)), options.figures / "effects.png")

if options.decreasing:
    count = len(options.decreasing)
    figure, axes = pyplot.subplots(
        2, count, figsize=(3.2 * count, 5.4), sharey=True, squeeze=False, layout="constrained"
    )
    free.plot(options.decreasing, ax=axes[0])
    constrained.plot(options.decreasing, ax=axes[1])
    save(titled(figure), options.figures / "free_and_constrained.png")

if truth is not None:
    # No term is centred, so an effect is known only up to a constant: compare spreads and shapes.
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
