"""`Predictor`: fitted once on a library, it says what unknown compounds are like."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from spectile.arrays import Array
from spectile.errors import InputError
from spectile.formats.reading import Reading, read_fragments
from spectile.matching.library import Library
from spectile.matching.tiles import blocks
from spectile.prediction import fitting
from spectile.prediction.compounds import BATCH
from spectile.prediction.examples import Examples, examples_of, prepared_queries
from spectile.prediction.fitting import Calibrations, Findings, Networks
from spectile.prediction.formulas.ions import PPM
from spectile.prediction.hypotheses import hypotheses_of
from spectile.prediction.learned_evidence import learned_similarity, with_learned_evidence
from spectile.prediction.reference import Reference
from spectile.prediction.tables import Tables, batch_tables, joined_tables, named_tables
from spectile.remarks import Remarks
from spectile.replacing import replacing
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.storage.array_trees import flatten, rebuild

VERSION = 1
ROUGH_BELOW = 30  # held-out compounds
_MARK = "spectile_predictor"
_DAMAGE = (
    *(KeyError, IndexError, TypeError, ValueError, EOFError, zipfile.BadZipFile),
    *(InputError, pl.exceptions.PolarsError, pl.exceptions.PanicException),
)


@dataclass(frozen=True, eq=False)
class Answers:
    """`tables` has each table of the command `predict` under its file's name."""

    tables: Tables
    notes: list[str]

    def table(self) -> pl.DataFrame:
        """A row for each query, with its best formula and analogue."""
        return self.tables["predictions"]


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """Formulas, analogues, substructures and fingerprints for spectra that a library lacks."""

    reference: Reference
    networks: Networks
    calibrations: Calibrations
    remarks: Remarks  # what was left out of the library

    @classmethod
    def fit(cls, library: Any, seed: int = 0) -> Predictor:
        """From paths, `Spectra` or a `Library` with structures. `seed` picks what is held out."""
        return cls.of_examples(*examples_of(read_spectra(library)), seed)

    @classmethod
    def of_examples(cls, examples: Examples, remarks: Remarks, seed: int) -> Predictor:
        """`fit`, for a library whose examples are already gathered."""
        # More threads could change a product's last bits, and with them a fit.
        with threadpool_limits(1):
            networks, calibrations = fitting.fit(examples, seed)
            reference = Reference.of(examples, held_out=np.empty(0, np.uint64))
        if (count := calibrations.compounds) < ROUGH_BELOW:
            rough = f"The confidence is rough: it rests on only {count} held-out compounds."
            remarks += Remarks.noting(rough)
        return cls(reference, networks, calibrations, remarks)

    def predict(
        self,
        queries: Any,
        *,
        formula: bool = True,
        ppm: float = PPM,
        model: str | None = None,
        workers: int = 1,
    ) -> Answers:
        """For paths, `Spectra` or matchms spectra.

        Without `formula`, a query's own formula is ignored. `ppm` is how far a precursor may be
        off. `model` is an MS2DeepScore model's file, whose scores then count for the analogues.
        """
        reading, learned = read_spectra(queries), learned_similarity(model)
        prepared, remarks = prepared_queries(reading, formula)
        tables = self.named(prepared, self.answer(prepared, ppm, workers), learned)
        return Answers(tables, (reading.remarks + remarks).messages())

    def answer(self, queries: Spectra, ppm: float, workers: int = 1) -> Tables:
        """For `prepared_queries`, tables by `query_row`. Only a batch of BATCH changes a row."""
        parts = blocks(len(queries), BATCH)
        with threadpool_limits(1), ThreadPoolExecutor(workers) as threads:
            answers = list(threads.map(lambda part: self._answer(queries[part], ppm), parts))
        return joined_tables(answers, [part.start for part in parts])

    def named(self, queries: Spectra, tables: Tables, model: Similarity | None = None) -> Tables:
        """`answer`'s tables as users get them: with the queries' ids, and the calibration."""
        library, calibrations = self.reference.spectra, self.calibrations
        if model is not None:
            known = tables["analogues"], queries, library, calibrations
            tables = tables | {"analogues": with_learned_evidence(*known, model)}
        return named_tables(queries, tables, library) | calibrations.tables

    def _answer(self, queries: Spectra, ppm: float) -> Tables:
        rows = np.flatnonzero(queries.column("reason").is_null())
        if not len(rows):
            return {}
        usable, reference = queries[rows], self.reference
        hypotheses = hypotheses_of(usable, reference.formula_model, ppm)
        verdict = reference.verdict(self.networks.voters, usable, hypotheses)
        findings = Findings.of(reference, self.networks, verdict)
        tables = batch_tables(hypotheses, verdict, findings, self.calibrations)
        return {
            name: table.with_columns(pl.Series("query_row", rows)[table["query_row"]])
            for name, table in tables.items()
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file of plain arrays, whole or not at all. It replaces only a predictor."""
        path = Path(path).expanduser()
        require_replaceable(path)
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **{_MARK: np.array([VERSION])}, **flatten(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Predictor:
        """Read what `save` wrote. Nothing in the file is run."""
        path = Path(path).expanduser()
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not _is_predictor(path):
            raise InputError(f"{path} is no whole predictor. Make one with --save-predictor.")
        try:
            with np.load(path, allow_pickle=False) as file:
                if (version := file[_MARK].item()) == VERSION:
                    return cls.of_arrays(file)
        except _DAMAGE as error:
            raise InputError(f"{path} is damaged. Fit and save the predictor again.") from error
        raise InputError(
            f"{path} is a predictor of format version {version}, and this spectile reads version "
            f"{VERSION}. Upgrade spectile, or fit the predictor again."
        )

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Array]) -> Predictor:
        """Undo `flatten`. ValueError and the like if the arrays do not belong together."""
        predictor = rebuild(cls, arrays)
        if not predictor.reference.is_sound():
            raise ValueError("Its indices do not fit its library.")
        return predictor

    def __repr__(self) -> str:
        spectra, compounds = len(self.reference.spectra), len(self.reference.paths)
        return f"<Predictor: {spectra:,} spectra of {compounds:,} compounds>"


def require_replaceable(path: Path) -> None:
    """Refuse to save a predictor over anything but another."""
    if path.exists() and not _is_predictor(path):
        raise InputError(f"{path} exists and is no predictor, so it stays. Name another file.")


def _is_predictor(path: Path) -> bool:
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile:
        return False
    # Ours are not compressed, so reading one takes no more memory than its size.
    is_plain = all(member.compress_type == zipfile.ZIP_STORED for member in members)
    return is_plain and any(member.filename == f"{_MARK}.npy" for member in members)


def read_spectra(source: Any) -> Reading:
    return read_fragments(source.spectra if isinstance(source, Library) else source)
