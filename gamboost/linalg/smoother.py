"""Penalised least squares for given weights: from df to λ, and the factorisation.

With G = X'WX, a smoother holds F such that FF' = (G + λK)⁻¹ and F'GF = diag(s). A gradient u
then enters only through its *scores* z = F'X'Wu. The fit is β = Fz, and any β = Fζ lowers the
residual sum of squares by 2ζ'z − Σsζ².
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gamboost.arrays import Array
from gamboost.jit.compile import kernel
from gamboost.linalg.blocks import LEAST_COLUMNS, block_of, independent_blocks, joined
from gamboost.linalg.penalties import Penalty, full

_NEGLIGIBLE = 1e-11  # an eigenvalue, on a scale of 1, that is rounding and not data
_LARGEST_LAMBDA = 1e15  # mboost's cap, met when df equals the nullity


class Smoother(NamedTuple):
    factor: Array  # F, or only its diagonal
    shrinkage: Array  # s
    lambda_: float

    def df(self, trace: bool = False) -> float:
        """trace(2S − S'S), or trace(S)."""
        s = self.shrinkage
        return float(s.sum() if trace else s @ (2 - s))


class Spectrum(NamedTuple):
    """V with V'(G + cK)V = I and V'GV = diag(g). The scale c only serves precision."""

    vectors: Array
    g: Array
    scale: float

    def smoother(self, lambda_: float) -> Smoother:
        if lambda_:
            inverse = 1 / (self.g + (1 - self.g) * (lambda_ / self.scale))
        else:  # the limit of ever smaller λ
            inverse = (self.g > _NEGLIGIBLE) / np.maximum(self.g, _NEGLIGIBLE)
        return Smoother(self.vectors * np.sqrt(inverse), self.g * inverse, lambda_)


def with_lambda(gram: Array, penalty: Penalty, lambda_: float) -> Smoother:
    if not lambda_ and not penalty.nullity and gram.ndim == 2:
        return _by_cholesky(gram) or least_squares(gram, penalty.matrix)
    scale = lambda_ if lambda_ and not penalty.nullity else _balanced_scale(gram, penalty.matrix)
    return _spectrum(gram, penalty, scale).smoother(lambda_)


def with_df(gram: Array, penalty: Penalty, df: float, trace: bool = False) -> Smoother:
    if df >= len(gram):
        return with_lambda(gram, penalty, 0.0)
    spectrum = balanced_spectrum(gram, penalty)
    if df >= np.count_nonzero(spectrum.g > _NEGLIGIBLE):
        plain = with_lambda(gram, penalty, 0.0)
        if df >= round(plain.df()):
            return plain
    free = penalty.nullity - (len(gram) - len(spectrum.g))
    if df < free:
        least = f"{free}, the dimension that the penalty leaves free"
        raise ValueError(f"df = {df:g} is below {least}. Raise df, or centre the term.")
    if df == free:
        return spectrum.smoother(max(_LARGEST_LAMBDA, 1e12 * spectrum.scale))
    ratio = solve_ratio(spectrum.g, float(df), trace)
    for _ in range(5):
        # Columns in very different units put λ far from any first guess of the scale.
        if penalty.nullity or 1e-5 < ratio < 1e5:
            break
        spectrum = _spectrum(gram, penalty, ratio * spectrum.scale)
        ratio = solve_ratio(spectrum.g, float(df), trace)
    return spectrum.smoother(ratio * spectrum.scale)


def completed(smoother: Smoother, gram: Array, penalty: Penalty, extra: Array | None) -> Smoother:
    """The same λ with an `extra` penalty, and with F spanning every direction.

    A constraint may need directions that the data leave open, which λ = 0 would drop.
    """
    complete = smoother.lambda_ or round(smoother.df()) == len(gram)
    if extra is None and complete:
        return smoother._replace(factor=full(smoother.factor))
    scale = _balanced_scale(gram, penalty.matrix)
    lambda_ = min(smoother.lambda_, 1e8 * scale) if complete else 1e-9 * scale
    total = lambda_ * full(penalty.matrix) + (0 if extra is None else extra)
    spectrum = _spectrum(gram, Penalty(total, 0), 1.0)
    return Smoother(spectrum.vectors, spectrum.g, smoother.lambda_)


def balanced_spectrum(gram: Array, penalty: Penalty) -> Spectrum:
    return _spectrum(gram, penalty, _balanced_scale(gram, penalty.matrix))


def _balanced_scale(gram: Array, penalty: Array) -> float:
    data, prior = (x if x.ndim == 1 else x.diagonal() for x in (gram, penalty))
    penalised = prior > 0
    total = data[penalised].sum()
    return float(total / prior.sum()) if total > 0 else 1.0


def _spectrum(gram: Array, penalty: Penalty, scale: float) -> Spectrum:
    if gram.ndim == penalty.matrix.ndim == 1:
        total = gram + scale * penalty.matrix
        total[total == 0] = 1
        return Spectrum(total**-0.5, gram / total, scale)
    vectors, g = _diagonalised(gram, scale * penalty.matrix)
    g = np.minimum(np.maximum(g, 0), 1)
    # Rounding must not penalise the free directions, however large λ is.
    g[len(gram) - penalty.nullity :] = 1
    return Spectrum(vectors, g, scale)


def _diagonalised(gram: Array, penalty: Array) -> tuple[Array, Array]:
    """V and g of `Spectrum`, with g ascending."""
    if len(blocks := independent_blocks(gram, penalty)) > 1:
        parts = [_diagonalised(block_of(gram, b), block_of(penalty, b)) for b in blocks]
        g = np.concatenate([part[1] for part in parts])
        order = np.argsort(g, kind="stable")
        return joined(blocks, [part[0] for part in parts]).take(order, axis=1), g[order]
    gram = full(gram)
    total = gram + full(penalty)
    root = np.array(total, order="F")  # which LAPACK turns into its Cholesky factor
    g, vectors, failed = lapack.dsygvd(gram, root, overwrite_b=True)
    if not failed and (root.diagonal() ** 2 > 1e-8 * total.diagonal()).all():
        return vectors, g
    whitening = _whitening(total)
    if not whitening.size:  # an unpenalised block without rows
        return whitening, np.zeros(0)
    g, rotation = np.linalg.eigh(whitening.T.dot(gram).dot(whitening))
    return whitening @ rotation, g


def _unit_diagonal(matrix: Array) -> tuple[Array, Array]:
    """The matrix in units that give it a diagonal of ones, and those units as a column."""
    diagonal = matrix.diagonal()
    units = np.where(diagonal > 0, diagonal, 1)[:, None] ** -0.5
    return matrix * units * units.T, units


def _whitening(matrix: Array) -> Array:
    """W with W'MW = I, leaving out the directions in which M vanishes."""
    scaled, units = _unit_diagonal(matrix)
    values, vectors = np.linalg.eigh(scaled)
    kept = values > 1e-13 * values[-1]
    return units * vectors[:, kept] / np.sqrt(values[kept])


def _by_cholesky(gram: Array) -> Smoother | None:
    """The smoother for λ = 0 of a few columns, unless one is nearly a sum of the others."""
    if len(gram) >= LEAST_COLUMNS:
        return None
    root, failed = lapack.dpotrf(gram)
    factor = np.ascontiguousarray(lapack.dtrtri(root)[0])
    if failed or not gram.diagonal() @ (factor**2).sum(axis=1) < 1e6:
        return None
    return Smoother(factor, np.ones(len(gram)), 0.0)


def least_squares(gram: Array, penalty: Array) -> Smoother:
    """The smoother for λ = 0 in any units. Of many solutions, that with the least penalty."""
    if len(blocks := independent_blocks(gram, penalty)) > 1:
        parts = [least_squares(block_of(gram, b), block_of(penalty, b)) for b in blocks]
        factor = joined(blocks, [part.factor for part in parts])
        return Smoother(factor, np.concatenate([part.shrinkage for part in parts]), 0.0)
    scaled, units = _unit_diagonal(gram)
    values, vectors = np.linalg.eigh(scaled)
    kept = values > _NEGLIGIBLE * values[-1]
    factor = units * vectors / np.sqrt(np.where(kept, values, np.inf))
    if not kept.all():
        open_ = units * vectors[:, ~kept]
        open_ /= np.linalg.norm(open_, axis=0)
        pull = open_.T @ full(penalty)
        factor -= open_ @ np.linalg.lstsq(pull @ open_, pull @ factor, rcond=None)[0]
    return Smoother(factor, kept.astype(float), 0.0)


@kernel
def gain(z: Array, zeta: Array, shrinkage: Array) -> float:
    total = 0.0
    for k in range(z.size):
        total += zeta[k] * (2 * z[k] - shrinkage[k] * zeta[k])
    return 0.0 if total < 0 else total


@kernel
def solve_ratio(g: Array, df: float, trace: bool) -> float:
    """The λ/c that gives `df`, by bisection of its logarithm."""
    low, high = -35.0, 35.0
    for _ in range(56):
        middle = (low + high) / 2
        ratio, attained = np.exp(middle), 0.0
        for i in range(g.size):
            s = g[i] / (g[i] + (1 - g[i]) * ratio)
            attained += s if trace else s * (2 - s)
        if attained > df:
            low = middle
        else:
            high = middle
    return np.exp((low + high) / 2)
