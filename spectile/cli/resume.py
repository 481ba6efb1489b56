"""`spectile resume`: continue a run from its saved settings."""

from typing import Any

import click

from spectile.cli.running import launch, place_options, places_given
from spectile.errors import InputError


@click.command("resume")
@click.argument("run")
@place_options("store", "workers", "scheduler")
@click.option("--local", is_flag=True, help="Run on this machine, not on the run's cluster.")
@click.option(
    "--working-folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="Where the run's relative paths start, if its files have moved.",
)
def command(run: str, local: bool, **changes: Any) -> None:
    """Continue a run from its saved settings. What it finished shows as Cached.

    RUN is an id from `spectile runs`, the start of one, a run's name, or `last`. Options that are
    left out stay as the run had them.
    """
    from spectile.runtime.session import session

    if local and changes["scheduler"]:
        raise InputError("Give --local or --scheduler, not both.")
    with session() as opened:
        from spectile.runtime.history import find_run

        found = find_run(opened, run)
        if not found.has_ended:
            raise InputError(
                f"{found.name} is still {found.state}. To follow it: spectile runs {found.id[:8]}"
            )
        click.echo(f"Resuming {found.name}, which ended as {found.state}.", err=True)
        given = places_given(changes)
        if local or ("workers" in given and "scheduler" not in given):
            given["scheduler"] = None
        launch(opened, found.flow, found.parameters | given)
