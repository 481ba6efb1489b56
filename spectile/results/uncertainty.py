"""The result of `uncertainty`."""

from dataclasses import asdict, dataclass
from pathlib import Path

import orjson
import polars as pl
from matplotlib.figure import Figure

from spectile.arrays import Floats, Singles
from spectile.evaluation.uncertainty import PAIR_SCHEMA, ErrorSums
from spectile.evaluation.uncertainty_signals import signals
from spectile.evaluation.uncertainty_tables import Summary, curve, curve_bins, tanimoto_bins
from spectile.formats.outputs import write_table
from spectile.reports.pairs import write_pairs
from spectile.reports.tables import Table
from spectile.reports.uncertainty import shown_tables
from spectile.reports.uncertainty_plots import plot_predictions, plot_threshold, plot_tsne
from spectile.results.result import Result
from spectile.storage.keys import Key
from spectile.storage.results import Store

SUMMARY_VERSION = 1
_TABLES = {"curve.csv": curve, "curve_bins.csv": curve_bins, "tanimoto_bins.csv": tanimoto_bins}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Uncertainty(Result):
    """How a dropout ensemble's error falls as its least certain pairs are left out."""

    sums: ErrorSums
    summary: Summary
    sample: tuple[Singles, Floats]  # some embeddings and their precursors, for the map
    seed: int
    ids: tuple[pl.Series, pl.Series]
    store: Store
    strips: list[list[Key]]  # each query block's tiles; none unless pairs were kept

    FILES = (*_TABLES, "threshold.png", "predictions.png", "tsne.png", "summary.json")

    def table(self) -> pl.DataFrame:
        """The error and the share of pairs that are kept, at each IQR threshold."""
        return curve(self.sums)

    def pairs(self) -> pl.DataFrame:
        """The pairs within `max_iqr`, by the rows of their two spectra."""
        tiles = (self.store.load(key) for strip in self.strips for key in strip)
        parts = [pl.DataFrame({name: tile[name] for name in PAIR_SCHEMA}) for tile in tiles]
        return pl.concat([PAIR_SCHEMA.to_frame(), *parts]).sort(PAIR_SCHEMA.names()[:2])

    def summaries(self) -> list[Table]:
        return shown_tables(self.sums, self.summary)

    def figures(self) -> dict[str, Figure]:
        return {
            "threshold": plot_threshold(self.sums, self.summary.target_rmse),
            "predictions": plot_predictions(self.sums),
            "tsne": plot_tsne(*self.sample, seed=self.seed),
        }

    def write_files(self, folder: Path) -> None:
        for name, table in _TABLES.items():
            write_table(table(self.sums), folder / name)
        content = {"format_version": SUMMARY_VERSION, **asdict(self.summary)}
        options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
        text = orjson.dumps(content | {"signals": signals(self.sums)}, option=options)
        (folder / "summary.json").write_bytes(text)
        if self.strips:
            strips = (map(self.store.load, strip) for strip in self.strips)
            write_pairs(folder / "pairs.csv", strips, *self.ids)
