"""`tune`: shrunken terms under a learned prior, and folds for what that prior cannot decide."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.descent import Run, boost
from gamboost.boosting.problem import Problem
from gamboost.boosting.strategy import shrunken_terms
from gamboost.errors import Unavailable
from gamboost.families.base import has_information
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.resampling.cvrisk import LONGEST, require_held_out_rows, scores, unscorable
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split
from gamboost.shrinkage.learner import LEAST_DF

_NU, _SHORT_NU = 0.5, 0.1
_SHRINKAGES = 1.0, 3.0, 9.0, 27.0, 81.0
_CLEAR = 1.5  # standard errors
_MOST_STEPS = 3000  # of terms that do not settle
_MOST_RESTARTS = 2
_PATIENCE = 20  # steps of length 1
# The share of the first risk that so many steps must gain. Classes or ranks may gain for ever.
_GAIN, _GAIN_OF_CLASSES = 1e-5, 3e-4
_NEGLIGIBLE = 1e-9  # a relative difference of risks that is rounding


class Trial(NamedTuple):
    """What the folds say about one way to boost."""

    problem: Problem
    mstop: int | None  # None if it goes on until it has settled
    risks: Array  # each fold's, at the end
    shares: Array  # how much each fold counts
    ends: list[Estimate]  # of each fold
    runs: list[Run]  # likewise, with the steps beyond that end

    @property
    def risk(self) -> float:
        return float(self.shares @ self.risks)

    @np.errstate(invalid="ignore")
    def clearly_beats(self, other: "Trial", errors: float) -> bool:
        """Is its risk lower by more than so many standard errors, or else in every fold?"""
        gains = np.where(self.shares > 0, other.risks - self.risks, 0)
        mean = self.shares @ gains
        error = np.sqrt(self.shares @ (gains - mean) ** 2 / max(len(gains) - 1, 1))
        least = 0.0 if (gains[self.shares > 0] > 0).all() else errors * error
        return bool(mean == np.inf or mean > max(least, _NEGLIGIBLE * abs(self.risk)))


def needs_folds(problem: Problem) -> bool:
    """Without a likelihood, or beside trees, only held-out rows can say how far to go."""
    return not (has_information(problem.family) and _settles(with_shrinkage(problem, 1.0)))


def tuned(problem: Problem, splits: Sequence[Split], workers: Workers) -> tuple[Fit, Problem]:
    """The tuned fit, and the problem with its settings. It can do without `splits`."""
    if not splits:
        return fitted(problem := with_shrinkage(problem, 1.0), None), problem
    best = best_trial(problem, splits, workers)
    return fitted(best.problem, best.mstop), best.problem


def with_shrinkage(problem: Problem, shrinkage: float) -> Problem:
    """The problem with the steps that tuning takes. Under 0 they are those of plain boosting."""
    structure = replace(
        problem.structure, shrinkage=shrinkage,
        method="noncyclic" if problem.family.has_several_predictors else problem.structure.method,
        descent="fisher" if has_information(problem.family) else "gradient",
    )  # fmt: skip
    problem = replace(problem, structure=structure, mstops=())
    is_rough = "tree" in structure.terms.kinds or not (_settles(problem) or problem.family.shortens)
    nu = _SHORT_NU if is_rough or (structure.linear and not shrinkage) else _NU
    predictors = tuple(predictor._replace(nu=nu) for predictor in structure.predictors)
    return replace(problem, structure=replace(structure, predictors=predictors))


def _settles(problem: Problem) -> bool:
    """Are all terms shrunken, so that the steps end by themselves?"""
    return bool(problem.structure.shrinkage and shrunken_terms(problem)[problem.selectable].all())


def best_trial(
    problem: Problem, splits: Sequence[Split], workers: Workers, only_predicts: bool = False
) -> Trial:
    """The shrinkage that the likelihood asks for, unless more or plain boosting is clearly better.

    More is needed where rows depend on each other, as neighbours in space do. If the model
    `only_predicts`, plain boosting is the one to beat: on real tables it mostly does as well.
    """
    require_held_out_rows(problem, list(splits))

    def tried(shrinkage: float, count: int = len(splits)) -> Trial:
        own = with_shrinkage(problem, shrinkage)
        return trial(own, [own.for_refits()] * count, splits[:count], workers)

    plain = tried(0.0)
    if not shrunken_terms(with_shrinkage(problem, 1.0))[problem.selectable].any():
        return plain
    if only_predicts and len(splits) > 2 and tried(1.0, 2).risks.sum() > plain.risks[:2].sum():
        return plain  # since shrinkage can then hardly be clearly better
    best = first = tried(_SHRINKAGES[0])
    if only_predicts:
        errors = 0 if plain.mstop == _MOST_STEPS else _CLEAR  # unless it has not got there
        return first if first.clearly_beats(plain, errors) else plain
    for shrinkage in _SHRINKAGES[1:]:
        best = min(best, found := tried(shrinkage), key=lambda x: x.risk)
        if best.clearly_beats(found, 1) or not any(end.mstop for end in found.ends):
            break
    better = [x for x in (best, plain) if x.clearly_beats(first, _CLEAR)]
    return min(better, key=lambda x: x.risk, default=first)


def trial(
    whole: Problem, each: Sequence[Problem], splits: Sequence[Split], workers: Workers,
    starts: Sequence[Estimate | None] = (), least_gain: float = 0.0,
) -> Trial:  # fmt: skip
    """Boost each fold's problem, until it has settled or the folds' mean risk is least."""
    null = abs(whole.loss(whole.start()).risk) / whole.weights.sum()
    may_separate = whole.structure.levels or whole.family.on_pairs
    least_gain = max(least_gain, null * (_GAIN_OF_CLASSES if may_separate else _GAIN))
    jobs = list(zip(each, splits, starts or [None] * len(splits), strict=True))
    runs = workers.map(partial(_run, least_gain), jobs, 300, "tuning")
    length = max(len(run.held_out_risk) for run in runs)
    # A fold that has stopped keeps its last risk.
    risks = np.array([np.pad(x, (0, length - len(x)), "edge") for _, x, _ in runs])
    held = np.array([whole.weights @ split.scored for split in splits])
    if not (held := held * scores(risks, whole.family)).any():
        if length > 1:
            raise Unavailable(f"No fold can score the model. {unscorable(whole.family)}")
        held = np.ones(len(splits))
    risks = np.where(held[:, None] > 0, np.nan_to_num(risks, nan=np.inf, posinf=np.inf), 0)
    mean = held @ risks / held.sum()
    best = int(np.argmax(mean <= mean.min() + _NEGLIGIBLE * abs(mean.min())))
    mstop = None if _settles(whole) else best
    last = length - 1 if mstop is None else mstop
    ends = [run.fit.path.at(last) for run in runs]
    return Trial(whole, mstop, risks[:, last], held / held.sum(), ends, runs)


def _run(least_gain: float, job: tuple[Problem, Split, Estimate | None]) -> Run:
    problem, split, start = job
    fold, held_out = split.problems(problem)
    patience = None if _settles(fold) else round(_PATIENCE / problem.structure.predictors[0].nu)
    count = LONGEST if patience is None else _MOST_STEPS
    return boost(
        fold, count, start, held_out=held_out, patience=patience, least_gain=least_gain,
        until_settled=True,
    )  # fmt: skip


def fitted(problem: Problem, mstop: int | None) -> Fit:
    """The fit to all rows, to mstop or until it has settled.

    A term may enter only for a correlated one, or for its constant, and then shrink away. It would
    keep its share of the importance, so the fit starts afresh without such terms.
    """
    problem = problem.sharing()
    fit = boost(problem, LONGEST if mstop is None else mstop, until_settled=True).fit
    for _ in range(_MOST_RESTARTS if mstop is None else 0):
        if (again := _without_faded(fit, problem)) is None:
            break
        problem, start = again
        fit = boost(problem, LONGEST, start, until_settled=True).fit
    return fit


def _without_faded(fit: Fit, problem: Problem) -> tuple[Problem, Estimate] | None:
    """The problem and the start of a further run, if some terms have ended with next to no df."""
    structure, offsets = problem.structure, list(fit.path.start.offsets)
    is_used = np.isin(np.arange(len(fit.dfs)), fit.path.selected)
    is_faded = is_used & (fit.dfs < LEAST_DF) & (structure.terms.kinds != "constant")
    barred = ~problem.selectable | is_faded
    for k, (terms, _, _) in enumerate(structure.predictors):
        if is_faded[terms].any() and not (is_used & ~is_faded)[terms].any():
            if structure.roles.of(k).has_given_start or structure.classes:
                barred[terms] = ~problem.selectable[terms]
            else:  # no term is left to move the constant, so it starts where it ends
                first, last = (problem.predictors(x)[k] for x in (fit.path.start, fit.path.end))
                offsets[k] += float(np.average(last - first, weights=problem.weights))
                barred[terms] = True
    start = replace(fit.path.start, offsets=tuple(offsets))
    # Under a support that moves, one predictor's end need not go with the others' start.
    if not ((barred & is_faded).any() and np.isfinite(problem.loss(start).risk)):
        return None
    return replace(problem, barred=barred), start
