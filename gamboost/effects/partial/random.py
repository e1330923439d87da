"""A random term's effects level by level, with their uncertainty: as a table, and as panels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy

from gamboost.effects.partial.band import Band
from gamboost.effects.summaries.variance_components import effect_names
from gamboost.effects.which import Part
from gamboost.fit.fit import Fit
from gamboost.frame.columns import label
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.learners.brandom import RandomEffect
from gamboost.plotting.effects import Levels, Line, Quantity
from gamboost.plotting.look import Look

_LEVEL = 0.95  # of the bars in a plot without `bands`


def random_table(part: Part, term: int, band: Band | None) -> pd.DataFrame:
    """A row for each level and effect. Without a refit, its `sd` takes all else as known."""
    if not band:
        return _table(part.fit, term, None)
    count = len(boosted := _table(part.fit, term, None)["effect"])
    level = band.level ** (1 / count) if band.simultaneous else band.level
    table = _table(band.refit_of(part, []), term, level)
    return table if part.fit.covariance else table.assign(boosted=boosted)


def _table(fit: Fit, term: int, level: float | None) -> pd.DataFrame:
    basis = fit.structure.terms[term]
    assert isinstance(basis, RandomEffect)
    names, count = effect_names(basis, fit), len(basis.levels)
    values, errors = (
        x.reshape(fit.structure.outputs, count, -1).swapaxes(1, 2).ravel()
        for x in (fit.coefficients(term), fit.spreads[term].errors)
    )
    added = {"coefficient": np.repeat(names, count)} if names != [INTERCEPT] else {}
    added |= {"effect": values, "sd": errors}
    if level is not None:
        margins = scipy.special.ndtri((1 + level) / 2) * errors
        added |= {"lower": values - margins, "upper": values + margins}
    levels = pd.Categorical.from_codes(np.tile(np.arange(count), len(names)), list(basis.levels))
    return pd.DataFrame({basis.factor + "_" * (basis.factor in added): levels} | added)


def random_panels(part: Part, term: int, band: Band | None, look: Look) -> Iterator[Levels]:
    """One for each effect, with the levels in its order."""
    fit, basis = part.fit, part.structure.terms[term]
    table = random_table(part, term, band) if band else _table(fit, term, _LEVEL)
    assert isinstance(basis, RandomEffect)
    texts = pd.Index([look.text(label(x)) for x in basis.levels], name=basis.factor)
    ends = table[["effect", "lower", "upper"]].to_numpy().T.reshape(3, -1, len(texts))
    for name, (values, lower, upper) in zip(
        effect_names(basis, fit), ends.swapaxes(0, 1), strict=True
    ):
        quantity = look.labels.get("effect", fit.structure.scale("effect"))
        words = name.replace(INTERCEPT, "intercept")
        if not name.startswith(INTERCEPT):
            quantity, words = (
                f"{quantity}\nper unit of {look.text(name)}",
                f"slope of {look.text(name)}",
            )
        title = look.labels.get(basis.label, f"{look.text(basis.factor)}: random {words}")
        order = np.argsort(values, kind="stable")
        line = Line("", values[order], lower[order], upper[order])
        yield Levels(title, Quantity(quantity), texts[order], [line], is_random=True)
