"""What the commands that run a flow share: their options, the run, and what it prints."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from spectile.flows.outcome import Outcome
    from spectile.reports.tables import Table
    from spectile.runtime.session import Session

Command = TypeVar("Command", bound=Callable[..., Any])

# In click's context: the function by which `spectile submit` takes a flow instead of running it.
SUBMITTER = "spectile.submitter"

_PLACE_OPTIONS = [
    click.option(
        "--store",
        metavar="PATH",
        help="The folder or URL of stored results, from which a run resumes. [default: in --out]",
    ),
    click.option(
        "--workers",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="How many cores to use on this machine. [default: all]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Use this existing Dask cluster."),
]
_block_size_option = click.option(
    "--block-size",
    type=click.IntRange(1),
    metavar="N",
    help="Spectra in a block. It changes no result. [default: by the size of the job]",
)


def place_options(command: Command) -> Command:
    """Where a run computes and stores."""
    for option in reversed(_PLACE_OPTIONS):
        command = option(command)
    return command


def places_given(options: dict[str, Any]) -> dict[str, Any]:
    """Those of `place_options` that were given, fit for a run that works in another folder."""
    given = {key: value for key, value in options.items() if value is not None}
    if "://" not in given.get("store", "://"):
        given["store"] = str(Path(given["store"]).expanduser().absolute())
    return given


def flow_options(command: Command) -> Command:
    return place_options(_block_size_option(command))


def is_submitted() -> bool:
    """True under `spectile submit`, where a command must end in `run_flow`."""
    context = click.get_current_context(silent=True)
    return context is not None and SUBMITTER in context.meta


def run_flow(name: str, /, **parameters: Any) -> None:
    """Run the flow of this name in `spectile.flows`, and print its outcome."""
    from spectile.runtime.session import session

    with session() as opened:
        launch(opened, name, parameters)


def launch(session: "Session", name: str, parameters: dict[str, Any]) -> None:
    from spectile.runtime.session import server_fault, without_collection

    with without_collection():
        from spectile.flows import deployed, launching

        saved = launching.saved_parameters(name, parameters)
    if is_submitted():
        click.get_current_context().meta[SUBMITTER](session, name, saved)
        return
    run = launching.create_run(session, name, saved)
    hint = " (while `spectile ui` runs)" if session.server else ""
    click.echo(f"Run {session.link(run.id)}{hint}", err=True)
    deployed.finished.clear()
    try:
        launching.drive(name, run)
    except (KeyboardInterrupt, SystemExit):
        click.echo(f"\nStopped. To continue: spectile resume {str(run.id)[:8]}", err=True)
        raise
    except Exception as error:
        if not (deployed.finished and server_fault(error)):
            raise
        click.echo("The Prefect server went away, so its record of the run is short.", err=True)
    outcome, folder = deployed.finished[0], Path(saved[deployed.FOLDER])
    _print_outcome(outcome, outcome.written if folder == Path.cwd() else folder / outcome.written)


def _print_outcome(outcome: "Outcome", written: Path) -> None:
    for table in outcome.tables:
        print_table(table)
    for note in outcome.notes:
        click.echo(note, err=True)
    cached = outcome.tasks["Cached"]
    click.echo(f"Tasks: {outcome.tasks.total() - cached} computed, {cached} Cached.")
    click.echo(f"Wrote {written}")


def print_table(table: "Table") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    shown = RichTable(title=Text(table.title, "bold"), title_justify="left", box=box.SIMPLE_HEAD)
    for column, name in enumerate(table.header):
        justify: Any = "left" if column < table.labels else "right"
        shown.add_column(Text(name), justify=justify, overflow="fold")
    for row, cells in enumerate(table.rows):
        styles = ["bold" * ((row, column) in table.best) for column in range(len(cells))]
        shown.add_row(*map(Text, cells, styles))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(shown)
