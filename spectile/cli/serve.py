"""`spectile serve`: run the flows that are launched from the UI or submitted."""

from contextlib import suppress

import click

from spectile.api import VERBS
from spectile.cli.running import place_options, places_given
from spectile.cli.ui import port_option, print_address


def _announce(served: list[str]) -> None:
    others = ", ".join(name for name in VERBS if name not in served)
    click.echo(f"Serving {', '.join(served)}." + f" {others} need the `deep` extra." * bool(others))


@click.command("serve")
@click.option(
    "--limit",
    default=1,
    show_default=True,
    type=click.IntRange(1, 256),
    metavar="N",
    help="How many runs at once. Others wait their turn.",
)
@place_options("store", "workers", "scheduler")
@port_option
def command(limit: int, port: int, **places: object) -> None:
    """Register every flow as a deployment, and run what is launched, until Ctrl-C.

    --store, --workers and --scheduler set the defaults of those runs.
    """
    from spectile.runtime.session import session

    with suppress(KeyboardInterrupt), session(port) as opened:
        from spectile.flows.serving import serve

        print_address(opened, port)
        defaults = places_given(places)
        serve(opened, limit, defaults, _announce)
