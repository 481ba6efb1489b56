"""`spectile plot`: a mirror plot of two spectra."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectile.cli.search_options import search_options
from spectile.errors import InputError

if TYPE_CHECKING:
    from spectile.spectra import Spectra


@click.command("plot")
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
@search_options()
def command(
    queries: str,
    library: tuple[str, ...],
    query_id: str | None,
    library_id: str | None,
    out: Path,
    scale: str,
    similarity: str | None,
    config: str | None,
    settings: dict[str, Any],
) -> None:
    """Draw two spectra before and after preprocessing, with the matched peaks marked.

    Without LIBRARY, both come from QUERIES. An ID is an id, a name, or `#` and a position from 1.
    """
    from spectile.matching.configs import gather_settings
    from spectile.matching.search_inputs import SearchInputs
    from spectile.matching.searcher import nearest
    from spectile.reports.figures import figure_format, save_figure
    from spectile.reports.mirror import plot_mirror

    figure_format(out)
    inputs = SearchInputs.read(queries, library or [queries], [out], [config])
    method = inputs.pairing.method(*gather_settings(similarity, config, settings))
    query_row = _find(inputs.queries.spectra, query_id or "#1", queries)
    query, spectra = inputs.queries.spectra[query_row], inputs.library.spectra
    if library_id:
        row = _find(spectra, library_id, ", ".join(library or [queries]))
    else:
        best = nearest(query, spectra, method.similarity, method.candidates, k=2).rows[0].tolist()
        row = next((row for row in best if library or row != query_row), -1)
        if row < 0:
            raise InputError(
                "The query has no candidate. Name one with --library-id, or try --open."
            )
    for side in (query, spectra[row]):
        if reason := method.similarity.unscorable(side)[0]:
            raise InputError(f"{side.metadata['id'][0]!r} cannot be scored: {reason}.")
    alignment = method.similarity.align(query, spectra[row])
    out.parent.mkdir(parents=True, exist_ok=True)
    caption = method.describe_similarity()
    save_figure(plot_mirror(query, spectra[row], alignment, caption, scale), out)
    click.echo(f"Score {alignment.score:.4f} with {caption}.\nWrote {out}")


def _find(spectra: "Spectra", wanted: str, source: str) -> int:
    for column in ("id", "feature_id", "name"):
        rows = (spectra.column(column) == wanted).arg_true()
        if len(rows) == 1:
            return int(rows[0])
        if len(rows):
            places = ", ".join(f"#{row + 1}" for row in rows[:10])
            raise InputError(
                f"{source} has {len(rows)} spectra called {wanted!r}. Choose {places}."
            )
    if wanted[:1] == "#" and wanted[1:].isdecimal() and 0 < int(wanted[1:]) <= len(spectra):
        return int(wanted[1:]) - 1
    examples = ", ".join(map(repr, spectra.metadata["id"][:3]))
    raise InputError(f"{source} has no spectrum {wanted!r}. Its ids begin {examples}.")
