"""What the commands that run a flow share: their options, the run, and what it prints."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from spectile.reports.tables import Table

Command = TypeVar("Command", bound=Callable[..., Any])

# In click's context: the function by which `spectile submit` takes a flow instead of running it.
SUBMITTER = "spectile.submitter"

_FLOW_OPTIONS = [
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
    click.option(
        "--block-size",
        type=click.IntRange(1),
        metavar="N",
        help="Spectra in a block. It changes no result. [default: by the size of the job]",
    ),
]


def flow_options(command: Command) -> Command:
    for option in reversed(_FLOW_OPTIONS):
        command = option(command)
    return command


def is_submitted() -> bool:
    """True under `spectile submit`, where a command must end in `run_flow`."""
    context = click.get_current_context(silent=True)
    return context is not None and SUBMITTER in context.meta


def run_flow(name: str, **parameters: Any) -> None:
    """Run the flow of this name in `spectile.flows`, and print its outcome."""
    from spectile.flows.session import session, without_collection

    with session():
        with without_collection():
            flow = getattr(import_module(f"spectile.flows.{name}"), name)
        outcome = flow(**parameters)
        for table in outcome.tables:
            print_table(table)
        for note in outcome.notes:
            click.echo(note, err=True)
        cached = outcome.tasks["Cached"]
        click.echo(f"Tasks: {outcome.tasks.total() - cached} computed, {cached} Cached.")
        click.echo(f"Wrote {outcome.written}")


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
