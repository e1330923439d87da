"""Many terms on a few rows, where a call of Python for each term would cost more than its work.

Nothing is decided here. A term that reads a value which is not plainly a finite number or a known
level is left to `NewData.design`, with all its rules and errors. Both add the same pieces.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.prepared_terms import ByIdentity, PreparedTerm, prepared
from gamboost.fit.fit import Structure
from gamboost.frame.expression import Call, Expression, Literal, Name, negation
from gamboost.frame.frame import Scope
from gamboost.frame.matrix import MatrixColumns
from gamboost.frame.plain import plain_codes, plain_numbers
from gamboost.frame.table import Table
from gamboost.learners.basis.encoders import BSplines, Indicators, Leaf
from gamboost.learners.basis.polynomials import Polynomials
from gamboost.learners.learner import Update
from gamboost.linalg.pieces import Piece, Pieces

_MOST_KEPT = 8  # sums for one structure, such as those of a model at several mstops
_SUMS = ByIdentity()
_Clipped = tuple[str, float, float]  # a column, and its bounds


class PlainSum:
    """The pieces of all terms that read only plain columns."""

    def __init__(self, structure: Structure, totals: Mapping[int, Update]) -> None:
        self.totals = list(totals.items())
        pieces: list[Piece] = []
        leaves: list[Leaf] = []
        owners: list[int] = []  # of each of the leaves
        self._starts, self._never = [0], []  # each term's first piece, and the terms without any
        for j, (term, total) in enumerate(self.totals):
            own = prepared(structure, term)
            if (form := own.polynomials(total)) and _reads_plainly(own, form, structure.scope):
                pieces += form.pieces
                leaves += form.inputs
                owners += [j] * len(form.inputs)
            else:
                self._never.append(j)
            self._starts.append(len(pieces))
        self._owners = np.array(owners, int)
        keys = [_key(leaf, structure.scope) for leaf in leaves]
        factors = {k: x for k, x in zip(keys, leaves, strict=True) if isinstance(x, Indicators)}
        numbers = [key for key in dict.fromkeys(keys) if key not in factors]
        rows = {key: row for row, key in enumerate([*numbers, *factors])}
        self._inputs = np.array([rows[key] for key in keys], int)
        self._pieces = Pieces(pieces, self._inputs.tolist(), structure.outputs)
        self._names = [name for name, _, _ in numbers]
        self._factors = [(key[0], leaf.known) for key, leaf in factors.items()]
        bounds = np.array([key[1:] for key in numbers]).reshape(-1, 2)
        self._bounds = bounds.T[:, :, None] if np.isfinite(bounds).any() else None

    def read(self, source: Table | MatrixColumns, size: int) -> tuple[Array, Sequence[int]]:
        """The inputs of the pieces, and the positions in `totals` of the terms that are left."""
        x = np.empty((len(self._names) + len(self._factors), size))
        numbers = x[: len(self._names)]
        numbers[:] = plain_numbers(source, self._names, size)
        if self._factors:
            x[len(numbers) :] = [plain_codes(source, *factor, size) for factor in self._factors]
        left = self._never
        if np.count_nonzero(is_plain := np.isfinite(x)) < x.size:
            are_odd = np.count_nonzero(is_plain, axis=1) < size
            left = sorted({*left, *self._owners[are_odd[self._inputs]].tolist()})
        if self._bounds is not None:
            np.minimum(np.maximum(numbers, self._bounds[0]), self._bounds[1], out=numbers)
        return x, left

    def add(self, x: Array, start: int, end: int, out: Array) -> bool:
        """Add the terms at some positions. Returns whether any of them may extrapolate."""
        return self._pieces.add(x, out, slice(self._starts[start], self._starts[end]))


def plain_sum(structure: Structure, totals: Mapping[int, Update]) -> PlainSum:
    """It holds its totals, so their identities stay theirs."""
    kept: dict[tuple[int, ...], PlainSum] = _SUMS.get(structure, lambda _: {})
    if (found := kept.get(key := (*totals, *map(id, totals.values())))) is None:
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        found = kept[key] = PlainSum(structure, totals)
    return found


def _reads_plainly(term: PreparedTerm, form: Polynomials, scope: Scope) -> bool:
    """Not so an indicator of missing values, whose pieces would never see those."""
    leaves = term.basis.encoder.leaves()
    return all(leaf in form.inputs and _is_plain(leaf, scope) for leaf in leaves)


def _is_plain(leaf: Leaf, scope: Scope) -> bool:
    if isinstance(leaf, BSplines) and leaf.spline.cyclic:
        return False
    if isinstance(leaf, Indicators) and not isinstance(leaf.variable, Name):
        return False
    if not (clipped := _clipped(leaf.variable, scope)):
        return False
    return not any(clipped[0] in other for other in (scope.clocks, scope.matrices, scope.objects))


def _key(leaf: Leaf, scope: Scope) -> tuple:
    """What is equal for leaves that read the same numbers or codes."""
    clipped = _clipped(leaf.variable, scope)
    assert clipped
    if isinstance(leaf, Indicators):
        return clipped[0], (tuple(map(type, leaf.levels)), leaf.levels)
    return clipped


def _clipped(variable: Expression, scope: Scope) -> _Clipped | None:
    """A column as it is, or within bounds as in the estimators' automatic terms. Else None."""
    match variable:
        case Name(name):
            return name, -np.inf, np.inf
        case Call("pmin", (Call("pmax", (Name(name), floor), ()), ceiling), ()):
            low, high = _number(floor), _number(ceiling)
            if low < high and scope.objects.keys().isdisjoint(["pmin", "pmax"]):
                return name, low, high
    return None


def _number(expression: Expression) -> float:
    if positive := negation(expression):
        return -_number(positive)
    value = expression.value if isinstance(expression, Literal) else None
    return value if isinstance(value, float) else np.nan
