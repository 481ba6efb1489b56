"""`spectile submit`: start a run and return at once."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from spectile.api import VERBS
from spectile.cli.running import SUBMITTER
from spectile.cli.runs import watch_run
from spectile.errors import unknown_name

if TYPE_CHECKING:
    from spectile.runtime.session import Session

_COMMANDS = (*VERBS, "demo", "resume")


def _submit(watch: bool, session: "Session", name: str, parameters: dict[str, Any]) -> None:
    from spectile.flows.launching import queue, start_in_background

    if run := queue(session, name, parameters):
        pool = run.work_pool_name
        where = f"Queued for {f'a worker of the pool {pool}' if pool else '`spectile serve`'}"
    else:
        run = start_in_background(session, name, parameters)
        where = "Started in the background on this machine"
    click.echo(run.id)  # alone on the standard output, for scripts
    click.echo(f"{where}: {session.link(run.id)}", err=True)
    if watch:
        watch_run(session, str(run.id))


@click.command(
    "submit",
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
)
@click.option("--watch", is_flag=True, help="Follow the run, and fail if it fails.")
@click.argument("flow", metavar="COMMAND")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def command(context: click.Context, watch: bool, flow: str, arguments: tuple[str, ...]) -> None:
    """Start a run, print its id and return at once.

    COMMAND and ARGUMENTS are those of the direct command, as in `spectile submit benchmark
    data.tsv --out results`. The run goes to `spectile serve` if one is serving, and otherwise runs
    in the background on this machine.
    """
    root = context.find_root()
    assert isinstance(root.command, click.Group)
    direct = root.command.get_command(root, flow) if flow in _COMMANDS else None
    if not direct:
        raise unknown_name("command to submit", flow, _COMMANDS)
    rest = [argument for argument in arguments if argument != "--watch"]
    context.meta[SUBMITTER] = partial(_submit, watch or len(rest) < len(arguments))
    with direct.make_context(flow, rest, parent=root) as inner:
        direct.invoke(inner)
