"""Writing a file so that a failure leaves the older one."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """The file to write to. An error names the user's path, and not the temporary one."""
    try:
        with _opened(Path(path)) as file:
            yield file
    except OSError as error:
        if error.filename is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """A file is written beside its place and then moved, so that a failure leaves the older one."""
    if path.exists() and not path.is_file():  # a pipe or a device, in which one cannot seek
        with path.open("wb") as stream:
            yield (buffer := BytesIO())
            stream.write(buffer.getbuffer())
        return
    target = path.resolve()  # through a link, which stays
    temporary = target.with_name(f".gamboost-{uuid.uuid4().hex}")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())  # or a crash could leave the new name on an empty file
        os.replace(temporary, target)
    finally:
        with suppress(OSError):
            temporary.unlink()
