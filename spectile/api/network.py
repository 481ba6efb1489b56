"""A molecular network: all spectra against all, with library hits as labels."""

from typing import TYPE_CHECKING, Any

from spectile.api.options import (
    AnySpectra,
    config_option,
    option,
    settings_but,
    similarity_option,
    spectra_argument,
)
from spectile.api.verb import Arguments, verb
from spectile.errors import InputError
from spectile.parameters import count, not_negative, number, positive_count

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.network import Network


def _check_analogues(arguments: Arguments) -> None:
    if arguments["analogues"] and arguments["library"] is None:
        raise InputError("--analogues needs a --library.")


@verb(
    "network.graphml",
    "The GraphML file. Tables and settings go to the folder NAME-files beside it.",
    settings=settings_but(
        "polarity", "adduct", "library_ids", "open", "open_without_precursor", "remove_precursor"
    ),
    check=_check_analogues,
)
def network(
    run: "Run[Network]",
    spectra: AnySpectra = spectra_argument("The spectra to link.", repeat=True),
    similarity: Any = similarity_option(),
    *,
    config: Any = config_option(),
    top_k: int = option(
        10,
        "An edge joins two spectra that are among each other's best so many.",
        positive_count,
        aliases=("top",),
        metavar="N",
    ),
    max_component_size: int = option(
        100, "Larger components lose their weakest edges; 0 for no limit.", count, metavar="N"
    ),
    remove_precursor: float | None = option(
        None,
        "Ignore peaks this close to the precursor. By default 17 for auto, else 0.",
        not_negative,
        metavar="DA",
    ),
    library: AnySpectra = option(
        None,
        "Reference spectra, whose best hits label the nodes. Repeat it for several.",
        kind="spectra",
        repeat=True,
        metavar="PATH",
    ),
    library_min_score: float = option(0.7, "The lowest score of a library hit.", number),
    analogues: bool = option(
        False, "Search the library as the network is searched, at any precursor m/z."
    ),
    **settings: Any,
) -> "Network":
    """Link similar spectra into a molecular network for Cytoscape.

    The defaults are GNPS's: --min-score 0.7, --min-matched-peaks 6 and, for `auto`, the modified
    cosine of square-root intensities within 0.02 Da, without the peaks near the precursor.
    """
    from spectile.matching.configs import user_layer
    from spectile.matching.methods import counts_of, describe_counts
    from spectile.matching.network_methods import NetworkMethod
    from spectile.matching.network_tables import edges_table, nodes_table
    from spectile.matching.networks import components, limit_components
    from spectile.results.network import Network

    layer, saved = user_layer(similarity, None, settings), user_layer(similarity, config, None)
    run.claim(Network)
    own = run.read(spectra).spectra
    references = None if library is None else run.library(library)
    linking = NetworkMethod.resolve(own, layer, remove_precursor, saved)
    methods, compared, hits = {"network": linking.method}, linking.compared(own), None
    links = limit_components(
        linking.edges(compared, top_k, run.searcher), len(own), max_component_size
    )
    if references is not None:
        methods["library"], hits = linking.library_hits(
            own, references, saved | layer, library_min_score, analogues, run.searcher
        )
    reasons = linking.method.unscorable(compared)
    nodes = nodes_table(own, components(links, len(own)), reasons, hits)
    edges = edges_table(compared, linking.method, links, nodes)
    run.tell(f"Spectra: {describe_counts(counts_of(own))}.")
    described = {role: method.settings() for role, method in methods.items()}
    run.resolved(methods=described, remove_precursor=linking.window)
    run.tell(*(f"{role.capitalize()}: {method.describe()}." for role, method in methods.items()))
    if linking.window:
        run.tell(f"Peaks within {linking.window:g} Da of the precursor made no edge.")
    run.note(*linking.method.notes)
    if unscored := reasons.count():
        run.note(f"{unscored:,} of the nodes can have no edge: {reasons.drop_nulls()[0]}.")
    return Network(record=run.record, method=linking.method, nodes=nodes, edges=edges)
