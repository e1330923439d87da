"""The out-of-bag risk after each iteration, and the iteration at which it is least."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Generic

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.boosting.descent import boost, held_out_risk
from gamboost.boosting.problem import Problem
from gamboost.conventions import Conventions
from gamboost.errors import Unavailable, some, warn, whole_number
from gamboost.families.base import Family
from gamboost.fit.path import Estimate
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split, fold_shares
from gamboost.results import At, Ax, Figure, Result, Tuned

Starts = Sequence[Estimate | None]  # where each fold stands
Able = Callable[[Array, Family], Array]  # which folds' risks count
LONGEST = 10_000  # iterations that tuning goes on to, or ten times the grid if that is more


class CVRisk(Result, Generic[Tuned]):
    """From `cvrisk`. `risk` has a row per fold and a column per iteration of `grid`."""

    risk: Array
    grid: Array
    _shares: Array  # how much each fold counts
    _at: At[Tuned]
    _warning: str  # what to warn of

    @property
    def mstop(self) -> int:
        """The first iteration with the least mean risk."""
        return int(self.grid[least(self.risk, self._shares)])

    @property
    def mstop_1se(self) -> int:
        """The first iteration whose excess over the minimum is within its own standard error.

        The excess is taken in each fold, so that folds of different difficulty do not widen it.
        """
        return int(self.grid[np.argmax(self._within_one_error())])

    @np.errstate(invalid="ignore")
    def _excess(self) -> Array:
        """Each fold's risk, less its risk at `mstop`."""
        return self.risk - self.risk[:, [least(self.risk, self._shares)]]

    def _within_one_error(self) -> Array:
        mean, error = self._mean_and_error(self._excess())
        return mean <= error

    @cached_property
    def model(self) -> Tuned:
        """The model at `mstop`."""
        return self._at(self.mstop)

    @np.errstate(all="ignore")
    def _mean_and_error(self, values: Array) -> tuple[Array, Array]:
        shares = self._shares / self._shares.sum()
        mean = _mean(values, self._shares)
        squares = shares @ shares  # 1/B for equal folds
        return mean, np.sqrt(_mean((values - mean) ** 2, shares**2) * squares / (1 - squares or 1))

    def to_frame(self) -> pd.DataFrame:
        """The mean risk over the folds, and its standard error."""
        mean, error = self._mean_and_error(self.risk)
        return pd.DataFrame({"risk": mean, "se": error}, self._index())

    def _index(self) -> pd.Index:
        return pd.Index(self.grid, name="iteration")

    def plot(
        self, *, ax: Ax | None = None, labels: Labels = None, ylim: Limits = None, **style: object
    ) -> Figure | Ax:
        """The mean risk and the two choices of mstop. Each fold is moved to meet the minimum."""
        marks = {f"minimum: {self.mstop}": self.mstop}
        marks[f"one standard error: {self.mstop_1se}"] = self.mstop_1se
        mean = self.to_frame()["risk"]
        with np.errstate(invalid="ignore"):
            folds = self._excess() + mean.loc[self.mstop]
        return charts.criterion(
            mean, "out-of-bag risk", marks, folds, ax, Look.of(labels, ylim, style)
        )

    def _lines(self) -> list[str]:
        return [
            f"Out-of-bag risk in {len(self.risk)} folds, up to iteration {self.grid[-1]}",
            f"mstop = {self.mstop}; within one standard error: {self.mstop_1se}",
        ]

    def _excerpt(self) -> pd.DataFrame:
        return self.to_frame().loc[sorted({*self.grid[[0, -1]], self.mstop_1se, self.mstop})]


def _mean(risk: Array, shares: Array) -> Array:
    return np.average(risk[shares > 0], axis=0, weights=shares[shares > 0])


def least(risk: Array, shares: Array) -> int:
    """The first position of the least mean risk."""
    return int(np.nan_to_num(_mean(risk, shares), nan=np.inf, posinf=np.inf).argmin())


def near_the_end(best: int, end: int, first: int = 0) -> bool:
    """Whether a minimum lies in the last tenth, where it may be noise and not the turn."""
    return best - first >= 0.9 * (end - first)


