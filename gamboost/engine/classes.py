"""Between the classes that have a predictor, and all classes, whose last has none."""

from gamboost.arrays import Array
from gamboost.jit.compile import inner, view


@inner
def complete(others: Array, last: Array) -> float:
    """Writes the last class's gradient, with which those of all classes sum to 0."""
    for i in range(last.size):
        last[i] = 0.0
    for k in range(others.size // last.size):
        own = view(others, k * last.size, (last.size,))
        for i in range(last.size):
            last[i] -= own[i]
    return 0.0


@inner
def subtract(others: Array, last: Array) -> float:
    """Takes the last class's values from those of each other one."""
    for k in range(others.size // last.size):
        own = view(others, k * last.size, (last.size,))
        for i in range(last.size):
            own[i] -= last[i]
    return 0.0
