"""Writing files safely: whole or not at all, never over an input, never as a formula."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from spectile.errors import InputError

AnyPath = str | os.PathLike[str]

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
# Apostrophes already there are included, so that `restore_text` undoes exactly one.
_FORMULA = r"'*\s*[=+@-]"


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """A temporary path with the same name, moved to `path` if the block succeeds."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".spectile-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.exists() and target.is_dir() == draft.is_dir():
            shutil.copymode(target, draft)
            if target.is_dir():
                target.rename(Path(folder, f"{target.name}.old"))
        draft.replace(target)


def refuse_overwrite(
    outputs: AnyPath | Iterable[AnyPath], inputs: AnyPath | Iterable[AnyPath]
) -> None:
    """InputError if an output is an input under any name, or lies in an input library."""
    sources = [source for source in as_paths(inputs) if source.exists()]
    for output in as_paths(outputs):
        for source in sources:
            inside = source.suffix == ".zarr" and output.resolve().is_relative_to(source.resolve())
            if inside or (output.exists() and output.samefile(source)):
                raise InputError(f"{output} would overwrite the input {source}. Name another file.")


def as_paths(paths: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]


def write_table(frame: pl.DataFrame, path: AnyPath) -> None:
    """Write CSV, TSV or Parquet, by the suffix. No text can become a spreadsheet formula."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*SEPARATORS, ".parquet"):
        raise InputError(f"{path}: a table's name must end in .csv, .tsv or .parquet.")
    with replacing(path) as draft:
        if suffix == ".parquet":
            frame.write_parquet(draft)
        else:
            defuse(frame).write_csv(draft, separator=SEPARATORS[suffix])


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
