"""From a data set and the names of its splits to labels and rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Array, Ints, Mask
from spectile.baselines.settings import Setting
from spectile.baselines.tables import Labels
from spectile.chemistry.compounds import compounds_of, structures_of
from spectile.errors import InputError
from spectile.evaluation.splitting import Split
from spectile.formats.datasets import MADE_SPLITS
from spectile.formats.reading import Reading
from spectile.formats.splits import fold_name, read_split
from spectile.matching.tiles import blocks
from spectile.plans.jobs import Jobs
from spectile.prediction.labels import complete_labels
from spectile.prediction.tokens import distinct
from spectile.remarks import Remarks
from spectile.spectra import Spectra
from spectile.storage.blocks import text_array, text_series
from spectile.tasks.predicting import Describe

STRUCTURES_A_BLOCK = 5000
_TITLES = {None: "fingerprints", "everything": "fingerprints and groups"}


@dataclass(frozen=True, eq=False)
class Labelled:
    spectra: Spectra  # with complete formulas and polarity
    labels: Labels
    splits: dict[str, Split]  # of usable rows only
    remarks: Remarks  # what was left out after reading


def describe(
    jobs: Jobs, structures: pl.Series, identifier: str | None = None
) -> tuple[dict[str, Array], Ints]:
    """What `Describe` gives for the distinct structures, and which of them each one is."""
    texts, which = distinct(structures.fill_null(""))
    keys = []
    for part in blocks(len(texts), STRUCTURES_A_BLOCK):
        span = f"structures {part.start:,}-{part.stop - 1:,}"
        stored = jobs.store.put("structures", {"structure": text_array(texts[part])}, span)
        title = f"{_TITLES.get(identifier, f'{identifier}s')}, {span}"
        job = Describe(title=title, structures=stored, identifier=identifier)
        keys.append(jobs.submit("Structures", job))
    parts = [jobs.load(key) for key in keys]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, which


def identifiers(jobs: Jobs, structures: pl.Series, identifier: str) -> pl.Series:
    found, which = describe(jobs, structures, identifier)
    return text_series(identifier, found[identifier])[which]


def compounds_in_jobs(jobs: Jobs, spectra: Spectra) -> pl.Series:
    """`compounds_of`, with the missing InChIKeys derived in jobs."""
    return compounds_of(spectra, lambda structures: identifiers(jobs, structures, "inchikey"))


def _given_split(reading: Reading, source: str) -> tuple[Split, Remarks]:
    """A split from a file or the `fold` column, and what it names that cannot be found."""
    spectra = reading.spectra
    ids = spectra.metadata["id"]
    if source == "fold":
        written = spectra.column("fold")
        names = {text: fold_name(text) for text in written.drop_nulls().unique()}
        if not any(names.values()):
            raise InputError(f"{reading.name} has no `fold` column with train, val and test.")
        folds = written.replace_strict(names, default=None, return_dtype=pl.String)
        lost = Remarks.skipping(reading.name, ids.filter(folds.is_null()), "its fold is not known")
        return Split.of_folds(folds.to_numpy()), lost
    listed = read_split(source)
    known = {*ids, *reading.skipped["id"]}
    absent = [name for names in listed.values() for name in names if name not in known]
    lost = Remarks.skipping(source, absent, "the split lists it, but the data has no such id")
    return Split.of_ids(listed, ids), lost


def _made_split(
    jobs: Jobs, kind: str, compounds: pl.Series, structures: pl.Series, usable: Mask, seed: int
) -> Split:
    groups: Array = np.arange(len(usable))
    if kind == "scaffold":
        # One structure stands for its compound, so that no compound lies on both sides.
        frame = pl.DataFrame([compounds, structures.set(pl.Series(~usable), None)])
        standing = frame.select(pl.col("structure").min().over("compound")).to_series()
        groups = distinct(identifiers(jobs, standing, "scaffold").fill_null(""))[1]
    return Split.of_groups(groups, usable, seed)


def label(
    jobs: Jobs, reading: Reading, sources: dict[str, str], settings: Sequence[Setting], seed: int
) -> Labelled:
    """`sources` has, under each split's name, `scaffold`, `random`, `fold` or a file."""
    spectra = reading.spectra
    given = {n: _given_split(reading, s) for n, s in sources.items() if s not in MADE_SPLITS}
    wanted = np.full(len(spectra), len(given) < len(sources))
    for split, _ in given.values():
        wanted[split.rows] = True

    structures = structures_of(spectra).set(pl.Series(~wanted), None)
    described, structure_of = describe(jobs, structures)
    formulas = text_series("formula", described["formula"])[structure_of]
    table = complete_labels(
        spectra,
        formulas,
        annotated=any(setting.annotates or setting.infers for setting in settings),
        needs_precursor=any(setting.needs_precursor for setting in settings),
    )
    usable = wanted & table["reason"].is_null().to_numpy()
    unusable = table.filter(wanted & ~usable)
    remarks = Remarks.skipping(reading.name, unusable["id"], unusable["reason"])
    remarks = sum((lost for _, lost in given.values()), remarks)
    compounds = compounds_in_jobs(jobs, spectra)
    splits = {
        name: given[name][0].keep(usable)
        if name in given
        else _made_split(jobs, source, compounds, structures, usable, seed)
        for name, source in sources.items()
    }
    for name, split in splits.items():
        _require_spectra(
            Path(sources[name]).name, split, settings, (reading.remarks + remarks).skipped
        )
    truth = table.select("id", "formula", compounds, structure=structure_of)
    return Labelled(
        replace(spectra, metadata=table.drop("reason")),
        Labels(truth, described["fingerprints"]),
        splits,
        remarks,
    )


def _require_spectra(
    name: str, split: Split, settings: Sequence[Setting], skipped: pl.DataFrame
) -> None:
    needed = {"training": split.train, "test": split.test}
    if any(setting.uses_rule or setting.consensus for setting in settings):
        needed["validation"] = split.val
    for fold, rows in needed.items():
        if len(rows):
            continue
        message = f"The split {name} has no usable {fold} spectrum."
        if skipped.height:
            reason = skipped["reason"].mode().sort()[0]
            first = skipped.filter(pl.col("reason") == reason).row(0, named=True)
            message += (
                f" {skipped.height:,} were skipped, most of them like {first['id']!r} in "
                f"{first['file']}: {reason}."
            )
        elif name in MADE_SPLITS:
            message += " The data set has too few spectra or scaffolds to split."
        elif fold == "validation":
            message += (
                " The sub-formula rule and consensus need some; choose others with --setting."
            )
        raise InputError(message)
