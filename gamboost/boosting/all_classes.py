"""Under `Multinomial`, learners give every class a predictor, so that none is a special case.

The model keeps only the differences from the last class.
"""

from dataclasses import dataclass, replace

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.classes import complete, one_copy, subtract
from gamboost.fit.fit import Structure
from gamboost.fit.terms import AdditiveTerms
from gamboost.jit.compile import called
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import Fixed, Identity, OnGrid
from gamboost.learners.btree import Trees
from gamboost.learners.learner import BaseFit, Learner, Position, Update
from gamboost.linalg.penalties import Penalty, full


def with_last_class(structure: Structure) -> Structure:
    count = len(structure.classes)
    terms = (_for_all(structure.terms[term], count) for term in range(len(structure.labels)))
    # All levels but the last count as classes with a predictor.
    return replace(structure, terms=AdditiveTerms(terms), levels=(*structure.levels, ""))


def with_even_penalties(structure: Structure) -> Structure:
    """Beside random effects, learners know how the classes depend on each other, and need no more.

    Only their penalties must then be on each class's difference from the mean of all.
    """
    count = len(structure.classes)

    def even(basis: Basis) -> Basis:
        is_penalised = (basis.df or basis.lambda_) and basis.kind not in ("tree", "random")
        if not is_penalised or (one := one_copy(basis, count)) is None:
            return basis
        matrix = np.kron(np.eye(count) - 1 / (count + 1), full(one.penalty.matrix))
        return replace(basis, penalty=Penalty(matrix, basis.penalty.nullity))

    terms = (even(structure.terms[term]) for term in range(len(structure.labels)))
    return replace(structure, terms=AdditiveTerms(terms))


def _for_all(basis: Basis, count: int) -> Basis:
    """The term with a predictor for the last class too.

    One that is the same for `count` classes gets one more copy. Any other keeps its coefficients,
    and spreads each difference over all classes.
    """
    if isinstance(basis, Trees):
        return replace(basis, outputs=count + 1)
    assert isinstance(basis.encoder, OnGrid)
    rows, classes = basis.encoder.parts
    margin = classes.matrix if isinstance(classes, Fixed) else np.eye(count)
    if not np.array_equal(margin, np.eye(count)) or (one := one_copy(basis, count)) is None:
        padded = np.pad(margin, [(0, 1), (0, 0)])
        return replace(basis, encoder=OnGrid((rows, Fixed(padded - padded.mean(axis=0)))))
    copies = one.repeated(OnGrid((rows, Identity(count + 1))), ("",) * (count + 1))
    return replace(copies, df=basis.df and basis.df * (count + 1) / count)


def gradient_of_all(u: Array, count: int) -> Array:
    """The gradient of `count` classes, and then the last one's, with which they sum to 0."""
    found = np.append(u, u[: len(u) // count])
    called(complete, found[: len(u)], found[len(u) :])
    return found


def differences(values: Array, classes: int) -> Array:
    """Each class's values less the last one's."""
    size = len(values) // classes
    called(subtract, found := values[:-size].copy(), values[-size:])
    return found


def update_against_last(term: int, update: Update, structure: Structure) -> Update:
    if isinstance(update, np.ndarray) and len(update) > structure.terms[term].width:
        return differences(update, len(structure.levels))
    return update


def against_last(fit: BaseFit, structure: Structure) -> BaseFit:
    update = update_against_last(fit.term, fit.update, structure)
    return fit._replace(update=update, fitted=differences(fit.fitted, len(structure.levels)))


@dataclass(eq=False)
class AgainstLast:
    """A learner for all classes, as one for the model's predictors."""

    learner: Learner
    structure: Structure

    def best_fit(self, u: Array) -> BaseFit:
        self._last = self.learner.best_fit(gradient_of_all(u, len(self.structure.classes)))
        return against_last(self._last, self.structure)

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        self.learner.taken(self._last, length, there)
