"""How often do 95% bands cover a known effect, and how wide are they beside mgcv's?

    RSCRIPT=/path/to/Rscript python benchmarks/bands.py [--runs 40] [part ...]

All data is simulated. Without RSCRIPT, mgcv is left out.
"""

import argparse
import os
import subprocess
import time
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
from workloads import atlas

import gamboost as gb

EFFECTS = {
    "wave": lambda x: np.sin(6 * x),
    "bowl": lambda x: 6 * (x - 0.5) ** 2,
    "line": lambda x: 1.5 * x,
    "gentle": lambda x: 0.2 * np.cos(4 * x),
    "none": lambda x: 0 * x,
}
FAMILIES = {"gaussian": gb.Gaussian(), "binomial": gb.Binomial("glm"), "poisson": gb.Poisson()}
# Rows and terms. A term has 24 columns here, so the last has 720 for its 200 rows.
SIZES = [(300, 8), (2000, 8), (200, 30)]
GRID = np.linspace(0.02, 0.98, 40)


def covariates(rng, rows, count):
    """Uniform, with a correlation of about 0.35 between any two."""
    x = ndtr(0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, count)))
    return pd.DataFrame(x).add_prefix("x")


def response(rng, family, f):
    f = f - f.mean()
    if family == "gaussian":
        return rng.normal(f)
    return rng.binomial(1, expit(f)) if family == "binomial" else rng.poisson(np.exp(f))


def tuned(fit, data, family):
    model = fit("y ~ .", data, FAMILIES[family])
    return model.cvrisk(gb.cv(model, "kfold", 5, seed=0), n_jobs=1).model


def ends_on_grid(model, name):
    table = model.effect(name, bands=0.95)
    return [np.interp(GRID, table[name], table[end]) for end in ("lower", "upper")]


def of_mgcv(tables, family):
    """As runs × effects × ends × points. It needs fewer columns than rows."""
    rows, count = len(tables[0]), tables[0].shape[1] - 1
    with TemporaryDirectory() as name:
        folder, script = Path(name), Path(__file__).with_suffix(".R")
        pd.DataFrame(dict.fromkeys(tables[0], GRID)).to_csv(folder / "grid", index=False)
        for run, table in enumerate(tables):
            table.to_csv(folder / f"{run}.csv", index=False)
        size = str(min(10, rows // count - 1))
        subprocess.run([os.environ["RSCRIPT"], script, folder, family, size], check=True)
        ends = np.array([np.loadtxt(folder / f"{run}.csv.ends") for run in range(len(tables))])
    return ends.reshape(len(tables), len(GRID), 2, count).transpose(0, 3, 2, 1)[:, : len(EFFECTS)]


def measured(ends, truth):
    """The coverage, and each run's width, by effect."""
    lower, upper = ends[:, :, 0], ends[:, :, 1]
    return ((lower <= truth) & (truth <= upper)).mean(axis=(0, 2)), (upper - lower).mean(axis=2)


def curves(runs):
    print("family    rows terms", *(f"{x:>6}" for x in EFFECTS), "  mean | mgcv's, width ratio")
    for family in FAMILIES:
        for rows, count in SIZES:
            tables, truth, ends = [], [], []
            for run in range(runs):
                data = covariates(rng := np.random.default_rng(run), rows, count)
                parts = [f(data[f"x{j}"]) for j, f in enumerate(EFFECTS.values())]
                tables.append(data.assign(y=response(rng, family, sum(parts))))
                truth.append(
                    [f(GRID) - x.mean() for f, x in zip(EFFECTS.values(), parts, strict=True)]
                )
                model = tuned(gb.gamboost, tables[-1], family)
                ends.append([ends_on_grid(model, f"x{j}") for j in range(len(EFFECTS))])
            cover, width = measured(np.array(ends), np.array(truth))
            line = f"{family:8} {rows:5} {count:5} " + " ".join(
                f"{x:6.2f}" for x in [*cover, cover.mean()]
            )
            if "RSCRIPT" in os.environ:
                theirs, their_width = measured(of_mgcv(tables, family), np.array(truth))
                ratio = np.median(width.mean(axis=1) / their_width.mean(axis=1))
                worst = np.median(width / their_width, axis=0).max()
                line += f" | {theirs.mean():.2f}, {ratio:.2f} (one effect: {worst:.2f})"
            print(line, flush=True)


def slopes(runs):
    """glmboost. Among many candidates, selection favours noise that happens to fit."""
    for (rows, count), family in product([(300, 20), (400, 100), (150, 500)], FAMILIES):
        true, real, noise = np.pad([3, -2, 2, 1], (0, count - 4)), [], []
        for run in range(runs):
            data = covariates(rng := np.random.default_rng(run), rows, count)
            model = tuned(gb.glmboost, data.assign(y=response(rng, family, data @ true)), family)
            for j in sorted({0, 1, 2, 3, *(model.selected() - 1)} - {-1}):
                x, _, lower, upper = model.effect(f"x{j}", bands=0.95).iloc[-1]
                (real if true[j] else noise).append(
                    lower <= true[j] * (x - data[f"x{j}"].mean()) <= upper
                )
        covered = f"real slopes {np.mean(real):.2f}, selected noise {np.mean(noise):.2f}"
        print(f"{family:8} {rows} x {count}: {covered}", flush=True)


def cost(runs):
    """All bands of the atlas workload, against its fit."""
    work = atlas(1)
    for _ in range(2):  # the first compiles
        start = time.perf_counter()
        model = gb.gamboost(work.formula, work.data, gb.Binomial(), mstop=work.mstop)
        fitted = time.perf_counter()
        for term in model.terms:
            model.effect(term, bands=0.95)
    bands, fit = time.perf_counter() - fitted, fitted - start
    print(f"{len(model.terms)} bands take {bands:.1f} s, {bands / fit:.0f} times the fit")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (curves, slopes, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=40)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The risk is least|Bands take", gb.GamboostWarning)
    for name in options.parts or parts:
        parts[name](options.runs)
