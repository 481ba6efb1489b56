"""The report of `identify`: what was found, how sure it is, and the evidence for each name."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from spectile.identification.accepted import SEPARATOR, Accepted
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.reports.sections import Part, Picture, Row, Section
from spectile.reports.sketches import mirror_sketch, scatter_sketch, structure_sketch
from spectile.reports.tables import Column, Table

FIRST_FEATURES, FOLDED_FEATURES = 15, 500  # in the table of each level
NARROWLY_REFUSED = 20
DRAWN_MATCHES = 2000  # each takes about 4 kB and a millisecond
MATCHES_A_FOLD = 50
SHOWN_ISOMERS = 3
FEWEST_FOR_ERRORS = 5
LARGE_PPM = 5

_FEATURE = (
    Column("feature", "", "Feature"),
    Column("precursor_mz", "", "m/z", ".4f"),
    Column("minutes", "", "RT, min", ".2f"),
)
_PROBABILITY = Column(
    "probability", "That the best candidate is the compound.", "Probability", ".2f"
)
_ION = Column("formula", "", "Formula"), Column("adduct", "", "Adduct")
_EVIDENCE = (
    Column("score", "The similarity of the fragments, from 0 to 1.", "Score", ".2f"),
    Column("matched_fragments", "Peaks in both spectra, without the precursor.", "Fragments"),
    Column("ppm_error", "The measured precursor m/z minus the compound's.", "ppm", "z.1f"),
    Column("match_factor", "NIST's match factor, from 0 to 999.", "MF"),
    Column("reverse_match_factor", "The same, forgiving the query's own peaks.", "Reverse MF"),
    Column("ri_difference", "The retention index minus the compound's.", "\u0394RI", "+z.0f"),
    Column("in_blank", "Whether the blanks explain the feature.", "In blank"),
)
_PUTATIVE = (*_FEATURE, Column("name", "", "Name"), *_ION, _PROBABILITY, *_EVIDENCE)
_ISOMERS = (
    *_FEATURE,
    Column("isomers", "Those of the library's isomers that fit best.", "Candidates"),
    *_ION,
    Column("formula_probability", "That the formula is right.", "Probability", ".2f"),
    *_EVIDENCE,
)
_REFUSED = (
    *_FEATURE,
    Column("candidate", "The best candidate, which is not an identification.", "Candidate"),
    _PROBABILITY,
    *_EVIDENCE,
    Column("reason", "", "Why it was refused"),
)


def found_tables(verdicts: pl.DataFrame) -> list[Part]:
    """The accepted features of each level, the surest first. There may be a column `in_blank`."""
    parts: list[Part] = []
    levels = {PUTATIVE: ("Putative compounds", _PUTATIVE), ISOMERS: ("Isomers", _ISOMERS)}
    for level, (title, columns) in levels.items():
        found = _with_values(_accepted(verdicts).filter(level=level))
        if not found.height:
            continue
        tables: list[Part] = [Table.of("", found.head(FIRST_FEATURES), columns)]
        if (rest := found.slice(FIRST_FEATURES, FOLDED_FEATURES)).height:
            is_all = found.height <= FIRST_FEATURES + FOLDED_FEATURES
            more = f"{rest.height:,} more" + ("" if is_all else "; identifications.csv has all")
            tables.append(Section(more, [Table.of("", rest, columns)], folded=True))
        parts.append(Section(f"{title}: {found.height:,}", tables))
    return parts or ["No feature was identified. The tables below say why."]


def promises(fdr: float, counts: Mapping[float, tuple[int, int]]) -> Section:
    """`counts` has the putative compounds and the isomers at each of some error rates."""
    rate = f"{100 * fdr:g} %"
    levels = [
        [
            PUTATIVE,
            f"The constitution: which atom is bonded to which. About {rate} of these names, at "
            "most, are expected to be wrong. It is level 2 of the Metabolomics Standards "
            "Initiative (MSI).",
            "Stereoisomers, which give the same spectrum. Nor can it rule out an isomer that the "
            "library lacks: if the library covers your sample poorly, more names are wrong than "
            "stated, and most of those are isomers of the true compound.",
        ],
        [
            ISOMERS,
            f"The formula, with about {rate} of them wrong at most. The listed compounds fit the "
            "spectrum best. It is MSI level 3.",
            "Which isomer it is, or that it is one of those listed.",
        ],
    ]
    rows = [[f"{100 * at:g} %", f"{named:,}", f"{rest:,}"] for at, (named, rest) in counts.items()]
    chosen = {(list(counts).index(fdr), column) for column in range(3)}
    return Section(
        "How sure it is",
        [
            Table("", ["Level", "What it promises", "What it cannot tell"], levels, labels=3),
            "Only a standard, measured with your own method, makes an identification certain (MSI "
            "level 1). A fragment formed in the ion source is named as the smaller compound that "
            "it equals, and a lipid's name may give chains and positions that its spectrum does "
            "not show. The error rates are estimates from other laboratories' spectra; the command "
            "evaluate measures them on your own standards.",
            Table(
                "At other error rates",
                ["Error rate", "Putative compounds", "Isomers"],
                rows,
                labels=0,
                best=chosen,
            ),
        ],
    )


def mass_errors(verdicts: pl.DataFrame) -> list[Part]:
    """Nothing for spectra without an accurate precursor, such as those of EI."""
    if not verdicts["ppm_error"].count():
        return []
    known = _accepted(verdicts).drop_nulls("ppm_error")
    if known.height < FEWEST_FOR_ERRORS:
        text = (
            f"It takes {FEWEST_FOR_ERRORS} accepted features with accurate precursors to tell "
            f"the run's mass error, and there are {known.height}."
        )
        return [Section("Mass error", [text])]
    errors = known["ppm_error"].to_numpy()
    low, median, high = np.percentile(errors, [5, 50, 95])
    text = (
        f"The precursors of the {known.height:,} accepted features lie {median:+z.1f} ppm from "
        f"their compounds' (the median). Nine in ten lie between {low:+z.1f} and {high:+z.1f} ppm."
    )
    if abs(median) > LARGE_PPM:
        text += " That is far off: calibrate the instrument, or recalibrate the data."
    plot = scatter_sketch(known["precursor_mz"].to_numpy(), errors, "Precursor m/z", "Error, ppm")
    return [Section("Mass error", [text, Picture.svg(plot, name="Mass error against m/z")])]


def index_errors(verdicts: pl.DataFrame) -> list[Part]:
    """What the mass error is to MS/MS, for EI spectra that have a retention index."""
    if "ri_difference" not in verdicts.columns:
        return []
    known = _accepted(verdicts).drop_nulls(["retention_index", "ri_difference"])
    if known.height < FEWEST_FOR_ERRORS:
        return []
    indices, errors = (known[name].to_numpy() for name in ("retention_index", "ri_difference"))
    low, high = np.percentile(errors, [5, 95])
    text = (
        f"Of the {known.height:,} accepted features with a retention index, nine in ten lie "
        f"between {low:+z.0f} and {high:+z.0f} units from the library's, on the library's scale."
    )
    plot = scatter_sketch(indices, errors, "Retention index", "Difference")
    return [Section("Retention indices", [text, Picture.svg(plot, name="Errors of the index")])]


def refusals(verdicts: pl.DataFrame, candidates: pl.DataFrame) -> Section:
    """Why features have no name, and those that came nearest to one."""
    refused = verdicts.filter(pl.col("level").is_null())
    if not refused.height:
        return Section("What was not identified", ["Every feature was identified."])
    counts = refused["reason"].value_counts().sort("count", "reason", descending=True).head(12)
    parts: list[Part] = [
        Table("", ["Reason", "Features"], [[r, f"{n:,}"] for r, n in counts.rows()])
    ]
    near = refused.drop_nulls("q_value").sort("q_value", maintain_order=True).head(NARROWLY_REFUSED)
    if near.height:
        keys = ["query_row", "library_row"]
        names = candidates.select(*keys, candidate="name")
        near = _labelled(near.join(names, keys, "left", maintain_order="left"))
        table = Table.of("", _with_values(near), _REFUSED)
        parts.append(Section(f"The {near.height} nearest to being accepted", [table], folded=True))
    return Section("What was not identified", parts)


def gallery(verdicts: pl.DataFrame, accepted: Accepted) -> list[Part]:
    """Each accepted match's mirror plot and structure, the surest first."""
    found = _accepted(verdicts)
    if not found.height:
        return []
    parts: list[Part] = [
        "Your spectrum is above and the library's below, up to any precursor (dashed). Fragments "
        "that both have are coloured. Heights are square roots of the intensity. Structures are "
        "drawn without stereochemistry. A click enlarges a picture."
    ]
    if found.height > DRAWN_MATCHES:
        parts.append(f"Only the {DRAWN_MATCHES:,} least sure of {found.height:,} are drawn.")
    doubt = pl.col("probability").rank("ordinal")
    cards = list(_cards(found.filter(doubt <= DRAWN_MATCHES), accepted))
    if len(cards) <= MATCHES_A_FOLD:
        return [Section("The accepted matches", [*parts, *cards])]
    for start in range(0, len(cards), MATCHES_A_FOLD):
        fold = cards[start : start + MATCHES_A_FOLD]
        parts.append(Section(f"{start + 1:,} to {start + len(fold):,}", fold, folded=start > 0))
    return [Section("The accepted matches", parts)]


