"""From a refit to the ends of a band, around any effect or prediction."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Self

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.effects.average_effect import TermOnRows
from gamboost.effects.linear_predictor import LinearPredictor, WeightedSum
from gamboost.effects.parts import Part
from gamboost.errors import some, warn
from gamboost.families.base import has_information
from gamboost.fit.designs import TermDesign
from gamboost.fit.fit import Fit
from gamboost.inference.bands.columns import by_class, in_chunks, least_df
from gamboost.inference.bands.information import nuisance_steps
from gamboost.inference.bands.refit import Refit, refit
from gamboost.learners.basis.basis import MOST_COLUMNS
from gamboost.linalg.design import Design

_AFFORDABLE = 2000  # columns
_INSTEAD = "Use confint(), which draws bootstrap samples."


class Refits:
    """A model's, of which the latest are kept."""

    def __init__(self, fit: Fit, problem: Problem) -> None:
        if not has_information(family := fit.structure.family):
            raise ValueError(f"bands= needs a likelihood, which {family!r} lacks. {_INSTEAD}")
        self.fit, self._problem = fit, problem
        if (count := len(fit.structure.labels)) > max(20, problem.weights.sum() / 2):
            warn(
                f"Bands take the selected terms as given. With {count} candidates for so few rows, "
                "selection follows the noise, and they cover less often than their level says."
            )
        self._refit = lru_cache(3)(partial(refit, fit, problem))

    def __reduce__(self) -> tuple[type[Self], tuple[Fit, Problem]]:
        return type(self), (self.fit, self._problem)  # for dask's workers, without the cache

    def with_terms(self, asked: set[int], all_terms: bool) -> Refit:
        """The selected terms and those asked for, or `all_terms` all, if the rows can bear them.

        A term that was not selected may still be confounded with one that was.
        """
        structure, classes = self.fit.structure, len(self.fit.structure.classes) or 1
        kinds, bases = structure.terms.kinds, structure.terms
        varying = ~np.isin(kinds, ["constant", "inert"])
        terms = sorted(term for term in {*self.fit.totals, *asked} if varying[term])
        if trees := [structure.labels[term] for term in terms if kinds[term] == "tree"]:
            raise ValueError(f"bands= does not go with trees, as in {some(trees)}. {_INSTEAD}")
        if all_terms and len(kinds) <= _AFFORDABLE:
            every = structure.without_trees(np.flatnonzero(varying).tolist())
            df = sum(least_df(bases[term], classes) for term in every)
            if df <= structure.size / 5 and sum(bases[t].width for t in every) <= _AFFORDABLE:
                terms = every
        if (width := sum(bases[term].width for term in terms)) > MOST_COLUMNS:
            limit = f"at most {MOST_COLUMNS} columns, and the selected terms have {width}"
            raise ValueError(f"bands= takes {limit}. {_INSTEAD}")
        return self._refit(tuple(terms))


@dataclass(frozen=True, eq=False)
class RefitBand:
    refits: Refits
    level: float
    all_terms: bool  # not for predictions, whose rows need only the selected terms' columns

    def on_link(self, part: Part, predictor: LinearPredictor) -> tuple[Array, Array]:
        linear, centre = _Linear(self, part, predictor), predictor.values(part.fit.totals)
        errors = np.empty(predictor.shape)
        for points, x in linear.chunks():
            centre[:, points] += x @ linear.shift
            errors[:, points] = linear.error(x)
        half = self._quantile(linear.refit) * errors
        return centre - half, centre + half

    def of_classes(self, part: Part, predictor: LinearPredictor) -> tuple[Array, Array]:
        """By the delta method, on the logit of each probability."""
        linear, centre = _Linear(self, part, predictor), predictor.values(part.fit.totals)
        loss, ends = (
            linear.refit.loss,
            np.empty((2, len(part.fit.structure.levels), predictor.shape[1])),
        )

        def logits(f: Array, nuisance: Array) -> Array:
            family = loss.family.with_nuisance(nuisance)
            p = family.response(f.T if family.per_class else f[0]).T
            return scipy.special.logit(np.clip(p, 1e-300, 1 - 1e-12))

        for points, x in linear.chunks():
            f, nuisance = centre[:, points] + x @ linear.shift, loss.nuisance
            steps = 1e-4 * np.eye(len(f))[:, :, None]
            slopes = [(logits(f + h, nuisance) - logits(f - h, nuisance)) / 2e-4 for h in steps]
            x = np.einsum("kci,kij->cij", slopes, x)
            for j, h in enumerate(nuisance_steps(loss)[: linear.extra], -linear.extra):
                x[:, :, j] = (logits(f, nuisance + h) - logits(f, nuisance - h)) / (2 * h.max())
            half = self._quantile(linear.refit) * linear.error(x)
            ends[:, :, points] = scipy.special.expit(logits(f, nuisance) + np.array([-half, half]))
        return ends[0], ends[1]

    def _quantile(self, refit: Refit) -> float:
        return float(scipy.special.stdtrit(min(refit.residual_df, 1e9), (1 + self.level) / 2))


