"""numba's options, set once for every kernel."""

import gc
import inspect
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload

from spectile.kernels.cache import IMPLEMENTATIONS, KernelCache, source_of
from spectile.kernels.parts import PartCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without numba's runtime there is no atomic reference count on each array that a call passes.
LEAN_OPTIONS = OPTIONS | {"_nrt": False}
PART_OPTIONS = LEAN_OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": PartCompiler}
INLINE_OPTIONS = PART_OPTIONS | {"forceinline": True}

KERNELS: dict[str, Any] = {}  # all that Python can call, by full name


class _Compiling(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, and pauses garbage collection, which would take a tenth of it.

    numba reports only what it did not find on disk, and compiles on one thread at a time.
    """

    explained = False
    paused_for: Any = None

    def on_start(self, compiling: Any) -> None:
        dispatcher = compiling.data["dispatcher"]
        if not dispatcher.py_func.__module__.startswith("spectile."):
            return
        if gc.isenabled():
            self.paused_for = dispatcher
            gc.disable()
        if not self.explained:
            self.explained = True
            logging.getLogger("spectile").warning(
                "Compiling kernels for their first use. It takes some seconds, and only once."
            )

    def on_end(self, compiling: Any) -> None:
        if compiling.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _Compiling())


def _compile(function: Function, options: dict[str, Any]) -> Function:
    dispatcher = numba.njit(**options)(function)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = KernelCache(function)
        KERNELS[f"{function.__module__}.{function.__name__}"] = dispatcher
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and keep it on disk."""
    return _compile(function, OPTIONS)


def lean_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, and is faster for it."""
    return _compile(function, LEAN_OPTIONS)


def subroutine(function: Function) -> Function:
    """A part of a lean kernel. Python cannot call it."""
    return cast(Function, numba.njit(**PART_OPTIONS)(function))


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
        IMPLEMENTATIONS.setdefault(owner, set()).add(source_of(function))
        overload(step, jit_options=INLINE_OPTIONS)(choose)
        return function

    return register
