"""What a prediction needs of each term, whatever the rows. It is worked out once.

All of it is kept beside the model and not in it, under the structure and the total that it came
from. Those never change, so it cannot go stale. It goes when they do, and is never saved.
"""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gamboost.fit.fit import Structure
from gamboost.learners.basis.encoders import BSplines, Indicators
from gamboost.learners.basis.polynomials import Polynomials
from gamboost.learners.btree import Trees
from gamboost.learners.learner import Update
from gamboost.trees.forest import Forest
from gamboost.trees.packed import PackedForest

Value = TypeVar("Value")


class ByIdentity:
    """Values that are kept for as long as their keys live. They must not refer to those."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[Any], Any]] = {}

    def get(self, key: Any, make: Callable[[Any], Value]) -> Value:
        if (entry := self._entries.get(place := id(key))) is None:
            entries = self._entries
            entry = weakref.ref(key, lambda _: entries.pop(place, None)), make(key)
            entries[place] = entry
        return entry[1]


class PreparedTerm:
    def __init__(self, structure: Structure, term: int) -> None:
        self.basis = basis = structure.terms[term]
        self.outputs = structure.outputs
        self.columns = structure.columns([term])
        leaves = list(basis.encoder.leaves())
        self.factors = [leaf for leaf in leaves if isinstance(leaf, Indicators)]
        splines = (leaf for leaf in leaves if isinstance(leaf, BSplines))
        self.extrapolating = [x for x in splines if not (x.spline.cyclic or x.spline.flat)]
        # Many levels are matched once, and not for each block of rows.
        self.is_whole = structure.on_grid or bool(basis.random_groups)
        groups = [(x,) for x in basis.variables] if basis.kind == "tree" else [basis.variables]
        self.never_missing = [x for g in groups if not structure.scope.had_missing(g) for x in g]
        self._on_grid = structure.on_grid
        self._polynomials, self._forests, self._means = ByIdentity(), ByIdentity(), ByIdentity()

    def polynomials(self, total: Update) -> Polynomials | None:
        """The term at a total, or None if it needs its design."""
        return self._polynomials.get(total, self._multiplied_out)

    def _multiplied_out(self, total: Update) -> Polynomials | None:
        if isinstance(total, Forest) or self._on_grid:
            return None
        return Polynomials.of(self.basis, total)

    def packed(self, total: Forest) -> PackedForest:
        basis = self.basis
        assert isinstance(basis, Trees)
        return self._forests.get(total, lambda own: PackedForest(own, np.array(basis.levels)))

    def mean(self, summary: object, total: Update, find: Callable[[Update], Value]) -> Value:
        """The average effect over the training rows of a summary, which `find` gives only once."""
        return self._means.get(summary, lambda _: ByIdentity()).get(total, find)


_STRUCTURES = ByIdentity()


def prepared(structure: Structure, term: int) -> PreparedTerm:
    terms: dict[int, PreparedTerm] = _STRUCTURES.get(structure, _no_terms)
    if term not in terms:
        terms[term] = PreparedTerm(structure, term)
    return terms[term]


def _no_terms(_: Structure) -> dict[int, PreparedTerm]:
    return {}
