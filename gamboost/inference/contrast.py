"""`contrast`: what a change of one variable does, through all terms that read it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.average_effect import AverageEffects
from gamboost.effects.linear_predictor import LinearPredictor, Offset
from gamboost.effects.partial.evaluation_grid import column_levels, default_reference, for_display
from gamboost.effects.prediction.tables import own_offset
from gamboost.effects.scales import ratio_of, response_mean
from gamboost.effects.training_summary import TrainingSummary
from gamboost.effects.uncertainty import Uncertain, covariance_of, interval_table
from gamboost.errors import Unavailable, suggestion
from gamboost.families.base import Family
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.columns import Column, Factor, label
from gamboost.frame.frame import Frame
from gamboost.linalg.rounding import SHORT_GRID, common_step
from gamboost.plotting import charts
from gamboost.plotting.level_axis import reading_order
from gamboost.plotting.look import Labels, Look
from gamboost.results import Ax, Figure, Tabled

_FEW_VALUES = 6
_QUANTILES = 0.1, 0.25, 0.75, 0.9
_NEAR = 1 / 40  # how far rounding may move a quantile, as a share of the outer ones' distance


class Contrast(Tabled):
    """From `contrast`: for each value, `estimate`, `se`, `lower` and `upper`.

    The interval of a ratio is symmetric on the log scale.
    """

    reference: object
    _quantity: str
    _is_ratio: bool
    _level: float
    _remark: str

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """A forest plot."""
        look, table = Look.of(labels, None, style), self._table[["estimate", "lower", "upper"]]
        rows = table.index.to_frame().itertuples(index=False)
        table = table.set_axis([", ".join(look.text(_text(x)) for x in row) for row in rows])
        table = table.iloc[reading_order(list(map(_text, self._table.index)))]
        title = f"{look.text(self._variable)}, against {look.text(_text(self.reference))}"
        return charts.intervals(table, self._quantity, ax, look, title, self._is_ratio)

    @property
    def _variable(self) -> str:
        return str(self._table.index.names[0])

    def _lines(self) -> list[str]:
        change = f"{self._variable} against {_text(self.reference)}"
        first = f"{change}: {self._quantity}, with {100 * self._level:g}% intervals"
        return [first, self._remark] if self._remark else [first]


def _text(value: object) -> str:
    return label(value) if isinstance(value, float) else str(value)


class Change(NamedTuple):
    variable: str
    values: Column
    reference: Column
    at: Mapping[str, Column]


def terms_reading(structure: Structure, variable: str) -> list[int]:
    """The terms that a contrast goes through."""
    if isinstance(variable, list | tuple):
        raise ValueError(
            "contrast() takes one variable. For several, join their tables: "
            "pd.concat({x: model.contrast(x).to_frame() for x in variables})."
        )
    if not isinstance(variable, str) or variable not in structure.all_columns:
        hint = suggestion(str(variable), structure.all_columns)
        raise ValueError(f"{variable!r} is no column that the model's terms read.{hint}")
    if variable in structure.scope.matrices:
        raise ValueError(f"{variable!r} is a matrix. For its coefficients, use effect(bands=).")
    terms = [t for t in range(len(structure.labels)) if variable in structure.columns([t])]
    fixed = [term for term in terms if term not in structure.random_terms]
    if not fixed and variable in structure.grouping_columns:
        raise ValueError(f"{variable!r} has only random effects. For those, use effect(bands=).")
    return fixed


def change_of(
    structure: Structure, summary: TrainingSummary, variable: str, values: Column | None,
    reference: Column | None, at: Mapping[str, Column],
) -> Change:  # fmt: skip
    """By default from the first level to the others, or from the median to some quantiles."""
    if variable in at:
        raise ValueError(f"at is for the other columns. Give those of {variable!r} as values=.")
    for name in (name for name, x in at.items() if len(x) != 1):
        raise ValueError(f"at takes one value for each column, but {name!r} has several.")
    if reference is not None and len(reference) != 1:
        raise ValueError("reference must be one value.")
    bases = [structure.terms[term] for term in terms_reading(structure, variable)]
    every = column_levels(variable, bases, structure.scope, summary)
    every = _some_numbers(summary, variable) if every is None else every
    if reference is None:
        reference = default_reference(variable, bases, structure.scope, summary)
    if values is None:
        is_reference = _shown(every, variable, structure).isin(
            _shown(reference, variable, structure)
        )
        values = every[np.flatnonzero(~is_reference)]
    return Change(variable, values, reference, at)


def _some_numbers(summary: TrainingSummary, variable: str) -> Array:
    """All of a few values, or else some quantiles, with the fewest digits that keep them near."""
    if len(distinct := np.unique(rug := summary.rug(variable))) <= _FEW_VALUES:
        return distinct
    found = np.unique(np.quantile(rug, _QUANTILES, method="nearest"))
    if len(found) == 1 or common_step(distinct, SHORT_GRID):
        return found
    # The quantiles come from a histogram, so digits that are finer than its bins mean nothing.
    slack = np.maximum(_NEAR * (span := np.ptp(found)), summary.bin_widths(variable, found) / 2)
    most = 1 - int(np.floor(np.log10(np.diff(found).min())))
    for digits in range(-int(np.log10(span)), most):
        rounded = found.round(digits)
        are_apart = np.diff(np.unique([*found, summary.median(variable)]).round(digits)).all()
        are_inside = rug[0] <= rounded[0] and rounded[-1] <= rug[-1]
        if are_apart and are_inside and (np.abs(rounded - found) <= slack).all():
            return rounded
    return np.unique(found.round(most))


def _shown(values: Column, variable: str, structure: Structure) -> pd.Index:
    assert isinstance(values, np.ndarray | Factor)
    shown = for_display(values, variable, structure.scope).tolist()
    if all(isinstance(x, float) and x.is_integer() and abs(x) < 2**53 for x in shown):
        shown = list(map(int, shown))
    return pd.Index(shown, name=variable)


def contrast(
    refit: Fit, summary: TrainingSummary, change: Change, type: str, level: float, is_part: bool
) -> Contrast:
    """Other columns keep each training row's values, unless they are in `at`.

    The refit `is_part` of one with several predictors, or the whole.
    """
    structure, variable = refit.structure, change.variable
    family = structure.family.with_nuisance(refit.path.end.nuisance)
    quantity, factor = _quantity(structure, family, type, is_part)
    reading = [term for term in terms_reading(structure, variable) if term in refit.totals]
    if type == "response" and variable in structure.grouping_columns:
        raise ValueError(f'{variable!r} also groups random effects. Use type="link" or "ratio".')
    terms = list(refit.totals) if type == "response" else reading
    read = structure.columns(terms) + structure.offset_columns * (type == "response")
    free = [name for name in read if name != variable and name not in change.at]
    has_rows = bool(free) or (type == "response" and structure.roles.given_offset)
    if has_rows and (summary.frame is None or structure.on_grid):
        raise Unavailable(f"This is a mean over the training rows, or needs at= for {free}.")
    rows = summary.frame if has_rows and summary.frame else Frame({}, structure.scope, 1)
    shares, averages = summary.weight_shares if has_rows else np.ones(1), AverageEffects(summary)

    def mean_at(value: Column) -> tuple[Array, Array]:
        held = {
            name: x[np.zeros(len(rows), int)] for name, x in {**change.at, variable: value}.items()
        }
        columns = {name: rows.column(name) for name in free} | held
        frame, parts = Frame(columns, structure.scope, len(rows)), []
        for own, (span, _, _) in zip(refit.each, structure.predictors, strict=True):
            designs = {
                t - span.start: averages.design(structure, t, frame) for t in terms if t in span
            }
            offset: Offset | None = None
            if type == "response":
                offset = own_offset(
                    own, frame, summary.offset if structure.roles.given_offset else None
                )
            parts.append((own, LinearPredictor.of(structure, len(frame), designs, offset)))
        of = _parameter if is_part else response_mean
        return Uncertain.at(family, parts, of if type == "response" else None).mean(shares)

    base, base_loadings = mean_at(change.reference)
    each = [mean_at(change.values[np.array([j])]) for j in range(len(change.values))]
    estimates = factor * np.ravel([values - base for values, _ in each])
    covariance = covariance_of(refit)
    loadings = np.reshape([x - base_loadings for _, x in each], (-1, covariance.width))
    table = pd.DataFrame(interval_table(estimates, factor * loadings, covariance, level))
    if type == "ratio":
        table = np.exp(table).assign(se=table["se"] * np.exp(table["estimate"]))
    table.index = _shown(change.values, variable, structure).repeat(len(base))
    if classes := list(structure.levels if type == "response" else structure.classes) * (
        len(base) > 1
    ):
        table = table.set_index(pd.Index(classes * len(each), name="class"), append=True)
    remark = "Averaged over the training rows." * has_rows
    reference = _shown(change.reference, variable, structure)[0]
    return Contrast(table, reference, quantity, type == "ratio", level, remark)


def _parameter(family: Family, f: Array) -> Array:
    return family.response(f[0])[None]


def _quantity(structure: Structure, family: Family, type: str, is_part: bool) -> tuple[str, float]:
    """Its name, and the factor on the difference."""
    if type == "link":
        return structure.scale("difference"), 1.0
    if type == "response":
        if family.has_baseline:
            raise ValueError('CoxPH() has no mean. Use type="ratio", or compare survfit() curves.')
        name = structure.parameters[0] if is_part else "probability" if structure.levels else "mean"
        return f"difference in {name}", 1.0
    return ratio_of(family)
