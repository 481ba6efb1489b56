"""Groups of samples, their mean abundances, and what the blanks explain."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from spectile.arrays import Floats, Mask
from spectile.errors import InputError
from spectile.formats.studies.numbers import filled
from spectile.formats.studies.sample_tables import folded
from spectile.metadata import column_name, squash

# The blanks explain a feature unless some group of samples has this many times their mean.
BLANK_FACTOR = 3
MOST_GROUPS = 50  # of a column that nobody asked for

Groups = dict[str, list[int]]  # each group's samples

_PREFIX = re.compile(r"(?i)^attribute[\s_.]*")
_GROUP_NAMES = ("group", "samplegroup", "condition", "treatment", "class", "label", "genotype")
_TECHNICAL = re.compile(
    r"(?<!dis)order|batch|replicate|comment|(^|_)(plate|well|vial|position|date|notes?)(_|id|$)"
)
_ROLE = re.compile(r"type|class|group|role|label|condition|categ")
_BLANK = r"(?i)blank|(^|[^a-z])blk([^a-z]|$)"
# `non-blank`, `blanket` and `blank corrected` are no blanks.
_NO_BLANK = r"(?i)(non?|not)[\s_-]?blank|blanke|blank[\s_-]?(subtr|corr)"
_REFERENCE = r"(?i)(^|[^a-z])(qc|pool|pooled|standards?|std)([^a-z]|$)"
_YES = ["1", "true", "yes", "y", "x"]


@dataclass(frozen=True, eq=False)
class Design:
    """What a study's samples are. Samples are counted in the feature table's order."""

    groupings: dict[str, Groups]  # by the column that makes them; the first is the main one
    blanks: Mask
    references: Mask  # pooled quality controls and standards

    @classmethod
    def of(
        cls, samples: Sequence[str], tables: Sequence[pl.DataFrame], asked_for: Sequence[str] = ()
    ) -> Self:
        """`tables` are text, with a row for each sample. `asked_for` names some of their columns.

        The first table that has groups gives them, and likewise for blanks. If none marks a blank,
        the samples' names do.
        """
        sources = [{c.name: filled(c.replace("", None)) for c in table} for table in tables]
        columns: dict[str, pl.Series] = {}
        for source in sources:
            columns |= {name: values for name, values in source.items() if name not in columns}
        marks = [*map(_marked_blanks, sources), _says_blank(pl.Series(samples, dtype=pl.String))]
        nothing = np.zeros(len(samples), bool)
        blanks = next((mark for mark in marks if mark.any() and not mark.all()), nothing)
        references = nothing.copy()
        for name, values in columns.items():
            if "type" in squash(name):
                references |= values.str.contains(_REFERENCE).fill_null(False).to_numpy()
        names = [_column(name, list(columns)) for name in asked_for]
        if not names:
            names = next(filter(None, map(_grouping_columns, sources)), [])
            # The main grouping must tell the real samples apart.
            names.sort(key=lambda name: not _splits(_groups(columns[name]), ~blanks & ~references))
        return cls({_short(name): _groups(columns[name]) for name in names}, blanks, references)

    @property
    def main(self) -> Groups:
        return next(iter(self.groupings.values()), {})

    def means(self, abundances: Floats) -> dict[str, Floats]:
        """Each group's mean, under its column's name. `abundances` is (features, samples)."""
        means = {}
        for place, (name, groups) in enumerate(self.groupings.items()):
            prefix = f"mean_{name}_" if place else "mean_"
            for group, samples in groups.items():
                means[prefix + group] = mean_of(abundances, samples)
        return means

    def blank_shares(self, abundances: Floats) -> Floats:
        """The blanks' mean over the highest mean of a group of samples, at most 1.

        A mean over all samples would dilute a feature that only one group has. A sample without a
        group is one by itself. The study must have a blank.
        """
        real = ~self.blanks & ~self.references
        real = real if real.any() else ~self.blanks
        groups = [[sample for sample in group if real[sample]] for group in self.main.values()]
        grouped = {sample for group in groups for sample in group}
        groups += [[int(sample)] for sample in np.flatnonzero(real) if sample not in grouped]
        highest = np.zeros(len(abundances))
        for group in filter(None, groups):
            highest = np.maximum(highest, mean_of(abundances, group))
        in_blanks = mean_of(abundances, np.flatnonzero(self.blanks).tolist())
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(in_blanks > 0, in_blanks / np.maximum(highest, in_blanks), 0.0)


def mean_of(abundances: Floats, samples: Sequence[int]) -> Floats:
    """An empty cell counts as 0, since programs write either for a feature that was not found."""
    return np.asarray(np.nansum(abundances[:, samples], axis=1) / len(samples))


def variation_of(abundances: Floats, samples: Sequence[int]) -> Floats:
    """The coefficient of variation; NaN for one sample, or a mean of 0."""
    means = mean_of(abundances, samples)
    if len(samples) < 2:
        return np.full(len(means), np.nan)
    deviations = np.nan_to_num(abundances[:, samples]).std(axis=1, ddof=1)
    return np.asarray(deviations / np.where(means == 0, np.nan, np.abs(means)))


def _short(name: str) -> str:
    return _PREFIX.sub("", name) or name


def _groups(values: pl.Series) -> Groups:
    """In order of appearance. `Control` and `control` are one group, as first spelt."""
    spellings: dict[str, str] = {}
    groups: Groups = {}
    for sample, value in enumerate(values):
        if value is not None:
            groups.setdefault(spellings.setdefault(folded(value), value), []).append(sample)
    return groups


def _splits(groups: Groups, real: Mask) -> bool:
    return sum(bool(real[samples].any()) for samples in groups.values()) > 1


def _grouping_columns(columns: Mapping[str, pl.Series]) -> list[str]:
    """The columns that make groups. As in GNPS, only `ATTRIBUTE_` ones count if there are any."""
    sizes = {name: len(_groups(values)) for name, values in columns.items()}
    usable = [name for name, size in sizes.items() if 0 < size <= MOST_GROUPS]
    by_name = [n for word in _GROUP_NAMES for n in usable if squash(_short(n)) == word]
    usable = [name for name in usable if _PREFIX.match(name)] or usable
    usable = [name for name in usable if not _TECHNICAL.search(column_name(name))]
    shared = [name for name in usable if 1 < sizes[name] < columns[name].count()]
    # Ages and weights repeat by chance.
    shared = [name for name in shared if _is_factor(columns[name], sizes[name])]
    return list(dict.fromkeys(by_name + shared)) or usable[:1]


def _is_factor(values: pl.Series, size: int) -> bool:
    is_numeric = values.cast(pl.Float64, strict=False).count() == values.count()
    return not is_numeric or 2 * size <= values.count()


def _column(name: str, columns: list[str]) -> str:
    alike = [column for column in columns if squash(_short(column)) == squash(_short(name))]
    if name in columns or alike:
        return name if name in columns else alike[0]
    known = f"Choose from: {', '.join(columns)}." if columns else "Give a table with --samples."
    raise InputError(f"--group: the samples have no column {name!r}. {known}")


def _says_blank(values: pl.Series) -> Mask:
    says = values.str.contains(_BLANK) & ~values.str.contains(_NO_BLANK)
    return np.asarray(says.fill_null(False).to_numpy())


def _marked_blanks(columns: Mapping[str, pl.Series]) -> Mask:
    """By a column `blank`; else by the columns of types and groups; else by any other."""
    for name, values in columns.items():
        marked = values.str.to_lowercase().is_in(_YES).fill_null(False)
        if squash(_short(name)) in ("blank", "isblank") and marked.any():
            return np.asarray(marked.to_numpy())
    # A column such as `blank_id` or `comment` speaks of blanks in the rows of real samples.
    others = [name for name in columns if not re.search("blank|comment|note", squash(name))]
    for names in ([name for name in others if _ROLE.search(squash(name))], others):
        marks = [_says_blank(columns[name]) for name in names]
        if marks := [mark for mark in marks if mark.any() and not mark.all()]:
            return np.asarray(np.any(marks, axis=0))
    return np.zeros(0, bool)
