"""The machinery behind MGF, MSP, MassBank and `.ms`: lines of fields and lines of peaks.

A format sees an *outline*, a table with a row a line, in which each run of plain
`mz intensity` lines is a single row. It labels the rows, and gets `Records` back.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, gather, offsets_of
from spectile.errors import InputError
from spectile.formats.files import PIECE_BYTES, text_pieces
from spectile.formats.readers.fields import KEY, VALUE, pivot, translate
from spectile.formats.readers.peaks import (
    STARTS_WITH_PEAK,
    ends_inside_a_peak,
    parse_peaks,
    plain_pairs,
)
from spectile.formats.readers.records import CUT_OFF, MAX_PEAKS, MISCOUNTED, TOO_MANY_PEAKS, Records
from spectile.metadata import COUNT_KEYS, as_text, field_of, squash

TEXT, PEAK = pl.col("text"), pl.col("peak")
RECORD, FIRST = pl.col("record"), pl.col("first")
_DAMAGED_PEAK = r"^[0-9.]+=[0-9.]*\s+[0-9.]+$"  # which would pass for a field
_PEAK_CHARGES = [float(charge) for charge in range(-4, 5)]

# Takes an outline: `text`, `peak` (it starts like one), `first` (of a file), `after_blank`.
# Adds `start` (of a record), `key` and `value`; settles `peak`. May add `open` on a start, if
# the record's end mark is missing, and a `fault` on any line. Other lines continue the field
# above if they have a `value`.
Labeller = Callable[[pl.DataFrame], pl.DataFrame]
# Takes a text, its file and its first line's number. Gives its whole records and the rest, or None.
Shortcut = Callable[[str, str, int], tuple[Records, str] | None]


@dataclass(frozen=True)
class _Piece:
    path: Path
    line: int  # of its first line, from 1
    count: int  # of lines
    text: str  # ends in a newline
    cut: bool = False  # the file ends here, inside a peak


def read_records(
    paths: list[Path], label: Labeller, whole_files: bool = False, shortcut: Shortcut | None = None
) -> Iterator[Records]:
    """The records of these files, a few megabytes at a time."""

    def parse(pieces: list[_Piece], finished: bool) -> tuple[Records, list[_Piece]]:
        quickly = _parse_quickly(pieces, shortcut, finished) if shortcut else None
        return quickly or _parse(pieces, label, finished)

    pending: list[_Piece] = []
    size, wanted = 0, PIECE_BYTES // 2
    for path in paths:
        line = 1
        for text in text_pieces(path):
            if size >= wanted and (line == 1 or not whole_files):
                records, pending = parse(pending, finished=line == 1)
                yield records
                size = sum(len(piece.text) for piece in pending)
                wanted = max(PIECE_BYTES // 2, 2 * size)  # so that a huge record costs linear time
            cut = ends_inside_a_peak(text)
            text = text if text.endswith("\n") else text + "\n"
            pending.append(_Piece(path, line, text.count("\n"), text, cut))
            size, line = size + len(text), line + pending[-1].count
    if pending:
        yield parse(pending, finished=True)[0]


def _parse_quickly(
    pieces: list[_Piece], shortcut: Shortcut, finished: bool
) -> tuple[Records, list[_Piece]] | None:
    """As `_parse`, if the pieces are of one file and the shortcut takes them."""
    if any(piece.line == 1 for piece in pieces[1:]):
        return None
    first = pieces[0]
    parsed = shortcut("".join(piece.text for piece in pieces), as_text(first.path), first.line)
    if parsed is None or (finished and parsed[1].strip()):
        return None
    records, rest = parsed
    count = rest.count("\n")
    line = pieces[-1].line + pieces[-1].count - count
    return records, [_Piece(first.path, line, count, rest)] if rest.strip() else []


def _parse(pieces: list[_Piece], label: Labeller, finished: bool) -> tuple[Records, list[_Piece]]:
    """The complete records in these pieces, and the text of the one that may go on."""
    text = "".join(piece.text for piece in pieces)
    outline, peaks = _outline(text, pieces)
    outline = label(outline).with_columns(start=pl.col("start").fill_null(False) | FIRST)
    rest = []
    if not finished and outline.height:
        last = outline["start"].arg_true()[-1]
        row, file, line = outline.select("row", "file", "line").row(last)
        count = sum(piece.count for piece in pieces) - row
        if count > 2 * MAX_PEAKS:
            raise InputError(f"{file}, line {line}: {TOO_MANY_PEAKS}.")
        if file == as_text(pieces[-1].path):
            tail = "\n".join(text.rsplit("\n", count + 1)[-count - 1 :])
            rest = [_Piece(pieces[-1].path, line, count, tail)]
            outline = outline.head(last)
    outline = outline.with_columns(record=pl.col("start").cum_sum().cast(pl.Int64) - 1)
    cut_files = [as_text(piece.path) for piece in pieces if piece.cut]
    return _assemble(outline, peaks, cut_files, finished=not rest), rest


def _outline(text: str, pieces: list[_Piece]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The outline, and the peaks of its plain rows."""
    lines = pl.Series("raw", [text]).str.split("\n").explode().to_frame()
    # Blanks and digits sort before the colon, and letters after it.
    numeric = lines["raw"] < ":"
    pairs = plain_pairs(lines["raw"].filter(numeric))
    parsed = pairs["mz"].is_not_null() & pairs["intensity"].is_not_null()
    plain = numeric.to_numpy().copy()
    plain[np.flatnonzero(plain)] = parsed.to_numpy()
    piece_rows = offsets_of([piece.count for piece in pieces])
    shown = ~plain
    shown[1:] |= ~plain[:-1]
    shown[piece_rows] = True
    rows = np.flatnonzero(shown)
    runs = np.diff(rows, append=len(plain)) * plain[rows]
    owner = np.searchsorted(piece_rows[:-1], rows, side="right") - 1
    raw = lines["raw"][rows]
    # The byte-order mark of a file that was joined on may stand in the middle.
    stripped = raw.str.strip_chars(" \t\f\0\x1a\xa0\ufeff")
    blank = (stripped == "").to_numpy()
    columns = {
        "raw": raw,
        "text": stripped,
        "row": rows,
        "run": runs,
        "source": offsets_of(runs)[:-1],
        "piece": owner,
        "line": rows + (np.array([piece.line for piece in pieces]) - piece_rows[:-1])[owner],
        "after_blank": np.append(False, blank[:-1]),
    }
    outline = pl.DataFrame(columns).filter(~blank)
    visit = np.cumsum([piece.line == 1 for piece in pieces])[owner[~blank]]
    outline = outline.with_columns(
        file=pl.Series([as_text(piece.path) for piece in pieces]).gather(outline["piece"]),
        first=np.diff(visit, prepend=-1) != 0,
        peak=(pl.col("run") > 0) | TEXT.str.contains(f"{STARTS_WITH_PEAK}|{_DAMAGED_PEAK}"),
    ).drop("piece")
    return outline, pairs.filter(parsed)


