"""Writing files safely: whole or not at all, never over an input, never as a formula."""

import os
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import polars as pl

from spectile.errors import InputError
from spectile.replacing import replacing

AnyPath = str | os.PathLike[str]

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
# Apostrophes already there are included, so that `restore_text` undoes exactly one.
_FORMULA = r"'*\s*[=+@-]"


def refuse_overwrite(outputs: Iterable[AnyPath], inputs: Iterable[AnyPath]) -> None:
    """InputError if an output is an input under any name, or lies in an input library.

    The files of spectra in an input folder are inputs too.
    """
    from spectile.formats.detection import input_files

    targets = as_paths(outputs)
    sources = [source for source in dict.fromkeys(as_paths(inputs)) if source.exists()]
    if any(target.exists() or ".zarr" in str(target) for target in targets):
        for folder in [source for source in sources if source.is_dir()]:
            with suppress(InputError):  # reading it will say what is wrong
                sources += input_files(folder)
    for target in targets:
        exists = target.exists()
        for source in sources:
            is_dataset = source.suffix == ".zarr" or (exists and _is_nplib1_part(target, source))
            inside = is_dataset and target.resolve().is_relative_to(source.resolve())
            if inside or (exists and target.samefile(source)):
                raise InputError(f"{target} would overwrite the input {source}. Name another file.")


def _is_nplib1_part(file: Path, folder: Path) -> bool:
    inner = (folder / "spec_files").resolve(), (folder / "splits").resolve()
    return file.name == "labels.tsv" or file.resolve().parent in inner


def as_paths(paths: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]


def check_table_name(path: AnyPath) -> None:
    if Path(path).suffix.lower() not in (*SEPARATORS, ".parquet"):
        raise InputError(f"{path}: a table's name must end in .csv, .tsv or .parquet.")
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name a file.")


def write_table(frame: pl.DataFrame, path: AnyPath) -> None:
    """Write CSV, TSV or Parquet, by the suffix. No text can become a spreadsheet formula."""
    write_in_parts([frame], path)


def write_in_parts(parts: Iterable[pl.DataFrame], path: AnyPath) -> None:
    """As `write_table`, for a table that is never held whole."""
    check_table_name(path)
    suffix = Path(path).suffix.lower()
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix in SEPARATORS:
            for place, part in enumerate(parts):
                defuse(part).write_csv(file, separator=SEPARATORS[suffix], include_header=not place)
            return
        packed = []  # compressed, they take about what the file will
        for part in parts:
            part.write_parquet(buffer := BytesIO())
            packed.append(buffer.getvalue())
        if len(packed) == 1:
            file.write(packed[0])
        else:
            pl.scan_parquet(packed).sink_parquet(file)


def defuse(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before every text or heading that a spreadsheet would evaluate."""
    texts = (pl.String, pl.Categorical, pl.Enum)
    columns = [_defused(c.cast(pl.String)) if c.dtype in texts else c for c in frame]
    names = _defused(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def restore_text(text: pl.Series) -> pl.Series:
    """Undo `defuse`."""
    if not text.str.starts_with("'").any():
        return text
    return text.str.replace(f"^'({_FORMULA})", "$1")


def _defused(text: pl.Series) -> pl.Series:
    risky = text.str.contains(f"^{_FORMULA}") & ~text.str.contains(r"^-[0-9.]+([eE][+-]?[0-9]+)?$")
    return ("'" + text).zip_with(risky.fill_null(False), text) if risky.any() else text
