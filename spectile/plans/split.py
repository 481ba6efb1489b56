"""The benchmark's work on one split."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Ints
from spectile.baselines.grid import Choice, choice_of, grid_table
from spectile.baselines.guard import PAIRS, guard_pairs
from spectile.baselines.settings import (
    BY_VALIDATION,
    PEAK_MATCHING,
    SIMILARITIES,
    Assumption,
    Setting,
)
from spectile.baselines.tables import (
    audit,
    best_threshold,
    combine,
    comparison_table,
    consensus_table,
    constant_table,
    metrics_table,
    model_table,
    predict,
)
from spectile.errors import InputError
from spectile.formats.probabilities import Probabilities
from spectile.matching.candidates import Candidates
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.plans.consensus import load_prediction, put_labels, submit_consensus
from spectile.plans.jobs import Jobs
from spectile.plans.labels import Labelled
from spectile.plans.tiles import Side, Tiles, submit_search
from spectile.prediction.subformula import Rule
from spectile.similarities.catalogue import similarity_named
from spectile.similarities.embedding_files import read_embeddings
from spectile.similarities.similarity import Similarity
from spectile.spectra.digests import spectrum_digests
from spectile.storage.blocks import Block, put_blocks
from spectile.storage.keys import Key
from spectile.tasks.predicting import Annotate, GridSlice, RankByRule
from spectile.tasks.searching import Guard

STORED_NEIGHBOURS = 10
_POOL_TITLES = {"all": "", "formula": " within formula"}
GRID_BLOCK_ROWS = 2048  # a validation spectrum costs about five times what a search does


def dreams_similarity(model: str | None, embeddings: str | None, device: str) -> Similarity | None:
    if model and embeddings:
        raise InputError("Give --dreams-model or --dreams-embeddings, not both.")
    if embeddings:
        return read_embeddings("dreams", embeddings)
    if not model:
        return None
    # The paper scores every spectrum, whatever its polarity.
    return similarity_named("dreams", model=model, device=device, unseen_polarity=True)


def paper_similarity(name: str, dreams: Similarity | None = None) -> Similarity:
    if name == "dreams" and dreams:
        return dreams
    return similarity_named(name, **SIMILARITIES[name][1])


@dataclass(eq=False)
class SplitPlan:
    """Call `start`, `apply_rule` and `tables` in turn. Only `tables` sees the test labels."""

    jobs: Jobs
    data: Labelled
    name: str
    settings: Sequence[Setting]
    block_size: int | None
    dreams: Similarity | None = None
    models: Mapping[str, Probabilities] = field(default_factory=dict)
    assumptions: Mapping[str, Assumption] = field(default_factory=dict)  # of each model
    cut: float | str = 0.5  # of the models' probabilities, or BY_VALIDATION

    searches: dict[tuple[str, str], Tiles] = field(default_factory=dict)
    grid_slices: list[Key] = field(default_factory=list)
    grids: dict[str, pl.DataFrame] = field(default_factory=dict)
    rankings: list[Key] = field(default_factory=list)
    consensus: dict[str, list[Key]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.split = self.data.splits[self.name]
        self.suffix = f" ({self.name})" if len(self.data.splits) > 1 else ""
        used = {"fallback" if s.similarity else "only" for s in self.settings if s.uses_rule}
        self.variants = sorted(used)
        ids = self.data.labels.table["id"][self.split.test].to_list()
        self.model_rows = {name: model.rows(ids, self.name) for name, model in self.models.items()}
        self.cuts = {name: self._cut_of(model) for name, model in self.models.items()}

    def _cut_of(self, model: Probabilities) -> float:
        if self.cut != BY_VALIDATION:
            return float(self.cut)
        labels, val = self.data.labels, self.split.val
        rows = model.validation_rows(labels.table["id"][val].to_list(), self.name)
        return best_threshold(labels, val, model.values, rows)

    def start(self) -> None:
        """Submit all that does not wait for the choice of hyperparameters, the slowest first."""
        train, test = self.data.spectra[self.split.train], self.data.spectra[self.split.test]
        if ours := [setting for setting in self.settings if setting.consensus]:
            self.consensus = submit_consensus(self.jobs, self.data, self.split, ours, self.suffix)
        guard = []
        if any(setting.similarity in PEAK_MATCHING for setting in self.settings):
            query_rows, library_rows = guard_pairs(test, train)
            job = Guard(
                title=f"guard, {PAIRS} pairs against matchms{self.suffix}",
                queries=self._put(test[query_rows], PAIRS, "guard queries")[0].key,
                library=self._put(train[library_rows], PAIRS, "guard library")[0].key,
                similarities=tuple(paper_similarity(name) for name in PEAK_MATCHING),
            )
            guard.append(self.jobs.submit("Guard", job))
        library = Side.library(self.jobs, train, self.block_size, f"{self.name}, training spectra")
        if self.variants:
            self._start_grid(library.stored())
        queries = Side.queries(self.jobs, test, self.block_size, f"{self.name}, test spectra")
        self.queries = queries.stored()
        wanted = {(s.similarity, "all") for s in self.settings if s.searches_all}
        wanted |= {(s.similarity, "formula") for s in self.settings if s.searches_formula}
        for name, pool in ((name, pool) for name in SIMILARITIES for pool in ("all", "formula")):
            if (name, pool) in wanted:
                self.searches[name, pool] = submit_search(
                    self.jobs,
                    name.replace("_", " ") + _POOL_TITLES[pool] + self.suffix,
                    queries,
                    library,
                    paper_similarity(name, self.dreams),
                    Candidates(same_formula=pool == "formula"),
                    STORED_NEIGHBOURS,
                    after=guard if name in PEAK_MATCHING else (),
                )

    def _put(self, spectra: Any, size: int, title: str) -> list[Block]:
        cuts = blocks(len(spectra), size)
        return put_blocks(self.jobs.store, spectra, cuts, f"{self.name}, {title}")

    def _put_labels(self, rows: Ints, title: str) -> Key:
        return put_labels(self.jobs, self.data.labels, rows, f"{self.name}, {title}")

    def _start_grid(self, library: list[Block]) -> None:
        def annotate(block: Block) -> Key:
            title = f"annotation, library {block.span}{self.suffix}"
            return self.jobs.submit("Annotation", Annotate(title=title, spectra=block.key))

        self.tokens = tuple((block.key, annotate(block)) for block in library)
        library_labels = self._put_labels(self.split.train, "training labels")
        val = self.data.spectra[self.split.val]
        for block in self._put(val, self.block_size or GRID_BLOCK_ROWS, "validation spectra"):
            rows = self.split.val[block.start : block.stop]
            job = GridSlice(
                title=f"grid, validation {block.span}{self.suffix}",
                queries=block.key,
                query_labels=self._put_labels(rows, f"validation labels {block.span}"),
                library=self.tokens,
                library_labels=library_labels,
            )
            self.grid_slices.append(self.jobs.submit("Grid", job))

    @property
    def choices(self) -> dict[str, Choice]:
        return {variant: choice_of(grid) for variant, grid in self.grids.items()}

    def apply_rule(self) -> None:
        """Choose the hyperparameters on validation, and submit the test spectra's rankings."""
        if not self.variants:
            return
        sums = np.sum([self.jobs.load(key)["jaccard_sums"] for key in self.grid_slices], axis=0)
        unmatched = int(
            (~self.data.labels.occurs("formula", self.split.val, self.split.train)).sum()
        )
        self.grids["only"] = grid_table(sums[1], len(self.split.val))
        # If every validation formula occurs in training, the fallback can only choose on them all.
        self.grids["fallback"] = grid_table(sums[0], unmatched) if unmatched else self.grids["only"]
        # Both variants always, so that a change of settings finds the rankings in the store.
        self.rules = tuple(sorted({Rule(c.w, c.alpha) for c in self.choices.values()}))
        for block in self.queries:
            job = RankByRule(
                title=f"sub-formula rule, queries {block.span}{self.suffix}",
                queries=block.key,
                library=self.tokens,
                rules=self.rules,
                k=max(choice.k for choice in self.choices.values()),
            )
            self.rankings.append(self.jobs.submit("Sub-formula rule", job))

    def _ranked_by(self, choice: Choice) -> Neighbours:
        place = self.rules.index(Rule(choice.w, choice.alpha))
        parts = []
        for key, block in zip(self.rankings, self.queries, strict=True):
            size = block.stop - block.start
            parts.append(Neighbours(**self.jobs.load(key))[place * size : (place + 1) * size])
        return Neighbours.concatenate(parts)

    def tables(self, seed: int) -> dict[str, pl.DataFrame]:
        """`metrics`, `audit`, `predictions` and, as needed, `selected`, `grid`, `comparisons`."""
        labels, split = self.data.labels, self.split
        digests = spectrum_digests(self.data.spectra)
        duplicates = int(np.isin(digests[split.test], digests[split.train]).sum())
        audited = pl.DataFrame([audit(labels, split) | {"duplicates": duplicates}])
        tables = {"audit": audited.with_columns(pl.all().round(6))}
        sources: dict[Any, pl.DataFrame] = {
            search: predict(labels, split, tiles.neighbours(self.jobs))
            for search, tiles in self.searches.items()
        }
        for variant in self.variants:
            choice = self.choices[variant]
            sources[variant] = predict(labels, split, self._ranked_by(choice), choice.k, choice.T)
        for name, keys in self.consensus.items():
            sources[name] = consensus_table(labels, split, load_prediction(self.jobs, keys))
        if any(setting.constant for setting in self.settings):
            sources["constant"] = constant_table(labels, split)
        if grids := [self.grids[v].select(pl.lit(v).alias("variant"), "*") for v in self.variants]:
            tables["selected"] = pl.concat([grid.head(1) for grid in grids])
            tables["grid"] = pl.concat(grids)

        matched = labels.occurs("formula", split.test, split.train)
        predictions = {s.name: combine(s, matched, sources) for s in self.settings}
        truth = labels.table[split.test]
        for name, rows in self.model_rows.items():
            values = self.models[name].values
            predictions[name] = model_table(labels, split, values, rows, self.cuts[name])
        if self.models:
            models = {name: (self.assumptions[name], cut) for name, cut in self.cuts.items()}
            tables["comparisons"] = comparison_table(
                predictions, models, truth["compound"], matched, seed
            )
        tables["metrics"] = metrics_table(predictions, truth["compound"], matched, seed)
        tables["predictions"] = pl.concat(
            frame.select(
                pl.lit(name).alias("setting"),
                truth["id"],
                pl.Series("formula_matched", matched),
                "*",
            )
            for name, frame in predictions.items()
        )
        return tables


def run_splits(plans: Sequence[SplitPlan], dataset: str, seed: int) -> dict[str, pl.DataFrame]:
    """The tables of all splits, one below the other, with the columns `dataset` and `split`."""
    for plan in plans:
        plan.start()
    for plan in plans:
        plan.apply_rule()
    parts: dict[str, list[pl.DataFrame]] = {}
    for plan in plans:
        names = {"dataset": pl.lit(dataset), "split": pl.lit(plan.name)}
        for name, table in plan.tables(seed).items():
            parts.setdefault(name, []).append(table.select(**names).join(table, how="cross"))
    return {name: pl.concat(frames) for name, frames in parts.items()}
