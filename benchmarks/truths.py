"""Simulated additive truths for tuning.py, with the tables that are drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr


@dataclass(frozen=True)
class Scenario:
    """Columns x0, x1, … are correlated, on (0, 1). Columns g0, g1, … are factors of six levels."""

    truth: Callable  # on the scale of the identity, the logit or the logarithm
    family: str
    rows: int
    numbers: int = 10
    factors: int = 0
    skewed: bool = False  # the model sees each number's log-normal quantile
    shared: float = 0.5  # the root of the correlation

    def draw(self, rng, rows):
        own = 0.866 if self.shared == 0.5 else np.sqrt(1 - self.shared**2)
        latent = self.shared * rng.normal(size=(rows, 1))
        latent = latent + own * rng.normal(size=(rows, self.numbers))
        table = pd.DataFrame(ndtr(latent)).add_prefix("x")
        for j in range(self.factors):
            table[f"g{j}"] = rng.choice(list("abcdef"), rows, p=[0.3, 0.25, 0.2, 0.1, 0.1, 0.05])
        f = self.truth(table).to_numpy(float)
        if self.skewed:
            table.iloc[:, : self.numbers] = np.exp(0.7 * latent.clip(-2.5, 2.5))
        if self.family == "gaussian":
            return table.assign(y=f + rng.normal(0, 0.7, rows)), f
        counts = rng.poisson(np.exp(f)) if self.family == "poisson" else rng.logistic(size=rows) < f
        return table.assign(y=counts.astype(int)), f

    def runs(self, count):
        """A training table, a test table, and the truth on the test rows."""
        rng = np.random.default_rng(self.rows + self.numbers)
        for _ in range(count):
            yield self.draw(rng, self.rows)[0], *self.draw(rng, 2000)


def peaks(d):
    """Gu and Wahba's three test functions."""
    bumps = 0.2 * d.x2**11 * (10 * (1 - d.x2)) ** 6 + 10 * (10 * d.x2) ** 3 * (1 - d.x2) ** 10
    return (2 * np.sin(np.pi * d.x0) + np.exp(2 * d.x1) + bumps - 7.8) / 3


def gentle(d):
    return 1.5 * d.x0 - d.x1 + 3 * (d.x2 - 0.5) ** 2 + 0.5 * np.sin(5 * d.x3) - 0.6


def levels(d):
    effects = d.g0.map(dict(zip("abcdef", [0, 0.5, -0.4, 0.8, 0, -0.6], strict=True)))
    return effects + 1.2 * d.x0 - 1.5 * expit(12 * (d.x1 - 0.5))


def dense(d):
    return sum(0.35 * np.sin((2 + j / 2) * d[f"x{j}"] + j) for j in range(8))


def niche(d):
    return 1.5 * np.exp(-12 * (d.x0 - 0.35) ** 2) + 1.4 * d.x1 / (0.2 + d.x1) - 0.8 * d.x2 - 1.2


def hinges(d):
    return 2.5 * (d.x0 - 0.6).clip(0) - 1.5 * d.x1.clip(upper=0.3) + 0.4 * np.cos(7 * d.x2)


def fading(d):
    return sum(1.2 * 0.6**j * np.sin(2.5 * d[f"x{j}"] + 1.7 * j) for j in range(9)) - 0.7


# These shaped the prior's settings.
MAIN = {
    "peaks-gaussian": Scenario(peaks, "gaussian", 400),
    "peaks-binomial": Scenario(peaks, "binomial", 2000),
    "peaks-poisson": Scenario(peaks, "poisson", 1000),
    "gentle-gaussian": Scenario(gentle, "gaussian", 2000),
    "gentle-binomial": Scenario(gentle, "binomial", 800),
    "gentle-poisson": Scenario(gentle, "poisson", 400),
    "levels-gaussian": Scenario(levels, "gaussian", 500, 6, factors=4),
    "levels-binomial": Scenario(levels, "binomial", 1500, 6, factors=4),
    "skewed-poisson": Scenario(gentle, "poisson", 1000, 8, skewed=True),
    "dense-gaussian": Scenario(dense, "gaussian", 1000, 8),
    "wide-gaussian": Scenario(gentle, "gaussian", 300, 20),
    "rare-binomial": Scenario(lambda d: 1.5 * gentle(d) - 3, "binomial", 3000, 8),
}
# These were drawn up afterwards.
FRESH = {
    "niche-gaussian": Scenario(niche, "gaussian", 450, 7),
    "niche-binomial": Scenario(niche, "binomial", 1300, 9),
    "niche-skewed": Scenario(niche, "poisson", 900, 6, skewed=True),
    "hinges-gaussian": Scenario(hinges, "gaussian", 3000, 8),
    "hinges-poisson": Scenario(hinges, "poisson", 650, 7, factors=2),
    "fading-gaussian": Scenario(fading, "gaussian", 700, 9),
    "fading-binomial": Scenario(fading, "binomial", 2500, 9),
    "collinear-gaussian": Scenario(hinges, "gaussian", 550, 8, shared=0.93),
    "collinear-poisson": Scenario(niche, "poisson", 1100, 8, shared=0.93),
    "small-gaussian": Scenario(niche, "gaussian", 120, 6),
}
