"""Where a run writes. It replaces or removes only what the user named or spectile wrote."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from spectile.errors import InputError, check_version
from spectile.formats.outputs import refuse_overwrite
from spectile.formats.run_records import RECORD, RECORD_VERSION, read_record
from spectile.replacing import move, refuse_if_open, replacing

# Records of 0.1.0 list no files, so these stand for what each command always wrote.
_ACCURACY = "accuracy.csv accuracy_by_rank.csv accuracy_by_rank.png"
_UNLISTED = {
    "benchmark": "metrics.csv audit.csv selected.csv grid.csv predictions.csv predictions.parquet "
    "tables.md metrics.png",
    "evaluate": _ACCURACY,
    "network": "nodes.csv edges.csv",
    "predict": "predictions.csv predictions.parquet neighbours.csv calibration.csv calibration.png",
    "train": "model.pt test.mgf learning_curve.csv learning_curve.png",
    "tune": f"trials.csv trials.png best.toml split.csv {_ACCURACY}",
    "uncertainty": "curve.csv curve_bins.csv tanimoto_bins.csv threshold.png predictions.png "
    "tsne.png summary.json",
}


@dataclass(frozen=True)
class Destination:
    """A record, the files beside it, and any files elsewhere that the user named."""

    record: Path
    named: tuple[Path, ...] = ()

    @property
    def folder(self) -> Path:
        return self.record.parent

    def check(self, names: Iterable[str], inputs: Sequence[Path]) -> None:
        """InputError unless the files of these names, the record and `named` may be written."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file. Name a folder.")
        paths = [self.folder / name for name in names]
        refuse_overwrite([*self.named, *paths, self.record], inputs)
        for path in (*self.named, *paths):
            refuse_if_open(path)
        if self.record.exists() or self.record.is_symlink():
            if (record := read_record(self.record)) is None:
                raise _in_the_way(self.record)
            check_version(self.record, record["format_version"], RECORD_VERSION)
        if present := [path for path in paths if path.exists() or path.is_symlink()]:
            others = map(read_record, self.folder.glob(f"*{RECORD}"))
            lists = [_listed(record, self.folder) for record in others if record]
            for path in present:
                if not any(_is_unchanged(path, files) for files in lists):
                    raise _in_the_way(path)

    def commit(self, draft: Path, content: Mapping[str, Any], inputs: Sequence[Path]) -> None:
        """Move a finished run's files in, and remove those that only its predecessor wrote.

        Inputs, and the files of another command, stay, and are listed as `other_files`.
        """
        new = {path.name: _digest(path) for path in sorted(draft.iterdir())}
        old = read_record(self.record) or {}
        earlier = _listed(old, self.folder) if old else {}
        present = {name for name in earlier if _is_unchanged(self.folder / name, earlier)}
        stale = present - new.keys() - set(old.get("other_files", ()))
        if old.get("flow") != content["flow"]:
            stale = set()
        stale = {name for name in stale if not _is_input(self.folder / name, inputs)}
        # Listed first, so that a kill during the moves leaves no file that no record owns.
        self._write({**(old or content), "arriving_files": new} | ({} if old else {"files": {}}))
        for name in new:
            if (self.folder / name).exists():
                shutil.copymode(self.folder / name, draft / name)
            move(draft / name, self.folder / name)
        for name in stale:
            (self.folder / name).unlink()
        others = {name: _digest(self.folder / name) for name in present - new.keys() - stale}
        self._write({**content, "files": new} | ({"other_files": others} if others else {}))

    def _write(self, content: Mapping[str, Any]) -> None:
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
        with replacing(self.record) as draft:
            draft.write_bytes(orjson.dumps(content, str, options))


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} would be replaced, but spectile did not write it, or it has been changed since. "
        "Move it, or name another --out."
    )


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _listed(record: Mapping[str, Any], folder: Path) -> dict[str, set[str]]:
    """The files that a record owns, with the digests that each may have; any, if it has none."""
    listed: dict[str, set[str]] = {}
    if "files" not in record:
        return {name: set() for name in _written_by_first_release(record, folder)}
    for part in ("files", "other_files", "arriving_files"):
        for name, digest in dict(record.get(part, {})).items():
            if Path(name).name == name:
                listed.setdefault(name, set()).add(digest)
    return listed


def _written_by_first_release(record: Mapping[str, Any], folder: Path) -> list[str]:
    names = [*_UNLISTED.get(record["flow"], "").split(), "skipped.csv", "report.html"]
    splits = record.get("splits", {}).values()
    peaks = folder / "peaks.csv"
    conditional = {
        "comparisons.csv": record.get("predictions"),
        "candidates.csv": record.get("candidates"),
        "hit_rates.csv": record.get("candidates"),
        "peaks.csv": record["flow"] == "predict" and _starts_with(peaks, b"query_id,"),
        "pairs.csv": record.get("max_iqr") is not None,
        "scaffold-ids.json": "scaffold" in splits,
        "random-ids.json": "random" in splits,
    }
    return names + [name for name, was_written in conditional.items() if was_written]


def _starts_with(path: Path, start: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(start)) == start


def _is_unchanged(path: Path, listed: Mapping[str, set[str]]) -> bool:
    if path.name not in listed or path.is_symlink() or not path.is_file():
        return False
    return not listed[path.name] or _digest(path) in listed[path.name]


def _is_input(path: Path, inputs: Sequence[Path]) -> bool:
    try:
        refuse_overwrite([path], inputs)
    except InputError:
        return True
    return False
