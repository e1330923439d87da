"""A model's terms, looked at: their matrices, their effects and their figure."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from gamboost.effects.averaged import all_shares, leading_variables
from gamboost.effects.importance import importance
from gamboost.effects.partial import Effect, effects, grouped
from gamboost.effects.parts import Part
from gamboost.effects.support import Support
from gamboost.errors import some, warn, whole_number
from gamboost.fit.designs import Designs, design_of
from gamboost.fit.fit import Fit
from gamboost.frame.expression import Name
from gamboost.frame.frame import Frame
from gamboost.linalg.native import Array
from gamboost.plotting.canvas import MOST_PANELS
from gamboost.plotting.effects import Levels, Line, Panel, draw
from gamboost.results import Ax, Figure

_MOST_SUMMARISED = 1000  # terms. Beyond that, only the selected ones can be plotted from a file.


def strengths(fit: Fit, what: str, terms: list[int]) -> pd.Series:
    """As in mboost, a df that was asked for is reported even if the data cannot attain it."""
    asked = (fit.structure.terms[term].df or fit.dfs[term] for term in terms)
    values = fit.lambdas[terms] if what == "lambda" else list(asked)
    return pd.Series(values, [fit.structure.labels[term] for term in terms], float, what)


def design(fit: Fit, designs: Designs, term: int) -> Array:
    """The matrix whose product with the reported coefficients is the partial effect."""
    own, units = design_of(designs, term), fit.structure.terms[term].to_user_units
    stored = own.storage.to_sparse()
    matrix = stored.toarray() if own.transform is None else stored @ own.transform
    return matrix if units is None else matrix @ np.linalg.inv(units)


def evaluated(part: Part, support: Support) -> list[Effect]:
    """An effect per term, or per decomposed variable."""
    fit = part.fit
    terms = _selected(fit) if part.terms is None else part.terms
    return [
        effect.evaluated(fit.totals)
        for title, group in grouped(fit.structure, terms).items()
        for effect in _worth_showing(part, support, title, group)
    ]


def _worth_showing(part: Part, support: Support, title: str, terms: list[int]) -> list[Effect]:
    structure = part.fit.structure
    names = {*structure.columns(terms), *map(str, structure.terms.variables[terms[0]])}
    named = names.intersection(part.named) or leading_variables(part.fit, terms[0], MOST_PANELS)
    return effects(structure, support, title, terms, named)


def effect_table(part: Part, support: Support, derivative: int) -> pd.DataFrame:
    fit, terms = part.fit, part.terms or []
    structure, derivative = fit.structure, whole_number("derivative", derivative, 0, 2)
    labels = [structure.labels[term] for term in terms]
    columns = [set(structure.columns([term])) for term in terms]
    if not terms or not (len(grouped(structure, terms)) == 1 or set.intersection(*columns)):
        raise ValueError(f"effect() takes one term, or terms of one variable: {some(labels)}.")
    if found := effects(structure, support, " + ".join(labels), terms, part.named):
        tables = [effect.evaluated(fit.totals, derivative).to_frame() for effect in found]
        return pd.concat(tables, ignore_index=True)
    if derivative or len(terms) > 1:
        raise ValueError(f"{labels[0]} reads a matrix, so it has only coefficients to show.")
    basis = structure.terms[terms[0]]  # on a matrix, which has no lattice
    values = basis.reported(fit.coefficients(terms[0]))
    return pd.DataFrame({"column": basis.names, "effect": values})


def _selected(fit: Fit) -> list[int]:
    return [term for term in fit.totals if fit.structure.terms.kinds[term] != "constant"]


def _shown_by_default(fit: Fit) -> list[int]:
    terms = _selected(fit)
    if len(terms) > MOST_PANELS:
        warn(f"Only the {MOST_PANELS} most important of {len(terms)} terms are drawn. Use which=.")
        shares = importance(fit).to_frame()["share"].to_numpy()
        return sorted(sorted(terms, key=lambda term: -shares[term])[:MOST_PANELS])
    return terms


def plot(parts: Iterable[Part], support: Support, derivative: int, ax: Ax | None) -> Figure | Ax:
    derivative = whole_number("derivative", derivative, 0, 2)
    quantity = ["effect", "slope", "second derivative"][derivative]
    groups = {
        part.fit.structure.scale(quantity): list(_panels(part, support, derivative))
        for part in parts
    }
    # Slopes are per unit of each variable, and so share no scale.
    return draw(groups, ax, same_scale=not derivative)


def _panels(part: Part, support: Support, derivative: int) -> Iterator[Panel]:
    fit, terms = part.fit, part.terms
    chosen = _shown_by_default(fit) if terms is None else terms
    for title, group in grouped(fit.structure, chosen).items():
        found = _worth_showing(part, support, title, group)
        if derivative and terms is None:
            found = [effect for effect in found if effect.is_curve]
        elif not found:
            table = effect_table(part._replace(terms=group), support, derivative).set_index(
                "column"
            )
            yield Levels(title, table.index, [Line("", table["effect"].to_numpy())])
        for effect in found:
            yield from effect.evaluated(fit.totals, derivative).panels()


def summaries(fit: Fit, frame: Frame, weights: Array) -> Support:
    """All that plots will ask of the training rows."""
    structure, fresh = fit.structure, Support(frame, weights=weights)
    count = len(structure.labels)
    terms = list(range(count) if count <= _MOST_SUMMARISED else fit.totals)
    each = ([term for term in terms if term in p.terms] for p in structure.predictors)
    groups = (parts for own in each for parts in grouped(structure, own).values())
    for parts in [*groups, *([term] for term in terms)]:
        with suppress(ValueError):  # too large to plot, now and later
            for effect in effects(structure, fresh, "", parts):
                if len(effect.lattice.axes) == 2:
                    fresh.near(*effect.lattice.axes)
    for term in terms:
        if isinstance(by := structure.terms[term].by, Name) and not fresh.is_factor(by.name):
            fresh.rug(by.name)
    for k in range(len(structure.predictors)):
        fresh.shares.update(all_shares(fit.of(k), fresh))
    return fresh
