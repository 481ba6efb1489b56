"""`spectile store`: show and free the space of a store of results."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

import click
from rich.filesize import decimal

from spectile.cli.running import print_table
from spectile.reports.tables import Table
from spectile.storage import activity
from spectile.storage.pruning import Stored, contents, prune
from spectile.storage.results import DEFAULT_NAME, Store

_DAY = 86400


def _open(location: str) -> Store:
    inside = Path(location, DEFAULT_NAME)
    return Store.open(inside if inside.is_dir() else location, create=False)


def _row(name: str, results: list[Stored]) -> list[str]:
    used = datetime.fromtimestamp(max(result.used for result in results))
    finished = sum(result.is_finished for result in results)
    size = decimal(sum(result.size for result in results))
    return [name, f"{finished:,}", f"{len(results) - finished:,}", size, f"{used:%Y-%m-%d %H:%M}"]


@click.group("store")
def command() -> None:
    """Show and free the space of a store of results.

    STORE is a folder or URL as for --store, or the --out of a run.
    """


@command.command("info")
@click.argument("store", default="results")
def info(store: str) -> None:
    """Show what STORE holds, by kind of result."""
    opened = _open(store)
    found = contents(opened)
    kinds = defaultdict(list)
    for result in found.results:
        kinds[result.key.partition("/")[0]].append(result)
    if kinds:
        rows = [*(_row(kind, kinds[kind]) for kind in sorted(kinds)), _row("all", found.results)]
        print_table(Table(opened.url, ["Kind", "Results", "Unfinished", "Size", "Last used"], rows))
    else:
        click.echo(f"{opened.url} holds no results.")
    if found.foreign:
        size = decimal(sum(found.foreign.values()))
        click.echo(f"Other files, which pruning leaves alone: {len(found.foreign):,} ({size}).")
    if live := activity.live_runs(opened.files, datetime.now().timestamp()):
        click.echo(f"Runs that are using it: {len(live)}.")


@command.command("prune")
@click.argument("store")
@click.option(
    "--older-than",
    "days",
    default=30.0,
    show_default=True,
    type=click.FloatRange(0, 100_000),
    metavar="DAYS",
    help="Remove what no run has used for this long. With 0, all that no live run has used.",
)
@click.option("--dry-run", is_flag=True, help="Only say how much would be removed.")
def prune_command(store: str, days: float, dry_run: bool) -> None:
    """Remove results that are no longer used. A run that needs one computes it again.

    It is safe beside running jobs, and removes only files that spectile wrote.
    """
    removed, live = prune(_open(store), days * _DAY, dry_run)
    size = decimal(sum(result.size for result in removed))
    verb = "Would remove" if dry_run else "Removed"
    count = f"{len(removed):,} result{'s' * (len(removed) != 1)}"
    click.echo(f"{verb} {count} ({size}) unused for {days:g} days.")
    if live:
        click.echo(f"Kept all that was used since the start of the live runs ({live}).")