def _labelled(verdicts: pl.DataFrame) -> pl.DataFrame:
    names = pl.col("alternatives").str.split(SEPARATOR)
    others = names.list.len().cast(pl.Int64) - SHOWN_ISOMERS
    more = pl.when(others > 0).then(pl.format(" and {} more", others)).otherwise(pl.lit(""))
    return verdicts.with_columns(
        feature=pl.coalesce("feature_id", "query_id"),
        minutes=pl.col("retention_time") / 60,
        isomers=names.list.head(SHOWN_ISOMERS).list.join("; ") + more,
    )


def _accepted(verdicts: pl.DataFrame) -> pl.DataFrame:
    found = verdicts.with_row_index("row").filter(pl.col("level").is_not_null())
    is_isomers = pl.col("level") == ISOMERS
    chance = pl.when(is_isomers).then("formula_probability").otherwise("probability")
    return _labelled(found).sort(is_isomers, -chance, maintain_order=True)


def _with_values(table: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column for column in table if column.count()])


def _cards(found: pl.DataFrame, accepted: Accepted) -> Iterator[Section]:
    sketches: dict[str, str | None] = {}  # by compound, which may be found many times
    listed = accepted.table.with_row_index("match").rows_by_key("feature", named=True)
    for feature in found.iter_rows(named=True):
        candidates = listed[feature["row"]]
        best = candidates[0]
        mirror = mirror_sketch(*accepted.marked_peaks(best["match"]))
        pictures = [Picture.svg(mirror, name="Mirror plot")]
        for candidate in candidates[:SHOWN_ISOMERS]:
            if candidate["compound"] not in sketches:
                sketches[candidate["compound"]] = structure_sketch(candidate["structure"])
            if sketch := sketches[candidate["compound"]]:
                caption = ""
                if feature["level"] == ISOMERS:
                    caption = f"{candidate['name']}: {candidate['probability']:.2f}"
                pictures.append(Picture.svg(sketch, caption, "Structure"))
        name = feature["name"] or f"{feature['formula']}, such as {best['name']}"
        title = f"{feature['feature']}: {name}"
        yield Section(title, [_facts(feature, best["library_id"]), Row(pictures)])


