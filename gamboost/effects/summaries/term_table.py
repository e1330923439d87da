"""The selected terms in words and shares, as a paper would list them."""

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.captions import captions
from gamboost.effects.partial.curves import Effect, View, effects
from gamboost.effects.parts import Part, parts
from gamboost.effects.summaries.importance import importance, ranked
from gamboost.effects.training_summary import TrainingSummary
from gamboost.fit.fit import Fit
from gamboost.learners.basis.basis import Basis
from gamboost.learners.regions import Regions
from gamboost.plotting.look import PLAIN

_RIPPLE = 0.1  # a turn of less than this share of a curve's range does not count
_SHAPES = {"": "flat", "+": "rising", "-": "falling", "+-": "peak", "-+": "trough"}


def term_table(fit: Fit, summary: TrainingSummary, stability: pd.Series | None) -> pd.DataFrame:
    table, words = ranked(importance(fit).to_frame()), {}
    for part in parts(fit, None, None):
        structure, first = part.fit.structure, fit.structure.predictors[part.position].terms.start
        for term in part.fit.totals:
            name, basis = structure.labels[term], structure.terms[term]
            variable = captions(structure, {name: [term]})[name].text(PLAIN)
            words[fit.structure.labels[first + term]] = (
                variable,
                _kind(basis),
                _shape(part, term, summary),
            )
    described = pd.DataFrame.from_dict(words, "index", columns=["variable", "kind", "shape"])
    table = described.reindex(table.index).join(table[["share", "selfreq"]])
    if stability is None:
        return table
    if not table.index.isin(stability.index).all():
        raise ValueError("stability must come from stabsel() of a model with these terms.")
    return table.assign(stability=stability)


def _kind(basis: Basis) -> str:
    if any(isinstance(leaf, Regions) for leaf in basis.encoder.leaves()):
        return "regions"
    if basis.random_groups:
        return "random"
    is_surface = basis.kind == "smooth" and len(set(basis.variables) - {basis.by}) > 1
    kind = "surface" if is_surface else "factor" if basis.kind == "levels" else basis.kind
    return kind + ", constrained" * bool(basis.constraint)


def _shape(part: Part, term: int, summary: TrainingSummary) -> str:
    """Empty where words would not do: for surfaces, trees, and terms of several curves."""
    structure = part.fit.structure
    if structure.terms.kinds[term] in ("tree", "constant") or structure.classes:
        return ""
    if structure.linear and structure.terms.kinds[term] == "levels":  # one contrast among others
        return "positive" if part.fit.coefficients(term)[0] > 0 else "negative"
    found = effects(structure, summary, "", [term])
    if len(found) != 1 or len(found[0].grid.axes) > 1:
        return ""
    effect = found[0].evaluated(part, View())
    return _of_curves(effect) if effect.grid.axes else _of_levels(effect)


def _of_curves(effect: Effect) -> str:
    """Over the middle 95% of the rows, since ends without data may bend anywhere."""
    (name,) = effect.grid.axes
    x = np.asarray(effect.grid.values[name])
    low, high = np.quantile(effect.summary.rug(name), [0.025, 0.975])
    points = np.linspace(low, high, len(x)) if low < high else x
    lines = effect.values["effect"].reshape(-1, len(x))
    shapes = {_course(np.interp(points, x, line)) for line in lines} - {"flat"} or {"flat"}
    return shapes.pop() if len(shapes) == 1 else "varies by level"


def _of_levels(effect: Effect) -> str:
    if len(effect.grid.factors) != 1:
        return ""
    levels, values = effect.grid.axis(*effect.grid.factors), effect.values["effect"]
    if getattr(levels, "ordered", False) and (course := _course(values)) != "wavy":
        return course
    high, low = (str(levels.tolist()[j]) for j in (values.argmax(), values.argmin()))
    return f"{high} > {low}" if len(levels) == 2 else f"highest {high}, lowest {low}"


def _course(values: Array) -> str:
    least, turns, low, high = _RIPPLE * np.ptp(values), "", values[0], values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
        if value - low > least and not turns.endswith("+"):
            turns, high = turns + "+", value
        elif high - value > least and not turns.endswith("-"):
            turns, low = turns + "-", value
    return _SHAPES.get(turns, "wavy")
