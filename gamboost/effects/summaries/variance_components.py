"""The random effects' standard deviations and correlations."""

import numpy as np
import pandas as pd

from gamboost.effects.summaries.coefficients import names_by_class
from gamboost.fit.fit import Fit
from gamboost.frame.columns import label
from gamboost.learners.brandom import RandomEffect
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Look
from gamboost.results import Ax, Figure, Tabled

RESIDUAL = "Residual"


class VarianceComponents(Tabled):
    """From `variance_components`: each `group` and `effect` with its `sd`, on the link scale.

    `correlation` is that with the term's first effect. `covariances` has each term's whole matrix.
    """

    covariances: dict[str, pd.DataFrame]
    _scale: str
    _method: str

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """A bar for each standard deviation. That of a slope is per unit of its variable."""
        look, table = Look.of(labels, None, style), self._table
        words = table.drop(columns=["sd", "correlation"]).itertuples(index=False)
        names = [": ".join(look.text(word) for word in row if word) for row in words]
        return charts.bars(table["sd"].set_axis(names), self._scale, ax, look)

    def _lines(self) -> list[str]:
        return [f"Variance components, by {self._method}"]


def variance_components(fit: Fit) -> VarianceComponents:
    structure, rows, covariances = fit.structure, [], {}
    if not fit.spreads:
        raise ValueError(
            "The model has no random effect with a variance. That takes (1 | g), or brandom(g) "
            "without df, and a family with a likelihood."
        )
    for term, (covariance, _) in fit.spreads.items():
        basis = structure.terms[term]
        assert isinstance(basis, RandomEffect)
        names = effect_names(basis, fit)
        sd = np.sqrt(covariance.diagonal())
        correlations = np.append(np.nan, covariance[0, 1:] / (sd[0] * sd[1:]))
        parameter = structure.parameters[structure.parameter_of(term)]
        each = zip(names, sd, correlations, strict=True)
        rows += [(parameter, basis.factor, *row) for row in each]
        covariances[structure.labels[term]] = pd.DataFrame(covariance, names, names)
    if structure.family.is_gaussian:
        rows.append(("", RESIDUAL, "", fit.path.end.dispersion**0.5, np.nan))
    table = pd.DataFrame(rows, columns=["parameter", "group", "effect", "sd", "correlation"])
    is_reml = fit.covariance and not fit.covariance.splits and structure.family.is_gaussian
    method = "REML" if is_reml else "maximum likelihood"
    if len(structure.predictors) > 1:
        scale = "standard deviation, on each link scale"
        return VarianceComponents(table, covariances, scale, method)
    return VarianceComponents(
        table.drop(columns="parameter"), covariances, structure.scale("standard deviation"), method
    )


def effect_names(basis: RandomEffect, fit: Fit) -> list[str]:
    """Those of one level. Each class has its own."""
    classes = [label(level) for level in fit.structure.classes]
    each = np.reshape(names_by_class(list(basis.effects), classes), (len(basis.effects), -1))
    return list(map(str, each.T.ravel()))
