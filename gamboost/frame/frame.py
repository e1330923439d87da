"""Rows of a table on which expressions are evaluated, with what training has remembered."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.errors import FormulaError, some, suggestion
from gamboost.frame.columns import (
    Clock,
    Column,
    Factor,
    Level,
    Matrix,
    as_factor,
    as_numbers,
    float32_decimals,
    is_missing,
    is_surely_finite,
    read_column,
    read_merged,
    stored_values,
    tidy,
    too_long,
)
from gamboost.frame.expression import Call, Expression, Literal, Name, names, nodes, title
from gamboost.frame.functions.factors import Memory
from gamboost.frame.functions.registry import COMPARISONS, FUNCTIONS, INSTEAD, REMEMBERING
from gamboost.frame.functions.statistics import SUMMARIES
from gamboost.frame.series import EXACT, deep_copy

Found = TypeVar("Found")
Objects: TypeAlias = Mapping[str, object]  # the user's vectors, matrices and functions, by name
BUILT_IN: dict[str, object] = {"pi": np.pi, "T": True, "F": False, "Inf": np.inf}
BUILT_IN |= dict.fromkeys(["NA", "NaN", "NA_real_", "NA_integer_", "NA_character_"], np.nan)
BUILT_IN |= {f"contr.{x}": f"contr.{x}" for x in ["treatment", "SAS", "sum", "helmert", "poly"]}


class Dialect(NamedTuple):
    """The rules for columns and expressions under one file format. A saved model keeps its own."""

    read: Callable[[object, str], tuple[Column, Clock | None]]  # a column of new data
    matching: tuple[str, ...]  # the functions whose arguments go through `_for_matching`
    replaced: Mapping[str, Callable[..., object]]  # functions with other values than today's


# `files.upgrades` adds those of the earlier formats.
DIALECTS = {3: Dialect(read_merged, (*COMPARISONS, "cut", "interaction", ":"), {})}


@dataclass(frozen=True, eq=False)
class Scope:
    """All that an expression needs besides rows. It is filled in once, by the training rows."""

    objects: dict[str, object] = field(default_factory=dict)
    memory: dict[str, Memory] = field(default_factory=dict)
    clocks: dict[str, Clock] = field(default_factory=dict)
    matrices: dict[str, tuple[str, ...]] = field(default_factory=dict)  # their columns' names
    dialect: int = 3  # the key in `DIALECTS` of the rules under which the model was fitted
    # The index and the length of each short vector that was looked up.
    indices: dict[str, tuple[Expression, int]] = field(default_factory=dict)
    # Under missing="keep", the covariates that had missing values. The name is a key in files.
    gaps: tuple[str, ...] | None = None

    def kept_for(self, expressions: Iterable[Expression]) -> "Scope":
        """The scope with copies of only the objects that some expressions use."""
        parts = (x for whole in expressions for x in nodes(whole) if not isinstance(x, Literal))
        used = {part.function if isinstance(part, Call) else part.name for part in parts}
        objects = {name: deep_copy(value) for name, value in self.objects.items() if name in used}
        return replace(self, objects=objects)

    def had_missing(self, expressions: Iterable[Expression]) -> bool:
        """Whether a column of some expressions had missing values that training kept."""
        return bool(self.gaps and set(self.gaps).intersection(self.column_names(expressions)))

    def column_names(self, expressions: Iterable[Expression]) -> list[str]:
        """The columns that some expressions read, in order of first mention."""
        found = (name.name for expression in expressions for name in names(expression))
        return list(dict.fromkeys(name for name in found if name not in self.objects))

    def with_parts(self, columns: Iterable[str]) -> Iterator[str]:
        """The names under which a table may hold some columns: a matrix may come as its parts."""
        return (own for name in columns for own in (name, *self.matrices.get(name, ())))


@dataclass(frozen=True, eq=False)
class Frame:
    """Columns of `size` rows, or the selection `rows` of them. Grid margins may be shorter."""

    columns: Mapping[str, Column]
    scope: Scope
    size: int
    rows: Array | slice | None = None
    short: Mapping[str, Column] = field(default_factory=dict)  # what `index=` has looked up in
    is_complete: ClassVar[bool] = False  # whether it is known that no value is missing

    def __len__(self) -> int:
        return self.size

    def take(self, rows: Array | slice) -> "Frame":
        """Some rows, by position. Nothing is copied until a column is read."""
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        if isinstance(self.rows, slice):
            rows = np.arange(self.rows.start, self.rows.start + self.size)[rows]
        elif self.rows is not None:
            rows = self.rows[rows]
        return replace(self, size=size, rows=rows)

    def on_margin(self, variables: Iterable[Expression]) -> "Frame":
        """The frame with the length of one margin of a grid, which an intercept needs."""
        lengths = {name: len(self.column(name)) for name in self.scope.column_names(variables)}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"{some(list(lengths))} share a grid's margin, but differ in length.")
        return replace(self, size=max(lengths.values(), default=self.size))

    def before_lookup(self, variables: Iterable[Expression]) -> "Frame":
        """A frame of the complete entries of some short vectors, before `index=` expands them."""
        columns = {name: self.short[name] for name in self.scope.column_names(variables)}
        missing = np.any([is_missing(column) for column in columns.values()], axis=0)
        return Frame(columns, self.scope, len(missing)).take(np.flatnonzero(~missing))

    def missing_rows(self, variables: Iterable[Expression]) -> Array:
        """A mask of the rows in which a column of some variables is missing."""
        found = np.zeros(self.size, bool)
        for name in self.scope.column_names(variables):
            if name in self.columns:
                found |= is_missing(self.column(name))
        return found

    def known(self, variables: Iterable[Expression]) -> Array:
        """The positions of the rows in which no column of some variables is missing."""
        return np.flatnonzero(~self.missing_rows(variables))

    def complete_in(self, variables: Sequence[Expression]) -> "Frame":
        """The training rows in which none of some variables is missing."""
        if not self.scope.had_missing(variables):
            return self
        return self.take(self.known(variables))

    def column(self, name: str) -> Column:
        column = self.columns[name]
        return column if self.rows is None else column[self.rows]

    def variable(self, expression: Expression) -> Column:
        """An expression's value as a column. The rows must be complete."""
        if isinstance(expression, Name) and expression.name in self.columns:
            return self.column(expression.name)
        return self._computed(expression)

    def _computed(self, expression: Expression) -> Column:
        value = self.evaluate(expression)
        name = title(expression)
        if not (read := [x.name for x in names(expression) if x.name in self.columns]):
            raise FormulaError(f"{name} is not a column of the data.", expression.place)
        column = value if isinstance(value, Factor | Matrix) else read_column(value, name)[0]
        if len(column) not in (lengths := {len(self.column(x)) for x in read}):
            raise ValueError(f"{name} gives {len(column)} values for {lengths.pop()} rows.")
        if is_surely_finite(column):
            return column
        if (wrong := np.isinf(stored_values(column))).any():
            raise self._fault(expression, "is infinite", wrong.reshape(len(wrong), -1).sum(1) > 0)
        if (wrong := is_missing(column)).any():
            raise self._fault(expression, "is undefined (NaN)", wrong)
        return column

    def _fault(self, expression: Expression, what: str, rows: Array) -> ValueError:
        columns = {x: self.column(x) for x in self.scope.column_names([expression])}
        first = slice(rows.argmax(), rows.argmax() + 1)
        shown = [f"{x} = {shown_value(column[first])}" for x, column in columns.items()]
        count = f"{np.count_nonzero(rows)} row(s)"
        return ValueError(f"{title(expression)} {what} in {count}, as where {', '.join(shown)}.")

    def numbers(self, expression: Expression) -> Array:
        column = self.variable(expression)
        return column if type(column) is np.ndarray else as_numbers(column, title(expression))

    def factor(self, expression: Expression) -> Factor:
        """An expression as a factor, with only the levels that occur."""
        factor = as_factor(self.variable(expression), name := title(expression)).observed()
        long = np.sort([abs(x) for x in factor.levels if isinstance(x, float) and abs(x) >= EXACT])
        # Levels this close have taken in their neighbours, perhaps before they reached us.
        if long.size and (len(factor.levels) == 1 or (np.diff(long) < 1e-13 * long[1:]).any()):
            raise too_long(name)
        return factor

    def sorted_labels(self, expression: Expression) -> list[str]:
        """The labels that occur, in an order that does not depend on how they were declared."""
        return sorted(self.factor(expression).labels)

    def codes(self, variable: Expression, levels: Sequence[Level], lenient: bool = False) -> Array:
        """Positions among the training levels. A new level is an error, or -1 if `lenient`."""
        factor, codes, has_new = self._matched(variable, levels)
        if has_new and (not lenient or _misspelt(factor[codes < 0], levels)):
            raise ValueError(
                f"{title(variable)!r} has the level {some(factor[codes < 0].observed().labels)}, "
                f"which the model does not know. Its levels are {some(levels)}."
            )
        return codes

    def _matched(self, variable: Expression, levels: Sequence[Level]) -> tuple[Factor, Array, bool]:
        factor = as_factor(self.variable(variable), title(variable))
        codes = factor.codes_in(levels)
        return factor, codes, bool(np.count_nonzero(codes < 0))

    def evaluate(self, expression: Expression) -> object:
        """The value of any expression: a column, a number, a list or one of the user's objects."""
        if isinstance(expression, Literal):
            return expression.value
        if isinstance(expression, Call):
            return self._call(expression)
        if expression.name in self.columns:
            return self.column(expression.name)
        if expression.name in self.scope.objects:
            return self.scope.objects[expression.name]
        raise unknown_name(expression, [*self.columns, *self.scope.objects])

    def _call(self, call: Call) -> object:
        name = call.function
        own = self.scope.objects.get(name)
        if not (callable(own) or name in FUNCTIONS or name in REMEMBERING):
            raise unknown_function(call, [])
        if name == "[" and self._picks_rows(call):
            way = "A subscript picks from a vector in `objects`, or columns as in X[, 2]."
            raise FormulaError(f"{call} would pick among the data's rows. {way}", call.place)
        args = [self.evaluate(arg) for arg in call.args]
        return self.applied(call, args, {key: self.evaluate(x) for key, x in call.keywords})

    def applied(self, call: Call, args: list[object], keywords: dict[str, object]) -> object:
        """A call's function at some values of its arguments."""
        name, dialect = call.function, DIALECTS[self.scope.dialect]
        own = self.scope.objects.get(name)
        if name in dialect.matching:
            args = list(map(_for_matching, args))
        try:
            with np.errstate(all="ignore"):
                if callable(own):
                    result = own(*map(_for_users, args), **keywords)
                    return read_column(result, name)[0] if np.ndim(result) else result
                if function := dialect.replaced.get(name):
                    return function(self.scope.memory.get(str(call), {}), *args, **keywords)
                if name not in ("c", "list"):  # NULL stands for the default
                    keywords = {key: x for key, x in keywords.items() if x is not None}
                if name == "FP" and call.args:  # which names its columns after its variable
                    keywords["name"] = str(call.args[0])
                if name in FUNCTIONS:
                    return FUNCTIONS[name](*args, **keywords)
                memory = self.scope.memory.setdefault(str(call), {})
                return REMEMBERING[name](memory, *args, **keywords)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Python's message would name our function.
            reason = re.sub(r"^[\w.<>]+\(\) (?=takes|got|missing)", "It ", str(error))
            raise FormulaError(f"Cannot evaluate {call}: {reason}", call.place) from error

    def _picks_rows(self, call: Call) -> bool:
        source, *indices = call.args
        picks_columns = len(indices) == 2 and indices[0] == Literal(None)
        return any(map(self._per_row, indices)) or (self._per_row(source) and not picks_columns)

    def _per_row(self, expression: Expression) -> bool:
        if isinstance(expression, Call) and expression.function not in SUMMARIES:
            return any(map(self._per_row, (*expression.args, *dict(expression.keywords).values())))
        return isinstance(expression, Name) and expression.name in self.columns


