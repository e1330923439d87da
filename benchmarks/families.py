"""Every family that mboost has, by processor time beside mboost's, on one simulated table.

    python families.py [FAMILY ...] [--seed N]

Set RSCRIPT as for compare.py. Each model has twelve splines on 3,000 rows. gamboost's time is
the median of five fits.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from workloads import survey

import gamboost as gb


class Case(NamedTuple):
    family: gb.Family
    call: str  # the same in R
    response: str
    mstop: int = 500

    @property
    def formula(self) -> str:
        margin = ' %O% bols(class, df = 2, contrasts.arg = "contr.dummy")' * self.family.per_class
        return f"{self.response} ~ " + " + ".join(f"bbs(x{j}){margin}" for j in range(12))


def case(name: str, response: str, mstop: int = 500, **options: str) -> Case:
    arguments = ", ".join(f'{key} = "{value}"' for key, value in options.items())
    return Case(getattr(gb, name)(**options), f"{name}({arguments})", response, mstop)


SURVIVAL = "Surv(time, event)"
CASES = [
    *(case(name, "y") for name in ["Gaussian", "Laplace", "Huber", "QuantReg", "ExpectReg"]),
    case("Binomial", "high"),
    case("Binomial", "high", type="glm"),
    case("Binomial", "high", link="probit"),
    case("Binomial", "high", link="cloglog"),
    case("Binomial", "high", link="cauchit"),
    case("AdaExp", "high"),
    case("Poisson", "count"),
    case("NBinomial", "count"),
    case("Hurdle", "positive"),
    case("GammaReg", "amount"),
    case("RCG", "share"),
    case("PropOdds", "grade"),
    case("Multinomial", "grade"),
    *(case(name, SURVIVAL) for name in ["CoxPH", "Weibull", "Loglog", "Lognormal"]),
    # mboost holds all pairs of rows for these, and takes long.
    case("AUC", "high", 50),
    case("Gehan", SURVIVAL, 50),
    case("Cindex", SURVIVAL, 50),
]


def table(seed: int) -> pd.DataFrame:
    data, rng = survey(seed, "y", "Gaussian").data, np.random.default_rng(seed)
    amount, censoring = np.exp(data["y"] / 2), rng.exponential(3, len(data))
    return data.drop(columns="site").assign(
        high=pd.Categorical(np.where(data["y"] > 0, "yes", "no")),
        positive=data["count"] + 1,
        amount=amount,
        share=1 / (1 + amount**2),
        time=np.minimum(amount, censoring),
        event=(amount < censoring).astype(int),
    )


def time_mboost(case: Case, data: pd.DataFrame) -> tuple[float, np.ndarray]:
    job = {"formula": case.formula, "family": case.call, "mstop": case.mstop}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job))
        data.to_csv(folder / "data.csv", index=False)
        command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_suffix(".R"), folder]
        subprocess.run(command, check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
        result = json.loads((folder / "result.json").read_text())
    return result["seconds"], np.array(result["risk"])


def time_gamboost(case: Case, data: pd.DataFrame) -> tuple[float, np.ndarray]:
    def run(mstop: int) -> tuple[float, np.ndarray]:
        rows, start = data.copy(), time.process_time()
        risk = gb.gamboost(case.formula, rows, case.family, mstop=mstop, reproduce="mboost").risk()
        return time.process_time() - start, risk

    warnings.simplefilter("ignore", gb.GamboostWarning)  # one table cannot suit all families
    run(5)
    runs = [run(case.mstop) for _ in range(5)]
    return statistics.median(seconds for seconds, _ in runs), runs[0][1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    data = table(args.seed)
    for case in CASES:
        if args.families and type(case.family).__name__ not in args.families:
            continue
        (ours, risk), (theirs, expected) = time_gamboost(case, data), time_mboost(case, data)
        print(
            f"{case.call:27} gamboost {ours:6.3f} s  mboost {theirs:6.2f} s  speed-up "
            f"{theirs / ours:6.1f}  last risk differs by {abs(risk[-1] / expected[-1] - 1):.0e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
