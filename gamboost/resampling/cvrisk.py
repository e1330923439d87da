"""The out-of-bag risk after each iteration, and the iteration at which it is least."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Generic

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.boosting.boost import UNINFORMATIVE, boost
from gamboost.boosting.problem import Problem
from gamboost.errors import warn, whole_number
from gamboost.fit.path import Estimate
from gamboost.linalg.native import Array
from gamboost.plotting import charts
from gamboost.resampling.parallel import Workers
from gamboost.results import At, Ax, Figure, Result, Tuned

Starts = Sequence[Estimate | None]  # where each fold stands
_LONGEST = 10_000  # iterations that extend=True goes to, or ten times the grid if that is more


class CVRisk(Result, Generic[Tuned]):
    """From `cvrisk`. `risk` has a row per fold and a column per iteration of `grid`."""

    risk: Array
    grid: Array
    _at: At[Tuned]

    @property
    def mstop(self) -> int:
        """The first iteration with the least mean risk."""
        return int(self.grid[least(self.risk)])

    @property
    def mstop_1se(self) -> int:
        """The first iteration within one standard error of the least mean risk."""
        mean, best = self.risk.mean(axis=0), least(self.risk)
        return int(self.grid[np.argmax(mean <= mean[best] + self._standard_error()[best])])

    @cached_property
    def model(self) -> Tuned:
        """The model at `mstop`."""
        return self._at(self.mstop)

    def _standard_error(self) -> Array:
        with np.errstate(all="ignore"):
            return self.risk.std(axis=0) / np.sqrt(max(len(self.risk) - 1, 1))

    def to_frame(self) -> pd.DataFrame:
        """The mean risk over the folds, and its standard error."""
        columns = {"risk": self.risk.mean(axis=0), "se": self._standard_error()}
        return pd.DataFrame(columns, pd.Index(self.grid, name="iteration"))

    def plot(self, *, ax: Ax | None = None) -> Figure | Ax:
        """Each fold's risk, their mean, and the two choices of mstop."""
        marks = {f"minimum: {self.mstop}": self.mstop}
        marks[f"one standard error: {self.mstop_1se}"] = self.mstop_1se
        return charts.criterion(self.to_frame()["risk"], "out-of-bag risk", marks, self.risk, ax)

    def _lines(self) -> list[str]:
        return [
            f"Out-of-bag risk in {len(self.risk)} folds, up to iteration {self.grid[-1]}",
            f"mstop = {self.mstop}; within one standard error: {self.mstop_1se}",
        ]

    def _excerpt(self) -> pd.DataFrame:
        return self.to_frame().loc[sorted({*self.grid[[0, -1]], self.mstop_1se, self.mstop})]


def least(risk: Array) -> int:
    return int(np.nan_to_num(risk.sum(axis=0), nan=np.inf, posinf=np.inf).argmin())


def fold_risk(
    problem: Problem, count: int, resumable: bool, job: tuple[Array, Estimate | None]
) -> tuple[Array, Estimate | None]:
    """The out-of-bag risk where a fold stands, and after each of `count` further steps."""
    fold, start = job
    fit, risk = boost(problem.reweighted(fold), count, start, held_out=problem.out_of_bag(fold))
    return risk, fit.path.end if resumable else None


def cvrisk(
    problem: Problem, folds: list[Array], grid: Array, extend: int, at: At[Tuned], workers: Workers
) -> CVRisk[Tuned]:
    for position, fold in enumerate(folds):
        if not problem.out_of_bag(fold).weights.any():
            raise ValueError(
                f"Fold {position} holds out no row, so it has no out-of-bag risk. "
                "Held-out rows have the weight 0. Use k-fold, or fewer strata."
            )
    problem, end = problem.for_refits(), int(grid[-1])
    if isinstance(extend, bool | np.bool_):
        cap = max(_LONGEST, 10 * end) if extend else end
    else:
        cap = whole_number("extend", extend, end)

    def run(count: int, starts: Starts) -> tuple[Array, Starts]:
        task = partial(fold_risk, problem, count, cap > end)
        jobs = list(zip(folds, starts, strict=True))
        risks, starts = zip(*workers.map(task, jobs, count, "cvrisk"), strict=True)
        return np.array(risks), starts

    risk, starts = run(end, [None] * len(folds))
    spacing = int(grid[-1] - grid[-2]) if len(grid) > 1 else 1
    # A minimum just short of the end may be a ripple, and not the turn.
    while grid[least(risk[:, grid])] >= 0.9 * end and end + spacing <= cap:
        count = min(max(end, 10 * spacing), cap - end) // spacing * spacing
        further, starts = run(count, starts)
        risk = np.hstack([risk, further[:, 1:]])
        grid, end = np.append(grid, np.arange(end + spacing, end + count + 1, spacing)), end + count
    result = CVRisk(risk[:, grid], grid, at)
    if end and (risk == risk[:, :1]).all():
        warn(UNINFORMATIVE.format("out-of-bag"))
    elif result.mstop == end:
        way = "Give extend a higher limit" if extend else "Use extend=True"
        warn(f"The risk is least at the end of the grid, iteration {end}. {way}, or raise nu.")
    return result


def checked_grid(grid: ArrayLike | None, mstop: int) -> Array:
    if grid is None:
        return np.arange(mstop + 1)
    if np.ndim(grid) != 1 or not np.size(grid):
        raise ValueError("grid must be a sequence of iterations, such as range(0, 501, 10).")
    return np.unique([whole_number("Each iteration of grid", m) for m in np.asarray(grid).tolist()])
