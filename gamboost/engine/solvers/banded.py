"""Splines and surfaces that are set up without an eigendecomposition, and many at a time."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.search.packing import can_pack
from gamboost.learners.basis.basis import Basis
from gamboost.linalg.banded import Systems, bandwidth
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import full
from gamboost.linalg.storage import Cubics, spline_grams

_LEAST_COLUMNS = 150  # of a batch
_MOST_STACKED = 2**20  # entries of splines that are copied into one array


class Banded(NamedTuple):
    """A term that a kernel solves. Its scores are X'Wu, and its ζ is the coefficients."""

    term: int
    strength: tuple[float, float]  # λ and df
    size: int  # of ζ
    to_scores: Array  # of one class
    solve: Callable[[Array, Array, Array], float]
    work: Array


class Batch:
    """One term, or splines whose designs differ only in their variable."""

    def __init__(self, each: Mapping[int, tuple[Basis, Design]], classes: int, trace: bool) -> None:
        bases, designs = zip(*each.values(), strict=True)
        self.terms, self._dfs = list(each), [basis.df or 0.0 for basis in bases]
        self._design, size = designs[0], bases[0].width
        transform = designs[0].transform
        penalties = [basis.penalty for basis in bases]
        self._to_scores = np.ones(size) if transform is None else transform.T
        cubics = [x.storage for x in designs if isinstance(x.storage, Cubics)]
        self._cells = np.array([x.cells for x in cubics] if len(cubics) > 1 else [])
        self._t = np.array([x.t for x in cubics] if len(cubics) > 1 else [])
        width = max(
            _diagonals(designs[0]), bandwidth(np.any([x.matrix for x in penalties], axis=0)), 4
        )
        self.systems = None
        if 3 * width <= size:
            self.systems = Systems(penalties, self._dfs, trace, width, classes)

    def under(self, weights: Array, guesses: Array) -> Iterator[Banded]:
        """Yields the terms whose systems are safely positive. A guess of λ may be 0.

        `weights` has a row for each class.
        """
        assert self.systems
        each_class = list(map(self._grams, weights))
        grams = np.concatenate(each_class, axis=1) if each_class[1:] else each_class[0]
        lambdas, works = self.systems.solved(grams, guesses)
        each = zip(self.terms, lambdas.tolist(), self._dfs, works, strict=True)
        for term, lambda_, df, work in each:
            if lambda_ > 0:
                solver = self._to_scores, self.systems.solver, work
                yield Banded(term, (lambda_, df), grams.shape[1], *solver)

    def _grams(self, weights: Array) -> Array:
        if self._t.size and (transform := self._design.transform) is not None:
            return spline_grams(self._cells, self._t, weights, transform)
        return np.ascontiguousarray(full(self._design.gram(weights)))[None]


def batches(
    each: Mapping[int, tuple[Basis, Design]], classes: int, trace: bool, renewed: bool
) -> list[Batch]:
    """The terms that are quicker as banded systems. `renewed` ones are set up again and again.

    `each` holds one class's basis and design. The df are those of all `classes`.
    """
    groups: dict[object, list[int]] = {}
    for term, (basis, design) in each.items():
        if _may_suit(basis, design, classes):
            stacks = isinstance(design.storage, Cubics) and design.transform is not None
            key = (id(design.transform), term * len(design) // _MOST_STACKED) if stacks else term
            groups.setdefault(key, []).append(term)
    # A few small terms are as quick the general way, and need not wait for these kernels.
    least = 0 if renewed else _LEAST_COLUMNS
    worth = (x for x in groups.values() if classes * sum(each[t][0].width for t in x) >= least)
    found = (Batch({t: each[t] for t in own}, classes, trace) for own in worth)
    return [batch for batch in found if batch.systems]  # whose bands are narrow enough


def _may_suit(basis: Basis, design: Design, classes: int) -> bool:
    is_plain = basis.constraint is None and basis.to_user_units is None
    is_smooth = basis.kind == "smooth" and basis.penalty.matrix.ndim == 2
    has_df = basis.df is not None and basis.penalty.nullity < basis.df / classes < basis.width
    return is_plain and is_smooth and has_df and can_pack(design.storage)


def _diagonals(design: Design) -> int:
    """How many diagonals X'WX can have, whatever the rows and weights."""
    storage, transform = design.storage, design.transform
    if isinstance(storage, Cubics) and transform is not None:
        linked = (transform.reshape(-1, 4, transform.shape[1]) != 0).any(axis=1).astype(float)
        return bandwidth(linked.T @ linked)
    if transform is not None:
        return transform.shape[1]
    columns = storage.rows().columns
    return int((columns.max(axis=1) - columns.min(axis=1)).max()) + 1
