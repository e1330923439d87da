"""Kaplan and Meier's estimate of survival, over all strata."""

from typing import Literal

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.survival.cox import RiskSets
from gamboost.families.survival.episodes import STRATUM

_TAIL = 0.025


class KaplanMeier:
    """Of a y as `CoxPH` has it. Weights count as rows."""

    def __init__(self, y: Array, w: Array) -> None:
        pooled = y.copy()
        pooled[:, STRATUM:] = 0
        sets = RiskSets(pooled, w)
        self.times, self.events, self.at_risk = sets.times, sets.events, sets.over_rows(w)
        shares = 1 - self.events / self.at_risk
        # Before the first event, and then after each. A share of 0 may be missed by rounding.
        self.alive = np.append(1, np.cumprod(np.where(shares > 1e-12, shares, 0)))

    def at(self, times: Array | float, side: Literal["left", "right"] = "right") -> Array:
        """From the "left", the survival just before those times."""
        return self.alive[self.times.searchsorted(times, side)]

    def interval(self, time: float, survivors: float) -> tuple[float, float]:
        """95%, from Greenwood's variance on the log-log scale. At 0 and 1 it is the binomial."""
        alive, past = float(self.at(time)), self.times <= time
        events = self.events[past]
        if alive == 1:
            return _TAIL ** (1 / survivors), 1.0
        if alive == 0:
            # Under heavy censoring, the last step from far above 0 may rest on one row.
            before = self.alive[self.alive > 0][-1]
            of_last = before * (1 - _TAIL ** (1 / events[self.alive[1:][past].argmin()]))
            return 0.0, max(1 - _TAIL ** (1 / events.sum()), of_last)
        lower, upper = self.band()
        return float(lower[past.sum()]), float(upper[past.sum()])

    def band(self) -> tuple[Array, Array]:
        """The 95% intervals around `alive`, which have no width at 0 and 1."""
        with np.errstate(all="ignore"):
            variances = np.cumsum(self.events / self.at_risk / (self.at_risk - self.events))
            errors = np.sqrt(np.append(0, variances)) / -np.log(self.alive)
        power = np.exp(-scipy.special.ndtri(_TAIL) * np.nan_to_num(errors, posinf=0).clip(0, 50))
        return self.alive**power, self.alive ** (1 / power)
