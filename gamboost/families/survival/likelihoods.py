"""A row's likelihood under a location and a scale: right-censored, in an interval, or after entry.

Each is a function of three columns, of μ, of the `rate` 1/σ and of log σ, and returns `Terms`.
A kernel leaves out what its caller does not use.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from gamboost.families.survival.standard import Standard
from gamboost.jit.compile import inlined
from gamboost.jit.math import Real, exp, log, maximum, minimum, where
from gamboost.jit.rows import Pair, Row, Triple

# The loss, its slope in z, and the score of log σ. Then the observed information on z, and that on
# log σ without the score, whose expectation is 0.
Terms: TypeAlias = tuple[Real, Real, Real, Real, Real]
Likelihood: TypeAlias = Callable[[Real, Real, Real, Real, Real, Real], Terms]

_ENDLESS = 40.0  # so much further into a tail, the probability has fallen below rounding
_NARROW = 5e-5  # below which the density in the middle is more exact than a difference
_NEVER = -1000.0  # a z at which the hazard is 0
_FAINT = 5.0  # so far down the lower tail, little hazard is left
_NODES = tuple(zip(*(x.tolist() for x in np.polynomial.legendre.leggauss(4)), strict=True))


def _right_censored(standard: Standard) -> Likelihood:
    at = standard.at

    @inlined
    def terms(x: Real, event: Real, _: Real, mu: Real, rate: Real, log_sigma: Real) -> Terms:
        z = (x - mu) * rate
        loss, slope, curvature = at(z, event)
        spread = event + z * z * curvature
        return loss + event * log_sigma, slope, z * slope - event, curvature, spread

    return terms


def _in_interval(standard: Standard) -> Likelihood:
    at, between, _ = standard

    @inlined
    def terms(low: Real, high: Real, width: Real, mu: Real, rate: Real, log_sigma: Real) -> Terms:
        """An open end is infinite, and an exact value has the width 0."""
        a, b = (low - mu) * rate, (high - mu) * rate
        a, b = maximum(a, minimum(b, 0.0) - _ENDLESS), minimum(b, maximum(a, 0.0) + _ENDLESS)
        gap = where(width * rate < 1, width * rate, b - a)
        surprise, steep_b, bend = at(b, 1.0)
        is_narrow = gap * (1 + abs(steep_b)) < _NARROW
        first, share, p, q, rise = between(
            where(is_narrow, b - 1, a), b, where(is_narrow, 1.0, gap)
        )
        middle, steep, stretch = b - gap / 2, steep_b - bend * gap / 2, a * p - b * q
        of_narrow = surprise - steep_b * gap / 2 + where(width > 0, 0.0, log_sigma)
        share = where(is_narrow, where(width > 0, gap, 1.0), share)
        in_a, in_b, across = p * rise, q * (q + steep_b), -2 * p * q  # the loss's curvatures
        spread = a * a * in_a + b * b * in_b + a * b * across
        return (
            where(is_narrow, of_narrow, first) - log(share),
            where(is_narrow, steep, p - q),
            where(is_narrow, middle * steep - 1, stretch),
            where(is_narrow, bend, maximum(in_a + in_b + across, 0.0)),
            where(is_narrow, 1 + middle * middle * bend, maximum(spread, 0.0)),
        )

    return terms


@inlined
def _follow_up(z: Real, length: Real, far: float) -> Pair:
    """z at entry and at the end, moved back together if the entry lies beyond `far`."""
    entry = z - length
    return minimum(maximum(entry, _NEVER), far), where(entry > far, far + length, z)


def _after_entry(standard: Standard) -> Likelihood:
    at, _, far = standard

    @inlined
    def terms(x: Real, event: Real, since: Real, mu: Real, rate: Real, log_sigma: Real) -> Terms:
        """`since` is the distance from the entry to x, and infinite without one."""
        entry, z = _follow_up((x - mu) * rate, since * rate, far)
        loss, slope, curvature = at(z, event)
        before, hazard, rise = at(entry, 0.0)
        return (
            loss - before + event * log_sigma,
            slope - hazard,
            z * slope - entry * hazard - event,
            curvature - rise,
            event + z * z * curvature - entry * entry * rise,
        )

    return terms


def _information_after_entry(standard: Standard) -> Row:
    at, _, far = standard

    @inlined
    def information(x: Real, event: Real, since: Real, mu: Real, rate: Real) -> Pair:
        """On z and log σ. After an entry the observed information may be negative.

        This has the same expectation: the square of the log hazard's slope, summed over the
        hazard that the row was exposed to.
        """
        entry, z = _follow_up((x - mu) * rate, since * rate, far)
        half = (z - maximum(entry, minimum(z, 0.0) - _FAINT)) / 2
        total = on_z = on_scale = 0.0
        for node, weight in _NODES:
            place = z - half * (1 - node)
            _, hazard, rise = at(place, 0.0)
            slope = rise / maximum(hazard, 1e-300)
            total += weight * hazard
            on_z += weight * hazard * slope * slope
            on_scale += weight * hazard * (1 + place * slope) * (1 + place * slope)
        exposure = minimum(maximum(at(z, 0.0)[0] - at(entry, 0.0)[0], 0.0), 1e217)
        factor, curvature = exposure / maximum(total, 1e-300), at(z, event)[2]
        return (
            where(since < np.inf, factor * on_z, curvature),
            where(since < np.inf, factor * on_scale, event + z * z * curvature),
        )

    return information


class Rows(NamedTuple):
    """The functions of a row that the families need, all from one likelihood."""

    single: Row  # the `row` under one predictor
    sigma: Row  # the loss's slope and curvature in log σ
    both: Row  # the `row` with a predictor for log σ too
    information: Row  # on z and on log σ, and never negative

    @classmethod
    def of(cls, terms: Likelihood) -> "Rows":
        @inlined
        def single(a: Real, b: Real, c: Real, f: Real, rate: Real, log_sigma: Real) -> Pair:
            loss, slope, _, _, _ = terms(a, b, c, f, rate, log_sigma)
            return loss, slope * rate

        @inlined
        def sigma(a: Real, b: Real, c: Real, f: Real, rate: Real, log_sigma: Real) -> Pair:
            _, _, score, _, spread = terms(a, b, c, f, rate, log_sigma)
            return -score, spread + score

        @inlined
        def both(a: Real, b: Real, c: Real, mu: Real, log_sigma: Real) -> Triple:
            rate = exp(-log_sigma)
            loss, slope, score, _, _ = terms(a, b, c, mu, rate, log_sigma)
            return loss, slope * rate, score

        @inlined
        def information(a: Real, b: Real, c: Real, mu: Real, rate: Real) -> Pair:
            _, _, _, curvature, spread = terms(a, b, c, mu, rate, 0.0)
            return curvature, spread

        return cls(single, sigma, both, information)


class Likelihoods(NamedTuple):
    """Of one distribution. Each form of response pays only for its own."""

    right_censored: Rows
    in_interval: Rows
    after_entry: Rows

    @classmethod
    def of(cls, standard: Standard) -> "Likelihoods":
        right, interval, entry = (
            Rows.of(form(standard)) for form in (_right_censored, _in_interval, _after_entry)
        )
        return cls(right, interval, entry._replace(information=_information_after_entry(standard)))
