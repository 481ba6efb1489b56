"""The Dask cluster of a run: the user's, once it is checked, or our own on loopback."""

import logging
import time
import uuid
import warnings
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from threading import RLock
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError

from spectile.errors import SpectileError
from spectile.runtime.prefect_task import SchedulerLostError
from spectile.runtime.preflight import check_workers
from spectile.runtime.worker import compute
from spectile.storage.results import Store
from spectile.tasks.job import CODE_VERSION, Effort, Job

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 3600  # batch systems queue their workers
PAUSED_SECONDS = 20
LOOK_SECONDS = 1.0

_LOST = (CancelledError, ClosedClientError, CommClosedError)
_LAPTOP_CONFIG = {
    # Dask's HTTP servers cannot be switched off or given a password, so they get no pages.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These poll many times a second, for a dashboard that is not there.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.worker-ttl": None,
}
_LAPTOP: dict[str, Any] = {
    "n_workers": 1,
    "processes": False,
    "host": "127.0.0.1",
    "scheduler_port": 0,
    "protocol": "tls://",
    "security": True,  # temporary keys, so that no other user can send the worker code
    "dashboard_address": "127.0.0.1:0",  # even None binds a port, on every interface
    "scheduler_kwargs": {"dashboard": False},
    "worker_dashboard_address": None,
    "memory_limit": 0,
    "silence_logs": logging.CRITICAL,
}


class Cluster:
    """Computes jobs for many threads at once. Our own is one worker with `workers` threads."""

    def __init__(self, store: Store, workers: int | None, scheduler: str | None) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._store, self._scheduler = store, scheduler
        self._topic = f"spectile-{uuid.uuid4().hex}"
        self._loggers: dict[str, Any] = {}
        self._lock = RLock()
        self._closed = False
        self._workers: dict[str, Any] = {}
        self._looked = self._staffed = self._moving = time.monotonic()
        self._slots = workers or CPU_COUNT
        with ExitStack() as stack:
            self._address: Any = scheduler or _start_laptop(stack, self._slots)
            self._client = self._connect()
            stack.callback(lambda: self._client.close(timeout=2))
            if scheduler:
                self._look()
                self._warn_if_empty()
            self._exits = stack.pop_all()

    def close(self) -> None:
        """Abandon the jobs that are left. Those that had started may still store their results."""
        self._closed = True
        with self._lock, suppress(OSError, *_LOST):
            self._exits.close()

    def slots(self) -> int:
        """How many jobs to have under way. Workers that have joined are checked first."""
        if self._scheduler and time.monotonic() > self._looked + LOOK_SECONDS:
            with suppress(OSError, *_LOST):  # the jobs notice, and reconnect
                self._look()
        return self._slots

    def compute(self, job: Job, logger: Any) -> Effort | None:
        self._loggers[job.key] = logger
        try:
            key = f"{job.kind}-{uuid.uuid4().hex}"
            # In a closure, or Dask would search every field of the job for futures.
            arguments = self._store, job, CODE_VERSION, job.users_code(with_data=False), self._topic
            future = self._connected().submit(lambda: compute(*arguments), key=key)
            effort: Effort | None = future.result()
        except KilledWorker as error:
            raise SpectileError(
                f"{error.allowed_failures + 1} workers died on the task {job.title!r}, the last "
                f"being {error.last_worker.address}. They may be out of memory: give them more, "
                "or lower --block-size."
            ) from error
        except _LOST as error:
            self._require_open()
            raise SchedulerLostError(self._lost()) from error
        return effort

    def _lost(self) -> str:
        return f"Lost the Dask scheduler at {self._scheduler}. Run again when it is back."

    def _require_open(self) -> None:
        if self._closed:
            raise AbandonedError("The run stopped before this task ended.")

    def _connect(self) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):  # our check says what matters
                client = Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
            raise SpectileError(
                f"Cannot connect to the Dask scheduler at {self._scheduler}: {error}. Check "
                "--scheduler; a tls:// address also needs the certificates in Dask's configuration."
            ) from error
        client.subscribe_topic(self._topic, self._log)
        return client

    def _connected(self) -> Any:
        with self._lock:
            self._require_open()
            if self._client.status != "running":
                with suppress(OSError, *_LOST):
                    self._client.close(timeout=2)
                try:
                    self._client = self._connect()
                except SpectileError as error:
                    raise SchedulerLostError(self._lost()) from error
            return self._client

    def _log(self, event: tuple[float, list[Any]]) -> None:
        key, level, message = event[1]
        self._loggers[key].log(level, message)
        if level >= logging.WARNING:
            logging.getLogger("spectile").log(level, message, extra={"recorded": True})

    def _look(self) -> None:
        self._looked, client = time.monotonic(), self._client
        if client.status != "running":
            return
        asked = client.scheduler.identity
        workers = client.sync(asked, n_workers=-1, callback_timeout=CONNECT_SECONDS)["workers"]
        if new := {at: about["name"] for at, about in workers.items() if at not in self._workers}:
            check_workers(client, self._store, new)
        had_workers, self._workers = bool(self._workers), workers
        threads = sum(about["nthreads"] for about in workers.values())
        # A few more than threads, so that no worker waits for the driver.
        self._slots = threads + 1 + threads // 8
        if not (workers and all(map(_is_stuck, workers.values()))):
            self._moving = self._looked
        elif self._looked > self._moving + PAUSED_SECONDS:
            raise SpectileError(
                f"Every Dask worker of {self._scheduler} has paused, being near its memory limit. "
                "Restart them with a higher --memory-limit, or lower --block-size."
            )
        if workers:
            self._staffed = self._looked
        elif self._looked > self._staffed + WORKER_WAIT_SECONDS:
            raise SpectileError(f"The Dask scheduler at {self._scheduler} has no worker. Add one.")
        elif had_workers:
            self._warn_if_empty()

    def _warn_if_empty(self) -> None:
        if not self._workers:
            logger = logging.getLogger("spectile")
            logger.warning("Waiting for a worker to join %s.", self._scheduler)


class AbandonedError(SpectileError):
    """Not the cause of a run's end, but its effect."""


def _is_stuck(worker: dict[str, Any]) -> bool:
    """Dask pauses a worker until it can spill results, but ours hold none that it could."""
    return worker["status"] == "paused" and not worker["metrics"]["task_counts"].get("executing")


def _start_laptop(stack: ExitStack, threads: int) -> Any:
    stack.enter_context(dask.config.set(_LAPTOP_CONFIG))
    cluster: Any = stack.enter_context(LocalCluster(threads_per_worker=threads, **_LAPTOP))
    # Otherwise Ctrl-C would wait for the jobs under way, and a job can take minutes.
    stack.callback(cluster.sync, cluster.workers[0].close, executor_wait=False)
    return cluster
