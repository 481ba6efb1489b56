"""Start a run: here, through `spectile serve`, or in the background."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound, ParameterTypeError
from prefect.flow_engine import run_flow
from prefect.utilities.callables import get_call_parameters

from spectile.api import verb_named
from spectile.api.options import Option
from spectile.api.verb import Arguments
from spectile.errors import InputError, SpectileError
from spectile.flows.deployed import FOLDER, deployed, handover, refuse_any_credentials, run_name
from spectile.results.result import Result
from spectile.runtime import TAG
from spectile.runtime.detached import DETACHED
from spectile.runtime.liveness import driver_labels
from spectile.runtime.progress import console
from spectile.runtime.session import Session, server_fault

DEPLOYMENT = "spectile"
MOST_PARAMETER_BYTES = 2**19  # Prefect's limit
POLLED_WITHIN = timedelta(seconds=30)


def saved_parameters(name: str, arguments: Arguments) -> dict[str, Any]:
    """All that it takes to repeat a run from any folder, as JSON. An object is only described."""
    flow, options = deployed(name), verb_named(name).options
    given = {
        (key in options and options[key].saved_as) or key: _as_json(value, options.get(key))
        for key, value in arguments.items()
    }
    refuse_any_credentials(given)
    parameters = get_call_parameters(flow.fn, (), {FOLDER: str(Path.cwd()), **given})
    written = json.dumps(parameters, ensure_ascii=False, default=str)
    if name_with_bytes := re.search('"[^"\ud800-\udfff]*+[\ud800-\udfff][^"]*"', written):
        raise InputError(
            f"The name {name_with_bytes[0]} is not UTF-8, so Prefect cannot keep it. Rename it."
        )
    try:
        saved = flow.serialize_parameters(flow.validate_parameters(parameters))
    except ParameterTypeError as error:
        raise InputError(str(error)) from error
    if len(json.dumps(saved)) > MOST_PARAMETER_BYTES:
        raise InputError(
            f"The arguments take over {MOST_PARAMETER_BYTES:,} bytes, the most that Prefect keeps "
            "of a run. Name the folder of the files in place of each file."
        )
    return saved


def _as_json(value: Any, declared: Option | None = None) -> Any:
    if isinstance(value, dict) and declared is None:
        return {name: _as_json(item) for name, item in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return list(value)
    described = f"<{type(value).__name__} from Python>"
    return [described] if declared and declared.repeat else described


def create_run(session: Session, name: str, saved: dict[str, Any], pid: int | None = None) -> Any:
    """A run that this process, or the process `pid`, will drive."""
    run = {
        "flow_id": str(session.client.create_flow_from_name(name)),
        "name": run_name(name, saved),
        "parameters": saved,
        "tags": [TAG],
        "labels": driver_labels(pid),
        "state": {"type": "PENDING"},
    }
    return FlowRun.model_validate(session.client.request("POST", "/flow_runs/", json=run).json())


def drive(name: str, run: Any, arguments: Arguments | None = None) -> Result:
    """Run the flow here. `arguments` stand in for the saved parameters, and may hold objects."""
    handover.arguments, handover.result = arguments, None
    try:
        run_flow(deployed(name), flow_run=run, parameters=run.parameters)
    except Exception as error:
        if handover.result is None or not server_fault(error):
            raise
        console.print("The Prefect server went away, so its record of the run is short.")
    assert handover.result is not None
    return handover.result


def queue(session: Session, name: str, saved: dict[str, Any]) -> Any:
    """A run of the flow's deployment; None if nothing would take it up."""
    try:
        deployment = session.client.read_deployment_by_name(f"{name}/{DEPLOYMENT}")
    except ObjectNotFound:
        return None
    heard = max(filter(None, [deployment.last_polled, deployment.updated]))
    is_served = not deployment.paused and datetime.now(UTC) - heard < POLLED_WITHIN
    if not (is_served or deployment.work_pool_name):
        return None
    # What the command left open is the deployment's to say, such as its cluster.
    given = {key: value for key, value in saved.items() if value is not None}
    return session.client.create_flow_run_from_deployment(
        deployment.id, parameters=given, name=run_name(name, saved), tags=[TAG]
    )


def start_in_background(session: Session, name: str, saved: dict[str, Any]) -> Any:
    driver = subprocess.Popen(
        [sys.executable, "-m", "spectile.flows.background", name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        **DETACHED,
    )
    assert driver.stdin
    assert driver.stdout
    with driver.stdin, driver.stdout:
        if not driver.stdout.readline():  # it now keeps our server up
            raise SpectileError("The run did not start. Try the command without `submit`.")
        run = create_run(session, name, saved, driver.pid)
        driver.stdin.write(str(run.id))
    return run
