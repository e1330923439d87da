"""Random weight vectors. A scheme draws *units*: rows, or whole groups of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.conventions import DEFAULT, Conventions

Seed: TypeAlias = int | np.integer | np.random.Generator | np.random.SeedSequence | None


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ValueError(f"seed must be a whole number from 0 or a generator: {seed!r}.") from None


@dataclass(frozen=True, eq=False)
class Units:
    weights: Array  # per row
    members: Array  # per row: its unit, or -1 if its weight is 0
    strata: Array  # per unit
    grouped: bool
    by_weight: bool  # whether a bootstrap draws in proportion to the weights, or units alike

    @classmethod
    def of(
        cls, weights: Array, strata: Array | None = None, groups: Array | None = None,
        conventions: Conventions = DEFAULT,
    ) -> Self:  # fmt: skip
        rows = np.flatnonzero(weights)
        members = np.full(len(weights), -1)
        labels = rows if groups is None else groups[rows]
        members[rows] = np.unique(labels, return_inverse=True)[1]
        unit_strata = np.zeros(members.max() + 1, int)
        if strata is not None:
            # A group goes with its rarest stratum, so that rare presences are spread.
            rarity = np.argsort(np.argsort(-np.bincount(strata[rows]), kind="stable"))
            np.maximum.at(unit_strata, members[rows], rarity[strata[rows]])
        by_weight = groups is None and (conventions.draws_by_weight or not (weights % 1).any())
        return cls(weights, members, unit_strata, groups is not None, by_weight)

    def __len__(self) -> int:
        return len(self.strata)

    def bootstrap(self, rng: np.random.Generator) -> Array:
        """Weights from one draw: of as many rows as whole weights sum to, or of units alike."""
        chances = self._chances()
        whole = not (chances % 1).any()  # other weights count as scaled to a mean of 1
        counts, order = np.zeros(len(self)), np.argsort(self.strata, kind="stable")
        for units in np.split(order, np.flatnonzero(np.diff(self.strata[order])) + 1):
            total = chances[units].sum()
            size = round(total) if whole else len(units)
            counts[units] = rng.multinomial(size, chances[units] / total)
        return self._per_row(counts) * (1 if self.by_weight else self.weights)

    @property
    def too_heavy_to_bootstrap(self) -> bool:
        """Whether many rows have such weights that a bootstrap hardly ever holds them out."""
        chances = self._chances()
        return not (chances % 1).any() and chances[chances >= 4].sum() > chances.sum() / 3

    def _chances(self) -> Array:
        return self.weights[self.members >= 0] if self.by_weight else np.ones(len(self))

    def subsample(self, rng: np.random.Generator, share: float) -> Array:
        size = int(len(self) * share + 1e-9)
        if not 0 < size < len(self):
            raise ValueError(f"prob = {share:g} takes {size} of {len(self)} rows or groups.")
        chosen = np.zeros(len(self))
        evenly = (rng.integers(len(self)) + np.arange(size) * len(self)) // size
        chosen[self._shuffled(rng)[evenly]] = 1
        return self._per_row(chosen) * self.weights

    def kfold(self, rng: np.random.Generator, count: int) -> Iterator[Array]:
        if not 2 <= count <= len(self):
            raise ValueError(f"k-fold needs B from 2 to {len(self)} rows or groups, not {count}.")
        fold_of = np.empty(len(self), int)
        fold_of[self._shuffled(rng)] = np.arange(len(self)) % count
        return (self._per_row(fold_of != fold) * self.weights for fold in range(count))

    def _shuffled(self, rng: np.random.Generator) -> Array:
        """The units by stratum, in random order within each."""
        order = rng.permutation(len(self))
        return order[np.argsort(self.strata[order], kind="stable")]

    def _per_row(self, values: Array) -> Array:
        return np.append(values, 0.0)[self.members]
