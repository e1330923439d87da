"""Telling the training rows from new ones, so that no score in sample passes for one out of it."""

import numpy as np
import pandas as pd

from gamboost.boosting.problem import Problem
from gamboost.effects.average_effect import AverageEffects
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import warnings_held_back
from gamboost.files.fingerprint import differences
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Factor, Matrix
from gamboost.report.cases import cases
from gamboost.training.sample import scored_problem

_SLACK, _ERRORS = 0.02, 4  # a share of the new rows, and standard errors


def require_new_rows(
    structure: Structure, trained: Problem | None, summary: TrainingSummary, newdata: object
) -> bool:
    """Refuse a table that repeats more of the training rows than chance would.

    Returns whether all rows could be checked. A file knows only the training table as a whole.
    """
    if structure.on_grid:
        return False
    with warnings_held_back():  # `evaluate` gives them
        new = scored_problem(structure, newdata, None, None, AverageEffects(summary, True))
    if trained is None:
        if _is_training_table(new, structure, summary):
            raise ValueError(
                "newdata is the training table, so its scores would not be out of sample. Give "
                "other rows, or cross-validate the model from gb.load(path, data)."
            )
        return False
    # Two frequency tables may have the same cells, and differ only in their counts.
    with_counts = structure.roles.weights is not None
    old_keys, new_keys = _keys(trained, with_counts), _keys(new, with_counts)
    # How often a row has a twin among the others is how often a new row should have one.
    chance, share = old_keys.duplicated(keep=False).mean(), new_keys.isin(old_keys).mean()
    error = np.sqrt(chance * (1 - chance) * (1 / len(new_keys) + 2 / len(old_keys)))
    if share > chance + _SLACK + _ERRORS * error or new_keys.equals(old_keys):
        raise ValueError(
            f"{share:.0%} of the rows of newdata are training rows, so its scores would not be out "
            "of sample. Give other rows, or leave newdata out to cross-validate."
        )
    return True


def _is_training_table(new: Problem, structure: Structure, summary: TrainingSummary) -> bool:
    if not summary.fingerprint or len(new.y) != structure.size:
        return False
    total = summary.total_weight if structure.roles.weights is not None else None
    if total and not np.isclose(total, new.weights.sum()):
        return False
    return not differences(summary, structure, new.sample.frame, new.y)


def _keys(problem: Problem, with_counts: bool) -> pd.Series:
    """A hash of each row's response and covariates."""
    frame, keys = problem.sample.frame, np.zeros(len(problem.y), np.uint64)
    counts = [cases(problem)] * with_counts
    for column in [problem.y, *counts, *map(frame.column, problem.structure.all_columns)]:
        if isinstance(column, Factor):
            values = pd.DataFrame({"": np.array([*column.labels, ""], object)[column.codes]})
        else:
            values = pd.DataFrame(column.values if isinstance(column, Matrix) else column)
        keys = 31 * keys + pd.util.hash_pandas_object(values, index=False).to_numpy()
    return pd.Series(keys[problem.weights > 0])
