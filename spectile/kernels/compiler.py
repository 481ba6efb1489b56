"""numba's options, set once for every kernel."""

import inspect
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload

from spectile.kernels.cache import IMPLEMENTATIONS, KernelCache, source_of

Function = TypeVar("Function", bound=Callable[..., Any])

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


def _compile(function: Function, options: dict[str, Any]) -> Function:
    dispatcher = numba.njit(**options)(function)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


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
        IMPLEMENTATIONS.setdefault(owner, set()).add(source_of(function))
        overload(step, jit_options=INLINE_OPTIONS)(choose)
        return function

    return register
