"""Where a term cannot read a new row, its average effect may stand in."""

from dataclasses import dataclass

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.centring import Mean, mean_of
from gamboost.effects.training_summary import TrainingSummary
from gamboost.fit.fit import Structure
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import Indicators
from gamboost.learners.learner import OnRows, Update


@dataclass(frozen=True, eq=False)
class StandIns:
    """For gaps of which a term saw none, under missing="keep", and if asked for `unseen` levels."""

    support: TrainingSummary
    unseen: bool = False

    def may_serve(self, structure: Structure) -> bool:
        return not structure.on_grid and (self.unseen or structure.scope.gaps is not None)

    def needed(self, basis: Basis, frame: Frame) -> Array:
        """For which rows."""
        scope = frame.scope
        wholes = [(x,) for x in basis.variables] if basis.kind == "tree" else [basis.variables]
        rows = frame.gaps(x for whole in wholes if not scope.saw_gaps(whole) for x in whole)
        for leaf in basis.encoder.leaves() if self.unseen else ():
            if isinstance(leaf, Indicators):
                known = frame.known([leaf.variable])
                if known.size:
                    rows[known] |= frame.take(known).codes(leaf.variable, leaf.levels, True) < 0
        return rows

    def mean(self, structure: Structure, term: int) -> Mean:
        if len(structure.predictors) > 1:
            k = structure.parameter_of(term)
            structure, term = structure.of(k), term - structure.predictors[k].terms.start
        return mean_of(structure, term, self.support)

    def design(self, structure: Structure, term: int, frame: Frame) -> OnRows:
        basis = structure.terms[term]
        if not (needed := self.needed(basis, frame)).any():
            return basis.on(frame)
        own = None if needed.all() else basis.on(frame.take(np.flatnonzero(~needed)))
        return _Averaging(own, needed, self.mean(structure, term), len(structure.classes) or 1)


@dataclass(frozen=True, eq=False)
class _Averaging:
    own: OnRows | None  # on the rows that need no stand-in
    needed: Array
    mean: Mean
    classes: int

    def __len__(self) -> int:
        return self.classes * len(self.needed)

    def take(self, rows: Array) -> "_Averaging":
        needed, places = self.needed[rows], np.cumsum(~self.needed)[rows] - 1
        own = None if self.own is None or needed.all() else self.own.take(places[~needed])
        return _Averaging(own, needed, self.mean, self.classes)

    def dot(self, update: Update) -> Array:
        values = np.repeat(self.mean(update)[:, None], len(self.needed), axis=1)
        if self.own is not None:
            values[:, ~self.needed] = self.own.dot(update).reshape(self.classes, -1)
        return values.ravel()

    def add(self, update: Update, out: Array) -> None:
        out += self.dot(update)
