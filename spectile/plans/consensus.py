"""Submit the consensus predictor's jobs for the benchmark."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spectile.arrays import Ints
from spectile.baselines.settings import Setting
from spectile.baselines.tables import Labels
from spectile.evaluation.splitting import Split
from spectile.matching.tiles import blocks, library_blocks
from spectile.plans.jobs import Jobs
from spectile.plans.labels import Labelled
from spectile.prediction.fingerprints import Prediction
from spectile.storage.blocks import put_blocks, put_spectra
from spectile.storage.keys import Key
from spectile.tasks.consensus import ApplyConsensus, FitConsensus, LabelledLibrary

# Whatever the block size: a matrix product's last digits depend on its shape.
QUERY_ROWS = 4096


def put_labels(jobs: Jobs, labels: Labels, rows: Ints, title: str) -> Key:
    """Store the labels of these rows, and of no other."""
    used, structure = np.unique(labels.structures(rows), return_inverse=True)
    arrays = {"fingerprints": labels.fingerprints[used], "structure": structure}
    return jobs.store.put("labels", arrays, title)


def _put_library(jobs: Jobs, data: Labelled, train: Ints, title: str) -> LabelledLibrary:
    from spectile.prediction.compounds import MOST_SPECTRA
    from spectile.prediction.confidence import spread_over

    places = spread_over(data.labels.structures(train), MOST_SPECTRA)
    spectra, rows = data.spectra[train[places]], train[places]
    compounds = data.labels.table["compound"][rows]
    spectra = replace(spectra, metadata=spectra.metadata.with_columns(compounds))
    stored = put_blocks(jobs.store, spectra, library_blocks(spectra), title, ["compound"])
    return LabelledLibrary(
        tuple(block.key for block in stored),
        put_labels(jobs, data.labels, rows, f"{title} labels"),
        jobs.store.put("rows", {"places": places}, f"{title} rows"),
    )


def _put_unseen(jobs: Jobs, labels: Labels, split: Split, title: str) -> Key:
    """The compounds that training lacks. The shipped formula model must forget them."""
    from spectile.prediction.formulas.precedents import compound_keys

    held_out = np.append(split.val, split.test)
    unseen = held_out[~labels.occurs("compound", held_out, split.train)]
    keys = compound_keys(labels.table["compound"][unseen].unique().sort())
    return jobs.store.put("compounds", {"keys": keys}, title)


def submit_consensus(
    jobs: Jobs, data: Labelled, split: Split, settings: Sequence[Setting], suffix: str
) -> dict[str, list[Key]]:
    """The keys of each setting's predictions for the test spectra, block by block."""
    # These bring SciPy's linear algebra with them, which the default benchmark does without.
    from spectile.prediction.confidence import spread_over
    from spectile.prediction.consensus import MOST_FITTED
    from spectile.prediction.formulas.ions import as_unknowns

    title, store = f"consensus{suffix}", jobs.store
    library = _put_library(jobs, data, split.train, f"{title}, library")
    val = split.val[spread_over(data.labels.structures(split.val), MOST_FITTED)]
    validation = put_spectra(store, data.spectra[val], f"{title}, validation")
    truths = put_labels(jobs, data.labels, val, f"{title}, validation labels")

    def fitted(with_formula: bool) -> Key:
        job = FitConsensus(
            title=f"{title}, fit {'with' if with_formula else 'without'} formulas",
            library=library,
            with_formula=with_formula,
            queries=validation,
            query_labels=truths,
        )
        return jobs.submit("Consensus", job)

    keys: dict[str, list[Key]] = {}
    for setting in settings:
        test, unseen, name = data.spectra[split.test], None, setting.name + suffix
        if setting.infers:
            test, unseen = as_unknowns(test, 0), _put_unseen(jobs, data.labels, split, name)
        by_masses = fitted(False)
        by_formula = fitted(True) if setting.annotates or setting.infers else None
        for block in put_blocks(store, test, blocks(len(test), QUERY_ROWS), f"{name}, queries"):
            job = ApplyConsensus(
                title=f"{name}, queries {block.span}",
                library=library,
                by_masses=by_masses,
                by_formula=by_formula,
                unseen=unseen,
                queries=block.key,
            )
            keys.setdefault(setting.name, []).append(jobs.submit("Consensus", job))
    return keys


def load_prediction(jobs: Jobs, keys: list[Key]) -> Prediction:
    return Prediction.concatenate(Prediction(**jobs.load(key)) for key in keys)
