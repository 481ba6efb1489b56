"""Work on a thread, so that the page never freezes."""

import asyncio
import logging
from collections.abc import Callable
from contextvars import Context
from typing import Generic, TypeVar

from shiny import reactive

from spectile.errors import SpectileError

Product = TypeVar("Product")


def message_of(error: Exception) -> str:
    """What the command would print. The details of a fault go to the terminal."""
    if isinstance(error, SpectileError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "That needs more memory than this machine has. Try fewer spectra or hits."
    logging.getLogger("spectile").error("The app met a fault.", exc_info=error)
    return f"spectile met a fault ({type(error).__name__}). Its terminal has the details."


class Work(Generic[Product]):
    """One job at a time. Of those that wait, only the newest runs, and only it is shown.

    A job that fails sets `error` and leaves the last `result`, so a slip loses nothing.
    """

    def __init__(self, result: Product | None = None) -> None:
        self.result = reactive.Value[Product | None](result)
        self.error = reactive.Value("")
        self.busy = reactive.Value(False)
        self._newest: Callable[[], Product] | None = None
        self._runner: asyncio.Task[None] | None = None

    def start(self, job: Callable[[], Product]) -> None:
        """`job` must not read reactive values."""
        self.expect()
        self._newest = job
        self._runner = self._runner or asyncio.create_task(self._run(), context=Context())

    def expect(self) -> None:
        """Drop whatever is running, and be busy until a job that is still to come has ended."""
        self._newest = None
        self.error.set("")
        self.busy.set(True)

    def settle(self, result: Product | None = None) -> None:
        """Show this, and drop whatever is running."""
        self.fail("")
        self.result.set(result)

    def fail(self, message: str) -> None:
        self._newest = None
        self.error.set(message)
        self.busy.set(False)

    def sound_result(self) -> Product | None:
        """The result, unless a later job has failed."""
        return None if self.error() else self.result()

    async def _run(self) -> None:
        while job := self._newest:
            result, error = None, ""
            try:
                result = await asyncio.to_thread(job)
            except Exception as raised:
                error = message_of(raised)
            async with reactive.lock():
                if job is not self._newest:
                    continue
                if error:
                    self.fail(error)
                else:
                    self.settle(result)
                await reactive.flush()
        self._runner = None
