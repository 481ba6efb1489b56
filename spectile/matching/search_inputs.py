"""The queries and the library that a command is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from spectile.formats.outputs import refuse_overwrite
from spectile.formats.reading import Reading, input_files, read_files
from spectile.matching.methods import Method, Pairing
from spectile.matching.searcher import unscorable_notes


@dataclass(frozen=True, eq=False)
class SearchInputs:
    queries: Reading
    library: Reading
    paths: tuple[str, ...] = ()  # of the queries, then of the library

    @classmethod
    def read(
        cls,
        queries: str,
        library: Sequence[str],
        outputs: Iterable[Path],
        other_inputs: Iterable[object] = (),
    ) -> "SearchInputs":
        """Fragment spectra only. It first refuses outputs that would overwrite an input."""
        others = [name for name in other_inputs if isinstance(name, str)]
        refuse_overwrite(list(outputs), [*input_files([queries, *library]), *others])
        ours, theirs = (read_files(side).fragment_spectra() for side in (queries, library))
        return cls(ours, theirs, (queries, *library))

    def sources(self) -> dict[str, list[str]]:
        paths = [str(Path(path).absolute()) for path in self.paths]
        return {"queries": paths[:1], "library": paths[1:]}

    @property
    def skipped(self) -> pl.DataFrame:
        return pl.concat([self.queries.skipped, self.library.skipped])

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing(self.queries.spectra, self.library.spectra)

    def notes(self, *methods: Method) -> list[str]:
        """What was left out in reading, and what these methods cannot score."""
        notes = [f"Queries: {line}" for line in self.queries.messages()]
        notes += [f"Library: {line}" for line in self.library.messages()]
        for method in methods:
            sides = self.queries.spectra, self.library.spectra
            notes += [*method.notes, *unscorable_notes(*sides, method.similarity)]
        return list(dict.fromkeys(notes))
