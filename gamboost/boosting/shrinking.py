"""The learner of a tuned model's predictor, set up where the fit stands."""

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Metric, Problem
from gamboost.families.base import known_dispersion
from gamboost.families.loss import Loss
from gamboost.fit.path import Estimate
from gamboost.fit.terms import ColumnDesigns
from gamboost.linalg.blocks import LEAST_COLUMNS
from gamboost.shrinkage.candidates import Candidates, Columns, Decomposed
from gamboost.shrinkage.directions import Directions
from gamboost.shrinkage.learner import Shrunken
from gamboost.shrinkage.noise import Noise
from gamboost.shrinkage.prior import Prior


def shrunken(
    problem: Problem, k: int, terms: list[int], metric: Metric, at: Estimate, loss: Loss,
    prior: Prior,
) -> Shrunken:  # fmt: skip
    """For some terms of predictor k. `loss` stands `at` the estimate."""
    own, wider = problem.structure, problem.for_learners.structure
    copies = {
        term: len(own.levels)
        for term in (terms if problem.is_symmetric else ())
        if wider.terms[term].width > own.terms[term].width
    }
    totals = {
        term: _of_all_classes(total, copies[term]) if term in copies else total
        for term, total in at.totals.items()
        if isinstance(total, np.ndarray) and term in terms
    }
    candidates = candidates_of(problem.for_learners, k, terms, metric)
    noise = _noise(problem, k, metric, loss, candidates)
    return Shrunken(candidates, noise, totals, problem.selectable, copies, prior)


def _of_all_classes(differences: Array, count: int) -> Array:
    each = np.pad(differences.reshape(count - 1, -1), [(0, 1), (0, 0)])
    return (each - each.mean(axis=0)).ravel()


def candidates_of(problem: Problem, k: int, terms: list[int], metric: Metric) -> Candidates:
    structure, designs, weights = problem.structure, problem.designs, metric.weights
    span = structure.predictors[k].terms
    if isinstance(designs, ColumnDesigns):
        matrix, _, squares = metric.columns(designs, span)
        return Columns(designs, span, matrix, squares, structure.terms.kinds)
    prepared = problem.prepared(span)
    ones = np.eye(structure.outputs).repeat(len(problem.y), axis=1)
    weighted = np.array(list(map(metric.profile.times, ones))) if metric.profile else ones * weights
    each, total = {}, float(np.vdot(ones, weighted))
    for term in terms:
        design = metric.measuring(prepared.design(term, designs.rows))
        basis, one = prepared.bases[term], prepared.one_class.get(term)
        if (
            one
            and one.basis
            and basis.width >= LEAST_COLUMNS
            and not metric.profile
            and basis.penalty.matrix.ndim == 2
        ):
            each[term] = Directions.by_class(basis, design, one.basis, weights)
        else:
            each[term] = Directions.of(basis, design, weights, weighted, total)
    return Decomposed(each)


def _noise(problem: Problem, k: int, metric: Metric, loss: Loss, candidates: Candidates) -> Noise:
    """The scores vary as the rows' gradients do, but never less than the likelihood says."""
    family, weights = problem.family, problem.for_learners.tiled(problem.weights)
    is_exact = problem.structure.descent == "fisher" and (
        family.stabilization == "none" or bool(metric.profile)
    )
    curvature = 1.0 if is_exact else _curvature(loss, k, metric)
    least = (1.0 if metric.profile else known_dispersion(family) or 0.0) * is_exact
    whole = np.maximum(candidates.whole(metric.weights), 1) if metric.profile else 1.0
    size = float(problem.sizes.sum()) * problem.structure.outputs
    return Noise(
        metric.weights, weights, size, least, curvature, problem.structure.shrinkage, whole,
        has_outliers=not problem.structure.levels,
    )  # fmt: skip


def _curvature(loss: Loss, k: int, metric: Metric) -> float:
    """The gradient's mean slope, over moves that change it by a third, as kinks need."""
    u = loss.ngradient(k)
    along, slope = np.where(u < 0, -1.0, 1.0), 1.0
    weights = np.resize(loss.w, len(u))
    size = np.average(np.abs(u), weights=weights)
    for _ in range(6 if size > 0 else 0):
        move = size / slope / 3
        below, above = (loss.moved(k, sign * move, along).ngradient(k) for sign in (-1, 1))
        found = np.average((below - above) * along, weights=weights) / (2 * move)
        slope = float(np.clip(np.nan_to_num(found, nan=np.inf), slope / 30, slope * 30))
    return slope * float(np.mean(metric.working(np.ones(len(metric.weights)))))
