"""The risk on rows that the fit does not see, followed step by step."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from gamboost.boosting.problem import Problem
from gamboost.fit.path import State, Step
from gamboost.linalg.design import Design
from gamboost.linalg.native import Array

UNINFORMATIVE = (
    "The {} risk is the same at every iteration, and says nothing about mstop. A loss on pairs "
    "needs several held-out rows, with both classes or with events."
)
_MOST_ROWS = 2 * 10**7  # summed over the designs that are kept


class HeldOut:
    """`problem` holds the rows, and its weights say how much each of them counts."""

    def __init__(self, problem: Problem, state: State) -> None:
        self._terms, self._rows = problem.terms, problem.rows_for(problem.weights)
        self._objective = problem.objective(problem.weights, self._rows)
        self._f = problem.predictor(state.offset, state.totals, self._rows)
        self._designs: dict[int, Design] = {}
        self._total = float(problem.weights.sum())

    @classmethod
    def out_of_bag(cls, problem: Problem, fold: Array, state: State) -> "HeldOut":
        return cls(replace(problem, weights=np.where(fold == 0, problem.weights, 0)), state)

    def risk(self, nuisance: Array) -> float:
        """Per unit of weight."""
        return self._objective.at((self._f,), nuisance).risk / self._total

    def follow(self, step: Step) -> float:
        design = self._designs.get(step.term)
        if design is None:
            design = self._terms.design(step.term, self._rows)
            if len(self._designs) * len(self._f) < _MOST_ROWS:
                self._designs[step.term] = design
        design.add(step.coef, self._f)
        return self.risk(step.nuisance)


class EarlyStopping:
    def __init__(self, held_out: HeldOut, nuisance: Array, patience: int) -> None:
        self._held_out, self._patience = held_out, patience
        self._least, self.best = held_out.risk(nuisance), 0
        self.has_changed = False

    def watch(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Pass steps on, until `patience` of them in a row have not lowered the risk."""
        for m, step in enumerate(steps, 1):
            yield step
            risk = self._held_out.follow(step)
            self.has_changed |= risk != self._least
            if risk < self._least:
                self._least, self.best = risk, m
            elif m - self.best >= self._patience:
                return
