"""numba's options, set once for every kernel."""

import inspect
import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload
from platformdirs import user_cache_path

from spectile.code_digests import digest_of_files

Function = TypeVar("Function", bound=Callable[..., Any])

_FOLDER = Path(__file__).parent
_IMPORTS = re.compile(r"^from spectile\.kernels(?:\.(\w+) import| import ([\w, ]+))", re.MULTILINE)

OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without numba's runtime there is no atomic reference count on each array that a call passes.
LEAN_OPTIONS = OPTIONS | {"_nrt": False}
INLINE_OPTIONS = LEAN_OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once. numba reports only what it did not find on disk."""

    given = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__
        if module.startswith("spectile.") and not self.given:
            self.given = True
            logging.getLogger("spectile").warning(
                "Compiling kernels for their first use. It takes under a minute, and only once."
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())


@cache
def _source(module: str) -> str:
    return (_FOLDER / f"{module}.py").read_text("utf-8")


@cache
def _cache_name(module: str) -> str:
    """A digest of all the code that a module's kernels can call.

    numba would miss an edit in another file. The engine also calls whatever `implements` its steps.
    """
    waiting, reached = [module], {"compiler"}
    if module == "search":
        waiting += [p.stem for p in _FOLDER.glob("*.py") if "\n@implements(" in _source(p.stem)]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            for one, several in _IMPORTS.findall(_source(name)):
                waiting += [one] if one else [item.split()[0] for item in several.split(",")]
    return digest_of_files(_FOLDER / f"{name}.py" for name in reached)


def _compile(function: Function, options: dict[str, Any]) -> Function:
    # The folder is read when a function is decorated; other packages keep their own.
    chosen = numba.config.CACHE_DIR
    name = _cache_name(function.__module__.rpartition(".")[2])
    numba.config.CACHE_DIR = str(Path(chosen or user_cache_path("spectile"), name))
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    finally:
        numba.config.CACHE_DIR = chosen


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and keep it on disk."""
    return _compile(function, OPTIONS)


def lean_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, and is faster for it."""
    return _compile(function, LEAN_OPTIONS)


def subroutine(function: Function) -> Function:
    """A part of a lean kernel. Python cannot call it."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **LEAN_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A subroutine that is compiled into its callers."""
    return cast(Function, numba.njit(**INLINE_OPTIONS)(function))


def implements(step: Callable[..., Any], owner: type) -> Callable[[Function], Function]:
    """Make a function the body of `step` wherever its first argument is an `owner` tuple.

    A kernel is thus compiled once for each owner. It could take functions as arguments instead,
    but numba cannot keep such a kernel on disk.
    """

    def register(function: Function) -> Function:
        def choose(first: Any, *_: Any) -> Function | None:
            return function if first.instance_class is owner else None

        choose.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        overload(step, jit_options=INLINE_OPTIONS)(choose)
        return function

    return register
