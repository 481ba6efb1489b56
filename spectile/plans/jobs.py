"""What a plan submits its jobs to, and the kind of it that runs them in this process."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Protocol

from threadpoolctl import threadpool_limits

from spectile.arrays import Array
from spectile.progress import Progress
from spectile.storage.keys import Key
from spectile.storage.results import MemoryResults, Store
from spectile.tasks.job import Job, forget_kept


class Jobs(Protocol):
    store: Store
    titles: dict[Key, str]  # of every job submitted so far

    def submit(self, stage: str, job: Job, after: Iterable[Key] = ()) -> Key:
        """Start a job once its inputs, and the jobs `after`, are done. `stage` names its sort."""

    def load(self, key: Key) -> dict[str, Array]:
        """Wait for a job, and give its result."""

    def wait_for_all(self) -> None: ...


class ThreadJobs:
    """Runs jobs on threads, with their results in memory."""

    def __init__(self, threads: ThreadPoolExecutor, progress: Progress, exits: ExitStack) -> None:
        self.store: Store = MemoryResults()
        self.titles: dict[Key, str] = {}
        self._threads, self._progress, self._exits = threads, progress, exits
        self._kinds: set[type[Job]] = set()
        self._futures: dict[Key, Future[None]] = {}

    @classmethod
    @contextmanager
    def open(cls, workers: int) -> Iterator["ThreadJobs"]:
        threads = ThreadPoolExecutor(workers)
        with ExitStack() as exits, Progress("Computing") as progress:
            try:
                jobs = cls(threads, progress, exits)
                yield jobs
                jobs.wait_for_all()
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                forget_kept()

    def submit(self, stage: str, job: Job, after: Iterable[Key] = ()) -> Key:
        if type(job) not in self._kinds:
            # Each job has one core, as on a worker, since more could change a product's last bits.
            self._kinds.add(type(job))
            job.load_libraries()
            self._exits.enter_context(threadpool_limits(1))
        if job.key not in self.titles:
            self.titles[job.key] = job.title
            self._progress.total += 1
            # Threads take jobs in order, so whatever a job waits for has already started.
            upstream = [self._futures[key] for key in (*job.inputs, *after) if key in self._futures]
            self._futures[job.key] = self._threads.submit(self._compute, job, upstream)
        return job.key

    def load(self, key: Key) -> dict[str, Array]:
        if key in self._futures:
            self._futures[key].result()
        return self.store.load(key)

    def wait_for_all(self) -> None:
        for future in wait(self._futures.values(), return_when="FIRST_EXCEPTION").done:
            future.result()

    def _compute(self, job: Job, upstream: list[Future[None]]) -> None:
        for future in upstream:
            future.result()
        self.store.save(job.key, job.compute(self.store), job.title)
        self._progress.advance()
