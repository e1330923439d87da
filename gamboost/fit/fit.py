"""A fitted model as plain data: its terms and its path. This is what a file holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.conventions import DEFAULT, Conventions
from gamboost.families.base import Family
from gamboost.families.lss.base import LSSFamily
from gamboost.fit.covariance import Covariance
from gamboost.fit.path import Path, Step
from gamboost.fit.terms import LinearTerms, Terms
from gamboost.frame.columns import Level
from gamboost.frame.expression import Expression, Name
from gamboost.frame.frame import Scope
from gamboost.learners.basis.encoders import Indicators
from gamboost.learners.learner import Update


class Roles(NamedTuple):
    """Where the response, the weights and the offset come from."""

    response: Expression
    weights: str | None = None  # a column's name
    offsets: tuple[Expression, ...] = ()  # read from the data, and summed
    constant: float | None = None  # a number given as the offset
    given_weights: bool = False  # as an array, which only the user has
    given_offset: bool = False
    adds_constant: bool = False  # whether a constant is estimated beside the offsets, as in a GLM
    # The offsets above belong to the first predictor. Each further one may be given a number.
    further_constants: tuple[float | None, ...] = ()
    class_offsets: tuple[float, ...] = ()  # given, where each class but the last has a predictor
    strata: Expression | None = None
    offset_is_argument: bool = False  # whether the only one of `offsets` is a column in `offset=`
    exposed: tuple[int, ...] = ()  # further predictors that take a multiple of the rows' offset
    through_origin: tuple[int, ...] = ()  # linear predictors whose formula removes the constant

    def of(self, parameter: int) -> "Roles":
        """The roles of one of several predictors, as if it were the only one."""
        if not parameter:
            origin = (0,) * (0 in self.through_origin)
            return self._replace(further_constants=(), exposed=(), through_origin=origin)
        if parameter in self.exposed:
            return self.of(0)._replace(adds_constant=True, through_origin=())
        return Roles(self.response, self.weights, (), self.start_of(parameter), self.given_weights)

    def start_of(self, further: int) -> float | None:
        """The constant given for a further predictor, or None if it is to be estimated."""
        given = self.further_constants[further - 1]
        return 0.0 if given is None and further in self.through_origin else given

    def takes_offset(self, parameter: int) -> bool:
        """Does the rows' offset enter this predictor?"""
        return not parameter or parameter in self.exposed

    @property
    def expressions(self) -> list[Expression]:
        return [x for x in (self.response, *self.offsets, self.strata) if x is not None]

    @property
    def has_row_offset(self) -> bool:
        return bool(self.offsets) or self.given_offset

    @property
    def has_given_start(self) -> bool:
        """Does the first predictor start without an estimated constant?"""
        is_given = self.has_row_offset or self.constant is not None or 0 in self.through_origin
        return is_given and not self.adds_constant


class Predictor(NamedTuple):
    """The additive predictor of one of the family's parameters."""

    terms: range  # among the model's
    nu: float
    parameter: str = "mu"


class Recipe(NamedTuple):
    """What fitting again needs, beside all that the model shows anyway."""

    summands: tuple[tuple[Expression, ...], ...] = ()  # per predictor, as written
    options: Mapping[str, object] = {}  # further arguments of the fitting function
    columns: tuple[str, ...] = ()  # those that the terms read before some were deselected


