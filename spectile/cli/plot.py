"""`spectile plot`: a mirror plot of two spectra."""

from pathlib import Path
from typing import Any

import click

from spectile.api.options import config_option, similarity_option
from spectile.cli.grouped import GroupedCommand
from spectile.cli.verbs import given_settings, more_queries_option, parameter_of, setting_options
from spectile.errors import printable_lines
from spectile.parameters import PARAMETERS


@click.command("plot", cls=GroupedCommand)
@click.argument("queries", type=click.Path(exists=True))
@click.argument("library", nargs=-1, type=click.Path(exists=True))
@click.option("--query-id", metavar="ID", help="The spectrum to draw above. [default: the first]")
@click.option("--library-id", metavar="ID", help="The one to draw below. [default: the best hit]")
@click.option(
    "--out",
    default="mirror.png",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .png, .svg or .pdf file.",
)
@click.option(
    "--scale",
    default="relative",
    show_default=True,
    type=click.Choice(["relative", "sqrt", "log10", "none"]),
    help="Of the intensity axis.",
)
def command(queries: str, library: tuple[str, ...], out: Path, **options: Any) -> None:
    """Draw two spectra before and after preprocessing, with the matched peaks marked.

    Without LIBRARY, both come from QUERIES. An ID is an id, a name, or `#` and a position from 1.
    """
    from spectile.api.mirror import plot_mirror
    from spectile.formats.outputs import refuse_overwrite
    from spectile.reports.figures import figure_format, save_figure

    figure_format(out)
    paths = [queries, *options.pop("more_queries")]
    refuse_overwrite([out], filter(None, [*paths, *library, options["config"]]))
    settings = given_settings(options, PARAMETERS)
    figure = plot_mirror(paths, list(library) or None, **options, **settings)
    save_figure(figure, out)
    click.echo(printable_lines(f"{figure.get_label()}\nWrote {out}"))


command.params += [
    more_queries_option(),
    parameter_of("similarity", similarity_option()),
    parameter_of("config", config_option()),
    *setting_options(PARAMETERS),
]
