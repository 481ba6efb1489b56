"""How far a run is: bars in the terminal, and a progress artifact and log lines in the UI."""

import time
from collections import Counter
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

from spectile.runtime.artifacts import publish, revise

PUBLISH_SECONDS = 5

console = Console(stderr=True)


class Stages:
    def __init__(self) -> None:
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            console=console,
            auto_refresh=False,
        )
        self._bar_of: dict[str, TaskID] = {}
        self._totals: Counter[str] = Counter()
        self._done: Counter[str] = Counter()
        self._artifact: Any = None
        self._published = (time.monotonic() - PUBLISH_SECONDS, "")

    def add(self, stage: str) -> None:
        self._totals[stage] += 1
        if stage not in self._bar_of:
            self._bar_of[stage] = self.bars.add_task(stage)
        self.bars.update(self._bar_of[stage], total=self._totals[stage])

    def advance(self, stage: str) -> None:
        self._done[stage] += 1
        self.bars.update(self._bar_of[stage], advance=1)

    def show(self, last: bool = False) -> None:
        self.bars.refresh()
        when, published = self._published
        text = ", ".join(f"{stage} {self._done[stage]}/{n}" for stage, n in self._totals.items())
        if text == published or not (last or time.monotonic() > when + PUBLISH_SECONDS):
            return
        self._published = (time.monotonic(), text)
        percent = 100 * self._done.total() / self._totals.total()
        if self._artifact:
            revise(self._artifact, text, percent)
        else:
            self._artifact = publish("progress", "progress", text, percent)
