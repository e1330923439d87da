"""The data's columns in SQL, and the expressions of a formula on them."""

from collections.abc import Iterable, Sequence

import numpy as np

from gamboost.effects.training_summary import TrainingSummary
from gamboost.frame.columns import Factor, Level, numbers
from gamboost.frame.expression import Call, Expression, Name, title
from gamboost.frame.frame import Frame, Scope
from gamboost.frame.functions.statistics import SUMMARIES
from gamboost.sql.arithmetic import is_finite
from gamboost.sql.format_1 import FORMAT_1
from gamboost.sql.functions import FUNCTIONS, MICROSECONDS, Site, varies
from gamboost.sql.matrices import MATRICES
from gamboost.sql.syntax import Engine, Sql, Untranslatable
from gamboost.sql.values import Columns, Kind, Levels, Value, as_value


class Variables:
    """What a `Frame` is to a prediction in Python. Each expression is translated once."""

    def __init__(self, engine: Engine, scope: Scope, summary: TrainingSummary) -> None:
        self.engine = engine
        self.scope = scope
        self._summary = summary
        self._no_rows = Frame({}, scope, 0)
        self._functions = FUNCTIONS | MATRICES | (FORMAT_1 if scope.dialect == 1 else {})
        self._values: dict[Expression, object] = {}
        self._levels: dict[tuple[Expression, tuple[Level, ...]], Levels] = {}
        self._names: dict[bytes, str] = {}  # of the columns, by their lower case

    def columns(self, variable: Expression) -> list[Sql]:
        """A variable's numbers, in the rows where it `is_defined`."""
        value = self.evaluate(variable)
        each = value.values if isinstance(value, Columns) else [self.value(variable).number()]
        return [x.known() for x in each]

    def number(self, variable: Expression) -> Sql:
        return self.value(variable).number().known()

    def value(self, variable: Expression) -> Value:
        return as_value(self.engine, self.evaluate(variable))

    def levels(self, variable: Expression, levels: tuple[Level, ...]) -> Levels:
        if (variable, levels) not in self._levels:
            self._levels[variable, levels] = Levels(self._as_levels(variable, levels), levels)
        return self._levels[variable, levels]

    def _as_levels(self, variable: Expression, levels: Sequence[Level]) -> Value:
        value = self.value(variable)
        # The whole numbers of factor(id) need no rounding, which would take a branch for each.
        is_plain = isinstance(variable, Call) and all(isinstance(x, Name) for x in variable.args)
        if value.kind is Kind.ROUNDED and is_plain and not any(float(x) % 1 for x in levels):
            return value._replace(kind=Kind.NUMBERED)
        return value

    def is_missing(self, variables: Iterable[Expression]) -> Sql:
        """Whether a column of some variables is missing."""
        return self.any_missing(self.scope.column_names(variables))

    def any_missing(self, names: Iterable[str]) -> Sql:
        def of(name: str) -> list[Sql]:
            if isinstance(value := self.evaluate(Name(name)), Columns):
                return list(map(self.engine.is_missing, value.values))
            if self.value(Name(name)).kind in (Kind.TEXT, Kind.TRUTH):
                return [self.value(Name(name)).sql.is_null()]
            return [self.engine.is_missing(self.number(Name(name)))]

        return self.engine.any(x for name in names for x in of(name))

    def is_defined(self, variable: Expression) -> Sql:
        """Whether a variable has a finite value, or a level. NULL means that it has not."""
        if isinstance(value := self.evaluate(variable), Columns):
            return self.engine.all(map(is_finite, value.values))
        sql, kind, _ = self.value(variable)
        return ~sql.is_null() if kind in (Kind.TEXT, Kind.TRUTH) else is_finite(sql)

    def evaluate(self, expression: Expression) -> object:
        """A `Value` or `Columns` or, if it does not vary from row to row, Python's value."""
        if not self.scope.column_names([expression]):
            return self._no_rows.evaluate(expression)
        if expression not in self._values:
            value = (
                self._call(expression)
                if isinstance(expression, Call)
                else self._column(title(expression))
            )
            if isinstance(value, Value):
                value = value._replace(sql=value.sql.written())
            self._values[expression] = value
        return self._values[expression]

    def _call(self, call: Call) -> object:
        site = Site(call, self._no_rows, self.engine)
        is_own = callable(self.scope.objects.get(call.function))
        if call.function in SUMMARIES and not is_own:
            return numbers(site.memory["value"])
        args = [self.evaluate(arg) for arg in call.args]
        keywords = {key: self.evaluate(value) for key, value in call.keywords}
        if not any(map(varies, [*args, *keywords.values()])):
            return site.in_python(*args, **keywords)
        if is_own:
            raise Untranslatable(f"{call.function}() is a function of your own. Make it a column.")
        if call.function not in self._functions:
            raise Untranslatable(f"{call.function}() has no counterpart. Make {call} a column.")
        given = {key: x for key, x in keywords.items() if x is not None}
        with np.errstate(all="ignore"):
            return self._functions[call.function](site, *args, **given)

    def _column(self, name: str) -> Value | Columns:
        """In the type that it had in training. Numbers become doubles, whatever the table holds."""
        engine = self.engine
        if parts := self.scope.matrices.get(name):
            is_array = parts == Columns.numbered([engine.of(0)] * len(parts)).names
            if is_array and name != f"{parts[0]}:{parts[-1]}":
                each = [engine.element(name, j) for j in range(len(parts))]
            else:
                each = list(map(self._named, parts))
            return Columns([x.cast(engine.double).written() for x in each], parts)
        column = self._named(name)
        if clock := self.scope.clocks.get(name):
            return Value(engine.microseconds(column, clock.is_date) / MICROSECONDS)
        kind = self._kind(name)
        if kind is Kind.TRUTH:
            return Value(engine.truth(column), kind)
        return Value(column.cast("TEXT" if kind is Kind.TEXT else engine.double), kind)

    def _kind(self, name: str) -> Kind:
        summary = self._summary
        known = summary.frame.columns if summary.frame else summary.typicals | summary.values
        column = known.get(name)
        return Kind.of(column.levels) if isinstance(column, Factor) else Kind.NUMBER

    def _named(self, name: str) -> Sql:
        twin = self._names.setdefault(name.encode().lower(), name)  # which lowers only A to Z
        if twin != name and self.engine.ignores_case:
            raise Untranslatable(f"{twin!r} and {name!r} are one column to {self.engine.dialect}.")
        return self.engine.column(name)
