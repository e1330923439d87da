"""The model that is reported on, with what several sections need of it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from gamboost.assessment.diagnostics import Diagnostics
from gamboost.assessment.evaluation import Evaluation
from gamboost.boosting.problem import Problem
from gamboost.effects.partial.band import Band
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import Unavailable, warn
from gamboost.families.base import Family
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.expression import title
from gamboost.inference.anova import Anova
from gamboost.inference.contrast import Contrast
from gamboost.inference.refit.refits import Refits, why_no_refit
from gamboost.inference.refit.separate import SeparateRefits
from gamboost.plotting.look import Look
from gamboost.report.cases import cases
from gamboost.report.privacy import Privacy
from gamboost.resampling.folds import HasSample
from gamboost.resampling.schemes import Seed

LEVEL = 0.95
WITHOUT_ROWS = "The model was loaded from a file, without the observations that it was fitted to."


class Model(HasSample, Protocol):
    """What a report asks of `gamboost.Model`."""

    _fit: Fit
    _problem: Problem | None
    _summary: TrainingSummary

    @property
    def family(self) -> Family: ...
    @property
    def formula(self) -> str | dict[str, str] | None: ...
    @property
    def _with_candidates(self) -> "Model": ...
    @property
    def _refits(self) -> Refits: ...
    def _refit_for(self, terms: Collection[int] = ()) -> Fit: ...
    def _band(self, level: float | None) -> Band | None: ...
    def anova(self, seed: Seed) -> Anova: ...
    def contrast(self, variable: str, *values: Any, **options: Any) -> Contrast: ...
    def evaluate(self, *newdata: Any, **options: Any) -> Evaluation: ...
    def diagnose(self, *coordinates: Any, **options: Any) -> Diagnostics: ...


class Options(NamedTuple):
    """The arguments of `Model.report`."""

    title: str | None
    newdata: Any
    folds: Any
    times: Any
    coordinates: Any
    time: Any
    seed: Seed


@dataclass(frozen=True, eq=False)
class Subject:
    model: Model
    look: Look
    options: Options

    @property
    def fit(self) -> Fit:
        return self.model._fit

    @property
    def structure(self) -> Structure:
        return self.fit.structure

    @property
    def rows(self) -> Problem | None:
        """The training problem, unless the model was loaded without it."""
        return self.model._trained() if self.model._problem else None

    @property
    def response(self) -> str:
        name = title(self.structure.roles.response)
        return self.look.labels.get(name, "the response" if self.structure.from_matrix else name)

    @property
    def estimator(self) -> str:
        """What gave the model's own estimates."""
        return "the refit" if self.fit.covariance else "the boosted model"

    @property
    def with_candidates(self) -> Model:
        """The model with the terms that deselection removed, as its refit has them."""
        return self.model._with_candidates if self.rows else self.model

    @cached_property
    def privacy(self) -> Privacy:
        model, rows = self.with_candidates, self.rows
        return Privacy(model._fit.structure, model._summary, cases(rows) if rows else None)

    @property
    def refit(self) -> Fit | None:
        """The fit behind all intervals and tests. If it is None, `why_no_intervals` says why."""
        return None if isinstance(found := self._refit_or_reason, str) else found

    @property
    def why_no_intervals(self) -> str:
        return found if isinstance(found := self._refit_or_reason, str) else ""

    @cached_property
    def _refit_or_reason(self) -> Fit | str:
        structure = self.fit.candidates or self.structure
        if why_no_refit(structure):
            lack = "trees have none" if "tree" in structure.terms.kinds else "this loss has none"
            return f"Intervals and tests come from a refit by penalised likelihood, and {lack}."
        if not self.rows:
            return self.fit if self.fit.covariance else WITHOUT_ROWS
        try:
            refit = self.with_candidates._refit_for()
        except Unavailable as refusal:
            return f"The refit that gives intervals and tests was not possible. {refusal}"
        refits = self.with_candidates._refits
        for own in refits.parts if isinstance(refits, SeparateRefits) else [refits]:
            for message in own.warnings:  # which an earlier call may have received
                warn(message)
        return refit
