"""A model's file: a ZIP archive of model.json and NumPy arrays. Reading it runs no code."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.training_summary import TrainingSummary
from gamboost.families.base import Family
from gamboost.files.document import FORMAT, described, rebuilt
from gamboost.files.replacing import replacing
from gamboost.files.upgrades import UPGRADES
from gamboost.files.values import Joined, Refusal, Writer, decoded
from gamboost.fit.fit import Fit

_FAULTS = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, AttributeError, TypeError,
    ValueError, RuntimeError,
)  # fmt: skip


def write(path: str | os.PathLike[str], fit: Fit, summary: TrainingSummary) -> None:
    writer = Writer()
    content = json.dumps(writer.tree(described(fit, summary)))
    with replacing(path) as file, zipfile.ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr("model.json", content)
        for name, array in writer.arrays.items():
            with archive.open(f"arrays/{name}.npy", "w", force_zip64=True) as member:
                _save(member, array)


def _save(member: IO[bytes], array: Array | Joined) -> None:
    if not isinstance(array, Joined):
        return np.save(member, array, allow_pickle=False)
    header = {"descr": "<f8", "fortran_order": False, "shape": (sum(map(len, array.parts)),)}
    np.lib.format.write_array_header_1_0(member, header)
    member.writelines(part.astype("<f8").tobytes() for part in array.parts)


def read(
    path: str | os.PathLike[str], family: Family | None, objects: Mapping[str, object]
) -> tuple[Fit, TrainingSummary]:
    @cache
    def array(name: str) -> Array:
        with archive.open(f"arrays/{name}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    file = Path(path).open("rb")  # noqa: SIM115 (a missing file is not a damaged one)
    try:
        archive = zipfile.ZipFile(file if file.seekable() else BytesIO(file.read()))
        if archive.testzip():  # now, since arrays are read in pieces and sized by their headers
            raise zipfile.BadZipFile
        tree = json.loads(archive.read("model.json"))
        if tree["format"] > FORMAT:
            raise Refusal(
                f"{os.fspath(path)!r} has the newer format {tree['format']}, and this version "
                f"reads up to {FORMAT}. Upgrade gamboost."
            )
        for older in range(tree["format"], FORMAT):
            tree = UPGRADES[older](tree)
        return rebuilt(decoded(tree, array, objects), family)
    except Refusal:
        raise
    except _FAULTS as error:
        raise ValueError(f"{os.fspath(path)!r} is damaged, or is not a gamboost model.") from error
    finally:
        file.close()
