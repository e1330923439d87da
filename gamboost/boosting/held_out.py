"""Rows that take each step, and have no say in it."""

from dataclasses import replace
from functools import lru_cache

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import marginal_loss
from gamboost.families.base import Family
from gamboost.families.loss import Loss
from gamboost.fit.path import Estimate, Step

_MOST_HELD_OUT = 2 * 10**7  # rows, summed over the designs that are kept


class _HeldOutLoss(Loss):
    def evaluate(self) -> float:
        return float(self.w @ self.family.held_out_loss(self.y, self.table))


class HeldOutRows:
    """Their risks are per unit of weight."""

    def __init__(self, rows: Problem, start: Estimate, plain: bool) -> None:
        self.designs, self.loss = rows.designs, rows.bind(plain)
        if type(rows.family).held_out_loss is not Family.held_out_loss:
            self.loss = _HeldOutLoss(rows.family, rows.y, rows.weights)
        self._f = rows.predictors(start)
        self._design = lru_cache(_MOST_HELD_OUT // len(self._f[0]))(rows.designs.__getitem__)
        # Only a likelihood can be compared across nuisance values. Huber's falls with its own.
        self.fixed_nuisance = None
        if start.nuisance.size and not rows.family.is_likelihood:
            self.fixed_nuisance = rows.placed(self.loss, replace(start, totals={})).nuisance
        self.first_risk = self._risk(start.nuisance)

    def risk_after(self, step: Step) -> float:
        self._design(step.term).add(step.update, self._f[step.parameter])
        return self._risk(step.nuisance)

    def _risk(self, nuisance: Array) -> float:
        fixed = self.fixed_nuisance
        self.loss = self.loss.at(self._f, nuisance if fixed is None else fixed)
        return self.loss.risk / self.loss.total_weight


class HeldOutGroups:
    """Beside random effects, the risk is the marginal one: every group counts as a new one."""

    fixed_nuisance = None

    def __init__(self, rows: Problem, start: Estimate, plain: bool) -> None:
        self.designs, self.loss = rows.designs, marginal_loss(rows, start, plain)
        self._design = lru_cache(_MOST_HELD_OUT // len(rows.y))(rows.designs.__getitem__)
        self._variances = start.variances
        self.first_risk = self.loss.risk / self.loss.total_weight

    def risk_after(self, step: Step) -> float:
        loss = self.loss.moved(step.parameter, 1.0, self._design(step.term).dot(step.update))
        if step.variances is self._variances:
            self.loss = loss.with_best_nuisance()
        else:
            self.loss, self._variances = loss.under(step.variances, step.nuisance), step.variances
        return self.loss.risk / self.loss.total_weight


def held_out_rows(rows: Problem, start: Estimate, plain: bool) -> HeldOutRows | HeldOutGroups:
    return (HeldOutGroups if rows.structure.random_terms else HeldOutRows)(rows, start, plain)
