"""A progress bar for work in this process. It appears only once the work has proved long."""

import time
from typing import Any, Self

DELAY_SECONDS = 2.0


class Progress:
    """Shown in a terminal or a notebook, and never in a log file."""

    def __init__(self, title: str, total: int = 0, unit: str = "tasks") -> None:
        self.total = total
        self._title, self._unit, self._done = title, unit, 0
        self._due = time.monotonic() + DELAY_SECONDS
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if self._bar is not None:
            self._bar.total = self.total
            self._bar.update(steps)
        elif time.monotonic() > self._due:
            self._bar = self._open_bar()

    def _open_bar(self) -> Any:
        from tqdm.auto import tqdm

        counts = {"total": self.total, "initial": self._done, "unit": f" {self._unit}"}
        return tqdm(desc=self._title, leave=False, disable=None, **counts)
