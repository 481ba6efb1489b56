"""The result of `identify`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import polars as pl

from spectile.errors import InputError
from spectile.formats.outputs import write_table
from spectile.formats.reading import Reading
from spectile.identification.accepted import Accepted
from spectile.identification.levels import ISOMERS, PUTATIVE, error_rate
from spectile.identification.ranking import Ranking
from spectile.identification.studies.abundances import ABUNDANCES_FILE, abundances_table
from spectile.identification.studies.gnps import GNPS_FILE, gnps_table
from spectile.identification.studies.mztab_tables import MZTAB_FILE, MzTab
from spectile.identification.studies.study import UNMATCHED_FILE, Study
from spectile.identification.verdicts import Features
from spectile.matching.library import Library
from spectile.parameters import checked
from spectile.reports.sections import Part, Picture
from spectile.reports.tables import Column, Table
from spectile.results.result import Result

EVIDENCE_COLUMNS = (
    Column("score", "The similarity of the fragments, from 0 to 1.", format=".3f"),
    Column("reverse_score", "The same, forgiving peaks that only the query has.", format=".3f"),
    Column("matched_fragments", "Peaks in both spectra, without the precursor."),
    Column("explained_intensity", "Their share of the query's fragment intensity.", format=".0%"),
    Column("ppm_error", "The query's precursor minus the compound's, in ppm.", format=".1f"),
    Column("match_factor", "NIST's identity match factor, from 0 to 999."),
    Column("reverse_match_factor", "NIST's reverse match factor, from 0 to 999."),
    Column(
        "ri_difference",
        "The query's index, on the library's scale, minus the compound's.",
        format=".0f",
    ),
)
COMPARED_RATES = (0.01, 0.05, 0.1, 0.2)
_DECIMALS = {"retention_time": 3, "ppm_error": 2}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Identifications(Result):
    """A verdict for each feature at the error rate `fdr`, and every candidate that was weighed.

    In `table()` and `candidates`, rows count spectra as they were given. In `verdicts` and
    `ranking` they are rows of `queries.spectra`, and for `library.take`.
    """

    queries: Reading
    library: Library
    ranking: Ranking
    features: Features
    fdr: float
    study: Study | None = None
    unknowns: pl.DataFrame | None = None  # each feature's predicted formula and analogue

    FILES: ClassVar[tuple[str, ...]] = (
        "identifications.csv",
        "candidates.csv",
        MZTAB_FILE,
        GNPS_FILE,
    )
    STUDY_FILES: ClassVar[tuple[str, ...]] = (ABUNDANCES_FILE, UNMATCHED_FILE)
    COLUMNS: ClassVar[tuple[Column, ...]] = (
        Column("query_id", "The feature's spectrum that matches best."),
        Column("precursor_mz", "Its precursor m/z.", format=".4f"),
        Column("name", "The compound, where it is accepted."),
        Column("formula", "The neutral formula, where either level is accepted."),
        Column("level", f"`{PUTATIVE}`, or `{ISOMERS}` if only the formula is sure."),
        Column("probability", "That the best candidate is the compound.", format=".3f"),
        Column("q_value", "The share of errors expected among all as probable.", format=".3f"),
        Column("alternatives", "The library's isomers that it may be."),
        *EVIDENCE_COLUMNS,
        Column("reason", "Why nothing is accepted."),
    )

    CANDIDATE_COLUMNS: ClassVar[tuple[Column, ...]] = (
        Column("rank", "By probability, among this query's candidates."),
        Column("name", "The library's name for the compound."),
        Column("formula", "Its neutral formula."),
        Column("adduct", "Of its spectrum that matches best."),
        Column("probability", "That the query is this compound.", format=".3f"),
        Column("absent_isomer", "That it is an isomer which the library lacks.", format=".3f"),
        *EVIDENCE_COLUMNS,
    )

    def at(self, fdr: float) -> Self:
        """The same result at another error rate. Nothing is searched again."""
        fdr = checked("fdr", fdr, error_rate)
        record = replace(self.record, settings=self.record.settings | {"fdr": fdr})
        return replace(self, fdr=fdr, record=record)

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        verdicts = self.features.verdicts(self.fdr)
        if self.unknowns is None:
            return verdicts
        from spectile.identification.unknowns import where_unnamed

        last = verdicts.columns[verdicts.columns.index("reason") :]
        predicted = where_unnamed(self.unknowns, verdicts["level"])
        return verdicts.hstack(predicted).select(pl.exclude(last), *last)

    def table(self) -> pl.DataFrame:
        """A row for each feature, in the queries' order. Records that were not read come last."""
        unread = self.queries.skipped.select(
            query_id="id",
            reason="not read: "
            + pl.concat_str("file", "record", "reason", separator=", ", ignore_nulls=True),
        )
        return pl.concat([self._as_given(self.verdicts), unread], how="diagonal")

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """A row for each query and compound, accepted or not, by query and then by `rank`.

        `feature_row` is the row of its feature in `table()`.
        """
        table, spectra = self.ranking.candidates, self.queries.spectra
        rows = table["query_row"].to_numpy()
        ids = {"query_id": "id", "feature_id": "feature_id"}
        about = pl.DataFrame({new: spectra.column(old)[rows] for new, old in ids.items()})
        table = table.with_columns(feature_row=self.features.of_queries[rows])
        last = "feature_row", "query_row", "library_row"
        return self._as_given(about.hstack(table.select(pl.exclude("compound", *last), *last)))

    @cached_property
    def abundances(self) -> pl.DataFrame:
        """A row for each feature of the `table`: its verdict, abundances and group means."""
        return abundances_table(self._given_study(), _rounded(self.verdicts))

    @property
    def unmatched(self) -> pl.DataFrame:
        """`kind, id, reason` of each spectrum, feature and sample that lacks its counterpart."""
        return self._given_study().unmatched

    @property
    def mass_error(self) -> float | None:
        """The median precursor error of the accepted features, in ppm."""
        accepted = self.verdicts.filter(pl.col("level").is_not_null())
        median: float | None = accepted.select(pl.median("ppm_error")).item()
        return median

    def summaries(self) -> list[Table]:
        levels = self.verdicts["level"]
        counts = {level: int((levels == level).sum()) for level in (PUTATIVE, ISOMERS)}
        counts["not identified"] = levels.null_count() + self.queries.skipped.height
        rows = [[level, f"{count:,}"] for level, count in counts.items()]
        return [Table(f"At an error rate of {self.fdr * 100:g} %", ["Level", "Features"], rows)]

    def sections(self, plots: Mapping[str, Picture]) -> list[Part]:
        from spectile.reports import identification as report

        verdicts = self.verdicts
        if self.study:
            features = self.study.features_of(verdicts["query_row"].to_numpy())
            verdicts = verdicts.with_columns(self.study.blank_columns["in_blank"].gather(features))
        counts = {fdr: self._counts(fdr) for fdr in sorted({*COMPARED_RATES, self.fdr})}
        return [
            *self.summaries(),
            *report.found_tables(verdicts),
            *self._unknowns_tables(),
            report.promises(self.fdr, counts),
            *report.mass_errors(verdicts),
            *report.index_errors(verdicts),
            *plots.values(),
            report.refusals(verdicts, self.ranking.candidates),
            *report.gallery(verdicts, self._accepted),
        ]

    def _unknowns_tables(self) -> list[Table]:
        if self.unknowns is None:
            return []
        from spectile.reports.predictions import unknowns_table

        return [unknowns_table(self.verdicts)]

    def write_files(self, folder: Path) -> None:
        write_table(self.table(), folder / "identifications.csv")
        write_table(self.candidates, folder / "candidates.csv")
        queries, libraries = ([*map(str, side.paths)] for side in (self.queries, self.library))
        write_table(gnps_table(self._accepted, queries, libraries), folder / GNPS_FILE)
        mztab = MzTab(self.queries, self.verdicts, self._accepted, self.study, libraries, self.fdr)
        mztab.write(folder / MZTAB_FILE)
        if self.study:
            write_table(self.abundances, folder / ABUNDANCES_FILE)
            write_table(self.unmatched, folder / UNMATCHED_FILE)

    @cached_property
    def _accepted(self) -> Accepted:
        return Accepted.of(self.verdicts, self.ranking, self.library)

    def _given_study(self) -> Study:
        if self.study is None:
            raise InputError("There are no abundances. Give identify a feature table as `table`.")
        return self.study

    def _counts(self, fdr: float) -> tuple[int, int]:
        levels = (self.verdicts if fdr == self.fdr else self.features.verdicts(fdr))["level"]
        return int((levels == PUTATIVE).sum()), int((levels == ISOMERS).sum())

    def _as_given(self, table: pl.DataFrame) -> pl.DataFrame:
        library_rows = self.library.source_rows(table["library_row"].fill_null(-1).to_numpy())
        return _rounded(table).with_columns(
            query_row=self.queries.source_rows(table["query_row"].to_numpy()),
            library_row=pl.Series(library_rows).replace(-1, None),
        )


def _rounded(table: pl.DataFrame) -> pl.DataFrame:
    decimals = [name for name, kind in table.schema.items() if kind == pl.Float64]
    return table.with_columns(pl.col(name).round(_DECIMALS.get(name, 6)) for name in decimals)
