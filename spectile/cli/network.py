"""`spectile network`: a molecular network for Cytoscape."""

from typing import Any

import click

from spectile.cli.running import flow_options, run_flow
from spectile.cli.search_options import search_options


@click.command("network")
@click.argument("spectra", nargs=-1, required=True, type=click.Path(exists=True))
@click.option(
    "--out",
    default="network.graphml",
    show_default=True,
    type=click.Path(dir_okay=False),
    help="The GraphML file. Tables and settings go to the folder NAME-files beside it.",
)
@click.option(
    "--top-k",
    "--top",
    "top_k",
    default=10,
    show_default=True,
    type=click.IntRange(1),
    help="An edge joins two spectra that are among each other's best so many.",
)
@click.option(
    "--max-component-size",
    default=100,
    show_default=True,
    type=click.IntRange(0),
    help="Larger components lose their weakest edges; 0 for no limit.",
)
@click.option(
    "--remove-precursor",
    type=click.FloatRange(0),
    metavar="DA",
    help="Ignore peaks this close to the precursor. [default: 17 for auto, else 0]",
)
@click.option(
    "--library",
    multiple=True,
    type=click.Path(exists=True),
    help="Reference spectra, whose best hits label the nodes. Repeat it for several.",
)
@click.option(
    "--library-min-score", default=0.7, show_default=True, help="The lowest score of a library hit."
)
@click.option(
    "--analogues",
    is_flag=True,
    help="Search the library as the network is searched, at any precursor m/z.",
)
@search_options(without=("polarity", "adduct", "library_ids", "open", "open_without_precursor"))
@flow_options
def command(spectra: tuple[str, ...], library: tuple[str, ...], **options: Any) -> None:
    """Link similar SPECTRA into a molecular network for Cytoscape.

    The defaults are GNPS's: --min-score 0.7, --min-matched-peaks 6 and, for `auto`, the modified
    cosine of square-root intensities within 0.02 Da, without the peaks near the precursor.
    """
    run_flow("network", spectra=list(spectra), library=list(library), **options)
