"""Some rows, with all that the response's distribution in each depends on."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.effects.linear_predictor import Offset
from gamboost.effects.prediction.new_data import NewData, Profile, warn_of_extrapolation
from gamboost.effects.prediction.tables import offset_for
from gamboost.effects.training_summary import distinct_rows
from gamboost.errors import one_of, some, whole_number
from gamboost.families.base import RowContext, has_distribution, weights_are_precisions
from gamboost.families.distributions import Frozen, marginals
from gamboost.families.likelihood import as_table
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.columns import Column, Factor, Level, Matrix
from gamboost.frame.expression import Call, Expression, Name, title
from gamboost.frame.frame import Frame
from gamboost.frame.weights import PerRow
from gamboost.inference.new_levels import between_levels, mixture, normal_nodes

BETWEEN = "between "


@dataclass(frozen=True, eq=False)
class DistributionInputs:
    fit: Fit
    rows: NewData
    offsets: tuple[Offset, ...]  # of each predictor
    reads_offset: bool  # whether they come from the rows' columns
    trials: Array | None
    total_weight: float | None  # of the training rows
    precisions: Array | float  # 1 for a row of average weight
    known: Array | None = None  # the predictors, where the rows no longer hold their columns
    known_between: Array | None = None  # with them, what new levels add to their covariance
    column: int | None = None  # of a response that has several
    inflation: float = 1.0  # of the spread of new rows, for the fit's own error
    weights: Array | None = None  # of the rows, if they are the training rows
    chosen: tuple[str, ...] = ()  # the columns whose values in profiles the user has set
    _typical: dict[str, Column] = field(default_factory=dict)  # which all profiles share

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.fit.structure.levels

    def mean_loss(self) -> float:
        if self.fit.spreads and self.fit.structure.family.is_gaussian:
            return self.fit.path.end.dispersion
        if self.total_weight is None:
            raise ValueError("This needs the training rows. Load it with gb.load(path, data).")
        if not (risk := float(self.fit.path.risk[-1])) > 0:
            raise ValueError(
                "The model fits the response exactly, so its distribution has no spread."
            )
        return risk / self.total_weight

    @cached_property
    def predictors(self) -> Array:
        """A row per predictor."""
        if self.known is not None:
            return self.known
        return np.vstack(
            [
                self.rows.linear_predictor(fit.structure, fit.totals, offset).values(fit.totals)
                for fit, offset in zip(self.fit.each, self.offsets, strict=True)
            ]
        )

    @cached_property
    def _between(self) -> Array | None:
        return between_levels(self.fit, self.rows) if self.known is None else self.known_between

    @cached_property
    def missing(self) -> Array:
        """A mask of the rows whose predictors or trials are unknown."""
        return np.isnan(self.predictors.sum(axis=0) + (0 if self.trials is None else self.trials))

    @property
    def context(self) -> RowContext:
        trials = None if self.trials is None else np.nan_to_num(self.trials).astype(np.int64)
        return RowContext(self.levels, trials, self.precisions, self.mean_loss)

    @cached_property
    def _marginals(self) -> list[Frozen]:
        """One for each response column. `missing` rows get f = 0, or SciPy would draw from none."""
        family = self.fit.structure.family.with_nuisance(self.fit.path.end.nuisance)
        if family.has_baseline:
            raise ValueError("CoxPH() leaves the distribution of the times open. Use survfit().")
        if not has_distribution(family):
            why = "its loss is no likelihood, or it does not define distribution(f)"
            raise ValueError(f"{family!r} has no distribution: {why}.")
        f = np.where(self.missing, 0, self.predictors)
        context, between = self.context, self._between
        if family.is_gaussian:  # where the variances simply add up
            added = 0.0 if between is None else between[:, 0, 0] / self.mean_loss()
            precisions = 1 / (self.inflation**2 / self.precisions + added)
            context, between = context._replace(precisions=precisions), None
        family = family.with_row_context(context)

        def at(f: Array) -> list[Frozen]:
            return marginals(family.distribution(as_table(family, f)))

        if between is None:
            return at(f)
        nodes, weights = normal_nodes(between)
        return [mixture(each, weights) for each in zip(*(at(f + x) for x in nodes), strict=True)]

    def widened(self, tail: Array) -> Array:
        """The tail's probability that leaves this share of new rows outside."""
        if self.inflation == 1 or self.fit.structure.family.is_gaussian:  # whose variance has it
            return tail
        wider = scipy.special.ndtr(self.inflation * scipy.special.ndtri(tail))
        return np.maximum(wider, np.minimum(tail, 1e-12))

    @property
    def is_joint(self) -> bool:
        return self.column is None and len(self._marginals) > 1

    @property
    def frozen(self) -> Frozen:
        """The rows' distribution, as SciPy has it."""
        if self.is_joint:
            names = response_names(self.fit.structure)
            raise ValueError(f"Pick one of the columns {some(names)}, as in [{names[0]!r}].")
        return self._marginals[self.column or 0]

    def of_column(self, name: str) -> "DistributionInputs":
        names = response_names(self.fit.structure)
        column = names.index(one_of("The response's column", name, names))
        return replace(self, known=self.predictors, known_between=self._between, column=column)

    def to_frame(self) -> pd.DataFrame:
        """All that is particular to each row: its predictors, and any trials and precisions."""
        table = pd.DataFrame(self.predictors.T)
        if self.fit.spreads:
            between = 0.0 if self._between is None else self._between.reshape(len(table), -1)
            table[[f"{BETWEEN}{j}" for j in range(len(self.predictors) ** 2)]] = between
        if self.trials is not None:
            table["trials"] = np.broadcast_to(self.trials, len(table)).astype(float)
        return table.assign(precisions=self.precisions) if np.ndim(self.precisions) else table

    def settle(self) -> None:
        """Read the rows now, so that faults show at once and later changes to them do not."""
        _ = self._marginals
        warn_of_extrapolation(self.rows.extrapolated)

    @cached_property
    def new_groups(self) -> dict[str, Column]:
        """A new level for each random factor that varies, so that profiles show the population."""
        structure = self.fit.structure
        fixed = structure.columns(self.fit.totals.keys() - self.fit.spreads.keys())
        groups = (x for term in self.fit.spreads for x in structure.terms[term].random_groups)
        return {
            name: Factor(np.zeros(1, int), ("(new)",))
            for name in structure.scope.column_names(groups)
            if name not in fixed and name not in self._typical
            if len(distinct_rows(self.rows.column(name))[0]) > 1
        }

    def of_rows(self, name: str, chosen: Array) -> "DistributionInputs":
        """Those of some rows, in the same new groups as their profile along a column."""

        def own(x: Any) -> Any:
            return x[..., chosen] if np.shape(x)[-1:] == (len(self.rows),) else x

        read = self.fit.structure.columns(self.fit.totals)
        columns = {x: self.rows.column(x)[chosen] for x in read} | self.new_groups
        return replace(
            self, rows=Profile(self.rows, name, columns, chosen), known=None,
            offsets=tuple(map(own, self.offsets)), trials=own(self.trials),
            precisions=own(self.precisions),
        )  # fmt: skip

    def holding(self, at: Mapping[str, Column]) -> "DistributionInputs":
        """Whose profiles have these values in place of the typical ones."""
        return replace(self, chosen=tuple(at), _typical=dict(at))

    def profile(self, name: str, chosen: Array | None = None) -> "DistributionInputs":
        """The inputs of rows along which one column rises, and all else is typical of these."""
        self._typical.update(self.new_groups)
        rows = Profile(self.rows, name, self._typical, chosen)
        offsets = tuple(
            offset_for(fit, rows, None, None) if self.reads_offset else _typical_offset(x)
            for fit, x in zip(self.fit.each, self.offsets, strict=True)
        )
        trials = None if self.trials is None else np.floor(np.nanmedian(self.trials, keepdims=True))
        return replace(self, rows=rows, offsets=offsets, trials=trials, precisions=1.0, known=None)


