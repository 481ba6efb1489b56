"""Small tables of text, for the terminal, for Markdown and for reports."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from spectile.reports.sections import Picture


@dataclass(frozen=True)
class Column:
    """A column of a result's table, as it is explained to people."""

    name: str
    meaning: str
    heading: str = ""  # by default the name
    format: str = ""  # for `format`, such as ".3f" or ".1%"

    def text(self, value: Any) -> str:
        if value is None:
            return ""
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, list):
            return ", ".join(map(self.text, value))
        if isinstance(value, float):
            return format(value, self.format or ".6g")
        return format(value, self.format)


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # leading columns of words; the others hold numbers
    best: set[tuple[int, int]] = field(default_factory=set)  # (row, column) of the cells to mark
    # Only a report shows the rest.
    meanings: dict[str, str] = field(default_factory=dict)  # of columns, by their heading
    caption: str = ""
    words: set[int] = field(default_factory=set)  # later columns that hold words too
    pictures: "dict[tuple[int, int], Picture]" = field(default_factory=dict)  # by (row, column)

    @classmethod
    def of(
        cls, title: str, frame: "pl.DataFrame", columns: Sequence[Column], caption: str = ""
    ) -> "Table":
        """Every row of a frame, in those of the columns that it has."""
        shown = [column for column in columns if column.name in frame.columns]
        frame = frame.select(column.name for column in shown)
        header = [column.heading or column.name for column in shown]
        rows = [
            [column.text(value) for column, value in zip(shown, row, strict=True)]
            for row in frame.iter_rows()
        ]
        return cls(
            title,
            header,
            rows,
            labels=0,
            meanings={heading: c.meaning for heading, c in zip(header, shown, strict=True)},
            caption=caption,
            words={place for place, kind in enumerate(frame.dtypes) if not kind.is_numeric()},
        )

    def holds_words(self, column: int) -> bool:
        return column < self.labels or column in self.words

    def markdown(self) -> str:
        rule = ["---" if self.holds_words(place) else "---:" for place in range(len(self.header))]
        body = [
            [
                f"**{plain_markdown(cell)}**"
                if (row, column) in self.best
                else plain_markdown(cell)
                for column, cell in enumerate(cells)
            ]
            for row, cells in enumerate(self.rows)
        ]
        lines = [[plain_markdown(cell) for cell in self.header], rule, *body]
        grid = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
        return f"## {plain_markdown(self.title)}\n\n{grid}"


def plain_markdown(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