def is_falling(values: Array, best: int, end: int, first: int = 0) -> bool:
    """Whether a criterion is least near the end, and has not levelled off there."""
    with np.errstate(invalid="ignore"):
        falls = values[[0, (len(values) - 1) // 2]] - np.nanmin(values)
    at_rest = len(values) > 10 and np.isfinite(falls[0]) and falls[1] < 1e-8 * falls[0]
    return near_the_end(best, end, first) and not at_rest


def end_advice(was_extended: bool) -> str:
    """The advice for a minimum at the end of the grid."""
    return f"{'Give extend a higher limit' if was_extended else 'Use extend=True'}, or raise nu."


def scores(risk: Array, family: Family) -> Array:
    """A mask of the folds whose risks say anything. A loss on pairs is flat without a pair."""
    with np.errstate(invalid="ignore"):
        flat = (np.ptp(risk, axis=1) < 1e-12) & family.on_pairs & (risk.shape[1] > 1)
    return np.isfinite(risk).any(axis=1) & ~flat


def fold_risk(
    problem: Problem, count: int, resumable: bool, job: tuple[Split, Estimate | None]
) -> tuple[Array, Estimate | None]:
    """The out-of-bag risk where a fold stands, and after each of `count` further steps."""
    split, start = job
    fold, held_out = split.problems(problem)
    if not resumable:
        return held_out_risk(fold, count, held_out), None
    fit, risk, _ = boost(fold, count, start, held_out=held_out)
    return risk, fit.path.end


def cvrisk(
    problem: Problem, splits: list[Split], grouped: bool, grid: Array, cap: int,
    at: At[Tuned], workers: Workers, able: Able,
) -> CVRisk[Tuned]:  # fmt: skip
    """The risks on the grid, which is doubled up to `cap` while the risk is still falling."""
    require_held_out_rows(problem, splits)
    problem = problem.for_refits()
    end = int(grid[-1])
    may_extend = cap > end

    def run(count: int, starts: Starts) -> tuple[Array, Starts]:
        task = partial(fold_risk, problem, count, may_extend)
        jobs = list(zip(splits, starts, strict=True))
        risks, starts = zip(*workers.map(task, jobs, count, "cvrisk"), strict=True)
        return np.array(risks), starts

    def falls() -> bool:
        own = risk[:, grid]
        return is_falling(_mean(own, shares), grid[least(own, shares)], end, grid[0])

    risk, starts = run(end, [None] * len(splits))
    shares = fold_shares(splits, problem.weights, grouped) * able(risk, problem.family)
    if not shares.any():
        raise Unavailable(f"No fold can score the model. {unscorable(problem.family)}")
    spacing = int(grid[-1] - grid[-2]) if len(grid) > 1 else 1
    while end + spacing <= cap and falls():
        count = min(max(end, 10 * spacing), cap - end) // spacing * spacing
        further, starts = run(count, starts)
        risk = np.hstack([risk, further[:, 1:]])
        grid = np.append(grid, np.arange(end + spacing, end + count + 1, spacing))
        end += count
    warning = ""
    if end and (risk == risk[:, :1]).all():
        warning = (
            "The out-of-bag risk is the same at every iteration, and says nothing about mstop."
        )
    elif falls():
        best = grid[least(risk[:, grid], shares)]
        place = f"near the end of the grid, at iteration {best} of {end}"
        place = f"at the end of the grid, iteration {end}" if best == end else place
        warning = f"The risk is least {place}. {end_advice(may_extend)}"
    return CVRisk(risk[:, grid], grid, shares, at, warning)


def require_held_out_rows(problem: Problem, splits: list[Split]) -> None:
    for position, split in enumerate(splits):
        if not problem.weights @ split.scored:
            raise ValueError(
                f"Fold {position} holds out no row, so it has no out-of-bag risk. Held-out rows "
                "have the weight 0. Use k-fold, as large weights need, or fewer strata."
            )


def last_iteration(extend: int | None, end: int, conventions: Conventions) -> int:
    """The last iteration that tuning may go on to."""
    if extend is None:
        extend = conventions.extends_path
    if isinstance(extend, bool | np.bool_):
        return max(LONGEST, 10 * end) if extend else end
    return whole_number("extend", extend, end)


def scoring(risk: Array, family: Family) -> Array:
    """As `scores`, with a warning if a few folds cannot score, and an error if half cannot."""
    able = scores(risk, family)
    if unable := np.flatnonzero(~able).tolist():
        message = f"Fold {some(unable)} of {len(able)} cannot score the model. {unscorable(family)}"
        if 2 * len(unable) >= len(able):
            raise ValueError(f"{message} Use fewer folds, or strata=.")
        warn(f"{message} Such folds are left out. Use fewer folds, or strata=.")
    return able


def unscorable(family: Family) -> str:
    """The reason why some rows cannot score a model of this family."""
    if family.on_pairs:
        return f"{family!r} needs several held-out rows, with both classes or with events."
    return "The held-out risk is not finite."


def checked_grid(grid: object, mstop: int) -> Array:
    if grid is None:
        return np.arange(mstop + 1)
    if (asked := np.asarray(grid)).ndim != 1 or not asked.size:
        raise ValueError("grid must be a sequence of iterations, such as range(0, 501, 10).")
    return np.unique([whole_number("Each iteration of grid", m) for m in asked.tolist()])
