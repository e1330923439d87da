"""How often does anova() reject at 5%, where there is no effect and where there is one?

    RSCRIPT=/path/to/Rscript python benchmarks/anova.py [--runs 200] [setting ...]

All data is simulated. Without RSCRIPT, mgcv is left out.
"""

import argparse
import os
import subprocess
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from bands import EFFECTS, FAMILIES, covariates, response

import gamboost as gb

# The fitting function, the rows, the terms, and the factor on the effects
SETTINGS = {
    "few": (gb.gamboost, 300, 12, 0.4),
    "curves": (gb.gamboost, 200, 60, 1.0),
    "slopes": (gb.glmboost, 150, 500, 1.0),
}
REAL = [*map(EFFECTS.get, ["wave", "bowl", "line"])]
SLOPES = [lambda x: 3 * x, lambda x: -2 * x, lambda x: 2 * x]


def of_mgcv(tables, family):
    with TemporaryDirectory() as name:
        for run, table in enumerate(tables):
            table.to_csv(Path(name) / f"{run}.csv", index=False)
        script = Path(__file__).with_suffix(".R")
        subprocess.run([os.environ["RSCRIPT"], script, name, family], check=True)
        return np.array([np.loadtxt(Path(name) / f"{run}.csv.p") for run in range(len(tables))])


def rates(p):
    return (
        f"noise {np.mean(p[:, 3:] < 0.05):.3f}, power {np.mean(p[:, :3] < 0.05, axis=0).round(2)}"
    )


def measure(setting, family, runs):
    (fit, rows, count, size), tables, found = SETTINGS[setting], [], []
    for run in range(runs):
        data = covariates(rng := np.random.default_rng(run), rows, count)
        effects = SLOPES if fit is gb.glmboost else REAL
        f = size * sum(effect(data[f"x{j}"]) for j, effect in enumerate(effects))
        tables.append(data.assign(y=response(rng, family, f - f.mean())))
        found.append(fit("y ~ .", tables[-1], FAMILIES[family]).anova(seed=run).to_frame())
    p, adjusted = np.transpose(found, (2, 0, 1))
    line = f"{family:8} {rows} x {count}: {rates(p)}"
    line += f"; any false after adjusting {np.mean(adjusted[:, 3:].min(axis=1) < 0.05):.3f}"
    if "RSCRIPT" in os.environ and setting == "few":  # it needs fewer columns than rows
        line += f" | mgcv: {rates(of_mgcv(tables, family))}"
    print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", metavar="setting", help=", ".join(SETTINGS))
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    for setting, family in product(options.settings or SETTINGS, FAMILIES):
        measure(setting, family, options.runs)
