"""The variance of the scores as the rows show it, where no likelihood says what it is."""

import numpy as np

from gamboost.arrays import Array, in_chunks
from gamboost.families.likelihood import expected
from gamboost.inference.refit.information import nuisance_scores
from gamboost.inference.refit.likelihood import Profiled

_CELLS = 2**22
_POWERS = 2  # of the leverage, in the series for 1 / (1 − leverage)


def score_variance(profiled: Profiled, root: Array, groups: Array | None) -> Array:
    """Summed over independent rows or `groups`, in the coordinates of the columns of `root`.

    The fit leans towards each group, so its scores are taken about as if it had been left out.
    """
    columns, loss = profiled.columns, profiled.likelihood.loss
    u, h = profiled.likelihood.scores, expected(loss)
    own, others = np.split(root, [columns.width])
    if groups is None and len(u) == 1 and not (len(others) or len(profiled.levels)):
        leverages = h * profiled.variances(own)  # a row's scores are then a multiple of its columns
        left_out = u * sum(leverages**k for k in range(_POWERS + 1))
        return own.T @ profiled.gram(left_out[None] ** 2) @ own
    groups = np.arange(columns.size) if groups is None else groups
    order = np.argsort(groups, kind="stable")
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    members = np.split(order, firsts[1:]) if len(firsts) < len(order) else order[:, None]
    of_nuisance = nuisance_scores(loss) if len(others) else np.zeros((columns.size, 0))
    found = np.zeros((len(root), len(root)))
    per_group = columns.layers * columns.width * -(-len(order) // len(firsts))
    for some in in_chunks(len(firsts), per_group, _CELLS):
        rows = np.concatenate(members[some[0] : some[-1] + 1])
        starts = firsts[some] - firsts[some[0]]
        x, sizes = columns.on(rows), np.diff(starts, append=len(rows))
        each = np.einsum("an,anj->nj", u[:, rows], x) @ own + of_nuisance[rows] @ others
        sums = more = np.add.reduceat(each, starts)
        x = profiled.left(x, rows) @ own
        for _ in range(_POWERS):
            pull = h[:, rows] * np.einsum("anj,nj->an", x, more.repeat(sizes, axis=0))
            sums = sums + (more := np.add.reduceat(np.einsum("an,anj->nj", pull, x), starts))
        found += sums.T @ sums
    return found
