"""Everything that a flow needs around it, set up in the order that starts fastest."""

import gc
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spectile.errors import SpectileError
from spectile.flows.server import LocalServer, local_server

BOOT_SECONDS = 300


@contextmanager
def session() -> Iterator[str]:
    """Run flows against the server that PREFECT_API_URL names, or else against our own.

    Gives the address of the server's API. Import the flows inside the block, and the server boots
    meanwhile.
    """
    with ExitStack() as stack:
        server = None if os.environ.get("PREFECT_API_URL") else stack.enter_context(local_server())
        # Errors reach the user as messages. The full logs go to the server.
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")
        with without_collection():
            import httpx
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker
            from prefect.settings import get_current_settings, temporary_settings

        if server:
            _keep_loopback_from_proxies()
            stack.enter_context(temporary_settings(_client_settings(server)))
        stack.callback(APILogWorker.drain_all, timeout=10)
        stack.callback(EventsWorker.drain_all, timeout=10)
        url = str(get_current_settings().api.url)
        try:
            yield url
        except (httpx.HTTPError, RuntimeError) as error:
            if not isinstance(cause := error.__cause__ or error, httpx.HTTPError):
                cause = error
            if not isinstance(cause, httpx.HTTPError):
                raise
            remedy = "Check PREFECT_API_URL and PREFECT_API_AUTH_STRING."
            raise SpectileError(
                f"The Prefect server at {httpx.URL(url).copy_with(userinfo=b'')} failed "
                f"({type(cause).__name__}: {str(cause).splitlines()[0] if str(cause) else ''}). "
                + (f"Its log is {server.state.log}." if server else remedy)
            ) from error


@contextmanager
def without_collection() -> Iterator[None]:
    """For large imports, in which the garbage collector finds nothing and takes a third."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _keep_loopback_from_proxies() -> None:
    """A proxy cannot reach our server, and must not see its password."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if exempt != "*" and "127.0.0.1" not in exempt.split(","):
        os.environ.update(dict.fromkeys(["no_proxy", "NO_PROXY"], f"127.0.0.1,{exempt}".strip(",")))


def _client_settings(server: LocalServer) -> dict:  # type: ignore[type-arg]
    from prefect import settings

    return {
        settings.PREFECT_API_URL: f"{server.address}/api",
        settings.PREFECT_UI_URL: server.address,
        settings.PREFECT_API_AUTH_STRING: server.auth_string,
        settings.PREFECT_API_REQUEST_TIMEOUT: BOOT_SECONDS,
        settings.PREFECT_API_SSL_CERT_FILE: str(_one_certificate(server.state.folder)),
    }


def _one_certificate(folder: Path) -> Path:
    """Each task loads the CA bundle twice, at 27 ms a time, although our server has no TLS."""
    import certifi

    from spectile.replacing import replacing

    path = folder / "unused-ca.pem"
    if not path.exists():
        end = "-----END CERTIFICATE-----\n"
        with replacing(path) as draft:
            draft.write_text(certifi.contents().partition(end)[0] + end)
    return path