@dataclass(frozen=True, eq=False)
class CompleteFrame(Frame):
    """New rows in which no value is missing. Its life is short, so it keeps what it works out."""

    is_complete = True
    _kept: dict[tuple[int, ...], tuple[Any, Any]] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": {}}

    def missing_rows(self, variables: Iterable[Expression]) -> Array:
        return np.zeros(self.size, bool)

    def _computed(self, expression: Expression) -> Column:
        return self._once(Frame._computed, expression)

    def _matched(self, variable: Expression, levels: Sequence[Level]) -> tuple[Factor, Array, bool]:
        return self._once(Frame._matched, variable, levels)

    def _once(self, method: Callable[..., Found], *args: object) -> Found:
        """By identity, which is quicker than comparing. Holding the arguments keeps that valid."""
        if (key := tuple(map(id, args))) not in self._kept:
            self._kept[key] = method(self, *args), args
        return self._kept[key][0]


def _for_matching(value: object) -> object:
    """The value in a form in which 0.1 equals 0.1 in float32, and "a " equals "a"."""
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, list):
        return list(map(_for_matching, value))
    if isinstance(value, Factor):
        return Factor(value.codes, value.tidy_levels(), value.ordered)
    return (
        float32_decimals(value) if isinstance(value, np.ndarray) and value.dtype == float else value
    )


