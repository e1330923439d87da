"""A term at given coefficients, multiplied out, so that new rows need no design."""

from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import (
    Beside,
    BSplines,
    ByLevel,
    Centred,
    Combination,
    Encoder,
    Filled,
    Indicators,
    Intercept,
    IsMissing,
    Leaf,
    Numbers,
    Product,
    WithMissing,
)
from gamboost.linalg.pieces import POWERS, Margin, Piece, Pieces

_BLOCK = 2**15  # rows whose inputs are laid side by side at a time


class _Summand(NamedTuple):
    """A product of margins. Its arrays have an axis for each: by level, by B-spline, or of one."""

    leaves: tuple[Leaf, ...]  # that give each margin its values
    margins: tuple[Margin, ...]
    columns: Array  # of the design, to which each product belongs
    weights: Array  # with which it enters that column

    def times(self, other: "_Summand", width: int) -> "_Summand":
        columns = np.add.outer(self.columns * width, other.columns)
        weights = np.multiply.outer(self.weights, other.weights)
        return _Summand(self.leaves + other.leaves, self.margins + other.margins, columns, weights)


_Product: TypeAlias = tuple[tuple[Leaf, ...], tuple[Margin, ...], Array]  # with its coefficients


class _NoPolynomial(Exception):
    pass


class Polynomials:
    """A term's effect on rows in which none of its variables is missing."""

    def __init__(self, encoder: Encoder, stored: Array) -> None:
        """`stored` has a row for each of the encoder's columns, and a column for each class."""
        summands, width = _summands(encoder)
        if width != len(stored):
            raise ValueError("The coefficients do not match the design.")
        self.pieces: list[Piece] = []
        self.inputs: list[Leaf] = []  # for each margin of each piece
        each = [(x.leaves, x.margins, stored[x.columns] * x.weights[..., None]) for x in summands]
        for leaves, margins, coef in _with_fewer_constants(each):
            are_splines = [isinstance(leaf, BSplines) for leaf in leaves]
            if sum(are_splines) > 2:
                raise _NoPolynomial
            order = sorted(range(len(leaves)), key=are_splines.__getitem__)
            self.pieces.append(Piece.of([margins[j] for j in order], coef.transpose(*order, -1)))
            self.inputs += [leaves[j] for j in order]
        self._leaves = [x for x in dict.fromkeys(encoder.leaves()) if x in self.inputs]
        self._outputs = stored.shape[1]

    @classmethod
    def of(cls, basis: Basis, coef: Array) -> "Polynomials | None":
        """None unless the term is made of levels, numbers, and one or two splines up to cubics."""
        encoder, stored = basis.by_class(coef)
        try:
            return cls(encoder, stored.T)
        except _NoPolynomial:
            return None

    @cached_property
    def _packed(self) -> Pieces:
        return Pieces(self.pieces, list(map(self._leaves.index, self.inputs)), self._outputs)

    def add(self, frame: Frame, out: Array) -> None:
        """Add to `out`, which is classes × rows."""
        each = [_values(leaf, frame) for leaf in self._leaves]
        if len(each) == 1 and each[0].dtype == float:  # which needs no copy
            self._packed.add(each[0][None], out)
            return
        for start in range(0, frame.size, _BLOCK):
            size = min(_BLOCK, frame.size - start)
            x = np.array([own[start : start + size] for own in each], float)
            self._packed.add(x.reshape(len(each), size), out, start=start)


def _with_fewer_constants(products: list[_Product]) -> list[_Product]:
    """One at most. It joins any product of levels and B-splines, since those sum to 1."""
    others = [product for product in products if product[0]]
    if len(others) == len(products):
        return products
    constant = np.sum([coef for leaves, _, coef in products if not leaves], axis=0)
    for j, (leaves, margins, coef) in enumerate(others):
        if not any(isinstance(leaf, Numbers) for leaf in leaves):
            return [*others[:j], (leaves, margins, coef + constant), *others[j + 1 :]]
    return [((), (), constant), *others]


def _values(leaf: Leaf, frame: Frame) -> Array:
    if isinstance(leaf, BSplines):
        return leaf.spline.wrapped(frame.numbers(leaf.variable))
    if isinstance(leaf, Numbers):
        return leaf.matrix(frame)[:, 0]
    assert isinstance(leaf, Indicators)
    return leaf.codes(frame)


def _summands(encoder: Encoder) -> tuple[list[_Summand], int]:
    """An encoder's columns on complete rows, and how many they are."""
    match encoder:
        case Intercept():
            return [_constant(0, 1.0)], 1
        case Numbers(width=1):
            return [_Summand((encoder,), (0.0,), np.zeros(1, int), np.ones(1))], 1
        case BSplines() if encoder.spline.degree < POWERS:
            width = encoder.spline.width
            return [
                _Summand((encoder,), (encoder.spline,), np.arange(width), np.ones(width))
            ], width
        case Indicators():  # a new level comes first, and has no column
            width = len(encoder.levels) - encoder.skip_first
            columns = np.arange(-1 - encoder.skip_first, width)
            margins = (len(encoder.levels),)
            return [_Summand((encoder,), margins, np.maximum(columns, 0), columns >= 0)], width
        case Beside():
            found, width = [], 0
            for own, count in map(_summands, encoder.parts):
                found += [x._replace(columns=x.columns + width) for x in own]
                width += count
            return found, width
        case Product() | ByLevel():
            found, width = _summands(encoder.parts[0])
            for own, count in map(_summands, encoder.parts[1:]):
                found, width = [a.times(b, count) for a in found for b in own], width * count
            return found, width
        case Centred():
            return _centred(_summands(encoder.parts[0])[0], encoder.means), len(encoder.means)
        case Combination():
            return [
                _Summand(leaves, margins, 0 * columns, weights * encoder.coefficients[columns])
                for leaves, margins, columns, weights in _summands(encoder.parts[0])[0]
            ], 1
        case WithMissing():
            return _summands(encoder.parts[0])[0], encoder.width + 1
        case Filled():
            return _summands(encoder.parts[0])
        case IsMissing():
            return [], 1
    raise _NoPolynomial


def _constant(column: int, value: float) -> _Summand:
    return _Summand((), (), np.array(column), np.array(value))


def _centred(summands: list[_Summand], means: Array) -> list[_Summand]:
    """A plain number is centred before it is multiplied, which keeps the precision."""
    found, left = [], dict(enumerate(means.tolist()))
    for summand in summands:
        match summand.margins:
            case (float(centre),) if summand.weights[0] == 1:
                mean = left.pop(summand.columns[0], 0.0)
                found.append(summand._replace(margins=(centre + mean,)))
            case _:
                found.append(summand)
    return found + [_constant(column, -mean) for column, mean in left.items() if mean]
