"""The parts of a report. All their text is shown as written, never as markup."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from spectile.reports.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Picture:
    """A plot or a drawing, which a click enlarges. An SVG is shown at the size that it states."""

    content: bytes
    media_type: str
    caption: str = ""  # shown below it; a line break stays one
    name: str = ""  # for a screen reader; by default the caption

    @classmethod
    def png(cls, content: bytes, caption: str = "", name: str = "") -> "Picture":
        return cls(content, "image/png", caption, name)

    @classmethod
    def svg(cls, content: bytes | str, caption: str = "", name: str = "") -> "Picture":
        content = content.encode() if isinstance(content, str) else content
        return cls(content, "image/svg+xml", caption, name)

    @classmethod
    def of(cls, figure: "Figure", caption: str = "", name: str = "") -> "Picture":
        from spectile.reports.figures import figure_bytes

        return cls.png(figure_bytes(figure, "png"), caption, name)

    @property
    def address(self) -> str:
        """The picture as a data URL. As an image's source, an SVG can run no script."""
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Row:
    """Parts side by side, which wrap in a narrow window."""

    parts: Sequence["Part"]


@dataclass(frozen=True)
class Section:
    """Parts under a title. Sections may nest; of a `folded` one only the title shows at first."""

    title: str
    parts: Sequence["Part"]
    folded: bool = False


# A text is a paragraph. A table with an empty title gets no heading.
Part: TypeAlias = str | Table | Picture | Row | Section
