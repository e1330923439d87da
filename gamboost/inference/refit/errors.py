"""The errors of a refit's θ and nuisance: their loadings, and the precision of each column."""

import numpy as np

from gamboost.arrays import Array
from gamboost.inference.refit.likelihood import MarginalLikelihood, Profiled
from gamboost.inference.refit.newton import Optimum
from gamboost.inference.refit.sandwich import score_variance
from gamboost.inference.refit.smoothed import SmoothedLoss

_PER_DF, _NEGLIGIBLE = 4, 0.03  # set by simulation: see `_for_few_rows`


def errors(
    optimum: Optimum, dispersion: float, df: float, groups: Array | None
) -> tuple[Array, Array]:
    """`df` are the residuals'. With `groups`, only those are independent."""
    likelihood, _, model, found, _ = optimum
    if groups is not None or isinstance(likelihood.loss, SmoothedLoss):
        root = _sandwich(optimum, dispersion, groups)
        df = df if groups is None else min(df, len(np.unique(groups)) - 1)
        return root, np.full(len(root), df**-0.5)
    root = found.root * dispersion**0.5
    root[: len(found.dfs)] *= np.sqrt(_for_few_rows(optimum))[:, None]
    if not isinstance(likelihood, MarginalLikelihood):
        return root, np.full(len(root), df**-0.5)
    # After Satterthwaite: an error that comes from a few levels has only their df.
    shares = np.zeros((len(root), len(root)))
    each = likelihood.marginal.design.by_term(model.information.levels @ root)
    for table, own in zip(each, optimum.random_dfs, strict=True):
        flat, width = table.reshape(-1, len(root)), table.shape[1]
        count = np.count_nonzero(np.abs(table).sum(axis=(1, 2)))
        lost = float(np.vdot(flat, flat))  # the df that the other terms take from the levels
        weight = max(own + lost, 1e-12) / max(
            count * width, 1
        )  # of a level's own rows in its effect
        shares += flat.T @ flat / weight / max(count - lost / weight, 1) ** 0.5
    values, vectors = np.linalg.eigh(shares)
    return root @ vectors, np.clip(values, df**-0.5, 1)


def _for_few_rows(optimum: Optimum) -> Array:
    """A factor on each column's variance. The information takes the rows' spread as known.

    But other predictors have errors too, and curves leave a nuisance too little spread.
    """
    columns, dfs, loss = (
        optimum.model.profiled.columns,
        optimum.solution.dfs,
        optimum.likelihood.loss,
    )
    counted, factor = np.full(columns.width, dfs.sum()), 0.0
    if len(loss.f) > 1:
        counted, factor = counted - np.bincount(columns.layer, dfs)[columns.layer], _PER_DF
    elif loss.nuisance.size and not loss.family.ordered_classes and columns.penalty.any():
        factor = _PER_DF / 2
    return 1 + factor * np.maximum(counted / loss.total_weight - _NEGLIGIBLE, 0)


def _sandwich(optimum: Optimum, dispersion: float, groups: Array | None) -> Array:
    likelihood, _, model, found, _ = optimum
    columns, loss = model.profiled.columns, likelihood.loss
    own = found.root[: columns.width]
    middle = score_variance(Profiled(columns, likelihood), found.root, groups)
    middle += dispersion * (own.T * found.weights) @ own
    outer, least = found.root, 0.0
    if isinstance(loss, SmoothedLoss) and loss.typical:
        # A rare level's few rows cannot show their own spread, so none counts as below average.
        even = np.diag(found.weights) + columns.products.gram(loss.typical[1] * loss.w[None, None])
        factor = np.linalg.cholesky(even).T
        middle = (change := factor @ found.root) @ middle @ change.T
        outer, least = np.linalg.inv(factor), dispersion
    values, vectors = np.linalg.eigh(middle)
    return outer @ vectors * np.sqrt(values.clip(least))
