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

SIZES = [(100_000, 20, 500), (10_000, 20, 500), (1_000_000, 20, 500)]
SIZES += [(100_000, 10, 500), (100_000, 80, 500), (100_000, 20, 50), (100_000, 20, 2000)]
FIRST_FIT = """import time
start = time.perf_counter()
import gamboost as gb
gb.gamboost("DEXfat ~ .", gb.datasets.load("bodyfat"))
print(f"import and first fit {time.perf_counter() - start:.1f} s", end="; ", flush=True)"""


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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes
    print(f"{rows:9} {terms:6} {mstop:6} {fitting:7.2f} {predicting:10.2f} {1.024 * peak:8.2f}")


def main() -> None:
    print("     rows  terms  mstop   fit s  predict s  peak GB", flush=True)
    for size in SIZES:
        subprocess.run([sys.executable, __file__, *map(str, size)], check=True)
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}

        def start() -> None:
            subprocess.run([sys.executable, "-c", FIRST_FIT], check=True, env=environment)

        for kernels in ("compiled", "cached", "cached", "cached"):
            print(f"whole process {seconds(start, 1):.1f} s, kernels {kernels}", flush=True)


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:])) if sys.argv[1:] else main()
