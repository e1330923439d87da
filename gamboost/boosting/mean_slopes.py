"""The moves by which the ordinary terms could take over the mean of random slopes."""

from collections.abc import Iterator

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Metric, Problem
from gamboost.fit.terms import ColumnDesigns, design_of
from gamboost.linalg.penalties import full
from gamboost.mixed.design import RandomDesign

_ALIKE = 0.8  # the squared correlation from which a move counts as that of a slope
_MOST_COLUMNS = 200  # of a term that is looked at
_NEGLIGIBLE = 1e-10


def mean_slopes(problem: Problem, design: RandomDesign) -> Array:
    """Moves × layers × rows, with the constants that go with them. There may be none.

    They are found by their values, since a slope in decades may stand beside a curve in years.
    """
    structure, size = problem.structure, len(problem.y)
    layers, weights = len(design.groupings[0].x), problem.tiled(problem.weights)
    found = []
    for k, predictor in enumerate(structure.predictors):
        own = slice(None) if problem.family.per_class else slice(k, k + 1)
        x = np.concatenate([grouping.x[own] for grouping in design.groupings], axis=2)
        ones = np.eye(len(x)).repeat(size, axis=1) / problem.weights.sum() ** 0.5
        x = x.reshape(len(weights), -1)
        if not (slopes := _varying(x, ones, weights)).size:
            continue
        if isinstance(problem.designs, ColumnDesigns):
            moves = list(_of_columns(problem, problem.designs, predictor.terms, slopes))
        else:
            moves = list(_of_terms(problem, predictor.terms, slopes, ones))
        if moves and k not in structure.roles.through_origin:
            moves = [*ones, *_varying(np.transpose(moves), ones, weights).T]
        for move in moves:
            found.append(whole := np.zeros((layers, size)))
            whole[own] = move.reshape(-1, size)
    return np.reshape(found, (len(found), layers, size))


def _varying(x: Array, ones: Array, weights: Array) -> Array:
    """An orthonormal basis of what some columns have beside the constants."""
    centred = x - ones.T @ (ones * weights @ x)
    squares = weights @ centred**2
    varies = squares > 1e-20 * (weights @ x**2)
    centred = centred[:, varies] / np.sqrt(squares[varies])
    values, vectors = np.linalg.eigh(centred.T * weights @ centred)
    return centred @ vectors[:, values > _NEGLIGIBLE] / np.sqrt(values[values > _NEGLIGIBLE])


def _of_columns(
    problem: Problem, designs: ColumnDesigns, terms: range, slopes: Array
) -> Iterator[Array]:
    """glmboost's columns that are most like the slopes, and no more than there are slopes."""
    weights, span = problem.weights, slice(terms.start, terms.stop)
    matrix, _, squares = Metric(weights).columns(designs, terms)
    matrix = matrix[:, : len(weights)]
    spread = squares - (matrix @ weights - designs.means[span] * weights.sum()) ** 2 / weights.sum()
    varies = problem.selectable[span] & (spread > _NEGLIGIBLE * squares)
    shared = ((matrix @ (weights[:, None] * slopes)) ** 2).sum(axis=1)
    shares = np.divide(shared, spread, np.zeros(len(terms)), where=varies)
    for j in np.argsort(-shares, kind="stable")[: slopes.shape[1]]:
        if shares[j] > _ALIKE:
            yield design_of(designs, terms[j]).dot(np.ones(1))


def _of_terms(problem: Problem, terms: range, slopes: Array, ones: Array) -> Iterator[Array]:
    """Each term's least-squares fits of the slopes, as far as they are close."""
    structure, weights = problem.structure, problem.tiled(problem.weights)
    is_wanted = problem.selectable & ~np.isin(structure.terms.kinds, ["tree", "constant"])
    found = []
    for term in (x for x in terms if is_wanted[x] and structure.terms[x].width <= _MOST_COLUMNS):
        design = design_of(problem.designs, term)
        gram = full(design.gram(weights))
        units = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        sums, cross = (
            np.array([design.crossprod(weights * row) for row in rows]) / units
            for rows in (ones, slopes.T)
        )
        values, vectors = np.linalg.eigh(gram / np.outer(units, units) - sums.T @ sums)
        factor = vectors[:, values > _NEGLIGIBLE] / np.sqrt(values[values > _NEGLIGIBLE])
        _, correlations, turns = np.linalg.svd(cross @ factor, full_matrices=False)
        pairs = zip(correlations**2, turns, strict=True)
        found += [(x, design.dot(factor @ turn / units)) for x, turn in pairs if x > _ALIKE]
    yield from (move for _, move in sorted(found, key=lambda x: -x[0])[: slopes.shape[1]])
