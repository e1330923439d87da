"""A term as the user wrote it, before it has met any data."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from inspect import Parameter, signature
from numbers import Real
from typing import Any, NamedTuple, ParamSpec, TypeAlias

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.conventions import Conventions
from gamboost.errors import FormulaError, is_built_in, number, warn
from gamboost.frame.columns import Factor, Matrix, stored_values
from gamboost.frame.expression import Call, Expression, Literal, Name, Variables, nodes, title
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import ByLevel
from gamboost.learners.basis.missing_values import of_constants, with_missing_coefficient

Arguments = ParamSpec("Arguments")
Variable: TypeAlias = str | Expression  # a column's name, or what a formula has in its place

# Python's spelling of an argument, and R's.
R_KEYWORDS = {
    "lambda_": "lambda",
    "boundary_knots": "boundary.knots",
    "contrasts_arg": "contrasts.arg",
    "boundary_constraints": "boundary.constraints",
    "cons_arg": "cons.arg",
}


class Context(NamedTuple):
    """What a term meets: the training rows and their weights."""

    frame: Frame
    weights: Array
    conventions: Conventions
    others: Sequence[Basis] = ()  # of its predictor. A term with `by` meets all those without.
    call: Expression = Literal(None)
    in_product: bool = False
    is_summand: bool = True  # and no operand
    has_likelihood: bool = False  # under which a random effect's variance can be estimated
    has_residual: bool = False  # whose variance is estimated too

    def on(self, frame: Frame, weights: Array | None = None) -> "Context":
        return self._replace(
            frame=frame, weights=np.ones(len(frame)) if weights is None else weights
        )

    def warn(self, message: str) -> None:
        warn(f"{self.call}: {message}")

    def complete_in(self, variables: Variables) -> "Context":
        """The context on the rows in which none of some variables is missing."""
        if not self.frame.scope.had_missing(variables):
            return self
        rows = self.frame.known(variables)
        return self.on(self.frame.take(rows), self.weights[rows])

    def is_factor(self, variable: Expression) -> bool:
        return isinstance(self.frame.variable(variable), Factor)

    def is_constant(self, variable: Expression) -> bool:
        values = stored_values(self.frame.variable(variable))
        return bool((values[-1] == values[0]).all() and (values == values[0]).all())

    def inert(self, constant: Expression, variables: Variables) -> Basis:
        self.warn(f"{title(constant)!r} is constant, so the term is never selected.")
        return Basis.inert(variables)


@dataclass(frozen=True)
class Term:
    """A base-learner's specification. `str` gives its label."""

    variables: Variables
    build: Callable[[Context], Basis | list[Basis]]
    objects: Mapping[str, object] = field(default_factory=dict)  # arrays given in place of names
    call: Expression = field(default=Literal(None))
    index: Expression | None = None  # which entry of the variables each row takes
    arrays: Mapping[str, object] = field(default_factory=dict)  # options that `call` only names
    handles_missing: bool = False  # whether `build` deals with missing values itself

    def __repr__(self) -> str:
        return str(self.call)

    def indexed(self, index: object) -> "Term":
        """The term with knots and levels from short vectors, which `frame.lookups` expands."""
        if index is None:
            return self

        def build(context: Context) -> Basis | list[Basis]:
            return self.build(context.on(context.frame.before_lookup(self.variables)))

        name = _spelled(index, is_variable=True)
        given = {} if isinstance(index, str | Expression) else {str(name): index}
        return replace(self, build=build, objects={**self.objects, **given}, index=name)

    @property
    def has_by(self) -> bool:
        return any(isinstance(x, Call) and "by" in dict(x.keywords) for x in nodes(self.call))

    def bases(self, context: Context) -> list[Basis]:
        frame, weights = context.frame, context.weights
        try:
            built = self.built(context._replace(call=self.call))
            bases = built if isinstance(built, list) else [replace(built, label=str(self.call))]
            bases = [basis.with_df_beyond_constant() for basis in bases]
            return [
                x
                if x.kind == "tree" or isinstance(x.encoder, ByLevel)
                else with_missing_coefficient(x, frame, weights)
                for x in bases
            ]
        except FormulaError:
            raise
        except ValueError as error:
            raise FormulaError(f"{self.call}: {error}", self.call.place) from error

    def built(self, context: Context) -> Basis | list[Basis]:
        """As `build`, on the rows that are complete, unless it handles missing values itself."""
        if self.handles_missing or not context.frame.scope.had_missing(self.variables):
            return self.build(context)
        if not len((context := context.complete_in(self.variables)).frame):
            context.warn("No row has all its variables, so the term is never selected.")
            return Basis.inert(self.variables)
        if all(map(context.is_constant, self.variables)):
            return of_constants(self.variables)
        return self.build(context)


LEARNERS: dict[str, Callable[..., Term]] = {}  # those that a formula may call


