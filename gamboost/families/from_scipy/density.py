"""A distribution of SciPy's as a function of some predictors, with its numerical derivatives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.distributions import Frozen
from gamboost.families.links import LINKS
from gamboost.jit.math import Real

Arguments: TypeAlias = tuple[tuple[str, str | float], ...]  # each parameter's link, or its value
Predictors: TypeAlias = Sequence[Real] | Array  # one after the other
Log: TypeAlias = Callable[[Array, Mapping[str, Real]], Array]
DEFAULTS = {"loc": 0.0, "scale": 1.0}
MARGIN = 0.05
_BARRIER = 3.0  # the power of the distance with which the density then falls
_STEP = 1e-5  # of central differences


def parameter_names(rv: Any) -> list[str]:
    shapes = (rv.shapes or "").replace(",", " ").split()
    return [*shapes, "loc"] + ["scale"] * isinstance(rv, scipy.stats.rv_continuous)


@dataclass(frozen=True)
class Density:
    """It calls the methods that SciPy's subclasses define. The public ones take thrice as long."""

    rv: Any
    arguments: Arguments

    @cached_property
    def links(self) -> dict[str, str]:
        return {name: x for name, x in self.arguments if isinstance(x, str)}

    @cached_property
    def shapes(self) -> list[str]:
        return [name for name in parameter_names(self.rv) if name not in DEFAULTS]

    @cached_property
    def is_discrete(self) -> bool:
        return isinstance(self.rv, scipy.stats.rv_discrete)

    def parameters(self, f: Predictors) -> dict[str, Real]:
        free = zip(self.links.items(), f, strict=True)
        return (
            DEFAULTS | dict(self.arguments) | {k: LINKS[link].inverse(x) for (k, link), x in free}
        )

    def frozen(self, f: Predictors) -> Frozen:
        values = self.parameters(f)
        return self.rv(**{name: values[name] for name in parameter_names(self.rv)})

    def support(self, values: Mapping[str, Real]) -> tuple[Real, Real]:
        """At the location 0 and the scale 1."""
        return self.rv._get_support(*(np.asarray(values[name]) for name in self.shapes))

    def ends(self, values: Mapping[str, Real]) -> list[Real]:
        """Those of the support."""
        return [values["loc"] + values["scale"] * end for end in self.support(values)]

    @property
    def examples(self) -> Array:
        """Three sets of predictors, no two of whose sums or ratios are the same."""
        return np.outer([0.3, 0.6, -0.3], np.sqrt(np.arange(2, len(self.links) + 2)))

    @cached_property
    @np.errstate(all="ignore")
    def moving_ends(self) -> Array:
        """Do the predictors move the lower end of the support, and the upper one?"""
        ends = np.array([self.ends(self.parameters(f)) for f in self.examples], float)
        return np.array([len(np.unique(end)) > 1 for end in ends.T])

    @np.errstate(all="ignore")
    def log(self, y: Array, values: Mapping[str, Real]) -> Array:
        """The log density. It is −∞ outside the support, and for parameters that are invalid."""
        given = (y - values["loc"]) / values["scale"], *(values[name] for name in self.shapes)
        z, *shapes = each = np.broadcast_arrays(*given)
        low, high = self.rv._get_support(*shapes)
        inside = np.logical_and((low <= z) & (z <= high), self.rv._argcheck(*shapes))
        standard = self.rv._logpmf if self.is_discrete else self.rv._logpdf
        if inside.all():
            found = np.reshape(standard(*(x.ravel() for x in each)), z.shape)
        else:
            found = np.full(z.shape, -np.inf)
            found[inside] = standard(*(x[inside] for x in each)) if inside.any() else 0
        found = found - np.log(values["scale"])
        return np.where(np.isfinite(found), found, -np.inf)

    def gaps(self, y: Array, values: Mapping[str, Real]) -> tuple[Real, Real]:
        """From each value down and up to an end of the support that moves, at the scale 1."""
        (low, high), (has_low, has_high) = self.ends(values), self.moving_ends
        return (
            (y - low) / values["scale"] if has_low else np.inf,
            (high - y) / values["scale"] if has_high else np.inf,
        )

    @np.errstate(all="ignore")
    def guarded(self, y: Array, values: Mapping[str, Real]) -> Array:
        """The log density, except within `MARGIN` of an end that moves.

        There a likelihood may grow without bound, and a fit would get stuck. So it is made to fall.
        """
        if not self.moving_ends.any():
            return self.log(y, values)
        shares = np.clip(np.minimum(*self.gaps(y, values)) / MARGIN, 1e-300, 1)
        return np.fmax(self.log(y, values) - _BARRIER * (shares - 1 - np.log(shares)), -np.inf)

    @np.errstate(all="ignore")
    def score(self, y: Array, f: Predictors, k: int, log: Log, step: float = _STEP) -> Array:
        """The derivative of `log` or `guarded` in predictor k."""
        values, (name, link) = self.parameters(f), list(self.links.items())[k]
        h = step * self.unit(f, k, values)
        below, above = (log(y, values | {name: LINKS[link].inverse(f[k] + x)}) for x in (-h, h))
        found = (above - below) / (2 * h)
        if (is_open := ~np.isfinite(found)).any():  # the step has crossed an end of the support
            near, *own = (x[is_open] for x in np.broadcast_arrays(y, *f))
            found[is_open] = self.score(near, own, k, log, step / 1e3) if step > 1e-9 else 0
        return found

    def unit(self, f: Predictors, k: int, values: Mapping[str, Real]) -> Real:
        """A change of predictor k that one row would notice."""
        name, link = list(self.links.items())[k]
        if name in DEFAULTS:
            return 1.0 if (name, link) == ("scale", "log") else values["scale"] / slope(link, f[k])
        return np.maximum(np.abs(f[k]), 0.1) if link == "identity" else 1.0


def slope(link: str, f: Real) -> Real:
    """That of the parameter in its predictor."""
    if link in ("identity", "log"):
        return 1.0 if link == "identity" else np.exp(f)
    inverse = LINKS[link].inverse
    return np.maximum((inverse(f + _STEP) - inverse(f - _STEP)) / (2 * _STEP), 1e-10)
