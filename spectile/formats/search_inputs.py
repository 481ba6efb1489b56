"""The queries and the library that a command is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spectile.formats.outputs import refuse_overwrite
from spectile.formats.reading import Reading, input_files, read_files
from spectile.matching import unscorable_notes
from spectile.methods import Method, Pairing


@dataclass(frozen=True, eq=False)
class SearchInputs:
    queries: Reading
    library: Reading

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
        return cls(read_files(queries).fragment_spectra(), read_files(library).fragment_spectra())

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
