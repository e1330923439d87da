"""What Fisher's weights and a second predictor cost, beside plain gradient steps.

    python likelihood.py [--pairs N]

The two fits of a pair run back to back, from the data frame to the model.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from workloads import atlas, splines

import gamboost as gb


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=15)
    pairs = parser.parse_args().pairs

    work = atlas(1, mstop=500)
    plain = partial(
        gb.gamboost, work.formula, work.data, gb.Binomial(), mstop=500, descent="gradient"
    )
    report("atlas: Fisher / gradient", partial(plain, descent="fisher"), plain, pairs)

    work, rng = splines(1, 5000, 10, "Gaussian", 500), np.random.default_rng(1)
    counts = work.data.assign(y=rng.poisson(np.exp(work.data["y"] / 2)))
    spreading = work.data.assign(y=work.data["y"] + 2 * work.data["x2"] * rng.normal(size=5000))
    plain = partial(gb.gamboost, work.formula, counts, gb.Poisson(), mstop=500, descent="gradient")
    both = partial(gb.gamboostLSS, work.formula, spreading, method="noncyclic", mstop=500)
    for descent in "gradient", "fisher":
        fit = partial(both, descent=descent)
        report(f"noncyclic GaussianLSS, {descent} / Poisson", fit, plain, pairs)


if __name__ == "__main__":
    main()
