"""A molecular network as tables of nodes and edges."""

import polars as pl

from spectile.arrays import Ints
from spectile.formats.graphml import NOT_IN_XML
from spectile.matching.passes import Method
from spectile.spectra import Spectra
from spectile.spectra.peaks import singly_charged_precursors

_OWN_COLUMNS = (
    *("feature_id", "file", "retention_time", "charge", "polarity", "adduct", "ion_group"),
    *("formula", "smiles", "inchikey"),
)


def node_names(ids: pl.Series) -> pl.Series:
    """The ids; one that is repeated gets its spectrum's number, as in `17 #204`."""
    names = ids.str.replace_all(NOT_IN_XML, " ")
    numbers = pl.int_range(1, len(ids) + 1, eager=True).cast(pl.String)
    while (repeated := names.is_duplicated()).any():
        names = (names + " #" + numbers).zip_with(repeated, names)
    return names.alias("node")


def nodes_table(spectra: Spectra, component_of: Ints, reasons: pl.Series) -> pl.DataFrame:
    """A row for each spectrum."""
    present = spectra.metadata.columns
    nodes = spectra.metadata.select(
        node_names(spectra.metadata["id"]),
        pl.col("id").alias("spectrum_id"),
        pl.Series("precursor_mz", spectra.precursor_mz, nan_to_null=True),
        pl.Series("peaks", spectra.sizes),
        pl.Series("component", component_of),
        *(name for name in _OWN_COLUMNS if name in present),
        # Cytoscape keeps `name` for the node's own.
        spectra.column("name").alias("compound_name"),
        reasons.alias("reason"),
    )
    labels = [
        pl.col("compound_name"),
        pl.col("precursor_mz").round(4).cast(pl.String),
        pl.col("node"),
    ]
    return nodes.select("node", pl.coalesce(labels).alias("label"), pl.exclude("node"))


def edges_table(
    spectra: Spectra, method: Method, edges: pl.DataFrame, nodes: pl.DataFrame
) -> pl.DataFrame:
    """The edges between named nodes, with what is known of each."""
    sources, targets = edges["source"].to_numpy(), edges["target"].to_numpy()
    similarity = method.similarity.runnable_here()
    further = similarity.hit_columns(spectra, spectra, sources, targets)
    precursors = singly_charged_precursors(spectra)
    columns = {
        "source": nodes["node"][sources],
        "target": nodes["node"][targets],
        "score": edges["score"],
        **further,
        "mass_difference": (precursors[targets] - precursors[sources]).round(6),
        "component": nodes["component"][sources],
    }
    if similarity.matches_peaks:
        columns["matched_peaks"] = method.score_pairs(spectra, spectra, sources, targets)[1]
    return pl.DataFrame(columns, nan_to_null=True)
