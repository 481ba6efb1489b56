"""Work on a thread, so that the page never freezes."""

import asyncio
import logging
from collections.abc import Callable
from contextvars import Context
from typing import Generic, TypeVar

from shiny import reactive

from spectile.errors import SpectileError

Result = TypeVar("Result")


def message_of(error: Exception) -> str:
    """What the command would print. The details of a fault go to the terminal."""
    if isinstance(error, SpectileError | OSError):
        return str(error)
    logging.getLogger("spectile").error("The app met a fault.", exc_info=error)
    return f"spectile met a fault ({type(error).__name__}). Its terminal has the details."


class Work(Generic[Result]):
    """One job at a time. Of those that wait, only the newest runs, and only it is shown."""

    def __init__(self) -> None:
        self.result = reactive.Value[Result | None](None)
        self.error = reactive.Value("")
        self.busy = reactive.Value(False)
        self._newest: Callable[[], Result] | None = None
        self._runner: asyncio.Task[None] | None = None

    def start(self, job: Callable[[], Result]) -> None:
        """`job` must not read reactive values."""
        self._newest = job
        self.busy.set(True)
        self._runner = self._runner or asyncio.create_task(self._run(), context=Context())

    def settle(self, result: Result | None = None, error: str = "") -> None:
        """Show this, and drop whatever is running."""
        self._newest = None
        self.result.set(result)
        self.error.set(error)
        self.busy.set(False)

    async def _run(self) -> None:
        while job := self._newest:
            try:
                result, error = await asyncio.to_thread(job), ""
            except Exception as raised:
                result, error = None, message_of(raised)
            async with reactive.lock():
                if job is self._newest:
                    self.settle(result, error)
                    await reactive.flush()
        self._runner = None