def learner(function: Callable[Arguments, Term]) -> Callable[Arguments, Term]:
    """Register a function that returns a term, so that formulas can call it by its name.

    Its variables are `by` and the positional parameters without a default. The others are options.

    >>> @gb.extend.learner
    ... def bwiggly(x, *, df=8):
    ...     return gb.bbs(x, knots=40, df=df)
    >>> gb.gamboost("DEXfat ~ bwiggly(age)", bodyfat).extract("df").to_dict()
    {'bwiggly(age)': 8.0}
    """
    name = function.__name__
    if name in LEARNERS and is_built_in(LEARNERS[name]) and not is_built_in(function):
        warn(f"Your learner {name}() takes the place of the built-in one in all formulas.")
    LEARNERS[name] = function

    @functools.wraps(function)
    def labelled(*args: Arguments.args, **keywords: Arguments.kwargs) -> Term:
        term = function(*args, **keywords)
        # A signal's points get a name, as a variable does. They are too many for a label.
        written = tuple(
            (R_KEYWORDS.get(key, key), _spelled(value, takes_variable(function, key)))
            if (name, key) != ("bsignal", "s")
            else (key, _spelled(value, is_variable=True))
            for key, value in keywords.items()
        )
        positional = tuple(_spelled(arg, is_variable=True) for arg in args)
        pairs = zip(
            [*positional, *dict(written).values()], [*args, *keywords.values()], strict=True
        )
        arrays = {
            x.name: v for x, v in pairs if isinstance(x, Name) and not isinstance(v, str | Name)
        }
        return replace(term, call=Call(name, positional, written), arrays=arrays)

    return labelled


@functools.cache
def parameters(function: Callable[..., Term]) -> Mapping[str, Parameter]:
    return signature(function).parameters


@functools.cache
def takes_variable(function: Callable[..., Term], key: int | str) -> bool:
    positional = [p for p in parameters(function).values() if p.kind <= p.VAR_POSITIONAL]
    named = [p for p in positional if p.name == key]
    found = positional[: key + 1][-1:] if isinstance(key, int) else named
    if key == "by" or (key == "index" and is_built_in(function)):
        return True
    return any(parameter.default is parameter.empty for parameter in found)


def as_variable(value: object) -> Expression:
    if not isinstance(value, str | Expression):
        raise ValueError(f"A variable is given by its name, not by {type(value).__name__}.")
    return Name(value) if isinstance(value, str) else value


def as_variables(values: tuple[Variable, ...], most: float = np.inf) -> Variables:
    if not 1 <= len(values) <= most:
        limit = "at least one variable" if not values else f"at most {most} variable(s)"
        raise ValueError(f"It takes {limit}. Other arguments must be named.")
    return tuple(map(as_variable, values))


def matrix_variable(value: Any) -> tuple[Expression, dict[str, object]]:
    """The variable for a name, several names or a matrix, and the object that it then needs."""
    variable = _spelled(value, is_variable=True)
    is_array = isinstance(variable, Name) and not isinstance(value, str | Name)
    return variable, {str(variable): value} if is_array else {}


def strength(df: object, lambda_: object) -> tuple[float | None, float | None]:
    df = None if df is None else number("df", df)
    return df, None if lambda_ is None else number("lambda", lambda_, ends="[)")


def is_map(value: object) -> bool:
    """Whether a value is a GeoDataFrame or GeoSeries, without importing geopandas."""
    return isinstance(value, pd.DataFrame | pd.Series) and hasattr(type(value), "__geo_interface__")


def array_name(value: Any) -> Name:
    """A name for an array that has none. Different arrays get different names."""
    if is_map(value):
        return Name(f"map_{hashlib.sha256(value.to_wkt().to_csv().encode()).hexdigest()[:6]}")
    content = pd.DataFrame(value.toarray() if hasattr(value, "toarray") else value).to_numpy(float)
    return Name(f"array_{hashlib.sha256(content.tobytes()).hexdigest()[:6]}")


def _are_names(values: Iterable[object]) -> bool:
    return {isinstance(x, str) for x in values} == {True}


def _spelled(value: Any, is_variable: bool = False) -> Expression:
    if isinstance(value, Expression):
        return value
    if isinstance(value, str):
        return Name(value) if is_variable else Literal(value)
    if value is None or isinstance(value, bool | np.bool_):
        return Literal(None if value is None else bool(value))
    if isinstance(value, Real):
        return Literal(float(value))
    if isinstance(value, Mapping):
        return Call("list", (), tuple((str(key), _spelled(item)) for key, item in value.items()))
    if isinstance(value, Matrix):
        return array_name(value.values)
    if is_variable and isinstance(value, list | tuple | pd.Index) and _are_names(value):
        return Call("cbind", tuple(map(Name, value)))
    if len(getattr(value, "shape", ())) > 1 or is_variable or is_map(value):
        return array_name(value)
    items = tuple(map(_spelled, value))
    return Call("c" if all(isinstance(item, Literal) for item in items) else "list", items)
