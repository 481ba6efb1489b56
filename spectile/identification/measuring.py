"""How often `identify` is wrong on queries whose compounds are known, beside what it states."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.errors import InputError
from spectile.evaluation.bootstrap import mean_intervals
from spectile.evaluation.truth import Truth
from spectile.identification.confidence import ConfidenceModel
from spectile.identification.fitting import Examples, refit_model
from spectile.identification.identifier import Identifier
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.identification.ranking import Batch, Ranking, shortlists
from spectile.identification.standards import (
    absent_examples_of,
    balanced,
    examples_of,
    true_formulas,
)
from spectile.identification.verdicts import Features
from spectile.matching.library import Library
from spectile.matching.searcher import Searcher
from spectile.neighbours import Neighbours
from spectile.spectra import Spectra

ERROR_RATES = (0.01, 0.02, 0.05, 0.1, 0.2)
FOLDS = 4
FEWEST_COMPOUNDS = 20  # to refit on


@dataclass(frozen=True, eq=False)
class Standards:
    """Queries of known compounds, weighed in the library as it is and without their compounds."""

    queries: Spectra
    library: Library
    identifiers: Sequence[Identifier]
    truth: Truth
    truth_rows: Ints  # each query's row in `truth`
    present: list[Batch]
    absent: list[Batch]

    @classmethod
    def of(
        cls,
        queries: Spectra,
        library: Library,
        truth: Truth,
        searcher: Searcher,
        identifiers: Sequence[Identifier],
    ) -> Standards:
        """Of the queries that `truth` has a label for, each without its own copies."""
        rows = np.flatnonzero(truth.labelled)
        queries, present, absent = queries[rows], [], []
        copies = (truth.copies["query"] * len(library) + truth.copies["library"]).to_numpy()
        for identifier, own, shortlist in shortlists(queries, library, searcher, identifiers):
            query_rows = rows[own[shortlist.pair_queries]]
            library_rows = shortlist.library_rows[shortlist.pair_slots]
            is_copy = np.isin(query_rows * len(library) + library_rows, copies)
            is_true = _is_true(truth, query_rows, library_rows)
            present.append(Batch.of(identifier, own, shortlist.keep(~is_copy)))
            absent.append(Batch.of(identifier, own, shortlist.keep(~is_true)))
        return cls(queries, library, identifiers, truth, rows, present, absent)

    @property
    def compounds(self) -> Ints:
        return self.truth.compounds[self.truth_rows]

    def errors(self, seed: int = 0) -> pl.DataFrame:
        """A row for each error rate and level. An `isomers` verdict is right if its formula is.

        `stated_error` is the mean of 1 - probability, and `low` and `high` are the 95 % interval of
        `real_error`. `accepted_without_compound` counts verdicts once the truth is taken out.
        """
        present, absent = self._features(self.present), self._features(self.absent)
        formulas, rows = true_formulas(self.queries), []
        for fdr in ERROR_RATES:
            verdicts, without = present.verdicts(fdr), absent.verdicts(fdr)
            for level, chance in ((PUTATIVE, "probability"), (ISOMERS, "formula_probability")):
                accepted = verdicts.filter(level=level)
                queries = accepted["query_row"].to_numpy()
                right = self._right(queries, accepted["library_row"].to_numpy())
                if level == ISOMERS:
                    right |= (accepted["formula"] == formulas[queries]).fill_null(False).to_numpy()
                row = {"fdr": fdr, "level": level, "features": verdicts.height}
                row |= {"accepted": len(right), "wrong": int((~right).sum())}
                if len(right):
                    low, high = mean_intervals(
                        (~right[:, None]).astype(float), self.compounds[queries], seed
                    )
                    row["stated_error"] = 1 - accepted[chance].to_numpy().mean()
                    row |= {"real_error": 1 - right.mean(), "low": low[0], "high": high[0]}
                rows.append(row | {"accepted_without_compound": (without["level"] == level).sum()})
        return pl.DataFrame(rows, _ERRORS).with_columns(pl.col(pl.Float64).round(6))

    def refitted(self, seed: int = 0) -> tuple[ConfidenceModel, Standards]:
        """The model of the commonest kind of query, adapted to all of them; and the standards as
        judged by models that were adapted without their compounds.
        """
        sizes = [
            sum(len(b.rows) for b in self.present if b.identifier is i) for i in self.identifiers
        ]
        identifier = self.identifiers[int(np.argmax(sizes))]
        own = [batch for batch in (*self.present, *self.absent) if batch.identifier is identifier]
        judged = [batch.rows[np.diff(batch.shortlist.query_offsets) > 0] for batch in own]
        known = np.unique(self.compounds[np.concatenate([np.zeros(0, np.int64), *judged])])
        if len(known) < FEWEST_COMPOUNDS:
            raise InputError(
                f"Refitting needs queries of {FEWEST_COMPOUNDS} compounds that have candidates in "
                f"the library, and there are {len(known)}. The shipped model needs no refitting."
            )
        shuffled = np.random.default_rng(seed).permutation(len(known))
        folds = shuffled[known.searchsorted(self.compounds).clip(0, len(known) - 1)] % FOLDS
        examples = Examples.concatenate([self._examples(batch) for batch in own])
        example_folds = np.concatenate([folds[batch.rows] for batch in own])
        log_odds = {batch: batch.log_odds.copy() for batch in own}
        for fold in range(FOLDS):
            model = refit_model(identifier.model, examples[example_folds != fold])
            for batch in own:
                held_out = folds[batch.rows[batch.shortlist.query_rows]] == fold
                log_odds[batch][held_out] = model.log_odds(batch.evidence.inputs.filter(held_out))
        present, absent = (
            [replace(batch, log_odds=log_odds.get(batch, batch.log_odds)) for batch in batches]
            for batches in (self.present, self.absent)
        )
        credit = f"{identifier.model.credit} Refitted on {len(known):,} of a user's compounds."
        model = refit_model(identifier.model, examples, credit)
        return model, replace(self, present=present, absent=absent)

    def _examples(self, batch: Batch) -> Examples:
        shortlist, evidence = batch.shortlist, batch.evidence
        labelled = examples_of if batch in self.present else absent_examples_of
        examples = labelled(shortlist, evidence)
        library_rows = shortlist.library_rows[evidence.best_slots]
        right = self._right(batch.rows[shortlist.query_rows], library_rows)
        examples = replace(examples, is_compound=right, is_isomer=examples.is_isomer | right)
        return balanced(examples, pl.Series(self.compounds[batch.rows]))

    def _features(self, batches: list[Batch]) -> Features:
        return Features.of(Ranking.of(self.queries, self.library, self.identifiers, batches))

    def _right(self, query_rows: Ints, library_rows: Ints) -> Mask:
        return _is_true(self.truth, self.truth_rows[query_rows], library_rows)


_ERRORS = {
    "fdr": pl.Float64,
    "level": pl.String,
    **dict.fromkeys(("features", "accepted", "wrong"), pl.Int64),
    **dict.fromkeys(("stated_error", "real_error", "low", "high"), pl.Float64),
    "accepted_without_compound": pl.Int64,
}


def _is_true(truth: Truth, query_rows: Ints, library_rows: Ints) -> Mask:
    found = Neighbours(library_rows[:, None], np.ones((len(library_rows), 1)))
    return truth.correct(query_rows, found)[:, 0]


@dataclass(frozen=True, eq=False)
class Measurement:
    """`Standards.errors` with a first column `model`, and the refitted model if there is one."""

    errors: pl.DataFrame
    model: ConfidenceModel | None

    @classmethod
    def of(cls, standards: Standards, title: str, refit: bool, seed: int) -> Measurement:
        """`title` names the model that the standards were judged by."""
        judged, model = {title: standards}, None
        if refit:
            model, judged["refitted"] = standards.refitted(seed)
        tables = [
            own.errors(seed).select(pl.lit(name).alias("model"), pl.all())
            for name, own in judged.items()
        ]
        return cls(pl.concat(tables), model)
