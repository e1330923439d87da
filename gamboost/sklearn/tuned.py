"""The estimators that choose their own terms, steps and pairs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import suggestion, warnings_held_back, whole_number
from gamboost.families.base import (
    Family,
    has_response_scale,
    weights_are_precisions,
)
from gamboost.families.lss.base import LSSFamily
from gamboost.fit.fit import Choice, Fit
from gamboost.fit.terms import AdditiveTerms
from gamboost.formula import revision
from gamboost.formula.formula import Formula, sides
from gamboost.frame.columns import Factor, Matrix
from gamboost.frame.frame import require_finite
from gamboost.frame.matrix import Covariates
from gamboost.frame.table import Table
from gamboost.frame.typed_text import require_levels
from gamboost.frame.weights import as_precisions
from gamboost.learners.term import Term
from gamboost.linalg.threads import numerics
from gamboost.model.model import LSSModel, Model
from gamboost.resampling.cvrisk import require_held_out_rows
from gamboost.resampling.folds import cv, random_groups
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split, read_splits
from gamboost.sklearn.automatic_terms import Covariate, terms_of
from gamboost.sklearn.base import Boosted, Classifier, Regressor, Splits, TrainingRows
from gamboost.sklearn.pairs import search_again, with_pairs
from gamboost.training import call
from gamboost.training.additive import additive_problem
from gamboost.training.checks.convergence import check_end
from gamboost.training.settings import PerParameter, Settings, boost_control
from gamboost.training.tuning import with_shrinkage

_PAIRS = 20
Terms: TypeAlias = Sequence[Term | str]


class Task(NamedTuple):
    """X and y, which give a problem for any terms, and the model that a search ends in."""

    table: Table
    response: str
    settings: Settings

    @classmethod
    def of(cls, rows: TrainingRows, y: Array, family: Family) -> "Task":
        response = "(response)" if "y" in rows.columns else "y"
        weights = None if (rows.weights == 1).all() else rows.weights
        count = len(family.parameters) if isinstance(family, LSSFamily) else 0
        several = PerParameter("noncyclic", (), (0.1,) * count, (None,) * (count - 1))
        settings = Settings(
            family, boost_control(), weights, None, {}, False, False, None, 1, "auto",
            several if count else None, missing="keep",
        )  # fmt: skip
        return cls(Table(rows.columns | {response: y}), response, settings)

    def problem(self, terms: Terms) -> Problem:
        parts = sides(Formula(self.response, terms), self.table)
        count = len(several.nus) if (several := self.settings.several) else 1
        problem = additive_problem([parts] * count, self.table, self.settings)
        structure = replace(problem.structure, unseen="average")
        return replace(problem, structure=structure)

    def model(self, terms: Terms, fit: Fit, search: Choice) -> Model:
        """The model of a fit, without the automatic terms that it never selected."""
        used = {fit.structure.terms.labels[term] for term in fit.totals}
        kept = [term for term in terms if isinstance(term, str) or str(term) in used]
        problem = with_shrinkage(_grouped(self.problem(kept or terms[:1])), fit.structure.shrinkage)
        fit = _moved_to(problem, fit)
        check_end(fit, problem)
        kind = LSSModel if self.settings.several else Model
        return kind(fit.stopped_by(search), problem, Workers())


def as_written(problem: Problem) -> str:
    """The right side, with `.` spelt out, since further terms would change what it stands for."""
    return revision.text(call.formulas(problem.structure).popitem()[1]).partition("~")[2]


def _grouped(problem: Problem) -> Problem:
    """The problem with a column's line and its bends grouped, to be drawn as one curve."""
    structure = problem.structure
    columns = [tuple(structure.columns([term])) for term in range(len(structure.labels))]
    counts = Counter(columns)
    each = (structure.terms[term] for term in range(len(columns)))
    bases = AdditiveTerms(
        replace(basis, group=basis.group or own[0]) if len(own) == 1 < counts[own] else basis
        for basis, own in zip(each, columns, strict=True)
    )
    return replace(problem, structure=replace(structure, terms=bases))


def _moved_to(problem: Problem, fit: Fit) -> Fit:
    """The same path, in a problem that has those of its terms that it selected."""
    old, new = fit.structure, problem.structure
    steps = tuple(
        step._replace(term=new.positions[old.labels[step.term]]) for step in fit.path.steps
    )
    places = [old.positions[label] for label in new.labels]
    path = replace(fit.path, steps=steps)  # random terms come from a formula, and keep their places
    return Fit(new, path, fit.lambdas[places], fit.dfs[places], spreads=fit.spreads)


