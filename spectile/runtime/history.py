"""The runs that the Prefect server knows."""

import logging
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any

import orjson

from spectile.api import VERBS
from spectile.errors import InputError
from spectile.reports.tables import Table
from spectile.runtime import TAG
from spectile.runtime.liveness import DRIVER, close_dead_runs
from spectile.runtime.session import Session

PAGE = 200  # the most that Prefect gives at once
POLL_SECONDS = 1
_ROUTINE = ("Beginning flow run", "Computed by", "Finished in state")


@dataclass(frozen=True)
class RunStatus:
    id: str
    flow: str
    name: str
    state: str
    has_ended: bool
    message: str
    created: datetime
    seconds: float
    parameters: dict[str, Any]


def _post(session: Session, path: str, **query: Any) -> Any:
    return session.client.request("POST", path, json=query).json()


def _runs(session: Session, **filters: Any) -> Iterator[RunStatus]:
    """Newest first."""
    ours = {"name": {"any_": list(VERBS)}}
    flows = {flow["id"]: flow["name"] for flow in _post(session, "/flows/filter", flows=ours)}
    query = {"flows": ours, "flow_runs": filters, "sort": "EXPECTED_START_TIME_DESC", "limit": PAGE}
    for offset in count(0, PAGE):
        page = _post(session, "/flow_runs/filter", offset=offset, **query)
        for run in page:
            if TAG not in run["tags"] and DRIVER not in (run["labels"] or {}):
                continue  # another program's flow of the same name
            yield RunStatus(
                id=run["id"],
                flow=flows.get(run["flow_id"], ""),
                name=run["name"],
                state=run["state_name"],
                has_ended=run["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"),
                message=(run["state"] or {}).get("message") or "",
                created=datetime.fromisoformat(run["created"]),
                seconds=run["estimated_run_time"],
                parameters=run["parameters"],
            )
        if len(page) < PAGE:
            return


def runs(session: Session) -> Iterator[RunStatus]:
    close_dead_runs(session.client)
    return _runs(session)


def find_run(session: Session, text: str) -> RunStatus:
    """By its id or the start of it, or the newest with that name; `last` is the newest of all."""
    wanted, found = text.strip().rstrip("/").rpartition("/")[2].lower(), []
    for run in runs(session):
        if wanted == "last" or text == run.name or wanted == run.id:
            return run
        if wanted and run.id.startswith(wanted):
            found.append(run)
    if len(found) == 1:
        return found[0]
    problem = f"{len(found)} runs have an id that starts with" if found else "There is no run"
    raise InputError(f"{problem} {text!r} on this Prefect server. `spectile runs` lists them.")


def artifacts(session: Session, run: str, kind: str) -> list[dict[str, Any]]:
    wanted = {"flow_run_id": {"any_": [run]}, "type": {"any_": [kind]}}
    found = _post(session, "/artifacts/filter", artifacts=wanted)
    return sorted(found, key=lambda artifact: artifact["created"])


def tables_of(session: Session, run: str) -> Iterator[Table]:
    for artifact in artifacts(session, run, "table"):
        if rows := orjson.loads(artifact["data"]):
            title = re.sub(r"\\(.)", r"\1", artifact["description"])
            cells = [list(row.values()) for row in rows]
            numbers = [
                any(cell[:1].isdigit() for cell in column) for column in zip(*cells, strict=True)
            ]
            words = [*numbers, True].index(True)
            yield Table(title, list(rows[0]), cells, labels=words)


def follow(session: Session, run_id: str) -> Iterator[tuple[RunStatus, list[str]]]:
    """Until it ends: the run, and what there is to tell of it since the last time."""
    told: set[str] = set()
    query = {"logs": {"flow_run_id": {"any_": [run_id]}}, "sort": "TIMESTAMP_DESC", "limit": PAGE}
    while True:
        close_dead_runs(session.client)
        run = next(_runs(session, id={"any_": [run_id]}), None)
        if not run:
            raise InputError(f"The run {run_id} was deleted.")
        lines = [artifact["description"] for artifact in artifacts(session, run_id, "progress")]
        for log in reversed(_post(session, "/logs/filter", **query)):
            # An error's log has a traceback. Its cause is in the run's last state.
            if log["level"] < logging.ERROR and not log["message"].startswith(_ROUTINE):
                lines.append(log["message"])
        yield run, [line for line in dict.fromkeys(lines) if line not in told]
        told.update(lines)
        if run.has_ended:
            return
        time.sleep(POLL_SECONDS)
