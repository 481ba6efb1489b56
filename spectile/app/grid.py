"""A sortable, filterable table. The page only ever holds one screenful of its rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import takewhile
from typing import Any

import polars as pl
from htmltools import HTML, Tag, TagChild, tags
from shiny import reactive, ui

from spectile.app.filters import Found, filtered
from spectile.app.visit import Visit
from spectile.app.widgets import link_button
from spectile.reports.tables import Column

PAGE_ROWS = 100
MOST_COLUMNS = 60
LONGEST_CELL = 300
LONGEST_ID = 26
ROW = "\0row"  # a row's place in the whole table, under a name that no file has
ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


@dataclass(frozen=True, eq=False)
class Sheet:
    """What a grid shows. While `owner` is the same object, the chosen row stays chosen."""

    owner: object
    rows: pl.DataFrame  # with the column ROW
    columns: Sequence[Column]
    is_single: bool = False  # it is of one pasted spectrum


class _Place:
    """Where a visitor is in a table."""

    def __init__(self, order: tuple[str, bool] | None) -> None:
        self.chosen = reactive.Value[int | None](None)
        self.order = reactive.Value[tuple[str, bool] | None](order)  # the column, and if it falls
        self.page = reactive.Value(0)
        self.widened = reactive.Value("")  # the filter whose every match was asked for
        self.arrangement: tuple[object, ...] = ()


def says_something(table: pl.DataFrame, name: str) -> bool:
    """Whether a column is worth its room: it is not empty, and not the query's id again."""
    if name not in table.columns or not table[name].count():
        return False
    is_alias = name in ("query_name", "feature_id")
    return not (is_alias and (table[name].cast(pl.String) == table["query_id"]).all())


def grid_filter(name: str, example: str) -> Tag:
    box = ui.input_text(f"{name}_filter", None, placeholder=example, width="250px")
    return tags.label(tags.span("Filter", class_="visually-hidden"), box)


def grid_ui(name: str) -> Tag:
    return tags.div(ui.output_ui(name), class_="sheet")


