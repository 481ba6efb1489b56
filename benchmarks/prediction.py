"""The consensus predictor's ablation on validation, and the memory of a large network.

Run as `python -m benchmarks.prediction [ablation] [network]`.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import softmax
from threadpoolctl import threadpool_limits

import spectile
from benchmarks.timing import DATA, peak_gigabytes
from spectile.chemistry.molecules import formulas_and_fingerprints
from spectile.evaluation.splitting import Split
from spectile.formats.splits import read_split
from spectile.formats.writing import write_spectra
from spectile.matching.tiles import blocks
from spectile.prediction.compounds import BATCH, Compounds, View, highest
from spectile.prediction.consensus import TEMPERATURE, Consensus
from spectile.prediction.fingerprints import Prediction, SetBits, consensus
from spectile.prediction.opinions import LIKELY_BITS, best_cut
from spectile.prediction.tokens import distinct

TABLE = DATA / "massbank" / "ms2.tsv.gz"
NETWORK_SPECTRA, NETWORK_GB = 50_000, 2


def cut(shares, at_half=False):
    bits = highest(shares, LIKELY_BITS)
    ranked = np.take_along_axis(shares, bits, 1)
    sizes = (ranked >= 0.5).sum(axis=1) if at_half else best_cut(ranked, 0.0)[0]
    return Prediction(bits, ranked, sizes, *[np.zeros(len(bits))] * 3)


def stages(library, view, predictor, queries):
    """Predictions with one part of the method added after another."""
    votes, regressed = [], []
    parts = [queries[part] for part in blocks(len(queries), BATCH)]
    for batch in (view.evidence(library, part) for part in parts):
        weights = softmax(batch.scores / TEMPERATURE, axis=1)
        votes.append(consensus(batch.compounds, weights, library.matrix).toarray())
        regressed.append(batch.regressed)
    votes, regressed = np.concatenate(votes), np.concatenate(regressed)
    silent = predictor.judge._replace(outer=0 * predictor.judge.outer)

    def predict(by):
        return Prediction.concatenate(by.opinion(library, view, p).prediction() for p in parts)

    return {
        "compounds vote, cut at 0.5": cut(votes, at_half=True),
        "+ cut for expected Jaccard": cut(votes),
        "+ regression": cut((votes + regressed) / 2),
        "+ ranker": predict(replace(predictor, judge=silent)),
        "+ judge": predict(predictor),
    }


def ablation(name="positive-scaffold"):
    """Half of the validation compounds fit the perceptrons and half are scored, both ways."""
    spectra = spectile.read(TABLE)
    listed = read_split(TABLE.with_name(f"split-{name}.json"))
    split = Split.of_ids(listed, spectra.metadata["id"])
    smiles, structure = distinct(spectra.metadata["smiles"])
    packed = formulas_and_fingerprints(smiles)[1]
    side = distinct(spectra.metadata["inchikey"][split.val])[1] % 2 == 0
    halves = split.val[side], split.val[~side]
    library = Compounds.of(spectra[split.train], packed, structure[split.train])
    for with_formula in (True, False):
        view = View.of(library, with_formula)
        found = {}
        for fitted, scored in (halves, halves[::-1]):
            predictor = Consensus.fit(library, view, spectra[fitted], packed[structure[fitted]])
            truth = SetBits.of(packed[structure[scored]]).matrix()
            for stage, prediction in stages(library, view, predictor, spectra[scored]).items():
                found.setdefault(stage, []).append(np.array(prediction.scored(truth)[:2]))
        print(f"{name}, validation, {'with' if with_formula else 'without'} the formula")
        for stage, parts in found.items():
            jaccard, cosine = np.hstack(parts).mean(axis=1)
            print(f"  {stage:<30} Jaccard {jaccard:.3f}  cosine {cosine:.3f}", flush=True)


def network():
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "spectra.mgf"), Path(folder, "network.graphml")
        write_spectra(spectile.read(TABLE)[:NETWORK_SPECTRA], data)
        before = os.times()
        peak = peak_gigabytes(sys.executable, "-m", "spectile", "network", data, "--out", out)
        cpu = sum(os.times()[2:4]) - sum(before[2:4])
        edges = pl.read_csv(Path(folder, "network-files", "edges.csv")).height
    print(
        f"network of {NETWORK_SPECTRA:,} spectra: {edges:,} edges, {cpu:.1f} CPU s, "
        f"{peak:.2f} GB (target {NETWORK_GB}: "
        f"{'met' if peak < NETWORK_GB else 'MISSED'})"
    )


def main(parts=("ablation", "network")):
    with threadpool_limits(1):
        for part in parts:
            {"ablation": ablation, "network": network}[part]()


if __name__ == "__main__":
    main(sys.argv[1:] or ("ablation", "network"))
