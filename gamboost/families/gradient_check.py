"""Whether a user's `ngradient` agrees with their `loss`."""

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import warn
from gamboost.families.base import Loss

_STEP = 1e-6
_TOLERANCE = 1e-3


def check_gradient(loss: Loss, k: int) -> bool:
    """Is it sound? Any positive multiple of the negative derivative is, and only rescales nu."""
    rng, f = np.random.default_rng(0), loss.f[k]
    h = _STEP * (1 + np.abs(f).mean())
    loss = loss.moved(k, 10 * h, rng.normal(size=len(f)))  # off any kinks
    weighted = loss.ngradient(k) * np.resize(loss.w, len(f))
    directions = [np.sign(weighted), *rng.choice([-1.0, 1.0], (4, len(f)))]
    claimed = np.array([weighted @ direction for direction in directions])
    actual, doubt = np.array([_fall(loss, k, h, direction) for direction in directions]).T
    if claimed.any():
        multiple = max(actual[0], 0) / claimed[0]
        actual -= multiple * claimed
        doubt += doubt[0] * np.abs(claimed) / claimed[0]
        doubt += _TOLERANCE * multiple * np.linalg.norm(weighted)
    if wrong := (np.abs(actual) > doubt).any():
        warn(
            f"The gradient of {loss.family!r} contradicts its loss: ngradient(y, f) must be the "
            "negative derivative of loss(y, f) with respect to f. Check its sign and its formula."
        )
    return not wrong


def _fall(loss: Loss, k: int, h: float, direction: Array) -> tuple[float, float]:
    """How fast the risk falls, and how much of that bends, kinks and rounding could explain."""
    behind, ahead = (loss.moved(k, length, direction).risk for length in (-h, h))
    doubt = abs(behind - 2 * loss.risk + ahead) + 1e-13 * abs(loss.risk)
    return (behind - ahead) / (2 * h), doubt / h
