"""Putative compounds in the columns of GNPS's table of library hits."""

from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import reduce_rows
from spectile.chemistry.compounds import first_blocks
from spectile.identification.accepted import Accepted, representative_mz
from spectile.identification.levels import PUTATIVE
from spectile.metadata import as_text
from spectile.spectra import Spectra

GNPS_FILE = "gnps.tsv"
ABSENT = "N/A"
COLUMNS = """
    SpectrumID Compound_Name Ion_Source Instrument Compound_Source PI Data_Collector Adduct
    Precursor_MZ ExactMass Charge CAS_Number Pubmed_ID Smiles INCHI INCHI_AUX Library_Class IonMode
    UpdateWorkflowName LibraryQualityString #Scan# SpectrumFile LibraryName MQScore Organism
    TIC_Query RT_Query MZErrorPPM SharedPeaks MassDiff LibMZ SpecMZ SpecCharge FileScanUniqueID
    NumberHits tags MoleculeExplorerDatasets MoleculeExplorerFiles InChIKey InChIKey-Planar
    superclass class subclass npclassifier_superclass npclassifier_class npclassifier_pathway
"""


def gnps_table(
    accepted: Accepted, query_files: list[str], library_files: list[str]
) -> pl.DataFrame:
    """All of GNPS's columns, as text, then `probability` and `q_value`.

    Isomers are left out, since whatever reads this table takes each row for a named compound.
    """
    named = accepted.filter(pl.col("level") == PUTATIVE)
    table, queries, references = named.table, named.queries, named.references
    query_mz, library_mz = representative_mz(queries), representative_mz(references)
    scans = queries.column("feature_id").fill_null(queries.column("id"))
    files = file_names(queries, query_files)
    differences = np.abs(queries.precursor_mz - references.precursor_mz)
    known = {
        "SpectrumID": table["library_id"],
        "Compound_Name": table["name"],
        "Ion_Source": references.column("ionization"),
        "Instrument": references.column("instrument_type"),
        "Adduct": table["adduct"].str.replace(r"^\[(.*)\].*$", "$1"),
        "Precursor_MZ": library_mz,
        "ExactMass": named.neutral_masses(),
        "Charge": references.column("charge", pl.Int64).abs(),
        "Smiles": table["smiles"],
        "INCHI": references.column("inchi"),
        "IonMode": references.column("polarity").str.to_titlecase(),
        "#Scan#": scans,
        "SpectrumFile": files,
        "LibraryName": file_names(references, library_files),
        "MQScore": table["score"].round(6),
        "TIC_Query": reduce_rows(np.add, queries.intensity, queries.offsets).round(3),
        "RT_Query": queries.column("retention_time", pl.Float64).round(3),
        # Unlike `ppm_error`, these have no sign, and are from the library's own precursor.
        "MZErrorPPM": (1e6 * differences / query_mz).round(3),
        "SharedPeaks": table["matched_fragments"],
        "MassDiff": differences.round(6),
        "LibMZ": library_mz,
        "SpecMZ": query_mz,
        "SpecCharge": queries.column("charge", pl.Int64).abs(),
        "FileScanUniqueID": files.fill_null("") + scans,
        "NumberHits": np.ones(table.height, int),
        "InChIKey": table["inchikey"],
        "InChIKey-Planar": first_blocks(table["inchikey"]),
    }
    nothing = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    columns = {name: known.get(name, nothing) for name in COLUMNS.split()}
    columns |= {name: table[name].round(6) for name in ("probability", "q_value")}
    texts = pl.DataFrame(columns, nan_to_null=True).cast(pl.String).fill_null(ABSENT)
    return texts.select(pl.all().str.replace_all(r"[\t\r\n]+", " "))


def file_names(spectra: Spectra, paths: list[str]) -> pl.Series:
    """The name of each spectrum's file. Spectra from one file do not carry it themselves."""
    files = spectra.column("file")
    if len(paths) == 1:
        files = files.fill_null(as_text(Path(paths[0]).name))
    return files.str.replace(r"^.*[\\/]", "")
