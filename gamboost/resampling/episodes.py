"""Rows that are episodes of one subject must not be drawn one by one."""

import numpy as np

from gamboost.boosting.problem import Problem
from gamboost.families.survival.cox import START, STOP, CoxPH


def require_independent_rows(problem: Problem) -> None:
    """Refuse rows that start where another stops: only the analyst knows their subjects."""
    y = problem.y
    has_starts = isinstance(problem.family, CoxPH) and y.shape[1] > START
    if count := has_starts and np.isin(y[:, START], y[:, STOP]).sum():
        raise ValueError(
            f"{count} row(s) start where another stops, and may be episodes of one subject. "
            'Name the subjects with groups=, as in gb.cv(model, groups="id"). If each row is '
            f"a subject, give groups=range({len(y)})."
        )
