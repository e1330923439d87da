"""Everything that a fit needs, each held once. Resampling replaces only the weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Self

import numpy as np

from gamboost.boosting.metric import Metric
from gamboost.engine.losses import fastest_loss
from gamboost.engine.prepared import Prepared
from gamboost.families.continuous import Gaussian
from gamboost.families.family import Family, Loss, has_own_loss
from gamboost.families.lss import LSSFamily
from gamboost.fit.designs import Designs, design_of
from gamboost.fit.fit import Structure
from gamboost.fit.path import Estimate, last_renewal
from gamboost.frame.reading import Sample
from gamboost.frame.weights import rescaled
from gamboost.learners.btree import TreeLearner, Trees
from gamboost.learners.learner import LeastSquares, Update
from gamboost.linalg.design import Design
from gamboost.linalg.native import Array
from gamboost.trees.features import Features


@dataclass(frozen=True, eq=False)
class Problem:
    structure: Structure
    sample: Sample
    y: Array
    designs: Designs
    mstops: tuple[int, ...] = ()  # per parameter, if they take turns in a cycle
    shared: "_Shared | None" = None  # among refits

    @property
    def family(self) -> Family:
        return self.structure.family

    @property
    def weights(self) -> Array:
        return self.sample.weights

    @property
    def is_fisher(self) -> bool:
        """Under squared error, Fisher's steps are the gradient's."""
        plain = type(self.family) is Gaussian
        return self.structure.descent == "fisher" and not plain

    @cached_property
    def shares(self) -> Array | None:
        return self.family.shares(self.y, self.weights)

    @property
    def sizes(self) -> Array:
        """How many observations each row stands for."""
        return self.weights if self.shares is None else self.weights * self.shares

    def renews(self, m: int) -> bool:
        return self.is_fisher and last_renewal(m) == m

    def may_leap(self, parameter: int) -> bool:
        """On a log or logit scale, a step far past some rows' minimum may still lower the risk."""
        as_in_mboost = not self.is_fisher and len(self.structure.predictors) == 1
        return not as_in_mboost and bool(self.family.link_scale_of(parameter))

    def start(self) -> Estimate:
        """Before the first step."""
        roles, family, known = self.structure.roles, self.family, self.sample.offset
        # An offset per row already holds the user's number.
        given = (roles.constant or 0.0 if known is None else 0.0) if roles.has_given_start else None
        if isinstance(family, LSSFamily):
            every = given, *roles.further_constants
            offsets = family.offsets(self.y, self.weights, every, known, self.is_fisher)
        else:
            offsets = list(np.ravel(self.best_constant() if given is None else given))
        nuisance = family.first_nuisance(self.y)
        return Estimate(tuple(map(float, offsets)), {}, nuisance, nuisance)

    def best_constant(self) -> float:
        """The family's starting value, or the one beside the offset per row if there is one."""
        if (known := self.sample.offset) is None:
            return self.family.offset(self.y, self.weights)
        # Without its level, so that the unit of an exposure cannot reach the search.
        level = float(np.average(known, weights=self.weights))
        kind = Family if has_own_loss(self.family) else type(self.family)
        centred = self._tiled(known - level)
        return kind.offset_beside(self.family, self.y, self.weights, centred) - level

    def predictors(self, estimate: Estimate) -> tuple[Array, ...]:
        """Each parameter's f on the rows. With a predictor per class, those follow each other."""
        f = tuple(self._tiled(np.full(len(self.y), offset)) for offset in estimate.offsets)
        if (known := self.sample.offset) is not None:
            f[0][:] += self._tiled(known) if known.ndim == 1 else known.ravel("F")
        if by_class := self.structure.roles.class_offsets:
            f[0][:] += np.repeat(by_class, len(self.y))
        for term, total in estimate.totals.items():
            self.designs[term].add(total, f[self.structure.parameter_of(term)])
        return f

    def loss(self, estimate: Estimate, plain: bool = False) -> Loss:
        """As the loop had it when it reached `estimate`."""
        bind = type(self.family).bind if plain else fastest_loss
        loss = bind(self.family, self.y, self.weights)
        return loss.at(self.predictors(estimate), estimate.earlier_nuisance).with_best_nuisance()

    def metrics(self, estimate: Estimate) -> list[Metric]:
        """For each parameter, what holds for the step that follows `estimate`."""
        weights = self._tiled(self.weights)
        if not self.is_fisher and self.shares is not None:
            return [Metric.of(weights, self.shares, 1.0)]
        if not self.is_fisher:
            return [Metric(weights)] * len(self.structure.predictors)
        loss = self.loss(estimate.renewed)
        return [Metric.of(weights, h, self.family.gradient_per_score) for h in loss.fisher()]

    def learner(
        self, term: int, weights: Array, total: Update | None = None
    ) -> LeastSquares | TreeLearner:
        """One term's learner. A cumulative constraint needs its `total`."""
        if isinstance(basis := self.structure.terms[term], Trees):
            rows = self.designs[term]
            assert isinstance(rows, Features)
            return basis.grower(term, rows, self.sizes, weights, self.balance(term))
        return self.least_squares(term, weights, total)

    def least_squares(
        self, term: int, weights: Array, total: Update | None = None, design: Design | None = None
    ) -> LeastSquares:
        assert total is None or isinstance(total, np.ndarray)
        structure, design = self.structure, design or design_of(self.designs, term)
        basis, nu = structure.terms[term], structure.predictors[structure.parameter_of(term)].nu
        return basis.learner(term, design, weights, structure.trace, self.balance(term), total, nu)

    def prepared(self, terms: range) -> Prepared:
        """Of those that are no trees."""

        def make() -> Prepared:
            linear = [term for term in terms if self.structure.terms.kinds[term] != "tree"]
            return Prepared(self.structure, linear, self.designs)

        return self.shared.get((self.structure.terms, terms), make) if self.shared else make()

    def balance(self, term: int) -> float:
        return 1.0 if self.structure.balance is None else float(self.structure.balance[term])

    def _tiled(self, values: Array) -> Array:
        return np.tile(values, len(self.structure.classes)) if self.family.per_class else values

    def reweighted(self, fold: Array) -> "Problem":
        return replace(self, sample=replace(self.sample, weights=rescaled(fold)))

    def until(self, mstops: Sequence[int]) -> "Problem":
        return replace(self, mstops=tuple(mstops))

    def restricted(self, rows: Array) -> "Problem":
        """With the weight 0 outside a mask of rows."""
        return replace(self, sample=replace(self.sample, weights=self.weights * rows))

    def in_bag(self) -> "Problem":
        """Without the rows of weight 0, where they can be left out."""
        if self.structure.on_grid or self.family.needs_all_rows or self.weights.all():
            return self
        (rows,) = self.weights.nonzero()
        designs = replace(self.designs, rows=rows)
        return replace(self, sample=self.sample.take(rows), y=self.y[rows], designs=designs)

    def for_refits(self) -> "Problem":
        """With designs that are built once for all folds, and without what workers do not need."""
        sample = replace(Sample.of_weights(self.weights), offset=self.sample.offset)
        return replace(
            self, sample=sample, designs=self.designs.kept(), shared=self.shared or _Shared()
        )


class _Shared:
    """Made by the first thread that asks, and not sent to other processes."""

    def __init__(self) -> None:
        self._lock, self._made = Lock(), dict[object, Prepared]()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def get(self, key: object, make: Callable[[], Prepared]) -> Prepared:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]
