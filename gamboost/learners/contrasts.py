"""How a factor's levels become columns."""

import numpy as np

from gamboost.frame.columns import Factor
from gamboost.frame.expression import Expression
from gamboost.learners.basis import check_width, numbered
from gamboost.learners.encoders import Indicators
from gamboost.linalg.native import Array

CONTRASTS = tuple(f"contr.{x}" for x in ("treatment", "SAS", "sum", "helmert", "poly", "dummy"))


def coding(contrast: str, count: int) -> Array:
    """A row per level, a column per coefficient."""
    check_width(count)
    if contrast in ("contr.dummy", "contr.treatment") or count == 1:
        return np.eye(count)[:, int(contrast != "contr.dummy") :]
    from formulaic.transforms import contrasts

    kinds = {
        "contr.SAS": contrasts.SASContrasts,
        "contr.sum": contrasts.SumContrasts,
        "contr.helmert": contrasts.HelmertContrasts,
        "contr.poly": contrasts.PolyContrasts,
    }
    return np.array(kinds[contrast]().get_coding_matrix(list(range(count))), float)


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
