"""`spectile compile`: build every kernel now, so that no later command waits."""

import click

from spectile.cli.running import place_options, places_given


@click.command("compile")
@place_options("workers")
def command(**places: str | None) -> None:
    """Compile every kernel now, on all cores, so that no later command waits for one.

    Kernels are kept in your cache folder, or under NUMBA_CACHE_DIR, for each kind of processor.
    """
    from spectile.api.compiling import compile_kernels

    ready: set[str] = set()
    for part, kernels in compile_kernels(places_given(places).get("workers")):
        ready |= kernels
        click.echo(f"Compiled {part}.")
    click.echo(f"{len(ready)} kernels are ready.")
