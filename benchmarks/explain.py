"""The processor time of `explain` against that of `predict`, on simulated rows.

python benchmarks/explain.py
"""

import time

import numpy as np
import pandas as pd

import gamboost as gb
from gamboost.sklearn import GAMBoostRegressorCV


def simulated(size, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(size=(size, 8)), columns=list("abcdefuv"))
    X["g"], X["h"] = (
        pd.Categorical.from_codes(rng.integers(4, size=size), [*"klmn"]) for _ in "gh"
    )
    pairs = 3 * X.a * X.b + 2 * X.c * (X.g == "k") + np.sin(5 * X.d) * (X.h == "l")
    return X, pairs + X.e**2 + X.f + rng.normal(0, 0.3, size)


def seconds(call, *arguments):
    """The least of three runs."""
    found = []
    for _ in range(3):
        start = time.process_time()
        call(*arguments)
        found.append(time.process_time() - start)
    return min(found)


if __name__ == "__main__":
    X, y = simulated(3000, 0)
    data = X.assign(y=y)
    models = {
        "additive": gb.gamboost("y ~ .", data, mstop=500),
        "self-tuned, with pairs": GAMBoostRegressorCV(random_state=0).fit(X, y).model_,
        "glmboost": gb.glmboost("y ~ .", data, mstop=500),
        "blackboost": gb.blackboost("y ~ .", data),
    }
    for size in 100_000, 1_000_000:
        new = X.sample(size, replace=True, random_state=1)
        for name, model in models.items():
            predict, explain = seconds(model.predict, new), seconds(model.explain, new, "variable")
            print(f"{size:>9,} rows, {name}: predict {predict:.3f} s, explain {explain:.3f} s")
