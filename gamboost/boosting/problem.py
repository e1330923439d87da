"""Everything that a fit needs, each held once. Resampling replaces only the weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from gamboost.arrays import Array, DenseOrSparse
from gamboost.boosting.all_classes import with_even_penalties, with_last_class
from gamboost.engine.search.candidates import Prepared, centred_squares
from gamboost.engine.solvers.wide_ridge import WideRidge
from gamboost.families.base import Family, is_squared_error
from gamboost.families.loss import Loss
from gamboost.fit.fit import Structure
from gamboost.fit.path import Estimate, last_renewal
from gamboost.fit.terms import (
    AdditiveTerms,
    BasisDesigns,
    ColumnDesigns,
    Designs,
    add_effects,
    design_of,
)
from gamboost.frame.reading import Sample
from gamboost.frame.weights import rescaled
from gamboost.learners.btree import TreeLearner, Trees
from gamboost.learners.learner import LeastSquares, LevelMeans, Update
from gamboost.linalg.design import Design
from gamboost.mixed.loss import MixedLoss, Profile, ProfiledDesign
from gamboost.trees.features import Features

_LEAST_INFORMATION = 1e-12  # relative to the mean. It keeps u/h finite.
Made = TypeVar("Made")


class Metric(NamedTuple):
    """How learners measure a fit: by the rows' weights W, or by H, W times their information.

    Least squares of u/h under the weights H is one Fisher-scoring step: (X'HX + λK)⁻¹X'Wu.
    """

    weights: Array
    to_working: Array | None = None  # what the gradient is multiplied by
    profile: Profile | None = None  # beside random effects, whose share is taken from H

    @classmethod
    def of(cls, weights: Array, information: Array, gradient_per_score: float) -> "Metric":
        h = np.where(weights > 0, information, 0)
        if not np.isfinite(mean := np.average(h, weights=weights)):
            raise ValueError("The information is not finite. Check the response and offset.")
        h = np.where(weights > 0, np.maximum(h, _LEAST_INFORMATION * mean or 1e-100), mean or 1)
        return cls(weights * h, 1 / (gradient_per_score * h))

    def measuring(self, design: Design) -> Design:
        """The design, with its Gram matrix in this metric."""
        if self.profile is None:
            return design
        return ProfiledDesign(design.storage, design.transform, profile=self.profile)

    def columns(self, designs: ColumnDesigns, terms: range) -> tuple[DenseOrSparse, Array, Array]:
        """glmboost's columns on the rows, and for each X'HX, and the same in this metric."""
        span = slice(terms.start, terms.stop)
        columns, means = designs.matrix(span), designs.means[span]
        squares = centred_squares(columns, means, self.weights)
        if self.profile is None:
            return columns, squares, squares
        left = squares - self.profile.taken(columns, means)
        return columns, squares, np.maximum(left, 1e-12 * squares)

    def working(self, u: Array) -> Array:
        """The working response that the learners fit."""
        return u if self.to_working is None else u * self.to_working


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
        """Are the rows weighed by their information? Under squared error it is constant."""
        is_constant = is_squared_error(self.family) and not self.structure.random_terms
        return self.structure.descent == "fisher" and not is_constant

    @cached_property
    def shares(self) -> Array | None:
        return self.family.shares(self.y, self.weights)

    @property
    def sizes(self) -> Array:
        """How many observations each row stands for."""
        return self.weights if self.shares is None else self.weights * self.shares

    def renews(self, m: int) -> bool:
        """Are Fisher's weights computed anew after m steps?"""
        return self.is_fisher and last_renewal(m) == m

    def may_leap(self, parameter: int) -> bool:
        """Must long steps be checked? On a log scale they may overshoot, yet lower the risk."""
        as_in_mboost = not self.is_fisher and len(self.structure.predictors) == 1
        return (
            not as_in_mboost and self.family.shortens and bool(self.family.link_scale_of(parameter))
        )

    @property
    def selectable(self) -> Array:
        """A mask of the terms that may be selected."""
        kinds = self.structure.terms.kinds
        varying = (kinds != "inert") & (kinds != "random")
        return varying if self.barred is None else varying & ~self.barred

    @property
    def is_symmetric(self) -> bool:
        """Does the last class have a predictor while the learners fit?"""
        return self._treats_classes_alike and not self.structure.random_terms

    @property
    def _treats_classes_alike(self) -> bool:
        return self.family.per_class and self.structure.conventions.symmetric_classes

    @property
    def for_learners(self) -> "Problem":
        """The problem whose terms suit the `metrics`."""
        return self._with_last_class if self._treats_classes_alike else self

    @cached_property
    def _with_last_class(self) -> "Problem":
        def make() -> tuple[Structure, BasisDesigns]:
            assert isinstance(self.designs, BasisDesigns)
            change = with_last_class if self.is_symmetric else with_even_penalties
            structure = change(self.structure)
            assert isinstance(structure.terms, AdditiveTerms)
            return structure, structure.terms.on(self.designs.frame).kept()

        structure, designs = self._once((self.structure.terms, "all classes"), make)
        return replace(self, structure=structure, designs=replace(designs, rows=self.designs.rows))

    def start(self, plain: bool = False) -> Estimate:
        """The estimate before the first step."""
        counted = self.family.rows_that_count(self.weights)
        if not isinstance(counted, slice):
            known = None if self.sample.offset is None else self.sample.offset[counted]
            sample = replace(Sample.of_weights(self.weights[counted]), offset=known)
            return replace(self, sample=sample, y=self.y[counted]).start(plain)
        roles, family, known = self.structure.roles, self.family, self.sample.offset
        # An offset per row already holds the user's number.
        given = (roles.constant or 0.0 if known is None else 0.0) if roles.has_given_start else None
        family = family.with_nuisance(nuisance := family.first_nuisance(self.y))
        start = Estimate((0.0,), {}, nuisance, nuisance, class_offsets=roles.class_offsets)
        if given is None and (by_class := family.class_offsets(self.y, self.weights, known)):
            return replace(start, class_offsets=by_class)
        each = [given, *map(roles.start_of, range(1, len(self.structure.predictors)))]
        exposures = [0.0] * len(each) if roles.exposed else []
        for k in roles.exposed:
            assert known is not None
            each[k], exposures[k] = family.beside_exposure(self.y, self.weights, known, k)
        if exposures and known is not None:
            exposures[0] = family.first_exposure(self.y, self.weights, exposures)
            known = exposures[0] * known
        offsets = family.starting_values(self.y, self.weights, each, known, self.is_fisher, plain)
        return replace(start, offsets=tuple(map(float, offsets)), exposures=tuple(exposures))

    def predictors(self, estimate: Estimate) -> tuple[Array, ...]:
        """Each parameter's f on the rows. With a predictor per class, those follow each other."""
        f = tuple(self.tiled(np.full(len(self.y), offset)) for offset in estimate.offsets)
        if (known := self.sample.offset) is not None:
            known = self.tiled(known) if known.ndim == 1 else known.ravel("F")
            for own, factor in zip(f, estimate.exposures or [1.0], strict=False):
                own[:] += factor * known
        if by_class := estimate.class_offsets:
            f[0][:] += np.repeat(by_class, len(self.y))
        for predictor, own in zip(self.structure.predictors, f, strict=True):
            add_effects(self.designs.__getitem__, predictor.terms, estimate.totals, own)
        return f

    def bind(self, plain: bool = False) -> Loss:
        """The loss on these rows, not yet at any predictors."""
        return self.family.loss_on(self.y, self.weights, plain)

    def placed(self, loss: Loss, estimate: Estimate) -> Loss:
        """That loss as the loop had it when it reached `estimate`."""
        loss = loss.for_fisher_steps() if self.is_fisher else loss
        return loss.at(self.predictors(estimate), estimate.earlier_nuisance).with_best_nuisance()

    def loss(self, estimate: Estimate, plain: bool = False) -> Loss:
        return self.placed(self.bind(plain), estimate)

    def metrics(self, estimate: Estimate, loss: Loss | None = None) -> list[Metric]:
        """Each parameter's, for the step that follows `estimate`. A `loss` must stand there."""
        weights = self.for_learners.tiled(self.weights)
        if isinstance(loss, MixedLoss):
            each = enumerate(Metric.of(weights, h, 1.0) for h in loss.step_information())
            return [x._replace(profile=loss.profile(k)) for k, x in each]
        if not self.is_fisher and self.shares is not None:
            return [Metric.of(weights, self.shares, 1.0)] * len(self.structure.predictors)
        if not self.is_fisher:
            return [Metric(weights)] * len(self.structure.predictors)
        if loss is None or estimate.renewed is not estimate:
            loss = self.placed(loss or self.bind(), estimate.renewed)
        information = loss.step_information()
        return [Metric.of(weights, h, self.family.gradient_per_score) for h in information]

    def learner(
        self, term: int, weights: Array, total: Update | None = None
    ) -> LeastSquares | TreeLearner:
        """One term's learner. A cumulative constraint needs its `total`."""
        if isinstance(basis := self.structure.terms[term], Trees):
            rows = self.designs[term]
            assert isinstance(rows, Features)
            return basis.grower(term, rows, self.sizes, weights, self.balance(term))
        return self.least_squares(term, weights, total)

    def least_squares(self, term: int, weights: Array, total: Update | None = None) -> LeastSquares:
        """A linear term's learner, whose time is not cubic in the levels of a plain factor."""
        design = design_of(self.designs, term)
        if self.structure.terms[term].is_plain_factor(design, weights):
            return LevelMeans.of(term, design, weights, self.balance(term))
        return self.dense(term, weights, total, design)

    def dense(
        self, term: int, weights: Array, total: Update | None, design: Design | None
    ) -> LeastSquares:
        """A linear term's learner, from an eigendecomposition."""
        assert total is None or isinstance(total, np.ndarray)
        structure, design = self.structure, design or design_of(self.designs, term)
        basis, nu = structure.terms[term], structure.predictors[structure.parameter_of(term)].nu
        return basis.learner(term, design, weights, structure.trace, self.balance(term), total, nu)

    def wide_ridge(
        self, term: int, weights: Array, design: Design | None = None
    ) -> WideRidge | None:
        """None unless the term has that form. Its dense learner may be cubic in the levels."""
        basis, trace = self.structure.terms[term], self.structure.trace
        if isinstance(basis, Trees) or self.family.per_class or not WideRidge.may_suit(basis):
            return None
        design = design or design_of(self.designs, term)
        return WideRidge.of(term, basis, design, weights, trace, self.balance(term))

    def prepared(self, terms: range) -> Prepared:
        """The designs of those terms that compete and are no trees, as searches need them."""

        def make() -> Prepared:
            kinds = self.structure.terms.kinds
            linear = [term for term in terms if kinds[term] not in ("tree", "random")]
            return Prepared(self.structure, linear, self.designs)

        return self._once((self.structure.terms, terms), make)

    def _once(self, key: object, make: Callable[[], Made]) -> Made:
        return self.shared.get(key, make) if self.shared else make()

    def balance(self, term: int) -> float:
        return 1.0 if self.structure.balance is None else float(self.structure.balance[term])

    def tiled(self, values: Array) -> Array:
        """A value per row, repeated for each class that has a predictor."""
        return np.tile(values, len(self.structure.classes)) if self.family.per_class else values

    def reweighted(self, fold: Array, barred: Array | None = None) -> "Problem":
        sample = replace(self.sample, weights=rescaled(fold), complete=None)
        return replace(self, sample=sample, barred=self.barred if barred is None else barred)

    def until(self, mstops: Sequence[int]) -> "Problem":
        return replace(self, mstops=tuple(mstops))

    def restricted(self, rows: Array) -> "Problem":
        """The problem with the weight 0 outside a mask of rows."""
        return replace(self, sample=replace(self.sample, weights=self.weights * rows))

    def in_bag(self) -> "Problem":
        """The problem without its rows of weight 0, where they can be left out."""
        if self.structure.on_grid or self.weights.all():
            return self
        if self.family.needs_all_rows and not self.structure.conventions.ignores_zero_weights:
            return self
        (rows,) = self.weights.nonzero()
        designs = replace(self.designs, rows=rows)
        return replace(self, sample=self.sample.take(rows), y=self.y[rows], designs=designs)

    def for_refits(self) -> "Problem":
        """The problem with designs that all folds share, and nothing that workers do not need."""
        sample = replace(Sample.of_weights(self.weights), offset=self.sample.offset)
        return replace(self.sharing(), sample=sample, designs=self.designs.kept())

    def sharing(self) -> "Problem":
        """The problem whose copies prepare each design only once."""
        return self if self.shared else replace(self, shared=_Shared())


class _Shared:
    """Values that the first thread to ask makes for all. They are not sent to other processes."""

    def __init__(self) -> None:
        self._lock, self._made = Lock(), dict[object, Any]()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def get(self, key: object, make: Callable[[], Made]) -> Made:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]
