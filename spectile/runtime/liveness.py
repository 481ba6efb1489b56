"""A driver says who it is and that it lives, so that others can close its run if it dies."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx
import psutil

from spectile.runtime import TAG

DRIVER = "spectile.driver"
ALIVE = "spectile.alive"
RENEW_SECONDS = 30
SILENCE = timedelta(minutes=5)

_UNFINISHED = {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING"]}}


def _machine() -> str:
    """Process ids mean the same to all who give the same answer. Containers can share a name."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"


def _now() -> str:
    return datetime.now(UTC).isoformat()


def driver_labels(pid: int | None = None) -> dict[str, str]:
    return {DRIVER: f"{_machine()} {psutil.Process(pid).pid}", ALIVE: _now()}


@contextmanager
def driving(context: Any, name: str, parameters: dict[str, Any]) -> Iterator[None]:
    def say_alive(labels: dict[str, str]) -> None:
        context.client.request("PATCH", f"{path}/labels", json=labels)

    def renew() -> None:
        while not stop.wait(RENEW_SECONDS):
            # RuntimeError: the run ended, and closed the client, during a retry.
            with suppress(httpx.HTTPError, RuntimeError):
                say_alive({ALIVE: _now()})

    run = context.flow_run
    path, stop = f"/flow_runs/{run.id}", threading.Event()
    if run.labels.get(DRIVER) != driver_labels()[DRIVER]:  # another process made the run
        say_alive(driver_labels())
        changes = {"name": name, "parameters": parameters, "tags": sorted({*run.tags, TAG})}
        context.client.request("PATCH", path, json=changes)
    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _is_dead(labels: dict[str, Any]) -> bool:
    if DRIVER not in labels:
        return False
    machine, _, pid = labels[DRIVER].rpartition(" ")
    alive = datetime.fromisoformat(labels[ALIVE])
    if machine != _machine():
        return datetime.now(UTC) - alive > SILENCE
    try:
        process = psutil.Process(int(pid))
        is_another = process.create_time() > alive.timestamp() + RENEW_SECONDS
        return bool(is_another or process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


def close_dead_runs(client: Any) -> None:
    """Mark as Crashed the runs whose driver has died, and the tasks that ended runs left open."""

    def post(path: str, **query: Any) -> Any:
        return client.request("POST", path, json=query).json()

    def close(path: str, message: str, ending: str = "CRASHED") -> None:
        post(f"{path}/set_state", state={"type": ending, "message": message}, force=True)

    started = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
    ours = {"tags": {"all_": [TAG]}}
    for run in post("/flow_runs/filter", flow_runs={"state": started, **ours}):
        path = f"/flow_runs/{run['id']}"
        # Read again, since a driver also ends just after it has finished.
        is_dead = _is_dead(run["labels"] or {})
        if is_dead and client.request("GET", path).json()["state_type"] == run["state_type"]:
            ending = "CANCELLED" if run["state_type"] == "CANCELLING" else "CRASHED"
            close(path, f"Its driver is gone. `spectile resume {run['id']}` continues it.", ending)
    ended = {"state": {"type": {"any_": ["CRASHED", "FAILED", "CANCELLED"]}}}
    query = {"flow_runs": ended | ours, "task_runs": {"state": _UNFINISHED}}
    for task in post("/task_runs/filter", **query):
        close(f"/task_runs/{task['id']}", "Its run ended first.")
