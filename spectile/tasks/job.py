"""A unit of work that is worth seeing and retrying."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property, lru_cache, wraps
from threading import Lock
from typing import Any, ClassVar, TypeVar

from spectile.code_digests import PACKAGE, digest_of_class, digest_of_files
from spectile.parameters import Settings
from spectile.storage.keys import Key, key_of_text
from spectile.storage.results import Arrays, Store
from spectile.version import __version__

# These show or arrange results, and compute none.
_NOT_RUN_BY_JOBS = {"api", "app", "cli", "flows", "plans", "reports", "results", "runtime"}
CODE_VERSION = f"{__version__} " + digest_of_files(
    path
    for path in PACKAGE.rglob("*.py")
    if path.relative_to(PACKAGE).parts[0] not in _NOT_RUN_BY_JOBS
)

Loaded = TypeVar("Loaded")

_HANDLERS = Lock()
_KEPT: list[Any] = []


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """Its fields, the keys of its inputs and its settings, decide its result and so its key."""

    title: str = field(repr=False)  # for people; not part of the key

    kind: ClassVar[str]

    @cached_property
    def key(self) -> Key:
        return key_of_text(self.kind, f"{self!r} {CODE_VERSION} {self.users_code()}")

    @property
    def inputs(self) -> list[Key]:
        """Every key among the fields. The job waits for those that other jobs make."""
        return [part for part in _parts_of(self) if isinstance(part, Key)]

    def users_code(self, with_data: bool = True) -> str:
        """Digests of the classes among the fields that are not spectile's own."""
        kinds = {type(part) for part in _parts_of(self) if isinstance(part, Settings)}
        return "".join(sorted(digest_of_class(kind, with_data) for kind in kinds))

    def load_libraries(self) -> None:  # noqa: B027 (most jobs need none)
        """Import any library with a thread pool of its own, so that it can be held to one core."""

    @abstractmethod
    def compute(self, store: Store) -> Arrays:
        """Runs on a Dask worker, outside Prefect. What it logs to `spectile` shows in the UI."""


@dataclass(frozen=True)
class Effort:
    worker: str
    cpu_seconds: float


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("spectile")
    logger.setLevel(logging.INFO)
    with _HANDLERS:
        logger.addHandler(handler)
    try:
        yield
    finally:
        # A new list, since other threads may be going through the old one.
        with _HANDLERS:
            logger.handlers = [other for other in logger.handlers if other is not handler]


def _parts_of(value: Any) -> Iterator[Any]:
    """A value, and all that its tuples and dataclasses hold."""
    yield value
    if isinstance(value, tuple):
        for item in value:
            yield from _parts_of(item)
    elif is_dataclass(value) and not isinstance(value, Settings):
        for own in fields(value):
            yield from _parts_of(getattr(value, own.name))


def forget_kept() -> None:
    """Free what `kept_on_worker` holds."""
    for places in _KEPT:
        places.cache_clear()


def kept_on_worker(size: int) -> Callable[[Callable[..., Loaded]], Callable[..., Loaded]]:
    """Like `lru_cache`, but of two threads that want one value, the second waits for the first."""

    def decorate(load: Callable[..., Loaded]) -> Callable[..., Loaded]:
        place_for = lru_cache(size)(lambda *_: (Lock(), Future[Loaded]()))
        _KEPT.append(place_for)

        @wraps(load)
        def kept(*arguments: Hashable) -> Loaded:
            lock, value = place_for(*arguments)
            with lock:
                if not value.done():
                    value.set_result(load(*arguments))
            return value.result()

        return kept

    return decorate
