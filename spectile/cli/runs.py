"""`spectile runs`: list runs, or follow one."""

from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING

import click

from spectile.cli.running import print_table
from spectile.errors import SpectileError, printable_lines
from spectile.reports.tables import Table

if TYPE_CHECKING:
    from spectile.runtime.history import RunStatus
    from spectile.runtime.session import Session


def _row(run: "RunStatus") -> list[str]:
    started = f"{run.created.astimezone():%Y-%m-%d %H:%M}"
    return [run.id[:8], run.name, run.state, started, str(timedelta(seconds=round(run.seconds)))]


def watch_run(session: "Session", run_id: str) -> None:
    """Print a run's log as it grows, and then its tables. Raises an error if the run fails."""
    from spectile.runtime.history import follow, tables_of

    try:
        for run, lines in follow(session, run_id):  # noqa: B007
            for line in lines:
                click.echo(printable_lines(line), err=True)
    except KeyboardInterrupt:
        click.echo(f"\nThe run goes on. To follow it: spectile runs {run_id[:8]}", err=True)
        raise
    if run.state != "Completed":
        raise SpectileError(f"The run ended as {run.state}. {run.message}")
    for table in tables_of(session, run_id):
        print_table(table)


@click.command("runs")
@click.argument("run", required=False)
@click.option(
    "--limit",
    default=20,
    show_default=True,
    type=click.IntRange(1),
    metavar="N",
    help="How many of the newest to list.",
)
def command(run: str | None, limit: int) -> None:
    """List runs, newest first. With RUN, follow that one to its end and print its tables.

    RUN is an id, the start of one, a run's name, or `last`.
    """
    from spectile.runtime.session import session

    with session() as opened:
        from spectile.runtime.history import find_run, runs

        if run:
            found = find_run(opened, run)
            click.echo(f"{found.name}: {opened.link(found.id)}", err=True)
            watch_run(opened, found.id)
        elif rows := [_row(found) for found in islice(runs(opened), limit)]:
            print_table(Table("Runs", ["Id", "Name", "State", "Started", "Time"], rows, labels=4))
        else:
            click.echo("No runs yet.")
