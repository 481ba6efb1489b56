"""`spectile app`: identify, compare and tune in the browser."""

import re
import secrets
import socket
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import click

from spectile.cli.verbs import given_settings, setting_options
from spectile.errors import InputError, SpectileError

_OF_THE_MODEL = ("model", "evaluator", "device")


@click.command("app")
@click.option(
    "--port",
    default=0,
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port on 127.0.0.1. [default: a free one]",
)
@click.option(
    "--token",
    envvar="SPECTILE_APP_TOKEN",
    show_envvar=True,
    metavar="T",
    help="The secret in the app's address. [default: a new one]",
)
@click.option(
    "--library",
    multiple=True,
    type=click.Path(exists=True),
    help="A library for every visitor, such as a .zarr one. Repeat it for several.",
)
@click.option(
    "--results",
    default=".",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where the Results page looks for output folders. [default: here]",
)
@click.option(
    "--max-upload",
    default=2000,
    show_default=True,
    type=click.IntRange(1),
    metavar="MB",
    help="The limit for one upload.",
)
@click.option(
    "--keep",
    default=60.0,
    show_default=True,
    type=click.FloatRange(0, 7 * 24 * 60),
    metavar="MINUTES",
    help="How long a tab's files and results are kept after it closes.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="How many cores a search uses. [default: all]",
)
def command(
    port: int,
    token: str | None,
    library: tuple[str, ...],
    results: Path,
    max_upload: int,
    keep: float,
    workers: int | None,
    **options: str | None,
) -> None:
    """Identify, compare and tune in the browser, and look at results, until Ctrl-C.

    It listens on this machine only. From another, forward its port with `ssh -L`.
    """
    settings = given_settings(options, _OF_THE_MODEL)
    if not find_spec("shiny"):
        raise SpectileError('The app needs Shiny. In the clone, run: pip install ".[app]"')
    if token is not None and not re.fullmatch(r"[A-Za-z0-9_.~-]+", token):
        raise InputError("--token must consist of letters, digits and the signs - _ . ~")
    if settings and "model" not in settings:
        raise InputError("--evaluator and --device need --model.")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Choose another.") from None

    from spectile.app.site import Site, create_app, serve
    from spectile.app.sources import Source
    from spectile.matching.library import Library
    from spectile.matching.searcher import all_cores

    source = Source(Library(list(library)), list(library)) if library else None
    token = token or secrets.token_urlsafe(24)
    site = Site(token, source, settings, results, max_upload, keep, workers or all_cores())
    app = create_app(site)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
    click.echo(f"The app is at {address}\nCtrl-C stops it.")
    with listener, suppress(KeyboardInterrupt):
        serve(site, app, listener)


command.params += setting_options(_OF_THE_MODEL)
