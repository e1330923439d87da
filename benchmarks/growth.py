"""How time and memory grow with rows, terms and iterations, and what starting up costs.

Each line is measured in a process of its own, on simulated data. It needs no R.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

SIZES = [(100_000, 20, 500), (10_000, 20, 500), (1_000_000, 20, 500), (1_000_000, 20, 50)]
SIZES += [(100_000, 10, 500), (100_000, 80, 500), (100_000, 20, 50), (100_000, 20, 2000)]
FIRST_FIT = """import time
start = time.perf_counter()
import gamboost as gb
birds = gb.datasets.load("breeding_birds")
terms = 'bmono(temp, constraint="decreasing") + bbs(cover_agri) + bspatial(lon, lat, knots=8)'
model = gb.gamboost(f"Emberiza.citrinella > 0 ~ {terms} + (1 | site)", birds, gb.Binomial())
print(f"import and the README's fit {time.perf_counter() - start:.1f} s", end="; ", flush=True)
model.tune()"""


def seconds(work: Callable[[], object], runs: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def measure(rows: int, terms: int, mstop: int) -> None:
    from workloads import splines

    import gamboost as gb

    work = splines(1, rows, terms, "Binomial", mstop)

    def fit(mstop: int) -> gb.Model:
        return gb.gamboost(work.formula, work.data, gb.Binomial(), mstop=mstop)

    fitting, model = seconds(lambda: fit(mstop)), fit(mstop)
    predicting = seconds(lambda: model.predict(work.data))
    print(f"{rows:9} {terms:6} {mstop:6} {fitting:7.2f} {predicting:10.2f} {peak():8.2f}")


def many_levels() -> None:
    """A random effect of 50,000 levels on 200,000 rows, for 1,000 steps."""
    import numpy as np

    import gamboost as gb

    rng = np.random.default_rng(1)
    site, x = rng.permutation(200_000) % 50_000, rng.normal(size=200_000)
    data = {"site": site, "x": x, "y": rng.normal(size=50_000)[site] + x + rng.normal(size=len(x))}
    model = gb.gamboost("y ~ brandom(factor(site), df = 1000) + bbs(x)", data, mstop=1000)
    print(f"50,000 levels: {peak():.2f} GB to fit", end=", ")
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        del model
        gb.load(path)
    print(f"{peak():.2f} GB with saving and loading", flush=True)


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts kilobytes


def main() -> None:
    print("     rows  terms  mstop   fit s  predict s  peak GB", flush=True)
    for size in SIZES:
        subprocess.run([sys.executable, __file__, *map(str, size)], check=True)
    many_levels()
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}

        def start() -> None:
            subprocess.run([sys.executable, "-c", FIRST_FIT], check=True, env=environment)

        for kernels in ("compiled", "cached", "cached", "cached"):
            print(
                f"with tune() and the exit {seconds(start, 1):.1f} s, kernels {kernels}", flush=True
            )


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:])) if sys.argv[1:] else main()