class _Linear:
    """A predictor as a linear function of those of the refit's columns that it depends on."""

    def __init__(self, band: RefitBand, part: Part, predictor: LinearPredictor) -> None:
        structure = band.refits.fit.structure
        first = structure.predictors[part.position].terms.start
        asked = {first + term for term in predictor.terms}
        self.refit, self._predictor = band.refits.with_terms(asked, band.all_terms), predictor
        columns, is_prediction = self.refit.columns, predictor.offset is not None
        self.extra = len(self.refit.covariance) - columns.width  # nuisance parameters
        read, blocks, places = set(structure.columns(asked)), dict[int, slice](), list[int]()
        self._vectors, offsets = {}, []
        for block, span in zip(columns.blocks, columns.spans, strict=True):
            own = structure.parameter_of(block.term) == part.position
            overlaps = not is_prediction and read.intersection(structure.columns([block.term]))
            if own and (block.term in asked or overlaps):  # all others stand at their means
                term = block.term - first
                blocks[term] = slice(len(places), len(places) + len(block.penalty))
                places += range(span.start, span.stop)
                self._vectors[term] = block.vectors
                offsets.append(-block.means * (is_prediction or term in predictor.means))
        layers = slice(part.position, part.position + predictor.shape[0])
        offsets += [np.diag(columns.constants)[layers] * is_prediction]
        places += range(columns.width - columns.layers, len(self.refit.covariance))
        self._blocks = blocks
        self._offsets = np.hstack([*offsets, np.zeros((predictor.shape[0], self.extra))])
        self.shift = np.append(self.refit.shift, np.zeros(self.extra))[places]
        self._covariance = self.refit.covariance[np.ix_(places, places)]
        if not is_prediction:
            self._take_over_shared(np.array(places), {term - first for term in asked})

    def _take_over_shared(self, places: Array, asked: set[int]) -> None:
        """No data can split a line between bols(x) and bbs(x). Others keep their boosted part."""
        others, free = np.zeros((2, len(places)), bool)
        for term, span in self._blocks.items():
            others[span], free[span] = (
                term not in asked,
                self.refit.columns.penalty[places[span]] == 0,
            )
        if not (others & free).any():
            return
        values, vectors = np.linalg.eigh(self.refit.information[np.ix_(places[free], places[free])])
        if values[0] >= 1e-9:
            return
        shared = np.zeros((len(places), np.count_nonzero(values < 1e-9)))
        shared[free] = vectors[:, values < 1e-9]
        moving = np.eye(len(places))
        moving[:, others] -= shared @ scipy.linalg.pinv(shared[others], atol=1e-6)
        self.shift, self._covariance = moving @ self.shift, moving @ self._covariance @ moving.T

    def chunks(self) -> Iterator[tuple[Array, Array]]:
        """Some points at a time, with the function as classes × points × columns."""
        classes, size = self._predictor.shape
        terms = self._blocks.keys() & self._predictor.terms
        designs = {term: self._predictor.design(term) for term in terms}
        summands = [
            (self._blocks[term], design, design.stored(self._vectors[term]), factors, rows)
            for term in terms
            for design, factors, rows in _summands(designs[term], size)
        ]
        for points in in_chunks(size, self._offsets.size):
            x = np.repeat(self._offsets[:, None], len(points), axis=1)
            for span, design, stored, factors, rows in summands:
                own = by_class(design, stored, rows[points], classes)
                x[:, :, span] += factors[points, None] * own
            for term, whole in designs.items():
                if isinstance(whole, TermOnRows) and whole.mean:
                    # The columns are centred, so 0 is the average effect.
                    x[:, whole.averaged[points], self._blocks[term]] = 0
            yield points, x

    def error(self, x: Array) -> Array:
        variances = np.empty(x.shape[:2])
        for k, own in enumerate(x):
            live, covariance = own.any(axis=0), self._covariance  # a class has few of the columns
            if not live.all():
                own, covariance = own[:, live], covariance[np.ix_(live, live)]
            variances[k] = np.einsum("ij,ij->i", own @ covariance, own)
        return np.sqrt(np.maximum(variances, 0))


def _summands(whole: TermDesign, size: int) -> Iterator[tuple[Design, Array, Array]]:
    """The matrices in a term's design, each with a factor and one of its rows for every point."""
    rows = np.arange(size)
    if isinstance(whole, TermOnRows):
        if whole.averaged.all():
            return
        rows = np.maximum(np.cumsum(~whole.averaged) - 1, 0)  # any row will do for the averaged
        whole = whole.design
    for factor, design in whole.summands if isinstance(whole, WeightedSum) else [(1.0, whole)]:
        assert isinstance(design, Design)
        yield design, np.broadcast_to(factor, size), rows