def _facts(feature: Mapping[str, Any], library_id: str) -> str:
    sentences = [
        [
            "{formula}",
            "{adduct}",
            "m/z {precursor_mz:.4f}",
            "{ppm_error:+z.1f} ppm",
            "{minutes:.2f} min",
        ],
        ["Probability {probability:.3f}", "score {score:.2f}", "{matched_fragments} fragments"],
        [
            "Match factor {match_factor:.0f}",
            "reverse {reverse_match_factor:.0f}",
            "retention index off by {ri_difference:+z.0f}",
        ],
        ["Library spectrum {library}", "runner-up {runner_up}"],
    ]
    if feature["level"] == ISOMERS:
        sentences[1][0] = "Probability of the formula {formula_probability:.3f}"
    known = {name: value for name, value in feature.items() if value is not None}
    known["library"] = library_id
    texts = [", ".join(_filled(phrases, known)) for phrases in sentences]
    if feature.get("in_blank"):
        texts.append("The blanks explain this feature")
    return " ".join(f"{text}." for text in texts if text)


def _filled(phrases: list[str], known: Mapping[str, Any]) -> Iterator[str]:
    """Those phrases whose one field is known."""
    for phrase in phrases:
        field = phrase.partition("{")[2].partition("}")[0].partition(":")[0]
        if field in known:
            yield phrase.format_map(known)
