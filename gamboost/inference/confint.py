"""Bootstrap bands, with the stopping iteration chosen anew in each sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gamboost.boosting.boost import boost
from gamboost.boosting.problem import Problem
from gamboost.effects import coefficients
from gamboost.effects.partial import Effect
from gamboost.effects.support import Support
from gamboost.errors import number, whole_number
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.fit.terms import LinearTerms
from gamboost.linalg.native import Array
from gamboost.plotting import charts
from gamboost.plotting.effects import draw
from gamboost.resampling.cvrisk import fold_risk, least
from gamboost.resampling.parallel import Workers
from gamboost.resampling.schemes import Units, generator
from gamboost.results import Result

_CAVEAT = "Boosted estimates are shrunken and selected: these are not classical intervals."

Refit = Callable[
    [], list[Estimate]
]  # the long work, which starts once the request has been checked


@dataclass(frozen=True)
class Bootstrap:
    level: float
    count: int
    inner: int

    @classmethod
    def of(cls, level: Any, count: Any, inner: Any) -> "Bootstrap":
        level = number("level", level, 0, 1)
        return cls(level, whole_number("B", count, 2), whole_number("B_mstop", inner))

    def estimates(
        self, problem: Problem, mstop: int, groups: Array | None, seed: Any, workers: Workers
    ) -> list[Estimate]:
        task = partial(_refit, problem.for_refits(), mstop, self.inner, groups)
        seeds = generator(seed).integers(2**63, size=self.count).tolist()
        return workers.map(task, seeds, mstop * (1 + self.inner), "confint")

    def ends(self, draws: Sequence[Any]) -> dict[str, Array]:
        lower, upper = np.quantile(draws, [(1 - self.level) / 2, (1 + self.level) / 2], axis=0)
        return {"lower": lower, "upper": upper}

    def lines(self) -> list[str]:
        return [
            f"Pointwise {self.level:.4g} intervals from {self.count} bootstrap samples",
            _CAVEAT,
        ]


def _refit(problem: Problem, mstop: int, inner: int, groups: Array | None, seed: int) -> Estimate:
    rng = generator(seed)
    problem = problem.reweighted(Units.of(problem.weights, groups=groups).bootstrap(rng))
    units = Units.of(problem.weights, groups=groups)
    folds = (units.bootstrap(rng) for _ in range(inner))
    # With few groups a draw may hold nothing out, and then says nothing about mstop.
    scored = (fold for fold in folds if problem.out_of_bag(fold).weights.any())
    risks = [fold_risk(problem, mstop, False, (fold, None))[0] for fold in scored]
    return boost(problem, least(np.array(risks)) if risks else mstop).fit.path.end


@dataclass(frozen=True, eq=False, repr=False)
class Bands(Result):
    """For partial effects."""

    _effects: list[Effect]
    _support: Support
    _bootstrap: Bootstrap

    def to_frame(self) -> pd.DataFrame:
        """Indexed by term: its variables, then `effect`, `lower` and `upper`."""
        tables = [effect.to_frame() for effect in self._effects]
        table = pd.concat(tables, keys=[e.title for e in self._effects], names=["term", None])
        last = ["effect", "lower", "upper"]
        return table.droplevel(1)[[*table.columns.drop(last), *last]]

    def plot(self, *, ax: Any = None) -> Any:
        """The model's effects inside their bands."""
        panels = [panel for effect in self._effects for panel in effect.panels(self._support)]
        return draw(panels, self._effects[0].structure.scale("effect"), ax)

    def _lines(self) -> list[str]:
        return self._bootstrap.lines()


def bands(effects: list[Effect], support: Support, refit: Refit, bootstrap: Bootstrap) -> Bands:
    if not effects:
        raise ValueError("There is no effect to put a band around. Name a term in which=.")
    estimates, banded = refit(), []
    for effect in effects:
        evaluate = effect.evaluator()
        ends = bootstrap.ends([evaluate(estimate.totals) for estimate in estimates])
        banded.append(replace(effect, values=effect.values | ends))
    return Bands(banded, support, bootstrap)


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Result):
    """For glmboost's coefficients. The intercept includes the offset."""

    _table: pd.DataFrame
    _scale: str
    _bootstrap: Bootstrap

    def to_frame(self) -> pd.DataFrame:
        """Indexed by term: `estimate`, `lower` and `upper`."""
        return self._table.copy()

    def plot(self, *, ax: Any = None) -> Any:
        """The coefficients other than the intercept, up to the 30 largest."""
        table = self._table
        if len(table) > 1:
            table = table.drop(coefficients.INTERCEPT, errors="ignore")
        largest = table["estimate"].abs().rank(ascending=False, method="first") <= charts.MOST_BARS
        return charts.intervals(table[largest], self._scale, ax)

    def _lines(self) -> list[str]:
        return self._bootstrap.lines()


def intervals(
    fit: Fit, columns: LinearTerms, asked: list[int] | None, refit: Refit, bootstrap: Bootstrap
) -> Intervals:
    terms = coefficients.default_columns(columns, fit.totals, True) if asked is None else asked

    def reported(estimate: Estimate) -> list[float]:
        values = {term: total[0] for term, total in estimate.totals.items()}
        intercept = coefficients.constant(columns, values) + estimate.offsets[0]
        return [intercept if t == columns.intercept else values.get(t, 0.0) for t in terms]

    table = {"estimate": reported(fit.path.end)} | bootstrap.ends(list(map(reported, refit())))
    index = pd.Index([columns.labels[term] for term in terms], name="term")
    return Intervals(pd.DataFrame(table, index), fit.structure.scale("coefficient"), bootstrap)