def _misspelt(unknown: Factor, levels: Sequence[Level]) -> bool:
    """Whether a level such as 1 is a known one, such as "001", that has lost its spelling."""
    new = unknown.observed().levels
    if isinstance(new[0], str) == isinstance(levels[0], str):
        return False
    values, known = (pd.to_numeric(pd.Series(x), errors="coerce").dropna() for x in (new, levels))
    return bool(values.isin(known).any())


def require_finite(column: Column, name: str, counted: Array | np.bool_ = np.True_) -> None:
    """Refuse infinite values in the rows that are `counted`."""
    if isinstance(column, Factor) or is_surely_finite(column):
        return
    if len(rows := (np.isinf(stored_values(column)).T & counted).T.nonzero()[0]):
        found = f"{len(rows)} infinite value(s), the first at position {rows[0]}"
        raise ValueError(f"{name!r} has {found}. Remove them, or make them NaN.")


def shown_value(row: Column) -> str:
    if isinstance(row, Factor):
        return some(row.observed().labels)
    return ", ".join(f"{x:.15g}" for x in np.ravel(stored_values(row)))


def unknown_name(name: Name, known: Iterable[str]) -> FormulaError:
    message = f"{name.name!r} is not a column of the data, nor in `objects`."
    return FormulaError(message + column_hint(name.name, list(known)), name.place)


