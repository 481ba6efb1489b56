"""Compile a subroutine only as far as its callers need it.

numba optimises every function and makes machine code of it, and then does both again inside each
caller. Python never calls a subroutine, so all of that can wait for the kernel at the top, which
about halves the wait of a first run.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _NoEngine:
    """The code generator, but for the one call that needs machine code."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    @property
    def codegen(self) -> _NoEngine:
        return _NoEngine(self._codegen)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class PartCompiler(Compiler):  # type: ignore[misc]
    """A `pipeline_class` for functions that only other compiled functions call."""

    def __init__(self, typing: Any, target: Any, _library: Any, *others: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "subroutine"), *others)
