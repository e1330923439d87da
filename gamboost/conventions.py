"""Where mboost's conventions give wrong results, ours differ. A model keeps one of the two sets."""

from dataclasses import dataclass

from gamboost.errors import one_of


@dataclass(frozen=True)
class Conventions:
    name: str | None  # as the argument `reproduce` has it

    # Steps and their number
    extends_path: bool  # tuning goes past mstop until its criterion turns
    chooses_descent: bool  # "auto" may mean Fisher's steps
    counts_curvature: bool  # in the hat matrix, under every likelihood
    bootstraps_intervals: bool  # confint() shows how the shrunken fit varies, and does not cover

    # The start
    best_start: bool  # the constants with the least weighted risk, and a quantile from itself
    constant_beside_offset: bool  # also where `offset=` gives a value per row
    matrix_intercept: bool
    honours_origin: bool  # a linear model with `- 1` has no constant, neither centring nor start

    # Families
    binomial_by_default: bool  # for two classes
    log_odds_per_unit: int  # of the predictor of Binomial()
    likelier_class: bool  # also under the cloglog link
    symmetric_classes: bool  # Multinomial's steps treat the last class like the others
    unit_free_quantiles: bool  # steps are in units of the residuals' spread
    ties: str
    time_tolerance: float  # the relative difference up to which two times are one
    largest_nuisance: float

    # Weights
    precision_weights: bool  # where the family estimates a scale
    draws_by_weight: bool  # a bootstrap does so even if the weights are no counts
    ignores_zero_weights: bool
    weighted_centring: bool

    # Terms
    penalises_bare_factors: bool
    free_constant: bool  # a penalised bols is centred, and treats all levels alike
    column_per_level: bool  # under intercept = FALSE
    curve_per_level: bool  # of a factor in `by`, unless another term serves the first level
    df_per_curve: bool  # default df count per curve, and exceed what the penalty leaves free
    constraint_type: str
    shape_beyond_range: bool
    period_adds_step: bool
    random_effects: bool  # brandom() without df has a variance, and does not compete
    knots_follow_values: bool  # where even ones would leave most intervals empty

    @staticmethod
    def of(reproduce: str | None) -> "Conventions":
        if reproduce is None:
            return DEFAULT
        one_of("reproduce", reproduce, ["mboost"])
        return MBOOST


DEFAULT = Conventions(
    name=None,
    extends_path=True,
    chooses_descent=True,
    counts_curvature=True,
    bootstraps_intervals=False,
    best_start=True,
    constant_beside_offset=True,
    matrix_intercept=True,
    honours_origin=True,
    binomial_by_default=True,
    log_odds_per_unit=1,
    likelier_class=True,
    symmetric_classes=True,
    unit_free_quantiles=True,
    ties="efron",
    time_tolerance=1.5e-8,  # as in R's coxph
    largest_nuisance=1e8,
    precision_weights=True,
    draws_by_weight=False,
    ignores_zero_weights=True,
    weighted_centring=True,
    penalises_bare_factors=True,
    free_constant=True,
    column_per_level=True,
    curve_per_level=True,
    df_per_curve=True,
    constraint_type="cumulative",
    shape_beyond_range=True,
    period_adds_step=True,
    random_effects=True,
    knots_follow_values=True,
)

MBOOST = Conventions(
    name="mboost",
    extends_path=False,
    chooses_descent=False,
    counts_curvature=False,
    bootstraps_intervals=True,
    best_start=False,
    constant_beside_offset=False,
    matrix_intercept=False,
    honours_origin=False,
    binomial_by_default=False,
    log_odds_per_unit=2,
    likelier_class=False,
    symmetric_classes=False,
    unit_free_quantiles=False,
    ties="breslow",
    time_tolerance=0.0,
    largest_nuisance=100.0,
    precision_weights=False,
    draws_by_weight=True,
    ignores_zero_weights=False,
    weighted_centring=False,
    penalises_bare_factors=False,
    free_constant=False,
    column_per_level=False,
    curve_per_level=False,
    df_per_curve=False,
    constraint_type="quad.prog",
    shape_beyond_range=False,
    period_adds_step=False,
    random_effects=False,
    knots_follow_values=False,
)