def column_hint(name: str, columns: Sequence[str]) -> str:
    """The near matches of a column's name, or else how the file may have been misread."""
    for column in columns:
        for separator in ";\t,|":
            if separator in column and name in column.split(separator):
                return f" It is part of {column!r}. Read the file with the separator {separator!r}."
    if near := suggestion(name, columns):
        return near
    lacks_header = len(columns) == 1 or any(x.startswith("Unnamed: 1") for x in columns)
    question = " Is the header in the file's first line?" * lacks_header
    return f" The names are {some(columns)}.{question}" if columns else ""


def unknown_function(call: Call, further: Iterable[str]) -> FormulaError:
    hint = suggestion(call.function, [*further, *FUNCTIONS, *REMEMBERING])
    hint = f" {INSTEAD[call.function]}" if call.function in INSTEAD else hint
    hint = hint or " A function of your own goes in `objects`."
    return FormulaError(f"Unknown function {call.function!r}.{hint}", call.place)


def _for_users(value: object) -> object:
    """A value in ordinary types for a user's function, which cannot write into our columns."""
    if isinstance(value, Factor):
        return as_numbers(value, "") > 0 if value.is_logical else value.to_pandas()
    value = value.values if isinstance(value, Matrix) else value
    return value.copy() if isinstance(value, np.ndarray) else value
