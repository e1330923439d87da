"""Scoring a model out of sample: which rows are held out, and how to say so."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.assessment.evaluation import Evaluation
from gamboost.boosting.problem import Problem
from gamboost.errors import Unavailable, warn
from gamboost.fit.fit import Choice, Fit
from gamboost.learners.brandom import RandomEffect
from gamboost.report.cases import AGGREGATED, cases, is_aggregated
from gamboost.report.overlap import require_new_rows
from gamboost.report.subject import WITHOUT_ROWS, Subject
from gamboost.report.tuning import is_partition, last_stop
from gamboost.report.wording import counted, listing
from gamboost.resampling.folds import Folds, k_folds, random_groups
from gamboost.resampling.splits import Split, read_splits

# With so many rows, five folds are enough, and then a single one of them.
_MANY_ROWS, _VERY_MANY_ROWS = 5_000, 50_000
_FEWEST_ROWS = 10


class Scoring(NamedTuple):
    evaluation: Evaluation | None
    method: str  # or the reason why there are no scores
    is_unseen: bool = True  # or else that could not be checked


def scored(subject: Subject) -> Scoring:
    options = subject.options
    if options.newdata is not None:
        return _on_new_rows(subject)
    try:
        if not (rows := subject.rows):
            raise Unavailable(WITHOUT_ROWS)
        folds, words = _folds(subject, rows)
        found = subject.model.evaluate(folds=folds, times=options.times)
    except Unavailable as refusal:
        return Scoring(None, f"The model was not scored out of sample. {refusal}")
    if cases(rows).max() > 1:
        words += " The observations of one row were held out together."
    return Scoring(found, " ".join([words, *_repeated(subject.fit)]))


def _on_new_rows(subject: Subject) -> Scoring:
    options = subject.options
    if subject.structure.roles.given_offset:
        raise ValueError("With newdata, the model's offset must be a column, and not an array.")
    summary = subject.model._summary
    is_unseen = require_new_rows(subject.structure, subject.rows, summary, options.newdata)
    found = subject.model.evaluate(options.newdata, times=options.times, unseen="average")
    count = len(found.predictions.dropna(how="all"))
    noun = "observation" if subject.structure.roles.weights is None else "weighted row"
    method = f"The model was scored on a supplied table of {counted(count, noun)}."
    if not is_unseen:
        doubt = (
            "It could not be checked whether the scored table shares rows with the training data. "
            "If it does, the scores are too good."
        )
        warn(doubt)
        method += f" {doubt}"
    if subject.structure.level_counts:
        method += " Any level that the training data lacked got the average effect."
    if any(choice.kind == "validation" for choice in subject.fit.choices):
        method += " If that table also served for early stopping, the scores are optimistic."
    return Scoring(found, method, is_unseen)


def _folds(subject: Subject, rows: Problem) -> tuple[Folds, str]:
    """The folds, and a sentence about them."""
    given, size = subject.options.folds, subject.structure.size
    if given is not None:
        if is_aggregated(rows) and not (isinstance(given, Folds) and given._grouped):
            warn(f"{AGGREGATED} Folds that hold out single cells make the scores too poor.")
        splits = read_splits(given, rows)
        is_grouped = isinstance(given, Folds) and given._grouped
        whole = ", which kept groups of observations whole" * is_grouped
        return _as_folds(
            splits, is_grouped
        ), f"{_way(splits)}, with folds that the analyst supplied{whole}."
    if own := _dependent_folds(subject.fit):
        return _as_folds(
            own, True
        ), f"{_way(own)}, with the same division of the observations as in tuning."
    groups = random_groups(rows)
    if groups is None and rows.family.count_episodes(rows.y):
        raise Unavailable(
            "Several rows may be episodes of one subject, and folds that keep each subject whole "
            "were not supplied."
        )
    if groups is None and is_aggregated(rows):
        raise Unavailable(
            f"{AGGREGATED} Folds would hold out whole cells, which says nothing about new cases. "
            "For scores, the model must be fitted to one row for each case."
        )
    if size < _FEWEST_ROWS or (groups is not None and np.ptp(groups) == 0):
        raise Unavailable("There are too few observations or groups to hold some out.")
    folds = k_folds(subject.model, 10 if size < _MANY_ROWS else 5, subject.options.seed)
    splits = read_splits(folds, rows)
    if any(map(_knows_dependence, subject.fit.choices)) and groups is None:
        warn(
            "The folds of the tuning could not be used for the scores. If they kept dependent "
            "observations together, the scores from random folds are too good."
        )
    if groups is not None:
        return folds, f"{_way(splits)}. {_whole_groups(subject, rows, groups)}"
    if size >= _VERY_MANY_ROWS:
        return _as_folds(splits[:1], False), (
            "Predictions were scored on a random fifth of the observations, which was held out."
        )
    return folds, f"{_way(splits)}, with observations assigned to folds at random."


def _whole_groups(subject: Subject, rows: Problem, groups: Array) -> str:
    """Which random effects the folds keep whole, and which they split, as crossed ones."""
    structure, whole, split = subject.structure, list[str](), list[str]()
    for term in structure.linear.wholes if structure.linear else range(len(structure.labels)):
        if isinstance(basis := structure.terms[term], RandomEffect):
            codes, _ = basis.on_levels(rows.sample.frame, lacking_is_new=True)
            is_nested = pd.Series(groups).groupby(codes).nunique().max() == 1
            (whole if is_nested else split).append(subject.look.text(basis.factor))
    crossed = f" The levels of {listing(split)} were divided between folds." * bool(split)
    return (
        f"Each level of {listing(whole)} stayed within one fold, so the scores are those for new "
        f"levels.{crossed}"
    )


def _knows_dependence(choice: Choice) -> bool:
    """Do its folds say which rows belong together? Random folds would then flatter the model."""
    return bool(choice.options.get("given") or choice.options.get("grouped"))


def _dependent_folds(fit: Fit) -> Sequence[Split]:
    """The last such folds. A file has none, and two would leave none to tune in within a fold."""
    each = (choice.rows or [] for choice in reversed(fit.choices) if _knows_dependence(choice))
    return next((splits for splits in each if len(splits) > 2), [])


def _as_folds(splits: Sequence[Split], is_grouped: bool) -> Folds:
    weights, held = (np.transpose([split[k] for split in splits]) for k in (0, 1))
    return Folds(weights, None, "kfold", is_grouped, held, None)


def _way(splits: Sequence[Split]) -> str:
    if is_partition(splits):
        return f"Predictions were scored by {len(splits)}-fold cross-validation"
    return (
        f"Predictions were scored on the held-out observations of {counted(len(splits), 'split')}"
    )


def _repeated(fit: Fit) -> Iterator[str]:
    """What a fold does again, and what it takes as given."""
    kinds = {choice.kind for choice in fit.choices}
    repeated = ["the tuning"] * bool(kinds & {"tune", "cvrisk", "aic"})
    repeated += ["the search for terms"] * ("search" in kinds)
    repeated += ["the deselection"] * ("deselect" in kinds)
    also = f", including {' and '.join(repeated)}," * bool(repeated)
    yield f"The whole fit{also} was repeated without the held-out observations."
    if (stop := last_stop(fit)) is None or stop.kind in ("given", "validation"):
        yield (
            "The number of iterations was taken as given, so the scores are a little optimistic "
            "if it was chosen on these observations."
        )
