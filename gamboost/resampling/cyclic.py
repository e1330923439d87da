"""The out-of-bag risk of a cyclic model, over a grid with an mstop for each parameter."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.errors import one_of, whole_number
from gamboost.fit.path import Path, cycle
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.resampling import cvrisk
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split, fold_shares
from gamboost.results import At, Ax, Figure, Tuned

Grid: TypeAlias = ArrayLike | Iterable[Mapping[str, int]] | Mapping[str, ArrayLike]
_MOST_ENTRIES = 10_000
_ROUNDS = 25  # that are scored at a time, where all predictors share their mstop


class CyclicRisk(cvrisk.CVRisk[Tuned]):
    """From `cvrisk` of a cyclic model. `grid` has a row per entry, and a column per parameter."""

    _parameters: list[str]

    @property
    def mstop(self) -> dict[str, int]:  # type: ignore[override]
        """The first entry with the least mean risk."""
        return self._entry(cvrisk.least(self.risk, self._shares))

    @property
    def mstop_1se(self) -> dict[str, int]:  # type: ignore[override]
        """Of the entries within one standard error of the minimum, that with the fewest steps."""
        return self._entry(np.where(self._within_one_error(), self.grid.sum(1), np.inf).argmin())

    def _entry(self, position: int | np.integer) -> dict[str, int]:
        return dict(zip(self._parameters, self.grid[position].tolist(), strict=True))

    def _index(self) -> pd.Index:
        return pd.MultiIndex.from_arrays(list(self.grid.T), names=self._parameters)

    def plot(
        self, *, ax: Ax | None = None, labels: Labels = None, ylim: Limits = None, **style: object
    ) -> Figure | Ax:
        """For each parameter, the least mean risk at each of its mstops."""
        risk = self.to_frame()["risk"]
        curves = {name: risk.groupby(level=name).min() for name in self._parameters}
        return charts.profiles(curves, "out-of-bag risk", ax, Look.of(labels, ylim, style))

    def _lines(self) -> list[str]:
        return [
            f"Out-of-bag risk in {len(self.risk)} folds, at {len(self.grid)} sets of mstops",
            f"mstop = {self.mstop}; within one standard error: {self.mstop_1se}",
        ]

    def _excerpt(self) -> pd.DataFrame:
        return self.to_frame().sort_values("risk", kind="stable").head(5)


def checked_mstops(asked: object, current: Mapping[str, int]) -> list[int]:
    """An mstop per parameter, from one number or a mapping. One that is left out stays."""
    each = asked if isinstance(asked, Mapping) else dict.fromkeys(current, asked)
    named = {one_of("A parameter in mstop", name, current): m for name, m in each.items()}
    return [whole_number(f"The mstop of {name}", named.get(name, m)) for name, m in current.items()]


def checked_grid(grid: Grid | None, current: Mapping[str, int], together: bool) -> Array:
    """By default, predictors that are tuned `together` share their mstop."""
    if grid is None and together:
        grid = np.unique(np.linspace(0, max(current.values()), _ROUNDS + 1).round()).tolist()
    if grid is None:  # denser at the start, where the risk changes fastest
        shares = np.linspace(0, 1, {2: 10, 3: 6, 4: 4, 5: 3}.get(len(current), 2)) ** 2
        grid = {name: np.unique(np.round(shares * m)) for name, m in current.items()}
    entries: Sequence[object]
    if isinstance(grid, pd.DataFrame):
        entries = grid.to_dict("records")
    elif isinstance(grid, Mapping):
        axes = [np.ravel(axis).tolist() for axis in grid.values()]
        _check_size(np.prod(list(map(len, axes)), dtype=float))
        entries = [dict(zip(grid, entry, strict=True)) for entry in product(*axes)]
    else:
        entries = list(grid) if isinstance(grid, Iterable) else []
    _check_size(len(entries))
    # A row of numbers is in the order of the parameters, as in a result's `grid`.
    named = (dict(zip(current, x, strict=False)) if _is_row(x, current) else x for x in entries)  # type: ignore[call-overload]
    return np.array([checked_mstops(entry, current) for entry in named])


def _is_row(entry: object, current: Mapping[str, int]) -> bool:
    return isinstance(entry, np.ndarray | list | tuple) and len(entry) == len(current)


def _check_size(size: float) -> None:
    if not 0 < size <= _MOST_ENTRIES:
        raise ValueError(
            f"grid must have 1 to {_MOST_ENTRIES} entries, not {size:g}. Give a list such as "
            '[{"mu": 50, "sigma": 20}, ...], or values to combine: {"mu": [...], "sigma": [...]}.'
        )


def cyclic_risk(
    problem: Problem, splits: list[Split], grouped: bool, grid: Array, cap: int,
    at: At[Tuned], workers: Workers, able: cvrisk.Able,
) -> CyclicRisk[Tuned]:  # fmt: skip
    cvrisk.require_held_out_rows(problem, splits)
    problem = problem.for_refits()
    may_extend = cap > grid.max()
    warning = ""

    def run(entries: Array) -> Array:
        steps = int(entries.sum() / len(entries) ** 0.5)
        return np.array(workers.map(partial(_fold_risk, problem, entries), splits, steps, "cvrisk"))

    names = problem.structure.parameters
    risk = run(grid)
    shares = fold_shares(splits, problem.weights, grouped) * able(risk, problem.family)
    while open_ends := _open_ends(grid, cvrisk.least(risk, shares)):
        if not may_extend or not (extensible := [k for k in open_ends if grid[:, k].max() < cap]):
            ends = " and ".join(f"{names[k]} = {grid[:, k].max()}" for k in open_ends)
            warning = (
                f"The risk is least at the end of the grid, {ends}. {cvrisk.end_advice(may_extend)}"
            )
            break
        further = _beyond(grid, extensible[0], cap)
        grid, risk = np.vstack([grid, further]), np.hstack([risk, run(further)])
    return CyclicRisk(risk, grid, shares, at, warning, names)


def _open_ends(grid: Array, best: int) -> list[int]:
    """The parameters that the grid varies, and whose best mstop is near its largest."""
    ranges = zip(grid[best], grid.max(axis=0), grid.min(axis=0), strict=True)
    return [k for k, x in enumerate(ranges) if x[1] > x[2] and cvrisk.near_the_end(*x)]


def _beyond(grid: Array, k: int, cap: int) -> Array:
    """The entries at parameter k's largest mstop again, with up to twice that."""
    end = grid[:, k].max()
    if not np.ptp(grid, axis=1).any():  # all share one
        ends = np.unique(np.ceil(np.linspace(end, min(2 * end, cap), _ROUNDS + 1)).astype(int))
        return np.tile(ends[1:, None], grid.shape[1])
    edge = grid[grid[:, k] == end]
    ends = np.unique(np.minimum([(3 * end + 1) // 2, 2 * end], cap))
    further = np.tile(edge, (len(ends), 1))
    further[:, k] = np.repeat(ends, len(edge))
    return further


def _fold_risk(problem: Problem, grid: Array, split: Split) -> Array:
    """One fold's risk at each entry, in an order in which each reuses the most earlier steps."""
    fold, held_out = split.problems(problem)
    order = sorted(range(len(grid)), key=lambda j: bytes(cycle(grid[j].tolist())), reverse=True)
    path = Path(fold.start(), np.nan, ())
    along = np.zeros(0)
    risks = np.empty(len(grid))
    for j in order:
        count, shared = int(grid[j].sum()), path.shared_with(grid[j])
        if shared < count or not len(along):
            run = boost(fold.until(grid[j]), count - shared, path.at(shared), held_out=held_out)
            path = Path(path.start, np.nan, path.steps[:shared] + run.fit.path.steps)
            along = np.append(along[:shared], run.held_out_risk)
        risks[j] = along[count]
    return risks
