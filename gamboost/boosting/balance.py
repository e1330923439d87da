"""Factors on the terms' gains under which all terms win equally often on pure noise."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.engine.solvers.wide_ridge import WideRidge
from gamboost.learners.btree import TreeLearner, Trees
from gamboost.learners.learner import LeastSquares

MOST_TERMS = 200
_BUCKETS = 4096  # more rows than this share their noise, with random signs
_BATCH = 500
_STILL = 1e-4  # the share of a gain's variance that is left out: far below the draws' error
_Gains = Callable[[Array, Array], Array]  # on draws of noise, less their means


def calibrated(problem: Problem, competing: Array) -> Array:
    """A factor per term: 1 unless it is `competing`, and for those of geometric mean 1."""
    terms, factors = np.flatnonzero(competing), np.ones(len(competing))
    if len(terms) > MOST_TERMS:
        raise ValueError(f"balance=True takes at most {MOST_TERMS} terms, not {len(terms)}.")
    if len(terms) < 2:
        return factors
    structure = problem.structure
    draws = max(4000, 150 * len(terms))
    for basis in (structure.terms[term] for term in terms.tolist()):
        if isinstance(basis, Trees) and basis.controls["mincriterion"]:
            raise ValueError(
                f"{basis.label} seldom splits on noise, so balance=True cannot make it win its "
                "share. Set mincriterion = 0."
            )
    owners = np.array([structure.parameter_of(term) for term in terms.tolist()])
    problem = problem.in_bag()
    metrics = problem.metrics(problem.start())
    groups = ((k, metrics[k].weights, terms[owners == k]) for k in np.unique(owners))
    gains = np.vstack([_noise_gains(problem.for_learners, *group, draws) for group in groups])
    if structure.method == "noncyclic" and problem.is_fisher:  # all terms then meet each other
        owners[:] = 0
    for k in np.unique(owners):
        able = (owners == k) & (gains.max(axis=1) > 1e-20)
        factors[terms[able]] = np.exp(_log_factors(np.log(np.maximum(gains[able], 1e-30))))
    return factors


class _Linear(NamedTuple):
    """A term whose gain depends on a few scores, which respond linearly to the noise."""

    of_noise: Array
    gains: Callable[[Array], Array]  # of draws × scores


def _noise_gains(problem: Problem, seed: int, weights: Array, terms: Array, draws: int) -> Array:
    """Each term's gain on each of many centred, normal gradients."""
    rng = np.random.default_rng(seed)
    size, buckets = len(weights), min(len(weights), _BUCKETS)
    entries = np.sqrt(weights) * rng.choice([-1.0, 1.0], size)
    # The weighted gradient is to_rows · noise, less its weighted mean.
    to_rows = sparse.csr_array((entries, rng.permutation(size) % buckets, np.arange(size + 1)))
    to_mean = to_rows.sum(axis=0) / weights.sum()
    each = [_of_term(problem, term, weights, to_rows, to_mean) for term in terms.tolist()]
    linear = {j: own for j, own in enumerate(each) if isinstance(own, _Linear)}
    of_noise = np.vstack([np.zeros((0, buckets)), *(own.of_noise for own in linear.values())])
    if len(linear) == len(each) and 0 < 2 * len(of_noise) < buckets:
        of_noise = _with_less_noise(of_noise)
    ends = np.cumsum([len(own.of_noise) for own in linear.values()])
    gains = np.empty((len(terms), draws // _BATCH, _BATCH))
    for batch in range(gains.shape[1]):
        noise = rng.standard_normal((of_noise.shape[1], _BATCH))
        scores = dict(zip(linear, np.split(of_noise @ noise, ends[:-1]), strict=False))
        for j, own in enumerate(each):
            if isinstance(own, _Linear):
                gains[j, batch] = own.gains(scores[j].T)
            else:
                gains[j, batch] = own(noise, to_mean @ noise)
    return gains.reshape(len(terms), -1)


def _with_less_noise(of_noise: Array) -> Array:
    """Scores of the same joint distribution, from as many normal numbers as they are."""
    covariance = of_noise @ of_noise.T
    spare = 1e-10 * covariance.diagonal() + 1e-300  # since terms may share columns
    return np.linalg.cholesky(covariance + np.diag(spare))


def _of_term(
    problem: Problem, term: int, weights: Array, to_rows: sparse.csr_array, to_mean: Array
) -> _Gains | _Linear:
    ridge = problem.wide_ridge(term, weights)
    if ridge and (root := ridge.root()) is not None:
        return _of_wide_ridge(ridge, root, to_rows)
    if isinstance(learner := problem.learner(term, weights), LeastSquares):
        return _of_least_squares(learner, to_rows, to_mean)
    return _of_trees(learner, to_rows)


def _of_wide_ridge(ridge: WideRidge, root: sparse.csr_array, to_rows: sparse.csr_array) -> _Gains:
    """With a sparse root F, the gain of β = Fz is z'z + λβ'Kβ, and needs no eigenvectors."""
    stored = ridge.design.storage.to_sparse().T
    penalty = ridge.strength[0] * ridge.penalty
    of_noise, of_constant = root @ (stored @ to_rows), root @ (stored @ ridge.weights)

    def gains(noise: Array, means: Array) -> Array:
        scores = of_noise @ noise - np.outer(of_constant, means)
        return (scores**2).sum(axis=0) + penalty @ (root.T @ scores) ** 2

    return gains


def _of_least_squares(
    learner: LeastSquares, to_rows: sparse.csr_array, to_mean: Array
) -> _Gains | _Linear:
    """Score k has the variance sₖ. Those that hardly vary enter the gain by their means."""
    to_scores, shrinkage = learner.to_scores, learner.smoother.shrinkage
    of_noise = learner.design.storage.to_sparse().T @ to_rows
    of_constant = learner.scores(learner.weights)
    if to_scores.ndim == 1:  # as of many levels, whose products stay sparse
        of_noise = sparse.diags_array(to_scores) @ of_noise
        return lambda noise, means: _gains(
            learner, (of_noise @ noise - np.outer(of_constant, means)).T
        )
    if learner.solver:
        return _Linear(
            to_scores @ of_noise - np.outer(of_constant, to_mean), partial(_gains, learner)
        )
    order = np.argsort(shrinkage)
    spread = np.cumsum(shrinkage[order] ** 2)
    still, kept = np.split(order, [np.searchsorted(spread, _STILL * spread[-1])])
    rest = shrinkage[still] @ (2 - shrinkage[still])
    return _Linear(
        to_scores[kept] @ of_noise - np.outer(of_constant[kept], to_mean),
        lambda z: z**2 @ (2 - shrinkage[kept]) + rest,
    )


def _gains(learner: LeastSquares, z: Array) -> Array:
    """Of draws × scores."""
    zeta = learner.solver.solve_each(z) if learner.solver else z
    return (zeta * (2 * z - learner.smoother.shrinkage * zeta)).sum(axis=1)


def _of_trees(learner: TreeLearner, to_rows: sparse.csr_array) -> _Gains:
    weights = np.where(learner.weights > 0, learner.weights, 1)

    def gains(noise: Array, means: Array) -> Array:
        gradients = (to_rows @ x / weights - mean for x, mean in zip(noise.T, means, strict=True))
        return np.array([learner.best_fit(u).gain for u in gradients])

    return gains


def _log_factors(log_gains: Array) -> Array:
    """What to add to each term's log gains, so that all win equally many draws."""
    count, draws = log_gains.shape
    if count < 2:
        return np.zeros(count)
    log_factors = -np.quantile(log_gains, 1 - 1 / count, axis=1)
    fair = draws // count
    for _ in range(30):  # each moves a term halfway to its fair share
        scaled = log_gains + log_factors[:, None]
        winners = scaled.argmax(axis=0), np.arange(draws)
        behind = (first := scaled[winners]) - scaled
        scaled[winners] = -np.inf
        behind[winners] = scaled.max(axis=0) - first
        behind.partition(fair, axis=1)
        log_factors += (moves := behind[:, fair].clip(-1, 1) / 2)
        if np.ptp(moves) < 0.002:  # a tenth of the draws' error
            break
    return log_factors - log_factors.mean()
