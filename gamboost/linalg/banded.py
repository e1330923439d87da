"""From df to λ without eigenvalues, where G = X'WX and the penalty K are banded.

With S = (G + λK)⁻¹G, log det(G + λK + εG) grows as ε tr S − ε² tr S²/2 + ε³ tr S³/3. So one
factorisation, carried out on power series in ε, gives the df and their slope in log λ.
"""

import math

import numpy as np

from gamboost.linalg.native import Array, kernel

_MOST_ROUNDS = 12
_LEAST_PIVOT = 1e-6  # relative to its diagonal entry. Below it, too many digits are lost.


def lambda_for(
    gram: Array, penalty: Array, nullity: int, df: float, trace: bool, guess: float
) -> float | None:
    """By Newton's method on logarithms. None if the band is wide, or the case is delicate."""
    size, width = len(gram), bandwidth(gram, penalty)
    if 3 * width > size or not nullity < df < size:
        return None
    band, shifted = np.empty((size, 4 * width)), np.zeros((4, 4 * width))
    for _ in range(_MOST_ROUNDS):
        s1, s2, s3 = traces(gram, penalty, guess, band, shifted)
        attained, slope = (s1, s1 - s2) if trace else (2 * s1 - s2, 2 * (s1 - 2 * s2 + s3))
        if not (attained > nullity and slope > 1e-3):
            return None
        step = math.log((attained - nullity) / (df - nullity)) * (attained - nullity) / slope
        guess *= math.exp(max(-5, min(step, 5)))
        if abs(step) < 1e-5:  # the next would be about its square
            return guess
    return None


@kernel
def bandwidth(gram: Array, penalty: Array) -> int:
    """How many diagonals are in use, from the main one outwards."""
    width = 1
    for i in range(len(gram)):
        for j in range(i + width, len(gram)):
            if gram[i, j] or penalty[i, j]:
                width = j - i + 1
    return width


@kernel
def traces(
    gram: Array, penalty: Array, lambda_: float, band: Array, shifted: Array
) -> tuple[float, float, float]:
    """tr S, tr S² and tr S³. Row j of `band` gets the series at (j, j), (j, j + 1), …"""
    size, width = len(gram), band.shape[1] // 4
    for j in range(size):
        for d in range(min(width, size - j)):
            band[j, 4 * d] = gram[j, j + d] + lambda_ * penalty[j, j + d]
            band[j, 4 * d + 1], band[j, 4 * d + 2], band[j, 4 * d + 3] = gram[j, j + d], 0.0, 0.0
    s1 = s2 = s3 = 0.0
    for j in range(size):
        row, count = band[j], min(width, size - j)
        if not row[0] > _LEAST_PIVOT * (gram[j, j] + lambda_ * penalty[j, j]):
            return np.nan, np.nan, np.nan
        scale = 1 / row[0]
        a, b, c = row[1] * scale, row[2] * scale, row[3] * scale
        s1, s2, s3 = s1 + a, s2 + a * a - 2 * b, s3 + a * a * a - 3 * a * b + 3 * c
        for power in range(4):  # the row times εᵖᵒʷᵉʳ
            for d in range(1, count):
                for k in range(power, 4):
                    shifted[power, 4 * d + k] = row[4 * d + k - power]
        for d in range(1, count):
            m0 = row[4 * d] * scale  # the series of the entry over the pivot
            m1 = row[4 * d + 1] * scale - a * m0
            m2 = row[4 * d + 2] * scale - a * m1 - b * m0
            m3 = row[4 * d + 3] * scale - a * m2 - b * m1 - c * m0
            later, start = band[j + d], np.uint64(4 * d)
            for i in range(np.uint64(4 * (count - d))):
                at = start + i
                lower = m0 * shifted[0, at] + m1 * shifted[1, at]
                later[i] -= lower + m2 * shifted[2, at] + m3 * shifted[3, at]
    return s1, s2, s3
