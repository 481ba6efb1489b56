"""Jobs for fingerprint prediction: structures, tokens, the grid and the sub-formula rule."""

from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np
import polars as pl

from spectile.baselines.grid import jaccard_sums
from spectile.chemistry import molecules
from spectile.neighbours import Neighbours
from spectile.prediction.fingerprints import SetBits
from spectile.prediction.subformula import Rule, TokenLibrary
from spectile.prediction.tokens import Tokens, annotate
from spectile.storage.blocks import load_spectra, text_array
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import Job, kept_on_worker
from spectile.tasks.searching import spectra_in


@dataclass(frozen=True, kw_only=True)
class Describe(Job):
    """An identifier of each structure, or `everything`; by default its formula and fingerprint."""

    structures: Key
    identifier: str | None = None
    rdkit: str = field(default_factory=lambda: version("rdkit"))

    kind = "molecules"

    def compute(self, store: Store) -> Arrays:
        structures = store.load(self.structures)["structure"].tolist()
        if self.identifier == "everything":
            from spectile.prediction.examples import describe_fully

            return describe_fully(structures)
        if self.identifier:
            return {self.identifier: text_array(molecules.identifiers(structures, self.identifier))}
        formulas, fingerprints = molecules.formulas_and_fingerprints(structures)
        return {"formula": text_array(formulas), "fingerprints": fingerprints}


@dataclass(frozen=True, kw_only=True)
class Annotate(Job):
    spectra: Key

    kind = "tokens"

    def compute(self, store: Store) -> Arrays:
        return vars(annotate(load_spectra(store, self.spectra)))


@kept_on_worker(1)
def _token_library(store: Store, library: tuple[tuple[Key, Key], ...]) -> TokenLibrary:
    formulas = [load_spectra(store, spectra).metadata["formula"] for spectra, _ in library]
    return TokenLibrary.of_blocks(
        lambda: (Tokens(**store.load(tokens)) for _, tokens in library), pl.concat(formulas)
    )


@dataclass(frozen=True, kw_only=True)
class GridSlice(Job):
    """The whole grid's Jaccard sums for one block of validation spectra.

    Each set of labels holds `fingerprints` and, for each spectrum, its `structure` among them.
    """

    queries: Key
    query_labels: Key
    library: tuple[tuple[Key, Key], ...]  # each block's spectra and tokens
    library_labels: Key

    kind = "grids"

    def compute(self, store: Store) -> Arrays:
        queries, library = spectra_in(store, self.queries), _token_library(store, self.library)
        theirs, ours = store.load(self.library_labels), store.load(self.query_labels)
        formulas = queries.metadata["formula"]
        sums = jaccard_sums(
            annotate(queries),
            formulas,
            library,
            SetBits.of(np.concatenate((theirs["fingerprints"], ours["fingerprints"]))),
            ours["structure"] + len(theirs["fingerprints"]),
            theirs["structure"],
            ~formulas.is_in(library.formulas).to_numpy(),
        )
        return {"jaccard_sums": sums}


@dataclass(frozen=True, kw_only=True)
class RankByRule(Job):
    """One query block's neighbours under each rule, one rule after the other."""

    queries: Key
    library: tuple[tuple[Key, Key], ...]
    rules: tuple[Rule, ...]
    k: int

    kind = "neighbours"

    def compute(self, store: Store) -> Arrays:
        queries, library = spectra_in(store, self.queries), _token_library(store, self.library)
        found = [Neighbours.unfilled(len(queries), self.k) for _ in self.rules]
        formulas = queries.metadata["formula"]
        for batch, rows, scores in library.rank(annotate(queries), formulas, self.rules, self.k):
            for rule, best in enumerate(found):
                best.rows[batch, : rows.shape[2]] = rows[:, rule]
                best.scores[batch, : rows.shape[2]] = scores[:, rule]
        return vars(Neighbours.concatenate(found))
