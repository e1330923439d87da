"""How often do 95% bands cover a known effect, and how wide are they beside mgcv's?

    RSCRIPT=/path/to/Rscript python benchmarks/bands.py [--runs 100] [part ...]

All data is simulated. A refit does not depend on mstop, so models are not tuned.
Without RSCRIPT, mgcv is left out.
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
from scipy import stats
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
TERMS = "x0 + x1 + x2 + x3 + x4"
GRID = np.linspace(0.02, 0.98, 40)


def covariates(rng, rows, count):
    """Uniform, with a correlation of about 0.35 between any two."""
    x = ndtr(0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, count)))
    return pd.DataFrame(x).add_prefix("x")


def response(rng, family, f):
    if family == "gaussian":
        return rng.normal(f)
    return rng.binomial(1, expit(f)) if family == "binomial" else rng.poisson(np.exp(f))


def ends_on_grid(model, name, **options):
    table = model.effect(name, bands=0.95, **options)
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
                tables.append(data.assign(y=response(rng, family, signal(data))))
                truth.append(
                    [f(GRID) - x.mean() for f, x in zip(EFFECTS.values(), parts, strict=True)]
                )
                model = gb.gamboost("y ~ .", tables[-1], FAMILIES[family])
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


def holds(table, truth):
    return np.mean((table["lower"] <= truth) & (truth <= table["upper"]))


def slopes(runs):
    """glmboost, with four real slopes."""
    print("family, size: real slopes, noise, selected noise | means, 90% prediction intervals")
    for (rows, count), family in product([(300, 20), (400, 100), (150, 500)], FAMILIES):
        true, found, selected = np.pad([3, -2, 2, 1], (0, count - 4)), [], []
        for run in range(runs):
            data, new = (
                covariates(rng := np.random.default_rng([run, n]), n, count) for n in (rows, 500)
            )
            f = (new @ true - (level := (data @ true).mean())).to_numpy()
            model = gb.glmboost(
                "y ~ .", data.assign(y=response(rng, family, data @ true - level)), FAMILIES[family]
            )
            noise = rng.permutation([j - 1 for j in sorted(set(model.selected())) if j > 4])[:2]
            table = model.confint([f"x{j}" for j in dict.fromkeys([*range(6), *noise])]).to_frame()
            each = {j: holds(table.loc[f"x{j}"], true[j]) for j in [*range(6), *noise]}
            selected += [each[j] for j in noise]
            lower, upper = model.distribution(new).interval(0.9)
            later = holds({"lower": lower, "upper": upper}, response(rng, family, f))
            found.append(
                [*map(each.get, range(6)), holds(model.predict(new, bands=0.95), f), later]
            )
        *real, first, second, means, later = np.mean(found, axis=0)
        numbers = [*real, (first + second) / 2, np.mean(selected), means, later]
        print(f"{family:8} {rows} x {count}:", *(f"{x:.2f}" for x in numbers), flush=True)


def dense(runs):
    """Ten real slopes among 300 independent columns: more than a half of the rows can find."""
    for family, rows in ("gaussian", 100), ("binomial", 200):
        found, true = [], np.pad(np.ones(10), (0, 290))
        for run in range(runs):
            rng = np.random.default_rng(run)
            data, new = (pd.DataFrame(rng.normal(size=(rows, 300))).add_prefix("x") for _ in "ab")
            table = data.assign(y=response(rng, family, data @ true))
            model = gb.glmboost("y ~ .", table, FAMILIES[family])
            slopes = model.confint(["x0", "x1", "x2"]).to_frame()
            found.append([holds(slopes, 1), holds(model.predict(new, bands=0.95), new @ true)])
        print(
            f"{family:8} {rows} x 300: slopes, means", np.mean(found, axis=0).round(2), flush=True
        )


def grouped(family, count):
    """Rows of some sites, to which the gentle effect belongs."""

    def simulate(rng, data):
        site = np.arange(len(data)) % count
        data = data.assign(x3=data["x3"].to_numpy()[site], site=site)
        y = response(rng, family, signal(data) + rng.normal(0, 0.7, count)[site])
        return gb.gamboost(f"y ~ {TERMS} + (1 | site)", data.assign(y=y), FAMILIES[family]), data

    return simulate


def monotone(rng, data):
    """The line, and the effect that is flat, are constrained to rise."""
    terms = TERMS.replace("x2", "bmono(x2)").replace("x4", "bmono(x4)")
    return gb.gamboost(f"y ~ {terms}", data.assign(y=rng.normal(signal(data)))), data


def survival(family):
    def simulate(rng, data):
        sign = -1 if family == gb.CoxPH() else 1
        time, end = rng.exponential(np.exp(sign * signal(data))), rng.exponential(3, len(data))
        table = data.assign(time=np.minimum(time, end), event=time < end)
        return gb.gamboost(f"Surv(time, event) ~ {TERMS}", table, family), data

    return simulate


def location_and_scale(rng, data):
    """The scale's effects are half of the mean's."""
    y = rng.normal(f := signal(data), np.exp(f / 2))
    return gb.gamboostLSS(f"y ~ {TERMS}", data.assign(y=y)), data


def robust(family):
    """The errors have heavy tails, and grow with x2, but their 50% or 90% quantile is 0."""

    def simulate(rng, data):
        errors = rng.standard_t(4, len(data)) - stats.t(4).ppf(getattr(family, "tau", 0.5))
        table = data.assign(y=signal(data) + (0.5 + data["x2"]) * errors)
        return gb.gamboost(f"y ~ {TERMS}", table, family), data

    return simulate


def signal(data):
    f = sum(effect(data[f"x{j}"]) for j, effect in enumerate(EFFECTS.values()))
    return f - f.mean()


MODELS = {
    "Gaussian, 12 sites": (grouped("gaussian", 12), 300),
    "Gaussian, 60 sites": (grouped("gaussian", 60), 300),
    "Binomial, 60 sites": (grouped("binomial", 60), 600),
    "Poisson, 30 sites": (grouped("poisson", 30), 300),
    "Monotone": (monotone, 300),
    "CoxPH": (survival(gb.CoxPH()), 300),
    "Weibull": (survival(gb.Weibull()), 300),
    "GaussianLSS, 100 rows": (location_and_scale, 100),
    "GaussianLSS": (location_and_scale, 500),
    "Median": (robust(gb.QuantReg(0.5)), 300),
    "90% quantile": (robust(gb.QuantReg(0.9)), 500),
    "Huber": (robust(gb.Huber()), 300),
}


def models(runs, names=MODELS):
    """Five curves, under other families and terms."""
    print(f"{'':28}", *(f"{x:>6}" for x in EFFECTS), "  mean | simultaneous: mean, worst")
    for name in names:
        (simulate, rows), found = MODELS[name], {}
        for run in range(runs):
            model, data = simulate(rng := np.random.default_rng(run), covariates(rng, rows, 5))
            for parameter, (j, f) in product(model.parameters, enumerate(EFFECTS.values())):
                band, whole = (
                    model.effect(f"x{j}", parameter=parameter, bands=0.95, simultaneous=x)
                    for x in (False, True)
                )
                truth = (f(band[f"x{j}"]) - f(data[f"x{j}"]).mean()) / (1 + (parameter != "mu"))
                found.setdefault(parameter, []).append(
                    [holds(band, truth), holds(whole, truth) == 1]
                )
        for parameter, each in found.items():
            cover, whole = np.reshape(each, (runs, -1, 2)).mean(axis=0).T
            numbers = (f"{x:6.2f}" for x in [*cover, cover.mean(), whole.mean(), whole.min()])
            print(f"{name:22} {parameter:5}", *numbers, flush=True)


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
    parts = {part.__name__: part for part in (curves, slopes, dense, models, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*beyond the training range", gb.GamboostWarning)
    for name in options.parts or parts:
        parts[name](options.runs)
