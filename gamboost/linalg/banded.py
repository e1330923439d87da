"""Penalised least squares without eigenvalues, where G = X'WX and the penalty K are banded.

With S = (G + λK)⁻¹G, log det(G + λK + εG) grows as ε tr S − ε² tr S²/2 + ε³ tr S³/3. So one
factorisation, carried out on power series in ε, gives the df and their slope in log λ.
"""

from collections.abc import Sequence

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import address, call, inner, kernel, view
from gamboost.jit.simd import alike, four, load, store, total
from gamboost.linalg.penalties import Penalty

_UNITS = np.eye(4)
_MOST_ROUNDS = 14
_LEAST_PIVOT = 1e-6  # relative to its diagonal entry. Below it, too many digits are lost.


class Systems:
    """Several systems of one size, for any weights. `width` counts the diagonals that they use.

    Each has some independent `blocks` with one penalty, whose Gram matrices lie below each other.
    """

    def __init__(
        self,
        penalties: Sequence[Penalty],
        dfs: Sequence[float],
        trace: bool,
        width: int,
        blocks: int,
    ) -> None:
        self._penalties = np.array([penalty.matrix for penalty in penalties], float, order="C")
        # The last is a first guess of λ, in units of tr G / tr K: for a curve, or a surface.
        power = 4 if width <= 8 else 2.5
        pairs = zip(penalties, dfs, strict=True)
        aims = [(blocks * x.nullity, df, (blocks * len(x) / df) ** power) for x, df in pairs]
        self._aims = np.array(aims, float)
        self._trace, self._width = trace, width
        self.solver = solve_narrow if width == 4 else solve

    def solved(self, grams: Array, guesses: Array) -> tuple[Array, Array]:
        """Each one's λ, NaN if ill-conditioned, and its work for `solver`. A guess may be 0."""
        (count, size, _) = grams.shape
        span = (self._width + 6) // 4 * 4
        works = np.zeros((count, 4 + 2 * size * span + size + -size % 4 + span))
        works[:, 0] = span
        lambdas = guesses.copy()
        series = np.empty((size, 4 * self._width))
        where = address(factorise, grams[0], grams[0], self._aims[0], True, 0.0, series, works[0])
        factorise_all(
            where, grams, self._penalties, self._aims, self._trace, lambdas, series, works
        )
        return lambdas, works


def bandwidth(matrix: Array) -> int:
    """How many diagonals of a symmetric matrix are in use, from the main one outwards."""
    reach = np.arange(len(matrix)) - (matrix != 0).argmax(axis=1)
    return int(reach[matrix.any(axis=1)].max(initial=0)) + 1


@kernel
def factorise_all(
    factorise: int, grams: Array, penalties: Array, aims: Array, trace: bool,
    lambdas: Array, series: Array, works: Array,
) -> None:  # fmt: skip
    for j in range(lambdas.size):
        lambdas[j] = call(
            factorise, (grams[j], penalties[j], aims[j], trace, lambdas[j], series, works[j])
        )


