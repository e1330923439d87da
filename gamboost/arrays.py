"""The names of array types in annotations, and how long arrays are taken in parts."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
DenseOrSparse: TypeAlias = Array | sparse.csr_array


def in_chunks(size: int, width: int, cells: int) -> list[Array]:
    """The positions of `size` rows of this width, about so many cells at a time."""
    return np.array_split(np.arange(size), min(-(-size * width // cells), size) or 1)
