"""Predictions that need all predictors at once, or a refit: means, and bands."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gamboost.effects.linear_predictor import LinearPredictor, Offset
from gamboost.effects.partial.band import Band, on_scale, with_ends
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.prediction.tables import labelled
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.fit.fit import Fit

ENDS = ["fit", "lower", "upper"]
BOOSTED = "boosted"
_BLOCK = 2**13  # rows whose designs are held at a time


def predictors_on(
    fit: Fit, rows: NewData, offsets: Sequence[Offset]
) -> list[tuple[Fit, LinearPredictor]]:
    return [
        (own, rows.linear_predictor(own.structure, own.totals, offset))
        for own, offset in zip(fit.each, offsets, strict=True)
    ]


def refit_offsets(fit: Fit, refit: Fit, offsets: Sequence[Offset]) -> list[Offset]:
    """From the boosted fit's offsets on some rows to the refit's."""
    each = zip(fit.each, refit.each, offsets, strict=True)
    return [offset + new.constant_start - old.constant_start for old, new, offset in each]


def predicted_mean(fit: Fit, rows: NewData, offsets: Sequence[Offset]) -> Labelled:
    values = on_scale(fit, predictors_on(fit, rows, offsets), "mean")
    return labelled(values, rows.index, list(fit.structure.levels) * (len(values) > 1))


def predicted_with_band(
    band: Band, fit: Fit, refit: Fit, rows: NewData, type: str, offsets: Sequence[Offset]
) -> Labelled:
    """`fit`, `lower`, `upper` and, beside a boosted fit, `boosted`. Each for every class."""
    structure = refit.structure
    frame, missing = rows.read(x for t in refit.totals for x in structure.terms.variables[t])
    by_level = type != "link" and structure.family.responds_by_class
    classes = list(structure.levels) if by_level else structure.classes
    each = [
        (own, {term: rows.design(own.structure, term, (frame, missing)) for term in own.totals},
         np.broadcast_to(offset, (structure.outputs, len(rows))))
        for own, offset in zip(refit.each, refit_offsets(fit, refit, offsets), strict=True)
    ]  # fmt: skip
    names = ENDS + [BOOSTED] * (not fit.covariance)
    table = np.full((len(names), len(classes) or 1, len(rows)), np.nan)
    complete = np.flatnonzero(~missing)
    size = max(len(rows), 1) if structure.on_grid or band.simultaneous else _BLOCK
    for block in (complete[start : start + size] for start in range(0, len(complete), size)):
        predictors = []
        for own, designs, offset in each:
            part = (
                designs
                if len(block) == len(rows)
                else {t: x.take(block) for t, x in designs.items()}
            )
            predictors.append(
                (own, LinearPredictor.of(structure, len(block), part, offset[:, block]))
            )
        table[:3, :, block] = with_ends(band, refit, predictors, type)
    if not fit.covariance:
        table[3] = on_scale(fit, predictors_on(fit, rows, offsets), type)
    return labelled(table, rows.index, classes, pd.Index(names))
