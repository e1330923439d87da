"""Bounds on the expected number of false selections (PFER) in stability selection.

They are those of Meinshausen and Bühlmann (2010), and of Shah and Samworth (2013).
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.errors import number, one_of, warn, whole_number
from gamboost.results import Result


class ErrorBound(NamedTuple):
    assumption: str
    terms: int
    pairs: int  # B

    def pfer(self, q: int, cutoff: float) -> float:
        """The bound on the PFER, which is infinite where it does not hold."""
        p, b, theta = self.terms, self.pairs, q / self.terms
        if self.assumption == "r-concave":
            t = math.ceil(round(2 * b * cutoff, 10))
            pairs = _tail_bounds(theta**2, b, -1 / 2)[t - b] if t >= b else 1.0
            return p * min(1.0, pairs, _tail_bounds(theta, 2 * b, -1 / 4)[t])
        if self.assumption == "none":
            return q**2 / (p * (2 * cutoff - 1)) if cutoff > 0.5 else math.inf
        if cutoff <= 0.5 + min(theta**2, 1 / (2 * b) + 0.75 * theta**2):
            return math.inf
        if cutoff <= 0.75:
            c = 2 * (2 * cutoff - 1 - 1 / (2 * b))
        else:
            c = (1 + 1 / b) / (4 * (1 - cutoff + 1 / (2 * b)))
        return q**2 / (p * c) if c > 0 else math.inf

    def cutoff(self, q: int, pfer: float) -> float:
        """The lowest cutoff that keeps the bound, or 1 if none does."""
        steps = 2 * self.pairs
        if self.assumption == "none":
            return min(1.0, (q**2 / (self.terms * pfer) + 1) / 2)
        if self.assumption == "unimodal":
            cutoffs = (j / steps for j in range(self.pairs + 2, steps + 1))
            return next((cutoff for cutoff in cutoffs if self.pfer(q, cutoff) < pfer), 1.0)
        j = steps
        while (j - 1) / steps > q / self.terms and self.pfer(q, (j - 1) / steps) <= pfer:
            j -= 1
        return j / steps

    def completed(self, q: Any, cutoff: Any, pfer: Any) -> tuple[int, float, float]:
        """From two of q, the cutoff and the PFER: all three, with the PFER that is attained."""
        if [q, cutoff, pfer].count(None) != 1:
            raise ValueError("Give exactly two of q, cutoff and PFER.")
        pfer = pfer if pfer is None else number("PFER", pfer)
        cutoff = cutoff if cutoff is None else number("cutoff", cutoff, 0.5, 1, "[]")
        if q is None:
            q = 0
            while q < self.terms and self.pfer(q + 1, cutoff) <= pfer:
                q += 1
            if not q:
                raise ValueError("Not even q = 1 keeps this PFER. Raise it, or the cutoff.")
        q = whole_number("q", q, 1, self.terms)
        cutoff = self.cutoff(q, pfer) if cutoff is None else cutoff
        if math.isinf(bound := self.pfer(q, cutoff)):
            raise ValueError(
                f"With q = {q} of {self.terms} terms, the bound for assumption={self.assumption!r} "
                f"does not hold at the cutoff {cutoff:g}. Lower q, or raise the cutoff."
            )
        attained = float(f"{bound:.3g}")
        if pfer is not None and attained > 1.005 * pfer:
            warn(f"Even the cutoff 1 bounds the PFER only by {attained:.3g}. Lower q.")
        return q, cutoff, attained


def sampling(sampling_type: str, assumption: str | None, B: int | None) -> tuple[bool, str, int]:
    """Whether folds come with their complements, the assumption, and the number of folds."""
    paired = one_of("sampling_type", sampling_type, ["SS", "MB"]) == "SS"
    known = ["unimodal", "r-concave", "none"] if paired else ["none"]
    assumption = one_of("assumption", known[0] if assumption is None else assumption, known)
    return paired, assumption, (50 if paired else 100) if B is None else whole_number("B", B, 1)


class StabselParameters(Result):
    """From `stabsel_parameters`. `PFER` is the bound that `q` and `cutoff` attain."""

    q: int
    cutoff: float
    PFER: float
    assumption: str

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([vars(self)])

    def _lines(self) -> list[str]:
        bound = f"PFER <= {self.PFER:g} (assumption: {self.assumption})"
        return [f"q = {self.q}, cutoff = {self.cutoff:.3g}, {bound}"]

    def _excerpt(self) -> pd.DataFrame:
        return pd.DataFrame()


def stabsel_parameters(
    p: int,
    *,
    q: int | None = None,
    cutoff: float | None = None,
    PFER: float | None = None,
    B: int | None = None,
    sampling_type: str = "SS",
    assumption: str | None = None,
) -> StabselParameters:
    """Complete two of `q`, `cutoff` and `PFER` for `p` terms, without fitting anything.

    The arguments are those of `Model.stabsel`.

    >>> gb.stabsel_parameters(100, q=10, PFER=1)
    q = 10, cutoff = 0.76, PFER <= 0.98 (assumption: unimodal)
    """
    _, assumption, B = sampling(sampling_type, assumption, B)
    bound = ErrorBound(assumption, whole_number("p", p, 1), B)
    return StabselParameters(*bound.completed(q, cutoff, PFER), assumption)


@lru_cache(maxsize=8)
def _tail_bounds(eta: float, size: int, r: float) -> Array:
    """For t = 0…size: the greatest P(X ≥ t) if X is r-concave on 0…size with mean η · size."""
    mean, i = eta * size, np.arange(size + 1)
    first = math.ceil(2 * mean) + 1
    if first >= size:
        return np.ones(size + 1)
    k = np.arange(first, size + 1)[:, None]

    def weights(log_a: Array, last: Array) -> Array:
        return (1 + i * np.exp(-log_a)) ** (1 / r) * (i <= last)

    low, high = np.full(k.shape, -30.0), np.full(k.shape, 30.0)
    for _ in range(45):  # for each k, the a at which the weights on 0…k have that mean
        middle = (low + high) / 2
        too_large = (weights(middle, k) @ (i - mean) > 0)[:, None]
        low, high = np.where(too_large, low, middle), np.where(too_large, middle, high)
    bounds, k = np.zeros(size + 1), k[:-1]
    for share in np.linspace(0, 1, 25):
        g = weights(share * low[:-1] + (1 - share) * low[1:], k)
        scale = (k + 1 - mean) / (g * (k + 1 - i)).sum(axis=1, keepdims=True)
        tails = 1 - scale * (np.cumsum(g, axis=1) - g)
        bounds = np.maximum(bounds, np.where(i <= k + 1, tails, 0).max(axis=0))
    return np.where(i < first, 1.0, bounds)
