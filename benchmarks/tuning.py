"""How near does tune() come to a known truth, and how quickly, beside mgcv and lme4?

    RSCRIPT=/path/to/Rscript python benchmarks/tuning.py [main] [fresh] [mixed] [levels]
    RSCRIPT=/path/to/Rscript python benchmarks/tuning.py --kite FOLDER

All data is simulated, except the Red Kite records in FOLDER, which the project may not ship.
Times are the processor's, on one core, and include the first fit that tune() starts from.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from truths import FRESH, MAIN, Scenario, gentle

import gamboost as gb

FAMILIES = {"gaussian": gb.Gaussian(), "binomial": gb.Binomial("glm"), "poisson": gb.Poisson()}


def by_r(train, test, family, method, terms):
    """The predictions, the seconds, and the number of smooths that were kept."""
    with TemporaryDirectory() as folder:
        train.to_csv(f"{folder}/train.csv", index=False)
        test.to_csv(f"{folder}/test.csv", index=False)
        script, formula = Path(__file__).with_suffix(".R"), f"y ~ {' + '.join(terms)}"
        output = subprocess.check_output(
            [os.environ["RSCRIPT"], script, folder, family, method, formula],
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        return np.loadtxt(f"{folder}/predicted"), *map(float, output.split())


def by_gamboost(train, test, family, formula, folds=lambda model: None):
    start = time.process_time()
    model = gb.gamboost(formula, train, FAMILIES[family])
    model = model.tune(folds(model), n_jobs=1)
    seconds = time.process_time() - start
    return model.predict(test).to_numpy(), seconds, len(model.term_table())


def smooths(table):
    names = table.columns.drop("y")
    return [f"s({x}, bs = 're')" if table[x].dtype.kind != "f" else f"s({x})" for x in names]


def recovery(scenarios, runs):
    rows = {}
    for name, scenario in scenarios.items():
        found = []
        by_gamboost(*next(scenario.runs(1))[:2], scenario.family, "y ~ .")  # which compiles
        for train, test, f in scenario.runs(runs):
            ours = by_gamboost(train, test, scenario.family, "y ~ .")
            theirs = by_r(train, test, scenario.family, "gam", smooths(train))
            found.append([[np.mean((x[0] - f) ** 2), x[1]] for x in (ours, theirs)])
        ours, theirs = np.mean(found, axis=0)
        rows[name] = ours[0] / theirs[0], ours[1], theirs[1], theirs[1] / ours[1]
    table = pd.DataFrame(rows, ["error over mgcv's", "seconds", "mgcv's", "times as fast"]).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    print(table.round(3), flush=True)


def mixed():
    """3,000 rows on 300 sites, with twelve curves of which four matter."""
    for family in "binomial", "poisson":
        rng, site = np.random.default_rng(0), np.repeat(np.arange(300), 10)
        effects = rng.normal(0, 0.8, 300)[site]
        train, f = Scenario(lambda d, b=effects: gentle(d) + b, family, 3000, 12).draw(rng, 3000)
        curves = [f"ns({name}, 4)" for name in train.columns.drop("y")]
        train["site"] = [f"s{j}" for j in site]
        by_gamboost(train, train, family, "y ~ . + (1 | site)")
        found = {
            "gamboost": by_gamboost(train, train, family, "y ~ . + (1 | site)"),
            "glmer": by_r(train, train, family, "glmer", [*curves, "(1 | site)"]),
            "gam": by_r(train, train, family, "gam", smooths(train)),
            "bam": by_r(train, train, family, "bam", smooths(train)),
        }
        rows = {name: (np.mean((x[0] - f) ** 2), x[1]) for name, x in found.items()}
        print(family, pd.DataFrame(rows, ["error", "seconds"]).round(3), sep="\n", flush=True)


def levels():
    """Counts with two curves, on ever more levels."""
    rng = np.random.default_rng(0)
    sizes = [(10**4, 10**3, 0), (10**4, 10**3, 0), (10**5, 10**4, 0), (70_000, 3000, 1000)]
    for rows, count, crossed in [*sizes, (10**6, 10**5, 0)]:  # the first compiles
        a, b = rng.integers(count, size=rows), rng.integers(crossed or 1, size=rows)
        x, z = rng.uniform(size=rows), rng.normal(size=count)[a]
        f = np.sin(5 * x) + 0.3 * z + rng.normal(0, 0.7, count)[a]
        f += rng.normal(0, 0.4, crossed)[b] if crossed else 0
        data = {"a": a, "b": b, "x": x, "z": z, "y": rng.poisson(np.exp(f))}
        start = time.process_time()
        model = gb.gamboost(
            "y ~ x + z + (1 | a)" + " + (1 | b)" * bool(crossed), data, gb.Poisson()
        )
        fitted = time.process_time()
        model.tune()
        print(
            f"{rows} rows, {count} and {crossed} levels: fit {fitted - start:.2f} s, tune "
            f"{time.process_time() - fitted:.2f} s, peak so far "
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"
        )


def kite(folder):
    """The study's terms, in five folds of spatial blocks."""
    data = pd.read_csv(folder / "data" / "red_kite.csv")
    data["y"] = pd.Categorical(data.pop("breeding")).codes
    data["towns"] = pd.Categorical(data["towns"], ["none", "few", "many"], ordered=True)
    right = json.loads((folder / "cases.json").read_text())[0]["formula"].partition("~")[2]
    names = [re.findall(r"(\w+)\((\w+)", term)[0] for term in right.split(" + ")[:-1]]
    terms = [x if kind == "bols" or x == "towns" else f"s({x}, k = 6)" for kind, x in names] + [
        "s(lon, lat)"
    ]
    data["block"] = gb.spatial_blocks(data["lon"], data["lat"], n=6)

    def in_blocks(model):
        return gb.cv(model, "kfold", 5, groups="block", seed=2)

    rows, fixed = [], (family := "binomial", f"y ~ {right}")
    for _, held in gb.cv(len(data), "kfold", 5, groups=data["block"], seed=1).held_out.items():
        train, test = data[~held], data[held]
        stopped = gb.gamboost(fixed[1], train, FAMILIES[family])
        start = time.process_time()
        stopped = stopped.cvrisk(in_blocks(stopped), n_jobs=1).model
        seconds = time.process_time() - start
        found = {
            "tune()": by_gamboost(train, test, *fixed),
            "tune(blocks)": by_gamboost(train, test, *fixed, in_blocks),
            "cvrisk(blocks)": (stopped.predict(test), seconds, len(stopped.term_table())),
            "mgcv": by_r(train, test, family, "gam", terms),
        }
        for name, (f, seconds, kept) in found.items():
            loss = np.sum(np.logaddexp(0, f) - test["y"] * f) / len(data) * 5
            rows.append((name, loss, kept, seconds))
    table = pd.DataFrame(rows, columns=["method", "log loss", "terms kept", "seconds"])
    print(table.groupby("method", sort=False).mean().round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--kite", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", gb.GamboostWarning)
    for part in options.parts or ["main", "fresh", "mixed", "levels"] * (not options.kite):
        if part in ("mixed", "levels"):
            {"mixed": mixed, "levels": levels}[part]()
        else:
            recovery({"main": MAIN, "fresh": FRESH}[part], options.runs)
    if options.kite:
        kite(options.kite)
