"""Partial dependence: the mean of a forest over the training rows, as one variable moves.

A leaf counts wherever the variable leads to it, by the share of the rows that the other variables
let reach it. That is Friedman's (2001) mean exactly, and those shares are all that a file needs.
"""

import numpy as np

from gamboost.arrays import Array
from gamboost.trees.features import Features
from gamboost.trees.forest import SHARE, VALUE, Forest


def shares(forest: Forest, variable: int, rows: Features, weights: Array) -> Array:
    """The share of the rows that can reach each leaf of the trees that split on the variable."""
    others = np.arange(len(rows.x)) != variable
    weights = weights * rows.applies
    found = []
    for tree, used in zip(forest, forest.variables, strict=True):
        if variable in used:
            found.append(np.zeros(tree.leaves.sum()))
            for leaf, own in tree.reached(rows.x, rows.levels, others):
                found[-1][leaf] = weights[own].sum()
    return np.concatenate([[], *found]) / (weights.sum() or 1)


def dependence(forest: Forest, variable: int, points: Features, shares: Array) -> Array:
    """The mean of the forest at the `points` of one variable. `shares` may be of a longer one."""
    out = np.zeros((points.outputs + 1, points.x.shape[1]))  # with a row for the last class
    own = np.arange(len(points.x)) == variable
    for tree, used in zip(forest, forest.variables, strict=True):
        leaves = tree.nodes[tree.leaves]
        if variable in used:
            weights, shares = shares[: len(leaves)] * leaves[:, VALUE], shares[len(leaves) :]
            for leaf, reached in tree.reached(points.x, points.levels, own):
                out[tree.output, reached] += weights[leaf]
        else:
            out[tree.output] += leaves[:, SHARE] @ leaves[:, VALUE]
    return (out[:-1] - out[-1]).ravel()
