"""What a call of `predict` asks for, and the answer on any rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from gamboost.effects.linear_predictor import Offset
from gamboost.effects.partial.band import Band
from gamboost.effects.prediction.bands import predicted_mean, predicted_with_band
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.prediction.tables import offset_for, partial_effects, predicted, uncrossed
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.effects.which import Part, Which, by_parameter, whole_part
from gamboost.fit.fit import Fit
from gamboost.frame.weights import PerRow

# One predictor's offset on some rows, from the argument `offset`.
OffsetRule: TypeAlias = Callable[[Fit, NewData, PerRow], Offset]


@dataclass(frozen=True, eq=False)
class Request:
    fit: Fit
    type: str
    which: Which | None
    aggregate: str
    parameter: str | None
    band: Band | None
    refit: Fit | None  # from which the band comes

    def without_rows(self) -> Self:
        """The request without anything that leads to the training rows."""
        refit = self.refit.without_rows() if self.refit else None
        band = self.band._replace(refit=lambda terms: refit) if self.band and refit else None
        return replace(self, fit=self.fit.without_rows(), band=band, refit=refit)

    def on(self, rows: NewData, offset: PerRow, rule: OffsetRule = offset_for) -> Labelled:
        fit, type, aggregate, parameter = self.fit, self.type, self.aggregate, self.parameter

        def start(k: int) -> Offset:
            takes_offset = parameter or fit.structure.roles.takes_offset(k)
            return rule(fit.of(k), rows, offset if takes_offset else None)

        def read(part: Part) -> Labelled:
            if part.terms is not None:
                return partial_effects(part.fit, rows, part.terms, aggregate)
            if not self.band and type != "mean":
                return predicted(part.fit, rows, type, start(part.position), aggregate)
            starts = [start(part.position + k) for k in range(len(part.fit.each))]
            if not (self.band and self.refit):
                return predicted_mean(fit, rows, starts)
            refit = self.refit if type == "mean" else self.refit.of(part.position)
            return predicted_with_band(self.band, part.fit, refit, rows, type, starts)

        if type == "mean":
            return read(whole_part(fit, None))
        if fit.structure.family.is_separable and self.which is None and aggregate == "sum":
            return uncrossed(fit, by_parameter(fit, None, None, read), parameter)
        return by_parameter(fit, parameter, self.which, read)
