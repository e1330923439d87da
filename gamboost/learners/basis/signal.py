"""The columns of a functional covariate, and those of its coefficient function."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.expression import Name
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import Beside, Composite, Encoder, Leaf, Numbers
from gamboost.linalg.splines import Spline
from gamboost.linalg.storage import SparseRows


class Signal(Leaf, concept="signal"):
    """A constant, and each curve's integrals with the B-splines: less `means`, over `scale`."""

    points: Array  # in the order of the matrix's columns
    spline: Spline
    means: Array
    scale: float = 1.0
    axis: str = "s"  # what tables and plots call the points
    source: str = ""  # the entry of `objects` that they came from, if any

    @cached_property
    def weighted_splines(self) -> Array:
        splines = self.spline.rows(self.points).to_sparse().toarray()
        return splines * _integration_weights(self.points, self.spline)[:, None]

    def integrals(self, frame: Frame) -> Array:
        return Numbers(self.variable, len(self.points)).matrix(frame) @ self.weighted_splines

    def rows(self, frame: Frame) -> SparseRows:
        standardised = (self.integrals(frame) - self.means) / self.scale
        return SparseRows.dense(np.column_stack([np.ones(len(standardised)), standardised]))


def _integration_weights(points: Array, spline: Spline) -> Array:
    """Each point's cell, which reaches halfway to its neighbours.

    An end's cell reaches as far outwards. The trapezoid rule would double the effect of lag 0.
    """
    rising = points[order := np.argsort(points)]
    if spline.cyclic:
        period = np.ptp(spline.breaks)
        widths = np.gradient(np.r_[rising[-1] - period, rising, rising[0] + period])[1:-1]
    else:
        widths = np.gradient(rising)
    return widths[np.argsort(order)]


class _Coefficient(Leaf):
    """What turns a signal's coefficients into β, at the variable's values."""

    signal: Signal

    def rows(self, frame: Frame) -> SparseRows:
        own = self.signal.spline.rows(frame.numbers(self.variable))
        return SparseRows(own.columns + 1, own.values / self.signal.scale, own.width + 1)


def signal_of(encoder: Encoder) -> Signal | None:
    """The one signal that is a factor of all columns, if there is one."""
    if isinstance(encoder, Signal):
        return encoder
    if isinstance(encoder, Beside) or not isinstance(encoder, Composite):
        return None
    if sum(isinstance(leaf, Signal) for leaf in encoder.leaves()) != 1:
        return None
    return next(filter(None, map(signal_of, encoder.parts)), None)


def named_points(bases: Iterable[Basis]) -> dict[str, object]:
    """The signals' points by their names in `objects`, so that a loaded model can be updated."""
    leaves = (leaf for basis in bases for leaf in basis.encoder.leaves())
    return {x.source: x.points for x in leaves if isinstance(x, Signal) and x.source}


def coefficient_basis(basis: Basis, axis: Name) -> Basis:
    """The basis that gives a term's coefficient function along `axis`, in place of its effect."""

    def exchanged(encoder: Encoder) -> Encoder:
        if isinstance(encoder, Composite):
            return replace(encoder, parts=tuple(map(exchanged, encoder.parts)))
        return _Coefficient(axis, encoder) if isinstance(encoder, Signal) else encoder

    return replace(basis, encoder=exchanged(basis.encoder))
