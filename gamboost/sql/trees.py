"""A sum of trees in SQL, with a CASE for each."""

from typing import NamedTuple

import numpy as np

from gamboost.frame.expression import Call, Expression, Name, nodes
from gamboost.frame.frame import Scope
from gamboost.learners.basis.encoders import Indicators, Numbers
from gamboost.learners.btree import Trees
from gamboost.sql.syntax import Sql
from gamboost.sql.variables import Variables
from gamboost.trees.forest import CUT, LEFT, VALUE, VARIABLE, Forest, Tree

# The functions whose last digits depend on the library that computes them
_APPROXIMATE = """^ exp expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh
asinh acosh atanh plogis qlogis pnorm gamma lgamma factorial lfactorial poly bs ns FP"""


class _Branches(NamedTuple):
    """A subtree as one CASE."""

    branches: list[tuple[Sql, Sql]]
    default: Sql
    depth: int  # of the nested CASEs

    def sql(self) -> Sql:
        return self.default.engine.case(*self.branches, default=self.default)


def forest_effect(variables: Variables, basis: Trees, forest: Forest, output: int) -> Sql:
    """The effect on the predictor of one class, which is 0 if there is only one."""
    engine = variables.engine
    own = [tree for tree in forest if tree.output == output]
    own += [tree.scaled(-1) for tree in forest if tree.output == basis.outputs]
    total = engine.sum(_subtree(variables, basis, tree, 0).sql().written() for tree in own)
    if basis.by is None:
        return total
    by = basis.parts[-1]
    if isinstance(by, Indicators):
        applies = variables.levels(by.variable, by.levels).among(np.arange(len(by.levels)) == 1)
    else:
        applies = variables.number(by.variable).equals(1.0)
    return engine.case((_filled(variables, by, applies, False), total), default=0.0)


def _subtree(variables: Variables, basis: Trees, tree: Tree, node: int) -> _Branches:
    """The deeper child goes on in the same CASE, so the nesting is at most log₂ of the leaves."""
    if not (child := int(tree.nodes[node, LEFT])):
        return _Branches([], variables.engine.of(tree.nodes[node, VALUE]), 0)
    left, right = (_subtree(variables, basis, tree, child + side) for side in (0, 1))
    condition = _goes_left(variables, basis, tree, node)
    if left.depth > right.depth:
        left, right, condition = right, left, ~condition
    branches = [(condition, left.sql()), *right.branches]
    return _Branches(branches, right.default, max(left.depth + 1, right.depth))


def _goes_left(variables: Variables, basis: Trees, tree: Tree, node: int) -> Sql:
    j, cut = int(tree.nodes[node, VARIABLE]), tree.nodes[node, CUT]
    part = basis.parts[j]

    def for_code(code: float) -> bool:
        return bool(tree.sides[int(cut + code)] if basis.levels[j] else code <= cut)

    if isinstance(part, Indicators):
        sides = list(map(for_code, range(len(part.levels))))
        condition = variables.levels(part.variable, part.levels).among(sides)
    else:
        end = cut + _rounding(variables.scope, part.variable) * abs(cut)
        condition = variables.number(part.variable) <= end
    if not variables.scope.had_missing([part.variable]):
        return condition
    return _filled(variables, part, condition, for_code(basis.fills[j]))


def _filled(variables: Variables, part: Numbers | Indicators, condition: Sql, fill: bool) -> Sql:
    """The condition, but `fill` in the rows that miss a value, if training had such rows."""
    if not variables.scope.had_missing([part.variable]):
        return condition
    missing = variables.is_missing([part.variable])
    return missing | condition if fill else ~missing & condition


def _rounding(scope: Scope, variable: Expression) -> float:
    """By what share an engine's value may exceed NumPy's.

    A cut is a training row's value, and that row must still go left.
    """
    parts = list(nodes(variable))
    if any(isinstance(x, Call) and x.function in _APPROXIMATE.split() for x in parts):
        return 1e-13
    return 4e-16 * any(isinstance(x, Name) and x.name in scope.clocks for x in parts)
