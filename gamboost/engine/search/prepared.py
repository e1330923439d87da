"""What a search needs of some terms that no weights change, made once for all folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from threading import Lock

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.search.pack import Pack, Scoring
from gamboost.engine.search.packing import on_rows, pack_terms, values_per_row
from gamboost.engine.solvers.banded import Banded, Batch, batches
from gamboost.fit.designs import Designs, design_of
from gamboost.fit.fit import Structure
from gamboost.linalg.design import Design


class Prepared:
    """It holds all rows of the table. Where a method takes `rows`, None means all."""

    def __init__(self, structure: Structure, terms: Sequence[int], designs: Designs) -> None:
        whole = replace(designs, rows=None)
        self._trace, self._is_renewed = structure.trace, structure.descent == "fisher"
        self._classes = len(structure.classes) or 1
        self.bases = {term: structure.terms[term] for term in terms}
        self.designs = {term: design_of(whole, term) for term in terms}
        self._size = structure.size * self._classes
        for term, design in self.designs.items():
            self.bases[term].require_rows(design, self._size)
        self._packs: dict[tuple[int, ...], tuple[Pack, int]] = {}
        self._scorings: dict[tuple[int, ...], Scoring] = {}
        self._batches: list[Batch] | None = None
        self._lock = Lock()  # threads that ask at once would all do the work

    def design(self, term: int, rows: Array | None) -> Design:
        return self.designs[term] if rows is None else self.designs[term].take(rows)

    def pack(self, terms: Sequence[int], rows: Array | None) -> Pack:
        with self._lock:
            if (key := tuple(terms)) not in self._packs:
                storages = [self.designs[term].storage for term in terms]
                self._packs[key] = pack_terms(storages), sum(map(values_per_row, storages))
        whole, per_row = self._packs[key]
        return whole if rows is None else on_rows(whole, self._cells(rows), self._size, per_row)

    def scoring(self, terms: Sequence[int], matrices: Sequence[Array]) -> Scoring:
        """For matrices that no weights change."""
        if (key := tuple(terms)) not in self._scorings:
            self._scorings[key] = Scoring.of(matrices)
        return self._scorings[key]

    def banded_terms(self) -> list[int]:
        return [term for batch in self._banded_batches() for term in batch.terms]

    def _banded_batches(self) -> list[Batch]:
        with self._lock:
            if self._batches is None:
                self._batches = batches(self.bases, self.designs, self._trace, self._is_renewed)
        return self._batches

    def banded(
        self, weights: Array, rows: Array | None, guesses: Mapping[int, float]
    ) -> Iterator[Banded]:
        """Yields those `banded_terms` that are not nearly singular. `guesses` are of λ."""
        if rows is not None:
            weights = np.bincount(self._cells(rows), weights, self._size)
        for batch in self._banded_batches():
            yield from batch.under(weights, np.array([guesses.get(t, 0.0) for t in batch.terms]))

    def _cells(self, rows: Array) -> Array:
        """With a predictor per class, the designs hold each row once for each."""
        if self._classes == 1:
            return rows
        return np.add.outer(np.arange(self._classes) * (self._size // self._classes), rows).ravel()
