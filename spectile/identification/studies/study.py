"""Spectra, their feature table and their samples, joined."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask
from spectile.formats.studies.feature_tables import FeatureTable, read_feature_table
from spectile.formats.studies.sample_tables import SampleTable, read_sample_table
from spectile.identification.studies.groups import BLANK_FACTOR, Design
from spectile.identification.studies.links import Links, link_spectra
from spectile.metadata import as_text
from spectile.spectra import Spectra

UNMATCHED_FILE = "unmatched.csv"
NO_SPECTRUM = "the feature has no fragment spectrum"
LISTED = 5  # names in a sentence

_UNMATCHED = dict.fromkeys(["kind", "id", "reason"], pl.String)


@dataclass(frozen=True, eq=False)
class Study:
    table: FeatureTable
    samples: SampleTable | None
    design: Design
    links: Links
    spectra: Spectra  # with what the table says of them

    @classmethod
    def read(
        cls, spectra: Spectra, table: str, samples: str | None = None, groups: Sequence[str] = ()
    ) -> Self:
        """`groups` names the columns of the sample table that group the samples."""
        ids = spectra.column("feature_id").cast(pl.String).fill_null(spectra.column("id"))
        features = read_feature_table(Path(table), ids)
        described = read_sample_table(Path(samples), features.samples) if samples else None
        tables = [described.attributes, features.attributes] if described else [features.attributes]
        design = Design.of(features.samples, tables, groups)
        links = link_spectra(spectra, features)
        seconds = pl.col("retention_time") * pl.lit(links.seconds, pl.Float64)
        features = replace(features, features=features.features.with_columns(seconds))
        return cls(features, described, design, links, _annotated(spectra, features, links.rows))

    @cached_property
    def abundances(self) -> Floats:
        """(features, samples), with NaN for an empty cell."""
        return self.table.abundances.to_numpy()

    @cached_property
    def blank_columns(self) -> pl.DataFrame:
        """`blank_share` and `in_blank` of each feature; null if the study has no blank."""
        shares = pl.repeat(None, len(self.abundances), dtype=pl.Float64, eager=True)
        if self.design.blanks.any():
            shares = pl.Series(self.design.blank_shares(self.abundances))
        return pl.DataFrame({"in_blank": shares * BLANK_FACTOR > 1, "blank_share": shares.round(4)})

    def quantities(self, taken: Iterable[str] = ()) -> pl.DataFrame:
        """For each feature: the blank flag, each sample's abundance, and each group's mean.

        A sample whose name is `taken` by another column is called `NAME (sample)`.
        """
        means = {
            name: pl.Series(values).round_sig_figs(10)
            for name, values in self.design.means(self.abundances).items()
        }
        columns = {column.name: column for column in self.blank_columns}
        reserved = {*taken, *columns, *means}
        for column in self.table.abundances:
            name = column.name
            while name in reserved or name in columns:
                name += " (sample)"
            columns[name] = column
        return pl.DataFrame(columns | means)

    def beside(
        self, rows: pl.DataFrame, further: Iterable[int], taken: Iterable[str]
    ) -> pl.DataFrame:
        """Rows for each spectrum and then for `further` features, with their `quantities`."""
        features = pl.Series([*self.links.rows.tolist(), *further], dtype=pl.Int64)
        return rows.hstack(self.quantities([*rows.columns, *taken])[features.replace(-1, None)])

    @property
    def adducts(self) -> pl.Series:
        """What the table says of each spectrum's adduct."""
        return self.table.features["adduct"].gather(self.features_of(np.arange(len(self.spectra))))

    def features_of(self, spectra: Ints) -> pl.Series:
        """The table's row for each of these spectra; null for none, and for the spectrum -1."""
        return pl.Series(np.append(self.links.rows, -1)[spectra]).replace(-1, None)

    @cached_property
    def unmatched(self) -> pl.DataFrame:
        """`kind, id, reason` of each spectrum, feature and sample that lacks its counterpart."""
        ids = self.spectra.column("feature_id").fill_null(self.spectra.column("id"))
        spectra = pl.DataFrame({"id": ids, "reason": self.links.reasons}).drop_nulls("reason")
        bare = self.table.features["feature_id"].filter(~pl.Series(self._has_spectrum()))
        rows = [("spectrum", *row) for row in spectra.unique(maintain_order=True).rows()]
        rows += [("sample", name, "it is not in the sample table") for name in self._unlisted()]
        others = self.samples.others if self.samples else []
        rows += [("sample", name, "it is not in the feature table") for name in others]
        rows += [("feature", name, NO_SPECTRUM) for name in bare]
        return pl.DataFrame(rows, _UNMATCHED, orient="row")

    def findings(self) -> list[str]:
        """What was read, and how the samples were understood."""
        table, design = self.table, self.design
        program = f" ({table.program})" if table.program else ""
        sentences = [
            f"{as_text(table.path.name)}{program} has {table.features.height:,} features in "
            f"{len(table.samples):,} samples; {self._has_spectrum().sum():,} have a spectrum, "
            f"matched by {self.links.by}."
        ]
        if table.unused:
            sentences.append(f"These columns were not taken for samples: {_listed(table.unused)}.")
        if design.groupings:
            main, *further = design.groupings
            also = f" There are also means by {_listed(further)}." if further else ""
            sentences.append(f"Groups, from the column {main!r}: {_listed(design.main)}.{also}")
        if design.blanks.any():
            names = [table.samples[sample] for sample in np.flatnonzero(design.blanks)]
            sentences.append(
                f"Blanks: {_listed(names)}. They explain {self.blank_columns['in_blank'].sum():,} "
                f"features, which reach {BLANK_FACTOR} times the blanks' mean in no group."
            )
        else:
            sentences.append("No sample is marked as a blank, so `in_blank` is empty.")
        return sentences

    def cautions(self) -> list[str]:
        sentences = []
        if len(spectra := self.unmatched.filter(kind="spectrum")["id"]):
            sentences.append(
                f"{len(spectra):,} of the spectra's ids match no row of the feature table, and "
                f"have no abundances: {_listed(spectra)}. {UNMATCHED_FILE} says why."
            )
        if unlisted := self._unlisted():
            sentences.append(
                f"{len(unlisted):,} of the feature table's samples are not in the sample table, "
                f"and belong to no group: {_listed(unlisted)}."
            )
        if self.samples and self.samples.others:
            sentences.append(
                f"{len(self.samples.others):,} of the sample table's rows are not in the feature "
                f"table: {_listed(self.samples.others)}."
            )
        return sentences

    def _has_spectrum(self) -> Mask:
        return np.isin(np.arange(self.table.features.height), self.links.rows)

    def _unlisted(self) -> list[str]:
        if self.samples is None:
            return []
        pairs = zip(self.table.samples, self.samples.listed, strict=True)
        return [name for name, is_listed in pairs if not is_listed]


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
    return ", ".join(name[:80] for name in names[:LISTED]) + more


def _annotated(spectra: Spectra, table: FeatureTable, rows: Ints) -> Spectra:
    """The table's adduct and ion mode replace a spectrum's. The rest only fills gaps."""
    linked = pl.Series(rows >= 0)
    known = table.features[pl.Series(rows).replace(-1, None)]
    columns = {
        "feature_id": spectra.column("feature_id").cast(pl.String).fill_null(known["feature_id"]),
        "retention_time": spectra.column("retention_time", pl.Float64).fill_null(
            known["retention_time"]
        ),
        "adduct": known["adduct"].fill_null(spectra.column("adduct")),
        "ion_group": known["ion_group"],
    }
    if table.polarity:
        # Exporters write the charge 1+ whatever the mode.
        sign = 1 if table.polarity == "positive" else -1
        charges = spectra.column("charge", pl.Int64)
        columns["charge"] = (charges.abs() * sign).zip_with(linked, charges)
        columns["polarity"] = spectra.column("polarity").set(linked, table.polarity)
    kept = {name: values for name, values in columns.items() if values.count()}
    return replace(spectra, metadata=spectra.metadata.with_columns(**kept))
