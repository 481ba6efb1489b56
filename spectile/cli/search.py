"""`spectile search`: identify spectra in a library."""

from typing import Any

import click

from spectile.cli.running import flow_options, is_submitted, run_flow
from spectile.cli.search_options import search_options


@click.command("search")
@click.argument("queries", type=click.Path(exists=True))
@click.argument("library", nargs=-1, required=True, type=click.Path(exists=True))
@click.option(
    "--out",
    default="hits.csv",
    show_default=True,
    type=click.Path(dir_okay=False),
    help="The table of hits: .csv, .tsv or .parquet.",
)
@click.option(
    "--top", default=10, show_default=True, type=click.IntRange(1), help="Hits for each query."
)
@click.option(
    "--all-scores",
    type=click.Path(),
    help="Also write every pair's score, candidate or not: .zarr, .csv or .tsv.",
)
@click.option("--report", is_flag=True, help="Also write report.html beside --out.")
@search_options()
@flow_options
def command(queries: str, library: tuple[str, ...], **options: Any) -> None:
    """Find the best matches of QUERIES in LIBRARY, each a file or a folder of any format.

    With no similarity named, it chooses by the spectra: an identity search for MS/MS, or nominal
    mass for EI. With --store or --scheduler it runs as a flow that can resume.
    """
    if options["store"] or options["scheduler"] or is_submitted():
        run_flow("search", queries=queries, library=list(library), **options)
        return

    from spectile.matching.configs import gather_settings
    from spectile.matching.search_inputs import SearchInputs
    from spectile.matching.searcher import all_cores, nearest
    from spectile.reports.search import output_paths, write_search

    outputs, config = (options["out"], options["all_scores"], options["report"]), options["config"]
    name, settings = gather_settings(options["similarity"], config, options["settings"])
    others = [config, *options["settings"].values()]
    inputs = SearchInputs.read(queries, library, output_paths(*outputs), others)
    method = inputs.pairing.method(name, settings)
    for note in inputs.notes(method):
        click.echo(note, err=True)
    click.echo(f"Searching with {method.describe()}.")
    neighbours = nearest(
        inputs.queries.spectra,
        inputs.library.spectra,
        method.similarity,
        method.candidates,
        min(options["top"], len(inputs.library.spectra)),
        options["workers"] or all_cores(),
        options["block_size"],
    )
    click.echo(write_search(inputs, method, neighbours, *outputs))
    click.echo(f"Wrote {options['out']}")
