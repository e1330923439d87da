"""A model's calls about rows: predictions, and the response's distribution."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, overload

import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.effects.prediction.bands import predictors_on, refit_offsets
from gamboost.effects.prediction.in_parts import InParts, columns_read, no_rows, on_lazy_table
from gamboost.effects.prediction.new_data import NewData, warn_of_extrapolation
from gamboost.effects.prediction.rasters import TRIALS, on_cells, on_layers
from gamboost.effects.prediction.request import Request
from gamboost.effects.summaries.coefficients import AGGREGATES, Labelled
from gamboost.effects.training_summary import OFFSET
from gamboost.effects.which import Which
from gamboost.errors import flag, one_of
from gamboost.fit.fit import Fit
from gamboost.frame.layers import Layers, Raster, layers_of
from gamboost.frame.lazy import LazyTable, collected, column_names, is_lazy, is_relation
from gamboost.frame.matrix import Covariates
from gamboost.frame.weights import PerRow
from gamboost.inference.distribution import Distribution, RasterDistribution
from gamboost.inference.distribution_inputs import distribution_columns
from gamboost.inference.survfit import (
    Subjects,
    SurvivalCurves,
    cox_curves,
    parametric_curves,
    require_curves,
)
from gamboost.linalg.threads import numerics
from gamboost.model.core import Core


class Predicting(Core):
    def fitted(
        self, type: str = "link", *, which: Which | None = None, parameter: str | None = None,
        random: bool = True,
    ) -> Labelled:  # fmt: skip
        """`predict` for the training rows, on their index. By default, the additive predictor.

        >>> model.fitted().shape
        (71,)
        """
        return self.predict(None, type, which=which, parameter=parameter, random=random)

    @overload
    def predict(
        self, newdata: LazyTable, type: str = ..., *, which: Which | None = ...,
        offset: PerRow = ..., aggregate: str = ..., bands: float | None = ...,
        simultaneous: bool = ...,
        unseen: str | None = ..., parameter: str | None = ..., random: bool = ...,
    ) -> Any: ...  # fmt: skip

    @overload
    def predict(
        self, newdata: Mapping[str, object], type: str = ..., *, which: Which | None = ...,
        offset: PerRow = ..., aggregate: str = ..., bands: float | None = ...,
        simultaneous: bool = ...,
        unseen: str | None = ..., parameter: str | None = ..., random: bool = ...,
    ) -> Labelled | Raster: ...  # fmt: skip

    @overload
    def predict(
        self, newdata: Covariates | None = ..., type: str = ..., *, which: Which | None = ...,
        offset: PerRow = ..., aggregate: str = ..., bands: float | None = ...,
        simultaneous: bool = ...,
        unseen: str | None = ..., parameter: str | None = ..., random: bool = ...,
    ) -> Labelled: ...  # fmt: skip

    @numerics()
    def predict(
        self,
        newdata: Covariates | LazyTable | None = None,
        type: str = "link",
        *,
        which: Which | None = None,
        offset: PerRow = None,
        aggregate: str = "sum",
        bands: float | None = None,
        simultaneous: bool = False,
        unseen: str | None = None,
        parameter: str | None = None,
        random: bool = True,
    ) -> Labelled | Raster | LazyTable:
        """Predict each row of `newdata`, or the training rows. A row with a missing value gives
        NaN, unless the model was fitted with missing="keep".

        A mapping of raster layers and single values is broadcast, and gives an array of that shape.
        An xarray Dataset gives a DataArray. What would be columns goes along a last axis.

        Lazy data is not read, and gives a lazy result: a Dask Series or table, a polars LazyFrame,
        or a raster on dask. Of a DuckDB relation, the columns that are needed are collected.

        Parameters
        ----------
        type
            "link", "response", "class", or the response's "mean", which may need all predictors.
        which
            Give these terms' partial effects instead, a column each, without the offset.
        offset
            Replaces the model's offset, but not the constant that was estimated beside `offset()`.
            One that was fitted as an array must be given again: for a lazy table, as a column.
        aggregate
            "cumsum" gives a column per iteration, and "none" each single step.
        bands
            A level such as 0.95 gives `fit`, `lower` and `upper` from the `refit`, and this model's
            prediction as `boosted`. For a single response, see `distribution`.
        simultaneous
            Whether the band holds for all rows at once.
        unseen
            "average" gives a level that training lacked the average effect of each of its terms.
            The default is "error", but "average" for the model of a self-tuning estimator.
        random
            False sets the random effects to 0, as for a new level, and needs no column for them.

        Examples
        --------
        >>> model.predict(pd.DataFrame({"hipcirc": [100, 120]}), which="hipcirc").round(1)
           bbs(hipcirc, df = 4)
        0                  -2.6
        1                   8.8
        """
        one_of("type", type, ["link", "response", "class", "mean"])
        one_of("aggregate", aggregate, AGGREGATES)
        if which is not None and (type != "link" or offset is not None):
            raise ValueError('Partial effects (which=) have type="link", and take no offset.')
        if bands is not None and (which is not None or type == "class" or aggregate != "sum"):
            raise ValueError(
                'bands does not go with which, aggregate or type="class". See effect().'
            )
        if type == "mean" and (parameter is not None or aggregate != "sum"):
            raise ValueError('type="mean" does not go with parameter or aggregate.')
        if (band := self._band(bands, simultaneous)) and self._fit.candidates:
            return self._with_candidates.predict(
                newdata, type, offset=offset, bands=bands, simultaneous=simultaneous,
                unseen=unseen, parameter=parameter, random=random,
            )  # fmt: skip
        layers = self._layers(newdata, {OFFSET: offset})
        if layers and simultaneous:
            raise ValueError("A simultaneous band takes a table. Give the cells as its rows.")
        by_engine = is_lazy(newdata) and not self._structure.on_grid  # whose rows are margins
        names = list(layers.each) if layers else column_names(newdata) if by_engine else None
        rows = self._rows(newdata if names is None else no_rows(names), unseen)
        refit = self._refit_on(rows) if band else None
        fit = self._fit
        if not flag("random", random):
            fit, refit = self._fixed_part, refit and refit.without_random_effects()
        request = Request(fit, type, which, aggregate, parameter, band, refit)
        averages = self._average_effects(unseen)

        if layers:
            offset = None if OFFSET in layers.each else offset
            return on_layers(layers, InParts.of(request, averages, offset))
        if names and not is_relation(newdata):
            return on_lazy_table(newdata, request, averages, offset)
        if names:
            table = collected(newdata, columns_read(names, request, averages, offset))
            rows = self._rows(table, unseen)
        result = request.on(rows, offset, self._offset)
        warn_of_extrapolation(rows.extrapolated)
        return result

    @cached_property
    def _fixed_part(self) -> Fit:
        return self._fit.without_random_effects()

    def _refit_on(self, rows: NewData) -> Fit:
        """The refit for some rows. It does without unselected terms whose columns they lack."""
        structure = self._structure
        lacking = set() if self._fit.covariance else set(filter(rows.lacks, structure.all_columns))
        terms = range(len(structure.labels) if lacking else 0)
        unread = {term for term in terms if lacking.intersection(structure.columns([term]))}
        if unread := unread - self._fit.totals.keys():
            return self._refits.without(frozenset(unread)).fit()
        return self._refit_for()

    def _layers(
        self, newdata: object, arguments: Mapping[str, PerRow], further: Sequence[str] = ()
    ) -> Layers | None:
        """The layers of a raster, or None for other data. The `arguments` may be or name layers."""
        if not isinstance(newdata, Mapping) or self._structure.on_grid:
            return None
        named = [x for x in arguments.values() if isinstance(x, str)]
        return layers_of(newdata, [*self._structure.single_columns, *named, *further], arguments)

    @numerics()
    def distribution(
        self,
        newdata: Covariates | None = None,
        *,
        offset: PerRow = None,
        trials: PerRow = None,
        unseen: str | None = None,
    ) -> Distribution:
        """The response's distribution in each row: means, P(0), quantiles, prediction intervals.

        For new rows, `interval` is as wide as held-out rows need, and under `Gaussian` so is the
        whole distribution. For a level that a random effect has not seen, it includes the variance
        between levels.

        `newdata`, `offset` and `unseen` are those of
        `predict`, so a raster gives rasters. `trials`, for `Binomial`, are by default those of the
        response's `cbind`, or else one. For a response of several columns, index the result by one.

        >>> lower, upper = model.distribution(bodyfat.head(1)).interval(0.9)
        >>> lower.round().tolist(), upper.round().tolist()
        ([32.0], [47.0])
        """
        further = distribution_columns(self._structure)
        if not (layers := self._layers(newdata, {OFFSET: offset, TRIALS: trials}, further)):
            inputs = self._inputs(
                self._rows(newdata, unseen, [*further, offset, trials]), offset, trials
            )
            inputs = inputs if newdata is None else replace(inputs, inflation=self._inflation)
            inputs.settle()
            return Distribution(inputs)

        def parameters(cells: Mapping[str, Array]) -> tuple[pd.DataFrame, NewData]:
            own = cells.get(OFFSET, offset), cells.get(TRIALS, trials)
            rows = self._rows(cells, unseen)
            return self._inputs(rows, *own).to_frame(), rows

        values, columns = on_cells(layers, parameters)
        table = pd.DataFrame(values.reshape(-1, len(columns)), columns=columns, copy=False)
        rows = self._rows(table[[]])
        return RasterDistribution.of(
            self._fit, rows, table, self._total_weight(), layers.cells, self._inflation
        )

    @numerics()
    def survfit(
        self,
        newdata: Covariates | None = None,
        times: ArrayLike | None = None,
        *,
        offset: PerRow = None,
        unseen: str | None = None,
        bands: float | None = None,
    ) -> SurvivalCurves:
        """Each row's survival curve or, without rows, that of the average predictor.

        It serves `CoxPH` and the parametric families. `times` are by default a Cox model's event
        times, and otherwise an even grid. Without rows, each stratum gets a curve.
        With a level in `bands`, the curves are those of the `refit`, with `lower` and `upper`.

        >>> cox = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", gbsg2, gb.CoxPH())
        >>> curves = cox.survfit(gbsg2.head(3), times=[365, 1825])
        >>> curves.to_frame().shape, curves.median().tolist()
        ((2, 3), [1977.0, 1525.0, 1225.0])
        """
        require_curves(self._structure.family)
        if self._layers(newdata, {}):
            raise ValueError("survfit() takes a table. Give a raster's cells as its rows.")
        if (band := self._band(bands)) and self._fit.candidates:
            model = self._with_candidates
            return model.survfit(newdata, times, offset=offset, unseen=unseen, bands=bands)
        structure = self._structure
        further = structure.scope.column_names(filter(None, [structure.roles.strata]))
        further += structure.all_columns if band else []
        rows, problem = self._rows(newdata, unseen, [*further, offset]), self._problem
        fit = self._refit_on(rows) if band else self._fit
        own = self._offsets(rows, offset)
        subjects = Subjects(fit, predictors_on(fit, rows, refit_offsets(self._fit, fit, own)), rows)
        level = band.level if band else None
        if self._structure.family.has_baseline:
            curves = cox_curves(self._trained(), subjects, times, level)
        else:
            weights = self._every_row.sizes if newdata is None else None
            curves = parametric_curves(problem, subjects, weights, times, level)
        warn_of_extrapolation(rows.extrapolated)
        return curves
