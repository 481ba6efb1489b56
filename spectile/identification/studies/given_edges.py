"""Edges that a feature finder gives, such as between the adducts of one compound."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.errors import InputError
from spectile.formats.graphml import NOT_IN_XML
from spectile.formats.studies.edges import read_edges
from spectile.identification.studies.links import rows_of_ids
from spectile.identification.studies.study import NO_SPECTRUM, UNMATCHED_FILE, Study
from spectile.metadata import as_text
from spectile.spectra import Spectra
from spectile.spectra.peaks import singly_charged_precursors

SPECTRAL = "spectral"


@dataclass(frozen=True, eq=False)
class GivenEdges:
    """An edge ends at the first spectrum of a feature, and joins no components.

    A sodium adduct seldom has a spectrum, so a feature that only the table has becomes a node too.
    """

    path: Path
    table: pl.DataFrame
    spectra: Spectra
    sources: Ints  # a node for each edge, or -1
    targets: Ints
    bare: pl.DataFrame  # the features whose nodes follow the spectra's, with their `table_row`

    @classmethod
    def read(cls, path: str, spectra: Spectra, study: Study | None) -> Self:
        table = read_edges(Path(path)).unique(maintain_order=True)
        ends = pl.concat([table["source"], table["target"]])
        ids = spectra.column("feature_id").cast(pl.String).fill_null(spectra.column("id"))
        firsts = ids.arg_unique()
        nodes = np.append(firsts.to_numpy().astype(np.int64), -1)[rows_of_ids(ends, ids[firsts])]
        bare = pl.DataFrame(schema={"table_row": pl.Int64, "mz": pl.Float64})
        if study:
            features = study.table.features
            rows = rows_of_ids(ends, features["feature_id"])
            node_of_row = np.full(features.height + 1, -1)
            linked, first_spectra = np.unique(study.links.rows, return_index=True)
            node_of_row[linked[linked >= 0]] = first_spectra[linked >= 0]
            added = np.unique(rows[(nodes < 0) & (rows >= 0) & (node_of_row[rows] < 0)])
            node_of_row[added] = len(spectra) + np.arange(len(added))
            nodes = np.where(nodes < 0, node_of_row[rows], nodes)
            bare = features[added].with_columns(table_row=added)
        if table.height and nodes.max() < 0:
            raise InputError(
                f"No feature id in {path}, such as {ends[0]!r}, is that of a spectrum. Export the "
                "spectra and the edges from the same feature list."
            )
        return cls(Path(path), table, spectra, nodes[: table.height], nodes[table.height :], bare)

    @property
    def usable(self) -> Mask:
        return (self.sources >= 0) & (self.targets >= 0)

    @property
    def unmatched(self) -> pl.DataFrame:
        """`kind, id, reason` of each edge that is left out."""
        lacking = pl.when(pl.Series(self.sources < 0)).then("source").otherwise("target")
        table = self.table.with_columns(
            kind=pl.lit("edge"),
            id=pl.format("{} to {}", "source", "target"),
            reason=pl.format("the feature {} has no spectrum, and is in no feature table", lacking),
        )
        return table.filter(~self.usable).select("kind", "id", "reason")

    def finding(self) -> str:
        added, left = int(self.usable.sum()), int((~self.usable).sum())
        sentence = f"Added {added:,} edges from {as_text(self.path.name)}"
        if self.bare.height:
            sentence += f", and nodes for {self.bare.height:,} features without a spectrum"
        if left:
            sentence += f". {left:,} more end at no node; {UNMATCHED_FILE} lists them"
        return f"{sentence}."

    def with_bare_nodes(self, nodes: pl.DataFrame) -> pl.DataFrame:
        """The spectra's nodes, then those of the features that only edges reach."""
        if not self.bare.height:
            return nodes
        names = self.bare["feature_id"].str.replace_all(NOT_IN_XML, " ")
        while (taken := names.is_in(nodes["node"].implode())).any():
            names = (names + " #").zip_with(taken, names)
        further = self.bare.select(
            "feature_id",
            "retention_time",
            "adduct",
            "ion_group",
            node=names,
            label=pl.coalesce(pl.col("mz").round(4).cast(pl.String), names),
            precursor_mz="mz",
            peaks=0,
            component=-1,
            reason=pl.lit(NO_SPECTRUM),
        )
        further = further.select(column for column in further if column.count())
        return pl.concat([nodes, further], how="diagonal_relaxed")

    def after(self, edges: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
        """The spectral edges, then these. Their own score is no similarity, so it stands apart."""
        sources, targets = self.sources[self.usable], self.targets[self.usable]
        precursors = np.append(singly_charged_precursors(self.spectra), self.bare["mz"].to_numpy())
        components = nodes["component"]
        differences = (precursors[targets] - precursors[sources]).round(6)
        further = self.table.filter(self.usable).select(
            "type",
            "annotation",
            source=nodes["node"][sources],
            target=nodes["node"][targets],
            given_score="score",
            mass_difference=pl.Series(differences, nan_to_null=True),
            component=pl.when(components[sources] == components[targets]).then(components[sources]),
        )
        spectral = edges.with_columns(type=pl.lit(SPECTRAL))
        return pl.concat([spectral, further], how="diagonal_relaxed")
