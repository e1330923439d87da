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
from gamboost.effects.which import Part
from gamboost.errors import some, warn
from gamboost.families.base import has_information
from gamboost.fit.fit import Fit
from gamboost.fit.terms import TermDesign
from gamboost.inference.bands.columns import by_class, in_chunks, least_df
from gamboost.inference.bands.information import nuisance_steps
from gamboost.inference.bands.refit import Refit, refit
from gamboost.learners.basis.basis import MOST_COLUMNS
from gamboost.linalg.design import Design

_AFFORDABLE = 2000  # columns
_INSTEAD = "Use confint(), which draws bootstrap samples."


class Refits:
    """A model's penalised refits, of which the latest three are kept."""

    def __init__(self, fit: Fit, problem: Problem) -> None:
        if not has_information(family := fit.structure.family):
            raise ValueError(f"bands= needs a likelihood, which {family!r} lacks. {_INSTEAD}")
        self.fit = fit
        self._problem = problem
        if (count := len(fit.structure.labels)) > max(20, problem.weights.sum() / 2):
            warn(
                f"Bands take the selected terms as given. With {count} candidates for so few rows, "
                "selection follows the noise, and they cover less often than their level says."
            )
        self._refit = lru_cache(3)(partial(refit, fit, problem))

    def __reduce__(self) -> tuple[type[Self], tuple[Fit, Problem]]:
        return type(self), (self.fit, self._problem)  # for dask's workers, without the cache

    def with_terms(self, asked: set[int], all_terms: bool) -> Refit:
        """The refit of the selected terms and those asked for, or `all_terms` if rows allow.

        A term that was not selected may still be confounded with one that was.
        """
        structure = self.fit.structure
        kinds, bases = structure.terms.kinds, structure.terms
        varying = ~np.isin(kinds, ["constant", "inert"])
        terms = sorted(term for term in {*self.fit.totals, *asked} if varying[term])
        if trees := [structure.labels[term] for term in terms if kinds[term] == "tree"]:
            raise ValueError(f"bands= does not go with trees, as in {some(trees)}. {_INSTEAD}")
        if all_terms and len(kinds) <= _AFFORDABLE:
            every = structure.without_trees(np.flatnonzero(varying).tolist())
            df = sum(least_df(bases[term], structure.outputs) for term in every)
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

    def on_link(self, part: Part, predictor: LinearPredictor, boosted: Array) -> Array:
        """The refit's values, less and plus a multiple of their standard errors."""
        linear = _OnRefit(self, part, predictor)
        ends = np.empty((2, *predictor.shape))
        for points, f, x in linear.chunks(boosted):
            ends[:, :, points] = f + linear.margins(x)
        return ends

    def of_classes(self, part: Part, predictor: LinearPredictor, boosted: Array) -> Array:
        """The ends for each class's probability, by the delta method on its logit."""
        linear = _OnRefit(self, part, predictor)
        loss, nuisance = linear.refit.loss, linear.refit.loss.nuisance
        ends = np.empty((2, len(part.structure.levels), predictor.shape[1]))

        def logits(f: Array, nuisance: Array) -> Array:
            family = loss.family.with_nuisance(nuisance)
            p = family.response(f.T if family.per_class else f[0]).T
            return scipy.special.logit(np.clip(p, 1e-300, 1 - 1e-12))

        for points, f, x in linear.chunks(boosted):
            steps = 1e-4 * np.eye(len(f))[:, :, None]
            slopes = [(logits(f + h, nuisance) - logits(f - h, nuisance)) / 2e-4 for h in steps]
            x = np.einsum("kci,kij->cij", slopes, x)
            for j, h in enumerate(nuisance_steps(loss)[: linear.extra], -linear.extra):
                x[:, :, j] = (logits(f, nuisance + h) - logits(f, nuisance - h)) / (2 * h.max())
            ends[:, :, points] = scipy.special.expit(logits(f, nuisance) + linear.margins(x))
        return ends


