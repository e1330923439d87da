"""The loadings of a linear predictor under a refit. See `Covariance` for what those are."""

from collections.abc import Iterator

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.average_effect import TermOnRows
from gamboost.effects.linear_predictor import LinearPredictor, WeightedSum
from gamboost.fit.covariance import Covariance
from gamboost.fit.terms import TermDesign
from gamboost.linalg.design import Design


class Loadings:
    def __init__(self, predictor: LinearPredictor, covariance: Covariance) -> None:
        self._classes, size = predictor.shape
        self._constant = covariance.offsets * (predictor.offset is not None)
        self._matrices, self._averages = [], []
        for term in sorted(covariance.terms.keys() & predictor.terms):
            whole, own = predictor.design(term), covariance.terms[term]
            self._matrices += [
                (x, x.stored(own), rows, weights) for x, rows, weights in _matrices(whole, size)
            ]
            if term in predictor.means:
                self._constant = self._constant - predictor.means[term].columns.T @ own
            if isinstance(whole, TermOnRows) and whole.mean:
                self._averages.append((whole.averaged, whole.mean.columns.T @ own))

    def at(self, points: Array) -> Array:
        """Classes × points × columns."""
        found = np.repeat(self._constant[:, None], len(points), axis=1)
        for design, stored, rows, weights in self._matrices:
            own = design.by_class(stored, rows[points], self._classes)
            found += own if weights is None else own * weights[points, None]
        for averaged, mean in self._averages:
            found[:, averaged[points]] += mean[:, None]
        return found


def _matrices(whole: TermDesign, size: int) -> Iterator[tuple[Design, Array, Array | None]]:
    """The matrices in a term's design, each with a row, and perhaps a weight, for every point."""
    rows, counted = np.arange(size), None
    if isinstance(whole, TermOnRows):
        if (lacking := whole.averaged | whole.missing).all():
            return
        if lacking.any():  # the design lacks those points, for which any row will do
            rows, counted = np.maximum(np.cumsum(~lacking) - 1, 0), ~lacking
        whole = whole.design
    for weights, design in whole.summands if isinstance(whole, WeightedSum) else [(counted, whole)]:
        assert isinstance(design, Design)
        yield design, rows, weights
