"""The residuals' correlation between the rows of one subject that lie some time apart."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.assessment.shuffles import SHUFFLES, envelope, standardised
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import random_design
from gamboost.families.responses import tied
from gamboost.frame.weights import PerRow
from gamboost.learners.brandom import RandomEffect
from gamboost.resampling.row_values import label_codes, read_times

_LAGS = 24  # a day of hours, or two years of months
_LEAST_PAIRS = 10
_PER_DAY = {"day": 1, "hour": 24, "minute": 1440, "second": 86_400}
_MANY_ROWS = 20_000
_FEWEST_SHUFFLES = 39  # whose extremes are the envelope


class Subjects(NamedTuple):
    codes: Array
    name: str = ""  # empty if all rows form one series
    are_fitted: bool = False  # whether the model has an effect for each
    slopes: tuple[Array, ...] = ()  # the variables in which each has a random slope


class Autocorrelation(NamedTuple):
    table: pd.DataFrame
    step: str  # the length of one lag
    subjects: str

    def lines(self) -> list[str]:
        table, within = self.table, f" within {self.subjects}" * bool(self.subjects)
        values = table["autocorrelation"]
        # Where shuffles change nothing, only rounding parts the value from its envelope.
        outside = (values > table["upper"] + 1e-9) | (values < table["lower"] - 1e-9)
        return [
            f"Autocorrelation{within}, in lags of {self.step}: "
            f"outside its envelope at {outside.sum()} of {len(table)} lags"
        ]


def autocorrelation(
    problem: Problem, values: Array, time: PerRow, groups: PerRow, rng: np.random.Generator
) -> Autocorrelation:
    """`values` belong to the rows that have weight."""
    times, in_days = read_times(problem.sample, problem.structure, time)
    times = tied(times[problem.weights > 0], 1e-14)
    subjects = _subjects(problem, times, groups)
    if not len(gaps := _gaps(times, subjects.codes)):
        whose = "each group's rows" if subjects.name else "all rows"
        raise ValueError(f"The time is the same in {whose}, so there are no lags.")
    # The mean of the usual gaps, since months differ in length and a series may have holes.
    usual = np.quantile(gaps, 0.5, method="lower")
    step = float(gaps[np.abs(gaps - usual) < usual / 2].mean())
    table = _by_lag(values, times - times.min(), subjects, step, rng)
    return Autocorrelation(table, _in_words(step, in_days), subjects.name)


def _in_words(step: float, in_days: bool) -> str:
    if not in_days:
        return f"{step:.4g}"
    unit = next((name for name, count in _PER_DAY.items() if step * count > 0.999), "second")
    return f"{step * _PER_DAY[unit]:.4g} {unit}(s)"


def _subjects(problem: Problem, times: Array, groups: PerRow) -> Subjects:
    """The `groups`, or else the finest levels of a random effect that span several times."""
    structure, used = problem.structure, problem.weights > 0
    random = random_design(problem).groupings if structure.random_terms else []
    if (codes := label_codes(problem.sample, structure, groups, "groups")) is not None:
        codes, name = codes[used], groups if isinstance(groups, str) else "groups"
    elif lasting := [own for own in random if len(_gaps(times, own.codes[used]))]:
        finest = max(lasting, key=lambda own: _count(own.codes[used]))
        basis = structure.terms[finest.term]
        assert isinstance(basis, RandomEffect)
        codes, name = finest.codes[used], basis.factor
    else:
        return Subjects(np.zeros(len(times), int))
    fitted = [own for own in random if _are_same_groups(codes, own.codes[used])]
    slopes = tuple(x for own in fitted for x in own.x[0, used].T if np.ptp(x))
    is_covariate = isinstance(groups, str) and groups in structure.all_columns
    return Subjects(codes, name, bool(fitted) or is_covariate, slopes)


def _are_same_groups(first: Array, second: Array) -> bool:
    return _count(first + 1j * second) == _count(first) == _count(second)


def _count(codes: Array) -> int:
    return len(np.unique(codes))


def _gaps(times: Array, subjects: Array) -> Array:
    """Between the successive times of a subject."""
    steps = np.diff(np.unique(subjects + 1j * times))  # sorted by subject, and then by time
    return steps.imag[steps.real == 0]


def _detrending(codes: Array, slopes: Sequence[Array]) -> Callable[[Array], Array]:
    """The function that takes each subject's own line out of some values, if there are slopes.

    Random slopes leave a pattern in the lags. Shuffles have the same, if both lose the whole line.
    """
    units: list[Array] = []  # orthonormal within each subject

    def detrended(values: Array) -> Array:
        for unit in units:
            values = values - unit * np.bincount(codes, unit * values)[codes]
        return values

    for column in [np.ones(len(codes)), *slopes] if slopes else []:
        rest = detrended(column)
        squares, before = (np.bincount(codes, x**2)[codes] for x in (rest, column))
        units.append(rest / np.sqrt(np.where(squares > 1e-20 * before, squares, np.inf)))
    return detrended


def _by_lag(
    values: Array, times: Array, subjects: Subjects, step: float, rng: np.random.Generator
) -> pd.DataFrame:
    """A pair has the nearest whole lag, but 0 only if its times are the same."""
    order = np.lexsort((times, subjects.codes))
    times, codes = times[order], subjects.codes[order]
    detrended = _detrending(codes, [x[order] for x in subjects.slopes])
    if (rest := detrended(values[order])).std() < 1e-9 * values.std():
        raise ValueError(f"The random effects of {subjects.name} leave no residuals to pair.")
    z, ones = standardised(rest), np.ones(len(rest))
    # A row's later partners at each lag form a run, so running sums serve any number of pairs.
    keys, reaches = codes + 1j * times, np.append(0, np.arange(1.5, _LAGS + 1)) * step
    ends = [np.arange(1, len(z) + 1), *(keys.searchsorted(keys + 1j * x, "right") for x in reaches)]

    def products(first: Array, second: Array) -> Array:
        sums = np.append(0, second.cumsum())
        return np.diff([first @ sums[end] for end in ends])

    def correlations(x: Array) -> Array:
        """By the pairs' own sums of squares, so that they lie between −1 and 1."""
        squares = products(x**2, ones) * products(ones, x**2)
        return products(x, x) / np.sqrt(np.where(squares > 0, squares, np.nan))

    def shuffled() -> Array:
        # An effect for each subject leaves its residuals negatively correlated, in any order.
        if subjects.are_fitted:
            return detrended(z[np.argsort(codes + rng.random(len(z)) / 2)])
        return rng.permutation(z)

    pairs = np.diff([end.sum() for end in ends])
    count = SHUFFLES if len(z) <= _MANY_ROWS else _FEWEST_SHUFFLES
    lower, upper = envelope([correlations(shuffled()) for _ in range(count)])
    distances = (products(ones, times) - products(times, ones)) / np.maximum(pairs, 1)
    distances[0] = 0  # without the sums' rounding
    table = pd.DataFrame({"distance": distances, "pairs": pairs}).rename_axis("lag")
    table = table.assign(autocorrelation=correlations(z), lower=lower, upper=upper)
    return table[pairs >= min(_LEAST_PAIRS, pairs.max())]
