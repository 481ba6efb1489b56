"""A molecular network: all spectra against all, with identifications as labels."""

from typing import TYPE_CHECKING, Any

from spectile.api.options import (
    AnySpectra,
    config_option,
    file_option,
    option,
    settings_but,
    similarity_option,
    spectra_argument,
)
from spectile.api.predicting import (
    check_unknowns,
    given_predictor,
    predict_unknowns,
    predictor_option,
)
from spectile.api.study import check_study, group_option, read_study, samples_option, table_option
from spectile.api.verb import Arguments, verb
from spectile.errors import InputError
from spectile.identification.levels import error_rate
from spectile.parameters import count, not_negative, number, positive_count

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.network import Network


def _check(arguments: Arguments) -> None:
    check_study(arguments)
    check_unknowns(arguments)
    if arguments["analogues"] and arguments["library"] is None:
        raise InputError("--analogues needs a --library.")


@verb(
    "network.graphml",
    "The GraphML file. Tables and settings go to the folder NAME-files beside it.",
    settings=settings_but(
        "polarity",
        "adduct",
        "library_ids",
        "open",
        "open_without_precursor",
        "remove_precursor",
        "reverse",
        "reverse_penalty",  # an edge has no direction
    ),
    check=_check,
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
        "Reference spectra, whose accepted identifications label the nodes. Repeat it for several.",
        kind="spectra",
        repeat=True,
        metavar="PATH",
    ),
    fdr: float = option(
        0.05, "The share of identified nodes that may be wrong.", error_rate, metavar="SHARE"
    ),
    library_min_score: float | None = option(
        None, "The lowest score of a label. By default 0.7 for analogues, and else none.", number
    ),
    analogues: bool = option(
        False, "Label nodes that are not identified with a similar compound of any precursor m/z."
    ),
    unknowns: bool = option(
        False, "Give unnamed nodes their best formula and, with a library or predictor, analogue."
    ),
    predictor: Any = predictor_option(),
    table: str | None = table_option(),
    samples: str | None = samples_option(),
    group: list[str] = group_option(),
    edges: str | None = file_option("Further edges between features, as mzmine exports them."),
    **settings: Any,
) -> "Network":
    """Link similar spectra into a molecular network for Cytoscape.

    The defaults are GNPS's: --min-score 0.7, --min-matched-peaks 6 and, for `auto`, the modified
    cosine of square-root intensities within 0.02 Da, without the peaks near the precursor.
    """
    import polars as pl

    from spectile.formats.graphml import CYTOSCAPE_COLUMNS
    from spectile.identification.network_labels import identified_nodes, labelled, with_analogues
    from spectile.identification.ranking import adduct_hints, rank_candidates
    from spectile.identification.studies.given_edges import GivenEdges
    from spectile.identification.studies.study import UNMATCHED_FILE
    from spectile.matching.configs import user_layer
    from spectile.matching.methods import counts_of, describe_counts
    from spectile.matching.network_methods import MIN_SCORE, NetworkMethod
    from spectile.matching.network_tables import edges_table, nodes_table
    from spectile.matching.networks import components, limit_components
    from spectile.results.network import Network

    layer, saved = user_layer(similarity, None, settings), user_layer(similarity, config, None)
    run.claim(Network, [UNMATCHED_FILE] if table or edges else [])
    own, adducts = run.read(spectra).spectra, None
    if study := read_study(run, own, table, samples, group):
        own, adducts = study.spectra, study.adducts.fill_null(adduct_hints(own))
    given = GivenEdges.read(edges, own, study) if edges else None
    predictor = given_predictor(run, predictor)
    references = None if library is None else run.library(library)

    linking = NetworkMethod.resolve(own, layer, remove_precursor, saved)
    methods, compared = {"network": linking.method}, linking.compared(own)
    links = limit_components(
        linking.edges(compared, top_k, run.searcher), len(own), max_component_size
    )
    reasons = linking.method.unscorable(compared)
    nodes = nodes_table(own, components(links, len(own)), reasons)
    linked = edges_table(compared, linking.method, links, nodes)

    if references is not None:
        ranking = rank_candidates(own, references, run.searcher, adducts)
        found = identified_nodes(ranking, references, fdr, library_min_score)
        run.tell(f"Nodes are identified as by identify, at an error rate of {100 * fdr:g} %.")
        if analogues:
            least = MIN_SCORE if library_min_score is None else library_min_score
            methods["analogues"], hits = linking.analogues(own, references, least, run.searcher)
            found = with_analogues(found, hits)
        nodes = labelled(nodes, found)
    if unknowns:
        from spectile.identification.unknowns import with_unknowns

        nodes = with_unknowns(nodes, predict_unknowns(run, own, references, predictor))
    if given:
        nodes = given.with_bare_nodes(nodes)
        linked = given.after(linked, nodes)
        run.tell(given.finding())
    if study:
        nodes = study.beside(nodes, given.bare["table_row"] if given else [], CYTOSCAPE_COLUMNS)
    lacking = [source.unmatched for source in (study, given) if source]
    unmatched = pl.concat(lacking) if lacking else None

    run.tell(f"Spectra: {describe_counts(counts_of(own))}.")
    described = {role: method.settings() for role, method in methods.items()}
    run.resolved(methods=described, remove_precursor=linking.window)
    run.tell(*(f"{role.capitalize()}: {method.describe()}." for role, method in methods.items()))
    if linking.window:
        run.tell(f"Peaks within {linking.window:g} Da of the precursor made no edge.")
    run.note(*linking.method.notes)
    if unscored := reasons.count():
        run.note(f"{unscored:,} of the nodes can have no edge: {reasons.drop_nulls()[0]}.")
    return Network(
        record=run.record, method=linking.method, nodes=nodes, edges=linked, unmatched=unmatched
    )