@dataclass(frozen=True, eq=False)
class Structure:
    """The part of a model that no iteration changes."""

    terms: Terms
    predictors: tuple[Predictor, ...]
    scope: Scope
    roles: Roles
    family: Family
    levels: tuple[Level, ...]  # of the response
    size: int  # rows used
    trace: bool = False  # whether df means trace(S)
    on_grid: bool = False
    from_matrix: bool = False
    balance: Array | None = None  # a factor on each term's gain
    descent: str = "gradient"
    method: str = "cyclic"  # how several predictors take turns
    recipe: Recipe = field(default_factory=Recipe)
    weight_unit: float = 1.0  # what the user's weights were divided by
    conventions: Conventions = DEFAULT
    unseen: str = "error"  # what `predict` does by default with a new level
    # Unless it is 0, a learned prior shrinks the terms, as if the noise were this times as large.
    shrinkage: float = 0.0

    @property
    def parameters(self) -> list[str]:
        return [predictor.parameter for predictor in self.predictors]

    @property
    def is_cyclic(self) -> bool:
        return len(self.predictors) > 1 and self.method == "cyclic"

    @property
    def linear(self) -> LinearTerms | None:
        """glmboost's terms, whose coefficients are reported as those of one linear model."""
        return self.terms if isinstance(self.terms, LinearTerms) else None

    @cached_property
    def labels(self) -> list[str]:
        if len(self.predictors) == 1:
            return self.terms.labels
        return [
            f"{p.parameter}: {self.terms.labels[term]}" for p in self.predictors for term in p.terms
        ]

    def of(self, parameter: int) -> "Structure":
        """One of several predictors, as a model of its own that can only be read."""
        assert isinstance(self.family, LSSFamily)
        terms, nu, name = self.predictors[parameter]
        return replace(
            self,
            terms=self.terms.only(terms),
            predictors=(Predictor(range(len(terms)), nu, name),),
            roles=self.roles.of(parameter),
            family=self.family.parameter(name),
            balance=None if self.balance is None else self.balance[terms],
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each term's position, by its label."""
        return {label: term for term, label in enumerate(self.labels)}

    @cached_property
    def random_terms(self) -> list[int]:
        """Those whose variances are estimated."""
        return np.flatnonzero(self.terms.kinds == "random").tolist()

    @property
    def grouping_columns(self) -> list[str]:
        """The data's columns whose levels have random effects."""
        groups = (x for term in self.random_terms for x in self.terms[term].random_groups)
        return self.scope.column_names(groups)

    def in_layers(self, term: int, values: Array) -> Array:
        """What multiplies a random term's effects, as predictors or classes × rows × effects."""
        if self.classes:  # each has effects of its own
            return np.kron(np.eye(self.outputs)[:, None], values)
        return np.eye(len(self.predictors))[self.parameter_of(term), :, None, None] * values

    def without_trees(self, terms: Iterable[int]) -> list[int]:
        return [term for term in terms if self.terms.kinds[term] != "tree"]

    def parameter_of(self, term: int) -> int:
        """The position of the predictor that has this term."""
        return next(k for k, predictor in enumerate(self.predictors) if term in predictor.terms)

    def columns(self, terms: Iterable[int]) -> list[str]:
        """The data's columns that some terms read."""
        return self.scope.column_names(v for term in terms for v in self.terms.variables[term])

    @cached_property
    def all_columns(self) -> list[str]:
        return self.columns(range(len(self.labels)))

    @cached_property
    def level_counts(self) -> dict[str, int]:
        """For each column that some term reads as levels, how many it has at most."""
        counts: dict[str, int] = {}
        for term, variables in enumerate(self.terms.variables):
            if self.linear and all(isinstance(variable, Name) for variable in variables):
                continue  # a plain number is no level there, and there may be 100,000
            for leaf in (x for x in self.terms[term].encoder.leaves() if isinstance(x, Indicators)):
                for name in self.scope.column_names([leaf.variable]):
                    counts[name] = max(counts.get(name, 0), len(leaf.levels))
        return counts

    @property
    def offset_columns(self) -> list[str]:
        """The columns that the offset reads, unless an array was given for it."""
        return [] if self.roles.given_offset else self.scope.column_names(self.roles.offsets)

    @cached_property
    def single_columns(self) -> list[str]:
        """The columns that a prediction may read. A matrix may come as its parts."""
        read = self.all_columns + self.scope.column_names(self.roles.offsets)
        return [part for name in read for part in self.scope.matrices.get(name, [name])]

    @property
    def training_columns(self) -> list[str]:
        """The columns whose missing values decided which rows were used."""
        return list(self.recipe.columns) or self.all_columns

    @property
    def classes(self) -> list[Level]:
        """The response's levels that have a predictor of their own."""
        return list(self.levels[:-1]) if self.family.per_class else []

    @property
    def outputs(self) -> int:
        """How many values a predictor has in each row: one for each of `classes`, or else one."""
        return len(self.classes) or 1

    def key(self, term: int) -> str:
        """The name under which a file keeps the summaries of a single predictor's term."""
        return f"{self.parameters[0]} {term}"

    def scale(self, quantity: str) -> str:
        """An axis label: the quantity with the scale of the link, as in "effect (log)"."""
        return f"{quantity} ({self.family.link_scale})" if self.family.link_scale else quantity


class Choice(NamedTuple):
    """A decision that looked at the response. A fold must make it again, on its own rows."""

    # "deselect", "refit", or how mstop was found: "given", "validation", "cvrisk", "aic", "tune"
    # or "search"
    kind: str
    mstops: tuple[int, ...] = ()  # by parameter in a cycle, and otherwise one number
    options: Mapping[str, Any] = {}
    rows: Any = None  # what belongs to the training rows, such as folds, and so is never saved


Choices = tuple[Choice, ...]


def up_to_deselection(choices: Choices) -> Choices:
    """The choices that shaped the terms. Later ones only set mstop."""
    ends = (end for end, choice in enumerate(choices, 1) if choice.kind == "deselect")
    return choices[: max(ends, default=0)]


class Spread(NamedTuple):
    """How a random term's effects vary."""

    covariance: Array  # of one level's
    errors: Array  # each coefficient's standard deviation, given the data


@dataclass(frozen=True, eq=False)
class Fit:
    """A structure with the path that boosting took."""

    structure: Structure
    path: Path
    lambdas: Array  # of each term
    dfs: Array  # as attained
    choices: Choices = ()
    candidates: Structure | None = None  # with the terms that it had before it was deselected
    spreads: Mapping[int, Spread] = field(default_factory=dict)  # by random term
    covariance: Covariance | None = None  # of a refit, whose steps are its terms

    @cached_property
    def _parts(self) -> list["Fit"]:
        return [
            Fit(
                self.structure.of(k), self.path.of(k, terms), self.lambdas[terms], self.dfs[terms],
                spreads={t - terms.start: x for t, x in self.spreads.items() if t in terms},
                covariance=self.covariance and self.covariance.of(k, terms),
            )
            for k, (terms, _, _) in enumerate(self.structure.predictors)
        ]  # fmt: skip

    @property
    def each(self) -> list["Fit"]:
        """Each predictor as a fit of its own, which is how effects are read."""
        return self._parts if len(self.structure.predictors) > 1 else [self]

    def of(self, parameter: int) -> "Fit":
        return self.each[parameter]

    @property
    def offset(self) -> float:
        """The constant that a single predictor starts from."""
        (only,) = self.path.start.offsets
        return only

    @property
    def constant_start(self) -> Array | float:
        return self.path.start.constant_start

    @property
    def mstops(self) -> tuple[int, ...]:
        """The steps of each parameter in a cycle, and otherwise their total as one number."""
        return self.path.mstops if self.structure.is_cyclic else (len(self.path),)

    @property
    def totals(self) -> Mapping[int, Update]:
        """The sum of each selected term's updates, in formula order."""
        return self.path.end.totals

    def total(self, term: int) -> Update:
        """The sum of a term's updates, which is 0 if it was never selected."""
        return self.totals[term] if term in self.totals else self.structure.terms[term].zero()

    def coefficients(self, term: int) -> Array:
        """The total of a term that is no tree."""
        total = self.total(term)
        assert isinstance(total, np.ndarray)
        return total

    def with_steps(self, steps: tuple[Step, ...]) -> "Fit":
        return replace(self, path=replace(self.path, steps=steps))

    def without_random_effects(self) -> "Fit":
        """This fit for a typical level of each random term, whose effects are 0."""
        path, terms = self.path, self.structure.terms
        ridges = {term for term in self.totals if terms[term].random_groups}
        steps = tuple(step for step in path.steps if step.term not in ridges)
        if steps and steps[-1] is not path.steps[-1]:
            steps = (*steps[:-1], steps[-1]._replace(nuisance=path.end.nuisance))
        start = replace(path.start, totals={})
        start = start if steps else replace(start, nuisance=path.end.nuisance)
        return replace(self, path=Path(start, path.first_risk, steps))

    def without_rows(self) -> "Fit":
        """This fit without the folds in its choices, as a file holds it."""
        return replace(self, choices=tuple(choice._replace(rows=None) for choice in self.choices))

    def stopped_by(self, choice: Choice) -> "Fit":
        """This fit with a record of how its mstop was found."""
        choice = choice._replace(mstops=self.mstops)
        return replace(self, choices=(*up_to_deselection(self.choices), choice))
