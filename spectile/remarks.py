"""What a user must be told about a run: notes, and the records that were left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from spectile.errors import printable

SKIPPED = dict.fromkeys(["file", "record", "id", "reason"], pl.String)
_NOTHING_SKIPPED = pl.DataFrame(schema=SKIPPED)


@dataclass(frozen=True, eq=False)
class Remarks:
    """Sentences, and a row for each skipped record. Remarks add up; a note is kept once."""

    notes: tuple[str, ...] = ()
    skipped: pl.DataFrame = field(default_factory=lambda: _NOTHING_SKIPPED)

    @classmethod
    def noting(cls, *notes: str) -> Remarks:
        return cls(notes)

    @classmethod
    def skipping(
        cls, file: str, ids: Sequence[str] | pl.Series, reason: str | pl.Series
    ) -> Remarks:
        """Records of one file that were left out, for one reason or for one each."""
        rows = pl.DataFrame({"id": ids}, {"id": pl.String}).with_columns(
            file=pl.lit(file), record=pl.lit(None, pl.String), reason=pl.lit(reason)
        )
        return cls(skipped=rows.select(list(SKIPPED)))

    @property
    def is_empty(self) -> bool:
        return not (self.notes or self.skipped.height)

    def __add__(self, other: Remarks) -> Remarks:
        if other.is_empty:
            return self
        notes = tuple(dict.fromkeys((*self.notes, *other.notes)))
        if not other.skipped.height:
            return Remarks(notes, self.skipped)
        return Remarks(notes, pl.concat([self.skipped, other.skipped]))

    def about(self, role: str) -> Remarks:
        """The same remarks, each note beginning with what it concerns, such as `Queries`."""
        if not self.notes:
            return self
        return Remarks(tuple(f"{role}: {note}" for note in self.notes), self.skipped)

    def messages(self, most: int = 5, rest: str = "`spectile inspect` lists them all") -> list[str]:
        """The notes, and the first skipped records with their reasons."""
        notes = [printable(note) for note in self.notes]
        if not self.skipped.height:
            return notes
        lines = [f"Skipped {describe_skipped(*row)}." for row in self.skipped.head(most).rows()]
        if (more := self.skipped.height - most) > 0:
            lines.append(f"Skipped {more:,} more; {rest}.")
        return [*notes, *lines]


def describe_skipped(file: str, record: str | None, id: str | None, reason: str) -> str:
    """A row of `Remarks.skipped` as one line of printable text."""
    place = f"{file}, {record}" if record else file
    if id:
        place += f" (id {id[:60]!r})"
    return printable(f"{place}: {reason}")
