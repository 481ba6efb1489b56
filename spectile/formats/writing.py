"""Spectra out: MGF, MSP, a table, or a Zarr library."""

import gzip
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import polars as pl

from spectile.arrays import row_of_each
from spectile.errors import InputError
from spectile.formats.outputs import SEPARATORS, AnyPath, defuse, write_table
from spectile.metadata import column_name
from spectile.replacing import replacing
from spectile.spectra import Spectra

_BLOCK = 10_000
# The names that other programs know; every other column is written in capitals.
_MGF_KEYS = {
    "title": "TITLE",
    "id": "SPECTRUMID",
    "precursor_mz": "PEPMASS",
    "polarity": "IONMODE",
    "retention_time": "RTINSECONDS",
    "ms_level": "MSLEVEL",
}
_MSP_KEYS = {
    "name": "Name",
    "id": "DB#",
    "precursor_mz": "PrecursorMZ",
    "adduct": "Precursor_type",
    "polarity": "IonMode",
    "formula": "Formula",
    "inchikey": "InChIKey",
    "retention_time": "RTINSECONDS",
    "ms_level": "MSLEVEL",
}


def output_format(path: AnyPath) -> str:
    """The suffix that decides the format; InputError if no format has it."""
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in (".mgf", ".msp", *SEPARATORS) or name.endswith((".zarr", ".parquet")):
        return suffix
    raise InputError(
        f"{path}: the name must end in .mgf, .msp, .tsv or .csv (with or without .gz), "
        ".parquet or .zarr."
    )


def write_spectra(spectra: Spectra, path: AnyPath) -> None:
    """Write in the format that the suffix names, whole or not at all, with every digit."""
    write_batches([spectra], path)


def write_batches(batches: Iterable[Spectra], path: AnyPath, sources: Sequence[str] = ()) -> int:
    """`write_spectra` for spectra that come in batches, and how many there were.

    Only a table needs them all in memory, since its header names the columns of all. A library
    records the `sources`.
    """
    suffix, count = output_format(path), 0
    if suffix == ".zarr":
        from spectile.storage.library.editing import write_library

        return write_library(batches, path, sources)
    if suffix not in (".mgf", ".msp"):
        batches = [whole := Spectra.concatenate(list(batches))]
        if suffix == ".parquet":
            write_table(_table(whole, lambda numbers: numbers), path)
            return len(whole)
    packed = str(path).lower().endswith(".gz")
    with replacing(path) as draft, gzip.open(draft, "wb", 4) if packed else draft.open("wb") as out:
        for spectra in batches:
            for start in range(0, max(len(spectra), 1), _BLOCK):
                out.write(_text(spectra[start : start + _BLOCK], suffix, start == 0).encode())
            count += len(spectra)
    return count


def _text(spectra: Spectra, suffix: str, first: bool) -> str:
    if suffix in SEPARATORS:
        table = _table(spectra, lambda numbers: numbers.cast(pl.List(pl.String)).list.join(","))
        return defuse(table).write_csv(separator=SEPARATORS[suffix], include_header=first)
    fields = spectra.table()
    if "collision_energy_text" in fields:  # "35 % (nominal)" says more than 35
        energy = spectra.column("collision_energy").cast(pl.String)
        fields = fields.with_columns(collision_energy=pl.coalesce("collision_energy_text", energy))
        fields = fields.drop("collision_energy_text")
    pairs = pl.select(pl.format("{} {}\n", pl.Series(spectra.mz), pl.Series(spectra.intensity)))
    peaks = pl.lit(_by_spectrum(pairs.to_series(), spectra).list.join(""))
    if suffix == ".mgf":
        charge = pl.lit(spectra.column("charge", pl.Int64).cast(pl.Int64, strict=False))
        sign = pl.when(charge < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
        fields = fields.with_columns(
            title=pl.coalesce(spectra.column("title"), "id"),
            charge=pl.format("{}{}", charge.abs(), sign),
        )
        parts = [
            pl.lit("BEGIN IONS\n"),
            *_lines(fields, _MGF_KEYS, "="),
            peaks,
            pl.lit("END IONS\n"),
        ]
    else:
        # NIST needs the name first and the peak count last.
        fields = fields.with_columns(name=spectra.column("name").fill_null("N/A"))
        count = pl.format("Num Peaks: {}\n", pl.Series(spectra.sizes))
        parts = [*_lines(fields, _MSP_KEYS, ": "), count, peaks]
    records = fields.select(pl.concat_str(*parts, pl.lit("\n"), ignore_nulls=True))
    return "".join(records.to_series())


def _lines(fields: pl.DataFrame, keys: dict[str, str], mark: str) -> list[pl.Expr]:
    lines = []
    for name in dict.fromkeys([*(name for name in keys if name in fields), *fields.columns]):
        key = keys.get(name) or column_name(name).upper()
        key = f"_{key}" if key[0].isdigit() else key  # or it would look like a peak
        value = fields[name].cast(pl.String).str.replace_all(r"[\r\n]+", " ")
        lines.append(pl.concat_str(pl.lit(key + mark), value, pl.lit("\n")))
    return lines


def _by_spectrum(values: pl.Series, spectra: Spectra) -> pl.Series:
    """A value for each peak, as a list for each spectrum."""
    peaks = pl.DataFrame({"row": row_of_each(spectra.offsets), "value": values})
    lists = peaks.set_sorted("row").group_by("row").agg("value")
    rows = pl.select(row=pl.int_range(len(spectra)))
    return rows.join(lists, "row", "left", maintain_order="left")["value"]


def _table(spectra: Spectra, as_cell: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """MassSpecGym's layout."""
    own = {
        "identifier": spectra.metadata["id"],
        "mzs": as_cell(_by_spectrum(pl.Series(spectra.mz), spectra)),
        "intensities": as_cell(_by_spectrum(pl.Series(spectra.intensity), spectra)),
    }
    rest = {c.name + "_text" * (c.name in own): c for c in spectra.table() if c.name != "id"}
    return pl.DataFrame(own | rest)
