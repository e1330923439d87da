"""Rows that take each step, and have no say in it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.batches import Batch
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import marginal_loss
from gamboost.engine.drivers.compiled_steps import HeldOutRisk
from gamboost.engine.search.candidates import Candidates
from gamboost.engine.search.pack import Pack
from gamboost.families.base import Family
from gamboost.families.loss import Loss
from gamboost.families.rowwise import KernelLoss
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
        self._joined = np.concatenate(rows.predictors(start))  # as kernels take the predictors
        self._f = tuple(self._joined.reshape(len(start.offsets), -1))
        self._all_classes = rows.is_symmetric
        self._packs: tuple[Sequence[Candidates], tuple[Pack, ...]] = (), ()
        self._design = lru_cache(_MOST_HELD_OUT // len(self._f[0]))(rows.designs.__getitem__)
        # Only a likelihood can be compared across nuisance values. Huber's falls with its own.
        self.fixed_nuisance = None
        if start.nuisance.size and not rows.family.is_likelihood:
            self.fixed_nuisance = rows.placed(self.loss, replace(start, totals={})).nuisance
        self.first_risk = self._risk(start.nuisance)

    def risk_after(self, step: Step) -> float:
        self._design(step.term).add(step.update, self._f[step.parameter])
        return self._risk(step.nuisance)

    def risks_after(self, batch: Batch) -> Array:
        """Of a compiled loss, on rows of the table that the steps were taken on."""
        if self._packs[0] is not batch.candidates:
            packs = tuple(x.pack_on(self.designs) for x in batch.candidates)
            self._packs = batch.candidates, packs
        return self._compiled.risks(batch.record, self._packs[1])

    @cached_property
    def _compiled(self) -> HeldOutRisk:
        assert isinstance(self.loss, KernelLoss)
        keeps_nuisance = self.fixed_nuisance is not None
        return HeldOutRisk(self.loss, self._joined, self._all_classes, keeps_nuisance)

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
