"""The families that mboost lacks, each beside the nearest one that it has, on simulated tables.

    python further_families.py [--rows N] [--pairs N] [--seed N]

Each model has twelve splines and 100 iterations. The two fits of a pair run back to back.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from workloads import splines

import gamboost as gb

BOTH = {"loc": "identity", "scale": "log"}
RIGHT = "Surv(amount, seen)"
GAUSSIAN, STUDENT = (gb.GaussianLSS(), "y"), (gb.StudentTLSS(), "y")
# Each is a family and its response, and then the same of its neighbour.
PAIRS = [
    (gb.Tweedie(1.5), "claims", gb.GammaReg(), "amount"),
    (gb.Tweedie(), "claims", gb.GammaReg(), "amount"),
    (gb.ZAGALSS(), "claims", gb.GammaLSS(), "amount"),
    (gb.BetaBinomialLSS(), "cbind(wins, losses)", gb.NBinomialLSS(), "wins"),
    (gb.BCTLSS(), "amount", *STUDENT),
    (gb.QuantReg([0.1, 0.5, 0.9]), "y", *STUDENT),
    (gb.Weibull(), 'Surv(low, low + 0.5, type = "interval2")', gb.Weibull(), RIGHT),
    (gb.Weibull(), "Surv(entry, amount, seen)", gb.Weibull(), RIGHT),
    (gb.GaussianLSS(), 'Surv(amount, seen, type = "left")', gb.LogNormalLSS(), RIGHT),
    (gb.as_families(stats.norm, **BOTH), "y", *GAUSSIAN),
    (gb.as_families(stats.gumbel_r, **BOTH), "y", *GAUSSIAN),
    (gb.as_families(stats.genextreme, **BOTH, c="identity"), "y", *STUDENT),
    (gb.as_families(stats.skewnorm, **BOTH, a="identity"), "y", *STUDENT),
    (gb.as_families(stats.t, **BOTH, df="log"), "y", *STUDENT),
    (gb.as_families(stats.gamma, scale="log", a="log"), "amount", gb.GammaLSS(), "amount"),
    (gb.as_families(stats.nbinom, p="logit", n="log"), "wins", gb.NBinomialLSS(), "wins"),
    (gb.as_families(stats.poisson, mu="log"), "wins", gb.Poisson(), "wins"),
]


def seconds(fit: Callable[[], object]) -> float:
    start = time.perf_counter()
    fit()
    return time.perf_counter() - start


def report(name: str, fit: Callable[[], object], plain: Callable[[], object], pairs: int) -> None:
    _, *times = ((seconds(fit), seconds(plain)) for _ in range(1 + pairs))
    own, other = np.median(times, axis=0)
    ratios = [first / second for first, second in times]
    spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"{name:44} {own:.3f} s / {other:.3f} s, ratio {spread}", flush=True)


def table(seed: int, rows: int) -> pd.DataFrame:
    data, rng = splines(seed, rows, 12, "Gaussian", 100).data, np.random.default_rng(seed)
    mean = np.exp(data["y"] / 3)
    amount, wins = rng.gamma(4, mean / 4), rng.binomial(20, rng.beta(4 * mean, 4))
    return data.assign(
        amount=amount, claims=rng.gamma(2 * rng.poisson(mean**0.5), mean**0.5 / 2), wins=wins,
        losses=20 - wins, seen=rng.binomial(1, 0.7, rows), low=np.floor(2 * amount) / 2 + 0.01,
        entry=amount * rng.uniform(0, 0.5, rows),
    )  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"rows": 3000, "pairs": 7, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    data, terms = table(args.seed, args.rows), " + ".join(f"x{j}" for j in range(12))
    warnings.simplefilter("ignore", gb.GamboostWarning)  # one table cannot suit all families
    for own, response, other, its_response in PAIRS:
        print(f"{own!r} of {response}")
        fit = partial(gb.gamboost, f"{response} ~ {terms}", data, own)
        beside = partial(gb.gamboost, f"{its_response} ~ {terms}", data, other)
        report(f"    beside {type(other).__name__}", fit, beside, args.pairs)


if __name__ == "__main__":
    main()
