"""What the commands that run a flow share: their options, the run, and what it prints."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from spectile.api.options import PLACES
from spectile.cli.verbs import parameter_of
from spectile.errors import printable, printable_lines

if TYPE_CHECKING:
    from spectile.reports.tables import Table
    from spectile.results.result import Result
    from spectile.runtime.session import Session

Command = TypeVar("Command", bound=Callable[..., Any])

# In click's context: the function by which `spectile submit` takes a flow instead of running it.
SUBMITTER = "spectile.submitter"


def place_options(*names: str) -> Callable[[Command], Command]:
    """Options for where a run computes and stores, for a command that is no verb."""

    def decorate(command: Command) -> Command:
        parameters = [parameter_of(name, PLACES[name]) for name in reversed(names)]
        vars(command).setdefault("__click_params__", []).extend(parameters)
        return command

    return decorate


def places_given(options: dict[str, Any]) -> dict[str, Any]:
    """Those of `place_options` that were given, fit for a run that works in another folder."""
    given = {
        key: PLACES[key].checked(key, value) if key in PLACES else value
        for key, value in options.items()
        if value is not None
    }
    if "://" not in given.get("store", "://"):
        given["store"] = str(Path(given["store"]).expanduser().absolute())
    return given


def is_submitted() -> bool:
    """True under `spectile submit`, where a command must end in `run_flow`."""
    context = click.get_current_context(silent=True)
    return context is not None and SUBMITTER in context.meta


def run_flow(name: str, arguments: dict[str, Any]) -> None:
    """Run a verb as a flow, and print its result."""
    from spectile.runtime.session import session

    with session() as opened:
        launch(opened, name, arguments)


def launch(session: "Session", name: str, arguments: dict[str, Any]) -> None:
    from spectile.runtime.session import without_collection

    with without_collection():
        from spectile.flows import deployed, launching

        saved = launching.saved_parameters(name, arguments)
    if is_submitted():
        click.get_current_context().meta[SUBMITTER](session, name, saved)
        return
    run = launching.create_run(session, name, saved)
    hint = " (while `spectile ui` runs)" if session.server else ""
    click.echo(f"Run {session.link(run.id)}{hint}", err=True)
    try:
        result = launching.drive(name, run)
    except (KeyboardInterrupt, SystemExit):
        click.echo(f"\nStopped. To continue: spectile resume {str(run.id)[:8]}", err=True)
        raise
    folder, out = Path(saved[deployed.FOLDER]), saved["out"]
    print_result(result, out if folder == Path.cwd() or not out else folder / out)


def print_result(result: "Result", written: str | Path | None) -> None:
    for table in result.summaries():
        print_table(table)
    for finding in result.record.findings:
        click.echo(printable_lines(finding))
    for caution in result.cautions:
        click.echo(printable_lines(caution), err=True)
    if tasks := result.record.tasks:
        click.echo(f"Tasks: {tasks.total() - tasks['Cached']} computed, {tasks['Cached']} Cached.")
    if written:
        click.echo(printable(f"Wrote {written}"))


def print_table(table: "Table") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    shown = RichTable(
        title=Text(printable(table.title), "bold"), title_justify="left", box=box.SIMPLE_HEAD
    )
    for column, name in enumerate(table.header):
        justify: Any = "left" if column < table.labels else "right"
        shown.add_column(Text(printable(name)), justify=justify, overflow="fold")
    for row, cells in enumerate(table.rows):
        styles = ["bold" if (row, column) in table.best else "" for column in range(len(cells))]
        shown.add_row(*map(Text, map(printable_lines, cells), styles))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(shown)
