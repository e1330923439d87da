"""The covariance of a refit, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from gamboost.arrays import Array


@dataclass(frozen=True, eq=False)
class Covariance:
    """By its *loadings*: an estimate's error is its row times independent standard normal errors.

    So the loadings of a sum are the sum of the loadings, and a variance is their sum of squares.
    """

    terms: Mapping[int, Array]  # a row for each coefficient
    offsets: Array  # a row for each predictor, or for each class that has one
    nuisance: Array
    precisions: Array  # of each column: 1/√df, where its size is itself an estimate
    # Given all else, the levels of a random term have independent errors. They share the last
    # columns, which so serve only a sum that holds one level of each term.
    level_columns: int = 0
    splits: int = 0  # of the rows, if it is a mean over some
    partial: tuple[int, ...] = ()  # the terms that some splits lack, and whose means are shrunken

    @property
    def width(self) -> int:
        return len(self.precisions)

    def of(self, parameter: int, terms: range) -> "Covariance":
        """That of one of several predictors, with its terms counted from 0."""
        own = {term - terms.start: x for term, x in self.terms.items() if term in terms}
        partial = tuple(term - terms.start for term in self.partial if term in terms)
        return replace(self, terms=own, offsets=self.offsets[[parameter]], partial=partial)
