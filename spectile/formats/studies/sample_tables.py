"""A sample table: what each sample of a study is."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from spectile.errors import InputError
from spectile.formats.delimited import LINE
from spectile.formats.studies.sheets import Sheet, place_of
from spectile.metadata import squash

# Squashed headings of the column that names the samples, the best first.
SAMPLE_NAMES = "filename file datafile rawfile samplename sampleid numbersampleid sample samples"
_ENDING = re.compile(
    r"(?i)(\.(mzml|mzxml|mzdata|raw|d|wiff2?|abf|ibf|cdf|lcd|qgd))?(\.gz)?( peak (area|height))?$"
)


@dataclass(frozen=True, eq=False)
class SampleTable:
    path: Path
    attributes: pl.DataFrame  # text, with a row for each sample that was asked for
    listed: list[bool]  # whether the file has that sample
    others: list[str]  # the file's samples that were not asked for


def read_sample_table(path: Path, samples: Sequence[str]) -> SampleTable:
    """The rows for the samples of a feature table, from the column that names most of them."""
    rows = Sheet.read(path, SAMPLE_NAMES.split()).rows()
    names = rows.columns[1:]
    order = {spelling: place for place, spelling in enumerate(SAMPLE_NAMES.split())}
    columns = sorted(names, key=lambda name: order.get(squash(name), len(order)))
    wanted = set(map(_loose, samples))
    key = max(columns, key=lambda name: len(wanted & set(map(_loose, rows[name].drop_nulls()))))
    rows = rows.filter(rows[key].is_not_null()).unique(names, keep="first", maintain_order=True)
    if (repeated := rows.filter(~rows[key].is_first_distinct())).height:
        raise InputError(
            f"{place_of(path, repeated[LINE][0])}: the sample {repeated[key][0]!r} is described "
            "twice, and differently. Remove one of the rows."
        )
    written = rows[key].to_list()
    places = match_names(samples, written)
    if all(place is None for place in places):
        first = f", such as {written[0]!r}," if written else ""
        raise InputError(
            f"None of the samples in {path}{first} is in the feature table, whose first is "
            f"{samples[0]!r}. Name them alike, in a column `filename`."
        )
    taken = set(places)
    return SampleTable(
        path,
        pl.DataFrame(
            [rows[name].gather(pl.Series(places, dtype=pl.Int64)) for name in names if name != key]
        ),
        [place is not None for place in places],
        [name for place, name in enumerate(written) if place not in taken],
    )


def match_names(samples: Sequence[str], written: Sequence[str]) -> list[int | None]:
    """The place of each sample among the written names: as it is, or else less and less exactly.

    A spelling that fits two names on either side fits none.
    """
    places: list[int | None] = [None] * len(samples)
    spellings: tuple[Callable[[str], str], ...] = (str, _stem, _loose)
    for spelling in spellings:
        taken = set(places)
        free = [(spelling(name), place) for place, name in enumerate(written) if place not in taken]
        left = [(spelling(name), row) for row, name in enumerate(samples) if places[row] is None]
        offers, requests = (Counter(name for name, _ in side) for side in (free, left))
        place_by_name = dict(free)
        for name, row in left:
            if offers[name] == requests[name] == 1:
                places[row] = place_by_name[name]
    return places


def folded(name: str) -> str:
    """Alike for names that read alike. macOS stores accents apart from their letters."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _stem(name: str) -> str:
    """Without the folder, the raw file's ending and the letter case."""
    return folded(_ENDING.sub("", re.split(r"[\\/]", name)[-1], count=1))


def _loose(name: str) -> str:
    """As R's `make.names` would leave it too: any punctuation, and an X before a digit."""
    return re.sub(r"^x(?=[0-9])", "", re.sub(r"[\W_]+", ".", _stem(name)))
