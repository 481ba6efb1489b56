"""Everything that a flow needs around it, set up in the order that starts fastest."""

import gc
import os
import signal
import threading
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from spectile.errors import SpectileError
from spectile.runtime.server.local import LocalServer, local_server

BOOT_SECONDS = 300
ANSWER_SECONDS = 10


@dataclass(frozen=True)
class Session:
    ui: str
    server: LocalServer | None  # None if PREFECT_API_URL names one
    _exits: ExitStack = field(repr=False)

    @cached_property
    def client(self) -> Any:
        """Prefect's client, which flows then share. Asking for it waits for the server to boot."""
        from prefect.context import SyncClientContext

        return self._exits.enter_context(SyncClientContext.get_or_create()).client

    def link(self, run: object) -> str:
        return f"{self.ui}/runs/flow-run/{run}"


@contextmanager
def session(port: int = 0) -> Iterator[Session]:
    """Run flows against the server that PREFECT_API_URL names, or else against our own.

    Import the flows inside the block, and the server boots meanwhile.
    """
    with ExitStack() as stack:
        stack.enter_context(_sigterm_as_exit())
        named = named_server()
        server = None if named else stack.enter_context(local_server(port))
        # Errors reach the user as messages. The full logs go to the server.
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")
        with without_collection():
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker
            from prefect.settings import get_current_settings, temporary_settings

        if server:
            _keep_loopback_from_proxies()
            stack.enter_context(temporary_settings(_client_settings(server)))
        settings = get_current_settings()
        try:
            if named:
                _greet()
            with ExitStack() as exits:
                stack.callback(APILogWorker.drain_all, timeout=5)
                stack.callback(EventsWorker.drain_all, timeout=5)
                yield Session(str(settings.ui_url or named).rstrip("/"), server, exits)
        except Exception as error:
            if not (cause := server_fault(error)):
                raise
            remedy = "Check PREFECT_API_URL and PREFECT_API_AUTH_STRING."
            reason = f"{type(cause).__name__}: {cause}".splitlines()[0].rstrip(": ")
            raise ServerError(
                f"The Prefect server at {settings.api.url} failed ({reason}). "
                + (f"Its log is {server.state.log}." if server else remedy)
            ) from error


class ServerError(SpectileError):
    """The Prefect server does not answer, or refuses."""


def server_fault(error: Exception) -> Exception | None:
    """The failed request behind an error, if there is one."""
    import httpx

    cause = error.__cause__ if isinstance(error, RuntimeError) else error
    return cause if isinstance(cause, httpx.HTTPError | httpx.InvalidURL) else None


@contextmanager
def without_collection() -> Iterator[None]:
    """For large imports, in which the garbage collector finds nothing and takes a third."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _sigterm_as_exit() -> Iterator[None]:
    """Batch systems and Docker stop a program with SIGTERM. Tidy up as for Ctrl-C."""

    def stop(number: int, _frame: object) -> None:
        raise SystemExit(128 + number)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def named_server() -> str:
    """PREFECT_API_URL, from the environment or the active Prefect profile; empty if neither has it.

    A password in it moves to Prefect's secret, away from links and logs.
    """
    url = os.environ.get("PREFECT_API_URL") or _server_of_profile()
    scheme, _, rest = url.partition("://")
    if url and scheme not in ("http", "https"):
        raise ServerError("PREFECT_API_URL must look like http://HOST:4200/api.")
    if "@" in rest:
        password, _, place = rest.rpartition("@")
        os.environ["PREFECT_API_AUTH_STRING"] = unquote(password)
        os.environ["PREFECT_API_URL"] = url = f"{scheme}://{place}"
    return url


def _server_of_profile() -> str:
    """Read here, since importing Prefect first would keep our own server from booting meanwhile."""
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    path = Path(os.environ.get("PREFECT_PROFILES_PATH") or home / "profiles.toml")
    if not path.is_file():
        return ""
    try:
        content = tomllib.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise ServerError(f"Prefect's profiles in {path} cannot be read: {error}.") from None
    active = os.environ.get("PREFECT_PROFILE") or content.get("active")
    url = str(content.get("profiles", {}).get(active, {}).get("PREFECT_API_URL", ""))
    if url:
        os.environ["PREFECT_API_URL"] = url
    return url


def _greet() -> None:
    """Fail at once for a wrong address or password, where Prefect would retry for a minute."""
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
        options = {"timeout": ANSWER_SECONDS}
        with get_client(options, sync_client=True) as client:
            client.request("POST", "/flows/count")


def _keep_loopback_from_proxies() -> None:
    """A proxy cannot reach our server, and must not see its password."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if exempt != "*" and "127.0.0.1" not in exempt.split(","):
        os.environ.update(dict.fromkeys(["no_proxy", "NO_PROXY"], f"127.0.0.1,{exempt}".strip(",")))


def _client_settings(server: LocalServer) -> dict[Any, Any]:
    from prefect import settings

    return {
        settings.PREFECT_API_URL: f"{server.address}/api",
        settings.PREFECT_UI_URL: server.address,
        settings.PREFECT_API_AUTH_STRING: server.auth_string,
        settings.PREFECT_API_REQUEST_TIMEOUT: BOOT_SECONDS,
        settings.PREFECT_CLIENT_MAX_RETRIES: 1,  # one that has died does not come back
    }
