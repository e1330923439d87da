"""A term's average effect: its weighted mean over the training rows.

It centres an effect, and it is the term's value on a new row that the term cannot read.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.prepared_terms import PreparedTerm, prepared
from gamboost.effects.training_summary import TrainingSummary
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis
from gamboost.learners.learner import OnRows, Update
from gamboost.linalg.design import Design
from gamboost.trees.features import Features
from gamboost.trees.forest import Forest

_BLOCK = 2**15  # rows whose design is held at a time
_FEW_TREES = 20  # which are not worth packing


@dataclass(frozen=True, eq=False)
class Mean:
    """From a term's total to its average effect for each class, by the training rows or a file."""

    structure: Structure
    term: int
    summary: TrainingSummary

    @cached_property
    def _design(self) -> OnRows | None:
        frame = self.summary.frame
        return None if frame is None else self.structure.terms[self.term].on(frame)

    @property
    def _shares(self) -> Array:
        return self.summary.weight_shares

    @cached_property
    def columns(self) -> Array:
        """The mean of each column, with a column for each class. Of trees, that of each one."""
        if isinstance(self._design, Design):
            return column_means(self._design, self._shares)
        if (means := self.summary.means.get(self.structure.key(self.term))) is None:
            raise ValueError("The file holds no mean of this effect. Load it with data=.")
        return means

    def __call__(self, total: Update) -> Array:
        if self._design is not None:
            shares = self._shares
            return self._design.dot(total).reshape(-1, len(shares)) @ shares
        if not (total.trees if isinstance(total, Forest) else total.any()):
            return np.zeros(self.structure.outputs)
        # A model without its rows can only be shortened, so these are the first of its saved trees.
        if isinstance(total, Forest):
            return self.columns[: len(total.trees)].sum(axis=0)
        return total @ self.columns


def all_means(fit: Fit, summary: TrainingSummary) -> Iterator[tuple[str, Array]]:
    """What a file keeps in place of the rows: the mean of each column, or of each tree."""
    assert summary.frame is not None
    for term, total in fit.totals.items():
        mean = Mean(fit.structure, term, summary)
        if isinstance(total, Forest):
            means = np.array([mean(Forest((tree,))) for tree in total])
        else:
            means = mean.columns
        yield fit.structure.key(term), means


