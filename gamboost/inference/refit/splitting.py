"""With too many terms for the rows: select on one half, and refit on the other."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.errors import Unavailable
from gamboost.families.base import has_information, known_dispersion
from gamboost.families.likelihood import expected
from gamboost.fit.covariance import Covariance
from gamboost.fit.path import Estimate
from gamboost.inference.refit.blocks import is_penalised, least_df
from gamboost.inference.refit.refit import Refit, Rows, shifted
from gamboost.resampling.folds import random_groups
from gamboost.resampling.schemes import Units

MOST_COLUMNS = 2500  # of a refit of several terms
FEW_TERMS = 10
_NU = 0.5


def affordable_df(problem: Problem, are_slopes: bool = False) -> float:
    """How many df the rows bear before estimates are biased. Where events are few, they decide."""
    family, rows = problem.family, float(problem.sizes.sum()) * problem.structure.outputs
    if family.is_gaussian:
        return rows / 2
    if not known_dispersion(family) or family.has_scale or not family.link_scale_of(0):
        return rows / (5 if family.censoring(problem.y) is None else 10)
    information = expected(problem.loss(problem.start()))[: problem.structure.outputs].sum()
    share = 0.15 if family.has_baseline else 0.25
    if family.has_fixed_variance:  # under which Firth's correction mends slopes, and partly curves
        share = 1.3 if are_slopes else 0.5
    return min(rows / 2, share * float(information))


def allows_all(problem: Problem, terms: Sequence[int]) -> bool:
    """Can these terms be refitted together, so that nothing is selected?"""
    structure = problem.structure
    if len(terms) > MOST_COLUMNS:
        return False
    df = sum(least_df(structure, term) for term in terms)
    if len(terms) <= FEW_TERMS * len(structure.predictors):  # where halves would do no better
        return df < 0.8 * problem.sizes.sum() * structure.outputs or len(terms) < 3
    width = sum(structure.terms[term].width for term in terms)
    are_slopes = not any(is_penalised(structure.terms[term], structure) for term in terms)
    return width <= MOST_COLUMNS and df <= affordable_df(problem, are_slopes)


class Split(NamedTuple):
    selected: list[int]  # on the other half
    rows: Rows


def splits(
    problem: Problem, terms: Sequence[int], groups: Array | None, count: int,
    rng: np.random.Generator,
) -> Iterator[Split]:  # fmt: skip
    """`count` halves, in pairs that have no row in common. Groups stay whole."""
    counts = problem.family.counts_by_class(problem.y)
    strata = None if counts is None else counts.argmax(axis=1)
    units = Units.of(problem.weights, strata, random_groups(problem) if groups is None else groups)
    if len(units) < 4:
        raise Unavailable(f"{len(units)} rows or groups are too few for {len(terms)} terms.")
    budget = min(problem.sizes.sum() / 10 * problem.structure.outputs, affordable_df(problem) / 2)
    selecting = _for_selection(problem, terms)
    for _ in range(count // 2):
        first, second = units.kfold(rng, 2)
        for own, other in (first, second), (second, first):
            selected = _selected(selecting.reweighted(other), terms, budget)
            yield Split(selected, Rows(problem.reweighted(own), groups))


def stable_terms(each: Sequence[Split]) -> set[int]:
    """Those that most halves select. Every half refits them, lest others stand in for them."""
    counts = Counter(term for split in each for term in split.selected)
    return {term for term, count in counts.items() if count > len(each) / 2}


def _for_selection(problem: Problem, terms: Sequence[int]) -> Problem:
    """Long Fisher's steps, so that the selection does not depend on the model's own settings."""
    structure = problem.structure
    nu = _NU if problem.family.shortens else 0.1
    structure = replace(
        structure, shrinkage=0.0, method="noncyclic" if len(structure.predictors) > 1 else "cyclic",
        descent="fisher" if has_information(problem.family) else "gradient",
        predictors=tuple(predictor._replace(nu=nu) for predictor in structure.predictors),
    )  # fmt: skip
    barred = structure.terms.kinds != "constant"
    barred[terms] = False
    return replace(problem, structure=structure, mstops=(), barred=barred).sharing()


def _selected(problem: Problem, terms: Sequence[int], budget: float) -> list[int]:
    """The first terms that boosting picks, as far as their df and columns can be afforded."""
    structure = problem.structure
    typical = np.median([least_df(structure, term) for term in terms[:: -(-len(terms) // 20)]])
    most = int(np.clip(budget / typical, 2, 200))
    constants = int(np.sum(structure.terms.kinds == "constant"))
    path = boost(problem, 50 + 10 * most, most_terms=most + constants).fit.path
    found, df, width = list[int](), 0, 0
    for term in dict.fromkeys(path.selected.tolist()):
        if structure.terms.kinds[term] != "constant":
            df, width = df + least_df(structure, term), width + structure.terms[term].width
            if len(found) > 1 and (df > budget or width > MOST_COLUMNS):
                break
            found.append(term)
    return found


def pooled(refits: Sequence[Refit]) -> tuple[Estimate, Covariance]:
    """The mean of the halves' refits. A term counts as 0 where it is lacking.

    Which terms belong to the model is uncertain too, so the halves' spread adds to the variance.
    """
    structure, count = refits[0].columns.structure, len(refits)
    estimates, each = [x.estimate for x in refits], [x.pooled_covariance(0.5) for x in refits]
    terms = sorted({term for estimate in estimates for term in estimate.totals})
    partial = tuple(term for term in terms if any(term not in x.totals for x in estimates))
    factor = count**-0.5
    totals, loadings = {}, {}
    for term in terms:
        zero = np.zeros(structure.terms[term].width)
        values = np.transpose([x.totals.get(term, zero) for x in estimates])
        totals[term] = values.mean(axis=1)
        own = (x.terms.get(term, np.zeros((len(zero), x.width))) for x in each)
        spread = (values - totals[term][:, None]) * factor
        if term not in partial:  # a pair has all rows, so pairs differ only by what they selected
            spread = spread.reshape(len(zero), -1, 2).mean(axis=2).repeat(2, axis=1)
        loadings[term] = np.hstack([*(factor * x for x in own), spread])

    def joined(parts: list[Array], factor: float) -> Array:
        return factor * np.pad(np.concatenate(parts, -1), [(0, 0), (0, count)])

    starts = np.array(
        [np.ravel(x.constant_start) if structure.classes else x.offsets for x in estimates]
    )
    nuisance = np.mean([x.nuisance for x in estimates], axis=0)
    estimate = replace(
        shifted(estimates[0], starts.mean(axis=0) - starts[0], bool(structure.classes)),
        totals=totals, nuisance=nuisance, earlier_nuisance=nuisance,
    )  # fmt: skip
    return estimate, Covariance(
        loadings, joined([x.offsets for x in each], factor),
        joined([x.nuisance for x in each], factor),
        joined([x.precisions[None] for x in each], 0.5**0.5)[0], splits=count, partial=partial,
    )  # fmt: skip
