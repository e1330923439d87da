"""A model's calls about its terms: coefficients, effects and importance."""

from collections.abc import Mapping
from typing import Literal, overload

import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.assessment.residuals import working_residuals
from gamboost.effects.partial.at import by_column, read_at, require_read
from gamboost.effects.partial.effect import EffectOptions
from gamboost.effects.partial.figure import figure
from gamboost.effects.partial.residuals import WorkingResiduals
from gamboost.effects.partial.tables import effect_table
from gamboost.effects.scales import ratio_of
from gamboost.effects.summaries import coefficients
from gamboost.effects.summaries.coefficients import Coefficients, Paths
from gamboost.effects.summaries.importance import Groups, Importance, importance, model_choice
from gamboost.effects.summaries.summary import Summary, term_table
from gamboost.effects.summaries.variance_components import VarianceComponents, variance_components
from gamboost.effects.which import (
    Part,
    Which,
    is_joint,
    of_parameter,
    one_part,
    only,
    parts,
    resolved,
)
from gamboost.errors import flag, one_of, whole_number
from gamboost.fit.terms import design_of
from gamboost.frame.expression import title
from gamboost.inference.centiles import fitted_quantiles, selected_columns
from gamboost.inference.stabsel import Stability
from gamboost.inference.step import StepView, step_view
from gamboost.linalg.threads import numerics
from gamboost.model.core import Core
from gamboost.plotting import centiles
from gamboost.plotting.canvas import MOST_PANELS
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.results import Ax, Figure

At = Mapping[str, object] | ArrayLike | None
Dense = dict[str, Array]  # a matrix for each term