def split_fields(outline: pl.DataFrame, mark: str, other: str) -> pl.DataFrame:
    """Add `key` and `value`, split at `mark` or at an earlier `other`, and name the keys.

    A line without either has no key, and its text as the value. Comments have neither.
    """

    def halves(separator: str) -> pl.DataFrame:
        return (
            outline["text"]
            .str.splitn(separator, 2)
            .struct.rename_fields(["key", "value"])
            .struct.unnest()
        )

    outline = outline.hstack(halves(mark))
    early = KEY.str.contains(other, literal=True) & ~PEAK
    if outline.select(early.any()).item():
        key, value = halves(other)
        outline = outline.with_columns(
            key=pl.when(early).then(key).otherwise(KEY),
            value=pl.when(early).then(value).otherwise(VALUE),
        )
    comment = TEXT.str.contains(r"^(?:[#;!]|//|[-=_*]+$|(?i:m/?z\s+int))")
    outline = outline.with_columns(comment=comment).with_columns(
        key=pl.when(VALUE.is_not_null() & ~PEAK & ~pl.col("comment")).then(KEY),
        value=pl.when(~pl.col("comment")).then(VALUE.fill_null(TEXT)),
    )
    return name_keys(outline)


def name_keys(outline: pl.DataFrame) -> pl.DataFrame:
    """Add `name`: each key's field in the vocabulary, `count` or `other`."""
    return outline.with_columns(name=translate(outline["key"], _name))


def _name(key: str) -> str:
    return "count" if squash(key) in COUNT_KEYS else field_of(key) or "other"


def _assemble(
    outline: pl.DataFrame, plain: pl.DataFrame, cut_files: list[str], finished: bool
) -> Records:
    # What has neither peaks nor a known field is a title or a footer.
    telling = outline.select(RECORD.filter(PEAK | (pl.col("name") != "other"))).to_series()
    real = np.zeros(int(outline["start"].sum()), bool)
    real[telling.to_numpy()] = True
    heads = outline.filter("start").with_columns(last=FIRST.shift(-1, fill_value=finished))
    if not real.all():
        heads = heads.filter(real)
        outline = outline.filter(real[outline["record"]])
        outline = outline.with_columns(record=(np.cumsum(real) - 1)[outline["record"]])
    counts = outline.filter(pl.col("name") == "count")
    declared = np.full(heads.height, -1)  # without a count, one peak at least is due
    declared[counts["record"]] = (
        counts["value"].str.strip_chars().cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    )
    mz, intensity, sizes, unread = _peaks(outline.filter(PEAK), plain, declared)
    if "fault" in outline.columns:
        faults = outline.drop_nulls("fault").unique("record")
        unread.scatter(faults["record"], faults["fault"])
    unended = heads.get_column("open", default=pl.Series(sizes < np.abs(declared)))
    unended |= heads["file"].is_in(cut_files)
    reason = (
        pl.when(pl.col("last") & unended).then(pl.lit(f"{CUT_OFF} inside it")).otherwise(unread)
    )
    places = heads.select("file", record=pl.format("line {}", "line"), reason=reason)
    miscounted = (declared >= 0) & (declared != sizes) & places["reason"].is_null().to_numpy()
    notes = {MISCOUNTED: int((miscounted & (sizes > 0)).sum())}
    fields = pivot(_whole_fields(outline), heads.height)
    return Records(mz, intensity, offsets_of(sizes), fields, places, notes)


