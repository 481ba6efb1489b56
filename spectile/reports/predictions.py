"""What `predict` found, for people."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from spectile.prediction.differences import SAME
from spectile.prediction.retrieval import HIT_RANKS
from spectile.reports.sections import Part, Picture, Row, Section
from spectile.reports.sketches import structure_sketch
from spectile.reports.tables import Column, Table

Tables = Mapping[str, pl.DataFrame]

LISTED_QUERIES = 20
MOST_CARDS = 1000  # more make a page of over 10 MB
OPEN_CARDS = 3
DRAWN_ANALOGUES = 3
LISTED_FORMULAS = 3
_IS_WORTH_LISTING = (pl.col("rank") == 1) | (pl.col("probability") >= 0.01)
NAMED_FROM = 0.25  # the probability of a substructure

PREDICTION_COLUMNS = (
    Column("query_id", "The query spectrum.", "Query"),
    Column("precursor_mz", "Its precursor.", "m/z", ".4f"),
    Column("formula", "The neutral formula: the query's own, or the likeliest.", "Formula"),
    Column("adduct", "The ion that goes with this formula.", "Adduct"),
    Column(
        "formula_probability",
        "The chance that formula and adduct are right. Empty if the formula was given.",
        "Probability",
        ".2f",
    ),
    Column("analogue_name", "The library compound that is most like it.", "Best analogue"),
    Column("formula_difference", "The atoms that the query has more and less.", "Difference"),
    Column(
        "predicted_tanimoto",
        "The similarity to expect between the two structures, from 0 to 1. From about 0.6 they "
        "share most of their skeleton; below 0.4, little.",
        "Tanimoto",
        ".2f",
    ),
    Column(
        "confidence",
        "The Jaccard index to expect between the predicted fingerprint and the true one.",
        "Confidence",
        ".2f",
    ),
    Column("flag", "Why the spectrum tells little.", "Flag"),
)
_BY_NAME = {column.name: column for column in PREDICTION_COLUMNS}
# What `identify` adds for the features that it cannot name.
UNKNOWN_COLUMNS = (
    _BY_NAME["query_id"],
    _BY_NAME["precursor_mz"],
    replace(_BY_NAME["formula"], name="predicted_formula"),
    replace(_BY_NAME["adduct"], name="predicted_adduct"),
    replace(_BY_NAME["formula_probability"], name="predicted_formula_probability"),
    _BY_NAME["analogue_name"],
    replace(_BY_NAME["formula_difference"], name="analogue_formula_difference"),
    _BY_NAME["predicted_tanimoto"],
)
_QUANTITIES = {
    "formula": "Probability of the best formula",
    "predicted_tanimoto": "Predicted Tanimoto of an analogue",
    "substructure": "Probability of a substructure",
}


def prediction_summaries(tables: Tables, floor: float) -> list[Table]:
    by_setting = tables["predictions"].drop_nulls("setting").group_by("setting")
    means = by_setting.agg(pl.len(), pl.col("confidence", "predicted_tanimoto").mean())
    rows = [
        [setting, f"{n:,}", f"{confidence:.3f}", f"{floor:.3f}", f"{tanimoto:.3f}"]
        for setting, n, confidence, tanimoto in means.sort("setting").rows()
    ]
    header = ["Predictor", "Queries", "Mean confidence", "Floor", "Mean Tanimoto"]
    caption = "The floor is what one constant fingerprint reaches, with no spectrum at all."
    shown = [Table("Predictions", header, rows, caption=caption)]
    if "hit_rates" in tables:
        n, listed, *rates = tables["hit_rates"].row(0)
        header = ["Known queries", "Truth listed", *(f"Hit rate at {k}" for k in HIT_RANKS)]
        rows = [[f"{n:,}", f"{listed:,}", *(f"{rate:.1%}" for rate in rates)]]
        shown.append(Table("Candidates", header, rows, labels=0))
    return shown


def calibration_tables(tables: Tables) -> list[Table]:
    levels = [
        [
            _QUANTITIES[name],
            f"{low:.1f} to {low + 0.2:.1f}",
            f"{n:,}",
            f"{stated:.2f}",
            f"{real:.2f}",
        ]
        for name, low, n, stated, real in tables["reliability"].iter_rows()
    ]
    fifths = [
        [setting, str(fifth), f"{n:,}", f"{compounds:,}", f"{confidence:.3f}", f"{jaccard:.3f}"]
        for setting, fifth, n, compounds, confidence, jaccard, *_ in tables["calibration"].rows()
    ]
    caption = (
        "On compounds that were held out of the library. Chemistry, ions and instruments that the "
        "library lacks fare worse."
    )
    header = ["Figure", "Range", "Cases", "Stated", "Real"]
    fifths_header = ["Predictor", "Fifth", "Spectra", "Compounds", "Confidence", "Real Jaccard"]
    return [
        Table("Stated against real", header, levels, labels=2, caption=caption),
        Table("The fingerprint's confidence", fifths_header, fifths),
    ]


def _drawings(query: dict[str, Any], analogues: pl.DataFrame) -> Iterator[Picture]:
    bits = set(query["predicted_bits"])
    for analogue in analogues.head(DRAWN_ANALOGUES).iter_rows(named=True):
        if svg := structure_sketch(analogue["smiles"], bits):
            apart = f"{analogue['mass_difference']:+.4f} Da"
            if (atoms := analogue["formula_difference"]) is not None:
                apart = "the same formula" if atoms == SAME else f"{atoms} ({apart})"
            name = analogue["name"] or analogue["library_id"]
            yield Picture.svg(
                svg, f"{name}\nTanimoto {analogue['predicted_tanimoto']:.2f}; {apart}"
            )


def _card(query: dict[str, Any], own: Tables, folded: bool) -> Section:
    parts: list[Part] = []
    if query["flag"]:
        parts.append(f"Trust none of this: {query['flag']}.")
    if "formulas" in own:
        best = own["formulas"].head(LISTED_FORMULAS).filter(_IS_WORTH_LISTING)
        listed = best.select("formula", "adduct", "probability").rows()
        texts = [f"{formula} as {adduct} ({chance:.0%})" for formula, adduct, chance in listed]
        rest = 1 - best.select(pl.col("probability").sum()).item()
        parts.append(f"Formula: {'; '.join(texts)}; none of these ({rest:.0%}).")
    if "substructures" in own:
        listed = own["substructures"].select("substructure", "probability").rows()
        parts.append(f"Substructures: {'; '.join(f'{n} ({p:.0%})' for n, p in listed)}.")
    parts.append(Row(list(_drawings(query, own["analogues"]))))
    title = f"{query['query_id']}: m/z {query['precursor_mz']:.4f}"
    if query["formula"] and query["setting"] != "consensus_no_formula":
        title += f", {query['formula']}"
    return Section(title, parts, folded)


def unknowns_table(verdicts: pl.DataFrame) -> Table:
    """The unnamed features that have the closest analogues, or else the surest formulas."""
    order = ["predicted_tanimoto", "predicted_formula_probability"]
    known = verdicts.filter(pl.any_horizontal(pl.col(order).is_not_null()))
    best = known.sort(order, descending=True, nulls_last=True, maintain_order=True)
    caption = (
        f"The best {min(known.height, LISTED_QUERIES)} of {known.height:,}. These are predictions, "
        "not identifications, and the error rate does not cover them."
    )
    return Table.of("Features without a name", best.head(LISTED_QUERIES), UNKNOWN_COLUMNS, caption)


def query_cards(tables: Tables) -> list[Part]:
    """The queries with the closest analogues first: a table, and a card with drawings for each."""
    predicted = tables["predictions"].drop_nulls("setting")
    predicted = predicted.with_columns(pl.coalesce("analogue_name", "analogue_id"))
    order = pl.col("flag").is_null(), "predicted_tanimoto"
    shown = predicted.sort(order, descending=True, maintain_order=True).head(MOST_CARDS)
    likely = tables["substructures"].filter(pl.col("probability") >= NAMED_FROM)
    sources = {"formulas": tables["formulas"], "analogues": tables["analogues"]}
    by_query = {
        name: table.filter(pl.col("query_row").is_in(shown["query_row"].implode())).partition_by(
            "query_row", as_dict=True
        )
        for name, table in (sources | {"substructures": likely}).items()
    }
    cards: list[Part] = []
    for place, query in enumerate(shown.iter_rows(named=True)):
        key = (query["query_row"],)
        own = {name: parts[key] for name, parts in by_query.items() if key in parts}
        cards.append(_card(query, own, folded=place >= OPEN_CARDS))
    legend = (
        "An analogue is a similar library compound, not an identification. Its shaded atoms lie in "
        "pieces that the query's predicted fingerprint has too."
    )
    if shown.height < predicted.height:
        legend += f" These are the best {shown.height} of {predicted.height:,} queries."
    caption = "The queries with the closest analogues. predictions.csv has them all."
    return [
        Table.of("Results", shown.head(LISTED_QUERIES), PREDICTION_COLUMNS, caption),
        Section("Each query's analogues", [legend, *cards]),
    ]