class Reading(Core):
    def coef(
        self,
        which: Which | None = None,
        *,
        aggregate: str = "sum",
        off2int: bool = False,
        parameter: str | None = None,
    ) -> Coefficients | dict[str, Coefficients]:
        """A Series per selected term, by label. For glmboost one Series, or a column per class.

        `off2int` adds the offset as, or to, "(Intercept)". With `aggregate="cumsum"` or "none"
        each Series becomes a table with a column per iteration.

        >>> model.coef("age")["bols(age)"].round(2).to_dict()
        {'(Intercept)': -1.93, 'age': 0.04}
        """
        one_of("aggregate", aggregate, coefficients.AGGREGATES)
        off2int = flag("off2int", off2int)
        coefficients.refuse_trees("coefficients", found := parts(self._fit, parameter, which))
        each = {x.name: coefficients.of_terms(x.fit, x.terms, aggregate, off2int) for x in found}
        return each if is_joint(self._structure, parameter) else each[found[0].name]

    @overload
    def extract(
        self,
        what: Literal["lambda", "df"],
        which: Which | None = ...,
        *,
        parameter: str | None = ...,
    ) -> pd.Series: ...

    @overload
    def extract(
        self, what: Literal["design", "penalty"], which: Which | None = ..., *,
        parameter: str | None = ...,
    ) -> Dense: ...  # fmt: skip

    def extract(
        self, what: str, which: Which | None = None, *, parameter: str | None = None
    ) -> pd.Series | Dense:
        """For "lambda" and "df", a Series. For "design" and "penalty", a dense matrix by label.

        >>> model.extract("df").round(6).tolist()
        [2.0, 4.0, 4.0]
        """
        fit = of_parameter(self._fit, parameter)
        labels, bases = fit.structure.labels, fit.structure.terms
        terms = resolved(fit.structure, "" if which is None else which)
        if one_of("what", what, ["lambda", "df", "design", "penalty"]) in ("lambda", "df"):
            return coefficients.smoothing_parameters(fit, what, terms)
        coefficients.refuse_trees(what, [Part(0, fit, terms)])
        terms = fit.structure.without_trees(terms)
        if what == "penalty":
            return {labels[term]: bases[term].reported_penalty for term in terms}
        designs = bases.on(self._every_row.sample.frame)
        return {
            labels[t]: coefficients.design_matrix(bases[t], design_of(designs, t)) for t in terms
        }

    @numerics()
    def effect(
        self,
        which: Which,
        *,
        center: bool = False,
        type: str = "link",
        at: At = None,
        reference: object = None,
        bands: float | None = None,
        simultaneous: bool = False,
        derivative: int = 0,
        parameter: str | None = None,
    ) -> pd.DataFrame:
        """What `plot` draws: a column per variable, then `effect`. Several terms are summed.

        The name of a variable that is in pairs gives its main effect: its own terms, plus each
        pair's mean over the partner's training distribution. Both names give the joint effect,
        and the pair's label gives the pair alone.

        Parameters
        ----------
        center
            Subtract the effect's mean over the training rows.
        at
            The variable's values in place of the usual ones, as in `range(18, 90)`, or a mapping
            from columns to values. There a partner stands at its values, and is not averaged.
        type
            "response" gives the prediction as the named variable moves. The others stand at their
            median or commonest level, or as in `at`. The table's `attrs["at"]` has those values.
            "mean" does so for the response's mean, which may depend on several predictors.
            "ratio" gives odds, rate, hazard or time ratios, as `contrast` does.
        reference
            What a ratio compares with: a value, or a mapping from columns to values. By default
            it is the first level, or the median. The table has it in `attrs["reference"]`.
        bands
            With a level such as 0.95, `effect`, `lower` and `upper` are those of the `refit`, and
            `boosted` is this model's. On the link scale they are centred, unless the effect has a
            zero of its own.
        simultaneous
            Make the band hold for the whole table at once.
        derivative
            1 or 2 gives that of a curve.

        Examples
        --------
        >>> model.effect("hipcirc").columns.tolist()
        ['hipcirc', 'effect']
        >>> model.effect("hipcirc", at=[100, 120])["effect"].round(1).tolist()
        [-2.6, 8.8]
        >>> model.effect("hipcirc", type="response", at={"age": 40}).attrs["at"]
        {'waistcirc': 85.0, 'age': 40.0}
        """
        model = self if bands is None else self._with_candidates
        found = self._parts(model, parameter, which, type)
        options = model._options(found, center, type, at, bands, simultaneous, derivative)
        options = model._with_reference(options, reference, found)
        return effect_table(only(found), model._summary, options)

    def plot(
        self,
        which: Which | None = None,
        *,
        center: bool = False,
        type: str = "link",
        at: At = None,
        reference: object = None,
        bands: float | None = None,
        simultaneous: bool = False,
        derivative: int = 0,
        residuals: bool = False,
        boosted: bool = True,
        same_scale: bool = True,
        off2int: bool = False,
        parameter: str | None = None,
        labels: Labels = None,
        ylim: Limits = None,
        ax: Ax | None = None,
        **style: object,
    ) -> Figure | Ax:
        """Draw the selected terms' effects, as `effect` gives them, the most important first.

        Random effects come last, sorted, with 95% intervals or those of `bands`.
        For glmboost with none of those arguments, draw the coefficient paths. Several quantiles
        are drawn together, over the data's points, unless `parameter` or `bands` asks for effects.
        Returns the new figure, or `ax`, which must hold an Axes for each panel.

        Parameters
        ----------
        residuals
            Add the partial residuals of the training rows to curves and levels.
        boosted
            With `bands`, also draw the boosted estimates, as dashes.
        same_scale
            Let panels share the range of the effect. With False each has its own.
        off2int
            Add the intercept, with the offset, to the coefficient paths.
        labels
            The texts to show for columns, levels, terms, "effect", and the "note" at the foot.
        ylim
            The range of the effect: the vertical axis of a curve, and the colours of a map.
        style
            matplotlib's keywords for lines, and `cmap`, `vmin` and `vmax` for maps.

        Examples
        --------
        >>> figure = model.plot(labels={"hipcirc": "Hip circumference (cm)"}, color="black")
        """
        model = self if bands is None else self._with_candidates
        found = self._parts(model, parameter, which, type)
        options = model._options(found, center, type, at, bands, simultaneous, derivative)
        options = model._with_reference(options, reference, found)
        working = self._working_residuals(options) if flag("residuals", residuals) else []
        is_together = parameter is None and options._replace(type="link") == EffectOptions()
        is_together &= not working and type != "ratio"
        if self._structure.family.is_separable and is_together and self._problem:
            look = Look.of(labels, ylim, style)
            if drawn := self._quantile_curves(which):
                response = centiles.Response(title(self._structure.roles.response), False, ())
                return centiles.draw(drawn, response, ax, look)
        is_plain = which is None and options == EffectOptions() and not self._fit.covariance
        if self._structure.linear and is_plain and not working:
            paths = self.coef_path(off2int=off2int, parameter=parameter)
            return paths.plot(ax=ax, labels=labels, ylim=ylim, **style)
        if flag("off2int", off2int):
            raise ValueError("off2int belongs to the coefficient paths of glmboost.")
        flags = flag("same_scale", same_scale), flag("boosted", boosted)
        with numerics():
            look = Look.of(labels, ylim, style)
            return figure(found, model._summary, options, look, ax, working, *flags)

    @numerics()
    def _working_residuals(self, options: EffectOptions) -> list[WorkingResiduals]:
        if options.response or options.derivative or options.at:
            raise ValueError('residuals goes with type="link", and without at or derivative.')
        if self._structure.on_grid:
            raise ValueError("A model on a grid has no partial residuals.")
        return working_residuals(self._final_loss(self._trained()))

    @numerics()
    def _quantile_curves(self, which: Which | None) -> list[centiles.Centiles]:
        """Along the columns of some terms, or of the selected ones."""
        structure, inputs = self._structure, self._inputs(self._rows(None), None, None)
        if which is None:
            names = selected_columns(inputs)[:MOST_PANELS]
        else:
            names = [
                x
                for x in structure.columns(resolved(structure, which))
                if x in structure.single_columns
            ]
        return [fitted_quantiles(inputs, name) for name in names * (not structure.on_grid)]

    def _options(
        self, parts: list[Part], center: bool, type: str, at: object, bands: float | None,
        simultaneous: bool, derivative: int,
    ) -> EffectOptions:  # fmt: skip
        response = one_of("type", type, ["link", "ratio", "response", "mean"]) != "link"
        center = flag("center", center)
        derivative = whole_number("derivative", derivative, 0, 2)
        if response and (center or derivative):
            raise ValueError('center and derivative go with type="link".')
        given = {} if at is None else by_column(at, parts)
        if given and not response:
            require_read(given, parts)
        values = read_at(self._structure, given, self._summary) if given else {}
        return EffectOptions(derivative, center, type, values, self._band(bands, simultaneous))

    def _with_reference(
        self, options: EffectOptions, reference: object, parts: list[Part]
    ) -> EffectOptions:
        if options.type != "ratio":
            if reference is not None:
                raise ValueError('reference goes with type="ratio".')
            return options
        for part in parts:
            ratio_of(part.structure.family)  # refuses before the refit is made
        given = {} if reference is None else by_column(reference, parts, "reference")
        values = read_at(self._structure, given, self._summary, "reference")
        if several := [name for name, x in values.items() if len(x) > 1]:
            raise ValueError(f"reference must be one value, unlike that for {several[0]!r}.")
        return options._replace(reference=values)

    def summary(self, *, parameter: str | None = None) -> Summary:
        """The settings, remarks on the fit, and each term's df and importance.

        >>> model.summary().to_frame().columns.tolist()
        ['df', 'lambda', 'selfreq', 'share']
        """
        return Summary(self._fit, of_parameter(self._fit, parameter))

    def varimp(self, by: str | Groups = "term", *, parameter: str | None = None) -> Importance:
        """The fall in risk that each "term", each "variable", or each named group brought about.

        A group lists variables, or terms as `which` does. A term whose variables lie in several
        groups is shared equally. What no group names is "(other)". A term of a scale or shape
        parameter is also credited for moving that parameter's overall level.

        >>> model.varimp("variable").to_frame()["share"].round(2).to_dict()
        {'age': 0.01, 'hipcirc': 0.57, 'waistcirc': 0.42}
        >>> model.varimp({"girth": ["hipcirc", "waistcirc"]}).to_frame()["share"].round(2).to_dict()
        {'girth': 0.99, '(other)': 0.01}
        """
        return importance(of_parameter(self._fit, parameter), by)

    @numerics()
    def term_table(
        self, stability: Stability | None = None, *, parameter: str | None = None
    ) -> pd.DataFrame:
        """The selected terms for a paper: `variable`, `kind`, `shape`, `share` and `selfreq`.

        `selfreq` is the share of the steps. A result of `stabsel` adds `stability`, the share of
        its fits that selected the term. `shape` describes the estimate, and is no test.

        >>> model.term_table()[["variable", "kind", "shape"]].iloc[0].tolist()
        ['hipcirc', 'smooth', 'rising']
        """
        if not isinstance(stability, Stability | None):
            raise ValueError(f"stability must be a result of stabsel(), not {stability!r}.")
        return term_table(
            of_parameter(self._fit, parameter), self._summary, stability and stability.max
        )

    def variance_components(self) -> VarianceComponents:
        """The standard deviations and correlations of the random effects, and of any residual.

        >>> mixed = gb.gamboost("time ~ pnodes + (1 | tgrade)", gbsg2)
        >>> mixed.variance_components().to_frame()["group"].tolist()
        ['tgrade', 'Residual']
        """
        return variance_components(self._fit)

    def model_choice(
        self, min_share: float = 0.01, *, parameter: str | None = None
    ) -> pd.DataFrame:
        """For each variable: its `choice` ("none", "linear", "smooth" or "levels"), and shares.

        A kind of term counts only above `min_share` of the risk reduction. See `bdecomp`.

        >>> split = gb.gamboost("DEXfat ~ age + hipcirc", bodyfat, baselearner="bdecomp")
        >>> split.model_choice()["choice"].to_dict()
        {'age': 'linear', 'hipcirc': 'smooth'}
        """
        return model_choice(one_part(self._fit, parameter, None).fit, min_share)

    def coef_path(
        self, which: Which | None = None, *, off2int: bool = False, parameter: str | None = None
    ) -> Paths:
        """The coefficients after each iteration. `off2int` is that of `coef`.

        >>> model.coef_path("age").to_frame().shape
        (101, 2)
        """
        off2int = flag("off2int", off2int)
        coefficients.refuse_trees("coefficients", found := parts(self._fit, parameter, which))
        if is_joint(self._structure, parameter):
            return coefficients.joint_paths(self._fit, found, off2int)
        return coefficients.coefficient_paths(found[0].fit, found[0].terms, off2int)

    def selection_path(self, *, parameter: str | None = None) -> Paths:
        """How often each term had been selected, after each iteration.

        >>> int(model.selection_path().to_frame().iloc[-1].sum())
        100
        """
        return coefficients.selection_paths(of_parameter(self._fit, parameter))

    @numerics()
    def step(self, m: int) -> StepView:
        """Iteration m laid open: each term's fit to the pseudo-residuals.

        >>> model.step(1).to_frame()["rss"].idxmin()
        'bbs(hipcirc, df = 4)'
        """
        self._require_path("step()")
        return step_view(self._fit, self._trained(), m)