class Grid:
    """Serves `grid_ui(name)` and, with `has_filter`, `grid_filter(name)`."""

    def __init__(
        self,
        visit: Visit,
        name: str,
        sheet: Callable[[], Sheet],
        has_filter: bool = True,
        choosable: bool = True,
        best_first: str | None = None,  # the column that it starts sorted by
    ) -> None:
        self.visit, self.name, self.choosable = visit, name, choosable
        self._has_filter, self._sheet = has_filter, reactive.calc(lambda: sheet())
        order = (best_first, True) if best_first else None
        self._place = visit.workspace.kept(f"grid {name}", lambda: _Place(order))
        self._found, self._arranged = reactive.calc(self._find), reactive.calc(self._arrange)
        self._moves = reactive.Value(0)  # of the choice, other than by a click on its row
        self._wanted: int | None = None
        reactive.effect(priority=1)(self._keep_place)
        visit.on(f"{name}_sort")(self._sort)
        visit.on(f"{name}_page")(self._turn)
        visit.on(f"{name}_step_back")(lambda: self._go_to(self._place.page() * PAGE_ROWS - 1))
        visit.on(f"{name}_row")(lambda: self._place.chosen.set(int(visit.value(f"{name}_row"))))
        visit.on(f"{name}_widen")(lambda: self._place.widened.set(self._filter()))
        visit.shows(name)(self._view)

    def chosen(self) -> dict[str, Any] | None:
        """The chosen row, with its ROW."""
        found = self._arranged().filter(pl.col(ROW).eq_missing(self._place.chosen()))
        return found.row(0, named=True) if found.height else None

    def choose(self, row: int) -> None:
        """Choose a row from elsewhere, lifting the filter if that hides it."""
        self._wanted = row
        self._moves.set(self._moves() + 1)

    def _filter(self) -> str:
        """It spares a pasted spectrum, which the filter that was left from the files would hide."""
        if not self._has_filter or self._sheet().is_single:
            return ""
        return self.visit.text(f"{self.name}_filter")

    def _columns(self) -> list[Column]:
        sheet = self._sheet()
        return [column for column in sheet.columns if column.name in sheet.rows.columns]

    def _find(self) -> Found:
        return filtered(self._sheet().rows, self._filter(), [c.name for c in self._columns()])

    def _arrange(self) -> pl.DataFrame:
        found, order = self._found(), self._place.order()
        table = found.all_rows if self._place.widened() == self._filter() else found.rows
        if order and order[0] in table.columns:
            return table.sort(order[0], descending=order[1], nulls_last=True, maintain_order=True)
        return table

    def _keep_place(self) -> None:
        """Go to the top of a new table, filter or order; otherwise stay with the chosen row."""
        table, place = self._arranged(), self._place
        arrangement = self._sheet().owner, self._filter(), place.order()
        self._moves()
        with reactive.isolate():
            row = place.chosen() if arrangement == place.arrangement else None
            if self._wanted is not None:
                row = self._wanted
            place.arrangement = arrangement
            position = None if row is None else table[ROW].index_of(row)
            if position is None and self._wanted is not None and self._filter():
                ui.update_text(f"{self.name}_filter", value="")
            else:
                self._wanted = None
            self._go_to(position or 0)

    def _go_to(self, position: int) -> None:
        table = self._arranged()
        position = max(min(position, table.height - 1), 0)
        self._place.page.set(position // PAGE_ROWS)
        self._place.chosen.set(table[ROW][position] if table.height else None)

    def _turn(self) -> None:
        self._go_to(int(self.visit.value(f"{self.name}_page")) * PAGE_ROWS)

    def _sort(self) -> None:
        """Each click gives the next of: best first, the reverse, and the table's own order."""
        name = self._columns()[int(self.visit.value(f"{self.name}_sort"))].name
        falling = self._arranged()[name].dtype.is_float()
        first, second = (name, falling), (name, not falling)
        order = self._place.order() or ("", False)
        self._place.order.set({first: second, second: None}.get(order, first))

    def _view(self) -> TagChild:
        table, columns = self._arranged(), self._columns()[:MOST_COLUMNS]
        page = self._place.page()
        self._moves()
        with reactive.isolate():  # the page marks a clicked row itself
            chosen = self._place.chosen()
        shown = table.slice(page * PAGE_ROWS, PAGE_ROWS)
        cells = [_cells(column, shown[column.name], table[column.name]) for column in columns]
        lines = []
        for row, *texts in zip(shown[ROW], *cells, strict=True):
            marks = f' data-input="{self.name}_row" data-value="{row}"' if self.choosable else ""
            if self.choosable and row == chosen:
                marks += ' class="chosen"'
            lines.append(f"<tr{marks}>{''.join(texts)}</tr>")
        head = tags.tr(*(self._heading(table, *column) for column in enumerate(columns)))
        whole = tags.table(tags.thead(head), tags.tbody(HTML("".join(lines))))
        rows = tags.div({"data-grid": self.name}, whole, class_="rows", tabindex="0")
        is_plainly_whole = not self._has_filter and table.height <= PAGE_ROWS
        return [rows, None if is_plainly_whole else self._pager(page, table.height)]

    def _heading(self, table: pl.DataFrame, place: int, column: Column) -> Tag:
        states = {(column.name, False): "ascending", (column.name, True): "descending"}
        return tags.th(
            link_button(column.heading or column.name, f"{self.name}_sort", place),
            title=column.meaning or None,
            aria_sort=states.get(self._place.order() or ("", False)),
            class_="number" if table[column.name].dtype.is_numeric() else None,
        )

    def _pager(self, page: int, height: int) -> Tag:
        start, stop = page * PAGE_ROWS, min((page + 1) * PAGE_ROWS, height)
        count = f"Rows {start + 1:,}-{stop:,} of {height:,}" if height else "No row matches."
        if (width := len(self._columns())) > MOST_COLUMNS:
            count += f"; the first {MOST_COLUMNS} of {width:,} columns"
        widen = None
        if others := self._found().all_rows.height - height:
            widen = link_button(f"Also show {others:,} other matches", f"{self.name}_widen")
        turns = [
            link_button("Previous", f"{self.name}_page", page - 1, page == 0).add_class("previous"),
            link_button("Next", f"{self.name}_page", page + 1, stop >= height).add_class("next"),
        ]
        return tags.div(
            widen, tags.span(count), (height > PAGE_ROWS and turns) or None, class_="pager"
        )


def _cells(column: Column, values: pl.Series, whole: pl.Series) -> list[str]:
    if values.dtype.is_numeric():
        return [f'<td class="number">{_number(column, value)}</td>' for value in values]
    texts = [column.text(value) for value in values.to_list()]
    if values.dtype == pl.String and re.search("(^|_)id$|^node$", column.name):
        shown, kind = distinct_ids(texts, _shared_start(whole)), ' class="id"'
    else:
        shown, kind = texts, ""
    return [
        f'<td{kind} title="{escape(text[:LONGEST_CELL])}">{escape(short[:LONGEST_CELL])}</td>'
        for text, short in zip(texts, shown, strict=True)
    ]


def _shared_start(texts: pl.Series) -> str:
    letters = zip(str(texts.min() or ""), str(texts.max() or ""), strict=False)
    return "".join(letter for letter, _ in takewhile(lambda both: both[0] == both[1], letters))


def _number(column: Column, value: float | None) -> str:
    if not isinstance(value, float) or column.format:
        return column.text(value)
    return f"{value:.4f}" if value == 0 or abs(value) >= 1e-4 else f"{value:.1e}"


def distinct_ids(ids: list[str], shared: str = "") -> list[str]:
    """Long ids, shortened alike in a way that keeps them apart; whole if there is none.

    `shared` is what all the ids of their column begin with.
    """
    if max(map(len, ids), default=0) <= LONGEST_ID:
        return ids
    skipped = len(re.sub(r"[^\W_]*$", "", shared))  # never a part of a word or a number

    def after_shared(text: str) -> str:
        rest = text[skipped:]
        rest = rest if len(rest) <= LONGEST_ID else rest[:LONGEST_ID] + ELLIPSIS
        return ELLIPSIS + rest if skipped and rest else rest

    def ends(text: str) -> str:
        half = LONGEST_ID // 2
        return text if len(text) <= LONGEST_ID else text[:half] + ELLIPSIS + text[-half:]

    for shorten in (after_shared, ends):
        if len(set(short := list(map(shorten, ids)))) == len(set(ids)):
            return short
    return ids
