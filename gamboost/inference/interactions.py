"""`interactions`: the pairs of variables that would add most to a model.

Each pair's rows are summed in a table of bins, which gives the score test of that table against
its two margins. The test's tail probability is comparable between tables of any size.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.families.base import has_information
from gamboost.families.likelihood import expected, scores
from gamboost.families.loss import Loss
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Column, Factor, as_factor, is_missing
from gamboost.frame.frame import Frame
from gamboost.jit.compile import kernel
from gamboost.learners.bstick import bstick
from gamboost.learners.term import Term
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Look
from gamboost.results import Ax, Figure, Tabled

_BINS = 8  # of a number. They are also joined to 4 and 2, which see a smooth interaction sooner.
_LEVEL_BINS = 16  # the rarer ones share a bin
_BATCH = 1024
MOST_VARIABLES = 500
_MOST_LEVELS = 500  # of a factor in a pair
_MOST_COLUMNS = 1000  # that knots may bring a pair's term to


class Screen:
    """Some columns in bins. Missing values have their own."""

    def __init__(self, columns: Sequence[Column], weights: Array) -> None:
        codes, joins = zip(*(_binned(column, weights) for column in columns), strict=True)
        self._codes, self._size = np.array(codes, np.uint8), max(x.shape[1] for x in joins)
        padded = [np.pad(x, [(0, 0), (0, self._size - x.shape[1])]) for x in joins]
        self._joins = np.eye(self._size)[np.swapaxes(padded, 0, 1)]  # resolutions × columns × bins²
        self.pairs = np.array(list(combinations(range(len(columns)), 2))).reshape(-1, 2)

    @np.errstate(all="ignore")
    def statistics(self, u: Array, h: Array) -> Array:
        """For each pair, the χ² on one df that would be as surprising.

        `u` and `h` are the weighted scores and their variances, with a row for each class.
        """
        batches = np.array_split(self.pairs, -(-len(self.pairs) // _BATCH))
        return np.concatenate([self._of_batch(pairs, u, h) for pairs in batches])

    def _of_batch(self, pairs: Array, u: Array, h: Array) -> Array:
        squares, dfs = np.zeros((2, len(self._joins), len(pairs)))
        for own in np.stack([u, h], axis=-1):
            tables = np.zeros((len(pairs), self._size, self._size, 2))
            _add_up(self._codes, pairs, own, tables)
            tables = np.ascontiguousarray(np.moveaxis(tables, -1, 0))
            for k, join in enumerate(self._joins):
                found = _interaction(
                    *(join[pairs[:, 0]].swapaxes(1, 2) @ tables @ join[pairs[:, 1]])
                )
                squares[k], dfs[k] = squares[k] + found[0], dfs[k] + found[1]
        # The best resolution counts, less an allowance for having tried several.
        tries = np.maximum((np.diff(dfs, axis=0, prepend=0) != 0).sum(axis=0), 1)
        least = _log_tail(squares, dfs).min(axis=0)
        chance = np.where(
            least < -30, least + np.log(tries), np.log(-np.expm1(tries * np.log1p(-np.exp(least))))
        )
        return scipy.special.ndtri_exp(chance - np.log(2)) ** 2


def standardised(loss: Loss, layers: slice) -> tuple[Array, Array, float]:
    """The weighted scores, their variances, and the fall in risk that a χ² of 1 stands for."""
    family, u = loss.family, scores(loss)[layers]
    h = expected(loss)[layers] if has_information(family) else loss.w * np.ones(u.shape)
    dispersion = float((u**2 / np.where(loss.w > 0, loss.w, 1)).sum() / h.sum()) or 1.0
    return u, h * dispersion, dispersion / (1 + family.is_likelihood)


def _binned(column: Column, weights: Array) -> tuple[Array, Array]:
    """Each row's bin, and for each resolution what each bin becomes."""
    known = ~is_missing(column)
    values = column.codes if isinstance(column, Factor) else np.asarray(column)
    _, places = np.unique(values[known], return_inverse=True)
    shares = np.bincount(places, weights[known]) / (weights[known].sum() or 1)
    if isinstance(column, Factor) and not column.ordered:
        ranks = np.argsort(np.argsort(-shares, kind="stable"))
        bins, widths = np.minimum(ranks, _LEVEL_BINS - 1), [1, 1, 1]
    else:
        shares = np.minimum(shares, 1 / _BINS) + 1e-300  # a heap of ties leaves room for the rest
        bins, widths = (
            np.minimum((shares.cumsum() - shares / 2) / shares.sum() * _BINS + 1e-9, _BINS - 1),
            [4, 2, 1],
        )
    used, bins = np.unique(bins.astype(int), return_inverse=True)
    codes = np.full(len(values), len(used))
    codes[known] = bins[places]
    joins = [np.unique(np.append(used, 99) // width, return_inverse=True)[1] for width in widths]
    return codes, np.array(joins)[:, : len(used) + (not known.all())]


def _interaction(u: Array, h: Array) -> tuple[Array, Array]:
    """What a value for each cell gains over one for each row and each column, and its df."""
    tiny = 1e-10 * h.sum(axis=(1, 2))[:, None] + 1e-300
    across, down = h.sum(axis=2), h.sum(axis=1)
    shares = h / (across + tiny)[:, :, None]
    sums = u.sum(axis=2)
    left = u.sum(axis=1) - np.einsum("pij,pi->pj", shares, sums)
    system = (down + tiny)[:, None] * np.eye(h.shape[2]) - shares.swapaxes(1, 2) @ h
    margins = (sums**2 / (across + tiny)).sum(axis=1)
    margins += (left * np.linalg.solve(system, left[..., None])[..., 0]).sum(axis=1)
    cells = (u**2 / (h + tiny[..., None])).sum(axis=(1, 2))
    df = (h > 0).sum(axis=(1, 2)) - (across > 0).sum(axis=1) - (down > 0).sum(axis=1) + 1
    return np.maximum(cells - margins, 0) * (df > 0), np.maximum(df, 0)


def _log_tail(squares: Array, dfs: Array) -> Array:
    """Of χ². Where the probability underflows, the first term of its series is near enough."""
    tail, k, x = scipy.special.chdtrc(np.maximum(dfs, 1), squares), dfs / 2, squares / 2
    far = (k - 1) * np.log(x) - x - scipy.special.gammaln(k) - np.log1p((1 - k) / x)
    return np.where(tail > 1e-300, np.log(tail), far)


@kernel
def _add_up(codes: Array, pairs: Array, values: Array, tables: Array) -> None:
    for p in range(len(pairs)):
        first, second, table = codes[pairs[p, 0]], codes[pairs[p, 1]], tables[p]
        for i in range(len(values)):
            table[first[i], second[i], 0] += values[i, 0]
            table[first[i], second[i], 1] += values[i, 1]


class Interactions(Tabled):
    """From `interactions`: `first`, `second`, their `gain`, and a `term` to pass to `update`."""

    _screened: int

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """The pairs, by their gain."""
        look = Look.of(labels, None, style)
        names = self._table["first"].map(look.text) + " × " + self._table["second"].map(look.text)
        return charts.bars(self._table["gain"].set_axis(names), "gain", ax, look)

    def _lines(self) -> list[str]:
        return [f"The best {len(self._table)} of {self._screened} pairs"]


def interactions(fit: Fit, problem: Problem, parameter: int, top: int) -> Interactions:
    """The `top` pairs of variables, by their gain on one parameter's gradient."""
    frame = problem.sample.frame
    if fit.structure.on_grid:
        raise ValueError("The variables of a grid (%O%) have no rows in common to screen.")
    names = screenable(frame, fit.structure.all_columns)
    if not 2 <= len(names) <= MOST_VARIABLES:
        found = f"and the model has {len(names)}"
        raise ValueError(f"Screening takes 2 to {MOST_VARIABLES} variables that vary, {found}.")
    screen = Screen([frame.column(name) for name in names], problem.weights)
    layers = slice(None) if fit.structure.classes else slice(parameter, parameter + 1)
    u, h, unit = standardised(problem.loss(fit.path.end, plain=True), layers)
    gains = screen.statistics(u, h) * unit / problem.weights.sum()
    best = np.argsort(-gains, kind="stable")[:top]
    pairs = [(names[a], names[b]) for a, b in screen.pairs[best]]
    table = pd.DataFrame(pairs, columns=["first", "second"])
    terms = [str(pair_term(frame, *pair)) for pair in pairs]
    return Interactions(table.assign(gain=gains[best], term=terms), len(gains))


def screenable(frame: Frame, names: Sequence[str]) -> list[str]:
    """The columns that vary, except matrices and factors too large for a pair's term."""
    columns = {name: frame.column(name) for name in names if name not in frame.scope.matrices}
    counts = {name: len(as_factor(x, name).observed().levels) for name, x in columns.items()}
    return [
        name
        for name, count in counts.items()
        if count > 1 and not (isinstance(columns[name], Factor) and count > _MOST_LEVELS)
    ]


def pair_term(frame: Frame, first: str, second: str) -> Term:
    """The `bstick` term of two columns. Beside one of few values, a number gets more knots."""
    columns = [frame.column(name) for name in (first, second)]
    factors = [as_factor(column, "").observed() for column in columns]
    counts = [len(factor.levels) for factor in factors]
    cells = len(np.unique(factors[0].codes * (counts[1] + 1) + factors[1].codes))
    df = min(12, round(0.7 * cells))
    levels = [n for n, x in zip(counts, columns, strict=True) if isinstance(x, Factor)]
    if len(levels) == 2:
        return bstick(first, second, df=df)
    affordable = max(_MOST_COLUMNS // max(levels, default=1) - 2, 0)
    return bstick(first, second, knots=min(22 if min(counts) <= 5 else 8, affordable), df=df)
