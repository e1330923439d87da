"""Rows that stand for several cases each, as those of a frequency table do."""

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.families.base import weights_are_precisions

AGGREGATED = "The rows are cells of a frequency table, each with cases of one outcome only."


def are_frequencies(rows: Problem) -> bool:
    family, w = rows.family, rows.weights
    if weights_are_precisions(family) or family.are_rates(rows.y, w):
        return False
    return bool(rows.sample.weight_unit == 1 and (w % 1 == 0).all())


def cases(rows: Problem) -> Array:
    """How many observations each row stands for."""
    return rows.weights if are_frequencies(rows) else 1.0 * (rows.weights > 0)


def is_aggregated(rows: Problem) -> bool:
    """Are cases pooled by their outcome, so that a row is no random sample of anything?"""
    counts, each = rows.family.counts_by_class(rows.y), cases(rows)
    if counts is not None and (np.count_nonzero(counts, axis=1) > 1).any():
        return False  # shares of successes, with the trials as weights
    return bool(each.sum() >= 2 * np.count_nonzero(each))
