"""A model's terms, looked at: their matrices, their effects and their figure."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gamboost.boosting.terms import Terms
from gamboost.effects.importance import importance
from gamboost.effects.partial import Effect, effects, grouped
from gamboost.effects.support import Support
from gamboost.errors import some, warn, whole_number
from gamboost.fit.fit import Fit
from gamboost.learners.linear_columns import LinearColumns
from gamboost.linalg.native import Array
from gamboost.linalg.penalties import full
from gamboost.plotting.canvas import MOST_PANELS
from gamboost.plotting.effects import Levels, Line, Panel, draw


def strengths(fit: Fit, what: str, terms: list[int]) -> pd.Series:
    """As in mboost, a df that was asked for is reported even if the data cannot attain it."""
    values, bases = fit.lambdas if what == "lambda" else fit.dfs, fit.structure.bases
    if what == "df" and not isinstance(bases, LinearColumns):
        values = np.array([basis.df or df for basis, df in zip(bases, values, strict=True)])
    return pd.Series(values[terms], [fit.structure.labels[term] for term in terms], name=what)


def design(fit: Fit, designs: Terms, term: int) -> Array:
    """The matrix whose product with the reported coefficients is the partial effect."""
    matrix, units = designs.design(term).to_matrix(), fit.structure.bases[term].to_user_units
    matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return matrix if units is None else matrix @ np.linalg.inv(units)


def penalty(fit: Fit, term: int) -> Array:
    return full(fit.structure.bases[term].penalty.matrix).copy()


def evaluated(fit: Fit, support: Support, terms: list[int] | None) -> list[Effect]:
    """An effect per term, or per decomposed variable."""
    terms = _selected(fit) if terms is None else terms
    return [
        effect.evaluated(fit.path.totals)
        for title, parts in grouped(fit.structure, terms).items()
        for effect in effects(fit.structure, support, title, parts)
    ]


def effect_table(fit: Fit, support: Support, terms: list[int], derivative: Any) -> pd.DataFrame:
    structure, derivative = fit.structure, whole_number("derivative", derivative, 0, 2)
    labels = [structure.labels[term] for term in terms]
    columns = [set(structure.columns([term])) for term in terms]
    if not terms or not (len(grouped(structure, terms)) == 1 or set.intersection(*columns)):
        raise ValueError(
            f"effect() takes one term, or terms with a common variable: {some(labels)}."
        )
    if found := effects(structure, support, " + ".join(labels), terms):
        tables = [effect.evaluated(fit.path.totals, derivative).to_frame() for effect in found]
        return pd.concat(tables, ignore_index=True)
    if derivative or len(terms) > 1:
        raise ValueError(
            f"{labels[0]} reads a matrix, so it has only its own coefficients to show."
        )
    return _coefficients(fit, terms[0]).reset_index()


def _coefficients(fit: Fit, term: int) -> pd.Series:
    """Stands in for the effect of a term on a matrix, which has no lattice."""
    basis = fit.structure.bases[term]
    index = pd.Index(basis.names, name="column")
    return pd.Series(basis.reported(fit.coefficients(term)), index, name="effect")


def _selected(fit: Fit) -> list[int]:
    return [term for term in fit.path.totals if fit.structure.kinds[term] != "constant"]


def _shown_by_default(fit: Fit) -> list[int]:
    terms = _selected(fit)
    if len(terms) > MOST_PANELS:
        warn(f"Only the {MOST_PANELS} most important of {len(terms)} terms are drawn. Use which=.")
        shares = importance(fit).to_frame()["share"].to_numpy()
        return sorted(sorted(terms, key=lambda term: -shares[term])[:MOST_PANELS])
    return terms


def figure(fit: Fit, support: Support, terms: list[int] | None, derivative: Any, ax: Any) -> Any:
    structure, derivative = fit.structure, whole_number("derivative", derivative, 0, 2)

    def panels() -> Iterator[Panel]:
        chosen = _shown_by_default(fit) if terms is None else terms
        for title, parts in grouped(structure, chosen).items():
            found = effects(structure, support, title, parts)
            if derivative and terms is None:
                found = [effect for effect in found if len(effect.lattice.axes) == 1]
            elif not found:
                table = effect_table(fit, support, parts, derivative).set_index("column")
                yield Levels(title, table.index, [Line("", table["effect"].to_numpy())])
            for effect in found:
                yield from effect.evaluated(fit.path.totals, derivative).panels(support)

    quantity = ["effect", "slope", "second derivative"][derivative]
    # Slopes are per unit of each variable, and so share no scale.
    return draw(list(panels()), structure.scale(quantity), ax, same_scale=not derivative)
