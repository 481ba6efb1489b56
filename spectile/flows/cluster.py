"""The Dask cluster of a run: the user's, once it is checked, or our own on loopback."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
from dask.system import CPU_COUNT
from prefect.settings import get_current_settings
from prefect_dask.task_runners import DaskTaskRunner

from spectile.errors import SpectileError
from spectile.storage.results import Store
from spectile.tasks.job import CODE_VERSION

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 600  # batch systems queue their workers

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


@contextmanager
def dask_runner(store: Store, workers: int | None, scheduler: str | None) -> Iterator[Any]:
    """A started task runner. Our own cluster is one worker with `workers` threads."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        if scheduler:
            runner = DaskTaskRunner(address=scheduler, client_kwargs={"timeout": CONNECT_SECONDS})
        else:
            stack.enter_context(dask.config.set(_LAPTOP_CONFIG))
            runner = DaskTaskRunner(cluster_kwargs=_laptop(workers or CPU_COUNT))
        stack.enter_context(runner)
        if scheduler:
            _check_cluster(runner, scheduler, store)
        yield runner


def _laptop(threads: int) -> dict[str, Any]:
    return {
        "n_workers": 1,
        "threads_per_worker": threads,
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


def _check_cluster(runner: Any, scheduler: str, store: Store) -> None:
    try:
        client = runner.client
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise SpectileError(
            f"Cannot connect to the Dask scheduler at {scheduler}: {error}. Check --scheduler; "
            "a tls:// address also needs the certificates in Dask's configuration."
        ) from error
    if not client.nthreads():
        logging.getLogger("spectile").warning("Waiting for a worker to join %s.", scheduler)
        with suppress(TimeoutError):
            client.wait_for_workers(1, WORKER_WAIT_SECONDS)
    api = get_current_settings().api
    secret = api.auth_string or api.key
    scheme = "Basic" if api.auth_string else "Bearer"
    marker = f"{uuid.uuid4().hex}.probe"
    store.write(marker, b"")
    try:
        faults = client.run(
            _worker_check(),
            CODE_VERSION,
            store.url,
            marker,
            api.url,
            (scheme, secret.get_secret_value()) if secret else None,
        )
    finally:
        store.files.rm_file(f"{store.url}/{marker}")
    if not faults:
        raise SpectileError(f"No worker joined the Dask scheduler at {scheduler}. Start one.")
    if faults := {worker: fault for worker, fault in sorted(faults.items()) if fault}:
        worker, fault = next(iter(faults.items()))
        others = f" {len(faults) - 1} other workers failed too." if len(faults) > 1 else ""
        raise SpectileError(f"The Dask worker {worker} {fault}{others}")


def _worker_check() -> Any:
    # Nested, so that it is sent whole and runs even where spectile is missing.
    def fault(
        version: str, store_url: str, marker: str, api: str, secret: tuple[str, str] | None
    ) -> str | None:
        import base64

        try:
            import httpx

            import spectile.flows  # noqa: F401  (switches telemetry off before Prefect loads)
            from spectile.storage import results
            from spectile.tasks import job
        except ImportError as error:
            return f"cannot import spectile ({error}). Install the driver's version there."
        if version != job.CODE_VERSION:
            return f"runs spectile {job.CODE_VERSION}, not {version}. Install the same version."
        try:
            store = results.Store(store_url)
            store.write(marker, store.read(marker))
        except Exception as error:
            return (
                f"cannot reach the store {store_url} ({type(error).__name__}). Set --store to a "
                "shared folder or an s3:// address that every worker can read and write."
            )
        try:
            scheme, token = secret or ("", "")
            token = base64.b64encode(token.encode()).decode() if scheme == "Basic" else token
            headers = {"Authorization": f"{scheme} {token}"} if secret else {}
            httpx.get(f"{api}/hello", headers=headers, timeout=5).raise_for_status()
        except httpx.HTTPError as error:
            return (
                f"cannot reach the Prefect server at {api} ({type(error).__name__}). Set "
                "PREFECT_API_URL and PREFECT_API_AUTH_STRING to a server that every worker reaches."
            )
        return None

    return fault
