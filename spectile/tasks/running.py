"""The one Prefect task: run a job unless the store holds its result."""

from typing import Any, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed
from threadpoolctl import threadpool_limits

from spectile.storage.results import Store
from spectile.tasks.job import Job

RETRY_DELAYS = [1.0, 4.0, 15.0]


def _title(parameters: dict[str, Any]) -> str:
    # A function, since Prefect would read braces in a text as a template.
    return str(parameters["job"].title)


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    """A store that fails may come back. Any other error would only happen again."""
    return isinstance(state.data, OSError)


@task(
    task_run_name=cast(Any, _title),
    cache_policy=NO_CACHE,  # Prefect's cache cannot tell that a chunk was damaged
    persist_result=False,
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=RETRY_DELAYS,
    retry_condition_fn=_may_pass,
)
def run_job(store: Store, job: Job, known_stored: bool = False) -> Any:
    if known_stored or store.holds(job.key):
        return Completed(name="Cached")
    threadpool_limits(1)  # each task has one core
    store.save(job.key, job.compute(store), job.title)
    return None
