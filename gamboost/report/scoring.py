"""Scoring a model out of sample: which rows are held out, and how to say so."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.assessment.evaluation import Evaluation
from gamboost.boosting.problem import Problem
from gamboost.effects.average_effect import AverageEffects
from gamboost.errors import Unavailable, warnings_held_back
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Factor, Matrix
from gamboost.report.subject import WITHOUT_ROWS, Subject
from gamboost.report.tuning import is_partition
from gamboost.report.wording import counted
from gamboost.resampling.folds import Folds, k_folds, random_groups
from gamboost.resampling.splits import Split, read_splits
from gamboost.training.sample import scored_problem

# With so many rows, five folds are enough, and then a single one of them.
_MANY_ROWS, _VERY_MANY_ROWS = 5_000, 50_000
_FEWEST_ROWS = 10


class Scoring(NamedTuple):
    evaluation: Evaluation | None
    method: str  # or the reason why there are no scores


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
    return Scoring(found, " ".join([words, *_repeated(subject.fit)]))


def _on_new_rows(subject: Subject) -> Scoring:
    require_new_rows(subject)
    found = subject.model.evaluate(subject.options.newdata, times=subject.options.times)
    count = len(found.predictions.dropna(how="all"))
    method = f"The model was scored on a separate table of {counted(count, 'observation')}."
    if any(choice.kind == "validation" for choice in subject.fit.choices):
        method += " If that table also served for early stopping, the scores are optimistic."
    return Scoring(found, method)


def _folds(subject: Subject, rows: Problem) -> tuple[Folds, str]:
    """The folds, and a sentence about them."""
    given, size = subject.options.folds, subject.structure.size
    if given is not None:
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
    if size < _FEWEST_ROWS or (groups is not None and np.ptp(groups) == 0):
        raise Unavailable("There are too few observations or groups to hold some out.")
    folds = k_folds(subject.model, 10 if size < _MANY_ROWS else 5, subject.options.seed)
    splits = read_splits(folds, rows)
    if groups is not None:
        return folds, (
            f"{_way(splits)}. Each level of the grouping factor stayed within one fold, so the "
            "scores are those for new groups."
        )
    if size >= _VERY_MANY_ROWS:
        return _as_folds(splits[:1], False), (
            "Predictions were scored on a random fifth of the observations, which was held out."
        )
    return folds, f"{_way(splits)}, with observations assigned to folds at random."


def _dependent_folds(fit: Fit) -> Sequence[Split]:
    """Those of tuning, if they say which rows belong together. Random folds would flatter."""
    for choice in reversed(fit.choices):
        if choice.options.get("given") or choice.options.get("grouped"):
            # Two folds would leave none to tune in, within a fold.
            return choice.rows if len(choice.rows or ()) > 2 else []
    return []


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
    if not fit.choices or kinds & {"given", "validation"}:
        yield (
            "The number of iterations was taken as given, so the scores are a little optimistic if "
            "it was chosen on these observations."
        )


def require_new_rows(subject: Subject) -> None:
    """Refuse a table that repeats more of the training rows than chance would."""
    if not (rows := subject.rows) or subject.structure.on_grid:
        return
    with warnings_held_back():  # `evaluate` gives them
        averages = AverageEffects(subject.model._summary)
        new = scored_problem(subject.structure, subject.options.newdata, None, None, averages)
    old_keys, new_keys = _keys(rows), _keys(new)
    # How often a row has a twin among the others is how often a new row should have one.
    chance, share = old_keys.duplicated(keep=False).mean(), new_keys.isin(old_keys).mean()
    margin = 0.02 + 4 * np.sqrt(chance * (1 - chance) * (1 / len(new_keys) + 2 / len(old_keys)))
    if share > chance + margin or new_keys.equals(old_keys):
        raise ValueError(
            f"{share:.0%} of the rows of newdata are training rows, so its scores would not be out "
            "of sample. Give other rows, or leave newdata out to cross-validate."
        )


def _keys(problem: Problem) -> pd.Series:
    """A hash of each row's response and covariates."""
    frame, keys = problem.sample.frame, np.zeros(len(problem.y), np.uint64)
    for column in [problem.y, *map(frame.column, problem.structure.all_columns)]:
        if isinstance(column, Factor):
            values = pd.DataFrame({"": np.array([*column.labels, ""], object)[column.codes]})
        else:
            values = pd.DataFrame(column.values if isinstance(column, Matrix) else column)
        keys = 31 * keys + pd.util.hash_pandas_object(values, index=False).to_numpy()
    return pd.Series(keys)
