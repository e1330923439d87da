"""The test that a refit does not depend on one variable."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.frame.frame import Frame
from gamboost.inference.refit.blocks import Block
from gamboost.inference.refit.refit import Refit

_MOST_ROWS = 3000  # on which a term is probed for the variables that it depends on
# A gentle curve and a wiggly one: the factor on the largest λ, and the share of the level.
_ALTERNATIVES = (3.0, 0.85), (0.03, 0.15)


class Wald:
    """Tests take a fixed λ, since the estimated one has looked at the response."""

    def __init__(self, refit: Refit) -> None:
        self._refit, self._columns = refit, refit.columns
        self._solution = refit.optimum.solution

    @cached_property
    def readers(self) -> dict[str, list[int]]:
        """For each variable, the positions of the blocks that read it."""
        found: dict[str, list[int]] = {}
        for j, block in enumerate(self._columns.blocks):
            for name in self._columns.structure.columns([block.term]):
                found.setdefault(name, []).append(j)
        return found

    def p_value(self, variable: str) -> float:
        if variable not in self.readers:
            return 1.0
        columns, solution, each = self._columns, self._solution, self.readers[variable]
        places = np.concatenate([np.r_[columns.spans[j]] for j in each])
        tested = scipy.linalg.block_diag(
            *(self._depending(columns.blocks[j], variable) for j in each)
        )
        if not len(tested):
            return 1.0
        loadings, precisions = self._refit.errors
        loadings, root = tested @ loadings[places], tested @ solution.root[places]
        sizes = np.linalg.norm(root, axis=1)[:, None]
        loadings, root, tested = loadings / sizes, root / sizes, tested / sizes

        def prior(weights: Array) -> Array:
            """The precision that some penalties leave on what is tested."""
            least = 1e-9 / np.square(solution.root[places]).sum(axis=1)
            return _inverse(tested / np.maximum(weights[places], least) @ tested.T)

        information, dispersion = _inverse(root @ root.T), self._refit.dispersion
        scores = information @ tested @ solution.unconstrained[places] / dispersion**0.5
        spread = information @ loadings / dispersion**0.5
        # The scores' variance under the hypothesis, in which the variable's own prior has no part.
        variance = spread @ spread.T - prior(solution.weights)
        squares = np.square(loadings).sum(axis=0)
        df = min((squares.sum() / max(squares @ precisions, 1e-300)) ** 2, 1e9)
        if not columns.penalty[places].any():
            return _p_value(scores, variance, np.zeros(variance.shape), df)
        model = self._refit.optimum.model
        each_p = (
            _p_value(scores, variance, prior(model.weights(factor * model.largest)), df) / share
            for factor, share in _ALTERNATIVES
        )
        return min(*each_p, 1.0)

    def _depending(self, block: Block, variable: str) -> Array:
        """Rows L with Lθ = 0 where the term ignores the variable, as a surface in z alone does."""
        structure, frame = self._columns.structure, self._refit.rows.problem.designs.frame
        others = structure.columns([block.term]) != [variable]
        if not others or frame is None or structure.on_grid or block.width == 1:
            return np.eye(block.width)[block.squares > 0]
        rng = np.random.default_rng(0)
        rows, elsewhere = rng.integers(len(frame), size=(2, _MOST_ROWS))
        some = {name: frame.column(name)[rows] for name in structure.columns([block.term])}
        changed = some | {variable: frame.column(variable)[elsewhere]}
        before, after = (
            replace(block, design=block.basis.design(Frame(x, frame.scope, _MOST_ROWS)))
            .on(np.arange(_MOST_ROWS)).reshape(-1, block.width)
            for x in (some, changed)
        )  # fmt: skip
        sizes = np.maximum(np.linalg.norm([before, after], axis=(0, 1)), 1e-6)
        _, values, vectors = np.linalg.svd((after - before) / sizes, full_matrices=False)
        # In this form each row is mostly one column, so that rough ones do not swamp smooth ones.
        found = vectors[values > 1e-7]
        pivots = scipy.linalg.qr(found, mode="r", pivoting=True)[1][: len(found)]
        return np.linalg.solve(found[:, pivots], found) * sizes


def _inverse(matrix: Array) -> Array:
    units = np.outer(*2 * [matrix.diagonal() ** -0.5])
    return units * np.linalg.pinv(matrix * units, 1e-14, hermitian=True)


def _p_value(scores: Array, variance: Array, penalty: Array, df: float) -> float:
    """Their square, weighted against rough directions, is a sum of scaled χ² variables.

    One χ² with the same first three moments stands for it. Without a penalty this is Wald's test.
    """
    units = np.maximum((variance + penalty).diagonal(), 1e-6)[:, None] ** -0.5
    values, vectors = np.linalg.eigh((variance + penalty) * units * units.T)
    whitening = units * vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
    weights = np.linalg.eigvalsh(whitening.T @ variance @ whitening).clip(0, 1)
    if not (weights > 1e-6).any():
        return 1.0
    first, second, third = (float(np.sum(weights**k)) for k in (1, 2, 3))
    scale, count = third / second, second**3 / third**2
    statistic = (np.square(scores @ whitening).sum() - first) / scale + count
    return float(scipy.special.fdtrc(count, df, max(statistic, 0) / count))
