"""The accepted matches, with both spectra of each: what the exports and the report are made of."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from spectile.arrays import Floats, Mask
from spectile.chemistry.compounds import structures_of
from spectile.chemistry.formulas import mass_of, parse_formula
from spectile.identification.ions import Ions
from spectile.identification.levels import ISOMERS
from spectile.identification.msms_evidence import PRECURSOR_GAP
from spectile.identification.ranking import DESCRIBED, Ranking
from spectile.kernels.evidence import ACCURATE_RELATIVE, ACCURATE_TOLERANCE, UNIT_TOLERANCE
from spectile.matching.library import Library
from spectile.spectra import Spectra
from spectile.spectra.kinds import UNIT
from spectile.spectra.peaks import selected_precursors

SEPARATOR = " | "  # between the names in `alternatives`


@dataclass(frozen=True, eq=False)
class MarkedPeaks:
    """One spectrum, and which of its peaks the other has too."""

    peaks: Floats  # (peaks, 2): m/z and intensity
    matched: Mask


@dataclass(frozen=True, eq=False)
class Accepted:
    """A row for each putative compound, and for each listed isomer; by feature, the best first.

    `feature` is a row of the verdicts. The best of a feature has the feature's own `probability`.
    """

    table: pl.DataFrame
    queries: Spectra  # one for each row
    references: Spectra

    @classmethod
    def of(cls, verdicts: pl.DataFrame, ranking: Ranking, library: Library) -> Self:
        features = verdicts.with_row_index("feature").filter(pl.col("level").is_not_null())
        features = features.select(
            "query_row",
            "level",
            "q_value",
            "formula_probability",
            pl.col("feature").cast(pl.Int64),
            pl.col("library_row", "formula", "probability", "alternatives").name.prefix("feature_"),
        )
        is_best = pl.col("library_row") == pl.col("feature_library_row")
        listed, name = (
            pl.concat_str(pl.lit(SEPARATOR), column, pl.lit(SEPARATOR))
            for column in ("feature_alternatives", "name")
        )
        is_listed = (pl.col("level") == ISOMERS) & listed.str.contains(name, literal=True)
        is_listed &= pl.col("formula") == pl.col("feature_formula")
        table = (
            features.join(ranking.candidates, "query_row")
            .filter(is_best | is_listed)
            .sort("feature", ~is_best, "rank")
            .with_columns(
                probability=pl.when(is_best).then("feature_probability").otherwise("probability"),
                rank=pl.int_range(1, pl.len() + 1).over("feature"),
            )
            .drop("^feature_.*$")
            .with_columns(pl.col(DESCRIBED).cast(pl.String))
        )
        queries = ranking.queries[table["query_row"].to_numpy()]
        references = library.take(table["library_row"].to_numpy())
        return cls(table.with_columns(structures_of(references)), queries, references)

    def filter(self, condition: pl.Expr) -> "Accepted":
        rows = self.table.select(condition).to_series().to_numpy()
        return Accepted(self.table.filter(condition), self.queries[rows], self.references[rows])

    def ion_mz(self) -> Floats:
        """Computed from the formula and the adduct; else the library's; for EI, its base peak."""
        computed = Ions.of(self.table["formula"], self.table["adduct"]).mz
        listed = representative_mz(self.references)
        # A formula or an adduct that does not give the library's own precursor is wrong.
        return np.where(np.abs(computed - listed) < 1, computed, listed)

    def marked_peaks(self, row: int) -> tuple[MarkedPeaks, MarkedPeaks, float]:
        """Both spectra as measured, up to the precursor, and that m/z. Only fragments match."""
        precursor = float(self._precursors[row])
        limit = precursor if precursor > 0 else np.inf
        both = [spectra.peaks(row) for spectra in (self.queries, self.references)]
        both = [peaks[peaks[:, 0] <= limit + PRECURSOR_GAP] for peaks in both]
        marked = []
        for peaks, other in (both, both[::-1]):
            mz = peaks[:, 0]
            accurate = np.maximum(ACCURATE_TOLERANCE, ACCURATE_RELATIVE * mz)
            tolerance = UNIT_TOLERANCE if self._is_coarse[row] else accurate
            first = np.searchsorted(other[:, 0], mz - tolerance)
            has_partner = np.searchsorted(other[:, 0], mz + tolerance, side="right") > first
            marked.append(MarkedPeaks(peaks, has_partner & (mz <= limit - PRECURSOR_GAP)))
        return marked[0], marked[1], precursor

    @cached_property
    def _is_coarse(self) -> Mask:
        sides = (side.column("fragment_resolution") for side in (self.queries, self.references))
        return np.asarray(np.any([side.eq_missing(UNIT).to_numpy() for side in sides], axis=0))

    @cached_property
    def _precursors(self) -> Floats:
        return selected_precursors(self.queries)

    def neutral_masses(self) -> pl.Series:
        formulas = self.table["formula"]
        masses = {text: mass_of(parse_formula(text)) for text in formulas.drop_nulls().unique()}
        return pl.Series([masses.get(text) for text in formulas], dtype=pl.Float64).round(6)


def representative_mz(spectra: Spectra) -> Floats:
    """Each precursor m/z; or, for a spectrum without one, that of its highest peak."""
    mz = spectra.precursor_mz.copy()
    for row in np.flatnonzero(np.isnan(mz) & (spectra.sizes > 0)):
        peaks = spectra.peaks(int(row))
        mz[row] = peaks[peaks[:, 1].argmax(), 0]
    return mz