def _peaks(
    rows: pl.DataFrame, plain: pl.DataFrame, declared: Ints
) -> tuple[Floats, Floats, Ints, pl.Series]:
    """The peaks of the rows, each record's number of them, and why a record cannot be read."""
    record, count = rows["record"].to_numpy(), len(declared)
    sizes, sources = rows["run"].to_numpy().copy(), rows["source"].to_numpy().copy()
    reasons = pl.repeat(None, count, dtype=pl.String, eager=True)
    values = plain
    if len(other := np.flatnonzero(sizes == 0)):
        parsed = parse_peaks(rows.select("record", "line", "text").with_row_index()[other])
        found = np.bincount(parsed["index"].to_numpy(), minlength=len(sizes))[other]
        sources[other] = plain.height + offsets_of(found)[:-1]
        # If there are as many lines as declared peaks, further columns are not further peaks.
        lines = np.bincount(record, np.maximum(sizes, 1), count)
        sizes[other] = np.where((lines == declared)[record[other]], 1, found)
        unconfirmed = (np.bincount(record, sizes, count) != declared)[parsed["record"]]
        has_count = (declared >= 0)[parsed["record"]]
        third = parsed["third"].is_not_null().to_numpy()
        with_third = np.bincount(parsed["record"].to_numpy(), third, count)
        mixed = (with_third < lines)[parsed["record"]]
        problem = _problem(pl.Series(unconfirmed), pl.Series(has_count), pl.Series(mixed))
        problems = parsed.with_columns(problem=problem)
        bad = problems.drop_nulls("problem").unique("record", keep="first")
        why = bad.select(pl.format("line {} ('{}') {}", "line", TEXT.str.head(40), "problem"))
        reasons.scatter(bad["record"], why.to_series())
        values = pl.concat([plain, parsed.select("mz", "intensity")])
    spans = np.column_stack((sources, sources + sizes)).ravel()
    picked, _ = gather(spans, np.arange(0, len(spans), 2))
    mz, intensity = (column.to_numpy()[picked] for column in values)
    return mz, intensity, np.bincount(record, sizes, count).astype(np.int64), reasons


def _problem(unconfirmed: pl.Series, has_count: pl.Series, mixed: pl.Series) -> pl.Expr:
    """What is wrong or ambiguous in a parsed line.

    Each series is about the line's record: no peak count confirms its reading; it has a count;
    some of its lines have no third number.
    """
    doubt = pl.when(unconfirmed).then(TEXT)
    falls = (pl.col("mz").diff() < 0) & (RECORD.diff() == 0)
    return (
        pl.when(pl.col("mz").is_null())
        .then(pl.lit("is not a clear m/z and intensity"))
        # Unless it is a charge, such a number comes from a line that was split or run together.
        .when(mixed, ~pl.col("third").is_in(_PEAK_CHARGES))
        .then(pl.lit("has a third number, which other peaks of the record lack"))
        .when(has_count, doubt.str.contains(r"^[0-9]+,[0-9]+\s+[0-9]+,[0-9]+"))
        .then(pl.lit("has commas that may be decimal marks or separators"))
        .when(falls, doubt.str.contains(r"^(?:[0-9.eE+-]+\s+){3,}[0-9.eE+-]+$"))
        .then(pl.lit("has further numbers that may be peaks or other columns"))
    )


def _whole_fields(outline: pl.DataFrame) -> pl.DataFrame:
    """`record`, `key` and `value`, with wrapped values joined up."""
    fields = outline.filter(~PEAK & VALUE.is_not_null() & pl.col("name").ne_missing("count"))
    if not fields["key"].has_nulls():
        return fields.select("record", "key", "value")
    owner = (KEY.is_not_null() | RECORD.ne_missing(RECORD.shift())).cum_sum().alias("field")
    # Lines are wrapped inside a word unless a blank stands at the break.
    gap = pl.col("raw").str.starts_with(" ") | pl.col("raw").shift().str.ends_with(" ")
    part = pl.when(KEY.is_null() & gap).then(" " + VALUE).otherwise(VALUE)
    joined = fields.with_columns(value=part).group_by(owner, maintain_order=True)
    return joined.agg(RECORD.first(), KEY.first(), VALUE.str.join("")).drop_nulls("key")
