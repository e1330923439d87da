"""Compiled kernels on disk, valid for exactly one state of the whole package.

numba's own cache looks only at a kernel's file, although the kernels, constants and tuples of
other files are compiled into it. It also trusts what it reads.
"""

import hashlib
import pickle
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import CPUCodegen
from numba.core.compiler import CompileResult
from numba.core.cpu import CPUContext
from numba.core.serialize import dumps

from gamboost.version import __version__


@cache
def _sources() -> str:
    """With the version, since a frozen application has no source files."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return __version__ + hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


class KernelCache(FunctionCache):
    """A file per signature, and no index. zlib's checksum exposes a damaged or half-written one."""

    def __init__(self, function: object, is_inner: bool = False) -> None:
        super().__init__(function)
        self._is_inner = is_inner  # such code has no entry for Python
        _sources()  # now, since an upgrade may replace the files under a running process

    def load_overload(self, sig: object, target_context: CPUContext) -> CompileResult | None:
        target_context.refresh()
        with suppress(OSError, zlib.error):
            content = zlib.decompress(self._file(sig, target_context.codegen()).read_bytes())
            return self._impl.rebuild(target_context, pickle.loads(content))  # noqa: S301
        return None

    def save_overload(self, sig: object, data: CompileResult) -> None:
        if self._impl.check_cachable(data):
            with suppress(OSError):
                content = zlib.compress(dumps(self._impl.reduce(data)))
                self._file(sig, data.codegen).write_bytes(content)

    def _file(self, sig: object, codegen: CPUCodegen) -> Path:
        key = repr((_sources(), numba.__version__, sig, self._is_inner, codegen.magic_tuple()))
        name = f"{self._impl.filename_base}.{hashlib.sha256(key.encode()).hexdigest()[:20]}.nbz"
        return Path(self.cache_path, name)