def _typical_offset(offset: Offset) -> Offset:
    by_class = np.ndim(offset) == 2
    return np.nanmedian(offset, axis=1, keepdims=True) if by_class else np.nanmedian(offset)


def response_names(structure: Structure) -> list[str]:
    """One for each column that has a distribution."""
    response, count = structure.roles.response, structure.family.response_columns
    if count > 1 and isinstance(response, Call) and len(response.args) == count:
        return list(map(title, response.args))
    numbered = [f"{title(response)}{k + 1}" for k in range(count)]
    return (
        list(structure.scope.matrices.get(title(response), numbered))
        if count > 1
        else [title(response)]
    )


def distribution_columns(structure: Structure) -> list[str]:
    """The columns that give a row's precision or trials, which a prediction does not read."""
    roles = structure.roles
    if _has_precisions(structure):
        return [] if roles.weights is None else [roles.weights]
    return structure.scope.column_names([roles.response] * _is_bound(roles.response))


def _has_precisions(structure: Structure) -> bool:
    """A censored row's weight multiplies its loss, which no narrower distribution would do."""
    family, response = structure.family, structure.roles.response
    is_surv = isinstance(response, Call) and response.function == "Surv"
    is_surv |= len(structure.scope.matrices.get(title(response), ())) > 1
    return weights_are_precisions(family) and not (is_surv and family.takes_any_censoring)


def _is_bound(response: Expression) -> bool:
    return isinstance(response, Call) and response.function == "cbind"


def precisions_in(fit: Fit, rows: NewData, trained: Array | None) -> Array | float:
    """The `trained` weights, or those in the model's column. Other rows are of average weight."""
    structure, weights = fit.structure, trained
    if not _has_precisions(structure):
        return 1.0
    if weights is None and structure.roles.weights is not None:
        with suppress(ValueError):  # new rows need not have that column
            weights = rows.argument(structure.roles.weights, "weights") / structure.weight_unit
    return 1.0 if weights is None else np.where(weights > 0, weights, 1)


def trials_in(fit: Fit, rows: NewData, given: PerRow, trained: Array | None) -> Array | None:
    """How many trials each row has, if the response counts successes. `trained` is its y."""
    family, response = fit.structure.family, fit.structure.roles.response
    if family.counts_trials is None:
        if given is not None:
            raise ValueError(
                f"trials goes with Binomial() or BetaBinomialLSS(), and not with {family!r}."
            )
        return None
    if given is not None:
        if isinstance(given, str) or np.ndim(given):
            return _checked(rows.argument(given, "trials"))
        return np.array([whole_number("trials", given)])
    is_matrix = isinstance(response, Name) and response.name in fit.structure.scope.matrices
    is_counted = trained is not None and trained.ndim == 2 and (trained.sum(axis=1) != 1).any()
    if not family.counts_trials or not (_is_bound(response) or is_matrix or is_counted):
        return None
    try:
        return _checked(rows.numbers(response, _row_sums)) if trained is None else trained.sum(1)
    except ValueError as error:
        raise ValueError(f"{error} It gives the trials, which trials= can replace.") from error


def _row_sums(frame: Frame, response: Expression) -> Array:
    counts = frame.variable(response)
    if isinstance(counts, Matrix) and len(counts.names) == 2:
        return counts.values.sum(axis=1)
    return np.ones(len(frame))


def _checked(trials: Array) -> Array:
    for count in np.unique(trials[~np.isnan(trials)]).tolist():
        whole_number("trials", count)
    return trials
