"""Write model files of the current format, with what they predict, into a new folder.

Run it once for each new format: python tests/saved/write.py. Never rewrite an older folder.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import gamboost as gb
from gamboost.model.files import FORMAT

sys.path.insert(0, str(Path(__file__).parents[1]))
from tables import FAMILIES, LEARNERS, OBJECTS, simulated

warnings.simplefilter("ignore", gb.GamboostWarning)
folder = Path(__file__).with_name(f"format-{FORMAT}")
folder.mkdir()
data = simulated().round(6).assign(day=pd.date_range("2020-01-01", periods=90), k=1)
data.to_json(folder / "simulated.json", orient="table", index=False)

models = {
    f"learner-{number}": gb.gamboost(f"y ~ {learner}", data, mstop=4, objects=OBJECTS)
    for number, learner in enumerate(LEARNERS)
}
for number, (family, response) in enumerate(FAMILIES):
    models[f"family-{number}"] = gb.gamboost(f"{response} ~ bols(x)", data, family, mstop=4)
further = "count ~ bbs(day) + bols(scale(x)) + bols(poly(v, 2)) + bbs(k) + offset(z)"
models["expressions"] = gb.gamboost(
    further, data, gb.Poisson(), mstop=20, weights="v", balance=True
)
models["recipe"] = gb.gamboost("grade ~ bols(x) %O% bols(class)", data, gb.Multinomial(), mstop=4)
models["glmboost"] = gb.glmboost("y ~ x * g + o", data, mstop=20)
models["matrix"] = gb.glmboost(data[["x", "v"]], data["y"], mstop=4)
grid = {"x": data["x"][:10], "z": data["z"][:9], "y": data["y"]}
models["grid"] = gb.gamboost("y ~ bbs(x, knots = 2, df = 3) %O% bols(z, df = 2)", grid, mstop=4)

expected = {}
for name, model in models.items():
    model.save(folder / f"{name}.gamboost")
    expected[name] = {
        "terms": model.terms,
        "predicted": np.ravel(model.predict(data.head(3))).tolist(),
        "earlier": np.ravel(model[2].predict(data.head(3))).tolist(),
        "further": model[model.mstop + 3].risk()[-1],
    }
(folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
