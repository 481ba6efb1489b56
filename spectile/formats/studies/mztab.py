"""mzTab-M 2.0: metadata, then tables of molecules, features and the evidence for their names."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import polars as pl

from spectile.chemistry.adducts import parse_adduct
from spectile.formats.outputs import defuse
from spectile.metadata import as_text
from spectile.replacing import replacing
from spectile.version import __version__

NULL = "null"
PREFIX = "lib"  # of the library's identifiers

_BREAKS = r"[\x00-\x1F\x7F\x{85}\x{2028}\x{2029}]+"
_POLARITIES = {"positive": "MS:1000130", "negative": "MS:1000129"}
_VOCABULARIES = (
    ("MS", "PSI-MS controlled vocabulary", "4.1.258", "https://purl.obolibrary.org/obo/ms.obo"),
    (
        "PRIDE",
        "PRIDE PRoteomics IDEntifications (PRIDE) database controlled vocabulary",
        "Unknown",
        "https://purl.obolibrary.org/obo/pride.obo",
    ),
)


def parameter(accession: str, name: str, value: str = "") -> str:
    """`[CV, accession, name, value]`. Without an accession, the term is our own."""
    # Readers split at commas outside quotes, and lists at bars.
    texts = [" ".join(re.sub(r'["|\[\]]', " ", text).split()) for text in (name, value)]
    name, value = (f'"{text}"' if "," in text else text for text in texts)
    return f"[{accession.partition(':')[0]}, {accession}, {name}, {value}]"


# The specification wants a term of PSI-MS for each, which has no closer one.
PROBABILITY = parameter("MS:1002890", "fragmentation score", "spectile probability")
LIBRARY_SEARCH = parameter("MS:1001031", "spectral library search")
_UNIT = parameter("PRIDE:0000330", "Arbitrary quantification unit")


@dataclass(frozen=True)
class Description:
    """What the metadata says."""

    title: str
    settings: Mapping[str, object]
    spectra_files: Sequence[str]  # the first runs
    polarities: Sequence[str]
    samples: Sequence[str]  # each is an assay with a run; with none, the spectra are the assay
    groups: Mapping[str, Sequence[int]]  # the study variables, with their samples
    grouped_by: str
    libraries: Sequence[str]
    comments: Sequence[str] = ()


def ion_text(adduct: str | None) -> str | None:
    """An adduct as in `[M+H]1+`; None for a text that is no adduct."""
    parsed = parse_adduct(adduct) if adduct else None
    if parsed is None:
        return None
    body = parsed.name.rpartition("]")[0]
    text = f"{body}]{abs(parsed.charge)}{'+' if parsed.charge > 0 else '-'}"
    return text if re.fullmatch(r"\[\d*M([+-]\w+)*\]\d+[+-]", text) else None


def item_text(column: pl.Expr) -> pl.Expr:
    """Text that can stand in a list, whose items are separated by bars."""
    return column.cast(pl.String).str.replace_all("|", "/", literal=True).fill_null(NULL)


def write_mztab(
    path: Path,
    description: Description,
    molecules: pl.DataFrame,
    features: pl.DataFrame,
    evidence: pl.DataFrame,
) -> None:
    """The tables have the specification's columns, in its order."""
    sections = [("SMH", "SML", molecules), ("SFH", "SMF", features), ("SEH", "SME", evidence)]
    pairs = [(key, as_text(value)) for key, value in _metadata(description)]
    metadata = pl.DataFrame(pairs, ["key", "value"], orient="row")
    comments = pl.DataFrame({"text": description.comments}, {"text": pl.String})
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(_lines("MTD", metadata) + _lines("COM", comments))
        for head, kind, table in sections:
            file.write("\t".join([f"\n{head}", *table.columns]).encode() + b"\n")
            for part in table.iter_slices(10_000):
                file.write(_lines(kind, part))


def _lines(kind: str, table: pl.DataFrame) -> bytes:
    """No cell is empty or holds a tab or a line break, and none opens a quotation or a formula."""
    text = pl.col(pl.String).str.replace_all(_BREAKS, " ").str.strip_chars()
    table = table.with_columns(
        text.str.replace_all('"', "'", literal=True).replace("", None),
        pl.when(pl.col(pl.Float64).is_finite()).then(pl.col(pl.Float64)),
    )
    lines = defuse(table).insert_column(0, pl.repeat(kind, table.height, eager=True).alias("#"))
    return lines.write_csv(
        include_header=False,
        separator="\t",
        null_value=NULL,
        quote_style="never",
        float_scientific=False,
    ).encode()


def _location(name: str) -> str:
    """A file's name alone, since folders are private and mean nothing on another machine."""
    return f"file:///{quote(os.fsencode(Path(name).name))}" if name else NULL


def _metadata(about: Description) -> Iterator[tuple[str, str]]:
    """In the order of the specification."""
    yield "mzTab-version", "2.0.0-M"
    yield "mzTab-ID", about.title
    yield "software[1]", parameter("MS:1001456", "analysis software", f"spectile {__version__}")
    for number, (name, value) in enumerate(about.settings.items(), 1):
        yield f"software[1]-setting[{number}]", f"{name} = {value}"
    yield "quantification_method", parameter("MS:1002019", "label-free raw feature quantitation")
    for number, name in enumerate([*about.spectra_files, *about.samples], 1):
        yield f"ms_run[{number}]-location", _location(name)
        for place, polarity in enumerate(about.polarities, 1):
            term = parameter(_POLARITIES[polarity], f"{polarity} scan")
            yield f"ms_run[{number}]-scan_polarity[{place}]", term
    first_run = len(about.spectra_files) + 1 if about.samples else 1
    assays = about.samples or [Path(name).name or "spectra" for name in about.spectra_files]
    for place, name in enumerate(assays):
        yield f"assay[{place + 1}]", name
        yield f"assay[{place + 1}]-ms_run_ref", f"ms_run[{first_run + place}]"
    for number, (name, samples) in enumerate(about.groups.items(), 1):
        variable = f"study_variable[{number}]"
        yield variable, name
        yield f"{variable}-assay_refs", "|".join(f"assay[{sample + 1}]" for sample in samples)
        yield f"{variable}-description", f"{about.grouped_by}: {name}"
    for number, vocabulary in enumerate(_VOCABULARIES, 1):
        for key, text in zip(("label", "full_name", "version", "uri"), vocabulary, strict=True):
            yield f"cv[{number}]-{key}", text
    names = " + ".join(Path(name).name for name in about.libraries) or "spectral library"
    yield "database[1]", parameter("MS:1001013", "database name", names)
    yield "database[1]-prefix", PREFIX
    yield "database[1]-version", "Unknown"
    yield "database[1]-uri", _location(about.libraries[0] if about.libraries else "library")
    yield "small_molecule-quantification_unit", _UNIT
    yield "small_molecule_feature-quantification_unit", _UNIT
    yield "id_confidence_measure[1]", PROBABILITY
