"""The result of `network`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from spectile.errors import InputError
from spectile.formats.graphml import write_graphml
from spectile.formats.outputs import write_table
from spectile.formats.run_records import RECORD
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.identification.network_labels import ANALOGUE
from spectile.identification.studies.study import UNMATCHED_FILE
from spectile.matching.methods import Method
from spectile.reports.explorer import EXPLORER, explorer_page, network_data, with_statuses
from spectile.reports.tables import Table
from spectile.results.destination import Destination
from spectile.results.result import Result

_MEANINGS = {
    "Nodes": "One for each spectrum.",
    "Edges": "Each joins two similar spectra.",
    "Components": "Molecular families: sets of nodes that edges connect.",
    "Largest": "The nodes of the largest family.",
    "Named": "Nodes that are identified as a putative compound.",
    "Isomers": "Nodes of which only the formula is sure.",
    "Analogues": "Nodes that resemble a library compound, which is no identification.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network(Result):
    """A molecular network: a node for each spectrum, and edges between similar ones."""

    method: Method
    nodes: pl.DataFrame
    edges: pl.DataFrame
    unmatched: pl.DataFrame | None = None  # `kind, id, reason`, if there is a table or given edges

    FILES = ("nodes.csv", "edges.csv", EXPLORER)

    def table(self) -> pl.DataFrame:
        """The edges."""
        return self.edges

    def summaries(self) -> list[Table]:
        sizes = np.bincount(self.nodes["component"].clip(0).to_numpy())
        counts = {
            "Nodes": len(self.nodes),
            "Edges": len(self.edges),
            "Components": len(sizes) - 1,
            "Largest": sizes[1:].max(initial=0),
            "Without edges": sizes[0],
        }
        if "library_level" in self.nodes.columns:
            titles = {PUTATIVE: "Named", ISOMERS: "Isomers", ANALOGUE: "Analogues"}
            levels = self.nodes["library_level"]
            counts |= {title: (levels == level).sum() for level, title in titles.items()}
        row = [f"{n:,}" for n in counts.values()]
        caption = f"To explore the network, open {EXPLORER} from the same folder in a browser."
        meanings = {name: meaning for name, meaning in _MEANINGS.items() if name in counts}
        return [Table("Network", list(counts), [row], labels=0, caption=caption, meanings=meanings)]

    @classmethod
    def destination(cls, path: Path) -> Destination:
        """The GraphML file, and the folder NAME-files beside it."""
        if path.suffix.lower() != ".graphml":
            raise InputError(f"{path}: a network's name must end in .graphml.")
        return Destination(path.with_name(f"{path.stem}-files") / RECORD, (path,))

    def write_named(self, path: Path) -> None:
        write_graphml(self.nodes, self.edges, path)

    def write_files(self, folder: Path) -> None:
        write_table(self.nodes, folder / "nodes.csv")
        write_table(self.edges, folder / "edges.csv")
        data = network_data(with_statuses(self.nodes), self.edges)
        (folder / EXPLORER).write_text(explorer_page(data, "Molecular network"), "utf-8")
        if self.unmatched is not None:
            write_table(self.unmatched, folder / UNMATCHED_FILE)
