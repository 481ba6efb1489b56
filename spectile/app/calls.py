"""A call of a verb, as a page asked for it. A result keeps its call, and so its command."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl

from spectile.api.verb import Outcome, Verb
from spectile.app.sources import Source
from spectile.app.uploads import Upload
from spectile.errors import InputError
from spectile.formats.outputs import write_table
from spectile.parameters import PARAMETERS, switch
from spectile.remarks import Remarks
from spectile.results.result import Result


@dataclass(frozen=True)
class Call(Generic[Outcome]):
    """Two calls are equal if they have the very same files, and equal options and settings."""

    verb: Verb[Outcome]
    queries: Source
    library: Source
    options: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    attachments: Mapping[str, Upload] = field(default_factory=dict)

    def has_files_of(self, other: "Call[Any]") -> bool:
        return self._files() == other._files()

    def command(self) -> list[str]:
        """The words after `spectile` that do the same in the folder of the files."""
        words = [self.verb.name, *file_words(self.queries, self.library)]
        for name, upload in self.attachments.items():
            words += [_flag(name), _path_word(upload.names[0])]
        for name, value in self.options.items():
            if value != self.verb.options[name].default:
                words += option_words(name, value)
        return words + setting_words(self.settings)

    def run(self, workers: int, on_step: Callable[[Any], object] = lambda step: None) -> Outcome:
        given = {"queries": self.queries.spectra, "library": self.library.library}
        paths = {name: upload.paths[0] for name, upload in self.attachments.items()}
        rest = {**paths, **self.options, "settings": self.settings, "workers": workers}
        try:
            result = self.verb.run_here(self.verb.arguments(given | rest), on_step=on_step)
        except InputError as error:
            raise InputError(self._as_chosen(str(error))) from None
        self._name_files(result)
        return result

    def _files(self) -> tuple[object, ...]:
        return self.queries, self.library, self.attachments

    def _name_files(self, result: Result) -> None:
        """Make the record speak of the files as the visitor knows them."""
        record = result.record
        record.settings |= {"queries": self.queries.names, "library": self.library.names}
        record.settings |= {name: upload.names[0] for name, upload in self.attachments.items()}
        record.findings[:] = map(self._as_chosen, record.findings)
        skipped = record.remarks.skipped
        files = {file: self._as_chosen(file) for file in skipped["file"].drop_nulls().unique()}
        record.remarks = Remarks(
            tuple(map(self._as_chosen, record.remarks.notes)),
            skipped.with_columns(skipped["file"].replace(files)),
        )

    def _as_chosen(self, text: str) -> str:
        for upload in self.attachments.values():
            text = upload.as_chosen(text)
        return text


@dataclass(frozen=True, eq=False)
class Finished(Generic[Outcome]):
    call: Call[Outcome]
    result: Outcome


def file_words(queries: Source, library: Source) -> list[str]:
    """Both sides' files, as a command takes them."""
    first, *others = map(_path_word, queries.names)
    further = [word for name in others for word in ("--more-queries", name)]
    return [first, *map(_path_word, library.names), *further]


def option_words(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [_flag(name if value else f"no_{name}")]
    values = value if isinstance(value, list) else [value]
    return [word for item in values for word in (_flag(name), str(item))]


def setting_words(settings: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in settings.items():
        if name == "library_ids":
            words += option_words("only_id", value)
        elif name in PARAMETERS and PARAMETERS[name].parse is switch:
            words += option_words(name, switch(value))
        else:
            words += option_words(name, value)
    return words


def table_file(table: pl.DataFrame, kind: str) -> bytes:
    """A table as the commands write it: `csv`, `tsv` or `parquet`."""
    with TemporaryDirectory() as folder:
        write_table(table, path := Path(folder, f"table.{kind}"))
        return path.read_bytes()


def saved_files(result: Result) -> dict[str, bytes]:
    """What the command writes into its output folder."""
    with TemporaryDirectory() as folder:
        result.save(folder)
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def zipped(folder: str, files: Mapping[str, bytes]) -> bytes:
    with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"{folder}/{name}", content)
    return buffer.getvalue()


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _path_word(name: str) -> str:
    """A file's name, which must not pass for an option."""
    return f"./{name}" if name.startswith("-") else name