@inner
def factorise(
    gram: Array, penalty: Array, aim: Array, trace: bool, lambda_: float, series: Array, work: Array
) -> float:
    """Find λ by Newton's method on logarithms, or return NaN. Row j of `series` gets those at
    (j, j), (j, j + 1), …, and `work` the bands of G + λK = LDL' and of G: see `solve`."""
    size, width, span, last = len(gram), series.shape[1] // 4, int(work[0]), np.inf
    lower, bands = view(work, 4, (size, span)), view(work, 4 + size * span, (size, span))
    nullity, df, block = aim[0], aim[1], len(penalty)
    if not lambda_:
        data = prior = 0.0
        for j in range(size):
            data, prior = data + gram[j, j % block], prior + penalty[j % block, j % block]
        lambda_ = aim[2] * data / prior
    for _ in range(_MOST_ROUNDS):
        for j in range(size):
            k = j % block
            for d in range(min(width, block - k)):
                g = bands[j, j % 4 + d] = gram[j, k + d]
                store(series[j], 4 * d, four(g + lambda_ * penalty[k, k + d], g, 0.0, 0.0))
        s1 = s2 = s3 = 0.0  # the traces of S, S² and S³
        for j in range(size):
            k = j % block
            row, count = series[j], min(width, block - k)
            if not row[0] > _LEAST_PIVOT * (gram[j, k] + lambda_ * penalty[k, k]):
                return np.nan
            scale = lower[j, j % 4] = 1 / row[0]
            a, b, c = row[1] * scale, row[2] * scale, row[3] * scale
            s1, s2, s3 = s1 + a, s2 + a * a - 2 * b, s3 + a * a * a - 3 * a * b + 3 * c
            for d in range(1, count):
                m0 = lower[j, j % 4 + d] = (
                    row[4 * d] * scale
                )  # the series of the entry over the pivot
                m1 = row[4 * d + 1] * scale - a * m0
                m2 = row[4 * d + 2] * scale - a * m1 - b * m0
                m3 = row[4 * d + 3] * scale - a * m2 - b * m1 - c * m0
                later = series[j + d]
                for i in range(count - d):
                    x = view(row, 4 * (d + i), (4,))
                    low = alike(x[0]) * four(m0, m1, m2, m3) + alike(x[1]) * four(0.0, m0, m1, m2)
                    top = alike(x[2]) * four(0.0, 0.0, m0, m1) + alike(x[3]) * four(
                        0.0, 0.0, 0.0, m0
                    )
                    store(later, 4 * i, load(later, 4 * i) - low - top)
        excess = (s1 if trace else 2 * s1 - s2) - nullity
        slope = s1 - s2 if trace else 2 * (s1 - 2 * s2 + s3)
        if not (excess > 0 and slope > 1e-3):
            return np.nan
        if abs(excess + nullity - df) < 1e-11 * slope or abs(last) < 1e-5:  # its square is left
            return lambda_
        last = np.log(excess / (df - nullity)) * excess / slope
        lambda_ *= np.exp(max(-5.0, min(last, 5.0)))
    return np.nan


@inner
def solve(work: Array, b: Array, beta: Array) -> float:
    """Write β = (G + λK)⁻¹b. Returns β'Gβ.

    Row j of `lower` holds 1/Dⱼ and then column j of L, and that of `gram` G from its diagonal on.
    Both start at j % 4, so that every four that is read is one that was written whole.
    """
    size, span, form = b.size, int(work[0]), 0.0
    lower, gram = view(work, 4, (size, span)), view(work, 4 + size * span, (size, span))
    x = view(work, 4 + 2 * size * span, (size + span,))
    for j in range(size):
        x[j] = b[j]
    for j in range(size):
        own, first = x[j], j - j % 4
        beta[j] = own * lower[j, j % 4]
        for d in range(0, span, 4):
            store(x, first + d, load(x, first + d) - alike(own) * load(lower, j * span + d))
    for j in range(x.size):
        x[j] = 0.0
    for j in range(size - 1, -1, -1):
        known, shared, first = alike(0.0), alike(0.0), j - j % 4
        for d in range(span - 4, -1, -4):
            later = load(x, first + d)
            known = known + load(lower, j * span + d) * later
            shared = shared + load(gram, j * span + d) * later
        own = beta[j] = beta[j] - total(known)
        store(x, first, load(x, first) + alike(own) * load(_UNITS, 4 * (j % 4)))
        form += own * (gram[j, j % 4] * own + 2 * total(shared))
    return form


@inner
def solve_narrow(work: Array, b: Array, beta: Array) -> float:
    """As `solve` for four diagonals, a cubic spline's, whose recent values stay in registers."""
    x1 = x2 = x3 = form = 0.0
    for j in range(b.size):
        lower = view(work, 4 + 8 * j + j % 4, (4,))
        own = beta[j] = b[j] - x1
        x1, x2, x3 = x2 + lower[1] * own, x3 + lower[2] * own, lower[3] * own
    x1 = x2 = x3 = 0.0
    for j in range(b.size - 1, -1, -1):
        lower, gram = (
            view(work, 4 + 8 * j + j % 4, (4,)),
            view(work, 4 + 8 * (b.size + j) + j % 4, (4,)),
        )
        own = beta[j] = beta[j] * lower[0] - lower[3] * x3 - lower[2] * x2 - lower[1] * x1
        form += own * (gram[0] * own + 2 * (gram[1] * x1 + gram[2] * x2 + gram[3] * x3))
        x1, x2, x3 = own, x1, x2
    return form
