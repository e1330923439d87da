"""The names of array types in annotations."""

from typing import Any, TypeAlias

from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
DenseOrSparse: TypeAlias = Array | sparse.csr_array
