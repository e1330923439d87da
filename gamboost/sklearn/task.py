"""X and y as problems for any terms, and the model that a search ends in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.families.base import Family, has_information
from gamboost.fit.fit import Choice, Fit
from gamboost.fit.terms import AdditiveTerms
from gamboost.formula import revision
from gamboost.formula.formula import Formula, sides
from gamboost.frame.table import Table
from gamboost.learners.term import Term
from gamboost.model.model import Model
from gamboost.resampling.parallel import Workers
from gamboost.sklearn.base import TrainingRows
from gamboost.training import call
from gamboost.training.additive import additive_problem
from gamboost.training.checks.convergence import check_end
from gamboost.training.settings import Settings, boost_control

Terms: TypeAlias = Sequence[Term | str]
_NU = 0.5


class Task(NamedTuple):
    table: Table
    response: str
    settings: Settings

    @classmethod
    def of(cls, rows: TrainingRows, y: Array, family: Family) -> "Task":
        response = "(response)" if "y" in rows.columns else "y"
        weights = None if (rows.weights == 1).all() else rows.weights
        descent = "fisher" if has_information(family) else "gradient"
        settings = Settings(
            family, boost_control(nu=_NU), weights, None, {}, False, False, None, 1, descent,
            missing="keep",
        )  # fmt: skip
        return cls(Table(rows.columns | {response: y}), response, settings)

    def problem(self, terms: Terms) -> Problem:
        parts = sides(Formula(self.response, terms), self.table)
        problem = additive_problem([parts], self.table, self.settings)
        structure = replace(problem.structure, descent=self.settings.descent, unseen="average")
        return replace(problem, structure=structure)

    def model(self, terms: Terms, fit: Fit, search: Choice) -> Model:
        """Without the automatic terms that the fit never selected."""
        used = {fit.structure.labels[term] for term in fit.totals}
        kept = [term for term in terms if isinstance(term, str) or str(term) in used]
        problem = _grouped(self.problem(kept or terms[:1]))
        fit = _moved_to(problem, fit)
        check_end(fit, problem)
        return Model(fit.stopped_by(search), problem, Workers())


def as_written(problem: Problem) -> str:
    """The right side, with `.` spelt out, since further terms would change what it stands for."""
    return revision.text(call.formulas(problem.structure)["mu"]).partition("~")[2]


def _grouped(problem: Problem) -> Problem:
    """A column's line and its bends are drawn as one curve."""
    structure = problem.structure
    columns = [tuple(structure.columns([term])) for term in range(len(structure.labels))]
    counts, each = Counter(columns), (structure.terms[term] for term in range(len(columns)))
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
    return Fit(new, replace(fit.path, steps=steps), fit.lambdas[places], fit.dfs[places])