class _OnRefit:
    """A linear predictor as a function of those of the refit's columns that it depends on."""

    def __init__(self, band: RefitBand, part: Part, predictor: LinearPredictor) -> None:
        structure = band.refits.fit.structure
        first = structure.predictors[part.position].terms.start
        asked = {first + term for term in predictor.terms}
        self.refit = band.refits.with_terms(asked, band.all_terms)
        self._predictor = predictor
        df = min(self.refit.residual_df, 1e9)
        self._quantile = scipy.special.stdtrit(df, (1 + band.level) / 2)
        columns = self.refit.columns
        is_prediction = predictor.offset is not None
        self.extra = len(self.refit.covariance) - columns.width  # nuisance parameters
        read = set(structure.columns(asked))
        self._blocks: dict[int, tuple[slice, Array]] = {}  # a term's columns, and their vectors
        places: list[int] = []
        offsets = []
        for block, span in zip(columns.blocks, columns.spans, strict=True):
            own = structure.parameter_of(block.term) == part.position
            overlaps = not is_prediction and read.intersection(structure.columns([block.term]))
            # A prediction without a random term puts it at 0. Other terms stand at their means.
            is_zero = is_prediction and structure.terms[block.term].random_groups
            if own and (block.term in asked or overlaps or is_zero):
                term = block.term - first
                self._blocks[term] = (
                    slice(len(places), len(places) + len(block.penalty)),
                    block.vectors,
                )
                places += range(span.start, span.stop)
                offsets.append(-block.means * (is_prediction or term in predictor.means))
        layers = slice(part.position, part.position + predictor.shape[0])
        offsets += [np.diag(columns.constants)[layers] * is_prediction]
        places += range(columns.width - columns.layers, len(self.refit.covariance))
        self._offsets = np.hstack([*offsets, np.zeros((predictor.shape[0], self.extra))])
        self._shift = np.append(self.refit.shift, np.zeros(self.extra))[places]
        self._covariance = self.refit.covariance[np.ix_(places, places)]
        if not is_prediction:
            self._take_over_shared(np.array(places))

    def _take_over_shared(self, places: Array) -> None:
        """Give the asked terms the refit's change in any line that they share with others.

        No data can split a line between bols(x) and bbs(x), so others keep their boosted part.
        """
        others, free = np.zeros((2, len(places)), bool)
        for term, (span, _) in self._blocks.items():
            others[span] = term not in self._predictor.terms
            free[span] = self.refit.columns.penalty[places[span]] == 0
        if not (others & free).any():
            return
        values, vectors = np.linalg.eigh(self.refit.information[np.ix_(places[free], places[free])])
        if values[0] >= 1e-9:
            return
        shared = np.zeros((len(places), np.count_nonzero(values < 1e-9)))
        shared[free] = vectors[:, values < 1e-9]
        projection = np.eye(len(places))
        projection[:, others] -= shared @ scipy.linalg.pinv(shared[others], atol=1e-6)
        self._shift, self._covariance = (
            projection @ self._shift,
            projection @ self._covariance @ projection.T,
        )

    def chunks(self, boosted: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Some points, the refit's values there, and their design: classes × points × columns."""
        classes, size = self._predictor.shape
        terms = sorted(self._blocks.keys() & self._predictor.terms)
        designs = [(self._predictor.design(term), *self._blocks[term]) for term in terms]
        matrices = [
            (span, design, design.stored(vectors), rows, weights)
            for whole, span, vectors in designs
            for design, rows, weights in _matrices(whole, size)
        ]
        for points in in_chunks(size, self._offsets.size):
            x = np.repeat(self._offsets[:, None], len(points), axis=1)
            for span, design, stored, rows, weights in matrices:
                own = by_class(design, stored, rows[points], classes)
                x[:, :, span] += weights[points, None] * own
            for whole, span, _ in designs:
                if isinstance(whole, TermOnRows) and whole.mean:
                    x[:, whole.averaged[points], span] = 0  # the mean of centred columns
            yield points, boosted[:, points] + x @ self._shift, x

    def margins(self, x: Array) -> Array:
        """What the lower and the upper end add to the values that have the design x."""
        variances = np.empty(x.shape[:2])
        for k, own in enumerate(x):
            covariance = self._covariance
            if not (used := own.any(axis=0)).all():  # a class has few of the columns
                own, covariance = own[:, used], covariance[np.ix_(used, used)]
            variances[k] = np.einsum("ij,ij->i", own @ covariance, own)
        return np.multiply.outer(
            [-self._quantile, self._quantile], np.sqrt(np.maximum(variances, 0))
        )


def _matrices(whole: TermDesign, size: int) -> Iterator[tuple[Design, Array, Array]]:
    """The matrices in a term's design, each with a row and a weight for every point."""
    rows = np.arange(size)
    if isinstance(whole, TermOnRows):
        if whole.mean:  # the design lacks the averaged points, for which any row will do
            if whole.averaged.all():
                return
            rows = np.maximum(np.cumsum(~whole.averaged) - 1, 0)
        whole = whole.design
    for weights, design in whole.summands if isinstance(whole, WeightedSum) else [(1.0, whole)]:
        assert isinstance(design, Design)
        yield design, rows, np.broadcast_to(weights, size)
