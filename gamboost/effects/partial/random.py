"""A random term's effects level by level, with their uncertainty: as a table, and as panels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy

from gamboost.effects.partial.effect import EffectOptions
from gamboost.effects.scales import ratio_of, ratios
from gamboost.effects.summaries.variance_components import effect_names
from gamboost.effects.which import Part
from gamboost.fit.fit import Fit
from gamboost.frame.columns import label
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.learners.brandom import RandomEffect
from gamboost.plotting.levels import Levels
from gamboost.plotting.lines import Line, Quantity, Reference
from gamboost.plotting.look import Look

_LEVEL = 0.95  # of the bars in a plot without `bands`


def random_table(
    part: Part, term: int, options: EffectOptions, level: float | None = None
) -> pd.DataFrame:
    """A row for each level and effect. Without a refit, its `sd` takes all else as known."""
    table = _table(part.fit, term, level)
    if band := options.band:
        level = band.level ** (1 / len(table)) if band.simultaneous else band.level
        boosted = {} if part.fit.covariance else {"boosted": table["effect"]}
        table = _table(band.refit_of(part, []), term, level).assign(**boosted)
    if options.type != "ratio":
        return table
    _, factor = ratio_of(part.structure.family)
    values = table.columns.intersection(["effect", "lower", "upper", "boosted"])
    return table.drop(columns="sd").assign(**{x: ratios(factor * table[x]) for x in values})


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


def random_panels(part: Part, term: int, options: EffectOptions, look: Look) -> Iterator[Levels]:
    """One for each effect."""
    fit, basis = part.fit, part.structure.terms[term]
    table = random_table(part, term, options, _LEVEL)
    assert isinstance(basis, RandomEffect)
    texts = pd.Index(list(map(label, basis.levels)), name=basis.factor)
    ends = table[["effect", "lower", "upper"]].to_numpy().T.reshape(3, -1, len(texts))
    is_ratio = options.type == "ratio"
    scale = ratio_of(fit.structure.family)[0] if is_ratio else fit.structure.scale("effect")
    typical = Reference("the typical level", np.zeros(0, int)) if is_ratio else None
    for name, (values, lower, upper) in zip(
        effect_names(basis, fit), ends.swapaxes(0, 1), strict=True
    ):
        quantity = look.labels.get("effect", scale)
        words = name.replace(INTERCEPT, "intercept")
        if not name.startswith(INTERCEPT):
            quantity, words = (
                f"{quantity}\nper unit of {look.text(name)}",
                f"slope of {look.text(name)}",
            )
        title = look.labels.get(basis.label, f"{look.text(basis.factor)}: random {words}")
        yield Levels(
            title, Quantity(quantity, float(is_ratio)), texts, [Line("", values, lower, upper)],
            is_random=True, reference=typical,
        )  # fmt: skip
