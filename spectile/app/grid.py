"""A sortable, filterable table. The page only ever holds one screenful of its rows."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any

import polars as pl
from htmltools import HTML, Tag, TagChild, tags
from shiny import Session, reactive, req, ui

from spectile.app.widgets import shows

PAGE_ROWS = 100
MOST_COLUMNS = 60
LONGEST_CELL = 300
ROW = "\0row"  # a row's place in the whole table, under a name that no file has


def grid_filter(name: str, example: str) -> Tag:
    box = ui.input_text(f"{name}_filter", None, placeholder=example, width="260px")
    return tags.label(tags.span("Filter", class_="visually-hidden"), box)


def grid_ui(name: str) -> Tag:
    return tags.div(ui.output_ui(name), class_="sheet")


def containing(table: pl.DataFrame, text: str) -> pl.DataFrame:
    """The rows in which each word of `text` is part of some text cell, in any letter case."""
    for word in text.split():
        found = pl.col(pl.String).str.contains(f"(?i){pl.escape_regex(word)}")
        table = table.filter(pl.any_horizontal(found, pl.lit(False)))
    return table


def _cell(value: Any) -> str:
    if isinstance(value, float):
        text = f"{value:.4f}" if value == 0 or abs(value) >= 1e-4 else f"{value:.1e}"
        return f'<td class="number">{text}</td>'
    if isinstance(value, int):
        return f'<td class="number">{value}</td>'
    text = "" if value is None else escape(str(value)[:LONGEST_CELL])
    return f'<td title="{text}">{text}</td>'


class Grid:
    """`rows` has the column ROW. With `titles`, only those columns show, and rows can be chosen."""

    def __init__(
        self,
        session: Session,
        name: str,
        rows: Callable[[], pl.DataFrame],
        titles: Callable[[], Mapping[str, str]] | None = None,
    ) -> None:
        self.name, self.titles = name, titles
        self.chosen = reactive.Value[int | None](None)
        self.order = reactive.Value[tuple[str, bool] | None](None)  # the column, and if it falls
        self.page = reactive.Value(0)
        inputs = session.input

        @reactive.calc
        def arranged() -> pl.DataFrame:
            table, order = containing(rows(), inputs[f"{name}_filter"]()), self.order()
            if order and order[0] in table.columns:
                return table.sort(
                    order[0], descending=order[1], nulls_last=True, maintain_order=True
                )
            return table

        @reactive.effect(priority=1)
        def _start_again() -> None:
            table = arranged()
            self.page.set(0)
            self.chosen.set(table[ROW][0] if table.height else None)

        @reactive.effect
        @reactive.event(inputs[f"{name}_sort"])
        def _sort() -> None:
            column = self._columns(arranged())[int(inputs[f"{name}_sort"]())]
            falling = arranged()[column].dtype.is_float()
            first, second = (column, falling), (column, not falling)
            self.order.set({first: second, second: None}.get(self.order() or ("", False), first))

        @reactive.effect
        def _turn() -> None:
            self.page.set(max(int(inputs[f"{name}_page"]()), 0))

        @reactive.effect
        def _choose() -> None:
            self.chosen.set(int(inputs[f"{name}_row"]()))

        shows(session, name)(lambda: self._view(arranged()))

    def _columns(self, table: pl.DataFrame) -> list[str]:
        names = self.titles() if self.titles else table.drop(ROW).columns
        return [name for name in names if name in table.columns][:MOST_COLUMNS]

    def _heading(self, table: pl.DataFrame, place: int, column: str) -> Tag:
        states = {(column, False): "ascending", (column, True): "descending"}
        title = self.titles()[column] if self.titles else column
        return tags.th(
            self._button("sort", place, title),
            aria_sort=states.get(self.order() or ("", False)),
            class_="number" if table[column].dtype.is_numeric() else None,
        )

    def _button(self, action: str, value: int, text: str, disabled: bool = False) -> Tag:
        sends: dict[str, Any] = {"data-input": f"{self.name}_{action}", "data-value": str(value)}
        return tags.button(sends, text, type="button", disabled=disabled)

    def _view(self, table: pl.DataFrame) -> TagChild:
        columns, page = self._columns(table), self.page()
        req(columns)
        with reactive.isolate():  # the page marks a clicked row itself
            chosen = self.chosen()
        start, lines = page * PAGE_ROWS, []
        for row, *values in table.slice(start, PAGE_ROWS).select(ROW, *columns).iter_rows():
            choice = f' data-input="{self.name}_row" data-value="{row}" tabindex="-1"'
            choice += ' class="chosen"' * (row == chosen)
            lines.append(f"<tr{choice if self.titles else ''}>{''.join(map(_cell, values))}</tr>")
        head = tags.thead(tags.tr(*(self._heading(table, *c) for c in enumerate(columns))))
        stop = start + len(lines)
        count = f"Rows {start + 1:,}-{stop:,} of {table.height:,}" if lines else "No row matches."
        if not self.titles and table.width - 1 > len(columns):
            count += f"; the first {len(columns)} of {table.width - 1:,} columns"
        pager = tags.div(
            tags.span(count),
            self._button("page", page - 1, "Previous", page == 0),
            self._button("page", page + 1, "Next", stop >= table.height),
            class_="pager",
        )
        whole = tags.table(head, tags.tbody(HTML("".join(lines))))
        return [tags.div(whole, class_="rows", tabindex="0"), pager]
