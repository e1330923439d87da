"""From the predictors to the response's scale and to the class, in SQL."""

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from gamboost.families.base import Family, user_wrote
from gamboost.families.binary import Binomial, TwoClasses
from gamboost.families.categorical import PropOdds
from gamboost.families.links import EPSILON
from gamboost.families.positive import RCG
from gamboost.frame.columns import Level
from gamboost.sql.arithmetic import clip, exp, expit
from gamboost.sql.special import pnorm
from gamboost.sql.syntax import Sql

# Where it can, each mentions f once, since f is the whole model.
INVERSE_LINKS: dict[str, Callable[[Sql], Sql]] = {
    "identity": lambda f: f,
    "log": exp,
    "logit": expit,
    "probit": lambda f: pnorm(f, farthest=9.0),
    # 1 − exp(−r), without the difference's loss of digits
    "cloglog": lambda f: 2.0 / (1.0 + 1.0 / (clip(f, -40.0, 4.0).call("EXP") / 2.0).call("TANH")),
    "cauchit": lambda f: f.engine.of(1.0).call("ATAN2", -f) / math.pi,
    "atanh": lambda f: f.call("TANH"),
}


def require_built_in(family: Family, *methods: str) -> None:
    for method in methods:
        if user_wrote(family, method):
            raise ValueError(
                f"{method}() of {family!r} is your own, and cannot be written in SQL. "
                'Use type="link".'
            )


def response(family: Family, f: Sql) -> Sql:
    """The response of a family that has one value in each row."""
    if isinstance(family, RCG):
        return f.engine.bound(
            [clip(f, -350.0, 350.0).call("EXP")], lambda x: _mean_share(family, x)
        )
    if not isinstance(family, Binomial):
        return INVERSE_LINKS[family.link](f)
    if family.is_adaboost:
        return expit(f if family.log_odds_per_unit == 1 else f * float(family.log_odds_per_unit))
    return clip(INVERSE_LINKS[family.link](f), EPSILON, 1 - EPSILON)


def _mean_share(family: RCG, odds: Sql) -> Sql:
    nodes, masses = family.nodes()
    factors = np.exp(np.clip(-nodes, -350, 350))
    return odds.engine.sum(m / (1.0 + x * odds) for x, m in zip(factors, masses, strict=True))


def probability(family: Family, predictors: Sequence[Sql], code: int) -> Sql:
    """That of one among several classes."""
    engine = predictors[0].engine
    if isinstance(family, PropOdds):
        return engine.bound(predictors, lambda f: _ordinal(family, f)[code])

    def softmax(*f: Sql) -> Sql:
        scores = [*f, engine.of(0.0)]
        return 1.0 / engine.sum(exp(score - scores[code]) for score in scores)

    return engine.bound(predictors, softmax)


def _ordinal(family: PropOdds, f: Sql) -> list[Sql]:
    below = [expit(threshold - f) for threshold in family.nuisance]
    return list(map(operator.sub, [*below, 1.0], [0.0, *below]))


def likeliest(family: Family, predictors: Sequence[Sql], levels: Sequence[Level]) -> Sql:
    """The class, as text, a number or a truth value. Of equally likely ones, the first."""
    engine = predictors[0].engine
    if isinstance(family, TwoClasses):
        # Under mboost's conventions, cloglog changes its class at 0, which is beyond even odds.
        is_at_even_odds = family.classify(np.nextafter([family.even_odds], np.inf))[0]
        threshold = family.even_odds if is_at_even_odds else 0.0
        return engine.case((predictors[0] > threshold, levels[1]), default=levels[0])

    def first_greatest(*f: Sql) -> Sql:
        scores = _ordinal(family, *f) if isinstance(family, PropOdds) else [*f, engine.of(0.0)]
        wins = (
            engine.all(score >= later for later in scores[k + 1 :])
            for k, score in enumerate(scores[:-1])
        )
        return engine.case(*zip(wins, levels, strict=False), default=levels[-1])

    return engine.bound(predictors, first_greatest)


def order_statistic(values: Sequence[Sql], rank: int) -> Sql:
    """The value at a position from 0, once they are sorted."""
    engine = values[0].engine

    def of(*f: Sql) -> Sql:
        def fits(x: Sql) -> Sql:
            below = engine.sum((other < x).cast("INTEGER") for other in f)
            return (below <= rank) & (engine.sum((y <= x).cast("INTEGER") for y in f) > rank)

        return engine.case(*((fits(x), x) for x in f[:-1]), default=f[-1])

    return engine.bound(values, of)
