"""Everything that a fit needs, each held once. Resampling replaces only the weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any, Self, TypeVar

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.all_classes import with_last_class
from gamboost.boosting.metric import Metric
from gamboost.engine.losses import fastest_loss
from gamboost.engine.search.prepared import Prepared
from gamboost.engine.solvers.wide_ridge import WideRidge
from gamboost.families.base import Family, Loss, has_own_loss
from gamboost.families.categorical import Multinomial, PerClass
from gamboost.families.continuous import Gaussian
from gamboost.families.lss.base import LSSFamily, LSSLoss
from gamboost.fit.designs import BasisDesigns, Designs, design_of
from gamboost.fit.fit import Structure
from gamboost.fit.path import Estimate, last_renewal
from gamboost.fit.terms import AdditiveTerms
from gamboost.frame.reading import Sample
from gamboost.frame.weights import rescaled
from gamboost.learners.btree import TreeLearner, Trees
from gamboost.learners.learner import LeastSquares, Update
from gamboost.linalg.design import Design
from gamboost.trees.features import Features

Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Problem:
    structure: Structure
    sample: Sample
    y: Array
    designs: Designs
    mstops: tuple[int, ...] = ()  # per parameter, if they take turns in a cycle
    shared: "_Shared | None" = None  # among refits
    barred: Array | None = None  # a mask of the terms that a fold has deselected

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

    @property
    def able(self) -> Array:
        """Which terms may be selected."""
        varying = self.structure.terms.kinds != "inert"
        return varying if self.barred is None else varying & ~self.barred

    @property
    def is_symmetric(self) -> bool:
        """Does the last class have a predictor while the learners fit?"""
        return self.family.per_class and self.structure.conventions.symmetric_classes

    @property
    def for_learners(self) -> "Problem":
        """The problem whose terms suit the `metrics`."""
        return self._with_last_class if self.is_symmetric else self

    @cached_property
    def _with_last_class(self) -> "Problem":
        def make() -> tuple[Structure, BasisDesigns]:
            assert isinstance(self.designs, BasisDesigns)
            structure = with_last_class(self.structure)
            assert isinstance(structure.terms, AdditiveTerms)
            return structure, structure.terms.on(self.designs.frame).kept()

        structure, designs = self._once((self.structure.terms, "all classes"), make)
        return replace(self, structure=structure, designs=replace(designs, rows=self.designs.rows))

    def start(self) -> Estimate:
        """Before the first step."""
        counted = self.family.rows_that_count(self.weights)
        if not isinstance(counted, slice):
            known = None if self.sample.offset is None else self.sample.offset[counted]
            sample = replace(Sample.of_weights(self.weights[counted]), offset=known)
            return replace(self, sample=sample, y=self.y[counted]).start()
        roles, family, known = self.structure.roles, self.family, self.sample.offset
        # An offset per row already holds the user's number.
        given = (roles.constant or 0.0 if known is None else 0.0) if roles.has_given_start else None
        nuisance = family.first_nuisance(self.y)
        start = Estimate((0.0,), {}, nuisance, nuisance, class_offsets=roles.class_offsets)
        if isinstance(family, LSSFamily):
            return self._start_of_several(start, family, given)
        if given is None and isinstance(family, Multinomial) and family.estimates_classes:
            shape = len(self.y), len(self.structure.classes)
            rows = np.broadcast_to(0.0 if known is None else known.reshape(len(known), -1), shape)
            by_class = family.class_offsets(self.y, self.weights, rows)
            return replace(start, class_offsets=tuple(by_class.tolist()))
        offsets = np.ravel(self.best_constant() if given is None else given)
        return replace(start, offsets=tuple(map(float, offsets)))

    def _start_of_several(
        self, start: Estimate, family: LSSFamily, first: float | None
    ) -> Estimate:
        roles, known = self.structure.roles, self.sample.offset
        given = first, *map(roles.start_of, range(1, len(family.parameters)))
        offsets = family.offsets(self.y, self.weights, given, known, self.is_fisher)
        exposures = [1.0, *(0.0 for _ in roles.further_constants)] if roles.exposed else []
        for k in roles.exposed:
            assert known is not None
            offsets[k], exposures[k] = family.beside_exposure(self.y, self.weights, known)
        return replace(start, offsets=tuple(map(float, offsets)), exposures=tuple(exposures))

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
            for k in self.structure.roles.exposed:
                f[k][:] += estimate.exposures[k] * known
        if by_class := estimate.class_offsets:
            f[0][:] += np.repeat(by_class, len(self.y))
        for term, total in estimate.totals.items():
            self.designs[term].add(total, f[self.structure.parameter_of(term)])
        return f

    def loss(self, estimate: Estimate, plain: bool = False) -> Loss:
        """As the loop had it when it reached `estimate`."""
        bind = type(self.family).bind if plain else fastest_loss
        loss = bind(self.family, self.y, self.weights)
        if isinstance(loss, LSSLoss) and self.is_fisher:
            loss.narrowest = loss.family.narrowest(self.y, self.weights)
        return loss.at(self.predictors(estimate), estimate.earlier_nuisance).with_best_nuisance()

    def metrics(self, estimate: Estimate) -> list[Metric]:
        """For each parameter, what holds for the step that follows `estimate`."""
        weights = self.for_learners._tiled(self.weights)
        if not self.is_fisher and self.shares is not None:
            return [Metric.of(weights, self.shares, 1.0)]
        if not self.is_fisher:
            return [Metric(weights)] * len(self.structure.predictors)
        information = self.information(self.loss(estimate.renewed))
        return [Metric.of(weights, h, self.family.gradient_per_score) for h in information]

    def information(self, loss: Loss) -> Array:
        """A row for each parameter, as the learners need it."""
        if self.is_symmetric and isinstance(loss, PerClass):
            return loss.fisher_of_all_classes()[None]
        return loss.fisher()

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

    def wide_ridge(self, term: int, weights: Array) -> WideRidge | None:
        """If the term has that form. Its plain learner may be cubic in the levels."""
        basis, trace = self.structure.terms[term], self.structure.trace
        if isinstance(basis, Trees) or self.family.per_class or not WideRidge.may_suit(basis):
            return None
        design = design_of(self.designs, term)
        return WideRidge.of(term, basis, design, weights, trace, self.balance(term))

    def prepared(self, terms: range) -> Prepared:
        """Of those that are no trees."""

        def make() -> Prepared:
            linear = [term for term in terms if self.structure.terms.kinds[term] != "tree"]
            return Prepared(self.structure, linear, self.designs)

        return self._once((self.structure.terms, terms), make)

    def _once(self, key: object, make: Callable[[], Made]) -> Made:
        return self.shared.get(key, make) if self.shared else make()

    def balance(self, term: int) -> float:
        return 1.0 if self.structure.balance is None else float(self.structure.balance[term])

    def _tiled(self, values: Array) -> Array:
        return np.tile(values, len(self.structure.classes)) if self.family.per_class else values

    def reweighted(self, fold: Array, barred: Array | None = None) -> "Problem":
        sample = replace(self.sample, weights=rescaled(fold), complete=None)
        return replace(self, sample=sample, barred=self.barred if barred is None else barred)

    def until(self, mstops: Sequence[int]) -> "Problem":
        return replace(self, mstops=tuple(mstops))

    def restricted(self, rows: Array) -> "Problem":
        """With the weight 0 outside a mask of rows."""
        return replace(self, sample=replace(self.sample, weights=self.weights * rows))

    def in_bag(self) -> "Problem":
        """Without the rows of weight 0, where they can be left out."""
        if self.structure.on_grid or self.weights.all():
            return self
        if self.family.needs_all_rows and not self.structure.conventions.ignores_zero_weights:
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
        self._lock, self._made = Lock(), dict[object, Any]()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def get(self, key: object, make: Callable[[], Made]) -> Made:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]
