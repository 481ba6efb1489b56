"""A page's button: it runs a verb, keeps the result, and says when that has become old."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic

from htmltools import Tag, TagChild, tags
from shiny import reactive, req

from spectile.api.verb import Outcome
from spectile.app import widgets
from spectile.app.calls import Call, Finished
from spectile.app.data import Data
from spectile.app.visit import Visit
from spectile.app.work import Work
from spectile.errors import InputError


@dataclass(eq=False)
class _Runs(Generic[Outcome]):
    work: Work[Finished[Outcome]] = field(default_factory=Work)
    newest: Call[Outcome] | None = None  # running, finished or failed
    # From a click until the run starts: the files that were still arriving then.
    awaited: reactive.Value[list[Work[Any]] | None] = field(
        default_factory=lambda: reactive.Value(None)
    )


class Runner(Generic[Outcome]):
    """Serves the button `name`, and the outputs NAME_old and NAME_command.

    `plan` gives the call that the controls ask for, or an InputError. `perform` makes it, on a
    thread. With `at_once`, pasted peaks are answered without a click. They have a result of their
    own, so that a quick look never replaces the result of the files.
    """

    def __init__(
        self,
        visit: Visit,
        data: Data,
        name: str,
        plan: Callable[[], Call[Outcome]],
        perform: Callable[[Call[Outcome]], Finished[Outcome]],
        on_start: Callable[[], None] = lambda: None,
        at_once: bool = False,
    ) -> None:
        self.visit, self.data, self.name = visit, data, name
        self._perform, self._on_start, self._at_once = perform, on_start, at_once

        @reactive.calc
        def planned() -> Call[Outcome] | str:
            try:
                return plan()
            except InputError as error:
                return str(error)

        self.planned = planned
        visit.on(name)(lambda: self._runs().awaited.set(data.arriving()))
        reactive.effect(self._start_when_ready)
        if at_once:
            reactive.effect(self._answer_pasted)
        visit.flag(f"{name}_done", self.finished)
        visit.shows(f"{name}_old")(self._old_notice)

    def finished(self) -> Finished[Outcome] | None:
        return self._runs().work.result()

    def is_busy(self) -> bool:
        return self._runs().work.busy()

    def is_old(self) -> bool:
        return (done := self.finished()) is not None and done.call != self.planned()

    def has_current_files(self) -> bool:
        """Whether the result is of the spectra that are loaded now."""
        try:
            loaded = self.data.source("queries"), self.data.source("library")
        except InputError:
            return False
        return (done := self.finished()) is not None and (
            (done.call.queries, done.call.library) == loaded
        )

    def status(self, doing: str) -> Tag | None:
        if self._runs().awaited():
            return widgets.working("Waiting for the files...")
        return widgets.status(self._runs().work, doing)

    def command(self, *more: str) -> Tag | None:
        """The command of the result; without one, that of the controls."""
        call = done.call if (done := self.finished()) else self.planned()
        return None if isinstance(call, str) else widgets.command_line([*call.command(), *more])

    def _runs(self) -> _Runs[Outcome]:
        of = "pasted" if self._at_once and self.data.is_pasted else "files"
        return self.visit.workspace.kept(f"{self.name} {of}", _Runs)

    def _start_when_ready(self) -> None:
        runs = self._runs()
        awaited = widgets.needed(runs.awaited())
        req(not self.data.arriving())
        runs.awaited.set(None)
        with reactive.isolate():
            call = self.planned()
            if any(work.error() for work in awaited):
                call = "Not started, because a file could not be read."
            if not isinstance(call, str):
                self._start(call)
            elif not runs.work.busy():
                runs.work.fail(call)

    def _answer_pasted(self) -> None:
        req(self.data.is_pasted and self.visit.is_on(self.name) and not self.data.arriving())
        if not isinstance(call := self.planned(), str) and call != self._runs().newest:
            with reactive.isolate():
                self._start(call)

    def _start(self, call: Call[Outcome]) -> None:
        runs = self._runs()
        if runs.work.busy() and call == runs.newest:  # a double click
            return
        runs.newest = call
        self._on_start()
        runs.work.start(partial(self._perform, call))

    def _old_notice(self) -> TagChild:
        done, planned = widgets.needed(self.finished()), self.planned()
        req(self.is_old())
        same_files = self.has_current_files()
        if not isinstance(planned, str):
            same_files = done.call.has_files_of(planned)
        notice: list[TagChild] = [
            tags.b("This result is old. "),
            f"It is of {done.call.queries.title} in {done.call.library.title}, and the ",
            f"{'settings' if same_files else 'files'} have changed since.",
        ]
        if isinstance(planned, str):
            return tags.div(*notice, f" {planned}", class_="warning old")
        command = widgets.folded("The new command", widgets.command_line(planned.command()))
        again = f" Press {self.name.capitalize()} to run again."
        return tags.div(*notice, again, command, class_="warning old")
