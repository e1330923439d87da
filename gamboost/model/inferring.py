"""A model's calls about what is true: its refit, contrasts, intervals and tests."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Self

from gamboost.effects.partial.at import read_at
from gamboost.effects.partial.band import Band
from gamboost.effects.partial.effect import EffectOptions
from gamboost.effects.partial.tables import evaluated_effects
from gamboost.effects.which import Which, only, position_of
from gamboost.errors import flag, number, one_of, some, whole_number
from gamboost.frame.weights import PerRow
from gamboost.inference import confint
from gamboost.inference.anova import Anova, anova
from gamboost.inference.bootstrap import Bootstrap
from gamboost.inference.confint import Bands, Intervals
from gamboost.inference.contrast import Contrast, change_of, contrast, terms_reading
from gamboost.inference.refit.refits import why_no_refit
from gamboost.inference.refit.separate import refits_of
from gamboost.linalg.threads import numerics
from gamboost.model.core import Core
from gamboost.resampling.folds import random_groups, require_independent_rows
from gamboost.resampling.row_values import label_codes
from gamboost.resampling.schemes import Seed, generator
from gamboost.training.procedure import Procedure
from gamboost.training.settings import names_our_way


class Inferring(Core):
    @numerics()
    def refit(self) -> Self:
        """The terms fitted by penalised likelihood, with REML's smoothness and their constraints.

        It is the model behind all bands, contrasts and tests, and its summary has standard errors
        and effective df. Where the rows allow, it has all terms, so that none was selected.
        Otherwise it is the mean over halves of the rows, each with the other half's selection.

        >>> model.refit().summary().to_frame().loc["bols(age)"].round(2).to_dict()
        {'estimate': 0.06, 'se': 0.04, 'df': 1.0}
        """
        model = self._with_candidates
        if (fit := model._refit_for()) is self._fit:
            return self
        found = type(self)(fit, replace(model._trained(), structure=fit.structure), self._pool)
        found._refits = model._refits
        return found

    @numerics()
    def contrast(
        self,
        variable: str,
        values: object = None,
        *,
        reference: object = None,
        type: str = "link",
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
        parameter: str | None = None,
    ) -> Contrast:
        """The change from `reference` to each of `values`, through all terms of the `refit`.

        Parameters
        ----------
        variable
            The name of one column.
        values
            One value of that column, or several. By default they are its other levels, or round
            numbers near its 10, 25, 75 and 90% quantiles.
        reference
            The value that they are compared with. By default the first level, or the median.
        type
            "link" gives the difference of the predictor, and "ratio" an odds, rate or hazard
            ratio. "response" gives the difference of the mean: the average marginal effect.
        at
            Values for other columns. Those that matter and are not given are averaged over the
            training rows.
        parameter
            One of several predictors. "response" needs none.

        Examples
        --------
        >>> cox = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", gbsg2, gb.CoxPH())
        >>> cox.contrast("horTh", type="ratio").to_frame().loc["yes"].round(2).to_dict()
        {'estimate': 0.67, 'se': 0.08, 'lower': 0.52, 'upper': 0.85}
        """
        model, level = self._with_candidates, number("level", level, 0, 1)
        structure, summary = model._structure, model._summary
        one_of("type", type, ["link", "ratio", "response"])
        terms = terms_reading(structure, variable)
        given = (
            None if x is None else read_at(structure, {variable: x}, summary, name)[variable]
            for name, x in [("values", values), ("reference", reference)]
        )
        held = {} if at is None else read_at(structure, at, summary)
        change = change_of(structure, summary, variable, next(given), next(given), held)
        readers = sorted(set(map(structure.parameter_of, terms))) or [0]
        if parameter is not None:
            readers = [position_of(structure, parameter)]
        is_part = len(structure.predictors) > 1 and (parameter is not None or type != "response")
        if is_part and len(readers) > 1:
            raise ValueError(f"Give parameter= as one of {some(structure.parameters)}.")
        refit = model._refit_for(terms)
        refit = refit.of(readers[0]) if is_part else refit
        return contrast(refit, summary, change, type, level, is_part)

    @numerics()
    def anova(self, seed: Seed = None) -> Anova:
        """For each variable, a test that no term of any predictor depends on it.

        It holds after selection. With too many terms for the rows, those are split at random, from
        `seed`, and a variable that the halves seldom select gets the p-value 1.

        >>> (model.anova().to_frame()["adjusted"] < 0.05).to_dict()
        {'age': False, 'hipcirc': True, 'waistcirc': True}
        """
        return anova(self._with_candidates._refits, generator(seed))

    @names_our_way
    @numerics()
    def confint(
        self,
        which: Which | None = None,
        *,
        level: float = 0.95,
        B: int = 1000,
        B_mstop: int = 25,
        groups: PerRow = None,
        center: bool = False,
        parameter: str | None = None,
        n_jobs: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> Bands | Intervals:
        """Confidence intervals for the selected terms' effects, or for glmboost's coefficients.

        They are those of the `refit`, as with `bands=`, and `B` is the number of its `draws`.
        With `groups`, rows of one group may depend on each other.

        Under `reproduce="mboost"`, and for trees and losses without a refit, they are mboost's
        bootstrap instead, which shows how the shrunken fit varies. Each of `B` samples then chooses
        its mstop on `B_mstop` further ones (0 keeps mstop), and `center` centres each effect.

        >>> model.confint("hipcirc").to_frame().columns.tolist()
        ['hipcirc', 'effect', 'lower', 'upper', 'boosted']
        """
        level = number("level", level, 0, 1)
        bootstrap = Bootstrap(whole_number("B", B, 2), whole_number("B_mstop", B_mstop))
        if flag("center", center) and self._structure.linear:
            raise ValueError(
                "center is for effects, and glmboost's intervals are for coefficients."
            )
        resamples = self._structure.conventions.bootstraps_intervals and not self._fit.covariance
        resamples = resamples or bool(why_no_refit(self._structure))
        model = self if resamples else self._with_candidates
        part = only(self._parts(model, parameter, which, "link"))
        if set(part.terms or ()) & set(part.structure.random_terms):
            raise ValueError("For the intervals of random effects, use effect(bands=).")
        codes = (
            None
            if groups is None
            else label_codes(self._sample(), self._structure, groups, "groups")
        )
        if not resamples:
            refit = model._refit_for if codes is None else refits_of(model._trained(), codes).fit
            band, seed = (
                Band(level, False, refit, model._structure),
                generator(seed).integers(2**63),
            )
            if part.structure.linear:
                return confint.refit_intervals(part, band, B, int(seed))
            options = EffectOptions(center=center, band=band)
            effects = evaluated_effects(part, model._summary, options)
            return confint.refit_bands(part, effects, options, B, int(seed))
        problem = self._trained()
        if (codes := random_groups(problem) if codes is None else codes) is None:
            require_independent_rows(problem)
        procedure = Procedure.of(self._fit, problem)
        resample = partial(
            bootstrap.estimates, self._fit, procedure.problem, procedure.barred, part.position,
            codes, seed, self._workers(n_jobs, progress),
        )  # fmt: skip
        if part.structure.linear:
            return confint.bootstrap_intervals(part, resample, level)
        options = EffectOptions(center=center)
        effects = evaluated_effects(part, self._summary, options)
        return confint.bootstrap_bands(effects, options, resample, level)
