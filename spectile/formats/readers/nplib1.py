"""The NPLIB1 folder: `labels.tsv`, `spec_files/<spec>.ms` and `splits/`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import offsets_of, reduce_rows, row_of_each
from spectile.errors import InputError
from spectile.formats.delimited import LINE, SURPLUS, read_delimited
from spectile.formats.readers import sirius
from spectile.formats.readers.records import Records


def read(folder: Path) -> Iterator[Records]:
    """One spectrum for each labelled entry.

    Each MS2 block is scaled to a base peak of 1 and the peaks are pooled.
    Of two that agree to four decimals, the larger stays.
    """
    path = folder / "labels.tsv"
    labels = read_delimited(path, lambda names: "spec" in names, "a `spec` column")
    labels.columns = [name.lower() for name in labels.columns]
    labels = labels.with_columns(pl.col("spec").str.strip_chars())
    # Looked up, not joined to the path, so that a label cannot point outside the folder.
    present = {
        file.name.removesuffix(".gz").removesuffix(".ms"): str(file)
        for file in (folder / "spec_files").glob("*.ms*")
    }
    files = pl.Series("file", [present.get(spec) for spec in labels["spec"]], pl.String)
    parts = [
        _blocks(r)
        for r in sirius.read_many(list(map(Path, files.drop_nulls().unique(maintain_order=True))))
    ]
    if not parts:
        raise InputError(f"{folder}: spec_files has no .ms file for any entry of labels.tsv.")
    entries = pl.concat(parts, how="diagonal_relaxed")
    entries = files.to_frame().join(entries, "file", "left", maintain_order="left")
    fields = labels.drop(LINE, SURPLUS).rename(
        {"spec": "id", "instrument": "instrument_type"}, strict=False
    )
    for column in entries.drop("file", "#reason", "#mz", "#intensity", "collision_energy"):
        name = {"compound": "name", "instrumentation": "instrument_type"}.get(
            column.name, column.name
        )
        label = pl.col(name).replace("", None) if name in fields else pl.lit(None)
        fields = fields.with_columns(pl.coalesce(label, column).alias(name))
    missing = pl.when(files.is_null()).then(pl.lit("it has no file in spec_files"))
    yield Records(
        entries["#mz"].explode().drop_nulls().to_numpy(),
        entries["#intensity"].explode().drop_nulls().to_numpy(),
        offsets_of(entries["#mz"].list.len().fill_null(0).to_numpy()),
        fields,
        labels.select(
            file=pl.lit(str(path)),
            record=pl.format("line {}", LINE),
            reason=missing.otherwise(entries["#reason"]),
        ),
    )


def _blocks(records: Records) -> pl.DataFrame:
    """A row a file: its fields, its first fault, and its pooled peaks as lists."""
    rows, file = row_of_each(records.offsets), records.places["file"]
    base = reduce_rows(np.maximum, records.intensity, records.offsets)
    fragment = records.fields["ms_level"] == "2"
    scaled = records.intensity / np.where(base > 0, base, 1)[rows]
    peaks = pl.DataFrame({"file": file[rows], "#mz": records.mz, "#intensity": scaled})
    pooled = (
        peaks.filter(fragment[rows])
        .sort("#intensity", descending=True, maintain_order=True)
        .filter(pl.struct("file", pl.col("#mz").round(4)).is_first_distinct())
        .sort("#mz", maintain_order=True)
        .group_by("file")
        .agg("#mz", "#intensity")
    )
    fields = records.fields.with_columns(file, records.places["reason"].alias("#reason"))
    by_file = fields.with_columns(ms_level=pl.lit("2")).group_by("file")
    return by_file.agg(pl.all().drop_nulls().first()).join(pooled, "file", "left")
