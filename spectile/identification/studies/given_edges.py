"""Edges that a feature finder gives, such as between the adducts of one compound."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.errors import InputError
from spectile.formats.studies.edges import read_edges
from spectile.identification.studies.links import rows_of_ids
from spectile.identification.studies.study import UNMATCHED_FILE
from spectile.spectra import Spectra
from spectile.spectra.peaks import singly_charged_precursors

SPECTRAL = "spectral"


@dataclass(frozen=True, eq=False)
class GivenEdges:
    """An edge ends at the first spectrum of a feature. It joins no components."""

    path: Path
    table: pl.DataFrame
    spectra: Spectra
    sources: Ints  # a spectrum for each edge; -1 for a feature that has none
    targets: Ints

    @classmethod
    def read(cls, path: str, spectra: Spectra) -> Self:
        table = read_edges(Path(path)).unique(maintain_order=True)
        ids = spectra.column("feature_id").cast(pl.String).fill_null(spectra.column("id"))
        firsts = ids.arg_unique()
        rows = np.append(firsts.to_numpy().astype(np.int64), -1)
        sources, targets = (rows[rows_of_ids(table[end], ids[firsts])] for end in table.columns[:2])
        if table.height and max(sources.max(), targets.max()) < 0:
            raise InputError(
                f"No feature id in {path}, such as {table['source'][0]!r}, is that of a spectrum. "
                "Export the spectra and the edges from the same feature list."
            )
        return cls(Path(path), table, spectra, sources, targets)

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
            reason=pl.format("the feature {} has no fragment spectrum", lacking),
        )
        return table.filter(~self.usable).select("kind", "id", "reason")

    def finding(self) -> str:
        added, left = int(self.usable.sum()), int((~self.usable).sum())
        rest = f" {left:,} more end at a feature without a spectrum; see {UNMATCHED_FILE}."
        return f"Added {added:,} edges from {self.path.name}.{rest if left else ''}"

    def after(self, edges: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
        """The spectral edges, then these. Their own score is no similarity, so it stands apart."""
        sources, targets = self.sources[self.usable], self.targets[self.usable]
        precursors, components = singly_charged_precursors(self.spectra), nodes["component"]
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
