"""A few numbers per column, by which a saved model knows its training rows again.

They depend on how the columns are paired with each other, but not on the order of the rows.
"""

import zlib
from collections.abc import Iterator

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.training_summary import TrainingSummary
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Column, Factor, Matrix, label
from gamboost.frame.expression import title
from gamboost.frame.frame import Frame


def fingerprint(structure: Structure, frame: Frame, y: Array) -> dict[str, Array]:
    """Each column's mean, spread and pairing with y, and one number for the pairing of all."""
    moments = []
    mixture, marks = np.zeros((2, len(y)))
    for position, (_, x) in enumerate(_columns(structure, frame, y), 1):
        shifted = x - x[0]  # exact for a constant, and for large numbers that differ little
        mean, spread = shifted.mean(), shifted.std()
        z = (shifted - mean) / (spread or 1)
        if len(z) != len(y):  # a grid's margin, whose order is what pairs it with y
            moments.append((x[0] + mean, spread, np.mean(z * np.sin(np.arange(len(z))))))
            continue
        mixture += np.sin(position) * z
        if position <= y[0].size:
            marks = np.sin(1 + mixture)
        moments.append((x[0] + mean, spread, z @ marks / len(z)))
    return {"moments": np.array(moments), "pairing": np.array([np.sin(1 + mixture).mean()])}


def differences(saved: TrainingSummary, structure: Structure, frame: Frame, y: Array) -> list[str]:
    """The columns that differ by more than rounding."""
    if "sums" in saved.fingerprint:
        return _against_format_1(saved, structure, frame, y)
    old, new = saved.fingerprint, fingerprint(structure, frame, y)
    if old["moments"].shape != new["moments"].shape:
        return structure.all_columns
    mean, spread, _ = old["moments"].T
    rounding = 1e-8 * spread + 1e-14 * np.abs(mean)
    relative = np.divide(rounding, spread, np.zeros(len(mean)), where=spread > 0)
    wrong = np.abs(new["moments"] - old["moments"]) > np.c_[rounding, rounding, relative]
    if wrong.any():
        names = np.array([name for name, _ in _columns(structure, frame, y)])
        return list(dict.fromkeys(names[wrong.any(axis=1)].tolist()))
    unpaired = abs(new["pairing"] - old["pairing"]) > np.linalg.norm(relative)
    return structure.all_columns if unpaired else []


def _columns(structure: Structure, frame: Frame, y: Array) -> Iterator[tuple[str, Array]]:
    yield from ((title(structure.roles.response), x) for x in y.reshape(len(y), -1).T.astype(float))
    for name in structure.all_columns:
        values = _numbers(frame.column(name))
        yield from ((name, x) for x in values.reshape(len(values), -1).T)


def _numbers(column: Column) -> Array:
    if isinstance(column, Factor):
        # A fraction counts with all its digits, as it did in format 2.
        texts = (str(x) if isinstance(x, float) and x % 1 else label(x) for x in column.levels)
        marks = [zlib.crc32(text.encode()) for text in texts]
        return np.array([*marks, -1], float)[column.codes]
    values = column.values if isinstance(column, Matrix) else column
    if not (missing := np.isnan(values)).any():
        return values
    known = values[~missing]
    return np.where(missing, known.max() + (np.ptp(known) or 1) if known.size else 0, values)


def _against_format_1(
    saved: TrainingSummary, structure: Structure, frame: Frame, y: Array
) -> list[str]:
    """Those files hold only a weighted sum per column, and the order statistics of the rugs."""
    y = np.abs(y.reshape(len(y), -1))
    marks = y.mean(dtype=float) + y @ np.arange(1.0, y.shape[1] + 1)

    def differs(name: str, saved_sum: float) -> bool:
        values = _numbers(frame.column(name))
        rug = saved.rugs.get(name)
        sizes = np.abs(values) + values / 2
        total = np.sum(marks @ sizes if len(sizes) == len(y) else sizes)
        if not np.isclose(total, saved_sum, 1e-8, 0):
            return True
        if rug is None:
            return False
        ranks = np.linspace(0, len(values) - 1, len(rug)).round().astype(int)
        return not np.allclose(np.sort(values)[ranks], rug, 1e-14, 1e-8 * np.ptp(rug))

    pairs = zip(structure.all_columns, saved.fingerprint["sums"], strict=True)
    return [name for name, saved_sum in pairs if differs(name, saved_sum)]
