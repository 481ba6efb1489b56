"""Checking and mending a library, a batch of spectra at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Ints
from spectile.chemistry.compounds import first_blocks, structures_of
from spectile.chemistry.consistency import FIELDS, Finding, attested_compounds, findings_of
from spectile.metadata import in_order
from spectile.spectra import Spectra
from spectile.spectra.digests import spectrum_digests
from spectile.spectra.profiles import centroided

_PROFILE = "profile"
_NUMBERS = {"precursor_mz": pl.Float64(), "charge": pl.Int64(), "ms_level": pl.Int64()}
_FINDINGS = pl.Schema(
    {"row": pl.Int64, "fault": pl.String, "detail": pl.String, "repairable": pl.Boolean}
)
_CHANGES = pl.Schema(
    {"row": pl.Int64, **dict.fromkeys(["fault", "field", "old", "new"], pl.String)}
)
# Beside its peaks and precursor, what makes a record the one it is. Ids and sources do not.
_IDENTITY = (
    *("name", "inchikey", "smiles", "inchi", "formula", "adduct", "polarity"),
    *("collision_energy", "instrument_type", "retention_time", "retention_index"),
)


def check(spectra: Spectra) -> pl.DataFrame:
    """`row, file, id, name, fault, detail, repairable` for each fault, by row."""
    rows = [
        (row, finding.fault, finding.detail, bool(finding.changes))
        for row, _, findings in _findings(spectra)
        for finding in findings
    ]
    detail = "it has a point every small step, not one for each peak"
    rows += [(row, _PROFILE, detail, True) for row in _centroided(spectra)[1].tolist()]
    findings = pl.concat([pl.DataFrame(rows, _FINDINGS, orient="row"), _repeats(spectra)])
    return _named(findings.sort("row", maintain_order=True), spectra)


def repair(spectra: Spectra) -> tuple[Spectra, pl.DataFrame]:
    """The spectra with what is unambiguous mended, and a row for each change.

    Its columns are `row, file, id, name, fault, field, old, new`.
    No spectrum is dropped, and only a profile's peaks change.
    """
    listed = []
    mended: dict[str, dict[int, Any]] = {}  # by field, then row
    for row, fields, findings in _findings(spectra):
        for finding in findings:
            for name, new in finding.changes.items():
                texts = (None if value is None else str(value) for value in (fields[name], new))
                listed.append((row, finding.fault, name, *texts))
                fields[name] = mended.setdefault(name, {})[row] = new
    points, (spectra, profiles) = spectra.sizes, _centroided(spectra)
    sizes = zip(profiles.tolist(), points[profiles], spectra.sizes[profiles], strict=True)
    listed += [(row, _PROFILE, "peaks", str(old), str(new)) for row, old, new in sizes]
    changes = pl.DataFrame(listed, _CHANGES, orient="row").sort("row", maintain_order=True)
    changes = _named(changes, spectra)
    if not mended:
        return spectra, changes
    old = _fields(spectra)
    table = spectra.table().with_columns(
        old[name].scatter(list(values), pl.Series(list(values.values()), dtype=old[name].dtype))
        for name, values in mended.items()
    )
    precursors, metadata = table["precursor_mz"].to_numpy(), table.drop("precursor_mz")
    return replace(spectra, precursor_mz=precursors, metadata=in_order(metadata)), changes


class Deduplicator:
    """Drops exact copies from one batch after another, and keeps 8 bytes for each spectrum."""

    def __init__(self) -> None:
        self._seen: list[Array] = []  # sorted, each at least twice the next

    def unique(self, spectra: Spectra) -> Spectra:
        """The spectra that copy no earlier one, of this batch or of another."""
        digests = _copy_digests(spectra)
        keep, numbers = digests.is_first_distinct().to_numpy(writable=True), digests.to_numpy()
        for seen in self._seen:
            keep &= seen.take(np.searchsorted(seen, numbers), mode="clip") != numbers
        new = numbers[keep]
        while self._seen and len(self._seen[-1]) < 2 * len(new):
            new = np.concatenate((self._seen.pop(), new))
        if len(new):
            self._seen.append(np.sort(new))
        return spectra if keep.all() else spectra[keep]


def _centroided(spectra: Spectra) -> tuple[Spectra, Ints]:
    return centroided(spectra, suspects=np.ones(len(spectra), bool))


def _copy_digests(spectra: Spectra) -> pl.Series:
    identity = [spectra.column(name).cast(pl.String) for name in _IDENTITY]
    return pl.DataFrame([pl.Series("peaks", spectrum_digests(spectra)), *identity]).hash_rows()


def _fields(spectra: Spectra) -> pl.DataFrame:
    table = pl.DataFrame(
        [spectra.column(name).cast(_NUMBERS.get(name, pl.String), strict=False) for name in FIELDS]
    )
    return table.with_columns(pl.Series("precursor_mz", spectra.precursor_mz, nan_to_null=True))


def _findings(spectra: Spectra) -> Iterator[tuple[int, dict[str, Any], list[Finding]]]:
    keyed = pl.DataFrame([structures_of(spectra), first_blocks(spectra.column("inchikey"))])
    attested = attested_compounds(keyed.drop_nulls().unique().rows())
    for row, fields in enumerate(_fields(spectra).iter_rows(named=True)):
        mz = spectra.mz[spectra.offsets[row] : spectra.offsets[row + 1]]
        yield row, fields, findings_of(fields, mz, attested)


def _repeats(spectra: Spectra) -> pl.DataFrame:
    """Exact copies, and one spectrum under two compounds, each with the record that came first."""
    table = pl.DataFrame(
        {
            "id": spectra.metadata["id"],
            "copy": _copy_digests(spectra),
            "peaks": spectrum_digests(spectra),
            "compound": first_blocks(spectra.column("inchikey")),
        }
    ).with_row_index("row")
    is_copy, compound = ~pl.col("copy").is_first_distinct(), pl.col("compound")
    # Spectra of a peak or two are alike by chance.
    rival = (compound != compound.first().over("peaks")) & pl.Series(spectra.sizes > 2)
    original = pl.format("it is a copy of {}", pl.col("id").first().over("copy"))
    other = pl.format("{}, another compound, has these peaks", pl.col("id").first().over("peaks"))
    repeats = table.select(
        pl.col("row").cast(pl.Int64),
        fault=pl.when(is_copy).then(pl.lit("duplicate")).when(rival).then(pl.lit("shared peaks")),
        detail=pl.when(is_copy).then(original).otherwise(other),
        repairable=pl.lit(False),
    )
    return repeats.drop_nulls("fault")


def _named(table: pl.DataFrame, spectra: Spectra) -> pl.DataFrame:
    names = [spectra.column(name).gather(table["row"]) for name in ("file", "id", "name")]
    return table.select("row", *names, pl.exclude("row"))
