"""Consecutive steps, as a compiled driver records them."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.search.candidates import Candidates
from gamboost.families.base import NO_NUISANCE
from gamboost.fit.path import Step


class StepBatch(NamedTuple):
    parameters: Array
    chosen: Array  # positions among that parameter's candidates
    lengths: Array
    risks: Array
    moves: Array  # each step's ζ times its length, one after the other
    nuisances: Array  # a row per step
    converged: bool = True

    @classmethod
    def empty(cls, count: int, widest: int, nuisances: int = 0) -> "StepBatch":
        numbers = np.empty(count), np.empty(count), np.empty(count * widest)
        places = np.zeros(count, np.int64), np.empty(count, np.int64)
        return cls(*places, *numbers, np.empty((count, nuisances)))

    def first(self, count: int) -> "StepBatch":
        return self._replace(chosen=self.chosen[:count])

    def steps(self, each: Sequence[Candidates]) -> Iterator[Step]:
        nuisances = self.nuisances if self.nuisances.size else repeat(NO_NUISANCE)
        numbers = (x.tolist() for x in (self.parameters, self.chosen, self.lengths, self.risks))
        end = 0
        for k, j, length, risk, nuisance in zip(*numbers, nuisances, strict=False):
            start, end = end, end + each[k].sizes[j]
            update = each[k].coefficients(j, self.moves[start:end])
            yield Step(k, each[k].terms[j], update, length, risk, nuisance, self.converged)
