"""Which columns of a feature table hold what, by the program that wrote it."""

import re
from dataclasses import dataclass, field

import polars as pl

from spectile.formats.delimited import LINE
from spectile.formats.studies.numbers import holds_numbers
from spectile.formats.studies.sheets import Sheet, named
from spectile.metadata import squash

# Squashed headings, the best first.
ID_NAMES = "featureid rowid alignmentid rownames id feature featurename peakid scans"
MZ_NAMES = "rowmz averagemz mzmed mz precursormz pepmass medianmz meanmz quantmass"
_MINUTES = "rowretentiontime averagertmin rtmin rtminutes rtinminutes retentiontimemin"
_SECONDS = "rtmed rts rtsec rtseconds rtinseconds retentiontimes retentiontimesec"
_ADDUCTS = "bestion ionidentitiesionidentities adducttype adductionname adduct precursortype ion"
_ION_GROUPS = "annotationnetworknumber ionidentitiesiinid"
# Numbers that describe a feature, and are no abundance.
_DESCRIPTORS = """
    mzmin mzmax rtmin rtmax rt retentiontime npeaks mslevel peakidx charge z ccs mobility mass
    neutralmass exactmass monoisotopicmass mw ri retentionindex score ppm pcgroup isotopes fold
    foldchange tstat pvalue qvalue mean average median sd stdev cv rsd total sum name compound
    metabolite formula smiles inchi inchikey annotation comment comments note notes index
"""
_KNOWN = frozenset(f"{ID_NAMES} {MZ_NAMES} {_MINUTES} {_SECONDS} {_ADDUCTS} {_DESCRIPTORS}".split())
_UNNAMED = re.compile(r"column \d+|Unnamed: \d+")
_MZMINE_GNPS = re.compile(r"(?i)(?P<sample>.+?)[\s_.]+peak[\s_.]+(?P<measure>area|height)")
_MZMINE_FULL = re.compile(r"(?i)datafile:(?P<sample>.+):(?P<measure>area|height)")


@dataclass(frozen=True)
class Layout:
    """Names of a table's columns."""

    program: str
    id: str  # empty if the table begins with m/z or time, and has no ids
    samples: dict[str, str]  # the column of each sample, and the sample's own name
    mz: str | None = None
    time: str | None = None
    seconds: float | None = None  # in the unit of `time`, if that is known
    adduct: str | None = None
    ion_group: str | None = None
    # Where it is set, a protonated or deprotonated ion is a guess unless this column links it.
    adduct_links: str | None = None
    attributes: dict[str, list[str]] = field(default_factory=dict)  # a value for each sample

    def unused(self, names: list[str]) -> list[str]:
        """The named columns that nothing is read from."""
        used = {LINE, self.id, self.mz, self.time, self.adduct, self.ion_group, *self.samples}
        return [name for name in names if name not in used and not _UNNAMED.fullmatch(name)]


def is_exported(names: list[str]) -> bool:
    """Whether the header is that of a known program, which writes a row for each feature."""
    return bool(named(names, "rowid alignmentid mzmed") or _mzmine_samples(names))


def layout_of(sheet: Sheet, rows: pl.DataFrame) -> Layout:
    """`rows` has a row for each feature."""
    names = [name for name in rows.columns if name != LINE]
    id_column = named(names, ID_NAMES) or ""
    if not id_column and not named(names[:1], f"{MZ_NAMES} {_MINUTES} {_SECONDS} rt retentiontime"):
        id_column = names[0]
    attributes: dict[str, list[str]] = {}
    if samples := _mzmine_samples(names):
        program = "mzmine"
    elif named(names, "alignmentid"):
        program = "MS-DIAL"
        samples, attributes = _msdial_samples(sheet, rows)
    else:
        others = [name for name in names if name != id_column and not _describes(name)]
        samples = {name: name for name in others if holds_numbers(rows[name])}
        program = "xcms" if named(names, "mzmed npeaks") else ""
        for name in _class_counts(rows, list(samples)):
            del samples[name]
    time, seconds = _time_column(names, program)
    return Layout(
        program,
        id_column,
        samples,
        named(names, MZ_NAMES),
        time,
        seconds,
        named(names, _ADDUCTS),
        named(names, _ION_GROUPS),
        (named(names, "postcurationresult") or "") if program == "MS-DIAL" else None,
        attributes,
    )


def _describes(name: str) -> bool:
    return squash(name) in _KNOWN or name.startswith("row ") or bool(_UNNAMED.fullmatch(name))


def _time_column(names: list[str], program: str) -> tuple[str | None, float | None]:
    """In xcms's tables, `rtmin` is where a peak starts."""
    if time := named(names, _SECONDS):
        return time, 1.0
    if not named(names, "rtmax") and (time := named(names, _MINUTES)):
        return time, 60.0
    return named(names, "rt retentiontime"), {"mzmine": 60.0, "xcms": 1.0}.get(program)


def _mzmine_samples(names: list[str]) -> dict[str, str]:
    """The areas; or the heights, in a table without areas."""
    found = [_MZMINE_FULL.fullmatch(name) or _MZMINE_GNPS.fullmatch(name) for name in names]
    for measure in ("area", "height"):
        matches = [match for match in found if match and match["measure"].lower() == measure]
        if matches:
            return {match.string: match["sample"] for match in matches}
    return {}


def _msdial_samples(
    sheet: Sheet, rows: pl.DataFrame
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The columns that have a class, or else follow the spectrum; and what is said above them."""
    names = sheet.names
    spectrum = named(names, "msmsspectrum eispectrum")
    above = [(cells + [""] * len(names))[: len(names)] for cells in sheet.above]
    labelled = {
        next(cell for cell in cells if cell): cells for cells in above if sum(map(bool, cells)) > 1
    }
    if label := named(labelled, "class"):
        places = [i for i, cell in enumerate(labelled[label]) if cell not in ("", label)]
    else:
        start = names.index(spectrum) + 1 if spectrum else 0
        places = [i for i in range(start, len(names)) if not _describes(names[i])]
    # Each class's average and deviation follow the samples.
    places = [
        place
        for place in places
        if not _UNNAMED.fullmatch(names[place])
        and holds_numbers(rows[names[place]])
        and not any(squash(cells[place]) in ("average", "stdev") for cells in above)
    ]
    attributes = {label: [cells[place] for place in places] for label, cells in labelled.items()}
    return {names[place]: names[place] for place in places}, attributes


def _class_counts(rows: pl.DataFrame, columns: list[str]) -> list[str]:
    """xcms's columns after `npeaks`: in how many samples of each class a peak was found.

    They are whole numbers, and add up to no more than the peaks or the samples.
    """
    npeaks = named(rows.columns, "npeaks")
    if not npeaks:
        return []
    following = set(rows.columns[rows.columns.index(npeaks) :])
    left = rows[npeaks].cast(pl.Float64, strict=False)
    is_feature = left.is_not_null()
    counts: list[str] = []
    for name in (name for name in columns if name in following):
        count = rows[name].cast(pl.Float64, strict=False)
        left = left - count
        is_count = (count % 1 == 0) & (count < len(columns)) & (left >= 0)
        if not is_count.fill_null(False).filter(is_feature).all():
            break
        counts.append(name)
    return counts
