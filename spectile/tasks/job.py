"""A unit of work that is worth seeing and retrying."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache, wraps
from threading import Lock
from typing import Any, ClassVar, TypeVar

from spectile.kernels.compiler import SOURCE_DIGEST
from spectile.storage.keys import Key, key_of_text
from spectile.storage.results import Arrays, Store
from spectile.version import __version__

# Raise this when a result changes for a reason outside the kernels and within one release.
ALGORITHM_VERSION = 1
CODE_VERSION = f"{__version__} {ALGORITHM_VERSION} {SOURCE_DIGEST}"

Loaded = TypeVar("Loaded")

_HANDLERS = Lock()


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """Its fields, the keys of its inputs and its settings, decide its result and so its key."""

    title: str = field(repr=False)  # for people; not part of the key

    kind: ClassVar[str]

    @cached_property
    def key(self) -> Key:
        return key_of_text(self.kind, f"{self!r} {CODE_VERSION}")

    @property
    def inputs(self) -> list[Key]:
        """Every key among the fields. The job waits for those that other jobs make."""
        return list(_keys_in(tuple(getattr(self, field.name) for field in fields(self))))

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


def _keys_in(value: Any) -> Iterator[Key]:
    if isinstance(value, Key):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _keys_in(item)


def kept_on_worker(size: int) -> Callable[[Callable[..., Loaded]], Callable[..., Loaded]]:
    """Like `lru_cache`, but of two threads that want one value, the second waits for the first."""

    def decorate(load: Callable[..., Loaded]) -> Callable[..., Loaded]:
        place_for = lru_cache(size)(lambda *_: (Lock(), Future[Loaded]()))

        @wraps(load)
        def kept(*arguments: Hashable) -> Loaded:
            lock, value = place_for(*arguments)
            with lock:
                if not value.done():
                    value.set_result(load(*arguments))
            return value.result()

        return kept

    return decorate
