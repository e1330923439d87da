"""Additive predictors in SQL, with `predict`'s rules for missing values and unseen levels."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from gamboost.effects.average_effect import AverageEffects, Mean
from gamboost.effects.prediction.tables import own_offset
from gamboost.fit.fit import Fit
from gamboost.frame.expression import Expression, Name
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import Indicators, Leaf, Numbers, Zero
from gamboost.learners.btree import Trees
from gamboost.sql.designs import effect
from gamboost.sql.syntax import Sql, Untranslatable
from gamboost.sql.trees import forest_effect
from gamboost.sql.variables import Variables
from gamboost.trees.forest import Forest


class Predictors:
    """Translates predictors, and gathers the conditions under which a row has a prediction.

    Those are checked once, around the whole. No term then meets a value that it cannot read.
    """

    def __init__(self, variables: Variables, averages: AverageEffects, offset: str | None) -> None:
        self._variables, self._engine = variables, variables.engine
        self._averages = averages
        self._offset = offset  # a column that replaces the model's
        self._conditions: dict[str, Sql] = {}  # by their text

    def checked(self, prediction: Sql) -> Sql:
        """The prediction, but NULL in a row for which `predict` gives NaN or an error."""
        if not self._conditions:
            return prediction
        return self._engine.case((self._engine.all(self._conditions.values()), prediction))

    def of(self, fit: Fit, output: int = 0, takes_offset: bool = True) -> Sql:
        """A single predictor or, where each class has one, that of the class `output`."""
        with _naming("The offset"):
            summands = [self._start(fit, output, self._offset if takes_offset else None)]
        for term in fit.totals:
            with _naming(fit.structure.labels[term]):
                summands.append(self._term(fit, term, output))
        return self._engine.sum(summands).known().written()

    def _start(self, fit: Fit, output: int, column: str | None) -> Sql:
        roles, exposure = fit.structure.roles, next(iter(fit.path.start.exposures), 1.0)
        offsets: tuple[Expression, ...] = roles.offsets
        if column is not None:
            offsets, constant = (Name(column),), fit.constant_start if roles.adds_constant else 0.0
        elif roles.given_offset:
            raise Untranslatable("It was given per row. Name the column that holds it in offset=.")
        else:
            given = np.full(1, roles.constant or 0.0)
            constant = own_offset(fit, Frame({}, fit.structure.scope, 0), given)
        start = np.broadcast_to(np.ravel(constant), fit.structure.outputs)[output]
        for variable in [*map(Name, fit.structure.scope.column_names(offsets)), *offsets]:
            self._require(self._variables.is_defined(variable))
        total = self._engine.sum(map(self._variables.number, offsets))
        return float(start) + exposure * total if offsets else self._engine.of(float(start))

    def _term(self, fit: Fit, term: int, output: int) -> Sql:
        basis, total = fit.structure.terms[term], fit.totals[term]
        if isinstance(total, Forest):
            assert isinstance(basis, Trees)
            own = forest_effect(self._variables, basis, total, output)
        else:
            own = effect(self._variables, basis, total, output)
        averaged = list(self._averaged(basis)) if self._averages.may_apply(fit.structure) else []
        self._require_readable(basis, averaged)
        if not averaged:
            return own
        try:
            mean = float(Mean(fit.structure, term, self._averages.summary)(total)[output])
        except ValueError:  # the file has none, and `predict` fails for such rows
            mean = math.nan
            self._require(~self._engine.any(averaged))
        return self._engine.case((self._engine.any(averaged), mean), default=own)

    def _averaged(self, basis: Basis) -> Iterator[Sql]:
        """The conditions under which a term gives its average effect: see `AverageEffects`."""
        variables, scope = self._variables, self._variables.scope
        if basis.kind == "random":
            return
        for group in _groups(basis):
            if group and scope.gaps is not None and not scope.had_missing(group):
                yield variables.is_missing(group)
        for leaf in basis.encoder.leaves() if self._averages.unseen else ():
            if isinstance(leaf, Indicators):
                is_new = ~variables.levels(leaf.variable, leaf.levels).is_known()
                yield is_new & ~variables.is_missing([leaf.variable])

    def _require_readable(self, basis: Basis, averaged: list[Sql]) -> None:
        variables, scope = self._variables, self._variables.scope
        keeps_missing = scope.gaps is not None
        for name in scope.column_names(basis.variables):
            defined = variables.is_defined(Name(name))
            self._require(variables.any_missing([name]) | defined if keeps_missing else defined)
        for group in _groups(basis):
            leaves = (leaf for leaf in basis.encoder.leaves() if leaf.variable in group)
            for condition in (x for leaf in leaves for x in self._readable(basis, leaf)):
                unread = [variables.is_missing(group)] if keeps_missing else []
                is_moot = [*unread, *(averaged if len(basis.variables) > 1 else [])]
                self._require(self._engine.any([*is_moot, condition]))

    def _readable(self, basis: Basis, leaf: Leaf) -> Iterator[Sql]:
        """What a variable must satisfy, beyond having its columns."""
        variables = self._variables
        if isinstance(leaf, Indicators) and not (leaf.lenient or self._averages.unseen):
            yield variables.levels(leaf.variable, leaf.levels).is_known()
        elif not isinstance(leaf.variable, Name) and not isinstance(leaf, Zero):
            yield variables.is_defined(leaf.variable)
        if isinstance(basis, Trees) and isinstance(leaf, Numbers) and leaf.variable == basis.by:
            yield self._engine.among(variables.number(leaf.variable), [0.0, 1.0])

    def _require(self, condition: Sql) -> None:
        written = condition.written()
        self._conditions[str(written)] = written


def _groups(basis: Basis) -> Iterable[tuple[Expression, ...]]:
    """The variables that count as missing together. A tree reads each on its own."""
    return [(x,) for x in basis.variables] if basis.kind == "tree" else [basis.variables]


@contextmanager
def _naming(part: str) -> Iterator[None]:
    try:
        yield
    except Untranslatable as error:
        raise ValueError(f"{part} cannot be written in SQL. {error}") from None
