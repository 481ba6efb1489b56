"""`spectile ui`: keep the Prefect server up, to look at runs."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from spectile.runtime.session import Session

port_option = click.option(
    "--port",
    default=0,
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port on 127.0.0.1. [default: that of last time, or a free one]",
)


def print_address(session: "Session", port: int) -> None:
    session.client.hello()
    click.echo(f"The Prefect UI is at {session.ui}")
    if not (server := session.server):
        click.echo("That is the server of PREFECT_API_URL. Sign in with its password.")
        return
    if port and not server.address.endswith(f":{port}"):
        click.echo(f"The server was running already, so it is not on port {port}.")
    click.echo(f"Sign in with the whole line in {server.state.auth_file}")
    if sys.stdout.isatty():  # never into a log
        click.echo(f"  {server.auth_string}")


@click.command("ui")
@port_option
def command(port: int) -> None:
    """Show past and present runs in the Prefect UI, until Ctrl-C.

    It listens on this machine only. From another, forward its port with `ssh -L`.
    """
    from spectile.runtime.session import session

    with suppress(KeyboardInterrupt), session(port) as opened:
        from spectile.flows.serving import watch_runs

        print_address(opened, port)
        click.echo("Ctrl-C stops it.")
        watch_runs(opened)
