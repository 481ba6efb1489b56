"""Identifications and abundances as the three tables of mzTab-M, with a molecule a feature."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Floats
from spectile.chemistry.adducts import parse_adduct
from spectile.formats.reading import Reading
from spectile.formats.studies import mztab
from spectile.formats.studies.mztab import Description, item_text, write_mztab
from spectile.identification.accepted import Accepted, representative_mz
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.identification.studies.abundances import verdicts_of_features
from spectile.identification.studies.groups import Groups, mean_of, variation_of
from spectile.identification.studies.study import Study
from spectile.metadata import as_text
from spectile.spectra.peaks import selected_precursors

MZTAB_FILE = "results.mztab"
RELIABILITY = {PUTATIVE: 2, ISOMERS: 3}
UNKNOWN = 4
AMBIGUOUS = 1

_COMPOUND = ("database_identifier", "chemical_formula", "smiles", "inchi", "chemical_name", "uri")
_SCORES = ("q_value", "score", "reverse_score", "matched_fragments", "ppm_error")
_NOTHING = pl.lit(None, pl.String)


@dataclass(frozen=True, eq=False)
class MzTab:
    """The features are the table's, then those that only the spectra have."""

    queries: Reading
    verdicts: pl.DataFrame
    accepted: Accepted
    study: Study | None
    libraries: list[str]
    fdr: float

    def write(self, path: Path) -> None:
        tables = self._molecule_table(), self._feature_table(), self._evidence_table()
        write_mztab(path, self._description(), *tables)

    @cached_property
    def _files(self) -> pl.Series:
        """The file of each spectrum."""
        paths = self.queries.paths
        return self.queries.spectra.column("file").fill_null(as_text(paths[0]) if paths else "")

    @cached_property
    def _runs(self) -> list[str]:
        return self._files.unique(maintain_order=True).to_list()

    @cached_property
    def _groups(self) -> Groups:
        if self.study and self.study.design.main:
            return self.study.design.main
        # The specification prescribes this name.
        return {"undefined": list(range(self._abundances.shape[1]))}

    @cached_property
    def _all_features(self) -> pl.DataFrame:
        """`feature` is a row of the verdicts, and `table_row` one of the feature table."""
        spectra, rows = self.queries.spectra, self.verdicts["query_row"].to_numpy()
        own = self.verdicts.select(
            "retention_time",
            "level",
            "probability",
            "formula_probability",
            "q_value",
            feature_id=pl.coalesce("feature_id", "query_id"),
            feature=pl.int_range(pl.len()),
            table_row=pl.lit(None, pl.Int64),
            mz=pl.Series(representative_mz(spectra)[rows], nan_to_null=True),
            adduct=pl.coalesce("adduct", spectra.column("adduct")[rows]),
            charge=spectra.column("charge", pl.Int64)[rows].abs(),
        )
        if self.study is None:
            return own
        listed, taken = self.study.table.features, verdicts_of_features(self.study, self.verdicts)
        of_table = own[taken].with_columns(
            feature_id=listed["feature_id"],
            table_row=pl.int_range(pl.len()),
            mz=pl.coalesce(listed["mz"], "mz"),
            retention_time=pl.coalesce(listed["retention_time"], "retention_time"),
            adduct=pl.coalesce("adduct", listed["adduct"]),
        )
        return pl.concat([of_table, own.filter(~pl.col("feature").is_in(taken.implode()))])

    @cached_property
    def _features(self) -> pl.DataFrame:
        """Those that have an m/z, which the format demands, with their evidence as lists."""
        features = self._all_features.drop_nulls("mz").with_row_index("number", 1)
        lists = self._evidence.group_by("feature").agg(
            *(item_text(pl.col(name)).str.join("|") for name in (*_COMPOUND, "mass", "SME_ID")),
            candidates=pl.len(),
        )
        features = features.join(lists, "feature", "left", maintain_order="left")
        return features.with_columns(
            ion=_ions(features["adduct"]),
            charge=pl.coalesce(_charges(features["adduct"]), "charge", 1),
        )

    @cached_property
    def _abundances(self) -> Floats:
        """(features, assays). Without a table, each file of spectra is an assay with no values."""
        if self.study is None:
            return np.full((self._features.height, len(self._runs)), np.nan)
        return self.study.table.abundances[self._features["table_row"]].to_numpy()

    @cached_property
    def _evidence(self) -> pl.DataFrame:
        accepted = self.accepted
        return accepted.table.with_columns(
            SME_ID=pl.int_range(1, pl.len() + 1),
            database_identifier=item_text(pl.lit(f"{mztab.PREFIX}:") + pl.col("library_id")),
            chemical_formula="formula",
            inchi=accepted.references.column("inchi"),
            # A CXSMILES goes on after a blank, with bars.
            smiles=pl.col("smiles").str.extract(r"^\s*(\S+)"),
            chemical_name="name",
            uri=_NOTHING,
            mass=accepted.neutral_masses(),
        )

    def _assay_columns(self) -> list[pl.Series]:
        columns = enumerate(self._abundances.T, 1)
        return [pl.Series(f"abundance_assay[{number}]", values) for number, values in columns]

    def _group_columns(self) -> list[pl.Series]:
        measured = self._features["table_row"].is_not_null().to_numpy()
        kinds = {"abundance": mean_of, "abundance_variation": variation_of}
        return [
            pl.Series(
                f"{kind}_study_variable[{number}]",
                np.where(measured, summarise(self._abundances, samples), np.nan),
            ).round_sig_figs(10)
            for kind, summarise in kinds.items()
            for number, samples in enumerate(self._groups.values(), 1)
        ]

    def _molecule_table(self) -> pl.DataFrame:
        features, named = self._features, pl.col("level").is_not_null()
        is_isomers = pl.col("level") == ISOMERS
        confidence = pl.when(is_isomers).then("formula_probability").when(named).then("probability")
        blanks = []
        if self.study and self.study.design.blanks.any():
            flags = self.study.blank_columns["in_blank"].gather(features["table_row"])
            blanks = [flags.alias("opt_global_in_blank")]
        return features.select(
            pl.col("number").alias("SML_ID"),
            pl.col("number").alias("SMF_ID_REFS"),
            *_COMPOUND,
            pl.col("mass").alias("theoretical_neutral_mass"),
            pl.col("ion").alias("adduct_ions"),
            pl.col("level").replace_strict(RELIABILITY, default=UNKNOWN).alias("reliability"),
            pl.when(named).then(pl.lit(mztab.PROBABILITY)).alias("best_id_confidence_measure"),
            confidence.round(6).alias("best_id_confidence_value"),
            *self._assay_columns(),
            *self._group_columns(),
            pl.col("feature_id").alias("opt_global_feature_id"),
            *blanks,
        )

    def _feature_table(self) -> pl.DataFrame:
        return self._features.select(
            pl.col("number").alias("SMF_ID"),
            pl.col("SME_ID").alias("SME_ID_REFS"),
            pl.when(pl.col("candidates") > 1).then(AMBIGUOUS).alias("SME_ID_REF_ambiguity_code"),
            pl.col("ion").alias("adduct_ion"),
            _NOTHING.alias("isotopomer"),
            pl.col("mz").round(6).alias("exp_mass_to_charge"),
            "charge",
            pl.col("retention_time").round(3).alias("retention_time_in_seconds"),
            _NOTHING.alias("retention_time_in_seconds_start"),
            _NOTHING.alias("retention_time_in_seconds_end"),
            *self._assay_columns(),
            pl.col("feature_id").alias("opt_global_feature_id"),
        )

    def _evidence_table(self) -> pl.DataFrame:
        evidence, queries = self._evidence, self.accepted.queries
        references = self._spectrum_references()[evidence["query_row"]]
        levels = pl.Series(
            np.where(np.isnan(selected_precursors(queries)), "1", "2"), dtype=pl.String
        )
        terms = {level: mztab.parameter("MS:1000511", "ms level", level) for level in "12"}
        return evidence.select(
            "SME_ID",
            pl.format("feature {}", pl.col("feature") + 1).alias("evidence_input_id"),
            *(item_text(pl.col(name)) for name in _COMPOUND),
            _NOTHING.alias("derivatized_form"),
            _ions(evidence["adduct"]).alias("adduct_ion"),
            pl.Series("exp_mass_to_charge", representative_mz(queries).round(6)),
            _charges(evidence["adduct"]).fill_null(1).alias("charge"),
            pl.Series("theoretical_mass_to_charge", self.accepted.ion_mz().round(6)),
            references.alias("spectra_ref"),
            pl.lit(mztab.LIBRARY_SEARCH).alias("identification_method"),
            levels.replace(terms).alias("ms_level"),
            pl.col("probability").round(6).alias("id_confidence_measure[1]"),
            "rank",
            pl.col("inchikey").alias("opt_global_inchikey"),
            pl.col(_SCORES).round(6).name.prefix("opt_global_"),
        )

    def _spectrum_references(self) -> pl.Series:
        """By native id or scan number; else by place in the file, if that is known; else by id."""
        spectra = self.queries.spectra
        table = pl.DataFrame([spectra.column("id"), spectra.column("scans"), self._files])
        own_id, is_whole = item_text(pl.col("id")), not self.queries.skipped.height
        is_whole &= self.queries.kept is None and bool(self.queries.paths)
        within = (
            pl.when(own_id.str.contains(r"^(\w+=\S+ ?)+$"))
            .then(own_id)
            .when(pl.col("scans").cast(pl.String).str.contains(r"^[0-9]+$"))
            .then(pl.format("scan={}", "scans"))
            .when(is_whole)
            .then(pl.format("index={}", pl.int_range(pl.len()).over("file")))
            .otherwise("id=" + own_id)
        )
        run = pl.col("file").replace_strict(self._runs, range(1, len(self._runs) + 1))
        return table.select(pl.format("ms_run[{}]:{}", run, within)).to_series()

    def _description(self) -> Description:
        study, comments = self.study, []
        polarities = self.queries.spectra.column("polarity").drop_nulls()
        if not len(polarities):
            polarities = self.accepted.references.column("polarity").drop_nulls().mode()
        if not len(polarities):
            comments.append("No input gives the polarity, which is required. Positive is assumed.")
        if left_out := self._all_features.height - self._features.height:
            comments.append(f"{left_out} features are left out, since no input gives their m/z.")
        return Description(
            title=Path(self._runs[0]).name.partition(".")[0] or "spectile",
            settings={"false discovery rate": self.fdr},
            spectra_files=self._runs,
            polarities=sorted(set(polarities), reverse=True) or ["positive"],
            samples=study.table.samples if study else [],
            groups=self._groups,
            grouped_by=next(iter(study.design.groupings if study else []), "group"),
            libraries=self.libraries,
            comments=comments,
        )


def _ions(adducts: pl.Series) -> pl.Series:
    texts = {adduct: mztab.ion_text(adduct) for adduct in adducts.unique()}
    return pl.Series([texts[adduct] for adduct in adducts], dtype=pl.String)


def _charges(adducts: pl.Series) -> pl.Series:
    ions = (parse_adduct(adduct) if adduct else None for adduct in adducts)
    return pl.Series([abs(ion.charge) if ion else None for ion in ions], dtype=pl.Int64)
