"""`Model.step` against the table of the boosting lecture in slds-lmu/lecture_sl (CC BY 4.0)."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import gamboost as gb

PUBLISHED = {
    18: [1750.1262, 1742.3812, 1871.564, 3273.2417],
    50: [1193.785, 1184.4974, 1160.9337, 1467.4069],
    88: [951.9634, 959.33, 949.9152, 950.4828],
    150: [788.3498, 787.227, 786.5323, 787.6518],
}

studies = Path(sys.argv[1])
(case,) = (c for c in json.loads((studies / "cases.json").read_text()) if c["data"] == "life")
data = pd.read_csv(studies / "data" / "life.csv")
model = gb.gamboost(case["formula"], data, mstop=case["mstop"], nu=case["nu"], reproduce="mboost")
error = max(np.abs(model.step(m).to_frame()["rss"] - rss).max() for m, rss in PUBLISHED.items())
print(f"The lecture's table differs by at most {error:.5f}")
sys.exit(0 if error <= 0.001 else 1)
