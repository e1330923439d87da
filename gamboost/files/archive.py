"""A model's file: a ZIP archive of model.json and NumPy arrays. Reading it runs no code."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from gamboost.effects.support import Support
from gamboost.families.family import Family
from gamboost.files.codec import Encoder, decoded
from gamboost.fit.fit import Fit
from gamboost.learners.linear_columns import LinearColumns
from gamboost.linalg.native import Array

FORMAT = 1
_FAULTS = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, AttributeError, TypeError,
    ValueError, RuntimeError,
)  # fmt: skip


class _Refusal(ValueError):
    """The file is sound, but cannot be opened like this."""


def write(path: str | os.PathLike[str], fit: Fit, support: Support) -> None:
    encoder, path = Encoder(), Path(path)
    content = {"fit": encoder.tree(fit), "support": encoder.tree(support)}
    # Written beside its place and then moved, so that a failure leaves an older file intact.
    temporary = path.with_name(f".gamboost-{uuid.uuid4().hex}")
    try:
        with zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("model.json", json.dumps({"format": FORMAT} | content))
            for number, array in enumerate(encoder.arrays):
                with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def read(
    path: str | os.PathLike[str], family: Family | None, objects: Mapping[str, Any]
) -> tuple[Fit, Support]:
    def own(kind: str, name: str) -> Any:
        if kind == "own family" and type(family).__name__ == name:
            return family
        if kind == "own function" and callable(objects.get(name)):
            return objects[name]
        way = f"family={name}(...)" if kind == "own family" else f"objects={{{name!r}: ...}}"
        raise _Refusal(f"The model uses your {kind} {name!r}, which is code. Load it with {way}.")

    content = Path(path).read_bytes()
    try:
        archive = zipfile.ZipFile(BytesIO(content))
        tree = json.loads(archive.read("model.json"))
        if tree["format"] > FORMAT:
            raise _Refusal(
                f"{os.fspath(path)!r} has the newer format {tree['format']}, and this version "
                f"reads up to {FORMAT}. Upgrade gamboost."
            )

        @cache
        def array(number: int) -> Array:
            return np.asarray(
                np.load(BytesIO(archive.read(f"arrays/{number}.npy")), allow_pickle=False)
            )

        fit, support = decoded([tree["fit"], tree["support"]], array, own)
        _check(fit)
    except _Refusal:
        raise
    except _FAULTS as error:
        raise ValueError(f"{os.fspath(path)!r} is damaged, or is not a gamboost model.") from error
    return fit, support


def _check(fit: Fit) -> None:
    path, bases = fit.path, fit.structure.bases
    linear = isinstance(bases, LinearColumns)
    widths = np.ones(len(bases), int) if linear else np.array([basis.width for basis in bases])
    sizes = {len(path), len(path.lengths), len(path.risk) - 1, len(path.nuisance) - 2}
    if not (
        len(sizes) == 1
        and (path.selected >= 0).all()
        and np.array_equal(widths[path.selected], path.widths)
        and path.widths.sum() == len(path.values)
    ):
        raise ValueError("The path does not match the terms.")
