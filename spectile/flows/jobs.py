"""Submit a flow's jobs as Prefect tasks on Dask, and collect what they store."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from queue import SimpleQueue
from typing import Any

from prefect.client.schemas.filters import TaskRunFilter
from prefect.context import FlowRunContext
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

from spectile.arrays import Array
from spectile.storage.keys import Key
from spectile.storage.results import Store
from spectile.tasks.job import Job
from spectile.tasks.running import run_job

RECORDING_SECONDS = 30


class Jobs:
    """The jobs of one flow run. The cluster starts only when a result is missing."""

    def __init__(self, store: Store, workers: int | None, scheduler: str | None) -> None:
        self.store, self._workers, self._scheduler = store, workers, scheduler
        self.states: Counter[str] = Counter()
        self.titles: dict[Key, str] = {}
        self._exits = ExitStack()
        self._pending: dict[Key, Any] = {}
        self._finished: SimpleQueue[tuple[Key, str]] = SimpleQueue()
        self._bars: dict[str, TaskID] = {}
        self._totals: Counter[str] = Counter()
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            auto_refresh=False,
        )

    @classmethod
    @contextmanager
    def open(cls, store: str, workers: int | None, scheduler: str | None) -> Iterator[Jobs]:
        """Use inside a flow. Leaving waits for every job, and for the server to record it."""
        jobs = cls(Store.open(store), workers, scheduler)
        with jobs._exits, jobs._progress:
            yield jobs
            jobs.wait_for_all()
        jobs._wait_until_recorded()

    @cached_property
    def _runner(self) -> Any:
        from spectile.flows.cluster import dask_runner

        return self._exits.enter_context(dask_runner(self.store, self._workers, self._scheduler))

    def submit(self, stage: str, job: Job, after: Iterable[Key] = ()) -> Key:
        """Start a job once its inputs, and the jobs `after`, are done. `stage` names its bar."""
        key = job.key
        if key in self.titles:
            return key
        self.titles[key] = job.title
        self._totals[stage] += 1
        if stage not in self._bars:
            self._bars[stage] = self._progress.add_task(stage)
        self._progress.update(self._bars[stage], total=self._totals[stage], refresh=True)
        if self.store.holds(key):
            # Here it costs a fifth of what a task on Dask does, and shows as Cached all the same.
            run_job(self.store, job, known_stored=True)
            self._count(stage, "Cached")
            return key
        upstream = [self._pending[k] for k in (*job.inputs, *after) if k in self._pending]
        future = self._runner.submit(run_job, {"store": self.store, "job": job}, upstream)
        self._pending[key] = future
        future.wrapped_future.add_done_callback(lambda _: self._finished.put((key, stage)))
        return key

    def wait(self, keys: Iterable[Key]) -> None:
        """Wait for some jobs. The failure of any job raises its error at once."""
        wanted = set(keys)
        while not wanted.isdisjoint(self._pending):
            key, stage = self._finished.get()
            future = self._pending.pop(key)
            state = future.wrapped_future.result()
            if state.name == "NotReady":  # a job before it failed, and has the cause
                self.wait_for_all()
            future.result()
            self._count(stage, state.name)

    def wait_for_all(self) -> None:
        self.wait(self._pending)

    def load(self, key: Key) -> dict[str, Array]:
        self.wait([key])
        return self.store.load(key)

    def _count(self, stage: str, state: str) -> None:
        self.states[state] += 1
        self._progress.update(self._bars[stage], advance=1, refresh=True)

    def _wait_until_recorded(self) -> None:
        """Task states reach the server's database late, and our server stops after the run."""
        context = FlowRunContext.get()
        assert context
        assert context.flow_run
        done = TaskRunFilter.model_validate(
            {
                "flow_run_id": {"any_": [context.flow_run.id]},
                "state": {"type": {"any_": ["COMPLETED"]}},
            }
        )
        query = {"task_runs": done.model_dump(mode="json")}
        deadline = time.monotonic() + RECORDING_SECONDS
        while time.monotonic() < deadline:
            recorded: Any = context.client.request("POST", "/task_runs/count", json=query)
            if recorded.json() >= self.states.total():
                return
            time.sleep(0.15)
