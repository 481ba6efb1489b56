"""A record's adduct, polarity and charge, from fields that may disagree.

The most specific wins: the adduct, the record's ion mode, a negative charge, and last the file's
default. A positive charge says nothing, since exporters write `1+` in both modes.
"""

from collections import Counter
from contextlib import suppress

import polars as pl

from spectile.arrays import Floats
from spectile.chemistry.adducts import Adduct, parse_adduct, readings_of
from spectile.chemistry.formulas import mass_of, parse_formula
from spectile.errors import InputError

# Readings of one text differ by an atom at least, and precursors may be rounded.
_TOLERANCE = 0.5
_POLARITIES = {1: "positive", -1: "negative"}
_DESCRIPTION = pl.Schema(
    {"name": pl.String, "adduct_sign": pl.Int64, "adduct_size": pl.Int64, "refuted": pl.Boolean}
)


def settle_ions(evidence: pl.DataFrame, precursors: Floats) -> tuple[pl.DataFrame, Counter[str]]:
    """`adduct`, `polarity`, `charge` and any `stated_polarity` that was overruled; and notes.

    `evidence` has `adduct` as written, `formula`, `polarity`, `charge`, `signed` (the charge was
    written with a sign), `default_polarity` and `default_charge`.
    """
    charge, default = pl.col("charge"), pl.col("default_charge")
    mode, default_mode = (_sign(pl.col(name)) for name in ("polarity", "default_polarity"))
    without_adduct = pl.coalesce(
        mode, pl.when(charge < 0).then(-1), default_mode, pl.when(default < 0).then(-1)
    )
    table = evidence.with_columns(
        general=without_adduct.cast(pl.Int64), stated=mode.fill_null(default_mode)
    )
    table = _with_adducts(table, precursors)
    of_adduct, general, stated = pl.col("adduct_sign"), pl.col("general"), pl.col("stated")
    refuted = pl.col("refuted")
    sign = pl.when(refuted).then(general).otherwise(of_adduct.fill_null(general))
    size = charge.fill_null(default).abs()
    other_size = (size != pl.col("adduct_size")) & ~refuted
    table = table.with_columns(sign=sign)
    sign = pl.col("sign")
    conflicts = {
        "have a charge whose sign conflicts with the ion mode or adduct; the sign was corrected": (
            pl.col("signed") & (charge.sign() != sign)
        ),
        "have a charge that conflicts with the adduct; the adduct's was taken": other_size,
        "have an adduct that conflicts with the ion mode; the adduct's polarity was taken": (
            (of_adduct != stated) & ~refuted
        ),
        "have an adduct that fits neither the ion mode nor the formula; the ion mode was taken": (
            refuted
        ),
        "have a negative charge in a file of positive mode; they were taken as negative": (
            of_adduct.is_null() & (stated != sign)
        ),
    }
    counts = table.select(**{note: rows.sum() for note, rows in conflicts.items()})
    settled = table.select(
        "adduct",
        polarity=_polarity(sign),
        charge=pl.when(other_size).then("adduct_size").otherwise(size) * sign.fill_null(1),
        stated_polarity=pl.when(mode != sign).then("polarity"),
    )
    return settled, Counter(counts.row(0, named=True))


def _sign(polarity: pl.Expr) -> pl.Expr:
    return pl.when(polarity == "positive").then(1).when(polarity == "negative").then(-1)


def _polarity(sign: pl.Expr) -> pl.Expr:
    return pl.when(sign > 0).then(pl.lit("positive")).when(sign < 0).then(pl.lit("negative"))


def _with_adducts(table: pl.DataFrame, precursors: Floats) -> pl.DataFrame:
    """Read each adduct, and add its sign, its size, and whether the formula has `refuted` it."""
    keys = {"adduct": pl.String(), "general": pl.Int64()}
    pairs = table.select(*keys).drop_nulls("adduct").unique().rows()
    rows = [(*pair, *_described(*pair), _is_in_doubt(*pair)) for pair in pairs]
    schema = pl.Schema({**keys, **_DESCRIPTION, "in_doubt": pl.Boolean()})
    readings = pl.DataFrame(rows, schema, orient="row")
    table = table.join(readings, list(keys), "left", nulls_equal=True, maintain_order="left")
    doubts = (table["in_doubt"] & table["formula"].is_not_null()).arg_true()
    if len(doubts):
        written = table[doubts].select(*keys, "formula", pl.Series("mz", precursors[doubts]))
        described = [_described(*row) for row in written.rows()]
        confirmed = pl.DataFrame(described, _DESCRIPTION, orient="row")
        table = table.with_columns(table[new.name].scatter(doubts, new) for new in confirmed)
    return table.with_columns(pl.col("refuted").fill_null(False), adduct="name")


def _is_in_doubt(text: str, sign: int | None) -> bool:
    readings = readings_of(text)
    return len(readings) > 1 or any(adduct.charge * (sign or 0) < 0 for adduct in readings)


def _described(
    text: str, sign: int | None, formula: str | None = None, precursor: float = 0.0
) -> tuple[str, int | None, int | None, bool]:
    """An adduct's name, sign and size, and whether it fits neither the sign nor the precursor."""
    adduct = parse_adduct(text, _POLARITIES.get(sign or 0))
    if adduct is None:  # it stays as written, but may still end in its sign
        bracketed = "]" in text[-4:]
        return text, {"+": 1, "-": -1}.get(text[-1]) if bracketed else None, None, False
    refuted = False
    if formula and precursor > 0:
        with suppress(InputError):
            fitting = _fitting(text, adduct, mass_of(parse_formula(formula)), precursor)
            refuted = fitting is None and adduct.charge * (sign or 0) < 0
            adduct = fitting or adduct
    return adduct.name, 1 if adduct.charge > 0 else -1, abs(adduct.charge), refuted


def _fitting(text: str, likeliest: Adduct, mass: float, precursor: float) -> Adduct | None:
    """The first reading, of the likeliest one's polarity, that gives the precursor."""
    alike = (adduct for adduct in readings_of(text) if adduct.charge * likeliest.charge > 0)
    return next((adduct for adduct in alike if adduct.explains(precursor, mass, _TOLERANCE)), None)
