"""Add spectra to a library, all or nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from spectile.errors import InputError
from spectile.formats.readers.records import is_damage
from spectile.formats.reading import Source
from spectile.formats.streams import SourceStream
from spectile.matching.contents import MemoryContents
from spectile.matching.indexing import update_indices
from spectile.remarks import Remarks
from spectile.spectra import Spectra
from spectile.spectra.digests import spectrum_digests
from spectile.spectra.levels import survey_scans
from spectile.storage.library.editing import editing, tidy

__all__ = ["Addition", "append_batches", "append_in_memory", "append_stored", "tidy"]


@dataclass(frozen=True)
class Addition:
    """What an append did."""

    added: int
    already_held: int  # of the given spectra, those whose precursor and peaks the library had
    total: int
    notes: tuple[str, ...] = ()


def append_stored(address: str | PathLike[str], source: Source) -> Addition:
    stream = SourceStream(source, names_files=True)
    addition = append_batches(address, whole_files(stream, address), stream.names)
    return replace(addition, notes=(*stream.remarks.messages(), *addition.notes))


def append_batches(
    address: str | PathLike[str],
    batches: Iterable[Spectra],
    sources: Sequence[str],
    skips_held: bool = False,
) -> Addition:
    """Add a segment and index it. With `skips_held`, what the library has already is left out."""
    held = 0
    with editing(address) as edit:
        before = edit.version()

        def counted() -> Iterator[Spectra]:
            nonlocal held
            for batch in batches:
                is_held = before.holds(spectrum_digests(batch))
                held += int(is_held.sum())
                yield batch[~is_held] if skips_held else batch

        if added := edit.add(counted()):
            edit.log(sources, added)
        notes = update_indices(edit)
    return Addition(added, held, len(before) + added, tuple(notes))


def whole_files(stream: SourceStream, library: object) -> Iterator[Spectra]:
    """The stream's spectra. InputError at its end if a record with peaks could not be read."""
    yield from stream
    skipped = stream.remarks.skipped
    if (unread := skipped.filter(is_damage(skipped["reason"]))).height:
        raise InputError(
            f"Nothing was added to {library}, because some records were skipped. Mend them, or "
            "convert the usable ones to a file and append that.\n"
            + "\n".join(Remarks(skipped=unread).messages())
        )


def append_in_memory(contents: MemoryContents, source: Source) -> tuple[MemoryContents, Addition]:
    stream, old = SourceStream(source, names_files=True), contents.source
    added = Spectra.concatenate(list(whole_files(stream, "the library")))
    held = int(np.isin(spectrum_digests(added), spectrum_digests(old.spectra)).sum())
    joined = replace(
        old,
        spectra=Spectra.concatenate([old.spectra, added]),
        remarks=old.remarks + stream.remarks,
        survey_scans=np.concatenate((old.survey_scans, survey_scans(added))),
        paths=(*old.paths, *stream.paths),
        kept=None,
    )
    addition = Addition(len(added), held, len(joined.spectra), tuple(stream.remarks.messages()))
    return MemoryContents(joined), addition
