"""Conditional inference trees as a term."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.expression import Expression, Variables, title
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import Beside, Indicators, Numbers
from gamboost.learners.learner import BaseFit, Position
from gamboost.learners.term import Context, Term, Variable, as_variable, as_variables, learner
from gamboost.linalg.penalties import Penalty
from gamboost.trees.controls import Controls
from gamboost.trees.features import Features
from gamboost.trees.forest import Forest
from gamboost.trees.grower import Grower


@learner
def btree(
    *x: Variable,
    by: Variable | None = None,
    tree_controls: Mapping[str, object] | None = None,
    nmax: float = inf,
) -> Term:
    """A conditional inference tree, by default a stump. It has no coefficients and no df.

    A test picks the variable, and only then is the best cut sought. The choice therefore does
    not favour numbers with many distinct values.

    Parameters
    ----------
    *x
        Numbers and factors.
    by
        0 and 1, or a factor of two levels. The tree is 0 on the rows with the first of them.
    tree_controls
        A mapping that changes some of `maxdepth` (1), `minsplit` (10), `minbucket` (4),
        `minprob` (0.01), `testtype` ("Teststatistic"), `mincriterion` (0) and `splittry` (2).
        Or `ctree_control(...)`, which has other defaults.
    nmax
        Only infinity: values are never binned.

    Examples
    --------
    >>> gb.btree("age", "hipcirc", tree_controls={"maxdepth": 2})
    btree(age, hipcirc, tree_controls = list(maxdepth = 2))
    """
    variables = tuple(dict.fromkeys(as_variables(x)))
    controls = Controls().changed(tree_controls)
    controls.changed({"nmax": nmax})
    every = variables if by is None else (*variables, as_variable(by))

    def build(context: Context) -> Basis:
        each = [context.complete_in((variable,)) for variable in every]
        parts = [_part(own, variable) for own, variable in zip(each, every, strict=True)]
        has_missing = context.frame.scope.had_missing(variables)
        if not has_missing and all(map(context.is_constant, variables)):
            return context.inert(variables[0], every)
        if by is not None and not _applies(parts[-1], context.frame).any():
            return context.inert(every[-1], every)
        levels, fills = zip(*map(_levels_and_fill, each, parts[: len(variables)]), strict=True)
        modifier = None if by is None else every[-1]
        return Trees(
            Beside(tuple(parts)), (), Penalty.ridge(0), "tree", by=modifier,
            levels=levels, controls=controls._asdict(), fills=fills if has_missing else (),
        )  # fmt: skip

    return Term(every, build, handles_missing=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Trees(Basis):
    """A term whose total is a `Forest`. Its encoder has a part for each variable, then `by`."""

    levels: tuple[int, ...]  # of each unordered factor, and 0 for other variables
    controls: Mapping[str, object]
    outputs: int = 1  # with a predictor per class, each step grows a tree for each
    fills: tuple[float, ...] = ()  # what stands for each variable's missing values, if any had one

    @cached_property
    def parts(self) -> Sequence[Numbers | Indicators]:
        return [leaf for leaf in self.encoder.leaves() if isinstance(leaf, Numbers | Indicators)]

    @cached_property
    def split_on(self) -> Variables:
        return tuple(part.variable for part in self.parts[: len(self.levels)])

    def zero(self) -> Forest:
        return Forest()

    def on(self, frame: Frame) -> Features:
        parts, count = self.parts, len(self.levels)
        x = np.array([self._filled(j, frame) for j in range(count)], float)
        applies = np.ones(len(frame), bool) if self.by is None else _applies(parts[-1], frame)
        return Features(x, np.array(self.levels), applies, self.outputs)

    def along(self, variable: int, frame: Frame) -> Features:
        """Rows that hold only one of the variables."""
        x = np.zeros((len(self.levels), len(frame)))
        x[variable] = self._filled(variable, frame)
        return Features(x, np.array(self.levels), np.ones(len(frame), bool), self.outputs)

    def _filled(self, j: int, frame: Frame) -> Array:
        return _values(self.parts[j], frame, self.fills[j] if self.fills else np.nan)

    def only(self, variable: Expression) -> Basis:
        """A term like this one that reads only one of the variables."""
        j = self.split_on.index(variable)
        return replace(
            self,
            encoder=self.parts[j],
            by=None,
            levels=(self.levels[j],),
            fills=self.fills[j : j + 1],
        )

    def grower(
        self, term: int, rows: Features, sizes: Array, weights: Array, balance: float
    ) -> "TreeLearner":
        controls = Controls().changed(self.controls)
        growers = [Grower(rows, sizes, own, controls) for own in weights.reshape(self.outputs, -1)]
        return TreeLearner(term, rows, weights, growers, balance)


@dataclass(eq=False)
class TreeLearner:
    term: int
    rows: Features
    weights: Array
    growers: list[Grower]
    balance: float
    strength = np.nan, np.nan  # λ and df

    def __post_init__(self) -> None:
        self._has_zero_weights = not self.weights.all()

    def best_fit(self, u: Array) -> BaseFit:
        u = u.reshape(len(self.growers), -1)
        fitted = np.zeros(u.shape)
        grown = [grower.tree(u[k], fitted[k], k) for k, grower in enumerate(self.growers)]
        forest = Forest(tuple(tree for tree, _ in grown))
        gain = sum(gain for _, gain in grown)
        on_all = self.rows.dot(forest) if self._has_zero_weights else fitted.ravel()
        return BaseFit(self.term, forest, on_all, self.balance * gain)

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        """Nothing to note: a tree does not depend on the earlier ones."""


def _part(context: Context, variable: Expression) -> Numbers | Indicators:
    if context.is_factor(variable):
        return Indicators(variable, context.frame.factor(variable).levels)
    context.frame.numbers(variable)
    return Numbers(variable)


def _levels_and_fill(context: Context, part: Numbers | Indicators) -> tuple[int, float]:
    """The number of unordered levels, and the missing value's code: a new level, or the lowest."""
    has_missing = context.frame.scope.had_missing([part.variable])
    if isinstance(part, Indicators) and not context.frame.factor(part.variable).ordered:
        return len(part.levels) + has_missing, len(part.levels)
    values = _values(part, context.frame) if has_missing else np.zeros(0)
    return 0, float(values.min() - (np.ptp(values) / 4 or 1)) if values.size else 0.0


def _values(part: Numbers | Indicators, frame: Frame, fill: float = np.nan) -> Array:
    if (
        frame.scope.had_missing([part.variable])
        and (missing := frame.missing_rows([part.variable])).any()
    ):
        values = np.full(len(frame), fill, float)
        if not missing.all():
            values[~missing] = _values(part, frame.take(np.flatnonzero(~missing)))
        return values
    if isinstance(part, Indicators):
        return frame.codes(part.variable, part.levels)
    return frame.numbers(part.variable)


def _applies(part: Numbers | Indicators, frame: Frame) -> Array:
    values = _values(part, frame, 0)
    levels = len(part.levels) if isinstance(part, Indicators) else 2
    if levels > 2 or not np.isin(values, [0, 1]).all():
        raise ValueError(f"by = {title(part.variable)} must be 0 and 1, or have two levels.")
    return values == 1
