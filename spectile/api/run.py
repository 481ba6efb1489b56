"""One run of a verb: its inputs, its guard, its way to compute, and its record."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from spectile.api.verb import Arguments, Outcome, Verb
from spectile.formats.reading import Reading, read_fragments
from spectile.matching.library import Library
from spectile.matching.methods import Layer, Method, Pairing, resolve
from spectile.matching.searcher import Searcher, ThreadSearcher, all_cores
from spectile.remarks import Remarks
from spectile.reports.page import REPORT
from spectile.results.record import Record
from spectile.results.result import SKIPPED_FILE, Result

if TYPE_CHECKING:
    from spectile.plans.jobs import Jobs

_UNRECORDED = ("out", "store", "workers", "scheduler", "settings", "similarity", "config")
_LOG = logging.getLogger("spectile")


class Run(Generic[Outcome]):
    """What a verb's body works with.

    A flow gives `open_jobs`; without it, all runs on threads. `on_step` is told of each step of a
    long verb, such as a trial, and may raise to stop it.
    """

    def __init__(
        self,
        verb: Verb[Outcome],
        arguments: Arguments,
        open_jobs: Callable[[], AbstractContextManager[Jobs]] | None = None,
        on_step: Callable[[Any], object] = lambda step: None,
    ) -> None:
        self.verb, self.arguments, self.on_step = verb, arguments, on_step
        self.out = arguments["out"] and Path(arguments["out"]).expanduser()
        self.workers: int = arguments.get("workers") or all_cores()
        self.block_size: int | None = arguments.get("block_size")
        self.record = Record(verb.name)
        self._open_jobs, self._exits = open_jobs, ExitStack()
        self._record_arguments()

    def perform(self) -> Outcome:
        """Call the verb's body, and wait for all its jobs. It saves nothing."""
        own = {name: self.arguments[name] for name in self.verb.own}
        if self.verb.settings:
            own |= self.arguments["settings"]
        with self._exits:
            result = self.verb.body(self, **own)
        if self._open_jobs and "jobs" in vars(self):
            titles = {title: str(key) for key, title in self.jobs.titles.items()}
            self.resolved(store=self.jobs.store.url, results=titles)
        return result

    @property
    def is_flow(self) -> bool:
        return self._open_jobs is not None

    @cached_property
    def jobs(self) -> Jobs:
        if self._open_jobs:
            return self._exits.enter_context(self._open_jobs())
        from spectile.plans.jobs import ThreadJobs

        return self._exits.enter_context(ThreadJobs.open(self.workers))

    @cached_property
    def searcher(self) -> Searcher:
        if self._open_jobs:
            from spectile.plans.searcher import JobSearcher

            return JobSearcher(self.jobs, self.block_size)
        return ThreadSearcher(self.workers, self.block_size)

    def claim(self, kind: type[Result], further: Iterable[str] = ()) -> None:
        """Refuse, before any work, an `out` where such a result could not be saved."""
        if self.out:
            always = (SKIPPED_FILE, REPORT) if kind.HAS_FOLDER else ()
            kind.destination(self.out).check([*kind.FILES, *always, *further], self.record.inputs)

    def protect(self, *paths: object) -> None:
        """Count as inputs those of these values that name a file. Call it before `claim`."""
        for path in paths:
            if isinstance(path, str | Path) and os.path.exists(path):  # noqa: PTH110 (it never raises)
                self.record.inputs.append(Path(path).absolute())

    def read(self, source: Any, role: str = "") -> Reading:
        """Fragment spectra, with what was left out added to the run's remarks."""
        reading = read_fragments(source.spectra if isinstance(source, Library) else source)
        self.protect(*reading.paths)
        self.remark(reading.remarks.about(role) if role else reading.remarks)
        return reading

    def library(self, source: Any) -> Library:
        library = Library.of(source)
        self.remark(library.remarks.about("Library"))
        return library

    def method(self, pairing: Pairing, *layers: Layer) -> Method:
        """`resolve`, with the sorts of spectra told, and the method's cautions noted."""
        method = resolve(pairing, *layers)
        self.tell(*(found for found in pairing.findings() if found not in self.record.findings))
        self.note(*pairing.cautions(method))
        return method

    def remark(self, remarks: Remarks) -> None:
        self.record.remarks += remarks

    def note(self, *sentences: str) -> None:
        """Add what may need the user's attention. Python gives it as a warning."""
        if sentences:
            self.remark(Remarks.noting(*sentences))

    def tell(self, *sentences: str) -> None:
        """Add what was done or found."""
        self.record.findings += sentences
        if not self._open_jobs:  # a flow logs all notes when it ends
            for sentence in sentences:
                _LOG.info("%s", sentence)

    def resolved(self, **settings: Any) -> None:
        """Record settings that were worked out, beside or in place of those that were given."""
        self.record.settings |= settings

    def _record_arguments(self) -> None:
        for name, declared in self.verb.options.items():
            value = self.arguments[name]
            if declared.kind == "spectra" and value is not None:
                value = self._source(value)
            elif declared.kind in ("file", "object") and value is not None:
                self.protect(*(value if declared.repeat else [value]))
            if name not in _UNRECORDED:
                self.record.settings[declared.saved_as or name] = value
        if self.verb.settings:
            self.protect(*self.arguments["settings"].values())

    def _source(self, source: Any) -> list[str]:
        """What the record says of some spectra: their paths, if they have any."""
        if isinstance(source, Library) and source.address is not None:
            self.record.inputs += [path for path in source.paths if isinstance(path, Path)]
            return [source.address]
        is_paths = isinstance(source, list) and all(isinstance(item, str) for item in source)
        known, names = self.record.inputs, []
        for path in source if is_paths else getattr(source, "paths", ()):
            before = len(known)
            self.protect(path)
            names.append(str(known[-1] if len(known) > before else path))
        return names or ["spectra in memory"]
