"""Small tables of text, for the terminal and for Markdown."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # leading columns of words; the others hold numbers
    best: set[tuple[int, int]] = field(default_factory=set)  # (row, column) of the cells to mark

    def markdown(self) -> str:
        rule = ["---" if column < self.labels else "---:" for column in range(len(self.header))]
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
