"""A model's training rows, and boosting on them."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamboost.boosting.balance import calibrated
from gamboost.boosting.held_out import UNINFORMATIVE, EarlyStopping, HeldOut
from gamboost.boosting.loop import Descent
from gamboost.boosting.problem import Problem
from gamboost.boosting.progress import shown
from gamboost.boosting.terms import AdditiveTerms, LinearTerms, Terms
from gamboost.effects.partial import effects, grouped
from gamboost.effects.support import Support
from gamboost.errors import warn
from gamboost.families.family import has_own_loss
from gamboost.families.gradient_check import check_gradient
from gamboost.files.fingerprint import fingerprint
from gamboost.fit.fit import Fit, Structure
from gamboost.fit.path import Path
from gamboost.frame.frame import Frame
from gamboost.frame.reading import Sample
from gamboost.learners.linear_columns import LinearColumns, transposed_design
from gamboost.linalg.native import Array
from gamboost.linalg.threads import numerics
from gamboost.model.samples import later_response, later_sample
from gamboost.model.settings import Settings

_MOST_SUMMARISED = 1000  # terms. Beyond that, only the selected ones can be plotted from a file.


@dataclass(frozen=True, eq=False)
class Training:
    sample: Sample
    problem: Problem
    pace: float = 1e-3  # seconds per iteration, set-up included
    progress: bool | None = None

    @classmethod
    def of(cls, structure: Structure, sample: Sample, y: Array, terms: Terms | None) -> "Training":
        roles, offset = structure.roles, sample.offset
        for expression in roles.offsets:
            offset = sample.frame.numbers(expression) + (0 if offset is None else offset)
        problem = Problem(
            terms or terms_on(structure, sample.frame),
            structure.family,
            y,
            sample.weights,
            roles.constant if offset is None else offset + (roles.constant or 0),
            structure.nu,
            structure.on_grid,
            structure.balance,
        )
        return cls(sample, problem)

    @classmethod
    def later(
        cls, structure: Structure, data: Any, weights: Any, offset: Any, objects: Mapping[str, Any]
    ) -> "Training":
        sample = later_sample(structure, data, weights, offset, objects)
        return cls.of(structure, sample, later_response(sample.frame, structure)[0], None)


def terms_on(structure: Structure, frame: Frame) -> Terms:
    bases = structure.bases
    if not isinstance(bases, LinearColumns):
        return AdditiveTerms(bases, frame, structure.trace)
    return LinearTerms.centred(transposed_design(bases.blocks, frame), bases.means, bases.inert)


def train(structure: Structure, training: Training, settings: Settings) -> tuple[Fit, Training]:
    problem, mstop = training.problem, settings.control.mstop
    kinds = structure.kinds
    if (kinds == "inert").all():
        raise ValueError("No term can be fitted, since all their variables are constant.")
    if settings.balance:
        balance = calibrated(problem, (kinds != "inert") & (kinds != "constant"))
        structure, problem = replace(structure, balance=balance), replace(problem, balance=balance)
    started = time.perf_counter()
    descent = Descent(problem, mstop)
    steps = shown(descent.steps(mstop), mstop, "boosting", settings.progress)
    if settings.validation is None:
        path = descent.start.extended(steps)
    else:
        held_out = HeldOut(_validation(structure, settings.validation), descent.start.state)
        stopping = EarlyStopping(held_out, descent.start.nuisance[-1], settings.patience)
        path = descent.start.extended(stopping.watch(steps)).shortened(stopping.best)
        if stopping.best == mstop:
            warn(f"The validation risk was still falling at mstop = {mstop}. Raise mstop.")
        elif not stopping.has_changed:
            warn(UNINFORMATIVE.format("validation"))
    pace = (time.perf_counter() - started) / max(len(path), 1)
    _check_iterative(structure, path)
    if has_own_loss(problem.family):
        rows = problem.rows_for(problem.weights)
        halfway = problem.predictor(path.offset, {t: b / 2 for t, b in path.totals.items()}, rows)
        check_gradient(problem.objective(problem.weights, rows).at((halfway,), path.nuisance[-1]))
    fit = Fit(structure, descent.candidates.lambdas, descent.candidates.dfs, path)
    return fit, Training(training.sample, problem, pace, settings.progress)


def _validation(structure: Structure, data: Any) -> Problem:
    if structure.roles.given_offset:
        raise ValueError("With validation, give the offset as a column of both tables.")
    return Training.later(structure, data, None, None, {}).problem


@numerics()
def continued(fit: Fit, training: Training, mstop: int) -> Fit:
    count = mstop - len(fit.path)
    steps = Descent(training.problem, count, fit.path.state).steps(count)
    path = fit.path.extended(shown(steps, count, "boosting", training.progress))
    _check_iterative(fit.structure, path)
    return replace(fit, path=path)


def refitted(fit: Fit, problem: Problem, mstop: int) -> Fit:
    descent = Descent(problem, mstop)
    path = descent.start.extended(descent.steps(mstop))
    return Fit(fit.structure, descent.candidates.lambdas, descent.candidates.dfs, path)


def summaries(fit: Fit, training: Training) -> Support:
    """All that plots will ask of the training rows, and what recognises those rows."""
    structure, fresh = fit.structure, Support(training.sample.frame)
    count = len(structure.labels)
    terms = list(range(count) if count <= _MOST_SUMMARISED else fit.path.totals)
    for parts in [*grouped(structure, terms).values(), *([term] for term in terms)]:
        with suppress(ValueError):  # too large to plot, now and later
            for effect in effects(structure, fresh, "", parts):
                if len(effect.lattice.axes) == 2:
                    fresh.near(*effect.lattice.axes)
    return replace(
        fresh,
        frame=None,
        fingerprint=fingerprint(structure, training.sample.frame, training.problem.y),
    )


def _check_iterative(structure: Structure, path: Path) -> None:
    if isinstance(structure.bases, LinearColumns):
        return
    for term, total in path.totals.items():
        basis = structure.bases[term]
        if basis.constraint is None or basis.constraint.method != "iterative":
            continue
        exact = 'use type = "quad.prog", which is exact'
        if failed := np.count_nonzero(~path.converged[path.selected == term]):
            warn(f"{basis.label}: {failed} step(s) did not converge. Raise niter, or {exact}.")
        if (basis.constraint.matrix @ total).min(initial=0) < -1e-3 * np.abs(total).max():
            warn(f"{basis.label}: the result breaks the constraint. Raise lambda2, or {exact}.")
