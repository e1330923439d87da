"""All terms under one set of weights: the only stage that resampling repeats."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from gamboost.learners.basis import Basis
from gamboost.linalg.constraints import Solver
from gamboost.linalg.design import Design
from gamboost.linalg.native import Array, kernel
from gamboost.linalg.pack import Pack, Segments
from gamboost.linalg.penalties import apply
from gamboost.linalg.storage import Grid, Storage


class Candidates(ABC):
    """Term j owns the scores from `starts[j]` to `starts[j + 1]` (see `linalg.smoother`)."""

    weights: Array
    starts: Array
    shrinkage: Array
    factors: Sequence[Array] | Array
    lambdas: Array
    dfs: Array
    eligible: Array
    solvers: dict[int, Solver]  # of the constrained terms
    grids: dict[int, tuple[Grid, Array]]  # with their readers. A pack leaves them out.

    def __len__(self) -> int:
        return len(self.eligible)

    def span(self, term: int) -> slice:
        return slice(self.starts[term], self.starts[term + 1])

    def slopes(self) -> Array:
        """How fast the root of each term's gain can grow with the distance between gradients."""
        slopes = np.ones(len(self))
        slopes[list(self.solvers)] = [solver.slope for solver in self.solvers.values()]
        return slopes

    def coefficients(self, term: int, fit: Array) -> Array:
        return apply(self.factors[term], fit)

    def gain(self, term: int, scores: Array, fit: Array) -> float:
        """By how much a fit lowers the residual sum of squares."""
        return gain(scores, fit, self.shrinkage, self.starts[term])

    @abstractmethod
    def pack(self) -> Pack:
        """Hand the designs over. This works once, so that they are never held twice."""


class Smoothers(Candidates):
    """gamboost's terms."""

    def __init__(
        self, bases: Sequence[Basis], designs: Sequence[Design], weights: Array, trace: bool
    ) -> None:
        smoothers = []
        for basis, design in zip(bases, designs, strict=True):
            try:
                smoothers.append(basis.smoother(design.gram(weights), trace))
            except ValueError as error:
                raise ValueError(f"{basis.label}: {error}") from error
        self.weights, self._bases = weights, bases
        self.starts = np.cumsum([0, *(len(s.shrinkage) for s in smoothers)])
        self.shrinkage = np.concatenate([s.shrinkage for s in smoothers])
        self.factors = [s.factor for s in smoothers]
        self.lambdas = np.array([s.lambda_ for s in smoothers])
        self.dfs = np.array([s.df(trace) for s in smoothers])
        self.eligible = np.array([basis.kind != "inert" for basis in bases])
        self.storages: list[Storage] = [design.storage for design in designs]
        self.readers = [d.reader(f) for d, f in zip(designs, self.factors, strict=True)]
        self.grids = {
            term: (storage, self.readers[term])
            for term, storage in enumerate(self.storages)
            if isinstance(storage, Grid)
        }
        self.solvers = {}

    def constrain(self, totals: Mapping[int, Array], nu: float) -> None:
        self.solvers = {
            term: basis.constraint.solver(self.factors[term], totals.get(term), nu)
            for term, basis in enumerate(self._bases)
            if basis.constraint
        }

    def pack(self) -> Pack:
        segments, readers = [], []
        for reader in self.readers:
            storage = self.storages.pop(0)
            segments.append(Segments.empty() if isinstance(storage, Grid) else Segments.of(storage))
            readers.append(np.zeros((len(reader), 0)) if isinstance(storage, Grid) else reader)
        return Pack.of_terms(segments, readers)


class Columns(Candidates):
    """glmboost's terms: the rows of a transposed design, each less its entry of `means`."""

    def __init__(
        self, transposed: Array | sparse.csr_array, means: Array, inert: Array, weights: Array
    ) -> None:
        if isinstance(transposed, np.ndarray):
            squares = np.einsum("ij,ij,j->i", transposed, transposed, weights)
        else:
            squares = _centred_squares(transposed, means, weights)
        varies = (squares > 0) & ~inert
        self.weights, self.starts = weights, np.arange(len(means) + 1)
        self.shrinkage = self.dfs = varies.astype(float)
        self.factors = (varies / np.sqrt(np.where(varies, squares, 1)))[:, None]
        self.lambdas, self.eligible = np.zeros(len(means)), ~inert
        self.solvers, self.grids = {}, {}
        self._pack = Pack.of_columns(transposed, self.factors[:, 0].copy(), means)

    def pack(self) -> Pack:
        return self._pack


def _centred_squares(transposed: sparse.csr_array, means: Array, weights: Array) -> Array:
    """Stored entries and zeros are summed apart, which avoids cancellation."""
    owners = np.repeat(np.arange(len(means)), np.diff(transposed.indptr))
    own_weights = weights[transposed.indices]
    stored = np.bincount(owners, own_weights * (transposed.data - means[owners]) ** 2, len(means))
    zeros = weights.sum() - np.bincount(owners, own_weights, len(means))
    return stored + np.where(zeros > 1e-12 * weights.sum(), zeros, 0) * means**2


@kernel
def gain(scores: Array, fit: Array, shrinkage: Array, start: int) -> float:
    total = 0.0
    for k in range(fit.size):
        total += fit[k] * (2 * scores[k] - shrinkage[start + k] * fit[k])
    return 0.0 if total < 0 else total
