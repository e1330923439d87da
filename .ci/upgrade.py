"""Run before and after an upgrade in place, from outside the project. The numbers must stay."""

import json
import os
from pathlib import Path

import numpy as np

import gamboost as gb

bodyfat, recorded = gb.datasets.load("bodyfat"), Path("before.json")
terms = "bmono(hipcirc) + waistcirc + bols(age) + bspatial(anthro3a, kneebreadth, knots = 4)"
step = {"reproduce": "mboost"} if recorded.exists() else {}  # the changelog's upgrade step
models = [
    gb.gamboost(f"DEXfat ~ {terms}", bodyfat, **step),
    gb.gamboost(f"DEXfat > 30 ~ {terms}", bodyfat, gb.Binomial(), **step),
    gb.gamboost("DEXfat ~ hipcirc + age", bodyfat, **step),
    gb.glmboost("DEXfat ~ .", bodyfat, **step),
]
risks = [model.risk().tolist() for model in models]
if not recorded.exists():
    kernels = [str(file) for file in Path(gb.__file__).parent.rglob("*.nbz")]
    recorded.write_text(json.dumps({"version": gb.__version__, "risks": risks, "kernels": kernels}))
    models[1].save("before.gamboost")
else:
    before = json.loads(recorded.read_text())
    assert before["version"] != gb.__version__, "Nothing was upgraded."
    assert any(map(os.path.exists, before["kernels"])), "The old kernels are gone: no test."
    np.testing.assert_allclose(risks, before["risks"], rtol=1e-9)
    np.testing.assert_allclose(gb.load("before.gamboost").predict(bodyfat), models[1].fitted())
    further = gb.load("before.gamboost", bodyfat)[150]
    np.testing.assert_allclose(further.fitted(), models[1][150].fitted())
    print(f"From {before['version']} to {gb.__version__}, with the same numbers")
