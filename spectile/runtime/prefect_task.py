"""The one Prefect task. It runs on the driver, and hands its job to a Dask worker.

Prefect's engine costs a sixth as much there as on a worker, and outlives a worker's death.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

from prefect import Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from spectile.errors import SpectileError
from spectile.tasks.job import Effort

RETRY_DELAYS = [1.0, 4.0, 15.0]


class SchedulerLostError(SpectileError):
    """The job was lost with the scheduler, which may be back."""


def _run_job(title: str, work: Callable[[Any], Effort | None]) -> Any:
    logger = get_run_logger()
    if (effort := work(logger)) is None:
        return Completed(name="Cached")
    logger.info("Computed by %s in %.2f CPU seconds.", effort.worker, effort.cpu_seconds)
    return effort.cpu_seconds


def _title(parameters: dict[str, Any]) -> str:
    # A function, since Prefect would read braces in a text as a template.
    return str(parameters["title"])


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    """Dask retries for a dead worker, and the store for itself. Other errors would only recur."""
    return isinstance(state.data, SchedulerLostError)


@cache
def task_of(stage: str) -> Task[..., Any]:
    return Task(
        _run_job,
        name=stage,
        task_run_name=cast(Any, _title),
        cache_policy=NO_CACHE,  # Prefect's cache cannot tell that a chunk was damaged
        persist_result=False,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=_may_pass,
    )
