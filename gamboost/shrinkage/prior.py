"""A mixture prior on each term's size and shape, whose weights are learned from all the terms.

Given its size a and shape v, a term's directions have the variances a·v, in squared standard
errors. So scores z give the posterior mean z·a·v/(1 + a·v), which is averaged over the mixture.
"""

from collections.abc import Sequence

import numpy as np

from gamboost.arrays import Array
from gamboost.shrinkage.directions import Directions

_SIZES = np.array(
    [0, 1.6, 4, 10, 25, 60, 150, 400, 1e3, 3e3, 1e4, 4e4, 2e5, 1e6, 1e7, 1e8, 1e10, 1e12, 1e14]
)
_BENDS = 0.05, 0.7, 8.0  # the variance of a curve's first bend, over that of its slope
_NONE = 0.6  # the share of terms without an effect, before the data have spoken
_TAIL = 0.2  # the power by which larger sizes are rarer
_ROUGHEST = 300  # times the variance that the term's own penalty gives a direction
_SIZE_COUNT, _SHAPE_COUNT = 2, 12  # as how many terms the first weights count

_FIRST_SIZES = np.gradient(np.log(_SIZES[1:])) * _SIZES[1:] ** -_TAIL
_FIRST_SIZES[0] /= 3  # an effect this small is told from none only by many terms
_FIRST_SIZES = np.append(_NONE, (1 - _NONE) * _FIRST_SIZES / _FIRST_SIZES.sum())
_FIRST_SHAPES = np.array(
    [2.0, *[0.1, 1.5, 1.5] * len(_BENDS)]
)  # a line, and then by bend and power
_FIRST_SHAPES /= _FIRST_SHAPES.sum()
_FEW = 5  # While few terms have an effect, each speaks for the neighbouring sizes too.
_SPREAD = np.exp(-(np.subtract.outer(range(len(_SIZES)), range(len(_SIZES))) ** 2) / 2)
_SPREAD[0, 1:] = _SPREAD[1:, 0] = 0
_SPREAD /= _SPREAD.sum(axis=1, keepdims=True)


def shapes_of(own: Directions) -> Array:
    """The variances of the directions, with a row for each shape that the term may have."""
    v = own.variances
    curves = [np.minimum(v**power, _ROUGHEST * v) for power in own.powers]
    rest = np.array([0 * v, *(bend * x for bend in _BENDS for x in curves)] if curves else [v])
    shapes = np.hstack([np.ones((len(rest), own.leading)), rest])
    return shapes / shapes.max(axis=1, keepdims=True, initial=1e-300)


class Batch:
    """Terms with equally many directions and shapes, which are shrunken together."""

    def __init__(self, shapes: Array) -> None:
        """`shapes` is terms × shapes × directions. A single entry may serve all the terms."""
        count, self.shapes, width = shapes.shape
        variances = _SIZES[:, None, None] * shapes[:, None]
        variances = variances.reshape(count, len(_SIZES) * self.shapes, width)
        self._shrinkage = variances / (1 + variances)
        self._squared = self._shrinkage**2
        self._cost = np.log1p(variances).sum(axis=2)

    def likelihoods(self, squares: Array, own: slice = slice(None)) -> Array:
        """Terms × components, relative to each term's largest. `squares` are those of z."""
        shrinkage, cost = (x[own] if len(x) > 1 else x for x in (self._shrinkage, self._cost))
        logs = (shrinkage @ squares[:, :, None])[:, :, 0] - cost
        return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200) / 2)

    def shrinkage(self, posterior: Array, own: slice = slice(None)) -> Array:
        """Terms × directions: the posterior mean over z."""
        table = self._shrinkage[own] if len(self._shrinkage) > 1 else self._shrinkage
        return (posterior[:, None] @ table)[:, 0]

    def doubt(self, posterior: Array, shrinkage: Array, squares: Array) -> float:
        """The df that choosing among the components costs, as they disagree on the `shrinkage`."""
        return float(np.vdot((posterior[:, None] @ self._squared)[:, 0] - shrinkage**2, squares))


class Prior:
    def __init__(self) -> None:
        self._set(_FIRST_SIZES, _FIRST_SHAPES)

    def _set(self, sizes: Array, shapes: Array) -> None:
        sizes, shapes = sizes / sizes.sum(), shapes / shapes.sum()
        self._weights = {x.size: x for x in (sizes, np.outer(sizes, shapes).ravel())}

    def posterior(self, likelihoods: Array) -> Array:
        joint = likelihoods * self._weights[likelihoods.shape[1]]
        return joint / joint.sum(axis=1, keepdims=True)

    def learn(self, each: Sequence[Array], rounds: int) -> None:
        """Some steps of EM, on the likelihoods of all batches."""
        for _ in range(rounds):
            sizes, shapes = np.zeros(len(_SIZES)), _SHAPE_COUNT * _FIRST_SHAPES
            for likelihoods in each:
                weights = self._weights[likelihoods.shape[1]]
                counts = weights * ((1 / (likelihoods @ weights)) @ likelihoods)
                counts = counts.reshape(len(_SIZES), -1)
                sizes += counts.sum(axis=1)
                shapes += counts[1:].sum(axis=0) * (counts.shape[1] > 1)
            sizes += (sizes @ _SPREAD - sizes) * _FEW / (_FEW + sizes[1:].sum())
            self._set(sizes + _SIZE_COUNT * _FIRST_SIZES, shapes)
