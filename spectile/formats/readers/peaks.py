"""The one parser of peak lists written as text."""

import re
from itertools import compress, pairwise

import polars as pl

_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_GAP = r"[\s,;:|()\[\]{}]"
STARTS_WITH_PEAK = rf"^{_GAP}*{_NUMBER}(?:{_GAP}|$)"

_TEXT, _VALUES = pl.col("text"), pl.col("values")


def plain_pairs(lines: pl.Series) -> pl.DataFrame:
    """`mz` and `intensity` of lines that are two numbers and at most a quoted annotation.

    This is the fast path for nearly all lines. The others are null, and go to `parse_peaks`.
    """
    # A look at the first lines picks the cheapest way; a line that differs is only slower.
    sample = lines.head(200).filter(lines.head(200) != "")
    if not sample.str.contains(r"^\S+ \S+$").all():
        lines = lines.str.strip_chars().str.replace_all("\t", " ", literal=True)
    if not sample.str.contains('"', literal=True).any():
        mz, intensity = lines.str.splitn(" ", 2).struct.unnest()
    else:
        mz, intensity, rest = lines.str.splitn(" ", 3).struct.unnest()
        mz = mz.set(~rest.str.contains(r'^"[^"]*"$').fill_null(True), None)
    return pl.DataFrame({"mz": mz, "intensity": intensity}).cast(pl.Float64, strict=False)


def ends_inside_a_peak(text: str) -> bool:
    """Whether a file's text stops short in its last peak, as far as the peaks before it show."""
    if text[-1:].isspace():
        return False
    *before, last = text[-4000:].split("\n")
    if not re.match(STARTS_WITH_PEAK, last):
        return False
    if re.fullmatch(r"\s*[0-9.]+|.*[0-9][eE][+-]?", last):
        return True
    # The first of these lines may be a part of one.
    return _lacks_decimals(last, before[1:]) or _lacks_closing_mark(last, before[1:])


def _lacks_decimals(last: str, before: list[str]) -> bool:
    ending = re.compile(r"\s*[0-9.]+(?:\s+[0-9.]+)*\s+[0-9]+(\.[0-9]*|)\s*")
    # Of the last number of each line, the length of its decimal point and decimals.
    lengths = [len(found[1]) for line in before if (found := ending.fullmatch(line))]
    if not (found := ending.fullmatch(last)):
        return False
    if found[1] == ".":
        return 1 not in lengths
    if not lengths or len(found[1]) >= min(lengths):
        return False
    # Chance alone would seldom give so many decimals the same length, or all a point.
    fixed_decimals = len(set(lengths)) == 1 and (lengths[0] - 1) * len(lengths) >= 4
    return fixed_decimals or (not found[1] and len(lengths) >= 10)


def _lacks_closing_mark(last: str, before: list[str]) -> bool:
    """Whether it stops in a number, though all peaks before it end in `;` or `)`.

    Some writers leave the mark off a record's last peak, so an earlier record must have it there.
    """
    is_peak = [bool(re.match(STARTS_WITH_PEAK, line)) for line in before]
    has_whole_record = any(one and not following for one, following in pairwise(is_peak))
    endings = {line.rstrip()[-1] for line in compress(before, is_peak)}
    return last[-1] in "0123456789." and has_whole_record and endings <= {";", ")"}


def parse_peaks(lines: pl.DataFrame) -> pl.DataFrame:
    """Give each line's `text` a row a peak, in order, with `mz` and `intensity`.

    A line may hold several pairs, decimal commas, a `third` number or annotations.
    A line that cannot be read gets one row of nulls.
    """
    bare = (
        _TEXT.str.replace_all(r'"[^"]*"?', " ")
        # An annotation runs to the end of the line, or to a semicolon before another pair.
        .str.replace_all(r"\s[A-Za-z?][^;]*;\s*([0-9][0-9.,]*\s+[0-9])", "; $1")
        .str.strip_chars()
    )
    # Commas are decimal marks if the m/z has one and an intensity follows after another gap.
    decimal_comma = _TEXT.str.contains(
        r"^[(\[\s]*[0-9]+(?:,[0-9]+[\s;:|]+[0-9]|[\s:]+[0-9]+,[0-9]+$)"
    )
    with_points = _TEXT.str.replace_all(r"\.([0-9]{3}[.,])", "$1").str.replace_all(",", ".")
    # "110.07 1,234.5" has a thousands mark; "110.07 1,234" may have one or a decimal comma.
    grouped = r"^(\S+\s+[0-9]{1,3}),([0-9]{3})(?:,([0-9]{3}))?(?:,([0-9]{3}))?(\.[0-9]+)$"
    with_commas = _TEXT.str.replace(grouped, "$1$2$3$4$5").str.replace(
        r"^([0-9]+\.[0-9]*\s+[0-9]+),([0-9]{1,2}|[0-9]{4,})$", "$1.$2"
    )
    lines = lines.with_columns(written=_TEXT, text=bare)
    if lines["text"].str.contains(",", literal=True).any():
        lines = lines.with_columns(
            text=pl.when(decimal_comma).then(with_points).otherwise(with_commas)
        )
    numbers = _TEXT.str.extract(rf"^{_GAP}*(?:{_NUMBER}(?:{_GAP}+|$))+", 0)
    lines = lines.with_columns(
        values=numbers.str.extract_all(_NUMBER).cast(pl.List(pl.Float64), strict=False),
        damaged=_is_damaged(numbers),
    )
    count = _VALUES.list.len()
    # A third number is a charge or a relative intensity, unless it starts another pair.
    triple = (count == 3) & ~_TEXT.str.contains(r"[0-9]\s+[0-9.]+\s*[;,)][\s(]*[0-9]|[0-9]:[0-9]")
    doubtful = _TEXT.str.contains(r"^[0-9]+,0[0-9]+$|^\S+\s+[0-9]{1,3}(?:,[0-9]{3})+$")
    doubtful |= pl.col("damaged")
    pairs = pl.when(doubtful).then(0).when(triple).then(1).when(count % 2 == 0).then(count // 2)
    third = pl.when(triple).then(_VALUES.list.last())
    lines = lines.with_columns(pairs=pairs.fill_null(0), third=third)
    good = lines.select(_VALUES.list.head(2 * pl.col("pairs")).filter(pl.col("pairs") > 0))
    values = good.to_series().explode().drop_nulls()
    rows = lines.drop("values", "text", "damaged").rename({"written": "text"})
    rows = rows.with_columns(place=pl.int_ranges(pl.col("pairs").clip(1))).explode("place")
    index = pl.when(pl.col("pairs") > 0).then(2 * ((pl.col("pairs") > 0).cum_sum().cast(int) - 1))
    return rows.with_columns(
        mz=pl.lit(values).gather(index), intensity=pl.lit(values).gather(index + 1)
    ).drop("pairs", "place")


def _is_damaged(numbers: pl.Expr) -> pl.Expr:
    """Whether a line's numbers have a stray mark among them, which would split one in two."""
    numbers = numbers.str.strip_chars_end(" \t([{")  # the start of an annotation
    unpaired = numbers.str.count_matches(r"[(\[{]") != numbers.str.count_matches(r"[)\]}]")
    # Three numbers are columns only if one kind of separator stands between them.
    blank, mark = r"\s+", r"[,;:|]"
    lopsided = rf"^{_NUMBER}(?:{mark}{_NUMBER}{blank}|{blank}{_NUMBER}{mark}){_NUMBER}$"
    return unpaired | numbers.str.contains(lopsided)