@dataclass(eq=False, repr=False)
class _Tuned(Boosted):
    formula: str | None = None
    _: KW_ONLY
    family: Family | None = None
    interactions: int | str = "auto"
    monotonic_cst: Mapping[str, int] | ArrayLike | None = None
    cv: int | Splits = 5
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    _is_lenient: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @numerics()
    def _boost(self, rows: TrainingRows, y: Array, family: Family, stratified: bool) -> Self:
        task = Task.of(rows, y, family)
        terms = self._terms(rows, task.table, family)
        is_auto = self.interactions == "auto"
        count = _PAIRS if is_auto else whole_number("interactions", self.interactions)
        if family.has_several_predictors and count and not is_auto:
            raise ValueError(f"Under {family!r}, no pairs are sought. Write them into a formula.")
        count *= not family.has_several_predictors
        with warnings_held_back():  # the chosen terms warn when they are built again
            problem = task.problem(terms)
            splits = self._splits(rows, problem, y if stratified else None)
            fit, pairs = with_pairs(problem, count, splits, Workers(self._jobs()))
        terms = terms if self.formula is None else [as_written(problem)]
        self.model_ = task.model(
            [*terms, *pairs], fit, Choice("search", rows=partial(search_again, problem, count))
        )
        self.mstop_ = self.model_.mstop
        self.feature_importances_ = self._importances()
        return self

    def _importances(self) -> Array:
        """Each column's share. The columns of a range have equal parts of the range's."""
        structure, shares = self.model_._structure, dict.fromkeys(self._names(), 0.0)
        table = self.model_.varimp({name: name for name in structure.all_columns}).to_frame()
        for name in structure.all_columns:
            parts = (name,) if name in shares else structure.scope.matrices.get(name, ())
            for part in parts:
                shares[part] += table["share"][name] / len(parts)
        return np.array(list(shares.values()))

    def _terms(self, rows: TrainingRows, table: Table, family: Family) -> Terms:
        if self.formula is not None:
            if self.monotonic_cst is not None:
                raise ValueError("With a formula, write constraints into it, as in bmono(x).")
            return [self.formula.strip().removeprefix("~")]
        columns, clocks = table.read(list(rows.columns))
        covariates = []
        directions = _directions(self.monotonic_cst, self._names())
        for name in rows.columns:
            require_finite(column := columns[name], name)
            direction = directions[name]
            if isinstance(column, Matrix) and len(column.names) > 1:
                raise ValueError(f"{name!r} holds a list in each row. Give each entry a column.")
            if isinstance(column, Factor):
                require_levels(column, name, table.has_categories(name))
            if direction and (isinstance(column, Factor) or family.per_class):
                raise ValueError(f"A constraint on {name!r} needs a number, and no Multinomial().")
            if direction and family.has_several_predictors and not family.is_separable:
                raise ValueError(
                    f"Under {family!r}, a constraint on {name!r} would bind all parameters."
                )
            direction *= -1 if family.response_falls else 1
            covariates.append(Covariate(name, column, name in clocks, direction))
        weights = as_precisions(rows.weights) if weights_are_precisions(family) else rows.weights
        if not (found := [term for x in covariates for term in terms_of(x, weights)]):
            raise ValueError("No column of X varies, apart from identifiers.")
        return found

    def _splits(self, rows: TrainingRows, problem: Problem, strata: Array | None) -> list[Split]:
        folds: object = rows.folds
        if folds is None:
            groups = random_groups(problem) if rows.groups is None else rows.groups
            units = len(problem.y if groups is None else np.unique(groups))
            count = min(whole_number("cv", self.cv, 2), units)
            folds = cv(
                problem.weights,
                "kfold",
                count,
                strata=strata,
                groups=groups,
                seed=self._seed(),
            )
        splits = read_splits(folds, problem)
        require_held_out_rows(problem, splits)
        return splits


def _directions(given: Mapping[str, int] | ArrayLike | None, names: list[str]) -> dict[str, int]:
    if isinstance(given, Mapping):
        for name in given.keys() - set(names):
            raise ValueError(
                f"monotonic_cst has {name!r}, which X lacks.{suggestion(str(name), names)}"
            )
        given = [given.get(name, 0) for name in names]
    values = np.zeros(len(names)) if given is None else np.asarray(given)
    if values.shape != (len(names),) or not np.isin(values, [-1, 0, 1]).all():
        raise ValueError(f"monotonic_cst needs 1, -1 or 0 for each of {len(names)} columns.")
    return dict(zip(names, values.astype(int).tolist(), strict=True))


class GAMBoostRegressorCV(_Tuned, Regressor):
    """A regressor that tunes itself. It takes a table as it is, with text, dates and NaN.

    After fitting, `model_` is an ordinary model, `mstop_` its length, and `feature_importances_`
    each column's share of the fall in risk.

    Parameters
    ----------
    formula
        The right side of a formula, in place of the automatic terms.
    family
        As in `gamboost`. Predictions are on the scale of the response.
    interactions
        The most pairs to add if they help on held-out rows. "auto" is 20, and 0 is additive.
    monotonic_cst
        For each column, or for some by name: 1 (rising), -1 (falling) or 0.
    cv
        A number of folds, or a splitter. `fit` takes `groups` for it.
    n_jobs, random_state
        For the folds.

    Examples
    --------
    >>> from gamboost.sklearn import GAMBoostRegressorCV
    >>> X, y = bodyfat.drop(columns="DEXfat"), bodyfat["DEXfat"]
    >>> regressor = GAMBoostRegressorCV(monotonic_cst={"hipcirc": 1}, random_state=0).fit(X, y)
    >>> bool(regressor.score(X, y) > 0.9)
    True
    """


class GAMBoostClassifierCV(_Tuned, Classifier):
    """A classifier that tunes itself, with the parameters of `GAMBoostRegressorCV`.

    The default family is Binomial for two classes, and Multinomial for more. Folds are stratified.

    >>> from gamboost.sklearn import GAMBoostClassifierCV
    >>> X, y = gbsg2.drop(columns=["time", "cens"]), gbsg2["cens"]
    >>> GAMBoostClassifierCV(random_state=0).fit(X, y).predict_proba(X).shape
    (686, 2)
    """

    def decision_function(self, X: Covariates) -> Array:
        """For two classes the log odds of the second. For more, log probabilities."""
        f, family = super().decision_function(X), self.model_.family
        if f.ndim == 1 and family.link_scale == "half-logit":
            return 2 * f
        if f.ndim == 2 or not has_response_scale(family):
            return f
        first, second = np.log(np.maximum(self.predict_proba(X), 1e-300)).T
        return second - first
