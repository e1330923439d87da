"""A simulated table with the design of the Red Kite study. None of it is a real observation."""

import numpy as np
import pandas as pd

CELLS = 1918
DECREASING = ["conifer", "precip_wettest_month", "precip_wettest_quarter", "towns"]


def simulate(seed: int = 1) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table, and the ten true effects on the logit, by their variables."""
    rng = np.random.default_rng(seed)
    lon, lat = np.tile(rng.uniform([[9], [47.5]], [[13.5], [50.5]], (2, CELLS)), 2)
    east, north, late = (lon - 9) / 4.5, (lat - 47.5) / 3, np.repeat([0, 1], CELLS)

    def covariate() -> np.ndarray:
        """On (0, 1): a regional pattern, each cell's own level, and a little change in time."""
        a, b, phase = rng.normal(0, 4, 3)
        level = 0.5 * np.sin(a * east + b * north + phase) + np.tile(rng.normal(size=CELLS), 2)
        return 1 / (1 + np.exp(-level - rng.normal(0, 0.2, 2 * CELLS)))

    named = [*DECREASING[:3], "altitude", "grassland"]
    data = pd.DataFrame({name: covariate() for name in [*named, *(f"x{j}" for j in range(31))]})
    data["precip_wettest_quarter"] = (data["precip_wettest_month"] + 2 * covariate()) / 3
    for name in ["orchards", *(f"b{j}" for j in range(14))]:
        data[name] = covariate() > 0.6
    towns = np.digitize(covariate(), [0.45, 0.7])
    data["towns"] = pd.Categorical.from_codes(towns, ["none", "few", "many"], ordered=True)
    data["period"] = pd.Categorical.from_codes(late, ["first", "second"])
    data["lon"], data["lat"] = lon, lat

    effects = {
        "conifer": -2.5 * data["conifer"] ** 2,
        "precip_wettest_month": -1.5 / (1 + np.exp(-12 * (data["precip_wettest_month"] - 0.5))),
        "precip_wettest_quarter": -2 * data["precip_wettest_quarter"],
        "towns": np.array([0, -0.6, -0.8])[towns],
        "altitude": -7 * (data["altitude"] - 0.45) ** 2,
        "grassland": 1.5 * data["grassland"],
        "orchards": 0.6 * data["orchards"],
        "period": -0.5 * late,
        "lon, lat": 2.5 * np.exp(-6 * (east - 0.25) ** 2 - 6 * (north - 0.75) ** 2),
        "lon, lat, period": late * 2.5 * (0.5 - east),
    }
    truth = pd.DataFrame(effects)
    data["breeding"] = rng.logistic(size=2 * CELLS) < truth.sum(axis=1) + 0.8
    return data, truth
