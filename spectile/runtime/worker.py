"""What runs on a Dask worker. It needs the store alone: neither Prefect nor its password."""

import logging
import threading
import time

from distributed import get_worker
from threadpoolctl import threadpool_limits

from spectile.errors import SpectileError
from spectile.storage.results import Store
from spectile.tasks.job import CODE_VERSION, Effort, Job, logging_to


class _Forwarder(logging.Handler):
    """Sends this thread's records to the driver, through the scheduler."""

    def __init__(self, topic: str, job: Job) -> None:
        super().__init__()
        self._topic, self._key, self._thread = topic, str(job.key), threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            get_worker().log_event(self._topic, [self._key, record.levelno, record.getMessage()])


def _worker_name() -> str:
    worker = get_worker()
    return str(worker.name if isinstance(worker.name, str) else worker.address)


def compute(store: Store, job: Job, version: str, users_code: str, topic: str) -> Effort | None:
    """Store a job's result; None if it was there already."""
    name = _worker_name()
    if version != CODE_VERSION:  # it joined after the cluster was checked
        raise SpectileError(
            f"The Dask worker {name} runs spectile {CODE_VERSION}, not {version}. "
            "Install the same version."
        )
    if users_code != job.users_code(with_data=False):
        raise SpectileError(
            f"The Dask worker {name} runs other code for the similarity than this process. "
            "Install the same version there, and restart it."
        )
    with logging_to(_Forwarder(topic, job)):
        start = time.thread_time()
        if store.holds(job.key):
            return None
        job.load_libraries()
        threadpool_limits(1)  # each task has one core
        arrays = job.compute(store)
        if not store.holds(job.key):  # an identical run may have been faster, and be reading it
            store.save(job.key, arrays, job.title)
        return Effort(name, time.thread_time() - start)
