"""How a factor's levels become columns."""

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.frame.columns import Factor
from gamboost.frame.expression import Expression
from gamboost.learners.basis.basis import check_width, numbered
from gamboost.learners.basis.encoders import Indicators

CONTRASTS = tuple(f"contr.{x}" for x in ("treatment", "SAS", "sum", "helmert", "poly", "dummy"))


def coding(contrast: str, count: int) -> Array:
    """The contrast matrix: a row per level, and a column per coefficient."""
    check_width(count)
    if contrast in ("contr.dummy", "contr.treatment") or count == 1:
        return np.eye(count)[:, int(contrast != "contr.dummy") :]
    if contrast == "contr.poly":
        return _orthogonal_polynomials(count)
    from formulaic.transforms import contrasts

    kinds = {
        "contr.SAS": contrasts.SASContrasts,
        "contr.sum": contrasts.SumContrasts,
        "contr.helmert": contrasts.HelmertContrasts,
    }
    return np.array(kinds[contrast]().get_coding_matrix(list(range(count))), float)


def _orthogonal_polynomials(count: int) -> Array:
    """Their values at equally spaced points, as the eigenvectors of their recurrence's matrix.

    Running the recurrence, or orthogonalising powers, loses all accuracy at high degrees.
    """
    k = np.arange(1.0, count)
    _, vectors = scipy.linalg.eigh_tridiagonal(
        np.zeros(count), k / 2 * np.sqrt((count**2 - k**2) / (4 * k**2 - 1))
    )
    values = (vectors[1:] * np.sign(vectors[0])).T
    return (values + values[::-1] * (-1) ** k) / 2  # exactly odd or even


def suffixes(contrast: str, labels: list[str]) -> list[str]:
    """What R appends to the factor's name, for each column."""
    if contrast == "contr.poly":
        return [".L", ".Q", ".C", *(f"^{d}" for d in range(4, len(labels)))][: len(labels) - 1]
    named = {"contr.dummy": labels, "contr.treatment": labels[1:], "contr.SAS": labels[:-1]}
    return named.get(contrast, list(numbered(len(labels) - 1)))


def encode_factor(
    variable: Expression, factor: Factor, contrast: str, lenient: bool = False
) -> tuple[Indicators, Array | None, tuple[str, ...]]:
    """The encoder, the transform where indicators are not enough, and the columns' names."""
    treatment = contrast == "contr.treatment" and len(factor.levels) > 1
    plain = treatment or contrast == "contr.dummy"
    return (
        Indicators(variable, factor.levels, treatment, lenient),
        None if plain else coding(contrast, len(factor.levels)),
        tuple(f"{variable}{suffix}" for suffix in suffixes(contrast, factor.labels)),
    )
