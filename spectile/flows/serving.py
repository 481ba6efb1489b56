"""The commands that stay: one keeps the server up, and one runs what is launched there."""

import asyncio
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from importlib.util import find_spec
from threading import Thread
from typing import Any

import httpx

from spectile.api import VERBS, verb_named
from spectile.runtime import TAG
from spectile.runtime.liveness import close_dead_runs
from spectile.runtime.session import ServerError, Session

WATCH_SECONDS = 10
POLL_SECONDS = 2


def watch_runs(session: Session) -> None:
    """Close the runs of dead drivers, until this process is stopped or our server dies."""
    while True:
        with suppress(httpx.HTTPError):
            close_dead_runs(session.client)
        time.sleep(WATCH_SECONDS)
        if session.server:
            with session.server.state.gate():
                if not session.server.state.is_serving():
                    log = session.server.state.log
                    raise ServerError(f"The Prefect server has stopped. Its log is {log}.")


def serve(
    session: Session, limit: int, defaults: dict[str, object], announce: Callable[[list[str]], None]
) -> None:
    """Register every flow, and run each launch in a process of its own, `limit` at a time."""
    from prefect.runner import Runner
    from prefect.types.entrypoint import EntrypointType

    from spectile.flows.deployed import deployed, refuse_any_credentials
    from spectile.flows.launching import DEPLOYMENT

    refuse_any_credentials(defaults)
    runner = Runner(name=DEPLOYMENT, limit=limit, query_seconds=POLL_SECONDS, webserver=False)
    served = [name for name in VERBS if not verb_named(name).needs_torch or find_spec("torch")]
    for name in served:
        flow = deployed(name)
        taken = {key: value for key, value in defaults.items() if key in flow.parameters.properties}
        deployment: Any = flow.to_deployment(
            DEPLOYMENT, parameters=taken, tags=[TAG], entrypoint_type=EntrypointType.MODULE_PATH
        )
        runner.add_deployment(deployment)
    announce(served)

    def watch_or_stop() -> None:
        with suppress(ServerError):
            watch_runs(session)
        os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=copy_context().run, args=(watch_or_stop,), daemon=True).start()
    asyncio.run(runner.start())
