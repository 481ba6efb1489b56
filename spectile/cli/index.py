"""`spectile index`: store, list and drop the indices of a library."""

from typing import Any

import click

from spectile.api.options import PLACES, config_option, similarity_option
from spectile.cli.verbs import given_settings, own_setting_option, parameter_of, setting_options
from spectile.parameters import PARAMETERS


@click.command("index")
@click.argument("library")
@click.option("--list", "lists", is_flag=True, help="Only list the indices.")
@click.option("--drop", metavar="ID", help="Remove the index with this id, or all.")
def command(
    library: str,
    lists: bool,
    drop: str | None,
    similarity: str | None,
    config: str | None,
    workers: str | None,
    **options: Any,
) -> None:
    """Store the index that `spectile search` uses with the same options.

    LIBRARY is a .zarr library. Later searches find the index by themselves, and appends keep it
    current. It changes no result. Indices that are stale or damaged are renewed too.
    """
    from spectile.api.index import change_indices, indices_of

    settings = given_settings(options, PARAMETERS)
    if lists and (drop or similarity or config or settings):
        raise click.UsageError("--list takes no other option.")
    if not lists:
        threads = PLACES["workers"].checked("workers", workers)
        for note in change_indices(library, similarity, config, settings, drop, threads):
            click.echo(note, err=True)
    indices = indices_of(library)
    for id, description, state, size in indices.iter_rows():
        click.echo(f"{id}  {state:<7} {size / 1e6:>9,.1f} MB  {description}")
    if indices.is_empty():
        click.echo(f"{library} has no index.")


command.params += [
    parameter_of("similarity", similarity_option()),
    parameter_of("config", config_option()),
    parameter_of("workers", PLACES["workers"]),
    *setting_options(PARAMETERS),
    own_setting_option(),
]
