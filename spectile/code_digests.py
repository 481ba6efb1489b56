"""Digests of code, so that nothing stored outlives the code that computed it."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PACKAGE = Path(__file__).parent
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PLAIN = (str, bytes, int, float, complex, bool, type(None))


def digest_of_files(paths: Iterable[Path]) -> str:
    """A digest of the files' text, whatever their line ends."""
    digest = hashlib.sha256()
    for path in sorted(paths, key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "spectile"


def digest_of_class(kind: type, with_data: bool = True) -> str:
    """A digest of a user's class, with the functions and values that its methods refer to.

    It reads compiled code, because a class made in a notebook has no source file. Installed
    libraries count by their version. Without `with_data`, values that can change are left out.
    """
    if is_ours(kind):
        return ""
    walk = _Walk(kind.__module__.partition(".")[0], with_data)
    return hashlib.sha256("\0".join(walk.parts(kind)).encode()).hexdigest()[:16]


class _Walk:
    def __init__(self, package: str, with_data: bool) -> None:
        self.package, self.with_data = package, with_data
        self.seen: set[int] = set()

    def parts(self, value: Any) -> Iterator[str]:
        if isinstance(value, _PLAIN):
            yield repr(value)
        elif isinstance(value, tuple):
            for item in value:
                yield from self.parts(item)
        elif isinstance(value, frozenset | set):
            yield from sorted(repr(item) for item in value if isinstance(item, _PLAIN))
        elif isinstance(value, CodeType):
            yield from self.parts((value.co_code, value.co_names, value.co_consts))
        elif id(value) not in self.seen:
            self.seen.add(id(value))
            yield from self._object(value)

    def _object(self, value: Any) -> Iterator[str]:
        if isinstance(value, property | cached_property):
            yield from self.parts(value.fget if isinstance(value, property) else value.func)
        elif isinstance(value, ModuleType):
            yield from self._module(value)
        elif isinstance(value, type):
            yield from self._class(value)
        elif hasattr(value, "__wrapped__"):  # such as a class method, or a numba kernel
            yield from self.parts(value.__wrapped__)
        elif hasattr(value, "__code__"):
            yield from self._function(value)
        elif not self.with_data:
            return
        elif isinstance(value, list | dict):
            yield from self.parts(tuple(value.items() if isinstance(value, dict) else value))
        elif hasattr(value, "tobytes"):
            yield hashlib.sha256(value.tobytes()).hexdigest()
        elif hasattr(value, "__dataclass_fields__"):
            yield from self.parts((type(value), tuple(vars(value).items())))

    def _library_version(self, module_name: str | None) -> str | None:
        """None for the user's own code."""
        top = (module_name or "").partition(".")[0]
        module = sys.modules.get(top)
        file = getattr(module, "__file__", None) or ""
        is_library = top in sys.stdlib_module_names or file.startswith(_INSTALLED)
        if top == "spectile" or (is_library and top != self.package):
            return f"{top} {getattr(module, '__version__', '')}"
        return None

    def _module(self, module: ModuleType) -> Iterator[str]:
        if version := self._library_version(module.__name__):
            yield version
            return
        for name, value in sorted(vars(module).items()):
            if not name.startswith("__"):
                yield from self.parts((name, value))

    def _class(self, kind: type) -> Iterator[str]:
        if version := self._library_version(kind.__module__):
            yield f"{version} {kind.__qualname__}"
            return
        yield from self.parts(kind.__bases__)
        for name, value in sorted(vars(kind).items()):
            is_bookkeeping = name.startswith("__") and name not in ("__post_init__", "__call__")
            if not is_bookkeeping and name != "_abc_impl":
                yield from self.parts((name, value))

    def _function(self, function: Any) -> Iterator[str]:
        if version := self._library_version(function.__module__):
            yield f"{version} {function.__qualname__}"
            return
        yield from self.parts((function.__code__, function.__defaults__, function.__kwdefaults__))
        yield from self.parts(tuple(cell.cell_contents for cell in function.__closure__ or ()))
        for name in _names_in(function.__code__):
            if name in function.__globals__:
                yield from self.parts(function.__globals__[name])


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
