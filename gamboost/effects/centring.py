"""Each term's weighted mean over the training rows, for each class."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.training_summary import TrainingSummary
from gamboost.fit.fit import Fit, Structure
from gamboost.learners.learner import OnRows, Update
from gamboost.linalg.design import Design
from gamboost.trees.forest import Forest

Mean: TypeAlias = Callable[[Update], Array]  # from the term's total


def mean_of(structure: Structure, term: int, support: TrainingSummary) -> Mean:
    if support.frame is None:
        return partial(_from_summary, _key(structure, term), support, len(structure.classes) or 1)
    return partial(_over_rows, *_training_rows(structure, term, support))


def all_means(fit: Fit, support: TrainingSummary) -> Iterator[tuple[str, Array]]:
    """What a file keeps in place of the rows: the mean of each column, or of each tree."""
    for term, total in fit.totals.items():
        design, shares = _training_rows(fit.structure, term, support)
        if isinstance(total, Forest):
            means = np.array([_over_rows(design, shares, Forest((tree,))) for tree in total])
        else:
            assert isinstance(design, Design)
            means = column_means(design, shares)
        yield _key(fit.structure, term), means


def column_means(design: Design, shares: Array) -> Array:
    """A row for each column, and a column for each class."""
    each = np.kron(np.eye(len(design) // len(shares)), shares)
    return np.column_stack([design.crossprod(own) for own in each])


def _training_rows(
    structure: Structure, term: int, support: TrainingSummary
) -> tuple[OnRows, Array]:
    assert support.frame is not None and support.weights is not None
    return structure.terms[term].on(support.frame), support.weights / support.weights.sum()


def _over_rows(design: OnRows, shares: Array, total: Update) -> Array:
    return design.dot(total).reshape(-1, len(shares)) @ shares


def _from_summary(key: str, support: TrainingSummary, classes: int, total: Update) -> Array:
    if not (total.trees if isinstance(total, Forest) else total.any()):
        return np.zeros(classes)
    if key not in support.means:
        raise ValueError("The file holds no mean of this effect. Load it with data=.")
    means = support.means[key]  # such a model can only go back, to the first of its trees
    return means[: len(total.trees)].sum(axis=0) if isinstance(total, Forest) else total @ means


def _key(structure: Structure, term: int) -> str:
    return f"{structure.parameters[0]} {term}"
