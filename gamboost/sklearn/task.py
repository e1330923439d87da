"""From an estimator's rows to a problem, and from the fit of a search to a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from gamboost.boosting.problem import Problem
from gamboost.families.base import (
    Family,
)
from gamboost.families.lss.base import LSSFamily
from gamboost.fit.fit import Choice, Fit
from gamboost.fit.terms import AdditiveTerms
from gamboost.formula import revision
from gamboost.formula.formula import Formula, sides
from gamboost.frame.table import Table
from gamboost.learners.term import Term
from gamboost.model.model import LSSModel, Model
from gamboost.resampling.parallel import Workers
from gamboost.sklearn.base import TrainingRows
from gamboost.training import call
from gamboost.training.additive import additive_problem
from gamboost.training.checks.convergence import check_end
from gamboost.training.settings import PerParameter, Settings, boost_control
from gamboost.training.tuning import with_shrinkage

Terms: TypeAlias = Sequence[Term | str]


class Task(NamedTuple):
    """X and y, which give a problem for any terms, and the model that a search ends in."""

    table: Table
    response: str
    offsets: Sequence[str]
    settings: Settings

    @classmethod
    def of(cls, rows: TrainingRows, family: Family) -> "Task":
        response = "(response)" if "y" in rows.columns else "y"
        weights = None if (rows.weights == 1).all() else rows.weights
        count = len(family.parameters) if isinstance(family, LSSFamily) else 0
        several = PerParameter("noncyclic", (), (0.1,) * count, (None,) * (count - 1))
        settings = Settings(
            family, boost_control(), weights, None, {}, False, False, None, 1, "auto",
            several if count else None, missing="keep",
        )  # fmt: skip
        return cls(Table(rows.columns | {response: rows.y}), response, rows.offsets, settings)

    def problem(self, terms: Terms) -> Problem:
        parts = sides(Formula(self.response, [*terms, *self.offsets]), self.table)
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
