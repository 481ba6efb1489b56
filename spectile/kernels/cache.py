"""Compiled kernels on disk: one checksummed file for each, named after all that decides it.

numba's own cache keeps an index beside numbered files, without a lock, so two first runs can pair
a signature with another's code. Here no file refers to another, and a damaged one is only a miss.
"""

import hashlib
import os
import pickle
import re
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from platformdirs import user_cache_path

from spectile.code_digests import digest_of_files

_KERNELS = Path(__file__).parent
_IMPORTS = re.compile(r"^from spectile\.kernels(?:\.(\w+) import| import ([\w, ]+))", re.MULTILINE)
_CHECKSUM_BYTES = 32

# For each scorer, the files that implement the engine's steps for it.
IMPLEMENTATIONS: dict[type, set[Path]] = {}


class KernelCache(NullCache):  # type: ignore[misc]
    """Takes the place of numba's cache for one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self._file = function.__name__, source_of(function)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        for path in self._paths(signature, target_context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses of this process
            return
        payload = serialize.dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            draft = path.with_suffix(f".{uuid.uuid4().hex}.partial")
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
                return

    def _paths(self, signature: Any, codegen: Any) -> Iterator[Path]:
        """Where the kernel may lie; nowhere if some of its code is in no file."""
        files = {self._file}
        for argument in signature:
            files |= IMPLEMENTATIONS.get(getattr(argument, "instance_class", type), set())
        if not all(file.is_file() for file in files):
            return
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        options = numba.config.BOUNDSCHECK, numba.config.OPT
        code = sorted(map(code_digest, files))
        decisive = repr((tuple(signature), codegen.magic_tuple(), versions, options, code))
        digest = hashlib.sha256(decisive.encode()).hexdigest()[:32]
        for folder in folders():
            yield folder / f"{self._file.stem}.{self._name}.{digest}.kernel"


def source_of(function: Callable[..., Any]) -> Path:
    return Path(function.__code__.co_filename)


@cache
def code_digest(file: Path) -> str:
    """A digest of a file and of all the kernel modules that it can call."""
    waiting, reached = [file], set()
    while waiting:
        if (path := waiting.pop()) not in reached:
            reached.add(path)
            for one, several in _IMPORTS.findall(path.read_text("utf-8")):
                names = [one] if one else [item.split()[0] for item in several.split(",")]
                waiting += [_KERNELS / f"{name}.py" for name in names if name != "cache"]
    return digest_of_files(reached)


def folders() -> Iterator[Path]:
    """The usual folder and then, for a home that is read-only, a private temporary one."""
    yield Path(numba.config.CACHE_DIR or user_cache_path("spectile"), "kernels")
    if sys.platform == "win32":  # its temporary folder is the user's own
        yield Path(tempfile.gettempdir(), "spectile-kernels")
        return
    with suppress(OSError):
        private = Path(tempfile.gettempdir(), f"spectile-kernels-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        status = private.lstat()
        # Kernels are code, so a folder that someone else made or can write to is not used.
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield private