def column_means(design: Design, shares: Array) -> Array:
    """The means of a design's columns: a row for each of those, and a column for each class."""
    each = np.kron(np.eye(len(design) // len(shares)), shares)
    return np.column_stack([design.crossprod(own) for own in each])


@dataclass(frozen=True, eq=False)
class AverageEffects:
    """The rule for the rows that get a term's average effect.

    Under missing="keep", they lack a value that no training row lacked. With `unseen`, they may
    also have a level that no training row had.
    """

    summary: TrainingSummary
    unseen: bool = False

    def may_apply(self, structure: Structure) -> bool:
        return not structure.on_grid and (self.unseen or structure.scope.gaps is not None)

    def on_rows(
        self, structure: Structure, term: int, frame: Frame, missing: Array
    ) -> "TermOnRows":
        """One term on a frame. It gives NaN in the rows of the mask `missing`."""
        own, mean = prepared(structure, term), None
        averaged = np.zeros(frame.size, bool)
        may_lack = not frame.is_complete or (self.unseen and own.factors)
        if may_lack and self.may_apply(structure) and own.basis.kind != "random":  # whose is 0
            averaged[~missing] = self._unreadable(own, frame_without(frame, missing))
            mean = self._mean(structure, term) if np.count_nonzero(averaged) else None
        return TermOnRows(own, frame, missing, averaged, mean)

    def design(self, structure: Structure, term: int, frame: Frame) -> OnRows:
        """A design for use at every step. It is the term's own unless some row is averaged."""
        own = self.on_rows(structure, term, frame, np.zeros(len(frame), bool))
        return replace(own, for_steps=True) if own.mean else own.basis.on(frame)

    def _unreadable(self, term: PreparedTerm, frame: Frame) -> Array:
        """A mask of the rows that get the average effect."""
        rows = frame.missing_rows(term.never_missing)
        for leaf in term.factors if self.unseen and len(frame) else ():
            if frame.is_complete:
                rows |= leaf.codes(frame, lenient=True) < 0
            elif (known := frame.known([leaf.variable])).size:
                rows[known] |= leaf.codes(frame.take(known), lenient=True) < 0
        return rows

    def _mean(self, structure: Structure, term: int) -> Mean:
        if len(structure.predictors) == 1:
            return Mean(structure, term, self.summary)
        k = structure.parameter_of(term)
        return Mean(structure.of(k), term - structure.predictors[k].terms.start, self.summary)


@dataclass(eq=False)  # not frozen, which would cost a short prediction a tenth of its time
class TermOnRows:
    """A term on new rows, of which some give NaN and some the average effect."""

    term: PreparedTerm
    frame: Frame
    missing: Array  # a mask of the rows that give NaN
    averaged: Array  # a mask of those that get the `mean`
    mean: Mean | None
    for_steps: bool = False  # whether it meets many updates, each once, and so keeps its design

    @property
    def basis(self) -> Basis:
        return self.term.basis

    def __len__(self) -> int:
        return self.term.outputs * len(self.frame)

    def take(self, rows: Array) -> "TermOnRows":
        return TermOnRows(
            self.term, self.frame.take(rows), self.missing[rows], self.averaged[rows], self.mean,
            self.for_steps,
        )  # fmt: skip

    @cached_property
    def design(self) -> OnRows:
        """The term's own design on the rows that are neither missing nor averaged."""
        return self.basis.on(frame_without(self.frame, self.missing | self.averaged))

    def dot(self, update: Update) -> Array:
        self.add(update, out := np.zeros(len(self)))
        return out

    def add(self, update: Update, out: Array) -> None:
        out, frame = out.reshape(self.term.outputs, -1), self.frame
        if self.for_steps or not frame.size or not (polynomials := self.term.polynomials(update)):
            self.add_each([update], out[None])
        elif frame.is_complete and not self.mean:
            polynomials.add(frame, out)
        else:
            are_special = self.missing | self.averaged | frame.missing_rows(self.basis.variables)
            if (rows := np.flatnonzero(~are_special)).size:
                polynomials.add(frame.take(rows), part := out.take(rows, axis=1))
                out[:, rows] = part
            if (rows := np.flatnonzero(are_special)).size:
                self.take(rows).add_each([update], (part := out.take(rows, axis=1))[None])
                out[:, rows] = part

    def add_each(self, updates: Sequence[Update], out: Array) -> None:
        """Add the effect of each of a term's first updates to `out`: updates × classes × rows."""
        if np.count_nonzero(self.missing):
            out[:, :, self.missing] = np.nan
        if self.mean and self.averaged.any():
            # By differences of totals, since a file holds only the means of a term's first trees.
            each = [self.term.mean(self.mean.summary, x, self.mean) for x in accumulate(updates)]
            means = np.reshape(each, out.shape[:2])
            out[:, :, self.averaged] += np.diff(means, axis=0, prepend=0)[:, :, None]
        for rows, design in self.blocks():
            for values, update in zip(out, updates, strict=True):
                values[:, rows] += self._effect(design, update)

    def _effect(self, design: OnRows, update: Update) -> Array:
        """As classes × rows."""
        if isinstance(update, Forest) and len(update.trees) > _FEW_TREES:
            assert isinstance(design, Features)
            out = np.zeros((design.outputs, design.x.shape[1]))
            self.term.packed(update).add(design, out)
            return out
        return design.dot(update).reshape(self.term.outputs, -1)

    def blocks(self) -> Iterator[tuple[Array | slice, OnRows]]:
        """The rows that are neither missing nor averaged, some at a time, with their design."""
        others = self.missing | self.averaged if self.mean else self.missing
        count = len(others) - np.count_nonzero(others)
        rows = None if count == len(others) else np.flatnonzero(~others)  # slices copy nothing
        if count > _BLOCK and not (self.for_steps or self.term.is_whole):
            for block in (slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)):
                own = block if rows is None else rows[block]
                yield own, self.basis.on(self.frame.take(own))
        elif count:
            yield slice(None) if rows is None else rows, self.design


def frame_without(frame: Frame, mask: Array) -> Frame:
    """The rows outside a mask."""
    return frame.take(np.flatnonzero(~mask)) if np.count_nonzero(mask) else frame
