"""Further terms for what a fit has left: finer curves, and pairs."""

import math
from collections.abc import Sequence
from itertools import combinations, islice
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy

from gamboost.boosting.problem import Problem
from gamboost.inference.interactions import Screen, pair_term, screenable
from gamboost.learners.brandom import brandom
from gamboost.learners.bstick import bstick
from gamboost.learners.term import Term
from gamboost.sklearn.detail import Bins, Detail, Scores, detail

Names: TypeAlias = tuple[str, ...]
_LEVEL = 0.05
_MOST_SCREENED = 50  # variables
_LEADING = 8  # variables, whose pairs are all looked at closely, since bins may hide fine detail
_PROMISING = 30  # further pairs, by the coarse screen
_MOST_COLUMNS = 1200
_MOST_DENSE = 400  # columns beside missing values, whose system is not banded
_MOST_CELLS = 20_000  # of two factors
_LEAST_KNOTS = 8
_LEAST_GAIN = 15.0  # as a χ²
_LEAST_SHARE = 0.01  # of the best candidate's gain
_DF_SHARE, _LEAST_DF = 0.3, 3.0  # A term is selected several times, and so exceeds its own df.


class Refinement(NamedTuple):
    names: Names
    term: Term


class Refinements:
    """The candidates among some variables, which come in the order of their importance."""

    def __init__(self, problem: Problem, variables: Sequence[str]) -> None:
        self._outputs, frame = problem.structure.outputs, problem.sample.frame
        self._frame = frame
        plain = [name for name in variables if name not in frame.scope.matrices]
        self._bins = {name: Bins(frame.column(name), problem.weights) for name in plain}
        self._paired = screenable(frame, plain)[:_MOST_SCREENED]
        columns = [frame.column(name) for name in self._paired]
        self._screen = Screen(columns, problem.weights) if len(columns) > 1 else None

    def has_pair(self, scores: Scores) -> bool:
        """Is the strongest significant, after Bonferroni's correction?"""
        tests = self._screened(scores).values()
        return bool(tests and max(tests) >= scipy.special.chdtri(1, _LEVEL / len(tests)))

    def coarse_pairs(self, most: int, scores: Scores, _: Sequence[Refinement]) -> list[Refinement]:
        """The strongest pairs, all alike in their flexibility: few rows cannot measure it."""
        strongest = islice(self._screened(scores).items(), most)
        return [Refinement(k, pair_term(self._frame, *k)) for k, x in strongest if x > 1e-5]

    def _screened(self, scores: Scores) -> dict[Names, float]:
        """Each pair's χ² in coarse bins, from the largest down."""
        if self._screen is None:
            return {}
        statistics = self._screen.statistics(scores.values, scores.information)
        pairs = list(combinations(self._paired, 2))
        return {pairs[j]: statistics[j] for j in np.argsort(-statistics.round(5), kind="stable")}

    def curves(self, scores: Scores, _: Sequence[Refinement]) -> list[Refinement]:
        """For the variables whose effect has more detail than the fit."""
        return self._best([(name,) for name, x in self._bins.items() if x.count > 2], scores)

    def pairs(self, most: int, scores: Scores, added: Sequence[Refinement]) -> list[Refinement]:
        """With those already `added`, which may get a finer term, at `most` so many."""
        used = {x.names for x in added if len(x.names) == 2}
        promising = islice(self._screened(scores), _PROMISING + most)
        pairs = [*combinations(self._paired[:_LEADING], 2), *promising, *sorted(used)]
        found = self._best(list(dict.fromkeys(pairs)), scores)
        terms = {str(x.term) for x in added}
        new = [x for x in found if x.names not in used][: most - len(used)]
        return new + [x for x in found if x.names in used and str(x.term) not in terms]

    def _best(self, candidates: Sequence[Names], scores: Scores) -> list[Refinement]:
        found = {
            names: detail([self._bins[name] for name in names], scores, self._most_columns(names))
            for names in candidates
        }
        best = max((x.gain for x in found.values()), default=0)
        strong = [k for k, x in found.items() if x.gain > max(_LEAST_GAIN, _LEAST_SHARE * best)]
        strong.sort(key=lambda names: -round(found[names].gain / best, 7))
        return [Refinement(k, term) for k in strong if (term := self._term(k, found[k]))]

    def _most_columns(self, names: Names) -> float:
        """Of levels alone, a single predictor's system is diagonal."""
        each = [self._bins[name] for name in names]
        is_dense = any(x.has_missing for x in each)
        if all(x.is_nominal for x in each) and self._outputs == 1 and not (is_dense and each[1:]):
            return _MOST_CELLS if each[1:] else math.inf
        return (_MOST_DENSE if is_dense else _MOST_COLUMNS) / self._outputs

    def _term(self, names: Names, found: Detail) -> Term | None:
        """None if even its coarsest form is too wide."""
        # With a factor first, each level's curve is a block, and the system's band is narrow.
        names = tuple(sorted(names, key=lambda name: not self._bins[name].is_factor))
        each, most = [self._bins[name] for name in names], self._most_columns(names)

        def width(knots: int) -> int:
            return math.prod(x.count if x.is_factor else min(x.count, knots + 2) for x in each)

        values = max((x.count for x in each if not x.is_factor), default=2)
        wanted = min(max(2 * found.resolution, _LEAST_KNOTS), values - 2)
        knots = next((k for k in range(wanted, -1, -1) if width(k) <= most), None)
        if knots is None:
            return None
        # In few steps, so that folds agree on a term and share its design.
        df = 2 ** (round(2 * math.log2(max(_DF_SHARE * found.df, _LEAST_DF))) / 2)
        df = round(min(df, 0.7 * width(knots)), 1)
        if not all(x.is_factor for x in each):
            return bstick(*names, knots=knots, df=df)
        return (
            brandom(names[0], df=df)
            if len(each) == 1 and each[0].is_nominal
            else bstick(*names, df=df)
        )
